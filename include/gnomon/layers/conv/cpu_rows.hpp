#pragma once

#include <gnomon/layers/conv/geometry.hpp>
#include <gnomon/linalg/dot/cpu_tiles.hpp>

// Copies the elements of x that one tap reads, and 0s for the pad.
namespace gnomon::detail {

/// Position j along an axis is element `start + j * stride` of x. It exists for j in [first, last).
struct TapWindow {
  index_t start;
  index_t stride;
  index_t first;
  index_t last;

  GNOMON_DETAIL_INLINE TapWindow(const WindowAxis& axis, index_t offset)
      : start(offset - axis.pad),
        stride(axis.stride),
        first(steps_to(-start)),
        last(steps_to(axis.extent - start)) {}

  /// Those of [begin, end) that exist.
  GNOMON_DETAIL_INLINE Bounds within(index_t begin, index_t end) const {
    const index_t low = clamped(first, begin, end);
    return {low, clamped(last, low, end)};
  }

  GNOMON_DETAIL_INLINE index_t element(index_t position) const { return start + position * stride; }

 private:
  GNOMON_DETAIL_INLINE index_t steps_to(index_t distance) const {
    if (distance <= 0) return 0;
    return stride == 1 ? distance : quick_quotient(distance + stride - 1, stride);
  }
};

/// Each row may be written up to a pack beyond its columns.
template <class Unit, class Real>
GNOMON_DETAIL_INLINE void zero_rows(Block<Real> to, index_t rows, index_t columns) {
  for (index_t column = 0; column < columns; column += Unit::lanes) {
    for (index_t row = 0; row < rows; row = unrelated(row + 1)) {
      store_pack<Unit>(to.data + row * to.row_step + column, typename Unit::template Pack<Real>(0));
    }
  }
}

/// A row of less than a pack is followed by 0s up to one.
template <class Unit, class Real>
GNOMON_DETAIL_INLINE void gather_rows(Block<const Real> from, Block<Real> to, index_t rows,
                                      index_t columns) {
  using P = typename Unit::template Pack<Real>;
  constexpr index_t kLanes = Unit::lanes;
  const auto each_pack = [&](const auto& load) GNOMON_DETAIL_LAMBDA {
    const index_t last = greater<index_t>(columns - kLanes, 0);
    for (index_t left = rows; left > 0; left = unrelated(left - 1)) {
      for (index_t j = 0; j < last; j = unrelated(j + kLanes))
        store_pack<Unit>(to.data + j, load(j));
      store_pack<Unit>(to.data + last, load(last));
      from.data += from.row_step;
      to.data += to.row_step;
    }
  };
  if (from.column_step == 1 && columns >= kLanes) {
    each_pack([&](index_t j) GNOMON_DETAIL_LAMBDA { return load_pack<Unit>(from.data + j); });
  } else if (from.column_step == 1) {
    each_pack([&](index_t j)
                  GNOMON_DETAIL_LAMBDA { return load_first<Unit>(from.data + j, columns); });
  } else if (from.column_step == 2) {
    const index_t span = 2 * lesser(columns, kLanes) - 1;
    each_pack([&](index_t j) GNOMON_DETAIL_LAMBDA {
      const Real* const first = from.data + 2 * j;
      return span > kLanes
                 ? every_other(load_pack<Unit>(first),
                               load_first<Unit>(first + kLanes, span - kLanes), Constant<0>{})
                 : every_other(load_first<Unit>(first, span), P(0), Constant<0>{});
    });
  } else {
    for (index_t row = 0; row < rows; ++row) {
      for (index_t j = 0; j < columns; j = unrelated(j + 1))
        to.data[row * to.row_step + j] = *from.at(row, j);
    }
  }
}

}  // namespace gnomon::detail
