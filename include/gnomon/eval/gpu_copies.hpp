#pragma once

#include <gnomon/eval/gpu_access.hpp>
#include <gnomon/launch/collectives.hpp>

// Copies between global and shared memory. They know only an element's size and are not inlined,
// so a file compiles each once.
#if defined(__CUDACC__)
namespace gnomon::detail {

inline constexpr int kWordsInFlight = 8;

/// Fewer where each also needs registers for an address of its own.
inline constexpr int kScatteredWords = 4;

GNOMON_DETAIL_DEVICE index_t staging_memory() {
  extern __shared__ uint4 gnomon_staging_memory[];
  return address_of(gnomon_staging_memory);
}

/// Moves some words, all loads first. `places(u, from, to)` finds word u, and says if it exists.
template <class Word, int kWords, class Places>
GNOMON_DETAIL_DEVICE void move_words(const Places& places) {
  Word words[kWords];
  index_t to[kWords];
  bool exists[kWords];
  GNOMON_DETAIL_UNROLL
  for (int u = 0; u < kWords; ++u) {
    index_t from = 0;
    exists[u] = places(u, from, to[u]);
    if (exists[u]) words[u] = *pointer_at<const Word>(from);
  }
  GNOMON_DETAIL_UNROLL
  for (int u = 0; u < kWords; ++u) {
    if (exists[u]) *pointer_at<Word>(to[u]) = words[u];
  }
}

/// A team of 2^team_bits neighbouring threads copies its row of `count` words.
template <class Word>
__device__ __noinline__ void copy_row(Walk from, Walk to, int count, int team_bits) {
  const int team = 1 << team_bits;
  int next = static_cast<int>(threadIdx.x) & (team - 1);
  if (team >= kWarp && from.step == kSizeOf<Word> && to.step == kSizeOf<Word>) {
    // A warp takes adjacent runs, whose distances are then constants.
    const int whole = count & -(kWordsInFlight * kWarp);
    GNOMON_DETAIL_NO_UNROLL
    for (int first = (next & -kWarp) * kWordsInFlight + next % kWarp; first < whole;
         first += team * kWordsInFlight) {
      move_words<Word, kWordsInFlight>(
          [&](int u, index_t& source, index_t& target) GNOMON_DETAIL_LAMBDA {
            source = address_of(pointer_at<Word>(from.offset) + first + index_t{u} * kWarp);
            target = address_of(pointer_at<Word>(to.offset) + first + index_t{u} * kWarp);
            return true;
          });
    }
    next += whole;
  }
  GNOMON_DETAIL_NO_UNROLL
  for (; next < count; next += kScatteredWords * team) {
    move_words<Word, kScatteredWords>([&](int u, index_t& source, index_t& target)
                                          GNOMON_DETAIL_LAMBDA {
                                            source = from.at(next + u * team);
                                            target = to.at(next + u * team);
                                            return next + u * team < count;
                                          });
  }
}

/// A warp copies the short rows of all its teams as one list, so that it uses whole sectors.
/// Each thread gives its own team's row, of `count` words out of at most `longest`.
template <class Word>
__device__ __noinline__ void copy_short_rows(Walk from, Walk to, int count, int longest,
                                             int team_bits) {
  constexpr int kWords = sizeof(Word) > 8 ? 2 : kScatteredWords;
  const auto words = static_cast<unsigned>(longest) * (kWarp >> team_bits);
  // Divides exactly, since a row has at most 2^11 words and a warp at most 2^12.
  const unsigned reciprocal = ((1U << 24) + longest - 1) / longest;
  GNOMON_DETAIL_NO_UNROLL
  for (unsigned done = 0; done < words; done += kWords * kWarp) {
    move_words<Word, kWords>([&](int u, index_t& source, index_t& target) GNOMON_DETAIL_LAMBDA {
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

/// Copies each team's row of `lanes` elements. Every thread of a warp must make the call.
template <int kBytes>
GNOMON_DETAIL_DEVICE void copy_rows(Walk from, Walk to, int lanes, int longest, int team_bits,
                                    bool wide) {
  using Word = SignedOfSize<kBytes>;
  constexpr int kInWideWord = 16 / kBytes;
  if (wide) {
    from.step = to.step = 16;
    if (team_bits >= 3) return copy_row<uint4>(from, to, lanes / kInWideWord, team_bits);
    return copy_short_rows<uint4>(from, to, lanes / kInWideWord, longest / kInWideWord, team_bits);
  }
  if (team_bits >= 5) return copy_row<Word>(from, to, lanes, team_bits);
  copy_short_rows<Word>(from, to, lanes, longest, team_bits);
}

/// A block of four warps reads a tile down its rows, and leaves it to be read along its lanes.
template <int kBytes>
__device__ __noinline__ void fetch_tile(index_t corner, index_t lane_step, index_t row_step,
                                        int lanes, int rows, index_t tile) {
  constexpr int kWarps = kTileSide / kWordsInFlight;
  const int row = static_cast<int>(threadIdx.x) % kWarp;
  const int first = static_cast<int>(threadIdx.x) / kWarp;
  if (row >= rows) return;
  corner += row * row_step + first * lane_step;
  tile += static_cast<unsigned>(row * tile_pitch(kBytes) + first * kBytes);
  move_words<SignedOfSize<kBytes>, kWordsInFlight>(
      [&](int u, index_t& source, index_t& target) GNOMON_DETAIL_LAMBDA {
        source = corner + index_t{u} * kWarps * lane_step;
        target = tile + index_t{u} * kWarps * kBytes;
        return first + u * kWarps < lanes;
      });
}

}  // namespace gnomon::detail
#endif
