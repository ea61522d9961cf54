#pragma once

#include <gnomon/eval/task.hpp>
#include <gnomon/launch/kernel.hpp>
#include <gnomon/simd/isa.hpp>

namespace gnomon::detail {

/// Joins `value(0)` to `value(count - 1)` into `total`; `count` is a multiple of `kUnroll`.
/// Short runs are joined first, so that rounding error does not grow with the length.
template <int kUnroll, class Op, class P, class Value>
GNOMON_XINLINE void fold_in_blocks(P& total, index_t count, const Value& value) {
  constexpr index_t kBlock = 32 * index_t{kUnroll};
  for (index_t i = 0; i < count;) {
    const index_t stop = lesser(count, i + kBlock);
    P runs[kUnroll];
    unrolled<0, kUnroll>([&](auto u) GNOMON_DETAIL_LAMBDA { runs[u.value] = Op::template identity<typename P::Value>(); });
    for (; i < stop; i += kUnroll) {
      keep_branches();
      unrolled<0, kUnroll>([&](auto u) GNOMON_DETAIL_LAMBDA { runs[u.value] = Op{}(runs[u.value], value(i + u.value)); });
    }
    if constexpr (kUnroll == 4) runs[0] = Op{}(Op{}(runs[0], runs[1]), Op{}(runs[2], runs[3]));
    total = Op{}(total, runs[0]);
  }
}

/// Lanes run along the rows, and the whole sheet has one statistic.
template <class Unit>
struct CpuRowTeam {
  static constexpr bool columns = false;
  static constexpr int kLanes = Unit::lanes;

  template <int kUnroll, class Op, class AnySheet, class Value>
  GNOMON_XINLINE auto fold(const AnySheet& sheet, const Value& value) const {
    using P = decltype(value(sheet.some(sheet.walks, 0, 0)));
    const P identity = Op::template identity<typename P::Value>();
    P total = identity;
    for (index_t row = 0; row < sheet.rows; ++row) {
      const auto walks = sheet.row(row);
      index_t done = 0;
      if constexpr (kUnroll > 0 && Unit::dense_loops) {
        if (sheet.dense) {
          done = sheet.lanes & -index_t{kUnroll * kLanes};
          fold_in_blocks<kUnroll, Op>(total, done / kLanes, [&](index_t pack) GNOMON_DETAIL_LAMBDA {
            return value(sheet.full(walks, pack * kLanes));
          });
        }
      }
      fold_in_blocks<1, Op>(total, divide_up(sheet.lanes - done, kLanes), [&](index_t pack) GNOMON_DETAIL_LAMBDA {
        const index_t first = done + pack * kLanes;
        const int count = static_cast<int>(lesser<index_t>(sheet.lanes - first, kLanes));
        return choose(Unit::between(0, count), value(sheet.some(walks, first, count)), identity);
      });
    }
    unrolled<0, __builtin_ctz(kLanes)>([&](auto level) GNOMON_DETAIL_LAMBDA {
      total = Op{}(total, permute(total, Unit::iota() ^ (kLanes / 2 >> level.value)));
    });
    return total;
  }

  template <class AnySheet, class Body>
  GNOMON_XINLINE void each(const AnySheet& sheet, const Body& body) const {
    [[maybe_unused]] const index_t full_lanes = sheet.dense ? sheet.lanes & -index_t{kLanes} : 0;
    for (index_t row = 0; row < sheet.rows; ++row) {
      const auto walks = sheet.row(row);
      index_t first = 0;
      if constexpr (Unit::dense_loops) {
        for (; first < full_lanes; first += kLanes) body(sheet.full(walks, first));
      }
      for (; first < sheet.lanes; first += kLanes) {
        body(sheet.some(walks, first, static_cast<int>(lesser<index_t>(sheet.lanes - first, kLanes))));
      }
    }
  }

  template <class AnySheet, class Body>
  GNOMON_XINLINE void once(const AnySheet& sheet, const Body& body) const {
    // Standing still, so that each read is one element.
    auto walks = sheet.walks;
    unrolled<0, sizeof walks / sizeof(Walk)>([&](auto slot) GNOMON_DETAIL_LAMBDA { walks[slot.value].step = 0; });
    body(sheet.some(walks, 0, 1));
  }
};

/// One pack of columns, each with its own statistic.
template <class Unit>
struct CpuColumnTeam {
  static constexpr bool columns = true;

