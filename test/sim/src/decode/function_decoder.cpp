#include "decode/function_decoder.hpp"

#include <span>

#include "base/fault.hpp"
#include "decode/instruction_decoder.hpp"
#include "memory/address_space.hpp"

namespace gnomon_sim {
namespace {

constexpr uint64_t frame_alignment = 64;

/// A compiler may copy a struct piece by piece, with a piece that is nothing but padding.
void find_neighbours(std::span<Instruction> block, std::span<const Statement> statements) {
  constexpr size_t horizon = 64;
  const auto base_of = [&](size_t i) {
    const auto& arguments = statements[i].arguments;
    return arguments[arguments[0].form == Argument::Form::address ? 0 : 1].terms[0].name;
  };
  for (size_t i = 0; i < block.size(); ++i) {
    Instruction& a = block[i];
    if (a.flow != Flow::memory) continue;
    for (size_t j = i + 1; j < block.size() && j < i + horizon; ++j) {
      Instruction& b = block[j];
      if (b.flow != Flow::memory || (a.result_count == 0) != (b.result_count == 0)) continue;
      const uint64_t distance = a.offset < b.offset ? b.offset - a.offset : a.offset - b.offset;
      if (distance != 0 && distance < padding_reach && base_of(i) == base_of(j)) {
        a.has_neighbour = true;
        b.has_neighbour = true;
      }
    }
  }
}

}  // namespace

FunctionDecoder::FunctionDecoder(Linker& linker, const FunctionSyntax& syntax, Function& function)
    : linker_(&linker),
      syntax_(&syntax),
      function_(&function),
      graph_(order_blocks(syntax)),
      slots_(assign_slots(syntax, graph_)) {}

void FunctionDecoder::decode() {
  function_->frame_slots = slots_.slot_count;
  constant(all_lanes, false);  // the guard of an instruction that has none
  place_variables();
  std::vector<uint32_t> starts(graph_.blocks.size());
  for (size_t i = 0; i < graph_.order.size(); ++i) {
    const BasicBlock& block = graph_.blocks[graph_.order[i]];
    starts[graph_.order[i]] = static_cast<uint32_t>(function_->code.size());
    if (block.is_latch()) {
      add_jump(Control::repeat, block.successors[0]);
      continue;
    }
    decode_block(block);
    if (block.falls_through &&
        (i + 1 == graph_.order.size() || graph_.order[i + 1] != block.successors.back())) {
      add_jump(Control::branch, block.successors.back());
    }
  }
  resolve_targets(starts);
}

Operand FunctionDecoder::constant(uint64_t bits, bool is_wide) {
  if (!is_wide) bits &= low_bits(32);
  const auto [entry, is_new] = constants_[is_wide ? 1 : 0].try_emplace(bits);
  if (!is_new) return entry->second;
  std::vector<Slot>& pool = function_->constants;
  entry->second = {.offset = static_cast<uint32_t>(pool.size() * slot_bytes), .is_wide = is_wide};
  Slot slot{};
  for (unsigned word = 0; word < warp_size; ++word) {
    slot.words[word] = static_cast<uint32_t>(is_wide && word % 2 == 1 ? bits >> 32U : bits);
  }
  pool.insert(pool.end(), is_wide ? 2 : 1, slot);
  return entry->second;
}

bool FunctionDecoder::is_in_local_memory(size_t variable) const {
  const bool is_argument = syntax_->is_kernel && variable < syntax_->parameter_count;
  const Space space = syntax_->variables[variable].space;
  return space == Space::local || (space == Space::parameter && !is_argument);
}

void FunctionDecoder::place_variables() {
  size_t local_bytes = 0;
  for (size_t i = 0; i < syntax_->variables.size(); ++i) {
    const Variable& variable = syntax_->variables[i];
    uint64_t start = 0;
    if (variable.space == Space::shared) {
      start = linker_->place_shared(variable);
    } else if (variable.space == Space::local || variable.space == Space::parameter) {
      size_t& used = is_in_local_memory(i) ? local_bytes : linker_->program().argument_bytes;
      start = round_up(used, variable.alignment);
      used = start + variable.size;
    } else {
      fatal({"unknown kind of variable inside a function: `", variable.name, "`"});
    }
    const Extent extent{.offset = static_cast<uint32_t>(start),
                        .size = static_cast<uint32_t>(variable.size)};
    extents_.push_back(extent);
    if (i < syntax_->result_count) {
      function_->results.push_back(extent);
    } else if (i < syntax_->result_count + syntax_->parameter_count) {
      function_->parameters.push_back(extent);
    }
  }
  function_->local_bytes = static_cast<uint32_t>(round_up(local_bytes, frame_alignment));
}

void FunctionDecoder::decode_block(const BasicBlock& block) {
  std::vector<Instruction>& code = function_->code;
  const auto statements =
      std::span(syntax_->statements).subspan(block.begin, block.end - block.begin);
  for (const Statement& statement : statements) {
    code.push_back(InstructionDecoder(*this, statement).decode());
  }
  find_neighbours(std::span(code).last(statements.size()), statements);

  // Until `resolve_targets`, a target is the number of a block.
  Instruction& last = code.back();
  if (last.control == Control::branch) last.target = static_cast<uint32_t>(block.successors[0]);
  if (last.control == Control::branch_table) {
    last.target = static_cast<uint32_t>(function_->tables.size());
    function_->tables.emplace_back(block.successors.begin(),
                                   block.successors.end() - (block.falls_through ? 1 : 0));
  }
}

void FunctionDecoder::add_jump(Control control, size_t block) {
  Instruction& jump = function_->code.emplace_back();
  jump.control = control;
  jump.is_counted = false;
  jump.target = static_cast<uint32_t>(block);
}

void FunctionDecoder::resolve_targets(const std::vector<uint32_t>& starts) {
  for (Instruction& instruction : function_->code) {
    if (instruction.control == Control::branch || instruction.control == Control::repeat) {
      instruction.target = starts[instruction.target];
    }
  }
  for (std::vector<uint32_t>& table : function_->tables) {
    for (uint32_t& target : table) target = starts[target];
  }
}

}  // namespace gnomon_sim
