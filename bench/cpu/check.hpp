#pragma once

#include <span>
#include <string>
#include <vector>

#include "cases.hpp"

namespace bench {

/// Compares what each contender writes for one case with what the first one wrote.
class Check {
 public:
  explicit Check(const Case& checked);

  /// Call before each contender, so that an element that it leaves out is noticed.
  void reset() const;
  /// Describes the first wrong element, or is empty.
  std::string mismatch();

 private:
  Kind kind_;
  bool exact_;
  float initial_;
  std::vector<std::span<float>> outputs_;
  std::span<Index> indices_;
  std::vector<std::vector<float>> expected_;
  std::vector<Index> expected_indices_;
};

}  // namespace bench
