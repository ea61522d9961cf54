#pragma once

#include "vectors.hpp"

namespace support {

/// With leading axes of extent 1, so that the assignments of one rank serve every form.
template <gnomon::Expression E>
auto at_rank_4(const E& result) {
  if constexpr (E::rank == 4) {
    return result;
  } else {
    gnomon::Shape<4> shape{1, 1, 1, 1};
    const auto given = result.shape();
    for (int axis = 0; axis < E::rank; ++axis) shape[axis + 4 - E::rank] = given[axis];
    return gnomon::broadcast_to(result, shape);
  }
}

/// `reduction(x, axes..., keepdims...)` in the form that the case asks for.
template <class xpu, class T, class Reduction>
void check_real_case(const Case& one, const Reduction& reduction) {
  const auto x = one["x"].on<xpu, 4, T>();
  const auto run = [&](std::size_t reduced, const auto&... axes) {
    if (one.number("keepdims", 0) != 0) {
      one.expect("y", reduction(one, x, axes..., gnomon::keepdims));
    } else {
      const auto result = reduction(one, x, axes...);
      BOOST_TEST(static_cast<std::size_t>(result.rank) == 4 - reduced);
      one.expect("y", at_rank_4(result));
    }
  };
  if (!one.options.contains("axes")) return run(4);
  const Values given = one.numbers("axes");
  if (given.size() == 1) return run(1, one["x"].axis_in(4, given[0]));
  with_rank<2, 3>(given.size(), [&](auto count) {
    int axes[decltype(count)::value];
    for (std::size_t k = 0; k < given.size(); ++k) axes[k] = one["x"].axis_in(4, given[k]);
    run(given.size(), axes);
  });
}

inline void require_one_dropped_axis(const Case& one) {
  BOOST_TEST_REQUIRE(one.number("keepdims", 0) == 0);
  BOOST_TEST_REQUIRE(
      (one.options.contains("axes") ? one.numbers("axes").size() : one["x"].extents.size()) == 1U);
}

/// The cases of other types drop one axis, or all of a vector's.
template <class xpu, class T, class Reduction>
void check_integer_case(const Case& one, const Reduction& reduction) {
  require_one_dropped_axis(one);
  one.expect("y",
             reduction(one, one["x"].on<xpu, 2, T>(), one["x"].axis_in(2, one.number("axes", 0))));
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

}  // namespace support

#define REDUCTION(name) \
  [](const support::Case& /*one*/, const auto&... arguments) { return gnomon::name(arguments...); }
