// Branches, calls, block barriers, and the instructions that only order or delay.
#include "base/fault.hpp"
#include "decode/function_decoder.hpp"
#include "decode/instruction_decoder.hpp"
#include "exec/meeting.hpp"
#include "exec/system_calls.hpp"

namespace gnomon_sim {
namespace {

void trap(Warp& /*warp*/, const Instruction& /*instruction*/, Mask lanes) {
  raise_fault(cudaErrorLaunchFailure, first_lane(lanes), {"trap"});
}

/// Every store is visible at once here, so a fence or a sleep only hints at a polling loop.
void note_polling(Warp& warp, const Instruction& /*instruction*/, Mask /*lanes*/) {
  warp.has_polled = true;
}

void do_nothing(Warp& /*warp*/, const Instruction& /*instruction*/, Mask /*lanes*/) {}

std::vector<Extent> extents_of(const InstructionDecoder& in, const Argument& list) {
  std::vector<Extent> extents;
  for (const Term& term : list.terms) {
    require(term.kind == Term::Kind::variable && in.function().is_in_local_memory(term.value));
    extents.push_back(in.function().extent_of(term.value));
  }
  return extents;
}

void decode_call(InstructionDecoder& in) {
  CallSite site;
  size_t next = 0;
  if (in.argument(0).form == Argument::Form::list)
    site.results = extents_of(in, in.argument(next++));
  const Term& callee = in.term(next++);
  if (next < in.argument_count()) site.arguments = extents_of(in, in.argument(next));

  Instruction& out = in.out();
  out.control = Control::call;
  if (callee.kind == Term::Kind::reg) {
    in.add_source(callee, b64_type);
    in.function().linker().decode_all_functions();
  } else {
    site.callee = in.function().linker().function_named(callee.name);
    if (site.callee == nullptr) {
      out.control = Control::none;
      out.run = system_call_named(callee.name);
      require(out.run != nullptr);
    }
  }
  std::vector<CallSite>& calls = in.function().function().calls;
  out.target = static_cast<uint32_t>(calls.size());
  calls.push_back(std::move(site));
}

void decode_barrier(InstructionDecoder& in) {
  Instruction& out = in.out();
  out.control = Control::barrier;
  out.flow = Flow::none;
  out.is_aligned = in.take("aligned") || in.is("bar");
  in.take("cta");
  const bool reduces = in.take_required({"sync", "red"}) == 1;
  size_t next = 0;
  if (reduces) {
    out.mode = static_cast<uint8_t>(1 + in.take_required({"popc", "and", "or"}));
    in.add_result(in.term(next++), in.type());
  } else {
    in.add_discarded_result();
  }
  in.add_source(in.term(next++), b32_type);
  if (in.argument_count() - next > (reduces ? 1U : 0U)) {
    in.add_source(in.term(next++), b32_type);
  } else {
    in.add_constant(0, b32_type);
  }
  if (reduces) in.add_source(in.term(next), predicate_type);
}

}  // namespace

bool decode_control(InstructionDecoder& in) {
  Instruction& out = in.out();
  if (in.is("bra")) {
    require(in.term(0).kind == Term::Kind::label);
    out.control = Control::branch;
  } else if (in.is("brx")) {
    require(in.take("idx"));
    in.add_source(in.term(0), b32_type);
    out.control = Control::branch_table;
  } else if (in.is("call")) {
    decode_call(in);
  } else if (in.is("ret") || in.is("exit")) {
    out.control =
        in.is("exit") || in.function().syntax().is_kernel ? Control::exit : Control::leave;
  } else if (in.is("bar") || in.is("barrier")) {
    decode_barrier(in);
  } else if (in.is("trap")) {
    out.run = trap;
  } else if (in.is("membar") || in.is("fence") || in.is("nanosleep")) {
    in.take_one_of({"sc", "acq_rel", "acquire", "release"});
    in.take_one_of({"cta", "gl", "gpu", "sys"});
    out.run = note_polling;
  } else if (in.is("griddepcontrol")) {
    // A launch starts only when the one before it on the stream has finished.
    in.take_required({"wait", "launch_dependents"});
    out.run = do_nothing;
  } else if (in.is("prefetch")) {
    in.take_space();
    in.take_required({"L1", "L2", "L2::evict_last", "L2::evict_normal"});
    out.run = do_nothing;
  } else {
    return false;
  }
  in.take("uni");
  return true;
}

}  // namespace gnomon_sim
