#pragma once

#include <gnomon/plan/cpu_planner.hpp>
#include <gnomon/plan/twins.hpp>

#if defined(__CUDACC__)
#include <gnomon/plan/gpu_planner.hpp>
#endif

namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

template <class xpu>
class GpuPlanner;

template <class xpu>
using LaunchPlanner = std::conditional_t<std::is_same_v<xpu, gpu>, GpuPlanner<xpu>, CpuPlanner>;

/// Decides which reductions the launch that uses them can compute, and computes the others first.
/// Those earlier launches run the same kernel with its other parts turned off, so an expression
/// needs no more kernels for being hard to fuse.
template <class xpu>
class FusionPlanner {
 public:
  explicit FusionPlanner(Statement& statement) : statement_(statement) {}

  /// Gives the space of some results its reduced axes. `row_axis` is the one that they must be,
  /// or -1. Returns whether the stores run along them, as softmax does and a sum does not.
  bool settle_results(Space& space, unsigned chosen, int row_axis) {
    if (statement_.reductions[0].first_twin < 0) find_twins(statement_);
    for (ReductionPlan& reduction : statement_.reductions) reduction.fused = false;
    for_each_outermost(chosen, [&](int index) { simplify_hidden_axes(index); });
    if (row_axis < 0) {
      for_each_outermost(
          chosen, [&](int index) { row_axis = greater(row_axis, row_axis_of(index, space)); });
    }
    if (row_axis >= 0) {
      space.move_to_back(row_axis);
      space.reduced = 1;
    } else {
      for_each_outermost(chosen, [&](int index) {
        // An empty axis in the space would keep the other reductions from being computed.
        const Space& hidden = statement_.reductions[index].hidden;
        if (space.reduced == 0 && hidden.size(0, hidden.rank) > 0 &&
            varies_with_every_output(index, space)) {
          append_hidden_axes(index, space);
        }
      });
    }
    for_each_outermost(chosen, [&](int index) { settle(index, space); });
    return row_axis >= 0;
  }

 private:
  static constexpr bool kGpu = std::is_same_v<xpu, gpu>;

  template <class Body>
  void for_each_child(int first, int end, const Body& body) {
    for (int index = end - 1; index >= first;
         index = statement_.reductions[index].first_inner - 1) {
      body(index);
    }
  }

  template <class Body>
  void for_each_outermost(unsigned chosen, const Body& body) {
    for (int index = 0; index < statement_.results.size; ++index) {
      const ResultPlan& result = statement_.results[index];
      if (((chosen >> index) & 1U) != 0) {
        for_each_child(result.reduction, result.reduction_end, body);
      }
    }
  }

  void simplify_hidden_axes(int index) {
    ReductionPlan& reduction = statement_.reductions[index];
    Space& hidden = reduction.hidden;
    if (hidden.size(0, hidden.rank) == 0) {
      // Nothing is read, so the input's layout must not matter.
      hidden.rank = 1;
      hidden.extent[0] = 0;
    }
    hidden.simplify(statement_.leading_input(hidden));
    for_each_child(reduction.first_inner, index, [&](int inner) { simplify_hidden_axes(inner); });
  }

  Space input_of(int index, const Space& space) const {
    const ReductionPlan& reduction = statement_.reductions[index];
    return space.part(reduction.input_slot, reduction.slot_end);
  }

  bool varies_with_every_output(int index, const Space& space) const {
    const Space input = input_of(index, space);
    for (int axis = 0; axis < space.kept(); ++axis) {
      if (!input.varies_along(axis)) return false;
    }
    return true;
  }

  /// The one axis that the reduction is broadcast along, if it reduced as many elements; else -1.
  int row_axis_of(int index, const Space& space) const {
    const Space& hidden = statement_.reductions[index].hidden;
    const Space input = input_of(index, space);
    int found = -1;
    for (int axis = 0; axis < space.rank; ++axis) {
      if (input.varies_along(axis)) continue;
      if (found >= 0 || hidden.rank != 1 || hidden.extent[0] != space.extent[axis]) return -1;
      found = axis;
    }
    return found;
  }

