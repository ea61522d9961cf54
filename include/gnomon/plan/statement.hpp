#pragma once

#include <new>

#include <gnomon/node/node.hpp>
#include <gnomon/plan/job.hpp>
#include <gnomon/plan/slot.hpp>
#include <gnomon/plan/stage.hpp>

// An assignment as the planner sees it. No type here depends on the expression's, so the planner
// is compiled once for each device.
namespace gnomon::detail {

/// Its strides are along the axes of its result.
struct SlotLayout : Slot<kMaxRank> {
  SlotLayout() {
    operand = {};
    stride = {};
  }

  int result = 0;
  /// The innermost reduction whose input it is part of, or -1.
  int owner = -1;
  /// For the output of a reduction.
  Placement placement = Placement::on_chip;
};

struct SlotPlan : SlotLayout {
  Memory scratch;
  /// Along the axes of a reduction that was computed first from it. See `twins.hpp`.
  Extents stored_stride;
};

/// A reduction inside an expression. Its slots are its outputs and then its input's.
struct ReductionType {
  int slot = 0;
  int input_slot = 0;
  int slot_end = 0;
  /// Reductions are listed children first; those inside this one begin here.
  int first_inner = 0;
  /// How often it reads its input.
  int passes = 1;
  /// The size of a partial result.
  int state_bytes = 0;
  /// An address that stands for its node's type, and how to compare two such nodes.
  const void* type_tag = nullptr;
  bool (*same)(const void* first, const void* second) = nullptr;
};

struct ReductionLayout : ReductionType {
  /// The axes that it reduces, which the expression around it does not see.
  Space hidden;
  /// Whether the launch that uses it computes it. If not, an earlier one has.
  bool fused = false;
  /// For the GPU: the length of the one axis that it reduces if it can be nested, and else 0.
  index_t nested_count = 0;
  /// For the CPU: a bit for each axis of the space that it reduces, if it is nested.
  unsigned nested_axes = 0;
  const void* node = nullptr;
  ReductionState* state = nullptr;
  /// The first of its twins, which may be itself, once they are known.
  int first_twin = -1;
  /// The axes of its values, if it was computed first.
  int stored_rank = -1;
  Extents stored_extent;
};

struct ReductionPlan : ReductionLayout {
  Memory parts;
};

/// One `destination = expression`. Its slots are the destinations and then the expression's.
struct ResultPlan {
  int slot = 0;
  int reduction = 0;
  int reduction_end = 0;
  int rank = 0;
  Extents extent{};
  bool accumulate = false;
};

/// Copies the elements of a space, for a destination that has to be written in scratch memory
/// first.
struct ElementCopy {
  int rank;
  Extents extent;
  index_t to;
  Extents to_stride;
  index_t from;
  Extents from_stride;
};

struct DestinationType {
  void (*copy)(const ElementCopy& copy, StreamRef stream, const Call& call) = nullptr;
  std::uint64_t exponent_bits = 0;
};

struct DestinationPlan : DestinationType {
  int slot = 0;
  bool in_scratch = false;
  /// Copies the result from scratch to the real destination.
  ElementCopy pending;
};

class PlanKey;

/// How to copy a program. Its bytes are enough, unless a user's callable owns something.
struct ProgramType {
  std::size_t bytes;
  void (*copy)(void* to, const void* from) = nullptr;
  void (*destroy)(void* copy) = nullptr;
};

template <class AnyProgram>
inline constexpr ProgramType kProgramType = [] {
  ProgramType type{sizeof(AnyProgram)};
  if constexpr (!std::is_trivially_destructible_v<AnyProgram>) {
    type.copy = [](void* to, const void* from) {
      ::new (to) AnyProgram(*static_cast<const AnyProgram*>(from));
    };
    type.destroy = [](void* copy) { static_cast<AnyProgram*>(copy)->~AnyProgram(); };
  }
  return type;
}();

/// The lengths of a statement's tables.
struct Counts {
  int slots;
  int reductions;
  int results;
  int destinations;
  bool on_gpu;

  constexpr int bytes() const {
    constexpr int kEachSlot = sizeof(StreamRef) + sizeof(JobWalk) + sizeof(Staging);
    const int job = kSizeOf<Schedule> + kCounters * kSizeOf<JobWalk> + slots * kEachSlot +
                    reductions * kSizeOf<Step>;
    return slots * (kSizeOf<SlotPlan> + kSizeOf<Extents>)+reductions * kSizeOf<ReductionPlan> +
           results * kSizeOf<ResultPlan> + destinations * kSizeOf<DestinationPlan> +
           (on_gpu ? job : 0);
  }
};

/// How much of a program's tables one of its results takes.
struct ResultType {
  int slots;
  int reductions;
  Span<const DestinationType> destinations;
};

using FiniteChecker = void (*)(index_t origin, int rank, const Extents& extent,
                               const Extents& stride, int element_bytes,
                               std::uint64_t exponent_bits, StreamRef stream, const Call& call);

/// All that the planner knows of a program's type. Each type has one, as a constant. Kernels are
/// reached through pointers, so that the planner has none of its own to compile for an
/// architecture.
struct ProgramTraits {
  Counts counts;
  const ResultType* results;
  int cost;
  bool checks_indices;
  bool has_pads;
  bool calls_user;
  /// Spells the type, for a tuning key.
  const char* (*signature)();
  FiniteChecker check_finite;

  /// For the CPU.
  const ProgramType* program_type = nullptr;

