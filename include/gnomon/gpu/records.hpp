#pragma once

#include <gnomon/gpu/pack_grid.hpp>
#include <gnomon/gpu/teams.hpp>
#include <gnomon/launch/kernel.hpp>

#if defined(__CUDACC__)
namespace gnomon::detail {

/// Reductions as plain loops. A *record* is all that lies behind one output. Neighbouring threads
/// take neighbouring records, as they would elements of a map, and each works on W at a time.
template <int W, bool kCallsUser>
struct GpuRecords : Polls<kCallsUser> {
  static constexpr const char* name = "gnomon's record kernel";
  static constexpr int max_threads = kColumnBlock;

  /// A walk's `row_step` leads to the thread's next record, and its `task_step` through one.
  template <class AnyProgram, class AnyJob>
  GNOMON_DETAIL_DEVICE static void Map(const AnyJob& job, const PackGrid& grid,
                                       const AnyProgram& program) {
    constexpr int kSlots = AnyProgram::slots;
    const unsigned own = blockIdx.x * blockDim.x + threadIdx.x;
    if (own >= grid.threads) return;
    Panel<serial::Unit<gpu, W>, kSlots> panel{
        {}, {}, static_cast<int>(job.schedule.rows), W, false, nullptr, &job.schedule.faults};
    GNOMON_DETAIL_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      panel.walks[slot] = {job.walks[slot].offset, job.walks[slot].lane_step};
    }
    int left = grid.find_packs<1>(job, own, panel.walks);
    GNOMON_DETAIL_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      panel.walks[slot].step = job.walks[slot].row_step;
      panel.row_steps[slot] = job.walks[slot].task_step;
    }
    GNOMON_DETAIL_NO_UNROLL
    while (left > 0) {
      // The last few records each fill all the lanes of a pack, so that every pack is whole.
      const int taken = left < W ? 1 : W;
      GNOMON_DETAIL_UNROLL
      for (int slot = 0; slot < kSlots; ++slot) {
        if (taken == 1) panel.walks[slot].step = 0;
      }
      run_task(GpuLoneTeam{}, program, job, Position<kSlots>{}, panel);
      GNOMON_DETAIL_UNROLL
      for (int slot = 0; slot < kSlots; ++slot) {
        panel.walks[slot].offset += taken * job.walks[slot].row_step;
      }
      left -= taken;
    }
  }
};

template <int W, class AnyProgram, class AnyJob>
void launch_records(const AnyProgram& program, AnyJob& job, StreamRef stream, const Call& call) {
  const Schedule& schedule = job.schedule;
  for (JobWalk& walk : span_of(job.walks)) walk.task_step = walk.row_step;
  const PackGrid grid = pack_grid(schedule, span_of(job.walks), 1, W,
                                  static_cast<int>(divide_up(kRecordPacks, schedule.rows)));
  const int block = lesser(small_teams_block(schedule), kColumnBlock);
  Kernel<GpuRecords<W, AnyProgram::calls_user>, gpu>::Launch(
      {stream, call.caller}, LaunchConfig{divide_up(grid.threads, block), block}, job, grid,
      program);
}

}  // namespace gnomon::detail
#endif
