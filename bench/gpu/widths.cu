// gpu_widths looks for cliffs: it crosses maps, masks, row sums and softmax with the widths of
// their rows, two types and two alignments. A figure is the cost for each byte of the least
// traffic.
#include <cstdio>
#include <utility>

#include "meter.hpp"
#include "workspace.hpp"

namespace bench {
namespace {

constexpr int kElements = kOnSimulator ? 1 << 20 : 1 << 26;
constexpr int kWidths[] = {2,  3,  4,   5,   8,   10,  16,   17,   31,   32,   33,   48,
                           64, 65, 100, 128, 129, 257, 1000, 1023, 1024, 4097, 50257};
const std::pair<const char*, Kind> kKinds[] = {{"axpy", Kind::axpy},
                                               {"bias + relu", Kind::bias_relu},
                                               {"bias + GELU", Kind::bias_gelu},
                                               {"sequence mask", Kind::sequence_mask},
                                               {"SVM gradient", Kind::svm_grad},
                                               {"row sums", Kind::row_sums},
                                               {"softmax", Kind::softmax}};

template <class T>
void print_row(const char* name, Kind kind, bool misaligned, std::vector<double>& all) {
  std::printf("| %s, %s%s |", name, sizeof(T) == 2 ? "float16" : "float",
              misaligned ? ", misaligned" : "");
  for (const int width : kWidths) {
    const Job job{name, kind, kElements / width, width};
    const Workspace<T> workspace(job, misaligned);
    Run run = gnomon_map(job, workspace.operands());
    if (!run) run = gnomon_reduction(job, workspace.operands());
    check(cudaDeviceSynchronize());
    all.push_back(costs_of({run})[0] / static_cast<double>(least_traffic(job).bytes(sizeof(T))));
    std::printf(" %.2f |", all.back());
  }
  std::printf("\n");
  std::fflush(stdout);
}

}  // namespace
}  // namespace bench

int main() try {
  std::printf("| Job, in %s a byte |", bench::cost_unit);
  for (const int width : bench::kWidths) std::printf(" %d |", width);
  std::printf("\n|---|");
  for (std::size_t i = 0; i < std::size(bench::kWidths); ++i) std::printf("--:|");
  std::printf("\n");
  std::vector<double> all;
  for (const auto& [name, kind] : bench::kKinds) {
    for (const bool misaligned : {false, true})
      bench::print_row<float>(name, kind, misaligned, all);
    for (const bool misaligned : {false, true})
      bench::print_row<__half>(name, kind, misaligned, all);
  }
  bench::print_mean_and_worst(all);
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_widths: %s\n", error.what());
  return 1;
}
