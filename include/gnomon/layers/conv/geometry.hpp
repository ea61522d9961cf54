#pragma once

#include <gnomon/nn/windows/windows.hpp>

namespace gnomon::detail {

/// A convolution of contiguous tensors, always in three dimensions: x is (batch, groups, channels,
/// extents), w is (groups, filters, channels, kernels), and y is (batch, groups, filters, windows).
/// A pad may be negative, and windows may reach any distance past the end.
struct ConvGeometry {
  index_t batch = 0;
  index_t groups = 1;
  index_t channels = 0;
  index_t filters = 0;
  Array<WindowAxis, 3> axes{};

  GNOMON_DETAIL_INLINE index_t taps() const {
    return axes[0].kernel * axes[1].kernel * axes[2].kernel;
  }
  /// The terms of one result.
  GNOMON_DETAIL_INLINE index_t depth() const { return channels * taps(); }
  GNOMON_DETAIL_INLINE index_t plane() const {
    return axes[0].extent * axes[1].extent * axes[2].extent;
  }
  GNOMON_DETAIL_INLINE index_t pixels() const {
    return axes[0].windows * axes[1].windows * axes[2].windows;
  }

  /// Whether each window is the one element at its own place.
  bool is_pointwise() const {
    for (const WindowAxis& axis : axes.items) {
      if (axis.kernel != 1 || axis.stride != 1 || axis.pad != 0 || axis.windows != axis.extent) {
        return false;
      }
    }
    return true;
  }

  /// With so few filters, unfolding the windows would take longer than multiplying them.
  bool has_few_filters() const { return filters <= 4; }

  double work() const {
    return static_cast<double>(batch * groups * pixels()) *
           static_cast<double>((filters + 8) * depth());
  }
};

}  // namespace gnomon::detail
