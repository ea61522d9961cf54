#pragma once

#include <gnomon/gpu/copies.hpp>
#include <gnomon/gpu/teams.hpp>
#include <gnomon/launch/kernel.hpp>

#if defined(__CUDACC__)
namespace gnomon::detail {

/// Reductions, and expressions that broadcast them back. Each team of a block takes one task.
template <int W, bool kColumns, int kThreads, bool kCallsUser>
struct GpuRows : Polls<kCallsUser> {
  static constexpr const char* name = kColumns ? "gnomon's column kernel" : "gnomon's row kernel";
  static constexpr int max_threads = kColumns ? kColumnBlock : kThreads;

  template <class AnyProgram, class AnyJob>
  GNOMON_DETAIL_DEVICE static void Map(const AnyJob& job, const AnyProgram& program) {
    const Schedule& schedule = job.schedule;
    const int thread = static_cast<int>(threadIdx.x);
    const int team_bits = schedule.width_bits + schedule.height_bits;
    const int team_in_block = thread >> team_bits;
    const index_t task = index_t{blockIdx.x} * (blockDim.x >> team_bits) + team_in_block;
    const int height = 1 << schedule.height_bits;
    const int x = thread & ((1 << schedule.width_bits) - 1);
    std::conditional_t<kColumns, GpuColumnTeam<W>, GpuRowTeam<W>> team{
        {x, (thread >> schedule.width_bits) & (height - 1), schedule.width_bits, height,
         schedule.interleaved, task < schedule.tasks, schedule.interleaved ? x : x * W}};
    if constexpr (!kColumns) team.has_padded_rows = schedule.has_padded_rows;
    index_t staged = staging_memory() + index_t{team_in_block} * schedule.staged_bytes;
    // Opaque, or each pass and each copy works them out again.
    asm volatile(""
                 : "+r"(team.y), "+r"(team.first_lane), "+r"(team.threads), "+r"(team.lane_stride),
                   "+l"(staged));

    Position<AnyProgram::slots> position;
    position.seek(job, task);
    auto panel = position.template panel<serial::Unit<gpu, W>>(job);
    if (!team.has_task) panel.rows = 0;

    if constexpr (kColumns) {
      if (schedule.staged_bytes > 0) {
        exchange_columns<Way::fetch>(team, job, program, position, staged, panel);
        finish_fetches();
        if (schedule.exchanges) team.wait();
      }
      GNOMON_DETAIL_NO_UNROLL
      for (auto left = static_cast<int>(schedule.lane_section); left > 0;
           left -= team.lane_stride) {
        run_task(team, program, job, position, panel);
        team.first_lane += team.lane_stride;
      }
      if (!schedule.exchanges) return;
      team.wait();
      exchange_columns<Way::flush>(team, job, program, position, staged, panel);
    } else {
      if (schedule.staged_bytes > 0) {
        if (schedule.has_padded_rows) {
          if (x == 0 && team.has_task) clear_last_packs(job, program, staged, panel.lanes);
          team.wait();
        }
        exchange_rows<Way::fetch>(job, program, position, task, staged, panel);
        // While the rows are on their way.
        hoist_look_ups(job, program, panel);
        finish_fetches();
        team.wait();
      } else {
        hoist_look_ups(job, program, panel);
      }
      run_task(team, program, job, position, panel);
      if (!schedule.exchanges) return;
      team.wait();
      exchange_rows<Way::flush>(job, program, position, task, staged, panel);
    }
  }

  /// Calls `body(slot, bytes of an element)` for the tensors that could be copied in that way.
  template <Way kWay, class AnyProgram, class Body>
  GNOMON_DETAIL_DEVICE static void for_each_tensor(const AnyProgram& program, const Body& body) {
    program.visit([&](const auto& node, auto place) GNOMON_DETAIL_LAMBDA {
      using Node = std::remove_cvref_t<decltype(node)>;
      if constexpr (Node::kind == NodeKind::destination ||
                    (kWay == Way::fetch && Node::kind == NodeKind::leaf)) {
        body(decltype(place)::slot, Constant<kSizeOf<typename Node::Element>>{});
      }
    });
  }

  template <class AnyJob, class AnyProgram, class AnyPanel>
  GNOMON_DETAIL_DEVICE static void hoist_look_ups(const AnyJob& job, const AnyProgram& program,
                                                  AnyPanel& panel) {
    program.visit([&](const auto& node, auto place) GNOMON_DETAIL_LAMBDA {
      constexpr int kSlot = decltype(place)::slot;
      if constexpr (requires { node.hoist(kSlot, panel); }) {
        if (job.staging[kSlot + 1].hoists && panel.rows > 0 && panel.lanes > 0) {
          node.hoist(kSlot, panel);
        }
      }
    });
  }

  /// So that the lanes past the end of a staged row have values, though none of them counts.
  template <class AnyJob, class AnyProgram>
  GNOMON_DETAIL_DEVICE static void clear_last_packs(const AnyJob& job, const AnyProgram& program,
                                                    index_t staged, int lanes) {
    for_each_tensor<Way::fetch>(program, [&](int slot, auto bytes) GNOMON_DETAIL_LAMBDA {
      if (!job.staging[slot].fetches) return;
      const int last = (lanes * decltype(bytes)::value - 1) & -16;
      *pointer_at<uint4>(staged + (job.staging[slot].offset + last)) = {};
    });
  }

