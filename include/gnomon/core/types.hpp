#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <gnomon/core/float16.hpp>
#include <gnomon/core/ieee_math.hpp>

namespace gnomon {
namespace detail {

template <class T, class... Options>
inline constexpr bool kOneOf = (std::is_same_v<T, Options> || ...);

template <class T>
inline constexpr bool kShortFloat = kOneOf<T, float16, bfloat16>;

template <class T>
inline constexpr bool kFloating = std::is_floating_point_v<T> || kShortFloat<T>;

/// They compute in 32 bits, and wrap after each operation.
template <class T>
inline constexpr bool kNarrowInteger =
    kOneOf<T, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t>;

template <class T>
inline constexpr bool kUnsignedLane = kOneOf<T, std::uint32_t, std::uint64_t>;

template <class T>
inline constexpr bool kElement =
    kOneOf<T, float, double, float16, bfloat16, std::int32_t, std::int64_t, bool> ||
    kNarrowInteger<T> || kUnsignedLane<T>;

template <class T>
concept Number =
    std::is_arithmetic_v<std::remove_cvref_t<T>> || kShortFloat<std::remove_cvref_t<T>>;

}  // namespace detail

/// The type that elements of type T compute and accumulate in.
template <class T>
using compute_t =
    std::conditional_t<detail::kShortFloat<std::remove_const_t<T>>, float, std::remove_const_t<T>>;

/// How an operator's result reaches its destination, as in MXNet.
enum OpReq { kNullOp, kWriteTo, kWriteInplace, kAddTo };

namespace detail {

/// The type of a pack's lanes: `float`, `double`, `bool`, or an integer of 32 or 64 bits.
template <class T>
using Lane = std::conditional_t<kNarrowInteger<T>, std::int32_t, compute_t<T>>;

/// Lanes that can do arithmetic.
template <class T>
using NumericLane = std::conditional_t<std::is_same_v<T, bool>, std::int32_t, Lane<T>>;

template <class T>
using AsFloating = std::conditional_t<kFloating<T>, T, float>;

/// The element type of a sum or a product.
template <class T>
using TotalOf =
    std::conditional_t<kFloating<T> || std::is_same_v<T, std::uint64_t>, T, std::int64_t>;

template <int Bytes>
using SignedOfSize = std::conditional_t<
    Bytes == 1, std::int8_t,
    std::conditional_t<Bytes == 2, std::int16_t,
                       std::conditional_t<Bytes == 4, std::int32_t, std::int64_t>>>;

/// The element type that a C++ number brings into a formula. Programs count on `short` and
/// `unsigned` giving signed types of 32 and 64 bits.
template <class T>
using ElementOf = std::conditional_t<
    kElement<T> && !kOneOf<T, std::int16_t, std::uint16_t> && !kUnsignedLane<T>, T,
    std::conditional_t<kFloating<T>, double,
                       std::conditional_t<(sizeof(T) < 4), std::int32_t, std::int64_t>>>;

template <class T>
inline constexpr int kCategory = kFloating<T> ? 2 : (std::is_same_v<T, bool> ? 0 : 1);

template <class A, class B>
constexpr auto promoted() {
  if constexpr (kCategory<A> != kCategory<B>) {
    return std::type_identity<std::conditional_t<(kCategory<A> > kCategory<B>), A, B>>{};
  } else if constexpr (kCategory<A> == 1 && std::is_signed_v<A> != std::is_signed_v<B>) {
    // Twice the unsigned one holds both. Two bytes give `int32_t`, which programs count on.
    constexpr int kUnsigned = std::is_signed_v<A> ? sizeof(B) : sizeof(A);
    constexpr int kSigned = std::is_signed_v<A> ? sizeof(A) : sizeof(B);
    constexpr int kBytes = kSigned > kUnsigned ? kSigned : (kUnsigned < 4 ? 4 : 8);
    return std::type_identity<std::conditional_t<kUnsigned == 8, double, SignedOfSize<kBytes>>>{};
  } else if constexpr (std::is_same_v<A, B> || sizeof(A) != sizeof(B)) {
    return std::type_identity<std::conditional_t<(sizeof(A) > sizeof(B)), A, B>>{};
  } else {
    return std::type_identity<float>{};
  }
}

template <class A, class B>
using Promoted = typename decltype(promoted<A, B>())::type;

// From their bits, since clang warns of `infinity()` under `-ffast-math`.
template <class T>
inline constexpr T kInfinity = static_cast<T>(bits_as<float>(0x7F800000U));

template <class T>
inline constexpr T kNan = static_cast<T>(bits_as<float>(0x7FC00000U));

/// No value compares above it, and none below `kBottom`.
template <class T>
inline constexpr T kTop = std::numeric_limits<T>::max();

template <std::floating_point T>
inline constexpr T kTop<T> = kInfinity<T>;

template <class T>
inline constexpr T kBottom = std::numeric_limits<T>::lowest();

template <std::floating_point T>
inline constexpr T kBottom<T> = -kInfinity<T>;

}  // namespace detail
}  // namespace gnomon
