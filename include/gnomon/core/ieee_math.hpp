#pragma once

#include <gnomon/core/float16.hpp>

// Our rounding tricks and our handling of NaN and infinity need the rules of IEEE 754, which
// `-ffast-math` or `-Ofast` lifts. Packs and `libm` keep to those rules under any flags. Other code
// asks `is_nan` or `is_finite` wherever a special value decides something.

// clang can be told to restore the rules for a stretch of code.
#if defined(__clang__) && !defined(__CUDA_ARCH__) && \
    (defined(__x86_64__) || __clang_major__ >= 17 || __FINITE_MATH_ONLY__)
#define GNOMON_DETAIL_BEGIN_IEEE_MATH _Pragma("float_control(precise, on, push)")
#define GNOMON_DETAIL_END_IEEE_MATH _Pragma("float_control(pop)")
#else
#define GNOMON_DETAIL_BEGIN_IEEE_MATH
#define GNOMON_DETAIL_END_IEEE_MATH
#endif

namespace gnomon::detail {

/// Whether packs hide their values from the compiler's algebra. g++ has a pragma too, but then
/// refuses to inline between that code and the user's; and clang's leaves out the selections.
#if !defined(__CUDA_ARCH__) && (__FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || \
                                defined(__RECIPROCAL_MATH__) || defined(__NO_SIGNED_ZEROS__))
inline constexpr bool kFastMath = true;
#else
inline constexpr bool kFastMath = false;
#endif

/// Whether packs of `int32_t` divide in `double`. Unoptimised, g++ 12 crashes on that conversion.
#if defined(__OPTIMIZE__)
inline constexpr bool kDividesThroughDouble = !kFastMath;
#else
inline constexpr bool kDividesThroughDouble = false;
#endif

#if defined(__clang__)
inline constexpr bool kDividesLoosely = false;
#else
inline constexpr bool kDividesLoosely = kFastMath;
#endif

/// Without the sign, and shifted so that every format has its exponent at the top.
template <class T>
GNOMON_DETAIL_INLINE std::uint64_t magnitude_bits(T value) {
  std::uint64_t bits = 0;
  if constexpr (sizeof(T) == 4) bits = std::uint64_t{bits_as<std::uint32_t>(value)} << 33;
  if constexpr (sizeof(T) == 8) bits = bits_as<std::uint64_t>(value) << 1;
#if !defined(__CUDA_ARCH__)
  // Or clang would recognise the test that follows, and drop it.
  asm("" : "+r"(bits));
#endif
  return bits;
}

template <class T>
inline constexpr std::uint64_t kMagnitudeOfInfinity =
    ~std::uint64_t{0} << (sizeof(T) == 4 ? 56 : 53);

/// For `float`, `double` and integers.
template <class T>
GNOMON_DETAIL_INLINE bool is_nan(T value) {
#if defined(__CUDA_ARCH__)
  return value != value;
#else
  return std::is_floating_point_v<T> && magnitude_bits(value) > kMagnitudeOfInfinity<T>;
#endif
}

template <class T>
GNOMON_DETAIL_INLINE bool is_finite(T value) {
  return !std::is_floating_point_v<T> || magnitude_bits(value) < kMagnitudeOfInfinity<T>;
}

/// The same number, of whose origin the compiler may assume nothing.
template <class T>
GNOMON_DETAIL_INLINE T opaque_number(T value) {
#if !defined(__CUDA_ARCH__)
  if constexpr (kFastMath && std::is_floating_point_v<T>) asm volatile("" : "+g"(value));
#endif
  return value;
}

}  // namespace gnomon::detail
