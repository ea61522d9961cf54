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

/// A copy of `lines` lines of `length` adjacent elements to `length` lines of `lines`. A line on
/// either side has at least 16 bytes.
struct Transposition {
  index_t from;
  index_t from_pitch;
  index_t to;
  index_t to_pitch;
  index_t lines;
  index_t length;
};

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

}  // namespace gnomon::detail
