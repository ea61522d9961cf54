#include "decode/register_slots.hpp"

namespace gnomon_sim {
namespace {

struct Lifetime {
  bool is_seen = false;
  bool is_short = false;  ///< Written for all lanes and then read, all in one block.
  size_t block = 0;
  size_t first = 0;
  size_t last = 0;
};

/// Calls `visit(register, is_result)` for each mention.
template <class Visit>
void for_each_register(const Statement& statement, Visit visit) {
  if (statement.guard) visit(statement.guard->value, false);
  for (const Argument& argument : statement.arguments) {
    const bool is_result =
        &argument == statement.arguments.data() && argument.form != Argument::Form::address;
    for (const Term& term : argument.terms) {
      if (term.kind == Term::Kind::reg) visit(term.value, is_result);
    }
  }
}

std::vector<Lifetime> find_lifetimes(const FunctionSyntax& function, const FlowGraph& graph) {
  std::vector<Lifetime> lifetimes(function.registers.size());
  for (const size_t block : graph.order) {
    for (size_t i = graph.blocks[block].begin; i < graph.blocks[block].end; ++i) {
      const Statement& statement = function.statements[i];
      for_each_register(statement, [&](size_t reg, bool is_result) {
        Lifetime& life = lifetimes.at(reg);
        if (!life.is_seen) {
          life = {.is_seen = true, .is_short = !statement.guard, .block = block, .first = i};
        }
        if (life.block != block || (life.first == i && !is_result)) life.is_short = false;
        life.last = i;
      });
    }
  }
  return lifetimes;
}

/// Lanes on different paths share a slot safely only if they agree on its layout.
size_t layout_of(Type type) {
  if (type.is_predicate()) return 0;
  return type.bits == 64 ? 2 : 1;
}

}  // namespace

RegisterSlots assign_slots(const FunctionSyntax& function, const FlowGraph& graph) {
  std::vector<Lifetime> lifetimes = find_lifetimes(function, graph);
  RegisterSlots slots;
  slots.operands.resize(function.registers.size());
  std::array<std::vector<Operand>, 3> idle;

  const auto assign = [&](size_t reg, bool /*is_result*/) {
    Operand& operand = slots.operands[reg];
    if (operand.bank == Bank::frame) return;
    std::vector<Operand>& reusable = idle[layout_of(function.registers[reg])];
    if (lifetimes[reg].is_short && !reusable.empty()) {
      operand = reusable.back();
      reusable.pop_back();
      return;
    }
    const bool is_wide = function.registers[reg].bits == 64;
    operand = {.offset = slots.slot_count * slot_bytes, .bank = Bank::frame, .is_wide = is_wide};
    slots.slot_count += is_wide ? 2 : 1;
  };
  for (const size_t block : graph.order) {
    for (size_t i = graph.blocks[block].begin; i < graph.blocks[block].end; ++i) {
      for_each_register(function.statements[i], assign);
      for_each_register(function.statements[i], [&](size_t reg, bool /*is_result*/) {
        if (!lifetimes[reg].is_short || lifetimes[reg].last != i) return;
        lifetimes[reg].is_short = false;
        idle[layout_of(function.registers[reg])].push_back(slots.operands[reg]);
      });
    }
  }
  return slots;
}

}  // namespace gnomon_sim
