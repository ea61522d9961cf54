// Operators of several launches inside a Graph. The other suites check their plain results.
#include <gnomon/graph.hpp>

#include "support/random.hpp"

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(replays)

/// A replay sees the values that `x` has by then, and gives the bits of a plain run.
template <class xpu, int N, class Formula>
void check_replay(const TensorContainer<xpu, N, double>& x, const Formula& formula) {
  auto result = eval(formula());
  Graph<xpu> graph([&] { result = formula(); });
  for (unsigned seed = 1; seed <= 2; ++seed) {
    const Values before = values(result);
    copy(x, tensor_of<xpu, double>(x.shape(), Dice(seed).plain(x.shape()).values));
    graph.replay();
    BOOST_TEST(difference(values(result), before) != "");
    CHECK_VALUES(result, values(formula()));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(windows_replay, xpu, Devices) {
  const auto x = counting_tensor<xpu, double>(Shape{1, 2, 1, 3, 4});
  for (const PoolType type : {PoolType::max, PoolType::avg}) {
    const PoolOptions options{.type = type, .stride = 1, .pad = {0, 0, 1}};
    check_replay(x, [&] { return pool_grad(x, x, {1, 1, 3}, options); });
  }
  check_replay(x, [&] { return im2col(x, {1, 2, 2}); });
  check_replay(x,
               [&] { return col2im(x.reshape(Shape{1, 4, 6}), Shape{1, 1, 1, 3, 4}, {1, 2, 2}); });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(aligned_regions_replay, xpu, Devices) {
  const auto x = counting_tensor<xpu, double>(Shape{1, 2, 3, 4});
  const auto rois = tensor_of<xpu, double>(Shape{1, 5}, {0, -0.7, 0.2, 2.9, 2.4});
  const RoiAlignOptions options{.height = 3, .width = 4};
  check_replay(x, [&] { return roi_align(x, rois, options); });
  check_replay(x, [&] { return roi_align_grad(x, rois, x.shape(), options); });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(ctc_replays, xpu, Devices) {
  const auto x = counting_tensor<xpu, double>(Shape{5, 2, 3});
  const auto labels = tensor_of<xpu, index_t>(Shape{2, 2}, {1, 1, 2, 1});
  const auto frames = vector_of<xpu, index_t>({5, 4});
  const auto counts = vector_of<xpu, index_t>({2, 1});
  check_replay(x, [&] { return ctc_loss(x, labels, frames, counts); });
  check_replay(x, [&] { return ctc_loss_grad(x, labels, frames, counts); });
}

BOOST_AUTO_TEST_SUITE_END()
