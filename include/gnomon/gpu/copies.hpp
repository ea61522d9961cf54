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

/// `start_fetch` takes addresses within global and shared memory, and not generic ones.
GNOMON_DETAIL_DEVICE void address_within_spaces(LaneWalk& from, LaneWalk& to) {
  from.offset = static_cast<index_t>(__cvta_generic_to_global(pointer_at<void>(from.offset)));
  to.offset = static_cast<index_t>(__cvta_generic_to_shared(pointer_at<void>(to.offset)));
}

template <class Word>
GNOMON_DETAIL_DEVICE void start_fetch(index_t from, index_t to) {
  if constexpr (sizeof(Word) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"l"(to), "l"(from));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"l"(to), "l"(from),
                 "n"(sizeof(Word)));
  }
}

/// Moves some words, all loads first. `places(u, from, to)` finds word u, and says if it exists.
template <bool kAsync, class Word, int kWords, class Places>
GNOMON_DETAIL_DEVICE void move_words(const Places& places) {
  [[maybe_unused]] Word words[kWords];
  index_t to[kWords];
  bool exists[kWords];
  GNOMON_DETAIL_UNROLL
  for (int u = 0; u < kWords; ++u) {
    index_t from = 0;
    exists[u] = places(u, from, to[u]);
    if constexpr (kAsync) {
      if (exists[u]) start_fetch<Word>(from, to[u]);
    } else {
      if (exists[u]) words[u] = *pointer_at<const Word>(from);
    }
  }
  if constexpr (!kAsync) {
    GNOMON_DETAIL_UNROLL
    for (int u = 0; u < kWords; ++u) {
      if (exists[u]) *pointer_at<Word>(to[u]) = words[u];
    }
  }
}

/// Shares `count` words among `threads` neighbours, in whole warps. A warp takes runs of adjacent
/// words, so that a thread's are a constant apart: `body(its first, whether all kWords exist)`.
template <int kWords, class Body>
GNOMON_DETAIL_DEVICE void for_each_run(int count, int threads, const Body& body) {
  const int own = static_cast<int>(threadIdx.x) & (threads - 1);
  int first = (own & -kWarp) * kWords + (own & (kWarp - 1));
  GNOMON_DETAIL_NO_UNROLL
  for (; first < (count & -(kWords * kWarp)); first += threads * kWords) body(first, true);
  if (first < count) body(first, false);
}

/// A team of 2^team_bits neighbouring threads copies its row of `count` words.
template <Way kWay, class Word>
__device__ __noinline__ void copy_row(LaneWalk from, LaneWalk to, int count, int team_bits) {
  // A function's registers add to those of every kernel that calls it.
  constexpr int kWords = sizeof(Word) <= 4 ? 8 : (kWay == Way::fetch ? 4 : 2);
  constexpr int kScatteredWords = kMovesAsync<kWay, Word> ? 1 : 2;
  if constexpr (kMovesAsync<kWay, Word>) address_within_spaces(from, to);
  const int team = 1 << team_bits;
  if (team >= kWarp && from.step == kSizeOf<Word> && to.step == kSizeOf<Word>) {
    return for_each_run<kWords>(count, team, [&](int first, bool is_whole) GNOMON_DETAIL_LAMBDA {
      move_words<kMovesAsync<kWay, Word>, Word, kWords>(
          [&](int u, index_t& source, index_t& target) GNOMON_DETAIL_LAMBDA {
            source = address_of(pointer_at<Word>(from.offset) + first + index_t{u} * kWarp);
            target = address_of(pointer_at<Word>(to.offset) + first + index_t{u} * kWarp);
            return is_whole || u * kWarp < count - first;
          });
    });
  }
  GNOMON_DETAIL_NO_UNROLL
  for (int next = static_cast<int>(threadIdx.x) & (team - 1); next < count;
       next += kScatteredWords * team) {
    move_words<kMovesAsync<kWay, Word>, Word, kScatteredWords>(
        [&](int u, index_t& source, index_t& target) GNOMON_DETAIL_LAMBDA {
          source = from.at(next + u * team);
          target = to.at(next + u * team);
          return next + u * team < count;
        });
  }
}

