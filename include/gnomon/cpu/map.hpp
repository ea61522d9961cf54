#pragma once

#include <gnomon/cpu/signs.hpp>
#include <gnomon/cpu/stages.hpp>
#include <gnomon/cpu/still_inputs.hpp>
#include <gnomon/simd/isa.hpp>

// The CPU's one loop for arithmetic: that of a statement's stores, and that of a stage.
namespace gnomon::detail {

/// `Map` has the counts of its outputs and inputs, `compute(node, block, chosen)`, and
/// `write(results, block, chosen, streaming)`.
template <class Map>
struct MapPanel {
  using Node = typename Map::Node;
  static constexpr int kWalks = Map::outputs + Map::inputs;
  using Walks = RowWalks<kWalks>;

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const void* shared_node, const CpuPanel& panel) {
    // A copy that no store can alias, so that its numbers stay in registers.
    const Node node = Map::copy_of(shared_node);
    if constexpr (Map::calls_user) {
      Walks row(panel.walks, 0);
      for (index_t rows = panel.rows; rows > 0; --rows, row.skip_rows(panel.walks, 1)) {
        each_lane_once<Unit>(node, row, panel);
      }
    } else {
      // Signs, and reductions that are broadcast back along their rows, get a loop of their own.
      constexpr Steady kSteady = Map::sign_input >= 0 ? Steady::signs : Steady::reductions;
      constexpr std::uint64_t kSteadyInputs =
          kSteady == Steady::signs                ? std::uint64_t{1} << greater(Map::sign_input, 0)
          : Unit::dense_loops && Map::inputs < 64 ? Map::reduced_inputs
                                                  : 0;
      bool is_steady = kSteadyInputs != 0;
      bool any_still = false;
      bool any_steady_still = false;
      for_each_slot<Map::inputs>([&](int input) GNOMON_DETAIL_LAMBDA {
        const PanelWalk& walk = panel.walks[Map::outputs + input];
        const bool may_be_steady = kSteadyInputs != 0 && ((kSteadyInputs >> input) & 1U) != 0;
        is_steady &= !may_be_steady ||
                     (kSteady == Steady::signs ? panel.access.has_places || stands_still(walk)
                                               : walk.lane_step == 0);
        (may_be_steady ? any_steady_still : any_still) |= stands_still(walk);
      });
      if (any_still || (any_steady_still && !is_steady)) {
        return Unit::template kernel<RepeatStillInputs::Loop, RepeatStillInputs, 4>(
            {Unit::template kernel<CpuKernel, MapPanel>, Unit::lanes, Map::outputs, kWalks,
             is_steady ? kSteadyInputs : 0},
            shared_node, panel);
      }
      if constexpr (kSteadyInputs != 0) {
        if (is_steady) return in_pairs<Unit, kSteady>(node, panel);
      } else if constexpr (Unit::dense_loops && Map::outputs > 1 && Map::inputs < 64) {
        if (computes_everything(panel)) return in_pairs<Unit, Steady::nothing, true>(node, panel);
      }
      in_pairs<Unit, Steady::nothing>(node, panel);
    }
  }

  GNOMON_DETAIL_INLINE static constexpr bool is_optional(int input) {
    return ((Map::Formulas::optional_inputs >> input) & 1U) != 0;
  }

  /// As is usual, all results are stored, and no optional stage has a tile.
  GNOMON_DETAIL_INLINE static bool computes_everything(const CpuPanel& panel) {
    bool computes = (~panel.chosen << (32 - Node::results)) == 0;
    for_each_slot<Map::inputs>([&](int input) GNOMON_DETAIL_LAMBDA {
      computes &= !is_optional(input) || panel.walks[Map::outputs + input].offset == 0;
    });
    return computes;
  }

