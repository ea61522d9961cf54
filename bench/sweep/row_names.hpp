// How the sweeps of both devices name their rows, and choose among them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace sweep {

/// Only rows whose names have every one of these are measured.
inline std::vector<std::string> words;

inline std::string row_name(const std::string& family, const char* type, const char* layout,
                            std::int64_t rows, std::int64_t columns) {
  return family + " | " + type + " | " + layout + " | " + std::to_string(rows) + " x " +
         std::to_string(columns);
}

inline std::string family_of(const std::string& name) { return name.substr(0, name.find(" |")); }

inline bool is_wanted(const std::string& name) {
  return std::ranges::all_of(
      words, [&](const auto& word) { return name.find(word) != std::string::npos; });
}

}  // namespace sweep
