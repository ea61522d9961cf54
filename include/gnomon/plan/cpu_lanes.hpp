#pragma once

#include <gnomon/plan/cpu_plan.hpp>

// Chooses the axes along which a step's lanes run. Kernels only take operands that are adjacent
// along their lanes or stand still, so each choice costs some moves, and short lanes waste packs.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

/// Whether a kernel can take a buffer as it is. One that it writes may not stand still.
__attribute__((noinline)) inline bool suits_lanes(const CpuPlan& plan, const Buffer& buffer,
                                                  Axes lanes) {
  if ((buffer.varies & lanes) == 0) return true;
  const int first = first_of(lanes);
  if (buffer.kind == Buffer::tile) {
    return buffer.lanes == lanes || lanes == bit_of(first_of(buffer.lanes));
  }
  index_t step = buffer.kind == Buffer::counter ? buffer.stride[first] : buffer.bytes;
  for (; lanes != 0; lanes = without_first(lanes)) {
    if (buffer.stride[first_of(lanes)] != step) return false;
    step *= plan.extent[first_of(lanes)];
  }
  return true;
}

/// The axis along which a buffer's elements are closest.
__attribute__((noinline)) inline int closest_axis(const Buffer& buffer, Axes axes) {
  int closest = kNoAxis;
  for (axes &= buffer.varies; axes != 0; axes = without_first(axes)) {
    const int axis = first_of(axes);
    if (closest == kNoAxis || magnitude(buffer.stride[axis]) < magnitude(buffer.stride[closest])) {
      closest = axis;
    }
  }
  return closest;
}

struct LaneChooser {
  const CpuPlan& plan;
  Span<const int> operands;
  Axes axes;
  Axes reduces;
  int pack;
  int lane_bytes;
  /// Instructions for a pack, and to finish a row that is reduced along the lanes.
  int pack_cost;
  int join_cost;
  /// 2 if what is moved into a tile will have to be moved back.
  int move_weight = 1;

  __attribute__((noinline)) Axes choose() const {
    Axes best = bit_of(first_of(axes));
    if (without_first(axes) == 0) return best;
    bool is_plain = plan.extent[first_of(axes)] >= lesser(4 * pack, 128);
    for (const int id : operands) is_plain = is_plain && suits_lanes(plan, plan.buffers[id], best);
    if (is_plain) return best;

    index_t least = cost_of(best);
    const auto consider = [&](Axes lanes) {
      const index_t cost = cost_of(lanes);
      if (cost >= least) return;
      least = cost;
      best = lanes;
    };
    if (const Axes flat = flattened(); without_first(flat) != 0) consider(flat);
    for (Axes rest = without_first(axes); rest != 0; rest = without_first(rest)) {
      consider(bit_of(first_of(rest)));
    }
    return best;
  }

 private:
  /// The first axes, up to the one that makes them long. They are all reduced, or none is.
  Axes flattened() const {
    Axes flat = 0;
    for (Axes rest = axes; rest != 0 && product_over(flat, plan.extent) < greater(2 * pack, 32);
         rest = without_first(rest)) {
      flat |= bit_of(first_of(rest));
    }
    return (flat & reduces) == 0 || (flat & ~reduces) == 0 ? flat : 0;
  }

  /// In sixteenths of an instruction for each pack of elements.
  __attribute__((noinline)) index_t cost_of(Axes lanes) const {
    const auto length = static_cast<int>(lesser<index_t>(product_over(lanes, plan.extent), 4096));
    int row_cost = (lanes & reduces) != 0 ? join_cost : 8 + operands.size;
    for (const int id : operands) {
      // A map sets up each row, and repeats each element that stands still along it.
      const Buffer& buffer = plan.buffers[id];
      const bool is_repeated =
          buffer.bytes != 0 && (buffer.varies & lanes) == 0 && buffer.producer < 0;
      if (reduces == 0) row_cost += is_repeated ? 10 : 2;
    }
    int packs = (length + pack - 1) >> __builtin_ctz(static_cast<unsigned>(pack));
    // A map computes pairs.
    if (reduces == 0) packs += packs % 2;
    index_t cost = (pack_cost * packs + row_cost) * 16 * pack / length;
    for (const int id : operands) {
      const Buffer& buffer = plan.buffers[id];
      int move = 0;
      if (!suits_lanes(plan, buffer, lanes)) {
        if (buffer.kind == Buffer::counter) return kTop<index_t>;
        // A pack of narrower elements is only a part of a register.
        const int part = lesser(16 * greater(buffer.bytes, 2) / lane_bytes, 16);
        move = part * move_weight * move_cost(buffer, lanes, length);
      } else if (length < pack && buffer.kind == Buffer::tensor && (buffer.varies & lanes) != 0) {
        move = 48 * pack / length;
      }
      if (move == 0) continue;
      // One tile serves all the positions of the axes that it does not follow.
      Axes shared = axes & ~buffer.varies;
      if (without_first(lanes) != 0 && (buffer.varies >> (31 - __builtin_clz(lanes))) != 0) {
        shared &= ~lanes;
      }
      cost += move / static_cast<int>(lesser<index_t>(product_over(shared, plan.extent), 16));
    }
    return cost;
  }

