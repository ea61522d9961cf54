#pragma once

#include <gnomon/cpu/kept_plan.hpp>
#include <gnomon/cpu/moves.hpp>
#include <gnomon/launch/kernel.hpp>
#include <gnomon/runtime/thread_room.hpp>

// Takes a box through a plan's tasks, and calls the steps' kernels on it. No type here depends on
// the expression's, so a file compiles it once.
namespace gnomon::detail {

/// One thread's share of a plan.
class CpuDriver : public LimitsItsThreads {
 public:
  static constexpr const char* name = "gnomon's evaluator";
  static constexpr index_t parallel_from = 2;

  static int most_threads(index_t /*shares*/, const CpuPlan& plan) {
    return plan.choice.threads > 0 ? plan.choice.threads : kTop<int>;
  }

  static index_t count_tasks(const CpuPlan& plan) {
    index_t tasks = 1;
    for (int digit = 0; digit < plan.digit_count; ++digit) tasks *= radix(plan, digit);
    return tasks;
  }

  __attribute__((noinline)) static void Map(index_t share, index_t shares, const CpuPlan& plan) {
    // A padded kernel may read a pack past the last tile.
    const index_t tiles = plan.tile_bytes + 128;
    const index_t walks = index_t{plan.most_operands + kMergedWalks} * kSizeOf<PanelWalk>;
    const ThreadRoom<CpuDriver> room(tiles + walks + index_t{plan.buffers.size} * 8 +
                                     plan.steps.size);
    CpuDriver driver(plan, room.data(), tiles, walks);
    const index_t tasks = count_tasks(plan);
    const index_t end = shares == 1 ? tasks : share_begin(tasks, share + 1, shares);
    for (index_t task = shares == 1 ? 0 : share_begin(tasks, share, shares); task < end; ++task) {
      driver.run_task(task);
    }
    if (plan.streams) finish_streaming_stores();
  }

 private:
  /// A reduction's results and fields, at most.
  static constexpr int kMergedWalks = 5;

  CpuDriver(const CpuPlan& plan, char* room, index_t tile_bytes, index_t walk_bytes)
      : plan_(plan),
        walks_(reinterpret_cast<PanelWalk*>(room + tile_bytes)),
        addresses_(reinterpret_cast<index_t*>(room + tile_bytes + walk_bytes)),
        is_done_(reinterpret_cast<bool*>(addresses_ + plan.buffers.size)) {
    for (int id = 0; id < plan.buffers.size; ++id) {
      const Buffer& buffer = plan.buffers[id];
      addresses_[id] = buffer.origin;
      if (buffer.kind != Buffer::tile) continue;
      addresses_[id] += address_of(room);
      if (buffer.is_cleared) {
        __builtin_memset(room + buffer.origin, 0, static_cast<std::size_t>(buffer.room));
      }
    }
    for (int step = 0; step < plan.steps.size; ++step) {
      keep_branches();
      is_done_[step] = false;
    }
    length_[kNoAxis] = 1;
    for (int axis = 0; axis < plan.rank; ++axis) {
      keep_branches();
      length_[axis] = plan.sections[axis].length;
      section_[axis] = first_section_[axis] = 0;
      if (plan.sections[axis].in_task > 1) stepped_ |= bit_of(axis);
    }
  }

  /// How many tasks lie along one of the plan's digits.
  static index_t radix(const CpuPlan& plan, int digit) {
    const int axis = plan.digits[digit];
    return (plan.swept & bit_of(axis)) != 0 && !plan.visits_parts() ? 1 : plan.sections[axis].tasks;
  }

  __attribute__((noinline)) void move_to(int axis, index_t section) {
    const Sections& sections = plan_.sections[axis];
    const index_t distance = (section - std::exchange(section_[axis], section)) * sections.length;
    if (distance == 0) return;
    const index_t length = section + 1 == sections.count ? sections.last_length : sections.length;
    const Axes shrinks = std::exchange(length_[axis], length) >= length ? bit_of(axis) : 0;
    for (int id = 1; id < plan_.buffers.size; ++id) {
      const Buffer& buffer = plan_.buffers[id];
      if (buffer.kind != Buffer::tile) addresses_[id] += distance * buffer.stride[axis];
    }
    for (int index = 0; index < plan_.steps.size; ++index) {
      const CpuStep& step = plan_.steps[index];
      if ((step.varies & bit_of(axis) & ~(step.repeats & shrinks)) != 0) is_done_[index] = false;
    }
  }

