#pragma once

#include <vector>

#include "ptx/syntax.hpp"

namespace gnomon_sim {

struct BasicBlock {
  /// Its statements. A block with none is a latch: it closes a loop by going to the header.
  size_t begin = 0;
  size_t end = 0;
  /// Where its last statement may branch, then where it falls through if it can.
  std::vector<size_t> successors;
  bool falls_through = false;

  [[nodiscard]] bool is_latch() const { return begin == end; }
};

struct FlowGraph {
  std::vector<BasicBlock> blocks;
  /// The reachable blocks, with each loop in one piece and every edge but a latch's going forward.
  /// Lanes that run ahead in this order are therefore waiting at a place where the others can join.
  std::vector<size_t> order;
};

FlowGraph order_blocks(const FunctionSyntax& function);

}  // namespace gnomon_sim