  int move_cost(const Buffer& buffer, Axes lanes, int length) const {
    if (without_first(lanes) != 0) {
      const bool in_order = buffer.kind != Buffer::tile || (buffer.varies & lanes) != lanes;
      return in_order ? 3 : 6;
    }
    if (buffer.kind == Buffer::tile) return 6;
    const index_t step = magnitude(buffer.stride[first_of(lanes)]);
    if (step <= index_t{4} * buffer.bytes) {
      // A row that does not fill a register is not shuffled.
      const int shuffled = lesser(pack * lane_bytes / buffer.bytes, 16);
      if (length < shuffled) return 2 * shuffled;
      return 1 + static_cast<int>(step) / buffer.bytes + 8 * shuffled / length;
    }
    return magnitude(buffer.stride[closest_axis(buffer, axes)]) == buffer.bytes ? 8 : 20;
  }
};

/// A gather takes any strides, but is fastest along its source. A move then does any transposition.
struct GatherLanes {
  const CpuPlan& plan;
  /// Its operands, without those of an index.
  Span<int> sources;
  Axes axes;
  /// Along these its index moves, what it looks up, and what it reads.
  Axes indexed = 0;
  Axes looked_up = 0;
  Axes read = 0;

  struct Choice {
    int lane;
    int row;
  };

  __attribute__((noinline)) Choice choose() const {
    int lane = looked_up == 0 ? along_sources() : first_of(axes);
    // Along a short axis that only chooses between sources, a move interleaves them faster.
    const int next = first_of(without_first(axes));
    if (only_chooses(lane) && product_over(without_first(axes), plan.extent) >= kShortAxis)
      lane = next;
    // Its lanes had best share what it looks up, unless it has only a value for each row.
    for (Axes rest = axes & ~looked_up; (looked_up & 1U) != 0 && lane == 0 && rest != 0;
         rest = without_first(rest)) {
      if (plan.extent[first_of(rest)] >= kShortestSharedLookup) return {first_of(rest), lane};
    }
    // Each call should have many rows.
    const Axes rest = axes & ~bit_of(lane);
    const int row = first_of(rest);
    const bool has_few = only_chooses(row) || ((indexed | looked_up) == 0 && plan.extent[row] < 4);
    return {lane, has_few ? longest_of(rest, plan.extent) : row};
  }

  /// Whether an axis is short, and only chooses between sources.
  bool only_chooses(int axis) const {
    return ((read | indexed | looked_up) & bit_of(axis)) == 0 &&
           plan.extent[axis] < kShortestSharedLookup;
  }

 private:
  /// The result's closest axis, unless every source that is not broadcast prefers another.
  int along_sources() const {
    const int first = first_of(axes);
    int lane = first;
    for (const int id : sources) {
      const Buffer& source = plan.buffers[id];
      if (source.kind != Buffer::tensor || (source.varies | indexed) != axes) continue;
      const int preferred = preferred_by(source);
      if (preferred == first) return first;
      if (lane == first && preferred != kNoAxis) lane = preferred;
    }
    return lane;
  }

  int preferred_by(const Buffer& source) const {
    const int closest = closest_axis(source, axes);
    if (closest == kNoAxis) return kNoAxis;
    if (magnitude(source.stride[closest]) > index_t{4} * source.bytes) {
      // Its elements are closest along the axis that is picked from, which has no stride here.
      if (plan.extent[first_of(indexed)] >= kShortAxis) return first_of(indexed);
      // A formula is computed on short records as on any others, after they are turned.
      if (indexed == 0 || sources.size == 1) return kNoAxis;
    }
    // Even a short record is picked faster whole than field by field.
    const index_t shortest = (indexed & bit_of(first_of(axes))) != 0 ? 3 : kShortAxis;
    return plan.extent[closest] >= lesser(shortest, plan.extent[first_of(axes)]) ? closest
                                                                                 : kNoAxis;
  }
};

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
