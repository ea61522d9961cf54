#pragma once

#include <gnomon/cpu/stage_list.hpp>
#include <gnomon/launch/kernel.hpp>
#include <gnomon/node/sweep.hpp>
#include <gnomon/plan/finite_check.hpp>
#include <gnomon/plan/overlap.hpp>
#include <gnomon/plan/statement.hpp>
#include <gnomon/runtime/stream_order.hpp>

#if defined(__CUDACC__)
#include <gnomon/gpu/program.hpp>
#endif

// The planners have no kernels, so nvcc's pass for the device need not read them.
#if !defined(GNOMON_COMPILED) && !defined(__CUDA_ARCH__)
#include <gnomon/cpu/driver.hpp>
#include <gnomon/plan/in_place.hpp>
#include <gnomon/plan/planner.hpp>
#endif

namespace gnomon::detail {

template <class xpu, class T>
__attribute__((noinline, cold)) void copy_elements(const ElementCopy& copy, StreamRef stream,
                                                   const Call& call);

/// Lets `visit`, which is for both devices, call host code.
template <class Visitor>
struct OnHost {
  const Visitor& visitor;

  template <class Node, class Start>
  GNOMON_DETAIL_INLINE void operator()([[maybe_unused]] const Node& node,
                                       [[maybe_unused]] Start place) const {
#if !defined(__CUDA_ARCH__)
    visitor(node, place);
#endif
  }
};

template <class xpu, class... T>
inline constexpr DestinationType kDestinationTypes[sizeof...(T)] = {
    {copy_elements<xpu, T>, kExponentBits<T>}...};

template <class xpu, class Child, class... T>
constexpr ResultType result_type(Store<Child, T...>* /*store*/) {
  return {
      Store<Child, T...>::slots, Child::reductions, {kDestinationTypes<xpu, T...>, sizeof...(T)}};
}

template <class xpu, class... Stores>
inline constexpr Counts kCounts{(0 + ... + Stores::slots), (0 + ... + Stores::reductions),
                                sizeof...(Stores), (0 + ... + Stores::outputs),
                                std::is_same_v<xpu, gpu>};

template <class xpu, class... Stores>
constexpr ProgramTraits traits_of(const ResultType* results) {
  using AnyProgram = Program<Stores...>;
  ProgramTraits traits{kCounts<xpu, Stores...>, results,
                       AnyProgram::cost,        AnyProgram::checks_indices,
                       AnyProgram::has_pads,    AnyProgram::calls_user,
                       signature_of<Stores...>, check_finite<xpu>};
  if constexpr (std::is_same_v<xpu, cpu>) {
    traits.program_type = &kProgramType<AnyProgram>;
  } else {
#if defined(__CUDACC__)
    traits.launch = launch_program<AnyProgram>;
    traits.pack_lanes = kGpuLanes<AnyProgram>;
    traits.tall_lanes = tall_lanes<AnyProgram>();
    traits.largest_team = kLargestTeam<AnyProgram>;
    if constexpr (AnyProgram::reductions > 0) {
      traits.static_shared_bytes =
          static_shared_bytes_of_rows<kGpuLanes<AnyProgram>, AnyProgram, JobOf<AnyProgram>>;
    }
#endif
  }
  return traits;
}

template <class xpu, class... Stores>
const ProgramTraits& program_traits() {
  // Constant, but nvcc cannot evaluate them while it is still instantiating `copy_elements`.
  static const ResultType kResults[] = {result_type<xpu>(kNull<Stores>)...};
  static const ProgramTraits kTraits = traits_of<xpu, Stores...>(kResults);
  return kTraits;
}

template <class Node, bool kMayHaveTwins>
constexpr auto comparison_of() -> bool (*)(const void*, const void*) {
  if constexpr (kMayHaveTwins) return same_erased_node<Node>;
  return nullptr;
}

/// One statement with its program. Enter its destinations, its slots and `hidden`, then `run`.
template <class xpu, class... Stores>
class Execution {
 public:
  using AnyProgram = Program<Stores...>;
  static constexpr int kReductions = AnyProgram::reductions;
  static_assert(sizeof...(Stores) <= 32, "gnomon: tie takes at most 32 destinations");
  static_assert(kReductions <= 128, "gnomon: an assignment takes at most 128 reductions");

