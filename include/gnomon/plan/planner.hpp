#pragma once

#include <gnomon/launch/whole_assignment.hpp>
#include <gnomon/plan/fusion_planner.hpp>
#include <gnomon/plan/least_traffic.hpp>
#include <gnomon/plan/overlap.hpp>
#include <gnomon/runtime/profile_log.hpp>
#include <gnomon/runtime/stream_order.hpp>

namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

/// Runs a statement: makes what it needs, groups its results, and keeps it from overwriting what
/// it has yet to read.
template <class xpu>
class Planner {
 public:
  /// The parts that only some statements need, so that a file without those does not compile them.
  struct Extras {
    void (Planner::*with_reductions)(Space&, unsigned, unsigned, unsigned) = nullptr;
    void (Planner::*several_results)(unsigned) = nullptr;
  };

  __attribute__((noinline)) static void run(Statement& statement, const Extras& extras) {
    Planner planner(statement, extras);
    const unsigned pending = planner.check_destinations();
    if (pending == 0) return;
    const WholeAssignment whole(statement.call);
    if constexpr (std::is_same_v<xpu, cpu>) {
      planner.run_results(pending);
    } else {
      statement.stream = Runtime<xpu>::resolved(statement.slots[0].operand.stream, statement.call);
      Span<StreamRef> others{statement.streams.first, 0};
      for (const SlotPlan& slot : statement.slots) {
        if (slot.operand.low != slot.operand.high) others[others.size++] = slot.operand.stream;
      }
      ordered_with<xpu>(others, statement.stream, statement.call,
                        [&] { planner.run_results(pending); });
    }
    WholeAssignment::finish();
  }

  void run_with_reductions(Space& space, unsigned full, unsigned per_row, unsigned pending) {
    int row_axis = -1;
    for (int axis = 0; per_row != 0 && axis < space.rank; ++axis) {
      if (space.of_slot(statement_.results[__builtin_ctz(per_row)].slot)[axis] == 0) {
        row_axis = axis;
      }
    }
    const bool sweeps_back =
        FusionPlanner<xpu>(statement_).settle_results(space, full | per_row, row_axis);
    const unsigned each_element = sweeps_back ? full : 0;
    const unsigned each_output = sweeps_back ? per_row : full;
    avoid_hazards(space, each_element, each_output, pending);
    LaunchPlanner<xpu>(statement_, space, each_element, each_output)
        .reduce(0, statement_.reductions.size);
  }

  /// Of results in several launches, none is stored until the last has its scratch memory.
  void run_several(unsigned pending) {
    if (this_thread.recording != nullptr || next_group(pending).members() == pending) {
      return run_groups(pending);
    }
    Recording launches(std::is_same_v<xpu, gpu>);
    {
      const RecordingScope scope(launches);
      run_groups(pending);
    }
    launches.repeat_each(statement_.stream);
  }

 private:
  Planner(Statement& statement, const Extras& extras) : statement_(statement), extras_(extras) {}

  static bool has(unsigned results, int index) { return ((results >> index) & 1U) != 0; }

  Footprint footprint(int slot, const Space& space, const Extents& stride) const {
    const Operand& operand = statement_.slots[slot].operand;
    return {space, stride, operand.origin, operand.element_bytes};
  }

  Space own_space(int slot) const {
    const ResultPlan& result = statement_.results[statement_.slots[slot].result];
    return {result.rank, 0, result.extent, {}, 0};
  }

