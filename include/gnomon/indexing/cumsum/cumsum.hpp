#pragma once

#include <gnomon/expr/in_memory.hpp>
#include <gnomon/expr/views.hpp>
#include <gnomon/indexing/cumsum/cpu.hpp>
#include <gnomon/indexing/cumsum/gpu.hpp>

namespace gnomon {
namespace detail {

template <class xpu, class Op>
struct Scan {
  ScanShape shape;

  template <class In, class Sum>
  void operator()(const In* input, Sum* result, StreamRef stream, const Call& call) const {
    run_scan<Op>(xpu{}, input, result, shape, stream, call);
  }
};

template <class Op, class E>
auto scanned(const E& input, int axis, const Call& call) {
  static_assert(E::rank > 0, "gnomon: wrong rank: a running sum or product needs an axis");
  axis = checked_axis(axis, input.extents, call);
  ScanShape shape{1, input.extents[axis], 1};
  for (int other = 0; other < E::rank; ++other) {
    if (other != axis) (other < axis ? shape.slabs : shape.width) *= input.extents[other];
  }
  using Total = TotalOf<ValueOf<E>>;
  return materialised<DeviceOf<E>, Total, compute_t<Total>>(
      input, input.extents, Writes::contiguous_apart_from_input,
      OnPackedInput<Scan<HomeOf<E>, Op>>{{shape}});
}

}  // namespace detail

/// The running sums along an axis: `y[i] = x[0] + ... + x[i]`. They have the type of `sum`.
template <Expression E>
[[nodiscard]] auto cumsum(E&& source, int axis, SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"cumsum", caller};
  return detail::scanned<detail::Plus>(detail::checked_expr(std::forward<E>(source), call), axis,
                                       call);
}

namespace detail {

/// The sums from each position to the end.
template <class E>
auto sums_onward(const E& terms, int axis, const Call& call) {
  return flip(cumsum(flip(terms, axis), axis, call.caller), axis);
}

}  // namespace detail

template <Expression E>
  requires detail::HasVariables<E>
[[nodiscard]] auto cumsum(E&& source, int axis, SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"cumsum", caller}, [=](const auto& input) { return cumsum(input, axis, caller); },
      [=](const auto& dy, auto /*y*/, auto /*x*/) {
        return detail::sums_onward(dy, axis, {"cumsum", caller});
      })(std::forward<E>(source));
}

}  // namespace gnomon
