#include "runtime/registry.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <map>

#include "decode/linker.hpp"
#include "runtime/context.hpp"
#include "runtime/limits.hpp"

namespace gnomon_sim {
namespace {

struct Binary {
  const void* wrapper = nullptr;
  std::unique_ptr<Module> module;
  std::map<int, ModuleInstance> instances;

  ModuleInstance& on_current_device() {
    if (module == nullptr) module = std::make_unique<Module>(wrapper);
    return instances.try_emplace(current_device(), *module, current_device()).first->second;
  }
};

struct Symbol {
  Binary* binary = nullptr;
  const char* name = nullptr;
  std::string readable_name;
  std::map<int, LoadedKernel> loaded;
};

struct Registry {
  std::vector<std::unique_ptr<Binary>> binaries;
  std::unordered_map<const void*, Symbol> kernels;
  std::unordered_map<const void*, Symbol> variables;
};

Registry& registry() { return leaked<Registry>(); }

void add_symbol(std::unordered_map<const void*, Symbol>& symbols, void* binary, const void* host,
                const char* name) {
  Symbol& symbol = symbols[host];
  if (symbol.binary != nullptr) return;
  symbol.binary = static_cast<Binary*>(binary);
  symbol.name = name;
}

std::string demangled(const char* name) {
  if (!std::string_view(name).starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return text == nullptr ? name : text.get();
}

}  // namespace

LoadedKernel& registered_kernel(const void* host_function) {
  const auto found = registry().kernels.find(host_function);
  check(found != registry().kernels.end(), cudaErrorInvalidDeviceFunction);
  Symbol& symbol = found->second;
  LoadedKernel& kernel = symbol.loaded[current_device()];
  if (kernel.program != nullptr) return kernel;

  ModuleInstance& instance = symbol.binary->on_current_device();
  kernel.program = Linker::link(instance, symbol.name);
  check(kernel.program != nullptr, cudaErrorInvalidDeviceFunction);
  if (symbol.readable_name.empty()) symbol.readable_name = demangled(symbol.name);
  kernel.name = symbol.readable_name;
  kernel.architecture = instance.module().architecture;
  kernel.dynamic_shared_limit =
      limits::shared_bytes_by_default -
      std::min(limits::shared_bytes_by_default, kernel.program->static_shared_bytes);
  return kernel;
}

const Allocation& registered_variable(const void* host_variable) {
  const auto found = registry().variables.find(host_variable);
  check(found != registry().variables.end(), cudaErrorInvalidSymbol);
  return found->second.binary->on_current_device().variable(found->second.name);
}

}  // namespace gnomon_sim

using namespace gnomon_sim;

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc's generated code calls these names.
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  const Lock lock;
  Binary& binary = *registry().binaries.emplace_back(std::make_unique<Binary>());
  binary.wrapper = wrapper;
  return reinterpret_cast<void**>(&binary);
}

// Loading is lazy and nothing is unloaded, so these three have nothing to do.
void __cudaRegisterFatBinaryEnd(void** /*binary*/) {}
void __cudaUnregisterFatBinary(void** /*binary*/) {}
char __cudaInitModule(void** /*binary*/) { return 1; }

void __cudaRegisterFunction(void** binary, const char* host_function, char* /*device_function*/,
                            const char* name, int /*thread_limit*/, uint3* /*thread*/,
                            uint3* /*block*/, dim3* /*block_size*/, dim3* /*grid_size*/,
                            int* /*warp_size*/) {
  const Lock lock;
  add_symbol(registry().kernels, static_cast<void*>(binary), host_function, name);
}

void __cudaRegisterVar(void** binary, char* host_variable, char* /*device_address*/,
                       const char* name, int /*is_extern*/, size_t /*size*/, int /*is_constant*/,
                       int /*is_global*/) {
  const Lock lock;
  add_symbol(registry().variables, static_cast<void*>(binary), host_variable, name);
}

// A kernel's handle is the address of its host function.
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* host_function) {
  *kernel = static_cast<cudaKernel_t>(pointer_to(address_of(host_function)));
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)