  /// Returns the results that have elements.
  unsigned check_destinations() const {
    unsigned pending = 0;
    for (const DestinationPlan& destination : statement_.destinations) {
      const SlotPlan& slot = statement_.slots[destination.slot];
      const Space space = own_space(destination.slot);
      if (space.size(0, space.rank) == 0 || slot.operand.role != Role::destination) continue;
      note_write(slot.operand.origin, statement_.call.caller);
      pending |= 1U << slot.result;
      if (statement_.fold_slot < 0 && repeats_an_element(space.rank, space.extent, slot.stride)) {
        statement_.call.fail("the strides of the destination ",
                             NumberList{space.extent.data(), space.rank}, " repeat an element");
      }
      for (const DestinationPlan* earlier = statement_.destinations.first; earlier != &destination;
           ++earlier) {
        const SlotPlan& other = statement_.slots[earlier->slot];
        if (slot.operand.shares_range_with(other.operand) &&
            footprint(destination.slot, space, slot.stride)
                .may_overlap(footprint(earlier->slot, own_space(earlier->slot), other.stride))) {
          statement_.call.fail("two destinations overlap");
        }
      }
    }
    return pending;
  }

  void run_results(unsigned pending) {
    if (statement_.traits.checks_indices) {
      statement_.faults = Runtime<xpu>::fault_slot(statement_.stream, statement_.call);
    }
    // A recorded launch may be profiled when it is repeated.
    const bool may_be_profiled =
        is_watched() && (RunningProfiles::any() || this_thread.recording != nullptr);
    const index_t traffic = may_be_profiled ? least_traffic(statement_) : 0;
    for (SlotPlan& slot : statement_.slots) {
      if (slot.operand.producer != nullptr) produce(slot);
      if constexpr (std::is_same_v<xpu, gpu>) {
        slot.operand.follow_host_graph(statement_.stream, statement_.call);
      }
    }
    this_thread.coming_bytes = traffic;
    const OperatorLabel label({this_thread.label.name, statement_.traits.signature});
    if constexpr (std::is_same_v<xpu, cpu>) {
      has_chooser() ? plan(pending) : repeat_or_plan(pending);
    } else {
      plan(pending);
    }
    if (checks.finite) check_stored_values();
  }

  void repeat_or_plan(unsigned pending) {
    const PlanKey key(statement_);
    const auto found =
        key.words().size == 0 ? PlanCache::Found::nothing : PlanCache().try_to_run(key, statement_);
    if (found == PlanCache::Found::plan) return;
    if (found == PlanCache::Found::key) statement_.cpu.key = &key;
    plan(pending);
    statement_.cpu.key = nullptr;
  }

  __attribute__((noinline)) void plan(unsigned pending) {
    extras_.several_results != nullptr ? (this->*extras_.several_results)(pending)
                                       : run_groups(pending);
  }

  __attribute__((noinline)) void run_groups(unsigned pending) {
    while (pending != 0) run_group(pending);
    for (const DestinationPlan& destination : statement_.destinations) {
      if (destination.in_scratch) {
        destination.copy(destination.pending, statement_.stream, statement_.call);
      }
    }
  }

  __attribute__((noinline, cold)) void check_stored_values() const {
    for (const DestinationPlan& destination : statement_.destinations) {
      const SlotPlan& slot = statement_.slots[destination.slot];
      const ResultPlan& result = statement_.results[slot.result];
      if (slot.operand.role != Role::destination) continue;
      statement_.traits.check_finite(
          destination.in_scratch ? destination.pending.to : slot.operand.origin, result.rank,
          result.extent, slot.stride, slot.operand.element_bytes, destination.exponent_bits,
          statement_.stream, statement_.call);
    }
  }

  __attribute__((noinline, cold)) void produce(SlotPlan& first) {
    const Producer& producer = *first.operand.producer;
    const StreamRef stream = statement_.stream;
    const Call& call = statement_.call;
    if (const void* kept = producer.resident(std::is_same_v<xpu, gpu>, stream, call)) {
      return point_at(producer, kept);
    }
    first.scratch = produced_in_scratch<xpu>(producer, stream, call);
    point_at(producer, first.scratch.get());
  }

  void point_at(const Producer& producer, const void* result) {
    for (SlotPlan& slot : statement_.slots) {
      if (slot.operand.producer != &producer) continue;
      slot.operand.producer = nullptr;
      slot.operand.origin += address_of(result);
    }
  }

