#pragma once

#include <gnomon/array/arguments.hpp>
#include <gnomon/expr/arange.hpp>
#include <gnomon/expr/view_members.hpp>
#include <gnomon/indexing/take/take.hpp>

// Changes of axes. That of a tensor is a view, which can be written; that of a formula is a
// formula.
namespace gnomon {

// The subscripts of the member `at`, beside integers.
using Slice = detail::Slice;
inline constexpr detail::NewAxis newaxis;
inline constexpr detail::Ellipsis ellipsis;

namespace detail {

/// A view, which keeps the memory of a temporary container, or else a formula.
template <Expression E>
auto viewable(E&& source, const Call& call) {
  using Plain = std::remove_cvref_t<E>;
  if constexpr (!TensorLike<E>) {
    return checked_expr<true>(std::forward<E>(source), call);
  } else {
    if (!has_shape(source)) DeferredError::unshaped().check(call);
    if constexpr (kIsContainer<Plain> && !std::is_lvalue_reference_v<E>) {
      const auto owned = std::make_shared<const Plain>(std::forward<E>(source));
      return OwningView<DeviceOf<E>, Plain::rank, ValueOf<E>>(*owned, owned);
    } else if constexpr (requires { source.owner; }) {
      return Plain(source);
    } else {
      return plain_view(source);
    }
  }
}

template <class xpu, int N, class T, int M>
Tensor<xpu, M, T> view_through(const Tensor<xpu, N, T>& view, const AxisChange<M, N>& change) {
  return TensorAccess::changed(view, change);
}

template <class xpu, int N, class T, int M>
OwningView<xpu, M, T> view_through(const OwningView<xpu, N, T>& view,
                                   const AxisChange<M, N>& change) {
  return {TensorAccess::changed(view, change), view.owner};
}

template <class xpu, int N, class T, class Node, int M>
auto view_through(const Expr<xpu, Shape<N>, T, Node>& formula, const AxisChange<M, N>& change) {
  return changed(formula, change);
}

/// Axis a of the view is `axes[a]` of the shape, or a new one for -1.
template <int M, int N>
AxisChange<M, N> rearrangement(const Shape<N>& shape, const AxisMap<M>& axes) {
  AxisChange<M, N> change;
  for (int axis = 0; axis < M; ++axis) {
    change.shape[axis] = axes[axis] < 0 ? 1 : shape[axes[axis]];
    if (axes[axis] >= 0) change.steps[axis][axes[axis]] = 1;
  }
  return change;
}

/// The first places have the axes that are not listed, in their order.
template <int M, int N, int K>
AxisMap<M> axes_without(const Array<int, K>& listed) {
  AxisMap<M> axes = trailing_axes<M>(0);
  for (int axis = 0, kept = 0; axis < N; ++axis) {
    bool is_listed = false;
    for (int k = 0; k < K; ++k) is_listed |= listed[k] == axis;
    if (!is_listed) axes[kept++] = axis;
  }
  return axes;
}

template <int N, int K>
AxisMap<N> with_axes_moved(const Array<int, K>& from, const Array<int, K>& to) {
  const AxisMap<N> others = axes_without<N, N>(from);
  const AxisMap<N> places = axes_without<N, N>(to);
  AxisMap<N> axes{};
  for (int k = 0; k < N - K; ++k) axes[places[k]] = others[k];
  for (int k = 0; k < K; ++k) axes[to[k]] = from[k];
  return axes;
}

template <int... N>
auto common_shape(const Call& call, const Shape<N>&... shapes) {
  Shape<largest(0, N...)> shape;
  DeferredError error;
  set_broadcast_shape(call.name, shape, error, shapes...);
  error.check(call);
  return shape;
}

template <int N>
Shape<N> shape_or_none(const Shape<N>& shape) {
  return shape;
}

template <class Other>
  requires kOneOf<Other, Omitted, SourceLocation>
Shape<0> shape_or_none(const Other& /*other*/) {
  return {};
}

}  // namespace detail

/// Axis i of the result is axis `axes[i]`.
template <Expression E, int K>
[[nodiscard]] auto permute_dims(E&& x, const int (&axes)[K],
                                SourceLocation caller = SourceLocation::current()) {
  static_assert(K == detail::kRankOf<E>, "gnomon: wrong rank: permute_dims needs every axis once");
  const detail::Call call{"permute_dims", caller};
  const auto view = detail::viewable(std::forward<E>(x), call);
  return detail::view_through(
      view, detail::rearrangement(view.shape(), detail::checked_axes(axes, view.shape(), call)));
}

/// The other axes keep their order.
template <Expression E, int K>
[[nodiscard]] auto moveaxis(E&& x, const int (&from)[K], const int (&to)[K],
                            SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"moveaxis", caller};
  const auto view = detail::viewable(std::forward<E>(x), call);
  const auto shape = view.shape();
  const auto axes = detail::with_axes_moved<detail::kRankOf<E>>(
      detail::checked_axes(from, shape, call), detail::checked_axes(to, shape, call));
  return detail::view_through(view, detail::rearrangement(shape, axes));
}

