#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include <gnomon/tune/joint_space.hpp>
#include <gnomon/tune/options.hpp>
#include <gnomon/tune/watchdog.hpp>

namespace gnomon::detail {

using TunedWork = std::function<void(const TuneChoice&)>;

inline double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[(values.size() - 1) / 2];
}

/// A moment on the steady clock, and what ends at it.
struct TimeLimit {
  double at;
  const char* name;

  TimeLimit or_sooner(const TimeLimit& other) const { return other.at < at ? other : *this; }
};

/// Checks and times one candidate after another, and leaves the tensors as they were after each.
class Trials {
 public:
  Trials(const TunedWork& work, SavedTensors& tensors, const TuneOptions& options,
         const SearchInterrupts& interrupts, std::function<void()> report_stuck, const Call& call)
      : chooser(tensors),
        work_(work),
        tensors_(tensors),
        options_(options),
        interrupts_(interrupts),
        call_(call),
        watchdog_(interrupts, std::move(report_stuck)) {}

  /// `best` is the best time so far. A failure of the default is the work's own, and is thrown.
  TuneCandidate judge(const Genes& genes, double best, TimeLimit outer) {
    const CacheEntries entries = entries_of(chooser.tunables, genes);
    chooser.choices.clear();
    for (const CacheEntry& entry : entries)
      chooser.choices.push_back(launch_choice_of(entry.choice));
    TuneCandidate candidate{joint_choice(entries)};
    const TimeLimit limit = outer.or_sooner(
        {steady_seconds() + options_.candidate_limit.count(), "the candidate's limit"});
    try {
      measure(candidate, best, limit);
    } catch (...) {
      restore_if_possible();
      throw;
    }
    tensors_.restore();
    return candidate;
  }

  TrialChooser chooser;

 private:
  /// A busy machine, or the loading of a kernel, can hold up any run for a while.
  static constexpr double kSlackSeconds = 0.25;

  void measure(TuneCandidate& candidate, double best, TimeLimit limit) {
    const bool is_default = chooser.discovers;
    const LimitedRun first = run(candidate, best, limit);
    chooser.discovers = false;
    if (first.failure && is_default) std::rethrow_exception(first.failure);
    if (candidate.outcome != TuneOutcome::measured) return;
    if (std::string problem = tensors_.check_result(options_.tolerance); !problem.empty()) {
      candidate.outcome = TuneOutcome::wrong;
      candidate.problem = "wrong: " + problem;
      return;
    }
    std::vector<double> times;
    while (std::ssize(times) < options_.runs && steady_seconds() + 2 * first.elapsed < limit.at) {
      tensors_.restore();
      TuneCandidate again{candidate.choice};
      const LimitedRun timed = run(again, best, limit);
      // The times so far still hold if it was the search that ended, and not this run that hung.
      const bool is_cut = interrupts_.has_signal() || steady_seconds() >= limit.at;
      if (again.outcome == TuneOutcome::stopped && is_cut &&
          timed.elapsed < 2 * first.elapsed + kSlackSeconds)
        break;
      if (again.outcome != TuneOutcome::measured) {
        candidate = again;
        return;
      }
      times.push_back(timed.seconds);
      if (times.size() >= 2 && *std::min_element(times.begin(), times.end()) > 2 * best) break;
    }
    candidate.seconds = times.empty() ? first.seconds : median_of(times);
  }

  /// Drops the candidate unless the run ends by itself.
  LimitedRun run(TuneCandidate& candidate, double best, TimeLimit limit) {
    const double start = steady_seconds();
    limit = limit.or_sooner(
        {start + options_.slow_factor * best + kSlackSeconds, "being far slower than the best"});
    const double seconds = limit.at - start;
    LimitedRun done;
    const bool was_stuck = watchdog_.watch(seconds, [&] {
      done.run([&] { work_(candidate.choice); }, seconds, tensors_, chooser, interrupts_, call_);
    });
    if (done.is_fatal) throw_fatal(done, candidate.choice);
    tensors_.check_in_place();
    if (done.failure) {
      candidate.outcome = TuneOutcome::failed;
      candidate.problem = "failed: " + done.message;
    } else if (done.was_stopped) {
      candidate.outcome = TuneOutcome::stopped;
      candidate.problem = text_of(was_stuck ? "ignored a stop" : "stopped", " for ",
                                  interrupts_.has_signal() ? "a signal" : limit.name, ", and ran ",
                                  text_of_seconds(done.elapsed));
    }
    return done;
  }

  [[noreturn]] void throw_fatal(const LimitedRun& done, const TuneChoice& choice) const {
    try {
      std::rethrow_exception(done.failure);
    } catch (const CudaError& error) {
      throw CudaError(text_of(call_.name, ": the context was lost while running ", choice.text(),
                              ": ", error.what()),
                      error.code(), false, call_.caller);
    }
  }

  void restore_if_possible() const {
    try {
      tensors_.restore();
    } catch (const CudaError& error) {
      // The exception under way says why the device is lost.
      if (error.recoverable()) throw;
    }
  }

  const TunedWork& work_;
  SavedTensors& tensors_;
  const TuneOptions& options_;
  const SearchInterrupts& interrupts_;
  Call call_;
  Watchdog watchdog_;
};

}  // namespace gnomon::detail
