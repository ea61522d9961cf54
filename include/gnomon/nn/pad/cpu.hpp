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
  bool is_gradient;
  const void* constant;
};

/// Pads a plain tensor of T by whole rows. False, with nothing written, if the panel has to be cut
/// into pieces.
template <class T>
bool try_to_pad_rows(const PaddedPanel& padded);

}  // namespace gnomon::detail

#if !defined(GNOMON_COMPILED)
#include <gnomon/nn/pad/cpu_rows.hpp>
#endif
