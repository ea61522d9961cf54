#pragma once

#include <optional>

#include <gnomon/expr/one_hot.hpp>

namespace gnomon::detail {

/// Checks that scores (..., C) have one label for each row, and returns the labels'
/// `IndexDistance`.
template <int N, Expression Labels>
auto label_distance(const Shape<N>& scores, Labels&& labels, std::optional<index_t> ignored,
                    const Call& call) {
  static_assert(kRankOf<Labels> + 1 == N,
                "gnomon: wrong rank: labels must have one axis less than scores");
  auto given = checked_expr(std::forward<Labels>(labels), call);
  if (!(given.extents == without_axis(scores, N - 1))) {
    call.fail("labels ", given.extents, " must have one entry for each row of scores ", scores);
  }
  IndexRule rule{scores[-1]};
  if (ignored) rule.ignore(*ignored);
  return class_distance(std::move(given), rule, "label", call);
}

}  // namespace gnomon::detail
