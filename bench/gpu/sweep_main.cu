// gpu_sweep [WORD]... measures the rows of the sweep whose names have every word. It prints each
// row, and then each family. It exits with 1 if a result differs from the naive kernel's.
#include <map>

#include "sweep.hpp"

namespace sweep {
namespace {

std::map<std::string, std::vector<double>> families;
bool disagrees = false;

void print_summary(const std::string& title, const std::vector<double>& ratios) {
  std::printf("| `%s` | %zu | %.2f | %.2f | %td |\n", title.c_str(), ratios.size(),
              bench::geometric_mean(ratios), std::ranges::max(ratios),
              std::ranges::count_if(ratios, [](double ratio) { return ratio > 2; }));
}

}  // namespace

void measure(const std::string& name, const bench::Run& fused, const bench::Run& naive,
             const std::function<bool()>& agrees) {
  const std::vector<double> costs = bench::costs_of({fused, naive});
  if (!agrees()) {
    std::fprintf(stderr, "%s differs from its naive kernel, and is left out\n", name.c_str());
    disagrees = true;
    return;
  }
  families[family_of(name)].push_back(costs[0] / costs[1]);
  std::printf("| %s | %.0f | %.2f |\n", name.c_str(), costs[0], costs[0] / costs[1]);
  std::fflush(stdout);
}

}  // namespace sweep

int main(int argc, char** argv) try {
  using namespace sweep;
  words.assign(argv + 1, argv + argc);
  std::printf(
      "| Formula | Type | Layout | Shape | gnomon, %s | Over the naive kernel's "
      "|\n|---|---|---|---|--:|--:|\n",
      bench::cost_unit);
  run_maps();
  run_reductions();
  if (families.empty()) throw std::invalid_argument("no row was measured");
  std::printf("\n| Formula | Rows | Mean | Worst | Over 2 |\n|---|--:|--:|--:|--:|\n");
  std::vector<double> all;
  for (const auto& [family, ratios] : families) {
    print_summary(family, ratios);
    all.insert(all.end(), ratios.begin(), ratios.end());
  }
  print_summary("All", all);
  return disagrees ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_sweep: %s\n", error.what());
  return 1;
}
