#pragma once

#if defined(__CUDACC__)
#include <cmath>
#endif

// The C library's maths. Parsing <cmath>, with its special functions, takes a tenth of a small
// file's compile time; nvcc includes it in any case.
namespace gnomon::detail::libm {

#if defined(__CUDACC__)
#define GNOMON_DETAIL_LIBM(name) using std::name;
#define GNOMON_DETAIL_LIBM_OF_TWO(name) using std::name;
#else
#define GNOMON_DETAIL_LIBM(name)                                \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define GNOMON_DETAIL_LIBM_OF_TWO(name)                                     \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
#endif

GNOMON_DETAIL_LIBM(fabs)
GNOMON_DETAIL_LIBM(sqrt)
GNOMON_DETAIL_LIBM(floor)
GNOMON_DETAIL_LIBM(ceil)
GNOMON_DETAIL_LIBM(round)
GNOMON_DETAIL_LIBM(exp)
GNOMON_DETAIL_LIBM(exp2)
GNOMON_DETAIL_LIBM(expm1)
GNOMON_DETAIL_LIBM(log)
GNOMON_DETAIL_LIBM(log1p)
GNOMON_DETAIL_LIBM(tanh)
GNOMON_DETAIL_LIBM(erf)
GNOMON_DETAIL_LIBM(sin)
GNOMON_DETAIL_LIBM(cos)
GNOMON_DETAIL_LIBM_OF_TWO(pow)
GNOMON_DETAIL_LIBM_OF_TWO(fmod)
GNOMON_DETAIL_LIBM_OF_TWO(fmax)
#undef GNOMON_DETAIL_LIBM
#undef GNOMON_DETAIL_LIBM_OF_TWO

}  // namespace gnomon::detail::libm
