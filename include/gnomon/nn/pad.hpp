#pragma once

#include <gnomon/expr/gather.hpp>

namespace gnomon {

enum class PadMode { constant, edge, reflect, wrap };

struct PadOptions {
  PadMode mode = PadMode::constant;
  double value = 0;
};

namespace detail {

/// `{before, after}` of one axis.
struct Widths {
  index_t before;
  index_t after;
};

/// One padded axis. Positions count from the first element of the source, so some are negative.
struct PaddedAxis {
  index_t extent;
  Widths widths;

  /// The element that a position outside the source shows.
  GNOMON_XINLINE index_t source_of(index_t position, PadMode mode) const {
    if (mode == PadMode::edge || extent == 1) return position < 0 ? 0 : extent - 1;
    const bool wraps = mode == PadMode::wrap;
    const index_t period = wraps ? extent : 2 * (extent - 1);
    if (position < 0) position += period;
    if (position >= period) position -= period;
    if (__builtin_expect(position < 0 || position >= period, 0)) position = (position % period + period) % period;
    return wraps ? position : lesser(position, period - position);
  }

  /// The elements that no border position shows.
  GNOMON_XINLINE Bounds shown_once(PadMode mode) const {
    if (mode == PadMode::constant) return {0, extent};
    if (mode == PadMode::edge) return {1, extent - 1};
    if (mode == PadMode::wrap) return {widths.after, extent - widths.before};
    return {widths.before + 1, extent - 1 - widths.after};
  }

  /// Calls `body(position)` for each position that shows `element`, in a fixed order.
  template <class Body>
  GNOMON_XINLINE void for_each_copy(index_t element, PadMode mode, const Body& body) const {
    index_t low = -widths.before;
    index_t end = extent + widths.after;
    index_t period = mode == PadMode::wrap ? extent : 2 * (extent - 1);
    const bool repeats = (mode == PadMode::wrap || mode == PadMode::reflect) && extent > 1;
    if (!repeats) {
      period = 1;
      if (mode == PadMode::constant || element > 0) low = element;
      if (mode == PadMode::constant || element < extent - 1) end = element + 1;
    }
    const bool mirrored = mode == PadMode::reflect && element > 0 && element < extent - 1;
    GNOMON_DETAIL_NO_UNROLL
    for (int side = 0; side < (mirrored ? 2 : 1); ++side) {
      index_t position = side == 0 ? element : period - element;
      GNOMON_DETAIL_NO_UNROLL
      while (position - period >= low) position -= period;
      GNOMON_DETAIL_NO_UNROLL
      for (; position < end; position += period) body(position);
    }
  }
};

/// The K slots are positions on the padded axes. The child's walks go on straight past its ends, so
/// the interior needs no arithmetic, and a border moves them back.
template <class Child, int K>
struct Padding : NodeOver<typename Child::Value, K, 8, Child> {
  Child child;
  Array<PaddedAxis, K> axes;
  Array<StridesOf<Child>, K> strides;
  PadMode mode;
};

template <class Child, int K>
struct Pad : Padding<Child, K> {
  using T = typename Child::Value;

  T value{};

  template <class At>
  GNOMON_XINLINE PackOf<At, T> load(const At& at) const {
    Probe<Child, At> probe(at.after(K));
    LaneRange inside{at.begin, at.end};
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < K; ++k) {
      const Walk position = at.located(k);
      if (position.step != 0) {
        inside = lanes_within(at, position, 0, this->axes[k].extent);
      } else if (__builtin_expect(is_outside(k, position.offset), 0)) {
        if (this->mode == PadMode::constant) return value;
        probe = moved_inside(probe, k, position.offset);
      }
    }
    PackOf<At, T> result = value;
    if (inside.begin < inside.end) {
      result = choose(At::Unit::between(inside.begin, inside.end), probe.load(this->child, inside.begin, inside.end), result);
    }
    if (this->mode == PadMode::constant) return result;
    GNOMON_DETAIL_NO_UNROLL
    for (int lane = at.begin;; ++lane) {
      if (lane == inside.begin) lane = inside.end;
      if (lane >= at.end) return result;
      auto border = probe.fixed_at(lane);
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < K; ++k) {
        if (at.walks[k].step != 0) border = moved_inside(border, k, at.located(k).at(lane));
      }
      result = choose(At::Unit::iota() == lane, border.load(this->child, lane, lane + 1), result);
    }
  }

  GNOMON_XINLINE bool is_outside(int k, index_t position) const {
    return static_cast<std::uint64_t>(position) >= static_cast<std::uint64_t>(this->axes[k].extent);
  }

  template <class AnyProbe>
  GNOMON_XINLINE AnyProbe moved_inside(const AnyProbe& probe, int k, index_t position) const {
    return probe.moved(this->strides[k], this->axes[k].source_of(position, this->mode) - position);
  }
};

