// Follows values that came from memory never written, or from a lane outside a shuffle.
// Compilers load such values on speculation and copy them as padding, so only a use is a fault.
#pragma once

#include "base/fault.hpp"
#include "exec/warp.hpp"

namespace gnomon_sim {

inline Mask undefined_lanes(const Warp& warp, Operand operand) {
  const std::vector<Mask>& undefined = warp.frame->undefined;
  return operand.bank != Bank::frame || undefined.empty() ? 0
                                                          : undefined[operand.offset / slot_bytes];
}

/// Adds `lanes` to those whose `result` is undefined.
void mark_undefined(Warp& warp, Operand result, Mask lanes);

/// Remembers the current instruction as the latest source of undefined values.
void note_undefined_origin(Warp& warp, std::string_view cause);

/// Checks and propagates for the current instruction, before it runs. `lanes` ignores its guard.
void track_undefined(Warp& warp, const Instruction& instruction, Mask lanes);

/// Throws a Fault unless `lanes` is empty.
void forbid_undefined(const Warp& warp, Mask lanes, const char* use);

}  // namespace gnomon_sim
