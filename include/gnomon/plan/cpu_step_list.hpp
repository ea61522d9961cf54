#pragma once

#include <new>

#include <gnomon/plan/cpu_lanes.hpp>

// Adds buffers and steps to a plan, each only once. That is what shares a repeated subexpression:
// equal tensors are one buffer, so equal steps on them are one step, and so on upwards.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

class StepList {
 public:
  explicit StepList(CpuPlan& plan) : plan_(plan) {}

  Buffer& buffer(int id) const { return plan_.buffers[id]; }

  void add_unused() {
    (::new (plan_.buffers.end()) Buffer{})->producer = -1;
    ++plan_.buffers.size;
  }

  __attribute__((noinline)) int add_tile(int bytes, Axes varies, Axes lanes, int level) {
    Buffer& tile = *::new (plan_.buffers.end()) Buffer;
    tile.origin = 0;
    tile.kind = Buffer::tile;
    tile.is_cleared = false;
    tile.bytes = bytes;
    tile.varies = varies;
    tile.lanes = lanes;
    tile.producer = plan_.steps.size;
    tile.level = level;
    tile.mentions = 1;
    return plan_.buffers.size++;
  }

  /// Keeps the buffer just past the list's end, unless an equal one is in the list.
  __attribute__((noinline)) int keep_if_new() {
    const Buffer& fresh = *plan_.buffers.end();
    for (int id = 1; id < plan_.buffers.size; ++id) {
      const Buffer& old = buffer(id);
      bool same = old.origin == fresh.origin && old.kind == fresh.kind &&
                  old.bytes == fresh.bytes && old.producer < 0;
      for (int axis = 0; same && axis < plan_.rank; ++axis) {
        same = old.stride[axis] == fresh.stride[axis];
      }
      if (same) return id;
    }
    return plan_.buffers.size++;
  }

  /// Starts a step, whose operands are all unused so far.
  __attribute__((noinline)) CpuStep begin(CpuStep::Kind kind, int outputs, int inputs) {
    CpuStep step{.kind = kind,
                 .first_operand = plan_.operands.size,
                 .operands = outputs + inputs,
                 .outputs = outputs};
    for (int k = 0; k < step.operands; ++k) plan_.operands[plan_.operands.size++] = 0;
    plan_.most_operands = greater(plan_.most_operands, step.operands);
    return step;
  }

  Span<int> inputs_of(const CpuStep& step) const {
    return {plan_.operands_of(step) + step.outputs, step.operands - step.outputs};
  }

  /// Its tiles must have been added just before.
  __attribute__((noinline)) CpuStep& add(const CpuStep& step) {
    return *::new (plan_.steps.first + plan_.steps.size++) CpuStep(step);
  }

  /// The outputs of an earlier step that computes the same, or null.
  __attribute__((noinline)) const int* find_twin(const CpuStep& step) const {
    if (step.kind != CpuStep::move && step.type->same == nullptr) return nullptr;
    for (const CpuStep& old : plan_.steps) {
      bool same = old.kernel == step.kernel && old.type == step.type &&
                  old.stored == CpuStep::never && old.loops.lanes == step.loops.lanes &&
                  old.reduces == step.reduces && old.varies == step.varies;
      for (int k = step.outputs; same && k < step.operands; ++k) {
        same = plan_.operands_of(old)[k] == plan_.operands_of(step)[k];
      }
      if (!same || (step.type != nullptr && !are_equal({step.type->same, old.node, step.node})))
        continue;
      for (int k = 0; k < old.outputs; ++k) ++buffer(plan_.operands_of(old)[k]).mentions;
      return plan_.operands_of(old);
    }
    return nullptr;
  }

  /// A tile with the values of a buffer, adjacent along `lanes`.
  __attribute__((noinline)) int fetch(int from, Axes lanes) {
    CpuStep step = begin_move(from, buffer(from).varies | lanes);
    step.loops.lanes = lanes;
    step.repeats = lanes & ~buffer(from).varies;
    if (const int* const twin = find_twin(step)) return twin[0];
    const int tile = add_tile(buffer(from).bytes, step.varies, lanes, buffer(from).level);
    plan_.operands_of(add(step))[0] = tile;
    return tile;
  }

  __attribute__((noinline)) void flush(int from, int to, CpuStep::Stored stored) {
    CpuStep step = begin_move(from, buffer(to).varies);
    step.stored = stored;
    plan_.operands_of(add(step))[0] = to;
  }

  /// Makes the step that writes a tile write a destination instead.
  __attribute__((noinline)) void redirect(int tile, int destination, CpuStep::Stored stored) {
    const int producer = buffer(tile).producer;
    buffer(tile) = buffer(destination);
    buffer(tile).producer = producer;
    plan_.steps[producer].stored = stored;
  }

  /// Drops each sum that another reduction has in its state, as `var` has that of `mean`. The bits
  /// are the same. A reduction that is split does not keep its merged state, and cannot do this.
  __attribute__((noinline)) void share_totals() {
    for (const CpuStep& keeper : plan_.steps) {
      const bool is_split = keeper.kind == CpuStep::fused_fold && plan_.parts > 1;
      if (!keeper.folds() || is_split || keeper.type->total.field <= 0) continue;
      const TotalType& total = keeper.type->total;
      for (CpuStep& sum : plan_.steps) {
        bool same = sum.kind == keeper.kind && sum.type->total.field == 0 &&
                    sum.type->total.input_tag == total.input_tag && sum.varies == keeper.varies &&
                    sum.reduces == keeper.reduces && sum.loops.lanes == keeper.loops.lanes;
        for (int k = 0; same && k < inputs_of(sum).size; ++k) {
          same = inputs_of(sum)[k] == inputs_of(keeper)[k];
        }
        if (!same || !are_equal({total.same, sum.type->total.input_of(sum.node),
                                 total.input_of(keeper.node)}))
          continue;
        const int dropped = plan_.operands_of(sum)[0];
        const int kept = plan_.operands_of(keeper)[keeper.type->results + total.field];
        for (int& id : plan_.operands) id = id == dropped ? kept : id;
        sum.kind = CpuStep::dropped;
        sum.outputs = sum.operands = 0;
      }
    }
  }

 private:
  bool are_equal(const EqualNodes& nodes) const {
    if (!nodes.same(nodes.first, nodes.second)) return false;
    plan_.equal_nodes[lesser(plan_.equal_count++, CpuPlan::kMostEqualNodes - 1)] = nodes;
    return true;
  }

  CpuStep begin_move(int from, Axes varies) {
    CpuStep step = begin(CpuStep::move, 1, 1);
    step.varies = varies;
    step.kernel = move_panel;
    step.node = static_cast<const void*>(&plan_.copies->of(buffer(from).bytes));
    inputs_of(step)[0] = from;
    return step;
  }

  CpuPlan& plan_;
};

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