  /// Boxes go in bands a few wide, whose pages the TLB can hold until the rows below need them.
  index_t in_bands(index_t turn) const {
    constexpr index_t kBand = 16;
    const index_t across = radix(plan_, 0);
    const index_t down = radix(plan_, 1);
    const index_t in_plane = turn % (across * down);
    const index_t band = in_plane / (kBand * down) * kBand;
    const index_t width = lesser(kBand, across - band);
    const index_t in_band = in_plane - band * down;
    return turn - in_plane + in_band / width * across + band + in_band % width;
  }

  void run_task(index_t task) {
    bool is_first_part = true;
    index_t rest = plan_.banded ? in_bands(task) : task;
    for (int digit = 0; digit < plan_.digit_count; ++digit) {
      const int axis = plan_.digits[digit];
      const index_t count = radix(plan_, digit);
      const index_t next = rest < count ? 0 : quick_quotient(rest, count);
      first_section_[axis] = (rest - next * count) * plan_.sections[axis].in_task;
      is_first_part &= first_section_[axis] == 0 || (plan_.swept & bit_of(axis)) == 0;
      move_to(axis, first_section_[axis]);
      rest = next;
    }
    for (int level = 1; level <= plan_.levels; ++level) {
      if (plan_.parts == 1) {
        fold_level(level);
      } else if (level == plan_.saved_level) {
        return save_level(level, task);
      } else {
        merge_level(level, plan_.visits_parts() ? task - task % plan_.parts : task * plan_.parts);
      }
    }
    if (plan_.stores_each_element) {
      do {
        run_stores(CpuStep::each_element);
      } while (next_box());
    }
    if (is_first_part) run_stores(CpuStep::each_output);
  }

  /// False after the task's last box, when it is back at the first.
  bool next_box() {
    for (Axes rest = stepped_; rest != 0; rest = without_first(rest)) {
      const int axis = first_of(rest);
      const Sections& sections = plan_.sections[axis];
      const index_t next = section_[axis] + 1;
      const bool goes_on = next < lesser(first_section_[axis] + sections.in_task, sections.count);
      move_to(axis, goes_on ? next : first_section_[axis]);
      if (goes_on) return true;
    }
    return false;
  }

  __attribute__((noinline)) void run_stores(CpuStep::Stored stored) {
    for (int step = 0; step < plan_.steps.size; ++step) {
      if (plan_.steps[step].stored == stored) ensure(step);
    }
  }

  bool is_at(const CpuStep& step, int level) const {
    return step.kind == CpuStep::fused_fold && step.level == level;
  }

  /// The reductions of one level share a pass through the task's boxes.
  __attribute__((noinline)) void fold_level(int level) {
    bool is_first_box = true;
    do {
      for (const CpuStep& step : plan_.steps) {
        if (!is_at(step, level)) continue;
        prepare(step);
        bool is_first = is_first_box;
        fold(step, step.loops.outer & step.reduces, is_first);
      }
      is_first_box = false;
    } while (next_box());
    for (int index = 0; plan_.parts == 1 && index < plan_.steps.size; ++index) {
      if (is_at(plan_.steps[index], level)) finish(index);
    }
  }

  index_t states_of(const CpuStep& step) const {
    return addresses_[plan_.operands_of(step)[step.type->results]];
  }

  __attribute__((noinline, cold)) void save_level(int level, index_t task) {
    fold_level(level);
    for (const CpuStep& step : plan_.steps) {
      if (!is_at(step, level)) continue;
      __builtin_memcpy(pointer_at<char>(step.parts + task * step.state_bytes),
                       pointer_at<char>(states_of(step)),
                       static_cast<std::size_t>(step.state_bytes));
    }
  }

