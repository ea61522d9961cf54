#pragma once

#include <concepts>

#include <gnomon/core/view_rules.hpp>
#include <gnomon/expr/expr.hpp>

// Where the windows of pooling and of im2col lie.
namespace gnomon::detail {

inline constexpr int kMostSpatialAxes = 3;
/// Keeps a window's offsets within 32 bits.
inline constexpr index_t kLongestWindow = index_t{1} << 30;

/// One integer for all the spatial axes, or a braced list with one for each.
struct PerAxis {
  int count = 0;
  index_t values[kMostSpatialAxes]{};

  PerAxis() = default;
  template <std::integral... Value>
    requires(sizeof...(Value) > 0 && sizeof...(Value) <= kMostSpatialAxes)
  PerAxis(Value... given) : count(sizeof...(Value)), values{static_cast<index_t>(given)...} {}

  index_t along(int axis, index_t otherwise) const {
    return count == 0 ? otherwise : values[count == 1 ? 0 : axis];
  }
};

/// Window o has the elements `o * stride - pad + j * dilation`, for j below `kernel`.
struct WindowAxis {
  index_t extent = 1;
  index_t kernel = 1;
  index_t stride = 1;
  index_t pad = 0;
  index_t dilation = 1;
  index_t windows = 1;

  GNOMON_DETAIL_INLINE index_t span() const { return (kernel - 1) * dilation + 1; }

  /// With no dilation, the values of j that are elements, of the window that begins at `start`.
  GNOMON_DETAIL_INLINE Bounds inside(index_t start) const {
    return {greater<index_t>(-start, 0), lesser(kernel, extent - start)};
  }

  /// What an average divides by.
  GNOMON_DETAIL_INLINE index_t size(index_t start, bool with_pad) const {
    return with_pad ? lesser(kernel, extent + pad - start)
                    : inside(start).end - inside(start).begin;
  }
};

struct WindowSettings {
  PerAxis stride;
  PerAxis pad;
  PerAxis dilation;
  bool stride_defaults_to_kernel;
};

inline WindowAxis checked_window(WindowAxis axis, int number, const Call& call) {
  const auto check = [&](const char* name, index_t value, index_t least) {
    if (value >= least && value <= kLongestWindow) return;
    call.fail("the ", name, " of spatial axis ", number, " is ", value, ", but must be from ",
              least, " to 2^30");
  };
  check("kernel", axis.kernel, 1);
  check("stride", axis.stride, 1);
  check("pad", axis.pad, 0);
  check("dilation", axis.dilation, 1);
  const index_t room = axis.extent + 2 * axis.pad - axis.span();
  if (room < 0) {
    call.fail("a window of ", axis.span(), " does not fit spatial axis ", number, ", which has ",
              axis.extent, " elements and a pad of ", axis.pad);
  }
  axis.windows = 1 + room / axis.stride;
  return axis;
}

template <int N>
void check_images(const Shape<N>& shape, const Call& call) {
  static_assert(N > 2 && N <= 2 + kMostSpatialAxes,
                "gnomon: wrong rank: x must be (N, C) and 1 to 3 spatial axes");
  check_extents(shape, call);
  for (int axis = 2; axis < N; ++axis) {
    if (shape[axis] == 0) call.fail("x ", shape, " has an empty spatial axis");
  }
}

template <int N, int K>
Array<WindowAxis, K> checked_windows(const Shape<N>& shape, const index_t (&kernel)[K],
                                     const WindowSettings& settings, const Call& call) {
  static_assert(K == N - 2,
                "gnomon: wrong rank: the kernel needs one extent for each spatial axis");
  if constexpr (K == N - 2) check_images(shape, call);  // So that a wrong rank is one error.
  for (const PerAxis& list : {settings.stride, settings.pad, settings.dilation}) {
    const bool is_for_all = list.count <= 1;
    if (!is_for_all && list.count != K) {
      call.fail("an option lists ", list.count, " values for the ", K, " spatial axes of ", shape);
    }
  }
  Array<WindowAxis, K> axes;
  for (int k = 0; k < K; ++k) {
    const index_t stride =
        settings.stride.along(k, settings.stride_defaults_to_kernel ? kernel[k] : 1);
    axes[k] = checked_window(
        {shape[2 + k], kernel[k], stride, settings.pad.along(k, 0), settings.dilation.along(k, 1)},
        k, call);
  }
  return axes;
}

/// Makes each step along an axis as long as `steps` were.
template <class E>
void stretch_steps(E& expr, int axis, index_t steps) {
  for (int slot = 0; slot < E::Node::slots; ++slot) expr.slots[slot].stride[axis] *= steps;
}

}  // namespace gnomon::detail
