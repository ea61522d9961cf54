#include "memory/shared_memory.hpp"

#include <algorithm>

#include "base/fault.hpp"

namespace gnomon_sim {
namespace {

[[noreturn]] void report_race(const SharedMemory::Access& access, const char* action,
                              unsigned other, const char* other_action) {
  raise_fault(cudaErrorLaunchFailure, access.thread % warp_size,
              {"race on shared memory: ", action, " at ", hex(access.address), ", which thread ",
               other, " ", other_action, " with no barrier between"});
}

}  // namespace

SharedMemory::SharedMemory()
    : data_(address_limit), cells_(address_limit * sizeof(Cell)), warp_clocks_(warp_size) {}

void SharedMemory::begin_block(unsigned granule) {
  granule_shift_ = static_cast<unsigned>(std::countr_zero(granule));
  synchronize_block();
  block_time_ = now_;
}

void SharedMemory::synchronize_lanes(unsigned warp, Mask lanes) {
  WarpClock& clock = warp_clocks_[warp];
  ++now_;
  if (lanes == all_lanes) {
    clock.all_lanes_time = now_;
    return;
  }
  std::array<uint64_t, warp_size> seen{};
  for (const unsigned lane : LanesOf{lanes}) {
    for (unsigned other = 0; other < warp_size; ++other) {
      seen[other] = std::max(seen[other], clock.pair_time[lane][other]);
    }
    seen[lane] = now_;
  }
  for (const unsigned lane : LanesOf{lanes}) clock.pair_time[lane] = seen;
}

inline SharedMemory::Cell* SharedMemory::cell_at(uint64_t address) const {
  void* cells = cells_.data();
  return static_cast<Cell*>(cells) + (address >> granule_shift_);
}

inline bool SharedMemory::is_ordered(unsigned earlier, uint64_t time, unsigned later) const {
  if (time < barrier_time_ || earlier == later) return true;
  if (earlier / warp_size != later / warp_size) return false;
  const WarpClock& clock = warp_clocks_[later / warp_size];
  return time < clock.all_lanes_time ||
         time < clock.pair_time[later % warp_size][earlier % warp_size];
}

Mask SharedMemory::unordered_readers(const Cell& cell, unsigned thread) const {
  Mask unordered = 0;
  for (const unsigned lane : LanesOf{cell.reader_lanes}) {
    const unsigned reader = (cell.reader_warp * warp_size) + lane;
    if (!is_ordered(reader, cell.read_time, thread)) unordered |= lane_bit(lane);
  }
  return unordered;
}

inline void SharedMemory::note_reader(Cell& cell, const Access& access) const {
  const auto warp = static_cast<uint8_t>(access.thread / warp_size);
  if (cell.read_time < barrier_time_) {
    cell.reader_lanes = 0;
    cell.other_reader = 0;
    cell.reads_are_strong = true;
  } else if (cell.reader_warp != warp) {
    cell.other_reader =
        static_cast<uint16_t>(1 + (cell.reader_warp * warp_size) + first_lane(cell.reader_lanes));
    cell.reader_lanes = 0;
  } else if (cell.read_time != now_) {
    // A write that is ordered after this read is ordered after those that came before it.
    cell.reader_lanes = unordered_readers(cell, access.thread);
  }
  cell.read_time = now_;
  cell.reader_warp = warp;
  cell.reader_lanes |= lane_bit(access.thread % warp_size);
  cell.reads_are_strong = cell.reads_are_strong && access.is_strong;
}

inline void SharedMemory::check_readers(const Cell& cell, const Access& access) const {
  if (cell.read_time < barrier_time_ || (cell.reads_are_strong && access.is_strong)) return;
  if (const Mask lanes = unordered_readers(cell, access.thread); lanes != 0) {
    report_race(access, "write", (cell.reader_warp * warp_size) + first_lane(lanes), "read");
  }
  if (cell.other_reader != 0) report_race(access, "write", cell.other_reader - 1U, "read");
}

bool SharedMemory::read(const Access& access) {
  bool is_defined = true;
  Cell* cell = cell_at(access.address);
  for (const Cell* end = cell_at(access.address + access.bytes); cell != end; ++cell) {
    if (!is_ordered(cell->writer, cell->write_time, access.thread) &&
        !(cell->write_is_strong && access.is_strong)) {
      report_race(access, "read", cell->writer, "wrote");
    }
    is_defined = is_defined && cell->is_defined && cell->write_time >= block_time_;
    note_reader(*cell, access);
  }
  return is_defined;
}

void SharedMemory::write(const Access& access, const uint8_t* value, uint32_t defined) {
  const unsigned granule = 1U << granule_shift_;
  uint8_t* stored = data() + access.address;
  Cell* cell = cell_at(access.address);
  for (unsigned byte = 0; byte < access.bytes; byte += granule, ++cell) {
    check_readers(*cell, access);
    // Threads that store the same value, as when any of them may raise a flag, agree on the result.
    if (!is_ordered(cell->writer, cell->write_time, access.thread) &&
        !(cell->write_is_strong && access.is_strong) &&
        std::memcmp(stored + byte, value + byte, granule) != 0) {
      report_race(access, "write", cell->writer, "wrote");
    }
    cell->write_time = now_;
    cell->writer = static_cast<uint16_t>(access.thread);
    cell->write_is_strong = access.is_strong;
    cell->is_defined = ((defined >> byte) & 1U) != 0;
  }
  if (access.bytes == 4) {
    std::memcpy(stored, value, 4);
  } else {
    std::memcpy(stored, value, access.bytes);
  }
}

uint32_t SharedMemory::written_bytes(uint64_t address, unsigned bytes) const {
  uint32_t written = 0;
  for (unsigned byte = 0; byte < bytes; ++byte) {
    const Cell& cell = *cell_at(address + byte);
    if (cell.is_defined && cell.write_time >= block_time_) written |= 1U << byte;
  }
  return written;
}

}  // namespace gnomon_sim
