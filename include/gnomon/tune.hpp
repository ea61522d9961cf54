#pragma once

#include <concepts>

#include <gnomon/tune/search.hpp>

namespace gnomon {

/// Searches the launch shapes of the assignments and indexed kernels in `work()`. `tensors` lists
/// all that it writes, which are checked after each candidate and left as they were.
template <std::invocable Work>
TuneResult autotune(Work&& work, detail::TensorList tensors, const TuneOptions& options = {},
                    SourceLocation caller = SourceLocation::current()) {
  const auto run = [&](const TuneChoice& /*choice*/) { work(); };
  return detail::search(nullptr, run, tensors, options, {"autotune", caller});
}

/// Searches a space of your own, whose choices `work(choice)` carries out.
template <std::invocable<const TuneChoice&> Work>
TuneResult autotune(const TuneSpace& space, Work&& work, detail::TensorList tensors,
                    const TuneOptions& options = {},
                    SourceLocation caller = SourceLocation::current()) {
  const auto run = [&](const TuneChoice& choice) { work(choice); };
  return detail::search(&space, run, tensors, options, {"autotune", caller});
}

/// What the thread's TunedScope holds for the space and tensors like these, or else the default.
[[nodiscard]] inline TuneChoice tuned(const TuneSpace& space, detail::TensorList tensors,
                                      SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"tuned", caller};
  const detail::Tunable tunable = detail::tunable_of(space, tensors, call);
  detail::CachedChoices* const cached = detail::CachedChoices::of_this_thread();
  return cached != nullptr ? cached->choice_for(tunable) : tunable.default_choice();
}

}  // namespace gnomon
