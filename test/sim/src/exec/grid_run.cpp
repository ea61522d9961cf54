#include "exec/grid_run.hpp"

#include <algorithm>

#include "base/fault.hpp"
#include "exec/meeting.hpp"
#include "exec/warp.hpp"
#include "exec/warp_scheduler.hpp"

namespace gnomon_sim {
namespace {

using Extents = std::array<unsigned, 3>;

constexpr uint64_t instructions_between_pauses = uint64_t{1} << 16U;

/// A block's state is large, so launches hand it on. The runtime's lock guards this.
std::unique_ptr<Block>& spare_block() {
  static auto* const leaked = new std::unique_ptr<Block>;
  return *leaked;
}

uint64_t volume(const Extents& extents) { return uint64_t{extents[0]} * extents[1] * extents[2]; }

Extents coordinates(uint64_t index, const Extents& extents) {
  if (index < extents[0]) return {static_cast<unsigned>(index), 0, 0};
  return {static_cast<unsigned>(index % extents[0]),
          static_cast<unsigned>(index / extents[0] % extents[1]),
          static_cast<unsigned>(index / extents[0] / extents[1])};
}

void broadcast(Block& block, size_t slot, const Extents& values) {
  for (size_t axis = 0; axis < 3; ++axis) block.specials[slot + axis].words.fill(values[axis]);
}

std::string describe(const Extents& place) {
  return join({"(", place[0], ", ", place[1], ", ", place[2], ")"});
}

void number_lanes(Warp& warp, const Extents& block_size) {
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const Extents thread = coordinates(warp.thread(lane), block_size);
    const Mask own = lane_bit(lane);
    const Mask below = own - 1;
    const std::array<uint32_t, warp_slot_count> values{
        thread[0], thread[1], thread[2],   lane,           warp.index,
        own,       below,     below | own, ~(below | own), ~below};
    for (size_t slot = 0; slot < values.size(); ++slot) {
      warp.specials[slot].words[lane] = values[slot];
    }
  }
}

}  // namespace

GridRun::GridRun(const Program& program, const LaunchRecord& launch,
                 const std::vector<uint8_t>& arguments)
    : launch_(launch),
      block_(spare_block() ? std::move(spare_block()) : std::make_unique<Block>()) {
  Block& block = *block_;
  block.program = &program;
  block.device = launch.device;
  block.arguments = arguments;
  block.counts = {};
  block.dynamic_shared_bytes =
      static_cast<uint32_t>(launch.shared_bytes - program.static_shared_bytes);
  block.specials[dynamic_shared_slot].words.fill(block.dynamic_shared_bytes);
  broadcast(block, grid_size_slot, launch.grid);
  number_threads();
}

GridRun::~GridRun() {
  if (!is_inside_block_) spare_block() = std::move(block_);
}

void GridRun::number_threads() {
  Block& block = *block_;
  const auto previous = [&](size_t axis) {
    return block.specials[block_size_slot + axis].words[0];
  };
  if (launch_.block == Extents{previous(0), previous(1), previous(2)}) return;
  broadcast(block, block_size_slot, launch_.block);
  const auto threads = static_cast<unsigned>(volume(launch_.block));
  block.warps.resize((threads + warp_size - 1) / warp_size);
  for (unsigned index = 0; index < block.warps.size(); ++index) {
    Warp& warp = block.warps[index];
    warp.block = &block;
    warp.index = index;
    warp.present = static_cast<Mask>(low_bits(threads - warp.thread(0)));
    warp.banks[static_cast<size_t>(Bank::warp)] = warp.specials.data();
    warp.banks[static_cast<size_t>(Bank::block)] = block.specials.data();
    number_lanes(warp, launch_.block);
  }
}

void GridRun::begin_block() {
  Block& block = *block_;
  broadcast(block, block_index_slot, coordinates(next_block_++, launch_.grid));
  block.shared.begin_block(block.program->shared_granule);
  for (Warp& warp : block.warps) {
    warp.alive = warp.present;
    warp.has_started = false;
    warp.has_polled = false;
    warp.polling_rounds = 0;
  }
}

bool GridRun::run_round() {
  Block& block = *block_;
  bool has_yielded = false;
  bool has_finished = true;
  for (Warp& warp : block.warps) {
    if (warp.alive == 0) continue;
    block.running_warp = warp.index;
    has_yielded |= run_warp(warp);
    has_finished &= warp.alive == 0;
  }
  if (has_finished || complete_barriers(block) || has_yielded) return has_finished;

  // Blame a warp that is stuck in a collective before those that wait for it at a barrier.
  Warp* stuck = &block.warps.front();
  for (Warp& warp : block.warps) {
    if (stuck->alive == 0 ||
        std::ranges::count(warp.paths, Path::State::at_collective, &Path::state) != 0) {
      stuck = &warp;
    }
  }
  block.running_warp = stuck->index;
  report_deadlock(*stuck);
}

Progress GridRun::resume() {
  Block& block = *block_;
  const uint64_t pause_at = block.counts.warp_instructions + instructions_between_pauses;
  block.has_polled = false;
  try {
    while (is_inside_block_ || next_block_ < volume(launch_.grid)) {
      if (block.counts.warp_instructions >= pause_at) {
        return block.has_polled ? Progress::polling : Progress::paused;
      }
      if (!is_inside_block_) begin_block();
      is_inside_block_ = true;
      is_inside_block_ = !run_round();
    }
  } catch (const Fault& fault) {
    throw Fault(fault.code, join({fault.what(), describe_place(fault.lane)}));
  }
  return Progress::finished;
}

std::string GridRun::describe_place(unsigned lane) const {
  const Warp& warp = block_->warps[block_->running_warp];
  return join({"\n  in kernel ", launch_.kernel, "\n  by thread ",
               describe(coordinates(warp.thread(lane), launch_.block)), " of block ",
               describe(coordinates(next_block_ - 1, launch_.grid)), "\n  at `", warp.current->text,
               "`"});
}

LaunchRecord GridRun::record() const {
  LaunchRecord record = launch_;
  record += block_->counts;
  return record;
}

Counts& Counts::operator+=(const Counts& other) {
  warp_instructions += other.warp_instructions;
  load_requests += other.load_requests;
  load_batches += other.load_batches;
  store_requests += other.store_requests;
  sectors_read += other.sectors_read;
  sectors_written += other.sectors_written;
  shared_requests += other.shared_requests;
  bank_conflicts += other.bank_conflicts;
  local_requests += other.local_requests;
  barriers += other.barriers;
  atomics += other.atomics;
  return *this;
}

}  // namespace gnomon_sim
