#pragma once

#include <gnomon/cpu/map.hpp>

// The CPU's kernels for a reduction. Their walks are its results, the fields of its state, its
// terms and then its inputs. A fold leaves a state for each output, which `MergeStates` makes
// results of.
namespace gnomon::detail {

/// The most packs that one accumulator takes before it joins the total, so that rounding error does
/// not grow with the length.
inline constexpr index_t kRunLength = 32;

struct Unchanged {
  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& value) const {
    return value;
  }
};

/// Pack by pack. To assign a whole Array is a loop, which g++ unrolls only at -O3.
template <class Op, class P, int kPacks>
GNOMON_DETAIL_INLINE void join_each(Array<P, kPacks>& totals, const Array<P, kPacks>& terms) {
  GNOMON_DETAIL_UNROLL_SLOTS
  for (int k = 0; k < kPacks; ++k) totals.items[k] = Op{}(totals.items[k], terms.items[k]);
}

/// Lane k of the result joins all the lanes of `packs[k]`, in an order that is the same for each k.
/// Doing W rows at once takes a quarter of the shuffles, and none waits for another.
template <class Unit, class Op>
struct JoinAcross {
  template <class P>
  GNOMON_DETAIL_INLINE static P run(const P* given) {
    P packs[P::lanes];
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < P::lanes; ++k) packs[k] = given[k];
    unrolled<0, __builtin_ctz(P::lanes)>([&](auto level) GNOMON_DETAIL_LAMBDA {
      constexpr int kApart = P::lanes / 2 >> decltype(level)::value;
      const auto upper = (Unit::iota() & kApart) != 0;
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kApart; ++k) {
        const P crossed =
            permute(choose(upper, packs[k], packs[k + kApart]), Unit::iota() ^ kApart);
        // The lower lane is always the first operand, which decides between 0 and -0.
        packs[k] =
            Op{}(choose(upper, crossed, packs[k]), choose(upper, packs[k + kApart], crossed));
      }
    });
    return packs[0];
  }
};

/// The last pack of a row ends at its last lane, and takes only the lanes from `wanted` on.
template <class Unit>
struct LastPack {
  index_t first;
  typename Unit::template Pack<bool> is_new;

  GNOMON_DETAIL_INLINE LastPack(index_t wanted, index_t lanes)
      : first(lesser(wanted, greater<index_t>(lanes - Unit::lanes, 0))),
        is_new(Unit::between(static_cast<int>(wanted - first),
                             static_cast<int>(lesser<index_t>(lanes - first, Unit::lanes)))) {}
};

/// What both forms of a reducer's sweep have. `Form::run<Op, kPacks, kKeeps>` is the loop.
template <class Form, class Node>
struct CpuSweep {  // NOLINT(bugprone-crtp-constructor-accessibility): an aggregate
  using Formula = Inside<Node, false>;
  static constexpr int kTerms = Node::outputs + Node::Fields::size;
  /// A long formula or function hides the latency of a join by itself.
  static constexpr int kPacks = Formula::cost <= 16 ? 4 : 1;
  /// The terms, and then the inputs.
  using Walks = RowWalks<1 + Formula::inputs>;

  const decltype(Node::child)& input;
  const CpuPanel& panel;

  template <class Op, int kCost = 0, class Function = Unchanged, class... Known>
  GNOMON_DETAIL_INLINE auto fold(const Function& function = {}, const Known&... known) const {
    return static_cast<const Form&>(*this).template run<Op, (kCost > 8 ? 1 : kPacks), false>(
        function, known...);
  }

  /// Also writes each term, unless their walk is at 0.
  template <class Op, class Function, class P>
  GNOMON_DETAIL_INLINE auto fold_and_keep(const Function& function, const P& known) const {
    return static_cast<const Form&>(*this).template run<Op, Form::kKeptPacks, true>(function,
                                                                                    known);
  }

