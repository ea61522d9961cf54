#pragma once

#include <gnomon/distributed/communicator.hpp>

namespace gnomon {

/// While one is alive, SIGINT, SIGTERM or SIGUSR1 on any rank makes all ranks throw Interrupted
/// from the same collective, before it writes anything. Launches and waits do not throw it.
class SharedInterruptScope {
 public:
  explicit SharedInterruptScope(Communicator& world,
                                SourceLocation caller = SourceLocation::current())
      : agreement_(world.agreement_) {
    if (agreement_.interrupts != nullptr) {
      detail::Call{"SharedInterruptScope", caller}.fail<Error>("this rank has one already");
    }
    agreement_.interrupts = &pending_;
  }

  /// It also interrupts once `limit`, a `std::chrono::duration`, has passed on any rank.
  template <class Duration>
    requires requires { typename Duration::period; }
  SharedInterruptScope(Communicator& world, Duration limit,
                       SourceLocation caller = SourceLocation::current())
      : SharedInterruptScope(world, caller) {
    pending_.deadline = detail::deadline_after(limit);
  }

  SharedInterruptScope(const SharedInterruptScope&) = delete;
  SharedInterruptScope& operator=(const SharedInterruptScope&) = delete;
  ~SharedInterruptScope() { agreement_.interrupts = nullptr; }

 private:
  detail::Agreement& agreement_;
  // Before the handlers, so that it misses none of their signals.
  detail::PendingInterrupts pending_;
  detail::SignalWatch signals_;
};

}  // namespace gnomon
