#pragma once

#include <gnomon/node/sweep.hpp>
#include <gnomon/plan/job.hpp>

// One task of a GPU job with reductions. Besides `fold`, its team offers:
//   each(panel, body)  calls `body(cursor)` on every pack
//   once(panel, body)  calls it on the team's outputs alone
namespace gnomon::detail {

/// The origin of each slot and counter in one task.
template <int kSlots>
struct Position {
  Array<index_t, kSlots + kCounters> offsets;

  GNOMON_DETAIL_INLINE index_t counter(Counter which) const { return offsets[kSlots + which]; }

  template <class AnyJob>
  GNOMON_DETAIL_INLINE void advance(const AnyJob& job, int digit, index_t steps) {
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < kSlots + kCounters; ++slot) {
      offsets[slot] += steps * job.walks[slot].outer[digit];
    }
  }

  /// The slowest digit takes all that is left of the number, so most jobs divide nothing.
  template <class AnyJob>
  GNOMON_DETAIL_INLINE void seek(const AnyJob& job, index_t task) {
    auto rest = static_cast<std::uint64_t>(task);
    const auto take_digit = [&](int digit) GNOMON_DETAIL_LAMBDA {
      const std::uint64_t whole = rest;
      if (digit + 1 >= job.schedule.outer_rank) return static_cast<index_t>(whole);
      const auto extent = static_cast<std::uint64_t>(job.schedule.outer[digit]);
      rest /= extent;
      return static_cast<index_t>(whole - rest * extent);
    };
    const index_t fastest = take_digit(0);
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < kSlots + kCounters; ++slot) {
      offsets[slot] = LaneWalk{job.walks[slot].offset, job.walks[slot].task_step}.at_fused(fastest);
    }
    GNOMON_DETAIL_NO_UNROLL
    for (int digit = 1; digit < job.schedule.outer_rank; ++digit) {
      advance(job, digit, take_digit(digit));
    }
  }

  template <class Unit, class AnyJob>
  GNOMON_DETAIL_INLINE Panel<Unit, kSlots> panel(const AnyJob& job) const {
    using Index = LaneIndex<typename Unit::Device>;
    const Schedule& schedule = job.schedule;
    Panel<Unit, kSlots> result;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < kSlots; ++slot) {
      result.walks[slot] = {offsets[slot], job.walks[slot].lane_step};
      result.row_steps[slot] = job.walks[slot].row_step;
    }
    result.rows =
        static_cast<Index>(lesser(schedule.row_section, schedule.rows - counter(kFirstRow)));
    result.lanes =
        static_cast<Index>(lesser(schedule.lane_section, schedule.lanes - counter(kFirstLane)));
    result.dense = schedule.dense;
    result.cells = nullptr;
    result.faults = &schedule.faults;
    return result;
  }
};

/// The part of a panel that belongs to the slots from `kFirst` on.
template <int kFirst, int kCount, class Unit, int kSlots>
GNOMON_DETAIL_INLINE Panel<Unit, kCount> part_of(const Panel<Unit, kSlots>& whole) {
  Panel<Unit, kCount> panel{
      {}, {}, whole.rows, whole.lanes, whole.dense, whole.cells + kFirst, whole.faults};
  GNOMON_DETAIL_UNROLL_SLOTS
  for (int slot = 0; slot < kCount; ++slot) {
    panel.walks[slot] = whole.walks[kFirst + slot];
    panel.row_steps[slot] = whole.row_steps[kFirst + slot];
  }
  return panel;
}

/// Leaves a reduction's outputs in its cells, and in memory if a later launch reads them there.
template <int kSlot, class Node, class State, class Team, class Unit, int kSlots>
GNOMON_DETAIL_INLINE void finish_reduction(const Node& node, const State& state, const Team& team,
                                           const Panel<Unit, kSlots>& panel,
                                           typename Unit::Cell* cells) {
  const auto outputs = node.reducer.finish(state);
  unrolled<0, Node::outputs>([&](auto index) GNOMON_DETAIL_LAMBDA {
    cells[kSlot + index.value] = Unit::to_cell(item<decltype(index)::value>(outputs));
  });
  if (__builtin_expect(node.state.placement == Placement::on_chip, 1)) return;
  team.once(panel, [&](const auto& at) GNOMON_DETAIL_LAMBDA {
    using T = typename Node::Value;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = kSlot; slot < kSlot + Node::outputs; ++slot) {
      at.template write<T>(slot, Unit::template from_cell<T>(cells[slot]));
    }
  });
}

