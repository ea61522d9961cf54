#include "exec/calls.hpp"

#include <algorithm>

#include "base/fault.hpp"
#include "memory/address_space.hpp"

namespace gnomon_sim {
namespace {

constexpr uint32_t deepest_call = 1024;

Frame& new_frame(Warp& warp, const Function& function, Frame* caller, uint32_t call_pc) {
  auto& spare = warp.block->spare_frames;
  if (spare.empty()) spare.push_back(std::make_unique<Frame>());
  Frame& frame = *warp.frames.emplace_back(std::move(spare.back()));
  spare.pop_back();
  frame.function = &function;
  frame.caller = caller;
  frame.call_pc = call_pc;
  frame.depth = caller == nullptr ? 0 : caller->depth + 1;
  frame.local_start = caller == nullptr ? 0 : caller->local_end();
  frame.lanes = 0;
  frame.undefined.clear();
  if (frame.registers.size() < function.frame_slots) frame.registers.resize(function.frame_slots);
  return frame;
}

void enter(Warp& warp, Frame& frame, Mask lanes) {
  frame.lanes |= lanes;
  warp.paths.push_back({.frame = &frame, .pc = 0, .lanes = lanes});
  if (frame.function->local_bytes == 0) return;
  warp.use_frame(frame);
  for (const unsigned lane : LanesOf{lanes}) {
    warp.destination<uint64_t>(local_base)[lane] = frame.local_start;
    std::vector<uint8_t>& stack = warp.local_memory[lane];
    if (stack.size() < frame.local_end()) stack.resize(frame.local_end());
    std::memset(stack.data() + frame.local_start, poison_byte, frame.function->local_bytes);
  }
}

void depart(Warp& warp, Frame& frame, Mask lanes) {
  frame.lanes &= ~lanes;
  if (frame.lanes != 0) return;
  const auto owner = std::ranges::find(warp.frames, &frame, &std::unique_ptr<Frame>::get);
  warp.block->spare_frames.push_back(std::move(*owner));
  warp.frames.erase(owner);
}

struct Variables {
  const Frame* frame;
  const std::vector<Extent>* extents;
};

void pass(Warp& warp, Mask lanes, Variables from, Variables to) {
  for (size_t i = 0; i < std::min(from.extents->size(), to.extents->size()); ++i) {
    const Extent source = (*from.extents)[i];
    const Extent destination = (*to.extents)[i];
    for (const unsigned lane : LanesOf{lanes}) {
      uint8_t* stack = warp.local_memory[lane].data();
      std::memcpy(stack + to.frame->local_start + destination.offset,
                  stack + from.frame->local_start + source.offset,
                  std::min(source.size, destination.size));
    }
  }
}

const Function& function_at(const Program& program, uint64_t address, unsigned lane) {
  const uint64_t number = address - function_window;
  if (number >= program.functions.size() || program.functions[number] == nullptr) {
    raise_fault(cudaErrorInvalidPc, lane, {"call to ", hex(address), ", which is no function"});
  }
  return *program.functions[number];
}

void call_one(Warp& warp, const Path& path, const Function& callee, Mask lanes) {
  if (path.frame->depth == deepest_call) {
    raise_fault(cudaErrorHardwareStackError, first_lane(lanes), {"stack overflow"});
  }
  const auto open = std::ranges::find_if(warp.frames, [&](const auto& frame) {
    return frame->caller == path.frame && frame->call_pc == path.pc && frame->function == &callee;
  });
  Frame& frame = open != warp.frames.end() ? **open : new_frame(warp, callee, path.frame, path.pc);
  enter(warp, frame, lanes);
  const CallSite& site = path.frame->function->calls[path.instruction().target];
  pass(warp, lanes, {.frame = path.frame, .extents = &site.arguments},
       {.frame = &frame, .extents = &callee.parameters});
}

}  // namespace

void start_warp(Warp& warp) {
  warp.has_started = true;
  warp.is_loading = false;
  warp.async_copies.clear();
  enter(warp, new_frame(warp, warp.block->program->kernel, nullptr, 0), warp.alive);
}

void call_function(Warp& warp, const Path& path) {
  const Instruction& instruction = path.instruction();
  if (const Function* callee = path.frame->function->calls[instruction.target].callee) {
    call_one(warp, path, *callee, path.lanes);
    return;
  }
  const Lanes<uint64_t> addresses = warp.read_bits(instruction.operands[0]);
  for (const unsigned lane : LanesOf{path.lanes}) {
    call_one(warp, path, function_at(*warp.block->program, addresses[lane], lane), lane_bit(lane));
  }
}

void leave_function(Warp& warp, const Path& path) {
  Frame& frame = *path.frame;
  const Function& caller = *frame.caller->function;
  const CallSite& site = caller.calls[caller.code[frame.call_pc].target];
  pass(warp, path.lanes, {.frame = &frame, .extents = &frame.function->results},
       {.frame = frame.caller, .extents = &site.results});
  warp.paths.push_back({.frame = frame.caller, .pc = frame.call_pc + 1, .lanes = path.lanes});
  depart(warp, frame, path.lanes);
}

void exit_threads(Warp& warp, const Path& path) {
  warp.alive &= ~path.lanes;
  for (Frame* frame = path.frame; frame != nullptr; frame = frame->caller) {
    depart(warp, *frame, path.lanes);
  }
}

}  // namespace gnomon_sim
