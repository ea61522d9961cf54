#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace gnomon_sim {

using std::int16_t;
using std::int32_t;
using std::int64_t;
using std::int8_t;
using std::size_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

constexpr unsigned warp_size = 32;

/// One bit for each lane of a warp.
using Mask = uint32_t;
constexpr Mask all_lanes = ~Mask{0};

constexpr Mask lane_bit(unsigned lane) { return Mask{1} << lane; }
constexpr bool has_lane(Mask mask, unsigned lane) { return ((mask >> lane) & 1U) != 0; }
constexpr unsigned first_lane(Mask mask) { return static_cast<unsigned>(std::countr_zero(mask)); }

/// A loop that builds a mask vectorises when it takes its bits from this table.
inline constexpr auto lane_bits = [] {
  std::array<Mask, warp_size> bits{};
  for (unsigned lane = 0; lane < warp_size; ++lane) bits[lane] = lane_bit(lane);
  return bits;
}();
constexpr Mask lane_bit_if(bool condition, unsigned lane) {
  return lane_bits[lane] & (Mask{0} - static_cast<Mask>(condition));
}

/// The lanes of a mask, as a range.
struct LanesOf {
  Mask mask;

  [[nodiscard]] LanesOf begin() const { return *this; }
  [[nodiscard]] static LanesOf end() { return {0}; }
  unsigned operator*() const { return first_lane(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator==(const LanesOf&) const = default;
};

constexpr uint64_t round_up(uint64_t value, uint64_t step) {
  return (value + step - 1) / step * step;
}

constexpr uint64_t low_bits(unsigned count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

constexpr int64_t sign_extend(uint64_t value, unsigned bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

template <class T>
T load_as(const void* source) {
  T value{};
  std::memcpy(static_cast<void*>(&value), source, sizeof value);
  return value;
}

template <class T>
void store_as(void* destination, T value) {
  std::memcpy(destination, static_cast<const void*>(&value), sizeof value);
}

inline uint64_t address_of(const void* pointer) { return std::bit_cast<uint64_t>(pointer); }
inline void* pointer_to(uint64_t address) { return std::bit_cast<void*>(address); }

}  // namespace gnomon_sim
