#pragma once

#include <cstddef>
#include <cstdio>
#include <string>

#include <gnomon/core/config.hpp>

// JSON is UTF-8, and names and paths may be any bytes.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

/// The length of the UTF-8 character that starts `size` bytes, 1 or more; 0 if none does.
inline std::size_t utf8_length(const char* text, std::size_t size) {
  unsigned code = static_cast<unsigned char>(text[0]);
  if (code < 0x80) return 1;
  if (code < 0xC0 || code >= 0xF8) return 0;
  const std::size_t length = code < 0xE0 ? 2 : (code < 0xF0 ? 3 : 4);
  code &= 0x7FU >> length;
  for (std::size_t i = 1; i < length; ++i) {
    if (i == size || (text[i] & 0xC0) != 0x80) return 0;
    code = (code << 6) | (static_cast<unsigned char>(text[i]) & 0x3FU);
  }
  constexpr unsigned kLeast[] = {0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  return code < kLeast[length - 2] || code > 0x10FFFF || is_surrogate ? 0 : length;
}

/// Appends what goes between a string's quotes. A byte that is not UTF-8 counts as Latin-1.
__attribute__((noinline, cold)) inline void append_json_text(std::string& json, const char* text,
                                                             std::size_t size) {
  for (std::size_t next = 0; next < size;) {
    const unsigned byte = static_cast<unsigned char>(text[next]);
    const std::size_t length = utf8_length(text + next, size - next);
    if (length == 0 || byte < ' ') {
      char escaped[8];
      std::snprintf(escaped, sizeof escaped, "\\u%04x", byte);
      json += escaped;
      ++next;
    } else {
      if (byte == '"' || byte == '\\') json += "\\";
      json.append(text + next, length);
      next += length;
    }
  }
}

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
