#pragma once

#include <gnomon/plan/cpu_steps.hpp>

// Once the boxes are cut, lays out the tiles and gives each step its loops.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

class TilePlanner {
 public:
  TilePlanner(CpuPlan& plan, StepPlanner& steps) : plan_(plan), steps_(steps), list_(plan) {
    least_[kNoAxis] = most_[kNoAxis] = 1;
    for (int axis = 0; axis < plan.rank; ++axis) {
      const Sections& sections = plan.sections[axis];
      least_[axis] = lesser(sections.length, sections.last_length);
      most_[axis] = greater(sections.length, sections.last_length);
      if (most_[axis] != 1) looped_ |= bit_of(axis);
      if (sections.count > 1) cut_ |= bit_of(axis);
    }
  }

  __attribute__((noinline)) void lay_out(int copied_fold, int sign_input) {
    if (plan_.steps.size > 2) list_.share_totals();
    for (int index = 0, count = plan_.steps.size; index < count; ++index) {
      CpuStep& step = plan_.steps[index];
      if (step.kind <= CpuStep::move) continue;
      choose_loops(step);
      if (step.access.streaming) step.access.streaming = fills_lines(step);
      if (step.kind != CpuStep::gather && is_narrow(step)) pad_operands(index);
    }
    if (copied_fold >= 0) fold_into_destination(plan_.steps[copied_fold]);
    for (CpuStep& step : plan_.steps) {
      const int* const outputs = plan_.operands_of(step);
      const int results = step.folds() ? step.type->results : 0;
      const int fields_end = step.folds() ? step.outputs - 1 : 0;
      const index_t begin = plan_.tile_bytes;
      for (int k = results; k < fields_end; ++k) place(plan_.buffers[outputs[k]]);
      step.state_bytes = plan_.tile_bytes - begin;
      plan_.tile_bytes += step.state_bytes;
      for (int k = 0; k < step.outputs; ++k) {
        if (k >= fields_end || (k < results && step.type->finishes))
          place(plan_.buffers[outputs[k]]);
      }
    }
    for (int index = 0; index < plan_.steps.size; ++index) {
      CpuStep& step = plan_.steps[index];
      if (step.kind == CpuStep::map) lengthen_rows(step);
      if (sign_input >= 0 && step.kind == CpuStep::map && step.type == nullptr)
        pass_places(step, list_.inputs_of(step)[sign_input]);
      if (step.kind != CpuStep::move) continue;
      choose_move_loops(step);
      if (plan_.steps.size > 2) join_fields(index);
    }
  }

 private:
  bool is_narrow(const CpuStep& step) const {
    return product_over(step.loops.lanes, least_) < step.pack;
  }

  /// Streaming stores pay where they fill whole lines.
  __attribute__((noinline, cold)) bool fills_lines(const CpuStep& step) const {
    for (const int id : Span<int>{plan_.operands_of(step), step.outputs}) {
      const Buffer& output = plan_.buffers[id];
      const index_t bytes = product_over(step.loops.lanes, least_) * output.bytes;
      if (bytes < kStreamingRowBytes &&
          ((output.origin | output.stride[step.loops.row] | bytes) & 63) != 0) {
        return false;
      }
    }
    return true;
  }

  __attribute__((noinline)) void choose_loops(CpuStep& step) const {
    Loops& loops = step.loops;
    const Axes rest = (step.varies | step.reduces) & looped_ & ~loops.lanes;
    if (step.kind == CpuStep::map) {
      const bool first_is_long = most_[first_of(rest)] >= 4;
      loops.row = first_is_long ? first_of(rest) : longest_of(rest, most_);
    } else if (step.folds()) {
      const Axes kept = step.varies & looped_ & ~step.result_loops.lanes;
      step.result_loops.task = longest_of(kept, most_);
      step.result_loops.outer = kept & ~bit_of(step.result_loops.task);
      loops.row = longest_of(rest & step.reduces, most_);
      const bool by_rows = (loops.lanes & step.reduces) != 0;
      loops.task = by_rows ? first_of(step.result_loops.lanes) : step.result_loops.task;
    }
    loops.outer = rest & ~bit_of(loops.row) & ~bit_of(loops.task);
  }

