#pragma once

#include <gnomon/expr/kernel_result.hpp>
#include <gnomon/expr/reduce.hpp>
#include <gnomon/random/distributions.hpp>

// The layers that draw random numbers.
namespace gnomon {

struct DropoutOptions {
  /// The chance that an element becomes 0.
  double rate = 0.5;
};

/// Sets each element to 0 with chance `rate`, and divides the others by `1 - rate`.
template <Expression E>
[[nodiscard]] auto dropout(Random& random, E&& x, DropoutOptions options = {},
                           SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"dropout", caller};
  const auto input = detail::checked_expr<true>(std::forward<E>(x), call);
  if (!detail::is_finite(options.rate) || options.rate < 0 || options.rate > 1) {
    call.fail("the rate is ", options.rate, ", but must be in [0, 1]");
  }
  const double keep = 1 - options.rate;
  return where(bernoulli(random, input.extents, keep, caller), input * (keep > 0 ? 1 / keep : 0),
               0);
}

/// One position along the last axis of each row, drawn with the chances `softmax(logits)`.
template <Expression E>
[[nodiscard]] auto categorical(Random& random, E&& logits,
                               SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<E> > 0, "gnomon: wrong rank: categorical needs an axis of classes");
  const detail::Call call{"categorical", caller};
  const auto scores = detail::detached(detail::checked_expr<true>(std::forward<E>(logits), call));
  if (scores.extents[-1] == 0) call.fail("the logits ", scores.extents, " have no class");
  // Each class waits for a time whose rate is its chance, and the first wins. A time of 0 would
  // let a class win that has no chance.
  using Real = compute_t<detail::AsFloating<detail::ValueOf<E>>>;
  const auto times = maximum(exponential<Real>(random, scores.extents, 1, caller),
                             std::numeric_limits<Real>::epsilon() / 4);
  return argmax(scores - log(times), -1, caller);
}

}  // namespace gnomon
