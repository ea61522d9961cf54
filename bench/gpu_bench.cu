// On a GPU: each job's time, and its share of a device-to-device copy's bandwidth.
// On the simulator: exact counts, which are not times. It needs nothing but the CUDA toolkit.
#include <algorithm>
#include <cstdio>
#include <cub/device/device_reduce.cuh>
#include <functional>
#include <string>
#include <vector>

#include <gnomon/gnomon.hpp>

#if defined(GNOMON_BENCH_ON_SIMULATOR)
#include <gnomon_sim/sim.hpp>
#endif

using namespace gnomon;

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

#if defined(GNOMON_BENCH_ON_SIMULATOR)
constexpr index_t kElements = index_t{1} << 20;

class Meter {
 public:
  Meter(float* /*to*/, const float* /*from*/) {
    std::printf(
        "Counts from the simulator, not times.\n\n| Job | Launches | Blocks | Warp instructions an "
        "element | Sectors over the least possible |\n|---|---|---|---|---|\n");
  }

  /// `moved` is the least number of floats that the job must read and write.
  static void report(const std::string& name, index_t elements, index_t moved,
                     const std::function<void()>& run) {
    gnomon_sim::reset_launches();
    run();
    const auto launches = gnomon_sim::launches();
    const auto counts = gnomon_sim::total_counts();
    std::printf("| %s | %zu | %u | %.2f | %.2f |\n", name.c_str(), launches.size(),
                launches.at(0).grid[0],
                static_cast<double>(counts.warp_instructions) / static_cast<double>(elements),
                static_cast<double>(counts.sectors_read + counts.sectors_written) * 8 /
                    static_cast<double>(moved));
  }
};
#else
constexpr index_t kElements = index_t{1} << 26;

class Meter {
 public:
  Meter(float* to, const float* from) {
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, 0));
    const double seconds = median_seconds(
        [&] { check(cudaMemcpyAsync(to, from, 4 * kElements, cudaMemcpyDeviceToDevice)); });
    copy_rate_ = 8.0 * kElements / seconds;
    std::printf(
        "%s, where a copy moves %.0f GB/s.\n\n| Job | Microseconds | GB/s | Share of the copy's "
        "|\n|---|---|---|---|\n",
        card.name, copy_rate_ / 1e9);
  }

  /// `moved` is the least number of floats that the job must read and write.
  void report(const std::string& name, index_t /*elements*/, index_t moved,
              const std::function<void()>& run) const {
    const double seconds = median_seconds(run);
    const double rate = 4 * static_cast<double>(moved) / seconds;
    std::printf("| %s | %.1f | %.0f | %.0f%% |\n", name.c_str(), seconds * 1e6, rate / 1e9,
                100 * rate / copy_rate_);
  }

 private:
  static double median_seconds(const std::function<void()>& run) {
    constexpr int kRunsInATiming = 10;
    cudaEvent_t start = nullptr;
    cudaEvent_t stop = nullptr;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    run();
    std::vector<float> milliseconds(9);
    for (float& timing : milliseconds) {
      check(cudaEventRecord(start));
      for (int i = 0; i < kRunsInATiming; ++i) run();
      check(cudaEventRecord(stop));
      check(cudaEventSynchronize(stop));
      check(cudaEventElapsedTime(&timing, start, stop));
    }
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(stop));
    std::sort(milliseconds.begin(), milliseconds.end());
    return milliseconds[milliseconds.size() / 2] / 1e3 / kRunsInATiming;
  }

  double copy_rate_ = 0;
};
#endif

template <int N>
Tensor<gpu, N> view(Tensor<gpu, 1> memory, Shape<N> shape) {
  return memory.slice(0, 0, shape.size()).reshape(shape);
}

void run_jobs() {
  const index_t n = kElements;
  const TensorContainer<gpu, 1> xs = cast<float>(arange(2 * n) % 97) / 16;
  const TensorContainer<gpu, 1> ys(xs.shape(), 0);
  const Meter meter(ys.data(), xs.data());

  const Shape shape{n / 1024, 1024};
  const auto x = view(xs, shape);
  const auto y = view(ys, shape);
  const auto bias = x[0];
  meter.report("axpy", n, 3 * n, [&] { y += 2 * x; });
  meter.report("relu(x + bias)", n, 2 * n, [&] { y = relu(x + bias); });
  meter.report("transpose", n, 2 * n, [&] { view(ys, Shape{shape[1], shape[0]}) = x.transpose(); });
  meter.report("sum of all", n, n, [&] { view(ys, Shape{}) = sum(x); });
  std::size_t bytes = 0;
  check(cub::DeviceReduce::Sum(nullptr, bytes, x.data(), y.data(), static_cast<int>(n)));
  const TensorContainer<gpu, 1, std::uint8_t> storage(Shape{bytes});
  meter.report("sum of all, by CUB", n, n, [&] {
    check(cub::DeviceReduce::Sum(storage.data(), bytes, x.data(), y.data(), static_cast<int>(n)));
  });
  meter.report("row sums", n, n, [&] { view(ys, Shape{shape[0]}) = sum(x, 1); });
  meter.report("column sums", n, n, [&] { view(ys, Shape{shape[1]}) = sum(x, 0); });
  meter.report("layer norm 1024", n, 2 * n,
               [&] { y = (x - mean(x, 1, keepdims)) * rsqrt(var(x, 1, keepdims) + 1e-5); });
  for (const index_t width : {10, 128, 1024, 4096, 50257}) {
    const Shape rows{n / width, width};
    meter.report("softmax " + std::to_string(width), rows.size(), 2 * rows.size(),
                 [&] { view(ys, rows) = softmax(view(xs, rows)); });
  }
  const auto images = view(xs, Shape{n / 3136, 56, 56});
  const auto padded = view(ys, Shape{n / 3136, 60, 60});
  for (const PadMode mode : {PadMode::constant, PadMode::reflect}) {
    meter.report(mode == PadMode::constant ? "constant pad" : "reflect pad", padded.size(),
                 images.size() + padded.size(),
                 [&] { padded = pad(images, {{2, 2}, {2, 2}}, {.mode = mode}); });
  }
  ys.stream().synchronize();
}

}  // namespace

int main() try { run_jobs(); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
