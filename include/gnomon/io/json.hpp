#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <gnomon/io/header_scanner.hpp>

// As much JSON as a safetensors header or a tuning cache takes.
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

inline bool is_utf8(std::string_view text) {
  constexpr std::uint32_t kLeast[] = {0, 0x80, 0x800, 0x10000};
  for (std::size_t next = 0; next < text.size();) {
    std::uint32_t code = static_cast<unsigned char>(text[next++]);
    if (code < 0x80) continue;
    if (code < 0xC0 || code >= 0xF8) return false;
    const int following = 1 + (code >= 0xE0) + (code >= 0xF0);
    code &= 0x3FU >> following;
    for (int i = 0; i < following; ++i, ++next) {
      if (next == text.size() || (text[next] & 0xC0) != 0x80) return false;
      code = (code << 6) | (static_cast<unsigned char>(text[next]) & 0x3FU);
    }
    if (code < kLeast[following] || code > 0x10FFFF || is_surrogate(code)) return false;
  }
  return true;
}

inline std::string json_string_text(std::string_view text) {
  constexpr char kDigits[] = "0123456789abcdef";
  std::string result = "\"";
  for (const char letter : text) {
    if (static_cast<unsigned char>(letter) < ' ') {
      result += {'\\', 'u', '0', '0', kDigits[letter / 16], kDigits[letter % 16]};
    } else {
      if (letter == '"' || letter == '\\') result += '\\';
      result += letter;
    }
  }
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
