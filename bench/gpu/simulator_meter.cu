#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <gnomon_sim/sim.hpp>

#include "meter.hpp"

namespace bench {
namespace {

constexpr double kSectorBytes = 32;

void print_counts(const Row& row, const Run& run) {
  gnomon_sim::reset_launches();
  run();
  check(cudaDeviceSynchronize());
  const auto launches = gnomon_sim::launches();
  unsigned blocks = 0;
  for (const auto& launch : launches) {
    blocks = std::max(blocks, launch.grid[0] * launch.grid[1] * launch.grid[2]);
  }
  const auto counts = gnomon_sim::total_counts();
  const auto sectors = static_cast<double>(counts.sectors_read + counts.sectors_written);
  std::printf(" %zu / %u / %.2f / %.2f / %" PRIu64, launches.size(), blocks,
              static_cast<double>(counts.warp_instructions) / row.elements,
              sectors * kSectorBytes / static_cast<double>(row.least_bytes), counts.bank_conflicts);
}

}  // namespace

const char* const cost_unit = "warp instructions";

std::vector<double> costs_of(const std::vector<Run>& runs) {
  std::vector<double> costs;
  for (const Run& run : runs) {
    gnomon_sim::reset_launches();
    run();
    check(cudaDeviceSynchronize());
    costs.push_back(static_cast<double>(gnomon_sim::total_counts().warp_instructions));
  }
  return costs;
}

void print_introduction() {
  std::printf(
      "These are counts from the simulator, not times, and there is no cache model.\n"
      "Each cell is launches / blocks of the largest launch / warp instructions an element /\n"
      "sectors requested over the least possible / bank conflicts.\n");
}

void print_table_head() { std::printf("| Job | gnomon | CUB | Thrust |\n|---|---|---|---|\n"); }

void measure_and_print(const Row& row) {
  std::printf("| %s |", row.job.name.c_str());
  print_counts(row, row.ours);
  for (const char* library : {"CUB", "Thrust"}) {
    std::printf(" |");
    for (const Contender& peer : row.peers) {
      if (peer.library == library) print_counts(row, peer.run);
    }
  }
  std::printf(" |\n");
}

}  // namespace bench
