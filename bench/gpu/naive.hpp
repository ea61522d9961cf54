// What a naive kernel needs: a thread for each position, and arrays on the device.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "../everyday/noise.hpp"
#include "meter.hpp"

namespace bench {

template <int N, class T = double>
using Dev = TensorContainer<gpu, N, T>;

template <class Body>
__global__ void along_one_axis(int n, Body body) {
  const auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < n) body(i);
}

template <class Body>
__global__ void along_two_axes(int rows, int columns, Body body) {
  const auto i = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  const auto j = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < rows && j < columns) body(i, j);
}

template <class Body>
void threads(int n, const Body& body) {
  along_one_axis<<<(n + 255) / 256, 256>>>(n, body);
  check(cudaGetLastError());
}

template <class Body>
void threads(int rows, int columns, const Body& body) {
  along_two_axes<<<dim3((columns + 31) / 32, (rows + 7) / 8), dim3(32, 8)>>>(rows, columns, body);
  check(cudaGetLastError());
}

template <class T = double, int N>
Dev<N, T> device_noise(Shape<N> shape, double low = 0, double high = 1) {
  return to_gpu(noise<T>(shape, low, high));
}

/// A test that the two agree within `tolerance * (1 + |want|)`. It reads them when it is called.
template <int N, class T>
std::function<bool()> same(const Dev<N, T>& got, const Dev<N, T>& want, double tolerance = 1e-11) {
  return [&got, &want, tolerance] {
    const Arr<N, T> a = to_cpu(got), b = to_cpu(want);
    return std::equal(a.data(), a.data() + a.size(), b.data(), [&](T x, T y) {
      const auto wanted = static_cast<double>(y);
      return std::abs(static_cast<double>(x) - wanted) <= tolerance * (1 + std::abs(wanted));
    });
  };
}

/// Runs both once, checks them, and prints a row of their costs.
void race(const std::string& job, const Run& formula, const Run& naive,
          const std::vector<std::function<bool()>>& checks);

struct Group {
  const char* name;
  void (*run)(int);
  int on_simulator, on_card;
};

std::vector<Group> grid_groups();
std::vector<Group> record_groups();

}  // namespace bench
