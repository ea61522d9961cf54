#pragma once

#include <gnomon/plan/tiling.hpp>
#include <gnomon/simd/walk.hpp>

// How the threads of a GPU map share its packs. Each finds its first pack by division, and the
// others at even steps along one axis.
namespace gnomon::detail {

/// Divides numbers below 2^31 with one multiplication (Granlund and Montgomery, 1994).
struct Divider {
  unsigned divisor = 1;
  unsigned multiplier = 1;
  unsigned shift = 0;

  static Divider by(index_t divisor) {
    const int shift = bits_for(divisor);
    const index_t multiplier = (((index_t{1} << shift) - divisor) << 32) / divisor + 1;
    return {static_cast<unsigned>(divisor), static_cast<unsigned>(multiplier),
            static_cast<unsigned>(shift)};
  }

  /// Returns the remainder, and leaves the quotient in `number`.
  GNOMON_DETAIL_INLINE unsigned take_digit(unsigned& number) const {
    const unsigned whole = number;
    number = (static_cast<unsigned>(std::uint64_t{number} * multiplier >> 32) + number) >> shift;
    return whole - number * divisor;
  }
};

struct PackGrid {
  /// Those that have packs.
  unsigned threads = 0;
  /// A thread's number has a digit for the packs of a row, and then one for each outer axis.
  Array<Divider, kMaxRank + 1> digits;
  /// The digit along which a thread steps. It has `steps` packs, or one more below `longer`.
  int stepping = 0;
  int steps = 0;
  unsigned longer = 0;
  /// The elements of a map with a single row that are in no pack: its head, and those after the
  /// `packed` ones.
  unsigned leftover = 0;
  unsigned packed = 0;

  template <class AnyJob, int kSlots>
  GNOMON_DETAIL_INLINE static void advance(const AnyJob& job, int digit, unsigned count,
                                           Array<LaneWalk, kSlots>& walks) {
    GNOMON_DETAIL_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      walks[slot].offset += index_t{count} * job.walks[slot].outer[digit];
    }
  }

  template <int kSlots>
  GNOMON_DETAIL_INLINE static void advance_lanes(unsigned lanes, Array<LaneWalk, kSlots>& walks) {
    GNOMON_DETAIL_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) walks[slot].offset = walks[slot].at(lanes);
  }

  /// Moves the walks to a thread's first pack of W lanes, and returns how many it has.
  template <int W, class AnyJob, int kSlots>
  GNOMON_DETAIL_INLINE int find_packs(const AnyJob& job, unsigned thread,
                                      Array<LaneWalk, kSlots>& walks) const {
    unsigned place = digits[0].take_digit(thread);
    advance_lanes(place * W, walks);
    GNOMON_DETAIL_NO_UNROLL
    for (int digit = 0; digit < job.schedule.outer_rank; ++digit) {
      const unsigned count = digits[digit + 1].take_digit(thread);
      if (digit + 1 == stepping) place = count;
      advance(job, digit, count, walks);
    }
    return steps + (place < longer ? 1 : 0);
  }
};

/// The threads to lay along `extent` so that each takes at most `most` steps. They load `batch`
/// at a time, used or not, and setting one up costs at least as much as a load.
inline index_t threads_along(index_t extent, index_t batch, index_t most) {
  const auto cost = [&](index_t threads) {
    return threads * (1 + round_up(divide_up(extent, threads), batch));
  };
  index_t best = divide_up(extent, most);
  for (index_t steps = most - batch; 2 * steps >= most && steps > 0; steps -= batch) {
    if (cost(divide_up(extent, steps)) < cost(best)) best = divide_up(extent, steps);
  }
  return best;
}

/// Also starts each walk at the first pack, and makes its `row_step` the distance between a
/// thread's packs. A thread takes up to `batches` times `batch`, if the card is full without them.
__attribute__((noinline)) inline PackGrid pack_grid(const Schedule& schedule, Span<JobWalk> walks,
                                                    int pack_lanes, int batch, int batches,
                                                    bool is_tall = false) {
  PackGrid grid;
  Array<index_t, kMaxRank + 1> extent{{(schedule.lanes - schedule.head) / pack_lanes}};
  grid.packed = static_cast<unsigned>(extent[0] * pack_lanes);
  for (int digit = 0; digit < schedule.outer_rank; ++digit) {
    extent[digit + 1] = schedule.outer[digit];
  }
  if (schedule.tiled) {
    grid.threads = static_cast<unsigned>(schedule.tasks);
    extent[0] = 1;
  } else {
    const index_t packs = extent[0] * schedule.tasks;
    const index_t most = LaunchChoice::or_default(
        schedule.choice.items,
        batch *
            clamped<index_t>((packs / batch + kThreadsToFill / 2) / kThreadsToFill, 1, batches));
    // The slowest axis that is long enough keeps a warp's packs together.
    for (int digit = 1; digit <= schedule.outer_rank; ++digit) {
      if (extent[digit] >= lesser(4 * most, extent[grid.stepping])) grid.stepping = digit;
    }
    index_t least_across = 1;
    if (is_tall && schedule.look_ups_change != 0) {
      // Better still if a pack's lanes share a look-up, while warps and packs stay nearly full.
      index_t faster = 1;
      for (int digit = 0; digit <= schedule.outer_rank; faster *= extent[digit++]) {
        const index_t for_warp = divide_up(kWarp, faster);
        const bool shares = (schedule.look_ups_change >> digit & 1U) == 0;
        if (!shares || 4 * extent[digit] < 3 * for_warp * batch) continue;
        grid.stepping = digit;
        least_across = lesser(for_warp, extent[digit]);
      }
    }
    const index_t whole = extent[grid.stepping];
    index_t across = greater(threads_along(whole, batch, most), least_across);
    if (grid.stepping == 0) across = lesser(round_up(across, 32), whole);
    extent[grid.stepping] = across;
    grid.threads = static_cast<unsigned>(packs / whole * across);
    grid.steps = static_cast<int>(whole / across);
    grid.longer = static_cast<unsigned>(whole % across);
    grid.leftover = static_cast<unsigned>(schedule.lanes) - grid.packed;
    for (JobWalk& walk : walks) {
      walk.offset += schedule.head * walk.lane_step;
      walk.row_step = across * (grid.stepping == 0 ? walk.lane_step * pack_lanes
                                                   : walk.outer[grid.stepping - 1]);
    }
  }
  for (int digit = 0; digit <= schedule.outer_rank; ++digit) {
    grid.digits[digit] = Divider::by(extent[digit]);
  }
  return grid;
}

}  // namespace gnomon::detail