  template <class Unit, int kCount, bool kKeeps, Steady kSteady = Steady::nothing, class Function,
            class... Known>
  GNOMON_DETAIL_INLINE auto terms_at(const Walks& row, index_t first, const Function& function,
                                     const Known&... known) const {
    const RowWalk* inputs = row.walks + 1;
    [[maybe_unused]] RowWalk only;
    if constexpr (Formula::inputs == 1 && Formula::element_sizes != 0 && !Formula::calls_user) {
      // The planner gives it a tile if it would stand still.
      only = {*inputs, inputs->offset};
      if (only.address < 0) __builtin_unreachable();
      inputs = &only;
    }
    auto terms = on_each_pack<kCount>(
        [&](const auto& value) GNOMON_DETAIL_LAMBDA { return function(value, known...); },
        Formula::load(input, PackBlock<Unit, kCount, true, kSteady>{inputs, first}));
    if constexpr (kKeeps) {
      using T = typename Node::Value;
      if (row.walks[0].offset != 0) {
        write_block<T>(terms, PackBlock<Unit, kCount>{row.walks, first}, 0, false);
      }
    }
    return terms;
  }
};

/// Lanes run along the rows, and a whole panel has one result. It takes up to W panels together,
/// and lane k of a result belongs to panel k, so short rows share the cost of finishing one.
template <class Unit, class Node>
struct RowSweep : CpuSweep<RowSweep<Unit, Node>, Node> {
  using Base = CpuSweep<RowSweep, Node>;
  static constexpr index_t kLanes = Unit::lanes;
  /// The packs in flight in a fold that keeps its terms.
  static constexpr int kKeptPacks = Base::kPacks;
  /// Reductions that are broadcast back along rows of other inputs get a loop of their own.
  static constexpr bool kMayBeSteady =
      Unit::dense_loops && Base::Formula::inputs < 64 && Base::Formula::reduced_inputs != 0 &&
      __builtin_popcountll(Base::Formula::reduced_inputs) < Base::Formula::inputs;

  index_t first_task;
  int tasks;

  GNOMON_DETAIL_INLINE index_t count() const { return this->panel.rows * this->panel.lanes; }

  template <class Op, int kPacks, bool kKeeps, class Function, class... Known>
  GNOMON_DETAIL_INLINE auto run(const Function& function, const Known&... known) const {
    const PanelWalk* const given = this->panel.walks + Base::kTerms;
    using P = std::remove_cvref_t<decltype(this->template terms_at<Unit, 1, false>(
                                                   {given, 0}, 0, function, known...)
                                               .items[0])>;
    const P identity = Op::template identity<typename P::Value>();
    const index_t lanes = this->panel.lanes;
    const index_t in_blocks = Unit::dense_loops ? lanes & -(kPacks * kLanes) : 0;
    const index_t ahead =
        this->panel.access.prefetches ? distance_ahead<(kKeeps ? 1 : kPacks)>(given) : 0;
    const LastPack<Unit> last(lanes & -kLanes, lanes);
    constexpr index_t kRun = kRunLength * kPacks * kLanes;
    const index_t first_end = lesser(kRun, in_blocks);
    P totals[kLanes];
    for (P& total : totals) total = identity;
    typename Base::Walks row(given, first_task);
    const index_t depth = this->panel.rows;
    bool is_steady = false;
    if constexpr (kMayBeSteady) is_steady = only_reductions_stand_still(given + 1);
    const auto fold_task = [&](int task, const Known&... own) GNOMON_DETAIL_LAMBDA {
      P total = identity;
      index_t rows = depth;
      do {
        index_t first = 0;
        for (index_t end = first_end; Unit::dense_loops && first_end != 0;
             end = lesser(end + kRun, in_blocks)) {
          auto run = spread_over<kPacks>(identity);
          const auto fold_run = [&]<Steady kSteady>() GNOMON_DETAIL_LAMBDA {
            do {
              keep_branches();
              if (Base::Formula::inputs > 0 && __builtin_expect(ahead != 0, 0)) {
                prefetch_lines<(kPacks * kLanes + 15) / 16, (kPacks > 1 && !kKeeps)>(
                    row.walks[1].at(first) + ahead);
              }
              join_each<Op>(run, this->template terms_at<Unit, kPacks, kKeeps, kSteady>(
                                     row, first, function, own...));
              first += kPacks * kLanes;
            } while (kPacks > 1 ? GNOMON_DETAIL_GOES_ON(first < end) : first < end);
          };
          if constexpr (kMayBeSteady) {
            if (is_steady) fold_run.template operator()<Steady::reductions>();
          }
          if (!is_steady) fold_run.template operator()<Steady::nothing>();
          if constexpr (kPacks == 4) run[0] = Op{}(Op{}(run[0], run[1]), Op{}(run[2], run[3]));
          total = Op{}(total, run[0]);
          if (__builtin_expect(first == in_blocks, 1)) break;
        }
        while (first < lanes) {
          const index_t end =
              Unit::dense_loops ? lanes : lesser(first + kRunLength * kLanes, lanes);
          P run = identity;
          do {
            keep_branches();
            P terms = this->template terms_at<Unit, 1, kKeeps>(row, lesser(first, last.first),
                                                               function, own...)[0];
            if (first + kLanes > lanes) terms = choose(last.is_new, terms, identity);
            run = Op{}(run, terms);
          } while ((first += kLanes) < end);
          total = Op{}(total, run);
          if (Unit::dense_loops) break;
        }
        if (__builtin_expect(--rows == 0, 1)) break;
        row.skip_rows(given, 1);
      } while (true);
      totals[task] = total;
      if (__builtin_expect(depth > 1, 0)) row.skip_rows(given, 1 - depth);
      row.next_task(given);
    };
    int task = 0;
    do {
      fold_task(task, permute(known, typename Unit::Integers(task))...);
    } while (++task < tasks);
    return Unit::template apart<JoinAcross<Unit, Op>>(&totals[0]);
  }

