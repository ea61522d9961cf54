#pragma once

#include <array>

#include <gnomon/array/axes.hpp>
#include <gnomon/array/compaction_cpu.hpp>
#include <gnomon/array/compaction_gpu.hpp>
#include <gnomon/array/flattened.hpp>

// The sizes of these results depend on the data, so each computes its mask and waits for it.
namespace gnomon {
namespace detail {

template <class xpu>
using IndexVector = TensorContainer<xpu, 1, index_t>;

/// The row-major positions of the elements that are not 0.
template <class xpu, class E>
IndexVector<xpu> true_positions(const E& formula, const Call& call) {
  const StreamRef stream = Runtime<xpu>::resolved(formula.template first_stream<xpu>(), call);
  const InMemory<xpu, E::rank, bool> mask(in_lanes<bool>(detached(formula)), stream, call,
                                          [](const auto& view) { return view.is_contiguous(); });
  IndexVector<xpu> positions;
  const auto allocate = [&](index_t count) {
    positions = IndexVector<xpu>(Shape{count}, stream, call.caller);
    return positions.data();
  };
  compact(mask.view().reshape(Shape{formula.extents.size()}), allocate, call);
  return positions;
}

}  // namespace detail

/// A `std::array` with a container for each axis: the coordinates of the elements that are not 0,
/// in row-major order. It waits.
template <Expression E>
[[nodiscard]] auto nonzero(E&& x, SourceLocation caller = SourceLocation::current()) {
  constexpr int N = detail::kRankOf<E>;
  static_assert(N > 0, "gnomon: wrong rank: nonzero needs an axis");
  using xpu = detail::HomeOf<E>;
  const detail::Call call{"nonzero", caller};
  const auto formula = detail::checked_expr<true>(std::forward<E>(x), call);
  std::array<detail::IndexVector<xpu>, N> coordinates;
  auto& rest = coordinates[0] = detail::true_positions<xpu>(formula, call);
  if constexpr (N > 1) {
    for (int axis = N - 1; axis > 0; --axis) {
      coordinates[static_cast<std::size_t>(axis)].reset(rest % formula.extents[axis], caller);
      rest.reset(rest / formula.extents[axis], caller);
    }
  }
  return coordinates;
}

/// The vector of the elements where the mask is not 0. The two broadcast. It waits for the mask.
template <Expression E, Expression Mask>
[[nodiscard]] auto masked_select(E&& x, Mask&& mask,
                                 SourceLocation caller = SourceLocation::current()) {
  using xpu = detail::DeviceOrCpu<detail::CommonDevice<E, Mask>>;
  const detail::Call call{"masked_select", caller};
  const auto values = detail::checked_expr<true>(std::forward<E>(x), call);
  const auto chosen = detail::checked_expr<true>(std::forward<Mask>(mask), call);
  const auto shape = detail::common_shape(call, values.extents, chosen.extents);
  return take(detail::flattened(broadcast_to(values, shape, caller), call),
              detail::true_positions<xpu>(broadcast_to(chosen, shape, caller), call), 0, caller);
}

/// The positions along an axis at which a vector is not 0. It waits for that vector.
template <Expression Mask, Expression E>
[[nodiscard]] auto compress(Mask&& mask, E&& x, int axis,
                            SourceLocation caller = SourceLocation::current()) {
  static_assert(
      detail::kRankOf<Mask> == 1,
      "gnomon: wrong rank: compress needs a vector first; for a whole mask use masked_select");
  using xpu = detail::DeviceOrCpu<detail::CommonDevice<E, Mask>>;
  const detail::Call call{"compress", caller};
  const auto chosen = detail::checked_expr<true>(std::forward<Mask>(mask), call);
  const auto values = detail::checked_expr<true>(std::forward<E>(x), call);
  if (chosen.extents[0] != values.size(axis, caller)) {
    call.fail("the mask ", chosen.extents, " must be as long as axis ", axis, " of ",
              values.extents);
  }
  return take(values, detail::true_positions<xpu>(chosen, call), axis, caller);
}

}  // namespace gnomon
