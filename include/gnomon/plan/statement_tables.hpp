#pragma once

#include <new>

#include <gnomon/plan/statement.hpp>

// Fills in a statement's tables, from its program's traits and its destinations.
namespace gnomon::detail {

template <class T>
Span<T> carve(char*& room, int count) {
  static_assert(sizeof(T) % alignof(SlotPlan) == 0, "the next table must be aligned too");
  T* const first = reinterpret_cast<T*>(room);
  for (int i = 0; i < count; ++i) ::new (first + i) T;
  room += index_t{count} * kSizeOf<T>;
  return {first, count};
}

GNOMON_DETAIL_ENTRY
Statement::Statement(char* room, const ProgramTraits& given, const void* nodes, const Call& named)
    : traits(given),
      slots(carve<SlotPlan>(room, given.counts.slots)),
      strides(carve<Extents>(room, slots.size)),
      reductions(carve<ReductionPlan>(room, given.counts.reductions)),
      results(carve<ResultPlan>(room, given.counts.results)),
      destinations(carve<DestinationPlan>(room, given.counts.destinations)),
      program(nodes),
      call(named) {
  if (given.counts.on_gpu) {
    streams = carve<StreamRef>(room, slots.size);
    job = {carve<Schedule>(room, 1).first, carve<JobWalk>(room, slots.size + kCounters),
           carve<Step>(room, reductions.size), carve<Staging>(room, slots.size)};
  }
  for (int index = 0, slot = 0, reduction = 0, destination = 0; index < results.size; ++index) {
    const ResultType& own = traits.results[index];
    results[index].slot = slot;
    results[index].reduction = reduction;
    results[index].reduction_end = reduction += own.reductions;
    for (int which = 0; which < own.destinations.size; ++which, ++destination) {
      static_cast<DestinationType&>(destinations[destination]) = own.destinations[which];
      destinations[destination].slot = slot + which;
    }
    for (const int end = slot + own.slots; slot < end; ++slot) slots[slot].result = index;
  }
}

GNOMON_DETAIL_ENTRY Statement::~Statement() {
  for (SlotPlan& slot : slots) slot.~SlotPlan();
  for (ReductionPlan& reduction : reductions) reduction.~ReductionPlan();
}

GNOMON_DETAIL_ENTRY void Statement::enter_destination(int result, int which,
                                                      const AnyView& destination,
                                                      NumberList value) {
  const auto [extents, rank] = destination.shape;
  for (int axis = 0; axis < value.count; ++axis) {
    if (value.values[axis] != 1 && value.values[axis] != extents[axis + rank - value.count]) {
      call.fail("a value of shape ", value, " does not broadcast to the destination's ",
                destination.shape);
    }
  }
  if (rank == 0 && destination.data == nullptr) call.fail("the destination has no memory yet");
  ResultPlan& plan = results[result];
  SlotPlan& slot = slots[plan.slot + which];
  plan.rank = rank;
  for (int axis = 0; axis < rank; ++axis) {
    keep_branches();
    plan.extent[axis] = extents[axis];
  }
  describe_memory(slot.operand, slot.stride.data(), destination);
  slot.operand.role = Role::destination;
}

GNOMON_DETAIL_ENTRY void Statement::enter_reduction(int index, const ReductionType& type,
                                                    const void* node, ReductionState& state,
                                                    Extents* rows) {
  ReductionPlan& plan = reductions[index];
  static_cast<ReductionType&>(plan) = type;
  plan.node = node;
  plan.state = &state;
  plan.hidden = {
      kMaxRank, 0, rows[0], {rows + 1, plan.slot_end - plan.input_slot}, plan.input_slot};
  for (SlotPlan& slot : slots.part(plan.input_slot, plan.slot_end)) {
    if (slot.owner < 0) slot.owner = index;
  }
}

}  // namespace gnomon::detail
