#pragma once

#include <gnomon/expr/map.hpp>

// Comparisons where the operands' common lanes would give a wrong answer.
namespace gnomon::detail {

/// `kSwapped` says that the number is the left operand.
template <bool kSwapped, class Op, class P>
GNOMON_DETAIL_INLINE auto in_order(const Op& op, const P& element, const P& number) {
  return kSwapped ? op(number, element) : op(element, number);
}

/// Compares integers with a number that they may not be able to hold. `pivot` is the integer next
/// to the number, so every other integer lies on the same side of both.
template <class L, class Op, bool kSwapped>
struct AgainstNumber {
  static constexpr int cost = 3;

  L pivot;
  bool at_pivot;

  /// A `long double` holds every 64-bit integer.
  static AgainstNumber of(long double number) {
    if (is_nan(static_cast<double>(number))) {
      const bool below = in_order<kSwapped>(Op{}, 0, 1);
      return {below ? kBottom<L> : kTop<L>, below && in_order<kSwapped>(Op{}, 1, 0)};
    }
    const L near =
        number >= kTop<L> ? kTop<L> : (number <= kBottom<L> ? kBottom<L> : static_cast<L>(number));
    return {near, in_order<kSwapped>(Op{}, int{near > number}, int{near < number})};
  }

  template <class P>
  GNOMON_DETAIL_INLINE auto operator()(const P& x) const {
    return choose(x == pivot, typename P::Mask(at_pivot), in_order<kSwapped>(Op{}, x, P(pivot)));
  }
};

/// Compares `uint64_t` with signed integers, which no lanes hold together.
template <class Op>
struct AcrossSigns {
  static constexpr int cost = 4;

  template <class A, class B>
  GNOMON_DETAIL_INLINE auto operator()(const A& a, const B& b) const {
    const auto of_bits = Op{}(convert<std::uint64_t>(a), convert<std::uint64_t>(b));
    if constexpr (std::is_signed_v<typename A::Value>) {
      return choose(a < 0, Op{}(A(0), A(1)), of_bits);
    } else {
      return choose(b < 0, Op{}(B(1), B(0)), of_bits);
    }
  }
};

template <class A, class B>
concept UnsignedAndSigned =
    std::is_same_v<ValueOf<A>, std::uint64_t> && std::signed_integral<ValueOf<B>>;

/// A 16-bit formula computes in `float`, and only what is read from memory is rounded already.
template <Expression E>
GNOMON_DETAIL_BUILDS auto rounded_to_its_type(E&& source) {
  auto expr = as_expr(std::forward<E>(source));
  if constexpr (std::is_same_v<NodeOf<decltype(expr)>, Leaf<ValueOf<E>>>) {
    return expr;
  } else {
    return cast<ValueOf<E>>(std::move(expr));
  }
}

/// Whether a number may lie between the integers of type T, or beyond their common lanes.
template <class T, class N>
inline constexpr bool kMayMissIntegers =
    !kFloating<T> && (kFloating<N> || (std::is_unsigned_v<N> && sizeof(N) >= 8) ||
                      (kUnsignedLane<T> && std::is_signed_v<N>));

template <bool kSwapped, class Op, class E, class N>
GNOMON_DETAIL_BUILDS auto compared_with_number(const char* name, const Op& op, E&& source,
                                               const N& number) {
  using T = ValueOf<E>;
  if constexpr (kMayMissIntegers<T, N>) {
    using L = NumericLane<T>;
    return map_of<bool>(name, AgainstNumber<L, Op, kSwapped>::of(static_cast<long double>(number)),
                        in_lanes<L>(std::forward<E>(source)));
  } else if constexpr (kShortFloat<T>) {
    const T rounded = static_cast<float>(number);
    auto elements = rounded_to_its_type(std::forward<E>(source));
    if constexpr (kSwapped) return predicate(name, op, rounded, std::move(elements));
    if constexpr (!kSwapped) return predicate(name, op, std::move(elements), rounded);
  } else if constexpr (kSwapped) {
    return predicate(name, op, number, std::forward<E>(source));
  } else {
    return predicate(name, op, std::forward<E>(source), number);
  }
}

template <class Op, class A, class B>
GNOMON_DETAIL_BUILDS auto comparison(const char* name, const Op& op, A&& a, B&& b) {
  if constexpr (Number<A>) {
    return compared_with_number<true>(name, op, std::forward<B>(b), a);
  } else if constexpr (Number<B>) {
    return compared_with_number<false>(name, op, std::forward<A>(a), b);
  } else if constexpr (UnsignedAndSigned<A, B> || UnsignedAndSigned<B, A>) {
    return map_of<bool>(name, AcrossSigns<Op>{}, input_of(std::forward<A>(a)),
                        input_of(std::forward<B>(b)));
  } else {
    return predicate(name, op, std::forward<A>(a), std::forward<B>(b));
  }
}

}  // namespace gnomon::detail
