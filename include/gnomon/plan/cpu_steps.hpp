#pragma once

#include <gnomon/plan/cpu_step_list.hpp>

// Turns a statement's stages into steps. It works on whole extents; `cpu_boxes.hpp` then cuts them.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

/// What the steps ask of the boxes.
struct BoxNeeds {
  /// The lanes of the largest step, and its elements.
  int main = kNoAxis;
  index_t elements = 0;
  /// Axes that may not be cut.
  Axes whole = 0;
  /// Along these, reductions keep a result in each lane.
  Axes columns = 0;
  /// Reductions are broadcast back over their rows, for the stores or for another reduction.
  bool sweeps_back = false;
  /// Some gather reads a formula that rounds.
  bool gathers_compute = false;
  /// The stores only copy the results of this step, a fold, which may be able to write them itself.
  int copied_fold = -1;
};

class StepPlanner {
 public:
  /// `space_axis` gives the space's number for each of the plan's axes.
  StepPlanner(const Statement& statement, const Space& space, const int* space_axis, CpuPlan& plan,
              BoxNeeds& needs)
      : statement_(statement),
        stages_(statement.cpu.stages),
        space_(space),
        space_axis_(space_axis),
        plan_(plan),
        needs_(needs),
        list_(plan) {
    list_.add_unused();
  }

  /// How the stores may use memory.
  CpuAccess access;

  /// Adds all that the chosen results need.
  __attribute__((noinline)) void add_stores(unsigned chosen, CpuStep::Stored stored) {
    const StoresKernel& stores = statement_.cpu.stores;
    const int adds = statement_.results[0].accumulate ? 1 : 0;
    CpuStep step = list_.begin(CpuStep::map, statement_.destinations.size, stores.inputs + adds);
    int* const operands = plan_.operands_of(step);
    for (int k = 0; k < step.outputs; ++k) {
      const int slot = statement_.destinations[k].slot;
      if (((chosen >> statement_.slots[slot].result) & 1U) == 0) continue;
      operands[k] = tensor_at(slot);
      step.varies |= buffer(operands[k]).varies;
      if (stored == CpuStep::each_element && adds == 0) spare_ = operands[k];
    }
    const Axes possible_lanes = statement_.fold_slot < 0 ? ~0U : prepare_fold(step);
    stored_axes_ = step.varies;
    if (adds != 0) operands[step.outputs] = operands[0];
    for (int index = 0; index < statement_.results.size; ++index) {
      if (((chosen >> index) & 1U) == 0) continue;
      const ResultPlan& result = statement_.results[index];
      const ResultType& type = statement_.traits.results[index];
      const ResultStart& start = statement_.cpu.starts[index];
      add_inputs(operands + step.outputs + adds + start.input, result.slot + type.destinations.size,
                 result.slot + type.slots, start.stage, stores.inlines);
    }
    if (stores.copies && store_directly(step, stored)) return;
    const bool spreads = adds == 0 && drop_repeated_axes(step);
    if (spreads && stores.copies) {
      if (needs_.main == kNoAxis) needs_.main = longest_of(step.varies, plan_.extent);
      return spread(operands[1], operands[0], stored);
    }

    step.kernel = stores.kernel;
    step.node = plan_.program;
    step.chosen = chosen;
    step.access = access;
    step.stored = stored;
    choose_lanes(step, stores.lane_bytes, stores.cost, 0, possible_lanes);
    list_.add(step);
    const int index = plan_.steps.size - 1;
    if (spreads) return write_through_tile(index, 0);
    for (int k = 0; k < step.outputs; ++k) {
      if (!suits_lanes(plan_, buffer(operands[k]), step.loops.lanes)) write_through_tile(index, k);
    }
  }

  /// Adds a reduction that is computed first, and the moves to its scratch memory.
  __attribute__((noinline, cold)) void add_earlier_reduction(const ReductionPlan& reduction) {
    int index = 0;
    while (stages_[index].slot != reduction.slot ||
           stages_[index].type->kind != StageType::reduction) {
      ++index;
    }
    int results[3];
    add_reduction(results, index, false);
    for (int slot = reduction.slot; slot < reduction.input_slot; ++slot) {
      list_.flush(results[slot - reduction.slot], tensor_at(slot), CpuStep::each_output);
    }
  }

