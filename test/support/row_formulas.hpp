#pragma once

#include <gnomon/gnomon.hpp>

// Layer norm, RMS norm and their gradients for x, as a user would write them.
namespace support {

inline constexpr double kEpsilon = 1e-5;

template <class xpu>
using Matrix = gnomon::Tensor<xpu, 2>;

template <class xpu>
void store_layer_norm(Matrix<xpu> y, Matrix<xpu> x) {
  y = (x - mean(x, 1, gnomon::keepdims)) * rsqrt(var(x, 1, gnomon::keepdims) + kEpsilon);
}

template <class xpu>
void store_rms_norm(Matrix<xpu> y, Matrix<xpu> x) {
  y = x * rsqrt(mean(square(x), 1, gnomon::keepdims) + kEpsilon);
}

template <class xpu>
void store_layer_norm_grad(Matrix<xpu> dx, Matrix<xpu> x, Matrix<xpu> dy) {
  using gnomon::keepdims;
  const auto scale = rsqrt(var(x, 1, keepdims) + kEpsilon);
  const auto y = (x - mean(x, 1, keepdims)) * scale;
  dx = scale * (dy - mean(dy, 1, keepdims) - y * mean(dy * y, 1, keepdims));
}

template <class xpu>
void store_rms_norm_grad(Matrix<xpu> dx, Matrix<xpu> x, Matrix<xpu> dy) {
  using gnomon::keepdims;
  const auto scale = rsqrt(mean(square(x), 1, keepdims) + kEpsilon);
  dx = scale * (dy - x * square(scale) * mean(dy * x, 1, keepdims));
}

}  // namespace support
