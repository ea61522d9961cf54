#pragma once

#if defined(_OPENMP)
#include <omp.h>
#endif

#include <gnomon/gnomon.hpp>

namespace support {

/// The most threads of a CPU launch, whatever the machine has.
class ThreadCount {
 public:
  explicit ThreadCount(int threads) { set(threads); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { set(before_); }

 private:
  static void set([[maybe_unused]] int threads) {
#if defined(_OPENMP)
    omp_set_num_threads(threads);
#endif
  }

  int before_ = gnomon::detail::cpu_threads();
};

}  // namespace support
