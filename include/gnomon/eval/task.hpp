#pragma once

#include <gnomon/eval/job.hpp>
#include <gnomon/eval/program.hpp>

// One task of a job, for both devices. A *team* supplies the loops:
//   fold<kUnroll, Op>(sheet, value, known...)  joins `value(cursor, known...)` for each output
//   each(sheet, body)                          calls `body(cursor)` on every pack
//   once(sheet, body)                          calls it on the team's outputs alone
// `kUnroll` of 0 asks for no dense loop.
namespace gnomon::detail {

/// The rows and lanes of one task.
template <class PackUnit, int kSlots>
struct Sheet {
  using Unit = PackUnit;
  using Index = LaneIndex<typename Unit::Device>;
  using Walks = Array<Walk, kSlots>;
  static constexpr int slots = kSlots;

  Walks walks;
  Array<index_t, kSlots> row_steps;
  Index rows;
  Index lanes;
  bool dense;
  const typename Unit::Cell* cells;
  const FaultSlot* faults;
  /// From this task to the next, for a team that takes several.
  Array<index_t, kSlots> task_steps{};

  GNOMON_XINLINE Walks row(Index index) const {
    Walks result;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < kSlots; ++slot) {
      result[slot] = {walks[slot].offset + index * row_steps[slot], walks[slot].step};
    }
    return result;
  }

  GNOMON_XINLINE Cursor<Unit, true> full(const Walks& in_row, Index first) const {
    return {in_row.data(), cells, 0, faults, first};
  }

  GNOMON_XINLINE Cursor<Unit, false> some(const Walks& in_row, Index first, int count,
                                          int spacing = 1) const {
    return {in_row.data(), cells, 0, faults, first, spacing, 0, count};
  }
};

/// The origin of each slot and counter in one task.
template <int kSlots>
struct Position {
  Array<index_t, kSlots + kCounters> offsets;

  GNOMON_XINLINE index_t counter(Counter which) const { return offsets[kSlots + which]; }

  template <class AnyJob>
  GNOMON_XINLINE void advance(const AnyJob& job, int digit, index_t steps) {
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int track = 0; track < kSlots + kCounters; ++track) {
      offsets[track] += steps * job.tracks[track].outer[digit];
    }
  }

  template <class AnyJob>
  GNOMON_XINLINE void seek(const AnyJob& job, index_t task) {
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int track = 0; track < kSlots + kCounters; ++track) {
      offsets[track] = job.tracks[track].origin;
    }
    auto rest = static_cast<std::uint64_t>(task);
    GNOMON_DETAIL_NO_UNROLL
    for (int digit = 0; digit < job.schedule.outer_rank; ++digit) {
      const auto extent = static_cast<std::uint64_t>(job.schedule.outer[digit]);
      const std::uint64_t slower = rest < extent ? 0 : rest / extent;
      advance(job, digit, static_cast<index_t>(rest - slower * extent));
      rest = slower;
    }
  }

  template <class Unit, class AnyJob>
  GNOMON_XINLINE Sheet<Unit, kSlots> sheet(const AnyJob& job) const {
    using Index = LaneIndex<typename Unit::Device>;
    const Schedule& schedule = job.schedule;
    Sheet<Unit, kSlots> result;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < kSlots; ++slot) {
      result.walks[slot] = {offsets[slot], job.tracks[slot].lane_step};
      result.row_steps[slot] = job.tracks[slot].row_step;
      result.task_steps[slot] = job.tracks[slot].outer[0];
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

/// What a reducer sees: it folds functions of `source(cursor)`, as often as it needs to.
template <int kUnroll, class Team, class AnySheet, class Source>
struct Sweep {
  const Team& team;
  const AnySheet& sheet;
  const Source& source;

  /// `kCost` is roughly the instructions of `function`; a long one hides the join's latency itself.
  /// It gets the results of earlier folds as `known`, since only the team knows their lanes'
  /// meaning.
  template <class Op, int kCost = 0, class Function, class... Known>
  GNOMON_XINLINE auto fold(const Function& function, const Known&... known) const {
    return team.template fold<(kCost > 8 ? lesser(kUnroll, 1) : kUnroll), Op>(
        sheet,
        [&](const auto& at, const Known&... own)
            GNOMON_DETAIL_LAMBDA { return function(source(at), own...); },
        known...);
  }

  template <class Op>
  GNOMON_XINLINE auto fold() const {
    return team.template fold<kUnroll, Op>(sheet, source);
  }

  GNOMON_XINLINE index_t count() const {
    return Team::columns ? index_t{sheet.rows} : index_t{sheet.rows} * sheet.lanes;
  }
};

template <int kUnroll, class Team, class AnySheet, class Source>
GNOMON_XINLINE auto sweep_of(const Team& team, const AnySheet& sheet, const Source& source) {
  return Sweep<kUnroll, Team, AnySheet, Source>{team, sheet, source};
}

/// The saved states of a split statistic: one plane for each field, indexed by part and output.
template <class Unit, class... Field>
struct SavedParts {
  static constexpr int fields = sizeof...(Field);
  static constexpr int field_bytes = largest(kSizeOf<Field>...);
  using State = Tuple<typename Unit::template Pack<Field>...>;

  /// Columns have a row for each part; a sheet with one output has a lane for each.
  template <bool kColumns, class Whole>
  GNOMON_XINLINE static Sheet<Unit, fields> sheet(const Whole& whole, const Schedule& schedule,
                                                  index_t address, index_t first) {
    using Index = LaneIndex<typename Unit::Device>;
    const auto parts = static_cast<Index>(whole.rows > 0 ? schedule.parts : 0);
    Sheet<Unit, fields> result{
        {}, {}, kColumns ? parts : 1, kColumns ? whole.lanes : parts, false, nullptr, nullptr};
    const int sizes[] = {kSizeOf<Field>...};
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int field = 0; field < fields; ++field) {
      const index_t plane = address + field * schedule.parts * schedule.outputs * field_bytes;
      result.row_steps[field] = schedule.outputs * sizes[field];
      result.walks[field] = {plane + first * sizes[field],
                             kColumns ? sizes[field] : result.row_steps[field]};
    }
    return result;
  }

  template <class At, int... I>
  GNOMON_XINLINE static State read(const At& at, std::integer_sequence<int, I...> /*each*/) {
    return tuple_of(at.template read<Field>(I)...);
  }

  template <class At, int... I>
  GNOMON_XINLINE static void write(const At& at, const State& state,
                                   std::integer_sequence<int, I...> /*each*/) {
    (at.template write<Field>(I, item<I>(state)), ...);
  }
};

