#pragma once

#include <gnomon/eval/gpu_copies.hpp>
#include <gnomon/eval/pack_grid.hpp>
#include <gnomon/eval/pieces.hpp>
#include <gnomon/launch/kernel.hpp>

#if defined(__CUDACC__)
namespace gnomon::detail {

/// A thread's sheet is one pack of W elements wide. It loads `kBatch` packs before it stores any.
template <int W, int kBatch, bool kCallsUser>
struct GpuMap : Polls<kCallsUser> {
  static constexpr const char* name = "gnomon's map kernel";
  static constexpr int max_threads = greater(kMapBlock, kLargestChosenBlock);
  using Unit = serial::Unit<gpu, W>;

  template <class AnyProgram, class AnyJob>
  GNOMON_DETAIL_DEVICE static void Map(const AnyJob& job, const PackGrid& grid,
                                       const AnyProgram& program) {
    constexpr int kSlots = AnyProgram::slots;
    const Schedule& schedule = job.schedule;
    Sheet<Unit, kSlots> sheet{{}, {}, 0, W, true, nullptr, &schedule.faults};
    GNOMON_DETAIL_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      sheet.walks[slot] = {job.tracks[slot].origin, job.tracks[slot].lane_step};
      sheet.row_steps[slot] = job.tracks[slot].row_step;
    }
    const unsigned own = blockIdx.x * blockDim.x + threadIdx.x;
    if constexpr (W > 1) {
      if (own < grid.leftover) {
        const Cursor<serial::Unit<gpu, 1>, true> at{sheet.walks.data(), nullptr, 0, sheet.faults,
                                                    static_cast<int>(grid.first_leftover + own)};
        program.run(at, schedule.each_element);
      }
    }
    if (W == 1 && !AnyProgram::has_pads && schedule.tiled) {
      if constexpr (W == 1 && !AnyProgram::has_pads) enter_tile(job, grid, program, sheet);
    } else {
      if (own >= grid.threads) return;
      find_packs(job, grid, own, sheet);
    }
    for_each_piece(program, sheet, [&](const auto& piece) GNOMON_DETAIL_LAMBDA {
      run_rows(program, schedule.each_element, piece);
    });
  }

