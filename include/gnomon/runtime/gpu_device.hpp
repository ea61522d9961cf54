#pragma once

#include <gnomon/runtime/cuda_status.hpp>
#include <gnomon/runtime/index_check.hpp>
#include <gnomon/runtime/runtime.hpp>

#if defined(__CUDACC__)
#include <map>
#include <mutex>

namespace gnomon::detail {

/// Stream 0 means one of two streams, by a flag of each file, so the default is named.
inline cudaStream_t native_of(StreamRef stream) {
  return stream.native != nullptr ? stream.native : cudaStreamLegacy;
}

/// What the library keeps for one card. It is never destroyed, because CUDA calls after `main` are
/// undefined.
class GpuDevice {
 public:
  static GpuDevice& get(int ordinal, const Call& call) {
    static thread_local GpuDevice* last = nullptr;
    if (last != nullptr && last->ordinal_ == ordinal) return *last;
    static auto* const devices = new std::map<int, GpuDevice>;
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    last = &devices->try_emplace(ordinal, ordinal, call).first->second;
    return *last;
  }

  GpuDevice(int ordinal, const Call& call)
      : ordinal_(ordinal),
        multiprocessors_(attribute(cudaDevAttrMultiProcessorCount, call)),
        shared_bytes_(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, call)) {
    if (attribute(cudaDevAttrMemoryPoolsSupported, call) == 0) return;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = ordinal;
    check_cuda(cudaMemPoolCreate(&pool_, &properties), "cudaMemPoolCreate", call);
    // Otherwise each wait gives the unused memory back to the driver.
    std::uint64_t keep_all = ~std::uint64_t{0};
    check_cuda(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &keep_all),
               "cudaMemPoolSetAttribute", call);
  }

  int multiprocessors() const { return multiprocessors_; }
  /// The most that a block can have.
  int shared_bytes() const { return shared_bytes_; }
  /// Null where the card has no pools.
  cudaMemPool_t pool() const { return pool_; }

  /// The stream's slot, made at first use. This device must be current.
  FaultSlot fault_slot(StreamRef stream, const Call& call) {
    const std::lock_guard lock(mutex_);
    FaultSlot& slot = streams_[stream.native].faults;
    if (slot.record == nullptr) {
      void* record = nullptr;
      check_cuda(cudaHostAlloc(&record, sizeof(IndexFault), cudaHostAllocMapped), "cudaHostAlloc",
                 call);
      slot.record = new (record) IndexFault;
    }
    if (slot.claim == nullptr) {
      void* claim = nullptr;
      check_cuda(cudaMalloc(&claim, sizeof(unsigned)), "cudaMalloc", call);
      const cudaError_t status = cudaMemsetAsync(claim, 0, sizeof(unsigned), native_of(stream));
      if (status != cudaSuccess) check_cuda_quietly(cudaFree(claim));
      check_cuda(status, "cudaMemsetAsync", call);
      slot.claim = static_cast<unsigned*>(claim);
    }
    return slot;
  }

  /// Throws the IndexError that a kernel on the stream has recorded, if any.
  void report_fault(StreamRef stream, const Call& call) {
    const std::lock_guard lock(mutex_);
    const auto found = streams_.find(stream.native);
    if (found == streams_.end()) return;
    const FaultSlot slot = found->second.faults;
    if (slot.claim == nullptr || !slot.record->is_ready()) return;
    const IndexFault fault = *slot.record;
    *slot.record = IndexFault{};
    const DeviceGuard guard(ordinal_, call);
    check_cuda(cudaMemsetAsync(slot.claim, 0, sizeof(unsigned), native_of(stream)),
               "cudaMemsetAsync", call);
    fault.raise();
  }

  /// Remembers the owner of a stream that the library made, for containers made from its views.
  void add_stream(CUstream_st* native, std::weak_ptr<void> owner) {
    const std::lock_guard lock(mutex_);
    streams_[native].owner = std::move(owner);
  }

  std::shared_ptr<void> owner_of(CUstream_st* native) {
    const std::lock_guard lock(mutex_);
    const auto found = streams_.find(native);
    return found != streams_.end() ? found->second.owner.lock() : nullptr;
  }

  void destroy_stream(CUstream_st* native) noexcept {
    FaultSlot slot;
    {
      const std::lock_guard lock(mutex_);
      if (const auto entry = streams_.extract(native)) slot = entry.mapped().faults;
    }
    const DeviceGuard guard(ordinal_);
    if (slot.record != nullptr) {
      // Queued kernels may still write to the slot.
      check_cuda_quietly(cudaStreamSynchronize(native));
      check_cuda_quietly(cudaFreeHost(slot.record));
      check_cuda_quietly(cudaFree(slot.claim));
    }
    check_cuda_quietly(cudaStreamDestroy(native));
  }

 private:
  struct StreamState {
    std::weak_ptr<void> owner;
    FaultSlot faults;
  };

  int attribute(cudaDeviceAttr which, const Call& call) const {
    int value = 0;
    check_cuda(cudaDeviceGetAttribute(&value, which, ordinal_), "cudaDeviceGetAttribute", call);
    return value;
  }

  int ordinal_;
  int multiprocessors_;
  int shared_bytes_;
  cudaMemPool_t pool_ = nullptr;
  std::mutex mutex_;
  std::map<CUstream_st*, StreamState> streams_;
};

}  // namespace gnomon::detail
#endif
