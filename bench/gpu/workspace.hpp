// One job's memory, and the check of a peer's output against gnomon's.
#pragma once

#include <algorithm>
#include <random>
#include <type_traits>
#include <vector>

#include "catalogue.hpp"

namespace bench {

/// Pseudo-random `low + k * step`, with k in [0, steps).
template <class T>
__global__ void fill_kernel(T* to, std::size_t count, unsigned seed, float low, unsigned steps,
                            float step) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  unsigned hash = static_cast<unsigned>(i) * 4 + seed;
  for (int round = 0; round < 3; ++round) hash = (hash ^ (hash >> 15)) * 0x9E3779B1U;
  to[i] = static_cast<T>(low + static_cast<float>((hash >> 8) % steps) * step);
}

template <class T>
__global__ void compare_kernel(const T* expected, const T* actual, std::size_t count,
                               float tolerance, float typical, unsigned* differences) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const auto want = static_cast<float>(expected[i]);
  const float error = fabsf(static_cast<float>(actual[i]) - want);
  // Written so that a NaN or an infinity on either side differs.
  if (!(error / (fabsf(want) + typical) <= tolerance)) atomicAdd(differences, 1U);
}

template <class T>
class Workspace {
 public:
  Workspace(const Job& job, bool misaligned)
      : job_(job), traffic_(least_traffic(job)), offset_(misaligned ? 1 : 0) {
    const std::size_t elements = traffic_.elements;
    const std::size_t labels = job.outer;
    operands_ = {.x = random<T>(elements, 0, kLowest, kSteps, kStep),
                 .z = random<T>(elements, 1, kLowest, kSteps, kStep),
                 .labels = job.kind == Kind::take ? random<int>(labels, 2, 0, job.outer, 1)
                                                  : random<int>(labels, 2, 1, job.length - 1, 1),
                 .rois = regions(),
                 .y = allocate<T>(std::max(elements, traffic_.written)),
                 .argmax = allocate<int>(traffic_.indices)};
    reset(operands_.y, traffic_.written);
  }

  Operands<T> operands() const { return operands_; }

  /// The number of results in which `peer` differs from `ours`.
  unsigned differences(const Run& ours, const Run& peer) const {
    if (job_.kind == Kind::argmax) return compare(operands_.argmax, job_.outer, 0, ours, peer);
    const float tolerance = std::is_same_v<T, float> ? 1e-4F : 4e-3F;
    return compare(operands_.y, traffic_.written, tolerance, ours, peer);
  }

 private:
  // Multiples of 1/256 about 0 are exact in float16, and their sums are exact in float.
  static constexpr float kStep = 1.0F / 256;
  static constexpr float kLowest = -2;
  static constexpr unsigned kSteps = 1025;
  static constexpr unsigned kThreads = 256;

  static unsigned blocks(std::size_t count) { return static_cast<unsigned>(count / kThreads + 1); }

  template <class U>
  static void fill(U* to, std::size_t count, unsigned seed, float low, unsigned steps, float step) {
    fill_kernel<<<blocks(count), kThreads>>>(to, count, seed, low, steps, step);
    check(cudaGetLastError());
  }

  // The values are positive, as Adam's second moment must be.
  template <class U>
  static void reset(U* results, std::size_t count) {
    fill(results, count, 3, kStep, kSteps, kStep);
  }

  template <class U>
  U* allocate(std::size_t count) {
    const auto array = device_array<U>(count + 1);
    memory_.push_back(array);
    return array.get() + offset_;
  }

  template <class U>
  U* random(std::size_t count, unsigned seed, float low, unsigned steps, float step) {
    U* array = allocate<U>(count);
    fill(array, count, seed, low, steps, step);
    return array;
  }

  const float* regions() {
    std::minstd_rand engine(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat.
    const auto span = [&](int extent) {
      const auto pixel = [&] { return static_cast<float>(engine() % extent * kRoiStride); };
      return std::minmax({pixel(), pixel()});
    };
    std::vector<float> rows;
    for (int region = 0; region < kRegions; ++region) {
      const int image = region * kImages / kRegions;
      const auto [left, right] = span(job_.inner);
      const auto [top, bottom] = span(job_.length);
      rows.insert(rows.end(), {static_cast<float>(image), left, top, right, bottom});
    }
    float* rois = allocate<float>(rows.size());
    check(cudaMemcpy(rois, rows.data(), rows.size() * sizeof(float), cudaMemcpyHostToDevice));
    return rois;
  }

  template <class U>
  unsigned compare(U* results, std::size_t count, float tolerance, const Run& ours,
                   const Run& peer) const {
    const auto expected = device_array<U>(count);
    reset(results, count);
    ours();
    check(cudaMemcpy(expected.get(), results, count * sizeof(U), cudaMemcpyDeviceToDevice));
    reset(results, count);
    peer();

    const float typical = job_.kind == Kind::softmax ? 1 / static_cast<float>(job_.length) : 1;
    const auto counter = device_array<unsigned>(1);
    check(cudaMemset(counter.get(), 0, sizeof(unsigned)));
    compare_kernel<<<blocks(count), kThreads>>>(expected.get(), results, count, tolerance, typical,
                                                counter.get());
    check(cudaGetLastError());
    unsigned total = 0;
    check(cudaMemcpy(&total, counter.get(), sizeof total, cudaMemcpyDeviceToHost));
    return total;
  }

  Job job_;
  Traffic traffic_;
  int offset_;
  std::vector<std::shared_ptr<void>> memory_;
  Operands<T> operands_{};
};

}  // namespace bench
