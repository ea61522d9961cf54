// Measures jobs and prints Markdown: times in gpu_meter.cu, counts in simulator_meter.cu.
#pragma once

#include <cstddef>
#include <string>

#include "job.hpp"

namespace bench {

struct Row {
  Job job;
  int elements;
  std::size_t least_bytes;
  Run ours;
  Contenders peers;
};

void print_introduction();
void print_table_head();
void measure_and_print(const Row& row);

}  // namespace bench