  void append_hidden_axes(int index, Space& space) const {
    const Space& hidden = statement_.reductions[index].hidden;
    for (int axis = 0; axis < hidden.rank; ++axis) space.append_reduced(hidden.extent[axis]);
  }

  /// Whether sweeping the space's reduced axes computes the reduction once for each of its values.
  bool fits(int index, const Space& space) const {
    const Space& hidden = statement_.reductions[index].hidden;
    const Space input = input_of(index, space);
    bool same = hidden.rank == space.reduced && varies_with_every_output(index, space);
    for (int axis = 0; same && axis < hidden.rank; ++axis) {
      const int swept = space.kept() + axis;
      same = hidden.extent[axis] == space.extent[swept] && !input.varies_along(swept);
    }
    return same;
  }

  void settle(int index, Space& space) {
    fits(index, space) ? fuse(index, space) : compute_first(index, space);
  }

  void fuse(int index, Space& space) {
    ReductionPlan& reduction = statement_.reductions[index];
    reduction.fused = true;
    for (int slot = reduction.input_slot; slot < reduction.slot_end; ++slot) {
      for (int axis = 0; axis < space.reduced; ++axis) {
        space.of_slot(slot)[space.kept() + axis] = reduction.hidden.of_slot(slot)[axis];
      }
    }
    for_each_child(reduction.first_inner, index, [&](int inner) {
      if (!try_to_nest(inner, space)) settle(inner, space);
    });
  }

  bool try_to_nest(int index, Space& space) {
    const bool has_rows = reduces_swept_rows(index, space);
    if (!has_rows && !is_outer_product(index, space)) return false;
    nest(index, space, has_rows);
    return true;
  }

  /// Whether it reduces the last of several swept axes, as a softmax inside a loss does. The CPU's
  /// boxes then hold whole rows, which come from memory once.
  bool reduces_swept_rows(int index, const Space& space) const {
    const int last = space.rank - 1;
    return !kGpu && space.reduced > 1 && space.extent[last] <= kLongestNested &&
           row_axis_of(index, space) == last;
  }

  /// Whether a short reduction has a value for each position of the space, though none of its
  /// inputs does. Stored, it could be far larger than they are.
  bool is_outer_product(int index, const Space& space) const {
    const ReductionPlan& reduction = statement_.reductions[index];
    const Space& hidden = reduction.hidden;
    const index_t count = kGpu ? reduction.nested_count : hidden.size(0, hidden.rank);
    if (count == 0 || count > kLongestNested || space.reduced == 0) return false;
    if (!kGpu && space.rank + space.nested + hidden.rank > kMaxRank) return false;
    const Space input = input_of(index, space);
    unsigned varies = 0;
    for (int axis = 0; axis < space.rank; ++axis) {
      if (input.varies_along(axis)) varies |= 1U << axis;
      // The CPU's box holds a short axis whole, and so computes the reduction once for all of it.
      const bool may_stand_still = !kGpu && axis < space.kept() && space.extent[axis] <= kShortAxis;
      if (varies >> axis == 0 && !may_stand_still) return false;
    }
    for (const Extents& stride : input.strides) {
      bool broadcast = false;
      for (int axis = 0; axis < space.rank; ++axis) {
        broadcast |= ((varies >> axis) & 1U) != 0 && stride[axis] == 0;
      }
      if (!broadcast) return false;
    }
    return true;
  }