template <int kSlot, class Node, class Team, class Unit, int kSlots>
GNOMON_DETAIL_INLINE void run_reduction(const Node& node, const Step& step, const Team& team,
                                        const Panel<Unit, kSlots>& panel,
                                        const Position<kSlots>& position, const Schedule& schedule,
                                        typename Unit::Cell* cells) {
  if (step.action == Step::skip) return;
  const auto input = part_of<kSlot + Node::outputs, Node::slots - Node::outputs>(panel);
  if constexpr (Team::is_alone) {
    finish_reduction<kSlot>(node, ReduceInput::run(node, team, input), team, panel, cells);
  } else {
    if (step.action == Step::read_stored) {
      if (!team.has_task) return;
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int slot = kSlot; slot < kSlot + Node::outputs; ++slot) {
        using T = typename Node::Value;
        cells[slot] = Unit::template to_cell<T>(*pointer_at<const T>(position.offsets[slot]));
      }
      return;
    }
    using Saved = StatesOf<Unit, decltype(node.reducer)>;
    const auto parts_from = [&](index_t first) GNOMON_DETAIL_LAMBDA {
      return Saved::template panel<Team::columns>(
          {step.parts_address, schedule.parts, schedule.outputs, first},
          panel.rows > 0 ? static_cast<int>(schedule.parts) : 0, panel.lanes);
    };
    const typename Saved::State state =
        __builtin_expect(step.action == Step::merge_parts, 0)
            ? Saved::merge(node.reducer, team, parts_from(position.counter(kOutput)))
            : ReduceInput::run(node, team, input);
    if (__builtin_expect(step.action == Step::save_part, 0)) {
      const index_t own = position.counter(kPart) * schedule.outputs + position.counter(kOutput);
      return team.once(parts_from(own), [&](const auto& at) GNOMON_DETAIL_LAMBDA {
        Saved::write(at, state, Indices<Saved::fields>{});
      });
    }
    finish_reduction<kSlot>(node, state, team, panel, cells);
  }
}

/// Only an earlier node of the same type can be a twin, so most programs have no code for this.
template <class Node, class Where, class AnyProgram, class Cell>
GNOMON_DETAIL_INLINE bool copy_from_twin(const AnyProgram& program, const Step& step, Cell* cells) {
  bool copies = false;
  program.visit([&](const auto& other, auto place) GNOMON_DETAIL_LAMBDA {
    using Earlier = decltype(place);
    if constexpr (std::is_same_v<decltype(other), const Node&> && Earlier::slot < Where::slot) {
      if (step.action != Step::copy_twin || step.twin != Earlier::reduction + Node::reductions - 1)
        return;
      copies = true;
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < Node::outputs; ++k) cells[Where::slot + k] = cells[Earlier::slot + k];
    }
  });
  return copies;
}

template <class Team, class AnyProgram, class AnyJob, class Unit, int kSlots>
GNOMON_DETAIL_INLINE void run_task(const Team& team, const AnyProgram& program, const AnyJob& job,
                                   const Position<kSlots>& position, Panel<Unit, kSlots>& panel) {
  const Schedule& schedule = job.schedule;
  typename Unit::Cell cells[kSlots];
  panel.cells = cells;
  program.visit([&](const auto& node, auto place) GNOMON_DETAIL_LAMBDA {
    using Node = std::remove_cvref_t<decltype(node)>;
    using Where = decltype(place);
    if constexpr (Node::kind == NodeKind::reduction) {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int output = 0; output < Node::outputs; ++output) cells[Where::slot + output] = {};
      const Step& step = job.steps[Where::reduction + Node::reductions - 1];
      bool is_copied = false;
      if constexpr (Where::reduction > 0)
        is_copied = copy_from_twin<Node, Where>(program, step, cells);
      if (!is_copied)
        run_reduction<Where::slot>(node, step, team, panel, position, schedule, cells);
      // A row has one result. Past those branches nvcc would keep a register for each lane.
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int output = 0; !Team::columns && output < Node::outputs; ++output) {
        using T = typename Node::Value;
        auto& cell = cells[Where::slot + output];
        cell = Unit::template to_cell<T>(Unit::template from_cell<T>(cell)[0]);
      }
    }
  });
  if (const unsigned chosen = schedule.each_element; chosen != 0) {
    team.each(panel, [&](const auto& at) GNOMON_DETAIL_LAMBDA { program.run(at, chosen); });
  }
  if (const unsigned chosen = schedule.each_output; chosen != 0 && position.counter(kPart) == 0) {
    team.once(panel, [&](const auto& at) GNOMON_DETAIL_LAMBDA { program.run(at, chosen); });
  }
}

}  // namespace gnomon::detail
