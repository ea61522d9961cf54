// Times gnomon beside its peers on the CPU, after checking that they compute the same.
#include <benchmark/benchmark.h>

#include <cstdio>
#include <exception>
#include <regex>
#include <stdexcept>
#include <string>
#include <vector>

#include "buffers.hpp"
#include "cases.hpp"
#include "measure.hpp"
#include "report.hpp"
#include "threads.hpp"

namespace bench {
namespace {

struct Options {
  std::string jobs;
  std::string chart;
  bool verbose = false;
  bool check_only = false;
  /// For Google Benchmark, where a later flag overrides an earlier one.
  std::vector<std::string> others{"cpu_bench", "--benchmark_repetitions=5",
                                  "--benchmark_min_time=0.03",
                                  "--benchmark_enable_random_interleaving=true"};
};

void print_help() {
  std::printf(
      "--jobs=REGEX      only the cases whose NAME/SIZE/THREADS matches, as in 'softmax "
      "10/cache/1'\n"
      "                  SIZE is cache, large, odd, small, base or tenfold; THREADS is 1 or all\n"
      "--verbose         list every contender's time\n"
      "--check           compare the outputs, and time nothing\n"
      "--chart=FILE.svg  draw the one-thread ratios\n"
      "Google Benchmark reads the other flags, such as --benchmark_repetitions=N.\n");
}

Options parse(const std::vector<std::string>& arguments) {
  Options options;
  for (const std::string& argument : arguments) {
    const std::string value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("--jobs=") || argument.starts_with("--benchmark_filter=")) {
      options.jobs = value;
    } else if (argument.starts_with("--chart=")) {
      options.chart = value;
    } else if (argument == "--verbose") {
      options.verbose = true;
    } else if (argument == "--check") {
      options.check_only = true;
    } else {
      options.others.push_back(argument);
    }
  }
  return options;
}

int run(Options options) {
  std::vector<char*> flags;
  flags.reserve(options.others.size());
  for (std::string& flag : options.others) flags.push_back(flag.data());
  int count = static_cast<int>(flags.size());
  benchmark::Initialize(&count, flags.data(), print_help);
  if (benchmark::ReportUnrecognizedArguments(count, flags.data())) return 2;

  std::vector<Case> cases = all_cases();
  const std::regex wanted(options.jobs);
  std::erase_if(cases, [&](const Case& each) { return !std::regex_search(each.id(), wanted); });
  if (cases.empty()) throw std::runtime_error("no case matches " + options.jobs);

  const Buffers buffers(cases);
  const Results results = measure(cases, options.check_only);
  if (options.verbose) print_timings(results);
  if (options.check_only) {
    std::printf("All outputs agree.\n");
    return 0;
  }
  print_table(results, 1);
  if (all_threads() > 1) print_table(results, all_threads());
  if (!options.chart.empty()) write_chart(results, options.chart);
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run(bench::parse({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cpu_bench: %s\n", error.what());
    return 1;
  }
}
