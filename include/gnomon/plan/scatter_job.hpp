#pragma once

#include <gnomon/plan/space.hpp>
#include <gnomon/simd/walk.hpp>

// A scatter as its kernels see it. Each value has a position along one axis of the destination,
// which lies in a table of checked indices. No type here depends on a rank or an expression.
namespace gnomon::detail {

/// Addresses, or steps in bytes: in the destination at position 0, the values, and the table.
struct ScatterPlace {
  index_t to;
  index_t from;
  index_t index;

  GNOMON_DETAIL_INLINE ScatterPlace moved(const ScatterPlace& step, index_t count) const {
    return {to + step.to * count, from + step.from * count, index + step.index * count};
  }

  /// Whether this step goes just past `count` of a smaller one.
  bool continues(const ScatterPlace& step, index_t count) const {
    return to == step.to * count && from == step.from * count && index == step.index * count;
  }
};

/// Some axes of the values, the fastest first.
struct ScatterAxes {
  int rank = 0;
  index_t size = 1;
  Extents extent{};
  Array<ScatterPlace, kMaxRank> step{};

  void add_slower(index_t count, const ScatterPlace& by) {
    size *= count;
    if (rank > 0 && by.continues(step[rank - 1], extent[rank - 1])) {
      extent[rank - 1] *= count;
    } else {
      extent[rank] = count;
      step[rank++] = by;
    }
  }

  /// Goes to the place with a row-major number.
  GNOMON_DETAIL_INLINE ScatterPlace moved(ScatterPlace place, index_t number) const {
    int axis = 0;
    GNOMON_DETAIL_NO_UNROLL
    for (; axis < rank - 1; number /= extent[axis++]) {
      place = place.moved(step[axis], number % extent[axis]);
    }
    return place.moved(step[axis], number);
  }
};

struct ScatterJob {
  ScatterPlace origin{};
  /// The destination's extent and stride along the axis, and the bytes that it spans.
  index_t positions = 0;
  index_t position_step = 0;
  index_t low = 0;
  index_t high = 0;
  /// Adds `scale` times each value, instead of writing it.
  bool adds = false;
  double scale = 1;
  /// On the CPU the table may be the user's own tensor: of `uint8_t`, `int32_t` or `int64_t`.
  int index_bytes = kSizeOf<index_t>;

  /// A scale of -1 wraps in an unsigned type.
  template <class T>
  GNOMON_DETAIL_INLINE T scale_as() const {
    return static_cast<T>(static_cast<std::conditional_t<std::is_integral_v<T>, int, T>>(scale));
  }

  /// The innermost loop.
  index_t lanes = 1;
  ScatterPlace lane_step{};
  /// The axes along which two values can meet in one element, so that their order matters.
  ScatterAxes picks{};
  /// On the GPU, the other axes along which the indices change.
  ScatterAxes groups{};
  ScatterAxes rest{};

  /// The table's strides, in elements. The GPU needs the picks of a group to be adjacent.
  static Extents table_strides(int rank, const Extents& table, const Extents& to, bool on_gpu) {
    Extents strides{};
    index_t next = 1;
    for (const bool inner : {true, false}) {
      for (int axis = rank - 1; axis >= 0; --axis) {
        if (table[axis] == 1 || inner != (!on_gpu || to[axis] == 0)) continue;
        strides[axis] = next;
        next *= table[axis];
      }
    }
    return strides;
  }

  /// Call it for each axis of the values, from the last to the first.
  __attribute__((noinline)) void add_axis(index_t extent, const ScatterPlace& step, bool on_gpu) {
    if (extent == 1) return;
    const bool innermost = picks.rank + groups.rank + rest.rank == 0;
    if (innermost && (!on_gpu || step.index == 0) &&
        (lanes == 1 || step.continues(lane_step, lanes))) {
      if (lanes == 1) lane_step = step;
      lanes *= extent;
    } else {
      (step.to == 0 ? picks : (on_gpu && step.index != 0 ? groups : rest)).add_slower(extent, step);
    }
  }

  index_t values() const { return lanes * picks.size * groups.size * rest.size; }
};

/// Has `scratch_bytes(job)` and `launch(job, scratch, stream, call)`, for a destination of T and
/// values of V, which is T or `compute_t<T>`.
template <class xpu, class T, class V>
struct Scatter;

}  // namespace gnomon::detail
