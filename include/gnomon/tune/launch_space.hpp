#pragma once

#include <string>
#include <vector>

#include <gnomon/launch/blocks.hpp>
#include <gnomon/tune/key.hpp>

// The values that a launch may be given. No other reaches one, whatever a cache file says.
namespace gnomon::detail {

/// Lists 0, for the default, and then `first`, `first * factor` and so on. It adds nothing if the
/// launch has no use for even the first.
inline void add_powers(Tunable& tunable, const char* name, index_t first, index_t factor,
                       index_t last) {
  if (first > last) return;
  TuneParameter parameter{name, {0}};
  for (index_t value = first; value <= last; value *= factor) parameter.values.push_back(value);
  tunable.parameters.push_back(std::move(parameter));
}

/// The largest extent of the class, so that all its launches have the same space.
inline index_t top_of_class(index_t extent) { return index_t{1} << lesser(class_of(extent), 20); }

inline void add_gpu_parameters(Tunable& tunable, const TunableLaunch& launch) {
  if (launch.form == TunableLaunch::tiled_map) return;
  const bool by_columns = launch.form == TunableLaunch::columns;
  if (!by_columns) add_powers(tunable, "block", 32, 2, kLargestChosenBlock);
  if (!by_columns && launch.form != TunableLaunch::rows) {
    return add_powers(tunable, "items", 1, 2, 64);
  }
  constexpr index_t kWidestColumnTask = 256;
  const index_t lanes = top_of_class(launch.lanes);
  const index_t elements =
      top_of_class(launch.row_count) * (by_columns ? lesser(lanes, kWidestColumnTask) : lanes);
  add_powers(
      tunable, "team", 1, 2,
      lesser<index_t>(elements, by_columns ? kColumnBlock : launch.statement->traits.largest_team));
  if (elements > 1024) add_powers(tunable, "parts", 1, 2, lesser<index_t>(elements / 1024, 1024));
}

inline void add_cpu_parameters(Tunable& tunable, const TunableLaunch& launch) {
  const index_t elements =
      top_of_class(launch.panels) * top_of_class(launch.row_count) * top_of_class(launch.lanes);
  const bool is_kernel = launch.form == TunableLaunch::each_index;
  // Most such assignments are not planned at all.
  if (!is_kernel && elements <= 1024) return;
  add_powers(tunable, "grain", is_kernel ? 1 : 1024, 4, lesser(elements, index_t{1} << 20));
  const int threads = cpu_threads();
  if (threads == 1) return;
  add_powers(tunable, "threads", 1, 2, threads - 1);
  tunable.parameters.back().values.push_back(threads);
}

inline Tunable tunable_of(const TunableLaunch& launch) {
  Tunable tunable{key_of(launch), {}};
  (is_on_gpu(launch) ? add_gpu_parameters : add_cpu_parameters)(tunable, launch);
  return tunable;
}

/// `choice` must be one that the launch's Tunable lists.
inline LaunchChoice launch_choice_of(const TuneChoice& choice) {
  const auto value_of = [&](const char* wanted) {
    for (const auto& [name, value] : choice.values) {
      if (name == wanted) return static_cast<int>(value);
    }
    return 0;
  };
  return {.block = value_of("block"),
          .items = value_of("items"),
          .team = value_of("team"),
          .parts = value_of("parts"),
          .grain = value_of("grain"),
          .threads = value_of("threads")};
}

/// Makes the thread's launches ask a Chooser, or none, while it lives.
class ChooserScope {
 public:
  explicit ChooserScope(Chooser* chooser)
      : previous_(std::exchange(this_thread.chooser, chooser)) {}
  ChooserScope(const ChooserScope&) = delete;
  ChooserScope& operator=(const ChooserScope&) = delete;
  ~ChooserScope() { this_thread.chooser = previous_; }

 private:
  Watching watching_;
  Chooser* previous_;
};

}  // namespace gnomon::detail
