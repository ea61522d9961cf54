#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>

#include "report.hpp"

namespace bench {
namespace {

constexpr double kAllowance = 1.05;

bool loses(const Result& result) { return result.ratio() * kAllowance < 1; }

std::string name_of(const Timing* timing) { return std::string(timing->contender); }

void print_ratios(const Results& results, int threads) {
  const auto names = compared_jobs(results, threads);
  if (names.empty()) return;
  std::printf("| Job |");
  for (const Column& column : kColumns) std::printf(" %s, ns | Peer / gnomon |", column.title);
  std::printf("\n|---|--:|---|--:|---|--:|---|\n");

  int count = 0;
  int losses = 0;
  double logarithms = 0;
  for (const std::string& name : names) {
    std::printf("| %s |", name.c_str());
    for (const Column& column : kColumns) {
      const Result* result = find(results, name, column.size, threads);
      if (!result) {
        std::printf(" | |");
        continue;
      }
      std::printf(loses(*result) ? " %.3f | **%.2f** %s |" : " %.3f | %.2f %s |",
                  result->per_element(*result->ours()), result->ratio(),
                  name_of(result->fastest_peer()).c_str());
      ++count;
      losses += loses(*result) ? 1 : 0;
      logarithms += std::log(result->ratio());
    }
    std::printf("\n");
  }
  std::printf("\n- Geometric mean of the ratios: %.2f\n", std::exp(logarithms / count));
  std::printf("- More than 5%% slower than the fastest peer, in bold: %d of %d\n", losses, count);
}

void print_copies(const Results& results, int threads) {
  for (const Column& column : kColumns) {
    const Result* copy = find(results, "copy", column.size, threads);
    if (!copy) continue;
    const double time = copy->per_element(*copy->fastest_peer());
    std::printf("- %s, a copy takes %.3f ns an element: %.1f GB/s read and written, with %s\n",
                column.title, time, 2 * sizeof(float) / time,
                name_of(copy->fastest_peer()).c_str());
  }
}

void print_small(const Results& results, int threads) {
  const Result* small = find(results, "axpy", Size::small, threads);
  if (!small) return;
  std::printf("- axpy of 16 elements: %.1f ns, and %.1f ns as a plain loop\n",
              small->ours()->nanoseconds, small->fastest_peer()->nanoseconds);
}

void print_growth(const Results& results, int threads) {
  bool any = false;
  for (const Result& tenfold : results) {
    const Case& each = tenfold.measured;
    if (each.size != Size::tenfold || each.job.threads != threads) continue;
    const Result* base = find(results, each.name, Size::base, threads);
    if (!base) continue;
    std::printf("%s %s %.1f", any ? "," : "- Time for ten times 2^24 elements, over that for 2^24:",
                each.name.c_str(), tenfold.ours()->nanoseconds / base->ours()->nanoseconds);
    any = true;
  }
  if (any) std::printf("\n");
}

}  // namespace

void print_table(const Results& results, int threads) {
  const auto belongs = [&](const Result& each) { return each.measured.job.threads == threads; };
  if (std::ranges::none_of(results, belongs)) return;
  std::printf("### %s, %d thread%s\n\n", kInstructionSet, threads, threads == 1 ? "" : "s");
  print_ratios(results, threads);
  print_copies(results, threads);
  print_small(results, threads);
  print_growth(results, threads);
  std::printf("\n");
}

void print_timings(const Results& results) {
  std::printf("Nanoseconds an element; ~ marks the time of a check, which is not a median.\n\n");
  for (const Result& result : results) {
    std::printf("    %-30s", result.measured.id().c_str());
    for (const Timing& timing : result.timings) {
      std::printf("  %s %s%.3f", name_of(&timing).c_str(), timing.is_median ? "" : "~",
                  result.per_element(timing));
    }
    std::printf("\n");
  }
  std::printf("\n");
}

}  // namespace bench
