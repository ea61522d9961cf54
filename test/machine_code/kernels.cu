// Representative kernels, which `check_spills` compiles to machine code.
#include <gnomon/gnomon.hpp>

using namespace gnomon;

void launch_each(Tensor<gpu, 2> x, Tensor<gpu, 2> y, Tensor<gpu, 2> z, Tensor<gpu, 1> row,
                 Tensor<gpu, 1, std::int32_t> labels, Tensor<gpu, 4> images, Tensor<gpu, 4> pooled,
                 Tensor<gpu, 4, index_t> positions) {
  y = gelu(2 * x + row);
  tie(y, z) = std::tuple(0.9 * y + x, z - y / (sqrt(z) + 1e-8));
  y = pad(x * 2, {{1, 1}, {2, 2}}) + z;
  y = pad_grad(x, {{1, 1}, {2, 2}});
  y = sequence_mask(x, labels);
  y = svm_output_grad(x, labels);
  row = sqrt(sum(x * x, 1));
  row = softmax_cross_entropy(x, labels);
  y = softmax(x * 2 + row);
  y = softmax_grad(x, z);
  y = (x - mean(x, 1, keepdims)) * rsqrt(var(x, 1, keepdims) + 1e-5);
  tie(pooled, positions) = roi_pool_with_argmax(images, x);
  images = roi_pool_grad(pooled, positions, x, images.shape());
}

void launch_narrow(Tensor<gpu, 2, float16> x, Tensor<gpu, 2, float16> y,
                   Tensor<gpu, 2, float16> z) {
  y = softmax_grad(x, z);
}
