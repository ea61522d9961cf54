#pragma once

#include <charconv>
#include <string>
#include <vector>

#include <gnomon/core/libm.hpp>
#include <gnomon/core/text.hpp>
#include <gnomon/core/types.hpp>

// The numbers of an array as NumPy 2.3 and later write them with their default options.
namespace gnomon::detail {

using WordList = std::vector<std::string>;

inline void align_right(WordList& words, std::size_t width = 0) {
  for (const std::string& word : words) width = greater(width, word.size());
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
}

/// Writes values of the floating type T, which it takes as `double`.
template <class T>
class RealText {
 public:
  /// With the fewest digits that tell it from its neighbours.
  static std::string scalar(double value) {
    if (!is_finite(value)) return name_of(value);
    const double size = libm::fabs(value);
    if (size != 0 && (size < 1e-4 || size >= (sizeof(T) == 8 ? 1e16 : kScientificFrom))) {
      return shortest(value, std::chars_format::scientific);
    }
    const Parts parts(shortest(value, std::chars_format::fixed));
    return parts.whole + "." + (parts.fraction.empty() ? "0" : parts.fraction);
  }

  /// In one form and of one width, with their points in line.
  static WordList column(const std::vector<double>& values) {
    const bool scientific = needs_exponents(values);
    const auto format = scientific ? std::chars_format::scientific : std::chars_format::fixed;
    std::size_t decimals = 0;
    std::size_t exponent_size = 0;
    for (const double value : values) {
      if (!is_finite(value)) continue;
      const Parts parts = at_most_eight_decimals(value, format);
      decimals = greater(decimals, parts.fraction.size());
      exponent_size = greater(exponent_size, parts.exponent.size());
    }
    WordList words;
    for (const double value : values) {
      if (!is_finite(value)) {
        words.push_back(name_of(value));
        continue;
      }
      Parts parts = at_most_eight_decimals(value, format);
      if (scientific) {
        if (parts.fraction.size() < decimals) {
          parts = Parts(written(value, format, static_cast<int>(decimals)));
        }
        // Zeros go after the `e` and the sign.
        parts.exponent.insert(2, exponent_size - lesser(parts.exponent.size(), exponent_size), '0');
      }
      parts.fraction.resize(decimals, ' ');
      words.push_back(parts.whole + "." + parts.fraction + parts.exponent);
    }
    align_right(words);
    return words;
  }

 private:
  static constexpr std::size_t kMostDecimals = 8;
  static constexpr double kScientificFrom = sizeof(T) == 8 ? 1e8 : (sizeof(T) == 4 ? 1e6 : 1e3);

  /// `-12.5e+03` is `-12`, `5` and `e+03`.
  struct Parts {
    explicit Parts(const std::string& text) {
      const std::size_t end = lesser(text.find('e'), text.size());
      const std::size_t point = lesser(text.find('.'), end);
      whole = text.substr(0, point);
      if (point < end) fraction = text.substr(point + 1, end - point - 1);
      exponent = text.substr(end);
    }

    std::string whole;
    std::string fraction;
    std::string exponent;
  };

  static double rounded(double value) { return static_cast<compute_t<T>>(static_cast<T>(value)); }

  static std::string name_of(double value) {
    return is_nan(value) ? "nan" : (value < 0 ? "-inf" : "inf");
  }

  static bool needs_exponents(const std::vector<double>& values) {
    double least = std::numeric_limits<double>::max();
    double most = 0;
    for (const double value : values) {
      if (!is_finite(value) || value == 0) continue;
      least = lesser(least, libm::fabs(value));
      most = greater(most, libm::fabs(value));
    }
    return most >= kScientificFrom || least < rounded(1e-4) || rounded(most / least) > 1000;
  }

  /// A fixed form is only asked of values below 1e16, so there is room.
  template <class Real, class... Precision>
  static std::string written(Real value, std::chars_format format, Precision... decimals) {
    char text[48];
    return {text, std::to_chars(text, text + sizeof text, value, format, decimals...).ptr};
  }

  static std::string shortest(double value, std::chars_format format) {
    if constexpr (kShortFloat<T>) {
      return written(shortest_that_rounds_to(value), format);
    } else {
      return written(static_cast<T>(value), format);
    }
  }

  /// What `std::to_chars` finds for the types that it knows.
  static double shortest_that_rounds_to(double value) {
    // At a power of two, more numbers round to it from above than from below.
    const double above = value * (1 + 0x1p-13);
    for (int decimals = 0;; ++decimals) {
      for (const double target : {value, above}) {
        const std::string text = written(target, std::chars_format::scientific, decimals);
        double near = 0;
        std::from_chars(text.data(), text.data() + text.size(), near);
        if (rounded(near) == value) return near;
      }
    }
  }

  static Parts at_most_eight_decimals(double value, std::chars_format format) {
    Parts parts(shortest(value, format));
    if (parts.fraction.size() > kMostDecimals) {
      parts = Parts(written(value, format, static_cast<int>(kMostDecimals)));
      parts.fraction.erase(parts.fraction.find_last_not_of('0') + 1);
    }
    return parts;
  }
};

/// What holds any value of an element type.
template <class T>
using Printable =
    std::conditional_t<kFloating<T>, double, std::conditional_t<kUnsignedLane<T>, T, std::int64_t>>;

/// NumPy has no bfloat16, whose values it would be given as `float`.
template <class T>
WordList words_for(const std::vector<Printable<T>>& values, bool is_scalar) {
  if constexpr (kFloating<T>) {
    using Text = RealText<std::conditional_t<std::is_same_v<T, bfloat16>, float, T>>;
    return is_scalar ? WordList{Text::scalar(values[0])} : Text::column(values);
  } else {
    constexpr bool kIsBool = std::is_same_v<T, bool>;
    WordList words;
    for (const Printable<T> value : values) {
      words.push_back(kIsBool ? (value != 0 ? "True" : "False") : text_of(value));
    }
    align_right(words, kIsBool && !is_scalar ? sizeof "False" - 1 : 0);
    return words;
  }
}

}  // namespace gnomon::detail
