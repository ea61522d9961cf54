#pragma once

#include <gnomon/launch/collectives.hpp>
#include <gnomon/plan/gpu_access.hpp>

// Copies between global and shared memory. They know only an element's size and are not inlined,
// so a file compiles each once.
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

/// A team of 2^team_bits neighbouring threads copies its row of `count` words.
template <Way kWay, class Word>
__device__ __noinline__ void copy_row(LaneWalk global, SharedWalk shared, int count,
                                      int team_bits) {
  constexpr bool kAsync = kMovesAsync<kWay, Word>;
  constexpr int kSize = kSizeOf<Word>;
  // A function's registers add to those of every kernel that calls it.
  constexpr int kWords = kSize == 4 ? 8 : (kWay == Way::fetch ? 4 : 2);
  constexpr int kScatteredWords = kAsync ? 1 : 2;
  global.offset = within_global<kAsync>(global.offset);
  const int team = 1 << team_bits;
  if (kSize >= 4 && team >= kWarp && global.step == kSize && shared.step == kSize) {
    return for_each_run<kWords>(
        count, team, [&](int first, auto run, bool is_whole) GNOMON_DETAIL_LAMBDA {
          const index_t in_global = global.offset + index_t{first} * kSize;
          move_words<kWay, kAsync, Word, decltype(run)::value>(
              [&](int u) GNOMON_DETAIL_LAMBDA { return in_global + index_t{u} * kWarp * kSize; },
              [&](int u)
                  GNOMON_DETAIL_LAMBDA { return shared.offset + (first + u * kWarp) * kSize; },
              [&](int u) GNOMON_DETAIL_LAMBDA { return is_whole || u * kWarp < count - first; });
        });
  }
  GNOMON_DETAIL_NO_UNROLL
  for (int next = static_cast<int>(threadIdx.x) & (team - 1); next < count;
       next += kScatteredWords * team) {
    move_words<kWay, kAsync, Word, kScatteredWords>(
        [&](int u) GNOMON_DETAIL_LAMBDA { return global.at(next + u * team); },
        [&](int u) GNOMON_DETAIL_LAMBDA { return shared.offset + (next + u * team) * shared.step; },
        [&](int u) GNOMON_DETAIL_LAMBDA { return next + u * team < count; });
  }
}

