#pragma once

#include <tuple>

#include <gnomon/expr/in_memory.hpp>

// Operators whose kernels read several tensors from memory.
namespace gnomon::detail {

/// A tensor in scratch memory, which formulas of it keep alive.
template <class xpu, class T, int N>
OwningView<xpu, N, T> scratch_tensor(const Shape<N>& shape, StreamRef stream, const Call& call) {
  check_extents(shape, call);
  const auto memory =
      std::make_shared<Memory>(Runtime<xpu>::scratch(shape.size() * kSizeOf<T>, stream, call));
  return {Tensor<xpu, N, T>(static_cast<T*>(memory->get()), shape, stream), memory};
}

/// Calls `body` with a view of each input. `Work::Element<k, E>` is the type in which it takes
/// input k, and `Work::suits(view)` says which layouts it takes where they lie.
template <class xpu, class Work, class Body, class... E, int... Ix>
void with_operands(const std::tuple<E...>& inputs, std::integer_sequence<int, Ix...> /*each*/,
                   StreamRef stream, const Call& call, const Body& body) {
  const auto suits = [](const auto& view) { return Work::suits(view); };
  const Tuple<InMemory<xpu, E::rank, typename Work::template Element<Ix, E>>...> held{
      {{std::get<Ix>(inputs), stream, call, suits}}...};
  StreamRef streams[] = {item<Ix>(held).stream()...};
  const OperatorLabel label(Work::name);
  ordered_with<xpu>({streams, sizeof...(E)}, stream, call, [&] { body(item<Ix>(held).view()...); });
}

/// `work(result, call, views...)` writes a result that is not empty, and lies apart from the
/// inputs.
template <class xpu, int N, class Stored, class Work, class... E>
class KernelProducer : public TensorProducer<xpu, N, Stored> {
 public:
  KernelProducer(const Shape<N>& result, const Work& work, const E&... inputs)
      : KernelProducer::TensorProducer(result), work_(work), inputs_(inputs...) {}

  bool accepts(const Producer::Target& target) const override {
    // Running out of memory halfway must not leave the destination half written.
    constexpr bool kMayStopHalfway = requires { Work::allocates_as_it_goes_on_gpu; };
    if (kMayStopHalfway && std::is_same_v<xpu, gpu>) return false;
    const auto overwrites = [&](const E&... each) { return this->overwrites(target, each...); };
    return target.is_plain() && Work::suits(this->view_of(target)) &&
           !std::apply(overwrites, inputs_);
  }

  void produce(const Producer::Target& target, const Call& call) const override {
    if (this->bytes == 0) return;
    with_operands<xpu, Work>(
        inputs_, Indices<sizeof...(E)>{}, target.stream, call,
        [&](const auto&... views) { work_(this->view_of(target), call, views...); });
  }

 private:
  Work work_;
  std::tuple<E...> inputs_;
};

/// A formula of element type T.
template <class T, class Stored, int N, class Work, class... E>
auto kernel_result(const Shape<N>& shape, const Work& work, const E&... inputs) {
  using xpu = DeviceOrCpu<CommonDevice<E...>>;
  return produced<CommonDevice<E...>, T>(
      std::make_shared<KernelProducer<xpu, N, Stored, Work, E...>>(shape, work, inputs...),
      stream_of_first<xpu>(inputs...));
}

}  // namespace gnomon::detail
