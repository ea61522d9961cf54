#pragma once

#include <unordered_map>

#include "decode/block_order.hpp"
#include "decode/linker.hpp"
#include "decode/register_slots.hpp"

namespace gnomon_sim {

/// Lays out one function's variables, registers, constants and code.
class FunctionDecoder {
 public:
  FunctionDecoder(Linker& linker, const FunctionSyntax& syntax, Function& function);

  void decode();

  [[nodiscard]] Linker& linker() const { return *linker_; }
  [[nodiscard]] const FunctionSyntax& syntax() const { return *syntax_; }
  [[nodiscard]] Function& function() const { return *function_; }

  [[nodiscard]] Operand register_operand(size_t reg) const { return slots_.operands[reg]; }
  Operand constant(uint64_t bits, bool is_wide);
  /// Within its state space; for a variable in local memory, from the frame's base.
  [[nodiscard]] Extent extent_of(size_t variable) const { return extents_[variable]; }
  /// Parameters of calls and of functions that are not kernels live there too.
  [[nodiscard]] bool is_in_local_memory(size_t variable) const;

 private:
  void place_variables();
  void decode_block(const BasicBlock& block);
  void add_jump(Control control, size_t block);
  void resolve_targets(const std::vector<uint32_t>& starts);

  Linker* linker_;
  const FunctionSyntax* syntax_;
  Function* function_;
  FlowGraph graph_;
  RegisterSlots slots_;
  std::vector<Extent> extents_;
  std::array<std::unordered_map<uint64_t, Operand>, 2> constants_;
};

}  // namespace gnomon_sim
