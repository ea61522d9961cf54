// gpu_bench [REGEX] measures the jobs in whose full name it finds the regular expression.
// A full name is as in "softmax 128, float16, 2^20 elements".
#include <cstdio>
#include <regex>
#include <string>
#include <utility>
#include <vector>

#include "meter.hpp"
#include "workspace.hpp"

namespace bench {
namespace {

std::vector<Size> sizes() {
  if (kOnSimulator) {
    return {{"2^20 elements", 1 << 20, false, 32}, {"odd and misaligned", 1 << 20, true, 31}};
  }
  return {{"2^20 elements", 1 << 20, false, 0},
          {"2^26 elements", 1 << 26, false, 512},
          {"odd and misaligned", 1 << 26, true, 511}};
}

template <class T>
Contenders peers_of(const Job& job, Operands<T> on) {
  Contenders peers = cub_and_thrust(job, on);
#if defined(GNOMON_BENCH_WITH_CUDNN)
  for (const Contender& peer : cudnn(job, on)) peers.push_back(peer);
#endif
  return peers;
}

struct Tally {
  int jobs = 0;
  int disagreements = 0;
};

template <class T>
void print_table(const std::string& type, const Size& size, const std::regex& wanted,
                 Tally& tally) {
  const std::string title = type + ", " + size.name;
  bool first = true;
  for (const Job& job : jobs_of(size)) {
    const std::string full_name = job.name + ", " + title;
    if (!std::regex_search(full_name, wanted)) continue;
    if (std::exchange(first, false)) {
      std::printf("\n### %s\n\n", title.c_str());
      print_table_head();
    }
    const Workspace<T> workspace(job, size.odd);
    const Operands<T> on = workspace.operands();
    const Traffic traffic = least_traffic(job);
    Row row{job, traffic.elements, traffic.bytes(sizeof(T)), gnomon_map(job, on), {}};
    if (!row.ours) row.ours = gnomon_reduction(job, on);
    for (const Contender& peer : peers_of(job, on)) {
      if (const unsigned wrong = workspace.differences(row.ours, peer.run); wrong > 0) {
        std::fprintf(stderr, "%s: %s differs from gnomon in %u results, and is left out\n",
                     full_name.c_str(), peer.library.c_str(), wrong);
        ++tally.disagreements;
      } else {
        row.peers.push_back(peer);
      }
    }
    measure_and_print(row);
    std::fflush(stdout);
    ++tally.jobs;
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  if (argc > 2) throw std::invalid_argument("the only argument is a regular expression");
  const std::regex wanted(argc > 1 ? argv[1] : "");
  bench::print_introduction();
  bench::Tally tally;
  for (const bench::Size& size : bench::sizes()) {
    bench::print_table<float>("float", size, wanted, tally);
    bench::print_table<__half>("float16", size, wanted, tally);
  }
  if (tally.jobs == 0) throw std::invalid_argument("no job matches");
  return tally.disagreements > 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_bench: %s\n", error.what());
  return 1;
}