template <Expression E, std::integral From, std::integral To>
[[nodiscard]] auto moveaxis(E&& x, From from, To to,
                            SourceLocation caller = SourceLocation::current()) {
  return moveaxis(std::forward<E>(x), {detail::axis_as_int(from, {"moveaxis", caller})},
                  {detail::axis_as_int(to, {"moveaxis", caller})}, caller);
}

template <Expression E>
[[nodiscard]] auto swapaxes(E&& x, int first, int second,
                            SourceLocation caller = SourceLocation::current()) {
  constexpr int N = detail::kRankOf<E>;
  const detail::Call call{"swapaxes", caller};
  const auto view = detail::viewable(std::forward<E>(x), call);
  auto axes = detail::trailing_axes<N>(N);
  std::swap(axes[detail::checked_axis(first, view.shape(), call)],
            axes[detail::checked_axis(second, view.shape(), call)]);
  return detail::view_through(view, detail::rearrangement(view.shape(), axes));
}

template <Expression E>
[[nodiscard]] auto matrix_transpose(E&& x, SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<E> >= 2, "gnomon: wrong rank: matrix_transpose needs a matrix");
  return swapaxes(std::forward<E>(x), -2, -1, caller);
}

/// The elements with `column == row + offset`, as a last axis in place of those two.
template <Expression E>
[[nodiscard]] auto diagonal(E&& x, index_t offset = 0, int row_axis = 0, int column_axis = 1,
                            SourceLocation caller = SourceLocation::current()) {
  constexpr int N = detail::kRankOf<E>;
  static_assert(N >= 2, "gnomon: wrong rank: diagonal needs a matrix");
  const detail::Call call{"diagonal", caller};
  const auto view = detail::viewable(std::forward<E>(x), call);
  const Shape<N> shape = view.shape();
  const auto pair = detail::checked_axes({row_axis, column_axis}, shape, call);
  auto change = detail::rearrangement(shape, detail::axes_without<N - 1, N>(pair));
  offset = detail::clamped(offset, -shape[pair[0]], shape[pair[1]]);
  change.first[pair[offset < 0 ? 0 : 1]] = detail::magnitude(offset);
  change.shape[-1] = detail::lesser(shape[pair[0]] - change.first[pair[0]],
                                    shape[pair[1]] - change.first[pair[1]]);
  change.steps[N - 2][pair[0]] = change.steps[N - 2][pair[1]] = 1;
  return detail::view_through(view, change);
}

