// The kernels and variables that nvcc's generated code announces before `main`.
#pragma once

#include <string_view>

#include "exec/program.hpp"

namespace gnomon_sim {

struct Allocation;

/// A kernel as one device has it.
struct LoadedKernel {
  std::unique_ptr<Program> program;
  std::string_view name;
  int architecture = 0;
  size_t dynamic_shared_limit = 0;
};

/// Both are for the current device, load what they need, and refuse an unknown address.
LoadedKernel& registered_kernel(const void* host_function);
const Allocation& registered_variable(const void* host_variable);

}  // namespace gnomon_sim