  /// Fetches the staged columns and points the panel at the copies, or flushes the results.
  template <Way kWay, class Team, class AnyJob, class AnyProgram, class AnyPosition, class AnyPanel>
  GNOMON_DETAIL_DEVICE static void exchange_columns(const Team& team, const AnyJob& job,
                                                    const AnyProgram& program,
                                                    const AnyPosition& position, index_t staged,
                                                    AnyPanel& panel) {
    const Schedule& schedule = job.schedule;
    for_each_tensor<kWay>(program, [&](int slot, auto bytes) GNOMON_DETAIL_LAMBDA {
      constexpr int kBytes = decltype(bytes)::value;
      const Staging& staging = job.staging[slot];
      if (staging.offset < 0) return;
      const index_t copy = staged + staging.offset;
      const int pitch = schedule.staged_pitch * kBytes;
      if (kWay == Way::fetch ? staging.fetches : staging.flushes) {
        const JobWalk& walk = job.walks[slot];
        const index_t origin = position.offsets[slot];
        const int shared = within_shared(copy);
        if (kWay == Way::fetch && staging.wide) {
          const int packs = ((panel.rows - 1 - team.y) >> schedule.height_bits) + 1;
          GNOMON_DETAIL_NO_UNROLL
          for (int lane = team.x * W; lane < panel.lanes; lane += team.lane_stride) {
            copy_row<Way::fetch, uint4>(
                {origin + index_t{lane} * kBytes + team.y * walk.row_step,
                 walk.row_step * team.height},
                {shared + lane * kBytes + team.y * pitch, pitch * team.height}, packs, 0);
          }
        } else if (team.has_task) {
          const auto row_step = static_cast<int>(walk.row_step);
          const auto lane_step = static_cast<int>(walk.lane_step);
          copy_area<kWay, kBytes>(
              walk.lane_step == kBytes
                  ? Rectangle{origin, shared, row_step, pitch, kBytes, panel.lanes, panel.rows}
                  : Rectangle{origin, shared, lane_step, kBytes, pitch, panel.rows, panel.lanes},
              team.threads);
        }
      }
      panel.walks[slot] = {copy, kBytes};
      panel.row_steps[slot] = pitch;
    });
  }

  /// Likewise for rows.
  template <Way kWay, class AnyJob, class AnyProgram, class AnyPosition, class AnyPanel>
  GNOMON_DETAIL_DEVICE static void exchange_rows(const AnyJob& job, const AnyProgram& program,
                                                 const AnyPosition& position, index_t task,
                                                 index_t staged, AnyPanel& panel) {
    constexpr bool kFetch = kWay == Way::fetch;
    const Schedule& schedule = job.schedule;
    const int team_bits = schedule.width_bits;
    const int lanes = panel.rows > 0 ? panel.lanes : 0;
    const auto longest = static_cast<int>(lesser(schedule.lanes, schedule.lane_section));
    for_each_tensor<kWay>(program, [&](int slot, auto bytes) GNOMON_DETAIL_LAMBDA {
      constexpr int kBytes = decltype(bytes)::value;
      const Staging& staging = job.staging[slot];
      if (staging.offset < 0) return;
      const LaneWalk row{position.offsets[slot], job.walks[slot].lane_step};
      const LaneWalk copy{staged + staging.offset, kBytes};
      panel.walks[slot] = copy;
      if (kFetch ? !staging.fetches : !staging.flushes) return;
      const int shared = within_shared(copy.offset);
      if (!staging.is_rectangle) {
        return copy_rows<kWay, kBytes>(row, {shared, kBytes}, lanes, longest, team_bits,
                                       staging.wide);
      }
      const int earlier = static_cast<int>(threadIdx.x % kWarp) >> team_bits;
      const auto rows = static_cast<int>(
          clamped<index_t>(schedule.tasks - task + earlier, 0, kWarp >> team_bits));
      const auto pitch = static_cast<int>(job.walks[slot].task_step);
      Rectangle of_warp{row.offset - index_t{earlier} * pitch,
                        shared - earlier * schedule.staged_bytes,
                        pitch,
                        schedule.staged_bytes,
                        kBytes,
                        longest,
                        rows};
      if (!staging.wide) return copy_area<kWay, kBytes>(of_warp, kWarp);
      of_warp.step = 16;
      of_warp.length = longest / (16 / kBytes);
      copy_rectangle<kWay, uint4>(of_warp, kWarp);
    });
  }
};

template <int W, bool kColumns, class AnyProgram>
using GpuRowsFor = GpuRows<W, kColumns, kLargestTeam<AnyProgram>, AnyProgram::calls_user>;

/// What the kernel takes for its teams' exchanges and for the user's functions.
template <int W, class AnyProgram, class AnyJob>
int static_shared_bytes_of_rows(bool columns, int device, const Call& call) {
  using Arguments = Tuple<AnyJob, AnyProgram>;
  using ByColumns = GpuRowsFor<W, true, AnyProgram>;
  using ByRows = GpuRowsFor<W, false, AnyProgram>;
  return (columns ? static_shared<ByColumns, Arguments> : static_shared<ByRows, Arguments>)
      .bytes(reinterpret_cast<const void*>(columns ? run_kernel<ByColumns, Arguments>
                                                   : run_kernel<ByRows, Arguments>),
             device, call);
}

template <int W, bool kColumns, class AnyProgram, class AnyJob>
void launch_rows(const AnyProgram& program, const AnyJob& job, StreamRef stream, const Call& call) {
  const Schedule& schedule = job.schedule;
  const int team = 1 << (schedule.width_bits + schedule.height_bits);
  const int block = schedule.block;
  const LaunchConfig config{divide_up(schedule.tasks, block / team), block,
                            static_cast<std::size_t>(block / team * schedule.staged_bytes)};
  Kernel<GpuRowsFor<W, kColumns, AnyProgram>, gpu>::Launch({stream, call.caller}, config, job,
                                                           program);
}

}  // namespace gnomon::detail
#endif
