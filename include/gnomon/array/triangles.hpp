#pragma once

#include <gnomon/expr/arange.hpp>
#include <gnomon/expr/functions.hpp>
#include <gnomon/expr/gather.hpp>

// `tril` and `triu`.
namespace gnomon {
namespace detail {

/// Shows its child where its slot is below 0, and 0 elsewhere. Unlike a choice by a mask, it
/// computes little of what it hides.
template <class Child>
struct Triangle : NodeOver<typename Child::Value, 1, 1, Child> {
  using Element = MovedElement<Child>;
  using Results = Tuple<Element>;
  static constexpr bool is_provisional = Child::is_provisional;
  static constexpr bool always_fills = true;
  /// The most rows of one rectangle that crosses the diagonal. What it computes beyond is wasted.
  static constexpr index_t kBand = 64;

  Child child;

  bool same_as(const Triangle& other) const { return same_members(*this, other, &Triangle::child); }

  void fill(const CpuPanel& panel) const {
    const Filler<Child, Element> filler(child);
    const PanelWalk& side = panel.walks[1];
    const index_t across = (panel.lanes - 1) * side.lane_step;
    const auto seam_in = [&](index_t row) {
      return steps_on_one_side(side.offset + row * side.row_step, side.lane_step, panel.lanes);
    };
    for (Bounds rows{0, 0}; rows.end < panel.rows && panel.lanes > 0;) {
      const index_t first = side.offset + rows.end * side.row_step;
      const bool shows_first = first < 0;
      const bool crosses = shows_first != (first + across < 0);
      index_t count = lesser(crosses ? kBand : panel.rows, panel.rows - rows.end);
      for (const index_t end : {first, first + across}) {
        count = steps_on_one_side(end, side.row_step, count);
      }
      rows = {rows.end, rows.end + count};
      const index_t top = seam_in(rows.begin);
      const index_t bottom = seam_in(rows.end - 1);
      // Fewer lanes than a pack would go through tiles.
      const index_t least = crosses ? lesser<index_t>(panel.lanes, 32 / kSizeOf<Element>) : 0;
      const Bounds shown =
          shows_first ? Bounds{0, greater(greater(top, bottom), least)}
                      : Bounds{lesser(lesser(top, bottom), panel.lanes - least), panel.lanes};
      filler(panel, 2, rows, shown);
      if (shows_first && !crosses) continue;
      const index_t together = crosses ? 1 : count;
      for (index_t row = rows.begin; row < rows.end; row += together) {
        const index_t seam = seam_in(row);
        clear(panel.walks[0], row, together,
              shows_first ? Bounds{seam, panel.lanes} : Bounds{0, seam});
      }
    }
  }

  template <class At>
  GNOMON_DETAIL_INLINE PackOf<At, typename Child::Value> load(const At& at) const {
    const PackOf<At, typename Child::Value> zero = typename Child::Value{};
    const LaneRange shown = lanes_within(at, at.located(0), -2 * kMaxElements, 0);
    if (shown.begin == shown.end) return zero;
    return choose(At::Unit::between(shown.begin, shown.end),
                  Probe<Child, At>(at.after(1)).load(child, shown.begin, shown.end), zero);
  }

  template <class AnyWidening>
  auto in_double(const AnyWidening& widening) const {
    auto wide = widening.template child<Place<1>>(child);
    return Triangle<decltype(wide)>{{}, wide};
  }

 private:
  static void clear(PanelWalk to, index_t row, index_t rows, Bounds lanes) {
    to.offset += row * to.row_step + lanes.begin * to.lane_step;
    const index_t count = lanes.end - lanes.begin;
    if (rows > 1 || to.lane_step != kSizeOf<Element>) {
      return fill_with_value(Element{}, to, rows, count);
    }
    __builtin_memset(pointer_at<char>(to.offset), 0,
                     static_cast<std::size_t>(count * kSizeOf<Element>));
  }
};

/// Any diagonal beyond the matrix shows the same, and this one cannot overflow.
inline index_t nearest_diagonal(index_t diagonal, index_t rows, index_t columns) {
  return clamped(diagonal, -rows - 1, columns + 1);
}

/// The mask of a matrix whose elements have `compare(column, row + diagonal)`.
template <class Compare>
auto beside_diagonal(const Compare& compare, index_t rows, index_t columns, index_t diagonal) {
  return comparison(
      "", compare, coordinates(Shape{rows, columns}, Shape{0, 1}),
      coordinates(Shape{rows, columns}, Shape{1, 0}, nearest_diagonal(diagonal, rows, columns)));
}

template <bool kLower, class E>
auto triangle(E&& source, index_t diagonal, const Call& call) {
  constexpr int N = kRankOf<E>;
  static_assert(N >= 2, "gnomon: wrong rank: tril and triu need a matrix");
  const auto x = checked_expr<true>(std::forward<E>(source), call);
  using Child = NodeOf<decltype(x)>;
  const index_t rows = x.extents[-2];
  const index_t columns = x.extents[-1];
  // A mask keeps a GPU's loads wide, reductions fused, and gradients flowing.
  if constexpr (!std::is_same_v<DeviceOf<E>, cpu> || Child::reductions > 0 ||
                Child::has_variables) {
    using Compare = std::conditional_t<kLower, op::LessEqual, op::GreaterEqual>;
    return where(beside_diagonal(Compare{}, rows, columns, diagonal), x, false);
  } else {
    constexpr index_t kRight = kLower ? 1 : -1;
    Shape<N> steps;
    steps[-2] = -kRight;
    steps[-1] = kRight;
    return Builder<cpu, N, ValueOf<E>, Triangle<Child>>({{}, x.node}, x.extents)
        .add({.role = Role::coordinate,
              .origin = -kRight * nearest_diagonal(diagonal, rows, columns) - 1},
             steps)
        .add_child(x, trailing_axes<N>(N), Role::indirect)
        .finish();
  }
}

}  // namespace detail

/// The last two axes, with 0s above the diagonal that starts at that column.
template <Expression E>
[[nodiscard]] auto tril(E&& x, index_t diagonal = 0,
                        SourceLocation caller = SourceLocation::current()) {
  return detail::triangle<true>(std::forward<E>(x), diagonal, {"tril", caller});
}

/// Likewise with 0s below it.
template <Expression E>
[[nodiscard]] auto triu(E&& x, index_t diagonal = 0,
                        SourceLocation caller = SourceLocation::current()) {
  return detail::triangle<false>(std::forward<E>(x), diagonal, {"triu", caller});
}

}  // namespace gnomon
