#include "exec/memory_access.hpp"

#include <algorithm>

#include "exec/request.hpp"
#include "exec/undefined.hpp"
#include "memory/address_space.hpp"

namespace gnomon_sim {
namespace {

constexpr uint64_t eight_flags = 0x0101010101010101;

/// Calls `body` with the size as a constant, so that its copies and compares are single moves.
template <class Body>
void with_size(unsigned bytes, Body body) {
  switch (bytes) {
    case 1:
      return body(std::integral_constant<size_t, 1>{});
    case 2:
      return body(std::integral_constant<size_t, 2>{});
    case 4:
      return body(std::integral_constant<size_t, 4>{});
    case 8:
      return body(std::integral_constant<size_t, 8>{});
    case 16:
      return body(std::integral_constant<size_t, 16>{});
    default:
      return body(std::integral_constant<size_t, 32>{});
  }
}

SharedMemory::Access shared_access(const Warp& warp, const Request& request, Mask lanes) {
  return {.warp = warp.index,
          .lanes = lanes,
          .addresses = &request.addresses,
          .bytes = request.bytes,
          .is_strong = warp.current->is_strong};
}

uint32_t written_bits(const uint8_t* flags, uint64_t bytes) {
  uint32_t bits = 0;
  for (unsigned byte = 0; byte < bytes; ++byte) bits |= uint32_t{flags[byte]} << byte;
  return bits;
}

/// A bit for each byte of a lane's access that holds a value.
uint32_t written_bytes(const Warp& warp, const Request& request, unsigned lane) {
  return has_lane(request.shared, lane)
             ? warp.block->shared.written_bytes(request.addresses[lane], request.bytes)
             : written_bits(request.written[lane], request.bytes);
}

/// Records the reads of shared memory. Returns the lanes that read any byte never written.
Mask incomplete_lanes(const Warp& warp, const Request& request) {
  static constexpr std::array all_written{eight_flags, eight_flags, eight_flags, eight_flags};
  Mask incomplete = 0;
  with_size(request.bytes, [&](auto bytes) {
    for (const unsigned lane : LanesOf{request.tracked}) {
      if (std::memcmp(request.written[lane], all_written.data(), bytes) != 0) {
        incomplete |= lane_bit(lane);
      }
    }
  });
  if (request.shared == 0) return incomplete;
  return incomplete | warp.block->shared.read(shared_access(warp, request, request.shared));
}

[[noreturn]] void report_never_written(const Request& request, unsigned lane) {
  raise_fault(cudaErrorLaunchFailure, lane,
              {"read of memory never written: ", request.bytes, " bytes at ",
               hex(request.addresses[lane])});
}

bool may_be_padding(const Instruction& instruction, const Request& request, unsigned lane) {
  const uint8_t* nearby = request.written[lane] - (request.addresses[lane] % padding_reach);
  return instruction.has_neighbour && written_bits(nearby, padding_reach) != 0;
}

/// Points each of `lanes` at a poisoned copy, and marks the elements that hold no value at all.
void replace_incomplete(Warp& warp, Request& request, Mask lanes, LaneValues& copies) {
  const Instruction& instruction = *warp.current;
  const unsigned element_bytes = instruction.type.bytes();
  for (const unsigned lane : LanesOf{lanes}) {
    const bool is_shared = has_lane(request.shared, lane);
    const uint32_t written = written_bytes(warp, request, lane);
    if (written == 0 && !is_shared && !may_be_padding(instruction, request, lane)) {
      report_never_written(request, lane);
    }
    for (unsigned byte = 0; byte < request.bytes; ++byte) {
      copies[lane][byte] = ((written >> byte) & 1U) != 0 ? request.data[lane][byte] : poison_byte;
    }
    request.data[lane] = copies[lane].data();
    for (unsigned element = 0; element < instruction.elements; ++element) {
      if (((written >> (element * element_bytes)) & low_bits(element_bytes)) == 0) {
        mark_undefined(warp, instruction.operands[element], lane_bit(lane));
      }
    }
  }
  note_undefined_origin(warp, (lanes & request.shared) != 0 ? "read of shared memory never written"
                                                            : "read of memory never written");
}

template <class T, class Register>
void gather(Register* __restrict result, const Request& request, size_t offset, Mask lanes) {
  for (const unsigned lane : LanesOf{lanes}) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): a signed load extends its sign.
    result[lane] = static_cast<Register>(load_as<T>(request.data[lane] + offset));
  }
}

