#pragma once

#include <gnomon/cpu/panel.hpp>
#include <gnomon/runtime/settings.hpp>
#include <gnomon/simd/isa.hpp>

// The CPU's loops that copy from a table by adjacent integer indices. Each stops at or just before
// an index outside [0, extent), and tells how many it did.
namespace gnomon::detail {

/// g++ would drop a loop or a call that does nothing but fetch.
GNOMON_DETAIL_INLINE void fetch_line(index_t address) {
  prefetch_lines<1>(address);
  keep_branches();
}

template <class T, class Index>
__attribute__((noinline)) GNOMON_DETAIL_HOT index_t look_up_elements(T* results, const T* source,
                                                                     index_t extent,
                                                                     const Index* indices,
                                                                     index_t count,
                                                                     bool beyond_cache) {
  constexpr int kBatch = 16;
  constexpr index_t kAhead = 64;
  const bool fetches_source = extent * kSizeOf<T> >= streaming_threshold() / 2;
  const index_t last_fetch = fetches_source ? count - kAhead - kBatch : -1;
  index_t done = 0;
  for (; done + kBatch <= count; done += kBatch) {
    if (__builtin_expect(beyond_cache, 0)) {
      for (int k = 0; k < kBatch; k += 64 / largest(kSizeOf<T>, kSizeOf<Index>)) {
        fetch_line(address_of(indices + done + k) + 2048);
        fetch_line(address_of(results + done + k) + 2048);
      }
    }
    for (int k = 0; __builtin_expect(done <= last_fetch, 0) && k < kBatch; ++k) {
      const index_t coming = clamped<index_t>(indices[done + kAhead + k], 0, extent);
      fetch_line(address_of(source + coming));
    }
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < kBatch; ++k) {
      const auto position = static_cast<std::uint64_t>(indices[done + k]);
      if (__builtin_expect(position >= static_cast<std::uint64_t>(extent), 0)) return done;
      __builtin_memcpy(results + done + k, source + position, sizeof(T));
    }
  }
  return done;
}

/// A checked position for each element of a panel. The steps count positions.
struct Picks {
  const index_t* positions;
  index_t lane_step;
  index_t row_step;
  index_t rows;
  index_t lanes;
};

/// Copies a panel, whose source is moved by `stride` for each step of a position.
void pick_panel(const Picks& picks, const PanelWalk& from, index_t stride, const PanelWalk& to,
                int bytes);

#if !defined(GNOMON_COMPILED)
/// `kBytes` may be more than an element: a row of up to twice that is two words that overlap.
template <int kBytes, bool kRows>
__attribute__((noinline)) GNOMON_DETAIL_HOT void pick_words(Picks picks, PanelWalk from,
                                                            index_t stride, PanelWalk to,
                                                            index_t row_bytes) {
  const auto copy = [](index_t target, index_t source) GNOMON_DETAIL_LAMBDA {
    keep_branches();
    __builtin_memcpy(pointer_at<char>(target), pointer_at<char>(source), kBytes);
  };
  for (index_t row = 0; row < picks.rows;
       ++row, from.offset += from.row_step, to.offset += to.row_step) {
    const index_t* position = picks.positions + row * picks.row_step;
    if constexpr (kRows) {
      const index_t source = from.offset + *position * stride;
      index_t done = 0;
      do {
        copy(to.offset + done, source + done);
      } while (kBytes == 32 && (done += kBytes) + kBytes < row_bytes);
      copy(to.offset + row_bytes - kBytes, source + row_bytes - kBytes);
    } else if (picks.lanes >= 4 && picks.lane_step == 1 && from.lane_step == 0 &&
               to.lane_step == kBytes && stride == kBytes) {
      // The last four overlap those before.
      for (index_t next = 0; next < picks.lanes; next += 4) {
        const index_t first = lesser(next, picks.lanes - 4);
        GNOMON_DETAIL_UNROLL_SLOTS
        for (index_t k = 0; k < 4; ++k) {
          copy(to.offset + (first + k) * kBytes, from.offset + position[first + k] * kBytes);
        }
      }
    } else {
      for (index_t lane = 0; lane < picks.lanes; ++lane, position += picks.lane_step) {
        copy(to.offset + lane * to.lane_step,
             from.offset + lane * from.lane_step + *position * stride);
      }
    }
  }
}

GNOMON_DETAIL_ENTRY void pick_panel(const Picks& given, const PanelWalk& source, index_t stride,
                                    const PanelWalk& target, int bytes) {
  Picks picks = given;
  PanelWalk from = source;
  PanelWalk to = target;
  const index_t length = picks.lanes * bytes;
  if (picks.lane_step == 0 && from.lane_step == bytes && to.lane_step == bytes && length >= 2) {
    if (length >= 32) return pick_words<32, true>(picks, from, stride, to, length);
    if (length >= 16) return pick_words<16, true>(picks, from, stride, to, length);
    if (length >= 8) return pick_words<8, true>(picks, from, stride, to, length);
    return (length >= 4 ? pick_words<4, true> : pick_words<2, true>)(picks, from, stride, to,
                                                                     length);
  }
  if (picks.lanes < 8 && picks.rows > picks.lanes) {
    picks = {picks.positions, picks.row_step, picks.lane_step, picks.lanes, picks.rows};
    std::swap(from.lane_step, from.row_step);
    std::swap(to.lane_step, to.row_step);
  }
  if (bytes >= 4)
    return (bytes == 4 ? pick_words<4, false> : pick_words<8, false>)(picks, from, stride, to, 0);
  (bytes == 1 ? pick_words<1, false> : pick_words<2, false>)(picks, from, stride, to, 0);
}
#endif

