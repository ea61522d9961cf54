#pragma once

#include <gnomon/launch/kernel.hpp>
#include <gnomon/runtime/memory.hpp>
#include <gnomon/simd/isa.hpp>

namespace gnomon::detail {

/// Shares long tasks among the CPU's threads, each of which has one room of scratch memory for all
/// of its own. A task is `Job::run<Unit>(job, task, room)`, on packs of `Real`, or a plain
/// `Job::run`.
template <class Job, class Real>
struct CpuWorkers {
  static constexpr const char* name = Job::name;
  static constexpr index_t parallel_from = 2;

  /// `work` is in the units of `Thresholds::parallel_work`.
  static index_t count_for(double work) {
    return work < static_cast<double>(thresholds.parallel_work) ? 1 : cpu_threads();
  }

  static void launch(const Job& job, index_t tasks, index_t most_workers, index_t room_elements,
                     const Call& call) {
    const index_t workers = lesser(most_workers, tasks);
    const index_t pitch = round_up(room_elements, 64 / kSizeOf<Real>);
    check_extents(Shape{workers, pitch}, call);
    const Memory rooms = Runtime<cpu>::scratch(workers * pitch * kSizeOf<Real>, {}, call);
    Kernel<CpuWorkers, cpu>::Launch({StreamRef{}, call.caller}, workers, job, tasks, workers,
                                    static_cast<Real*>(rooms.get()), pitch);
  }

  static void Map(index_t worker, const Job& job, index_t tasks, index_t workers, Real* rooms,
                  index_t pitch) {
    void (*run)(const Job&, index_t, Real*) = nullptr;
    if constexpr (requires { Job::run(job, worker, rooms); }) {
      run = Job::run;
    } else {
      run = vectorised<decltype(run), Job, kSizeOf<Real>>();
    }
    const index_t end = share_begin(tasks, worker + 1, workers);
    for (index_t task = share_begin(tasks, worker, workers); task < end && !stop_requested();
         ++task) {
      run(job, task, rooms + worker * pitch);
    }
  }
};

}  // namespace gnomon::detail