template <class Unit, int... I, class... Field>
GNOMON_XINLINE SavedParts<Unit, Field...> saved_parts(
    IndexedTuple<std::integer_sequence<int, I...>, Field...> /*fields*/) {
  return {};
}

// These three depend on a statistic alone and not on the expression around it. The CPU compiles
// each apart, so that expressions share them.

struct ReduceInput {
  template <class Node, class Team, class AnySheet>
  GNOMON_XINLINE static auto run(const Node& node, const Team& team, const AnySheet& sheet) {
    const auto input = [&](const auto& at) GNOMON_DETAIL_LAMBDA {
 return node.child.load(at.template in_stage<Stage::reducing>()); };
    return node.reducer.reduce(sweep_of<(Node::cost <= 10 ? 4 : 1)>(team, sheet, input));
  }
};

template <class Parts>
struct MergeParts {
  template <class Reducer, class Team, class AnySheet>
  GNOMON_XINLINE static auto run(const Reducer& reducer, const Team& team, const AnySheet& parts) {
    const auto saved = [](const auto& at) GNOMON_DETAIL_LAMBDA {
      return Parts::read(at, Indices<Parts::fields>{});
    };
    return reducer.merge(sweep_of<0>(team, parts, saved));
  }
};

template <class Parts>
struct SavePart {
  template <class Team, class AnySheet>
  GNOMON_XINLINE static void run(const typename Parts::State& state, const Team& team,
                                 const AnySheet& part) {
    team.once(part, [&](const auto& at) GNOMON_DETAIL_LAMBDA {
      Parts::write(at, state, Indices<Parts::fields>{});
    });
  }
};

/// Such as a plain sum, on whose short rows a call would show.
template <class Node>
inline constexpr bool kIsOneCheapFold = Node::folds == 1 && Node::cost <= 4;