  GNOMON_DETAIL_INLINE static bool only_reductions_stand_still(const PanelWalk* inputs) {
    bool holds = true;
    for_each_slot<Base::Formula::inputs>([&](int k) GNOMON_DETAIL_LAMBDA {
      const bool is_reduced = ((Base::Formula::reduced_inputs >> k) & 1U) != 0;
      const bool is_unused = inputs[k].offset == 0;
      holds &= is_unused || is_reduced == (inputs[k].lane_step == 0);
    });
    return holds;
  }

  /// The hardware stops at the end of each page. A slow pass has time to fetch the next tasks.
  template <int kPacks>
  GNOMON_DETAIL_INLINE index_t distance_ahead(const PanelWalk* given) const {
    if (kPacks > 1 || Base::Formula::inputs == 0) return kFetchDistance;
    return greater<index_t>(tasks * given[1].task_step, 4096);
  }
};

/// One pack of columns, each with its own result. A reducer's first fold depends on nothing, so the
/// first pack does it for all lanes up to `end`, reading along the rows, into `first_folds`.
template <class Unit, class Node>
struct ColumnSweep : CpuSweep<ColumnSweep<Unit, Node>, Node> {
  using Base = CpuSweep<ColumnSweep, Node>;
  static constexpr index_t kLanes = Unit::lanes;
  static constexpr int kKeptPacks = 1;

  index_t task;
  index_t first;
  bool is_first_pack;
  index_t end;
  index_t first_folds;

  GNOMON_DETAIL_INLINE index_t count() const { return this->panel.rows; }

  template <class Op, int kPacks, bool kKeeps, class Function, class... Known>
  GNOMON_DETAIL_INLINE auto run(const Function& function, const Known&... known) const {
    const PanelWalk* const given = this->panel.walks + Base::kTerms;
    typename Base::Walks row(given, task);
    using P = std::remove_cvref_t<
        decltype(this->template terms_at<Unit, 1, false>(row, 0, function, known...).items[0])>;
    using T = typename P::Value;
    if constexpr (sizeof...(Known) == 0) {
      if (is_first_pack) fold_panel<Op, (Unit::dense_loops ? kPacks : 1), P>(row, function);
      return Unit::template load_dense<T>({first_folds, 0}, first);
    } else {
      const P identity = Op::template identity<T>();
      P total = identity;
      for (index_t left = this->panel.rows; left > 0; left -= kRunLength) {
        P run = identity;
        index_t rows = lesser(left, kRunLength);
        do {
          keep_branches();
          run = Op{}(run,
                     this->template terms_at<Unit, 1, kKeeps>(row, first, function, known...)[0]);
          row.skip_rows(given, 1);
        } while (--rows > 0);
        total = Op{}(total, run);
      }
      return total;
    }
  }

