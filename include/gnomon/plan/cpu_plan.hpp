#pragma once

#include <gnomon/plan/statement.hpp>
#include <gnomon/runtime/settings.hpp>

// What the CPU's planner hands to its driver. The space is cut into *boxes*, and a list of *steps*
// says what to do in each: move an operand into a tile, compute a stage, store the results. A step
// runs when another needs its values, unless the box has not moved along any axis that it follows.
namespace gnomon::detail {

/// A set of the plan's axes. They are numbered from the one that is closest in memory.
using Axes = unsigned;

/// Stands in where a step has no axis for a loop. Its extent is 1.
inline constexpr int kNoAxis = kMaxRank;

constexpr Axes bit_of(int axis) { return (1U << axis) & ((1U << kNoAxis) - 1); }
constexpr int first_of(Axes axes) { return __builtin_ctz(axes | 1U << kNoAxis); }
constexpr Axes without_first(Axes axes) { return axes & (axes - 1); }

using AxisNumbers = Array<index_t, kNoAxis + 1>;

inline index_t product_over(Axes axes, const AxisNumbers& numbers) {
  index_t product = 1;
  for (; axes != 0; axes = without_first(axes)) product *= numbers[first_of(axes)];
  return product;
}

/// The one of `axes` with the largest number.
__attribute__((noinline)) inline int longest_of(Axes axes, const AxisNumbers& numbers) {
  int longest = first_of(axes);
  for (; axes != 0; axes = without_first(axes)) {
    if (numbers[first_of(axes)] > numbers[longest]) longest = first_of(axes);
  }
  return longest;
}

/// What a step reads or writes. Buffer 0 stands for an operand that is not used, and is at 0.
struct Buffer {
  enum Kind : unsigned char { counter, tensor, tile };

  /// A tile's is its place in a thread's room.
  index_t origin;
  AxisNumbers stride;
  Kind kind;
  /// Kernels read lanes of the tile that nothing writes, so it starts as zeros.
  bool is_cleared;
  int bytes;
  Axes varies;
  /// A tile's elements are adjacent along these.
  Axes lanes;
  /// One of the statement's slots that point at a tensor.
  int slot;
  /// The step that writes it, or -1.
  int producer;
  /// How many fused reductions have to finish in turn before it can be computed.
  int level;
  /// How often the formula asks for the tile, and then its size.
  int mentions;
  index_t room;
};

/// How a step's kernel is called on a box: for a panel of tasks by rows by lanes, at each position
/// of the other axes. Several axes may form the lanes, if every operand crosses them evenly.
struct Loops {
  Axes lanes = 0;
  int row = kNoAxis;
  int task = kNoAxis;
  Axes outer = 0;
  /// Axes that go on where the rows end.
  Axes more_rows = 0;
};

struct CpuStep {
  enum Kind : unsigned char { dropped, move, map, gather, nested_fold, fused_fold };
  enum Stored : unsigned char { never, each_element, each_output };

  Kind kind = map;
  /// When the driver runs it, though no other step needs it.
  Stored stored = never;
  CpuAccess access{};
  /// A gather whose lanes share what it looks up, whatever the layout of its results.
  bool looks_up = false;
  /// The lanes of its kernel's packs.
  int pack = 1;
  /// The axes of its outputs, and those of them along which a move only repeats its source.
  Axes varies = 0;
  Axes repeats = 0;
  Loops loops{};
  /// Its entries in `CpuPlan::operands`. The first `outputs` are written. Those of a fold are its
  /// results, the fields of its state, and its terms.
  int first_operand = 0;
  int operands = 0;
  int outputs = 0;
  unsigned chosen = ~0U;
  /// A move may take several tensors at once, as its rows.
  int fields = 1;
  CpuKernel kernel = nullptr;
  const void* node = nullptr;
  const StageType* type = nullptr;

  // For a fold.
  Axes reduces = 0;
  int level = 0;
  Loops result_loops{};
  CpuKernel merge = nullptr;
  const void* reducer = nullptr;
  /// The size of all its fields' tiles. A second copy follows them, for the next box's states.
  index_t state_bytes = 0;
  /// If it is split, the address of a copy of those tiles for each task.
  index_t parts = 0;

