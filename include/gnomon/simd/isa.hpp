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

// The registers of the set that `-march` names, or 0 if the loops choose one at run time.
#if defined(__AVX512DQ__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#define GNOMON_DETAIL_NAMED_BYTES 64
#elif defined(__AVX2__) && defined(__FMA__)
#define GNOMON_DETAIL_NAMED_BYTES 32
#elif defined(__x86_64__)
#define GNOMON_DETAIL_NAMED_BYTES 0
#else
#define GNOMON_DETAIL_NAMED_BYTES 16
#endif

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

// Only the sets that the file's loops can use are parsed.
// NOLINTBEGIN(readability-duplicate-include)
#if GNOMON_DETAIL_NAMED_BYTES == 64 || GNOMON_DETAIL_NAMED_BYTES == 0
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
#define GNOMON_DETAIL_REGISTER_BYTES 64
#include <gnomon/simd/instruction_set.inc>
#endif

#if GNOMON_DETAIL_NAMED_BYTES == 32 || GNOMON_DETAIL_NAMED_BYTES == 0
#define GNOMON_DETAIL_ISA avx2
#define GNOMON_DETAIL_TARGET __attribute__((target("avx2,fma"))) GNOMON_DETAIL_HOT inline
#define GNOMON_DETAIL_REGISTER_BYTES 32
#include <gnomon/simd/instruction_set.inc>
#endif

#if GNOMON_DETAIL_NAMED_BYTES <= 16
#define GNOMON_DETAIL_ISA baseline
#define GNOMON_DETAIL_TARGET GNOMON_DETAIL_HOT inline
#define GNOMON_DETAIL_REGISTER_BYTES 16
#include <gnomon/simd/instruction_set.inc>
#endif
// NOLINTEND(readability-duplicate-include)
#undef GNOMON_DETAIL_LOOP

#endif

// Returns `name`, from the set that `-march` names, or else from the CPU's best.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#if defined(__CUDA_ARCH__)
#define GNOMON_DETAIL_RETURN_CHOSEN(...) \
  return {}
#elif GNOMON_DETAIL_NAMED_BYTES == 64
#define GNOMON_DETAIL_RETURN_CHOSEN(...) return avx512::__VA_ARGS__
#elif GNOMON_DETAIL_NAMED_BYTES == 32
#define GNOMON_DETAIL_RETURN_CHOSEN(...) return avx2::__VA_ARGS__
#elif GNOMON_DETAIL_NAMED_BYTES == 0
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

/// `kWide` says that the elements have four bytes or more.
template <bool kWide>
bool vectorised_shuffle([[maybe_unused]] const Shuffle& job, [[maybe_unused]] int most_sources) {
  GNOMON_DETAIL_RETURN_CHOSEN(shuffle<kWide>(job, most_sources));
}

template <class Word>
auto vectorised_transposition() -> void (*)(const Transposition&) {
  GNOMON_DETAIL_RETURN_CHOSEN(transpose_words<Word>);
}
#undef GNOMON_DETAIL_RETURN_CHOSEN
#undef GNOMON_DETAIL_NAMED_BYTES

/// Orders streaming stores before whatever this thread does next.
inline void finish_streaming_stores() {
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
  asm volatile("sfence" ::: "memory");
#endif
}

}  // namespace gnomon::detail

GNOMON_DETAIL_END_IEEE_MATH
