// The jobs that are one call of CUB or Thrust. Like gnomon, they compute in float.
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/tabulate_output_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/reduce.h>
#include <thrust/transform.h>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_transform.cuh>
#include <type_traits>

#include "job.hpp"

namespace bench {
namespace {

using Counter = thrust::counting_iterator<int>;

template <class F>
auto generated(F f) {
  return thrust::make_transform_iterator(Counter(0), f);
}

struct Times {
  int factor;
  __host__ __device__ int operator()(int i) const { return i * factor; }
};

struct Over {
  int divisor;
  __host__ __device__ int operator()(int i) const { return i / divisor; }
};

/// The elements of x, read as (length, outer, inner).
template <class T, bool kMatrix>
struct Swapped {
  const T* x;
  int outer;
  int length;
  int inner;

  __host__ __device__ float operator()(int i) const {
    if constexpr (kMatrix) {
      return x[i % outer * length + i / outer];
    } else {
      const int run = i / inner;
      return x[(run % outer * length + run / outer) * inner + i % inner];
    }
  }
};

/// Where position i of a padded axis comes from. It is outside the axis for a constant.
template <Border kBorder>
__host__ __device__ int source(int i, int extent) {
  i -= kPadWidth;
  if (kBorder == Border::constant || (i >= 0 && i < extent)) return i;
  if (kBorder == Border::edge) return i < 0 ? 0 : extent - 1;
  if (kBorder == Border::reflect) return i < 0 ? -i : 2 * extent - 2 - i;
  return i < 0 ? i + extent : i - extent;
}

template <class T, Border kBorder>
struct Padded {
  const T* x;
  int height;
  int width;

  __host__ __device__ float operator()(int i) const {
    const int line = i / (width + 2 * kPadWidth);
    const int image = line / (height + 2 * kPadWidth);
    const int row = source<kBorder>(line % (height + 2 * kPadWidth), height);
    const int column = source<kBorder>(i % (width + 2 * kPadWidth), width);
    const bool outside = row < 0 || row >= height || column < 0 || column >= width;
    if (kBorder == Border::constant && outside) return 0;
    return x[(image * height + row) * width + column];
  }
};

template <class T>
struct Adam {
  using State = thrust::tuple<T, T, T>;

  __host__ __device__ State operator()(float g, const State& old) const {
    const float w = thrust::get<0>(old);
    const float m = kAdamBeta1 * static_cast<float>(thrust::get<1>(old)) + (1 - kAdamBeta1) * g;
    const float v = kAdamBeta2 * static_cast<float>(thrust::get<2>(old)) + (1 - kAdamBeta2) * g * g;
    return {T(w - kAdamRate * m / (sqrtf(v) + kAdamEpsilon)), T(m), T(v)};
  }
};

struct StoreKey {
  int* keys;

