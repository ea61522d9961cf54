#pragma once

#include <gnomon/runtime/host_graphs.hpp>
#include <gnomon/runtime/index_check.hpp>
#include <gnomon/runtime/runtime.hpp>

#if defined(__CUDACC__)
#include <map>
#include <mutex>
#include <vector>

namespace gnomon::detail {

/// What the library keeps for one card. It is never destroyed, because CUDA calls after `main` are
/// undefined.
class GpuDevice {
 public:
  GNOMON_DETAIL_SHARED static GpuDevice& get(int ordinal, const Call& call) {
    static thread_local GpuDevice* last = nullptr;
    if (last != nullptr && last->ordinal_ == ordinal) return *last;
    const std::lock_guard lock(devices_mutex_);
    last = &devices().try_emplace(ordinal, ordinal, call).first->second;
    return *last;
  }

  /// Of the cards that the library has used.
  template <class Each>
  static void for_each_ordinal(const Each& each) {
    for (int ordinal = -1; next_ordinal(ordinal);) each(ordinal);
  }

  /// For a call that any context serves, so that it makes none on an unused card. Below 0, the
  /// current device will have to do.
  static int any_in_use() {
    int ordinal = -1;
    if (next_ordinal(ordinal) && driver::thread_has_context()) return -1;
    return ordinal;
  }

  __attribute__((noinline, cold)) GpuDevice(int ordinal, const Call& call)
      : ordinal_(ordinal),
        multiprocessors_(attribute(cudaDevAttrMultiProcessorCount, call)),
        shared_bytes_(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, call)) {
    if (attribute(cudaDevAttrMemoryPoolsSupported, call) == 0) return;
    const DeviceGuard guard(ordinal, call);
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = ordinal;
    check_cuda(cudaMemPoolCreate(&pool_, &properties), "cudaMemPoolCreate", call);
    set_memory_limit(no_memory_limit, call);
  }

  void set_memory_limit(index_t bytes, const Call& call) {
    // By default each wait gives all unused memory back to the driver.
    auto kept = static_cast<std::uint64_t>(bytes);
    if (pool_ != nullptr) {
      const DeviceGuard guard(ordinal_, call);
      check_cuda(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept),
                 "cudaMemPoolSetAttribute", call);
    }
    ledger.set_limit(bytes);
  }

  MemoryLedger ledger;

  int multiprocessors() const { return multiprocessors_; }
  /// The most that a block can have.
  int shared_bytes() const { return shared_bytes_; }
  /// Null where the card has no pools.
  cudaMemPool_t pool() const { return pool_; }

  /// True once for each peer.
  bool meets_first(int peer) {
    const std::lock_guard lock(mutex_);
    for (const int known : peers_) {
      if (known == peer) return false;
    }
    peers_.push_back(peer);
    return true;
  }

  /// The stream's slot, made at first use. This device must be current.
  FaultSlot fault_slot(StreamRef stream, const Call& call) {
    const HostCapture capture = HostCapture::of(stream);
    // The slot goes with the stream.
    if (const auto owner = capture ? owner_of(stream.native) : nullptr) {
      HostGraphs::keep(capture, owner, call);
    }
    const std::lock_guard lock(mutex_);
    FaultSlot& slot = streams_[{stream.native, stream.thread}].faults;
    if (slot.record == nullptr) {
      slot.record = new (lock_host_memory(sizeof(IndexFault), call)) IndexFault;
    }
    if (slot.claim == nullptr) {
      outside_capture(stream, call, [&](cudaStream_t native) {
        slot.claim = make_zero_word(native, call).release();
      });
    }
    return slot;
  }

  /// Throws the IndexError that a kernel on the stream has recorded, if any.
  void report_fault(StreamRef stream, const Call& call) {
    const std::lock_guard lock(mutex_);
    const auto found = streams_.find({stream.native, stream.thread});
    if (found == streams_.end()) return;
    const FaultSlot slot = found->second.faults;
    if (slot.claim == nullptr || !slot.record->is_ready()) return;
    const IndexFault fault = *slot.record;
    *slot.record = IndexFault{};
    const DeviceGuard guard(ordinal_, call);
    outside_capture(stream, call, [&](cudaStream_t native) {
      check_cuda(cudaMemsetAsync(slot.claim, 0, sizeof(unsigned), native), "cudaMemsetAsync", call);
    });
    fault.raise();
  }

  /// Remembers the owner of a stream that the library made, for containers made from its views.
  void add_stream(CUstream_st* native, std::weak_ptr<void> owner) {
    const std::lock_guard lock(mutex_);
    streams_[{native, 0}].owner = std::move(owner);
  }

  std::shared_ptr<void> owner_of(CUstream_st* native) {
    const std::lock_guard lock(mutex_);
    const auto found = streams_.find({native, 0});
    return found != streams_.end() ? found->second.owner.lock() : nullptr;
  }

  __attribute__((noinline, cold)) void destroy_stream(CUstream_st* native) noexcept {
    FaultSlot slot;
    {
      const std::lock_guard lock(mutex_);
      if (const auto entry = streams_.extract({native, 0})) slot = entry.mapped().faults;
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

  GNOMON_DETAIL_SHARED static std::map<int, GpuDevice>& devices() {
    static auto* const all = new std::map<int, GpuDevice>;
    return *all;
  }

  static bool next_ordinal(int& ordinal) {
    const std::lock_guard lock(devices_mutex_);
    const auto next = devices().upper_bound(ordinal);
    if (next != devices().end()) ordinal = next->first;
    return next != devices().end();
  }

  int attribute(cudaDeviceAttr which, const Call& call) const {
    int value = 0;
    check_cuda(cudaDeviceGetAttribute(&value, which, ordinal_), "cudaDeviceGetAttribute", call);
    return value;
  }

  GNOMON_DETAIL_SHARED static inline std::mutex devices_mutex_;
  int ordinal_;
  int multiprocessors_;
  int shared_bytes_;
  cudaMemPool_t pool_ = nullptr;
  std::mutex mutex_;
  /// By `native` and `thread`.
  std::map<std::pair<CUstream_st*, int>, StreamState> streams_;
  std::vector<int> peers_;
};

}  // namespace gnomon::detail
#endif
