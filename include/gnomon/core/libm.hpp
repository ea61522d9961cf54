#pragma once

#include <gnomon/core/ieee_math.hpp>

GNOMON_DETAIL_BEGIN_IEEE_MATH

// The C library's maths. Parsing <cmath>, with its special functions, takes a tenth of a small
// file's compile time; nvcc includes it in any case.
namespace gnomon::detail::libm {

// `--use_fast_math` replaces CUDA's `float` functions by approximations, in which `pow(-2, 2)` is
// NaN. It leaves those of libdevice, which they otherwise call.
#if defined(__CUDA_ARCH__)
#define GNOMON_DETAIL_LIBM(name, parameters, ...)                                           \
  extern "C" __device__ float __nv_##name##f parameters(float);                             \
  GNOMON_DETAIL_INLINE float name parameters(float) { return __nv_##name##f(__VA_ARGS__); } \
  GNOMON_DETAIL_INLINE double name parameters(double) { return ::name(__VA_ARGS__); }
#else
#define GNOMON_DETAIL_LIBM(name, parameters, ...)                                                \
  GNOMON_DETAIL_INLINE float name parameters(float) { return __builtin_##name##f(__VA_ARGS__); } \
  GNOMON_DETAIL_INLINE double name parameters(double) { return __builtin_##name(__VA_ARGS__); }
#endif
#define GNOMON_DETAIL_OF_ONE(T) (T x)
#define GNOMON_DETAIL_OF_TWO(T) (T x, T y)

// NOLINTBEGIN(bugprone-reserved-identifier)
GNOMON_DETAIL_LIBM(fabs, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(floor, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(ceil, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(round, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(exp, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(exp2, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(expm1, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(log, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(log2, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(log10, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(rint, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(log1p, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(tanh, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(erf, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(sin, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(cos, GNOMON_DETAIL_OF_ONE, x)
GNOMON_DETAIL_LIBM(pow, GNOMON_DETAIL_OF_TWO, x, y)
GNOMON_DETAIL_LIBM(fmod, GNOMON_DETAIL_OF_TWO, x, y)
GNOMON_DETAIL_LIBM(fmax, GNOMON_DETAIL_OF_TWO, x, y)
// NOLINTEND(bugprone-reserved-identifier)
#undef GNOMON_DETAIL_LIBM
#undef GNOMON_DETAIL_OF_ONE
#undef GNOMON_DETAIL_OF_TWO

// That flag makes roots and quotients approximate too, so that `floor(6 / 3)` could be 1.
GNOMON_DETAIL_INLINE float sqrt(float x) {
#if defined(__CUDA_ARCH__)
  return __fsqrt_rn(x);
#else
  // Compilers estimate only a `float` root, and rounding a `double` one gives the same.
  if constexpr (kFastMath) return static_cast<float>(__builtin_sqrt(opaque_number(double{x})));
  return __builtin_sqrtf(x);
#endif
}

GNOMON_DETAIL_INLINE double sqrt(double x) {
#if defined(__CUDA_ARCH__)
  return __dsqrt_rn(x);
#else
  return __builtin_sqrt(x);
#endif
}

/// Whether `|x| <= limit`, which a NaN is not.
template <class T>
GNOMON_DETAIL_INLINE bool is_within(T x, T limit) {
#if !defined(__CUDA_ARCH__)
  if (is_nan(x)) return false;
#endif
  return fabs(x) <= limit;
}

template <class T>
GNOMON_DETAIL_INLINE T quotient(T a, T b) {
#if defined(__CUDA_ARCH__)
  if constexpr (std::is_same_v<T, float>) return __fdiv_rn(a, b);
#endif
  return opaque_number(opaque_number(a) / opaque_number(b));
}

}  // namespace gnomon::detail::libm

GNOMON_DETAIL_END_IEEE_MATH
