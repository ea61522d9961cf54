#include "base/small_float.hpp"

#include <algorithm>
#include <limits>

namespace gnomon_sim {
namespace {

constexpr uint16_t sign_bit = 0x8000;
constexpr uint16_t magnitude_bits = 0x7FFF;

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52U);
}

}  // namespace

double SmallFloat::widen(uint16_t bits) const {
  const int exponent = (bits & magnitude_bits) >> fraction_bits;
  const uint64_t fraction = bits & low_bits(fraction_bits);
  double magnitude = 0;
  if (exponent == (2 * bias) + 1) {
    using Limits = std::numeric_limits<double>;
    magnitude = fraction == 0 ? Limits::infinity() : Limits::quiet_NaN();
  } else {
    const uint64_t leading = exponent == 0 ? 0 : uint64_t{1} << fraction_bits;
    magnitude = static_cast<double>(leading | fraction) *
                power_of_two(std::max(exponent, 1) - bias - static_cast<int>(fraction_bits));
  }
  return (bits & sign_bit) != 0 ? -magnitude : magnitude;
}

uint16_t SmallFloat::narrow(double value, Rounding rounding) const {
  const auto bits = std::bit_cast<uint64_t>(value);
  const bool negative = (bits >> 63U) != 0;
  const uint64_t sign = negative ? sign_bit : 0;
  const uint64_t infinity = magnitude_bits & ~low_bits(fraction_bits);
  const auto biased = static_cast<int>((bits >> 52U) & 0x7FFU);
  const uint64_t fraction = bits & low_bits(52);
  if (biased == 0x7FF) {
    return fraction != 0 ? magnitude_bits : static_cast<uint16_t>(sign | infinity);
  }

  const int exponent = biased - 1023 + bias;
  const uint64_t significand = fraction | (biased != 0 ? uint64_t{1} << 52U : 0);
  const auto dropped = static_cast<unsigned>(
      std::min(52 - static_cast<int>(fraction_bits) + std::max(1 - exponent, 0), 63));
  const uint64_t rest = significand & low_bits(dropped);
  const uint64_t tie = uint64_t{1} << (dropped - 1);
  // The leading bit of a normal significand adds the missing 1 to the exponent field.
  uint64_t result = (static_cast<uint64_t>(std::max(exponent - 1, 0)) << fraction_bits) +
                    (significand >> dropped);

  const bool nearest = rounding == Rounding::nearest;
  const bool outward = rounding == (negative ? Rounding::down : Rounding::up);
  if (nearest ? rest + (result & 1U) > tie : outward && rest != 0) ++result;
  return static_cast<uint16_t>(sign |
                               std::min(result, nearest || outward ? infinity : infinity - 1));
}

uint16_t SmallFloat::flush_subnormal(uint16_t bits) const {
  return ((bits & magnitude_bits) >> fraction_bits) == 0 ? bits & sign_bit : bits;
}

}  // namespace gnomon_sim