  /// Gives output k of a step of stores a tile, and a move from there to its destination.
  __attribute__((noinline)) void write_through_tile(int index, int k) {
    CpuStep& step = plan_.steps[index];
    int& output = plan_.operands_of(step)[k];
    Axes lanes = step.loops.lanes;
    // Rows that fill a pack need no room after them, and so `spread` need not close any gaps.
    if (const Axes flat = rows_to_repeat(step.varies, output);
        lanes == bit_of(first_of(flat)) && plan_.extent[first_of(flat)] >= step.pack) {
      lanes = flat;
    }
    const int tile = list_.add_tile(buffer(output).bytes, step.varies, lanes, 0);
    buffer(tile).producer = index;
    step.access.streaming = false;
    spread(tile, std::exchange(output, tile), step.stored);
  }

 private:
  Buffer& buffer(int id) const { return plan_.buffers[id]; }

  __attribute__((noinline)) Axes axes_of(int slot) const {
    Axes axes = 0;
    for (int axis = 0; axis < plan_.rank; ++axis) {
      if (space_.of_slot(slot)[space_axis_[axis]] != 0) axes |= bit_of(axis);
    }
    return axes;
  }

  __attribute__((noinline)) int tensor_at(int slot) {
    const Operand& operand = statement_.slots[slot].operand;
    Buffer& fresh = *::new (plan_.buffers.end()) Buffer;
    fresh.origin = operand.origin;
    fresh.kind = operand.element_bytes == 0 ? Buffer::counter : Buffer::tensor;
    fresh.bytes = operand.element_bytes;
    fresh.varies = axes_of(slot);
    fresh.slot = slot;
    fresh.producer = -1;
    fresh.level = 0;
    fresh.stride[kNoAxis] = 0;
    for (int axis = 0; axis < plan_.rank; ++axis) {
      fresh.stride[axis] = space_.of_slot(slot)[space_axis_[axis]];
    }
    return list_.keep_if_new();
  }

  /// Where short rows of the result repeat, it is faster to compute each value once and let a move
  /// repeat it. True if the step now has only the axes along which its inputs move.
  bool drop_repeated_axes(CpuStep& step) const {
    Axes read = 0;
    for (const int id : list_.inputs_of(step)) read |= buffer(id).varies;
    const bool drops = step.outputs == 1 && statement_.reductions.size == 0 &&
                       statement_.fold_slot < 0 && !statement_.traits.calls_user && read != 0 &&
                       (step.varies & ~read & 3U) != 0 && plan_.extent[0] < kLongestRepeatedRow;
    if (drops) step.varies = read;
    return drops;
  }

  /// If a destination repeats each element of short rows, the axes that lay those end to end, so
  /// that one move takes many. Otherwise none.
  __attribute__((noinline)) Axes rows_to_repeat(Axes source, int to) const {
    const int lane = first_of(source);
    if ((buffer(to).varies & ~source & 1U) == 0 || plan_.extent[lane] > kMostColumns) return 0;
    return bit_of(lane) | bit_of(first_of(without_first(source)));
  }

  /// Moves values to a destination that may repeat them.
  __attribute__((noinline)) void spread(int from, int to, CpuStep::Stored stored) {
    const Axes flat = rows_to_repeat(buffer(from).varies, to);
    needs_.whole |= bit_of(first_of(flat));
    if (!suits_lanes(plan_, buffer(from), flat)) from = list_.fetch(from, flat);
    list_.flush(from, to, stored);
  }

  /// See `Statement::fold_slot`. A tile could not add up a folded destination, so this returns the
  /// one axis along which that needs none.
  __attribute__((noinline, cold)) Axes prepare_fold(CpuStep& step) {
    const Axes folded = axes_of(statement_.fold_slot);
    step.varies |= folded;
    needs_.whole |= folded;
    const int* output = plan_.operands_of(step);
    while (buffer(*output).bytes == 0 || (buffer(*output).varies & folded) != 0) ++output;
    return bit_of(closest_axis(buffer(*output), buffer(*output).varies));
  }