  index_t first;
  int count;

  template <int kUnroll, class Op, class AnySheet, class Value>
  GNOMON_XINLINE auto fold(const AnySheet& sheet, const Value& value) const {
    using P = decltype(value(sheet.some(sheet.walks, 0, 0)));
    const P identity = Op::template identity<typename P::Value>();
    P total = identity;
    index_t done = 0;
    if constexpr (kUnroll > 1 && Unit::dense_loops) {
      if (sheet.dense && count == Unit::lanes) {
        done = sheet.rows & -index_t{kUnroll};
        fold_in_blocks<kUnroll, Op>(total, done, [&](index_t row) GNOMON_DETAIL_LAMBDA {
          return value(sheet.full(sheet.row(row), first));
        });
      }
    }
    fold_in_blocks<1, Op>(total, sheet.rows - done, [&](index_t row) GNOMON_DETAIL_LAMBDA {
      return choose(Unit::between(0, count), value(sheet.some(sheet.row(done + row), first, count)), identity);
    });
    return total;
  }

  template <class AnySheet, class Body>
  GNOMON_XINLINE void each(const AnySheet& sheet, const Body& body) const {
    for (index_t row = 0; row < sheet.rows; ++row) body(sheet.some(sheet.row(row), first, count));
  }

  template <class AnySheet, class Body>
  GNOMON_XINLINE void once(const AnySheet& sheet, const Body& body) const {
    body(sheet.some(sheet.walks, first, count));
  }
};

template <bool kColumns>
struct CpuTasks {
  template <class Unit, class AnyProgram, class AnyJob>
  GNOMON_XINLINE static void run(const AnyProgram& shared_program, const AnyJob& job, index_t begin, index_t end) {
    // A copy that no store can alias, so that its scalars stay in registers.
    const AnyProgram program = shared_program;
    const index_t fastest = job.schedule.outer_rank > 0 ? job.schedule.outer[0] : 1;
    Position<AnyProgram::slots> position;
    for (index_t task = begin; task < end;) {
      position.seek(job, task);
      const index_t stop = lesser(end, task < fastest ? fastest : round_up(task + 1, fastest));
      for (; task < stop; ++task, position.advance(job, 0, 1)) {
        const auto sheet = position.template sheet<Unit>(job);
        if constexpr (kColumns) {
          for (index_t first = 0; first < sheet.lanes; first += Unit::lanes) {
            const int count = static_cast<int>(lesser<index_t>(sheet.lanes - first, Unit::lanes));
            run_task(CpuColumnTeam<Unit>{first, count}, program, job, position, sheet);
          }
        } else {
          run_task(CpuRowTeam<Unit>{}, program, job, position, sheet);
        }
      }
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
    const index_t end = shares == 1 ? job.schedule.tasks : share_begin(job.schedule.tasks, share + 1, shares);
    if constexpr (AnyProgram::statistics > 0) {
      if (job.schedule.columns) return run_vectorised<CpuTasks<true>, AnyProgram::lane_bytes>(program, job, begin, end);
    }
    run_vectorised<CpuTasks<false>, AnyProgram::lane_bytes>(program, job, begin, end);
    if (job.schedule.streaming) finish_streaming_stores();
  }
};

template <class AnyProgram, class AnyJob>
void launch_job(cpu /*device*/, const AnyProgram& program, const AnyJob& job, StreamRef stream, const Call& call) {
  const Schedule& schedule = job.schedule;
  const index_t sheet = lesser(schedule.lanes, schedule.lane_section) * lesser(schedule.rows, schedule.row_section);
  const index_t work = schedule.only_merges ? schedule.parts * schedule.outputs : schedule.tasks * sheet * AnyProgram::cost;
  const index_t wanted = lesser(schedule.tasks, 2 * work / thresholds.parallel_work);
  const index_t shares = wanted > 1 ? lesser<index_t>(wanted, cpu_threads()) : 1;
  Kernel<CpuShare, cpu>::Launch({stream, call.caller}, shares, shares, program, job);
}

}  // namespace gnomon::detail
