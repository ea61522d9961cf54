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
    const std::conditional_t<kColumns, GpuColumnTeam<W>, GpuRowTeam<W>> team{
        {thread & ((1 << schedule.width_bits) - 1), (thread >> schedule.width_bits) & (height - 1),
         schedule.width_bits, height, schedule.interleaved, task < schedule.tasks}};

    Position<AnyProgram::slots> position;
    position.seek(job, task);
    auto panel = position.template panel<serial::Unit<gpu, W>>(job);
    if (!team.has_task) panel.rows = 0;

    if (schedule.staged_bytes > 0) {
      if constexpr (kColumns) {
        fetch_columns(team, job, program, panel);
        finish_fetches();
      } else {
        exchange_rows<true>(job, program, position, panel);
        finish_fetches();
        team.wait();
      }
    }
    run_task(team, program, job, position, panel);
    if constexpr (!kColumns) {
      if (schedule.staged_bytes == 0) return;
      team.wait();
      exchange_rows<false>(job, program, position, panel);
    }
  }

  GNOMON_DETAIL_DEVICE static index_t shared_memory_of_team(const Schedule& schedule) {
    const auto team = static_cast<int>(threadIdx.x >> (schedule.width_bits + schedule.height_bits));
    return staging_memory() + index_t{team} * schedule.staged_bytes;
  }

  /// Each thread copies the packs that it will read, so no barrier follows.
  template <class Team, class AnyJob, class AnyProgram, class AnyPanel>
  GNOMON_DETAIL_DEVICE static void fetch_columns(const Team& team, const AnyJob& job,
                                                 const AnyProgram& program, AnyPanel& panel) {
    const Schedule& schedule = job.schedule;
    const int first = team.first_lane();
    const int packs =
        first < panel.lanes ? ((panel.rows - 1 - team.y) >> schedule.height_bits) + 1 : 0;
    program.visit([&](const auto& node, auto place) GNOMON_DETAIL_LAMBDA {
      using Node = std::remove_cvref_t<decltype(node)>;
      if constexpr (Node::kind == NodeKind::leaf) {
        constexpr int kSlot = decltype(place)::slot;
        const Staging& staging = job.staging[kSlot];
        if (staging.offset < 0) return;
        const auto own_packs = [&] {
          const index_t row_step = panel.row_steps[kSlot];
          return LaneWalk{panel.walks[kSlot].at(first) + team.y * row_step, row_step * team.height};
        };
        const LaneWalk from = own_packs();
        panel.walks[kSlot].offset = shared_memory_of_team(schedule) + staging.offset;
        panel.row_steps[kSlot] = 16 << schedule.width_bits;
        if (staging.fetches) copy_row<Way::fetch, uint4>(from, own_packs(), packs, 0);
      }
    });
  }

  /// Fetches the staged rows and points the panel at the copies, or flushes the results.
  template <bool kFetch, class AnyJob, class AnyProgram, class AnyPosition, class AnyPanel>
  GNOMON_DETAIL_DEVICE static void exchange_rows(const AnyJob& job, const AnyProgram& program,
                                                 const AnyPosition& position, AnyPanel& panel) {
    const Schedule& schedule = job.schedule;
    const int team_bits = schedule.width_bits;
    const index_t staged = shared_memory_of_team(schedule);
    const int lanes = panel.rows > 0 ? panel.lanes : 0;
    const auto longest = static_cast<int>(lesser(schedule.lanes, schedule.lane_section));
    program.visit([&](const auto& node, auto place) GNOMON_DETAIL_LAMBDA {
      using Node = std::remove_cvref_t<decltype(node)>;
      if constexpr (Node::kind == NodeKind::destination ||
                    (kFetch && Node::kind == NodeKind::leaf)) {
        constexpr int kSlot = decltype(place)::slot;
        constexpr int kBytes = kSizeOf<typename Node::Element>;
        const Staging& staging = job.staging[kSlot];
        const LaneWalk row{position.offsets[kSlot], job.walks[kSlot].lane_step};
        const LaneWalk copy{staged + staging.offset, kBytes};
        if (kFetch ? staging.fetches : staging.flushes) {
          copy_rows<kFetch ? Way::fetch : Way::flush, kBytes>(
              kFetch ? row : copy, kFetch ? copy : row, lanes, longest, team_bits, staging.wide);
        }
        if (staging.offset >= 0) panel.walks[kSlot] = copy;
      }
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
  const int block = kColumns ? kColumnBlock : (team > kWarp ? team : small_teams_block(schedule));
  const LaunchConfig config{divide_up(schedule.tasks, block / team), block,
                            static_cast<std::size_t>(block / team * schedule.staged_bytes)};
  Kernel<GpuRowsFor<W, kColumns, AnyProgram>, gpu>::Launch({stream, call.caller}, config, job,
                                                           program);
}

}  // namespace gnomon::detail
#endif
