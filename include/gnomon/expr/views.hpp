#pragma once

#include <gnomon/expr/map.hpp>

// Changes of axes that work on any expression, and cost nothing in the kernel.
namespace gnomon {
namespace detail {

template <class E>
E selected(E expr, int axis, Selection selection, index_t step) {
  advance_origin(expr, axis, selection.first);
  expr.extents[axis] = selection.count;
  for (int slot = 0; slot < E::Node::slots; ++slot) {
    expr.slots[slot].stride[axis] *= selection.count > 1 ? step : 0;
  }
  return expr;
}

template <class E, int M, int N>
auto changed(const E& expr, const AxisChange<M, N>& change) {
  auto result = remapped(expr, change.shape, trailing_axes<M>(0));
  for (int slot = 0; slot < E::Node::slots; ++slot) {
    const auto& strides = expr.slots[slot].stride;
    result.slots[slot].operand.origin += change.distance(change.first, strides);
    for (int axis = 0; axis < M; ++axis) {
      if (change.shape[axis] != 1)
        result.slots[slot].stride[axis] = change.distance(change.steps[axis], strides);
    }
  }
  return result;
}

}  // namespace detail

template <Expression E, int M>
[[nodiscard]] auto broadcast_to(E&& source, Shape<M> shape,
                                SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<E> <= M, "gnomon: wrong rank: broadcast_to cannot drop axes");
  const detail::Call call{"broadcast_to", caller};
  const auto expr = detail::checked_expr<true>(std::forward<E>(source), call);
  detail::check_extents(shape, call);
  if (!detail::broadcasts_to(expr.extents, shape)) {
    call.fail("shape ", expr.extents, " does not broadcast to ", shape);
  }
  return detail::remapped(expr, shape, detail::trailing_axes<M>(expr.rank));
}

/// Fits either device, and has the number's own type.
template <detail::Number T, int M>
[[nodiscard]] auto broadcast_to(T value, Shape<M> shape,
                                SourceLocation caller = SourceLocation::current()) {
  using Element = detail::ElementOf<T>;
  using Node = detail::Scalar<detail::Lane<Element>>;
  const detail::ExprOf<detail::AnyDevice, 0, Element, Node> number(
      Node{static_cast<detail::Lane<Element>>(value)});
  return broadcast_to(number, shape, caller);
}

template <detail::ExpressionOrNumber E, class = void, int M>
[[nodiscard]] auto broadcast_to(E&& source, const detail::ListedExtent (&extents)[M],
                                SourceLocation caller = SourceLocation::current()) {
  return broadcast_to(std::forward<E>(source), detail::listed_shape(extents), caller);
}

/// Inserts an axis of extent 1, which is axis `axis` of the result.
template <Expression E>
[[nodiscard]] auto expand_dims(E&& source, int axis,
                               SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"expand_dims", caller};
  const auto expr = detail::checked_expr<true>(std::forward<E>(source), call);
  constexpr int kRank = detail::kRankOf<E> + 1;
  if (axis < -kRank || axis >= kRank) {
    call.fail("axis ", axis, " cannot be added to shape ", expr.extents);
  }
  if (axis < 0) axis += kRank;
  return detail::remapped(expr, detail::with_axis(expr.extents, axis, 1),
                          detail::all_axes_but<kRank>(axis));
}

/// Drops an axis of extent 1.
template <Expression E>
[[nodiscard]] auto squeeze(E&& source, int axis,
                           SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<E> > 0, "gnomon: wrong rank: there is no axis to squeeze");
  const detail::Call call{"squeeze", caller};
  const auto expr = detail::checked_expr<true>(std::forward<E>(source), call);
  axis = detail::checked_axis(axis, expr.extents, call);
  if (expr.extents[axis] != 1) {
    call.fail("axis ", axis, " of shape ", expr.extents, " is not of extent 1");
  }
  detail::AxisMap<detail::kRankOf<E> - 1> axes{};
  for (int kept = 0; kept < expr.rank - 1; ++kept) axes[kept] = kept < axis ? kept : kept + 1;
  return detail::remapped(expr, detail::without_axis(expr.extents, axis), axes);
}

/// Reverses the axes.
template <Expression E>
[[nodiscard]] auto transpose(E&& source) {
  const auto expr = detail::as_expr(std::forward<E>(source));
  const auto axes = detail::reversed_axes<detail::kRankOf<E>>();
  return detail::remapped(expr, detail::permuted(expr.extents, axes), axes);
}

/// Axis i of the result is axis `axes[i]`.
template <Expression E, int K>
[[nodiscard]] auto transpose(E&& source, const int (&axes)[K],
                             SourceLocation caller = SourceLocation::current()) {
  static_assert(K == detail::kRankOf<E>, "gnomon: wrong rank: transpose needs every axis once");
  const detail::Call call{"transpose", caller};
  const auto expr = detail::checked_expr<true>(std::forward<E>(source), call);
  const auto order = detail::checked_axes(axes, expr.extents, call);
  return detail::remapped(expr, detail::permuted(expr.extents, order), order);
}

/// Every `step`-th position of [begin, end) along an axis.
template <Expression E>
[[nodiscard]] auto slice(E&& source, int axis, index_t begin, index_t end, index_t step = 1,
                         SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"slice", caller};
  const auto expr = detail::checked_expr<true>(std::forward<E>(source), call);
  axis = detail::checked_axis(axis, expr.extents, call);
  return detail::selected(expr, axis,
                          detail::select_slice(expr.extents[axis], {begin, end}, step, call), step);
}

/// `{{begin, end}, ...}` for the trailing axes.
template <Expression E, int K>
[[nodiscard]] auto slice(E&& source, const detail::Bounds (&bounds)[K],
                         SourceLocation caller = SourceLocation::current()) {
  static_assert(K <= detail::kRankOf<E>, "gnomon: wrong rank: more bounds than axes");
  auto expr = detail::as_expr(std::forward<E>(source));
  for (int k = 0; k < K; ++k) expr = slice(expr, k - K, bounds[k].begin, bounds[k].end, 1, caller);
  return expr;
}

template <Expression E>
[[nodiscard]] auto flip(E&& source, int axis, SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"flip", caller};
  const auto expr = detail::checked_expr<true>(std::forward<E>(source), call);
  axis = detail::checked_axis(axis, expr.extents, call);
  const index_t extent = expr.extents[axis];
  return detail::selected(expr, axis, {detail::greater<index_t>(extent - 1, 0), extent}, -1);
}

}  // namespace gnomon
