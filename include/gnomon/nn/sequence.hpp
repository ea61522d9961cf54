#pragma once

#include <gnomon/expr/index.hpp>

namespace gnomon {

struct SequenceOptions {
  double value = 0;
  /// The batch axis is 1 if this is 0, and otherwise 0.
  int time_axis = 0;
};

namespace detail {

template <class T>
struct WithinLength {
  static constexpr int cost = 2;

  T otherwise;

  template <class P, class Lead>
  GNOMON_XINLINE P operator()(const P& x, const Lead& lead) const {
    return choose(lead > 0, x, P(otherwise));
  }
};

template <class E, class Lengths>
auto masked(E&& source, Lengths&& lengths, SequenceOptions options, const Call& call) {
  constexpr int kRank = kRankOf<E>;
  static_assert(kRank >= 2 && kRankOf<Lengths> == 1,
                "gnomon: wrong rank: sequences need a time and a batch axis, and lengths one axis");
  const auto x = checked_expr(std::forward<E>(source), call);
  const int time_axis = checked_axis(options.time_axis, x.extents, call);
  const int batch_axis = time_axis == 0 ? 1 : 0;
  const auto checked =
      checked_indices(std::forward<Lengths>(lengths), {x.extents[time_axis] + 1}, "length", call);
  if (checked.extents[0] != x.extents[batch_axis]) {
    call.fail("lengths ", checked.extents, " must have one entry for each position on axis ",
              batch_axis, " of ", x.extents);
  }
  AxisMap<kRank> axes = trailing_axes<kRank>(0);
  axes[batch_axis] = 0;
  using T = ValueOf<E>;
  return map_of<T>(call.name, WithinLength<Lane<T>>{constant_as<T>(options.value)}, x,
                   index_lead(checked, x.extents, axes, time_axis));
}

}  // namespace detail

/// Replaces the steps from each sequence's length on by `value`. Lengths are in [0, T].
template <Expression E, Expression Lengths>
[[nodiscard]] auto sequence_mask(E&& x, Lengths&& lengths, SequenceOptions options = {},
                                 SourceLocation caller = SourceLocation::current()) {
  return detail::masked(std::forward<E>(x), std::forward<Lengths>(lengths), options,
                        {"sequence_mask", caller});
}

template <Expression E, Expression Lengths>
[[nodiscard]] auto sequence_mask_grad(E&& dy, Lengths&& lengths, SequenceOptions options = {},
                                      SourceLocation caller = SourceLocation::current()) {
  options.value = 0;
  return detail::masked(std::forward<E>(dy), std::forward<Lengths>(lengths), options,
                        {"sequence_mask_grad", caller});
}

}  // namespace gnomon
