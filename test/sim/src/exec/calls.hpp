// Frames: entering the kernel, calls and returns. Arguments travel through local memory.
#pragma once

#include "exec/warp.hpp"

namespace gnomon_sim {

void start_warp(Warp& warp);

/// Each takes a path that is off the warp's list, and puts back what goes on.
void call_function(Warp& warp, const Path& path);
void leave_function(Warp& warp, const Path& path);
void exit_threads(Warp& warp, const Path& path);

}  // namespace gnomon_sim
