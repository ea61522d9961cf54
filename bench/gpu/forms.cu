// gpu_forms measures the forms that the planner chooses among for a row, side by side. Each rival
// rules out one more form. A figure is its cost over that of the planner's own choice.
#include <cstdio>
#include <gnomon/runtime/settings.hpp>
#include <utility>

#include "meter.hpp"
#include "workspace.hpp"

namespace bench {
namespace {

using gnomon::detail::Thresholds;

constexpr int kElements = kOnSimulator ? 1 << 20 : 1 << 26;
constexpr gnomon::index_t kNever = gnomon::index_t{1} << 40;
constexpr std::pair<const char*, Thresholds> kRivals[] = {
    {"No records", {.records = kNever}},
    {"Nor short columns", {.short_columns = kNever, .records = kNever}},
    {"Nor shared memory", {.short_columns = kNever, .records = kNever, .staged_bytes = 0}}};
constexpr std::pair<const char*, Kind> kKinds[] = {{"row sums", Kind::row_sums},
                                                   {"softmax", Kind::softmax}};

template <class T>
void print_row(const Job& job) {
  const Workspace<T> workspace(job, false);
  const Run chosen = gnomon_reduction(job, workspace.operands());
  std::vector<Run> runs{chosen};
  for (const auto& rival : kRivals) {
    runs.emplace_back([&] {
      gnomon::detail::thresholds = rival.second;
      chosen();
      gnomon::detail::thresholds = {};
    });
  }
  check(cudaDeviceSynchronize());
  const std::vector<double> costs = costs_of(runs);
  std::printf("| %s %d, %s | %.0f |", job.name.c_str(), job.length,
              sizeof(T) == 2 ? "float16" : "float", costs[0]);
  for (std::size_t rival = 1; rival < costs.size(); ++rival) {
    std::printf(" %.2f |", costs[rival] / costs[0]);
  }
  std::printf("\n");
  std::fflush(stdout);
}

}  // namespace
}  // namespace bench

int main() try {
  std::printf("| Job | As planned, %s |", bench::cost_unit);
  for (const auto& rival : bench::kRivals) std::printf(" %s |", rival.first);
  std::printf("\n|---|--:|--:|--:|--:|\n");
  for (const auto& [name, kind] : bench::kKinds) {
    for (const int width : {2, 3, 4, 10, 32, 33, 129, 1023}) {
      const bench::Job job{name, kind, bench::kElements / width, width};
      bench::print_row<float>(job);
      bench::print_row<__half>(job);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_forms: %s\n", error.what());
  return 1;
}