/// A warp copies the short rows of all its teams as one list, so that it uses whole sectors.
/// Each thread gives its own team's row, of `count` words out of at most `longest`.
template <Way kWay, class Word>
__device__ __noinline__ void copy_short_rows(LaneWalk global, SharedWalk shared, int count,
                                             int longest, int team_bits) {
  constexpr bool kAsync = kMovesAsync<kWay, Word>;
  constexpr int kWords = kAsync || sizeof(Word) > 8 ? 1 : 2;
  global.offset = within_global<kAsync>(global.offset);
  const auto words = static_cast<unsigned>(longest) * (kWarp >> team_bits);
  // Divides exactly, since a row has at most 2^11 words and a warp at most 2^12.
  const unsigned reciprocal = ((1U << 24) + longest - 1) / longest;
  GNOMON_DETAIL_NO_UNROLL
  for (unsigned done = 0; done < words; done += kWords * kWarp) {
    // Every thread joins in the shuffles, whether or not it has a word.
    index_t in_global[kWords];
    int in_shared[kWords];
    bool exists[kWords];
    GNOMON_DETAIL_UNROLL
    for (int u = 0; u < kWords; ++u) {
      const unsigned word = done + u * kWarp + threadIdx.x % kWarp;
      const unsigned row = word * reciprocal >> 24;
      const auto column = static_cast<int>(word - row * longest);
      const auto owner = static_cast<int>(row << team_bits);
      in_global[u] = __shfl_sync(kWholeWarp, global.offset, owner) + column * global.step;
      in_shared[u] = __shfl_sync(kWholeWarp, shared.offset, owner) + column * shared.step;
      exists[u] = column < __shfl_sync(kWholeWarp, count, owner) && word < words;
    }
    move_words<kWay, kAsync, Word, kWords>([&](int u) GNOMON_DETAIL_LAMBDA { return in_global[u]; },
                                           [&](int u) GNOMON_DETAIL_LAMBDA { return in_shared[u]; },
                                           [&](int u) GNOMON_DETAIL_LAMBDA { return exists[u]; });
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

/// `threads` neighbours, in whole warps, copy a rectangle as one list of words.
template <Way kWay, class Word>
__device__ __noinline__ void copy_rectangle(Rectangle area, int threads) {
  constexpr bool kAsync = kMovesAsync<kWay, Word>;
  constexpr int kSize = kSizeOf<Word>;
  // Twice as many would cost every kernel that calls this a dozen registers.
  constexpr int kWords = kSize > 4 ? 2 : (kSize == 4 ? 4 : 8);
  const LaneWalk global{within_global<kAsync>(area.global), kSize};
  const int words = area.length * area.lines;
  const int global_gap = area.global_pitch - area.length * kSize;
  const int shared_gap = area.shared_pitch - area.length * area.step;
  // Divides exactly while `words * length` is below 2^31.
  const unsigned reciprocal = 0x7FFFFFFFU / area.length + 1;
  for_each_run<kWords>(
      words, threads, [&](int first, auto run, bool is_whole) GNOMON_DETAIL_LAMBDA {
        const index_t in_global = global.at(first);
        const int in_shared = area.shared + first * area.step;
        const auto line = [&](int u) GNOMON_DETAIL_LAMBDA {
          return static_cast<int>(__umulhi(2 * (first + u * kWarp), reciprocal));
        };
        move_words<kWay, kAsync, Word, decltype(run)::value>(
            [&](int u) GNOMON_DETAIL_LAMBDA {
              return multiply_add(line(u), global_gap, in_global) + index_t{u} * kWarp * kSize;
            },
            [&](int u) GNOMON_DETAIL_LAMBDA {
              return multiply_add(line(u), shared_gap, in_shared) + u * kWarp * area.step;
            },
            [&](int u) GNOMON_DETAIL_LAMBDA { return is_whole || u * kWarp < words - first; });
      });
}

/// Copies `count` adjacent elements that are narrower than a register, and so moves a register's
/// worth in each access to global memory. Element `own + constant` is at `place(own, constant)` in
/// shared memory.
template <Way kWay, class Element, class Place>
GNOMON_DETAIL_DEVICE void copy_narrow_elements(index_t global, int count, int threads,
                                               const Place& place) {
  constexpr bool kFetch = kWay == Way::fetch;
  constexpr int kSize = kSizeOf<Element>;
  constexpr int kInWord = 4 / kSize;
  constexpr int kWords = 32 / kInWord;
  struct alignas(4) Word {
    Element elements[kInWord];
  };
  const int head = lesser(static_cast<int>(-global & 3) / kSize, count);
  const int words = static_cast<int>(static_cast<unsigned>(count - head) / kInWord);
  const int own = static_cast<int>(threadIdx.x) & (threads - 1);
  const int loose = own < head ? own : own + words * kInWord;
  Element* const single = pointer_at<Element>(global) + loose;
  Element kept{};
  if (kFetch && loose < count) kept = *single;
  for_each_run<kWords, kWords>(
      words, threads, [&](int first, auto /*run*/, bool is_whole) GNOMON_DETAIL_LAMBDA {
        index_t address = global + (head + first * kInWord) * kSize;
        // Opaque, or it is worked out again under each word's branch.
        asm volatile("" : "+l"(address));
        Word* const in_global = pointer_at<Word>(address);
        const auto exists = [&](int u) GNOMON_DETAIL_LAMBDA {
          return is_whole || u * kWarp < words - first;
        };
        [[maybe_unused]] unsigned loaded[kWords] = {};
        GNOMON_DETAIL_UNROLL
        for (int u = 0; kFetch && u < kWords; ++u) {
          if (!exists(u)) break;
          loaded[u] = *reinterpret_cast<const unsigned*>(in_global + u * kWarp);
        }
        const int element = head + first * kInWord;
        GNOMON_DETAIL_UNROLL
        for (int u = 0; u < kWords; ++u) {
          // Without a branch now and then, ptxas works out all the places first, each in a
          // register.
          if (kFetch && u % 4 == 0 ? u * kWarp >= words - first : !exists(u)) break;
          [[maybe_unused]] Word word;
          GNOMON_DETAIL_UNROLL
          for (int k = 0; k < kInWord; ++k) {
            Element& copy = *shared_pointer_at<Element>(place(element, u * kWarp * kInWord + k));
            if constexpr (kFetch) {
              copy = static_cast<Element>(loaded[u] >> (8 * kSize * k));
            } else {
              word.elements[k] = copy;
            }
          }
          if constexpr (!kFetch) in_global[u * kWarp] = word;
        }
      });
  if (loose >= count) return;
  Element& element = *shared_pointer_at<Element>(place(loose, 0));
  if constexpr (kFetch) {
    element = kept;
  } else {
    *single = element;
  }
}

/// As `copy_rectangle`, for narrow elements with no gaps between their lines in global memory.
template <Way kWay, class Element>
__device__ __noinline__ void copy_narrow_rectangle(Rectangle area, int threads) {
  constexpr int kSize = kSizeOf<Element>;
  const int gap = area.shared_pitch - area.length * area.step;
  const unsigned reciprocal = 0x7FFFFFFFU / area.length + 1;
  // What is known of the gaps and the step spares instructions for each element.
  const auto copy = [&](bool has_gaps, bool is_adjacent) GNOMON_DETAIL_LAMBDA {
    copy_narrow_elements<kWay, Element>(
        area.global, area.length * area.lines, threads,
        [&](int own, int constant) GNOMON_DETAIL_LAMBDA {
          const int twice = 2 * (own + constant);
          const auto line = static_cast<int>(__umulhi(twice, reciprocal));
          // A longer step is even. Its multiples would each be kept in a register.
          if (!is_adjacent)
            return multiply_add(twice, area.step / 2, multiply_add(line, gap, area.shared));
          const int straight = area.shared + own * kSize;
          return (has_gaps ? multiply_add(line, gap, straight) : straight) + constant * kSize;
        });
  };
  if (area.step != kSize) return copy(true, false);
  area.lines == 1 || gap == 0 ? copy(false, true) : copy(true, true);
}

/// Chooses between the two.
template <Way kWay, int kBytes>
GNOMON_DETAIL_DEVICE void copy_elements(const Rectangle& area, int threads) {
  using Element = SignedOfSize<kBytes>;
  if constexpr (kBytes < 4) {
    if (area.global_pitch == area.length * kBytes)
      return copy_narrow_rectangle<kWay, Element>(area, threads);
  }
  copy_rectangle<kWay, Element>(area, threads);
}

/// Copies each team's row of `lanes` elements. Every thread of a warp must make the call.
template <Way kWay, int kBytes>
GNOMON_DETAIL_DEVICE void copy_rows(LaneWalk global, SharedWalk shared, int lanes, int longest,
                                    int team_bits, bool wide) {
  using Word = SignedOfSize<kBytes>;
  constexpr int kInWideWord = 16 / kBytes;
  if (wide) {
    global.step = 16;
    shared.step = 16;
    if (team_bits >= 3)
      return copy_row<kWay, uint4>(global, shared, lanes / kInWideWord, team_bits);
    return copy_short_rows<kWay, uint4>(global, shared, lanes / kInWideWord, longest / kInWideWord,
                                        team_bits);
  }
  if constexpr (kBytes < 4) {
    if (team_bits >= 5 && global.step == kBytes && lanes > 0) {
      return copy_narrow_rectangle<kWay, Word>(
          {global.offset, shared.offset, 0, 0, kBytes, lanes, 1}, 1 << team_bits);
    }
  }
  if (team_bits >= 5) return copy_row<kWay, Word>(global, shared, lanes, team_bits);
  copy_short_rows<kWay, Word>(global, shared, lanes, longest, team_bits);
}

/// A block of four warps reads a tile down its rows, and leaves it to be read along its lanes.
template <int kBytes, int kRows>
__device__ __noinline__ void fetch_tile(index_t corner, index_t lane_step, index_t row_step,
                                        int lanes, int rows, int tile) {
  constexpr int kWarps = 4;
  constexpr int kLanes = kTileSide / kWarps;
  // A thread's rows are a constant apart in memory, where a flip puts the last one first.
  const int down = row_step < 0 ? -kWarp : kWarp;
  const int row = static_cast<int>(threadIdx.x) % kWarp + (row_step < 0 ? kRows - kWarp : 0);
  const int first = static_cast<int>(threadIdx.x) / kWarp;
  corner += row * row_step + first * lane_step;
  tile += row * tile_pitch(kBytes) + first * kBytes;
  // Through registers, which for single words is a tenth faster on an H200.
  move_words<Way::fetch, false, SignedOfSize<kBytes>, kRows / kWarp * kLanes>(
      [&](int u) GNOMON_DETAIL_LAMBDA {
        return corner + index_t{u % kLanes} * kWarps * lane_step +
               index_t{u / kLanes} * kWarp * kBytes;
      },
      [&](int u) GNOMON_DETAIL_LAMBDA {
        return tile + u / kLanes * down * tile_pitch(kBytes) + u % kLanes * kWarps * kBytes;
      },
      [&](int u) GNOMON_DETAIL_LAMBDA {
        return (first + u % kLanes * kWarps < lanes) & (row + u / kLanes * down < rows);
      });
}

}  // namespace gnomon::detail
#endif
