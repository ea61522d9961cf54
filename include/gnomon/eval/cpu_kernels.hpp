#pragma once

#include <gnomon/eval/cpu_folds.hpp>
#include <gnomon/simd/isa.hpp>

namespace gnomon::detail {

/// A reducer specialises this if it has a better way along rows than its folds.
template <class Node, class Reducer = decltype(Node::reducer)>
struct RowKernel {
  static ReduceKernel choose() {
    return vectorised<ReduceKernel, ReduceSheet<Node, false>, Node::lane_bytes>();
  }
};

template <class Node>
StatisticKernels kernels_of(const Node& node) {
  using Reducer = decltype(node.reducer);
  return {&node,
          &node.reducer,
          RowKernel<Node>::choose(),
          vectorised<ReduceKernel, ReduceSheet<Node, true>, Node::lane_bytes>(),
          vectorised<FinishKernel, FinishStates<Reducer>, Node::lane_bytes>(),
          kKeepsTerms<Reducer> ? kSizeOf<typename Reducer::Value> : 0};
}

}  // namespace gnomon::detail
