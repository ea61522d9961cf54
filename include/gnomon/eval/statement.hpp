#pragma once

#include <gnomon/eval/job.hpp>
#include <gnomon/eval/operand.hpp>

// An assignment as the planner sees it. No type here depends on the expression's, so the planner
// is compiled once for each device.
namespace gnomon::detail {

/// The origin of a statistic that is computed where it is read.
inline constexpr index_t kNested = 1;

struct SlotPlan {
  Operand operand;
  /// Along the axes of its result.
  Extents stride{};
  int result = 0;
  /// The innermost statistic whose input it is part of, or -1.
  int owner = -1;
  Memory scratch;
};

/// A reduction inside an expression. Its slots are its outputs and then its input's.
struct StatisticPlan {
  int slot = 0;
  int input_slot = 0;
  int slot_end = 0;
  /// Statistics are listed children first; those inside this one begin here.
  int first_inner = 0;
  /// How often it reads its input.
  int passes = 1;
  /// The size of a partial result.
  int state_bytes = 0;
  /// The axes that it reduces, which the expression around it does not see.
  Space hidden;
  /// Whether the launch that uses it computes it. If not, an earlier one has.
  bool fused = false;
  /// The length of the one axis that it reduces if it can be nested, and else 0.
  index_t nested_count = 0;
  Memory parts;
};

/// One `destination = expression`. Its slots are the destinations and then the expression's.
struct ResultPlan {
  int slot = 0;
  int statistic = 0;
  int statistic_end = 0;
  int rank = 0;
  Extents extent{};
  bool accumulate = false;
};

/// Copies the elements of a space, for a destination that has to be written in scratch memory
/// first.
struct ElementCopy {
  int rank = 0;
  Extents extent{};
  index_t to = 0;
  Extents to_stride{};
  index_t from = 0;
  Extents from_stride{};
};

struct DestinationPlan {
  void (*copy)(const ElementCopy& copy, StreamRef stream, const Call& call) = nullptr;
  int slot = 0;
  ElementCopy pending;
};

struct Statement {
  Span<SlotPlan> slots;
  /// Room for the strides of the launch being planned.
  Span<Extents> strides;
  Span<StatisticPlan> statistics;
  Span<ResultPlan> results;
  Span<DestinationPlan> destinations;
  bool checks_indices;
  bool has_pads;
  JobView job;
  Call call;
  StreamRef stream{};

  /// How often the job goes through a slot's whole sheet.
  int sweeps_of(int slot) const {
    const SlotPlan& plan = slots[slot];
    if (plan.owner < 0) return static_cast<int>((job.schedule.each_element >> plan.result) & 1U);
    const Step::Action action = job.steps[plan.owner].action;
    const bool reads = action == Step::finish || action == Step::save_part;
    return reads ? statistics[plan.owner].passes : 0;
  }

  bool is_nested(int statistic) const {
    return statistic >= 0 && slots[statistics[statistic].slot].operand.origin == kNested;
  }

  /// The slot of the space that moves along the most axes, whose layout the loops should follow.
  const Extents* leading_input(const Space& space) const {
    const Extents* best = nullptr;
    int most = -1;
    for (int slot = space.first_slot; space.holds(slot); ++slot) {
      const Operand& operand = slots[slot].operand;
      if (!operand.is_input() || is_nested(slots[slot].owner)) continue;
      int axes = 0;
      for (int axis = 0; axis < space.rank; ++axis) axes += space.of_slot(slot)[axis] != 0 ? 1 : 0;
      if (axes <= most) continue;
      most = axes;
      best = &space.of_slot(slot);
    }
    return best;
  }
};

}  // namespace gnomon::detail
