#pragma once

#include <gnomon/node/panel.hpp>

// How a reducer meets its input on the GPU; `cpu/folds.hpp` has the CPU's sweeps. A *team* supplies
// the loop: `fold<kUnroll, Op>(panel, value, known...)` joins `value(cursor, known...)` for each
// output. `kUnroll` of 0 asks for no dense loop.
namespace gnomon::detail {

/// What a reducer sees: it folds functions of `source(cursor)`, as often as it needs to.
template <int kUnroll, class Team, class AnyPanel, class Source>
struct Sweep {
  const Team& team;
  const AnyPanel& panel;
  const Source& source;

  /// `kCost` is roughly the instructions of `function`; a long one hides the join's latency itself.
  /// It gets the results of earlier folds as `known`, since only the team knows their lanes'
  /// meaning.
  template <class Op, int kCost = 0, class Function, class... Known>
  GNOMON_DETAIL_INLINE auto fold(const Function& function, const Known&... known) const {
    return team.template fold<(kCost > 8 ? lesser(kUnroll, 1) : kUnroll), Op>(
        panel,
        [&](const auto& at, const Known&... own)
            GNOMON_DETAIL_LAMBDA { return function(source(at), own...); },
        known...);
  }

  template <class Op>
  GNOMON_DETAIL_INLINE auto fold() const {
    return team.template fold<kUnroll, Op>(panel, source);
  }

  GNOMON_DETAIL_INLINE index_t count() const {
    return Team::columns ? index_t{panel.rows} : index_t{panel.rows} * panel.lanes;
  }
};

template <int kUnroll, class Team, class AnyPanel, class Source>
GNOMON_DETAIL_INLINE auto sweep_of(const Team& team, const AnyPanel& panel, const Source& source) {
  return Sweep<kUnroll, Team, AnyPanel, Source>{team, panel, source};
}

template <class Unit, class... Field>
struct SavedStates {
  static constexpr int fields = sizeof...(Field);
  static constexpr int field_bytes = largest(kSizeOf<Field>...);
  using State = Tuple<typename Unit::template Pack<Field>...>;
  using Index = LaneIndex<typename Unit::Device>;

  /// Columns have a row for each part; a panel with one output has a lane for each.
  template <bool kColumns>
  GNOMON_DETAIL_INLINE static Panel<Unit, fields> panel(const States& states, Index parts,
                                                        Index lanes) {
    Panel<Unit, fields> result{
        {}, {}, kColumns ? parts : 1, kColumns ? lanes : parts, false, nullptr, nullptr};
    const int sizes[] = {kSizeOf<Field>...};
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int field = 0; field < fields; ++field) {
      const index_t plane = states.address + field * states.parts * states.outputs * field_bytes;
      result.row_steps[field] = states.outputs * sizes[field];
      result.walks[field] = {plane + states.first * sizes[field],
                             kColumns ? sizes[field] : result.row_steps[field]};
    }
    return result;
  }

  template <class At>
  GNOMON_DETAIL_INLINE static State read(const At& at) {
    return read(at, Indices<fields>{});
  }

  template <class At, int... Ix>
  GNOMON_DETAIL_INLINE static State read(const At& at, std::integer_sequence<int, Ix...> /*each*/) {
    return tuple_of(at.template read<Field>(Ix)...);
  }

  template <class At, int... Ix>
  GNOMON_DETAIL_INLINE static void write(const At& at, const State& state,
                                         std::integer_sequence<int, Ix...> /*each*/) {
    (at.template write<Field>(Ix, item<Ix>(state)), ...);
  }

  template <class Reducer, class Team>
  GNOMON_DETAIL_INLINE static State merge(const Reducer& reducer, const Team& team,
                                          const Panel<Unit, fields>& parts) {
    const auto saved = [](const auto& at) GNOMON_DETAIL_LAMBDA { return read(at); };
    return reducer.merge(sweep_of<0>(team, parts, saved));
  }
};

template <class Unit, int... Ix, class... Field>
GNOMON_DETAIL_INLINE SavedStates<Unit, Field...> saved_states(
    IndexedTuple<std::integer_sequence<int, Ix...>, Field...> /*fields*/) {
  return {};
}

template <class Unit, class Reducer>
using StatesOf = decltype(saved_states<Unit>(typename Reducer::Fields{}));

/// The state of a reduction, from a panel of its input's slots.
struct ReduceInput {
  template <class Node, class Team, class AnyPanel>
  GNOMON_DETAIL_INLINE static auto run(const Node& node, const Team& team, const AnyPanel& panel) {
    const auto input = [&](const auto& at) GNOMON_DETAIL_LAMBDA {
      if constexpr (std::remove_cvref_t<decltype(at)>::dense) {
        return node.child.load(at);
      } else {
        return node.child.load(at.template in_mode<Mode::reducing>());
      }
    };
    return node.reducer.reduce(sweep_of<(Node::cost <= 10 ? 4 : 1)>(team, panel, input));
  }
};

}  // namespace gnomon::detail
