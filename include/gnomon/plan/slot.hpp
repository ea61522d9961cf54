#pragma once

#include <gnomon/plan/operand.hpp>
#include <gnomon/tensor/tensor.hpp>

namespace gnomon::detail {

/// An address or a coordinate that a node needs, with a stride for each axis of the formula. The
/// stride is 0 along every axis of extent 1, so that broadcasting is only a change of shape.
template <int N>
struct Slot {
  // The union leaves a new slot unset, since whoever makes one fills it in.
  union {
    Operand operand;
  };
  Array<index_t, N> stride;

  Slot() {}  // NOLINT(modernize-use-equals-default): the union has no default

  /// Field by field, as they were stored a moment ago. A wider load would wait for those stores.
  GNOMON_DETAIL_BUILDS void take(const Operand& other) {
    operand.role = other.role;
    operand.element_bytes = other.element_bytes;
    operand.origin = other.origin;
    operand.low = other.low;
    operand.high = other.high;
    operand.stream.native = other.stream.native;
    operand.stream.device = other.stream.device;
    operand.stream.thread = other.stream.thread;
    operand.producer = other.producer;
  }

  /// The other's axes are the last ones.
  template <int M>
  GNOMON_DETAIL_BUILDS void take(const Slot<M>& other) {
    take(other.operand);
    for (int axis = 0; axis < N - M; ++axis) stride[axis] = 0;
    for (int axis = 0; axis < M; ++axis) stride[axis + N - M] = other.stride[axis];
  }
};

template <int N>
Shape<N> shape_of(const Array<index_t, N>& values) {
  Shape<N> shape;
  for (int axis = 0; axis < N; ++axis) shape[axis] = values[axis];
  return shape;
}

/// It borrows the tensor's shape and strides.
template <class xpu, int N, class T>
GNOMON_DETAIL_BUILDS AnyView any_view_of(const Tensor<xpu, N, T>& tensor) {
  return {const_cast<std::remove_const_t<T>*>(tensor.data()), kSizeOf<T>,
          numbers_of(TensorAccess::shape(tensor)), numbers_of(TensorAccess::strides(tensor)).values,
          TensorAccess::stream(tensor)};
}

template <class xpu, int N, class T>
GNOMON_DETAIL_BUILDS Slot<N> slot_of(const Tensor<xpu, N, T>& tensor, Role role) {
  Slot<N> slot;
  slot.operand.role = role;
  slot.operand.producer = nullptr;
  describe_memory(slot.operand, slot.stride.data(), any_view_of(tensor));
  return slot;
}

}  // namespace gnomon::detail
