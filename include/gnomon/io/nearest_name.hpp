#pragma once

#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include <gnomon/io/file_call.hpp>

namespace gnomon::detail {

/// Levenshtein's distance.
inline std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = lesser(replaced, lesser(row[j], diagonal) + 1);
    }
  }
  return row.back();
}

/// `tensors` is a map by name, which lacks this one.
template <class Map>
[[noreturn]] void fail_for_missing(const std::string& name, const Map& tensors,
                                   const FileCall& file) {
  // Names differ at their ends, and a hostile file's may be megabytes long.
  const auto end_of = [](std::string_view text) {
    return text.substr(text.size() - lesser<std::size_t>(text.size(), 100));
  };
  const std::string* nearest = nullptr;
  std::pair<bool, std::size_t> least;
  for (const auto& [other, tensor] : tensors) {
    // The commonest slip is a prefix, such as "model.", that is missing or too much.
    const bool differs_by_prefix = other.ends_with('.' + name) || name.ends_with('.' + other);
    const std::pair distance(!differs_by_prefix, edits_between(end_of(name), end_of(other)));
    if (nearest != nullptr && distance >= least) continue;
    nearest = &other;
    least = distance;
  }
  file.fail("it has no tensor named ", in_quotes(name),
            nearest != nullptr ? "; the nearest is " + in_quotes(*nearest) : "");
}

}  // namespace gnomon::detail
