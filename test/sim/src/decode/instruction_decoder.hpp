#pragma once

#include <exception>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "exec/program.hpp"
#include "ptx/syntax.hpp"

namespace gnomon_sim {

class FunctionDecoder;

/// A statement that the simulator does not know. It becomes an instruction that faults when run.
struct UnknownInstruction : std::exception {};

/// Throws `UnknownInstruction` unless `condition` holds.
void require(bool condition);

/// Builds one instruction. The families below take the modifiers that they understand; one that is
/// left over makes the instruction unknown, so nothing is ever ignored by accident.
class InstructionDecoder {
 public:
  InstructionDecoder(FunctionDecoder& function, const Statement& statement);

  Instruction decode();

  [[nodiscard]] bool is(std::string_view mnemonic) const { return mnemonic_ == mnemonic; }
  bool take(std::string_view modifier);
  /// The position in `choices` of the one that was there.
  std::optional<uint8_t> take_one_of(std::initializer_list<std::string_view> choices);
  uint8_t take_required(std::initializer_list<std::string_view> choices);
  std::optional<Space> take_space();
  /// The types among the modifiers, in order.
  [[nodiscard]] Type type(size_t index = 0) const;
  [[nodiscard]] bool has_type() const { return !types_.empty(); }

  [[nodiscard]] size_t argument_count() const { return statement_->arguments.size(); }
  [[nodiscard]] const Argument& argument(size_t index) const;
  /// The term of an argument that has only one.
  [[nodiscard]] const Term& term(size_t index) const;

  // Each of these appends operands. With `any_width`, a register may be wider than the type.
  void add(Operand operand);
  void add_result(const Term& term, Type type, bool any_width = false);
  void add_discarded_result();
  void add_source(const Term& term, Type type, bool any_width = false);
  void add_constant(uint64_t bits, Type type);
  /// Appends the base and sets the offset. Returns whether it is a variable in local memory.
  bool add_address(const Term& term);
  /// The usual shape: a result and then sources, one for each argument.
  void add_operands(std::initializer_list<Type> types);
  void add_operands_alike(size_t count);

  [[nodiscard]] Instruction& out() { return instruction_; }
  [[nodiscard]] FunctionDecoder& function() const { return *function_; }

 private:
  [[nodiscard]] Operand register_operand(const Term& term, Type type, bool any_width) const;
  [[nodiscard]] uint64_t value_of(const Term& term, Type type) const;

  FunctionDecoder* function_;
  const Statement* statement_;
  std::string_view mnemonic_;
  std::vector<std::string_view> modifiers_;
  std::vector<Type> types_;
  Instruction instruction_;
};

// The families of instructions. Each returns false for a statement that is not its own.
bool decode_control(InstructionDecoder& in);
bool decode_collective(InstructionDecoder& in);
bool decode_memory(InstructionDecoder& in);
bool decode_move(InstructionDecoder& in);
bool decode_conversion(InstructionDecoder& in);
bool decode_comparison(InstructionDecoder& in);
bool decode_bitwise(InstructionDecoder& in);
bool decode_integer(InstructionDecoder& in);
bool decode_real(InstructionDecoder& in);
bool decode_small_float(InstructionDecoder& in);

/// Takes a rounding modifier. Makes `Instruction::run`, which must be set, obey it.
void apply_rounding(InstructionDecoder& in);

}  // namespace gnomon_sim