  __attribute__((noinline, cold)) void nest(int index, Space& space, bool has_rows) {
    ReductionPlan& reduction = statement_.reductions[index];
    statement_.place(index, Placement::nested);
    if constexpr (kGpu) {
      for (SlotPlan& slot : statement_.slots.part(reduction.input_slot, reduction.slot_end)) {
        if (slot.operand.is_input()) slot.operand.role = Role::indirect;
      }
    } else {
      reduction.nested_axes = 0;
      for (int axis = 0; axis < reduction.hidden.rank; ++axis) {
        add_nested_axis(index, axis, space, has_rows ? space.rank - 1 : space.rank);
      }
      for_each_child(reduction.first_inner, index, [&](int inner) {
        if (try_to_nest(inner, space)) return;
        Space all = space;
        all.rank += std::exchange(all.nested, 0);
        compute_first(inner, all);
      });
    }
  }

  /// Takes the first axis from `axis` on that suits it, or a new one. Equal reductions then have
  /// the same axis, and are seen to be equal.
  void add_nested_axis(int index, int hidden_axis, Space& space, int axis) {
    ReductionPlan& reduction = statement_.reductions[index];
    const index_t extent = reduction.hidden.extent[hidden_axis];
    while (axis < space.rank + space.nested &&
           (space.extent[axis] != extent || ((reduction.nested_axes >> axis) & 1U) != 0 ||
            input_of(index, space).varies_along(axis))) {
      ++axis;
    }
    if (axis == space.rank + space.nested) {
      ++space.nested;
      space.extent[axis] = extent;
      for (Extents& stride : space.strides) stride[axis] = 0;
    }
    reduction.nested_axes |= 1U << axis;
    for (int slot = reduction.input_slot; slot < reduction.slot_end; ++slot) {
      space.of_slot(slot)[axis] = reduction.hidden.of_slot(slot)[hidden_axis];
    }
  }

  /// Leaves the reduction in scratch memory, where its output slots then point.
  __attribute__((noinline, cold)) void compute_first(int index, const Space& space) {
    ReductionPlan& reduction = statement_.reductions[index];
    const Space input = input_of(index, space);
    Extents layout{};
    const int element_bytes = statement_.slots[reduction.slot].operand.element_bytes;
    const index_t bytes =
        space.pack(layout, element_bytes, [&](int axis) { return input.varies_along(axis); });
    const bool is_needed = space.size(0, space.rank) > 0;
    const ReductionPlan* const twin = is_needed ? stored_twin(statement_, index, input) : nullptr;
    if (is_needed) statement_.place(index, Placement::in_memory);
    for (int k = 0; is_needed && k < reduction.input_slot - reduction.slot; ++k) {
      SlotPlan& output = statement_.slots[reduction.slot + k];
      if (twin == nullptr)
        output.scratch = Runtime<xpu>::scratch(bytes, statement_.stream, statement_.call);
      // Not the twin's origin, which is gone if a reduction around it has been computed.
      const SlotPlan& holder = twin == nullptr ? output : statement_.slots[twin->slot + k];
      output.operand.origin = address_of(holder.scratch.get());
      space.of_slot(reduction.slot + k) = layout;
    }
    if (is_needed && twin == nullptr) {
      Space own = space.part(reduction.slot, reduction.slot_end);
      own.reduced = 0;
      for (int axis = 0; axis < own.rank; ++axis) {
        if (layout[axis] == 0) own.extent[axis] = 1;
      }
      own.simplify(nullptr);
      append_hidden_axes(index, own);
      fuse(index, own);
      LaunchPlanner<xpu>(statement_, own, 0, 0).reduce(reduction.first_inner, index + 1);
    }
    for (int inner = reduction.first_inner; inner <= index; ++inner) {
      statement_.reductions[inner].fused = false;
      if (inner < index) statement_.place(inner, Placement::on_chip);
    }
    for (int slot = reduction.slot; slot < reduction.slot_end; ++slot) {
      const bool is_output = slot < reduction.input_slot;
      space.of_slot(slot) = is_output ? layout : Extents{};
      if (!is_output) statement_.slots[slot].operand = {};
    }
  }

  Statement& statement_;
};

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
