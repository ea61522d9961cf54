#pragma once

#include <gnomon/eval/task.hpp>

// The loops of one CPU thread. `task.hpp` says what a team offers.
namespace gnomon::detail {

/// The most packs that one accumulator takes before it joins the total, so that rounding error does
/// not grow with the length.
inline constexpr index_t kRunLength = 32;

/// Joins `value(i)` for i in [begin, end), in `kUnroll` accumulators. That must divide the count.
template <int kUnroll, class Op, class P, class Value>
GNOMON_XINLINE P fold_run(index_t begin, index_t end, const Value& value) {
  P runs[kUnroll];
  unrolled<0, kUnroll>([&](auto u) GNOMON_DETAIL_LAMBDA {
    runs[u.value] = Op::template identity<typename P::Value>();
  });
  index_t i = begin;
  do {
    keep_branches();
    unrolled<0, kUnroll>([&](auto u) GNOMON_DETAIL_LAMBDA {
      runs[u.value] = Op{}(runs[u.value], value(i + u.value));
    });
    i += kUnroll;
  } while (i < end);
  if constexpr (kUnroll == 4) return Op{}(Op{}(runs[0], runs[1]), Op{}(runs[2], runs[3]));
  return runs[0];
}

/// Calls `body(begin, end)` on each run of [first, last).
template <int kUnroll, class Body>
GNOMON_XINLINE void for_each_run(index_t first, index_t last, const Body& body) {
  for (; first < last; first += kRunLength * kUnroll) {
    body(first, lesser(last, first + kRunLength * kUnroll));
  }
}

/// Lane k of the result joins all the lanes of `packs[k]`, in an order that is the same for each k.
/// Doing W rows at once takes a quarter of the shuffles, and none waits for another.
template <class Unit, class Op>
struct JoinAcross {
  template <class P>
  GNOMON_XINLINE static P run(const P* given) {
    P packs[P::lanes];
    unrolled<0, P::lanes>([&](auto k) GNOMON_DETAIL_LAMBDA { packs[k.value] = given[k.value]; });
    unrolled<0, __builtin_ctz(P::lanes)>([&](auto level) GNOMON_DETAIL_LAMBDA {
      constexpr int kApart = P::lanes / 2 >> decltype(level)::value;
      const auto upper = (Unit::iota() & kApart) != 0;
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kApart; ++k) {
        const P crossed =
            permute(choose(upper, packs[k], packs[k + kApart]), Unit::iota() ^ kApart);
        packs[k] = Op{}(choose(upper, packs[k + kApart], packs[k]), crossed);
      }
    });
    return packs[0];
  }
};

/// Lanes run along the rows, and a whole sheet has one statistic. It takes `tasks` sheets together,
/// and lane k of a statistic belongs to sheet k, so short rows share the cost of finishing one.
template <class Unit>
struct CpuRowTeam {
  static constexpr bool columns = false;
  static constexpr int kLanes = Unit::lanes;

  int tasks = 1;
  /// The input is beyond the cache.
  bool prefetches = false;

  template <class At>
  GNOMON_XINLINE static At of_task(At at, int task) {
    at.cell_lane = task & (kLanes - 1);
    return at;
  }

