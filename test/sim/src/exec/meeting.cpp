#include "exec/meeting.hpp"

#include <algorithm>

#include "base/fault.hpp"

namespace gnomon_sim {
namespace {

constexpr unsigned barriers_per_block = 16;

/// The lanes of `waiting` whose partners are all there too, with the same mask.
Mask complete_lanes(const Warp& warp, Mask waiting) {
  Mask complete = 0;
  for (Mask rest = waiting; rest != 0;) {
    const Mask members = warp.members[first_lane(rest)];
    Mask alike = 0;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      alike |= lane_bit_if(warp.members[lane] == members, lane);
    }
    alike &= waiting;
    if (alike == (members & warp.alive)) complete |= alike;
    rest &= ~alike;
  }
  return complete;
}

uint32_t barrier_operand(Warp& warp, const Path& path, size_t index) {
  warp.use_frame(*path.frame);
  return warp.source<uint32_t>(path.instruction().operands[index])[first_lane(path.lanes)];
}

struct Arrivals {
  const Instruction* first = nullptr;
  unsigned expected = 0;
  unsigned threads = 0;
  unsigned votes = 0;
  unsigned warps = 0;
  unsigned last_warp = 0;
};
using AllArrivals = std::array<Arrivals, barriers_per_block>;

void count_arrival(Warp& warp, const Path& path, AllArrivals& barriers) {
  const Instruction& instruction = path.instruction();
  Arrivals& arrivals = barriers[barrier_operand(warp, path, 1) % barriers_per_block];
  if (arrivals.first == nullptr) {
    arrivals.first = &instruction;
    arrivals.expected = barrier_operand(warp, path, 2);
  }
  if (arrivals.first != &instruction && instruction.is_aligned && arrivals.expected == 0) {
    warp.current = &instruction;
    raise_fault(cudaErrorLaunchFailure, first_lane(path.lanes),
                {"missed barrier: this thread waits at one barrier while others wait at another"});
  }
  if (arrivals.warps == 0 || arrivals.last_warp != warp.index) ++arrivals.warps;
  arrivals.last_warp = warp.index;
  arrivals.threads += static_cast<unsigned>(std::popcount(path.lanes));
  arrivals.votes +=
      static_cast<unsigned>(std::popcount(warp.predicate(instruction.operands[3]) & path.lanes));
}

void pass_barrier(Warp& warp, Path& path, const Arrivals& arrivals) {
  const Instruction& instruction = path.instruction();
  const auto result = static_cast<BarrierResult>(instruction.mode);
  if (result == BarrierResult::count) {
    Lanes<uint32_t> votes;
    votes.fill(arrivals.votes);
    warp.write(instruction.operands[0], votes, path.lanes);
  } else if (result != BarrierResult::none) {
    const bool holds =
        result == BarrierResult::all ? arrivals.votes == arrivals.threads : arrivals.votes != 0;
    warp.write_predicate(instruction.operands[0], holds ? all_lanes : 0, path.lanes);
  }
  path.state = Path::State::ready;
  ++path.pc;
}

void release_barrier(Block& block, unsigned number, const Arrivals& arrivals) {
  for (Warp& warp : block.warps) {
    for (Path& path : warp.paths) {
      if (path.state == Path::State::at_barrier &&
          barrier_operand(warp, path, 1) % barriers_per_block == number) {
        pass_barrier(warp, path, arrivals);
      }
    }
  }
  block.counts.barriers += arrivals.warps;
  block.shared.synchronize_block();
}

}  // namespace

bool arrive_at_collective(Warp& warp, const Instruction& instruction, Mask lanes) {
  const uint32_t* members = warp.source<uint32_t>(instruction.last_operand());
  Mask named = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) named |= members[lane] & lane_bits[lane];
  if (const Mask strays = lanes & ~named; strays != 0) {
    raise_fault(cudaErrorIllegalInstruction, first_lane(strays),
                {"a lane is not in its own mask, ", hex(members[first_lane(strays)])});
  }
  Warp::blend(warp.members.data(), members, lanes);

  const Operand value = instruction.operands[instruction.result_count];
  Lanes<uint64_t> offered;
  if (instruction.source_type.is_predicate()) {
    const uint64_t votes = warp.predicate(value);
    for (uint64_t lane = 0; lane < warp_size; ++lane) offered[lane] = (votes >> lane) & 1U;
  } else {
    offered = warp.read_bits(value);
  }
  Warp::blend(warp.offered.data(), offered.data(), lanes);
  if (warp.frame->undefined.empty()) warp.offered_undefined &= ~lanes;
  return complete_lanes(warp, lanes) == lanes;
}

void complete_collectives(Warp& warp) {
  const auto waits = [](const Path& path) { return path.state == Path::State::at_collective; };
  // Decide for every path before any moves on.
  Mask complete = 0;
  for (const Path& path : warp.paths) {
    if (!waits(path)) continue;
    Mask same_kind = 0;
    for (const Path& other : warp.paths) {
      if (waits(other) && other.instruction().run == path.instruction().run) {
        same_kind |= other.lanes;
      }
    }
    complete |= complete_lanes(warp, same_kind);
  }
  for (size_t i = 0, count = warp.paths.size(); i < count; ++i) {
    Path path = warp.paths[i];
    if ((path.lanes & complete) == 0) continue;
    warp.use_frame(*path.frame);
    warp.current = &path.instruction();
    warp.current->run(warp, *warp.current, path.lanes & complete);
    warp.paths[i] = {.frame = path.frame, .pc = path.pc + 1, .lanes = path.lanes & complete};
    path.lanes &= ~complete;
    if (path.lanes != 0) warp.paths.push_back(path);
  }
}

bool complete_barriers(Block& block) {
  AllArrivals barriers{};
  unsigned alive = 0;
  for (Warp& warp : block.warps) {
    alive += static_cast<unsigned>(std::popcount(warp.alive));
    block.running_warp = warp.index;
    for (const Path& path : warp.paths) {
      if (path.state == Path::State::at_barrier) count_arrival(warp, path, barriers);
    }
  }
  bool released = false;
  for (unsigned number = 0; number < barriers_per_block; ++number) {
    const Arrivals& arrivals = barriers[number];
    if (arrivals.first == nullptr) continue;
    if (arrivals.threads == alive || arrivals.threads == arrivals.expected) {
      release_barrier(block, number, arrivals);
      released = true;
    }
  }
  return released;
}

void report_deadlock(Warp& warp) {
  const auto stuck = std::ranges::find(warp.paths, Path::State::at_collective, &Path::state);
  const Path& path = stuck != warp.paths.end() ? *stuck : warp.paths.front();
  const unsigned lane = first_lane(path.lanes);
  warp.current = &path.instruction();
  if (path.state == Path::State::at_barrier) {
    raise_fault(cudaErrorLaunchFailure, lane, {"missed barrier: other threads never come"});
  }
  raise_fault(cudaErrorLaunchFailure, lane,
              {"missed shuffle, vote or warp barrier: some lanes of the mask ",
               hex(warp.members[lane]), " never come with that mask"});
}

}  // namespace gnomon_sim
