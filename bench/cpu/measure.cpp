#include "measure.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <stdexcept>
#include <string>

#include "check.hpp"
#include "threads.hpp"

namespace bench {
namespace {

/// A peer this many times slower than the fastest in its check is not timed further.
constexpr double kHopeless = 3;

struct Contender {
  std::string_view name;
  Run (*prepare)(const Job&);
  bool has_threads;
};

// gnomon comes first, because the others are checked against it.
constexpr Contender kContenders[] = {{kOurs, with_gnomon_maps, true},
                                     {kOurs, with_gnomon_rows, true},
                                     {kOurs, with_gnomon_regions, true},
                                     {kOurs, with_gnomon_windows, true},
                                     {"Array", with_eigen_array, false},
                                     {"Tensor", with_eigen_tensor, true},
                                     {"oneDNN", with_onednn, true},
                                     {"xtensor", with_xtensor, false},
                                     {"loop", with_loops, true},
                                     {"Array", with_eigen_array_windows, false},
                                     {"Tensor", with_eigen_tensor_windows, false},
                                     {"loop", with_window_loops, true},
                                     {"memcpy", with_memcpy, true},
                                     {"streaming stores", with_streaming_stores, true}};

/// One contender on one case. A peer without threads has one entry for both thread counts.
struct Entry {
  Run run;
  int threads = 1;
  bool registered = false;
  Timing timing;
};

using Entries = std::map<std::string, Entry>;

bool is_growth(Size size) { return size == Size::base || size == Size::tenfold; }

bool enters(const Contender& contender, Size size) {
  if (contender.name == kOurs) return true;
  return size == Size::small ? contender.prepare == with_loops : !is_growth(size);
}

double nanoseconds_of(const Run& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

double checked_nanoseconds(const Case& each, const std::string& id, const Run& run, Check& check) {
  check.reset();
  double best = nanoseconds_of(run);
  if (const std::string text = check.mismatch(); !text.empty()) {
    throw std::runtime_error(id + " disagrees: " + text);
  }
  // One short run, with a cold cache and sleeping threads, would misjudge a peer.
  for (int i = 0; each.size != Size::large && i < 10; ++i) {
    best = std::min(best, nanoseconds_of(run));
  }
  return best;
}

/// Prepares and checks a case's contenders, and returns the keys of their entries.
std::vector<std::string> enter(const Case& each, Entries& entries) {
  std::vector<std::string> ids;
  Check check(each);
  for (const Contender& contender : kContenders) {
    if (!enters(contender, each.size)) continue;
    Case own = each;
    if (!contender.has_threads || (each.size == Size::small && contender.name != kOurs)) {
      own.job.threads = 1;
    }
    use_threads(own.job.threads);
    const Run run = contender.prepare(own.job);
    if (!run) continue;
    const std::string& id = ids.emplace_back(own.id() + "/" + std::string(contender.name));
    if (entries.contains(id)) continue;
    const double time = is_growth(each.size) ? 0 : checked_nanoseconds(each, id, run, check);
    entries[id] = {run, own.job.threads, false, {contender.name, time}};
  }
  return ids;
}

void register_contenders(const std::vector<std::string>& ids, Entries& entries) {
  double fastest = INFINITY;
  for (const std::string& id : ids) {
    const Timing& timing = entries[id].timing;
    if (timing.contender != kOurs) fastest = std::min(fastest, timing.nanoseconds);
  }
  for (const std::string& id : ids) {
    Entry& entry = entries[id];
    const Timing& timing = entry.timing;
    if (entry.registered) continue;
    if (timing.contender != kOurs && timing.nanoseconds > kHopeless * fastest) continue;
    entry.registered = true;
    benchmark::RegisterBenchmark(id.c_str(),
                                 [&entry](benchmark::State& state) {
                                   use_threads(entry.threads);
                                   for ([[maybe_unused]] auto iteration : state) entry.run();
                                 })
        ->UseRealTime()
        ->Unit(benchmark::kNanosecond);
  }
}

class Medians : public benchmark::BenchmarkReporter {
 public:
  explicit Medians(Entries& entries) : entries_(entries) {}

  bool ReportContext(const Context& context) override {
    PrintBasicContext(&GetErrorStream(), context);
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.aggregate_name != "median" && run.repetitions > 1) continue;
      Timing& timing = entries_.at(run.run_name.function_name).timing;
      timing.nanoseconds = run.GetAdjustedRealTime();
      timing.is_median = true;
    }
  }

 private:
  Entries& entries_;
};

}  // namespace

Results measure(const std::vector<Case>& cases, bool check_only) {
  Entries entries;
  std::vector<std::vector<std::string>> ids;
  for (const Case& each : cases)
    register_contenders(ids.emplace_back(enter(each, entries)), entries);
  Medians medians(entries);
  if (!check_only) benchmark::RunSpecifiedBenchmarks(&medians);
  benchmark::ClearRegisteredBenchmarks();

  Results results;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    Result& result = results.emplace_back(Result{cases[i], {}});
    for (const std::string& id : ids[i]) result.timings.push_back(entries[id].timing);
  }
  return results;
}

}  // namespace bench
