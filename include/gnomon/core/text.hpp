#pragma once

#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <string>
#include <type_traits>

#include <gnomon/core/config.hpp>

// Builds messages. Every check in the library has one, so the work is in functions that a file
// compiles once.
namespace gnomon::detail {

/// Prints as `(2, 3)`.
struct NumberList {
  const index_t* values;
  int count;
};

/// One piece of a message, which borrows what it is made from.
class TextPart {
 public:
  TextPart(const char* text) : text_(text) {}
  TextPart(const std::string& text) : text_(text.c_str()) {}
  TextPart(NumberList list) : kind_(Kind::list), count_(list.count), list_(list.values) {}

  template <class T>
    requires std::is_arithmetic_v<T>
  TextPart(T number) {
    if constexpr (std::is_floating_point_v<T>) {
      kind_ = Kind::real;
      real_ = static_cast<double>(number);
    } else {
      kind_ = std::is_signed_v<T> ? Kind::whole : Kind::natural;
      whole_ = static_cast<long long>(number);  // NOLINT(bugprone-signed-char-misuse)
    }
  }

  template <class T>
    requires requires(const T& value) { numbers_of(value); }
  TextPart(const T& value) : TextPart(numbers_of(value)) {}

  void append_to(std::string& text) const;

 private:
  enum class Kind { text, list, real, whole, natural };

  Kind kind_ = Kind::text;
  int count_ = 0;
  union {
    const char* text_;
    const index_t* list_;
    double real_;
    long long whole_;
  };
};

void append(std::string& text, std::initializer_list<TextPart> parts);
std::string joined_text(const TextPart* parts, int count);

template <class... Parts>
std::string text_of(const Parts&... parts) {
  const TextPart list[] = {parts...};
  return joined_text(list, sizeof...(Parts));
}

}  // namespace gnomon::detail

#if !defined(GNOMON_COMPILED)
namespace gnomon::detail {

__attribute__((cold)) GNOMON_DETAIL_ENTRY void TextPart::append_to(std::string& text) const {
  if (kind_ == Kind::list) {
    TextPart("(").append_to(text);
    for (int i = 0; i < count_; ++i) {
      TextPart(i == 0 ? "" : ", ").append_to(text);
      TextPart(list_[i]).append_to(text);
    }
    return TextPart(")").append_to(text);
  }
  char digits[32] = "";
  if (kind_ == Kind::real) std::snprintf(digits, sizeof digits, "%.9g", real_);
  if (kind_ == Kind::whole) std::snprintf(digits, sizeof digits, "%lld", whole_);
  if (kind_ == Kind::natural) {
    std::snprintf(digits, sizeof digits, "%llu", static_cast<unsigned long long>(whole_));
  }
  text += kind_ == Kind::text ? text_ : digits;
}

__attribute__((cold)) GNOMON_DETAIL_ENTRY void append(std::string& text,
                                                      std::initializer_list<TextPart> parts) {
  for (const TextPart& part : parts) part.append_to(text);
}

__attribute__((cold)) GNOMON_DETAIL_ENTRY std::string joined_text(const TextPart* parts,
                                                                  int count) {
  std::string text;
  for (int i = 0; i < count; ++i) parts[i].append_to(text);
  return text;
}

}  // namespace gnomon::detail
#endif
