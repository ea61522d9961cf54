// Sizes that are too slow for every run.
#include "support/tensors.hpp"

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(huge)

BOOST_AUTO_TEST_CASE_TEMPLATE(an_index_passes_31_bits, xpu, Devices) {
  const index_t count = (index_t{1} << 31) + 5;
  const TensorContainer<xpu, 0, std::int64_t> largest = max(arange(count));
  BOOST_TEST(largest.item() == count - 1);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_tensor_passes_2_to_the_31_elements, xpu, Devices) {
  TensorContainer<xpu, 2, std::uint8_t> bytes(Shape{65536, 32769}, 1);
  bytes[65535].slice(0, -3, 32769) += 6;
  CHECK_VALUES(bytes[65535].slice(0, -4, 32769), {1, 7, 7, 7});
  BOOST_TEST(sum(bytes).item() == 2147549184 + 18);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_sum_does_not_stick_at_2_to_the_24, xpu, Devices) {
  const index_t length = 25000000;
  TensorContainer<xpu, 2> zeros(Shape{length, 2}, 0);
  const Values expected(2, -std::log(static_cast<double>(length)));
  CHECK_VALUES(eval(log_softmax(zeros, {.axis = 0}))[length - 1], expected, 1e-6);
  CHECK_VALUES(eval(log_softmax(zeros.reshape(Shape{2, length}))).slice(1, -1, length), expected,
               1e-6);
}

BOOST_AUTO_TEST_SUITE_END()
