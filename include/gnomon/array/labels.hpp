#pragma once

#include <gnomon/core/config.hpp>

namespace gnomon::detail {

/// A name for each axis of an operand, as in `einsum`. It can be a template argument.
struct Labels {
  /// Two operands' worth.
  static constexpr int kMost = 2 * kMaxRank;

  int count = 0;
  char names[kMost] = {};

  /// `count` labels that no letter has, from number `first` on.
  static constexpr Labels numbered(int first, int count) {
    Labels labels;
    for (int k = 0; k < count; ++k) labels.add(static_cast<char>(1 + first + k));
    return labels;
  }

  constexpr void add(char name) {
    if (count < kMost) names[count++] = name;
  }

  constexpr int occurrences(char name) const {
    int found = 0;
    for (int k = 0; k < count; ++k) found += names[k] == name ? 1 : 0;
    return found;
  }

  /// Those that the other list has, or else lacks, once each.
  constexpr Labels filtered(const Labels& other, bool is_in_other) const {
    Labels kept;
    for (int k = 0; k < count; ++k) {
      if ((other.occurrences(names[k]) > 0) == is_in_other && kept.occurrences(names[k]) == 0)
        kept.add(names[k]);
    }
    return kept;
  }

  constexpr Labels within(const Labels& other) const { return filtered(other, true); }
  constexpr Labels without(const Labels& other) const { return filtered(other, false); }

  /// These, and then those of the other list that are new.
  constexpr Labels then(const Labels& other) const {
    Labels all = without({});
    const Labels more = other.without(*this);
    for (int k = 0; k < more.count; ++k) all.add(more.names[k]);
    return all;
  }

  constexpr Labels first(int some) const {
    Labels kept;
    for (int k = 0; k < some; ++k) kept.add(names[k]);
    return kept;
  }
};

}  // namespace gnomon::detail
