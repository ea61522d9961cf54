// What one warp's request costs.
#pragma once

#include <array>

#include "base/bits.hpp"

namespace gnomon_sim {

using Addresses = std::array<uint64_t, warp_size>;

/// The distinct 32-byte pieces touched. An aligned access never spans two.
unsigned count_sectors(const Addresses& addresses, Mask lanes);

/// The passes beyond the fewest that accesses of this size need.
unsigned count_bank_conflicts(const Addresses& addresses, Mask lanes, unsigned bytes);

}  // namespace gnomon_sim
