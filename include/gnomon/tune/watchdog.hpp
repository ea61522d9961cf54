#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include <gnomon/tune/limited_run.hpp>

namespace gnomon::detail {

/// A thread that speaks up while the searching one is stuck in a run that ignores a stop.
class Watchdog {
 public:
  /// `report` is called only during `watch`.
  Watchdog(const SearchInterrupts& interrupts, std::function<void()> report)
      : interrupts_(interrupts), report_(std::move(report)) {}
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() {
    {
      const std::lock_guard lock(mutex_);
      is_ending_ = true;
    }
    ended_.notify_one();
    thread_.join();
  }

  /// Calls `run`, which is told to stop after `limit` seconds. Returns whether it was reported, and
  /// passes on what `report` threw.
  template <class Run>
  bool watch(double limit, const Run& run) {
    set_alarm(true, steady_seconds() + limit + kGraceSeconds);
    try {
      run();
    } catch (...) {
      set_alarm(false, 0);
      throw;
    }
    set_alarm(false, 0);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return std::exchange(has_reported_, false);
  }

 private:
  static constexpr double kGraceSeconds = 0.5;

  void set_alarm(bool is_set, double at) {
    const std::lock_guard lock(mutex_);
    is_set_ = is_set;
    alarm_ = at;
  }

  void keep_watch() {
    constexpr double kSecondsBetweenReports = 1;
    std::unique_lock lock(mutex_);
    while (!ended_.wait_for(lock, std::chrono::milliseconds(50), [&] { return is_ending_; })) {
      if (!is_set_) continue;
      const double now = steady_seconds();
      if (interrupts_.has_signal() && !has_reported_) alarm_ = lesser(alarm_, now + kGraceSeconds);
      if (now < alarm_ || failure_) continue;
      has_reported_ = true;
      try {
        report_();
      } catch (...) {
        failure_ = std::current_exception();
      }
      alarm_ = steady_seconds() + kSecondsBetweenReports;
    }
  }

  const SearchInterrupts& interrupts_;
  std::function<void()> report_;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool is_ending_ = false;
  bool is_set_ = false;
  double alarm_ = 0;
  bool has_reported_ = false;
  std::exception_ptr failure_;
  std::thread thread_{[this] { keep_watch(); }};
};

}  // namespace gnomon::detail