  /// For the GPU: its launch, the lanes of a wide pack and of a tall one, the threads of a team,
  /// and what the kernel of a job with reductions declares.
  void (*launch)(Statement& statement) = nullptr;
  int pack_lanes = 1;
  int tall_lanes = 1;
  int largest_team = 1;
  int (*static_shared_bytes)(bool columns, int device, const Call& call) = nullptr;
};

/// A GPU's Job, of any size.
struct JobView {
  Schedule* schedule = nullptr;
  Span<JobWalk> walks;
  Span<Step> steps;
  Span<Staging> staging;
};

/// Where a result's inputs begin in those of the CPU's stores, and its stages in all of them.
struct ResultStart {
  int input;
  int stage;
};

/// The CPU's kernels, which depend on its instruction set.
struct CpuProgram {
  StoresKernel stores;
  Span<Stage> stages;
  const ResultStart* starts = nullptr;
  const PanelCopies* copies = nullptr;
  int register_bytes = 0;
  /// If set, the plan is worth keeping under this key.
  const PlanKey* key = nullptr;
};

struct Statement {
  /// Builds the tables in `room`, which must have `traits.counts.bytes()`.
  Statement(char* room, const ProgramTraits& given, const void* nodes, const Call& named);
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;
  ~Statement();

  /// Throws unless a value of that shape can be stored in the destination.
  void enter_destination(int result, int which, const AnyView& destination, NumberList value);

  /// `rows` are the extents that the reduction reduces, and then the strides of each input slot.
  void enter_reduction(int index, const ReductionType& type, const void* node,
                       ReductionState& state, Extents* rows);

  const ProgramTraits& traits;
  Span<SlotPlan> slots;
  /// Room for the strides of the launch being planned.
  Span<Extents> strides;
  Span<ReductionPlan> reductions;
  Span<ResultPlan> results;
  Span<DestinationPlan> destinations;
  /// On the GPU, room for the streams that a launch must follow.
  Span<StreamRef> streams;
  JobView job;
  CpuProgram cpu;
  const void* program;
  FaultSlot faults;
  Call call;
  StreamRef stream{};
  /// For the CPU: the position along a short axis that some destinations are broadcast along, or
  /// -1. The stores go through that axis in order, and so can add up those destinations' values.
  int fold_slot = -1;

  /// How often the job goes through a slot's whole panel.
  int sweeps_of(int slot) const {
    const SlotPlan& plan = slots[slot];
    if (plan.owner < 0) return static_cast<int>((job.schedule->each_element >> plan.result) & 1U);
    const Step::Action action = job.steps[plan.owner].action;
    const bool reads = action == Step::finish || action == Step::save_part;
    return reads ? reductions[plan.owner].passes : 0;
  }

  bool is_nested(int reduction) const {
    return reduction >= 0 && reductions[reduction].state->placement == Placement::nested;
  }

  void place(int reduction, Placement placement) {
    const ReductionPlan& plan = reductions[reduction];
    plan.state->placement = placement;
    for (SlotPlan& output : slots.part(plan.slot, plan.input_slot)) output.placement = placement;
  }

  /// An axis of at least `shortest` along which an input is adjacent in memory while it is far from
  /// that along the last axis, or -1.
  int transposed_axis(const Space& space, index_t shortest) const {
    const int last = space.rank - 1;
    for (int slot = 0; last > 0 && space.extent[last] >= shortest && space.holds(slot); ++slot) {
      const Operand& operand = slots[slot].operand;
      const Extents& stride = space.of_slot(slot);
      if (!operand.is_input() || magnitude(stride[last]) < kTransposedFromBytes) continue;
      for (int axis = 0; axis < last; ++axis) {
        if (magnitude(stride[axis]) == operand.element_bytes && space.extent[axis] >= shortest) {
          return axis;
        }
      }
    }
    return -1;
  }

  /// The slot of the space that moves along the most axes, whose layout the loops should follow.
  const Extents* leading_input(const Space& space) const {
    const Extents* best = nullptr;
    int most = -1;
    for (int slot = space.first_slot; space.holds(slot); ++slot) {
      const Operand& operand = slots[slot].operand;
      if (!operand.is_input() || is_nested(slots[slot].owner)) continue;
      int axes = 0;
      for (int axis = 0; axis < space.rank; ++axis) axes += space.of_slot(slot)[axis] != 0 ? 1 : 0;
      if (axes <= most) continue;
      most = axes;
      best = &space.of_slot(slot);
    }
    return best;
  }

  /// The leading input of the first fused reduction in [first, end) that has one.
  const Extents* main_input(const Space& space, int first, int end) const {
    const Extents* key = nullptr;
    for (int index = first; index < end && key == nullptr; ++index) {
      const ReductionPlan& reduction = reductions[index];
      if (reduction.fused)
        key = leading_input(space.part(reduction.input_slot, reduction.slot_end));
    }
    return key;
  }
};

/// Plans a statement and launches its kernels. `kReduces` says that it has a reduction, and
/// `kSeveral` more than one result, so that a file compiles only the parts that it needs.
template <class xpu, bool kReduces, bool kSeveral>
void run_statement(Statement& statement);

/// Lets the producer that a slot reads write the destination itself, times `scale`, if the slot
/// shows its whole result and the producer accepts. False if nothing was done.
template <class xpu>
bool produce_in_place(const AnyView& destination, const Operand& operand, NumberList extents,
                      const index_t* strides, double scale, bool accumulate,
                      std::uint64_t exponent_bits, FiniteChecker check_finite, const Call& call);

}  // namespace gnomon::detail

#if !defined(GNOMON_COMPILED)
#include <gnomon/plan/statement_tables.hpp>
#endif
