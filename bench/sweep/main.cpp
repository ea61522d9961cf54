// Prints the worst rows first, then each family, then the whole. Exits with 1 if a result is wrong.
//   bench/run sweep [--rows=N] [--threads=N] [--size=ELEMENTS]... [WORD]...
// Only rows whose names have every word run.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>

#include "sweep.hpp"

#if defined(_OPENMP)
#include <omp.h>
#endif

namespace sweep {
namespace {

struct Row {
  std::string name;
  double nanoseconds;
  /// Their times over the fused formula's.
  double loop;
  double steps;
};

std::vector<index_t> chosen_sizes;
std::vector<Row> rows;
bool failed = false;

double seconds(const std::function<void()>& body, int repeats) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) body();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

void print_worst(const char* peer, double Row::* ratio, std::size_t count) {
  std::ranges::sort(rows, {}, ratio);
  std::printf(
      "\n| Formula | Type | Layout | Shape | ns | %s over ours |\n|---|---|---|---|--:|--:|\n",
      peer);
  for (std::size_t i = 0; i < std::min(count, rows.size()); ++i) {
    std::printf("| %s | %.0f | %.2f |\n", rows[i].name.c_str(), rows[i].nanoseconds,
                rows[i].*ratio);
  }
}

void print_summary(const std::string& title, const std::vector<Row>& some) {
  std::printf("| %s | %zu |", title.c_str(), some.size());
  for (const auto& [ratio, limit] : {std::pair{&Row::loop, 0.2}, std::pair{&Row::steps, 0.6}}) {
    double logs = 0;
    for (const Row& row : some) logs += std::log(row.*ratio);
    std::printf(
        " %.2f | %.2f | %td |", std::exp(logs / static_cast<double>(some.size())),
        std::ranges::min(some, {}, ratio).*ratio,
        std::ranges::count_if(some, [low = limit](double value) { return value < low; }, ratio));
  }
  std::printf("\n");
}

}  // namespace

const std::vector<index_t>& sizes() { return chosen_sizes; }

/// Checks both of ours, then takes the best of interleaved rounds.
void measure(const std::string& name, const Contest& contest) {
  const std::function<void()>* const bodies[] = {&contest.loop, &contest.steps, &contest.fused};
  double best[3];
  for (int k = 0; k < 3; ++k) {
    best[k] = seconds(*bodies[k], 1);
    if (k == 0 || contest.agrees()) continue;
    std::fprintf(stderr, "WRONG %s\n", name.c_str());
    failed = true;
  }
  for (int round = 0; round < 5; ++round) {
    for (int k = 0; k < 3; ++k) {
      best[k] = std::min(best[k], seconds(*bodies[k], 1 + static_cast<int>(3e-5 / best[k])));
    }
  }
  rows.push_back({name, best[2] * 1e9, best[0] / best[2], best[1] / best[2]});
}

}  // namespace sweep

int main(int count, char** arguments) {
  using namespace sweep;
  std::size_t shown = 20;
  int threads = 1;
  for (const std::string& word : std::vector<std::string>(arguments + 1, arguments + count)) {
    if (word.starts_with("--rows=")) {
      shown = std::stoul(word.substr(7));
    } else if (word.starts_with("--threads=")) {
      threads = std::stoi(word.substr(10));
    } else if (word.starts_with("--size=")) {
      chosen_sizes.push_back(std::stol(word.substr(7)));
    } else {
      words.push_back(word);
    }
  }
  if (chosen_sizes.empty()) chosen_sizes = {4096, 65536};
#if defined(_OPENMP)
  omp_set_num_threads(threads);
#else
  if (threads != 1) return 2;
#endif
  run_maps();
  run_reductions();
  run_gathers();
  run_array_functions();
  run_array_shapes();
  run_array_algorithms();
  if (rows.empty()) return 2;
  std::map<std::string, std::vector<Row>> families;
  for (const Row& row : rows) families[family_of(row.name)].push_back(row);
  print_worst("Loop", &Row::loop, shown);
  print_worst("Steps", &Row::steps, shown);
  std::printf(
      "\n| Formula | Rows | Loop: mean | worst | under 0.2 | Steps: mean | worst | under 0.6 |\n");
  std::printf("|---|--:|--:|--:|--:|--:|--:|--:|\n");
  for (const auto& [family, some] : families) print_summary(family, some);
  print_summary("All", rows);
  return failed ? 1 : 0;
}
