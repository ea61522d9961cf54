#pragma once

#include <gnomon/core/config.hpp>

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

namespace gnomon::detail {

/// The sizes at which evaluators change their form. Tests lower them to reach every form.
struct Thresholds {
  /// CPU: elements times the cost of one in `double`, from which threads pay for their wake-up.
  index_t parallel_work = index_t{1} << 17;
  /// CPU: elements in one piece of a map.
  index_t map_section = index_t{1} << 14;
  /// CPU: elements in one piece of a split reduction; a second pass finds them in L2.
  index_t reduce_section = index_t{1} << 16;
  /// CPU: bytes of a destination from which stores bypass the cache; 0 asks the system.
  index_t streaming_bytes = 0;
  /// CPU: multiplications for each thread from which a matrix product goes to BLAS.
  double blas_work = 0x1p34;
  /// Bytes of scratch memory for one section of an operator that works in sections.
  index_t section_bytes = index_t{32} << 20;
  /// GPU: elements that one launch of a map indexes with 32 bits.
  index_t map_launch = index_t{1} << 30;
  /// GPU: elements of one result from which several blocks may share it.
  index_t split_from = index_t{1} << 14;
  /// GPU: the number of short reductions from which each is left to one thread.
  index_t short_columns = index_t{1} << 12;
  /// GPU: likewise for those that the thread reads straight from memory.
  index_t records = index_t{1} << 12;
  /// GPU: the most shared memory that a block's rows may take, below the card's own limit.
  index_t staged_bytes = index_t{1} << 20;
};

GNOMON_DETAIL_SHARED inline Thresholds thresholds;

inline index_t streaming_threshold() {
  static const index_t beyond_cache = [] {
    index_t cache = 0;
#if defined(_SC_LEVEL3_CACHE_SIZE)
    cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
#endif
    // Virtual machines report the whole socket's cache, of which they get a share.
    constexpr index_t kMost = index_t{32} << 20;
    return cache > 0 ? lesser(cache / 4 * 3, kMost) : kMost;
  }();
  return thresholds.streaming_bytes > 0 ? thresholds.streaming_bytes : beyond_cache;
}

/// What the calling thread has asked of the library so far.
struct Activity {
  index_t launches = 0;
  index_t allocations = 0;
};

GNOMON_DETAIL_SHARED inline thread_local Activity activity;

}  // namespace gnomon::detail