  /// Spares a step its calls along the axes that every operand crosses as it does the rows.
  __attribute__((noinline)) void lengthen_rows(CpuStep& step) const {
    Loops& loops = step.loops;
    for (int inner = loops.row; loops.outer != 0 && (cut_ & bit_of(inner)) == 0;) {
      const int axis = first_of(loops.outer);
      for (const int id : Span<int>{plan_.operands_of(step), step.operands}) {
        const AxisNumbers& stride = plan_.buffers[id].stride;
        if (stride[axis] != stride[inner] * most_[inner]) return;
      }
      loops.more_rows |= bit_of(inner = axis);
      loops.outer = without_first(loops.outer);
    }
  }

  /// Spares writing and reading each sign of a long row, if only these stores ask for them.
  __attribute__((noinline, cold)) void pass_places(CpuStep& stores, int input) const {
    const Buffer& signs = plan_.buffers[input];
    const int lane = first_of(stores.loops.lanes);
    if (signs.kind != Buffer::tile || least_[lane] < index_t{kShortestSignRuns} * stores.pack) {
      return;
    }
    CpuStep& producer = plan_.steps[signs.producer];
    if (producer.kind != CpuStep::gather || signs.mentions > 1 ||
        (producer.loops.lanes | stores.loops.lanes) != bit_of(lane)) {
      return;
    }
    const Span<int> position_and_index = list_.inputs_of(producer);
    stores.access.has_places = producer.access.has_places =
        plan_.buffers[position_and_index[0]].stride[lane] == 1 &&
        plan_.buffers[position_and_index[1]].stride[lane] == 0;
  }

  /// Kernels read and write whole packs, for which only a tile has room.
  __attribute__((noinline)) void pad_operands(int index) {
    const CpuStep& step = plan_.steps[index];
    for (int& id : list_.inputs_of(step)) {
      if ((plan_.buffers[id].varies & step.loops.lanes) == 0) continue;
      if (plan_.buffers[id].kind == Buffer::tensor) id = list_.fetch(id, step.loops.lanes);
      Buffer& input = plan_.buffers[id];
      if (input.kind != Buffer::tile) continue;
      const CpuStep::Kind producer = plan_.steps[input.producer].kind;
      input.is_cleared |= producer == CpuStep::move || producer == CpuStep::gather;
    }
    for (int k = 0; step.stored != CpuStep::never && k < step.outputs; ++k) {
      if (plan_.buffers[plan_.operands_of(step)[k]].kind == Buffer::tensor) {
        steps_.write_through_tile(index, k);
      }
    }
  }

  /// If its state is its result, and never has to be merged. The move from there is then dropped.
  void fold_into_destination(CpuStep& fold) {
    if (fold.type->finishes || ((fold.loops.outer | cut_) & fold.reduces) != 0 ||
        ((fold.loops.lanes & fold.reduces) == 0 && is_narrow(fold))) {
      return;
    }
    for (CpuStep& flush : plan_.steps) {
      if (flush.stored == CpuStep::never) continue;
      const int* const ends = plan_.operands_of(flush);
      if (!suits_lanes(plan_, plan_.buffers[ends[0]], fold.result_loops.lanes)) return;
      return list_.redirect(ends[1], ends[0], std::exchange(flush.stored, CpuStep::never));
    }
  }

  __attribute__((noinline)) void place(Buffer& tile) {
    if (tile.kind != Buffer::tile) return;
    tile.stride = {};
    index_t size = tile.bytes;
    const auto add_axes = [&](Axes axes) {
      for (; axes != 0; axes = without_first(axes)) {
        tile.stride[first_of(axes)] = size;
        size *= greater<index_t>(most_[first_of(axes)], 1);
      }
    };
    add_axes(tile.lanes);
    size = (size + 63) & -64;
    // Rows a multiple of 1 KB apart would compete for a few sets of the cache.
    if (size % 1024 == 0) size += 64;
    add_axes(tile.varies & ~tile.lanes);
    tile.origin = plan_.tile_bytes;
    tile.room = size;
    plan_.tile_bytes += size;
  }

