#pragma once

#include <gnomon/expr/gather.hpp>

namespace gnomon {
namespace detail {

/// Its slot is the position along the joined axis, counted from the seam.
template <class First, class Second>
struct Concat : NodeOver<typename First::Value, 1, 6, First, Second> {
  static constexpr bool is_provisional = First::is_provisional && Second::is_provisional;

  using Element = std::conditional_t<std::is_same_v<MovedElement<First>, MovedElement<Second>>,
                                     MovedElement<First>, typename First::Value>;
  using Results = Tuple<Element>;
  static constexpr bool always_fills = true;

  First first;
  Second second;

  bool same_as(const Concat& other) const {
    return same_members(*this, other, &Concat::first, &Concat::second);
  }

  void fill(const CpuPanel& panel) const {
    const Filler<First, Element> before(first);
    const Filler<Second, Element> after(second);
    const PanelWalk& position = panel.walks[1];
    for (Bounds rows{0, 0}; rows.end < panel.rows;) {
      const index_t start = position.offset + rows.end * position.row_step;
      const bool is_slanted = position.lane_step != 0 && position.row_step != 0;
      rows = {rows.end, rows.end + (is_slanted ? 1
                                               : steps_on_one_side(start, position.row_step,
                                                                   panel.rows - rows.end))};
      const index_t seam = steps_on_one_side(start, position.lane_step, panel.lanes);
      before(panel, 2, rows, start < 0 ? Bounds{0, seam} : Bounds{seam, panel.lanes});
      after(panel, 2 + First::slots, rows, start < 0 ? Bounds{seam, panel.lanes} : Bounds{0, seam});
    }
  }

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    const LaneRange before = lanes_within(at, at.located(0), -kMaxElements, 0);
    const LaneRange after = lanes_within(at, at.located(0), 0, kMaxElements);
    PackOf<At, typename First::Value> result = typename First::Value{};
    if (after.begin < after.end) {
      result = Probe<Second, At>(at.after(1 + First::slots)).load(second, after.begin, after.end);
    }
    if (before.begin == before.end) return result;
    const auto values = Probe<First, At>(at.after(1)).load(first, before.begin, before.end);
    return choose(At::Unit::between(before.begin, before.end), values, result);
  }

  template <class AnyWidening>
  auto in_double(const AnyWidening& widening) const {
    auto wide_first = widening.template child<Place<1>>(first);
    auto wide_second = widening.template child<Place<1>::After<First>>(second);
    return Concat<decltype(wide_first), decltype(wide_second)>{{}, wide_first, wide_second};
  }
};

template <int N>
void check_joinable(const Shape<N>& first, const Shape<N>& second, int axis, const Call& call) {
  if (!(without_axis(first, axis) == without_axis(second, axis))) {
    call.fail("shapes ", first, " and ", second, " may differ only along axis ", axis);
  }
}

}  // namespace detail

/// Joins two expressions that agree on every other axis.
template <Expression A, Expression B>
[[nodiscard]] auto concat(A&& a, B&& b, int axis = 0,
                          SourceLocation caller = SourceLocation::current()) {
  constexpr int kRank = detail::kRankOf<A>;
  static_assert(kRank == detail::kRankOf<B> && kRank > 0,
                "gnomon: wrong rank: concat needs operands of one rank, at least 1");
  const detail::Call call{"concat", caller};
  using T = detail::ResultOf<A, B>;
  using L = detail::Lane<T>;
  constexpr bool kProvisional = detail::kProvisionalResult<A, B>;
  const auto first = detail::gatherable(
      detail::operand_in<L, kProvisional>(detail::as_expr(std::forward<A>(a))), call);
  auto second = detail::gatherable(
      detail::operand_in<L, kProvisional>(detail::as_expr(std::forward<B>(b))), call);
  axis = detail::checked_axis(axis, first.extents, call);
  detail::check_joinable(first.extents, second.extents, axis, call);
  const index_t seam = first.extents[axis];
  Shape<kRank> shape = first.extents;
  shape[axis] += second.extents[axis];
  detail::check_extents(shape, call);
  detail::advance_origin(second, axis, -seam);

  using Node = detail::Concat<detail::NodeOf<decltype(first)>, detail::NodeOf<decltype(second)>>;
  const auto axes = detail::trailing_axes<kRank>(kRank);
  return detail::Builder<detail::CommonDevice<A, B>, kRank, T, Node>({{}, first.node, second.node},
                                                                     shape)
      .add_coordinate(axis, -seam)
      .add_child(first, axes, detail::Role::indirect)
      .add_child(second, axes, detail::Role::indirect)
      .finish();
}

template <Expression A, Expression B>
  requires(detail::HasVariables<A> || detail::HasVariables<B>)
[[nodiscard]] auto concat(A&& a, B&& b, int axis = 0,
                          SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"concat", caller},
      [=](const auto& first, const auto& second) { return concat(first, second, axis, caller); },
      [=](const auto& dy, auto /*y*/, auto first, auto /*b*/) {
        return dy.slice(axis, 0, first.shape()[axis]);
      },
      [=](const auto& dy, auto /*y*/, auto first, auto /*b*/) {
        return dy.slice(axis, first.shape()[axis], dy.size(axis));
      })(std::forward<A>(a), std::forward<B>(b));
}

template <Expression A, Expression B, Expression C>
[[nodiscard]] auto concat(A&& a, B&& b, C&& c, int axis = 0,
                          SourceLocation caller = SourceLocation::current()) {
  return concat(concat(std::forward<A>(a), std::forward<B>(b), axis, caller), std::forward<C>(c),
                axis, caller);
}

}  // namespace gnomon
