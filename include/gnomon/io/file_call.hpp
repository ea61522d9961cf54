#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>

#include <gnomon/core/error.hpp>

namespace gnomon::detail {

/// A public call on a file, as its errors name it.
struct FileCall {
  Call call;
  const std::string& path;

  template <class Failure = IoError, class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    const TextPart list[] = {call.name, ": ", path, ": ", parts...};
    call.fail_with<Failure>(list, sizeof...(Parts) + 4);
  }

  [[noreturn]] void fail_in_system(const char* what, int code = errno) const {
    fail(what, ": ", std::generic_category().message(code));
  }

  /// The system would stop at the null character, and use another file.
  const char* checked_path() const {
    if (path.find('\0') != std::string::npos) fail("the path holds a null character");
    return path.c_str();
  }
};

/// Text from a file, made short and safe to print.
inline std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  std::string result = "\"";
  for (const char letter : text.substr(0, kLongest)) {
    result += static_cast<unsigned char>(letter) < ' ' || letter == '\x7F' ? '?' : letter;
  }
  return result + (text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace gnomon::detail
