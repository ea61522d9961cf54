#include "decode/instruction_decoder.hpp"

#include <algorithm>

#include "base/fault.hpp"
#include "decode/function_decoder.hpp"
#include "exec/warp.hpp"

namespace gnomon_sim {
namespace {

void report_unknown(Warp& /*warp*/, const Instruction& instruction, Mask lanes) {
  raise_fault(cudaErrorIllegalInstruction, first_lane(lanes),
              {"unknown instruction: the simulator does not implement `", instruction.text, "`"});
}

std::optional<Operand> special_register(std::string_view name) {
  struct Entry {
    std::string_view name;
    Bank bank;
    unsigned slot;
  };
  static constexpr auto registers = std::to_array<Entry>({
      {"%tid", Bank::warp, thread_index_slot},
      {"%laneid", Bank::warp, lane_slot},
      {"%warpid", Bank::warp, warp_slot},
      {"%lanemask_eq", Bank::warp, lane_masks_slot},
      {"%lanemask_lt", Bank::warp, lane_masks_slot + 1},
      {"%lanemask_le", Bank::warp, lane_masks_slot + 2},
      {"%lanemask_gt", Bank::warp, lane_masks_slot + 3},
      {"%lanemask_ge", Bank::warp, lane_masks_slot + 4},
      {"%ctaid", Bank::block, block_index_slot},
      {"%ntid", Bank::block, block_size_slot},
      {"%nctaid", Bank::block, grid_size_slot},
      {"%dynamic_smem_size", Bank::block, dynamic_shared_slot},
  });
  unsigned axis = 0;
  if (name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z")) {
    axis = static_cast<unsigned>(name.back() - 'x');
    name.remove_suffix(2);
  }
  for (const Entry& entry : registers) {
    if (entry.name != name) continue;
    return Operand{.offset = (entry.slot + axis) * slot_bytes, .bank = entry.bank};
  }
  return std::nullopt;
}

}  // namespace

void require(bool condition) {
  if (!condition) throw UnknownInstruction();
}

InstructionDecoder::InstructionDecoder(FunctionDecoder& function, const Statement& statement)
    : function_(&function), statement_(&statement), mnemonic_(statement.mnemonic()) {
  for (std::string_view rest = statement.opcode.substr(mnemonic_.size()); !rest.empty();) {
    const std::string_view word = rest.substr(1, rest.find('.', 1) - 1);
    rest.remove_prefix(word.size() + 1);
    if (const auto named = type_named(word)) {
      types_.push_back(*named);
    } else {
      modifiers_.push_back(word);
    }
  }
  instruction_.text = statement.text;
  if (has_type()) instruction_.type = types_[0];
  if (statement.guard) {
    instruction_.guard = function.register_operand(statement.guard->value);
    instruction_.guard.negated = statement.guard->negated;
  }
}

Instruction InstructionDecoder::decode() {
  Instruction unknown = instruction_;
  unknown.run = report_unknown;
  try {
    for (const auto family :
         {decode_move, decode_memory, decode_collective, decode_control, decode_conversion,
          decode_comparison, decode_bitwise, decode_integer, decode_real, decode_small_float}) {
      if (family(*this)) return modifiers_.empty() ? instruction_ : unknown;
    }
  } catch (const UnknownInstruction&) {
    return unknown;
  }
  return unknown;
}

bool InstructionDecoder::take(std::string_view modifier) {
  return std::erase(modifiers_, modifier) != 0;
}

std::optional<uint8_t> InstructionDecoder::take_one_of(
    std::initializer_list<std::string_view> choices) {
  uint8_t position = 0;
  for (const std::string_view choice : choices) {
    if (take(choice)) return position;
    ++position;
  }
  return std::nullopt;
}

uint8_t InstructionDecoder::take_required(std::initializer_list<std::string_view> choices) {
  const auto position = take_one_of(choices);
  if (!position) throw UnknownInstruction();
  return *position;
}

std::optional<Space> InstructionDecoder::take_space() {
  for (auto modifier = modifiers_.begin(); modifier != modifiers_.end(); ++modifier) {
    if (const auto space = space_named(*modifier)) {
      modifiers_.erase(modifier);
      return space;
    }
  }
  return std::nullopt;
}

Type InstructionDecoder::type(size_t index) const {
  require(index < types_.size());
  return types_[index];
}

const Argument& InstructionDecoder::argument(size_t index) const {
  require(index < argument_count());
  return statement_->arguments[index];
}

const Term& InstructionDecoder::term(size_t index) const {
  require(argument(index).terms.size() == 1);
  return argument(index).terms[0];
}

void InstructionDecoder::add(Operand operand) {
  require(instruction_.operand_count < instruction_.operands.size());
  instruction_.operands[instruction_.operand_count++] = operand;
}

Operand InstructionDecoder::register_operand(const Term& term, Type type, bool any_width) const {
  require(term.kind == Term::Kind::reg && term.offset == 0);
  Operand operand = function_->register_operand(term.value);
  require(function_->syntax().registers[term.value].is_predicate() == type.is_predicate());
  require(operand.is_wide == (type.bits == 64) || (any_width && operand.is_wide));
  operand.negated = term.negated;
  return operand;
}

void InstructionDecoder::add_result(const Term& term, Type type, bool any_width) {
  add(term.name == "_" ? discarded : register_operand(term, type, any_width));
  ++instruction_.result_count;
}

void InstructionDecoder::add_discarded_result() {
  add(discarded);
  ++instruction_.result_count;
}

uint64_t InstructionDecoder::value_of(const Term& term, Type type) const {
  if (term.kind == Term::Kind::variable) {
    require(!function_->is_in_local_memory(term.value));
    return function_->extent_of(term.value).offset + term.offset;
  }
  if (term.kind != Term::Kind::symbol) return literal_bits(term, type);
  if (term.name == "WARP_SZ") return warp_size;
  const auto address = function_->linker().address_of_symbol(term.name);
  if (!address) throw UnknownInstruction();
  return *address + term.offset;
}

void InstructionDecoder::add_source(const Term& term, Type type, bool any_width) {
  if (term.kind == Term::Kind::reg) {
    add(register_operand(term, type, any_width));
    return;
  }
  const auto special = term.kind == Term::Kind::symbol ? special_register(term.name) : std::nullopt;
  if (special) {
    require(type.bits != 64);
    add(*special);
  } else {
    add_constant(value_of(term, type), type);
  }
}

void InstructionDecoder::add_constant(uint64_t bits, Type type) {
  if (type.is_predicate() && bits != 0) bits = all_lanes;
  add(function_->constant(bits, type.bits == 64));
}

bool InstructionDecoder::add_address(const Term& term) {
  if (term.kind == Term::Kind::reg) {
    add(function_->register_operand(term.value));
    instruction_.offset = term.offset;
  } else if (term.kind == Term::Kind::variable && function_->is_in_local_memory(term.value)) {
    add(local_base);
    instruction_.offset = function_->extent_of(term.value).offset + term.offset;
    return true;
  } else {
    add_constant(0, b64_type);
    instruction_.offset = value_of(term, b64_type);
  }
  return false;
}

void InstructionDecoder::add_operands(std::initializer_list<Type> types) {
  require(argument_count() == types.size());
  add_result(term(0), *types.begin());
  for (size_t i = 1; i < types.size(); ++i) add_source(term(i), types.begin()[i]);
}

void InstructionDecoder::add_operands_alike(size_t count) {
  require(argument_count() == count);
  add_result(term(0), type());
  for (size_t i = 1; i < count; ++i) add_source(term(i), type());
}

}  // namespace gnomon_sim
