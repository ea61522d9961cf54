#pragma once

#include <utility>

#include <gnomon/runtime/index_check.hpp>
#include <gnomon/runtime/stream_ref.hpp>
#include <gnomon/runtime/watch.hpp>

// The hook for capture. While a thread has a Recording, its launches go there and do not run.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

class CapturedDraws;
struct Release;

/// A launch with copies of its arguments.
class RecordedLaunch {
 public:
  RecordedLaunch(const RecordedLaunch&) = delete;
  RecordedLaunch& operator=(const RecordedLaunch&) = delete;
  virtual ~RecordedLaunch() = default;

  virtual void repeat(StreamRef stream) = 0;

 protected:
  RecordedLaunch() = default;

 private:
  friend class Recording;

  index_t bytes_ = std::exchange(this_thread.coming_bytes, 0);
  LaunchLabel label_ = this_thread.label;
  RecordedLaunch* next_ = nullptr;
};

/// As it stands it only puts launches off, and their memory must outlive it.
class Recording {
 public:
  explicit Recording(bool on_gpu) : on_gpu_(on_gpu) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  virtual ~Recording() {
    while (first_ != nullptr) delete std::exchange(first_, first_->next_);
  }

  /// Takes ownership.
  void add(RecordedLaunch* launch) noexcept { *std::exchange(end_, &launch->next_) = launch; }

  void repeat_each(StreamRef stream) const {
    for (RecordedLaunch* launch = first_; launch != nullptr; launch = launch->next_) {
      this_thread.coming_bytes = launch->bytes_;
      const OperatorLabel label(launch->label_);
      launch->repeat(stream);
    }
  }

  /// Throws unless this records work for the device.
  void check_device(bool is_gpu, const Call& call) const {
    if (is_gpu == on_gpu_) return;
    call.fail<Error>(is_gpu ? "a Graph<cpu> cannot capture work on the gpu"
                            : "a Graph<gpu> cannot capture work on the cpu",
                     "; do it before or after the replay");
  }

  /// Notes that the recorded work belongs on `stream`. Returns the stream that CUDA captures, if
  /// any.
  virtual CUstream_st* enter(StreamRef /*stream*/, const Call& /*call*/) { return nullptr; }
  /// Takes over memory that the recorded launches may still use. False if it is to be freed now.
  virtual bool keep(void* /*memory*/, const Release& /*release*/) noexcept { return false; }

  /// The block has queued work that only CUDA knows of.
  bool has_foreign_work = false;
  /// The block has a NoInterruptScope.
  bool holds_interrupts = false;
  /// A Graph's record of the random numbers that its block draws.
  CapturedDraws* draws = nullptr;
  /// For the CPU's launches, which may be repeated by another thread.
  HostFaults faults;
  StopFlag stop_flag;
  /// What `Stream::native` gives meanwhile, and the stream that it stands for.
  CUstream_st* captured_native = nullptr;
  StreamRef first_stream;

 private:
  bool on_gpu_;
  RecordedLaunch* first_ = nullptr;
  RecordedLaunch** end_ = &first_;
};

/// Lets a library make what it cannot make while CUDA captures. The stream's device is current.
GNOMON_DETAIL_SHARED inline constinit std::atomic<void (*)(StreamRef, const Call&)> before_capture{
    nullptr};

/// Sends the thread's launches to a recording while it lives.
class RecordingScope {
 public:
  explicit RecordingScope(Recording& recording)
      : previous_(std::exchange(this_thread.recording, &recording)) {}
  RecordingScope(const RecordingScope&) = delete;
  RecordingScope& operator=(const RecordingScope&) = delete;
  ~RecordingScope() { this_thread.recording = previous_; }

 private:
  Watching watching_;
  Recording* previous_;
};

/// Nothing runs during a capture, so nothing can be waited for.
inline void refuse_during_capture(const Call& call) {
  if (this_thread.recording == nullptr) return;
  call.fail<Error>(
      "nothing can be waited for, read or copied between devices while a Graph is "
      "captured; do it before or after the replay");
}

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
