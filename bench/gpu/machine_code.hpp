// What the sm_90 machine code of a simulated launch would leave room for on an H100 or H200.
#pragma once

#include <gnomon_sim/sim.hpp>

namespace bench {

struct Occupancy {
  int registers;
  int spilled_bytes;
  /// Those that fit on one multiprocessor.
  int warps;
};

/// Throws unless the kernel is among those that the build gave to ptxas.
Occupancy occupancy_of(const gnomon_sim::LaunchRecord& launch);

}  // namespace bench
