#pragma once

#include <numeric>

#include <gnomon/layers/conv/cpu.hpp>
#include <gnomon/layers/conv/gpu.hpp>

// With a stride of s, the elements of x that are s apart are read by the same taps. Each such phase
// of the gradient is a convolution of dy, with no stride, by those taps in reverse.
namespace gnomon::detail {

/// One phase along one axis.
struct GradientPhase {
  /// Over dy. Its kernel is 0 if no tap reads the phase.
  WindowAxis window;
  index_t last_tap = 0;
  index_t tap_step;

  GradientPhase(const WindowAxis& axis, index_t phase)
      : tap_step(axis.stride / std::gcd(axis.stride, axis.dilation)) {
    window = {axis.windows,
              0,
              1,
              0,
              tap_step * axis.dilation / axis.stride,
              divide_up(axis.extent - phase, axis.stride)};
    for (index_t tap = 0; tap < lesser(tap_step, axis.kernel); ++tap) {
      if ((phase + axis.pad - tap * axis.dilation) % axis.stride != 0) continue;
      window.kernel = divide_up(axis.kernel - tap, tap_step);
      last_tap = tap + (window.kernel - 1) * tap_step;
      window.pad = (last_tap * axis.dilation - phase - axis.pad) / axis.stride;
    }
  }
};

template <class xpu, class T>
void run_input_gradient(const ConvGeometry& conv, const T* dy, const T* w, T* dx, StreamRef stream,
                        const Call& call) {
  Shape<3> phases;
  Shape<4> largest{conv.batch * conv.groups * conv.channels, 0, 0, 0};
  for (int k = 0; k < 3; ++k) {
    phases[k] = lesser(conv.axes[k].stride, conv.axes[k].extent);
    largest[1 + k] = divide_up(conv.axes[k].extent, conv.axes[k].stride);
  }
  const bool has_phases = phases.size() > 1;
  const auto turned =
      scratch_tensor<xpu, T>(Shape{conv.groups * conv.filters * conv.depth()}, stream, call);
  const auto sums = scratch_tensor<xpu, T>(Shape{has_phases ? largest.size() : 0}, stream, call);
  for (index_t index = 0; index < phases.size(); ++index) {
    ConvGeometry back{conv.batch, conv.groups, conv.filters, conv.channels};
    Shape<6> taps{conv.groups, conv.channels, conv.filters, 0, 0, 0};
    Shape<6> tap_strides{conv.filters * conv.depth(), conv.taps(), conv.depth(), 0, 0, 0};
    Shape<4> elements = largest;
    Shape<4> element_strides{conv.plane(), 0, 0, 0};
    const T* first_tap = w;
    T* first_element = dx;
    for (index_t k = 2, rest = index, in_w = 1, in_x = 1; k >= 0; --k) {
      const int axis = static_cast<int>(k);
      const GradientPhase phase(conv.axes[axis], rest % phases[axis]);
      back.axes[axis] = phase.window;
      taps[3 + axis] = phase.window.kernel;
      tap_strides[3 + axis] = -phase.tap_step * in_w;
      first_tap += phase.last_tap * in_w;
      elements[1 + axis] = phase.window.windows;
      element_strides[1 + axis] = conv.axes[axis].stride * in_x;
      first_element += rest % phases[axis] * in_x;
      rest /= phases[axis];
      in_w *= conv.axes[axis].kernel;
      in_x *= conv.axes[axis].extent;
    }
    const Tensor<xpu, 4, T> target(first_element, elements, element_strides, stream);
    if (back.taps() == 0) {
      store_zeros(target, call);
      continue;
    }
    Evaluator<xpu>::store(Tensor<xpu, 6, T>(turned.data(), taps, stream),
                          as_expr(Tensor<xpu, 6, const T>(first_tap, taps, tap_strides, stream)),
                          call);
    run_conv<T>(xpu{}, back, dy, turned.data(), has_phases ? sums.data() : dx, stream, call);
    if (has_phases) {
      Evaluator<xpu>::store(target, as_expr(Tensor<xpu, 4, T>(sums.data(), elements, stream)),
                            call);
    }
  }
}

}  // namespace gnomon::detail
