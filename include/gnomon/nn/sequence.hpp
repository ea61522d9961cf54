#pragma once

#include <gnomon/indexing/take/node.hpp>

namespace gnomon {

struct SequenceOptions {
  detail::ElementValue value = 0;
  /// The batch axis is 1 if this is 0, and otherwise 0.
  int time_axis = 0;
};

namespace detail {

template <class T>
struct WithinLength {
  static constexpr int cost = 2;

  T otherwise;
  double exact_otherwise;

  WithinLength<double> in_double() const { return {exact_otherwise, exact_otherwise}; }

  template <class P, class Distance>
  GNOMON_DETAIL_INLINE P operator()(const P& x, const Distance& distance) const {
    return choose(distance > 0, loaded_whole(x), P(otherwise));
  }
};

struct AtLastStep {
  static constexpr int cost = 2;
  static constexpr bool any_precision = true;

  template <class P, class Distance>
  GNOMON_DETAIL_INLINE P operator()(const P& dy, const Distance& distance) const {
    return choose(distance == 0, loaded_whole(dy), P(typename P::Value{}));
  }
};

/// The index of the step that a reversed sequence shows. Its slot is the step that shows it.
template <class Length>
struct ReversedStep : NodeOver<std::int32_t, 1, 2, Length> {
  Length length;

  template <class At>
  GNOMON_DETAIL_INLINE bool same_in_all_lanes(const At& at) const {
    return at.walks[0].step == 0 && length.same_in_all_lanes(at.after(1));
  }

  template <class At>
  GNOMON_DETAIL_INLINE index_t get(const At& at, int lane) const {
    const index_t step = at.located(0).at(lane);
    return reversed(step, length.get(at.after(1), lane));
  }

  template <class T, class At, class Function>
  GNOMON_DETAIL_INLINE PackOf<At, T> for_each_lane(const At& at, bool are_small,
                                                   const Function& function) const {
    return length.template for_each_lane<T>(
        at.after(1), are_small, [&](int lane, index_t steps) GNOMON_DETAIL_LAMBDA {
          return function(lane,
                          reversed(at.located(0).at(clamped(lane, at.begin, at.end - 1)), steps));
        });
  }

  /// As for `CheckedIndex`. A bad length reverses nothing, so every result is a position.
  GNOMON_DETAIL_HOT bool write_positions(index_t* positions, PanelWalk* walks, index_t rows,
                                         index_t lanes, const FaultSlot* faults) const {
    length.write_positions(positions, walks + 1, rows, lanes, faults);
    const PanelWalk step = walks[0];
    for (index_t row = 0; row < rows; ++row) {
      for (index_t lane = 0; lane < lanes; ++lane, ++positions) {
        *positions =
            reversed(step.offset + row * step.row_step + lane * step.lane_step, *positions);
      }
    }
    return true;
  }

