#pragma once

#include <gnomon/cpu/folds.hpp>
#include <gnomon/node/argmax_state.hpp>

// Finds the place of each row's best value, for a reducer that has an `Order`. It takes one pass,
// in packs as wide as the values allow, because each lane remembers only the place of its best
// block. That one block is then read again.
namespace gnomon::detail {

/// In place of `FoldRows`. The reduction's input is a pair, of a value and of an index in the last
/// slot that grows along the lanes.
template <class Node>
struct BestInRows {
  using Reducer = decltype(Node::reducer);
  using T = typename Reducer::Compared;
  using Best = typename Reducer::Order;
  using Values = std::remove_cvref_t<decltype(item<0>(std::declval<Node>().child.children))>;
  using Formula = Input<Values, false>;
  using Walks = RowWalks<Formula::inputs + 1>;
  /// A short formula is first searched by blocks of this many packs.
  static constexpr int kPacks = Formula::cost <= 16 ? 4 : 1;

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const void* node, const CpuPanel& panel) {
    using Single = serial::Pack<T, 1>;
    using Order = ArgmaxState<Unit, T, Best>;
    const Values& input = item<0>(static_cast<const Node*>(node)->child.children);
    const PanelWalk* const fields = panel.walks + Node::outputs;
    const PanelWalk* const given = fields + Node::Fields::size + 1;
    for (index_t task = 0; task < panel.tasks; ++task) {
      Single best = Best::template identity<T>();
      index_t index = kTop<index_t>;
      Walks row(given, task);
      for (index_t left = panel.rows; left > 0; --left, row.skip_rows(given, 1)) {
        const Order found = best_of_row<Unit>(input, row, panel.lanes, panel.access.prefetches);
        const Single value = found.values[0];
        const index_t own = row.walks[Formula::inputs].at(found.places[0]);
        if (!Order::holds(best, value)[0] || (own < index && Order::holds(value, best)[0])) {
          best = value;
          index = own;
        }
      }
      pointer_at<T>(fields[0].offset)[task] = best[0];
      pointer_at<index_t>(fields[1].offset)[task] = index;
    }
  }

  /// Lane 0 has the best value and its lane in the row.
  template <class Unit>
  GNOMON_DETAIL_INLINE static auto best_of_row(const Values& input, const Walks& row, index_t count,
                                               bool prefetches) {
    using Found = ArgmaxState<Unit, T, Best>;
    using Places = typename Found::Places;
    using Place = typename Places::Value;
    constexpr int kLanes = Unit::lanes;
    // If nothing is better than the worst value, the first element wins.
    const Found none{Best::template identity<T>(), 0};
    const Places lanes = convert<Place>(Unit::iota());
    Bounds skipped{0, 0};
    index_t first = 0;
    if constexpr (Unit::dense_loops && kPacks > 1) {
      constexpr index_t kBlock = index_t{kPacks} * kLanes;
      if (const index_t end = count & -kBlock; end >= 3 * kBlock) {
        if (const index_t best = best_block<Unit>(input, row, end, prefetches); best >= 0) {
          first = best;
          skipped = {best + kBlock, end};
        }
      }
    }
    Found found = none;
    for (int turn = 1 - kPacks; first < count; ++turn) {
      keep_branches();
      // Goes on from about where the blocks ended, or memory would stand idle until the next row.
      if (Formula::inputs > 0 && prefetches) {
        prefetch_lines<1, true>(row.walks[0].at(count + index_t{turn} * kLanes) + kFetchDistance);
      }
      const LastPack<Unit> last(first, count);
      const auto values = Formula::load(input, PackBlock<Unit, 1>{row.walks, last.first});
      found.take_later(choose(last.is_new, values[0], none.values),
                       lanes + static_cast<Place>(last.first));
      first += kLanes;
      if (first == skipped.begin) first = skipped.end;
    }
    found.merge_lanes();
    return found;
  }

  /// Where the first block with the best value of [0, end) begins, or -1 if there may be a NaN.
  template <class Unit>
  GNOMON_DETAIL_INLINE static index_t best_block(const Values& input, const Walks& row, index_t end,
                                                 bool prefetches) {
    using Found = ArgmaxState<Unit, T, Best>;
    using P = typename Found::Values;
    using Place = typename Found::Places::Value;
    constexpr int kBlock = kPacks * Unit::lanes;
    const auto beats = [](const P& a, const P& b)
                           GNOMON_DETAIL_LAMBDA { return Best::prefers_larger ? a > b : a < b; };
    const auto better = [&](const P& a, const P& b)
                            GNOMON_DETAIL_LAMBDA { return choose(beats(a, b), a, b); };
    Found found{Best::template identity<T>(), 0};
    typename Found::Places where = 0;
    // It stays a number, though it may overflow, unless there is a NaN or infinities cancel.
    P total = 0;
    index_t first = 0;
    do {
      keep_branches();
      if (Formula::inputs > 0 && __builtin_expect(prefetches, 0)) {
        prefetch_lines<(kBlock + 15) / 16, true>(row.walks[0].at(first) + kFetchDistance);
      }
      const auto x = Formula::load(input, PackBlock<Unit, kPacks>{row.walks, first});
      if constexpr (kFloating<T>) total = total + ((x[0] + x[1]) + (x[2] + x[3]));
      const P best = better(better(x[0], x[1]), better(x[2], x[3]));
      found.places = choose(beats(best, found.values), where, found.places);
      found.values = better(best, found.values);
      where = where + Place{kBlock};
    } while (GNOMON_DETAIL_GOES_ON((first += kBlock) < end));
    if (any_lane(total != total)) return -1;  // NOLINT(misc-redundant-expression)
    found.merge_lanes();
    return found.places[0];
  }
};

}  // namespace gnomon::detail
