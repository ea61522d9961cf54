#pragma once

#include <gnomon/runtime/stream.hpp>

namespace gnomon::detail {

/// What a device has to do about memory that others have allocated.
template <class xpu>
struct Foreign : Runtime<xpu> {};

template <>
struct Foreign<cpu> {
  struct Guard {
    explicit Guard(int /*device*/, const Call& /*call*/ = {}) {}
  };

  static MemoryLedger& ledger(StreamRef /*stream*/, const Call& /*call*/) { return host_ledger; }
  static StreamRef stream_on(int /*device*/, StreamRef stream, const Call& /*call*/) {
    return stream;
  }
  static StreamRef stream_for(const void* /*memory*/, StreamRef stream, const Call& /*call*/) {
    return stream;
  }
  static void drain(StreamRef /*stream*/) noexcept {}
};

#if defined(__CUDACC__)
template <>
struct Foreign<gpu> {
  using Guard = DeviceGuard;

  static MemoryLedger& ledger(StreamRef stream, const Call& call) {
    return GpuDevice::get(stream.device, call).ledger;
  }

  /// A default stream becomes that of the device, and any other must be on it.
  static StreamRef stream_on(int device, StreamRef stream, const Call& call) {
    if (device < 0) call.fail<Error>("there is no device ", device);
    const DeviceGuard guard(device, call);
    stream = Runtime<gpu>::resolved(stream, call);
    if (stream.device != device) {
      call.fail<Error>("the memory is on device ", device, " and the stream on device ",
                       stream.device);
    }
    return stream;
  }

  /// Likewise for the device that CUDA says the memory is on.
  static StreamRef stream_for(const void* memory, StreamRef stream, const Call& call) {
    cudaPointerAttributes where{};
    check_cuda(cudaPointerGetAttributes(&where, memory), "cudaPointerGetAttributes", call);
    if (where.type == cudaMemoryTypeUnregistered) {
      call.fail<Error>("this is not device, managed or pinned memory; use to_gpu to copy it");
    }
    return where.type == cudaMemoryTypeDevice ? stream_on(where.device, stream, call) : stream;
  }

  /// Waits, in a destructor.
  static void drain(StreamRef stream) noexcept {
    const DeviceGuard guard(stream.device);
    check_cuda_quietly(cudaStreamSynchronize(native_of(stream)));
  }
};
#endif

}  // namespace gnomon::detail