  static bool same_extents(const ResultPlan& a, const ResultPlan& b, int rank) {
    for (int axis = 0; axis < rank; ++axis) {
      if (a.extent[axis] != b.extent[axis]) return false;
    }
    return true;
  }

  /// Whether `result` has one value for each row of `main`, with or without an axis of extent 1.
  static bool is_per_row(const ResultPlan& result, const ResultPlan& main) {
    const int rows_rank = main.rank - 1;
    if (rows_rank < 0 || main.extent[rows_rank] == 1) return false;
    return (result.rank == rows_rank ||
            (result.rank == main.rank && result.extent[rows_rank] == 1)) &&
           same_extents(result, main, rows_rank);
  }

  /// A result, with all that can share its launch.
  struct Group {
    const ResultPlan* main;
    unsigned full;
    unsigned per_row;

    unsigned members() const { return full | per_row; }
  };

  /// That of the largest pending result.
  Group next_group(unsigned pending) const {
    const ResultPlan* main = nullptr;
    for (int index = 0; index < statement_.results.size; ++index) {
      const ResultPlan& result = statement_.results[index];
      if (has(pending, index) && (main == nullptr || elements_of(result) > elements_of(*main))) {
        main = &result;
      }
    }
    unsigned full = 0;
    unsigned per_row = 0;
    for (int index = 0; index < statement_.results.size; ++index) {
      const ResultPlan& result = statement_.results[index];
      if (!has(pending, index)) continue;
      if (result.rank == main->rank && same_extents(result, *main, main->rank)) {
        full |= 1U << index;
      } else if (extras_.with_reductions != nullptr && is_per_row(result, *main)) {
        per_row |= 1U << index;
      }
    }
    return {main, full, per_row};
  }

  void run_group(unsigned& pending) {
    const auto [main, full, per_row] = next_group(pending);
    pending &= ~(full | per_row);

    Space space{main->rank, 0, main->extent, statement_.strides, 0};
    for (int slot = 0; slot < statement_.slots.size; ++slot) {
      const SlotPlan& plan = statement_.slots[slot];
      space.of_slot(slot) = has(full | per_row, plan.result) ? plan.stride : Extents{};
    }
    space.simplify(&space.of_slot(main->slot));
    if (extras_.with_reductions != nullptr) {
      (this->*extras_.with_reductions)(space, full, per_row, pending);
    } else {
      LaunchPlanner<xpu> launch(statement_, space, full, 0);
      if constexpr (std::is_same_v<xpu, cpu>) unravel_reshapes(space, full, main->slot, launch);
      avoid_hazards(space, full, 0, pending);
      launch.map();
    }
  }

  void unravel_reshapes(Space& space, unsigned results, int main_slot, CpuPlanner& launch) {
    const Span<Stage> stages = statement_.cpu.stages;
    for (int index = 0; index < stages.size; ++index) {
      Stage& stage = stages[index];
      if (stage.type->unravel == nullptr || stage.kernel == nullptr ||
          !has(results, statement_.slots[stage.slot].result)) {
        continue;
      }
      // Keys in users' tuning caches are of the axes before they are split.
      if (has_chooser()) launch.choose_for_map();
      stage.type->unravel(statement_, space, stage);
      space.simplify(&space.of_slot(main_slot));
      index += stage.type->stages - 1;
    }
  }

  static index_t elements_of(const ResultPlan& result) {
    return Space{result.rank, 0, result.extent, {}, 0}.size(0, result.rank);
  }