  __attribute__((noinline, cold)) void merge_level(int level, index_t first_part) {
    for (int index = 0; index < plan_.steps.size; ++index) {
      const CpuStep& step = plan_.steps[index];
      if (!is_at(step, level) || std::exchange(is_done_[index], true)) continue;
      merge(step, step.parts + first_part * step.state_bytes - states_of(step), plan_.parts, true);
    }
  }

  /// Fused reductions are done before anything asks for them.
  __attribute__((noinline)) void ensure(int index) {
    if (is_done_[index]) return;
    const CpuStep& step = plan_.steps[index];
    prepare(step);
    if (step.kind == CpuStep::nested_fold) {
      bool is_first = true;
      fold(step, step.loops.outer & step.reduces, is_first);
      return finish(index);
    }
    is_done_[index] = true;
    CpuPanel panel = panel_of(step.loops, walks_, step);
    if (step.stored == CpuStep::each_element && plan_.fetched_ahead[0] != 0) {
      panel.next_inputs = {
          {next_box_of(plan_.fetched_ahead[0]), next_box_of(plan_.fetched_ahead[1])}};
    }
    repeat({step.kernel, step.node, panel, plan_.operands_of(step), step.operands},
           step.loops.outer);
  }

  index_t next_box_of(int id) const {
    const int axis = plan_.digit_count > 0 ? plan_.digits[0] : kNoAxis;
    return addresses_[id] + length_[axis] * plan_.buffers[id].stride[axis];
  }

  /// Runs the steps that it reads from, and points the walks at its operands.
  __attribute__((noinline)) void prepare(const CpuStep& step) {
    const int* const operands = plan_.operands_of(step);
    for (int k = step.outputs; k < step.operands; ++k) {
      const int producer = plan_.buffers[operands[k]].producer;
      if (producer >= 0 && !is_done_[producer]) ensure(producer);
    }
    set_walks(walks_, operands, step.operands, step.loops);
  }

  void set_walks(PanelWalk* walks, const int* operands, int count, const Loops& loops) const {
    const int lane = first_of(loops.lanes);
    for (int k = 0; k < count; ++k) {
      keep_branches();
      const Buffer& buffer = plan_.buffers[operands[k]];
      walks[k] = {addresses_[operands[k]], buffer.stride[lane], buffer.stride[loops.row],
                  buffer.stride[loops.task], buffer.bytes};
    }
  }

  CpuPanel panel_of(const Loops& loops, PanelWalk* walks, const CpuStep& step) const {
    return {walks,
            length_[loops.row] * step.fields * product_over(loops.more_rows, length_),
            product_over(loops.lanes, length_),
            &plan_.faults,
            length_[loops.task],
            step.chosen,
            step.access};
  }

  struct Work {
    CpuKernel kernel;
    const void* node;
    const CpuPanel& panel;
    const int* operands;
    int count;
  };

  __attribute__((noinline)) void shift(PanelWalk* walks, const int* operands, int count, int axis,
                                       index_t steps) const {
    for (int k = 0; k < count; ++k) {
      walks[k].offset += steps * plan_.buffers[operands[k]].stride[axis];
    }
  }

  /// Calls a kernel at each position of the `outer` axes.
  void repeat(const Work& work, Axes outer) const {
    outer == 0 ? work.kernel(work.node, work.panel) : repeat_along(work, outer);
  }

  __attribute__((noinline)) void repeat_along(const Work& work, Axes outer) const {
    const int axis = 31 - __builtin_clz(outer);
    for (index_t left = length_[axis]; left > 0; --left) {
      repeat(work, outer & ~bit_of(axis));
      shift(work.panel.walks, work.operands, work.count, axis, left > 1 ? 1 : 1 - length_[axis]);
    }
  }

