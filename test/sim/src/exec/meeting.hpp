// Where threads wait for each other: warp collectives and block barriers.
#pragma once

#include "exec/warp.hpp"

namespace gnomon_sim {

/// A barrier's operands are its result, number, thread count (0 for all) and predicate.
/// Its `mode` is one of these.
enum class BarrierResult : uint8_t { none, count, all, any };

/// Notes what `lanes` bring to a collective. Returns whether they need nobody else.
bool arrive_at_collective(Warp& warp, const Instruction& instruction, Mask lanes);

/// Runs the collectives that all their lanes have now reached.
void complete_collectives(Warp& warp);

/// Releases the barriers that all their threads have reached. Returns whether there was one.
bool complete_barriers(Block& block);

/// Throws the Fault for a warp that waits although no thread can run.
[[noreturn]] void report_deadlock(Warp& warp);

}  // namespace gnomon_sim