  template <class Pair>
  __host__ __device__ void operator()(std::ptrdiff_t i, const Pair& pair) const {
    keys[i] = pair.key;
  }
};

template <class Output, class F, class First, class... Rest>
Contenders transforms(int n, Output y, F f, First first, Rest... rest) {
  const auto by_cub = [=] {
    check(cub::DeviceTransform::Transform(cuda::std::make_tuple(first, rest...), y, n, f));
  };
  const auto by_thrust = [=] {
    thrust::transform(thrust::cuda::par_nosync, first, first + n, rest..., y, f);
  };
  return {{"CUB", by_cub}, {"Thrust", by_thrust}};
}

template <Border kBorder, class T>
Contenders padding(const Job& job, Operands<T> on) {
  const int n = job.outer * (job.length + 2 * kPadWidth) * (job.inner + 2 * kPadWidth);
  return transforms(n, on.y, Padded<T, kBorder>{on.x, job.length, job.inner}, Counter(0));
}

/// The temporary storage is allocated once, outside the measurement.
template <class Algorithm>
Contender with_storage(Algorithm algorithm) {
  std::size_t bytes = 0;
  check(algorithm(nullptr, bytes));
  return {"CUB", [=, storage = device_array<char>(bytes)]() mutable {
            check(algorithm(storage.get(), bytes));
          }};
}

// CUB is tuned for plus<>, but that would not widen two halves.
template <class T>
using Plus = cuda::std::plus<std::conditional_t<std::is_same_v<T, float>, void, float>>;

template <class Input, class T>
Contender segment_sums(Input x, T* y, int segments, int length) {
  const auto starts = generated(Times{length});
  return with_storage([=](void* storage, std::size_t& bytes) {
    return cub::DeviceSegmentedReduce::Reduce(storage, bytes, x, y, segments, starts, starts + 1,
                                              Plus<T>{}, 0.0F);
  });
}

template <class T>
Contenders sums_of_all(int n, Operands<T> on) {
  const auto by_cub = [=](void* storage, std::size_t& bytes) {
    return cub::DeviceReduce::Reduce(storage, bytes, on.x, on.y, n, Plus<T>{}, 0.0F);
  };
  // Thrust can only give its sum to the host.
  const auto by_thrust = [=] {
    const T total = thrust::reduce(thrust::device, on.x, on.x + n, 0.0F, Plus<T>{});
    check(cudaMemcpy(on.y, &total, sizeof total, cudaMemcpyHostToDevice));
  };
  return {with_storage(by_cub), {"Thrust", by_thrust}};
}

struct Widen {
  __host__ __device__ float operator()(float value) const { return value; }
};

template <class T>
Contenders row_sums(const Job& job, Operands<T> on) {
  const auto by_thrust = [on, n = job.size(), rows = generated(Over{job.length})] {
    thrust::reduce_by_key(
        thrust::cuda::par_nosync, rows, rows + n, thrust::make_transform_iterator(on.x, Widen{}),
        thrust::make_discard_iterator(), on.y, cuda::std::equal_to<>{}, cuda::std::plus<float>{});
  };
  return {segment_sums(on.x, on.y, job.outer, job.length), {"Thrust", by_thrust}};
}

template <class T>
Contender row_argmax(const Job& job, Operands<T> on) {
  const auto starts = generated(Times{job.length});
  const auto keys = thrust::make_tabulate_output_iterator(StoreKey{on.argmax});
  return with_storage([=, rows = job.outer](void* storage, std::size_t& bytes) {
    return cub::DeviceSegmentedReduce::ArgMax(storage, bytes, on.x, keys, rows, starts, starts + 1);
  });
}

}  // namespace

template <class T>
Contenders cub_and_thrust(const Job& job, Operands<T> on) {
  const int n = job.size();
  const int length = job.length;
  const int inner = job.inner;
  const auto with_index = [&](auto f) { return transforms(n, on.y, f, on.x, Counter(0)); };
  const Swapped<T, true> transposed{on.x, job.outer, length, 1};
  switch (job.kind) {
    case Kind::axpy:
      return transforms(
          n, on.y, [] __host__ __device__(float x, float y) { return kAxpyFactor * x + y; }, on.x,
          on.y);
    case Kind::bias_gelu:
      return with_index([=] __host__ __device__(float x, int i) {
        x += static_cast<float>(on.z[i % length]);
        return 0.5F * x * (1 + erff(x * 0.70710678F));
      });
    case Kind::bias_relu:
      return with_index([=] __host__ __device__(float x, int i) {
        return fmaxf(x + static_cast<float>(on.z[i % length]), 0);
      });
    case Kind::adam: {
      const auto state = thrust::make_zip_iterator(on.y, on.y + n, on.y + n + n);
      return transforms(n, state, Adam<T>{}, on.x, state);
    }
    case Kind::sum_all:
      return sums_of_all(n, on);
    case Kind::row_sums:
      return row_sums(job, on);
    case Kind::column_sums:
      return {segment_sums(generated(transposed), on.y, length, job.outer)};
    case Kind::channel_sums:
      return {segment_sums(generated(Swapped<T, false>{on.x, job.outer, length, inner}), on.y,
                           length, job.outer * inner)};
    case Kind::argmax:
      return {row_argmax(job, on)};
    case Kind::pad:
      if (job.border == Border::constant) return padding<Border::constant>(job, on);
      if (job.border == Border::edge) return padding<Border::edge>(job, on);
      if (job.border == Border::reflect) return padding<Border::reflect>(job, on);
      return padding<Border::wrap>(job, on);
    case Kind::transpose:
      return transforms(n, on.y, transposed, Counter(0));
    case Kind::sequence_mask:
      return with_index([=] __host__ __device__(float x, int i) {
        const int step = i / inner;
        return step % length < on.labels[step / length] ? x : 0;
      });
    case Kind::svm_grad:
      return with_index([=] __host__ __device__(float x, int i) {
        const float sign = i % length == on.labels[i / length] ? 1 : -1;
        return -2 * sign * fmaxf(1 - sign * x, 0);
      });
    default:
      return {};
  }
}

template Contenders cub_and_thrust(const Job&, Operands<float>);
template Contenders cub_and_thrust(const Job&, Operands<__half>);

}  // namespace bench
