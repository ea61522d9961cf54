#pragma once

#include <gnomon/array/axes.hpp>
#include <gnomon/array/searchsorted.hpp>
#include <gnomon/expr/reduce.hpp>
#include <gnomon/indexing/cumsum/cumsum.hpp>
#include <gnomon/nn/pad/pad.hpp>

// `roll`, `tile` and `repeat`.
namespace gnomon {
namespace detail {

inline index_t repeated_extent(index_t extent, index_t times, const Call& call) {
  index_t product = 0;
  if (times < 0 || __builtin_mul_overflow(extent, times, &product))
    call.fail("cannot repeat ", extent, " elements ", times, " times");
  return product;
}

}  // namespace detail

/// Moves the elements along some axes. Those that leave one end come in at the other.
template <Expression E, int K>
[[nodiscard]] auto roll(E&& x, const detail::ListedExtent (&shifts)[K], const int (&axes)[K],
                        SourceLocation caller = SourceLocation::current()) {
  constexpr int N = detail::kRankOf<E>;
  const auto formula = detail::checked_expr<true>(std::forward<E>(x), {"roll", caller});
  const auto rolled = detail::checked_axes(axes, formula.extents, {"roll", caller});
  int last[K];
  detail::Widths widths[K];
  detail::Bounds shown[K];
  for (int k = 0; k < K; ++k) {
    const index_t extent = formula.extents[rolled[k]];
    const index_t shift = extent > 0 ? shifts[k].value % extent : 0;
    last[k] = N - K + k;
    widths[k] = {detail::greater<index_t>(shift, 0), detail::greater<index_t>(-shift, 0)};
    shown[k] = {widths[k].after, widths[k].after + extent};
  }
  const auto wrapped =
      pad(moveaxis(formula, axes, last, caller), widths, {.mode = PadMode::wrap}, caller);
  return moveaxis(slice(wrapped, shown, caller), last, axes, caller);
}

template <Expression E, std::integral Shift, std::integral Axis>
[[nodiscard]] auto roll(E&& x, Shift shift, Axis axis,
                        SourceLocation caller = SourceLocation::current()) {
  return roll(std::forward<E>(x), {shift}, {detail::axis_as_int(axis, {"roll", caller})}, caller);
}

/// Through all the elements, in row-major order.
template <Expression E>
[[nodiscard]] auto roll(E&& x, index_t shift, SourceLocation caller = SourceLocation::current()) {
  const auto formula = detail::checked_expr<true>(std::forward<E>(x), {"roll", caller});
  return reshape(roll(detail::flattened(formula, {"roll", caller}), shift, 0, caller),
                 formula.extents, caller);
}

/// Repeats the whole along the last axes. More counts than axes add axes in front.
template <Expression E, int K>
[[nodiscard]] auto tile(E&& x, const detail::ListedExtent (&counts)[K],
                        SourceLocation caller = SourceLocation::current()) {
  constexpr int N = detail::kRankOf<E>;
  constexpr int kRank = detail::greater(N, K);
  static_assert(
      kRank + K <= detail::kMaxRank,
      "gnomon: wrong rank: tile needs an axis of its own for each count, and there are 8 in all");
  const detail::Call call{"tile", caller};
  const auto formula = detail::checked_expr<true>(std::forward<E>(x), call);
  Shape<kRank> shape;
  Shape<kRank + K> spread;
  detail::AxisMap<kRank + K> axes{};
  for (int axis = 0, next = 0; axis < kRank; ++axis) {
    const int own = detail::greater(axis - (kRank - N), -1);
    const index_t extent = own < 0 ? 1 : formula.extents[own];
    shape[axis] = extent;
    if (axis >= kRank - K) {
      spread[next] = counts[axis - (kRank - K)].value;
      shape[axis] = detail::repeated_extent(extent, spread[next], call);
      axes[next++] = -1;
    }
    spread[next] = extent;
    axes[next++] = own;
  }
  detail::check_extents(spread, call);
  return reshape(detail::remapped(formula, spread, axes), shape, caller);
}

template <Expression E, std::integral Count>
[[nodiscard]] auto tile(E&& x, Count count, SourceLocation caller = SourceLocation::current()) {
  return tile(std::forward<E>(x), {count}, caller);
}

/// Repeats each position along an axis.
template <Expression E>
[[nodiscard]] auto repeat(E&& x, index_t count, int axis,
                          SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"repeat", caller};
  const auto formula = detail::checked_expr<true>(std::forward<E>(x), call);
  axis = detail::checked_axis(axis, formula.extents, call);
  auto shape = formula.extents;
  shape[axis] = detail::repeated_extent(shape[axis], count, call);
  detail::check_extents(shape, call);
  const auto spread = detail::with_axis(formula.extents, axis + 1, count);
  return reshape(
      detail::remapped(formula, spread, detail::all_axes_but<decltype(spread)::rank>(axis + 1)),
      shape, caller);
}

/// With a count for each position. It waits for the counts, whose sum is an extent of the result.
template <Expression E, Expression Counts>
[[nodiscard]] auto repeat(E&& x, Counts&& counts, int axis,
                          SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<Counts> <= 1 && !detail::kFloating<detail::ValueOf<Counts>>,
                "gnomon: repeat needs a vector of integer counts");
  using Vector = TensorContainer<detail::DeviceOrCpu<detail::CommonDevice<E, Counts>>, 1, index_t>;
  const detail::Call call{"repeat", caller};
  const auto formula = detail::checked_expr<true>(std::forward<E>(x), call);
  const index_t extent = formula.size(axis, caller);
  const Vector each(broadcast_to(std::forward<Counts>(counts), Shape{extent}, caller), caller);
  // Within these limits their sum cannot overflow.
  if (any(each < 0 || each > detail::kTop<index_t> / (extent + 1), caller).item(caller))
    call.fail("a count is negative, or far too large");
  const auto positions = arange(sum(each, caller).item(caller), caller);
  return take(
      formula,
      Vector(searchsorted(cumsum(each, 0, caller), positions, {.right = true}, caller), caller),
      axis, caller);
}

/// With no axis, of all the elements in row-major order.
template <Expression E, detail::ExpressionOrNumber Counts>
[[nodiscard]] auto repeat(E&& x, Counts&& counts,
                          SourceLocation caller = SourceLocation::current()) {
  return repeat(detail::flattened(std::forward<E>(x), {"repeat", caller}),
                std::forward<Counts>(counts), 0, caller);
}

}  // namespace gnomon
