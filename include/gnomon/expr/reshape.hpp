#pragma once

#include <gnomon/expr/gather.hpp>
#include <gnomon/plan/unravel.hpp>

namespace gnomon {
namespace detail {

/// Usually every tensor in the child has strides for the new shape, and this node does nothing.
/// Otherwise its slot is the row-major position, which it divides into the child's coordinates.
template <class Child>
struct Reshape : NodeOver<typename Child::Value, 1, 2, Child> {
  static constexpr NodeKind kind = NodeKind::reshape;
  static constexpr bool splits_tall_packs = true;
  static constexpr bool is_provisional = Child::is_provisional;

  Child child;
  /// 0 if the strides do the work. The fastest axis is first.
  int rank = 0;
  Extents extent{};
  Array<StridesOf<Child>, kMaxRank> strides{};

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    if (__builtin_expect(rank == 0, 1)) return child.load(at.after(1));
    const LaneWalk position = at.located(0);
    return by_runs<typename Child::Value>(at, [&](int begin, int& end) GNOMON_DETAIL_LAMBDA {
      Probe<Child, At> probe(at.after(1));
      index_t rest = position.at(begin);
      const auto take_digit = [&](int axis) GNOMON_DETAIL_LAMBDA {
        const index_t whole = rest;
        rest = At::on_cpu ? quick_quotient(whole, extent[axis]) : whole / extent[axis];
        return whole - rest * extent[axis];
      };
      const index_t column = take_digit(0);
      end = position.step == 1 ? static_cast<int>(lesser<index_t>(end, begin + extent[0] - column))
                               : begin + 1;
      // The slowest axis takes all that is left.
      const int last = lesser(rank, kMaxRank) - 1;
      GNOMON_DETAIL_NO_UNROLL
      for (int axis = 1; axis <= last; ++axis) {
        probe = probe.moved(strides[axis], axis < last ? take_digit(axis) : rest);
      }
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int slot = 0; slot < Child::slots; ++slot) probe.walks[slot].step = strides[0][slot];
      return probe.moved(strides[0], column - begin).load(child, begin, end);
    });
  }

  bool is_view() const { return rank == 0; }

  static constexpr auto unravel = Unraveller::run;
  static ChildAxes child_axes(const void* erased) {
    const Reshape& node = *static_cast<const Reshape*>(erased);
    return {node.rank, node.extent.data(), node.strides[0].data()};
  }

  bool same_as(const Reshape& other) const {
    return same_members(*this, other, &Reshape::child, &Reshape::rank, &Reshape::extent,
                        &Reshape::strides);
  }

  using Results = Tuple<MovedElement<Child>>;
  static constexpr bool always_fills = true;

  /// Each run of positions is part of a row of the child, or some whole rows.
  void fill(const CpuPanel& panel) const {
    const Filler<Child, MovedElement<Child>> filler(child);
    const bool turns = panel.walks[1].lane_step != 1 && panel.walks[1].row_step == 1;
    const auto along = turns ? &PanelWalk::row_step : &PanelWalk::lane_step;
    const auto across = turns ? &PanelWalk::lane_step : &PanelWalk::row_step;
    const PanelWalk& to = panel.walks[0];
    const PanelWalk& position = panel.walks[1];
    index_t lines = turns ? panel.lanes : panel.rows;
    index_t length = turns ? panel.rows : panel.lanes;
    if (position.*across == length * position.*along && to.*across == length * to.*along) {
      length *= std::exchange(lines, 1);
    }
    for (index_t line = 0; line < lines; ++line) {
      for (index_t done = 0; done < length;) {
        PanelWalk own[1 + Child::slots];
        for (int slot = 0; slot < Child::slots; ++slot) {
          own[1 + slot] = {panel.walks[2 + slot].offset, strides[0][slot], strides[1][slot], 0};
        }
        index_t rest = position.offset + line * position.*across + done * position.*along;
        index_t left[2] = {1, 1};
        for (int axis = 0; axis < rank; ++axis) {
          const index_t next = quick_quotient(rest, extent[axis]);
          const index_t steps = std::exchange(rest, next) - next * extent[axis];
          if (axis < 2 && position.*along == 1) left[axis] = extent[axis] - steps;
          for (int slot = 0; slot < Child::slots; ++slot)
            own[1 + slot].offset += steps * strides[axis][slot];
        }
        const index_t lanes = lesser(left[0], length - done);
        const index_t rows =
            lanes == extent[0] ? lesser(left[1], quick_quotient(length - done, lanes)) : 1;
        own[0] = {to.offset + line * to.*across + done * to.*along, to.*along, lanes * to.*along,
                  0};
        if (rows * lanes > 1) {
          filler({own, rows, lanes, panel.faults});
        } else {
          store_one<MovedElement<Child>>(child, own, panel.faults);
        }
        done += rows * lanes;
      }
    }
  }

  template <class Start, class Visitor>
  GNOMON_DETAIL_INLINE void visit(const Visitor& visitor) const {
    if (rank == 0) child.template visit<typename Start::template Skip<1>>(visitor);
  }

  template <class AnyWidening>
  auto in_double(const AnyWidening& widening) const {
    auto wide = widening.template child<Place<1>>(child);
    return Reshape<decltype(wide)>{{}, wide, rank, extent, widening.rescaled(strides, 1)};
  }
};

}  // namespace detail

/// The same elements in row-major order. One extent may be -1.
template <Expression E, int M>
[[nodiscard]] auto reshape(E&& source, Shape<M> shape,
                           SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"reshape", caller};
  const auto expr = detail::gatherable(std::forward<E>(source), call);
  shape = detail::resolved_reshape(expr.extents, shape, call);
  using Child = detail::NodeOf<decltype(expr)>;
  detail::Reshape<Child> node{{}, expr.node};

  detail::Array<Shape<M>, Child::slots> viewed{};
  bool has_view = true;
  for (int slot = 0; slot < Child::slots; ++slot) {
    has_view &= detail::reshape_strides(expr.extents, detail::shape_of(expr.slots[slot].stride),
                                        shape, viewed[slot]);
  }
  for (int axis = expr.rank - 1; axis >= 0 && !has_view; --axis) {
    if (expr.extents[axis] == 1) continue;
    node.extent[node.rank] = expr.extents[axis];
    node.strides[node.rank++] = detail::strides_along(expr, axis);
  }

  detail::Builder<detail::DeviceOf<E>, M, detail::ValueOf<E>, decltype(node)> builder(node, shape);
  builder.add({}, has_view ? Shape<M>{} : detail::row_major_strides(shape));
  for (int slot = 0; slot < Child::slots; ++slot) {
    detail::Operand operand = expr.slots[slot].operand;
    if (!has_view && operand.is_input()) operand.role = detail::Role::indirect;
    builder.add(operand, has_view ? viewed[slot] : Shape<M>{});
  }
  auto result = builder.finish();
  result.owners = expr.owners;
  return result;
}

template <Expression E, int M>
  requires detail::HasVariables<E>
[[nodiscard]] auto reshape(E&& source, Shape<M> shape,
                           SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"reshape", caller};
  return detail::reshape_of_variables(detail::checked_expr<true>(std::forward<E>(source), call),
                                      shape, call);
}

template <Expression E, class = void, int M>
[[nodiscard]] auto reshape(E&& source, const detail::ListedExtent (&extents)[M],
                           SourceLocation caller = SourceLocation::current()) {
  return reshape(std::forward<E>(source), detail::listed_shape(extents), caller);
}

}  // namespace gnomon
