#pragma once

#include <utility>

#include <gnomon/core/aggregates.hpp>

namespace gnomon::detail {

/// One number for each axis.
using Extents = Array<index_t, kMaxRank>;

inline bool same_numbers(const Extents& a, const Extents& b, int count = kMaxRank) {
  for (int axis = 0; axis < count; ++axis) {
    if (a[axis] != b[axis]) return false;
  }
  return true;
}

/// The positions that a launch visits, and how each slot moves along each axis.
/// The last `reduced` axes are those that reductions sweep.
struct Space {
  int rank = 0;
  int reduced = 0;
  Extents extent{};
  /// For the slots from `first_slot` on.
  Span<Extents> strides;
  int first_slot = 0;
  /// On the CPU, so many more axes follow, which only nested reductions sweep.
  int nested = 0;

  int kept() const { return rank - reduced; }
  Extents& of_slot(int slot) const { return strides[slot - first_slot]; }
  bool holds(int slot) const { return slot >= first_slot && slot < first_slot + strides.size; }

  index_t size(int from, int to) const {
    index_t product = 1;
    for (int axis = from; axis < to; ++axis) product *= extent[axis];
    return product;
  }

  /// The same axes, for slots [from, to) alone.
  Space part(int from, int to) const {
    return {rank, reduced, extent, strides.part(from - first_slot, to - first_slot), from};
  }

  bool varies_along(int axis) const {
    for (const Extents& stride : strides) {
      if (stride[axis] != 0) return true;
    }
    return false;
  }

  __attribute__((noinline)) void swap_axes(int a, int b) {
    std::swap(extent[a], extent[b]);
    for (Extents& stride : strides) std::swap(stride[a], stride[b]);
  }

  void move_to_back(int axis) {
    for (; axis + 1 < rank; ++axis) swap_axes(axis, axis + 1);
  }

  void erase(int axis) {
    move_to_back(axis);
    --rank;
  }

  void append_reduced(index_t length) {
    for (Extents& stride : strides) stride[rank] = 0;
    extent[rank++] = length;
    ++reduced;
  }

  /// Drops axes of extent 1, orders the rest as `key` lies in memory, and merges neighbours that
  /// every slot crosses evenly. No axis may be reduced yet.
  __attribute__((noinline)) void simplify(const Extents* key) {
    for (int axis = rank - 1; axis >= 0; --axis) {
      if (extent[axis] == 1) erase(axis);
    }
    for (int sorted = 1; key != nullptr && sorted < rank; ++sorted) {
      for (int axis = sorted; axis > 0 && distance((*key)[axis - 1]) < distance((*key)[axis]);
           --axis) {
        swap_axes(axis - 1, axis);
      }
    }
    for (int axis = rank - 2; axis >= 0; --axis) {
      bool even = true;
      for (const Extents& stride : strides) {
        even &= stride[axis] == stride[axis + 1] * extent[axis + 1];
      }
      if (!even) continue;
      extent[axis + 1] *= extent[axis];
      erase(axis);
    }
  }

  /// How far a step takes a slot. One that stands still is best in an outer loop.
  static index_t distance(index_t stride) {
    return stride == 0 ? index_t{1} << 62 : magnitude(stride);
  }

  /// Strides that lay out the axes marked by `used` without gaps. Returns the bytes needed.
  template <class Used>
  index_t pack(Extents& stride, index_t element_bytes, const Used& used) const {
    for (int axis = rank - 1; axis >= 0; --axis) {
      stride[axis] = used(axis) ? element_bytes : 0;
      if (stride[axis] != 0) element_bytes *= extent[axis];
    }
    return element_bytes;
  }
};

}  // namespace gnomon::detail