  /// Lists what a kernel reads of slots [slot, end), whose stages begin at `index`.
  __attribute__((noinline)) void add_inputs(int* inputs, int slot, int end, int index,
                                            bool inlines) {
    while (slot < end) {
      if (index == stages_.size || stages_[index].slot != slot) {
        *inputs++ = tensor_at(slot++);
        continue;
      }
      const Stage& stage = stages_[index];
      const StageType& type = *stage.type;
      const bool is_optional = type.kind == StageType::reshape || (type.is_optional && inlines);
      if (is_optional && (type.kind == StageType::map ? !pays(index) : stage.kernel == nullptr)) {
        add_inputs(inputs + 1, slot + (type.kind == StageType::reshape ? 1 : 0), slot + type.slots,
                   index + 1, inlines);
      } else if (type.kind == StageType::map) {
        *inputs = add_map(index);
      } else if (type.kind != StageType::reduction) {
        add_gather(inputs, stage);
      } else if (add_reduction(inputs, index, true)) {
        for (int k = 1; k <= type.inputs[inlines ? 1 : 0]; ++k) inputs[-k] = 0;
      }
      inputs += type.results + (type.keeps_terms ? 1 : 0);
      if (is_optional) inputs += type.inputs[inlines ? 1 : 0];
      slot += type.slots;
      index += type.stages;
    }
  }

  /// Whether an optional stage is broadcast or repeated, so that a tile spares computing it again.
  __attribute__((noinline)) bool pays(int index) const {
    const Stage& stage = stages_[index];
    Axes varies = 0;
    for (int slot = stage.slot; slot < stage.slot + stage.type->slots; ++slot) {
      varies |= axes_of(slot) & (statement_.slots[slot].owner >= 0 ? ~plan_.swept : ~0U);
    }
    if ((stored_axes_ & ~varies) != 0) return true;
    for (const Stage& other : stages_) {
      if (&other == &stage || other.type != stage.type || stage.type->same == nullptr ||
          !space_.holds(other.slot)) {
        continue;
      }
      // Tiles change the boxes, and so the order of a sum, which no address may do.
      if (move_alike(stage.slot, other.slot, stage.type->slots, plan_.swept == 0)) return true;
    }
    return false;
  }

  __attribute__((noinline)) bool move_alike(int first, int second, int slots,
                                            bool from_one_origin) const {
    for (; slots > 0; --slots, ++first, ++second) {
      bool alike = !from_one_origin || statement_.slots[first].operand.origin ==
                                           statement_.slots[second].operand.origin;
      for (int axis = 0; axis < plan_.rank; ++axis) {
        alike &=
            space_.of_slot(first)[space_axis_[axis]] == space_.of_slot(second)[space_axis_[axis]];
      }
      if (!alike) return false;
    }
    return true;
  }

  __attribute__((noinline)) void follow_inputs(CpuStep& step, const Stage& stage) const {
    step.kernel = stage.kernel;
    step.node = stage.node;
    step.type = stage.type;
    step.access.prefetches = access.prefetches;
    for (const int id : list_.inputs_of(step)) {
      step.varies |= buffer(id).varies;
      step.level = greater(step.level, buffer(id).level);
    }
  }

  /// Also moves the inputs that do not suit them.
  __attribute__((noinline)) void choose_lanes(CpuStep& step, int lane_bytes, int cost, int passes,
                                              Axes possible = ~0U) {
    step.pack = statement_.cpu.register_bytes / lane_bytes;
    const Axes axes = (step.varies | step.reduces) & possible;
    const Axes lanes = LaneChooser{plan_,
                                   {plan_.operands_of(step), step.operands},
                                   axes,
                                   step.reduces,
                                   step.pack,
                                   lane_bytes,
                                   cost,
                                   24 * passes,
                                   passes > 0 && needs_.sweeps_back ? 2 : 1}
                           .choose();
    set_lanes(step, lanes);
    for (int& id : list_.inputs_of(step)) {
      // A fold does not ask its only input whether it stands still.
      const bool must_move = passes > 0 && step.operands == step.outputs + 1 &&
                             buffer(id).bytes != 0 && (buffer(id).varies & lanes) == 0;
      if (must_move || !suits_lanes(plan_, buffer(id), lanes)) id = list_.fetch(id, lanes);
    }
  }

