#pragma once

#include <gnomon/runtime/environment.hpp>
#include <gnomon/runtime/index_check.hpp>
#include <gnomon/runtime/interrupts.hpp>

namespace gnomon::detail {

/// Spans an assignment of any number of launches. An interrupt comes before it, and the CPU's
/// IndexError after it.
class WholeAssignment {
 public:
  explicit WholeAssignment(const Call& call) {
    if (is_watched()) begin_watched(call);
    ++this_thread.depth;
  }

  WholeAssignment(const WholeAssignment&) = delete;
  WholeAssignment& operator=(const WholeAssignment&) = delete;
  ~WholeAssignment() {
    if (--this_thread.depth > 0) return;
    // After another exception, these must not pass to a later assignment.
    HostFaults::of_this_thread().claim = 0;
    this_thread.coming_bytes = 0;
  }

  /// Throws, unless an enclosing assignment will.
  static void finish() {
    if (is_outermost()) HostFaults::of_this_thread().report();
  }

  static bool is_outermost() { return this_thread.depth == 1; }

 private:
  __attribute__((noinline)) static void begin_watched(const Call& call) {
    read_environment(call.caller);
    deliver_interrupt(call);
  }
};

}  // namespace gnomon::detail
