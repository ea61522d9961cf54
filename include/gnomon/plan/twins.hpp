#pragma once

#include <gnomon/plan/statement.hpp>

// Reductions are *twins* if they reduce the same formula of the same tensors along the same axes.
// Two that also move alike along the axes which are left have the same values, and are computed
// once.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

inline bool read_the_same_tensors(const Statement& statement, const ReductionPlan& a,
                                  const ReductionPlan& b) {
  for (int k = 0; k < a.slot_end - a.input_slot; ++k) {
    const Operand& first = statement.slots[a.input_slot + k].operand;
    if (first.origin != statement.slots[b.input_slot + k].operand.origin) return false;
  }
  return true;
}

/// Sets each reduction's `first_twin`. No hidden axes may have been simplified yet.
__attribute__((noinline)) inline void find_twins(Statement& statement) {
  const auto are_twins = [&](int first, int second) {
    const ReductionPlan& a = statement.reductions[first];
    const ReductionPlan& b = statement.reductions[second];
    if (a.type_tag != b.type_tag || !read_the_same_tensors(statement, a, b)) return false;
    for (int back = 0; back <= first - a.first_inner; ++back) {
      const Space& one = statement.reductions[first - back].hidden;
      const Space& other = statement.reductions[second - back].hidden;
      bool same = same_numbers(one.extent, other.extent);
      for (int k = 0; k < one.strides.size; ++k) {
        same = same && same_numbers(one.strides[k], other.strides[k]);
      }
      if (!same) return false;
    }
    return a.same(a.node, b.node);
  };
  for (int index = 0; index < statement.reductions.size; ++index) {
    int first = 0;
    while (first < index && !are_twins(first, index)) ++first;
    statement.reductions[index].first_twin = first;
  }
}

/// An earlier twin that the same launch computes, with the same values; or -1.
inline int fused_twin(const Statement& statement, const Space& space, int first, int index) {
  const ReductionPlan& own = statement.reductions[index];
  for (int twin = greater(first, own.first_twin); twin < index; ++twin) {
    const ReductionPlan& other = statement.reductions[twin];
    bool same = other.fused && other.first_twin == own.first_twin &&
                read_the_same_tensors(statement, own, other);
    for (int k = 0; same && k < own.slot_end - own.input_slot; ++k) {
      same = same_numbers(space.of_slot(own.input_slot + k), space.of_slot(other.input_slot + k),
                          space.rank);
    }
    if (same) return twin;
  }
  return -1;
}

/// A twin whose scratch memory already has the values that a reduction would store for `input`, or
/// null. It also notes their layout, for the twins that come later.
inline const ReductionPlan* stored_twin(Statement& statement, int index, const Space& input) {
  ReductionPlan& own = statement.reductions[index];
  const Span<SlotPlan> slots = statement.slots.part(own.input_slot, own.slot_end);
  own.stored_rank = 0;
  for (int axis = 0; axis < input.rank; ++axis) {
    if (!input.varies_along(axis)) continue;
    for (int k = 0; k < slots.size; ++k) {
      slots[k].stored_stride[own.stored_rank] = input.strides[k][axis];
    }
    own.stored_extent[own.stored_rank++] = input.extent[axis];
  }
  for (const ReductionPlan& other : statement.reductions) {
    bool same = &other != &own && other.first_twin == own.first_twin &&
                statement.slots[other.slot].scratch != nullptr &&
                other.stored_rank == own.stored_rank &&
                same_numbers(other.stored_extent, own.stored_extent, own.stored_rank);
    for (int k = 0; same && k < slots.size; ++k) {
      same = same_numbers(statement.slots[other.input_slot + k].stored_stride,
                          slots[k].stored_stride, own.stored_rank);
    }
    if (same) return &other;
  }
  return nullptr;
}

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
