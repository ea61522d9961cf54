#pragma once

#include <cstdint>

namespace gnomon::detail {

/// A place in the sequence of a seed. The offset counts blocks of four 32-bit words, and wraps.
struct RandomState {
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
};

}  // namespace gnomon::detail
