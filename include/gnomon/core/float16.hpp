#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include <gnomon/core/config.hpp>

// Declared, not included, so that our types are the same under every compiler.
struct __half;         // NOLINT(bugprone-reserved-identifier)
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier)

namespace gnomon {
namespace detail {

template <class To, class From>
GNOMON_DETAIL_INLINE constexpr To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

struct Binary16 {
  using CudaType = __half;

  GNOMON_DETAIL_INLINE static float decode(std::uint16_t bits) {
#if defined(__CUDA_ARCH__)
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const std::uint32_t sign = (bits & 0x8000U) << 16;
    const std::uint32_t rest = bits & 0x7FFFU;
    if (rest >= 0x7C00U) return bits_as<float>(sign | 0x7F800000U | (rest << 13));
    if (rest >= 0x0400U) return bits_as<float>(sign | ((rest << 13) + (112U << 23)));
    return bits_as<float>(sign | bits_as<std::uint32_t>(static_cast<float>(rest) * 0x1p-24F));
#endif
  }

  GNOMON_DETAIL_INLINE static std::uint16_t encode(float value) {
#if defined(__CUDA_ARCH__)
    std::uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#else
    const std::uint32_t rest = bits_as<std::uint32_t>(value) & 0x7FFFFFFFU;
    std::uint32_t bits = (rest - (112U << 23) + 0x0FFFU + ((rest >> 13) & 1U)) >> 13;
    // Adding 0.5 rounds to a multiple of 2^-24, the spacing of the subnormals.
    if (rest < 0x38800000U) bits = bits_as<std::uint32_t>(bits_as<float>(rest) + 0.5F) & 0x7FFU;
    if (rest >= 0x47800000U) bits = rest > 0x7F800000U ? 0x7E00U : 0x7C00U;
    return static_cast<std::uint16_t>(bits | ((bits_as<std::uint32_t>(value) >> 16) & 0x8000U));
#endif
  }
};

struct Brain16 {
  using CudaType = __nv_bfloat16;

  GNOMON_DETAIL_INLINE static float decode(std::uint16_t bits) {
    return bits_as<float>(static_cast<std::uint32_t>(bits) << 16);
  }

  GNOMON_DETAIL_INLINE static std::uint16_t encode(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    std::uint16_t rounded;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
    return rounded;
#else
    const auto bits = bits_as<std::uint32_t>(value);
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U) return 0x7FFFU;
    return static_cast<std::uint16_t>((bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
#endif
  }
};

/// A storage format: arithmetic converts to `float`, and storing rounds to nearest even.
template <class Encoding>
class ShortFloat {
 public:
  ShortFloat() = default;

  template <class T>
    requires std::is_arithmetic_v<T>
  GNOMON_DETAIL_INLINE ShortFloat(T value) : bits_(Encoding::encode(static_cast<float>(value))) {}

  template <class T>
    requires std::is_same_v<T, typename Encoding::CudaType>
  GNOMON_DETAIL_INLINE ShortFloat(const T& value) {
    memcpy(&bits_, static_cast<const void*>(&value), sizeof bits_);
  }

  GNOMON_DETAIL_INLINE operator float() const { return Encoding::decode(bits_); }

  template <class T>
    requires std::is_same_v<T, typename Encoding::CudaType>
  GNOMON_DETAIL_INLINE operator T() const {
    T value;
    memcpy(static_cast<void*>(&value), &bits_, sizeof bits_);
    return value;
  }

  GNOMON_DETAIL_INLINE ShortFloat& operator+=(float other) { return *this = float{*this} + other; }
  GNOMON_DETAIL_INLINE ShortFloat& operator-=(float other) { return *this = float{*this} - other; }
  GNOMON_DETAIL_INLINE ShortFloat& operator*=(float other) { return *this = float{*this} * other; }
  GNOMON_DETAIL_INLINE ShortFloat& operator/=(float other) { return *this = float{*this} / other; }

 private:
  std::uint16_t bits_;
};

}  // namespace detail

using float16 = detail::ShortFloat<detail::Binary16>;
using bfloat16 = detail::ShortFloat<detail::Brain16>;

namespace detail {

/// Whether one instruction rounds two values to the type.
template <class T>
inline constexpr bool kEncodesPairs =
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    std::is_same_v<T, float16> || std::is_same_v<T, bfloat16>;
#else
    false;
#endif

/// The bits of two adjacent elements of such a type.
template <class Short>
GNOMON_DETAIL_INLINE std::uint32_t encode_pair([[maybe_unused]] float first,
                                               [[maybe_unused]] float second) {
  std::uint32_t bits = 0;
#if defined(__CUDA_ARCH__)
  if constexpr (std::is_same_v<Short, float16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(second), "f"(first));
  }
#endif
  return bits;
}

}  // namespace detail
}  // namespace gnomon
