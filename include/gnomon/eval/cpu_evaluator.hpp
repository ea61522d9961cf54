#pragma once

#include <gnomon/eval/cpu_teams.hpp>
#include <gnomon/eval/pieces.hpp>
#include <gnomon/launch/kernel.hpp>
#include <gnomon/simd/isa.hpp>

namespace gnomon::detail {

template <class Unit, class AnyProgram, class AnySheet>
GNOMON_XINLINE void run_padded(const AnyProgram& program, const Schedule& schedule,
                               const AnySheet& sheet) {
  const unsigned chosen = schedule.each_element;
  const bool streaming = schedule.streaming;
  const bool prefetches = schedule.prefetches;
  index_t next_written = sheet.walks[0].offset + sheet.task_steps[0];
  index_t next_read =
      sheet.walks[AnyProgram::slots - 1].offset + sheet.task_steps[AnyProgram::slots - 1];
  for_each_piece(program, sheet, [&](const AnySheet& piece) GNOMON_DETAIL_LAMBDA {
    CpuRowTeam<Unit>{}.each(piece, [&](const auto& plain) GNOMON_DETAIL_LAMBDA {
      const auto at = plain.template in_stage<Stage::prepared>();
      // The hardware cannot follow the strips, so fetch the next sheet a line at a time.
      if (prefetches) {
        __builtin_prefetch(pointer_at<char>(next_written += 64), 0, 2);
        __builtin_prefetch(pointer_at<char>(next_read += 64), 0, 2);
      }
      program.run(at, chosen, streaming);
    });
  });
}

template <bool kColumns>
struct CpuTasks {
  template <class Unit, class AnyProgram, class AnyJob>
  GNOMON_XINLINE static void run(const AnyProgram& shared_program, const AnyJob& job, index_t begin,
                                 index_t end) {
    // A copy that no store can alias, so that its scalars stay in registers.
    const AnyProgram program = shared_program;
    const Schedule& schedule = job.schedule;
    const index_t fastest = schedule.outer_rank > 0 ? schedule.outer[0] : 1;
    const index_t together =
        kColumns || AnyProgram::statistics == 0 ? 1 : lesser(schedule.tasks_together, Unit::lanes);
    Position<AnyProgram::slots> position;
    for (index_t task = begin; task < end;) {
      position.seek(job, task);
      const index_t stop = lesser(end, task < fastest ? fastest : round_up(task + 1, fastest));
      for (; task < stop; task += together, position.advance(job, 0, together)) {
        auto sheet = position.template sheet<Unit>(job);
        if constexpr (kColumns) {
          using Team = CpuColumnTeam<Unit, AnyProgram::folds == 1>;
          typename Unit::Cell group_totals[Team::kGroup];
          for (index_t first = 0; first < sheet.lanes; first += Unit::lanes) {
            const int count = static_cast<int>(lesser<index_t>(sheet.lanes - first, Unit::lanes));
            run_task(Team{first, count, group_totals}, program, job, position, sheet);
          }
        } else if constexpr (AnyProgram::has_pads && AnyProgram::statistics == 0) {
          run_padded<Unit>(program, schedule, sheet);
        } else {
          run_task(CpuRowTeam<Unit>{static_cast<int>(lesser(together, stop - task)),
                                    schedule.prefetches},
                   program, job, position, sheet);
        }
      }
      task = stop;
    }
  }
};

/// One thread's share of a job.
struct CpuShare {
  static constexpr const char* name = "gnomon's evaluator";
  static constexpr index_t parallel_from = 2;

  template <class AnyProgram, class AnyJob>
  static void Map(index_t share, index_t shares, const AnyProgram& program, const AnyJob& job) {
    const index_t begin = shares == 1 ? 0 : share_begin(job.schedule.tasks, share, shares);
    const index_t end =
        shares == 1 ? job.schedule.tasks : share_begin(job.schedule.tasks, share + 1, shares);
    if constexpr (AnyProgram::statistics > 0) {
      if (job.schedule.columns) {
        return run_vectorised<CpuTasks<true>, AnyProgram::lane_bytes>(program, job, begin, end);
      }
    }
    run_vectorised<CpuTasks<false>, AnyProgram::lane_bytes>(program, job, begin, end);
    if (job.schedule.streaming) finish_streaming_stores();
  }
};

template <class AnyProgram, class AnyJob>
void launch_job(cpu /*device*/, const AnyProgram& program, const AnyJob& job, StreamRef stream,
                const Call& call) {
  const Schedule& schedule = job.schedule;
  const index_t sheet =
      lesser(schedule.lanes, schedule.lane_section) * lesser(schedule.rows, schedule.row_section);
  const index_t work = schedule.only_merges ? schedule.parts * schedule.outputs
                                            : schedule.tasks * sheet * AnyProgram::cost;
  const index_t wanted = lesser(schedule.tasks, 2 * work / thresholds.parallel_work);
  const index_t shares = wanted > 1 ? lesser<index_t>(wanted, cpu_threads()) : 1;
  Kernel<CpuShare, cpu>::Launch({stream, call.caller}, shares, shares, program, job);
}

}  // namespace gnomon::detail