  __attribute__((noinline)) void set_lanes(CpuStep& step, Axes lanes) {
    step.loops.lanes = lanes;
    if (lanes == 0) return;
    const int last = 31 - __builtin_clz(lanes);
    needs_.whole |= lanes & ~bit_of(last);
    const index_t elements = product_over(step.varies | step.reduces, plan_.extent);
    if (elements > needs_.elements) {
      needs_.elements = elements;
      needs_.main = last;
    }
  }

  __attribute__((noinline)) int add_map(int index) {
    const Stage& stage = stages_[index];
    const StageType& type = *stage.type;
    CpuStep step = list_.begin(CpuStep::map, 1, type.inputs[0]);
    add_inputs(list_.inputs_of(step).first, stage.slot, stage.slot + type.slots, index + 1, false);
    follow_inputs(step, stage);
    choose_lanes(step, type.lane_bytes, type.cost, 0);
    if (const int* const twin = list_.find_twin(step)) return twin[0];
    const int tile =
        list_.add_tile(type.result_bytes[0], step.varies, step.loops.lanes, step.level);
    plan_.operands_of(list_.add(step))[0] = tile;
    return tile;
  }

  /// A gather's kernel takes any strides, and any number of lanes.
  __attribute__((noinline)) void add_gather(int* results, const Stage& stage) {
    const StageType& type = *stage.type;
    CpuStep step = list_.begin(CpuStep::gather, type.results, type.slots);
    for (int k = 0; k < type.slots; ++k) list_.inputs_of(step)[k] = tensor_at(stage.slot + k);
    follow_inputs(step, stage);
    Axes counted = 0;
    GatherLanes chooser{plan_, list_.inputs_of(step).part(type.index_slots, type.slots),
                        step.varies};
    for (int k = 0; k < type.slots; ++k) {
      const Operand& operand = statement_.slots[stage.slot + k].operand;
      const Axes varies = buffer(list_.inputs_of(step)[k]).varies;
      if (k < type.index_slots) chooser.indexed |= varies;
      if (operand.role == Role::lookup) chooser.looked_up |= varies;
      if (operand.role == Role::coordinate) counted |= varies;
      if (operand.is_input()) chooser.read |= varies;
    }
    const auto [lane, row] = chooser.choose();
    step.loops.row = row;
    // It can then compute a formula once for all the picks from it.
    if ((chooser.indexed & bit_of(lane)) != 0 && chooser.sources.size > 1 &&
        lane != first_of(step.varies) && plan_.extent[lane] <= kMostColumns) {
      needs_.whole |= bit_of(lane);
    }
    step.looks_up = chooser.looked_up != 0;
    needs_.gathers_compute |= type.rounds;
    step.access.dense = true;
    for (int k = 0; k < type.slots; ++k) {
      const Buffer& input = buffer(list_.inputs_of(step)[k]);
      step.access.dense &=
          statement_.slots[stage.slot + k].operand.suits_dense_lanes(input.stride[lane]);
      // After a reshape, a pad's borders may fall on other lanes in each row.
      if (type.has_pads && input.kind == Buffer::counter && input.stride[lane] != 0 &&
          input.stride[step.loops.row] != 0) {
        step.loops.row = kNoAxis;
      }
    }
    const Axes rest = step.varies & ~bit_of(lane) & ~bit_of(step.loops.row);
    // Beyond the cache, large panels are written faster in their order than as tasks out of it.
    const bool keeps_order = access.prefetches && (counted & bit_of(first_of(rest))) != 0 &&
                             product_over(step.varies & ~rest, plan_.extent) >= kLargePanel;
    if (type.has_pads && !keeps_order) step.loops.task = first_of(rest & ~counted);
    set_lanes(step, bit_of(lane));
    const int* found = list_.find_twin(step);
    if (found == nullptr) {
      // Short rows lie end to end, as a map over them will want.
      Axes flat = bit_of(lane);
      if (lane == first_of(step.varies) && plan_.extent[lane] < 2 * kShortAxis) {
        needs_.whole |= flat;
        flat |= bit_of(first_of(without_first(step.varies)));
      } else if (row > lane && chooser.only_chooses(first_of(step.varies)) &&
                 plan_.extent[lane] <= kMostColumns) {
        // And as the move that interleaves them will.
        needs_.whole |= flat;
        flat |= bit_of(row);
      }
      for (int k = 0; k < type.results; ++k) {
        plan_.operands_of(step)[k] = list_.add_tile(type.result_bytes[k], step.varies, flat, 0);
      }
      found = plan_.operands_of(list_.add(step));
    }
    for (int k = 0; k < type.results; ++k) results[k] = found[k];
  }

