#pragma once

#include <gnomon/cpu/stages.hpp>
#include <gnomon/simd/isa.hpp>

// The CPU's one loop for arithmetic: that of a statement's stores, and that of a stage.
namespace gnomon::detail {

/// `Map` has the counts of its outputs and inputs, `compute(node, block, chosen)`, and
/// `write(results, block, chosen, streaming)`.
template <class Map>
struct MapPanel {
  using Node = typename Map::Node;
  using Walks = RowWalks<Map::outputs + Map::inputs>;

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const void* shared_node, const CpuPanel& panel) {
    // A copy that no store can alias, so that its numbers stay in registers.
    const Node node = Map::copy_of(shared_node);
    const PanelWalk* const given = panel.walks;
    Walks row(given, 0);
    index_t rows = panel.rows;
    if constexpr (Map::calls_user) {
      do {
        each_lane_once<Unit>(node, row, panel);
        row.skip_rows(given, 1);
      } while (--rows > 0);
    } else {
      constexpr index_t kLanes = Unit::lanes;
      const index_t lanes = greater(panel.lanes, kLanes);
      const index_t skew_mask = lanes >= 12 * kLanes ? kLanes - 1 : 0;
      const unsigned chosen = panel.chosen;
      const bool streaming = Map::may_stream && panel.access.streaming;
      auto ahead = panel.next_inputs;
      do {
        // Both packs of a block load before either is written, so they may overlap even in place.
        // That aligns the stores of a long row, and ends any row at its last lane.
        const auto element = static_cast<std::size_t>(row.walks[0].offset) / Map::output_bytes;
        const index_t skew = static_cast<index_t>(element) & skew_mask;
        PackBlock<Unit, 2> at{row.walks, 0};
        do {
          const index_t left = lanes - at.first;
          index_t last = -1;
          index_t gap = left > 2 * kLanes ? 0 : left - kLanes;
          if (at.first == 0 && skew != 0) {
            gap = kLanes - skew;
          } else if (left >= 3 * kLanes) {
            gap = kLanes;
            last = lanes - 3 * kLanes;
          }
          do {
            at.second = unrelated(at.first + gap);
            if (Map::fetches_ahead && __builtin_expect(ahead[0] != 0, 0)) {
              prefetch_lines<(kLanes + 7) / 8>(ahead[0] += 8 * kLanes);
              prefetch_lines<(kLanes + 7) / 8>(ahead[1] += 8 * kLanes);
            }
            const auto results = Map::compute(node, at.after(Map::outputs), chosen);
            if (__builtin_expect(streaming, 0)) {
              Map::write(results, at, chosen, true);
            } else {
              Map::write(results, at, chosen, false);
            }
          } while ((at.first = at.second + kLanes) <= last);
        } while (at.first < lanes);
        row.skip_rows(given, 1);
      } while (--rows > 0);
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
template <class T, class Packs, class At>
GNOMON_DETAIL_INLINE void write_block(const Packs& packs, const At& at, int output, bool streaming) {
  using Unit = typename At::Unit;
  GNOMON_DETAIL_UNROLL_SLOTS
  for (int k = 0; k < At::packs; ++k) {
    auto values = convert<typename Unit::template Lane<T>>(packs.items[k]);
    if constexpr (!At::dense) {
      values = choose(Unit::iota() >= at.begin, values,
                      Unit::template load_dense<T>(at.walks[output], at.first));
    }
    Unit::template store_dense<T>(at.walks[output], at.start_of(k), values, streaming);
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
  static constexpr bool fetches_ahead = false;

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
    write_block<typename Node::Value>(packs, at, 0, false);
  }
};

}  // namespace gnomon::detail
