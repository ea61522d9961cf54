#pragma once

#include <gnomon/eval/task.hpp>
#include <gnomon/eval/tiling.hpp>
#include <gnomon/launch/kernel.hpp>

#if defined(__CUDACC__)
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
  GNOMON_DETAIL_DEVICE unsigned take_digit(unsigned& number) const {
    const unsigned whole = number;
    number = (__umulhi(number, multiplier) + number) >> shift;
    return whole - number * divisor;
  }
};

/// Numbers the packs of a map. `digits[0]` is the packs in a row, and the outer axes follow.
struct PackGrid {
  unsigned packs = 0;
  /// The elements after the last full pack of a map with a single row.
  unsigned leftover = 0;
  Array<Divider, kMaxRank> digits;
};

/// Each thread moves `kPacks` packs of W elements, and loads them all before it stores any.
template <int W, int kPacks>
struct GpuMap {
  static constexpr const char* name = "gnomon's map kernel";
  static constexpr int max_threads = 128;

  template <class AnyProgram, class AnyJob>
  GNOMON_DETAIL_DEVICE static void Map(const AnyJob& job, const PackGrid& grid,
                                       const AnyProgram& program) {
    constexpr int kSlots = AnyProgram::slots;
    const Schedule& schedule = job.schedule;
    const unsigned own = blockIdx.x * (max_threads * kPacks) + threadIdx.x;
    Array<Walk, kSlots> origin;
    GNOMON_DETAIL_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      origin[slot] = {job.tracks[slot].origin, job.tracks[slot].lane_step};
    }

    if constexpr (W > 1) {
      if (own < grid.leftover) {
        const Cursor<serial::Unit<gpu, 1>, true> at{origin.data(), nullptr, 0, &schedule.faults,
                                                    static_cast<int>(grid.packs * W + own)};
        program.write(at, schedule.each_element, program.load(at, schedule.each_element), false);
      }
    }
    if (own >= grid.packs) return;

    Array<Walk, kSlots> walks[kPacks];
    unsigned in_row[kPacks];
    GNOMON_DETAIL_UNROLL
    for (int u = 0; u < kPacks; ++u) {
      // A pack past the end loads the thread's first again, so that no load needs a branch.
      in_row[u] = own + u * max_threads < grid.packs ? own + u * max_threads : own;
      walks[u] = origin;
    }
    if (schedule.outer_rank > 0) find_rows(job, grid, walks, in_row);

    using At = Cursor<serial::Unit<gpu, W>, true>;
    const auto at = [&](int u) GNOMON_DETAIL_LAMBDA {
      return At{walks[u].data(), nullptr, 0, &schedule.faults, static_cast<int>(in_row[u] * W)};
    };
    typename AnyProgram::template Packs<At> values[kPacks];
    GNOMON_DETAIL_UNROLL
    for (int u = 0; u < kPacks; ++u) values[u] = program.load(at(u), schedule.each_element);
    GNOMON_DETAIL_UNROLL
    for (int u = 0; u < kPacks; ++u) {
      if (own + u * max_threads < grid.packs) {
        program.write(at(u), schedule.each_element, values[u], false);
      }
    }
  }

  template <class AnyJob, int kSlots>
  GNOMON_DETAIL_DEVICE static void find_rows(const AnyJob& job, const PackGrid& grid,
                                             Array<Walk, kSlots> (&walks)[kPacks],
                                             unsigned (&in_row)[kPacks]) {
    unsigned rest[kPacks];
    GNOMON_DETAIL_UNROLL
    for (int u = 0; u < kPacks; ++u) {
      rest[u] = in_row[u];
      in_row[u] = grid.digits[0].take_digit(rest[u]);
    }
    GNOMON_DETAIL_NO_UNROLL
    for (int digit = 0; digit < job.schedule.outer_rank; ++digit) {
      GNOMON_DETAIL_UNROLL
      for (int u = 0; u < kPacks; ++u) {
        const index_t steps = grid.digits[digit + 1].take_digit(rest[u]);
        GNOMON_DETAIL_UNROLL
        for (int slot = 0; slot < kSlots; ++slot) {
          walks[u][slot].offset += steps * job.tracks[slot].outer[digit];
        }
      }
    }
  }
};

template <int W, class AnyProgram, class AnyJob>
void launch_map(const AnyProgram& program, const AnyJob& job, StreamRef stream, const Call& call) {
  // Long formulas keep the memory busy without a second pack, and need the registers.
  constexpr int kPacks = AnyProgram::cost > 24 ? 1 : (W > 1 || AnyProgram::cost > 12 ? 2 : 4);
  using Op = GpuMap<W, kPacks>;
  const Schedule& schedule = job.schedule;
  PackGrid grid{static_cast<unsigned>(schedule.lanes / W * schedule.tasks),
                static_cast<unsigned>(schedule.lanes % W),
                {}};
  grid.digits[0] = Divider::by(schedule.lanes / W);
  for (int digit = 0; digit < schedule.outer_rank; ++digit) {
    grid.digits[digit + 1] = Divider::by(schedule.outer[digit]);
  }
  const index_t blocks = divide_up(grid.packs, index_t{Op::max_threads} * kPacks);
  Kernel<Op, gpu>::Launch({stream, call.caller}, LaunchConfig{blocks, Op::max_threads}, job, grid,
                          program);
}

}  // namespace gnomon::detail
#endif
