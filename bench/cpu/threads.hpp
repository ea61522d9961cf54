#pragma once

#include "job.hpp"

#if defined(_OPENMP)
#include <omp.h>
#endif

namespace bench {

/// The first call must come before any `use_threads`.
inline int all_threads() {
#if defined(_OPENMP)
  static const int count = omp_get_max_threads();
  return count;
#else
  return 1;
#endif
}

/// gnomon and oneDNN take their number of threads from OpenMP.
inline void use_threads([[maybe_unused]] int count) {
#if defined(_OPENMP)
  omp_set_num_threads(count);
#endif
}

/// Calls `body(begin, end)` on each thread's share of [0, count). One thread skips OpenMP's cost.
template <class Body>
void in_shares(const Job& job, Index count, const Body& body) {
  if (job.threads == 1) return body(Index{0}, count);
#pragma omp parallel for num_threads(job.threads)
  for (int i = 0; i < job.threads; ++i) {
    body(count * i / job.threads, count * (i + 1) / job.threads);
  }
}

}  // namespace bench
