#pragma once

#include <algorithm>
#include <vector>

#include <gnomon/tune/breeder.hpp>
#include <gnomon/tune/cache_file.hpp>

// The work may have several kinds of launch. Their parameters, end to end, are one space.
namespace gnomon::detail {

inline Genes value_counts(const std::vector<Tunable>& tunables) {
  Genes counts;
  for (const Tunable& tunable : tunables) {
    for (const TuneParameter& each : tunable.parameters) counts.push_back(each.values.size());
  }
  return counts;
}

/// Genes that are missing stand for the default.
inline CacheEntries entries_of(const std::vector<Tunable>& tunables, const Genes& genes) {
  CacheEntries entries;
  std::size_t axis = 0;
  for (const Tunable& tunable : tunables) {
    entries.push_back({tunable.key, {}});
    for (const auto& [name, values] : tunable.parameters) {
      entries.back().choice.values.emplace_back(name,
                                                values[axis < genes.size() ? genes[axis] : 0]);
      ++axis;
    }
  }
  return entries;
}

/// The parameters of several kinds of launch are numbered: `1.block`, `2.block`.
inline TuneChoice joint_choice(const CacheEntries& entries) {
  if (entries.size() == 1) return entries[0].choice;
  TuneChoice joint;
  for (std::size_t place = 0; place < entries.size(); ++place) {
    for (const auto& [name, value] : entries[place].choice.values) {
      joint.values.emplace_back(text_of(place + 1, ".", name), value);
    }
  }
  return joint;
}

/// What a cache holds, with the default where it has no valid choice.
inline Genes genes_in_cache(const std::vector<Tunable>& tunables, const CacheEntries& cached) {
  Genes genes;
  for (const Tunable& tunable : tunables) {
    TuneChoice choice = tunable.default_choice();
    for (const CacheEntry& entry : cached) {
      if (entry.key == tunable.key) tunable.admit(entry.choice, choice);
    }
    for (std::size_t axis = 0; axis < choice.values.size(); ++axis) {
      const std::vector<index_t>& values = tunable.parameters[axis].values;
      const auto found = std::find(values.begin(), values.end(), choice.values[axis].second);
      genes.push_back(static_cast<std::size_t>(found - values.begin()));
    }
  }
  return genes;
}

}  // namespace gnomon::detail
