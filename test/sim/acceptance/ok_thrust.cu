// Thrust: containers, fancy iterators, and functors passed as kernel parameters.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>

#include "check.hpp"

struct Axpy {
  float a;
  __host__ __device__ float operator()(float x, float y) const { return a * x + y; }
};
struct Square {
  __host__ __device__ double operator()(float x) const { return double(x) * x; }
};
struct Chosen {
  __host__ __device__ bool operator()(int i) const { return scramble(i) % 3 == 0; }
};

int main() {
  const int n = 50001;
  thrust::device_vector<float> x(n), y(n, 1.0f);
  thrust::sequence(x.begin(), x.end());
  thrust::transform(x.begin(), x.end(), y.begin(), y.begin(), Axpy{2});
  EXPECT(y[0] == 1.0f && y[n - 1] == 2.0f * n - 1);

  double want = 0;
  for (int i = 0; i < n; ++i) want += (2.0 * i + 1) * (2.0 * i + 1);
  EXPECT(thrust::transform_reduce(y.begin(), y.end(), Square(), 0.0, cuda::std::plus<double>()) ==
         want);

  thrust::device_vector<int> kept(n);
  thrust::counting_iterator<int> first(0);
  kept.resize(thrust::copy_if(first, first + n, kept.begin(), Chosen()) - kept.begin());
  thrust::exclusive_scan(kept.begin(), kept.end(), kept.begin());
  std::vector<int> sums;
  for (int i = 0, sum = 0; i < n; ++i)
    if (Chosen()(i)) sums.push_back(sum), sum += i;
  EXPECT(download(kept.data().get(), kept.size()) == sums);
  return pass();
}
