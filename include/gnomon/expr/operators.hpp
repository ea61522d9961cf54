#pragma once

#include <gnomon/core/libm.hpp>
#include <gnomon/expr/comparison.hpp>
#include <gnomon/expr/map.hpp>

namespace gnomon {
namespace detail::op {

struct Divide {
  static constexpr int cost = 4;
  /// It takes far longer than its few instructions.
  static constexpr bool divides = true;
  static constexpr bool any_precision = true;

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {
    using T = typename P::Value;
    if constexpr (kFloating<T>) {
      return a / b;
    } else {
      // 0 and -1 are the two divisors that can trap.
      const P quotient = a / choose((b == 0) | (b == -1), P(1), b);
      return choose(b == 0, P(0), choose(b == -1, -a, quotient));
    }
  }
};

struct Remainder {
  static constexpr int cost = 30;
  static constexpr bool any_precision = true;

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {
    using T = typename P::Value;
    if constexpr (kFloating<T>) {
      return lanewise<T>([](T x, T y) { return libm::fmod(x, y); }, a, b);
    } else {
      return choose(b == 0, P(0), a - Divide{}(a, b) * b);
    }
  }
};

struct Negate {
  static constexpr int cost = 1;
  static constexpr bool any_precision = true;

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a) const {
    return -a;
  }
};

struct Not {
  static constexpr int cost = 1;

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a) const {
    return !a;
  }
};

#define GNOMON_DETAIL_INFIX(Name, symbol)                                \
  struct Name {                                                          \
    static constexpr int cost = 1;                                       \
    static constexpr bool any_precision = true;                          \
    template <class P>                                                   \
    GNOMON_DETAIL_INLINE auto operator()(const P& a, const P& b) const { \
      return a symbol b;                                                 \
    }                                                                    \
  };
GNOMON_DETAIL_INFIX(Add, +)
GNOMON_DETAIL_INFIX(Subtract, -)
GNOMON_DETAIL_INFIX(Multiply, *)
GNOMON_DETAIL_INFIX(Less, <)
GNOMON_DETAIL_INFIX(LessEqual, <=)
GNOMON_DETAIL_INFIX(Greater, >)
GNOMON_DETAIL_INFIX(GreaterEqual, >=)
GNOMON_DETAIL_INFIX(Equal, ==)
GNOMON_DETAIL_INFIX(NotEqual, !=)
GNOMON_DETAIL_INFIX(And, &)
GNOMON_DETAIL_INFIX(Or, |)
#undef GNOMON_DETAIL_INFIX

}  // namespace detail::op

namespace detail {

template <class Op, class... E>
auto logical(const char* name, const Op& op, E&&... inputs) {
  return map_of<bool>(name, op, operand_in<bool>(std::forward<E>(inputs))...);
}

/// For subtraction and negation, whose results `bool` cannot hold.
template <class Op, class... E>
GNOMON_DETAIL_BUILDS auto signed_arithmetic(const char* name, const Op& op, E&&... inputs) {
  if constexpr (std::is_same_v<ResultOf<E...>, bool>) {
    return map_of<std::int32_t>(name, op, in_lanes<std::int32_t>(std::forward<E>(inputs))...);
  } else {
    return arithmetic(name, op, std::forward<E>(inputs)...);
  }
}

}  // namespace detail

#define GNOMON_DETAIL_INFIX(symbol, kind, Name)                                     \
  template <class A, class B>                                                       \
    requires detail::Operands<A, B>                                                 \
  [[nodiscard]] GNOMON_DETAIL_BUILDS auto operator symbol(A&& a, B&& b) {           \
    return detail::kind("operator" #symbol, detail::op::Name{}, std::forward<A>(a), \
                        std::forward<B>(b));                                        \
  }
GNOMON_DETAIL_INFIX(+, arithmetic, Add)
GNOMON_DETAIL_INFIX(-, signed_arithmetic, Subtract)
GNOMON_DETAIL_INFIX(*, arithmetic, Multiply)
GNOMON_DETAIL_INFIX(/, arithmetic, Divide)
GNOMON_DETAIL_INFIX(%, arithmetic, Remainder)
GNOMON_DETAIL_INFIX(<, comparison, Less)
GNOMON_DETAIL_INFIX(<=, comparison, LessEqual)
GNOMON_DETAIL_INFIX(>, comparison, Greater)
GNOMON_DETAIL_INFIX(>=, comparison, GreaterEqual)
GNOMON_DETAIL_INFIX(==, comparison, Equal)
GNOMON_DETAIL_INFIX(!=, comparison, NotEqual)
GNOMON_DETAIL_INFIX(&&, logical, And)
GNOMON_DETAIL_INFIX(||, logical, Or)
#undef GNOMON_DETAIL_INFIX

template <Expression E>
[[nodiscard]] auto operator-(E&& source) {
  return detail::signed_arithmetic("operator-", detail::op::Negate{}, std::forward<E>(source));
}

template <Expression E>
[[nodiscard]] auto operator+(E&& source) {
  return detail::as_expr(std::forward<E>(source));
}

template <Expression E>
[[nodiscard]] auto operator!(E&& source) {
  return detail::logical("operator!", detail::op::Not{}, std::forward<E>(source));
}

}  // namespace gnomon
