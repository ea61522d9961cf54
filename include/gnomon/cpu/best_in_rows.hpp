#pragma once

#include <gnomon/cpu/folds.hpp>
#include <gnomon/node/argmax_state.hpp>

// Finds the place of each row's best value, for a reducer that has an `Order`. It takes one pass,
// in packs as wide as the values allow, because each lane remembers only the number of its best
// pack.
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
  /// Chains of comparisons that run side by side.
  static constexpr int kChains = Formula::cost <= 16 ? 4 : 1;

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
    Found found = none;
    index_t first = 0;
    if constexpr (Unit::dense_loops) {
      if (count >= index_t{kChains} * kLanes) {
        Found chains[kChains];
        unrolled<0, kChains>([&](auto k) GNOMON_DETAIL_LAMBDA { chains[k.value] = none; });
        Places where = 0;
        do {
          keep_branches();
          if (Formula::inputs > 0 && __builtin_expect(prefetches, 0)) {
            prefetch_lines<(kChains * kLanes + 15) / 16>(row.walks[0].at(first) + 4096);
          }
          const auto values = Formula::load(input, PackBlock<Unit, kChains>{row.walks, first});
          unrolled<0, kChains>([&](auto k) GNOMON_DETAIL_LAMBDA {
            chains[k.value].take_later(values[k.value], where);
          });
          where = where + Place{kChains * kLanes};
        } while ((first += index_t{kChains} * kLanes) + index_t{kChains} * kLanes <= count);
        unrolled<0, kChains>([&](auto k) GNOMON_DETAIL_LAMBDA {
          const Found& chain = chains[k.value];
          const Found placed{chain.values, chain.places + lanes + Place{k.value * kLanes}};
          k.value == 0 ? void(found = placed) : found.merge(placed);
        });
      }
    }
    for (; first < count; first += kLanes) {
      keep_branches();
      const LastPack<Unit> last(first, count);
      const auto values = Formula::load(input, PackBlock<Unit, 1>{row.walks, last.first});
      found.take_later(choose(last.is_new, values[0], none.values),
                       lanes + static_cast<Place>(last.first));
    }
    found.merge_lanes();
    return found;
  }
};

}  // namespace gnomon::detail
