#pragma once

#include <array>
#include <vector>

#include "base/bits.hpp"
#include "base/zeroed_buffer.hpp"

namespace gnomon_sim {

/// One block's shared memory, with the history that finds races and bytes never written.
/// Time advances at each barrier, so nothing needs clearing between blocks.
class SharedMemory {
 public:
  // Static variables lie apart from each other and from the dynamic part, to expose overruns.
  static constexpr uint64_t static_start = 1024;
  static constexpr uint64_t dynamic_start = uint64_t{128} << 10U;
  static constexpr uint64_t address_limit = dynamic_start + (uint64_t{227} << 10U);

  struct Access {
    unsigned thread;
    uint64_t address;
    unsigned bytes;
    bool is_strong;  ///< Volatile or atomic. Two such accesses never race.
  };

  SharedMemory();

  /// `granule` is the size of the kernel's narrowest access, at most 4.
  void begin_block(unsigned granule);
  void synchronize_block() { barrier_time_ = ++now_; }
  void synchronize_lanes(unsigned warp, Mask lanes);

  [[nodiscard]] uint8_t* data() const { return data_.data(); }

  /// Both throw a Fault for a race. `read` returns whether every byte holds a value.
  bool read(const Access& access);
  /// `defined` has a bit for each byte of `value` that is meaningful.
  void write(const Access& access, const uint8_t* value, uint32_t defined);

  /// A bit for each byte of the range that holds a value.
  [[nodiscard]] uint32_t written_bytes(uint64_t address, unsigned bytes) const;

 private:
  struct Cell {
    uint64_t write_time;
    uint64_t read_time;
    Mask reader_lanes;  ///< Of `reader_warp`.
    uint16_t writer;
    uint16_t other_reader;  ///< 1 + a reader in another warp since the barrier, or 0.
    uint8_t reader_warp;
    bool is_defined;
    bool write_is_strong;
    bool reads_are_strong;
  };
  struct WarpClock {
    uint64_t all_lanes_time = 0;
    /// `[a][b]`: what lane b did before this time, lane a has seen.
    std::array<std::array<uint64_t, warp_size>, warp_size> pair_time{};
  };

  [[nodiscard]] Cell* cell_at(uint64_t address) const;
  [[nodiscard]] bool is_ordered(unsigned earlier, uint64_t time, unsigned later) const;
  [[nodiscard]] Mask unordered_readers(const Cell& cell, unsigned thread) const;
  void note_reader(Cell& cell, const Access& access) const;
  void check_readers(const Cell& cell, const Access& access) const;

  ZeroedBuffer data_;
  ZeroedBuffer cells_;
  std::vector<WarpClock> warp_clocks_;
  unsigned granule_shift_ = 0;
  uint64_t now_ = 0;
  uint64_t block_time_ = 0;
  uint64_t barrier_time_ = 0;
};

}  // namespace gnomon_sim
