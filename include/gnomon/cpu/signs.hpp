#pragma once

#include <gnomon/cpu/index_range.hpp>
#include <gnomon/cpu/panel.hpp>

// Comparing the positions along a row with one value gives three runs of bytes: before it, at it
// and after it. The CPU writes such runs whole, into a tile. For stores along long rows it writes
// only their place, and the loop goes run by run.
namespace gnomon::detail {

class Runs {
 public:
  /// For rows of `count` bytes.
  GNOMON_DETAIL_HOT Runs(index_t count, std::int8_t before, std::int8_t at, std::int8_t after)
      : count_(count), part_(lesser(count, kLongest)) {
    __builtin_memset(pattern_, before, static_cast<std::size_t>(part_));
    __builtin_memset(pattern_ + part_, after, static_cast<std::size_t>(part_ + 1));
    pattern_[part_] = at;
  }

  /// `place` may lie outside the row.
  GNOMON_DETAIL_HOT void write(char* row, index_t place) const {
    place = clamped<index_t>(place, -1, count_);
    if (count_ <= kShort) return copy_short(row, pattern_ + part_ - place, count_);
    for (index_t first = 0; first < count_; first += kLongest) {
      __builtin_memcpy(row + first, pattern_ + part_ - clamped<index_t>(place - first, -1, part_),
                       static_cast<std::size_t>(unrelated(lesser(kLongest, count_ - first))));
    }
  }

 private:
  /// The most that one copy takes from the pattern, and the most that is not worth a call.
  static constexpr index_t kLongest = 1024;
  static constexpr index_t kShort = 128;

  template <int kWord = kShort / 2>
  GNOMON_DETAIL_HOT static void copy_short(char* to, const std::int8_t* from, index_t count) {
    if constexpr (kWord > 1) {
      if (count < kWord) return copy_short<kWord / 2>(to, from, count);
    }
    __builtin_memcpy(to, from, kWord);
    __builtin_memcpy(to + count - kWord, from + count - kWord, kWord);
  }

  index_t count_;
  index_t part_;
  std::int8_t pattern_[2 * kLongest + 1];
};

inline constexpr std::int8_t kIgnoredSign = -128;

/// Stands at the start of a tile's row for all of its signs: 1 before `place`, and 0 there.
struct SignRow {
  index_t place;
  std::int8_t after;

  /// One sign that stands still is a row too.
  GNOMON_DETAIL_INLINE static SignRow at(const LaneWalk& walk) {
    if (walk.step == 0) return {-1, *pointer_at<const std::int8_t>(walk.offset)};
    SignRow row;
    __builtin_memcpy(&row, pointer_at<const char>(walk.offset), sizeof row);
    return row;
  }

  /// The packs that begin at `first`, and `gap` lanes after that.
  template <class Unit, class P = typename Unit::Integers>
  GNOMON_DETAIL_INLINE Array<P, 2> pair_at(index_t first, index_t gap) const {
    if (place < first || place >= first + gap + Unit::lanes) {
      const P all = place < first ? after : 1;
      return {{all, all}};
    }
    const auto pack_at = [&](index_t start) GNOMON_DETAIL_LAMBDA {
      const P lane = static_cast<std::int32_t>(place - start);
      return choose(Unit::iota() < lane, P(1), choose(Unit::iota() == lane, P(0), P(after)));
    };
    return {{pack_at(first), pack_at(first + gap)}};
  }
};

/// Writes the sign of `index - position`, with an index for each row. The panel's first walk is the
/// result, and its second the position.
__attribute__((noinline, flatten)) GNOMON_DETAIL_HOT inline void write_signs(
    const index_t* indices, const CpuPanel& panel) {
  const PanelWalk to = panel.walks[0];
  const PanelWalk position = panel.walks[1];
  const index_t count = panel.lanes;
  const auto distance_in = [&](index_t row) {
    return indices[row] - position.offset - row * position.row_step;
  };
  if (panel.access.has_places) {
    for (index_t row = 0; row < panel.rows; ++row) {
      const SignRow signs =
          indices[row] == kIgnoredIndex ? SignRow{-1, kIgnoredSign} : SignRow{distance_in(row), -1};
      __builtin_memcpy(pointer_at<char>(to.offset + row * to.row_step), &signs, sizeof signs);
    }
    return;
  }
  const bool in_order = count > 0 && to.lane_step == 1 && position.lane_step == 1;
  const Runs runs(count, 1, 0, -1);
  for (index_t row = 0, rows = panel.rows; row < rows; ++row) {
    char* const signs = pointer_at<char>(to.offset + row * to.row_step);
    const index_t distance = distance_in(row);
    const bool is_ignored = indices[row] == kIgnoredIndex;
    if (in_order && !is_ignored) {
      runs.write(signs, distance);
      continue;
    }
    for (index_t k = 0; k < count; ++k) {
      keep_branches();
      const index_t sign = clamped<index_t>(distance - k * position.lane_step, -1, 1);
      signs[k * to.lane_step] = static_cast<char>(is_ignored ? kIgnoredSign : sign);
    }
  }
}

}  // namespace gnomon::detail
