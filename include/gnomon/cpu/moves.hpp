#pragma once

#include <gnomon/cpu/panel.hpp>
#include <gnomon/simd/isa.hpp>

// Copies a panel between any two layouts: between a tensor and a tile, so that kernels see adjacent
// lanes, or straight into a destination. The two sides must not overlap.
namespace gnomon::detail {

/// Rows of `length` bytes. A short one is two words that may overlap.
__attribute__((noinline)) GNOMON_DETAIL_HOT inline void copy_adjacent_rows(LaneWalk from,
                                                                           LaneWalk to,
                                                                           index_t rows,
                                                                           index_t length) {
  const auto each_row = [&](const auto& copy) GNOMON_DETAIL_LAMBDA {
    for (index_t row = 0; row < rows; ++row) {
      keep_branches();
      copy(pointer_at<char>(to.at(row)), pointer_at<char>(from.at(row)));
    }
  };
  const auto in_words = [&](auto size) GNOMON_DETAIL_LAMBDA {
    constexpr int kSize = decltype(size)::value;
    each_row([&](char* target, const char* source) GNOMON_DETAIL_LAMBDA {
      __builtin_memcpy(target, source, kSize);
      __builtin_memcpy(target + length - kSize, source + length - kSize, kSize);
    });
  };
  if (length > 128 || length < 2) {
    return each_row([&](char* target, const char* source) GNOMON_DETAIL_LAMBDA {
      __builtin_memcpy(target, source, static_cast<std::size_t>(length));
    });
  }
  if (length > 64) return in_words(Constant<64>{});
  if (length >= 16) return length > 32 ? in_words(Constant<32>{}) : in_words(Constant<16>{});
  if (length >= 4) return length > 8 ? in_words(Constant<8>{}) : in_words(Constant<4>{});
  in_words(Constant<2>{});
}

/// Lanes follow the axis along which the destination's elements are closest.
template <int kBytes>
class PanelMove {
 public:
  PanelMove(const PanelWalk& from, const PanelWalk& to, index_t rows, index_t lanes)
      : from_{from.offset, from.lane_step, from.row_step},
        to_{to.offset, to.lane_step, to.row_step},
        rows_(rows),
        lanes_(lanes) {
    if (lanes_ == 1 || (rows_ > 1 && magnitude(to_.row) < magnitude(to_.lane))) turn();
    if (to_.lane < 0) {
      from_.reverse_lanes(lanes_);
      to_.reverse_lanes(lanes_);
    }
    if (from_.row == lanes_ * from_.lane && to_.row == lanes_ * to_.lane) {
      lanes_ *= std::exchange(rows_, 1);
    }
  }

  __attribute__((noinline)) GNOMON_DETAIL_HOT void run() {
    if (to_.lane == kBytes) {
      const bool is_packed = to_.row == lanes_ * kBytes;
      if (is_packed && from_.row == 0 && rows_ > 1) return repeat_first_row();
      if (from_.lane == kBytes) {
        return copy_adjacent_rows({from_.offset, from_.row}, {to_.offset, to_.row}, rows_,
                                  lanes_ * kBytes);
      }
      if (shuffle(is_packed)) return;
      if constexpr (kBytes < 4) {
        if (splits_records()) return split_records();
        if (joins_records()) return join_records();
      }
      if (from_.lane == 0 && lanes_ * kBytes >= 16) return spread();
      if (from_.row == -kBytes && rows_ > 1) {
        from_.reverse_rows(rows_);
        to_.reverse_rows(rows_);
      }
      if (from_.row == kBytes && lesser(rows_, lanes_) * kBytes >= 16) {
        return vectorised_transposition<Word>()(
            {from_.offset, from_.lane, to_.offset, to_.row, lanes_, rows_});
      }
      const index_t gap = magnitude(from_.row);
      if (gap > kBytes && gap <= index_t{4} * kBytes && gap < magnitude(from_.lane) &&
          rows_ * lanes_ >= 256 && (rows_ >= 64 || from_.lane == rows_ * from_.row)) {
        return close_gaps_and_turn();
      }
    }
    copy_elements();
  }

