#pragma once

#include <gnomon/eval/cpu_evaluator.hpp>
#include <gnomon/eval/gpu_map.hpp>
#include <gnomon/eval/gpu_rows.hpp>
#include <gnomon/eval/planner.hpp>

namespace gnomon::detail {

/// A GPU thread moves 16 bytes of the widest tensor at a time. A reduction's destination is small.
template <class AnyProgram>
inline constexpr int kGpuLanes =
    16 / largest(2, AnyProgram::stored_bytes,
                 AnyProgram::statistics > 0 && AnyProgram::stored_bytes > 1
                     ? 0
                     : AnyProgram::destination_bytes);

#if defined(__CUDACC__)
/// A map has two kernels, wide and scalar; so has anything with statistics, by rows and by columns.
/// A pad shifts its source against its result, so only scalar accesses are coalesced on both sides.
template <class AnyProgram, class AnyJob>
void launch_job(gpu /*device*/, const AnyProgram& program, AnyJob& job, StreamRef stream,
                const Call& call) {
  constexpr int kLanes = kGpuLanes<AnyProgram>;
  const Schedule& schedule = job.schedule;
  if constexpr (AnyProgram::statistics > 0) {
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

template <class xpu, class T>
void copy_elements(const ElementCopy& copy, StreamRef stream, const Call& call);

/// Lets `visit`, which is for both devices, call host code.
template <class Visitor>
struct OnHost {
  const Visitor& visitor;

  template <class Node, class Start>
  GNOMON_XINLINE void operator()([[maybe_unused]] const Node& node,
                                 [[maybe_unused]] Start place) const {
#if !defined(__CUDA_ARCH__)
    visitor(node, place);
#endif
  }
};

/// The tables of one statement. Fill `slots`, `hidden` and each result's shape, then `run`.
template <class xpu, class... Stores>
class Execution {
 public:
  using AnyProgram = Program<Stores...>;
  static constexpr int kSlots = AnyProgram::slots;
  static constexpr int kStatistics = AnyProgram::statistics;
  static_assert(sizeof...(Stores) <= 32, "gnomon: tie takes at most 32 destinations");

  // Not inlined: assignments of any rank share these.
  __attribute__((noinline)) explicit Execution(const Stores&... stores)
      : program_{{}, tuple_of(stores...)} {}
  __attribute__((noinline)) ~Execution() = default;

  Array<SlotPlan, kSlots> slots;
  Array<Extents, AnyProgram::hidden_rows> hidden;
  Array<ResultPlan, AnyProgram::results> results;

  __attribute__((noinline)) void run(const Call& call) {
    Array<Extents, kSlots> strides;
    Array<StreamRef, kSlots> streams;
    Array<StatisticPlan, kStatistics> statistics;
    Array<DestinationPlan, (0 + ... + Stores::outputs)> destinations;
    describe_results(destinations.data(), Indices<AnyProgram::results>{});
    if constexpr (kStatistics > 0) describe_statistics(statistics.data());
    const JobView job{job_.schedule,
                      span_of(job_.tracks),
                      span_of(job_.steps),
                      span_of(job_.staging),
                      kGpuLanes<AnyProgram>,
                      kLargestTeam<AnyProgram>,
                      this,
                      launch};
    Statement statement{span_of(slots),
                        span_of(strides),
                        span_of(statistics),
                        span_of(results),
                        span_of(destinations),
                        AnyProgram::checks_indices,
                        AnyProgram::has_pads,
                        job,
                        call};
    Planner<xpu, (kStatistics > 0)>::run(statement, streams.data());
  }

 private:
  static void launch(void* context, StreamRef stream, const Call& call) {
    auto& self = *static_cast<Execution*>(context);
    launch_job(xpu{}, self.program_, self.job_, stream, call);
  }

  template <int... I>
  void describe_results(DestinationPlan* next, std::integer_sequence<int, I...> /*each*/) {
    (describe_result<I>(item<I>(program_.stores), next), ...);
  }

  template <int I, class Child, class... T>
  void describe_result(const Store<Child, T...>& store, DestinationPlan*& next) {
    using Start = typename AnyProgram::template PlaceOf<I>;
    ResultPlan& result = results[I];
    result.slot = Start::slot;
    result.statistic = Start::statistic;
    result.statistic_end = Start::statistic + Child::statistics;
    result.accumulate = store.accumulate;
    for (int slot = 0; slot < store.slots; ++slot) slots[Start::slot + slot].result = I;
    int slot = Start::slot;
    ((next->copy = copy_elements<xpu, T>, next->slot = slot++, ++next), ...);
  }

  void describe_statistics(StatisticPlan* statistics) {
    const auto describe = [&](const auto& node, auto place) {
      using Node = std::remove_cvref_t<decltype(node)>;
      using Start = decltype(place);
      if constexpr (Node::kind == NodeKind::statistic) {
        constexpr int kIndex = Start::statistic + Node::statistics - 1;
        constexpr int kInputs = Node::slots - Node::outputs;
        using Parts = decltype(saved_parts<serial::Unit<xpu, 1>>(typename Node::Fields{}));
        StatisticPlan& plan = statistics[kIndex];
        plan.slot = Start::slot;
        plan.input_slot = Start::slot + Node::outputs;
        plan.slot_end = Start::slot + Node::slots;
        plan.first_inner = Start::statistic;
        plan.passes = Node::passes;
        if constexpr (Node::may_nest) plan.nested_count = node.axis[0].count;
        plan.state_bytes = Parts::fields * Parts::field_bytes;
        Extents* const rows = hidden.data() + Start::hidden + Node::hidden_rows - 1 - kInputs;
        plan.hidden = {kMaxRank, 0, rows[0], {rows + 1, kInputs}, plan.input_slot};
        for (int slot = plan.input_slot; slot < plan.slot_end; ++slot) {
          if (slots[slot].owner < 0) slots[slot].owner = kIndex;
        }
      }
    };
    program_.visit(OnHost<decltype(describe)>{describe});
  }

  AnyProgram program_;
  Job<kSlots, kStatistics> job_;
};

template <class xpu, class T>
void copy_elements(const ElementCopy& copy, StreamRef stream, const Call& call) {
  Execution<xpu, Store<Leaf<T>, T>> execution({{}, {}, false});
  execution.results[0].rank = copy.rank;
  execution.results[0].extent = copy.extent;
  execution.slots[0].operand = Operand{Role::destination, kSizeOf<T>, copy.to, 0, 0, stream};
  execution.slots[0].stride = copy.to_stride;
  execution.slots[1].operand = Operand{Role::direct, kSizeOf<T>, copy.from};
  execution.slots[1].stride = copy.from_stride;
  execution.run(call);
}

}  // namespace gnomon::detail
