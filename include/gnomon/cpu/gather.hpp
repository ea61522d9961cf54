#pragma once

#include <gnomon/cpu/stages.hpp>
#include <gnomon/node/pieces.hpp>
#include <gnomon/simd/isa.hpp>

// The CPU's kernel for a stage that chooses where to read. Its walks are its results and then all
// of its slots, with any steps. A node with a loop of its own has `bool fill(const CpuPanel&)`,
// which may hand a panel back; otherwise its `load` is called for each pack.
namespace gnomon::detail {

template <class AnyProgram, Mode kMode>
struct LoadEachPack {
  static constexpr int kSlots = AnyProgram::slots;

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const void* shared_program, const CpuPanel& given) {
    // A copy that no store can alias, so that its scalars stay in registers.
    const AnyProgram program = *static_cast<const AnyProgram*>(shared_program);
    auto panel = given.in_registers<Unit, kSlots>();
    index_t tasks = given.tasks;
    do {
      index_t done = 0;
      if constexpr (Unit::dense_loops) {
        if (panel.dense && panel.lanes >= Unit::lanes) {
          done = AnyProgram::calls_user ? panel.lanes & -index_t{Unit::lanes} : panel.lanes;
          full_packs(program, panel, done, given.access.streaming);
        }
      }
      if (done < panel.lanes) ragged_packs(program, panel, done);
      advance(panel.walks, panel.task_steps);
    } while (--tasks > 0);
  }

  /// The last pack ends at the last lane.
  template <class Unit>
  GNOMON_DETAIL_INLINE static void full_packs(const AnyProgram& program,
                                              const Panel<Unit, kSlots>& panel, index_t lanes,
                                              bool streaming) {
    const auto& store = item<0>(program.stores);
    const index_t last = lanes - Unit::lanes;
    // g++ cannot see that each row binds them before its first pack.
    typename Unit::Cell cells[kSlots]{};
    auto walks = panel.walks;
    index_t rows = panel.rows;
    do {
      Cursor<Unit, true, kMode == Mode::prepared ? kMode : Mode::bound> at{walks.data(), cells, 0,
                                                                           panel.faults};
      if constexpr (decltype(store.child)::binds) store.child.bind(at.after(store.outputs), cells);
      do {
        at.first = lesser(at.first, last);
        program.write(at, 1, program.load(at, 1), streaming);
      } while ((at.first += Unit::lanes) < lanes);
      advance(walks, panel.row_steps);
    } while (--rows > 0);
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE static void ragged_packs(const AnyProgram& program,
                                                const Panel<Unit, kSlots>& panel, index_t done) {
    auto walks = panel.walks;
    index_t rows = panel.rows;
    do {
      index_t first = done;
      do {
        const int count = static_cast<int>(lesser<index_t>(panel.lanes - first, Unit::lanes));
        const auto at = panel.some(walks, first, count).template in_mode<kMode>();
        program.write(at, 1, program.load(at, 1), false);
      } while ((first += Unit::lanes) < panel.lanes);
      advance(walks, panel.row_steps);
    } while (--rows > 0);
  }
};

/// Calls `body` on each piece of a pad's panel, whose tasks it must cut alike.
template <class Result, class Node, class Body>
void for_each_piece_of(const Node& node, const CpuPanel& whole, const Body& body) {
  constexpr int kSlots = 1 + Node::slots;
  const auto run_piece = [&](const auto& panel) GNOMON_DETAIL_LAMBDA {
    PanelWalk walks[kSlots];
    for (int slot = 0; slot < kSlots; ++slot) {
      walks[slot] = {panel.walks[slot].offset, panel.walks[slot].step, panel.row_steps[slot],
                     panel.task_steps[slot]};
    }
    CpuPanel piece{walks, panel.rows, panel.lanes, whole.faults, whole.tasks};
    piece.access.dense = panel.dense;
    body(piece);
  };
  for_each_piece(Program<Store<Node, Result>>{{{}, {{{{}, node, false}}}}},
                 whole.in_registers<serial::Unit<cpu, 1>, kSlots>(), run_piece);
}

template <class Node, class Results = typename ResultsOf<Node>::type>
struct GatherPanel;

template <class Node, class Positions, class... Result>
struct GatherPanel<Node, IndexedTuple<Positions, Result...>> {
  using AnyProgram = Program<Store<Node, Result...>>;

  /// A `CpuKernel`.
  static void run(const void* erased, const CpuPanel& panel) {
    const Node& node = *static_cast<const Node*>(erased);
    if constexpr (requires { Node::always_fills; }) {
      node.fill(panel);
    } else {
      if constexpr (requires { node.fill(panel); }) {
        if (node.fill(panel)) return;
      }
      const AnyProgram program{{{}, {{{{}, node, false}}}}};
      if constexpr (Node::kind == NodeKind::pad) {
        for_each_piece_of<Result...>(node, panel, [&](const CpuPanel& piece) {
          vectorised<CpuKernel, LoadEachPack<AnyProgram, Mode::prepared>, AnyProgram::lane_bytes>()(
              &program, piece);
        });
      } else {
        vectorised<CpuKernel, LoadEachPack<AnyProgram, Mode::plain>, AnyProgram::lane_bytes>()(
            &program, panel);
      }
    }
  }
};

}  // namespace gnomon::detail
