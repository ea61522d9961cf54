#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/bits.hpp"

namespace gnomon_sim {

/// Where each definition lies in the PTX of one object file. Nothing is parsed yet.
struct Module {
  /// `wrapper` is what nvcc passes to `__cudaRegisterFatBinary`.
  explicit Module(const void* wrapper);

  int architecture = 0;  ///< 80 for compute_80.
  std::unordered_map<std::string_view, std::string_view> kernels;
  std::unordered_map<std::string_view, std::string_view> variables;
  std::unordered_map<std::string_view, size_t> function_numbers;
  std::vector<std::string_view> functions;
};

}  // namespace gnomon_sim
