#pragma once

#include <gnomon/runtime/device_wait.hpp>
#include <gnomon/runtime/gpu_handles.hpp>
#include <gnomon/runtime/interrupts.hpp>

#if defined(__CUDACC__)
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <vector>

// CUDA cannot cancel a kernel, so each one looks at a word of device memory when it starts. A
// signal handler may not call CUDA, and the launching thread may be inside a call that blocks, so a
// thread of our own sets that word.
namespace gnomon::detail {

/// A StopFlag with the means to raise it. Kernels that outlive their scope still read the word, so
/// it is reused and never freed; each use has a ticket of its own.
class StopSwitch {
 public:
  __attribute__((noinline, cold)) StopSwitch(int device, const Call& call)
      : parts_(take_idle(device)) {
    try {
      make_missing_parts(call);
    } catch (...) {
      put_back();
      throw;
    }
    do {
      *parts_.ticket = ++tickets_;
    } while (*parts_.ticket == 0);
  }

  StopSwitch(const StopSwitch&) = delete;
  StopSwitch& operator=(const StopSwitch&) = delete;
  ~StopSwitch() { put_back(); }

  int device() const { return parts_.device; }
  StopFlag flag() const {
    StopFlag flag{parts_.word, *parts_.ticket};
    flag.seal = flag.due_seal();
    return flag;
  }

  /// A graph's switch obeys only the thread that replayed it last; null for one with no scope.
  void give_to(const QueuedWork* owner, const Call& call) {
    const std::lock_guard lock(state_mutex_);
    if (owner != owner_ && is_raised_) clear_word(call);
    owner_ = owner;
  }

  /// Raises it once the work before each event is done. A copy needs no free multiprocessor.
  __attribute__((noinline, cold)) void raise(const QueuedWork* owner,
                                             const std::vector<cudaEvent_t>& after,
                                             const Call& call) {
    const std::lock_guard lock(state_mutex_);
    if (owner != owner_) return;
    is_raised_ = true;
    const DeviceGuard guard(parts_.device, call);
    for (const cudaEvent_t event : after) {
      check_cuda(cudaStreamWaitEvent(parts_.stream, event, 0), "cudaStreamWaitEvent", call);
    }
    check_cuda(cudaMemcpyAsync(parts_.word, parts_.ticket, sizeof(unsigned), cudaMemcpyHostToDevice,
                               parts_.stream),
               "cudaMemcpyAsync", call);
    check_cuda(cudaStreamSynchronize(parts_.stream), "stopping the queued work", call);
  }

  void lower(const QueuedWork* owner, const Call& call) {
    const std::lock_guard lock(state_mutex_);
    if (owner == owner_) clear_word(call);
  }

 private:
  struct Parts {
    int device;
    cudaStream_t stream = nullptr;
    unsigned* ticket = nullptr;
    unsigned* word = nullptr;
  };

  GNOMON_DETAIL_SHARED static std::vector<Parts>& idle() {
    static auto* const parts = new std::vector<Parts>;
    return *parts;
  }

  __attribute__((noinline, cold)) static Parts take_idle(int device) {
    const std::lock_guard lock(mutex_);
    for (Parts& parts : idle()) {
      if (parts.device != device) continue;
      const Parts taken = std::exchange(parts, idle().back());
      idle().pop_back();
      return taken;
    }
    return {device};
  }

  __attribute__((noinline, cold)) void put_back() const {
    const std::lock_guard lock(mutex_);
    idle().push_back(parts_);
  }

  __attribute__((noinline, cold)) void clear_word(const Call& call) {
    const DeviceGuard guard(parts_.device, call);
    check_cuda(cudaMemsetAsync(parts_.word, 0, sizeof(unsigned), parts_.stream), "cudaMemsetAsync",
               call);
    check_cuda(cudaStreamSynchronize(parts_.stream), "cudaStreamSynchronize", call);
    is_raised_ = false;
  }

  __attribute__((noinline, cold)) void make_missing_parts(const Call& call) {
    const DeviceGuard guard(parts_.device, call);
    if (parts_.stream == nullptr) parts_.stream = make_stream(call).release();
    if (parts_.ticket == nullptr) {
      parts_.ticket = static_cast<unsigned*>(lock_host_memory(sizeof(unsigned), call));
    }
    if (parts_.word != nullptr) return;
    auto word = make_zero_word(parts_.stream, call);
    check_cuda(cudaStreamSynchronize(parts_.stream), "cudaStreamSynchronize", call);
    parts_.word = word.release();
  }

  GNOMON_DETAIL_SHARED static inline std::mutex mutex_;
  GNOMON_DETAIL_SHARED static inline std::atomic<unsigned> tickets_{0};
  Parts parts_;
  std::mutex state_mutex_;
  const QueuedWork* owner_ = nullptr;
  bool is_raised_ = false;
};

class QueuedGpuWork final : public QueuedWork {
 public:
  /// Null outside an InterruptScope.
  static QueuedGpuWork* of_this_thread(const Call& call) {
    Interrupts* const interrupts = this_thread.interrupts;
    if (interrupts == nullptr || this_thread.polled == nullptr) return nullptr;
    if (interrupts->queued == nullptr) {
      interrupts->queued = std::make_unique<QueuedGpuWork>(*interrupts, call);
    }
    return static_cast<QueuedGpuWork*>(interrupts->queued.get());
  }

  __attribute__((noinline, cold)) QueuedGpuWork(const Interrupts& interrupts, const Call& call)
      : interrupts_(interrupts) {
    const auto run = [](void* self) -> void* {
      static_cast<QueuedGpuWork*>(self)->watch();
      return nullptr;
    };
    if (const int error = pthread_create(&watcher_, nullptr, run, this); error != 0) {
      call.fail<Error>("the InterruptScope cannot start its thread: ", std::strerror(error));
    }
  }

