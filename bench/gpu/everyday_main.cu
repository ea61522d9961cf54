// gpu_everyday [WORD] measures the everyday jobs beside naive kernels: those of the groups whose
// names have the word. It exits with 1 if a result differs from the naive kernel's.
#include "naive.hpp"

namespace bench {
namespace {

std::vector<double> ratios;
bool disagrees = false;

}  // namespace

void race(const std::string& job, const Run& formula, const Run& naive,
          const std::vector<std::function<bool()>>& checks) {
  formula();
  naive();
  if (!std::ranges::all_of(checks, [](const auto& agrees) { return agrees(); })) {
    std::fprintf(stderr, "%s differs from its naive kernel, and is left out\n", job.c_str());
    disagrees = true;
    return;
  }
  const std::vector<double> costs = costs_of({formula, naive});
  ratios.push_back(costs[0] / costs[1]);
  std::printf("| `%s` | %.0f | %.0f | %.2f |\n", job.c_str(), costs[0], costs[1], ratios.back());
  std::fflush(stdout);
}

}  // namespace bench

int main(int argc, char** argv) try {
  if (argc > 2) throw std::invalid_argument("the only argument is a word of a group's name");
  std::printf("| Job | gnomon, %s | Naive | Ours over its |\n|---|--:|--:|--:|\n",
              bench::cost_unit);
  for (const auto& groups : {bench::grid_groups(), bench::record_groups()}) {
    for (const bench::Group& group : groups) {
      if (argc > 1 && std::string(group.name).find(argv[1]) == std::string::npos) continue;
      seed = 1;
      group.run(bench::kOnSimulator ? group.on_simulator : group.on_card);
    }
  }
  if (bench::ratios.empty()) throw std::invalid_argument("no job was measured");
  bench::print_mean_and_worst(bench::ratios);
  return bench::disagrees ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_everyday: %s\n", error.what());
  return 1;
}
