#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <gnomon/core/json_text.hpp>
#include <gnomon/io/header_scanner.hpp>

// As much JSON as the headers and indices of checkpoints, and a tuning cache, take.
namespace gnomon::detail {

inline bool is_surrogate(std::uint32_t code) { return code >= 0xD800 && code < 0xE000; }

inline void append_utf8(std::string& text, std::uint32_t code) {
  constexpr std::uint32_t kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
  const int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += static_cast<char>(kLeads[following] | (code >> (6 * following)));
  for (int i = following - 1; i >= 0; --i) {
    text += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
  }
}

/// What `json_string_text` of the text reads back as.
inline std::string as_utf8(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = utf8_length(text.data(), text.size());
    if (length == 0) append_utf8(result, static_cast<unsigned char>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(length > 0 ? length : 1);
  }
  return result;
}

inline bool is_utf8(std::string_view text) { return as_utf8(text) == text; }

inline std::string json_string_text(std::string_view text) {
  std::string result = "\"";
  append_json_text(result, text.data(), text.size());
  return result + '"';
}

class JsonScanner : public HeaderScanner {
 public:
  using HeaderScanner::HeaderScanner;

  std::string string() {
    expect("\"");
    std::string text;
    for (char letter = take(); letter != '"'; letter = take()) {
      if (static_cast<unsigned char>(letter) < ' ') fail_expecting("no control character");
      if (letter == '\\') {
        append_utf8(text, escaped_code());
      } else {
        text += letter;
      }
    }
    return text;
  }

  /// `read_element()` reads each element.
  template <class Read>
  void array(const Read& read_element) {
    list("[", "]", read_element);
  }

  /// `read_value(key)` reads each value.
  template <class Read>
  void object(const Read& read_value) {
    list("{", "}", [&] {
      const std::string key = string();
      expect(":");
      read_value(key);
    });
  }

  void skip_value(int depth = 0) {
    const char first = peek();
    if (first == '[' || first == '{') {
      if (depth == kDeepest) fail_expecting("less nesting");
      if (first == '[') return array([&] { skip_value(depth + 1); });
      object([&](const std::string& /*key*/) { skip_value(depth + 1); });
    } else if (first == '"') {
      string();
    } else if (!accept("true") && !accept("false") && !accept("null") &&
               take_all_of("+-.0123456789eE").empty()) {
      fail_expecting("a value");
    }
  }

  /// A string's contents, or any other value as it is written.
  std::string value_text() {
    if (peek() == '"') return string();
    const std::string_view from = rest();
    skip_value();
    return std::string(from.substr(0, from.size() - rest().size()));
  }

 private:
  static constexpr int kDeepest = 16;

  template <class Read>
  void list(std::string_view open, std::string_view close, const Read& read_item) {
    expect(open);
    if (accept(close)) return;
    do {
      read_item();
    } while (accept(","));
    expect(close);
  }

  /// What follows a backslash.
  std::uint32_t escaped_code() {
    const char letter = take();
    const std::size_t place = std::string_view("\"\\/bfnrt").find(letter);
    if (place != std::string_view::npos)
      return static_cast<std::uint32_t>("\"\\/\b\f\n\r\t"[place]);
    if (letter != 'u') fail_expecting("a known escape");
    const std::uint32_t high = four_hex_digits();
    if (!is_surrogate(high)) return high;
    const std::uint32_t low = take() == '\\' && take() == 'u' ? four_hex_digits() : 0;
    if (high >= 0xDC00 || low < 0xDC00 || low >= 0xE000) fail_expecting("a pair of surrogates");
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
  }

  std::uint32_t four_hex_digits() {
    std::uint32_t value = 0;
    for (int i = 0; i < 4; ++i) {
      const std::size_t place = std::string_view("0123456789abcdefABCDEF").find(take());
      if (place == std::string_view::npos) fail_expecting("a hexadecimal digit");
      value = value * 16 + static_cast<std::uint32_t>(place < 16 ? place : place - 6);
    }
    return value;
  }
};

}  // namespace gnomon::detail
