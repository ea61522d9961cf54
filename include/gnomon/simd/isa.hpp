#pragma once

#include <limits>

#include <gnomon/core/aggregates.hpp>
#include <gnomon/simd/float_format.hpp>
#include <gnomon/simd/lanes.hpp>
#include <gnomon/simd/shuffle.hpp>

GNOMON_DETAIL_BEGIN_IEEE_MATH

namespace gnomon::detail {

enum class Isa { baseline, avx2, avx512 };

inline Isa supported_isa() {
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    return Isa::avx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Isa::avx2;
#endif
  return Isa::baseline;
}

/// The set that loops use in a build without `-march`. Tests lower it.
GNOMON_DETAIL_SHARED inline Isa& chosen_isa() {
  static Isa isa = supported_isa();
  return isa;
}

// nvcc's device pass cannot parse vector types, and never runs this code.
#if !defined(__CUDA_ARCH__)

inline constexpr int kCurrentRounding = 4;

// The compilers' builtins disagree on the sign of a mask.
#if defined(__clang__)
inline constexpr std::uint16_t kAllLanes = 0xFFFF;
#else
inline constexpr std::int16_t kAllLanes = -1;
#endif

// g++'s block vectoriser only finds the loops' integers, which it then reloads wider than they were
// stored, and stalls.
#if defined(__clang__) || !defined(__OPTIMIZE__)
#define GNOMON_DETAIL_LOOP __attribute__((flatten, noinline))
#else
#define GNOMON_DETAIL_LOOP __attribute__((flatten, noinline, optimize("no-tree-slp-vectorize")))
#endif

// NOLINTBEGIN(readability-duplicate-include)
#if defined(__x86_64__)
#define GNOMON_DETAIL_ISA avx512
#if defined(__clang__)
#define GNOMON_DETAIL_TARGET \
  __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma"))) GNOMON_DETAIL_HOT inline
#else
// A user's function that g++ vectorised in halves would stall on reading its results back whole.
#define GNOMON_DETAIL_TARGET                                                                     \
  __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,prefer-vector-width=512"))) \
  GNOMON_DETAIL_HOT inline
#endif
namespace avx512 {
inline constexpr int kRegisterBytes = 64;
#include <gnomon/simd/pack.inc>
#include <gnomon/simd/pack_math.inc>
#include <gnomon/simd/pack_narrow.inc>
#include <gnomon/simd/pack_power.inc>
// Its unit calls those.
#include <gnomon/simd/pack_memory.inc>
#include <gnomon/simd/pack_shuffle.inc>
#include <gnomon/simd/pack_transpose.inc>
}  // namespace avx512
#undef GNOMON_DETAIL_ISA
#undef GNOMON_DETAIL_TARGET

#define GNOMON_DETAIL_ISA avx2
#define GNOMON_DETAIL_TARGET __attribute__((target("avx2,fma"))) GNOMON_DETAIL_HOT inline
namespace avx2 {
inline constexpr int kRegisterBytes = 32;
#include <gnomon/simd/pack.inc>
#include <gnomon/simd/pack_math.inc>
#include <gnomon/simd/pack_narrow.inc>
#include <gnomon/simd/pack_power.inc>
// Its unit calls those.
#include <gnomon/simd/pack_memory.inc>
#include <gnomon/simd/pack_shuffle.inc>
#include <gnomon/simd/pack_transpose.inc>
}  // namespace avx2
#undef GNOMON_DETAIL_ISA
#undef GNOMON_DETAIL_TARGET
#endif

#define GNOMON_DETAIL_ISA baseline
#define GNOMON_DETAIL_TARGET GNOMON_DETAIL_HOT inline
namespace baseline {
inline constexpr int kRegisterBytes = 16;
#include <gnomon/simd/pack.inc>
#include <gnomon/simd/pack_math.inc>
#include <gnomon/simd/pack_narrow.inc>
#include <gnomon/simd/pack_power.inc>
// Its unit calls those.
#include <gnomon/simd/pack_memory.inc>
#include <gnomon/simd/pack_shuffle.inc>
#include <gnomon/simd/pack_transpose.inc>
}  // namespace baseline
#undef GNOMON_DETAIL_ISA
#undef GNOMON_DETAIL_TARGET
// NOLINTEND(readability-duplicate-include)
#undef GNOMON_DETAIL_LOOP

#endif

// Returns `name`, from the set that `-march` names, or else from the CPU's best.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#if defined(__CUDA_ARCH__)
#define GNOMON_DETAIL_RETURN_CHOSEN(...) \
  return {}
#elif defined(__AVX512DQ__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#define GNOMON_DETAIL_RETURN_CHOSEN(...) return avx512::__VA_ARGS__
#elif defined(__AVX2__) && defined(__FMA__)
#define GNOMON_DETAIL_RETURN_CHOSEN(...) return avx2::__VA_ARGS__
#elif defined(__x86_64__)
#define GNOMON_DETAIL_RETURN_CHOSEN(...)                       \
  if (chosen_isa() == Isa::avx512) return avx512::__VA_ARGS__; \
  if (chosen_isa() == Isa::avx2) return avx2::__VA_ARGS__;     \
  return baseline::__VA_ARGS__
#else
#define GNOMON_DETAIL_RETURN_CHOSEN(...) return baseline::__VA_ARGS__
#endif
// NOLINTEND(bugprone-macro-parentheses)

/// `Loop::run<Unit>`, on lanes of `LaneBytes` bytes.
template <class Kernel, class Loop, int LaneBytes>
Kernel vectorised() {
  GNOMON_DETAIL_RETURN_CHOSEN(run_loop<Loop, LaneBytes>);
}

inline int register_bytes() { GNOMON_DETAIL_RETURN_CHOSEN(kRegisterBytes); }

/// A template, so that only a file that moves panels compiles it.
template <class Job>
bool vectorised_shuffle([[maybe_unused]] const Job& job, [[maybe_unused]] int most_sources) {
  GNOMON_DETAIL_RETURN_CHOSEN(shuffle(job, most_sources));
}

template <class Word>
auto vectorised_transposition() -> void (*)(const Transposition&) {
  GNOMON_DETAIL_RETURN_CHOSEN(transpose_words<Word>);
}
#undef GNOMON_DETAIL_RETURN_CHOSEN

/// Orders streaming stores before whatever this thread does next.
inline void finish_streaming_stores() {
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
  asm volatile("sfence" ::: "memory");
#endif
}

}  // namespace gnomon::detail

GNOMON_DETAIL_END_IEEE_MATH
