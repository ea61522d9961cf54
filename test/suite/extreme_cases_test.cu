// Maxima, minima and their positions against their reference cases.
#include "support/reduction_cases.hpp"

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(extreme_cases)

BOOST_AUTO_TEST_CASE_TEMPLATE(extremes, xpu, Devices) {
  check_cases<xpu>("max", REDUCTION(max));
  check_cases<xpu>("min", REDUCTION(min));
  check_cases<xpu>("argmax", REDUCTION(argmax));
  check_cases<xpu>("argmin", REDUCTION(argmin));
}

BOOST_AUTO_TEST_SUITE_END()