 private:
  using Word = SignedOfSize<kBytes>;

  struct Side {
    index_t offset;
    index_t lane;
    index_t row;

    void reverse_lanes(index_t lanes) {
      offset += (lanes - 1) * lane;
      lane = -lane;
    }

    void reverse_rows(index_t rows) {
      offset += (rows - 1) * row;
      row = -row;
    }
  };

  void turn() {
    std::swap(from_.lane, from_.row);
    std::swap(to_.lane, to_.row);
    std::swap(lanes_, rows_);
  }

  __attribute__((noinline)) GNOMON_DETAIL_HOT void copy_elements() {
    if (lanes_ < 8 && rows_ > lanes_) turn();
    const Side from = from_;
    const Side to = to_;
    for (index_t row = 0, rows = rows_, lanes = lanes_; row < rows; ++row) {
      index_t source = from.offset + row * from.row;
      index_t target = to.offset + row * to.row;
      const auto copy = [&](index_t lane) GNOMON_DETAIL_LAMBDA {
        __builtin_memcpy(pointer_at<char>(target + lane * to.lane),
                         pointer_at<char>(source + lane * from.lane), kBytes);
      };
      for (index_t left = lanes; left > 1;
           left -= 2, source += 2 * from.lane, target += 2 * to.lane) {
        keep_branches();
        copy(0);
        copy(1);
      }
      if (lanes % 2 != 0) copy(0);
    }
  }

  /// Each row repeats one element.
  __attribute__((noinline)) GNOMON_DETAIL_HOT void spread() const {
    const Side from = from_;
    const Side to = to_;
    for (index_t row = 0, rows = rows_, last = lanes_ * kBytes - 16; row < rows; ++row) {
      Word word;
      __builtin_memcpy(&word, pointer_at<char>(from.offset + row * from.row), kBytes);
      fill_with_word(word, to.offset + row * to.row, last);
    }
  }

  /// Each copy doubles the rows that are there.
  __attribute__((noinline)) void repeat_first_row() {
    const index_t total = std::exchange(rows_, 1) * lanes_ * kBytes;
    run();
    for (index_t done = lanes_ * kBytes; done < total; done *= 2) {
      __builtin_memcpy(pointer_at<char>(to_.offset + done), pointer_at<char>(to_.offset),
                       static_cast<std::size_t>(lesser(done, total - done)));
    }
  }

  /// For short records on one side or both. False if they lie too far apart, or are too few.
  __attribute__((noinline)) bool shuffle(bool is_packed) const {
    Shuffle job{from_.offset, to_.offset, kBytes};
    if (is_packed && lanes_ <= 32 && rows_ > lanes_) {
      job.set(rows_, lanes_, from_.row, from_.lane, 0);
    } else {
      job.set(lanes_, rows_, from_.lane, from_.row, to_.row);
    }
    // Squares take fewer shuffles for long records.
    const bool has_squares = from_.row == kBytes && lesser(rows_, lanes_) * kBytes >= 16;
    return vectorised_shuffle<(kBytes >= 4)>(
        job, has_squares || (kBytes < 4 && (splits_records() || joins_records())) ? 4 : 16);
  }

  // Records that are shorter than the side of a square go through squares all the same, with a tile
  // on the side of the planes. What lies past a record is moved too, and so the last few stay out.

  static constexpr index_t kSide = 16 / kBytes;
  static constexpr index_t kRecordsInTile = 448 / kBytes;

  bool splits_records() const {
    return rows_ > 2 && lanes_ >= 4 * kSide && from_.row != 0 &&
           (rows_ - 1) * magnitude(from_.row) < lesser<index_t>(from_.lane, 32) &&
           from_.lane <= 64 && (rows_ < kSide || magnitude(from_.row) > kBytes);
  }

