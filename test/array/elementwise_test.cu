// The element-wise functions and the integer types, against NumPy's values.
#include "array/support.hpp"

namespace arrays {

BOOST_AUTO_TEST_SUITE(array_elements)

#define OF_ONE(name) expect(#name, name(x))
#define OF_TWO(name) expect(#name, gnomon::name(x, y))

template <class xpu, class T>
void check_floats(const char* name) {
  NumPyCase expect(name);
  const auto x = expect.input<xpu, 1, T>("x");
  const auto y = expect.input<xpu, 2, T>("y");
  // max(x, y) and a logarithm of up to ln 2, each rounded in NumPy and here.
  expect.has_terms_of("logaddexp", 1);
  OF_ONE(abs), OF_ONE(negative), OF_ONE(positive), OF_ONE(square), OF_ONE(sqrt), OF_ONE(reciprocal);
  OF_ONE(sin), OF_ONE(cos), OF_ONE(tan), OF_ONE(asin), OF_ONE(acos), OF_ONE(atan);
  OF_ONE(sinh), OF_ONE(cosh), OF_ONE(tanh), OF_ONE(asinh), OF_ONE(acosh), OF_ONE(atanh);
  OF_ONE(exp), OF_ONE(expm1), OF_ONE(log), OF_ONE(log1p), OF_ONE(log2), OF_ONE(log10);
  OF_ONE(ceil), OF_ONE(floor), OF_ONE(rint), OF_ONE(trunc);
  OF_ONE(isfinite), OF_ONE(isinf), OF_ONE(isnan), OF_ONE(signbit), OF_ONE(logical_not);
  OF_TWO(add), OF_TWO(subtract), OF_TWO(multiply), OF_TWO(divide), OF_TWO(pow);
  OF_TWO(floor_divide), OF_TWO(remainder), OF_TWO(atan2), OF_TWO(hypot), OF_TWO(logaddexp);
  OF_TWO(copysign), OF_TWO(nextafter);
  OF_TWO(equal), OF_TWO(not_equal), OF_TWO(greater), OF_TWO(greater_equal), OF_TWO(less),
      OF_TWO(less_equal);
  OF_TWO(logical_and), OF_TWO(logical_or), OF_TWO(logical_xor);
  // The standard leaves the sign of these zeros open.
  expect.ignoring_signs("sign", sign(x));
  expect.ignoring_signs("maximum", max(x, y));
  expect.ignoring_signs("minimum", min(x, y));
  expect("clip", clip(x, -1, 2));
  expect("where", where(x > y, x, y));
  expect.check_all_were_used();
}

#undef OF_ONE
#undef OF_TWO

BOOST_AUTO_TEST_CASE_TEMPLATE(of_floats, xpu, Devices) {
  check_floats<xpu, float>("float32");
#if !defined(GNOMON_TEST_FLOAT_CASES_ONLY)
  check_floats<xpu, double>("float64");
#endif
}

BOOST_AUTO_TEST_CASE_TEMPLATE(nextafter_steps_in_the_type_of_its_operands, xpu, Devices) {
  NumPyCase expect("halves");
  const auto x = expect.input<xpu, 1, float16>("x");
  expect("nextafter", nextafter(x, x.at({}, newaxis)));
  CHECK_VALUES(nextafter(vector_of<xpu, bfloat16>({0, 1, -1, kInf}), 9),
               {0x1p-133, 1 + 0x1p-7, -1 + 0x1p-8, 0x1.FEp127});
}

template <class xpu, class T>
void check_integers(const char* name) {
  NumPyCase expect(name);
  const auto a = expect.input<xpu, 1, T>("a");
  const auto b = expect.input<xpu, 2, T>("b");
  expect("multiply", a * b - 3);
  expect("where", where(a > b, a - b, maximum(b, 9)));
  expect("quotient", a / b);
  expect("quotient.by_number", a / T{7});
  expect("quotient.by_largest", a / iinfo<T>().max);
  auto rest = a;
  rest %= 7;
  expect("rest.by_number", rest);
  expect("floor_divide", floor_divide(a, b));
  expect("floor_divide.by_number", floor_divide(a, 7));
  expect("remainder", remainder(a, b));
  expect("greater.number", a > -1);
  expect("less.signed", a < tensor<xpu>({{-1}, {100}}));
  expect("maximum.negative", maximum(a, -3));
  expect("bitwise_and", a & b);
  expect("bitwise_or", bitwise_or(a, b));
  auto flipped = eval(broadcast_to(a, {b.size(), a.size()}));
  flipped ^= b;
  expect("bitwise_xor", flipped);
  expect("bitwise_invert", ~a);
  expect("bitwise_left_shift", a << b);
  expect("bitwise_right_shift", a >> b);
  expect("bitwise_left_shift.by_number", (a << 3) + (a << 64));
  expect("bitwise_right_shift.by_number", (a >> 3) + (a >> 64));
  expect("astype.double", astype<double>(a));
  expect("astype.saturated", astype<T>(expect.input<xpu, 1, double>("reals")));
  expect("sum", sum(a));
  expect("argmax", argmax(a));
  expect("cumulative_sum", cumsum(a, 0));
  expect("sort", sort(a, -1));
  auto lowered = a;
  take(lowered, expect.input<xpu, 1, T>("picks")) -= a.at({4, 8});
  expect("scatter", lowered);
  expect.check_all_were_used();
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_integers, xpu, Devices) {
  check_integers<xpu, std::uint64_t>("uint64");
#if !defined(GNOMON_TEST_FLOAT_CASES_ONLY)
  check_integers<xpu, std::int16_t>("int16");
  check_integers<xpu, std::uint16_t>("uint16");
  check_integers<xpu, std::uint32_t>("uint32");
#endif
}

BOOST_AUTO_TEST_CASE_TEMPLATE(bitwise_operators_of_masks_are_logical, xpu, Devices) {
  const auto p = tensor<xpu>({false, false, true, true});
  const auto q = tensor<xpu>({false, true, false, true});
  static_assert(std::is_same_v<typename decltype(~(p & q) ^ (p | q))::value_type, bool>);
  CHECK_VALUES(~(p & q) ^ (p | q), {1, 0, 0, 1});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_index_of_two_to_the_63_is_out_of_range, xpu, Devices) {
  const auto far = tensor<xpu>({std::uint64_t{1} << 63});
  BOOST_CHECK_EXCEPTION((void)to_cpu(take(far, far, {.mode = IndexMode::clip})), IndexError,
                        mentions("9.22"));
}

// Programs count on the types that C++ numbers had before tensors could hold them.
static_assert(std::is_same_v<decltype(broadcast_to(1U, Shape{1}))::value_type, std::int64_t>);
static_assert(std::is_same_v<result_type<std::int8_t, std::uint8_t>, std::int32_t>);

BOOST_AUTO_TEST_SUITE_END()

}  // namespace arrays