/// Steps are in bytes. A row is adjacent in memory, and fills a cache line at least.
struct RowLookup {
  static constexpr index_t kLine = 64;
  /// The last two fetch rows ahead, which only costs time if the table fits in L2.
  enum Way : int { plain, fetches, streams };

  LaneWalk results;
  LaneWalk table;
  index_t extent;
  index_t bytes;
  Way way;
};

/// The loop is kept small, because a store of a spilled register queues behind those of the rows.
template <class T, class Index, RowLookup::Way kWay>
struct LookUpRows {
  static constexpr bool kStreams = kWay == RowLookup::streams;
  static constexpr index_t kLine = RowLookup::kLine;

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const RowLookup& given, const Index* indices,
                                       index_t* count) {
    const RowLookup rows = given;
    const auto row_at = [&](const Index* index) GNOMON_DETAIL_LAMBDA {
      return static_cast<std::uint64_t>(rows.table.offset) +
             static_cast<std::uint64_t>(*index) * static_cast<std::uint64_t>(rows.table.step);
    };
    // The hardware cannot foresee the next row, so it is fetched some way ahead.
    const Index* const end = indices + *count;
    const Index* coming = indices + lesser(divide_up(4096, rows.bytes), *count - 1);
    const Index* index = indices;
    for (index_t to = rows.results.offset; index != end; ++index, to += rows.results.step) {
      if (static_cast<std::uint64_t>(*index) >= static_cast<std::uint64_t>(rows.extent)) break;
      // `coming` is not checked yet. Any address can be fetched, if adding to it cannot overflow.
      copy_row<Unit>(to, static_cast<index_t>(row_at(index)),
                     static_cast<index_t>(row_at(coming) << 2 >> 2), rows.bytes);
      if (coming + 1 != end) ++coming;
    }
    *count = index - indices;
  }

  /// Streaming stores start at a whole line. The last line ends with the row.
  template <class Unit>
  GNOMON_DETAIL_INLINE static void copy_row(index_t to, index_t from, index_t next, index_t left) {
    const auto skip = [&](index_t bytes) GNOMON_DETAIL_LAMBDA {
      to += bytes;
      from += bytes;
      next += bytes;
      left -= bytes;
    };
    if (kStreams && to % kLine != 0) {
      copy_lines<Unit, 1>(to, from, next, false);
      skip(kLine - to % kLine);
    }
    for (; left >= 4 * kLine; skip(4 * kLine)) copy_lines<Unit, 4>(to, from, next, kStreams);
    if (left == 0) return;
    for (; left > kLine; skip(kLine)) copy_lines<Unit, 1>(to, from, next, kStreams);
    const bool is_whole = left == kLine;
    skip(left - kLine);
    copy_lines<Unit, 1>(to, from, next, kStreams && is_whole);
  }

  /// All the loads come first, and last the fetch of as many lines at `next`.
  template <class Unit, int kLines>
  GNOMON_DETAIL_INLINE static void copy_lines(index_t to, index_t from, index_t next,
                                              [[maybe_unused]] bool streaming) {
    keep_branches();
    if constexpr (sizeof(T) < 4) {
      __builtin_memcpy(pointer_at<char>(to), pointer_at<const char>(from), kLines * kLine);
    } else {
      constexpr int kPacks = kLines * kLine / kSizeOf<T> / Unit::lanes;
      typename Unit::template Pack<T> packs[kPacks];
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kPacks; ++k) {
        packs[k] = Unit::template load_dense<T>({from, 0}, k * Unit::lanes);
      }
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kPacks; ++k) {
        Unit::template store_dense<T>({to, 0}, k * Unit::lanes, packs[k], streaming);
        keep_branches();
      }
    }
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < (kWay == RowLookup::plain ? 0 : kLines); ++k) fetch_line(next + k * kLine);
  }
};

/// `count` must be above 0.
template <class T, class Index>
index_t look_up_rows(const RowLookup& rows, const Index* indices, index_t count) {
  using Loop = void (*)(const RowLookup&, const Index*, index_t*);
  constexpr int kLaneBytes = largest(4, kSizeOf<T>);
  const Loop loops[] = {vectorised<Loop, LookUpRows<T, Index, RowLookup::plain>, kLaneBytes>(),
                        vectorised<Loop, LookUpRows<T, Index, RowLookup::fetches>, kLaneBytes>(),
                        vectorised<Loop, LookUpRows<T, Index, RowLookup::streams>, kLaneBytes>()};
  loops[rows.way](rows, indices, &count);
  return count;
}

}  // namespace gnomon::detail
