#pragma once

#include <gnomon/eval/cpu_scatter.hpp>
#include <gnomon/eval/gpu_scatter.hpp>
#include <gnomon/expr/picking.hpp>

namespace gnomon::detail {

/// Checking is scalar work, and gathering its results into packs would take longer than it does.
template <class Index>
struct UncutSheet<Program<Store<IndexValue<Index>, index_t>>> {
  static constexpr bool replaces_tiles = true;

  static bool try_to_run(const Program<Store<IndexValue<Index>, index_t>>& program,
                         const CpuSheet& given) {
    const Index& index = item<0>(program.stores).child.index;
    const auto sheet = given.in_registers<serial::Unit<cpu, 1>, 1 + Index::slots>();
    for (index_t row = 0; row < sheet.rows; ++row) {
      const auto walks = sheet.row(row);
      for (index_t lane = 0; lane < sheet.lanes; ++lane) {
        *pointer_at<index_t>(walks[0].at(lane)) = index.get(sheet.full(walks, lane).after(1), 0);
      }
    }
    return true;
  }
};

inline void do_nothing() {}

/// Writes each value where `picking` would read it from `destination`, or adds `scale` times it.
/// `prepare` may write the destination first: by then nothing that is yet to be read lies there,
/// and no allocation is left to fail. The values must broadcast to the picking's shape.
template <class xpu, int N, class T, class Checked, class E, class Prepare = void (*)()>
void scatter(const Tensor<xpu, N, T>& destination, const Picking<Checked>& picking, const E& values,
             bool adds, double scale, const Call& call, Prepare prepare = do_nothing) {
  constexpr int kRank = Checked::rank;
  constexpr bool kOnGpu = std::is_same_v<xpu, gpu>;
  if (picking.shape.size() == 0) return prepare();
  const StreamRef stream = Runtime<xpu>::resolved(TensorAccess::stream(destination), call);
  const Slot<N> written = slot_of(destination, Role::destination);
  Extents to{};
  for (int axis = 0; axis < kRank; ++axis) {
    if (picking.source_axes[axis] >= 0) to[axis] = written.stride[picking.source_axes[axis]];
  }

  const Shape<kRank>& table_shape = picking.indices.extents;
  const Extents strides = ScatterJob::table_strides(kRank, widened(table_shape), to, kOnGpu);
  Shape<kRank> table_strides;
  for (int axis = 0; axis < kRank; ++axis) table_strides[axis] = strides[axis];
  const Memory table = Runtime<xpu>::scratch(table_shape.size() * kSizeOf<index_t>, stream, call);
  Evaluator<xpu>::store(Tensor<xpu, kRank, index_t>(static_cast<index_t*>(table.get()), table_shape,
                                                    table_strides, stream),
                        Builder<xpu, kRank, index_t, IndexValue<NodeOf<Checked>>>(
                            {{}, picking.indices.node}, table_shape)
                            .add_child(picking.indices, trailing_axes<kRank>(kRank))
                            .finish(),
                        call);

  using V = std::conditional_t<std::is_same_v<NodeOf<E>, Leaf<T>>, T, compute_t<T>>;
  const InMemory<xpu, E::rank, V> in_memory(values, stream, call, [&](const auto& view) {
    return !slot_of(view, Role::direct).operand.shares_range_with(written.operand);
  });
  Slot<kRank> read;
  read.take(slot_of(in_memory.view(), Role::direct));

  ScatterJob job{{written.operand.origin, read.operand.origin, address_of(table.get())},
                 destination.shape()[picking.axis],
                 written.stride[picking.axis],
                 written.operand.low,
                 written.operand.high,
                 adds,
                 scale};
  for (int axis = kRank - 1; axis >= 0; --axis) {
    job.add_axis(picking.shape[axis],
                 {to[axis], read.stride[axis], strides[axis] * kSizeOf<index_t>}, kOnGpu);
  }
  using Kernels = Scatter<xpu, T, V>;
  const Memory scratch = Runtime<xpu>::scratch(Kernels::scratch_bytes(job), stream, call);
  ordered_with<xpu>({&read.operand.stream, 1}, stream, call, [&] {
    prepare();
    expect_bytes(values.extents.size() * kSizeOf<V> + job.values() * kSizeOf<T> * (adds ? 2 : 1));
    Kernels::launch(job, scratch.get(), stream, call);
    if (checks.finite) {
      check_finite<xpu>(read.operand.origin, kRank, widened(picking.shape), widened(read.stride),
                        kSizeOf<V>, kExponentBits<V>, stream, call);
    }
  });
}

/// The sums of scattered values, from 0s.
template <class xpu, int N, class AnyPicking, class E>
class ScatteredSums : public TensorProducer<xpu, N, compute_t<ValueOf<E>>> {
 public:
  ScatteredSums(const Shape<N>& result, AnyPicking picking, E values)
      : ScatteredSums::TensorProducer(result),
        picking_(std::move(picking)),
        values_(std::move(values)) {}

  bool accepts(const Producer::Target& /*target*/) const override { return true; }

  void produce(const Producer::Target& target, const Call& call) const override {
    const auto sums = this->view_of(target);
    scatter(sums, picking_, values_, true, target.scale, call, [&] {
      if (target.accumulate) return;
      Evaluator<xpu>::store(sums, in_lanes<compute_t<ValueOf<E>>>(0), call);
    });
  }

 private:
  AnyPicking picking_;
  E values_;
};

/// The gradient of a gather from `shape`. The values are floating, and of the picking's shape.
template <int N, class Checked, class E>
auto scattered_sums(const Shape<N>& shape, Picking<Checked> picking, E values) {
  using Device = CommonDevice<Checked, E>;
  using xpu = DeviceOrCpu<Device>;
  const StreamRef stream = values.template first_stream<xpu>();
  return produced<Device, ValueOf<E>>(std::make_shared<ScatteredSums<xpu, N, Picking<Checked>, E>>(
                                          shape, std::move(picking), std::move(values)),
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
