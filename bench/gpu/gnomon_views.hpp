#pragma once

#include <type_traits>

#include <gnomon/gnomon.hpp>

#include "job.hpp"

namespace bench {

template <class T>
using Element = std::conditional_t<std::is_same_v<T, __half>, gnomon::float16, T>;

/// Inputs lose their `const`, so that they share one tensor type with the outputs.
template <class T, class... Extent>
auto view(const T* data, Extent... extents) {
  return gnomon::Tensor<gnomon::gpu, sizeof...(Extent), Element<T>>(
      const_cast<T*>(data), gnomon::Shape<sizeof...(Extent)>(extents...));
}

}  // namespace bench
