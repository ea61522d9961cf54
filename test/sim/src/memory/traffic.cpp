#include "memory/traffic.hpp"

#include <algorithm>

namespace gnomon_sim {
namespace {

constexpr unsigned sector_shift = 5;
constexpr unsigned bank_count = 32;
constexpr unsigned bank_bytes = 4;

/// Lanes that read the same word share a pass.
unsigned passes_needed(const Addresses& addresses, Mask lanes) {
  std::array<uint8_t, bank_count> depth{};
  std::array<Mask, bank_count> served{};
  uint8_t deepest = 0;
  for (const unsigned lane : LanesOf{lanes}) {
    const uint64_t word = addresses[lane] / bank_bytes;
    const uint64_t bank = word % bank_count;
    bool is_new = true;
    for (const unsigned other : LanesOf{served[bank]}) {
      is_new = is_new && addresses[other] / bank_bytes != word;
    }
    if (!is_new) continue;
    served[bank] |= lane_bit(lane);
    deepest = std::max(deepest, ++depth[bank]);
  }
  return deepest;
}

bool is_ascending(const Addresses& addresses) {
  unsigned descents = 0;
  for (unsigned lane = 1; lane < warp_size; ++lane) {
    descents += addresses[lane] < addresses[lane - 1] ? 1 : 0;
  }
  return descents == 0;
}

}  // namespace

unsigned count_sectors(const Addresses& addresses, Mask lanes) {
  if (lanes == all_lanes && is_ascending(addresses)) {
    unsigned steps = 0;
    for (unsigned lane = 1; lane < warp_size; ++lane) {
      steps += ((addresses[lane] ^ addresses[lane - 1]) >> sector_shift) != 0 ? 1 : 0;
    }
    return steps + 1;
  }
  Addresses sectors{};
  unsigned count = 0;
  uint64_t highest = 0;
  for (const unsigned lane : LanesOf{lanes}) {
    const uint64_t sector = addresses[lane] >> sector_shift;
    const auto* end = sectors.cbegin() + count;
    if (count == 0 || sector > highest ||
        (sector != highest && std::find(sectors.cbegin(), end, sector) == end)) {
      sectors[count++] = sector;
      highest = std::max(highest, sector);
    }
  }
  return count;
}

unsigned count_bank_conflicts(const Addresses& addresses, Mask lanes, unsigned bytes) {
  // A pass moves 128 bytes, so wide accesses are served by half or quarter warps.
  const unsigned group = warp_size * bank_bytes / std::max(bytes, bank_bytes);
  unsigned conflicts = 0;
  for (unsigned first = 0; first < warp_size; first += group) {
    const Mask part = lanes & static_cast<Mask>(low_bits(group) << first);
    if (part != 0) conflicts += passes_needed(addresses, part) - 1;
  }
  return conflicts;
}

}  // namespace gnomon_sim
