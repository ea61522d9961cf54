#pragma once

#include <gnomon/gpu/copies.hpp>
#include <gnomon/gpu/pack_grid.hpp>
#include <gnomon/gpu/repeats.hpp>
#include <gnomon/gpu/tall_packs.hpp>
#include <gnomon/launch/kernel.hpp>
#include <gnomon/node/pieces.hpp>

#if defined(__CUDACC__)
namespace gnomon::detail {

/// A thread's panel is one pack of W elements wide. It loads `kBatch` packs before it stores any;
/// with `kTall` they are single elements, and make one tall pack.
template <int W, int kBatch, bool kTall, bool kCallsUser>
struct GpuMap : Polls<kCallsUser> {
  static constexpr const char* name = "gnomon's map kernel";
  static constexpr int max_threads = greater(kMapBlock, kLargestChosenBlock);
  using Unit = serial::Unit<gpu, W>;

  template <class AnyProgram, class AnyJob>
  GNOMON_DETAIL_DEVICE static void Map(const AnyJob& job, const PackGrid& grid,
                                       const AnyProgram& program,
                                       const RepeatsOf<AnyProgram, W>& repeats) {
    constexpr int kSlots = AnyProgram::slots;
    const Schedule& schedule = job.schedule;
    Panel<Unit, kSlots> panel{{}, {}, 0, W, true, nullptr, &schedule.faults};
    GNOMON_DETAIL_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      panel.walks[slot] = {job.walks[slot].offset, job.walks[slot].lane_step};
      panel.row_steps[slot] = job.walks[slot].row_step;
    }
    const unsigned own = blockIdx.x * blockDim.x + threadIdx.x;
    if constexpr (W > 1) {
      if (own < grid.leftover) {
        const int lane = static_cast<int>(own) - schedule.head;
        const Cursor<serial::Unit<gpu, 1>, true> at{
            panel.walks.data(), nullptr, 0, panel.faults,
            lane < 0 ? lane : lane + static_cast<int>(grid.packed)};
        auto value = repeats.load(program, at, schedule.each_element);
        if (program.accumulates()) program.add_old(at, value);
        program.write(at, schedule.each_element, value, false);
      }
    }
    if (W == 1 && !AnyProgram::has_pads && schedule.tiled) {
      if constexpr (W == 1 && !AnyProgram::has_pads) enter_tile(job, grid, program, panel);
    } else {
      if (own >= grid.threads) return;
      panel.rows = grid.find_packs<W>(job, own, panel.walks);
    }
    GNOMON_DETAIL_UNROLL
    for (int slot = 0; kTall && slot < kSlots; ++slot)
      panel.walks[slot].step = panel.row_steps[slot];
    for_each_piece(program, panel, [&](const auto& piece) GNOMON_DETAIL_LAMBDA {
      if constexpr (kTall) {
        run_tall_packs(program, repeats, schedule.each_element, piece);
      } else {
        run_rows(program, repeats, schedule.each_element, piece);
      }
    });
  }

  template <class AnyProgram, class AnyPanel>
  GNOMON_DETAIL_DEVICE static void run_tall_packs(const AnyProgram& program,
                                                  const RepeatsOf<AnyProgram, W>& repeats,
                                                  unsigned chosen, AnyPanel panel) {
    GNOMON_DETAIL_NO_UNROLL
    for (int left = panel.rows; left > 0; left -= kBatch, panel.walks = panel.row(kBatch)) {
      const Cursor<TallUnit<kBatch>, false, Mode::prepared> at{
          panel.walks.data(), nullptr, 0, panel.faults, 0, 1, 0, lesser(left, kBatch)};
      auto values = repeats.load(program, at, chosen);
      if (program.accumulates()) program.add_old(at, values);
      program.write(at, chosen, values, false);
    }
  }

  template <class AnyProgram, class AnyPanel>
  GNOMON_DETAIL_DEVICE static void run_rows(const AnyProgram& program,
                                            const RepeatsOf<AnyProgram, W>& repeats,
                                            unsigned chosen, const AnyPanel& panel) {
    using At = Cursor<Unit, true, Mode::prepared>;
    const auto at = [&](const auto& walks)
                        GNOMON_DETAIL_LAMBDA { return At{walks.data(), nullptr, 0, panel.faults}; };
    typename AnyPanel::Walks walks[kBatch];
    const auto step = [&](int from, int to, bool moves) GNOMON_DETAIL_LAMBDA {
      GNOMON_DETAIL_UNROLL
      for (int slot = 0; slot < AnyPanel::slots; ++slot) {
        walks[to][slot] = walks[from][slot];
        if (moves) walks[to][slot].offset += panel.row_steps[slot];
      }
    };
    walks[0] = panel.walks;
    GNOMON_DETAIL_NO_UNROLL
    for (int left = panel.rows; left > 0; left -= kBatch, step(kBatch - 1, 0, true)) {
      typename AnyProgram::template Packs<At> values[kBatch];
      GNOMON_DETAIL_UNROLL
      for (int u = 0; u < kBatch; ++u) {
        // Past the end it loads the last pack again, so that no load needs a branch.
        if (u > 0) step(u - 1, u, u < left);
        values[u] = repeats.load(program, at(walks[u]), chosen);
      }
      if (program.accumulates()) {
        GNOMON_DETAIL_UNROLL
        for (int u = 0; u < kBatch; ++u) program.add_old(at(walks[u]), values[u]);
      }
      GNOMON_DETAIL_UNROLL
      for (int u = 0; u < kBatch; ++u) {
        if (u < left) program.write(at(walks[u]), chosen, values[u], false);
      }
    }
  }

