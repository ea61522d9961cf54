#pragma once

#include <memory>
#include <type_traits>

#include <gnomon/launch/cpu_threads.hpp>
#include <gnomon/launch/whole_assignment.hpp>
#include <gnomon/runtime/launch_choice.hpp>
#include <gnomon/runtime/recording.hpp>
#include <gnomon/runtime/settings.hpp>

// A CPU launch that is long, or that something watches. None of it depends on the kernel.
namespace gnomon::detail {

struct CpuWork {
  LaunchSite site;
  index_t count;
  int threads;
  void (*run)(const void* context, index_t begin, index_t end);
  const void* context;
  /// If not 0, threads take this many indices at a time, and not one equal share each.
  index_t grain = 0;

  template <class Body>
  static CpuWork of(const LaunchSite& site, index_t count, int threads, const Body& body) {
    const auto run = [](const void* erased, index_t begin, index_t end) {
      (*static_cast<const Body*>(erased))(begin, end);
    };
    return {site, count, threads, run, &body};
  }
};

/// As a base of an OP, says that it has `most_threads(args...)`, and is tuned by other means.
struct LimitsItsThreads {};

__attribute__((noinline)) inline void apply_choice(CpuWork& work, const char* (*signature)()) {
  const LaunchChoice choice =
      this_thread.chooser->choose({TunableLaunch::each_index, work.site, signature, work.count});
  if (choice.threads > 0) {
    work.threads =
        static_cast<int>(lesser<index_t>(lesser(choice.threads, cpu_threads()), work.count));
  }
  work.grain = choice.grain;
}

/// Lets `Map` poll the launching thread's interrupts, and keeps a launch inside it from throwing
/// them.
class Polling {
 public:
  explicit Polling(Interrupts* polled)
      : interrupts_(std::exchange(this_thread.interrupts, nullptr)),
        polled_(std::exchange(this_thread.polled, polled)) {}
  Polling(const Polling&) = delete;
  Polling& operator=(const Polling&) = delete;
  ~Polling() {
    this_thread.interrupts = interrupts_;
    this_thread.polled = polled_;
  }

 private:
  Interrupts* interrupts_;
  Interrupts* polled_;
};

/// Looks for a stop between pieces, which grow until they take some microseconds.
inline void run_until_stopped(const CpuWork& work, index_t begin, index_t end, index_t& piece) {
  while (true) {
    const index_t next = begin + lesser(piece, end - begin);
    const std::int64_t start = next < end ? steady_nanoseconds() : 0;
    work.run(work.context, begin, next);
    if (next == end || stop_requested()) return;
    if (steady_nanoseconds() - start < 20'000) piece *= 4;
    begin = next;
  }
}

/// One thread's part of the work. `taken` counts the indices that threads have claimed by grains.
inline void run_share(const CpuWork& work, index_t begin, index_t end, bool polls,
                      std::atomic<index_t>& taken) {
  index_t piece = 1;
  do {
    if (work.grain > 0) {
      begin = taken.fetch_add(work.grain, std::memory_order_relaxed);
      if (begin >= work.count || (polls && stop_requested())) return;
      end = lesser(begin + work.grain, work.count);
    }
    polls ? run_until_stopped(work, begin, end, piece) : work.run(work.context, begin, end);
  } while (work.grain > 0);
}

__attribute__((noinline)) inline void run_on_cpu(const CpuWork& work) {
  ++activity.launches;
  const index_t bytes = std::exchange(this_thread.coming_bytes, 0);
  Interrupts* const polled = this_thread.polled;
  Interrupts* const own = polled != nullptr ? this_thread.interrupts : nullptr;
  if (own != nullptr) own->stopped_a_loop = false;
  const std::int64_t start = RunningProfiles::any() ? steady_nanoseconds() : 0;
  std::atomic<index_t> taken{0};
  for_each_share(work.count, work.threads, [&](index_t begin, index_t end) {
    if (polled == nullptr) return run_share(work, begin, end, false, taken);
    const Polling polling(polled);
    run_share(work, begin, end, true, taken);
  });
  if (start != 0) {
    RunningProfiles::add({work.site, bytes, -1, static_cast<std::uintptr_t>(thread_number()), start,
                          steady_nanoseconds() - start});
  }
  if (own != nullptr && own->stopped_a_loop) own->deliver({"Launch", work.site.caller}, &work.site);
}

/// A tensor that owns its memory. A type of the user's may have a `View` too.
template <class T>
concept PassedAsView = T::is_gnomon_expression && requires { typename T::View; };

/// What a recorded launch holds in place of an argument. A type that points into its caller's stack
/// names one, as `gnomon_kept`, that converts back to it.
template <class T>
struct KeptFor {
  using type = std::decay_t<T>;
};

template <class T>
  requires requires { typename std::decay_t<T>::gnomon_kept; }
struct KeptFor<T> {
  using type = typename std::decay_t<T>::gnomon_kept;
};

template <class T>
  requires PassedAsView<std::decay_t<T>>
struct KeptFor<T> {
  using type = typename std::decay_t<T>::View;
};

template <class T>
using Kept = typename KeptFor<T>::type;

/// What a recorded launch passes: the first type again if it can, so that `Map` is compiled once.
template <class T>
using Repeated =
    std::conditional_t<PassedAsView<std::decay_t<T>> || std::is_array_v<T> || std::is_function_v<T>,
                       Kept<T>, T>;

/// A `Map` that changes an argument would change the copy.
template <class OP, class... Args>
concept CanRepeat = (std::is_constructible_v<Kept<Args>, Args&> && ...) &&
                    requires(index_t i, const Repeated<Args>&... kept) { OP::Map(i, kept...); };

/// The bytes of the tensors among a launch's arguments.
template <class... Args>
index_t bytes_of_tensors(const Args&... args) {
  [[maybe_unused]] const auto bytes_of = []<class T>(const T& argument) -> index_t {
    if constexpr (requires {
                    typename T::device_type;
                    argument.data();
                  }) {
      return argument.size() * kSizeOf<typename T::value_type>;
    } else {
      return 0;
    }
  };
  return (index_t{0} + ... + bytes_of(args));
}

}  // namespace gnomon::detail