  bool folds() const { return kind >= nested_fold; }
};

/// How one axis is cut.
struct Sections {
  index_t length = 1;
  index_t last_length = 1;
  index_t count = 1;
  /// The sections that one task goes through, and the tasks that this makes.
  index_t in_task = 1;
  index_t tasks = 1;
};

/// Two nodes that a plan computes once, because `same` said so.
struct EqualNodes {
  bool (*same)(const void* first, const void* second);
  const void* first;
  const void* second;
};

class KeptPlan;

struct CpuPlan {
  using gnomon_kept = KeptPlan;

  const void* program;
  const ProgramType* program_type;
  const PanelCopies* copies;
  Span<Buffer> buffers;
  Span<CpuStep> steps;
  Span<int> operands;

  int rank = 0;
  AxisNumbers extent;
  /// The axes of the fused reductions, and those that only nested ones have. A box holds all the
  /// axes of a nested reduction whole.
  Axes swept = 0;
  Axes nested = 0;
  Array<Sections, kMaxRank> sections;
  /// The axes along which tasks follow each other, fastest first. Swept ones come first.
  Array<int, kMaxRank> digits;
  int digit_count = 0;
  /// Tasks take the first two in bands, for the sake of a transposed tensor.
  bool banded = false;

  /// The highest level of a fused reduction.
  int levels = 0;
  /// The tasks that share each of their results.
  index_t parts = 1;
  /// With several parts, the level whose states this launch saves. At 0 it stores the results.
  int saved_level = 0;
  bool stores_each_element = false;

  index_t tile_bytes = 0;
  int most_operands = 0;
  /// Tensors of which the stores fetch the next box while they work.
  Array<int, 2> fetched_ahead{};
  bool streams = false;
  FaultSlot faults;
  LaunchChoice choice;
  /// A plan that has more of them than fit here is not cached.
  static constexpr int kMostEqualNodes = 16;
  Array<EqualNodes, kMostEqualNodes> equal_nodes;
  int equal_count = 0;

  /// Points it at a copy of its program.
  __attribute__((noinline)) void move_program_to(const void* copy) {
    const index_t shift = address_of(copy) - address_of(std::exchange(program, copy));
    const auto move = [shift](const void*& node) {
      node = pointer_at<const char>(address_of(node) + shift);
    };
    for (CpuStep& step : steps) {
      if (step.kind == CpuStep::move) continue;
      move(step.node);
      move(step.reducer);
    }
    for (int k = 0; k < lesser(equal_count, kMostEqualNodes); ++k) {
      move(equal_nodes[k].first);
      move(equal_nodes[k].second);
    }
  }

  Axes all() const { return (1U << rank) - 1; }
  int* operands_of(const CpuStep& step) const { return operands.first + step.first_operand; }
  /// Whether there is a task for each part, and not just for each result.
  bool visits_parts() const { return saved_level != 0 || stores_each_element; }
};

inline index_t reduce_section(const CpuPlan& plan) {
  return LaunchChoice::or_default(plan.choice.grain, thresholds.reduce_section);
}

/// The most elements that one task reduces to each result.
inline index_t longest_part(const CpuPlan& plan, bool by_rows) {
  const index_t section = reduce_section(plan);
  const index_t results = product_over(plan.all() & ~plan.swept & ~plan.nested, plan.extent);
  if (by_rows) return results >= kRowsEnoughForThreads ? 16 * section : section;
  return greater<index_t>(section / lesser(results, kShortestLanes), 32);
}

/// Runs a plan, on as many threads as `work` is worth: its elements times the cost of one.
void launch_on_cpu(CpuPlan& plan, index_t work, const Statement& statement);

/// A `CpuKernel` that copies its second walk to its first. Its node is a `PanelCopy`.
void move_panel(const void* copy, const CpuPanel& panel);

}  // namespace gnomon::detail
