#pragma once

#include "exec/warp.hpp"

namespace gnomon_sim {

/// Runs a warp until every lane has exited, waits for others, or has yielded from a polling loop.
/// Returns whether any lane yielded.
bool run_warp(Warp& warp);

}  // namespace gnomon_sim
