// The limit that memory sets: the faster of two copies.
#include <cstring>

#include "job.hpp"
#include "threads.hpp"

#if defined(__AVX__)
#include <immintrin.h>
#endif

namespace bench {

Run with_memcpy(const Job& job) {
  if (job.kind != Kind::copy) return {};
  return [job] {
    in_shares(job, job.size(), [&](Index begin, Index end) {
      std::memcpy(job.y + begin, job.x + begin, (end - begin) * sizeof(float));
    });
  };
}

/// A copy is always aligned, and of whole cache lines.
Run with_streaming_stores([[maybe_unused]] const Job& job) {
#if defined(__AVX__)
  if (job.kind != Kind::copy) return {};
  return [job] {
    constexpr Index kLine = 16;
    in_shares(job, job.size() / kLine, [&](Index begin, Index end) {
      const float* x = job.x;
      float* y = job.y;
      for (Index i = begin * kLine; i < end * kLine; i += 8) {
        _mm256_stream_ps(y + i, _mm256_load_ps(x + i));
      }
      _mm_sfence();
    });
  };
#else
  return {};
#endif
}

}  // namespace bench
