// The state of a running block and its warps.
#pragma once

#include <gnomon_sim/sim.hpp>
#include <string>
#include <type_traits>

#include "exec/program.hpp"
#include "memory/shared_memory.hpp"

namespace gnomon_sim {

template <class T>
using Lanes = std::array<T, warp_size>;

/// How a register holds a `T`.
template <class T>
using Stored = std::conditional_t<(sizeof(T) < 4), uint32_t, T>;

/// One activation of a function, shared by the lanes that came through the same calls.
struct Frame {
  const Function* function = nullptr;
  Frame* caller = nullptr;
  uint32_t call_pc = 0;
  uint32_t depth = 0;
  uint32_t local_start = 0;
  Mask lanes = 0;
  std::vector<Slot> registers;
  /// For each slot, the lanes whose value is undefined. Empty until there is such a value.
  std::vector<Mask> undefined;
  std::string undefined_origin;

  [[nodiscard]] uint32_t local_end() const { return local_start + function->local_bytes; }
};

/// Lanes of a warp that are at the same place.
struct Path {
  enum class State : uint8_t { ready, yielded, at_collective, at_barrier };

  Frame* frame = nullptr;
  uint32_t pc = 0;
  Mask lanes = 0;
  State state = State::ready;

  [[nodiscard]] const Instruction& instruction() const { return frame->function->code[pc]; }
};

/// What a `cp.async` has read, and writes to shared memory at the next wait.
struct AsyncCopy {
  Mask lanes = 0;
  unsigned bytes = 0;
  Addresses targets;
  LaneValues values;
  Lanes<uint32_t> defined_bytes;
};

struct Block;

struct Warp {
  std::array<const void*, 4> banks{};
  Frame* frame = nullptr;
  Block* block = nullptr;
  const Instruction* current = nullptr;
  unsigned index = 0;
  Mask present = 0;  ///< The lanes that the block has.
  Mask alive = 0;
  Mask carry = 0;
  bool has_started = false;
  bool has_polled = false;  ///< It looked for another thread's store since its last back edge.
  bool is_loading = false;  ///< It has begun a batch of loads into registers.
  unsigned polling_rounds = 0;
  std::vector<Path> paths;
  std::vector<std::unique_ptr<Frame>> frames;
  std::array<Slot, warp_slot_count> specials{};
  Lanes<std::vector<uint8_t>> local_memory;
  std::vector<AsyncCopy> async_copies;

  // What each lane brought to the collective at which it waits.
  Lanes<uint64_t> offered{};
  Lanes<Mask> members{};
  Mask offered_undefined = 0;

  void use_frame(Frame& next) {
    frame = &next;
    banks[static_cast<size_t>(Bank::frame)] = next.registers.data();
    banks[static_cast<size_t>(Bank::constants)] = next.function->constants.data();
  }

  template <class T>
  [[nodiscard]] const Stored<T>* source(Operand operand) const {
    const void* place =
        static_cast<const uint8_t*>(banks[static_cast<size_t>(operand.bank)]) + operand.offset;
    return static_cast<const Stored<T>*>(place);
  }

  template <class T>
  [[nodiscard]] Stored<T>* destination(Operand operand) const {
    void* place = frame->registers.data() + (operand.offset / slot_bytes);
    return static_cast<Stored<T>*>(place);
  }

  [[nodiscard]] Mask predicate(Operand operand) const {
    return *source<Mask>(operand) ^ (operand.negated ? all_lanes : 0);
  }

  void write_predicate(Operand operand, Mask value, Mask lanes) const {
    Mask& stored = *destination<Mask>(operand);
    stored = (stored & ~lanes) | (value & lanes);
  }

  template <class T>
  void write(Operand operand, const Lanes<T>& values, Mask lanes) const {
    static_assert(sizeof(T) >= 4);
    using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    if (lanes == all_lanes) {
      std::memcpy(destination<T>(operand), values.data(), sizeof values);
    } else {
      blend(destination<Bits>(operand), values.data(), lanes);
    }
  }

  /// These three serve registers of either width.
  [[nodiscard]] Lanes<uint64_t> read_bits(Operand operand) const;
  [[nodiscard]] uint64_t read_lane(Operand operand, unsigned lane) const {
    return operand.is_wide ? source<uint64_t>(operand)[lane] : source<uint32_t>(operand)[lane];
  }
  void write_bits(Operand operand, const Lanes<uint64_t>& values, Mask lanes) const;

  [[nodiscard]] unsigned thread(unsigned lane) const { return (index * warp_size) + lane; }

  static void blend(uint32_t* destination, const void* values, Mask lanes);
  static void blend(uint64_t* destination, const void* values, Mask lanes);
};

struct Block {
  const Program* program = nullptr;
  int device = 0;
  std::vector<uint8_t> arguments;
  uint32_t dynamic_shared_bytes = 0;
  Counts counts;
  bool has_polled = false;
  std::array<Slot, block_slot_count> specials{};
  SharedMemory shared;
  std::vector<Warp> warps;
  unsigned running_warp = 0;
  /// Reused last in, first out: warps that meet no barrier all run in the same cached registers.
  std::vector<std::unique_ptr<Frame>> spare_frames;
};

}  // namespace gnomon_sim
