#pragma once

#include <gnomon/launch/cpu_threads.hpp>
#include <gnomon/plan/statement.hpp>
#include <gnomon/runtime/settings.hpp>

namespace gnomon::detail {

/// All that the CPU's plan of a statement depends on, except which of its nodes are equal. Of the
/// tensors' addresses it has only the distances between those that overlap.
class PlanKey {
 public:
  __attribute__((noinline)) explicit PlanKey(const Statement& statement) {
    const int slots = statement.slots.size;
    // Whatever is added between two checks fits in the rest.
    const index_t* const limit = words_ + (kMostWords - 2 * kMostSlots - kMaxRank - 12);
    if (slots > kMostSlots) return;
    index_t* next = words_;
    *next++ = address_of(&statement.traits);
    *next++ = reinterpret_cast<index_t>(statement.cpu.stores.kernel);
    *next++ = cpu_threads();
    for (const index_t size : {thresholds.parallel_work, thresholds.map_section,
                               thresholds.reduce_section, thresholds.streaming_bytes}) {
      *next++ = size;
    }
    for (const Stage& stage : statement.cpu.stages) {
      if (stage.type->kind != StageType::reshape) continue;
      const ChildAxes child = stage.type->child_axes(stage.node);
      const int strides = child.rank * (stage.type->slots - 1);
      if (limit - next < strides) return;
      *next++ = child.rank;
      next = add(add(next, child.extent, child.rank), child.strides, strides);
    }
    for (const ResultPlan& result : statement.results) {
      if (next > limit) return;
      *next++ = result.rank;
      next = add(next, result.extent.data(), result.rank);
    }
    int groups[kMostSlots];
    for (int index = 0; index < slots; ++index) {
      if (next > limit) return;
      const SlotPlan& slot = statement.slots[index];
      const Operand& operand = slot.operand;
      // The distance to one slot of a group fixes those to the others.
      groups[index] = index;
      for (int earlier = 0; earlier < index; ++earlier) {
        const Operand& other = statement.slots[earlier].operand;
        if (groups[earlier] == groups[index] || !operand.shares_range_with(other)) continue;
        *next++ = -1 - earlier;
        *next++ = operand.origin - other.origin;
        if (groups[index] == index) groups[index] = groups[earlier];
      }
      *next++ = static_cast<index_t>(operand.role);
      // With an empty range, this is the origin itself.
      *next++ = operand.origin - (operand.low == operand.high ? 0 : operand.low);
      *next++ = operand.high - operand.low;
      next = add(next, slot.stride.data(), statement.results[slot.result].rank);
    }
    for (const ReductionPlan& reduction : statement.reductions) {
      for (int axis = 0; axis < kMaxRank; ++axis) {
        if (reduction.hidden.extent[axis] == 1) continue;
        if (next > limit) return;
        *next++ = reduction.hidden.extent[axis];
        for (const Extents& stride : reduction.hidden.strides) *next++ = stride[axis];
      }
      if (next > limit) return;
      *next++ = -1;
    }
    // `hash` takes four words at a time.
    next[0] = next[1] = next[2] = 0;
    size_ = static_cast<int>(next - words_);
  }

  /// Empty if the statement is too large to have one.
  Span<const index_t> words() const { return {words_, size_}; }

  std::uint64_t hash() const {
    std::uint64_t hash = 0;
    for (const index_t* word = words_; word < words_ + size_; word += 4) {
      keep_branches();
      const auto at = [&](int k) { return static_cast<std::uint64_t>(word[k]); };
      hash =
          (hash << 7 | hash >> 57) + (at(0) + 0x3B * at(1)) + (0x2A65 * at(2) + 0x1D8E4F * at(3));
    }
    return (hash ^ hash >> 32) * 0x9E3779B97F4A7C15U;
  }

 private:
  static constexpr int kMostSlots = 48;
  static constexpr int kMostWords = 512;

  static index_t* add(index_t* next, const index_t* numbers, int count) {
    for (int axis = 0; axis < count; ++axis) {
      keep_branches();
      *next++ = numbers[axis];
    }
    return next;
  }

  index_t words_[kMostWords];
  int size_ = 0;
};

}  // namespace gnomon::detail
