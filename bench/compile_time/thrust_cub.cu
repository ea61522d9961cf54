// The assignments of gnomon.cu on Thrust, with CUB for the reductions.
#include <thrust/device_vector.h>
#include <thrust/gather.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/tabulate.h>
#include <thrust/transform.h>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <stdexcept>

using Vector = thrust::device_vector<float>;

struct Matrix {
  thrust::device_ptr<float> data;
  int rows;
  int columns;

  int size() const { return rows * columns; }
  thrust::device_ptr<float> begin() const { return data; }
  thrust::device_ptr<float> end() const { return data + size(); }
};

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// CUB is called twice: for the size of its storage, then for the work.
template <class Algorithm>
void with_storage(Algorithm algorithm) {
  std::size_t bytes = 0;
  check(algorithm(nullptr, bytes));
  thrust::device_vector<char> storage(bytes);
  check(algorithm(storage.data().get(), bytes));
}

auto counting() { return thrust::counting_iterator<int>(0); }

struct Times {
  int factor;
  __host__ __device__ int operator()(int i) const { return i * factor; }
};

struct Transposed {
  int rows;
  int columns;
  __host__ __device__ int operator()(int i) const { return i % rows * columns + i / rows; }
};

template <class Input>
void segment_sums(Vector& y, Input x, int segments, int length) {
  const auto starts = thrust::make_transform_iterator(counting(), Times{length});
  with_storage([&](void* storage, std::size_t& bytes) {
    return cub::DeviceSegmentedReduce::Sum(storage, bytes, x, y.data().get(), segments, starts,
                                           starts + 1);
  });
}

}  // namespace

void axpy(Matrix y, float a, Matrix x) {
  thrust::transform(x.begin(), x.end(), y.begin(), y.begin(),
                    [=] __host__ __device__(float u, float v) { return a * u + v; });
}

void bias_relu(Matrix y, Matrix x, const Vector& bias) {
  const float* b = bias.data().get();
  thrust::transform(
      x.begin(), x.end(), counting(), y.begin(),
      [=] __host__ __device__(float u, int i) { return fmaxf(u + b[i % x.columns], 0); });
}

void gate(Matrix y, Matrix x, Matrix z) {
  thrust::transform(x.begin(), x.end(), z.begin(), y.begin(),
                    [] __host__ __device__(float u, float v) { return v / (1 + expf(-u)); });
}

void momentum_step(Matrix w, Matrix velocity, Matrix gradient, float rate, float momentum) {
  const float* g = gradient.data.get();
  const float* v = velocity.data.get();
  thrust::transform(
      w.begin(), w.end(), counting(), w.begin(),
      [=] __host__ __device__(float u, int i) { return u - rate * (momentum * v[i] + g[i]); });
}

void sum_of_all(float* y, Matrix x) {
  with_storage([&](void* storage, std::size_t& bytes) {
    return cub::DeviceReduce::Sum(storage, bytes, x.data.get(), y, x.size());
  });
}

void row_sums_of_squares(Vector& y, Matrix x) {
  const auto square = [] __host__ __device__(float u) { return u * u; };
  segment_sums(y, thrust::make_transform_iterator(x.data.get(), square), x.rows, x.columns);
}

void column_means(Vector& y, Matrix x) {
  const float* data = x.data.get();
  const Transposed source{x.rows, x.columns};
  const auto rows = static_cast<float>(x.rows);
  const auto share = [=] __host__ __device__(int i) { return data[source(i)] / rows; };
  segment_sums(y, thrust::make_transform_iterator(counting(), share), x.columns, x.rows);
}

void row_softmax(Matrix y, Matrix x) {
  Vector statistics(x.rows);
  float* of_row = statistics.data().get();
  const auto starts = thrust::make_transform_iterator(counting(), Times{x.columns});
  with_storage([&](void* storage, std::size_t& bytes) {
    return cub::DeviceSegmentedReduce::Max(storage, bytes, x.data.get(), of_row, x.rows, starts,
                                           starts + 1);
  });
  thrust::transform(
      x.begin(), x.end(), counting(), y.begin(),
      [=] __host__ __device__(float u, int i) { return expf(u - of_row[i / x.columns]); });
  segment_sums(statistics, y.data.get(), x.rows, x.columns);
  thrust::transform(y.begin(), y.end(), counting(), y.begin(),
                    [=] __host__ __device__(float u, int i) { return u / of_row[i / x.columns]; });
}

void constant_pad(Matrix y, Matrix x) {
  const float* data = x.data.get();
  thrust::tabulate(y.begin(), y.end(), [=] __host__ __device__(int i) {
    const int row = i / y.columns - 2;
    const int column = i % y.columns - 2;
    const bool inside = row >= 0 && row < x.rows && column >= 0 && column < x.columns;
    return inside ? data[row * x.columns + column] : 0.0F;
  });
}

void transposed(Matrix y, Matrix x) {
  const auto sources = thrust::make_transform_iterator(counting(), Transposed{x.rows, x.columns});
  thrust::gather(sources, sources + x.size(), x.begin(), y.begin());
}
