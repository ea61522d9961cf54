// Imports a matrix and exports its transpose, for exchange.py.

#include <gnomon/core/element_type.hpp>
#include <gnomon/interop/dlpack.hpp>

#include "interop/dlpack_header.hpp"

using namespace gnomon;

template <class Managed>
Managed* transposed(Managed* given, int element_type) {
  return dispatch<float, double, float16, gnomon::bfloat16, bool, std::int8_t, std::uint8_t,
                  std::int16_t, std::uint16_t, std::int32_t, std::uint32_t, std::int64_t,
                  std::uint64_t>(static_cast<ElementType>(element_type), [&]<class T>(T) {
    return to_dlpack<Managed>(from_dlpack<cpu, 2, T>(given).transpose());
  });
}

extern "C" void* dltensor(DLManagedTensor* given, int element_type) {
  return transposed(given, element_type);
}

#if defined(DLPACK_MAJOR_VERSION)
extern "C" void* dltensor_versioned(DLManagedTensorVersioned* given, int element_type) {
  return transposed(given, element_type);
}
#endif
