#pragma once

#include <type_traits>

#include <gnomon/core/types.hpp>
#include <gnomon/simd/lanes.hpp>

namespace gnomon {

/// Writes `value` to an element, adds it, or leaves the element alone.
template <detail::Number T, detail::Number U>
GNOMON_DETAIL_INLINE void assign(T& element, OpReq req, U value) {
  if (req == kAddTo) {
    element = static_cast<T>(static_cast<compute_t<T>>(element) + static_cast<compute_t<T>>(value));
  } else if (req != kNullOp) {
    element = static_cast<T>(value);
  }
}

/// Adds to an element that other threads may add to as well. For floating types the order, and so
/// the rounding, can differ from run to run.
template <detail::Number T>
GNOMON_DETAIL_INLINE void atomic_add(T* element, std::type_identity_t<compute_t<T>> value) {
  static_assert(sizeof(T) >= 2, "gnomon: atomic_add needs elements of two bytes or more");
  using Bits = std::make_unsigned_t<detail::SignedOfSize<sizeof(T)>>;
  [[maybe_unused]] const auto added = [value](Bits bits) {
    using Sum = detail::serial::Wrapping<compute_t<T>>;
    const Sum sum = static_cast<Sum>(detail::bits_as<T>(bits)) + static_cast<Sum>(value);
    return detail::bits_as<Bits>(static_cast<T>(sum));
  };
  [[maybe_unused]] auto* const word = reinterpret_cast<Bits*>(element);
#if defined(__CUDA_ARCH__)
  if constexpr (sizeof(T) == 2) {
    Bits seen = *static_cast<volatile Bits*>(word);
    for (Bits found; (found = atomicCAS(word, seen, added(seen))) != seen;) seen = found;
  } else if constexpr (detail::kOneOf<T, std::int64_t, std::uint64_t>) {
    atomicAdd(reinterpret_cast<unsigned long long*>(element),
              static_cast<unsigned long long>(value));
  } else {
    atomicAdd(element, value);
  }
#else
  Bits seen = __atomic_load_n(word, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(word, &seen, added(seen), true, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED)) {
  }
#endif
}

}  // namespace gnomon
