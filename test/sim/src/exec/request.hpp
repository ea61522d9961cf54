#pragma once

#include "exec/warp.hpp"
#include "memory/traffic.hpp"

namespace gnomon_sim {

enum class Action : uint8_t { load, store, atomic };

/// Where one warp's access lands. Making one checks bounds and alignment, and counts the traffic.
struct Request {
  Request(Warp& warp, const Instruction& instruction, Mask lanes, Action action);

  unsigned bytes;
  Addresses addresses;  ///< Within each lane's own state space.
  Lanes<uint8_t*> data;
  Lanes<uint8_t*> written;  ///< Set for the `tracked` lanes.
  Mask tracked = 0;         ///< The lanes in device memory.
  Mask shared = 0;

 private:
  void locate_global(const Warp& warp, Mask lanes, Action action);
  void locate_shared(const Warp& warp, Mask lanes, Action action);
  void locate_local(Warp& warp, Mask lanes, Action action);
  void locate_parameters(const Warp& warp, Mask lanes, Action action);
  void point(Lanes<uint8_t*>& pointers, Mask lanes, uint64_t displacement) const;
  Mask take_window(uint64_t window, Mask lanes);
  void check_alignment(Mask lanes, Action action) const;
  [[noreturn]] void report(unsigned lane, Action action, const char* problem) const;
};

/// One byte at a generic address, for the system calls.
uint8_t read_generic_byte(Warp& warp, unsigned lane, uint64_t address);

}  // namespace gnomon_sim
