#include <algorithm>
#include <cstdio>
#include <vector>

#include "meter.hpp"

namespace bench {
namespace {

constexpr int kRounds = 9;
constexpr int kRunsInARound = 10;

std::shared_ptr<CUevent_st> event() {
  cudaEvent_t made = nullptr;
  check(cudaEventCreate(&made));
  return {made, [](cudaEvent_t done) {
            check_release(cudaEventDestroy(done) == cudaSuccess, "cudaEventDestroy");
          }};
}

double seconds_of(const Run& run) {
  const auto start = event();
  const auto stop = event();
  run();  // Loads the kernel, and leaves the cache as this job does.
  check(cudaEventRecord(start.get()));
  for (int i = 0; i < kRunsInARound; ++i) run();
  check(cudaEventRecord(stop.get()));
  check(cudaEventSynchronize(stop.get()));
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
  return milliseconds / 1e3 / kRunsInARound;
}

/// The runs take turns, so that a drifting clock affects them alike.
std::vector<double> median_seconds(const std::vector<Run>& runs) {
  std::vector<std::vector<double>> timings(runs.size());
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < runs.size(); ++i) timings[i].push_back(seconds_of(runs[i]));
  }
  std::vector<double> medians;
  for (auto& rounds : timings) {
    std::sort(rounds.begin(), rounds.end());
    medians.push_back(rounds[kRounds / 2]);
  }
  return medians;
}

}  // namespace

const char* const cost_unit = "picoseconds";

std::vector<double> costs_of(const std::vector<Run>& runs) {
  std::vector<double> costs = median_seconds(runs);
  for (double& cost : costs) cost *= 1e12;
  return costs;
}

void print_introduction() {
  cudaDeviceProp card{};
  check(cudaGetDeviceProperties(&card, 0));
  std::printf(
      "%s. Each time is the median of %d interleaved rounds of %d runs.\n"
      "GB/s counts the least possible traffic. The copy is from device to device, and moves as "
      "much.\n",
      card.name, kRounds, kRunsInARound);
}

void print_table_head() {
  std::printf(
      "| Job | Shape | Microseconds | GB/s | Share of the copy's | Fastest peer | Its time over "
      "ours |\n|---|---|---|---|---|---|---|\n");
}

void measure_and_print(const Row& row) {
  const std::size_t half = row.least_bytes / 2;
  const auto from = device_array<char>(half);
  const auto to = device_array<char>(half);
  check(cudaMemset(from.get(), 1, half));
  const Run copy = [&] {
    check(cudaMemcpyAsync(to.get(), from.get(), half, cudaMemcpyDeviceToDevice));
  };

  std::vector<Run> runs{row.ours, copy};
  for (const Contender& peer : row.peers) runs.push_back(peer.run);
  const std::vector<double> seconds = median_seconds(runs);
  const double ours = seconds[0];
  std::printf("| %s | %d, %d, %d | %.1f | %.0f | %.0f%% |", row.job.name.c_str(), row.job.outer,
              row.job.length, row.job.inner, ours * 1e6,
              static_cast<double>(row.least_bytes) / ours / 1e9, 100 * seconds[1] / ours);
  if (row.peers.empty()) {
    std::printf(" | |\n");
    return;
  }
  const auto peers = seconds.begin() + 2;
  const auto fastest = std::min_element(peers, seconds.end());
  std::printf(" %s | %.2f |\n", row.peers[fastest - peers].library.c_str(), *fastest / ours);
}

}  // namespace bench
