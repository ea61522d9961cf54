// Operands and destinations with random layouts, for composed formulas on the CPU.
#pragma once

#include "random.hpp"

namespace support {

/// A tensor with a random layout, beside its values.
template <class T, int N = 3>
struct Operand {
  Operand(Dice& dice, Plain<N> contents)
      : plain(std::move(contents)),
        memory(dice.strided<gnomon::cpu, T>(plain)),
        view(memory.view) {}

  double operator[](const gnomon::Shape<N>& at) const { return plain[at]; }

  Plain<N> plain;
  Strided<gnomon::cpu, N, T> memory;
  gnomon::Tensor<gnomon::cpu, N, T> view;
};

/// Some of its axes have one position, and so are broadcast.
template <int N>
gnomon::Shape<N> thinned(Dice& dice, gnomon::Shape<N> shape) {
  for (int axis = 0; axis < N; ++axis) {
    if (dice.one_in(3)) shape[axis] = 1;
  }
  return shape;
}

inline gnomon::Shape<3> filled_shape(Dice& dice) {
  gnomon::Shape<3> shape = dice.shape<3>(6000);
  for (int axis = 0; axis < 3; ++axis) shape[axis] = std::max<index_t>(shape[axis], 1);
  return shape;
}

template <int N>
gnomon::Shape<N> with(gnomon::Shape<N> shape, int axis, index_t value) {
  shape[axis] = value;
  return shape;
}

/// Assigns the formula to a destination with a random layout.
template <class T, class E, int N>
void check_assignment(Dice& dice, const E& formula, const Plain<N>& wanted, double tolerance = 0) {
  const auto y = dice.strided<gnomon::cpu, T>(Plain<N>{wanted.shape});
  y.view = formula;
  BOOST_TEST(difference(y.read(), wanted.values, tolerance, tolerance) == "");
}

template <int N, class Term>
Plain<N> sums_along(const gnomon::Shape<N>& shape, int axis, const Term& term) {
  Plain<N> sums{with(shape, axis, 1)};
  for_each_position(shape, [&](const gnomon::Shape<N>& at) { sums[at] += term(at); });
  return sums;
}

}  // namespace support
