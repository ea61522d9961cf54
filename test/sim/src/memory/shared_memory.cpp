#include "memory/shared_memory.hpp"

#include <algorithm>

#include "base/fault.hpp"

namespace gnomon_sim {
namespace {

[[noreturn, gnu::noinline]] void report_race(unsigned lane, uint64_t address, const char* action,
                                             unsigned other, const char* other_action) {
  raise_fault(cudaErrorLaunchFailure, lane,
              {"race on shared memory: ", action, " at ", hex(address), ", which thread ", other,
               " ", other_action, " with no barrier between"});
}

}  // namespace

/// The history of one granule.
struct SharedMemory::Cell {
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

/// The clocks as one request sees them. It is a local copy so that they stay in registers.
class SharedMemory::Checker {
 public:
  Checker(const SharedMemory& memory, const Access& access)
      : clock_(&memory.warp_clocks_[access.warp]),
        now_(memory.now_),
        barrier_time_(memory.barrier_time_),
        warp_time_(std::max(barrier_time_, clock_->all_lanes_time)),
        warp_(access.warp),
        is_strong_(access.is_strong) {}

  [[nodiscard]] bool races_with_writer(const Cell& cell, unsigned lane) const {
    if (cell.write_time < barrier_time_ || (cell.write_is_strong && is_strong_)) return false;
    if (cell.writer / warp_size != warp_) return true;
    return cell.write_time >= warp_time_ &&
           unordered(lane_bit(cell.writer % warp_size), cell.write_time, lane) != 0;
  }

  /// 1 + a thread whose read races with a write by `lane`, or 0.
  [[nodiscard]] unsigned racing_reader(const Cell& cell, unsigned lane) const {
    if (cell.read_time < barrier_time_ || (cell.reads_are_strong && is_strong_)) return 0;
    const Mask lanes = cell.reader_warp == warp_
                           ? unordered(cell.reader_lanes, cell.read_time, lane)
                           : cell.reader_lanes;
    return lanes != 0 ? 1 + (cell.reader_warp * warp_size) + first_lane(lanes) : cell.other_reader;
  }

  void note_read(Cell& cell, unsigned lane) const {
    Mask earlier = cell.reader_lanes;
    if (cell.read_time < barrier_time_) {
      earlier = 0;
      cell.other_reader = 0;
    } else if (cell.reader_warp != warp_) {
      cell.other_reader =
          static_cast<uint16_t>(1 + (cell.reader_warp * warp_size) + first_lane(earlier));
      earlier = 0;
    } else if (cell.read_time != now_) {
      // A write that is ordered after this read is ordered after those that came before it.
      earlier = unordered(earlier, cell.read_time, lane);
    }
    cell.reads_are_strong =
        is_strong_ && (cell.reads_are_strong || (earlier == 0 && cell.other_reader == 0));
    cell.read_time = now_;
    cell.reader_warp = static_cast<uint8_t>(warp_);
    cell.reader_lanes = earlier | lane_bit(lane);
  }

  void note_write(Cell& cell, unsigned lane, bool is_defined) const {
    cell.write_time = now_;
    cell.writer = static_cast<uint16_t>((warp_ * warp_size) + lane);
    cell.write_is_strong = is_strong_;
    cell.is_defined = is_defined;
  }

 private:
  /// Those of `others`, in this warp, that have not met `lane` since `time`.
  [[nodiscard]] Mask unordered(Mask others, uint64_t time, unsigned lane) const {
    if (time < warp_time_) return 0;
    others &= ~lane_bit(lane);
    if (time == now_) return others;
    for (const unsigned other : LanesOf{others}) {
      if (time < clock_->pair_time[lane][other]) others &= ~lane_bit(other);
    }
    return others;
  }

  const WarpClock* clock_;
  uint64_t now_;
  uint64_t barrier_time_;
  uint64_t warp_time_;
  unsigned warp_;
  bool is_strong_;
};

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

SharedMemory::Cell* SharedMemory::cells() const {
  void* place = cells_.data();
  return static_cast<Cell*>(place);
}

template <unsigned Granule>
Mask SharedMemory::read_granules(const Access& access) {
  const Checker checker(*this, access);
  const uint64_t block_time = block_time_;
  const Addresses& addresses = *access.addresses;
  Mask incomplete = 0;
  for (unsigned byte = 0; byte < access.bytes; byte += Granule) {
    Cell* const first = cells() + (byte / Granule);
    for (const unsigned lane : LanesOf{access.lanes}) {
      Cell& cell = first[addresses[lane] / Granule];
      if (checker.races_with_writer(cell, lane))
        report_race(lane, addresses[lane], "read", cell.writer, "wrote");
      if (!cell.is_defined || cell.write_time < block_time) incomplete |= lane_bit(lane);
      checker.note_read(cell, lane);
    }
  }
  return incomplete;
}

template <unsigned Granule>
void SharedMemory::write_granules(const Access& access, const LaneValues& values,
                                  uint32_t defined) {
  const Checker checker(*this, access);
  const Addresses& addresses = *access.addresses;
  for (unsigned byte = 0; byte < access.bytes; byte += Granule) {
    Cell* const first = cells() + (byte / Granule);
    uint8_t* const memory = data() + byte;
    const bool is_defined = ((defined >> byte) & 1U) != 0;
    for (const unsigned lane : LanesOf{access.lanes}) {
      const uint64_t address = addresses[lane];
      const uint8_t* value = values[lane].data() + byte;
      Cell& cell = first[address / Granule];
      if (const unsigned reader = checker.racing_reader(cell, lane); reader != 0) {
        report_race(lane, address, "write", reader - 1, "read");
      }
      // Plain stores of the same value, as when any thread may raise a flag, agree on the result.
      if (checker.races_with_writer(cell, lane) &&
          (access.is_strong || std::memcmp(memory + address, value, Granule) != 0)) {
        report_race(lane, address, "write", cell.writer, "wrote");
      }
      checker.note_write(cell, lane, is_defined);
      std::memcpy(memory + address, value, Granule);
    }
  }
}

[[gnu::flatten]] Mask SharedMemory::read(const Access& access) {
  if (granule_shift_ == 2) return read_granules<4>(access);
  return granule_shift_ == 1 ? read_granules<2>(access) : read_granules<1>(access);
}

[[gnu::flatten]] void SharedMemory::write(const Access& access, const LaneValues& values,
                                          uint32_t defined) {
  if (granule_shift_ == 2) write_granules<4>(access, values, defined);
  if (granule_shift_ == 1) write_granules<2>(access, values, defined);
  if (granule_shift_ == 0) write_granules<1>(access, values, defined);
}

uint32_t SharedMemory::written_bytes(uint64_t address, unsigned bytes) const {
  const unsigned granule = 1U << granule_shift_;
  uint32_t written = 0;
  for (unsigned byte = 0; byte < bytes; byte += granule) {
    const Cell& cell = cells()[(address + byte) >> granule_shift_];
    if (cell.is_defined && cell.write_time >= block_time_) written |= ((1U << granule) - 1) << byte;
  }
  return written;
}

}  // namespace gnomon_sim
