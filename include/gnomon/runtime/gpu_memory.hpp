#pragma once

#include <gnomon/runtime/device_wait.hpp>
#include <gnomon/runtime/gpu_device.hpp>

#if defined(__CUDACC__)
namespace gnomon::detail {

/// The part of `Runtime<gpu>` that allocates.
struct GpuMemory {
  __attribute__((noinline)) static Memory allocate(index_t bytes, StreamRef stream,
                                                   const Call& call) {
    if (bytes == 0) return {};
    const DeviceGuard guard(stream.device, call);
    GpuDevice& card = GpuDevice::get(stream.device, call);
    const auto release = card.pool() != nullptr ? release_to_pool : release_to_driver;
    return booked({release, stream, bytes, &card.ledger}, call, [&] {
      if (void* memory = try_to_allocate(bytes, card.pool(), stream, call)) return memory;
      release_cache(stream.device, call);
      if (void* memory = try_to_allocate(bytes, card.pool(), stream, call)) return memory;
      std::size_t free = 0;
      std::size_t total = 0;
      check_cuda(cudaMemGetInfo(&free, &total), "cudaMemGetInfo", call);
      call.fail<OutOfMemory>(bytes, " bytes were asked of device ", stream.device, ", where ",
                             card.ledger.stats().in_use - bytes, " are held and ", free, " of ",
                             total, " are free");
    });
  }

  __attribute__((noinline)) static Memory scratch(index_t bytes, StreamRef stream,
                                                  const Call& call) {
    if (const auto hook = scratch_hook<gpu>.load()) return hook(bytes, stream, call);
    return allocate(bytes, stream, call);
  }

  static Memory allocate_pinned(index_t bytes, StreamRef /*stream*/, const Call& call) {
    return booked({release_pinned, {}, bytes, &host_ledger}, call,
                  [&] { return lock_host_memory(static_cast<std::size_t>(bytes), call); });
  }

  static MemoryStats memory_stats(int device, const Call& call) {
    const GpuDevice& card = GpuDevice::get(device_or_current(device, call), call);
    MemoryStats stats = card.ledger.stats();
    if (card.pool() == nullptr) return stats;
    std::uint64_t reserved = 0;
    check_cuda(cudaMemPoolGetAttribute(card.pool(), cudaMemPoolAttrReservedMemCurrent, &reserved),
               "cudaMemPoolGetAttribute", call);
    stats.cached = greater<index_t>(static_cast<index_t>(reserved) - stats.in_use, 0);
    return stats;
  }

  static void set_memory_limit(index_t bytes, int device, const Call& call) {
    GpuDevice::get(device_or_current(device, call), call).set_memory_limit(bytes, call);
  }

  static void release_cache(int device, const Call& call) {
    device = device_or_current(device, call);
    const DeviceGuard guard(device, call);
    // A trim only sees the frees that have finished.
    if (!Turn::is_this_thread_capturing()) {
      check_cuda(wait_for_device(), "work queued before this call failed", call);
    }
    if (const cudaMemPool_t pool = GpuDevice::get(device, call).pool()) {
      check_cuda(cudaMemPoolTrimTo(pool, 0), "cudaMemPoolTrimTo", call);
    }
  }

 private:
  static void* try_to_allocate(index_t bytes, cudaMemPool_t pool, StreamRef stream,
                               const Call& call) {
    // A failure would empty CUDA's error slot of another error.
    check_cuda(cudaPeekAtLastError(), "an error from earlier than this allocation was pending",
               call);
    void* memory = nullptr;
    const auto size = static_cast<std::size_t>(bytes);
    const cudaError_t status = pool != nullptr
                                   ? cudaMallocFromPoolAsync(&memory, size, pool, native_of(stream))
                                   : cudaMalloc(&memory, size);
    if (status != cudaErrorMemoryAllocation) check_cuda(status, "allocating", call);
    check_cuda_quietly(status);
    return status == cudaSuccess ? memory : nullptr;
  }

  static void release_to_pool(void* memory, const Release& release) noexcept {
    const DeviceGuard guard(release.stream.device);
    check_cuda_quietly(cudaFreeAsync(memory, native_of(release.stream)));
  }

  static void release_to_driver(void* memory, const Release& release) noexcept {
    const DeviceGuard guard(release.stream.device);
    check_cuda_quietly(cudaStreamSynchronize(native_of(release.stream)));
    check_cuda_quietly(cudaFree(memory));
  }

  /// A copy on any device may still be using it.
  static void release_pinned(void* memory, const Release& /*release*/) noexcept {
    GpuDevice::for_each_ordinal([](int device) {
      const DeviceGuard guard(device);
      check_cuda_quietly(wait_for_device());
    });
    check_cuda_quietly(cudaFreeHost(memory));
  }
};

}  // namespace gnomon::detail
#endif