  bool joins_records() const {
    return lanes_ > 2 && lanes_ < kSide && rows_ >= 4 * kSide && from_.row == kBytes &&
           to_.row == lanes_ * kBytes;
  }

  /// Calls `body(first, count)` for runs of records that fit the tile. They may overlap.
  template <class Body>
  static void for_each_run(index_t records, const Body& body) {
    for (index_t next = 0; next < records; next += kRecordsInTile) {
      const index_t first = lesser(next, records - kSide);
      body(first, lesser(kRecordsInTile, records - first));
    }
  }

  __attribute__((noinline)) void split_records() {
    alignas(64) char tile[2 * kSide][kRecordsInTile * kBytes];
    if (from_.row < 0) {
      from_.reverse_rows(rows_);
      to_.reverse_rows(rows_);
    }
    const index_t gap = from_.row / kBytes;
    const index_t records = lanes_ - divide_up(16, from_.lane);
    for_each_run(records, [&](index_t first, index_t count) {
      vectorised_transposition<Word>()({from_.offset + first * from_.lane, from_.lane,
                                        address_of(tile), sizeof tile[0], count,
                                        greater((rows_ - 1) * gap + 1, kSide)});
      copy_adjacent_rows({address_of(tile), gap * kSizeOf<decltype(tile[0])>},
                         {to_.offset + first * kBytes, to_.row}, rows_, count * kBytes);
    });
    skip_lanes(records);
    copy_elements();
  }

  __attribute__((noinline)) void join_records() {
    alignas(64) char tile[kSide][kRecordsInTile * kBytes] = {};
    turn();
    const index_t records = lanes_ - divide_up(16, to_.lane);
    for_each_run(records, [&](index_t first, index_t count) {
      copy_adjacent_rows({from_.offset + first * kBytes, from_.row},
                         {address_of(tile), sizeof tile[0]}, rows_, count * kBytes);
      vectorised_transposition<Word>()({address_of(tile), sizeof tile[0],
                                        to_.offset + first * to_.lane, to_.lane, kSide, count});
    });
    skip_lanes(records);
    copy_elements();
  }

  void skip_lanes(index_t count) {
    from_.offset += count * from_.lane;
    to_.offset += count * to_.lane;
    lanes_ -= count;
  }

  /// A transposition whose source skips elements is two moves, through a tile.
  __attribute__((noinline)) void close_gaps_and_turn() const {
    constexpr index_t kRoom = 4096;
    alignas(64) char tile[kRoom];
    const index_t height = lesser<index_t>(rows_, kRoom / 64);
    const index_t width = kRoom / (height * kBytes) & -8;
    for (index_t lane = 0; lane < lanes_; lane += width) {
      for (index_t row = 0; row < rows_; row += height) {
        const index_t rows = lesser(height, rows_ - row);
        const index_t lanes = lesser(width, lanes_ - lane);
        const PanelWalk packed{address_of(tile), rows * kBytes, kBytes, 0};
        copy_panel<kBytes>(
            {from_.offset + lane * from_.lane + row * from_.row, from_.lane, from_.row, 0}, packed,
            rows, lanes);
        copy_panel<kBytes>(packed,
                           {to_.offset + lane * to_.lane + row * to_.row, to_.lane, to_.row, 0},
                           rows, lanes);
      }
    }
  }

  Side from_;
  Side to_;
  index_t rows_;
  index_t lanes_;
};

template <int kBytes>
void copy_panel(const PanelWalk& from, const PanelWalk& to, index_t rows, index_t lanes) {
  if (rows == 0 || lanes == 0) return;
  PanelMove<kBytes>(from, to, rows, lanes).run();
}

GNOMON_DETAIL_ENTRY void move_panel(const void* copy, const CpuPanel& panel) {
  (*static_cast<const PanelCopy*>(copy))(panel.walks[1], panel.walks[0], panel.rows, panel.lanes);
}

}  // namespace gnomon::detail
