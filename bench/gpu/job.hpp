// What a job is, and the libraries that can run one. T is `float` or `__half`.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstddef>
#include <cstdio>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

enum class Kind {
  axpy,
  bias_gelu,
  bias_relu,
  adam,
  sum_all,
  row_sums,
  column_sums,
  channel_sums,
  argmax,
  softmax,
  softmax_grad,
  masked_softmax,
  layer_norm,
  pad,
  pad_grad,
  transpose,
  sequence_mask,
  svm_grad,
  roi_pool,
  roi_pool_grad,
  max_pool,  ///< Of 2 by 2.
  im2col,    ///< Of 3 by 3, with a pad of 1.
  take,
  uniform,
  normal,
};

enum class Border { constant, edge, reflect, wrap };

/// The input is (outer, length, inner), row-major. A matrix has an `inner` of 1.
struct Job {
  std::string name;
  Kind kind;
  int outer;
  int length;
  int inner = 1;
  Border border = Border::constant;

  int size() const { return outer * length * inner; }
};

inline constexpr float kAxpyFactor = 0.5F;
// The rate is large so that a wrong step shows in float16.
inline constexpr float kAdamRate = 0.1F;
inline constexpr float kAdamBeta1 = 0.9F;
inline constexpr float kAdamBeta2 = 0.99F;
inline constexpr float kAdamEpsilon = 1e-8F;
inline constexpr int kPadWidth = 2;
inline constexpr int kImages = 2;
inline constexpr int kRegions = 128;
inline constexpr int kBins = 7;
inline constexpr int kRoiStride = 16;

/// Device memory. Adam's weights and two moments follow each other in `y`.
template <class T>
struct Operands {
  const T* x;
  const T* z;         ///< A bias or a gradient.
  const int* labels;  ///< Or lengths.
  const float* rois;
  T* y;
  int* argmax;
};

/// Queues a job on the default stream.
using Run = std::function<void()>;

struct Contender {
  std::string library;
  Run run;
};
using Contenders = std::vector<Contender>;

// Each of these gives nothing for a job that it does not cover.
template <class T>
Run gnomon_map(const Job& job, Operands<T> on);
template <class T>
Run gnomon_reduction(const Job& job, Operands<T> on);
template <class T>
Contenders cub_and_thrust(const Job& job, Operands<T> on);
template <class T>
Contenders cudnn(const Job& job, Operands<T> on);

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// For destructors, which cannot throw.
inline void check_release(bool released, const char* what) noexcept {
  if (!released) std::fprintf(stderr, "gpu_bench: %s failed\n", what);
}

template <class T>
std::shared_ptr<T> device_array(std::size_t count) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return {static_cast<T*>(memory),
          [](T* array) { check_release(cudaFree(array) == cudaSuccess, "cudaFree"); }};
}

}  // namespace bench