/// Each element gathers the gradients of its copies, so there are no atomics.
template <class Child, int K>
struct PadGradient : Padding<Child, K> {
  using T = typename Child::Value;

  template <class At>
  GNOMON_XINLINE auto load(const At& at) const {
    LaneRange plain{at.begin, at.end};
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < K; ++k) {
      const Bounds once = this->axes[k].shown_once(this->mode);
      if (at.walks[k].step != 0) plain = lanes_within(at, at.located(k), once.begin, once.end);
    }
    return by_runs<T>(at, [&](int begin, int& end) GNOMON_DETAIL_LAMBDA {
      end = begin == plain.begin && plain.begin < plain.end ? plain.end : begin + 1;
      PackOf<At, T> total = 0;
      add_copies<0>(total, at, Probe<Child, At>(at.after(K)), {begin, end});
      return total;
    });
  }

  template <int kAxis, class At>
  GNOMON_XINLINE void add_copies(PackOf<At, T>& total, const At& at, const Probe<Child, At>& probe, LaneRange run) const {
    if constexpr (kAxis == K) {
      total = total + probe.load(this->child, run.begin, run.end);
    } else {
      const index_t element = at.located(kAxis).at(run.begin);
      this->axes[kAxis].for_each_copy(element, this->mode, [&](index_t position) GNOMON_DETAIL_LAMBDA {
        add_copies<kAxis + 1>(total, at, probe.moved(this->strides[kAxis], position - element), run);
      });
    }
  }
};

/// `grows` is 1 for the forward node, whose child is the source, and -1 for the gradient.
template <class Node, class T, class E, int K>
auto padding_of(E child, const Widths (&widths)[K], PadMode mode, int grows, const Call& call) {
  constexpr int kRank = E::rank;
  static_assert(K <= kRank, "gnomon: wrong rank: more pad widths than axes");
  if (mode < PadMode::constant || mode > PadMode::wrap) call.fail("there is no mode ", static_cast<int>(mode));
  Node node{{{}, child.node, {}, {}, mode}};
  Shape<kRank> shape = child.extents;
  for (int k = 0; k < K; ++k) {
    const int axis = kRank - K + k;
    const auto [before, after] = widths[k];
    if (lesser(before, after) < 0 || greater(before, after) > kMaxElements) {
      call.fail("widths {", before, ", ", after, "} of axis ", axis, " must be at least 0, and countable");
    }
    shape[axis] += grows * (before + after);
    const index_t extent = lesser(shape[axis], child.extents[axis]);
    if (extent < 0) call.fail("dy ", child.extents, " is shorter on axis ", axis, " than the widths {", before, ", ", after, "}");
    if (extent == 0 && before + after > 0 && mode != PadMode::constant) {
      call.fail("only PadMode::constant can widen the empty axis ", axis, " of ", grows > 0 ? child.extents : shape);
    }
    node.axes[k] = {extent, widths[k]};
    node.strides[k] = strides_along(child, axis);
  }
  check_extents(shape, call);
  Builder<DeviceOf<E>, kRank, T, Node> builder(node, shape);
  for (int k = 0; k < K; ++k) {
    builder.add_coordinate(kRank - K + k, grows > 0 ? -widths[k].before : 0);
    advance_origin(child, kRank - K + k, -grows * widths[k].before);
  }
  return builder.add_child(child, trailing_axes<kRank>(kRank), Role::indirect).finish();
}

}  // namespace detail

/// `widths` is `{{before, after}, ...}` for the trailing axes, in axis order.
template <Expression E, int K>
[[nodiscard]] auto pad(E&& x, const detail::Widths (&widths)[K], PadOptions options = {},
                       SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"pad", caller};
  const auto source = detail::gatherable(std::forward<E>(x), call);
  using T = detail::ValueOf<E>;
  auto padded = detail::padding_of<detail::Pad<detail::NodeOf<decltype(source)>, K>, T>(source, widths, options.mode, 1, call);
  padded.node.value = detail::constant_as<T>(options.value);
  return padded;
}

/// Sums into each element of x every `dy` that showed it. The type is that of `sum`.
template <Expression E, int K>
[[nodiscard]] auto pad_grad(E&& dy, const detail::Widths (&widths)[K], PadOptions options = {},
                            SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"pad_grad", caller};
  using T = std::conditional_t<detail::kFloating<detail::ValueOf<E>>, detail::ValueOf<E>, std::int64_t>;
  const auto slopes = detail::gatherable(detail::in_lanes<detail::Lane<T>>(std::forward<E>(dy)), call);
  return detail::padding_of<detail::PadGradient<detail::NodeOf<decltype(slopes)>, K>, T>(slopes, widths, options.mode, -1, call);
}

}  // namespace gnomon
