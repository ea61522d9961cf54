#include "exec/request.hpp"

#include <utility>

#include "base/fault.hpp"
#include "memory/address_space.hpp"

namespace gnomon_sim {
namespace {

const char* name_of(Action action) {
  constexpr std::array names{"read", "write", "atomic"};
  return names[static_cast<size_t>(action)];
}

bool holds(Extent extent, uint64_t address, unsigned bytes) {
  return bytes <= extent.size && address - extent.offset <= extent.size - bytes;
}

Extent shared_variable_at(const Block& block, uint64_t address) {
  for (const Extent variable : block.program->shared_variables) {
    if (holds(variable, address, 1)) return variable;
  }
  return {.offset = SharedMemory::dynamic_start, .size = block.dynamic_shared_bytes};
}

Mask lanes_within(const Addresses& addresses, uint64_t start, uint64_t last_offset) {
  Mask inside = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane)
    inside |= lane_bit_if(addresses[lane] - start <= last_offset, lane);
  return inside;
}

void count_global(Counts& counts, unsigned sectors, Action action) {
  if (action == Action::load) ++counts.load_requests;
  if (action == Action::store) ++counts.store_requests;
  if (action != Action::store) counts.sectors_read += sectors;
  if (action != Action::load) counts.sectors_written += sectors;
}

}  // namespace

Request::Request(Warp& warp, const Instruction& instruction, Mask lanes, Action action)
    : bytes(instruction.access_bytes()), addresses(warp.read_bits(instruction.last_operand())) {
  const bool wraps = !instruction.last_operand().is_wide || instruction.space == Space::shared;
  const uint64_t kept = low_bits(wraps ? 32 : 64);
  const uint64_t offset = instruction.offset;
  for (uint64_t& address : addresses) address = (address + offset) & kept;
  check_alignment(lanes, action);

  const auto lanes_in = [&](Space space, uint64_t window) -> Mask {
    if (instruction.space == Space::generic) return take_window(window, lanes);
    return instruction.space == space ? lanes : 0;
  };
  shared = lanes_in(Space::shared, shared_window);
  const Mask local = lanes_in(Space::local, local_window);
  const Mask parameter = lanes_in(Space::parameter, parameter_window);
  const Mask global = lanes & ~(shared | local | parameter);

  if (shared != 0) locate_shared(warp, shared, action);
  if (local != 0) locate_local(warp, local, action);
  if (parameter != 0) locate_parameters(warp, parameter, action);
  if (global != 0) locate_global(warp, global, action);
  if (global != 0 && instruction.space != Space::constant) {
    count_global(warp.block->counts, count_sectors(addresses, global), action);
    const bool begins_batch = action == Action::load && !std::exchange(warp.is_loading, true);
    if (begins_batch && warp.async_copies.empty()) ++warp.block->counts.load_batches;
  }
  if (action != Action::load) warp.is_loading = false;
}

Mask Request::take_window(uint64_t window, Mask lanes) {
  Mask inside = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const bool is_inside = addresses[lane] - window < window_size;
    addresses[lane] -= is_inside ? window : 0;
    inside |= lane_bit_if(is_inside, lane);
  }
  return inside & lanes;
}

void Request::point(Lanes<uint8_t*>& pointers, Mask lanes, uint64_t displacement) const {
  if (lanes == all_lanes) {
    Addresses moved = addresses;
    for (uint64_t& address : moved) address += displacement;
    pointers = std::bit_cast<Lanes<uint8_t*>>(moved);
    return;
  }
  for (const unsigned lane : LanesOf{lanes})
    pointers[lane] = static_cast<uint8_t*>(pointer_to(addresses[lane] + displacement));
}

void Request::check_alignment(Mask lanes, Action action) const {
  uint64_t any_bits = 0;
  for (const uint64_t address : addresses) any_bits |= address;
  if ((any_bits & (bytes - 1)) == 0) return;
  for (const unsigned lane : LanesOf{lanes}) {
    if ((addresses[lane] & (bytes - 1)) == 0) continue;
    raise_fault(cudaErrorMisalignedAddress, lane,
                {"misaligned address: ", name_of(action), " of ", bytes, " bytes at ",
                 hex(addresses[lane])});
  }
}

void Request::report(unsigned lane, Action action, const char* problem) const {
  raise_fault(cudaErrorIllegalAddress, lane,
              {problem, ": ", name_of(action), " of ", bytes, " bytes at ", hex(addresses[lane])});
}

void Request::locate_global(const Warp& warp, Mask lanes, Action action) {
  // Nearly always the first lane's allocation serves them all.
  while (lanes != 0) {
    const unsigned leader = first_lane(lanes);
    const Allocation& allocation =
        checked_allocation(addresses[leader], bytes, warp.block->device, name_of(action), leader);
    if (allocation.kind == MemoryKind::constant && action != Action::load) {
      report(leader, action, "constant memory is read-only");
    }
    const Mask inside =
        lanes & lanes_within(addresses, allocation.address, allocation.size - bytes);
    point(data, inside, address_of(allocation.data) - allocation.address);
    if (allocation.written != nullptr) {
      point(written, inside, address_of(allocation.written) - allocation.address);
      tracked |= inside;
    }
    lanes &= ~inside;
  }
}

void Request::locate_shared(const Warp& warp, Mask lanes, Action action) {
  Block& block = *warp.block;
  for (Mask rest = lanes; rest != 0;) {
    const unsigned leader = first_lane(rest);
    const Extent variable = shared_variable_at(block, addresses[leader]);
    if (!holds(variable, addresses[leader], bytes))
      report(leader, action, "out of bounds in shared memory");
    rest &= ~lanes_within(addresses, variable.offset, variable.size - bytes);
  }
  point(data, lanes, address_of(block.shared.data()));
  ++block.counts.shared_requests;
  block.counts.bank_conflicts += count_bank_conflicts(addresses, lanes, bytes);
}

void Request::locate_local(Warp& warp, Mask lanes, Action action) {
  const Extent stack{.offset = 0, .size = warp.frame->local_end()};
  for (const unsigned lane : LanesOf{lanes}) {
    if (!holds(stack, addresses[lane], bytes))
      report(lane, action, "out of bounds in local memory");
    data[lane] = warp.local_memory[lane].data() + addresses[lane];
  }
  ++warp.block->counts.local_requests;
}

void Request::locate_parameters(const Warp& warp, Mask lanes, Action action) {
  std::vector<uint8_t>& arguments = warp.block->arguments;
  const Extent all{.offset = 0, .size = static_cast<uint32_t>(arguments.size())};
  if (action != Action::load) report(first_lane(lanes), action, "kernel arguments are read-only");
  for (const unsigned lane : LanesOf{lanes}) {
    if (!holds(all, addresses[lane], bytes)) {
      report(lane, action, "out of bounds in the kernel's arguments");
    }
    data[lane] = arguments.data() + addresses[lane];
  }
}

uint8_t read_generic_byte(Warp& warp, unsigned lane, uint64_t address) {
  warp.destination<uint64_t>(discarded)[lane] = address;
  Instruction probe;
  probe.type.bits = 8;
  probe.operands[probe.operand_count++] = discarded;
  const Counts before = warp.block->counts;
  const Request request(warp, probe, lane_bit(lane), Action::load);
  warp.block->counts = before;
  return *request.data[lane];
}

}  // namespace gnomon_sim