  __attribute__((noinline, cold)) ~QueuedGpuWork() override {
    is_ending_ = true;
    if (getpid() == process_) pthread_join(watcher_, nullptr);
    if (is_stopping_) --LaunchJournal::get().stops_under_way;
    LaunchJournal::get().mark_unstoppable(thread_number());
  }

  /// The flag for this thread's kernels on a device.
  StopFlag flag_on(int device, const Call& call) {
    for (const auto& own : own_) {
      if (own->device() == device) return own->flag();
    }
    const auto made = std::make_shared<StopSwitch>(device, call);
    include(made, call);
    own_.push_back(made);
    return made->flag();
  }

  /// Makes a stop raise this switch too.
  void include(const std::shared_ptr<StopSwitch>& added, const Call& call) {
    const std::lock_guard lock(mutex_);
    added->give_to(this, call);
    if (is_stopping_) added->raise(this, protected_events(), call);
    if (std::find(switches_.begin(), switches_.end(), added) != switches_.end()) return;
    // A loop that captures graph after graph must not gather a switch for each.
    if (switches_.size() >= kMany) {
      const auto recent = switches_.end() - kMany / 2;
      const auto is_orphan = [](const auto& known) { return known.use_count() == 1; };
      switches_.erase(std::remove_if(switches_.begin(), recent, is_orphan), recent);
    }
    switches_.push_back(added);
  }

  /// Marks the end of the stream's work while the stream is known to live. Its device is current.
  void note_launch(StreamRef stream, const Call& call) {
    const std::lock_guard lock(mutex_);
    auto marks = std::find_if(marks_.begin(), marks_.end(),
                              [&](const Marks& known) { return known.stream == stream; });
    if (marks == marks_.end()) {
      if (marks_.size() >= kMany) std::erase_if(marks_, is_done);
      marks = marks_.insert(marks_.end(), {stream, make_event(cudaEventDisableTiming, call),
                                           make_event(cudaEventDisableTiming, call)});
    }
    record_event(marks->latest.get(), native_of(stream), call);
    marks->has_news = true;
  }

  bool protect() override {
    const std::lock_guard lock(mutex_);
    if (is_stopping_) return false;
    for (Marks& marks : marks_) {
      if (std::exchange(marks.has_news, false)) std::swap(marks.latest, marks.protected_end);
    }
    LaunchJournal::get().mark_unstoppable(thread_number());
    return true;
  }

  /// Under the lock, so that a scope that ends either sees the stop or prevents it.
  bool is_stopping() override {
    const std::lock_guard lock(mutex_);
    return is_stopping_;
  }

  __attribute__((noinline, cold)) std::string stop(const Call& call) override {
    const std::lock_guard lock(mutex_);
    begin_stopping();
    raise_all(call);
    // A wait for the whole device would spoil any capture of the host program's.
    for (const Marks& marks : marks_) {
      const DeviceGuard guard(marks.stream.device, call);
      check_cuda(cudaEventSynchronize(marks.end()), "work queued before the interrupt failed",
                 call);
    }
    return LaunchJournal::get().text(thread_number());
  }

  __attribute__((noinline, cold)) void resume(const Call& call) override {
    const std::lock_guard lock(mutex_);
    for (const auto& each : switches_) each->lower(this, call);
    is_stopping_ = false;
    --LaunchJournal::get().stops_under_way;
    LaunchJournal::get().mark_unstoppable(thread_number());
  }

 private:
  struct Marks {
    StreamRef stream;
    EventHandle latest;
    EventHandle protected_end;
    bool has_news = false;

    cudaEvent_t end() const { return (has_news ? latest : protected_end).get(); }
  };

  static constexpr int kMany = 64;

  static bool is_done(const Marks& marks) {
    const cudaError_t status = cudaEventQuery(marks.end());
    if (!is_pending(status)) check_cuda_quietly(status);
    return status == cudaSuccess;
  }

  __attribute__((noinline, cold)) std::vector<cudaEvent_t> protected_events() const {
    std::vector<cudaEvent_t> events;
    events.reserve(marks_.size());
    for (const Marks& marks : marks_) events.push_back(marks.protected_end.get());
    return events;
  }

  void raise_all(const Call& call) {
    for (const auto& each : switches_) each->raise(this, protected_events(), call);
  }

  void begin_stopping() {
    if (!is_stopping_.exchange(true)) ++LaunchJournal::get().stops_under_way;
  }

  __attribute__((noinline, cold)) void watch() {
    for (bool has_failed = false; !is_ending_; nap(1000)) {
      if (!interrupts_.wants_stop() || (is_stopping_ && !has_failed)) continue;
      const std::lock_guard lock(mutex_);
      if (!interrupts_.wants_stop()) continue;
      begin_stopping();
      try {
        raise_all({"stop", {}});
        has_failed = false;
      } catch (const Error&) {
        // It tries again, and so does `stop`, which can report.
        has_failed = true;
      }
    }
  }

  const Interrupts& interrupts_;
  /// Only the launching thread changes the lists, so it reads them without the lock.
  std::mutex mutex_;
  std::vector<std::shared_ptr<StopSwitch>> switches_;
  std::vector<std::shared_ptr<StopSwitch>> own_;
  std::vector<Marks> marks_;
  std::atomic<bool> is_stopping_{false};
  std::atomic<bool> is_ending_{false};
  pid_t process_ = getpid();
  pthread_t watcher_{};
};

}  // namespace gnomon::detail
#endif