  /// Lists its results, and then its terms. True if it keeps those.
  __attribute__((noinline)) bool add_reduction(int* results, int index, bool may_keep) {
    const Stage& stage = stages_[index];
    const StageType& type = *stage.type;
    const ReductionPlan* reduction = statement_.reductions.first;
    while (reduction->slot != stage.slot) ++reduction;
    const bool is_nested = reduction->state->placement == Placement::nested;
    if (!reduction->fused && !is_nested) {
      for (int k = 0; k < type.results; ++k) results[k] = tensor_at(stage.slot + k);
      return false;
    }
    CpuStep step = list_.begin(is_nested ? CpuStep::nested_fold : CpuStep::fused_fold,
                               type.results + type.fields + 1, type.inputs[0]);
    step.reduces = is_nested ? 0 : plan_.swept;
    for (int axis = 0; is_nested && axis < plan_.rank; ++axis) {
      step.reduces |= ((reduction->nested_axes >> space_axis_[axis]) & 1U) << axis;
    }
    if (is_nested) needs_.whole |= step.reduces;
    const bool is_empty = product_over(step.reduces, plan_.extent) == 0;
    if (!is_empty) {
      add_inputs(list_.inputs_of(step).first, reduction->input_slot, reduction->slot_end, index + 1,
                 false);
    }
    follow_inputs(step, stage);
    step.varies =
        is_nested ? step.varies & ~step.reduces : plan_.all() & ~plan_.swept & ~plan_.nested;
    if (!is_nested) plan_.levels = greater(plan_.levels, ++step.level);
    needs_.sweeps_back |= step.level > 1;
    if (is_empty) {
      step.pack = statement_.cpu.register_bytes / type.lane_bytes;
      set_lanes(step, bit_of(first_of(step.varies)));
    } else {
      choose_lanes(step, type.lane_bytes, type.cost, type.passes);
    }
    step.result_loops.lanes = step.loops.lanes;
    if ((step.loops.lanes & step.reduces) == 0) {
      step.kernel = stage.by_columns;
      needs_.columns |= step.loops.lanes;
    } else {
      step.pack = statement_.cpu.register_bytes / stage.row_lane_bytes;
      const bool first_is_long = plan_.extent[first_of(step.varies)] >= kShortAxis;
      step.result_loops.lanes =
          bit_of(first_is_long ? first_of(step.varies) : longest_of(step.varies, plan_.extent));
    }
    step.merge = stage.merge;
    step.reducer = stage.reducer;
    const int input_slots = reduction->slot_end - reduction->input_slot;
    const bool keeps =
        type.keeps_terms && may_keep && !is_empty &&
        ((step.varies | step.reduces) & plan_.nested) == 0 &&
        move_alike(stage.slot - input_slots, reduction->input_slot, input_slots, true);
    const int* found = list_.find_twin(step);
    if (found == nullptr) found = add_fold(step, keeps);
    for (int k = 0; k < type.results; ++k) results[k] = found[k];
    return keeps && (results[type.results] = found[step.outputs - 1]) != 0;
  }

