#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <string>

#include <gnomon/runtime/interrupt_scope.hpp>
#include <gnomon/tune/trial_chooser.hpp>

namespace gnomon::detail {

/// Has the signals for a search, and sets the thread's own InterruptScopes aside. They throw their
/// events after it, as if no launch had come in between.
class SearchInterrupts {
 public:
  SearchInterrupts() = default;
  SearchInterrupts(const SearchInterrupts&) = delete;
  SearchInterrupts& operator=(const SearchInterrupts&) = delete;
  ~SearchInterrupts() {
    this_thread.interrupts = outer_;
    this_thread.polled = outer_polled_;
  }

  /// Any thread may ask.
  bool has_signal() const { return SignalWatch::requests() != requests_before_; }

  double outer_deadline() const {
    if (outer_ == nullptr) return kInfinity<double>;
    return 1e-9 * static_cast<double>(static_cast<ScopedInterrupts*>(outer_)->earliest_deadline());
  }

 private:
  unsigned requests_before_ = SignalWatch::requests();
  SignalWatch signals_;
  Interrupts* outer_ = std::exchange(this_thread.interrupts, nullptr);
  Interrupts* outer_polled_ = std::exchange(this_thread.polled, nullptr);
};

/// One run of the work, which a deadline or any signal stops. Nothing is left queued after it.
class LimitedRun {
 public:
  void run(const std::function<void()>& work, double limit, const SavedTensors& tensors,
           TrialChooser& chooser, const SearchInterrupts& interrupts, const Call& call) {
    const double start = steady_seconds();
    {
      const InterruptScope scope{std::chrono::duration<double>(limit)};
      scoped_interrupts()->stops_at_any_signal = true;
      // The scope does not see a signal from before it.
      was_stopped = interrupts.has_signal();
      absorb([&] {
        if (was_stopped) return;
        const ChooserScope choosing(&chooser);
        seconds = tensors.device().time(work, tensors.stream(), call);
      });
      // Work that throws may leave launches queued, and a bad index or an interrupt to report.
      constexpr int kMostReports = 4;
      for (int reports = 0; reports < kMostReports && !absorb([&] { tensors.wait(); });) ++reports;
      elapsed = steady_seconds() - start;
    }
    absorb([&] { deliver_interrupt(call); });
    // The work may have caught the interrupt itself.
    was_stopped |= elapsed > limit || interrupts.has_signal();
    if (chooser.saw_other_stream) seconds = elapsed;
  }

  double seconds = 0;
  /// On the host's clock.
  double elapsed = 0;
  bool was_stopped = false;
  /// The first exception other than an interrupt, or the one that says the context is lost.
  std::exception_ptr failure;
  std::string message;
  bool is_fatal = false;

 private:
  template <class Step>
  bool absorb(const Step& step) {
    try {
      step();
      return true;
    } catch (const Interrupted&) {
      was_stopped = true;
    } catch (const CudaError& error) {
      note_failure(error.what(), !error.recoverable());
    } catch (const std::exception& error) {
      note_failure(error.what(), false);
    } catch (...) {
      note_failure("an exception of unknown type", false);
    }
    return false;
  }

  void note_failure(const char* what, bool fatal) {
    if (failure && (is_fatal || !fatal)) return;
    failure = std::current_exception();
    message = what;
    is_fatal = fatal;
  }
};

}  // namespace gnomon::detail
