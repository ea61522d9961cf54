#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>
#include <utility>

#include <gnomon/core/error.hpp>

// What may be watching the library's work: a profiler, an InterruptScope, a capture, tuning, or a
// check that the environment asks for. While nothing is, all of them together cost one branch.
namespace gnomon::detail {

/// How many things are watching, in all threads. The first stands for the environment, until it has
/// been read.
GNOMON_DETAIL_SHARED inline constinit std::atomic<int> watchers{1};

inline bool is_watched() {
  return __builtin_expect(watchers.load(std::memory_order_relaxed), 0) != 0;
}

/// Counts as a watcher while it lives.
class Watching {
 public:
  Watching() { ++watchers; }
  Watching(const Watching&) = delete;
  Watching& operator=(const Watching&) = delete;
  ~Watching() { --watchers; }
};

/// What GNOMON_SYNC and GNOMON_CHECK_FINITE ask for.
struct Checks {
  bool waits_after_launch = false;
  bool finite = false;
};

GNOMON_DETAIL_SHARED inline constinit Checks checks;

class Chooser;
class Interrupts;
class Recording;

/// A `Tape`, which must know when a value that it has saved is overwritten.
class WriteObserver {
 public:
  WriteObserver(const WriteObserver&) = delete;
  WriteObserver& operator=(const WriteObserver&) = delete;

  virtual void note_write(index_t address, SourceLocation caller) = 0;

 protected:
  WriteObserver() = default;
  ~WriteObserver() = default;
};

/// What a launch of the library's general kernels computes, for the profiler.
struct LaunchLabel {
  /// An operator that is made of several assignments.
  const char* name = nullptr;
  /// The assignment's type.
  const char* (*signature)() = nullptr;

  bool operator==(const LaunchLabel&) const = default;
};

struct ThreadState {
  /// Assignments under way. One can run others, for its operands.
  int depth = 0;
  int sync_scopes = 0;
  /// NoInterruptScopes. Other threads read it.
  std::atomic<int> holds{0};
  /// What this thread has to throw.
  Interrupts* interrupts = nullptr;
  /// What `stop_requested` asks: the launching thread's, also in the threads that help it.
  Interrupts* polled = nullptr;
  Recording* recording = nullptr;
  Chooser* chooser = nullptr;
  WriteObserver* tape = nullptr;
  /// What the next launch reads and writes, for the profiler.
  index_t coming_bytes = 0;
  LaunchLabel label;
  int number = 0;
};

GNOMON_DETAIL_SHARED inline thread_local constinit ThreadState this_thread;

inline void expect_bytes(index_t bytes) {
  this_thread.coming_bytes = greater(this_thread.coming_bytes, bytes);
}

/// Labels the launches while it lives.
class OperatorLabel {
 public:
  explicit OperatorLabel(const LaunchLabel& label)
      : outer_(std::exchange(this_thread.label, label)) {}
  explicit OperatorLabel(const char* name) : OperatorLabel(LaunchLabel{name}) {}
  OperatorLabel(const OperatorLabel&) = delete;
  OperatorLabel& operator=(const OperatorLabel&) = delete;
  ~OperatorLabel() { this_thread.label = outer_; }

 private:
  LaunchLabel outer_;
};

/// For all that writes a user's tensor. The address is that of any of its elements.
inline void note_write(index_t address, SourceLocation caller) {
  if (__builtin_expect(this_thread.tape != nullptr, 0))
    this_thread.tape->note_write(address, caller);
}

/// Makes what runs meanwhile part of one assignment.
class InsideAssignment {
 public:
  InsideAssignment() { ++this_thread.depth; }
  InsideAssignment(const InsideAssignment&) = delete;
  InsideAssignment& operator=(const InsideAssignment&) = delete;
  ~InsideAssignment() { --this_thread.depth; }
};

/// Counts from 1, in the order in which threads ask.
GNOMON_DETAIL_SHARED inline int thread_number() {
  static constinit std::atomic<int> threads{0};
  if (this_thread.number == 0) this_thread.number = ++threads;
  return this_thread.number;
}

inline std::int64_t steady_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return std::int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

inline void nap(long microseconds) {
  const timespec length{0, microseconds * 1000};
  nanosleep(&length, nullptr);
}

/// A launch's OP and the user's line.
struct LaunchSite {
  const char* (*name)() = nullptr;
  SourceLocation caller;

  bool operator==(const LaunchSite& other) const {
    return name == other.name && caller.line() == other.caller.line() &&
           caller.file_name() == other.caller.file_name();
  }
};

__attribute__((noinline, cold)) inline std::string text_of_site(const LaunchSite& site) {
  return text_of(text_of_line(site.caller), ": ", site.name != nullptr ? site.name() : "");
}

}  // namespace gnomon::detail