/// The axis then counts the windows, and a new last axis goes through each.
template <Expression E>
[[nodiscard]] auto sliding_window_view(E&& x, index_t window, int axis = -1,
                                       SourceLocation caller = SourceLocation::current()) {
  constexpr int N = detail::kRankOf<E>;
  static_assert(N > 0, "gnomon: wrong rank: sliding_window_view needs an axis");
  const detail::Call call{"sliding_window_view", caller};
  const auto view = detail::viewable(std::forward<E>(x), call);
  const Shape<N> shape = view.shape();
  axis = detail::checked_axis(axis, shape, call);
  if (window < 0 || window > shape[axis])
    call.fail("a window of ", window, " does not fit axis ", axis, " of ", shape);
  auto change = detail::rearrangement(shape, detail::all_axes_but<N + 1>(N));
  change.shape[axis] -= window - 1;
  change.shape[N] = window;
  change.steps[N][axis] = 1;
  detail::check_extents(change.shape, call);
  if constexpr (detail::HasVariables<decltype(detail::as_expr(view))>) {
    // The windows' gradients overlap, and a scatter adds them in order.
    const auto positions = detail::coordinates(Shape{change.shape[axis], window}, Shape{1, 1});
    return moveaxis(take(view, positions, axis, caller), axis + 1, N, caller);
  } else {
    return detail::view_through(view, change);
  }
}

/// Reverses several axes.
template <Expression E, int K>
  requires(K > 1)
[[nodiscard]] auto flip(E&& x, const int (&axes)[K],
                        SourceLocation caller = SourceLocation::current()) {
  auto formula = detail::checked_expr<true>(std::forward<E>(x), {"flip", caller});
  for (const int axis : detail::checked_axes(axes, formula.extents, {"flip", caller}).items)
    formula = flip(formula, axis, caller);
  return formula;
}

/// Reverses them all.
template <Expression E>
[[nodiscard]] auto flip(E&& x, SourceLocation caller = SourceLocation::current()) {
  auto formula = detail::checked_expr<true>(std::forward<E>(x), {"flip", caller});
  for (int axis = 0; axis < formula.rank; ++axis) formula = flip(formula, axis, caller);
  return formula;
}

/// Drops several axes of extent 1.
template <Expression E, int K>
  requires(K > 1)
[[nodiscard]] auto squeeze(E&& x, const int (&axes)[K],
                           SourceLocation caller = SourceLocation::current()) {
  constexpr int N = detail::kRankOf<E>;
  static_assert(K <= N, "gnomon: wrong rank: more axes to squeeze than there are");
  const detail::Call call{"squeeze", caller};
  const auto formula = detail::checked_expr<true>(std::forward<E>(x), call);
  const auto dropped = detail::checked_axes(axes, formula.extents, call);
  for (const int axis : dropped.items) {
    if (formula.extents[axis] != 1)
      call.fail("axis ", axis, " of shape ", formula.extents, " is not of extent 1");
  }
  return detail::changed(
      formula, detail::rearrangement(formula.extents, detail::axes_without<N - K, N>(dropped)));
}

template <GNOMON_DETAIL_OPEN_TYPES(detail::Omitted)>
[[nodiscard]] auto broadcast_shapes(GNOMON_DETAIL_OPEN_PARAMETERS(detail::Omitted{}),
                                    SourceLocation caller = SourceLocation::current()) {
  const auto of_all = [&](const auto&... each) {
    return detail::common_shape({"broadcast_shapes", detail::last_among(caller, each...)},
                                detail::shape_or_none(each)...);
  };
  return of_all(GNOMON_DETAIL_OPEN_ARGUMENTS);
}

/// A tuple of the expressions, each broadcast to the shape of them all.
template <GNOMON_DETAIL_OPEN_TYPES(detail::Omitted)>
[[nodiscard]] auto broadcast_arrays(GNOMON_DETAIL_OPEN_PARAMETERS(detail::Omitted{}),
                                    SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"broadcast_arrays", detail::last_among(caller, GNOMON_DETAIL_OPEN_NAMES)};
  const auto stretch = [&](const auto&... each) {
    const auto shape = detail::common_shape(call, each.extents...);
    return std::make_tuple(broadcast_to(each, shape, call.caller)...);
  };
  return std::apply(stretch, detail::formulas_among(call, GNOMON_DETAIL_OPEN_ARGUMENTS));
}

}  // namespace gnomon