  void avoid_hazards(const Space& space, unsigned each_element, unsigned each_output,
                     unsigned later) {
    for (DestinationPlan& destination : statement_.destinations) {
      const SlotPlan& written = statement_.slots[destination.slot];
      if (!has(each_element | each_output, written.result)) continue;
      const unsigned in_step = has(each_element, written.result) ? each_element : each_output;
      const Footprint writes = footprint(destination.slot, space, space.of_slot(destination.slot));
      bool hazard = false;
      for (int slot = 0; slot < statement_.slots.size && !hazard; ++slot) {
        const SlotPlan& read = statement_.slots[slot];
        if (!read.operand.is_input() || !read.operand.shares_range_with(written.operand)) continue;
        if (has(later, read.result)) {
          hazard = true;
        } else if (has(each_element | each_output, read.result)) {
          // An element may be read by the very thread that then writes it, or by its reductions.
          const bool read_first = has(in_step, read.result) || read.owner >= 0;
          const Footprint reads = footprint(slot, space, space.of_slot(slot));
          hazard = read.operand.role != Role::direct || statement_.is_nested(read.owner) ||
                   (!(read_first && reads.coincides_with(writes)) && reads.may_overlap(writes) &&
                    !copy_if_small(slot, destination, space));
        }
      }
      if (hazard) write_to_scratch(destination, space);
    }
  }

  /// Reads a copy of an input that is broadcast over the destination that it overlaps. That is less
  /// than the copy of the destination that it spares.
  __attribute__((noinline, cold)) bool copy_if_small(int index, const DestinationPlan& destination,
                                                     const Space& space) {
    SlotPlan& slot = statement_.slots[index];
    Extents& stride = space.of_slot(index);
    ElementCopy copy{space.rank, space.extent, 0, {}, slot.operand.origin, stride};
    index_t written = 1;
    for (int axis = 0; axis < space.rank; ++axis) {
      if (stride[axis] == 0) copy.extent[axis] = 1;
      if (space.of_slot(destination.slot)[axis] != 0) written *= space.extent[axis];
    }
    const int size = slot.operand.element_bytes;
    const index_t bytes =
        space.pack(copy.to_stride, size, [&](int axis) { return stride[axis] != 0; });
    if (size != statement_.slots[destination.slot].operand.element_bytes ||
        bytes * kSmallOverlap > written * size) {
      return false;
    }
    Memory scratch = Runtime<xpu>::scratch(bytes, statement_.stream, statement_.call);
    copy.to = address_of(scratch.get());
    destination.copy(copy, statement_.stream, statement_.call);
    slot.scratch = std::move(scratch);
    slot.operand.origin = slot.operand.low = slot.operand.high = copy.to;
    stride = copy.to_stride;
    return true;
  }

  __attribute__((noinline, cold)) void write_to_scratch(DestinationPlan& destination,
                                                        const Space& space) {
    SlotPlan& slot = statement_.slots[destination.slot];
    Extents& stride = space.of_slot(destination.slot);
    ElementCopy back{space.rank, space.extent, slot.operand.origin, stride, 0, {}};
    const index_t bytes = space.pack(back.from_stride, slot.operand.element_bytes,
                                     [&](int axis) { return stride[axis] != 0; });
    for (int axis = 0; axis < space.rank; ++axis) {
      if (stride[axis] == 0) back.extent[axis] = 1;
    }
    slot.scratch = Runtime<xpu>::scratch(bytes, statement_.stream, statement_.call);
    back.from = address_of(slot.scratch.get());
    if (statement_.results[slot.result].accumulate) {
      destination.copy(
          {back.rank, back.extent, back.from, back.from_stride, back.to, back.to_stride},
          statement_.stream, statement_.call);
    }
    slot.operand.origin = back.from;
    stride = back.from_stride;
    destination.in_scratch = true;
    destination.pending = back;
  }

  Statement& statement_;
  const Extras& extras_;
};

template <class xpu, bool kReduces, bool kSeveral>
void run_statement(Statement& statement) {
  typename Planner<xpu>::Extras extras;
  if constexpr (kReduces) extras.with_reductions = &Planner<xpu>::run_with_reductions;
  if constexpr (kSeveral) extras.several_results = &Planner<xpu>::run_several;
  Planner<xpu>::run(statement, extras);
}

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
