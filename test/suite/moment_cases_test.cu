// Means, variances and truths against their reference cases.
#include "support/reduction_cases.hpp"

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(moment_cases)

BOOST_AUTO_TEST_CASE_TEMPLATE(moments, xpu, Devices) {
  check_cases<xpu>("mean", REDUCTION(mean));
  check_cases<xpu>("var", [](const Case& one, const auto&... arguments) {
    return var(arguments..., VarOptions{.ddof = static_cast<index_t>(one.number("ddof", 0))});
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(truths, xpu, Devices) {
  check_cases<xpu, true>("any", REDUCTION(any));
  check_cases<xpu, true>("all", REDUCTION(all));
}

BOOST_AUTO_TEST_SUITE_END()
