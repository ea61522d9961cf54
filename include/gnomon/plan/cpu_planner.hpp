#pragma once

#include <gnomon/launch/cpu_threads.hpp>
#include <gnomon/plan/cpu_boxes.hpp>
#include <gnomon/plan/cpu_plan_cache.hpp>
#include <gnomon/plan/cpu_tiles.hpp>
#include <gnomon/runtime/thread_room.hpp>

namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

/// Turns one space, whose reductions are settled, into launches: one, unless the space is split.
class CpuPlanner {
 public:
  CpuPlanner(Statement& statement, const Space& space, unsigned each_element, unsigned each_output)
      : statement_(statement),
        space_(space),
        each_element_(each_element),
        each_output_(each_output) {}

  /// For a statement with no reductions.
  void map() { reduce(0, 0); }

  /// Asks the tuner about the space as it is now, and not when it is launched.
  void choose_for_map() {
    order_axes(0, 0);
    ask_chooser(false);
  }

  /// Computes the fused ones among reductions [first, end), then runs the stores. If there are
  /// none, the last of those reductions goes to its scratch memory.
  __attribute__((noinline)) void reduce(int first, int end) {
    const Counts& counts = statement_.traits.counts;
    const int most = counts.slots + 4 * statement_.cpu.stages.size + counts.destinations + 1;
    const ThreadRoom<CpuPlan> room(index_t{most} *
                                   (3 * kSizeOf<Buffer> + 2 * kSizeOf<CpuStep> + 8 * kSizeOf<int>));
    plan_.buffers.first = reinterpret_cast<Buffer*>(room.data());
    plan_.steps.first = reinterpret_cast<CpuStep*>(plan_.buffers.first + index_t{3} * most);
    plan_.operands.first = reinterpret_cast<int*>(plan_.steps.first + index_t{2} * most);
    plan_.program = statement_.program;
    plan_.program_type = statement_.traits.program_type;
    plan_.copies = statement_.cpu.copies;
    plan_.faults = statement_.faults;
    plan_.stores_each_element = each_element_ != 0;
    order_axes(first, end);
    if (has_chooser()) ask_chooser(end > first);

    BoxNeeds needs{.sweeps_back = plan_.swept != 0 && each_element_ != 0};
    StepPlanner steps(statement_, space_, space_axis_, plan_, needs);
    const index_t elements = product_over(plan_.all(), plan_.extent);
    steps.access = access_for(elements);
    plan_.streams = steps.access.streaming;
    if (each_element_ != 0) steps.add_stores(each_element_, CpuStep::each_element);
    steps.access.streaming = false;
    if (each_output_ != 0) steps.add_stores(each_output_, CpuStep::each_output);
    if ((each_element_ | each_output_) == 0)
      steps.add_earlier_reduction(statement_.reductions[end - 1]);
    const index_t work = work_of(elements);
    const bool is_shared = work >= thresholds.parallel_work || plan_.choice.threads > 1;
    // A gather's loop depends on its panel's size, and with it which products are fused into sums.
    const int threads = needs.gathers_compute ? kThreadsOfFixedBoxes : cpu_threads();
    BoxPlanner(plan_, needs).cut(is_shared ? threads : 1);
    TilePlanner(plan_, steps).lay_out(needs.copied_fold, statement_.cpu.stores.sign_input);
    if (steps.access.prefetches && needs.sweeps_back) choose_fetched_ahead();
    if (statement_.cpu.key != nullptr && can_repeat())
      PlanCache().keep(*statement_.cpu.key, plan_, work);
    launch_on_cpu(plan_, work, statement_);
  }

 private:
  /// Nested axes come first, and then the others as the main tensor lies in memory.
  void order_axes(int first, int end) {
    const Extents* key = statement_.main_input(space_, first, end);
    plan_.rank = space_.rank + space_.nested;
    for (int count = 0; count < plan_.rank; ++count) {
      const int axis = plan_.rank - 1 - count;
      int place = count;
      for (; key != nullptr && place > space_.nested &&
             Space::distance((*key)[axis]) < Space::distance((*key)[space_axis_[place - 1]]);
           --place) {
        space_axis_[place] = space_axis_[place - 1];
      }
      space_axis_[place] = axis;
    }
    plan_.extent[kNoAxis] = 1;
    for (int axis = 0; axis < plan_.rank; ++axis) {
      plan_.extent[axis] = space_.extent[space_axis_[axis]];
      if (space_axis_[axis] >= space_.kept()) {
        (space_axis_[axis] >= space_.rank ? plan_.nested : plan_.swept) |= bit_of(axis);
      }
    }
  }

