#pragma once

#include <gnomon/cpu/scatter.hpp>
#include <gnomon/indexing/index_map.hpp>

#if defined(__CUDACC__)
#include <gnomon/gpu/scatter.hpp>
#endif

namespace gnomon::detail {

inline void do_nothing() {}

/// The size of an index, if the CPU can use the indices where they lie, in place of a table; else
/// 0. They must be valid integers in the table's order, which stay as they are until the scatter
/// ends.
template <class Checked>
int bytes_if_usable([[maybe_unused]] const Checked& indices,
                    [[maybe_unused]] const Extents& strides,
                    [[maybe_unused]] const Operand& written) {
  if constexpr (kOneOf<decltype(indices.node.child), Leaf<std::uint8_t>, Leaf<std::int32_t>,
                       Leaf<std::int64_t>>) {
    using Index = typename decltype(indices.node.child)::Element;
    const Operand& operand = indices.slots[1].operand;
    const auto& stride = indices.slots[1].stride;
    // A replay would find other indices there.
    bool is_usable = this_thread.recording == nullptr && operand.producer == nullptr &&
                     !indices.node.rule.ignores && !operand.shares_range_with(written);
    for (int axis = 0; axis < Checked::rank; ++axis) {
      is_usable &= strides[axis] == 0 || stride[axis] == strides[axis] * kSizeOf<Index>;
    }
    if (is_usable && are_below(pointer_at<const Index>(operand.origin), indices.extents.size(),
                               indices.node.rule.end)) {
      return kSizeOf<Index>;
    }
  }
  return 0;
}

/// Writes each value where `index_map` would read it from `destination`, or adds `scale` times it.
/// `prepare` may write the destination first: by then nothing that is yet to be read lies there,
/// and no allocation is left to fail. The values must broadcast to the index map's shape.
template <class xpu, int N, class T, class Checked, class E, class Prepare = void (*)()>
void scatter(const Tensor<xpu, N, T>& destination, const IndexMap<Checked>& index_map,
             const E& values, bool adds, double scale, const Call& call,
             Prepare prepare = do_nothing) {
  constexpr int kRank = Checked::rank;
  constexpr bool kOnGpu = std::is_same_v<xpu, gpu>;
  if (index_map.shape.size() == 0) return prepare();
  const StreamRef stream = Runtime<xpu>::resolved(TensorAccess::stream(destination), call);
  const Slot<N> written = slot_of(destination, Role::destination);
  Extents to{};
  for (int axis = 0; axis < kRank; ++axis) {
    if (index_map.source_axes[axis] >= 0) to[axis] = written.stride[index_map.source_axes[axis]];
  }

  const Shape<kRank>& table_shape = index_map.indices.extents;
  const Extents strides = ScatterJob::table_strides(kRank, widened(table_shape), to, kOnGpu);
  Shape<kRank> table_strides;
  for (int axis = 0; axis < kRank; ++axis) table_strides[axis] = strides[axis];
  int index_bytes = 0;
  if constexpr (!kOnGpu) index_bytes = bytes_if_usable(index_map.indices, strides, written.operand);
  Memory table;
  index_t positions = 0;
  if (index_bytes == 0) {
    index_bytes = kSizeOf<index_t>;
    table = Runtime<xpu>::scratch(table_shape.size() * index_bytes, stream, call);
    positions = address_of(table.get());
    Evaluator<xpu>::store(Tensor<xpu, kRank, index_t>(pointer_at<index_t>(positions), table_shape,
                                                      table_strides, stream),
                          Builder<xpu, kRank, index_t, IndexValue<NodeOf<Checked>>>(
                              {{}, index_map.indices.node}, table_shape)
                              .add_child(index_map.indices, trailing_axes<kRank>(kRank))
                              .finish(),
                          call);
  } else {
    positions = index_map.indices.slots[Checked::Node::slots - 1].operand.origin;
  }

  using V = std::conditional_t<std::is_same_v<NodeOf<E>, Leaf<T>>, T, compute_t<T>>;
  const InMemory<xpu, E::rank, V> in_memory(values, stream, call, [&](const auto& view) {
    return !slot_of(view, Role::direct).operand.shares_range_with(written.operand);
  });
  Slot<kRank> read;
  read.take(slot_of(in_memory.view(), Role::direct));

  ScatterJob job{{written.operand.origin, read.operand.origin, positions},
                 destination.shape()[index_map.axis],
                 written.stride[index_map.axis],
                 written.operand.low,
                 written.operand.high,
                 adds,
                 scale,
                 index_bytes};
  for (int axis = kRank - 1; axis >= 0; --axis) {
    job.add_axis(index_map.shape[axis], {to[axis], read.stride[axis], strides[axis] * index_bytes},
                 kOnGpu);
  }
  using Kernels = Scatter<xpu, T, V>;
  const Memory scratch = Runtime<xpu>::scratch(Kernels::scratch_bytes(job), stream, call);
  ordered_with<xpu>({&read.operand.stream, 1}, stream, call, [&] {
    note_write(written.operand.origin, call.caller);
    prepare();
    expect_bytes(values.extents.size() * kSizeOf<V> + job.values() * kSizeOf<T> * (adds ? 2 : 1));
    Kernels::launch(job, scratch.get(), stream, call);
    if (checks.finite) {
      check_finite<xpu>(read.operand.origin, kRank, widened(index_map.shape),
                        widened(shape_of(read.stride)), kSizeOf<V>, kExponentBits<V>, stream, call);
    }
  });
}

/// The sums of scattered values, from 0s.
template <class xpu, int N, class AnyIndexMap, class E>
class ScatteredSums : public TensorProducer<xpu, N, compute_t<ValueOf<E>>> {
 public:
  ScatteredSums(const Shape<N>& result, AnyIndexMap index_map, E values)
      : ScatteredSums::TensorProducer(result),
        index_map_(std::move(index_map)),
        values_(std::move(values)) {}

  bool accepts(const Producer::Target& /*target*/) const override { return true; }

  void produce(const Producer::Target& target, const Call& call) const override {
    const auto sums = this->view_of(target);
    scatter(sums, index_map_, values_, true, target.scale, call, [&] {
      if (target.accumulate) return;
      Evaluator<xpu>::store(sums, in_lanes<compute_t<ValueOf<E>>>(0), call);
    });
  }

 private:
  AnyIndexMap index_map_;
  E values_;
};

/// The gradient of a gather from `shape`. The values are floating, and of the index map's shape.
template <int N, class Checked, class E>
auto scattered_sums(const Shape<N>& shape, IndexMap<Checked> index_map, E values) {
  using Device = CommonDevice<Checked, E>;
  using xpu = DeviceOrCpu<Device>;
  const StreamRef stream = values.template first_stream<xpu>();
  return produced<Device, ValueOf<E>>(std::make_shared<ScatteredSums<xpu, N, IndexMap<Checked>, E>>(
                                          shape, std::move(index_map), std::move(values)),
                                      stream);
}

/// An expression of a floating type: its own, or else `float`.
template <Expression E>
auto floating_expr(E&& source, const Call& call) {
  if constexpr (kFloating<ValueOf<E>>) {
    return checked_expr(std::forward<E>(source), call);
  } else {
    return checked_expr(cast<float>(std::forward<E>(source)), call);
  }
}

}  // namespace gnomon::detail
