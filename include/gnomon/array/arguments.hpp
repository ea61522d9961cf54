#pragma once

#include <tuple>

#include <gnomon/core/open_arguments.hpp>
#include <gnomon/expr/expr.hpp>

// Sorts out the arguments of a function that takes any number: see `core/open_arguments.hpp`.
namespace gnomon::detail {

struct Omitted {};

/// A tuple of the expressions among the arguments, as formulas. The others must be `Options`.
template <class... Options, class... A>
auto formulas_among(const Call& call, A&&... arguments) {
  static_assert(
      ((Expression<A> || kOneOf<std::remove_cvref_t<A>, Omitted, SourceLocation, Options...>) &&
       ...),
      "gnomon: this call takes tensors and formulas, and then its option; an axis is an int");
  const auto listed = [&]<class One>([[maybe_unused]] One&& one) {
    if constexpr (Expression<One>) {
      return std::make_tuple(checked_expr<true>(std::forward<One>(one), call));
    } else {
      return std::tuple<>();
    }
  };
  return std::tuple_cat(listed(std::forward<A>(arguments))...);
}

template <class R>
concept Range = requires(R& range) { std::begin(range) != std::end(range); };

template <Range R>
using RangeItem = std::remove_cvref_t<decltype(*std::begin(std::declval<R&>()))>;

}  // namespace gnomon::detail
