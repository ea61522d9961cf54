// ROI pooling straight from a padded image, which is never stored, and the gradient back to it.
#include "on_best_device.hpp"

using namespace gnomon;

int main() {
  return on_best_device([]<class xpu>(xpu /*device*/) {
    const TensorContainer<xpu, 4> image = reshape(arange<float>(16), Shape{1, 1, 4, 4});
    const float box[] = {0, 0, 0, 5, 5};  // Image 0, from corner to corner of the padded 6 x 6.
    TensorContainer<xpu, 2> rois;
    copy(rois, Tensor<cpu, 2, const float>(box, Shape{1, 5}));

    const RoiPoolOptions bins{.height = 2, .width = 2};
    const PadOptions reflect{.mode = PadMode::reflect};
    const auto padded = pad(image, {{1, 1}, {1, 1}}, reflect);
    TensorContainer<xpu, 4> pooled;
    TensorContainer<xpu, 4, index_t> argmax;
    tie(pooled, argmax) = roi_pool_with_argmax(padded, rois, bins);
    print("pooled", pooled);

    const auto d_padded =
        roi_pool_grad(broadcast_to(1.0F, pooled.shape()), argmax, rois, padded.shape(), bins);
    print("gradient", pad_grad(d_padded, {{1, 1}, {1, 1}}, reflect));
  });
}
