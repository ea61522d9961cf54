#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include <gnomon/io/conversion.hpp>
#include <gnomon/testing.hpp>

namespace gnomon::detail {

/// A tensor's elements on the host, in row-major order.
struct PackedElements {
  StoredType type;
  std::vector<char> bytes;

  index_t size() const { return static_cast<index_t>(bytes.size()) / info_of(type).bytes; }
  const char* at(index_t i) const { return bytes.data() + i * info_of(type).bytes; }

  double operator[](index_t i) const {
    double value = 0;
    widen_elements(&value, at(i), type, 1);
    return value;
  }
};

/// What another order of summation may change; 0 for a type that does not round.
inline double rounding_of(StoredType type) {
  switch (type) {
    case StoredType::f32:
      return 1e-4;
    case StoredType::f64:
      return 1e-10;
    case StoredType::f16:
      return 2e-3;
    case StoredType::bf16:
      return 1.6e-2;
    default:
      return 0;
  }
}

/// A sum that cancels is as uncertain as its neighbours. Their median is not swayed by a mask's
/// huge values.
inline Tolerance usual_tolerance(const PackedElements& expected) {
  std::vector<double> sample;
  for (index_t i = 0; i < expected.size(); i += (expected.size() / 1024) | 1) {
    if (is_finite(expected[i])) sample.push_back(std::fabs(expected[i]));
  }
  std::sort(sample.begin(), sample.end());
  const double rounding = rounding_of(expected.type);
  return {rounding, sample.empty() ? 0 : rounding * sample[(sample.size() - 1) / 2]};
}

/// Describes the first element that differs by more than rounding, if there is one.
inline std::string first_difference(const PackedElements& got, const PackedElements& expected,
                                    const std::optional<Tolerance>& given) {
  if (got.bytes == expected.bytes) return "";
  const Tolerance tolerance = given ? *given : usual_tolerance(expected);
  const bool rounds = rounding_of(got.type) > 0;
  const auto element_bytes = static_cast<std::size_t>(info_of(got.type).bytes);
  for (index_t i = 0, size = got.size(); i < size; ++i) {
    if (std::memcmp(got.at(i), expected.at(i), element_bytes) == 0) continue;
    const double value = got[i];
    const double wanted = expected[i];
    const double allowed = tolerance.absolute + tolerance.relative * std::fabs(wanted);
    const bool is_close = is_finite(wanted)
                              ? is_finite(value) && std::fabs(value - wanted) <= allowed
                              : is_nan(wanted) && is_nan(value);
    if (!rounds || !is_close) return text_of("element ", i, " is ", value, ", not ", wanted);
  }
  return "";
}

}  // namespace gnomon::detail
