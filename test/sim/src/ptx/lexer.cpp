#include "ptx/lexer.hpp"

#include <charconv>

#include "base/fault.hpp"

namespace gnomon_sim {
namespace {

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '$' || c == '%' || c == '.';
}

}  // namespace

Lexer::Lexer(std::string_view text) : text_(text) { scan(); }

std::string_view Lexer::next() {
  if (token_.empty()) fail("the text ends early");
  const std::string_view token = token_;
  scan();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  scan();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) fail(join({"expected ", token}));
}

uint64_t Lexer::next_integer() {
  const bool negative = accept("-");
  std::string_view digits = token_;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = digits.starts_with('0') ? 8 : 10;
  if (digits.starts_with("0x") || digits.starts_with("0X") || digits.starts_with("0b")) {
    base = digits[1] == 'b' ? 2 : 16;
    digits.remove_prefix(2);
  }
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc{} || end != digits.end()) fail("expected an integer");
  scan();
  return negative ? 0 - value : value;
}

void Lexer::skip_line() {
  move_past("\n", position_);
  scan();
}

void Lexer::skip_past(std::string_view token) {
  while (next() != token) {
  }
}

void Lexer::skip_braces() {
  if (token_ != "{") fail("expected {");
  for (int depth = 1; depth > 0;) {
    if (position_ >= text_.size()) fail("a brace is never closed");
    const char c = text_[position_++];
    if (c == '{') ++depth;
    if (c == '}') --depth;
    if (c == '/' && text_.substr(position_).starts_with('/')) move_past("\n", position_);
  }
  scan();
}

std::string_view Lexer::text_since(std::string_view first) const {
  return {first.begin(), token_.begin()};
}

void Lexer::fail(std::string_view problem) const {
  const size_t start = position_ - token_.size();
  fatal({"cannot parse PTX: ", problem, " at \"", text_.substr(start, 80), "\""});
}

void Lexer::move_past(std::string_view end, size_t from) {
  const size_t found = text_.find(end, from);
  position_ = found == std::string_view::npos ? text_.size() : found + end.size();
}

void Lexer::skip_blanks() {
  while (position_ < text_.size()) {
    const std::string_view rest = text_.substr(position_);
    if (rest[0] <= ' ') {
      ++position_;
    } else if (rest.starts_with("//")) {
      move_past("\n", position_);
    } else if (rest.starts_with("/*")) {
      move_past("*/", position_ + 2);
    } else {
      return;
    }
  }
}

void Lexer::scan() {
  skip_blanks();
  const size_t start = position_;
  while (position_ < text_.size()) {
    if (is_word_character(text_[position_])) {
      ++position_;
    } else if (position_ > start && text_.substr(position_).starts_with("::")) {
      position_ += 2;
    } else {
      break;
    }
  }
  if (position_ == start && start < text_.size()) {
    ++position_;
    if (text_[start] == '"') move_past("\"", position_);
  }
  token_ = text_.substr(start, position_ - start);
}

}  // namespace gnomon_sim
