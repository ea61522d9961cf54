#pragma once

#include <gnomon/runtime/cuda_status.hpp>

#if defined(__CUDACC__)
#include <mutex>

namespace gnomon::detail {

/// A wait for a whole device would break a capture in another thread, so the two take turns.
class Turn {
 public:
  enum Kind { capture, device_wait };

  explicit Turn(Kind kind) : kind_(kind) {
    while (!try_to_begin()) nap(50);
    own_captures_ += kind == capture ? 1 : 0;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::lock_guard lock(mutex_);
    --under_way_[kind_];
    own_captures_ -= kind_ == capture ? 1 : 0;
  }

  static bool is_this_thread_capturing() { return own_captures_ > 0; }

 private:
  bool try_to_begin() const {
    const std::lock_guard lock(mutex_);
    if (under_way_[kind_ == capture ? device_wait : capture] > 0) return false;
    ++under_way_[kind_];
    return true;
  }

  GNOMON_DETAIL_SHARED static inline std::mutex mutex_;
  GNOMON_DETAIL_SHARED static inline int under_way_[2] = {};
  GNOMON_DETAIL_SHARED static inline thread_local int own_captures_ = 0;
  Kind kind_;
};

/// Waits for all work on the current device. The calling thread must not be capturing.
inline cudaError_t wait_for_device() {
  const Turn turn(Turn::device_wait);
  const index_t mark = LaunchJournal::get().mark();
  StreamRef any;
  cudaError_t status = cudaGetDevice(&any.device);
  if (status == cudaSuccess) status = cudaDeviceSynchronize();
  if (status == cudaSuccess) LaunchJournal::get().settle(any, true, mark);
  return status;
}

/// Whether a query found its work still queued, which is no failure.
inline bool is_pending(cudaError_t status) {
  if (status != cudaErrorNotReady) return false;
  if (cudaPeekAtLastError() == cudaErrorNotReady) forget_cuda_error();
  return true;
}

}  // namespace gnomon::detail
#endif
