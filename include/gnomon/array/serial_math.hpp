#pragma once

#include <gnomon/simd/lanes.hpp>

GNOMON_DETAIL_BEGIN_IEEE_MATH

// What the vector packs have, and only `<gnomon/array.hpp>` needs of the serial ones.
namespace gnomon::detail::serial {

/// `size` must not be negative.
template <class T, int W>
GNOMON_DETAIL_INLINE Pack<T, W> with_sign_of(const Pack<T, W>& sign, const Pack<T, W>& size) {
  using Bits = SignedOfSize<sizeof(T)>;
  return reinterpret<T>(reinterpret<Bits>(size) | (reinterpret<Bits>(sign) & kBottom<Bits>));
}

template <class T, int W>
GNOMON_DETAIL_INLINE Pack<T, W> nearest(const Pack<T, W>& pack) {
  return lanewise<T>([](T x) { return libm::rint(x); }, pack);
}

template <class T, int W, int N>
GNOMON_DETAIL_INLINE Pack<T, W> polynomial(const Pack<T, W>& x, const Array<T, N>& coefficients) {
  Pack<T, W> total = coefficients[N - 1];
  GNOMON_DETAIL_UNROLL
  for (int degree = N - 2; degree >= 0; --degree) total = total * x + coefficients[degree];
  return total;
}

template <bool kLeft, class T, int W>
GNOMON_DETAIL_INLINE Pack<T, W> shifted_by(const Pack<T, W>& pack, const Pack<T, W>& counts,
                                           std::bool_constant<kLeft> /*way*/) {
  return lanewise<T>(
      [](T x, T count) {
        return kLeft ? static_cast<T>(static_cast<Wrapping<T>>(x) << count) : x >> count;
      },
      pack, counts);
}

}  // namespace gnomon::detail::serial

GNOMON_DETAIL_END_IEEE_MATH