  GNOMON_DETAIL_INLINE static index_t reversed(index_t step, index_t steps) {
    return step < steps ? steps - 1 - step : step;
  }
};

template <class Checked, int N>
struct Sequences {
  Checked lengths;
  int time_axis;
  /// Lays the lengths along the batch axis.
  AxisMap<N> length_axes;
};

template <int N, class Lengths>
auto sequences_in(const Shape<N>& shape, Lengths&& lengths, SequenceOptions options,
                  const Call& call) {
  static_assert(N >= 2 && kRankOf<Lengths> == 1,
                "gnomon: wrong rank: sequences need a time and a batch axis, and lengths one axis");
  const int time_axis = checked_axis(options.time_axis, shape, call);
  const int batch_axis = time_axis == 0 ? 1 : 0;
  auto checked =
      checked_indices(std::forward<Lengths>(lengths), {shape[time_axis] + 1}, "length", call);
  if (checked.extents[0] != shape[batch_axis]) {
    call.fail("lengths ", checked.extents, " must have one entry for each position on axis ",
              batch_axis, " of ", shape);
  }
  AxisMap<N> axes = trailing_axes<N>(0);
  axes[batch_axis] = 0;
  return Sequences<decltype(checked), N>{std::move(checked), time_axis, axes};
}

template <class E, class Lengths>
auto masked(E&& source, Lengths&& lengths, SequenceOptions options, const Call& call) {
  const auto x = checked_expr(std::forward<E>(source), call);
  const auto batch = sequences_in(x.extents, std::forward<Lengths>(lengths), options, call);
  using T = ValueOf<E>;
  return map_of<T>(
      call.name,
      WithinLength<Lane<T>>{constant_as<T>(options.value), static_cast<double>(options.value)}, x,
      index_distance(batch.lengths, x.extents, batch.length_axes, batch.time_axis));
}

template <class E, class Lengths>
auto reversed(E&& source, Lengths&& lengths, SequenceOptions options, const Call& call) {
  constexpr int kRank = kRankOf<E>;
  const auto x = gatherable(std::forward<E>(source), call);
  const auto batch = sequences_in(x.extents, std::forward<Lengths>(lengths), options, call);
  using Node = ReversedStep<NodeOf<decltype(batch.lengths)>>;
  auto steps = Builder<DeviceOf<Lengths>, kRank, index_t, Node>({{}, batch.lengths.node}, x.extents)
                   .add_coordinate(batch.time_axis)
                   .add_child(batch.lengths, batch.length_axes)
                   .finish();
  AxisMap<kRank> source_axes = trailing_axes<kRank>(kRank);
  source_axes[batch.time_axis] = -1;
  return gathered(
      x, IndexMap<decltype(steps)>{std::move(steps), x.extents, source_axes, batch.time_axis});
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

/// Reverses the steps within each sequence's length, and keeps the others.
template <Expression E, Expression Lengths>
[[nodiscard]] auto sequence_reverse(E&& x, Lengths&& lengths, SequenceOptions options = {},
                                    SourceLocation caller = SourceLocation::current()) {
  return detail::reversed(std::forward<E>(x), std::forward<Lengths>(lengths), options,
                          {"sequence_reverse", caller});
}

template <Expression E, Expression Lengths>
[[nodiscard]] auto sequence_reverse_grad(E&& dy, Lengths&& lengths, SequenceOptions options = {},
                                         SourceLocation caller = SourceLocation::current()) {
  return detail::reversed(std::forward<E>(dy), std::forward<Lengths>(lengths), options,
                          {"sequence_reverse_grad", caller});
}

/// The last step of each sequence, without the time axis. An empty sequence gives `value`.
template <Expression E, Expression Lengths>
[[nodiscard]] auto sequence_last(E&& x, Lengths&& lengths, SequenceOptions options = {},
                                 SourceLocation caller = SourceLocation::current()) {
  constexpr int kRank = detail::kRankOf<E> - 1;
  const detail::Call call{"sequence_last", caller};
  auto steps = detail::gatherable(std::forward<E>(x), call);
  auto batch = detail::sequences_in(steps.extents, std::forward<Lengths>(lengths), options, call);
  // A length is the index of the last step, if the steps count from 1 and 0 picks none.
  detail::advance_origin(steps, batch.time_axis, -1);
  batch.lengths.node.rule.ignore(0);

  const auto shape = detail::without_axis(steps.extents, batch.time_axis);
  detail::AxisMap<kRank> length_axes{};
  detail::AxisMap<kRank> source_axes{};
  for (int axis = 0; axis < kRank; ++axis) {
    source_axes[axis] = axis < batch.time_axis ? axis : axis + 1;
    length_axes[axis] = batch.length_axes[source_axes[axis]];
  }
  auto last = detail::remapped(batch.lengths, shape, length_axes);
  return detail::gathered(
      steps, detail::IndexMap<decltype(last)>{std::move(last), shape, source_axes, batch.time_axis},
      options.value);
}

/// `dy` at the last step of each sequence, and 0 elsewhere. The result has shape `x_shape`.
template <Expression Dy, Expression Lengths, int N>
[[nodiscard]] auto sequence_last_grad(Dy&& dy, Lengths&& lengths, Shape<N> x_shape,
                                      SequenceOptions options = {},
                                      SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"sequence_last_grad", caller};
  detail::check_extents(x_shape, call);
  const auto slopes = detail::checked_expr(std::forward<Dy>(dy), call);
  const auto batch = detail::sequences_in(x_shape, std::forward<Lengths>(lengths), options, call);
  detail::check_same_shape("dy", slopes.extents, "the forward result",
                           detail::without_axis(x_shape, batch.time_axis), call);
  auto distance =
      detail::index_distance(batch.lengths, x_shape, batch.length_axes, batch.time_axis);
  // With the steps counted from 1, the last is the one that equals the length.
  distance.slots[0].operand.origin = 1;
  return detail::map_of<detail::ValueOf<Dy>>(
      call.name, detail::AtLastStep{},
      detail::remapped(slopes, x_shape, detail::all_axes_but<N>(batch.time_axis)), distance);
}

template <Expression E, Expression Lengths>
  requires detail::HasVariables<E>
[[nodiscard]] auto sequence_mask(E&& x, Lengths&& lengths, SequenceOptions options = {},
                                 SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"sequence_mask", caller},
      [=](const auto& input, const auto& given) {
        return sequence_mask(input, given, options, caller);
      },
      [=](const auto& dy, auto /*y*/, auto /*x*/, const Expression auto& given) {
        return sequence_mask_grad(dy, given, options, caller);
      })(std::forward<E>(x), std::forward<Lengths>(lengths));
}

template <Expression E, Expression Lengths>
  requires detail::HasVariables<E>
[[nodiscard]] auto sequence_reverse(E&& x, Lengths&& lengths, SequenceOptions options = {},
                                    SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"sequence_reverse", caller},
      [=](const auto& input, const auto& given) {
        return sequence_reverse(input, given, options, caller);
      },
      [=](const auto& dy, auto /*y*/, auto /*x*/, const Expression auto& given) {
        return sequence_reverse_grad(dy, given, options, caller);
      })(std::forward<E>(x), std::forward<Lengths>(lengths));
}

template <Expression E, Expression Lengths>
  requires detail::HasVariables<E>
[[nodiscard]] auto sequence_last(E&& x, Lengths&& lengths, SequenceOptions options = {},
                                 SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"sequence_last", caller},
      [=](const auto& input, const auto& given) {
        return sequence_last(input, given, options, caller);
      },
      [=](const auto& dy, auto /*y*/, auto input, const Expression auto& given) {
        return sequence_last_grad(dy, given, input.shape(), options, caller);
      })(std::forward<E>(x), std::forward<Lengths>(lengths));
}

}  // namespace gnomon
