#pragma once

#include <gnomon/runtime/gpu_handles.hpp>

#if defined(__CUDACC__)
#include <mutex>
#include <utility>
#include <vector>

namespace gnomon::detail {

/// Lends an idle stream, for an errand that must not be captured or queue behind a kernel. The
/// stream is never destroyed. Its device is current meanwhile.
class SideStream {
 public:
  __attribute__((noinline, cold)) SideStream(int device, const Call& call)
      : guard_(device, call), stream_(take_idle(device)) {
    if (stream_.native == nullptr) stream_.native = make_stream(call).release();
  }

  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;
  __attribute__((noinline, cold)) ~SideStream() {
    const std::lock_guard lock(mutex_);
    idle().push_back(stream_);
  }

  StreamRef get() const { return stream_; }
  cudaStream_t native() const { return stream_.native; }

  void wait(const Call& call) const {
    check_cuda(cudaStreamSynchronize(native()), "work queued before this wait failed", call);
  }

 private:
  GNOMON_DETAIL_SHARED static std::vector<StreamRef>& idle() {
    static auto* const streams = new std::vector<StreamRef>;
    return *streams;
  }

  static StreamRef take_idle(int device) {
    const std::lock_guard lock(mutex_);
    for (StreamRef& stream : idle()) {
      if (stream.device != device) continue;
      const StreamRef taken = std::exchange(stream, idle().back());
      idle().pop_back();
      return taken;
    }
    return {nullptr, device};
  }

  GNOMON_DETAIL_SHARED static inline std::mutex mutex_;
  DeviceGuard guard_;
  StreamRef stream_;
};

}  // namespace gnomon::detail
#endif
