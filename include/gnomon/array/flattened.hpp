#pragma once

#include <gnomon/expr/reshape.hpp>

namespace gnomon::detail {

/// A vector of the elements in row-major order.
template <class E>
auto flattened(E&& source, const Call& call) {
  auto formula = checked_expr<true>(std::forward<E>(source), call);
  if constexpr (kRankOf<E> == 1) {
    return formula;
  } else {
    return reshape(formula, Shape{formula.extents.size()}, call.caller);
  }
}

}  // namespace gnomon::detail
