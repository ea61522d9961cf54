#pragma once

#include <gnomon/expr/map.hpp>
#include <gnomon/expr/nested.hpp>
#include <gnomon/plan/statement.hpp>

namespace gnomon::detail {

/// A reduction's result, which the evaluator computes before anything loads it. Its slots point at
/// it, except that a GPU kernel keeps its own in the cursor's cells. One that drops a single axis
/// `kMayNest` there.
template <class Reducer, class Child, bool kMayNest>
struct Reduction : NodeOver<typename Reducer::Value, Reducer::outputs, 1, Child> {
  using Fields = typename Reducer::Fields;
  using Results = std::conditional_t<Reducer::outputs == 1, Tuple<typename Reducer::Value>,
                                     Tuple<typename Reducer::Value, typename Reducer::Value>>;
  static constexpr NodeKind kind = NodeKind::reduction;
  static constexpr int outputs = Reducer::outputs;
  static constexpr int passes = Reducer::passes;
  static constexpr int reductions = Child::reductions + 1;
  static constexpr int hidden_rows = Child::hidden_rows + 1 + Child::slots;
  static constexpr bool is_per_row = true;
  static constexpr bool may_nest = kMayNest;
  static constexpr bool is_provisional = Child::is_provisional && HasDoubleForm<Reducer>;

  Reducer reducer;
  Child child;
  Array<NestedAxis<Child::slots>, kMayNest ? 1 : 0> axis{};
  ReductionState state{};

  template <class At>
  GNOMON_DETAIL_INLINE auto output(const At& at, int which) const {
    using T = typename Reducer::Value;
    if (At::dense || state.placement == Placement::on_chip) {
      return At::Unit::template from_cell<T>(at.cells[at.slot + which]);
    }
    return at.template read<T>(which);
  }

  /// Only the GPU loads one. To the CPU it is a stage.
  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    if constexpr (kMayNest && At::mode == Mode::reducing && !At::dense) {
      if (state.placement == Placement::nested) {
        return item<0>(reducer.finish(reduce_nested(*this, axis[0], at.after(1))));
      }
    }
    if constexpr (outputs == 1) {
      return output(at, 0);
    } else {
      return tuple_of(output(at, 0), output(at, 1));
    }
  }

  template <class Start, class Visitor>
  GNOMON_DETAIL_INLINE void visit(const Visitor& visitor) const {
    child.template visit<typename Start::template Skip<outputs>>(visitor);
    visitor(*this, Start{});
  }

  template <class AnyWidening>
  auto in_double(const AnyWidening& widening) const {
    auto input = widening.template child<Place<outputs>>(child);
    Reduction<decltype(reducer.in_double()), decltype(input), kMayNest> wide{
        {}, reducer.in_double(), input, axis};
    if constexpr (kMayNest) wide.axis[0].strides = widening.rescaled(axis[0].strides, outputs);
    for (int output = 0; output < outputs; ++output) {
      widening.slots[output].operand.element_bytes = kSizeOf<double>;
    }
    for (int slot = 0; slot < Child::slots; ++slot) {
      if (!widening.doubled[outputs + slot]) continue;
      for (index_t& stride : widening.hidden[Child::hidden_rows + 1 + slot].items) stride *= 2;
    }
    return wide;
  }
};

/// Which axes of a rank N input a reduction removes, and the shape of rank M that is left.
template <int N, int M>
struct ReducedAxes {
  Array<bool, N> reduced{};
  Shape<M> shape{};
  AxisMap<M> axes{};
  /// The elements behind each result.
  index_t count = 1;
};

template <bool kKeep, int N, int K>
GNOMON_DETAIL_FILLS auto reduced_axes(const Shape<N>& shape, const Array<int, K>& axes) {
  static_assert(K <= N, "gnomon: wrong rank: more axes to reduce than the expression has");
  ReducedAxes<N, (kKeep ? N : greater(N - K, 0))> result;
  for (int k = 0; k < K; ++k) result.reduced[axes[k]] = true;
  for (int axis = 0, kept = 0; axis < N; ++axis) {
    if (result.reduced[axis]) result.count *= shape[axis];
    if (result.reduced[axis] && !kKeep) continue;
    result.shape[kept] = result.reduced[axis] ? 1 : shape[axis];
    result.axes[kept++] = result.reduced[axis] ? -1 : axis;
  }
  return result;
}

/// Its count is 0, which rules nesting out, unless exactly one axis is reduced.
template <class E, int N, int M>
auto nested_axis(const E& input, const ReducedAxes<N, M>& over) {
  NestedAxis<E::Node::slots> result{0, {}};
  for (int axis = 0, found = 0; axis < N; ++axis) {
    if (!over.reduced[axis]) continue;
    result.count = ++found == 1 ? input.extents[axis] : 0;
    result.strides = strides_along(input, axis);
  }
  return result;
}

/// Writes the extents along the reduced axes, and then each slot's strides along them.
template <int N>
GNOMON_DETAIL_FILLS void hide_reduced_axes(Extents* rows, const Array<bool, N>& reduced,
                                           const Shape<N>& extents, Span<const Slot<N>> slots) {
  for (int row = 0; row <= slots.size; ++row) {
    const Shape<N> values = row == 0 ? extents : shape_of(slots[row - 1].stride);
    for (int axis = 0; axis < kMaxRank; ++axis) {
      rows[row][axis] = axis < N && reduced[axis] ? values[axis] : (row == 0 ? 1 : 0);
    }
  }
}

/// T is the result's element type.
template <class T, class Reducer, class E, int N, int M>
auto reduction_of(const Reducer& reducer, const E& input, const ReducedAxes<N, M>& over) {
  constexpr bool kMayNest = M > 1 && M == N - 1 && E::Node::reductions == 0;
  using Node = Reduction<Reducer, NodeOf<E>, kMayNest>;
  Node node{{}, reducer, input.node};
  if constexpr (kMayNest) node.axis[0] = nested_axis(input, over);
  Builder<DeviceOf<E>, M, T, Node> builder(node, over.shape);
  for (int output = 0; output < Node::outputs; ++output) {
    builder.add({.role = Role::reduction, .element_bytes = kSizeOf<typename Node::Value>}, {});
  }
  builder.add_child(input, over.axes);
  hide_reduced_axes(builder.add_hidden(1 + E::Node::slots), over.reduced, input.extents,
                    Span<const Slot<N>>{input.slots.data(), E::Node::slots});
  return builder.finish();
}

template <class T, class Reducer, HasVariables E, int N, int M>
auto reduction_of(const Reducer& reducer, const E& input, const ReducedAxes<N, M>& over) {
  return reduction_of_variables<T>(reducer, input, over);
}

}  // namespace gnomon::detail
