#pragma once

#include <gnomon/linalg.hpp>

#include "../training.hpp"
#include "data.hpp"

/// A classifier of the digits with one hidden layer.
template <class xpu>
struct Network {
  static constexpr gnomon::index_t kHidden = 128;

  explicit Network(std::mt19937& random)
      : w1(drawn_weights<xpu, 2>({kPixels, kHidden}, kPixels, random)),
        b1(drawn_weights<xpu, 1>({kHidden}, kPixels, random)),
        w2(drawn_weights<xpu, 2>({kHidden, kClasses}, kHidden, random)),
        b2(drawn_weights<xpu, 1>({kClasses}, kHidden, random)) {}

  /// A formula of each image's score for each class.
  auto scores(const gnomon::Expression auto& images) const {
    return dot(relu(dot(images, w1) + b1), w2) + b2;
  }

  gnomon::Variable<xpu, 2> w1;
  gnomon::Variable<xpu, 1> b1;
  gnomon::Variable<xpu, 2> w2;
  gnomon::Variable<xpu, 1> b2;
  gnomon::Parameters<xpu> parameters{{"w1", w1}, {"b1", b1}, {"w2", w2}, {"b2", b2}};
};
