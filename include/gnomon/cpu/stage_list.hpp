#pragma once

#include <gnomon/cpu/best_in_rows.hpp>
#include <gnomon/cpu/gather.hpp>
#include <gnomon/cpu/narrow_lanes.hpp>
#include <gnomon/cpu/position_masks.hpp>

// Tells the planner of a formula's stages, and compiles their kernels.
namespace gnomon::detail {

template <class Node>
bool same_stage(const void* first, const void* second) {
  const Node& a = *static_cast<const Node*>(first);
  const Node& b = *static_cast<const Node*>(second);
  if constexpr (Node::kind == NodeKind::map) {
    return Uncut<Node, false>::same(a, b);
  } else if constexpr (Node::kind == NodeKind::reduction) {
    return hold_the_same(a.reducer, b.reducer) && Inside<Node, false>::same(a.child, b.child);
  } else {
    return a.same_as(b);
  }
}

template <class Node>
const void* input_of(const void* node) {
  return &static_cast<const Node*>(node)->child;
}

template <class Child>
bool same_input(const void* first, const void* second) {
  return Input<Child, false>::same(*static_cast<const Child*>(first),
                                   *static_cast<const Child*>(second));
}

template <class Positions, class... T>
constexpr int write_sizes(int* sizes, IndexedTuple<Positions, T...>* /*types*/) {
  ((*sizes++ = kSizeOf<T>), ...);
  return sizeof...(T);
}

template <class Node, bool kOptional>
inline constexpr StageType kStageType = [] {
  using Own = Inside<Node, false>;
  constexpr bool kIsGather = Node::kind != NodeKind::map && Node::kind != NodeKind::reduction;
  StageType type{.kind = Node::kind == NodeKind::reshape ? StageType::reshape : StageType::gather,
                 .is_optional = kOptional,
                 .has_pads = Node::kind == NodeKind::pad,
                 .rounds = Node::rounds,
                 .slots = Node::slots,
                 .stages = 1 + Own::stages,
                 .inputs = {Own::inputs, Own::inputs},
                 .cost = Own::cost,
                 .lane_bytes = largest(Own::lane_bytes, kSizeOf<typename Node::Value>)};
  type.results = write_sizes(type.result_bytes, kNull<typename ResultsOf<Node>::type>);
  if constexpr (kOptional || Node::kind == NodeKind::reshape || kKeepsTerms<Node>) {
    type.inputs[1] = Inside<Node, true>::inputs;
  }
  if constexpr (!Node::calls_user && (!kIsGather || requires(Node node) { node.same_as(node); })) {
    type.same = same_stage<Node>;
  }
  if constexpr (requires { Node::index; }) type.index_slots = decltype(Node::index)::slots;
  if constexpr (Node::kind == NodeKind::map) type.kind = StageType::map;
  if constexpr (Node::kind == NodeKind::reshape) {
    type.child_axes = Node::child_axes;
    type.unravel = Node::unravel;
  }
  if constexpr (Node::kind == NodeKind::reduction) {
    using Reducer = decltype(Node::reducer);
    type.kind = StageType::reduction;
    type.passes = Node::passes;
    type.cost = Node::passes * (type.cost + 1) + kCostOfReducer<Reducer>;
    type.fields = write_sizes(type.field_bytes, kNull<typename Node::Fields>);
    type.finishes = !kStateIsResult<Reducer>;
    type.keeps_terms = kKeepsTerms<Node>;
    if constexpr (!Node::calls_user && requires { requires Reducer::total_field >= 0; }) {
      using Child = decltype(Node::child);
      type.total = {Reducer::total_field, &type_tag<Child, typename Node::Value>, input_of<Node>,
                    same_input<Child>};
    }
  }
  return type;
}();

template <class Node, bool kOptional>
void list_stage(const Node& node, int slot, Stage* stages) {
  constexpr int kLaneBytes = kStageType<Node, kOptional>.lane_bytes;
  Stage& stage = *stages;
  stage.type = &kStageType<Node, kOptional>;
  stage.node = &node;
  stage.slot = slot;
  if constexpr (kIsPositionMask<Node>) {
    stage.kernel = compare_positions<Node>;
  } else if constexpr (Node::kind == NodeKind::map) {
    stage.kernel = vectorised<CpuKernel, MapPanel<StageMap<Node>>, kLaneBytes>();
    Uncut<Node, false>::list(node, slot, stages + 1);
  } else if constexpr (Node::kind == NodeKind::reduction) {
    using Reducer = decltype(node.reducer);
    if constexpr (requires { typename Reducer::Order; }) {
      using Rows = BestInRows<Node>;
      stage.kernel = vectorised<CpuKernel, Rows, Rows::Formula::lane_bytes>();
      stage.row_lane_bytes = Rows::Formula::lane_bytes;
    } else {
      stage.kernel = vectorised<CpuKernel, FoldRows<Node>, kLaneBytes>();
      stage.row_lane_bytes = kLaneBytes;
    }
    stage.by_columns = vectorised<CpuKernel, FoldColumns<Node>, kLaneBytes>();
    stage.merge =
        vectorised<CpuKernel, MergeStates<Reducer>, largest(4, kSizeOf<typename Node::Value>)>();
    stage.reducer = &node.reducer;
    Inside<Node, false>::list(node.child, slot + Node::outputs, stages + 1);
  } else {
    stage.kernel = GatherPanel<Node>::run;
    if constexpr (Node::kind == NodeKind::reshape) {
      if (node.is_view()) stage.kernel = nullptr;
      Inside<Node, false>::list(node.child, slot + 1, stages + 1);
    }
  }
}

}  // namespace gnomon::detail
