#pragma once

#include "runtime/support.hpp"

namespace runtime_ops {

/// Gradient descent on a linear model, with a batch that is copied in and a loss that is read back.
template <class xpu>
class Regression {
 public:
  static constexpr index_t kRows = 4;

  explicit Regression(float target) {
    // Each row of the identity asks one weight to equal the target.
    for (index_t i = 0; i < batch_.size(); ++i) batch_.data()[i] = i % (kRows + 1) == 0 ? 1 : 0;
    for (index_t i = 0; i < kRows; ++i) targets_[i] = target;
    copy(weights, targets_ * 0);
  }

  /// Halves the error, and returns the sum of squares before that. The update comes last.
  float step() {
    const TensorContainer<xpu, 2> x(batch_.shape());
    const TensorContainer<xpu, 1> wanted(targets_.shape());
    copy(x, batch_);
    copy_async(wanted, targets_).wait();
    const TensorContainer<xpu, 1> error = dot(x, weights) - take(wanted, arange(kRows));
    const float loss = sum(error * error).item();
    weights -= 0.5 * dot(x.transpose(), error);
    return loss;
  }

  TensorContainer<xpu, 1> weights;

 private:
  TensorContainer<cpu, 2> batch_{Shape{kRows, kRows}};
  TensorContainer<cpu, 1> targets_{Shape{kRows}, pinned<xpu>};
};

}  // namespace runtime_ops