template <class T>
void load(Warp& warp, const Instruction& instruction, Mask lanes) {
  Request request(warp, instruction, lanes, Action::load);
  LaneValues copies;
  if (const Mask incomplete = incomplete_lanes(warp, request); incomplete != 0) {
    replace_incomplete(warp, request, incomplete, copies);
  }
  for (size_t element = 0; element < instruction.elements; ++element) {
    const Operand result = instruction.operands[element];
    if (result.is_wide) {
      gather<T>(warp.destination<uint64_t>(result), request, element * sizeof(T), lanes);
    } else {
      gather<T>(warp.destination<uint32_t>(result), request, element * sizeof(T), lanes);
    }
  }
  warp.has_polled |= instruction.is_strong;
}

/// A bit for each byte that `lane` stores from a defined register.
uint32_t defined_bytes(const Warp& warp, const Instruction& instruction, unsigned lane) {
  const unsigned element_bytes = instruction.type.bytes();
  uint64_t defined = 0;
  for (unsigned element = 0; element < instruction.elements; ++element) {
    if (has_lane(undefined_lanes(warp, instruction.operands[element]), lane)) continue;
    defined |= low_bits(element_bytes) << (element * element_bytes);
  }
  return static_cast<uint32_t>(defined);
}

/// Undefined elements leave their bytes as never written, if they can pass for padding.
void mark_partly_written(const Warp& warp, const Request& request, Mask lanes) {
  for (const unsigned lane : LanesOf{lanes}) {
    const uint32_t defined = defined_bytes(warp, *warp.current, lane);
    if (defined == 0 && !warp.current->has_neighbour) {
      forbid_undefined(warp, lane_bit(lane), "stored to global memory");
    }
    for (unsigned byte = 0; byte < request.bytes; ++byte) {
      request.written[lane][byte] = static_cast<uint8_t>((defined >> byte) & 1U);
    }
  }
}

void commit(Warp& warp, const Instruction& instruction, Mask lanes, const LaneValues& values) {
  const Request request(warp, instruction, lanes, Action::store);
  Mask undefined = 0;
  for (unsigned element = 0; element < instruction.elements; ++element) {
    undefined |= undefined_lanes(warp, instruction.operands[element]);
  }
  with_size(request.bytes, [&](auto bytes) {
    for (const unsigned lane : LanesOf{lanes & ~request.shared}) {
      std::memcpy(request.data[lane], values[lane].data(), bytes);
      if (has_lane(request.tracked, lane)) std::memset(request.written[lane], 1, bytes);
    }
  });
  mark_partly_written(warp, request, request.tracked & undefined);
  if (request.shared == 0) return;
  SharedMemory& shared = warp.block->shared;
  shared.write(shared_access(warp, request, request.shared & ~undefined), values);
  for (const unsigned lane : LanesOf{request.shared & undefined}) {
    shared.write(shared_access(warp, request, lane_bit(lane)), values,
                 defined_bytes(warp, instruction, lane));
  }
}

template <class T>
void store(Warp& warp, const Instruction& instruction, Mask lanes) {
  LaneValues values;
  for (size_t element = 0; element < instruction.elements; ++element) {
    const Lanes<uint64_t> bits = warp.read_bits(instruction.operands[element]);
    for (const unsigned lane : LanesOf{lanes}) {
      store_as(values[lane].data() + (element * sizeof(T)), static_cast<T>(bits[lane]));
    }
  }
  commit(warp, instruction, lanes, values);
}

void require_written(const Warp& warp, const Request& request) {
  for (const unsigned lane : LanesOf{request.shared | request.tracked}) {
    if (written_bytes(warp, request, lane) != low_bits(request.bytes))
      report_never_written(request, lane);
  }
}

}  // namespace