  /// Its panel has the axis that is closest on each side, and a long one if those are short.
  __attribute__((noinline)) void choose_move_loops(CpuStep& step) const {
    const int* const ends = plan_.operands_of(step);
    const Axes axes = step.varies & looped_;
    const int lane = closest_axis(plan_.buffers[ends[0]], axes);
    const Axes rest = axes & ~bit_of(lane);
    const Buffer& from = plan_.buffers[ends[1]];
    int row = closest_axis(from, axes);
    if (row == lane) row = closest_axis(from, rest);
    step.loops = {bit_of(lane), row, kNoAxis, rest & ~bit_of(row)};
    lengthen_rows(step);
    const index_t rows = most_[row] * product_over(step.loops.more_rows, most_);
    if (row != kNoAxis && greater(most_[lane], rows) >= kShortAxis) return;
    row = longest_of(rest, most_);
    step.loops = {bit_of(lane), row, kNoAxis, rest & ~bit_of(row)};
  }

  /// Moves of tensors that are the fields of the same records become one, which reads or writes
  /// whole packs. Its rows are the fields.
  __attribute__((noinline)) void join_fields(int first) {
    CpuStep& joined = plan_.steps[first];
    const int outside = joined.stored == CpuStep::never ? 1 : 0;
    const auto side = [&](int index, int which) -> Buffer& {
      return plan_.buffers[plan_.operands_of(plan_.steps[index])[which]];
    };
    Buffer& tensor = side(first, outside);
    Buffer& tile = side(first, 1 - outside);
    const index_t fields = tensor.stride[first_of(joined.loops.lanes)] >>
                           __builtin_ctz(static_cast<unsigned>(tensor.bytes));
    if (fields < 2 || fields > kMostJoinedFields || tensor.kind != Buffer::tensor ||
        tile.kind != Buffer::tile || joined.repeats != 0) {
      return;
    }
    int others[kMostJoinedFields] = {first};
    for (int field = 1; field < fields; ++field) {
      const auto is_field = [&](int index) {
        const CpuStep& other = plan_.steps[index];
        if (other.kind != CpuStep::move || other.stored != joined.stored) return false;
        const Buffer& next = side(index, outside);
        const Buffer& own = side(index, 1 - outside);
        bool follows = next.kind == Buffer::tensor && next.bytes == tensor.bytes &&
                       next.origin == tensor.origin + index_t{field} * tensor.bytes &&
                       own.kind == Buffer::tile && own.lanes == tile.lanes &&
                       own.varies == tile.varies && (outside == 1 || own.producer == tile.producer);
        for (int axis = 0; axis < plan_.rank; ++axis)
          follows &= next.stride[axis] == tensor.stride[axis];
        return follows;
      };
      int& index = others[field] = 0;
      while (index < plan_.steps.size && !is_field(index)) ++index;
      if (index == plan_.steps.size) return;
    }
    // The tiles move to the end of the room, in the order of their fields.
    for (const int index : Span<int>{others, static_cast<int>(fields)}) {
      Buffer& own = side(index, 1 - outside);
      own.origin = std::exchange(plan_.tile_bytes, plan_.tile_bytes + own.room);
      if (outside == 1) own.producer = first;
      if (index != first) plan_.steps[index].stored = CpuStep::never;
    }
    tensor.stride[kNoAxis] = tensor.bytes;
    tile.stride[kNoAxis] = tile.room;
    joined.fields = static_cast<int>(fields);
    joined.loops.outer |=
        bit_of(std::exchange(joined.loops.row, kNoAxis)) | std::exchange(joined.loops.more_rows, 0);
  }

  static constexpr int kMostJoinedFields = 4;

  CpuPlan& plan_;
  StepPlanner& steps_;
  StepList list_;
  /// The shortest and the longest section of each axis.
  AxisNumbers least_;
  AxisNumbers most_;
  Axes looped_ = 0;
  Axes cut_ = 0;
};

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
