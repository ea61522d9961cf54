// The inputs of the everyday jobs, and short names for their types.
#pragma once

#include <cstdint>

#include <gnomon/gnomon.hpp>

using namespace gnomon;
using I = index_t;
using u8 = std::uint8_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
template <int N, class T = double>
using Arr = TensorContainer<cpu, N, T>;

inline std::uint64_t seed = 1;

template <class T = double, int N>
Arr<N, T> noise(Shape<N> shape, double low = 0, double high = 1) {
  Arr<N, T> x(shape);
  T* const data = x.data();
  for (I i = 0, n = x.size(); i < n; ++i) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    data[i] = static_cast<T>(low + (high - low) * static_cast<double>(seed >> 11) * 0x1p-53);
  }
  return x;
}
