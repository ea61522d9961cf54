#pragma once

#include <gnomon/distributed/exchange.hpp>
#include <gnomon/launch/gpu_launch.hpp>
#include <gnomon/linalg/handle_loan.hpp>

#if defined(__CUDACC__) && defined(GNOMON_USE_NCCL)
#include <nccl.h>

namespace gnomon::detail {

inline void check_nccl(ncclResult_t status, const char* what, const Call& call) {
  if (status == ncclSuccess) return;
  raise_library_failure(
      what,
      text_of(ncclGetErrorString(status),
              " (NCCL_DEBUG=WARN tells more, and GNOMON_NCCL=0 does without NCCL)"),
      false, call);
}

class NcclLink final : public DeviceLink {
 public:
  /// Every rank makes one, with its device current.
  NcclLink(const MpiWorld& world, int device, const Call& call)
      : rank_(world.rank()), device_(device) {
    ncclUniqueId id{};
    if (rank_ == 0) check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId", call);
    world.broadcast(&id, sizeof id, 0, call);
    check_nccl(ncclCommInitRank(&handle_, world.size(), id, rank_), "ncclCommInitRank", call);
  }

  /// Only a job that has failed already leaves it open.
  ~NcclLink() override {
    if (handle_ != nullptr) static_cast<void>(ncclCommAbort(handle_));
  }

  /// NCCL does not promise that a NaN wins a maximum, and has no integers of 16 bits.
  bool serves(const Exchange& exchange) const override {
    if (exchange.source.type == StoredType::i16 || exchange.source.type == StoredType::u16)
      return false;
    return exchange.op == ReduceOp::sum || exchange.op == ReduceOp::mean ||
           !is_floating(exchange.source.type);
  }

  void queue(const Exchange& exchange, const Intent& intent, Agreement& agreement) override {
    const Call& call = intent.call;
    const ByteView& source = exchange.source.view;
    if (source.size() == 0) return agreement.run(intent, [] {});
    check_earlier_work(call);
    const StreamRef stream = Runtime<gpu>::resolved(exchange.source.stream, call);
    const Memory staging =
        Runtime<gpu>::scratch(source.is_packed() ? 0 : source.bytes(), stream, call);
    const ByteView packed = staging ? source.packed_at(static_cast<char*>(staging.get())) : source;
    if (staging && exchange.sends_from(rank_)) {
      PackerOf<gpu>::launch_copy(packed, source, stream, call);
    }
    const bool gathers = exchange.kind == Exchange::all_gather;
    const Arguments arguments{handle_,
                              exchange.kind,
                              packed.data,
                              gathers ? exchange.result.view.data : packed.data,
                              static_cast<std::size_t>(source.size()),
                              type_of(exchange.source.type),
                              op_of(exchange.op),
                              exchange.root};
    agreement.run(intent, [&] {
      expect_bytes(exchange.result.view.bytes());
      launch_on_gpu({exchange.site(call.caller), stream, issue, &arguments, sizeof arguments});
    });
    if (staging && !gathers && exchange.writes_on(rank_)) {
      PackerOf<gpu>::launch_copy(source, packed, stream, call);
    }
  }

  void close(const Call& call) override {
    const DeviceGuard guard(device_, call);
    check_cuda(wait_for_device(), "work queued before the end failed", call);
    check_earlier_work(call);
    check_nccl(ncclCommDestroy(std::exchange(handle_, nullptr)), "ncclCommDestroy", call);
  }

 private:
  struct Arguments {
    ncclComm_t handle;
    Exchange::Kind kind;
    const void* from;
    void* to;
    std::size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
    int root;
  };

  static void issue(const LaunchRecord& launch) {
    const auto& [handle, kind, from, to, count, type, op, root] =
        *static_cast<const Arguments*>(launch.arguments);
    const Call call{launch.site.name(), launch.site.caller};
    const cudaStream_t stream = launch.native;
    if (kind == Exchange::all_reduce) {
      check_nccl(ncclAllReduce(from, to, count, type, op, handle, stream), "ncclAllReduce", call);
    } else if (kind == Exchange::broadcast) {
      check_nccl(ncclBroadcast(from, to, count, type, root, handle, stream), "ncclBroadcast", call);
    } else {
      check_nccl(ncclAllGather(from, to, count, type, handle, stream), "ncclAllGather", call);
    }
    CUDA_POST_KERNEL_CHECK(launch);
  }

  void check_earlier_work(const Call& call) const {
    ncclResult_t status = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(handle_, &status), "ncclCommGetAsyncError", call);
    check_nccl(status, "an earlier collective", call);
  }

  static bool is_floating(StoredType type) {
    return type == StoredType::f32 || type == StoredType::f64 || type == StoredType::f16 ||
           type == StoredType::bf16;
  }

  static ncclDataType_t type_of(StoredType type) {
    if (type == StoredType::f32) return ncclFloat32;
    if (type == StoredType::f64) return ncclFloat64;
    if (type == StoredType::f16) return ncclFloat16;
    if (type == StoredType::bf16) return ncclBfloat16;
    if (type == StoredType::i8) return ncclInt8;
    if (type == StoredType::i32) return ncclInt32;
    if (type == StoredType::u32) return ncclUint32;
    if (type == StoredType::u64) return ncclUint64;
    return type == StoredType::i64 ? ncclInt64 : ncclUint8;
  }

  static ncclRedOp_t op_of(ReduceOp op) {
    if (op == ReduceOp::sum) return ncclSum;
    if (op == ReduceOp::mean) return ncclAvg;
    return op == ReduceOp::max ? ncclMax : ncclMin;
  }

  ncclComm_t handle_ = nullptr;
  int rank_;
  int device_;
};

}  // namespace gnomon::detail
#endif
