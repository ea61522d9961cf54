#pragma once

// The sizes that the GPU's planner shares with `collectives.hpp`, whose CUB takes long to parse.
namespace gnomon::detail {

inline constexpr int kWarp = 32;
inline constexpr int kMaxTeam = 512;

/// The threads of a block that joins columns.
inline constexpr int kColumnBlock = 256;

}  // namespace gnomon::detail