  /// Adds the box to a reduction's states. `outer` has the reduced axes that its kernel does not
  /// take.
  __attribute__((noinline)) void fold(const CpuStep& step, Axes outer, bool& is_first) {
    const int* const operands = plan_.operands_of(step);
    if (outer != 0) {
      const int axis = 31 - __builtin_clz(outer);
      for (index_t left = length_[axis]; left > 0; --left) {
        fold(step, outer & ~bit_of(axis), is_first);
        shift(walks_, operands, step.operands, axis, left > 1 ? 1 : 1 - length_[axis]);
      }
      return;
    }
    for (int k = step.type->results; k < step.outputs - 1; ++k) {
      walks_[k].offset = addresses_[operands[k]] + (is_first ? 0 : step.state_bytes);
    }
    repeat({step.kernel, step.node, panel_of(step.loops, walks_, step), operands, step.operands},
           step.loops.outer & ~step.reduces);
    if (!std::exchange(is_first, false)) merge(step, 0, 2, false);
  }

  void finish(int index) {
    is_done_[index] = true;
    if (plan_.steps[index].type->finishes) merge(plan_.steps[index], 0, 1, true);
  }

  /// Merges `count` copies of the states, which begin `distance` bytes from their tiles.
  __attribute__((noinline)) void merge(const CpuStep& step, index_t distance, index_t count,
                                       bool finishes) const {
    const int* const operands = plan_.operands_of(step);
    PanelWalk* const walks = walks_ + plan_.most_operands;
    set_walks(walks, operands, step.outputs - 1, step.result_loops);
    for (int k = step.type->results; k < step.outputs - 1; ++k) {
      walks[k].offset += distance;
      walks[k].row_step = step.state_bytes;
    }
    CpuPanel panel = panel_of(step.result_loops, walks, step);
    panel.rows = count;
    panel.chosen = finishes ? 1 : 0;
    repeat({step.merge, step.reducer, panel, operands, step.outputs - 1}, step.result_loops.outer);
  }

  const CpuPlan& plan_;
  PanelWalk* walks_;
  /// Where each buffer's part of the box begins.
  index_t* addresses_;
  /// For each step, whether its outputs hold the values of this box.
  bool* is_done_;
  /// For each axis: the box's length, its section, and the first section of the task.
  AxisNumbers length_;
  AxisNumbers section_;
  AxisNumbers first_section_;
  /// The axes along which a task has several boxes.
  Axes stepped_ = 0;
};

__attribute__((noinline)) inline void launch_tasks(const CpuPlan& plan, index_t work,
                                                   const Statement& statement) {
  const index_t tasks = CpuDriver::count_tasks(plan);
  const index_t worth = tasks == 1 ? 0 : 2 * work / thresholds.parallel_work;
  const index_t wanted = lesser(tasks, LaunchChoice::or_default(plan.choice.threads, worth));
  index_t shares = wanted > 1 ? lesser<index_t>(wanted, cpu_threads()) : 1;
  // An interrupt can stop a thread between two shares, so none may be long.
  if (worth > 512) shares *= clamped<index_t>(worth / shares / 256, 1, tasks / shares);
  Kernel<CpuDriver, cpu>::Launch({statement.stream, statement.call.caller}, shares, shares, plan);
}

/// A split reduction saves its parts in one launch, and later launches merge them.
__attribute__((noinline)) inline void launch_in_parts(CpuPlan& plan, index_t work,
                                                      const Statement& statement) {
  index_t tasks = 1;
  for (int axis = 0; axis < plan.rank; ++axis) tasks *= plan.sections[axis].tasks;
  index_t bytes = 0;
  for (CpuStep& step : plan.steps) {
    step.parts = bytes;
    if (step.kind == CpuStep::fused_fold) bytes += tasks * step.state_bytes;
  }
  const Memory parts = Runtime<cpu>::scratch(bytes, statement.stream, statement.call);
  for (CpuStep& step : plan.steps) step.parts += address_of(parts.get());
  for (plan.saved_level = 1; plan.saved_level <= plan.levels; ++plan.saved_level) {
    launch_tasks(plan, work, statement);
  }
  plan.saved_level = 0;
  launch_tasks(plan, plan.stores_each_element ? work : bytes / 4, statement);
}

GNOMON_DETAIL_ENTRY void launch_on_cpu(CpuPlan& plan, index_t work, const Statement& statement) {
  plan.parts == 1 ? launch_tasks(plan, work, statement) : launch_in_parts(plan, work, statement);
}

}  // namespace gnomon::detail
