// The ready lanes in the deepest call and at the lowest program counter run first. With the blocks
// in the order that the decoder gives them, that makes divergent lanes meet again.
#include "exec/warp_scheduler.hpp"

#include <algorithm>
#include <limits>

#include "exec/calls.hpp"
#include "exec/meeting.hpp"
#include "exec/undefined.hpp"

namespace gnomon_sim {
namespace {

using State = Path::State;

constexpr unsigned polling_rounds_per_turn = 64;

bool runs_before(const Path& a, const Path& b) {
  return a.frame->depth != b.frame->depth ? a.frame->depth > b.frame->depth : a.pc < b.pc;
}

/// Takes the next path off the list, merged with all others at its place. `stop` becomes the place
/// of the next ready path in the same frame. The result has no lanes if nothing is ready.
Path take_next(Warp& warp, uint32_t& stop) {
  Path next;
  for (const Path& path : warp.paths) {
    if (path.state == State::ready && (next.lanes == 0 || runs_before(path, next))) next = path;
  }
  stop = std::numeric_limits<uint32_t>::max();
  size_t kept = 0;
  for (const Path& path : warp.paths) {
    const bool is_beside = path.state == State::ready && path.frame == next.frame;
    if (is_beside && path.pc == next.pc) {
      next.lanes |= path.lanes;
      continue;
    }
    if (is_beside) stop = std::min(stop, path.pc);
    warp.paths[kept++] = path;
  }
  warp.paths.resize(kept);
  return next;
}

bool must_yield(Warp& warp) {
  if (!warp.has_polled) return false;
  warp.has_polled = false;
  warp.block->has_polled = true;
  return ++warp.polling_rounds % polling_rounds_per_turn == 0;
}

void branch_by_table(Warp& warp, const Path& path) {
  const Instruction& instruction = path.instruction();
  const std::vector<uint32_t>& table = path.frame->function->tables[instruction.target];
  const Operand selector = instruction.operands[0];
  forbid_undefined(warp, undefined_lanes(warp, selector) & path.lanes, "decides a branch");
  for (const unsigned lane : LanesOf{path.lanes}) {
    const uint32_t index = warp.source<uint32_t>(selector)[lane];
    if (index >= table.size()) raise_fault(cudaErrorInvalidPc, lane, {"branch beyond its table"});
    warp.paths.push_back({.frame = path.frame, .pc = table[index], .lanes = lane_bit(lane)});
  }
}

/// Carries out a control instruction that ends the path's turn.
void transfer(Warp& warp, Path path) {
  const Instruction& instruction = path.instruction();
  switch (instruction.control) {
    case Control::none:
    case Control::branch:
    case Control::repeat:
      path.pc = instruction.target;
      if (instruction.control == Control::repeat) path.state = State::yielded;
      warp.paths.push_back(path);
      break;
    case Control::branch_table:
      branch_by_table(warp, path);
      break;
    case Control::call:
      call_function(warp, path);
      break;
    case Control::leave:
      leave_function(warp, path);
      break;
    case Control::exit:
      exit_threads(warp, path);
      complete_collectives(warp);
      break;
    case Control::barrier:
      path.state = State::at_barrier;
      warp.paths.push_back(path);
      break;
    case Control::collective:
      path.state = State::at_collective;
      warp.paths.push_back(path);
      complete_collectives(warp);
      break;
  }
}

void run_path(Warp& warp, const Path& path, uint32_t stop) {
  Frame& frame = *path.frame;
  warp.use_frame(frame);
  const Instruction* const code = frame.function->code.data();
  const Mask lanes = path.lanes;
  uint64_t& executed = warp.block->counts.warp_instructions;
  uint32_t pc = path.pc;
  while (pc < stop) {
    const Instruction& instruction = code[pc];
    const Control control = instruction.control;
    warp.current = &instruction;
    executed += instruction.is_counted ? 1 : 0;
    warp.is_loading &= control == Control::none || control == Control::branch;
    if (!frame.undefined.empty()) track_undefined(warp, instruction, lanes);
    const Mask active = lanes & warp.predicate(instruction.guard);
    if (active == 0) {
      ++pc;
    } else if (control == Control::none || (control == Control::collective &&
                                            arrive_at_collective(warp, instruction, active))) {
      instruction.run(warp, instruction, active);
      ++pc;
    } else if ((control == Control::branch && active == lanes) ||
               (control == Control::repeat && !must_yield(warp))) {
      pc = instruction.target;
    } else {
      if (active != lanes) {
        warp.paths.push_back({.frame = &frame, .pc = pc + 1, .lanes = lanes & ~active});
      }
      transfer(warp, {.frame = &frame, .pc = pc, .lanes = active});
      return;
    }
  }
  warp.paths.push_back({.frame = &frame, .pc = pc, .lanes = lanes});
}

}  // namespace

bool run_warp(Warp& warp) {
  if (!warp.has_started) start_warp(warp);
  uint32_t stop = 0;
  for (Path path = take_next(warp, stop); path.lanes != 0; path = take_next(warp, stop)) {
    run_path(warp, path, stop);
  }
  warp.block->has_polled |= warp.has_polled;
  bool has_yielded = false;
  for (Path& path : warp.paths) {
    if (path.state != State::yielded) continue;
    path.state = State::ready;
    has_yielded = true;
  }
  return has_yielded;
}

}  // namespace gnomon_sim
