#pragma once

#include <gnomon/runtime/gpu_device.hpp>
#include <gnomon/runtime/settings.hpp>

#if defined(__CUDACC__)
namespace gnomon::detail {

/// Every function but `resolved` takes a stream whose device is known.
template <>
struct Runtime<gpu> {
  static StreamRef resolved(StreamRef stream, const Call& call) {
    if (stream.native == cudaStreamLegacy) stream.native = nullptr;
    if (stream.device >= 0) return stream;
#if CUDART_VERSION >= 12080
    if (stream.native != nullptr && stream.native != cudaStreamPerThread) {
      check_cuda(cudaStreamGetDevice(stream.native, &stream.device), "cudaStreamGetDevice", call);
      return stream;
    }
#endif
    check_cuda(cudaGetDevice(&stream.device), "no usable CUDA device", call);
    return stream;
  }

  static StreamRef create_stream(int device, const std::shared_ptr<void>& owner, const Call& call) {
    StreamRef stream = resolved({nullptr, device}, call);
    const DeviceGuard guard(stream.device, call);
    GpuDevice& card = GpuDevice::get(stream.device, call);
    check_cuda(cudaStreamCreateWithFlags(&stream.native, cudaStreamNonBlocking), "cudaStreamCreate",
               call);
    card.add_stream(stream.native, owner);
    return stream;
  }

  static void destroy_stream(StreamRef stream) noexcept {
    GpuDevice::get(stream.device, {}).destroy_stream(stream.native);
  }

  static std::shared_ptr<void> owner_of(StreamRef stream, const Call& call) {
    if (stream.native == nullptr) return nullptr;
    return GpuDevice::get(stream.device, call).owner_of(stream.native);
  }

  static const GpuDevice& card(StreamRef stream, const Call& call) {
    return GpuDevice::get(stream.device, call);
  }

  static void wait(StreamRef stream, const Call& call) {
    const DeviceGuard guard(stream.device, call);
    check_cuda(cudaStreamSynchronize(native_of(stream)), "work queued before this wait failed",
               call);
    check(stream, call);
  }

  static void check(StreamRef stream, const Call& call) {
    GpuDevice::get(stream.device, call).report_fault(stream, call);
    check_cuda(cudaPeekAtLastError(), "an earlier CUDA call failed", call);
  }

  static FaultSlot fault_slot(StreamRef stream, const Call& call) {
    const DeviceGuard guard(stream.device, call);
    return GpuDevice::get(stream.device, call).fault_slot(stream, call);
  }

  /// Work queued on `then` from now on starts after the work now queued on `first`.
  static void order(StreamRef first, StreamRef then, const Call& call) {
    if (first == then) return;
    const auto destroy = [](cudaEvent_t event) { check_cuda_quietly(cudaEventDestroy(event)); };
    const DeviceGuard recording(first.device, call);
    cudaEvent_t made = nullptr;
    check_cuda(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "cudaEventCreate", call);
    const std::unique_ptr<CUevent_st, decltype(destroy)> event(made, destroy);
    check_cuda(cudaEventRecord(made, native_of(first)), "cudaEventRecord", call);
    const DeviceGuard waiting(then.device, call);
    check_cuda(cudaStreamWaitEvent(native_of(then), made, 0), "cudaStreamWaitEvent", call);
  }

  static void copy_bytes(void* to, const void* from, index_t bytes, StreamRef stream,
                         const Call& call) {
    if (bytes == 0) return;
    const DeviceGuard guard(stream.device, call);
    check_cuda(cudaMemcpyAsync(to, from, static_cast<std::size_t>(bytes), cudaMemcpyDefault,
                               native_of(stream)),
               "cudaMemcpyAsync", call);
  }

  /// Runs on the stream of `to`.
  static void copy_between_devices(void* to, StreamRef to_stream, const void* from,
                                   StreamRef from_stream, index_t bytes, const Call& call) {
    if (bytes == 0) return;
    order(from_stream, to_stream, call);
    const DeviceGuard guard(to_stream.device, call);
    check_cuda(cudaMemcpyPeerAsync(to, to_stream.device, from, from_stream.device,
                                   static_cast<std::size_t>(bytes), native_of(to_stream)),
               "cudaMemcpyPeerAsync", call);
    order(to_stream, from_stream, call);
  }

  static Memory allocate(index_t bytes, StreamRef stream, const Call& call) {
    if (bytes == 0) return {};
    ++activity.allocations;
    const DeviceGuard guard(stream.device, call);
    const cudaMemPool_t pool = GpuDevice::get(stream.device, call).pool();
    void* memory = nullptr;
    const auto attempt = [&] {
      const auto size = static_cast<std::size_t>(bytes);
      const cudaError_t status =
          pool != nullptr ? cudaMallocFromPoolAsync(&memory, size, pool, native_of(stream))
                          : cudaMalloc(&memory, size);
      if (status != cudaErrorMemoryAllocation) check_cuda(status, "allocating", call);
      check_cuda_quietly(status);
      return status == cudaSuccess;
    };
    if (!attempt()) {
      // A trim only sees the frees that have finished.
      check_cuda(cudaDeviceSynchronize(), "work queued before this allocation failed", call);
      if (pool != nullptr) check_cuda(cudaMemPoolTrimTo(pool, 0), "cudaMemPoolTrimTo", call);
      if (!attempt()) raise_out_of_memory(bytes, stream.device, pool, call);
    }
    return {memory, Release{pool != nullptr ? release_to_pool : release_to_driver, stream, bytes}};
  }

  static Memory scratch(index_t bytes, StreamRef stream, const Call& call) {
    return allocate(bytes, stream, call);
  }

 private:
  static void release_to_pool(void* memory, const Release& release) noexcept {
    const DeviceGuard guard(release.stream.device);
    check_cuda_quietly(cudaFreeAsync(memory, native_of(release.stream)));
  }

  static void release_to_driver(void* memory, const Release& release) noexcept {
    const DeviceGuard guard(release.stream.device);
    check_cuda_quietly(cudaStreamSynchronize(native_of(release.stream)));
    check_cuda_quietly(cudaFree(memory));
  }

  [[noreturn]] static void raise_out_of_memory(index_t bytes, int device, cudaMemPool_t pool,
                                               const Call& call) {
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "cudaMemGetInfo", call);
    std::uint64_t held = total - free;
    if (pool != nullptr) {
      check_cuda(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &held),
                 "cudaMemPoolGetAttribute", call);
    }
    call.fail<OutOfMemory>(bytes, " bytes were asked of device ", device, ", where ", held,
                           " are held and ", free, " are free");
  }
};

}  // namespace gnomon::detail
#endif
