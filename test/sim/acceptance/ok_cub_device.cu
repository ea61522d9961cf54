// CUB's device algorithms: occupancy queries, several launches, and blocks that wait on earlier
// blocks.
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <numeric>

#include "check.hpp"

template <class F>
void with_scratch(F algorithm) {
  size_t bytes = 0;
  OK(algorithm(nullptr, bytes));
  char* scratch = device_array<char>(bytes);
  OK(algorithm(scratch, bytes));
  OK(cudaFree(scratch));
}

int main() {
  for (int n : {1, 1000, 200003}) {
    auto keys = tabulate<int>(n, [](size_t i) { return int(scramble(i) % 20001) - 10000; });
    auto reals = tabulate<float>(n, [](size_t i) { return scramble(i) % 16; });  // sums stay exact
    int *k = upload(keys), *out = device_array<int>(n);
    float *x = upload(reals), *total = device_array<float>(1);

    with_scratch([&](void* p, size_t& b) { return cub::DeviceReduce::Sum(p, b, x, total, n); });
    EXPECT(download(total, 1)[0] == std::accumulate(reals.begin(), reals.end(), 0.0));

    long long* where = device_array<long long>(1);
    with_scratch(
        [&](void* p, size_t& b) { return cub::DeviceReduce::ArgMax(p, b, k, out, where, n); });
    EXPECT(download(where, 1)[0] == std::max_element(keys.begin(), keys.end()) - keys.begin());

    std::vector<int> want(n);
    std::partial_sum(keys.begin(), keys.end(), want.begin());
    with_scratch(
        [&](void* p, size_t& b) { return cub::DeviceScan::InclusiveSum(p, b, k, out, n); });
    EXPECT(download(out, n) == want);

    if (n > 1) {
      int* edges = upload(std::vector<int>{0, 0, 7, n / 2, n});
      with_scratch([&](void* p, size_t& b) {
        return cub::DeviceSegmentedReduce::Sum(p, b, k, out, 4, edges, edges + 1);
      });
      EXPECT(download(out, 4) == std::vector<int>{0, want[6], want[n / 2 - 1] - want[6],
                                                  want[n - 1] - want[n / 2 - 1]});
    }

    with_scratch(
        [&](void* p, size_t& b) { return cub::DeviceRadixSort::SortKeys(p, b, k, out, n); });
    std::sort(keys.begin(), keys.end());
    EXPECT(download(out, n) == keys);
  }
  return pass();
}
