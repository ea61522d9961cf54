#pragma once

#include <gnomon/node/sweep.hpp>

#if defined(__CUDACC__)
#include <gnomon/gpu/teams.hpp>
#endif

// On the GPU, a reduction inside another, computed where it is read and never stored: the distances
// in `argmin(sum(square(x - c), 2), 1)`.
namespace gnomon::detail {

/// The one axis that a reduction reduces.
template <int kSlots>
struct NestedAxis {
  index_t count;
  Array<index_t, kSlots> strides;
};

/// A reduction's state for each lane of a pack. `at` is its input's cursor.
template <class Node, class At, int kSlots>
GNOMON_DETAIL_INLINE auto reduce_nested([[maybe_unused]] const Node& node,
                                        const NestedAxis<kSlots>& axis, const At& at) {
  using Unit = typename At::Unit;
  Panel<Unit, kSlots> panel{{},      {},       static_cast<int>(axis.count), at.end, false,
                            nullptr, at.faults};
  GNOMON_DETAIL_UNROLL_SLOTS
  for (int slot = 0; slot < kSlots; ++slot) {
    panel.walks[slot] = at.located(slot);
    panel.row_steps[slot] = axis.strides[slot];
  }
#if defined(__CUDACC__)
  return ReduceInput::run(node, GpuLoneTeam{}, panel);
#endif
}

}  // namespace gnomon::detail