Handler load_handler(Type type) {
  if (type.bits == 8) return type.is_signed() ? load<int8_t> : load<uint8_t>;
  if (type.bits == 16) return type.is_signed() ? load<int16_t> : load<uint16_t>;
  if (type.bits == 32) return type.is_signed() ? load<int32_t> : load<uint32_t>;
  return load<uint64_t>;
}

Handler store_handler(Type type) {
  if (type.bits == 8) return store<uint8_t>;
  if (type.bits == 16) return store<uint16_t>;
  return type.bits == 32 ? store<uint32_t> : store<uint64_t>;
}

void load_argument(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Type type = instruction.type;
  const uint8_t* source = warp.block->arguments.data() + instruction.offset;
  for (unsigned element = 0; element < instruction.elements; ++element, source += type.bytes()) {
    uint64_t value = 0;
    for (unsigned byte = type.bytes(); byte-- > 0;) value = (value << 8U) | source[byte];
    Lanes<uint64_t> values;
    values.fill(type.is_signed() ? static_cast<uint64_t>(sign_extend(value, type.bits)) : value);
    warp.write_bits(instruction.operands[element], values, lanes);
  }
}

void run_atomic(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Request request(warp, instruction, lanes, Action::atomic);
  const auto& operands = instruction.operands;
  const Mask undefined = undefined_lanes(warp, operands[1]) | undefined_lanes(warp, operands[2]);
  forbid_undefined(warp, undefined & lanes, "given to an atomic");
  if (instruction.mode != atomic_overwrites) require_written(warp, request);

  Lanes<uint64_t> old{};
  LaneValues updated;
  with_size(request.bytes, [&](auto size) {
    constexpr size_t bytes = std::min(size(), sizeof(uint64_t));
    for (const unsigned lane : LanesOf{lanes}) {
      uint64_t value = 0;
      std::memcpy(&value, request.data[lane], bytes);
      old[lane] = value;
      value = instruction.update(value, warp.read_lane(operands[1], lane),
                                 warp.read_lane(operands[2], lane));
      std::memcpy(updated[lane].data(), &value, bytes);
      // The next lane must see this one's update. The write below checks for races.
      std::memcpy(request.data[lane], &value, bytes);
      if (has_lane(request.tracked, lane)) std::memset(request.written[lane], 1, bytes);
    }
  });
  if (request.shared != 0)
    warp.block->shared.write(shared_access(warp, request, request.shared), updated);
  warp.write_bits(operands[0], old, lanes);
  ++warp.block->counts.atomics;
  warp.has_polled = true;
}

void start_async_copy(Warp& warp, const Instruction& instruction, Mask lanes) {
  Instruction store = instruction;
  store.operand_count = 1;
  store.space = Space::shared;
  store.offset = instruction.target;
  const Request source(warp, instruction, lanes, Action::load);
  const Request target(warp, store, lanes, Action::store);
  AsyncCopy& copy = warp.async_copies.emplace_back();
  copy.lanes = lanes;
  copy.bytes = source.bytes;
  copy.targets = target.addresses;
  for (const unsigned lane : LanesOf{lanes}) {
    std::memcpy(copy.values[lane].data(), source.data[lane], source.bytes);
    copy.defined_bytes[lane] = has_lane(source.tracked, lane)
                                   ? written_bits(source.written[lane], source.bytes)
                                   : static_cast<uint32_t>(low_bits(source.bytes));
  }
  warp.block->shared.write(shared_access(warp, target, lanes), copy.values, 0);
}

void finish_async_copies(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  for (AsyncCopy& copy : warp.async_copies) {
    const auto write = [&](Mask which, uint32_t defined) {
      warp.block->shared.write({warp.index, which, &copy.targets, copy.bytes, false}, copy.values,
                               defined);
    };
    Mask whole = copy.lanes & lanes;
    for (const unsigned lane : LanesOf{whole}) {
      if (copy.defined_bytes[lane] == low_bits(copy.bytes)) continue;
      write(lane_bit(lane), copy.defined_bytes[lane]);
      whole &= ~lane_bit(lane);
    }
    if (whole != 0) write(whole, ~uint32_t{0});
    copy.lanes &= ~lanes;
  }
  std::erase_if(warp.async_copies, [](const AsyncCopy& copy) { return copy.lanes == 0; });
}

}  // namespace gnomon_sim