  __attribute__((noinline, cold)) void ask_chooser(bool reduces) {
    if (std::exchange(has_asked_, true)) return;
    Axes axes = plan_.all() & ~plan_.nested;
    int lane = first_of(axes);
    int row = first_of(without_first(axes));
    TunableLaunch::Form form = TunableLaunch::map;
    if (reduces) {
      const bool is_short = plan_.swept == bit_of(lane) && plan_.extent[lane] < kShortRow &&
                            plan_.extent[row] >= kShortRow;
      if (is_short) lane = row;
      form = (plan_.swept & bit_of(lane)) != 0 ? TunableLaunch::rows : TunableLaunch::columns;
      row = longest_of(plan_.swept & ~bit_of(lane), plan_.extent);
    } else if (const int across = statement_.transposed_axis(space_, 1); across >= 0) {
      form = TunableLaunch::tiled_map;
      row = space_.rank - 1 - across;
    }
    axes &= ~bit_of(lane) & ~bit_of(row);
    plan_.choice = this_thread.chooser->choose({form,
                                                {nullptr, statement_.call.caller},
                                                statement_.traits.signature,
                                                plan_.extent[lane],
                                                plan_.extent[row],
                                                product_over(axes, plan_.extent),
                                                &statement_,
                                                statement_.stream});
  }

  /// The narrower the lanes, the more of them an instruction takes.
  index_t work_of(index_t elements) const {
    index_t work = elements * statement_.traits.cost * statement_.cpu.stores.lane_bytes;
    for (const CpuStep& step : plan_.steps) {
      if (step.kind != CpuStep::move) continue;
      const int bytes = plan_.buffers[plan_.operands_of(step)[0]].bytes;
      work += product_over(step.varies, plan_.extent) * kCostOfMove * bytes;
    }
    return work / 8;
  }

  CpuAccess access_for(index_t elements) const {
    const index_t beyond_cache = streaming_threshold();
    CpuAccess access{.only_writes = !statement_.results[0].accumulate,
                     .prefetches = elements >= beyond_cache / 8};
    access.streaming = access.prefetches && each_element_ != 0;
    for (const DestinationPlan& destination : statement_.destinations) {
      const SlotPlan& written = statement_.slots[destination.slot];
      for (const SlotPlan& other : statement_.slots) {
        access.only_writes &=
            !other.operand.is_input() || !other.operand.shares_range_with(written.operand);
      }
      if (access.streaming && ((each_element_ >> written.result) & 1U) != 0) {
        access.streaming =
            space_.size(0, space_.rank) * written.operand.element_bytes >= beyond_cache;
      }
    }
    // A line that was just read is in the cache, where a streaming store would only evict it.
    access.streaming &= access.only_writes;
    return access;
  }

  /// Whether this launch is the whole statement, stores no part of it in scratch memory, and suits
  /// any alignment.
  __attribute__((noinline, cold)) bool can_repeat() const {
    bool can = !plan_.streams && plan_.equal_count <= CpuPlan::kMostEqualNodes &&
               (each_element_ | each_output_) == ~0U >> (32 - statement_.results.size);
    for (const SlotPlan& slot : statement_.slots) can &= slot.scratch.get() == nullptr;
    for (int index = 0; index < statement_.reductions.size; ++index) {
      can &= statement_.reductions[index].fused || statement_.is_nested(index);
    }
    return can;
  }

  /// The stores fetch straight through memory, and so a box must hold whole rows, or whole planes.
  void choose_fetched_ahead() {
    const bool is_in_planes = plan_.digit_count > 0 && bit_of(plan_.digits[0]) > plan_.swept;
    if ((plan_.swept & 1U) == 0 && !is_in_planes) return;
    int found = 0;
    for (const CpuStep& step : plan_.steps) {
      for (int k = step.outputs; k < step.operands && found < 2; ++k) {
        const int id = plan_.operands_of(step)[k];
        const Buffer& input = plan_.buffers[id];
        if (input.kind == Buffer::tensor && input.varies == plan_.all() && input.producer < 0 &&
            id != plan_.fetched_ahead[0]) {
          plan_.fetched_ahead[1] = plan_.fetched_ahead[found++] = id;
        }
      }
    }
  }

  Statement& statement_;
  const Space& space_;
  unsigned each_element_;
  unsigned each_output_;
  int space_axis_[kMaxRank];
  bool has_asked_ = false;
  CpuPlan plan_;
};

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
