#include "exec/undefined.hpp"

namespace gnomon_sim {
namespace {

Mask undefined_result(const Warp& warp, const Instruction& instruction) {
  const auto& operands = instruction.operands;
  if (instruction.flow == Flow::selected) {
    const Mask first = warp.predicate(operands[3]);
    return (undefined_lanes(warp, operands[1]) & first) |
           (undefined_lanes(warp, operands[2]) & ~first) | undefined_lanes(warp, operands[3]);
  }
  Mask in_any = 0;
  Mask in_all = all_lanes;
  for (unsigned i = instruction.result_count; i < instruction.operand_count; ++i) {
    if (operands[i].bank == Bank::constants) continue;
    in_any |= undefined_lanes(warp, operands[i]);
    in_all &= undefined_lanes(warp, operands[i]);
  }
  if (instruction.flow == Flow::all_sources) return in_any & in_all;
  return instruction.flow == Flow::any_source ? in_any : 0;
}

}  // namespace

void mark_undefined(Warp& warp, Operand result, Mask lanes) {
  if (lanes == 0) return;
  Frame& frame = *warp.frame;
  frame.undefined.resize(frame.function->frame_slots);
  frame.undefined[result.offset / slot_bytes] |= lanes;
}

void note_undefined_origin(Warp& warp, std::string_view cause) {
  warp.frame->undefined_origin.assign(cause).append(" by `").append(warp.current->text) += '`';
}

void forbid_undefined(const Warp& warp, Mask lanes, const char* use) {
  if (lanes == 0) return;
  raise_fault(cudaErrorLaunchFailure, first_lane(lanes),
              {"undefined value ", use, "; the latest such value came from a ",
               warp.frame->undefined_origin});
}

void track_undefined(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mask unsure = undefined_lanes(warp, instruction.guard) & lanes;
  const Mask active = warp.predicate(instruction.guard) & lanes;
  if (instruction.control != Control::none || instruction.flow == Flow::memory) {
    forbid_undefined(warp, unsure, "decides a branch");
  }
  if (instruction.flow == Flow::memory) {
    forbid_undefined(warp, undefined_lanes(warp, instruction.last_operand()) & active,
                     "used as an address");
  }
  if (instruction.flow == Flow::exchanged) {
    // The result may be the same register, so take the source's state first.
    const Mask offered = undefined_lanes(warp, instruction.operands[instruction.result_count]);
    warp.offered_undefined = (warp.offered_undefined & ~active) | (offered & active);
  }
  const Mask result = (undefined_result(warp, instruction) & active) | unsure;
  for (unsigned i = 0; i < instruction.result_count; ++i) {
    Mask& state = warp.frame->undefined[instruction.operands[i].offset / slot_bytes];
    state = (state & ~active) | result;
  }
}

}  // namespace gnomon_sim
