#pragma once

#include <array>
#include <vector>

#include "base/bits.hpp"
#include "base/zeroed_buffer.hpp"
#include "memory/traffic.hpp"

namespace gnomon_sim {

/// The bytes that each lane moves in one access.
using LaneValues = std::array<std::array<uint8_t, 32>, warp_size>;

/// One block's shared memory, with the history that finds races and bytes never written.
/// Time advances at each barrier, so nothing needs clearing between blocks.
class SharedMemory {
 public:
  // Static variables lie apart from each other and from the dynamic part, to expose overruns.
  static constexpr uint64_t static_start = 1024;
  static constexpr uint64_t dynamic_start = uint64_t{128} << 10U;
  static constexpr uint64_t address_limit = dynamic_start + (uint64_t{227} << 10U);

  /// One warp's request.
  struct Access {
    unsigned warp;
    Mask lanes;
    const Addresses* addresses;
    unsigned bytes;
    bool is_strong;  ///< Volatile or atomic. Two such accesses never race.
  };

  SharedMemory();

  /// `granule` is the size of the kernel's narrowest access, at most 4.
  void begin_block(unsigned granule);
  void synchronize_block() { barrier_time_ = ++now_; }
  void synchronize_lanes(unsigned warp, Mask lanes);

  [[nodiscard]] uint8_t* data() const { return data_.data(); }

  /// Both throw a Fault for a race. `read` returns the lanes that read a byte never written.
  Mask read(const Access& access);
  /// `defined` has a bit for each byte of a value that is meaningful.
  void write(const Access& access, const LaneValues& values, uint32_t defined = ~uint32_t{0});

  /// A bit for each byte of the range that holds a value.
  [[nodiscard]] uint32_t written_bytes(uint64_t address, unsigned bytes) const;

 private:
  struct Cell;
  class Checker;
  struct WarpClock {
    uint64_t all_lanes_time = 0;
    /// `[a][b]`: what lane b did before this time, lane a has seen.
    std::array<std::array<uint64_t, warp_size>, warp_size> pair_time{};
  };

  [[nodiscard]] Cell* cells() const;
  template <unsigned Granule>
  Mask read_granules(const Access& access);
  template <unsigned Granule>
  void write_granules(const Access& access, const LaneValues& values, uint32_t defined);

  ZeroedBuffer data_;
  ZeroedBuffer cells_;
  std::vector<WarpClock> warp_clocks_;
  unsigned granule_shift_ = 0;
  uint64_t now_ = 0;
  uint64_t block_time_ = 0;
  uint64_t barrier_time_ = 0;
};

}  // namespace gnomon_sim
