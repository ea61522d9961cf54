// The handlers of loads, stores and atomics.
#pragma once

#include "exec/program.hpp"

namespace gnomon_sim {

/// The `mode` of an atomic whose new value does not depend on the old.
constexpr uint8_t atomic_overwrites = 1;

Handler load_handler(Type type);
Handler store_handler(Type type);

/// A load from the kernel's arguments at `Instruction::offset`, which the decoder has checked.
void load_argument(Warp& warp, const Instruction& instruction, Mask lanes);

void run_atomic(Warp& warp, const Instruction& instruction, Mask lanes);

/// `cp.async`. The first operand plus `Instruction::target` is the address in shared memory, which
/// counts as never written until the thread waits.
void start_async_copy(Warp& warp, const Instruction& instruction, Mask lanes);
void finish_async_copies(Warp& warp, const Instruction& instruction, Mask lanes);

}  // namespace gnomon_sim