/// Reduces a statistic's input. That code gets a copy of the cells that it needs, because the
/// compiler keeps ours in registers only while no other function knows their address.
template <int kFirst, class Node, class Team, class Unit, int kSlots>
GNOMON_XINLINE auto reduce_input(const Node& node, const Team& team,
                                 const Sheet<Unit, kSlots>& whole) {
  using Child = decltype(node.child);
  Array<typename Unit::Cell, (Child::statistics > 0 ? Child::slots : 0)> cells;
  node.child.template visit<Place<>>([&](const auto& inner, auto place) GNOMON_DETAIL_LAMBDA {
    using Inner = std::remove_cvref_t<decltype(inner)>;
    if constexpr (Inner::kind == NodeKind::statistic) {
      constexpr int kSlot = decltype(place)::slot;
      unrolled<kSlot, kSlot + Inner::outputs>([&](auto slot) GNOMON_DETAIL_LAMBDA {
        cells[slot.value] = whole.cells[kFirst + slot.value];
      });
    }
  });
  Sheet<Unit, Child::slots> sheet{{},          {},           whole.rows,  whole.lanes,
                                  whole.dense, cells.data(), whole.faults};
  GNOMON_DETAIL_UNROLL_SLOTS
  for (int slot = 0; slot < Child::slots; ++slot) {
    sheet.walks[slot] = whole.walks[kFirst + slot];
    sheet.row_steps[slot] = whole.row_steps[kFirst + slot];
    sheet.task_steps[slot] = whole.task_steps[kFirst + slot];
  }
  // Likewise a copy of the node, unless its error reports need its address anyway.
  using Passed = std::conditional_t<Node::checks_indices, const Node&, Node>;
  if constexpr (kIsOneCheapFold<Node>) {
    return ReduceInput::run(node, team, sheet);
  } else {
    return Unit::template apart<ReduceInput>(static_cast<Passed>(node), team, sheet);
  }
}

template <int kSlot, class Node, class Team, class Unit, int kSlots>
GNOMON_XINLINE void run_statistic(const Node& node, const Step& step, const Team& team,
                                  const Sheet<Unit, kSlots>& sheet,
                                  const Position<kSlots>& position, const Schedule& schedule,
                                  typename Unit::Cell* cells) {
  if (step.action == Step::skip) return;
  using Parts = decltype(saved_parts<Unit>(typename Node::Fields{}));
  const auto parts_from = [&](index_t first) GNOMON_DETAIL_LAMBDA {
    return Parts::template sheet<Team::columns>(sheet, schedule, step.parts_address, first);
  };
  const typename Parts::State state =
      __builtin_expect(step.action == Step::merge_parts, 0)
          ? Unit::template apart<MergeParts<Parts>>(decltype(node.reducer)(node.reducer), team,
                                                    parts_from(position.counter(kOutput)))
          : reduce_input<kSlot + Node::outputs>(node, team, sheet);
  if (__builtin_expect(step.action == Step::save_part, 0)) {
    const index_t own = position.counter(kPart) * schedule.outputs + position.counter(kOutput);
    return Unit::template apart<SavePart<Parts>>(state, team, parts_from(own));
  }
  const auto outputs = node.reducer.finish(state);
  unrolled<0, Node::outputs>([&](auto index) GNOMON_DETAIL_LAMBDA {
    constexpr int kI = decltype(index)::value;
    cells[kSlot + kI] = Unit::to_cell(item<kI>(outputs));
    if (__builtin_expect(sheet.walks[kSlot].offset == 0, 1)) return;
    team.once(sheet, [&](const auto& at) GNOMON_DETAIL_LAMBDA {
      at.template write<typename Node::Value>(kSlot + kI, item<kI>(outputs));
    });
  });
}

template <class Team, class AnyProgram, class AnyJob, class Unit, int kSlots>
GNOMON_XINLINE void run_task(const Team& team, const AnyProgram& program, const AnyJob& job,
                             const Position<kSlots>& position, Sheet<Unit, kSlots>& sheet) {
  const Schedule& schedule = job.schedule;
  typename Unit::Cell cells[kSlots];
  sheet.cells = cells;
  program.visit([&](const auto& node, auto place) GNOMON_DETAIL_LAMBDA {
    using Node = std::remove_cvref_t<decltype(node)>;
    using Where = decltype(place);
    if constexpr (Node::kind == NodeKind::statistic) {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int output = 0; output < Node::outputs; ++output) cells[Where::slot + output] = 0;
      run_statistic<Where::slot>(node, job.steps[Where::statistic + Node::statistics - 1], team,
                                 sheet, position, schedule, cells);
    }
  });
  if (const unsigned chosen = schedule.each_element; chosen != 0) {
    const bool streaming = schedule.streaming;
    team.each(sheet, [&](const auto& at) GNOMON_DETAIL_LAMBDA {
      program.run(at, chosen, streaming);
    });
  }
  if constexpr (AnyProgram::statistics > 0) {
    if (const unsigned chosen = schedule.each_output; chosen != 0 && position.counter(kPart) == 0) {
      team.once(sheet, [&](const auto& at) GNOMON_DETAIL_LAMBDA {
        program.run(at, chosen, false);
      });
    }
  }
}

}  // namespace gnomon::detail
