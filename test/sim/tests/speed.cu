// How fast the simulator runs CUB's device algorithms, in processor time. It fails below the
// target.
#include <algorithm>
#include <ctime>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <gnomon_sim/sim.hpp>
#include <numeric>

#include "../acceptance/check.hpp"

namespace {

constexpr int count = 1 << 22;
constexpr double target_millions_a_second = 5;

template <class Algorithm>
void measure(const char* name, Algorithm algorithm) {
  size_t bytes = 0;
  OK(algorithm(nullptr, bytes));
  char* scratch = device_array<char>(bytes);
  gnomon_sim::reset_launches();
  const std::clock_t start = std::clock();
  OK(algorithm(scratch, bytes));
  OK(cudaDeviceSynchronize());
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  const double millions = static_cast<double>(gnomon_sim::total_counts().warp_instructions) / 1e6;
  std::printf("%-26s %6.2f million warp instructions in %.3f s: %5.1f million a second\n", name,
              millions, seconds, millions / seconds);
  EXPECT(millions / seconds >= target_millions_a_second);
}

}  // namespace

int main() {
  auto keys = tabulate<unsigned>(count, scramble);
  const unsigned* in = upload(keys);
  auto* out = device_array<unsigned>(count);
  std::vector<unsigned> sums(count);
  std::partial_sum(keys.begin(), keys.end(), sums.begin());

  measure("DeviceReduce::Sum", [&](void* scratch, size_t& bytes) {
    return cub::DeviceReduce::Sum(scratch, bytes, in, out, count);
  });
  EXPECT(download(out, 1)[0] == sums.back());
  measure("DeviceScan::InclusiveSum", [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, count);
  });
  EXPECT(download(out, count) == sums);
  measure("DeviceRadixSort::SortKeys", [&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, count);
  });
  std::sort(keys.begin(), keys.end());
  EXPECT(download(out, count) == keys);
  return pass();
}
