// Each kind of node, read through an iterator.

#include <gnomon/random.hpp>
#include <sstream>

#include "interop/support.hpp"

BOOST_AUTO_TEST_SUITE(iterated_nodes)

#define CHECK_READS(expression, ...) \
  CHECK_SAME(read_in_kernel<xpu>(elements_of<xpu>(expression)), __VA_ARGS__)

BOOST_AUTO_TEST_CASE_TEMPLATE(nodes_that_move_elements, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{2, 3});
  const auto labels = vector_of<xpu>({2, 0});
  CHECK_READS(pad(x[0], {{2, 1}}, {.mode = PadMode::reflect}), {2, 1, 0, 1, 2, 1});
  CHECK_READS(pad(x[0], {{2, 1}}, {.value = 9}), {9, 9, 0, 1, 2, 9});
  CHECK_READS(pad_grad(x, {{1, 0}}, {.mode = PadMode::edge}), {1, 2, 7, 5});
  CHECK_READS(concat(x, x.slice(1, 0, 1), 1), {0, 1, 2, 0, 3, 4, 5, 3});
  CHECK_READS(reshape(x.transpose(), Shape{2, 3}), {0, 3, 1, 4, 2, 5});
  CHECK_READS(one_hot(labels, 3), {0, 0, 1, 1, 0, 0});
  CHECK_READS(sequence_reverse(x.transpose(), labels), {1, 3, 0, 4, 2, 5});
  CHECK_READS(pool(x.reshape(Shape{1, 1, 2, 3}), {2, 2}, {.type = PoolType::avg, .stride = 1}),
              {2, 3});
  const auto box = tensor_of<xpu>(Shape{1, 5}, Values{0, 0, 0, 1, 1});
  CHECK_READS(roi_pool(x.reshape(Shape{1, 1, 2, 3}), box, {.height = 2, .width = 1}), {1, 4});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(values_have_the_element_type, xpu, Devices) {
  const auto halves = vector_of<xpu, float16>({2048, 1});
  CHECK_READS(halves + 1, {2048, 2});
  CHECK_READS(halves > 1, {1, 0});
  CHECK_READS(broadcast_to(2.5, Shape{2}), {2.5, 2.5});
  // The first block of Philox4x32-10 with a key and counter of 0, from Random123's known answers.
  Random random(0);
  CHECK_READS(random_bits(random, Shape{2}), {0x6627e8d5, static_cast<std::int32_t>(0xe169c58d)});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reductions_and_producers_are_computed_once, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{2, 3});
  const auto centred = elements_of(x - mean(x, 1, keepdims));
  const auto running = cumsum(x[1], 0);
  const auto mixed = elements_of(running * running + x);
  const auto read = activity_of([&] {
    CHECK_SAME(read_in_kernel<xpu>(centred), {-1, 0, 1, -1, 0, 1});
    CHECK_SAME(read_in_kernel<xpu>(mixed), {9, 50, 146, 12, 53, 149});
  });
  BOOST_TEST(read.launches == 2);

  // Only the producer's result is frozen.
  const auto zeros = vector_of<xpu>(Values(6, 0));
  move_bytes<xpu>(x.data(), zeros.data(), 6 * sizeof(float));
  CHECK_SAME(read_in_kernel<xpu>(mixed), {9, 49, 144, 9, 49, 144});

  const auto ones = vector_of<xpu>(Values(2000, 1));
  std::ostringstream out;
  out << cumsum(ones, 0);
  BOOST_TEST(out.str() == "[1.000e+00 2.000e+00 3.000e+00 ... 1.998e+03 1.999e+03 2.000e+03]");
}

BOOST_AUTO_TEST_SUITE_END()
