#include "decode/linker.hpp"

#include <algorithm>

#include "base/fault.hpp"
#include "decode/function_decoder.hpp"
#include "memory/address_space.hpp"
#include "memory/shared_memory.hpp"
#include "ptx/parser.hpp"

namespace gnomon_sim {

uint64_t literal_bits(const Term& term, Type type) {
  if (!type.is_real() || term.real_bits == type.bits) return term.value;
  auto value = static_cast<double>(static_cast<int64_t>(term.value));
  if (term.real_bits == 32) value = std::bit_cast<float>(static_cast<uint32_t>(term.value));
  if (term.real_bits == 64) value = std::bit_cast<double>(term.value);
  return type.bits == 64 ? std::bit_cast<uint64_t>(value)
                         : std::bit_cast<uint32_t>(static_cast<float>(value));
}

uint64_t ModuleInstance::initial_value(const Term& term, Type type) {
  if (term.kind != Term::Kind::symbol) return literal_bits(term, type);
  const auto function = module_->function_numbers.find(term.name);
  if (function != module_->function_numbers.end()) return function_window + function->second;
  return variable(term.name).address + term.offset;
}

const Allocation& ModuleInstance::variable(std::string_view name) {
  if (const auto made = variables_.find(name); made != variables_.end()) return *made->second;
  const auto text = module_->variables.find(name);
  if (text == module_->variables.end()) fatal({"the PTX does not define `", name, "`"});
  const Variable declared = parse_variable(text->second);
  const size_t step = declared.type.bytes();
  const size_t size = std::max(declared.size, declared.initial_values.size() * step);
  Allocation& allocation = reserve_device_memory(
      size, device_,
      declared.space == Space::constant ? MemoryKind::constant : MemoryKind::variable);
  activate(allocation);
  std::memset(allocation.written, 1, size);
  variables_[declared.name] = &allocation;
  for (size_t i = 0; i < declared.initial_values.size(); ++i) {
    const uint64_t bits = initial_value(declared.initial_values[i], declared.type);
    std::memcpy(allocation.data + (i * step), &bits, step);
  }
  return allocation;
}

std::unique_ptr<Program> Linker::link(ModuleInstance& instance, std::string_view kernel) {
  const Module& module = instance.module();
  const auto text = module.kernels.find(kernel);
  if (text == module.kernels.end()) return nullptr;
  auto program = std::make_unique<Program>();
  program->functions.resize(module.functions.size());
  const FunctionSyntax syntax = parse_function(text->second);
  program->max_threads = syntax.max_threads;
  Linker linker(instance, *program);
  FunctionDecoder(linker, syntax, program->kernel).decode();
  return program;
}

std::optional<uint64_t> Linker::address_of_symbol(std::string_view name) {
  if (const auto known = addresses_.find(name); known != addresses_.end()) return known->second;
  const Module& module = instance_->module();
  const auto function = module.function_numbers.find(name);
  if (function != module.function_numbers.end()) return function_window + function->second;
  const auto text = module.variables.find(name);
  if (text == module.variables.end()) return std::nullopt;
  return addresses_[name] = text->second.starts_with(".shared")
                                ? place_shared(parse_variable(text->second))
                                : instance_->variable(name).address;
}

uint64_t Linker::place_shared(const Variable& variable) {
  if (variable.size == 0) return SharedMemory::dynamic_start;
  // The gap is one row of banks, so it changes no variable's bank.
  constexpr uint64_t gap = 128;
  std::vector<Extent>& placed = program_->shared_variables;
  const uint64_t start = round_up(
      placed.empty() ? SharedMemory::static_start : placed.back().offset + placed.back().size + gap,
      variable.alignment);
  if (start + variable.size > SharedMemory::dynamic_start) {
    fatal({"too much static shared memory, at `", variable.name, "`"});
  }
  placed.push_back(
      {.offset = static_cast<uint32_t>(start), .size = static_cast<uint32_t>(variable.size)});
  program_->static_shared_bytes =
      round_up(program_->static_shared_bytes, variable.alignment) + variable.size;
  return start;
}

const Function* Linker::function_named(std::string_view name) {
  const Module& module = instance_->module();
  const auto number = module.function_numbers.find(name);
  if (number == module.function_numbers.end()) return nullptr;
  std::unique_ptr<Function>& function = program_->functions[number->second];
  if (function == nullptr) {
    function = std::make_unique<Function>();
    const FunctionSyntax syntax = parse_function(module.functions[number->second]);
    FunctionDecoder(*this, syntax, *function).decode();
  }
  return function.get();
}

void Linker::decode_all_functions() {
  for (const auto& entry : instance_->module().function_numbers) function_named(entry.first);
}

}  // namespace gnomon_sim