/// A warp copies the short rows of all its teams as one list, so that it uses whole sectors.
/// Each thread gives its own team's row, of `count` words out of at most `longest`.
template <Way kWay, class Word>
__device__ __noinline__ void copy_short_rows(LaneWalk from, LaneWalk to, int count, int longest,
                                             int team_bits) {
  constexpr int kWords = kMovesAsync<kWay, Word> || sizeof(Word) > 8 ? 1 : 2;
  if constexpr (kMovesAsync<kWay, Word>) address_within_spaces(from, to);
  const auto words = static_cast<unsigned>(longest) * (kWarp >> team_bits);
  // Divides exactly, since a row has at most 2^11 words and a warp at most 2^12.
  const unsigned reciprocal = ((1U << 24) + longest - 1) / longest;
  GNOMON_DETAIL_NO_UNROLL
  for (unsigned done = 0; done < words; done += kWords * kWarp) {
    move_words<kMovesAsync<kWay, Word>, Word, kWords>(
        [&](int u, index_t& source, index_t& target) GNOMON_DETAIL_LAMBDA {
          const unsigned word = done + u * kWarp + threadIdx.x % kWarp;
          const unsigned row = word * reciprocal >> 24;
          const auto column = static_cast<int>(word - row * longest);
          const auto owner = static_cast<int>(row << team_bits);
          source = __shfl_sync(kWholeWarp, from.offset, owner) + column * from.step;
          target = __shfl_sync(kWholeWarp, to.offset, owner) + column * to.step;
          return column < __shfl_sync(kWholeWarp, count, owner) && word < words;
        });
  }
}

/// `a * b + c` in one instruction. Left to itself, nvcc multiplies in 64 bits.
GNOMON_DETAIL_DEVICE index_t multiply_add(int a, int b, index_t c) {
  index_t result = 0;
  asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(result) : "r"(a), "r"(b), "l"(c));
  return result;
}

/// `lines` of `length` words. They are adjacent along a line in global memory, and `step` bytes
/// apart in shared memory.
struct Rectangle {
  index_t global;
  index_t shared;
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
  // Twice as many would cost every kernel that calls this a dozen registers.
  constexpr int kWords = sizeof(Word) > 4 ? 2 : 4;
  LaneWalk global{area.global, kSizeOf<Word>};
  LaneWalk shared{area.shared, area.step};
  if constexpr (kAsync) address_within_spaces(global, shared);
  const int words = area.length * area.lines;
  const int global_gap = area.global_pitch - area.length * kSizeOf<Word>;
  const int shared_gap = area.shared_pitch - area.length * area.step;
  // Divides exactly while `words * length` is below 2^31.
  const unsigned reciprocal = 0x7FFFFFFFU / area.length + 1;
  for_each_run<kWords>(words, threads, [&](int first, bool is_whole) GNOMON_DETAIL_LAMBDA {
    index_t in_shared = multiply_add(first, area.step, shared.offset);
    move_words<kAsync, Word, kWords>([&](int u, index_t& from, index_t& to) GNOMON_DETAIL_LAMBDA {
      const auto line = static_cast<int>(__umulhi(2 * (first + u * kWarp), reciprocal));
      (kWay == Way::fetch ? from : to) =
          multiply_add(line, global_gap, global.at(first)) + index_t{u} * kWarp * kSizeOf<Word>;
      (kWay == Way::fetch ? to : from) = multiply_add(line, shared_gap, in_shared);
      in_shared += kWarp * shared.step;
      return is_whole || u * kWarp < words - first;
    });
  });
}

/// Copies each team's row of `lanes` elements. Every thread of a warp must make the call.
template <Way kWay, int kBytes>
GNOMON_DETAIL_DEVICE void copy_rows(LaneWalk from, LaneWalk to, int lanes, int longest,
                                    int team_bits, bool wide) {
  using Word = SignedOfSize<kBytes>;
  constexpr int kInWideWord = 16 / kBytes;
  if (wide) {
    from.step = to.step = 16;
    if (team_bits >= 3) return copy_row<kWay, uint4>(from, to, lanes / kInWideWord, team_bits);
    return copy_short_rows<kWay, uint4>(from, to, lanes / kInWideWord, longest / kInWideWord,
                                        team_bits);
  }
  if (team_bits >= 5) return copy_row<kWay, Word>(from, to, lanes, team_bits);
  copy_short_rows<kWay, Word>(from, to, lanes, longest, team_bits);
}

/// A block of four warps reads a tile down its rows, and leaves it to be read along its lanes.
template <int kBytes>
__device__ __noinline__ void fetch_tile(index_t corner, index_t lane_step, index_t row_step,
                                        int lanes, int rows, index_t tile) {
  constexpr int kWarps = 4;
  const int row = static_cast<int>(threadIdx.x) % kWarp;
  const int first = static_cast<int>(threadIdx.x) / kWarp;
  if (row >= rows) return;
  corner += row * row_step + first * lane_step;
  tile += static_cast<unsigned>(row * tile_pitch(kBytes) + first * kBytes);
  // Through registers, which for single words is a tenth faster on an H200.
  move_words<false, SignedOfSize<kBytes>, kTileSide / kWarps>(
      [&](int u, index_t& source, index_t& target) GNOMON_DETAIL_LAMBDA {
        source = corner + index_t{u} * kWarps * lane_step;
        target = tile + index_t{u} * kWarps * kBytes;
        return first + u * kWarps < lanes;
      });
}

}  // namespace gnomon::detail
#endif
