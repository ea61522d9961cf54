#pragma once

#include <gnomon/expr/functions.hpp>

namespace gnomon {

/// `x * sigmoid(x)`.
template <Expression E>
[[nodiscard]] auto silu(E&& x, SourceLocation caller = SourceLocation::current()) {
  const auto input = detail::checked_expr<true>(std::forward<E>(x), {"silu", caller});
  return input * sigmoid(input);
}

}  // namespace gnomon
