// Turns a module's text into programs for one device, each at its first launch.
#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>

#include "exec/program.hpp"
#include "ptx/module.hpp"
#include "ptx/syntax.hpp"

namespace gnomon_sim {

struct Allocation;

/// A module's global and constant variables on one device. Each is made at its first use.
class ModuleInstance {
 public:
  ModuleInstance(const Module& module, int device) : module_(&module), device_(device) {}

  [[nodiscard]] const Module& module() const { return *module_; }
  const Allocation& variable(std::string_view name);

 private:
  uint64_t initial_value(const Term& term, Type type);

  const Module* module_;
  int device_;
  std::unordered_map<std::string_view, const Allocation*> variables_;
};

/// Gives the symbols of one program their addresses, and decodes the functions that it reaches.
class Linker {
 public:
  static std::unique_ptr<Program> link(ModuleInstance& instance, std::string_view kernel);

  [[nodiscard]] Program& program() const { return *program_; }
  /// Of a variable in its own state space, or of a function.
  std::optional<uint64_t> address_of_symbol(std::string_view name);
  uint64_t place_shared(const Variable& variable);
  /// Null if the module does not define it.
  const Function* function_named(std::string_view name);
  /// An indirect call may reach any function.
  void decode_all_functions();

 private:
  Linker(ModuleInstance& instance, Program& program) : instance_(&instance), program_(&program) {}

  ModuleInstance* instance_;
  Program* program_;
  std::unordered_map<std::string_view, uint64_t> addresses_;
};

/// The bits of a number as an operand of `type`.
uint64_t literal_bits(const Term& term, Type type);

}  // namespace gnomon_sim
