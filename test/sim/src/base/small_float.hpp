// The 16-bit floating formats, in software.
#pragma once

#include "base/bits.hpp"

namespace gnomon_sim {

enum class Rounding : uint8_t { nearest, zero, down, up };

struct SmallFloat {
  unsigned fraction_bits;
  int bias;

  [[nodiscard]] double widen(uint16_t bits) const;
  /// Rounds once. Every NaN becomes 0x7FFF, as on a GPU.
  [[nodiscard]] uint16_t narrow(double value, Rounding rounding = Rounding::nearest) const;
  [[nodiscard]] uint16_t flush_subnormal(uint16_t bits) const;
};

inline constexpr SmallFloat half_format{.fraction_bits = 10, .bias = 15};
inline constexpr SmallFloat bfloat_format{.fraction_bits = 7, .bias = 127};

}  // namespace gnomon_sim
