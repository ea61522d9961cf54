#pragma once

#include <gnomon/plan/statement.hpp>

namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

/// The bytes of the elements that a slot visits.
inline index_t bytes_visited(const Statement& statement, int slot) {
  const SlotPlan& plan = statement.slots[slot];
  const Operand& operand = plan.operand;
  // A node chooses where to read such a slot, so its strides do not tell.
  const bool roams = operand.role == Role::indirect || operand.role == Role::padded;
  auto bytes = static_cast<double>(operand.element_bytes);
  const auto count_axes = [&](int rank, const Extents& extent, const Extents& stride) {
    for (int axis = 0; axis < rank; ++axis) {
      if (roams || stride[axis] != 0)
        bytes *= static_cast<double>(greater<index_t>(extent[axis], 1));
    }
  };
  const ResultPlan& result = statement.results[plan.result];
  count_axes(result.rank, result.extent, plan.stride);
  for (const ReductionPlan& reduction : statement.reductions) {
    const Space& hidden = reduction.hidden;
    if (hidden.holds(slot)) count_axes(hidden.rank, hidden.extent, hidden.of_slot(slot));
  }
  const index_t range =
      operand.producer != nullptr ? operand.producer->bytes : operand.high - operand.low;
  return static_cast<index_t>(lesser(bytes, static_cast<double>(range)));
}

/// What a statement must read and write, for the profiler. A tensor that it names twice counts
/// once.
__attribute__((noinline, cold)) inline index_t least_traffic(const Statement& statement) {
  index_t total = 0;
  for (int slot = 0; slot < statement.slots.size; ++slot) {
    const SlotPlan& plan = statement.slots[slot];
    const Operand& own = plan.operand;
    if (own.role == Role::destination) {
      total += bytes_visited(statement, slot) * (statement.results[plan.result].accumulate ? 2 : 1);
    }
    bool counts = own.is_input();
    for (int earlier = 0; counts && earlier < slot; ++earlier) {
      const Operand& other = statement.slots[earlier].operand;
      counts = !other.is_input() || other.low != own.low || other.high != own.high ||
               other.producer != own.producer;
    }
    if (counts) total += bytes_visited(statement, slot);
  }
  return total;
}

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
