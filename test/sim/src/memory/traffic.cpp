#include "memory/traffic.hpp"

#include <algorithm>

namespace gnomon_sim {
namespace {

constexpr unsigned sector_shift = 5;
constexpr unsigned bank_count = 32;
constexpr unsigned bank_bytes = 4;

using Words = std::array<uint32_t, warp_size>;

/// Lanes that read the same word share a pass.
unsigned passes_needed(const Words& words, Mask lanes) {
  Mask banks = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    banks |= ((lanes >> lane) & 1U) << (words[lane] % bank_count);
  }
  if (std::popcount(banks) == std::popcount(lanes)) return 1;

  std::array<uint8_t, bank_count> depth{};
  uint8_t deepest = 0;
  Mask contended = 0;
  Mask seen = 0;
  for (const unsigned lane : LanesOf{lanes}) {
    const Mask bank = lane_bit(words[lane] % bank_count);
    contended |= (seen & bank) != 0 ? lane_bit(lane) : 0;
    seen |= bank;
  }
  // The first lane in each bank goes in the first pass. A later one may repeat an earlier word.
  while (contended != 0) {
    const uint32_t word = words[first_lane(contended)];
    Mask same = 0;
    for (unsigned lane = 0; lane < warp_size; ++lane)
      same |= lane_bit_if(words[lane] == word, lane);
    if ((same & lanes & ~contended) == 0) deepest = std::max(deepest, ++depth[word % bank_count]);
    contended &= ~same;
  }
  return deepest + 1U;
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
  Words words;
  for (unsigned lane = 0; lane < warp_size; ++lane)
    words[lane] = static_cast<uint32_t>(addresses[lane] / bank_bytes);
  unsigned conflicts = 0;
  for (unsigned first = 0; first < warp_size; first += group) {
    const Mask part = lanes & static_cast<Mask>(low_bits(group) << first);
    if (part != 0) conflicts += passes_needed(words, part) - 1;
  }
  return conflicts;
}

}  // namespace gnomon_sim