  /// In bands of rows: as many as the ways of L1, in case they all fall in one set.
  template <class Op, int kPacks, class P, class Function>
  GNOMON_DETAIL_INLINE void fold_panel(typename Base::Walks band, const Function& function) const {
    using T = typename P::Value;
    const PanelWalk* const given = this->panel.walks + Base::kTerms;
    const P identity = Op::template identity<T>();
    const index_t lanes = end;
    const index_t depth = this->panel.rows;
    const index_t height = depth <= 16 || lanes <= 4 * kLanes ? kRunLength : 8;
    const auto total_at = [&](index_t lane) GNOMON_DETAIL_LAMBDA {
      return Unit::template load_dense<T>({first_folds, 0}, lane);
    };
    const auto set_total = [&](index_t lane, const P& total) GNOMON_DETAIL_LAMBDA {
      Unit::template store_block<T>(pointer_at<T>(first_folds) + lane, total);
    };
    index_t done = 0;
    do {
      const index_t rows = lesser(depth - done, height);
      index_t lane = first;
      if constexpr (kPacks > 1) {
        for (; rows > 0 && lane + kPacks * kLanes <= lanes; lane += kPacks * kLanes) {
          auto row = band;
          auto run = spread_over<kPacks>(identity);
          index_t left = rows;
          do {
            keep_branches();
            join_each<Op>(run, this->template terms_at<Unit, kPacks, false>(row, lane, function));
            row.skip_rows(given, 1);
          } while (--left > 0);
          GNOMON_DETAIL_UNROLL_SLOTS
          for (int k = 0; k < kPacks; ++k) {
            const index_t own = lane + k * kLanes;
            set_total(own, done == 0 ? run[k] : Op{}(total_at(own), run[k]));
          }
        }
      }
      for (; lane < lanes; lane += kLanes) {
        const LastPack<Unit> last(lane, lanes);
        auto row = band;
        P run = identity;
        for (index_t left = rows; left > 0; --left) {
          keep_branches();
          const auto terms = this->template terms_at<Unit, 1, false>(row, last.first, function);
          run = Op{}(run, choose(last.is_new, terms[0], identity));
          row.skip_rows(given, 1);
        }
        if (done > 0) {
          run = Op{}(total_at(last.first), run);
        } else if (last.first < lane) {
          run = choose(last.is_new, run, total_at(last.first));
        }
        set_total(last.first, run);
      }
      band.skip_rows(given, rows);
      done += rows;
    } while (done < depth);
  }
};

/// Writes the first `count` lanes of a state, at `lane` of the walks of its fields.
template <class Unit, class State>
GNOMON_DETAIL_INLINE void write_state(const State& state, const PanelWalk* fields, index_t task,
                                      index_t lane, int count = Unit::lanes) {
  unrolled<0, State::size>([&](auto index) GNOMON_DETAIL_LAMBDA {
    const auto& pack = item<decltype(index)::value>(state);
    using T = typename std::remove_cvref_t<decltype(pack)>::Value;
    const PanelWalk& field = fields[index.value];
    const index_t address = field.offset + task * field.task_step + lane * kSizeOf<T>;
    if (count == Unit::lanes) {
      Unit::template store_block<T>(pointer_at<T>(address), pack);
    } else {
      Unit::template store<T>({address, kSizeOf<T>}, 0, count, pack);
    }
  });
}

template <class Node>
struct FoldRows {
  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const void* shared_node, const CpuPanel& panel) {
    // A copy, so that its numbers are safe from the stores.
    const Node node = *static_cast<const Node*>(shared_node);
    index_t task = 0;
    do {
      const int count = static_cast<int>(lesser<index_t>(panel.tasks - task, Unit::lanes));
      // A state that is its result may lie in the destination, and all others in a tile.
      write_state<Unit>(node.reducer.reduce(RowSweep<Unit, Node>{{node.child, panel}, task, count}),
                        panel.walks + Node::outputs, 0, task,
                        kStateIsResult<decltype(Node::reducer)> ? count : Unit::lanes);
    } while ((task += Unit::lanes) < panel.tasks);
  }
};