  template <int kUnroll, class Op, class AnySheet, class Value, class... Known>
  GNOMON_XINLINE auto fold(const AnySheet& sheet, const Value& value, const Known&... known) const {
    using P = decltype(value(sheet.some(sheet.walks, 0, 0), known...));
    const P identity = Op::template identity<typename P::Value>();
    P totals[kLanes];
    unrolled<0, kLanes>([&](auto task) GNOMON_DETAIL_LAMBDA { totals[task.value] = identity; });
    const index_t lanes = sheet.lanes;
    for (index_t row = 0; row < sheet.rows; ++row) {
      // The tasks are the inner loop, so that little is left to do for each short row.
      const auto fold_packs = [&](auto unroll, index_t first, index_t last,
                                  const auto& pack_value) GNOMON_DETAIL_LAMBDA {
        for_each_run<decltype(unroll)::value>(
            first, last, [&](index_t begin, index_t end) GNOMON_DETAIL_LAMBDA {
              auto walks = sheet.row(row);
              for (int task = 0; task < tasks; ++task, advance(walks, sheet.task_steps)) {
                const auto of_pack = [&](index_t pack) GNOMON_DETAIL_LAMBDA {
                  return pack_value(walks, task, pack * kLanes);
                };
                totals[task] = Op{}(totals[task],
                                    fold_run<decltype(unroll)::value, Op, P>(begin, end, of_pack));
              }
            });
      };
      const auto in_task = [&](const auto& at, int task) GNOMON_DETAIL_LAMBDA {
        return value(of_task(at, task), permute(known, typename Unit::Integers(task))...);
      };
      index_t done = 0;
      if constexpr (kUnroll > 0 && Unit::dense_loops) {
        done = sheet.dense ? (lanes / kLanes) & -index_t{kUnroll} : 0;
        fold_packs(Constant<kUnroll>{}, 0, done,
                   [&](const auto& walks, int task, index_t first) GNOMON_DETAIL_LAMBDA {
                     if constexpr (AnySheet::slots > 0) {
                       // The hardware stops at the end of each page. A slow pass has time to fetch
                       // the next tasks.
                       const index_t ahead =
                           kUnroll > 1 ? 4096 : greater<index_t>(tasks * sheet.task_steps[0], 4096);
                       if (__builtin_expect(prefetches, 0)) {
                         __builtin_prefetch(pointer_at<char>(walks[0].at(first) + ahead), 0, 2);
                       }
                     }
                     return in_task(sheet.full(walks, first), task);
                   });
      }
      fold_packs(Constant<1>{}, done, divide_up(lanes, kLanes),
                 [&](const auto& walks, int task, index_t first) GNOMON_DETAIL_LAMBDA {
                   const int count = static_cast<int>(lesser<index_t>(lanes - first, kLanes));
                   return choose(Unit::between(0, count),
                                 in_task(sheet.some(walks, first, count), task), identity);
                 });
    }
    return Unit::template apart<JoinAcross<Unit, Op>>(&totals[0]);
  }

  template <int kSlots>
  GNOMON_XINLINE static void advance(Array<Walk, kSlots>& walks,
                                     const Array<index_t, kSlots>& steps) {
    unrolled<0, kSlots>(
        [&](auto slot) GNOMON_DETAIL_LAMBDA { walks[slot.value].offset += steps[slot.value]; });
  }

  /// Several tasks have one row each, so there is one list of lines either way.
  template <class AnySheet, class Body>
  GNOMON_XINLINE void each(const AnySheet& sheet, const Body& body) const {
    const bool by_task = tasks > 1;
    const index_t lines = by_task ? tasks : sheet.rows;
    decltype(sheet.row_steps) line_steps;
    unrolled<0, AnySheet::slots>([&](auto slot) GNOMON_DETAIL_LAMBDA {
      line_steps[slot.value] = by_task ? sheet.task_steps[slot.value] : sheet.row_steps[slot.value];
    });
    const auto task_of = [by_task](index_t line)
                             GNOMON_DETAIL_LAMBDA { return by_task ? static_cast<int>(line) : 0; };
    const index_t full_lanes =
        Unit::dense_loops && sheet.dense ? sheet.lanes & -index_t{kLanes} : 0;
    if constexpr (Unit::dense_loops) {
      auto walks = sheet.walks;
      for (index_t line = 0; full_lanes > 0 && line < lines; ++line, advance(walks, line_steps)) {
        for (index_t first = 0; first < full_lanes; first += kLanes) {
          body(of_task(sheet.full(walks, first), task_of(line)));
        }
      }
    }
    if (full_lanes == sheet.lanes) return;
    // Where one pack of each line is left, the inner loop runs down the lines instead.
    const bool down = sheet.lanes - full_lanes <= kLanes;
    const index_t packs = down ? lines : divide_up(sheet.lanes - full_lanes, kLanes);
    auto start = sheet.walks;
    for (index_t line = 0; line < (down ? 1 : lines); ++line, advance(start, line_steps)) {
      auto walks = start;
      index_t first = full_lanes;
      for (index_t pack = 0; pack < packs; ++pack) {
        const int count = static_cast<int>(lesser<index_t>(sheet.lanes - first, kLanes));
        body(of_task(sheet.some(walks, first, count), task_of(down ? pack : line)));
        down ? advance(walks, line_steps) : void(first += kLanes);
      }
    }
  }

