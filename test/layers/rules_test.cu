// The layers' rows of the table of rules: central differences, on operands of every layout.
#include <gnomon/layers.hpp>

#include "autograd/table.hpp"

namespace gradients {

BOOST_AUTO_TEST_SUITE(layer_rules)

BOOST_AUTO_TEST_CASE_TEMPLATE(of_layers, xpu, Devices) {
  const Shape rows{kBatch, 2, 4};
  const Shape row{4};
  ROW_XYZ((rows, row, row), layer_norm(x, y, z, {.epsilon = 0.1}));
  ROW_XY((rows, row), rms_norm(x, y));
  ROW_X((rows), silu(x));
  ROW_X((rows), rope(x, {.offset = 2}));
  ROW_XY((Shape{kBatch, 2, 7}, Shape{6, 1, 2}), conv(x, y, {.stride = 2, .pad = 1, .groups = 2}));
  const Shape keys{kBatch, 1, 4, 2};
  ROW_XYZ((Shape{kBatch, 2, 2, 2}, keys, keys), attention(x, y, z, {.causal = true, .offset = 1}));
  const TensorContainer<xpu, 1, double> means(Shape{4}, 0.5), variances(Shape{4}, 2);
  for (const bool training : {false, true}) {
    ROW_XYZ((Shape{2, 4, 2}, row, row),
            batch_norm(x, means, variances, y, z, {.training = training, .epsilon = 0.1}));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradients
