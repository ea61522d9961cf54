#pragma once

#include <gnomon/array/axes.hpp>
#include <gnomon/expr/reduce.hpp>

// The standard's names for what is an operator here, or a short formula.
namespace gnomon {

#define GNOMON_DETAIL_INFIX(name, kind, Op)                                               \
  template <class A, class B>                                                             \
    requires detail::Operands<A, B>                                                       \
  [[nodiscard]] auto name(A&& a, B&& b) {                                                 \
    return detail::kind(#name, detail::op::Op{}, std::forward<A>(a), std::forward<B>(b)); \
  }
GNOMON_DETAIL_INFIX(add, arithmetic, Add)
GNOMON_DETAIL_INFIX(subtract, signed_arithmetic, Subtract)
GNOMON_DETAIL_INFIX(multiply, arithmetic, Multiply)
/// Python's `/`: integers give `float`.
GNOMON_DETAIL_INFIX(divide, floating, Divide)
GNOMON_DETAIL_INFIX(less, comparison, Less)
GNOMON_DETAIL_INFIX(less_equal, comparison, LessEqual)
GNOMON_DETAIL_INFIX(greater, comparison, Greater)
GNOMON_DETAIL_INFIX(greater_equal, comparison, GreaterEqual)
GNOMON_DETAIL_INFIX(equal, comparison, Equal)
GNOMON_DETAIL_INFIX(not_equal, comparison, NotEqual)
GNOMON_DETAIL_INFIX(logical_and, logical, And)
GNOMON_DETAIL_INFIX(logical_or, logical, Or)
GNOMON_DETAIL_INFIX(logical_xor, logical, NotEqual)
#undef GNOMON_DETAIL_INFIX

template <Expression E>
[[nodiscard]] auto logical_not(E&& x) {
  return !std::forward<E>(x);
}

template <Expression E>
[[nodiscard]] auto negative(E&& x) {
  return -std::forward<E>(x);
}

template <Expression E>
[[nodiscard]] auto positive(E&& x) {
  return +std::forward<E>(x);
}

template <class T, Expression E>
[[nodiscard]] auto astype(E&& x) {
  return cast<T>(std::forward<E>(x));
}

/// The standard's `std`.
GNOMON_DETAIL_REDUCTION(stddev, (), (VarOptions options = {}, ), stddev(options))
GNOMON_DETAIL_REDUCTION(count_nonzero, (), (), count_nonzero())

/// As `take_along`, but a negative index counts from the end.
template <Expression E, Expression Indices>
[[nodiscard]] auto take_along_axis(E&& x, Indices&& indices, int axis = -1,
                                   SourceLocation caller = SourceLocation::current()) {
  const auto source = detail::viewable(std::forward<E>(x), {"take_along_axis", caller});
  const index_t extent = detail::as_expr(source).size(axis, caller);
  using Index = detail::ValueOf<Indices>;
  const auto given = cast<std::conditional_t<std::signed_integral<Index>, index_t, Index>>(
      std::forward<Indices>(indices));
  if constexpr (std::is_unsigned_v<Index>) {
    return take_along(source, given, axis, caller);
  } else {
    // An index that is out of range stays as it is, for the error to name.
    return take_along(source, where(given < 0 && given >= -extent, given + extent, given), axis,
                      caller);
  }
}

}  // namespace gnomon