  explicit Execution(const Call& call, const Stores&... stores)
      : program_{{{}, {{stores}...}}},
        statement(room_, program_traits<xpu, Stores...>(), &program_, call) {}

  /// `kAdds` must be the `accumulate` of the stores.
  template <bool kAdds = false>
  void run() {
    if constexpr (kAdds) statement.results[0].accumulate = true;
    if constexpr (kReductions > 0) describe_reductions();
    if constexpr (std::is_same_v<xpu, cpu>) {
      using Map = StoresOf<kAdds, Stores...>;
      Array<Stage, Map::Formulas::stages> stages;
      Map::list(program_, stages.data());
      const auto [kernel, lane_bytes] = choose_stores(program_, kNull<Map>);
      statement.cpu = {{kernel, Map::Formulas::inputs, Map::Formulas::cost + 1, lane_bytes,
                        Map::inlines, Map::copies, lane_bytes < 4 ? -1 : Map::sign_input},
                       {stages.data(), Map::Formulas::stages},
                       Map::starts,
                       &kPanelCopies<Map::element_sizes>,
                       register_bytes()};
      run_statement<xpu, (kReductions > 0), (AnyProgram::results > 1)>(statement);
    } else {
      run_statement<xpu, (kReductions > 0), (AnyProgram::results > 1)>(statement);
    }
  }

 private:
  void describe_reductions() {
    const auto describe = [&](const auto& node, auto place) {
      using Node = std::remove_cvref_t<decltype(node)>;
      using Start = decltype(place);
      if constexpr (Node::kind == NodeKind::reduction) {
        constexpr int kIndex = Start::reduction + Node::reductions - 1;
        constexpr int kInputs = Node::slots - Node::outputs;
        using Parts = StatesOf<serial::Unit<xpu, 1>, decltype(node.reducer)>;
        static constexpr ReductionType kType{Start::slot,
                                             Start::slot + Node::outputs,
                                             Start::slot + Node::slots,
                                             Start::reduction,
                                             Node::passes,
                                             Parts::fields * Parts::field_bytes,
                                             &type_tag<Node>,
                                             comparison_of<Node, (kReductions > 1)>()};
        // `visit` gives constant nodes, but the program is this object's own.
        statement.enter_reduction(kIndex, kType, &node, const_cast<ReductionState&>(node.state),
                                  hidden.data() + Start::hidden + Node::hidden_rows - 1 - kInputs);
        if constexpr (Node::may_nest)
          statement.reductions[kIndex].nested_count = node.axis[0].count;
      }
    };
    program_.visit(OnHost<decltype(describe)>{describe});
  }

  AnyProgram program_;
  alignas(SlotPlan) char room_[kCounts<xpu, Stores...>.bytes()];

 public:
  Statement statement;
  Array<Extents, AnyProgram::hidden_rows> hidden;
};

template <class xpu, class T>
__attribute__((noinline, cold)) void copy_elements(const ElementCopy& copy, StreamRef stream,
                                                   const Call& call) {
  Execution<xpu, Store<Leaf<T>, T>> execution(call, {{}, {}, false});
  Statement& statement = execution.statement;
  statement.results[0].rank = copy.rank;
  statement.results[0].extent = copy.extent;
  statement.slots[0].operand = Operand{Role::destination, kSizeOf<T>, copy.to, 0, 0, stream};
  statement.slots[0].stride = copy.to_stride;
  statement.slots[1].operand = Operand{Role::direct, kSizeOf<T>, copy.from};
  statement.slots[1].stride = copy.from_stride;
  execution.run();
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is keywords.
#define GNOMON_DETAIL_EACH_COPY(declaration)                                                     \
  declaration void copy_elements<cpu, float>(const ElementCopy&, StreamRef, const Call&);        \
  declaration void copy_elements<cpu, double>(const ElementCopy&, StreamRef, const Call&);       \
  declaration void copy_elements<cpu, std::int32_t>(const ElementCopy&, StreamRef, const Call&); \
  declaration void copy_elements<cpu, std::int64_t>(const ElementCopy&, StreamRef, const Call&);
// NOLINTEND(bugprone-macro-parentheses)
#if defined(GNOMON_COMPILED)
GNOMON_DETAIL_EACH_COPY(extern template)
#endif

}  // namespace gnomon::detail