  template <class AnyProgram, class AnySheet>
  GNOMON_DETAIL_DEVICE static void run_rows(const AnyProgram& program, unsigned chosen,
                                            const AnySheet& sheet) {
    using At = Cursor<Unit, true, Stage::prepared>;
    const auto at = [&](const auto& walks)
                        GNOMON_DETAIL_LAMBDA { return At{walks.data(), nullptr, 0, sheet.faults}; };
    typename AnySheet::Walks walks[kBatch];
    const auto step = [&](int from, int to, bool moves) GNOMON_DETAIL_LAMBDA {
      GNOMON_DETAIL_UNROLL
      for (int slot = 0; slot < AnySheet::slots; ++slot) {
        walks[to][slot] = walks[from][slot];
        if (moves) walks[to][slot].offset += sheet.row_steps[slot];
      }
    };
    walks[0] = sheet.walks;
    GNOMON_DETAIL_NO_UNROLL
    for (int left = sheet.rows; left > 0; left -= kBatch, step(kBatch - 1, 0, true)) {
      typename AnyProgram::template Packs<At> values[kBatch];
      GNOMON_DETAIL_UNROLL
      for (int u = 0; u < kBatch; ++u) {
        // Past the end it loads the last pack again, so that no load needs a branch.
        if (u > 0) step(u - 1, u, u < left);
        values[u] = program.load(at(walks[u]), chosen);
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

  template <class AnyJob, class AnySheet>
  GNOMON_DETAIL_DEVICE static void advance(const AnyJob& job, int digit, unsigned steps,
                                           AnySheet& sheet) {
    GNOMON_DETAIL_UNROLL
    for (int slot = 0; slot < AnySheet::slots; ++slot) {
      sheet.walks[slot].offset += index_t{steps} * job.tracks[slot].outer[digit];
    }
  }

  template <class AnySheet>
  GNOMON_DETAIL_DEVICE static void advance_lanes(unsigned lanes, AnySheet& sheet) {
    GNOMON_DETAIL_UNROLL
    for (int slot = 0; slot < AnySheet::slots; ++slot) {
      sheet.walks[slot].offset = sheet.walks[slot].at(lanes);
    }
  }

  template <class AnyJob, class AnySheet>
  GNOMON_DETAIL_DEVICE static void find_packs(const AnyJob& job, const PackGrid& grid,
                                              unsigned number, AnySheet& sheet) {
    unsigned place = grid.digits[0].take_digit(number);
    advance_lanes(place * W, sheet);
    GNOMON_DETAIL_NO_UNROLL
    for (int digit = 0; digit < job.schedule.outer_rank; ++digit) {
      const unsigned steps = grid.digits[digit + 1].take_digit(number);
      if (digit + 1 == grid.stepping) place = steps;
      advance(job, digit, steps, sheet);
    }
    sheet.rows = grid.steps + (place < grid.longer ? 1 : 0);
  }

  /// A block has one tile. Its threads fetch the transposed inputs, and then each takes every
  /// fourth row of one lane.
  template <class AnyJob, class AnyProgram, class AnySheet>
  GNOMON_DETAIL_DEVICE static void enter_tile(const AnyJob& job, const PackGrid& grid,
                                              const AnyProgram& program, AnySheet& sheet) {
    const auto counter = [&](Counter which, int digit) GNOMON_DETAIL_LAMBDA {
      return static_cast<unsigned>(job.tracks[AnySheet::slots + which].outer[digit]);
    };
    auto lanes = static_cast<unsigned>(job.schedule.lanes);
    auto rows = static_cast<unsigned>(job.schedule.rows);
    unsigned number = blockIdx.x;
    GNOMON_DETAIL_NO_UNROLL
    for (int digit = 0; digit < job.schedule.outer_rank; ++digit) {
      const unsigned steps = grid.digits[digit + 1].take_digit(number);
      lanes -= steps * counter(kFirstLane, digit);
      rows -= steps * counter(kFirstRow, digit);
      advance(job, digit, steps, sheet);
    }
    lanes = lesser<unsigned>(lanes, kTileSide);
    rows = lesser<unsigned>(rows, kTileSide);
    program.visit([&](const auto& node, auto place) GNOMON_DETAIL_LAMBDA {
      using Node = std::remove_cvref_t<decltype(node)>;
      if constexpr (Node::kind == NodeKind::leaf) {
        constexpr int kSlot = decltype(place)::slot;
        constexpr int kBytes = kSizeOf<typename Node::Element>;
        if (!job.staging[kSlot].fetches) return;
        const index_t tile = staging_memory() + job.staging[kSlot].offset;
        fetch_tile<kBytes>(sheet.walks[kSlot].offset, sheet.walks[kSlot].step,
                           sheet.row_steps[kSlot], static_cast<int>(lanes), static_cast<int>(rows),
                           tile);
        sheet.walks[kSlot] = {tile, kBytes};
        sheet.row_steps[kSlot] = tile_pitch(kBytes);
      }
    });
    __syncthreads();
    constexpr unsigned kWarps = kMapBlock / kWarp;
    const unsigned lane = threadIdx.x % kWarp;
    const unsigned warp = threadIdx.x / kWarp;
    advance_lanes(lane, sheet);
    sheet.walks = sheet.row(static_cast<int>(warp));
    GNOMON_DETAIL_UNROLL
    for (int slot = 0; slot < AnySheet::slots; ++slot) sheet.row_steps[slot] *= kWarps;
    sheet.rows = lane < lanes ? static_cast<int>((rows + kWarps - 1 - warp) / kWarps) : 0;
  }
};

template <int W, class AnyProgram, class AnyJob>
void launch_map(const AnyProgram& program, AnyJob& job, StreamRef stream, const Call& call) {
  // Long formulas keep the memory busy with one pack, and need the registers. Single elements
  // need twice the loads in flight.
  constexpr int kCost = AnyProgram::cost;
  constexpr bool kDoubles = W == 1 && kCost <= 12 && !AnyProgram::checks_indices;
  constexpr int kBatch = kCost > 24 ? 1 : (kDoubles ? 8 : 4);
  // A thread pays once for finding its place and its pads' sources, so narrow packs come in
  // numbers.
  constexpr int kBatches = AnyProgram::has_pads ? 32 / kBatch : (W > 1 ? 4 : 8) / kBatch;
  const Schedule& schedule = job.schedule;
  const PackGrid grid = pack_grid(schedule, span_of(job.tracks), W, kBatch, kBatches);
  const index_t block =
      schedule.tiled ? kMapBlock : LaunchChoice::or_default(schedule.choice.block, kMapBlock);
  const LaunchConfig config{schedule.tiled ? grid.threads : divide_up(grid.threads, block), block,
                            static_cast<std::size_t>(schedule.staged_bytes)};
  Kernel<GpuMap<W, kBatch, AnyProgram::calls_user>, gpu>::Launch({stream, call.caller}, config, job,
                                                                 grid, program);
}

}  // namespace gnomon::detail
#endif
