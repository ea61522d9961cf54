#pragma once

#include <gnomon/cpu/map.hpp>
#include <gnomon/cpu/signs.hpp>

// A comparison of linear functions of positions, such as `j <= i` or `i - j < 8`, changes at one
// place in each row. Three of its elements tell where, for the whole panel.
namespace gnomon::detail {

/// Above 1 for all that is not linear in the positions, or is narrower than they are.
template <class Node, class Children = typename ChildrenOf<Node>::type>
inline constexpr int kDegree = !std::is_same_v<typename Node::Value, index_t>        ? 2
                               : Node::kind == NodeKind::number                      ? 0
                               : Node::kind == NodeKind::counter && Node::slots == 1 ? 1
                                                                                     : 2;

template <class Node, class Positions, class... Child>
inline constexpr int kDegree<Node, IndexedTuple<Positions, Child...>> = [] {
  using Op = decltype(Node::op);
  if (!std::is_same_v<typename Node::Value, index_t>) return 2;
  if (requires { Op::is_sum; }) return largest(0, kDegree<Child>...);
  return requires { Op::is_product; } ? (0 + ... + kDegree<Child>) : 2;
}();

template <class Node, class Children = typename ChildrenOf<Node>::type>
inline constexpr bool kIsPositionMask = false;

template <class Node, class Positions, class Left, class Right>
  requires(std::is_same_v<typename Node::Value, bool> && requires { decltype(Node::op)::selects; })
inline constexpr bool kIsPositionMask<Node, IndexedTuple<Positions, Left, Right>> =
    kDegree<Left> <= 1 && kDegree<Right> <= 1 && Uncut<Node, false>::stages == 0;

/// The left side less the right, at the panel's first element and one lane and one row on.
struct LinearDifference {
  index_t first;
  index_t next_lane;
  index_t next_row;
};

/// `answers` are for a difference below, at and above 0. False, with nothing written, unless the
/// difference moves by 1 from lane to lane.
__attribute__((noinline, flatten)) GNOMON_DETAIL_HOT inline bool write_position_mask(
    const LinearDifference& difference, const Array<bool, 3>& answers, const CpuPanel& panel) {
  const index_t slope = difference.next_lane - difference.first;
  const index_t row_step = difference.next_row - difference.first;
  if (magnitude(slope) != 1 || magnitude(row_step) > 1 << 20) return false;
  const auto byte = [&](index_t which) {
    return static_cast<std::int8_t>(answers[static_cast<int>(which)]);
  };
  const Runs runs(panel.lanes, byte(1 - slope), byte(1), byte(1 + slope));
  const PanelWalk to = panel.walks[0];
  for (index_t row = 0, rows = panel.rows; row < rows; ++row) {
    runs.write(pointer_at<char>(to.offset + row * to.row_step),
               -slope * (difference.first + row * row_step));
  }
  return true;
}

/// A `CpuKernel`.
template <class Node>
GNOMON_DETAIL_HOT void compare_positions(const void* erased, const CpuPanel& panel) {
  const Node& node = *static_cast<const Node*>(erased);
  const auto& left = item<0>(node.children);
  auto one = panel.in_registers<serial::Unit<cpu, 1>, 1 + Node::slots>();
  // Or a side could wrap around within the panel.
  bool is_small = panel.lanes > 0;
  const auto sides_at = [&](index_t lane) {
    const auto at = one.full(one.walks, lane).after(1);
    const Array<index_t, 2> sides{
        {left.load(at)[0], item<1>(node.children).load(at.after(left.slots))[0]}};
    for (const index_t side : sides.items) is_small &= side > -(1 << 30) && side < 1 << 30;
    return is_small ? sides[0] - sides[1] : 0;
  };
  LinearDifference difference{sides_at(0), sides_at(1), 0};
  advance(one.walks, one.row_steps);
  difference.next_row = sides_at(0);
  const auto answer = [&](index_t value) -> bool {
    using P = PackOf<serial::Unit<cpu, 1>, index_t>;
    return node.op(P(value), P(0))[0];
  };
  if (is_small && write_position_mask(difference, {{answer(-1), answer(0), answer(1)}}, panel))
    return;
  vectorised<CpuKernel, MapPanel<StageMap<Node>>, kSizeOf<index_t>>()(erased, panel);
}

}  // namespace gnomon::detail
