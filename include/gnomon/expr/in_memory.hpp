#pragma once

#include <gnomon/expr/materialised.hpp>

// Gives a kernel that reads memory the values of a formula.
namespace gnomon::detail {

template <class Child>
struct Reshape;

template <class T>
bool is_view(const Leaf<T>& /*leaf*/) {
  return true;
}

template <class Child>
bool is_view(const Reshape<Child>& node) {
  return node.is_view();
}

/// An expression's values in memory: where they are already, if that is usable, or else in scratch.
template <class xpu, int N, class T>
class InMemory {
 public:
  template <class E, class Usable>
  InMemory(const E& source, StreamRef stream, const Call& call, const Usable& usable) {
    if constexpr (kOneOf<NodeOf<E>, Leaf<T>, Reshape<Leaf<T>>>) {
      const Slot<N>& slot = source.slots[E::Node::slots - 1];
      Shape<N> strides;
      for (int axis = 0; axis < N; ++axis) strides[axis] = slot.stride[axis] / kSizeOf<T>;
      if (slot.operand.producer == nullptr && is_view(source.node)) {
        view_.rebind({pointer_at<const T>(slot.operand.origin), source.extents, strides,
                      slot.operand.stream});
        if (usable(view_)) return;
      }
    }
    scratch_ = Runtime<xpu>::scratch(source.extents.size() * kSizeOf<T>, stream, call);
    const Tensor<xpu, N, T> packed(static_cast<T*>(scratch_.get()), source.extents, stream);
    Evaluator<xpu>::store(packed, source, call);
    view_.rebind(packed);
  }

  const Tensor<xpu, N, const T>& view() const { return view_; }
  StreamRef stream() const { return TensorAccess::stream(view_); }

 private:
  Memory scratch_;
  Tensor<xpu, N, const T> view_;
};

template <class xpu, int N, class T>
void store_zeros(const Tensor<xpu, N, T>& tensor, const Call& call) {
  Evaluator<xpu>::store(tensor, in_lanes<Lane<T>>(0), call);
}

/// The stream of the first operand that is on the device.
template <class xpu, class E, class... Rest>
StreamRef stream_of_first(const E& first, [[maybe_unused]] const Rest&... rest) {
  if constexpr (sizeof...(Rest) == 0 || std::is_same_v<DeviceOf<E>, xpu>) {
    return first.template first_stream<xpu>();
  } else {
    return stream_of_first<xpu>(rest...);
  }
}

/// An expression's values in contiguous scratch memory.
template <class xpu, class T, class E>
Memory stored_in_scratch(const E& source, StreamRef stream, const Call& call) {
  Memory scratch = Runtime<xpu>::scratch(source.extents.size() * kSizeOf<T>, stream, call);
  Evaluator<xpu>::store(
      Tensor<xpu, E::rank, T>(static_cast<T*>(scratch.get()), source.extents, stream), source,
      call);
  return scratch;
}

/// A tensor is read as it is, and a formula's 16-bit result stays `float`.
template <class E>
using PackedElement = std::conditional_t<std::is_same_v<NodeOf<E>, Leaf<ValueOf<E>>>, ValueOf<E>,
                                         compute_t<ValueOf<E>>>;

/// A recipe that calls `work(input, result, stream, call)` on contiguous elements. It needs
/// `Writes::contiguous_apart_from_input`.
template <class Work>
struct OnPackedInput {
  static constexpr bool any_precision = true;

  Work work;

  template <class E, class xpu, int N, class T>
  void operator()(const E& source, const Tensor<xpu, N, T>& result, const Call& call) const {
    const StreamRef stream = TensorAccess::stream(result);
    const InMemory<xpu, N, PackedElement<E>> input(
        source, stream, call, [](const auto& view) { return view.is_contiguous(); });
    StreamRef read = input.stream();
    ordered_with<xpu>({&read, 1}, stream, call, [&] {
      expect_bytes(bytes_of_tensors(result, input.view()));
      work(input.view().data(), result.data(), stream, call);
    });
  }
};

}  // namespace gnomon::detail
