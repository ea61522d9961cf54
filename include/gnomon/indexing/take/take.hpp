#pragma once

#include <gnomon/indexing/take/assignable.hpp>

namespace gnomon {
namespace detail {

template <class Dy, int N, class AnyIndexMap>
auto gather_gradient(Dy&& dy, const Shape<N>& x_shape, AnyIndexMap index_map, const Call& call) {
  auto slopes = floating_expr(std::forward<Dy>(dy), call);
  check_same_shape("dy", slopes.extents, "the forward result", index_map.shape, call);
  return scattered_sums(x_shape, std::move(index_map), std::move(slopes));
}

}  // namespace detail

/// Replaces an axis by the shape of `indices`, which pick positions along it. If the source is a
/// tensor, the result takes `=`, `+=` and `-=`.
template <Expression E, Expression Indices>
[[nodiscard]] auto take(E&& source, Indices&& indices, TakeOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"take", caller};
  return detail::picked_from(std::forward<E>(source), call, [&](const auto& shape) {
    return detail::indexed_slices(shape, std::forward<Indices>(indices), options, call);
  });
}

/// NumPy's `take_along_axis`: each index picks one element, and the other axes broadcast. It can be
/// assigned to as `take` can.
template <Expression E, Expression Indices>
[[nodiscard]] auto take_along(E&& source, Indices&& indices, TakeOptions options = {},
                              SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"take_along", caller};
  return detail::picked_from(std::forward<E>(source), call, [&](const auto& shape) {
    return detail::indexed_elements(shape, std::forward<Indices>(indices), options, call);
  });
}

/// Adds each `dy`, in order, where `take` read it. The result has shape `x_shape`.
template <Expression Dy, Expression Indices, int N>
[[nodiscard]] auto take_grad(Dy&& dy, Indices&& indices, Shape<N> x_shape, TakeOptions options = {},
                             SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"take_grad", caller};
  detail::check_extents(x_shape, call);
  return detail::gather_gradient(
      std::forward<Dy>(dy), x_shape,
      detail::indexed_slices(x_shape, std::forward<Indices>(indices), options, call), call);
}

template <Expression Dy, Expression Indices, int N>
[[nodiscard]] auto take_along_grad(Dy&& dy, Indices&& indices, Shape<N> x_shape,
                                   TakeOptions options = {},
                                   SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"take_along_grad", caller};
  detail::check_extents(x_shape, call);
  return detail::gather_gradient(
      std::forward<Dy>(dy), x_shape,
      detail::indexed_elements(x_shape, std::forward<Indices>(indices), options, call), call);
}

template <Expression E, Expression Indices>
  requires detail::HasVariables<E>
[[nodiscard]] auto take(E&& source, Indices&& indices, TakeOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"take", caller},
      [=](const auto& input, const auto& given) { return take(input, given, options, caller); },
      [=](const auto& dy, auto /*y*/, auto input, const Expression auto& given) {
        return take_grad(dy, given, input.shape(), options, caller);
      })(std::forward<E>(source), std::forward<Indices>(indices));
}

template <Expression E, Expression Indices>
  requires detail::HasVariables<E>
[[nodiscard]] auto take_along(E&& source, Indices&& indices, TakeOptions options = {},
                              SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"take_along", caller},
      [=](const auto& input, const auto& given) {
        return take_along(input, given, options, caller);
      },
      [=](const auto& dy, auto /*y*/, auto input, const Expression auto& given) {
        return take_along_grad(dy, given, input.shape(), options, caller);
      })(std::forward<E>(source), std::forward<Indices>(indices));
}

/// With the axis in place of the options.
template <Expression E, Expression Indices, std::integral Axis>
[[nodiscard]] auto take(E&& source, Indices&& indices, Axis axis,
                        SourceLocation caller = SourceLocation::current()) {
  return take(std::forward<E>(source), std::forward<Indices>(indices),
              TakeOptions{.axis = detail::axis_as_int(axis, {"take", caller})}, caller);
}

template <Expression E, Expression Indices, std::integral Axis>
[[nodiscard]] auto take_along(E&& source, Indices&& indices, Axis axis,
                              SourceLocation caller = SourceLocation::current()) {
  return take_along(std::forward<E>(source), std::forward<Indices>(indices),
                    TakeOptions{.axis = detail::axis_as_int(axis, {"take_along", caller})}, caller);
}

}  // namespace gnomon
