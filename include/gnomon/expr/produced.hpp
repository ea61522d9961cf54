#pragma once

#include <gnomon/expr/evaluator.hpp>

namespace gnomon::detail {

/// Whether any of the expressions reads the range of memory in which a tensor lies.
template <class xpu, int N, class T, class... E>
bool may_read(const Tensor<xpu, N, T>& tensor, const E&... inputs) {
  const Operand written = slot_of(tensor, Role::destination).operand;
  const auto reads = [&]<class Input>(const Input& input) {
    for (int slot = 0; slot < Input::Node::slots; ++slot) {
      if (input.slots[slot].operand.shares_range_with(written)) return true;
    }
    return false;
  };
  return (reads(inputs) || ...);
}

/// A Producer of `Stored` elements in a given shape.
template <class xpu, int N, class Stored>
class TensorProducer : public Producer {
 public:
  using Element = Stored;
  static constexpr bool is_provisional = false;

  explicit TensorProducer(const Shape<N>& result) : shape(result) {
    rank = N;
    extents = widened(result);
    packed_strides = widened(row_major_strides(result));
    bytes = result.size() * kSizeOf<Stored>;
    on_host = std::is_same_v<xpu, cpu>;
  }

  Tensor<xpu, N, Stored> view_of(const Target& target) const {
    Shape<N> strides;
    for (int axis = 0; axis < N; ++axis) strides[axis] = target.strides[axis];
    return {static_cast<Stored*>(target.data), shape, strides, target.stream};
  }

  /// Whether writing the target could change what the expressions read.
  template <class... E>
  bool overwrites(const Target& target, const E&... inputs) const {
    return may_read(view_of(target), inputs...);
  }

  /// Whether the target is contiguous, and asks for the values as they are.
  bool is_plain_and_packed(const Target& target) const {
    return target.is_plain() && view_of(target).is_contiguous();
  }

  const Shape<N> shape;
};

/// Reads what a `Maker` has stored of a provisional formula. The maker's `in_double()` is an
/// expression that reads the same in `double`.
template <class Maker>
struct ProvisionalLeaf : Leaf<float> {
  static constexpr bool is_provisional = true;

  template <int N>
  static Leaf<double> in_double(const Widening<N>& widening) {
    Slot<N>& slot = widening.slots[0];
    const auto wide = static_cast<const Maker*>(slot.operand.producer)->in_double();
    slot.operand.producer = wide.slots[0].operand.producer;
    slot.operand.element_bytes *= 2;
    slot.operand.origin *= 2;
    for (int axis = 0; axis < N; ++axis) slot.stride[axis] *= 2;
    widening.doubled[0] = true;
    widening.owners.add(wide.owners);
    return {};
  }
};

template <class Maker>
struct Scaled<ProvisionalLeaf<Maker>> : Scaled<Leaf<float>> {};

/// An expression of element type T that reads what a producer makes, and owns the producer.
template <class xpu, class T, class Maker>
auto produced(std::shared_ptr<Maker> producer, StreamRef stream) {
  using Stored = typename Maker::Element;
  constexpr int kRank = decltype(producer->shape)::rank;
  Shape<kRank> strides = row_major_strides(producer->shape);
  for (int axis = 0; axis < kRank; ++axis) strides[axis] *= kSizeOf<Stored>;
  using Node = std::conditional_t<Maker::is_provisional, ProvisionalLeaf<Maker>, Leaf<Stored>>;
  auto expr = Builder<xpu, kRank, T, Node>({}, producer->shape)
                  .add({.role = Role::direct,
                        .element_bytes = kSizeOf<Stored>,
                        .stream = stream,
                        .producer = producer.get()},
                       strides)
                  .finish();
  expr.owners = Owners(std::move(producer));
  return expr;
}

/// One of several results that a producer makes in one piece of memory, from byte `first` on.
template <class T, class Stored, class E, int N>
auto part_of(const E& whole, index_t first, const Shape<N>& shape) {
  Operand operand = whole.slots[0].operand;
  operand.origin = first;
  operand.element_bytes = kSizeOf<Stored>;
  Shape<N> strides = row_major_strides(shape);
  for (int axis = 0; axis < N; ++axis) strides[axis] *= kSizeOf<Stored>;
  auto part = Builder<DeviceOf<E>, N, T, Leaf<Stored>>({}, shape).add(operand, strides).finish();
  part.owners = whole.owners;
  return part;
}

}  // namespace gnomon::detail
