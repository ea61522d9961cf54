#pragma once

#include <cmath>
#include <random>

#include <gnomon/autograd.hpp>

/// Weights that are uniform within 1 / sqrt(fan_in), and the same with every standard library.
template <class xpu, int N>
gnomon::Variable<xpu, N> drawn_weights(gnomon::Shape<N> shape, gnomon::index_t fan_in,
                                       std::mt19937& random) {
  const gnomon::TensorContainer<gnomon::cpu, N> drawn(shape);
  for (gnomon::index_t i = 0; i < drawn.size(); ++i) {
    const double unit = static_cast<double>(random()) / 0x1p31 - 1;
    drawn.data()[i] = static_cast<float>(unit / std::sqrt(fan_in));
  }
  gnomon::TensorContainer<xpu, N> weights;
  copy(weights, drawn);
  return weights;
}

/// `std::shuffle` differs between standard libraries.
inline void shuffle_alike_everywhere(std::int32_t* items, gnomon::index_t count,
                                     std::mt19937& random) {
  for (auto left = static_cast<std::size_t>(count); left > 1; --left) {
    std::swap(items[left - 1], items[random() % left]);
  }
}
