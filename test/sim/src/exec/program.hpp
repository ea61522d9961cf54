// A kernel and the functions it calls, decoded and ready to run.
#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <vector>

#include "base/bits.hpp"
#include "base/small_float.hpp"
#include "ptx/type.hpp"

namespace gnomon_sim {

struct Warp;
struct Instruction;
struct Function;

/// A register is an array with one element for each lane: of 64 bits if it is wide, else of 32,
/// whose excess bits mean nothing. A predicate keeps a `Mask` at the start of its slot.
constexpr uint32_t slot_bytes = warp_size * sizeof(uint32_t);
struct alignas(64) Slot {
  std::array<uint32_t, warp_size> words;
};

/// Constants and special registers have the same layout, so no handler needs to tell them apart.
enum class Bank : uint8_t { constants, frame, warp, block };

struct Operand {
  uint32_t offset = 0;  ///< In bytes. The first constant is a true predicate.
  Bank bank = Bank::constants;
  bool is_wide = false;
  bool negated = false;
};

// Every frame starts with these two registers.
constexpr Operand local_base{.offset = 0, .bank = Bank::frame, .is_wide = true};
constexpr Operand discarded{.offset = 2 * slot_bytes, .bank = Bank::frame, .is_wide = true};
constexpr uint32_t reserved_slots = 4;

// The slots of the special registers. Those of three dimensions take three.
enum WarpSlot : uint8_t {
  thread_index_slot = 0,
  lane_slot = 3,
  warp_slot = 4,
  lane_masks_slot = 5,  ///< eq, lt, le, gt, ge
  warp_slot_count = 10,
};
enum BlockSlot : uint8_t {
  block_index_slot = 0,
  block_size_slot = 3,
  grid_size_slot = 6,
  dynamic_shared_slot = 9,
  block_slot_count = 10,
};

using Handler = void (*)(Warp&, const Instruction&, Mask);
using AtomicUpdate = uint64_t (*)(uint64_t old, uint64_t b, uint64_t c);

enum class Control : uint8_t {
  none,
  branch,
  branch_table,
  repeat,  ///< The one back edge of a loop.
  call,
  leave,
  exit,
  barrier,
  collective,  ///< Lanes meet first. The last operand is their mask.
};

/// How an undefined value in a source reaches the result.
enum class Flow : uint8_t {
  any_source,
  all_sources,  ///< It merges bits, so one defined source may be all that matters.
  selected,
  memory,     ///< The last operand is an address; the handler sees to the rest.
  exchanged,  ///< Between lanes, by the handler.
  none,
};

/// Bytes of a thread's local memory, from the base of a frame, or of the kernel's arguments.
struct Extent {
  uint32_t offset = 0;
  uint32_t size = 0;
};

struct Instruction {
  Handler run = nullptr;
  Operand guard;
  Control control = Control::none;
  Flow flow = Flow::any_source;
  bool is_counted = true;  ///< False for the jumps that reordering adds.
  uint8_t result_count = 0;
  uint8_t operand_count = 0;
  uint8_t mode = 0;  ///< For the handler to interpret.
  bool flush = false;
  bool saturate = false;
  std::array<Operand, 10> operands;  ///< Results first.
  uint32_t target = 0;               ///< Of a branch; else indexes `Function::calls` or `tables`.

  Type type;
  Type source_type;
  Rounding rounding = Rounding::nearest;
  Space space = Space::generic;
  uint8_t elements = 1;
  bool is_strong = false;      ///< A volatile, relaxed, acquiring, releasing or atomic access.
  bool has_neighbour = false;  ///< An access beside another: perhaps part of a struct's copy.
  bool is_aligned = false;     ///< A barrier that all threads must reach at the same instruction.
  uint64_t offset = 0;
  Handler inner = nullptr;
  AtomicUpdate update = nullptr;
  std::string_view text;

  [[nodiscard]] unsigned access_bytes() const { return type.bytes() * elements; }
  [[nodiscard]] Operand last_operand() const { return operands[operand_count - 1U]; }
};

struct CallSite {
  const Function* callee = nullptr;  ///< Null if the first operand holds its address.
  std::vector<Extent> results;
  std::vector<Extent> arguments;
};

struct Function {
  std::vector<Instruction> code;
  std::vector<Slot> constants;
  std::vector<CallSite> calls;
  std::vector<std::vector<uint32_t>> tables;
  std::vector<Extent> results;
  std::vector<Extent> parameters;
  uint32_t frame_slots = reserved_slots;
  uint32_t local_bytes = 0;
};

struct Program {
  Function kernel;
  /// By number in the module. Null for those that the kernel cannot reach.
  std::vector<std::unique_ptr<Function>> functions;
  std::vector<Extent> shared_variables;
  size_t static_shared_bytes = 0;
  unsigned shared_granule = 4;
  size_t argument_bytes = 0;
  uint64_t max_threads = 0;
};

}  // namespace gnomon_sim
