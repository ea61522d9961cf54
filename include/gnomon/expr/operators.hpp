#pragma once

#include <gnomon/expr/comparison.hpp>
#include <gnomon/expr/division.hpp>
#include <gnomon/expr/map.hpp>

namespace gnomon {
namespace detail::op {

struct Negate {
  static constexpr bool is_sum = true;
  static constexpr bool wraps = true;
  static constexpr int cost = 1;
  static constexpr bool any_precision = true;

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a) const {
    return -a;
  }

  template <class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<0>, const P& dy, Unread /*y*/, Unread /*a*/) const {
    return -dy;
  }
};

struct Not {
  static constexpr bool selects = true;
  static constexpr int cost = 1;

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a) const {
    return !a;
  }
};

// What `cpu/narrow_lanes.hpp` and `cpu/position_masks.hpp` need to know of an operation.
// The first three also have its gradient.
struct Sum {
  static constexpr bool wraps = true;
  static constexpr bool is_sum = true;
  static constexpr unsigned passes_gradient = 0b11;
};
struct Difference : Sum {
  static constexpr unsigned passes_gradient = 0b01;

  template <class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<1>, const P& dy, Unread /*y*/, Unread /*a*/,
                                  Unread /*b*/) const {
    return -dy;
  }
};
struct Product {
  static constexpr bool wraps = true;
  static constexpr bool is_product = true;

  template <class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<0>, const P& dy, Unread /*y*/, Unread /*a*/,
                                  const P& b) const {
    return dy * b;
  }

  template <class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<1>, const P& dy, Unread /*y*/, const P& a,
                                  Unread /*b*/) const {
    return dy * a;
  }
};
struct Selection {
  static constexpr bool selects = true;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `Traits` is a type
#define GNOMON_DETAIL_INFIX(Name, symbol, Traits)                        \
  struct Name : Traits {                                                 \
    static constexpr int cost = 1;                                       \
    static constexpr bool any_precision = true;                          \
    template <class P>                                                   \
    GNOMON_DETAIL_INLINE auto operator()(const P& a, const P& b) const { \
      return a symbol b;                                                 \
    }                                                                    \
  };
// NOLINTEND(bugprone-macro-parentheses)
GNOMON_DETAIL_INFIX(Add, +, Sum)
GNOMON_DETAIL_INFIX(Subtract, -, Difference)
GNOMON_DETAIL_INFIX(Multiply, *, Product)
GNOMON_DETAIL_INFIX(Less, <, Selection)
GNOMON_DETAIL_INFIX(LessEqual, <=, Selection)
GNOMON_DETAIL_INFIX(Greater, >, Selection)
GNOMON_DETAIL_INFIX(GreaterEqual, >=, Selection)
GNOMON_DETAIL_INFIX(Equal, ==, Selection)
GNOMON_DETAIL_INFIX(NotEqual, !=, Selection)
GNOMON_DETAIL_INFIX(And, &, Selection)
GNOMON_DETAIL_INFIX(Or, |, Selection)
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

/// `Op`, or its faster form for dividing an A by this b.
template <class Op, class A, class B>
GNOMON_DETAIL_BUILDS auto division_for([[maybe_unused]] const B& b) {
  if constexpr (Number<B> && !kFloating<ResultOf<A, B>> && !std::is_same_v<DeviceOf<A>, gpu>) {
    return op::ByNumber<std::is_same_v<Op, op::Remainder>>::of(static_cast<OperandLane<A, B>>(b));
  } else {
    return Op{};
  }
}

template <class Op, class A, class B>
GNOMON_DETAIL_BUILDS auto division(const char* name, const Op& /*op*/, A&& a, B&& b) {
  const auto op = division_for<Op, A>(b);
  return arithmetic(name, op, std::forward<A>(a), std::forward<B>(b));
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
GNOMON_DETAIL_INFIX(/, division, Divide)
GNOMON_DETAIL_INFIX(%, division, Remainder)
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
