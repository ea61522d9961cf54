#pragma once

#include <gnomon/array/serial_math.hpp>
#include <gnomon/expr/evaluator.hpp>

namespace gnomon {
namespace detail {
namespace op {

/// `OfMasks` is the same operation on `bool`.
template <class OfMasks>
struct BitOperation {
  static constexpr bool wraps = true;
  static constexpr int cost = 1;
  using Logical = OfMasks;
};

struct BitAnd : BitOperation<And> {
  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {
    return a & b;
  }
};

struct BitOr : BitOperation<Or> {
  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {
    return a | b;
  }
};

struct BitXor : BitOperation<NotEqual> {
  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {
    return a ^ b;
  }
};

struct BitNot : BitOperation<Not> {
  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a) const {
    return a ^ -P(1);
  }
};

/// As in NumPy, a count that is negative or too large shifts every bit out.
template <bool kLeft>
struct Shift {
  static constexpr int cost = 4;

  template <class P, class T = typename P::Value>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& count) const {
    constexpr T kLast = 8 * sizeof(T) - 1;
    const auto fits = (count & kLast) == count;
    const P shifted = shifted_by(a, choose(fits, count, P(kLast)), std::bool_constant<kLeft>{});
    return kLeft || std::is_unsigned_v<T> ? choose(fits, shifted, P(0)) : shifted;
  }
};

/// With one count for all the lanes, which narrow ones can do too.
struct ShiftLeftBy {
  static constexpr bool wraps = true;
  static constexpr int cost = 1;

  std::uint64_t count;

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a) const {
    constexpr std::uint64_t kLast = 8 * sizeof(typename P::Value) - 1;
    return (a << static_cast<int>(lesser(count, kLast))) & -P(count <= kLast);
  }
};

struct ShiftRightBy {
  /// Its result fits whatever holds its operand whole.
  static constexpr bool selects = true;
  static constexpr int cost = 1;

  std::uint64_t count;

  template <class P, class T = typename P::Value>
  GNOMON_DETAIL_INLINE P operator()(const P& a) const {
    constexpr std::uint64_t kLast = 8 * sizeof(T) - 1;
    const P shifted = a >> static_cast<int>(lesser(count, kLast));
    return std::is_signed_v<T> ? shifted : shifted & -P(count <= kLast);
  }
};

}  // namespace op

template <class Op, class... E>
auto bitwise(const char* name, const Op& op, E&&... inputs) {
  using T = ResultOf<E...>;
  static_assert(!kFloating<T>,
                "gnomon: bitwise operators need integers or masks, and uint64_t mixes only with "
                "unsigned ones; use cast<T>");
  if constexpr (kFloating<T>) {
    return arithmetic(name, op::Add{}, std::forward<E>(inputs)...);
  } else if constexpr (std::is_same_v<T, bool> && requires { typename Op::Logical; }) {
    return logical(name, typename Op::Logical{}, std::forward<E>(inputs)...);
  } else {
    return arithmetic(name, op, std::forward<E>(inputs)...);
  }
}

template <bool kLeft, Expression E, std::integral Count>
  requires(kCategory<ValueOf<E>> == 1)
auto bitwise(const char* name, const op::Shift<kLeft>& /*op*/, E&& source, Count count) {
  using By = std::conditional_t<kLeft, op::ShiftLeftBy, op::ShiftRightBy>;
  return arithmetic(name, By{static_cast<std::uint64_t>(count)}, std::forward<E>(source));
}

/// The `Action` of a RightSide, for `target = target op source`.
template <class Op>
struct UpdatingBits : Updating<Update::write> {
  template <class Target, class E>
  static void store(Target& target, const E& source, SourceLocation caller) {
    Updating::store(target, bitwise("assignment", Op{}, target, source), caller);
  }
};

}  // namespace detail

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are operators and a type
#define GNOMON_DETAIL_INFIX(name, symbol, assignment, Op)                                         \
  template <class A, class B>                                                                     \
    requires detail::Operands<A, B>                                                               \
  [[nodiscard]] auto operator symbol(A&& a, B&& b) {                                              \
    return detail::bitwise("operator" #symbol, detail::op::Op{}, std::forward<A>(a),              \
                           std::forward<B>(b));                                                   \
  }                                                                                               \
  template <class A, class B>                                                                     \
    requires detail::Operands<A, B>                                                               \
  [[nodiscard]] auto name(A&& a, B&& b) {                                                         \
    return detail::bitwise(#name, detail::op::Op{}, std::forward<A>(a), std::forward<B>(b));      \
  }                                                                                               \
  template <detail::TensorLike Target>                                                            \
  const Target& operator assignment(                                                              \
      const Target& target,                                                                       \
      detail::RightSide<const std::type_identity_t<Target>, detail::UpdatingBits<detail::op::Op>> \
          source) {                                                                               \
    source.store_in(target);                                                                      \
    return target; /* NOLINT(bugprone-return-const-ref-from-parameter) */                         \
  }
// NOLINTEND(bugprone-macro-parentheses)
GNOMON_DETAIL_INFIX(bitwise_and, &, &=, BitAnd)
GNOMON_DETAIL_INFIX(bitwise_or, |, |=, BitOr)
GNOMON_DETAIL_INFIX(bitwise_xor, ^, ^=, BitXor)
GNOMON_DETAIL_INFIX(bitwise_left_shift, <<, <<=, Shift<true>)
GNOMON_DETAIL_INFIX(bitwise_right_shift, >>, >>=, Shift<false>)
#undef GNOMON_DETAIL_INFIX

template <Expression E>
[[nodiscard]] auto operator~(E&& source) {
  static_assert(!detail::kFloating<detail::ValueOf<E>>,
                "gnomon: bitwise operators need integers or masks; use cast<T>");
  if constexpr (!detail::kFloating<detail::ValueOf<E>>) {
    return detail::bitwise("operator~", detail::op::BitNot{}, std::forward<E>(source));
  }
}

template <Expression E>
[[nodiscard]] auto bitwise_invert(E&& source) {
  return ~std::forward<E>(source);
}

}  // namespace gnomon
