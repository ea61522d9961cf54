#pragma once

#include <gnomon/launch/collectives.hpp>

// Addresses in shared memory, and the steps from which copies to and from it are made.
#if defined(__CUDACC__)
namespace gnomon::detail {

enum class Way { fetch, flush };

/// From sm_80 on, words go to shared memory without passing through a register.
template <Way kWay, class Word>
inline constexpr bool kMovesAsync =
#if __CUDA_ARCH__ >= 800
    kWay == Way::fetch && sizeof(Word) >= 4;
#else
    false;
#endif

/// Waits for the thread's own fetches. Other threads see them after a barrier.
GNOMON_DETAIL_DEVICE void finish_fetches() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

GNOMON_DETAIL_DEVICE index_t staging_memory() {
  extern __shared__ uint4 gnomon_staging_memory[];
  return address_of(gnomon_staging_memory);
}

/// An address within shared memory, which takes half the registers of a generic one.
GNOMON_DETAIL_DEVICE int within_shared(index_t address) {
  return static_cast<int>(__cvta_generic_to_shared(pointer_at<void>(address)));
}

/// A `LaneWalk` of such addresses.
struct SharedWalk {
  int offset;
  int step;
};

template <class Word>
GNOMON_DETAIL_DEVICE Word* shared_pointer_at(int address) {
  return static_cast<Word*>(__cvta_shared_to_generic(static_cast<unsigned>(address)));
}

template <class Word>
GNOMON_DETAIL_DEVICE void start_fetch(index_t global, int shared) {
  if constexpr (sizeof(Word) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(global));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared), "l"(global),
                 "n"(sizeof(Word)));
  }
}

/// `start_fetch` takes an address within global memory, and not a generic one.
template <bool kAsync>
GNOMON_DETAIL_DEVICE index_t within_global(index_t address) {
  if constexpr (!kAsync) return address;
  return static_cast<index_t>(__cvta_generic_to_global(pointer_at<void>(address)));
}

/// Moves some words, all loads first. The functions find word u on each side, and say if it exists.
template <Way kWay, bool kAsync, class Word, int kWords, class Global, class Shared, class Exists>
GNOMON_DETAIL_DEVICE void move_words(const Global& global, const Shared& shared,
                                     const Exists& exists) {
  constexpr bool kFetch = kWay == Way::fetch;
  // A register that may stay unset is taken to be live throughout the kernel.
  [[maybe_unused]] Word words[kWords] = {};
  // Each address is worked out before its branch, or ptxas takes far more registers.
  GNOMON_DETAIL_UNROLL
  for (int u = 0; u < kWords; ++u) {
    if constexpr (kAsync) {
      const index_t from = global(u);
      const int to = shared(u);
      if (exists(u)) start_fetch<Word>(from, to);
    } else {
      const Word* const from =
          kFetch ? pointer_at<Word>(global(u)) : shared_pointer_at<Word>(shared(u));
      if (exists(u)) words[u] = *from;
    }
  }
  if constexpr (!kAsync) {
    GNOMON_DETAIL_UNROLL
    for (int u = 0; u < kWords; ++u) {
      Word* const to = kFetch ? shared_pointer_at<Word>(shared(u)) : pointer_at<Word>(global(u));
      if (exists(u)) *to = words[u];
    }
  }
}

/// Shares `count` words among `threads` neighbours, in whole warps. A warp takes runs of adjacent
/// words, so that a thread's are a constant apart: `body(its first, how many, whether all exist)`.
/// What is left after the whole runs goes in runs of `kFewWords`.
template <int kWords, int kFewWords = lesser(kWords, 4), class Body>
GNOMON_DETAIL_DEVICE void for_each_run(int count, int threads, const Body& body) {
  const int own = static_cast<int>(threadIdx.x) & (threads - 1);
  const int whole = count & -(kWords * kWarp);
  int first = (own & -kWarp) * kWords + (own & (kWarp - 1));
  GNOMON_DETAIL_NO_UNROLL
  for (; first < whole; first += threads * kWords) body(first, Constant<kWords>{}, true);
  GNOMON_DETAIL_NO_UNROLL
  for (; first < count && first < whole + kWords * kWarp; first += kFewWords * kWarp) {
    body(first, Constant<kFewWords>{}, false);
  }
}

/// `a * b + c` in one instruction. Left to itself, nvcc multiplies in 64 bits.
GNOMON_DETAIL_DEVICE index_t multiply_add(int a, int b, index_t c) {
  index_t result = 0;
  asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(result) : "r"(a), "r"(b), "l"(c));
  return result;
}

/// Likewise in 32 bits, where nvcc would reorder the terms of a longer sum at the cost of one.
GNOMON_DETAIL_DEVICE int multiply_add(int a, int b, int c) {
  int result = 0;
  asm("mad.lo.s32 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  return result;
}

/// `lines` of `length` words. They are adjacent along a line in global memory, and `step` bytes
/// apart in shared memory.
struct Rectangle {
  index_t global;
  int shared;
  int global_pitch;
  int shared_pitch;
  int step;
  int length;
  int lines;
};

}  // namespace gnomon::detail
#endif
