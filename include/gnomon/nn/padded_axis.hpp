#pragma once

#include <gnomon/core/view_rules.hpp>

namespace gnomon {

enum class PadMode { constant, edge, reflect, wrap };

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

  /// The element that a position shows, in any mode but the constant one.
  GNOMON_XINLINE index_t source_of(index_t position, PadMode mode) const {
    if (mode == PadMode::edge || extent == 1) return clamped<index_t>(position, 0, extent - 1);
    const bool wraps = mode == PadMode::wrap;
    const index_t period = wraps ? extent : 2 * (extent - 1);
    if (position < 0) position += period;
    if (position >= period) position -= period;
    if (__builtin_expect(position < 0 || position >= period, 0))
      position = (position % period + period) % period;
    return wraps ? position : lesser(position, period - position);
  }

  GNOMON_XINLINE bool holds(index_t position) const {
    return static_cast<std::uint64_t>(position) < static_cast<std::uint64_t>(extent);
  }

  /// Positions `position + i * step` for i below `length`, which show `source + i * source_step`.
  struct Run {
    index_t length;
    /// Below 0 for the constant.
    index_t source;
    index_t source_step;
  };

  GNOMON_XINLINE Run run_from(index_t position, index_t step, PadMode mode) const {
    const auto steps_inside = [this](index_t from, index_t by) {
      const index_t room = by > 0 ? extent - 1 - from : from;
      return by == 0 ? kMaxElements : (magnitude(by) == 1 ? room : room / magnitude(by)) + 1;
    };
    if (holds(position)) return {steps_inside(position, step), position, step};
    if (mode == PadMode::constant || mode == PadMode::edge || extent == 1) {
      const index_t gap = position < 0 ? -position : position - extent + 1;
      const bool approaches = step != 0 && (position < 0) == (step > 0);
      const index_t length = approaches
                                 ? (magnitude(step) == 1 ? gap : divide_up(gap, magnitude(step)))
                                 : kMaxElements;
      return {length, mode == PadMode::constant ? -1 : source_of(position, mode), 0};
    }
    const index_t source = source_of(position, mode);
    if (magnitude(step) > 1) return {1, source, 0};
    const index_t onward = mode == PadMode::wrap ? step : source_of(position + step, mode) - source;
    return {steps_inside(source, onward), source, onward};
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

}  // namespace detail
}  // namespace gnomon