  template <class AnySheet, class Body>
  GNOMON_XINLINE void once(const AnySheet& sheet, const Body& body) const {
    auto walks = sheet.walks;
    unrolled<0, AnySheet::slots>([&](auto slot) GNOMON_DETAIL_LAMBDA {
      walks[slot.value].step = sheet.task_steps[slot.value];
    });
    body(sheet.some(walks, 0, tasks));
  }
};

/// One pack of columns, each with its own statistic. If the program folds only once (`kOneFold`),
/// the first pack of each group folds for the others too, since reading along rows is faster.
template <class Unit, bool kOneFold>
struct CpuColumnTeam {
  static constexpr bool columns = true;
  static constexpr int kGroup = 8;

  index_t first;
  int count;
  typename Unit::Cell* group_totals;

  template <class Op, class P, class AnySheet, class Value>
  GNOMON_XINLINE void fold_group(const AnySheet& sheet, const Value& value) const {
    const P identity = Op::template identity<typename P::Value>();
    const auto for_each_pack = [](const auto& body) GNOMON_DETAIL_LAMBDA {
      unrolled<0, kGroup>([&](auto pack) GNOMON_DETAIL_LAMBDA { body(pack.value); });
    };
    P totals[kGroup];
    for_each_pack([&](int pack) GNOMON_DETAIL_LAMBDA { totals[pack] = identity; });
    for_each_run<1>(0, sheet.rows, [&](index_t begin, index_t end) GNOMON_DETAIL_LAMBDA {
      P runs[kGroup];
      for_each_pack([&](int pack) GNOMON_DETAIL_LAMBDA { runs[pack] = identity; });
      for (index_t row = begin; row < end; ++row) {
        keep_branches();
        const auto walks = sheet.row(row);
        for_each_pack([&](int pack) GNOMON_DETAIL_LAMBDA {
          runs[pack] = Op{}(runs[pack], value(sheet.full(walks, first + pack * Unit::lanes)));
        });
      }
      for_each_pack([&](int pack)
                        GNOMON_DETAIL_LAMBDA { totals[pack] = Op{}(totals[pack], runs[pack]); });
    });
    for_each_pack([&](int pack)
                      GNOMON_DETAIL_LAMBDA { group_totals[pack] = Unit::to_cell(totals[pack]); });
  }

  template <int kUnroll, class Op, class AnySheet, class Value, class... Known>
  GNOMON_XINLINE auto fold(const AnySheet& sheet, const Value& value, const Known&... known) const {
    using P = decltype(value(sheet.some(sheet.walks, 0, 0), known...));
    const P identity = Op::template identity<typename P::Value>();
    P total = identity;
    index_t done = 0;
    if constexpr (kUnroll > 1 && Unit::dense_loops && kOneFold) {
      constexpr index_t kGroupLanes = index_t{kGroup} * Unit::lanes;
      if (sheet.dense && first < (sheet.lanes & -kGroupLanes)) {
        if (first % kGroupLanes == 0) fold_group<Op, P>(sheet, value);
        return Unit::template from_cell<typename P::Value>(
            group_totals[first % kGroupLanes / Unit::lanes], -1);
      }
    } else if constexpr (kUnroll > 1 && Unit::dense_loops) {
      if (sheet.dense && count == Unit::lanes) {
        done = sheet.rows & -index_t{kUnroll};
        for_each_run<kUnroll>(0, done, [&](index_t begin, index_t end) GNOMON_DETAIL_LAMBDA {
          total = Op{}(total,
                       fold_run<kUnroll, Op, P>(begin, end, [&](index_t row) GNOMON_DETAIL_LAMBDA {
                         return value(sheet.full(sheet.row(row), first), known...);
                       }));
        });
      }
    }
    for_each_run<1>(done, sheet.rows, [&](index_t begin, index_t end) GNOMON_DETAIL_LAMBDA {
      total =
          Op{}(total, fold_run<1, Op, P>(begin, end, [&](index_t row) GNOMON_DETAIL_LAMBDA {
                 return choose(Unit::between(0, count),
                               value(sheet.some(sheet.row(row), first, count), known...), identity);
               }));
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

}  // namespace gnomon::detail
