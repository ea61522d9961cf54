#pragma once

#include <gnomon/gpu/narrow_copies.hpp>
#include <gnomon/plan/gpu_access.hpp>

// Copies between global and shared memory. They know only an element's size and are not inlined,
// so a file compiles each once.
#if defined(__CUDACC__)
namespace gnomon::detail {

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

/// Copies a rectangle of elements in the better of the two ways.
template <Way kWay, int kBytes>
GNOMON_DETAIL_DEVICE void copy_area(const Rectangle& area, int threads) {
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
