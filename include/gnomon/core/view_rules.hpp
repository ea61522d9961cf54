#pragma once

#include <utility>

#include <gnomon/core/shape.hpp>
#include <gnomon/core/types.hpp>

// The arithmetic of slices, transposes and reshapes, which tensors and expressions share.
namespace gnomon::detail {

/// `{begin, end}` of one axis.
struct Bounds {
  index_t begin;
  index_t end;
};

struct Selection {
  index_t first;
  index_t count;
};

/// A view of rank M of something of rank N. It starts at the element `first`, and a step along its
/// axis a moves by `steps[a]` there.
template <int M, int N>
struct AxisChange {
  Shape<M> shape;
  Shape<N> first;
  Array<Shape<N>, M> steps{};

  template <class Strides>
  GNOMON_DETAIL_BUILDS static index_t distance(const Shape<N>& move, const Strides& strides) {
    index_t total = 0;
    for (int axis = 0; axis < N; ++axis) total += move[axis] * strides[axis];
    return total;
  }
};

/// An extent in braces, which take `size_t` with no complaint of narrowing.
struct ListedExtent {
  template <std::integral Integer>
  constexpr ListedExtent(Integer given) : value(static_cast<index_t>(given)) {}

  index_t value;
};

template <int N>
Shape<N> listed_shape(const ListedExtent (&extents)[N]) {
  Shape<N> shape;
  for (int axis = 0; axis < N; ++axis) shape[axis] = extents[axis].value;
  return shape;
}

/// Negative bounds count from the end. A negative step runs from `begin` down to above `end`,
/// where `-extent - 1` stands before the first element.
inline Selection select_slice(index_t extent, Bounds bounds, index_t step, const Call& call) {
  if (step == 0 || step < -kMaxElements) call.fail("a step of ", step, " is not possible");
  const index_t begin = bounds.begin < 0 ? bounds.begin + extent : bounds.begin;
  const index_t end = bounds.end < 0 ? bounds.end + extent : bounds.end;
  const bool fits = step > 0 ? 0 <= begin && begin <= end && end <= extent
                             : -1 <= end && end <= begin && begin < extent;
  if (!fits) {
    call.fail("[", bounds.begin, ", ", bounds.end, ") with step ", step,
              " does not lie in an axis of extent ", extent);
  }
  if (begin == end) return {0, 0};
  return {begin, (magnitude(end - begin) - 1) / magnitude(step) + 1};
}

/// Checks that no axis repeats, and returns them counted from the front.
template <int N, int K>
Array<int, K> checked_axes(const int (&axes)[K], const Shape<N>& shape, const Call& call) {
  Array<int, K> result{};
  for (int k = 0; k < K; ++k) {
    result[k] = checked_axis(axes[k], shape, call);
    for (int earlier = 0; earlier < k; ++earlier) {
      if (result[earlier] == result[k]) call.fail("axis ", axes[k], " of ", shape, " is repeated");
    }
  }
  return result;
}

/// For options that hold an `int`. A larger number must not wrap around to an axis that exists.
template <class Axis>
int axis_as_int(Axis axis, const Call& call) {
  if (!std::in_range<int>(+axis)) call.fail("axis ", axis, " is out of range");
  return static_cast<int>(axis);
}

template <int N>
constexpr Array<int, N> reversed_axes() {
  Array<int, N> axes{};
  for (int axis = 0; axis < N; ++axis) axes[axis] = N - 1 - axis;
  return axes;
}

template <int N>
constexpr Shape<N> permuted(const Shape<N>& shape, const Array<int, N>& axes) {
  Shape<N> result;
  for (int axis = 0; axis < N; ++axis) result[axis] = shape[axes[axis]];
  return result;
}

/// Fills in an extent of -1, and checks that the sizes agree.
template <int N, int M>
Shape<M> resolved_reshape(const Shape<N>& from, const Shape<M>& wanted, const Call& call) {
  Shape<M> to = wanted;
  int open_axis = -1;
  for (int axis = 0; axis < M && open_axis < 0; ++axis) {
    if (to[axis] != -1) continue;
    open_axis = axis;
    to[axis] = 1;
  }
  check_extents(to, call);
  if (open_axis >= 0) {
    if (to.size() == 0) call.fail("the -1 in ", wanted, " could be any extent");
    to[open_axis] = from.size() / to.size();
  }
  if (to.size() != from.size()) call.fail("shape ", from, " cannot become ", wanted);
  return to;
}

/// Finds strides that show the same elements in the shape `to`. False if there are none.
template <int N, int M>
bool reshape_strides(const Shape<N>& from, const Shape<N>& strides, const Shape<M>& to,
                     Shape<M>& result) {
  result = row_major_strides(to);
  if (from.size() == 0) return true;
  // Each new axis takes its elements from the front of an evenly strided run of old axes.
  int next = N - 1;
  index_t run = 1;
  index_t step = 1;
  for (int axis = M - 1; axis >= 0; --axis) {
    while (run % to[axis] != 0) {
      if (next < 0) return false;
      if (from[next] != 1) {
        if (run == 1) step = strides[next];
        if (strides[next] != step * run) return false;
        run *= from[next];
      }
      --next;
    }
    result[axis] = step;
    step *= to[axis];
    run /= to[axis];
  }
  return true;
}

}  // namespace gnomon::detail
