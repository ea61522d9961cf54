#pragma once

#include <gnomon/runtime/environment.hpp>
#include <gnomon/runtime/gpu_memory.hpp>
#include <gnomon/runtime/interrupts.hpp>

#if defined(__CUDACC__)
namespace gnomon::detail {

/// Waits for an event or a stream. An interrupt ends the wait, and the work goes on.
template <class Query, class Wait>
void wait_interruptibly(const Query& query, const Wait& wait, const Call& call) {
  refuse_during_capture(call);
  constexpr const char* kWhat = "work queued before this wait failed";
  if (!can_be_interrupted()) return check_cuda(wait(), kWhat, call);
  // No signal ends a blocking CUDA call.
  const std::int64_t patient_from = steady_nanoseconds() + 2'000'000;
  cudaError_t status = query();
  for (; is_pending(status); status = query()) {
    deliver_interrupt(call);
    if (steady_nanoseconds() > patient_from) nap(50);
  }
  check_cuda(status, kWhat, call);
  deliver_interrupt(call);
}

/// Every function but `resolved` takes a stream whose device is known.
template <>
struct Runtime<gpu> : GpuMemory {
  static StreamRef resolved(StreamRef stream, const Call& call) {
    if (stream.native == cudaStreamLegacy) stream.native = nullptr;
    if (stream.device >= 0) return stream;
    // CUDA tells nothing about a stream that it is capturing.
    if (const Recording* recording = this_thread.recording;
        recording != nullptr && stream.native != nullptr &&
        stream.native == recording->captured_native) {
      return recording->first_stream;
    }
#if CUDART_VERSION >= 12080
    if (stream.native != nullptr && stream.native != cudaStreamPerThread) {
      check_cuda(cudaStreamGetDevice(stream.native, &stream.device), "cudaStreamGetDevice", call);
      return stream;
    }
#endif
    return {stream.native, device_or_current(-1, call)};
  }

  static StreamRef create_stream(int device, const std::shared_ptr<void>& owner, const Call& call) {
    device = device_or_current(device, call);
    const DeviceGuard guard(device, call);
    GpuDevice& card = GpuDevice::get(device, call);
    auto stream = make_stream(call);
    card.add_stream(stream.get(), owner);
    return {stream.release(), device};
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

  __attribute__((cold)) static std::string name_of_card(StreamRef stream, const Call& call) {
    cudaDeviceProp card{};
    check_cuda(cudaGetDeviceProperties(&card, stream.device), "cudaGetDeviceProperties", call);
    return text_of("gpu: ", +card.name, ", sm_", card.major, card.minor, ", ",
                   card.multiProcessorCount, " multiprocessors");
  }

  static void wait(StreamRef stream, const Call& call) {
    const DeviceGuard guard(stream.device, call);
    const index_t mark = LaunchJournal::get().mark();
    wait_interruptibly([&] { return cudaStreamQuery(native_of(stream)); },
                       [&] { return cudaStreamSynchronize(native_of(stream)); }, call);
    after_wait(stream, mark, call);
  }

  /// A wait has covered the stream's launches up to the journal's `mark`.
  static void after_wait(StreamRef stream, index_t mark, const Call& call) {
    LaunchJournal::get().settle(stream, false, mark);
    if (RunningProfiles::any()) RunningProfiles::collect(false);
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
    if (Recording* const recording = this_thread.recording) {
      // A replay is ordered with every stream that its capture has met.
      recording->check_device(true, call);
      if (recording->enter(first, call) == recording->enter(then, call)) return;
    }
    const DeviceGuard on_first(first.device, call);
    const EventHandle event = make_event(cudaEventDisableTiming, call);
    record_event(event.get(), native_of(first), call);
    const DeviceGuard on_then(then.device, call);
    check_cuda(cudaStreamWaitEvent(native_of(then), event.get(), 0), "cudaStreamWaitEvent", call);
  }

  static void queue_copy(void* to, const void* from, index_t bytes, StreamRef stream,
                         const Call& call) {
    refuse_during_capture(call);
    deliver_interrupt(call);
    if (bytes == 0) return;
    const DeviceGuard guard(stream.device, call);
    check_cuda(cudaMemcpyAsync(to, from, static_cast<std::size_t>(bytes), cudaMemcpyDefault,
                               native_of(stream)),
               "cudaMemcpyAsync", call);
  }

  /// To or from the host, whose memory is not in use any more when this returns or throws.
  static void copy_and_wait(void* to, const void* from, index_t bytes, StreamRef stream,
                            const Call& call) {
    if (can_be_interrupted()) wait(stream, call);
    const InsideAssignment holds_interrupts;
    queue_copy(to, from, bytes, stream, call);
    wait(stream, call);
  }

  /// Runs on the stream of `to`.
  static void copy_between_devices(void* to, StreamRef to_stream, const void* from,
                                   StreamRef from_stream, index_t bytes, const Call& call) {
    refuse_during_capture(call);
    deliver_interrupt(call);
    if (bytes == 0) return;
    order(from_stream, to_stream, call);
    const DeviceGuard guard(to_stream.device, call);
    check_cuda(cudaMemcpyPeerAsync(to, to_stream.device, from, from_stream.device,
                                   static_cast<std::size_t>(bytes), native_of(to_stream)),
               "cudaMemcpyPeerAsync", call);
    order(to_stream, from_stream, call);
  }
};

}  // namespace gnomon::detail
#endif
