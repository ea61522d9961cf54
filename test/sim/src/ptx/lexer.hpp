#pragma once

#include <string_view>

#include "base/bits.hpp"

namespace gnomon_sim {

/// Splits PTX into words (names, dotted opcodes, directives, numbers), strings and punctuation.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  /// Empty at the end of the text.
  [[nodiscard]] std::string_view peek() const { return token_; }
  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  uint64_t next_integer();

  void skip_line();
  void skip_past(std::string_view token);
  /// Skips from the present `{` past its partner without making tokens, which keeps indexing cheap.
  void skip_braces();

  /// The text from `first`, an earlier token, up to the present one.
  [[nodiscard]] std::string_view text_since(std::string_view first) const;
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  void scan();
  void skip_blanks();
  void move_past(std::string_view end, size_t from);

  std::string_view text_;
  std::string_view token_;
  size_t position_ = 0;  ///< Just after `token_`.
};

}  // namespace gnomon_sim
