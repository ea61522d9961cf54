#pragma once

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include <gnomon/io.hpp>

/// Weights, their gradient, and Adam's two running means.
template <class xpu, int N>
struct Parameter {
  gnomon::TensorContainer<xpu, N> value, gradient, first, second;

  Parameter(gnomon::Shape<N> shape, gnomon::index_t fan_in, std::mt19937& random)
      : gradient(shape), first(shape, 0), second(shape, 0) {
    const gnomon::TensorContainer<gnomon::cpu, N> drawn(shape);
    for (gnomon::index_t i = 0; i < drawn.size(); ++i) {
      const double unit = static_cast<double>(random()) / 0x1p31 - 1;
      drawn.data()[i] = static_cast<float>(unit / std::sqrt(fan_in));
    }
    copy(value, drawn);
  }

  /// One kernel for all three updates.
  void adam_step(double rate, int step) {
    const auto m = 0.9 * first + 0.1 * gradient;
    const auto v = 0.999 * second + 0.001 * square(gradient);
    const double unbiased_rate =
        rate * std::sqrt(1 - std::pow(0.999, step)) / (1 - std::pow(0.9, step));
    tie(first, second, value) = std::tuple(m, v, value - unbiased_rate * m / (sqrt(v) + 1e-8));
  }

  void list_state(const std::string& name, std::vector<gnomon::NamedTensor>& state) {
    state.emplace_back(name, value);
    state.emplace_back(name + ".first", first);
    state.emplace_back(name + ".second", second);
  }
};

/// `std::shuffle` differs between standard libraries.
inline void shuffle_alike_everywhere(std::int32_t* items, gnomon::index_t count,
                                     std::mt19937& random) {
  for (auto left = static_cast<std::size_t>(count); left > 1; --left) {
    std::swap(items[left - 1], items[random() % left]);
  }
}
