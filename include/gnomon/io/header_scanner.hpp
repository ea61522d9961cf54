#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <gnomon/io/file_call.hpp>

namespace gnomon::detail {

/// The unsigned number in up to 8 bytes.
inline std::uint64_t from_little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  }
  return value;
}

inline std::string to_little_endian(std::uint64_t value, int bytes) {
  std::string result;
  for (int i = 0; i < bytes; ++i) result += static_cast<char>((value >> (8 * i)) & 0xFFU);
  return result;
}

/// The tokens that Python's literals and JSON share. Blanks may come before each.
class HeaderScanner {
 public:
  HeaderScanner(std::string_view text, const FileCall& file, const char* subject = "header")
      : text_(text), file_(file), subject_(subject) {}

  /// The next character that is not blank, or null at the end.
  char peek() {
    take_all_of(" \t\r\n");
    return position_ < text_.size() ? text_[position_] : '\0';
  }

  bool accept(std::string_view token) {
    peek();
    if (!text_.substr(position_).starts_with(token)) return false;
    position_ += token.size();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expecting(in_quotes(token));
  }

  void expect_end() {
    peek();
    if (position_ < text_.size()) fail_expecting("nothing more");
  }

  index_t natural_number() {
    peek();
    const std::string_view digits = take_all_of("0123456789");
    if (digits.empty()) fail_expecting("a whole number of 0 or more");
    index_t value = 0;
    for (const char digit : digits) {
      if (__builtin_mul_overflow(value, 10, &value) ||
          __builtin_add_overflow(value, digit - '0', &value)) {
        file_.fail("the ", subject_, "'s number ", in_quotes(digits), " is too large");
      }
    }
    return value;
  }

  /// The very next character, blank or not.
  char take() {
    if (position_ == text_.size()) fail_expecting("more text");
    return text_[position_++];
  }

  std::string_view take_all_of(std::string_view letters) {
    const std::size_t first = position_;
    position_ = lesser(text_.find_first_not_of(letters, first), text_.size());
    return text_.substr(first, position_ - first);
  }

  std::string_view rest() const { return text_.substr(position_); }

  [[noreturn]] void fail_expecting(const std::string& what) const {
    file_.fail("the ", subject_, " is malformed: expected ", what, " at its byte ", position_);
  }

 private:
  std::string_view text_;
  std::size_t position_ = 0;
  FileCall file_;
  /// What messages call the text.
  const char* subject_;
};

}  // namespace gnomon::detail