  /// Both packs of a pair load before either is written, so they may overlap even in place. That
  /// aligns the stores of a long row, and ends any row at its last lane.
  template <class Unit, Steady kSteady, bool kComputesEverything = false>
  GNOMON_DETAIL_INLINE static void in_pairs(const Node& node, const CpuPanel& panel) {
    constexpr index_t kLanes = Unit::lanes;
    const PanelWalk* const given = panel.walks;
    RowWalk walks[kWalks];
    index_t back_steps[kWalks];
    for_each_slot<kWalks>([&](int k) GNOMON_DETAIL_LAMBDA {
      walks[k] = {{given[k].offset, given[k].lane_step}, 0};
      back_steps[k] = given[k].task_step;
    });
    const bool holds_back = panel.access.holds_back;
    const index_t lanes = greater(panel.lanes, kLanes);
    constexpr index_t kLongRow = greater(12 * kLanes, kAlignedRowBytes / Map::output_bytes);
    const index_t skew_mask = lanes >= kLongRow ? kLanes - 1 : 0;
    const unsigned chosen = kComputesEverything ? ~0U : panel.chosen;
    const bool streaming = Map::may_stream && panel.access.streaming;
    auto ahead = panel.next_inputs;
    constexpr bool kSweepsBack = Unit::dense_loops && Map::reduced_inputs != 0 && Map::may_stream;
    const bool is_beyond_cache = streaming || (kSweepsBack && ahead[0] != 0);
    for (index_t rows = panel.rows;;) {
      const auto element = static_cast<std::size_t>(walks[0].offset) / Map::output_bytes;
      index_t skew = static_cast<index_t>(element) & skew_mask;
      if constexpr (kComputesEverything) {
        for_each_slot<Map::inputs>([&](int input) GNOMON_DETAIL_LAMBDA {
          if (is_optional(input)) walks[Map::outputs + input].offset = 0;
        });
      }
      PackBlock<Unit, 2, true, kSteady> at{walks, 0};
      do {
        // The pairs of one run have the same gap. None begins after lane `last`.
        const index_t left = lanes - at.first;
        index_t last = -1;
        index_t gap = left > 2 * kLanes ? 0 : left - kLanes;
        if (skew != 0) {
          gap = kLanes - std::exchange(skew, 0);
        } else if (left >= 3 * kLanes) {
          gap = kLanes;
          last = lanes - ((left & (2 * kLanes - 1)) == 0 ? 2 : 3) * kLanes;
        }
        [[maybe_unused]] std::remove_cvref_t<decltype(*at.signs)> signs;
        if constexpr (kSteady == Steady::signs) {
          const SignRow row = SignRow::at(walks[Map::outputs + Map::sign_input]);
          signs = row.pair_at<Unit>(at.first, gap);
          at.signs = &signs;
          if (row.place >= at.first) last = lesser(last, row.place - 2 * kLanes);
        }
        const index_t held = holds_back ? gap + kLanes : 0;
        do {
          at.second = unrelated(at.first + gap);
          const auto results = Map::compute(node, at.after(Map::outputs), chosen);
          if (__builtin_expect(is_beyond_cache, 0)) {
            if (kSweepsBack && ahead[0] != 0) {
              prefetch_lines<(kLanes + 7) / 8>(ahead[0] += 8 * kLanes);
              prefetch_lines<(kLanes + 7) / 8>(ahead[1] += 8 * kLanes);
            }
            // Or the two branches would share addresses, which costs the other some instructions.
            const decltype(at) own{walks, unrelated(at.first), unrelated(at.second)};
            Map::write(results, own, chosen, streaming);
          } else {
            Map::write(results, at, chosen, false);
          }
          // For a few inputs this costs less than the branch.
          if (Map::inputs <= 3 || __builtin_expect(holds_back, 0)) {
            for_each_slot<Map::inputs>([&](int input) GNOMON_DETAIL_LAMBDA {
              if constexpr (kComputesEverything) {
                if (is_optional(input)) return;
              }
              walks[Map::outputs + input].offset -= held * back_steps[Map::outputs + input];
            });
          }
        } while (GNOMON_DETAIL_GOES_ON((at.first = at.second + kLanes) <= last));
      } while (at.first < lanes);
      if (--rows == 0) return;
      for_each_slot<kWalks>([&](int k)
                                GNOMON_DETAIL_LAMBDA { walks[k].offset += given[k].row_step; });
    }
  }

  /// A user's function could count its calls, or trap on a lane that does not exist.
  template <class Unit>
  GNOMON_DETAIL_INLINE static void each_lane_once(const Node& node, const Walks& row,
                                                  const CpuPanel& panel) {
    const index_t lanes = panel.lanes;
    const unsigned chosen = panel.chosen;
    PackBlock<Unit, 1> at{row.walks, 0};
    for (; at.first + Unit::lanes <= lanes; at.first += Unit::lanes) {
      keep_branches();
      Map::write(Map::compute(node, at.after(Map::outputs), chosen), at, chosen, false);
    }
    if (at.first == lanes) return;
    const index_t first = greater<index_t>(lanes - Unit::lanes, 0);
    const PackBlock<Unit, 1, false> rest{row.walks, first, 0, static_cast<int>(at.first - first),
                                         static_cast<int>(lanes - first)};
    Map::write(Map::compute(node, rest.after(Map::outputs), chosen), rest, chosen, false);
  }
};

/// Lanes before `at.begin` keep what they hold.
template <class T, bool kToTile = false, class Packs, class At>
GNOMON_DETAIL_INLINE void write_block(const Packs& packs, const At& at, int output,
                                      bool streaming) {
  using Unit = typename At::Unit;
  GNOMON_DETAIL_UNROLL_SLOTS
  for (int k = 0; k < At::packs; ++k) {
    auto values = convert<typename Unit::template Lane<T>>(packs.items[k]);
    if constexpr (!At::dense) {
      values = choose(Unit::iota() >= at.begin, values,
                      Unit::template load_dense<T>(at.walks[output], at.first));
    }
    if constexpr (kToTile) {
      Unit::template store_block<T>(pointer_at<T>(at.walks[output].offset) + at.start_of(k),
                                    values);
    } else {
      Unit::template store_dense<T>(at.walks[output], at.start_of(k), values, streaming);
    }
  }
}

/// A stage that is a map.
template <class Root>
struct StageMap {
  using Node = Root;
  using Formula = Uncut<Node, false>;
  static constexpr int outputs = 1;
  static constexpr int inputs = Formula::inputs;
  static constexpr int output_bytes = kSizeOf<typename Node::Value>;
  static constexpr bool calls_user = Formula::calls_user;
  static constexpr bool may_stream = false;
  static constexpr std::uint64_t reduced_inputs = Node::is_per_row ? 0 : Formula::reduced_inputs;
  static constexpr int sign_input = -1;

  GNOMON_DETAIL_INLINE static const Node& copy_of(const void* node) {
    return *static_cast<const Node*>(node);
  }

  template <class At>
  GNOMON_DETAIL_INLINE static auto compute(const Node& node, const At& at, unsigned /*chosen*/) {
    return Formula::load(node, at);
  }

  template <class Packs, class At>
  GNOMON_DETAIL_INLINE static void write(const Packs& packs, const At& at, unsigned /*chosen*/,
                                         bool /*streaming*/) {
    write_block<typename Node::Value, true>(packs, at, 0, false);
  }
};

}  // namespace gnomon::detail
