#pragma once

#include <gnomon/core/view_rules.hpp>
#include <gnomon/simd/walk.hpp>

namespace gnomon::detail {

/// A copy of `count` short records, whose fields change places within the registers: pixels into
/// planes and back, a flip, every second element. Steps are in bytes.
struct Shuffle {
  index_t from;
  index_t to;
  int bytes;
  index_t count = 0;
  index_t fields = 0;
  /// In the source.
  index_t record_step = 0;
  index_t field_step = 0;
  /// Between the destination's planes, one for each field. 0 if it has records without gaps.
  index_t plane_step = 0;

  void set(index_t records, index_t width, index_t between, index_t within, index_t pitch) {
    count = records;
    fields = width;
    record_step = between;
    field_step = within;
    plane_step = pitch;
  }
};

// nvcc's device pass cannot parse vector types, and never runs this code.
#if !defined(__CUDA_ARCH__)
template <int kHalf, class V, int... Ix>
GNOMON_DETAIL_INLINE V zipped(V a, V b, std::integer_sequence<int, Ix...> /*each*/) {
  constexpr int kLanes = sizeof...(Ix);
  return __builtin_shufflevector(a, b, (kHalf * kLanes / 2 + Ix / 2 + Ix % 2 * kLanes)...);
}
#endif

/// Repeats a word from `to` on, up to 16 bytes past `to + last`.
template <class Word>
GNOMON_DETAIL_INLINE void fill_with_word([[maybe_unused]] Word word, [[maybe_unused]] index_t to,
                                         [[maybe_unused]] index_t last) {
#if !defined(__CUDA_ARCH__)
  // NOLINTNEXTLINE(modernize-use-using): an alias would lose the attribute
  typedef Word Line __attribute__((vector_size(16)));
  const Line line = word - Line{};
  for (index_t done = 0; done < last; done += 16) {
    keep_branches();
    __builtin_memcpy(pointer_at<char>(to + done), &line, 16);
  }
  __builtin_memcpy(pointer_at<char>(to + last), &line, 16);
#endif
}

/// Transposes a square whose side is 16 bytes.
template <class Word>
GNOMON_DETAIL_INLINE void transpose_square([[maybe_unused]] index_t from,
                                           [[maybe_unused]] index_t from_pitch,
                                           [[maybe_unused]] index_t to,
                                           [[maybe_unused]] index_t to_pitch) {
#if !defined(__CUDA_ARCH__)
  constexpr int kSide = 16 / kSizeOf<Word>;
  // NOLINTNEXTLINE(modernize-use-using): an alias would lose the attribute
  typedef Word Line __attribute__((vector_size(16)));
  Line lines[2][kSide];
  GNOMON_DETAIL_UNROLL_SLOTS
  for (int k = 0; k < kSide; ++k) {
    __builtin_memcpy(&lines[0][k], pointer_at<char>(from + k * from_pitch), 16);
  }
  constexpr int kRounds = __builtin_ctz(kSide);
  GNOMON_DETAIL_UNROLL_SLOTS
  for (int round = 0; round < kRounds; ++round) {
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < kSide; k += 2) {
      const Line a = lines[round % 2][k / 2];
      const Line b = lines[round % 2][(k + kSide) / 2];
      lines[1 - round % 2][k] = zipped<0>(a, b, Indices<kSide>{});
      lines[1 - round % 2][k + 1] = zipped<1>(a, b, Indices<kSide>{});
    }
  }
  GNOMON_DETAIL_UNROLL_SLOTS
  for (int k = 0; k < kSide; ++k) {
    __builtin_memcpy(pointer_at<char>(to + k * to_pitch), &lines[kRounds % 2][k], 16);
  }
#endif
}

}  // namespace gnomon::detail
