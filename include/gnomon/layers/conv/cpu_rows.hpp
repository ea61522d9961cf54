#pragma once

#include <gnomon/layers/conv/geometry.hpp>
#include <gnomon/linalg/dot/cpu_tiles.hpp>

// Reads evenly spaced elements of a row of x, with 0s for the pad.
namespace gnomon::detail {

/// Column j is element `start + j * stride` of a row. It exists for j in [first, last).
struct RowWindow {
  index_t start;
  index_t stride;
  index_t first;
  index_t last;

  GNOMON_DETAIL_INLINE RowWindow(const WindowAxis& axis, index_t offset)
      : start(offset - axis.pad),
        stride(axis.stride),
        first(start >= 0 ? 0 : quick_quotient(stride - 1 - start, stride)),
        last(start >= axis.extent ? 0 : quick_quotient(axis.extent - start + stride - 1, stride)) {}

  /// Writes columns [begin, end) of a row, which is null in the pad, and up to a pack beyond them.
  template <class Unit, class Real>
  GNOMON_DETAIL_INLINE void copy(const Real* row, index_t begin, index_t end, Real* to) const {
    using P = typename Unit::template Pack<Real>;
    constexpr index_t kLanes = Unit::lanes;
    const index_t low = row == nullptr ? end : clamped(first, begin, end);
    const index_t high = clamped(last, low, end);
    index_t j = begin;
    for (; j < low; j = unrelated(j + kLanes)) store_pack<Unit>(to + (j - begin), P(0));
    if (low < high) {
      j = low;
      if (stride == 1) {
        for (; j + kLanes <= high; j = unrelated(j + kLanes)) {
          store_pack<Unit>(to + (j - begin), load_pack<Unit>(row + (start + j)));
        }
        if (j < high) {
          store_pack<Unit>(to + (j - begin), load_first<Unit>(row + (start + j), high - j));
          j += kLanes;
        }
      } else if (stride == 2) {
        for (; j < high; j = unrelated(j + kLanes)) {
          store_pack<Unit>(to + (j - begin),
                           even_ones<Unit>(row + (start + 2 * j), 2 * (high - j) - 1));
        }
      } else {
        for (; j < high; j = unrelated(j + 1)) to[j - begin] = row[start + j * stride];
      }
    } else {
      j = lesser(j, end);
    }
    for (; j < end; j = unrelated(j + kLanes)) store_pack<Unit>(to + (j - begin), P(0));
  }

 private:
  /// Of at most `count` elements.
  template <class Unit, class Real>
  GNOMON_DETAIL_INLINE static auto even_ones(const Real* from, index_t count) {
    using P = typename Unit::template Pack<Real>;
    constexpr index_t kLanes = Unit::lanes;
    if (count >= 2 * kLanes) {
      return every_other(load_pack<Unit>(from), load_pack<Unit>(from + kLanes), Constant<0>{});
    }
    const P high = count > kLanes ? load_first<Unit>(from + kLanes, count - kLanes) : P(0);
    return every_other(load_first<Unit>(from, lesser(count, kLanes)), high, Constant<0>{});
  }
};

/// The row of a channel at these two coordinates, or null if it is in the pad.
template <class Real>
GNOMON_DETAIL_INLINE const Real* row_or_pad(const ConvGeometry& conv, const Real* channel,
                                            index_t slice, index_t row) {
  const bool exists =
      slice >= 0 && slice < conv.axes[0].extent && row >= 0 && row < conv.axes[1].extent;
  return exists ? channel + (slice * conv.axes[1].extent + row) * conv.axes[2].extent : nullptr;
}

}  // namespace gnomon::detail