  __attribute__((noinline)) const int* add_fold(const CpuStep& step, bool keeps) {
    const StageType& type = *step.type;
    int* const outputs = plan_.operands_of(step);
    const auto tile = [&](int bytes) {
      return list_.add_tile(bytes, step.varies, step.result_loops.lanes, step.level);
    };
    for (int k = 0; k < type.fields; ++k) outputs[type.results + k] = tile(type.field_bytes[k]);
    for (int k = 0; k < type.results; ++k) {
      outputs[k] = type.finishes ? tile(type.result_bytes[k]) : outputs[type.results];
    }
    if (keeps) outputs[step.outputs - 1] = place_terms(step);
    return plan_.operands_of(list_.add(step));
  }

  /// In the destination, whose lines then arrive while the fold computes, or else in a tile. 0 if
  /// the rows are too long for either.
  int place_terms(const CpuStep& step) {
    const Axes lanes = step.loops.lanes;
    const Axes axes = step.varies | step.reduces;
    const bool by_rows = (lanes & step.reduces) != 0;
    const int bytes = step.type->result_bytes[0];
    const index_t length = product_over(step.reduces, plan_.extent);
    if (length > longest_part(plan_, by_rows)) return 0;
    const Buffer& spare = buffer(spare_);
    const bool borrows = by_rows && access.only_writes && !access.streaming &&
                         spare.bytes == bytes && spare.varies == axes && length >= step.pack &&
                         suits_lanes(plan_, spare, lanes);
    if (!borrows && length * bytes * (by_rows ? 1 : kShortestLanes) > kLargeTileBytes) return 0;
    needs_.whole |= step.reduces;
    const int terms = list_.add_tile(bytes, axes, lanes, step.level);
    if (borrows) {
      buffer(terms) = spare;
      buffer(terms).producer = plan_.steps.size;
      buffer(terms).level = step.level;
      spare_ = 0;
    }
    return terms;
  }

  /// Leaves out stores that would only copy what another step can write. False if they are needed.
  __attribute__((noinline)) bool store_directly(const CpuStep& step, CpuStep::Stored stored) {
    const int* const outputs = plan_.operands_of(step);
    const int* const inputs = outputs + step.outputs;
    const Buffer& from = buffer(inputs[0]);
    if (from.varies != step.varies) return false;
    if (from.producer < 0) {
      // A long transposition goes through a tile, from which whole lines are stored.
      const int written = closest_axis(buffer(outputs[0]), step.varies);
      const int read = closest_axis(from, step.varies);
      const bool is_long = lesser(plan_.extent[written], plan_.extent[read]) >= kShortestLanes;
      const bool suits = suits_lanes(plan_, from, bit_of(written));
      if ((is_long && (read != written || suits)) || !access.only_writes) return false;
      needs_.main =
          plan_.extent[written] < kShortAxis ? first_of(without_first(step.varies)) : written;
      list_.flush(inputs[0], outputs[0], stored);
      return true;
    }
    CpuStep& producer = plan_.steps[from.producer];
    const int lane = first_of(producer.loops.lanes);
    const bool is_turned = lane != first_of(step.varies);
    if (producer.kind == CpuStep::gather && (!is_turned || producer.looks_up)) {
      producer.access.streaming = access.streaming;
      for (int k = 0; k < step.outputs; ++k) {
        producer.access.dense &= suits_lanes(plan_, buffer(outputs[k]), producer.loops.lanes);
        list_.redirect(inputs[k], outputs[k], stored);
      }
      return true;
    }
    if (producer.folds() && access.only_writes) needs_.copied_fold = from.producer;
    for (int k = 0; k < step.outputs; ++k) list_.flush(inputs[k], outputs[k], stored);
    return true;
  }

  const Statement& statement_;
  Span<Stage> stages_;
  const Space& space_;
  const int* space_axis_;
  CpuPlan& plan_;
  BoxNeeds& needs_;
  StepList list_;
  Axes stored_axes_ = 0;
  /// A destination that can hold a fold's terms until it is written, or 0.
  int spare_ = 0;
};

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
