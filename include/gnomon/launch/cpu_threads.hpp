#pragma once

#include <exception>

#include <gnomon/core/config.hpp>

#if defined(_OPENMP)
#include <omp.h>
#include <pthread.h>
#endif

namespace gnomon::detail {

/// The threads that a CPU launch may use.
GNOMON_DETAIL_SHARED inline int cpu_threads() {
#if defined(_OPENMP)
  // OpenMP's threads do not survive a fork, and the child would wait for them for ever.
  static bool forked = false;
  static const bool watching = pthread_atfork(nullptr, nullptr, [] { forked = true; }) == 0;
  return watching && !forked && omp_in_parallel() == 0 ? omp_get_max_threads() : 1;
#else
  return 1;
#endif
}

/// Where share `share` of `shares` equal ones begins.
inline index_t share_begin(index_t count, index_t share, index_t shares) {
  return count / shares * share + lesser(share, count % shares);
}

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

}  // namespace gnomon::detail
