#pragma once

#include <gnomon/expr/expr.hpp>

// Builds the formula of a node that has slots of its own, or shows its children through other axes.
namespace gnomon::detail {

template <int kRows>
GNOMON_DETAIL_BUILDS void copy_rows([[maybe_unused]] Extents* to,
                                    [[maybe_unused]] const Array<Extents, kRows>& from) {
  if constexpr (kRows > 0) __builtin_memcpy(to, &from, sizeof from);
}

/// For each axis of a result, the axis of an input that moves with it, or -1.
template <int N>
using AxisMap = Array<int, N>;

/// NumPy's rule: the input's axes are the last ones.
template <int N>
constexpr AxisMap<N> trailing_axes(int input_rank) {
  AxisMap<N> axes{};
  for (int axis = 0; axis < N; ++axis) axes[axis] = greater(axis - (N - input_rank), -1);
  return axes;
}

/// The input has every axis but one.
template <int N>
constexpr AxisMap<N> all_axes_but(int missing) {
  AxisMap<N> axes{};
  for (int axis = 0; axis < N; ++axis) {
    axes[axis] = axis == missing ? -1 : axis - (axis > missing ? 1 : 0);
  }
  return axes;
}

template <int N>
GNOMON_DETAIL_FILLS void set_slot(Slot<N>& slot, const Operand& operand, const Shape<N>& stride,
                                  const Shape<N>& shape) {
  slot.take(operand);
  for (int axis = 0; axis < N; ++axis) slot.stride[axis] = shape[axis] == 1 ? 0 : stride[axis];
}

template <int N, int M>
GNOMON_DETAIL_FILLS void remap_slots(Attachments& result, Slot<N>* to, const Attachments& child,
                                     const Slot<M>* from, int count, const Shape<N>& shape,
                                     const AxisMap<N>& axes, Role role) {
  result.attach(child);
  for (int index = 0; index < count; ++index) {
    to[index].take(from[index].operand);
    if (from[index].operand.is_input()) {
      to[index].operand.role = greater(from[index].operand.role, role);
    }
    for (int axis = 0; axis < N; ++axis) {
      to[index].stride[axis] =
          axes[axis] >= 0 && shape[axis] != 1 ? from[index].stride[axes[axis]] : 0;
    }
  }
}

/// Fills in an expression's slots, in the order in which its node expects them.
template <class xpu, int N, class T, class Node>
class Builder {
 public:
  Builder(const Node& node, const Shape<N>& shape) : expr_(node, shape) {}

  Builder& add(const Operand& operand, const Shape<N>& stride) {
    set_slot(expr_.slots[slots_++], operand, stride, expr_.extents);
    return *this;
  }

  /// The position along an axis, counted from `origin`.
  Builder& add_coordinate(int axis, index_t origin = 0, Role role = Role::coordinate) {
    Shape<N> stride;
    stride[axis] = 1;
    return add({.role = role, .origin = origin}, stride);
  }

  /// `indirect` is for a node that moves its child's walks, or reads it one lane at a time.
  template <class Child>
  Builder& add_child(const Child& child, const AxisMap<N>& axes, Role role = Role::direct) {
    remap_slots(expr_, expr_.slots.data() + slots_, child, child.slots.data(), Child::Node::slots,
                expr_.extents, axes, role);
    slots_ += Child::Node::slots;
    copy_rows(add_hidden(Child::Node::hidden_rows), child.hidden);
    return *this;
  }

  /// Room for the next rows of the hidden table.
  Extents* add_hidden(int rows) {
    return expr_.hidden.data() + std::exchange(hidden_rows_, hidden_rows_ + rows);
  }

  ExprOf<xpu, N, T, Node> finish() { return std::move(expr_); }

 private:
  ExprOf<xpu, N, T, Node> expr_;
  int slots_ = 0;
  int hidden_rows_ = 0;
};

/// The same node seen through other axes.
template <class E, int M>
auto remapped(const E& expr, const Shape<M>& shape, const AxisMap<M>& axes) {
  return Builder<DeviceOf<E>, M, ValueOf<E>, NodeOf<E>>(expr.node, shape)
      .add_child(expr, axes)
      .finish();
}

/// Makes position 0 of an axis show what position `steps` did.
template <class E>
void advance_origin(E& expr, int axis, index_t steps) {
  for (int slot = 0; slot < E::Node::slots; ++slot) {
    expr.slots[slot].operand.origin += steps * expr.slots[slot].stride[axis];
  }
}

/// Each slot's stride along one axis.
template <class E>
Array<index_t, E::Node::slots> strides_along(const E& expr, int axis) {
  Array<index_t, E::Node::slots> strides{};
  for (int slot = 0; slot < E::Node::slots; ++slot) strides[slot] = expr.slots[slot].stride[axis];
  return strides;
}

}  // namespace gnomon::detail
