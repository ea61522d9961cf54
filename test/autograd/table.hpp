#pragma once

#include <array>
#include <tuple>

#include "autograd/support.hpp"

// Checks one row of the table of rules: a formula, on operands of every layout.
namespace gradients {

/// An extent that the empty layout makes 0. No other extent in the table has this value.
inline constexpr index_t kBatch = 3;

enum class Layout { plain, broadcast, strided, overlapping, empty };

/// How an operand is shown from the tensor that holds it.
template <int N>
struct Viewer {
  Shape<N> shape;
  Layout layout;
  int operand;

  Viewer(Shape<N> given, Layout how, int number) : shape(given), layout(how), operand(number) {
    for (int axis = 0; axis < N; ++axis) {
      if (layout == Layout::empty && shape[axis] == kBatch) shape[axis] = 0;
    }
  }

  Shape<N> held() const {
    Shape<N> whole = shape;
    if (layout == Layout::broadcast) whole[operand % N] = 1;
    if (layout == Layout::strided) whole[-1] *= 2;
    if (layout == Layout::overlapping) whole[-1] += 3;
    return whole;
  }

  template <class Holder>
  auto operator()(const Holder& holder, index_t use) const {
    auto view = +holder;
    if (layout == Layout::broadcast) view = broadcast_to(view, shape);
    if (layout == Layout::strided) view = flip(slice(view, -1, 1, 2 * shape[-1], 2), 0);
    if (layout == Layout::overlapping)
      view = slice(view, -1, operand + use, operand + use + shape[-1]);
    return view;
  }
};

/// Overlapping operands are views of the first one's holder, if that has their shape.
template <class Holders, class Viewers, class Function, std::size_t... Ix>
auto applied(const Function& function, const Holders& holders, const Viewers& viewers, index_t use,
             std::index_sequence<Ix...> /*operands*/) {
  const auto operand = [&](const auto& own, const auto& viewer) {
    const auto& first = std::get<0>(holders);
    if constexpr (std::is_same_v<decltype(own), decltype(first)>) {
      if (viewer.layout == Layout::overlapping && own.shape() == first.shape())
        return viewer(first, use);
    }
    return viewer(own, use);
  };
  return function(operand(std::get<Ix>(holders), std::get<Ix>(viewers))...);
}

template <class xpu, class Function, std::size_t... Ix, int... N>
void check_layout(const Function& function, Layout layout, std::index_sequence<Ix...> each,
                  const Shape<N>&... shapes) {
  std::mt19937 random(static_cast<unsigned>(layout));
  const std::tuple viewers{Viewer<N>(shapes, layout, Ix)...};
  const std::tuple tensors{drawn<xpu>(std::get<Ix>(viewers).held(), random)...};
  const auto plain = [&](index_t use) { return applied(function, tensors, viewers, use, each); };
  constexpr int kRank = decltype(plain(0))::rank;
  const auto weights = drawn<xpu>(plain(0).shape(), random);
  const Values each_weight = values(weights);
  // A second statement adds to the gradients of the first.
  const index_t uses = layout == Layout::overlapping ? 2 : 1;
  const auto plain_loss = [&] {
    double total = 0;
    for (index_t use = 0; use < uses; ++use) {
      const Values y = values(plain(use));
      for (std::size_t i = 0; i < y.size(); ++i) total += y[i] * each_weight[i];
    }
    return total;
  };

  const std::tuple variables{Variable<xpu, N, double>(std::get<Ix>(tensors))...};
  Tape tape;
  Variable<xpu, 0, double> loss = 0;
  for (index_t use = 0; use < uses; ++use) {
    const Variable<xpu, kRank, double> y = applied(function, variables, viewers, use, each);
    CHECK_VALUES(y.value(), values(plain(use)), 1e-13, 1e-13);
    loss += sum(y * weights);
  }
  tape.backward(loss, std::get<Ix>(variables)...);
  const std::array<Values, sizeof...(N)> found{values(std::get<Ix>(variables).grad())...};
  const std::array<Values, sizeof...(N)> wanted{
      central_differences(std::get<Ix>(tensors), plain_loss)...};
  for (std::size_t k = 0; k < found.size(); ++k) {
    BOOST_TEST_CONTEXT("operand " << k) {
      BOOST_TEST(difference(found[k], wanted[k], 1e-6, 1e-6) == "");
    }
  }
}

template <class xpu, class Function, int... N>
void check_row(const char* formula, const Function& function, const Shape<N>&... shapes) {
  for (const Layout layout :
       {Layout::plain, Layout::broadcast, Layout::strided, Layout::overlapping, Layout::empty}) {
    BOOST_TEST_CONTEXT(formula << ", layout " << static_cast<int>(layout)) {
      check_layout<xpu>(function, layout, std::make_index_sequence<sizeof...(N)>{}, shapes...);
    }
  }
}

}  // namespace gradients

// A row: the shapes of x, y and z in parentheses, and a formula of those.
#define ROW_X(shapes, ...) \
  check_row<xpu>(#__VA_ARGS__, [&](const auto& x) { return __VA_ARGS__; }, ROW_OPEN shapes)
#define ROW_XY(shapes, ...) \
  check_row<xpu>(           \
      #__VA_ARGS__, [&](const auto& x, const auto& y) { return __VA_ARGS__; }, ROW_OPEN shapes)
#define ROW_XYZ(shapes, ...)                                                                  \
  check_row<xpu>(                                                                             \
      #__VA_ARGS__, [&](const auto& x, const auto& y, const auto& z) { return __VA_ARGS__; }, \
      ROW_OPEN shapes)
