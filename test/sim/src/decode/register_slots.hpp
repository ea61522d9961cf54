#pragma once

#include <vector>

#include "decode/block_order.hpp"
#include "exec/program.hpp"

namespace gnomon_sim {

struct RegisterSlots {
  std::vector<Operand> operands;  ///< By register.
  uint32_t slot_count = reserved_slots;
};

/// PTX names thousands of registers. Those that live within one basic block take turns in the same
/// slots, which keeps a frame in the processor's cache.
RegisterSlots assign_slots(const FunctionSyntax& function, const FlowGraph& graph);

}  // namespace gnomon_sim
