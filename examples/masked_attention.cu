// Attention over a batch of sequences that are padded to one length.
#include <cmath>

#include <gnomon/linalg.hpp>

#include "on_best_device.hpp"

using namespace gnomon;

/// q, k and v are (batch, time, features). Scaling, masking and softmax are one kernel.
template <class xpu>
TensorContainer<xpu, 3> attend(Tensor<xpu, 3> q, Tensor<xpu, 3> k, Tensor<xpu, 3> v,
                               Tensor<xpu, 1, int32_t> lengths) {
  const auto scores = dot(q, k.transpose({0, 2, 1})) / std::sqrt(q.size(-1));
  return dot(softmax(sequence_mask(scores, lengths, {.value = -INFINITY, .time_axis = -1})), v);
}

int main() {
  return on_best_device([]<class xpu>(xpu /*device*/) {
    // All keys are equal, so each query averages the values within its sequence: 1 to 4, 1 and 2,
    // and none at all, which gives 0 and not NaN.
    const Shape shape{3, 4, 2};
    const TensorContainer<xpu, 3> ones(shape, 1);
    const TensorContainer<xpu, 3> values = broadcast_to(expand_dims(arange(1.0, 5.0), 1), shape);
    const TensorContainer<xpu, 1, int32_t> lengths = arange(4, -1, -2);
    const auto attended = attend<xpu>(ones, ones, values, lengths);
    print("first feature of each first query", attended.slice({{0, 1}, {0, 1}}));
  });
}
