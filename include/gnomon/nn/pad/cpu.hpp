#pragma once

#include <gnomon/cpu/panel.hpp>
#include <gnomon/nn/pad/axis.hpp>

namespace gnomon::detail {

struct PaddedPanel {
  /// Its walks are the destination, a position for each axis, and the source.
  const CpuPanel& panel;
  Span<const PaddedAxis> axes;
  /// The source's, along each of them.
  const index_t* strides;
  PadMode mode;
  const void* constant;
};

/// Fills the borders of a result's rows from their interior, which is the panel. That is faster
/// than computing a formula again for a few lanes.
__attribute__((noinline)) inline void copy_borders(const PaddedAxis& axis, PadMode mode,
                                                   const CpuPanel& inside, PanelCopy copy) {
  const PanelWalk& to = inside.walks[0];
  for (const Bounds border :
       {Bounds{-axis.widths.before, 0}, Bounds{axis.extent, axis.extent + axis.widths.after}}) {
    for (index_t position = border.begin, length = 0; position < border.end; position += length) {
      const PaddedAxis::Run run = axis.run_from(position, 1, mode);
      length = lesser(run.length, border.end - position);
      for (index_t task = 0; task < inside.tasks; ++task) {
        const index_t first = to.offset + task * to.task_step;
        copy({first + run.source * to.lane_step, run.source_step * to.lane_step, to.row_step, 0},
             {first + position * to.lane_step, to.lane_step, to.row_step, 0}, inside.rows, length);
      }
    }
  }
}

/// Pads a plain tensor of T by whole rows. False, with nothing written, if the panel has to be cut
/// into pieces.
template <class T, bool kGradient>
bool try_to_pad_rows(const PaddedPanel& padded);

}  // namespace gnomon::detail

#if !defined(GNOMON_COMPILED)
#include <gnomon/nn/pad/cpu_rows.hpp>
#endif
