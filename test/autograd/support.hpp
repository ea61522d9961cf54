#pragma once

#include <random>
#include <string>

#include <gnomon/autograd.hpp>
#include <gnomon/linalg.hpp>

#include "support/tensors.hpp"

using namespace gnomon;
using namespace support;

namespace gradients {

/// In [0.5, 2.5), where every function of the table is smooth.
inline Values drawn_values(index_t count, std::mt19937& random) {
  Values all(static_cast<std::size_t>(count));
  for (double& value : all) value = 0.5 + static_cast<double>(random()) / 0x1p31;
  return all;
}

template <class xpu, class T = double, int N>
TensorContainer<xpu, N, T> drawn(Shape<N> shape, std::mt19937& random) {
  return tensor_of<xpu, T>(shape, drawn_values(shape.size(), random));
}

template <class xpu, class T = double>
Variable<xpu, 1, T> variable_of(const Values& elements) {
  return vector_of<xpu, T>(elements);
}

/// The slope of `loss()` along each element of a tensor that it reads.
template <class xpu, int N, class Loss>
Values central_differences(const Tensor<xpu, N, double>& point, const Loss& loss) {
  constexpr double kStep = 1e-6;
  Values slopes = values(point);
  for (index_t i = 0; i < point.size(); ++i) {
    double& slope = slopes[static_cast<std::size_t>(i)];
    const auto loss_at = [&](double value) {
      move_bytes<xpu>(point.data() + i, &value, sizeof value);
      return loss();
    };
    const double centre = slope;
    slope = (loss_at(centre + kStep) - loss_at(centre - kStep)) / (2 * kStep);
    move_bytes<xpu>(point.data() + i, &centre, sizeof centre);
  }
  return slopes;
}

inline std::string line_here(int offset = 0, SourceLocation here = SourceLocation::current()) {
  return std::string(here.file_name()) + ":" + std::to_string(here.line() + offset);
}

}  // namespace gradients

using namespace gradients;

#define ROW_OPEN(...) __VA_ARGS__
