// Measures jobs and prints Markdown: times in gpu_meter.cu, counts in simulator_meter.cu.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <string>
#include <vector>

#include "job.hpp"

namespace bench {

#if defined(GNOMON_BENCH_ON_SIMULATOR)
inline constexpr bool kOnSimulator = true;
#else
inline constexpr bool kOnSimulator = false;
#endif

struct Row {
  Job job;
  int elements;
  std::size_t least_bytes;
  Run ours;
  Contenders peers;
};

/// What each of the runs costs, in `cost_unit`.
std::vector<double> costs_of(const std::vector<Run>& runs);
extern const char* const cost_unit;

inline double geometric_mean(const std::vector<double>& figures) {
  double logs = 0;
  for (const double figure : figures) logs += std::log(figure);
  return std::exp(logs / static_cast<double>(figures.size()));
}

inline void print_mean_and_worst(const std::vector<double>& figures) {
  std::printf("\nGeometric mean %.3f, and worst %.3f.\n", geometric_mean(figures),
              std::ranges::max(figures));
}

void print_introduction();
void print_table_head();
void measure_and_print(const Row& row);

}  // namespace bench
