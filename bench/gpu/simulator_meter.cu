#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <gnomon_sim/sim.hpp>

#include "machine_code.hpp"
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

/// Of the last run's launch with the most traffic.
void print_machine_code(const Row& row) {
  const auto sectors = [](const gnomon_sim::Counts& counts) {
    return static_cast<double>(counts.sectors_read + counts.sectors_written);
  };
  const gnomon_sim::LaunchRecord launch = std::ranges::max(gnomon_sim::launches(), {}, sectors);
  const Occupancy occupancy = occupancy_of(launch);
  // Requests beyond the least traffic find their sectors in a cache, and keep no memory busy.
  const double bytes_read = static_cast<double>(launch.sectors_read * row.least_bytes) /
                            sectors(gnomon_sim::total_counts());
  const auto batches = static_cast<double>(std::max<std::uint64_t>(launch.load_batches, 1));
  std::printf(" | %d / %d / %d / %.0f", occupancy.registers, occupancy.spilled_bytes,
              occupancy.warps, occupancy.warps * bytes_read / batches / 1024);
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
      "sectors requested over the least possible / bank conflicts.\n"
      "For sm_90: registers / bytes spilled / warps on a multiprocessor / KiB in flight there.\n");
}

void print_table_head() {
  std::printf("| Job | gnomon | For sm_90 | CUB | Thrust |\n|---|---|---|---|---|\n");
}

void measure_and_print(const Row& row) {
  std::printf("| %s |", row.job.name.c_str());
  print_counts(row, row.ours);
  print_machine_code(row);
  for (const char* library : {"CUB", "Thrust"}) {
    std::printf(" |");
    for (const Contender& peer : row.peers) {
      if (peer.library == library) print_counts(row, peer.run);
    }
  }
  std::printf(" |\n");
}

}  // namespace bench
