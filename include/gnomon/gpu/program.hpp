#pragma once

#include <gnomon/gpu/map.hpp>
#include <gnomon/gpu/records.hpp>
#include <gnomon/gpu/rows.hpp>
#include <gnomon/plan/statement.hpp>

// Chooses among a program's GPU kernels, and launches one with a copy of the planned job.
namespace gnomon::detail {

/// A GPU thread moves 16 bytes of the widest tensor at a time. A reduction's destination is small.
template <class AnyProgram>
inline constexpr int kGpuLanes =
    16 / largest(2, AnyProgram::stored_bytes,
                 AnyProgram::reductions > 0 && AnyProgram::stored_bytes > 1
                     ? 0
                     : AnyProgram::destination_bytes);

#if defined(__CUDACC__)
template <class T>
void copy_table(T* to, Span<T> from) {
  for (const T& entry : from) *to++ = entry;
}

/// Not inlined, so that all programs share it.
__attribute__((noinline)) inline void copy_job(const JobView& from, Schedule& schedule,
                                               JobWalk* walks, Step* steps, Staging* staging) {
  schedule = *from.schedule;
  copy_table(walks, from.walks);
  copy_table(steps, from.steps);
  copy_table(staging, from.staging);
}

/// A map has two kernels, wide and scalar. Reductions have three: by rows, columns and records.
/// A pad shifts its source against its result, so only scalar accesses are coalesced on both sides.
template <class AnyProgram>
void launch_program(Statement& statement) {
  constexpr int kLanes = kGpuLanes<AnyProgram>;
  const auto& program = *static_cast<const AnyProgram*>(statement.program);
  const Schedule& schedule = *statement.job.schedule;
  const StreamRef stream = statement.stream;
  const Call& call = statement.call;
  JobOf<AnyProgram> job;
  copy_job(statement.job, job.schedule, job.walks.data(), job.steps.data(), job.staging.data());
  if constexpr (AnyProgram::reductions > 0) {
    if (schedule.records) return launch_records<lesser(2 * kLanes, 8)>(program, job, stream, call);
    schedule.columns ? launch_rows<kLanes, true>(program, job, stream, call)
                     : launch_rows<kLanes, false>(program, job, stream, call);
  } else if constexpr (AnyProgram::has_pads || kLanes == 1) {
    launch_map<1>(program, job, stream, call);
  } else {
    const bool wide = schedule.dense && !schedule.tiled && schedule.lanes >= kLanes &&
                      (schedule.outer_rank == 0 || schedule.lanes % kLanes == 0);
    wide ? launch_map<kLanes>(program, job, stream, call)
         : launch_map<1>(program, job, stream, call);
  }
}
#endif

}  // namespace gnomon::detail
