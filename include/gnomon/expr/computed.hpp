#pragma once

#include <gnomon/expr/produced.hpp>

namespace gnomon::detail {

enum class Writes { any_layout, contiguous };

template <class xpu, int N, class Stored, class Recipe>
class Computed : public TensorProducer<xpu, N, Stored> {
 public:
  Computed(const Shape<N>& result, Writes writes, Recipe recipe)
      : Computed::TensorProducer(result), writes_(writes), recipe_(std::move(recipe)) {}

  bool accepts(const Producer::Target& target) const override {
    return writes_ == Writes::contiguous ? this->is_plain_and_packed(target) : target.is_plain();
  }

  void produce(const Producer::Target& target, const Call& call) const override {
    if (this->bytes > 0) recipe_(this->view_of(target), call);
  }

 private:
  Writes writes_;
  Recipe recipe_;
};

/// An expression whose values `recipe(tensor, call)` writes. The tensor is never empty, and may
/// overlap what the recipe reads. The expression has the stream of `input`.
template <class Device, class T, class Stored, class E, int N, class Recipe>
auto computed(const E& input, const Shape<N>& shape, Writes writes, Recipe recipe) {
  using xpu = DeviceOrCpu<Device>;
  return produced<Device, T>(
      std::make_shared<Computed<xpu, N, Stored, Recipe>>(shape, writes, std::move(recipe)),
      input.template first_stream<xpu>());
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

}  // namespace gnomon::detail
