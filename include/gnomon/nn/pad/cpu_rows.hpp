#pragma once

#include <gnomon/nn/pad/cpu.hpp>
#include <gnomon/nn/pad/cpu_moves.hpp>

// Turns a panel of a pad of a plain tensor, or of its gradient, into moves of whole rows, which
// then serve all of the panel's images.
namespace gnomon::detail {

template <bool kGradient>
class PadRows {
 public:
  __attribute__((noinline)) static bool try_to_run(const PaddedPanel& padded,
                                                   RowMoveKernel kernel) {
    PadRows rows(padded, kernel);
    if (!rows.find_lane_axis()) return false;
    rows.run();
    return true;
  }

 private:
  PadRows(const PaddedPanel& padded, RowMoveKernel kernel)
      : padded_(padded),
        kernel_(kernel),
        panel_(padded.panel),
        source_(panel_.walks[1 + padded.axes.size]) {
    list_.lanes = panel_.lanes;
    list_.prefetches = panel_.access.prefetches;
    list_.constant = padded.constant;
  }

  const PanelWalk& position(int axis) const { return panel_.walks[1 + axis]; }

  static PanelWalk from_row(PanelWalk walk, index_t row) {
    walk.offset += row * walk.row_step;
    return walk;
  }

  /// The lanes have to follow one padded axis, whose border is narrow.
  bool find_lane_axis() {
    if (!panel_.access.dense) return false;
    for (int axis = 0; axis < padded_.axes.size; ++axis) {
      if (position(axis).lane_step == 0) continue;
      const Widths widths = padded_.axes[axis].widths;
      if (lane_axis_ >= 0 || position(axis).lane_step != 1 || position(axis).row_step != 0 ||
          padded_.strides[axis] != source_.lane_step ||
          widths.before + widths.after > RowMoves::kMostBorderElements) {
        return false;
      }
      lane_axis_ = axis;
    }
    return lane_axis_ >= 0;
  }

  void list_border() {
    const PaddedAxis& axis = padded_.axes[lane_axis_];
    const index_t first = position(lane_axis_).offset;
    const auto begin = clamped<index_t>(-first, 0, panel_.lanes);
    list_.interior = {begin, clamped<index_t>(axis.extent - first, begin, panel_.lanes)};
    for (index_t lane = 0;; ++lane) {
      if (lane == begin) lane = list_.interior.end;
      if (lane == panel_.lanes) return;
      const bool constant = padded_.mode == PadMode::constant;
      list_.border[list_.border_count++] = {
          lane, constant ? 0 : axis.source_of(first + lane, padded_.mode) - first, true};
    }
  }

  void list_gradient_border() {
    const PaddedAxis& axis = padded_.axes[lane_axis_];
    const index_t first = position(lane_axis_).offset;
    const auto [before, after] = axis.widths;
    list_.interior = {0, panel_.lanes};
    for (index_t k = 0; padded_.mode != PadMode::constant && k < before + after; ++k) {
      const index_t border = (k < before ? 0 : axis.extent) + k - before;
      const index_t lane = axis.source_of(border, padded_.mode) - first;
      if (lane < 0 || lane >= panel_.lanes) continue;
      int place = list_.border_count++;
      for (; place > 0 && list_.border[place - 1].lane > lane; --place) {
        list_.border[place] = list_.border[place - 1];
      }
      list_.border[place] = {lane, border - first,
                             place == 0 || list_.border[place - 1].lane < lane};
    }
  }

  void run() {
    list_.images = {0, panel_.tasks};
    if constexpr (kGradient) {
      list_gradient_border();
      list_gradient_band(panel_.walks[0], 0, panel_.rows);
    } else {
      list_border();
      for (index_t row = 0; row < panel_.rows;) {
        row += list_band(from_row(panel_.walks[0], row), row, panel_.rows - row);
      }
    }
    kernel_(list_);
  }

  /// Takes as many of `rows` from `row` on as lie alike, and returns how many.
  index_t list_band(const PanelWalk& to, index_t row, index_t rows) {
    PanelWalk from = from_row(source_, row);
    auto action = padded_.mode == PadMode::constant ? RowMove::frame : RowMove::pad;
    for (int axis = 0; axis < padded_.axes.size; ++axis) {
      if (axis == lane_axis_) continue;
      const PanelWalk at = from_row(position(axis), row);
      const auto run = padded_.axes[axis].run_from(at.offset, at.row_step, padded_.mode);
      rows = lesser(rows, run.length);
      if (run.source < 0) action = RowMove::fill;
      from.offset += (run.source - at.offset) * padded_.strides[axis];
      from.row_step += (run.source_step - at.row_step) * padded_.strides[axis];
    }
    push({action, rows, to, from});
    return rows;
  }

  /// Each row starts from the interior's copy of it.
  void list_gradient_band(const PanelWalk& to, index_t first, index_t rows) {
    push({RowMove::gather, rows, to, from_row(source_, first)});
    for (index_t done = 0; done < rows;) {
      const index_t row = first + done;
      RowMove more{RowMove::gather_more, rows - done, from_row(to, done), from_row(source_, row)};
      for (int axis = 0; axis < padded_.axes.size; ++axis) {
        const PanelWalk at = from_row(position(axis), row);
        more.rows =
            lesser(more.rows, padded_.axes[axis].run_of_like(at.offset, at.row_step, padded_.mode));
      }
      list_copies(more, row, 0, false);
      done += more.rows;
    }
  }

  /// Lists the move for each border that shows its rows, along the axes from `axis` on.
  void list_copies(const RowMove& move, index_t row, int axis, bool in_border) {
    if (axis == lane_axis_) ++axis;
    if (axis == padded_.axes.size) return in_border ? push(move) : void();
    const index_t element = from_row(position(axis), row).offset;
    PaddedAxis::Copies copies = padded_.axes[axis].copies_of(element, padded_.mode);
    for (; copies.count > 0; --copies.count) {
      RowMove moved = move;
      moved.from.offset += (copies.first - element) * padded_.strides[axis];
      list_copies(moved, row, axis + 1, in_border || copies.first != element);
      copies.first += copies.gap;
      copies.gap = padded_.axes[axis].gap_after(copies.gap, padded_.mode);
    }
  }

  void push(const RowMove& move) {
    if (list_.count == RowMoves::kMostMoves) {
      kernel_(list_);
      list_.count = 0;
    }
    list_.moves[list_.count++] = move;
  }

  const PaddedPanel& padded_;
  RowMoveKernel kernel_;
  const CpuPanel& panel_;
  const PanelWalk& source_;
  int lane_axis_ = -1;
  RowMoves list_;
};

template <class T, bool kGradient>
bool try_to_pad_rows(const PaddedPanel& padded) {
  return PadRows<kGradient>::try_to_run(
      padded, vectorised<RowMoveKernel, MoveRows<T, kGradient>, kSizeOf<T>>());
}

}  // namespace gnomon::detail
