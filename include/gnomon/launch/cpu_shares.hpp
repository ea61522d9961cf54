#pragma once

#include <exception>

#include <gnomon/launch/cpu_launch.hpp>
#include <gnomon/runtime/profile_log.hpp>

// Divides a CPU launch among the threads, which look for an interrupt as they go.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

/// Calls `body(begin, end)` on each thread's share of [0, count), and passes on an exception.
template <class Body>
void for_each_share(index_t count, [[maybe_unused]] int threads, const Body& body) {
#if defined(_OPENMP)
  if (threads > 1) {
    std::exception_ptr failure;
#pragma omp parallel for num_threads(threads) schedule(static, 1)
    for (int share = 0; share < threads; ++share) {
      try {
        body(share_begin(count, share, threads), share_begin(count, share + 1, threads));
      } catch (...) {
#pragma omp critical(gnomon_failure)
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  body(index_t{0}, count);
}

GNOMON_DETAIL_ENTRY void apply_choice(CpuWork& work, const char* (*signature)()) {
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

GNOMON_DETAIL_ENTRY void run_on_cpu(const CpuWork& work) {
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

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