template <class Node>
struct FoldColumns {
  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const void* shared_node, const CpuPanel& panel) {
    const Node node = *static_cast<const Node*>(shared_node);
    const PanelWalk* const fields = panel.walks + Node::outputs;
    index_t task = 0;
    do {
      if constexpr (Node::passes == 1) {
        // Its one fold is its state.
        const index_t state = fields->offset + task * fields->task_step;
        node.reducer.reduce(
            ColumnSweep<Unit, Node>{{node.child, panel}, task, 0, true, panel.lanes, state});
      } else {
        using First = std::remove_cvref_t<decltype(item<0>(typename Node::Fields{}))>;
        // A box that holds whole rows can have any number of lanes. They go in strips.
        constexpr index_t kWidestStrip = kMostColumns + kMostColumns / 2;
        alignas(64) First first_folds[kWidestStrip];
        const index_t last = greater<index_t>(panel.lanes - Unit::lanes, 0);
        index_t lane = 0;
        do {
          const index_t begin = lane;
          const index_t end =
              panel.lanes - begin <= kWidestStrip ? panel.lanes : begin + kMostColumns;
          const index_t origin = address_of(first_folds) - begin * kSizeOf<First>;
          do {
            const ColumnSweep<Unit, Node> sweep{{node.child, panel}, task, lesser(lane, last),
                                                lane == begin,       end,  origin};
            write_state<Unit>(node.reducer.reduce(sweep), fields, task, sweep.first);
          } while ((lane += Unit::lanes) < end);
        } while (lane < panel.lanes);
      }
    } while (++task < panel.tasks);
  }
};

/// Merges the states in a panel's rows. With `chosen` at 0 that replaces the first row, and
/// otherwise it is finished into the results. All are tiles, with room for whole packs.
template <class Reducer, class Fields = typename Reducer::Fields>
struct MergeStates;

template <class Reducer, int... Ix, class... Field>
struct MergeStates<Reducer, IndexedTuple<std::integer_sequence<int, Ix...>, Field...>> {
  template <class Unit>
  struct Parts {
    const PanelWalk* fields;
    index_t rows;
    index_t task;
    index_t lane;
    int count;

    GNOMON_DETAIL_INLINE auto state_in(index_t row) const {
      return tuple_of(Unit::template load_dense<Field>(
          {fields[Ix].offset + task * fields[Ix].task_step + row * fields[Ix].row_step, 0},
          lane)...);
    }

    template <class Op, int kCost = 0, class Function, class... Known>
    GNOMON_DETAIL_INLINE auto fold(const Function& function, const Known&... known) const {
      using P = decltype(function(state_in(0), known...));
      const P identity = Op::template identity<typename P::Value>();
      P total = identity;
      index_t row = 0;
      do {
        const index_t end = lesser(row + kRunLength, rows);
        P run = identity;
        do {
          keep_branches();
          run = Op{}(run,
                     choose(Unit::between(0, count), function(state_in(row), known...), identity));
        } while (++row < end);
        total = Op{}(total, run);
      } while (row < rows);
      return total;
    }
  };

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const void* shared_reducer, const CpuPanel& panel) {
    const Reducer reducer = *static_cast<const Reducer*>(shared_reducer);
    const PanelWalk* const fields = panel.walks + Reducer::outputs;
    index_t task = 0;
    do {
      index_t lane = 0;
      do {
        keep_branches();
        const Parts<Unit> parts{fields, panel.rows, task, lane,
                                static_cast<int>(lesser<index_t>(panel.lanes - lane, Unit::lanes))};
        const auto state = panel.rows == 1 ? parts.state_in(0) : reducer.merge(parts);
        if (panel.chosen == 0) {
          write_state<Unit>(state, fields, task, lane);
        } else {
          write_state<Unit>(reducer.finish(state), panel.walks, task, lane);
        }
      } while ((lane += Unit::lanes) < panel.lanes);
    } while (++task < panel.tasks);
  }
};

}  // namespace gnomon::detail
