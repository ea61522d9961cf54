#pragma once

#include <gnomon/expr/in_memory.hpp>
#include <gnomon/expr/views.hpp>
#include <gnomon/indexing/cumsum/cpu.hpp>
#include <gnomon/indexing/cumsum/gpu.hpp>

namespace gnomon {
namespace detail {

template <class xpu>
struct Scan {
  ScanShape shape;

  template <class In, class Sum>
  void operator()(const In* input, Sum* result, StreamRef stream, const Call& call) const {
    run_scan(xpu{}, input, result, shape, stream, call);
  }
};

}  // namespace detail

/// The running sums along an axis: `y[i] = x[0] + ... + x[i]`. They have the type of `sum`.
template <Expression E>
[[nodiscard]] auto cumsum(E&& source, int axis, SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<E> > 0, "gnomon: wrong rank: cumsum needs an axis");
  const detail::Call call{"cumsum", caller};
  const auto input = detail::checked_expr(std::forward<E>(source), call);
  axis = detail::checked_axis(axis, input.extents, call);
  detail::ScanShape shape{1, input.extents[axis], 1};
  for (int other = 0; other < detail::kRankOf<E>; ++other) {
    if (other != axis) (other < axis ? shape.slabs : shape.width) *= input.extents[other];
  }
  using Total = detail::TotalOf<detail::ValueOf<E>>;
  return detail::materialised<detail::DeviceOf<E>, Total, compute_t<Total>>(
      input, input.extents, detail::Writes::contiguous_apart_from_input,
      detail::OnPackedInput<detail::Scan<detail::HomeOf<E>>>{{shape}});
}

template <Expression E>
  requires detail::HasVariables<E>
[[nodiscard]] auto cumsum(E&& source, int axis, SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"cumsum", caller}, [=](const auto& input) { return cumsum(input, axis, caller); },
      [=](const auto& dy, auto /*y*/, auto /*x*/) {
        return flip(cumsum(flip(dy, axis), axis, caller), axis);
      })(std::forward<E>(source));
}

}  // namespace gnomon