  /// A block has one tile. Its threads fetch the transposed inputs, and then each takes every
  /// fourth row of one lane.
  template <class AnyJob, class AnyProgram, class AnyPanel>
  GNOMON_DETAIL_DEVICE static void enter_tile(const AnyJob& job, const PackGrid& grid,
                                              const AnyProgram& program, AnyPanel& panel) {
    const auto counter = [&](Counter which, int digit) GNOMON_DETAIL_LAMBDA {
      return static_cast<unsigned>(job.walks[AnyPanel::slots + which].outer[digit]);
    };
    auto lanes = static_cast<unsigned>(job.schedule.lanes);
    auto rows = static_cast<unsigned>(job.schedule.rows);
    unsigned number = blockIdx.x;
    GNOMON_DETAIL_NO_UNROLL
    for (int digit = 0; digit < job.schedule.outer_rank; ++digit) {
      const unsigned steps = grid.digits[digit + 1].take_digit(number);
      lanes -= steps * counter(kFirstLane, digit);
      rows -= steps * counter(kFirstRow, digit);
      PackGrid::advance(job, digit, steps, panel.walks);
    }
    lanes = lesser<unsigned>(lanes, kTileSide);
    constexpr int kRows = tile_rows_for(kTall ? kBatch : 1);
    rows = lesser<unsigned>(rows, kRows);
    program.visit([&](const auto& node, auto place) GNOMON_DETAIL_LAMBDA {
      using Node = std::remove_cvref_t<decltype(node)>;
      if constexpr (Node::kind == NodeKind::leaf) {
        constexpr int kSlot = decltype(place)::slot;
        constexpr int kBytes = kSizeOf<typename Node::Element>;
        if (job.staging[kSlot].offset < 0) return;
        const index_t tile = staging_memory() + job.staging[kSlot].offset;
        if (job.staging[kSlot].fetches) {
          fetch_tile<kBytes, kRows>(panel.walks[kSlot].offset, panel.walks[kSlot].step,
                                    panel.row_steps[kSlot], static_cast<int>(lanes),
                                    static_cast<int>(rows), within_shared(tile));
        }
        panel.walks[kSlot] = {tile, kBytes};
        panel.row_steps[kSlot] = tile_pitch(kBytes);
      }
    });
    __syncthreads();
    constexpr unsigned kWarps = kMapBlock / kWarp;
    const unsigned lane = threadIdx.x % kWarp;
    const unsigned warp = threadIdx.x / kWarp;
    PackGrid::advance_lanes(lane, panel.walks);
    panel.walks = panel.row(static_cast<int>(warp));
    GNOMON_DETAIL_UNROLL
    for (int slot = 0; slot < AnyPanel::slots; ++slot) panel.row_steps[slot] *= kWarps;
    panel.rows = lane < lanes ? static_cast<int>((rows + kWarps - 1 - warp) / kWarps) : 0;
  }
};

__attribute__((noinline)) inline LaunchConfig config_of_map(const Schedule& schedule,
                                                            const PackGrid& grid) {
  const index_t block =
      schedule.tiled ? kMapBlock : LaunchChoice::or_default(schedule.choice.block, kMapBlock);
  return {schedule.tiled ? grid.threads : divide_up(grid.threads, block), block,
          static_cast<std::size_t>(schedule.staged_bytes)};
}

template <int W, class AnyProgram, class AnyJob>
void launch_map(const AnyProgram& program, AnyJob& job, StreamRef stream, const Call& call) {
  constexpr bool kTall = W == 1 && tall_lanes<AnyProgram>() > 1;
  // Long formulas keep the memory busy with one wide pack, and need the registers.
  constexpr bool kIsLong = AnyProgram::cost > (W > 1 ? 24 : 48);
  constexpr int kBatch = kTall ? tall_lanes<AnyProgram>() : (kIsLong ? 1 : 4);
  // A thread pays once for finding its place and its pads' sources, so narrow packs come in
  // numbers.
  constexpr int kBatches = (W > 1 ? greater(4, 16 / W) : 32) / kBatch;
  const PackGrid grid = pack_grid(job.schedule, span_of(job.walks), W, kBatch, kBatches, kTall);
  Kernel<GpuMap<W, kBatch, kTall, AnyProgram::calls_user>, gpu>::Launch(
      {stream, call.caller}, config_of_map(job.schedule, grid), job, grid, program,
      RepeatsOf<AnyProgram, W>(program, job));
}

}  // namespace gnomon::detail
#endif
