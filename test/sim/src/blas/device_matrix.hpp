#pragma once

#include <library_types.h>

#include <type_traits>
#include <vector>

#include "base/bits.hpp"

namespace gnomon_sim {

template <class T>
constexpr cudaDataType data_type_of = std::is_same_v<T, float> ? CUDA_R_32F : CUDA_R_64F;

enum class Part : uint8_t { whole, lower, upper, strictly_lower, strictly_upper };

/// A column-major matrix in device memory. Only its `part` is touched, with a kernel's checks.
struct DeviceMatrix {
  const void* data;
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  Part part = Part::whole;

  [[nodiscard]] size_t size() const { return static_cast<size_t>(rows * columns); }
  /// The rule that cuBLAS and cuSOLVER share.
  [[nodiscard]] bool has_valid_leading() const { return leading >= 1 && leading >= rows; }
  [[nodiscard]] DeviceMatrix advanced(int64_t elements) const;
  /// The same shape at the address in `pointers[index]`, an array in device memory.
  [[nodiscard]] DeviceMatrix in_batch(int device, const void* pointers, int64_t index) const;

  /// Host values are packed, with `rows` as their leading dimension. `T` is float or double.
  template <class T>
  [[nodiscard]] std::vector<T> read(int device) const;
  template <class T>
  void write(int device, const std::vector<T>& values) const;
};

}  // namespace gnomon_sim
