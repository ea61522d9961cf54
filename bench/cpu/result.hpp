#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "cases.hpp"

namespace bench {

inline constexpr std::string_view kOurs = "gnomon";

struct Timing {
  std::string_view contender;
  double nanoseconds = 0;
  /// False for a peer that was too slow to be timed, and has only the time of its check.
  bool is_median = false;
};

struct Result {
  Case measured;
  std::vector<Timing> timings;

  [[nodiscard]] const Timing* ours() const {
    return !timings.empty() && timings[0].contender == kOurs ? timings.data() : nullptr;
  }

  [[nodiscard]] const Timing* fastest_peer() const {
    const Timing* best = nullptr;
    for (const Timing& timing : timings) {
      if (timing.contender == kOurs || !timing.is_median) continue;
      if (!best || timing.nanoseconds < best->nanoseconds) best = &timing;
    }
    return best;
  }

  /// Whether it is a cell of the table, and has a `ratio`.
  [[nodiscard]] bool compares() const {
    return measured.size != Size::small && ours() && fastest_peer();
  }

  /// Above 1 where gnomon is the fastest.
  [[nodiscard]] double ratio() const { return fastest_peer()->nanoseconds / ours()->nanoseconds; }

  [[nodiscard]] double per_element(const Timing& timing) const {
    return timing.nanoseconds / static_cast<double>(measured.elements());
  }
};

using Results = std::vector<Result>;

/// The jobs that have a ratio with these threads, in the order of the tables.
inline std::vector<std::string> compared_jobs(const Results& results, int threads) {
  std::vector<std::string> names;
  for (const Result& result : results) {
    if (!result.compares() || result.measured.job.threads != threads) continue;
    if (std::ranges::count(names, result.measured.name) == 0) names.push_back(result.measured.name);
  }
  return names;
}

inline const Result* find(const Results& results, std::string_view name, Size size, int threads) {
  for (const Result& result : results) {
    const Case& each = result.measured;
    if (each.name == name && each.size == size && each.job.threads == threads) return &result;
  }
  return nullptr;
}

struct Column {
  Size size;
  const char* title;
};

inline constexpr Column kColumns[] = {
    {Size::cache, "In cache"}, {Size::large, "Beyond cache"}, {Size::odd, "Odd, misaligned"}};

}  // namespace bench
