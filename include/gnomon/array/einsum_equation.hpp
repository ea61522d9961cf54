#pragma once

#include <string_view>

#include <gnomon/array/labels.hpp>

// Reads the text of an `einsum` at compile time.
namespace gnomon::detail {

template <std::size_t kSize>
struct EquationText {
  constexpr EquationText(const char (&given)[kSize]) {
    for (std::size_t k = 0; k < kSize; ++k) letters[k] = given[k];
  }

  char letters[kSize] = {};
};

enum class EquationFault {
  none,
  character,
  operand_count,
  rank,
  repeated_output,
  unknown_output,
  missing_ellipsis
};

/// The labels of one operand, or of the output, as they are written.
struct WrittenLabels {
  Labels before;
  bool has_ellipsis = false;
  Labels after;

  constexpr int count() const { return before.count + after.count; }

  /// The axes under an ellipsis are the last of `kMaxRank` numbered ones, so that they broadcast.
  constexpr Labels expanded(int skipped) const {
    Labels all = before;
    const Labels numbered = Labels::numbered(kMaxRank - skipped, skipped);
    for (int k = 0; k < skipped; ++k) all.add(numbered.names[k]);
    for (int k = 0; k < after.count; ++k) all.add(after.names[k]);
    return all;
  }
};

template <int kOperands>
struct Equation {
  Labels inputs[kOperands] = {};
  Labels output;
  EquationFault fault = EquationFault::none;

  constexpr Equation(std::string_view text, const int (&ranks)[kOperands]) {
    const std::size_t arrow = place_in(text, "->");
    std::string_view left = text.substr(0, arrow);
    int most_skipped = 0;
    for (int operand = 0; operand < kOperands; ++operand) {
      const std::size_t comma = place_in(left, ",");
      require((comma == left.npos) == (operand == kOperands - 1), EquationFault::operand_count);
      const WrittenLabels written = read(left.substr(0, comma));
      const int skipped = ranks[operand] - written.count();
      require(skipped == 0 || (skipped > 0 && written.has_ellipsis), EquationFault::rank);
      if (fault != EquationFault::none) return;
      inputs[operand] = written.expanded(skipped);
      most_skipped = greater(most_skipped, skipped);
      left.remove_prefix(comma + 1);
    }
    const WrittenLabels written =
        arrow == text.npos ? implicit_output() : read(text.substr(arrow + 2));
    require(written.has_ellipsis || most_skipped == 0, EquationFault::missing_ellipsis);
    output = written.expanded(most_skipped);
    for (int k = 0; k < output.count; ++k) {
      require(output.occurrences(output.names[k]) == 1, EquationFault::repeated_output);
      require(occurrences(output.names[k]) > 0, EquationFault::unknown_output);
    }
  }

 private:
  static constexpr bool is_letter(char name) {
    return (name >= 'a' && name <= 'z') || (name >= 'A' && name <= 'Z');
  }

  /// Under UBSan, g++ 12 cannot evaluate `find` at compile time.
  static constexpr std::size_t place_in(std::string_view text, std::string_view wanted) {
    for (std::size_t at = 0; at < text.size(); ++at) {
      if (text.substr(at).starts_with(wanted)) return at;
    }
    return text.npos;
  }

  constexpr void require(bool holds, EquationFault otherwise) {
    if (!holds && fault == EquationFault::none) fault = otherwise;
  }

  constexpr int occurrences(char name) const {
    int found = 0;
    for (const Labels& input : inputs) found += input.occurrences(name);
    return found;
  }

  constexpr WrittenLabels read(std::string_view text) {
    WrittenLabels written;
    for (; !text.empty(); text.remove_prefix(1)) {
      if (text.starts_with("...") && !written.has_ellipsis) {
        written.has_ellipsis = true;
        text.remove_prefix(2);
      } else if (text[0] != ' ') {
        require(is_letter(text[0]), EquationFault::character);
        (written.has_ellipsis ? written.after : written.before).add(text[0]);
      }
    }
    return written;
  }

  /// NumPy's rule: the ellipsis, and then each letter that is written once, in the order of ASCII.
  constexpr WrittenLabels implicit_output() const {
    WrittenLabels written{{}, true, {}};
    for (char name = 'A'; name <= 'z'; ++name) {
      if (occurrences(name) == 1) written.after.add(name);
    }
    return written;
  }
};

}  // namespace gnomon::detail
