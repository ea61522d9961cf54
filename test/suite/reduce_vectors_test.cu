// Every reduction against its reference cases.
#include "support/vectors.hpp"

using namespace gnomon;
using namespace support;

namespace {

/// `reduction(x, axes..., keepdims...)` in the form that the case asks for.
template <class xpu, class T, class Reduction>
void check_real_case(const Case& one, const Reduction& reduction) {
  const auto x = one["x"].on<xpu, 4, T>();
  const auto run = [&](const auto&... axes) {
    if (one.number("keepdims", 0) != 0) {
      one.expect("y", reduction(one, x, axes..., keepdims));
    } else {
      one.expect("y", reduction(one, x, axes...));
    }
  };
  if (!one.options.contains("axes")) return run();
  const Values given = one.numbers("axes");
  if (given.size() == 1) return run(one["x"].axis_in(4, given[0]));
  with_rank<2, 3>(given.size(), [&](auto count) {
    int axes[decltype(count)::value];
    for (std::size_t k = 0; k < given.size(); ++k) axes[k] = one["x"].axis_in(4, given[k]);
    run(axes);
  });
}

/// The cases of other types drop one axis, or all of a vector's.
template <class xpu, class T, class Reduction>
void check_integer_case(const Case& one, const Reduction& reduction) {
  BOOST_TEST_REQUIRE(one.number("keepdims", 0) == 0);
  BOOST_TEST_REQUIRE((one.options.contains("axes") ? one.numbers("axes").size() : one["x"].extents.size()) == 1U);
  one.expect("y", reduction(one, one["x"].on<xpu, 2, T>(), one["x"].axis_in(2, one.number("axes", 0))));
}

template <class xpu, bool kOfTruths = false, class Reduction>
void check_cases(const char* name, const Reduction& reduction) {
  for_each_case(name, [&]<class Real>(const Case& one, Real /*zero*/) {
    const std::string& type = one["x"].type;
    if (type == "float32") return check_real_case<xpu, Real>(one, reduction);
    if (type == "int8") return check_integer_case<xpu, std::int8_t>(one, reduction);
    if (type == "uint8") return check_integer_case<xpu, std::uint8_t>(one, reduction);
    if (type == "int32") return check_integer_case<xpu, std::int32_t>(one, reduction);
    if (type == "int64") return check_integer_case<xpu, std::int64_t>(one, reduction);
    if constexpr (kOfTruths) {
      check_real_case<xpu, bool>(one, reduction);
    } else {
      check_integer_case<xpu, bool>(one, reduction);
    }
  });
}

}  // namespace

#define REDUCTION(name) [](const Case& /*one*/, const auto&... arguments) { return gnomon::name(arguments...); }

BOOST_AUTO_TEST_SUITE(reduction_vectors)

BOOST_AUTO_TEST_CASE_TEMPLATE(sums_and_products, xpu, Devices) {
  check_cases<xpu>("sum", REDUCTION(sum));
  check_cases<xpu>("prod", REDUCTION(prod));
  check_cases<xpu>("logsumexp", REDUCTION(logsumexp));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(moments, xpu, Devices) {
  check_cases<xpu>("mean", REDUCTION(mean));
  check_cases<xpu>("var", [](const Case& one, const auto&... arguments) {
    return var(arguments..., VarOptions{.ddof = static_cast<index_t>(one.number("ddof", 0))});
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(extremes, xpu, Devices) {
  check_cases<xpu>("max", REDUCTION(max));
  check_cases<xpu>("min", REDUCTION(min));
  check_cases<xpu>("argmax", REDUCTION(argmax));
  check_cases<xpu>("argmin", REDUCTION(argmin));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(truths, xpu, Devices) {
  check_cases<xpu, true>("any", REDUCTION(any));
  check_cases<xpu, true>("all", REDUCTION(all));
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
