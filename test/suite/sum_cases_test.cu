// Sums and products against their reference cases.
#include "support/reduction_cases.hpp"

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(sum_cases)

BOOST_AUTO_TEST_CASE_TEMPLATE(sums_and_products, xpu, Devices) {
  check_cases<xpu>("sum", REDUCTION(sum));
  check_cases<xpu>("prod", REDUCTION(prod));
  check_cases<xpu>("logsumexp", REDUCTION(logsumexp));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sums_to_a_shape, xpu, Devices) {
  for_each_case("sum_to", []<class T>(const Case& one, T /*zero*/) {
    const Values given = one.numbers("shape");
    with_rank<0, 4>(given.size(), [&](auto rank) {
      Shape<decltype(rank)::value> shape;
      for (int axis = 0; axis < shape.rank; ++axis) shape[axis] = static_cast<index_t>(given[axis]);
      one.expect("y", sum_to(one["x"].on<xpu, 4, T>(), shape));
    });
  });
}

BOOST_AUTO_TEST_SUITE_END()
