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

/// Lets the thread's tuner change the threads and the grain.
void apply_choice(CpuWork& work, const char* (*signature)());

void run_on_cpu(const CpuWork& work);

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

template <class T>
concept HasElements = requires(const T& argument) {
  typename T::device_type;
  argument.data();
};

/// The bytes of the tensors among a launch's arguments.
template <class... Args>
index_t bytes_of_tensors([[maybe_unused]] const Args&... args) {
  if constexpr (!(HasElements<Args> || ...)) {
    return 0;
  } else if constexpr (sizeof...(Args) == 1) {
    return ((args.size() * kSizeOf<typename Args::value_type>), ...);
  } else {
    return (bytes_of_tensors(args) + ...);
  }
}

}  // namespace gnomon::detail

#if !defined(GNOMON_COMPILED)
#include <gnomon/launch/cpu_shares.hpp>
#endif
