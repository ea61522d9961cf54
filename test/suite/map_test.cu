// Element-wise expressions: functions, types, broadcasting, aliasing, lifetime and tie.
#include <bit>

#include <gnomon/testing.hpp>

#include "support/random.hpp"

using namespace gnomon;
using namespace support;
using std::int32_t, std::int64_t, std::int8_t, std::uint8_t;

namespace map_ops {

struct hypotenuse {
  template <class T>
  GNOMON_XINLINE static T Map(T a, T b) {
    return std::sqrt(a * a + b * b);
  }
};

struct quotient {
  GNOMON_XINLINE int32_t operator()(int32_t a, int32_t b) const { return a / b; }
};

template <class T, int N = 1>
Tensor<cpu, N, T> of();

template <class E, class T>
constexpr bool kGives = std::is_same_v<typename E::value_type, T>;

static_assert(kGives<decltype(of<float>() * 0.5), float>);
static_assert(kGives<decltype(of<float16>() * 0.5), float16>);
static_assert(kGives<decltype(of<int32_t>() * 0.5), float>);
static_assert(kGives<decltype(of<uint8_t>() + 1), uint8_t>);
static_assert(kGives<decltype(of<bool>() + 1), int64_t>);
static_assert(kGives<decltype(of<int64_t>() + of<float16>()), float16>);
static_assert(kGives<decltype(of<bfloat16>() + of<float16>()), float>);
static_assert(kGives<decltype(of<float>() + of<double>()), double>);
static_assert(kGives<decltype(of<float>() + of<double, 0>()), float>);
static_assert(kGives<decltype(exp(of<int8_t>())), float>);
static_assert(kGives<decltype(of<float>() < 1), bool>);

#if defined(__CUDACC__)
Values scaled_by_device_lambda(Tensor<gpu, 1> x, float factor) {
  return values(elementwise([factor] __host__ __device__(float v) { return v * factor; }, x + 1) +
                2);
}
#endif

}  // namespace map_ops

using namespace map_ops;

BOOST_AUTO_TEST_SUITE(maps)

BOOST_AUTO_TEST_CASE_TEMPLATE(broadcasts_match_plain_loops_in_any_layout, xpu, Devices) {
  const auto check = []<class T>(Dice& dice, T /*zero*/) {
    const auto shape = dice.shape<3>();
    auto small = shape;
    for (int axis = 0; axis < 3; ++axis) small[axis] = dice.one_in(3) ? 1 : shape[axis];
    const auto a = dice.plain(shape);
    const auto b = dice.plain(small);
    const auto old = dice.plain(shape);
    const auto x = dice.strided<xpu, T>(a);
    const auto bias = dice.strided<xpu, T>(b);
    const auto y = dice.strided<xpu, T>(old);
    const bool adds = dice.one_in(2);
    assign(y.view, adds ? kAddTo : kWriteTo, relu(2 * x.view + bias.view));
    const auto expected = tabulate(
        shape, [&](auto at) { return std::max(2 * a[at] + b[at], 0.0) + (adds ? old[at] : 0); });
    BOOST_TEST(difference(y.read(), expected.values) == "");
  };
  for_seeds(80, [&](Dice& dice) { check(dice, float{}); });
  for_seeds(30, [&](Dice& dice) { check(dice, double{}); });
  for_seeds(30, [&](Dice& dice) { check(dice, float16{}); });
}

// g++ 12 once made a masked add of this loop, with the wrong mask; see `keep_branches`.
BOOST_AUTO_TEST_CASE_TEMPLATE(accumulating_a_converted_counter_keeps_the_old_values, xpu, Devices) {
  auto y = vector_of<xpu>(Values(100, 1));
  y += cast<float>(arange(100));
  CHECK_VALUES(y, counting(100, 1));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(costly_parts_share_a_value_only_if_they_are_equal, xpu, Devices) {
  for_seeds(60, [](Dice& dice) {
    const index_t side = 1 + dice.below(24);
    const Plain<2> contents[] = {dice.plain(Shape{side, side}), dice.plain(Shape{side, side})};
    const Strided<xpu, 2, float> tensors[] = {dice.strided<xpu>(contents[0]),
                                              dice.strided<xpu>(contents[1])};
    // Each of three mentions may differ from the usual in its tensor, its strides or its number.
    const index_t changes[] = {dice.below(7), dice.below(7), dice.below(7)};
    const auto part = [&](index_t change) {
      const auto x = tensors[change == 0].view.transpose({change == 1, change != 1});
      return tanh(exp(x * (change == 2 ? 0.5F : 0.25F)));
    };
    const auto wanted = [&](index_t change, Shape<2> at) {
      const double x = contents[change == 0][change == 1 ? Shape{at[1], at[0]} : at];
      return std::tanh(std::exp(x * (change == 2 ? 0.5 : 0.25)));
    };
    // A result of another shape has a launch of its own, in which the first is not computed.
    const index_t rows = dice.one_in(3) ? 1 : side;
    const TensorContainer<xpu, 2> y(Shape{side, side});
    const TensorContainer<xpu, 2> z(Shape{rows, side});
    tie(y, z) = std::tuple(part(changes[0]) - 2 * part(changes[1]),
                           slice(part(changes[2]), {{0, rows}, {0, side}}));
    const auto first = tabulate(y.shape(), [&](Shape<2> at) {
      return wanted(changes[0], at) - 2 * wanted(changes[1], at);
    });
    CHECK_VALUES(y, first.values, 1e-5, 1e-6);
    CHECK_VALUES(z, tabulate(z.shape(), [&](Shape<2> at) { return wanted(changes[2], at); }).values,
                 1e-5);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_formula_is_one_launch, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{2, 3});
  const auto bias = vector_of<xpu>({-7, 0, 1});
  TensorContainer<xpu, 2> y(x.shape());
  CHECK_ONE_LAUNCH(y = relu(2 * x + bias));
  CHECK_VALUES(y, {0, 2, 5, 0, 8, 11});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(functions_match_the_c_library, xpu, Devices) {
  const Values inputs{-kInf, -90, -20, -2.5, -1, -0.5, -0.0078125, 0,    0.25,
                      0.5,   1,   1.5, 3,    88, 100,  8388609,    kInf, kNan};
  const auto x = vector_of<xpu>(inputs);
  const auto check = [&](const char* name, const auto& expression, double (*reference)(double)) {
    Values expected;
    for (const double input : inputs) expected.push_back(static_cast<float>(reference(input)));
    BOOST_TEST_CONTEXT(name) { CHECK_VALUES(expression, expected, 5e-7, 1e-44); }
  };
  check("exp", exp(x), std::exp);
  check("expm1", expm1(x), std::expm1);
  check("log", log(x), std::log);
  check("log1p", log1p(x), std::log1p);
  check("sqrt", sqrt(x), std::sqrt);
  check("rsqrt", rsqrt(x), [](double v) { return 1 / std::sqrt(v); });
  check("abs", abs(x), std::fabs);
  check("tanh", tanh(x), std::tanh);
  check("sigmoid", sigmoid(x), [](double v) { return 1 / (1 + std::exp(-v)); });
  check("erf", erf(x), std::erf);
  check("sin", sin(x), std::sin);
  check("cos", cos(x), std::cos);
  check("floor", floor(x), std::floor);
  check("ceil", ceil(x), std::ceil);
  check("round", round(x), std::round);
  check("square", -square(x), [](double v) { return -v * v; });
  check("pow", pow(x, 3), [](double v) { return v * v * v; });
  check("%", x % 0.75, [](double v) { return std::fmod(v, 0.75); });
  check("relu", relu(x), [](double v) { return v < 0 ? 0 : v; });
  check("sign", sign(x),
        [](double v) { return v == 0 || std::isnan(v) ? v : std::copysign(1.0, v); });
  check("clip", clip(x, -1, 2),
        [](double v) { return std::isnan(v) ? v : std::clamp(v, -1.0, 2.0); });
  check("tests", isnan(x) * 2 + isfinite(x),
        [](double v) { return std::isnan(v) ? 2.0 : (std::isinf(v) ? 0.0 : 1.0); });
  check("logic", (x > 0 && !(x >= 3)) || x == -1,
        [](double v) { return (v > 0 && v < 3) || v == -1 ? 1.0 : 0.0; });
  check("where", where(x <= 1 && x != 0, x, 9), [](double v) { return v <= 1 && v != 0 ? v : 9; });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(gelu_matches_its_definition_and_its_differences, xpu, Devices) {
  const Values inputs{-6, -1, -0.25, 0, 0.5, 2, 50};
  const auto x = vector_of<xpu, double>(inputs);
  for (const bool approximate : {false, true}) {
    Values expected;
    for (const double v : inputs) {
      const double inner = approximate ? std::tanh(std::sqrt(2 / M_PI) * (v + 0.044715 * v * v * v))
                                       : std::erf(v / std::sqrt(2.0));
      expected.push_back(v * (1 + inner) / 2);
    }
    const GeluOptions options{.approximate = approximate};
    CHECK_VALUES(gelu(x, options), expected, 1e-12, 1e-14);
    CHECK_VALUES(gelu(vector_of<xpu>(inputs), options), expected, 1e-6, 1e-6);
    check_gradient([&](const auto& v) { return gelu(v, options); },
                   [&](const auto& v, const auto& dy) { return gelu_grad(dy, v, options); }, x, x);
    CHECK_VALUES(
        (gelu_grad(vector_of<xpu, double>({1, 1}), vector_of<xpu, double>({-kInf, kInf}), options)),
        {0, 1});
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(gelu_in_float_is_right_in_both_tails, xpu, Devices) {
  Values inputs;
  Values expected;
  for (int step = -1024; step <= 1024; ++step) {
    inputs.push_back(step / 64.0);
    expected.push_back(inputs.back() * std::erfc(-inputs.back() / std::sqrt(2.0)) / 2);
  }
  CHECK_VALUES(gelu(vector_of<xpu>(inputs)), expected, 3e-7, 1e-7);
  CHECK_VALUES(gelu(vector_of<xpu>({-kInf, kInf, kNan, -1e30})), {0, kInf, kNan, 0});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(results_of_a_tie_share_only_what_is_equal, xpu, Devices) {
  const auto rows = counting_tensor<xpu>(Shape{3, 8});
  const Values all = values(rows);
  const TensorContainer<xpu, 2> y(Shape{2, 8});
  // Each way to take five operands from three tensors.
  for (index_t choice = 0; choice < 243; ++choice) {
    const index_t a = choice % 3, b = choice / 3 % 3, c = choice / 9 % 3, d = choice / 27 % 3,
                  e = choice / 81;
    tie(y[0], y[1]) = std::tuple((rows[a] + rows[b]) * rows[c], rows[d] + rows[e]);
    Values expected(16);
    for (index_t i = 0; i < 8; ++i) {
      expected[i] = (all[8 * a + i] + all[8 * b + i]) * all[8 * c + i];
      expected[8 + i] = all[8 * d + i] + all[8 * e + i];
    }
    CHECK_VALUES(y, expected);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(maximum_and_minimum_keep_nan_in_both_orders, xpu, Devices) {
  const auto a = vector_of<xpu>({kNan, 3, 1});
  const auto b = vector_of<xpu>({3, kNan, 2});
  CHECK_VALUES(maximum(a, b), {kNan, kNan, 2});
  CHECK_VALUES(minimum(a, b), {kNan, kNan, 1});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(equal_inputs_give_equal_bits_in_body_and_tail, xpu, Devices) {
  for (const double value : {3.0, kNan}) {
    const auto x = vector_of<xpu>(Values(37, value));
    for (const auto& result :
         {values<float>(tanh(x)), values<float>(exp(x)), values<float>(sigmoid(x))}) {
      for (const float element : result) {
        BOOST_TEST(std::bit_cast<std::uint32_t>(element) ==
                   std::bit_cast<std::uint32_t>(result[0]));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(integers_wrap_truncate_and_never_trap, xpu, Devices) {
  constexpr double kLowest = INT32_MIN;
  const auto a = vector_of<xpu, int32_t>({7, -7, 7, kLowest, 5});
  const auto b = vector_of<xpu, int32_t>({2, 2, 0, -1, -3});
  CHECK_VALUES(a / b, {3, -3, 0, kLowest, -1});
  CHECK_VALUES(a % b, {1, -1, 0, 0, 2});
  CHECK_VALUES(pow(a, b), {49, 49, 1, 0, 0});
  CHECK_VALUES(abs(a) + b, {9, 9, 7, INT32_MAX, 2});
  CHECK_VALUES(a / 2.0, {3.5, -3.5, 3.5, kLowest / 2, 2.5});

  const auto bytes = vector_of<xpu, uint8_t>({0, 100, 250});
  CHECK_VALUES((bytes + 10) / 2, {5, 55, 2});
  CHECK_VALUES(bytes / 300 + (300 > bytes), {1, 1, 1});
  CHECK_VALUES((vector_of<xpu, int8_t>({-128, 100, 3}) * 2 / 2), {0, -28, 3});
  CHECK_VALUES((bytes > 0) + INT32_MAX, {INT32_MAX, 0x1p31, 0x1p31});
  const auto wide = tensor_of<xpu, int64_t>(Shape{1}, std::vector<int64_t>{(int64_t{1} << 60) + 1});
  BOOST_TEST((wide + 2).item() == (int64_t{1} << 60) + 3);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(casts_saturate_and_round, xpu, Devices) {
  const auto x = vector_of<xpu>({-kInf, -1.75, 0, 0.5, 300, 3e9, kNan});
  CHECK_VALUES(cast<int32_t>(x), {INT32_MIN, -1, 0, 0, 300, INT32_MAX, 0});
  CHECK_VALUES(cast<uint8_t>(x), {0, 0, 0, 0, 255, 255, 0});
  CHECK_VALUES(cast<bool>(x), {1, 1, 0, 1, 1, 1, 1});
  // Ties go to the even neighbour, in a store and in the middle of a formula.
  const auto ties = vector_of<xpu>({2049, 2051, 65520, 0x1p-25, 0x3p-25, 257, 259});
  const Values halves{2048, 2052, kInf, 0, 0x1p-23, 257, 259};
  const Values brains{2048, 2048, 65536, 0x1p-25, 0x3p-25, 256, 260};
  CHECK_VALUES((TensorContainer<xpu, 1, float16>(ties)), halves);
  CHECK_VALUES((TensorContainer<xpu, 1, bfloat16>(ties)), brains);
  CHECK_VALUES(cast<float>(cast<float16>(ties)), halves);
  CHECK_VALUES((vector_of<xpu, bfloat16>({256, 1}) + 1 - 256), {1, -254});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(user_functions_see_only_elements_that_exist, xpu, Devices) {
  const auto a = vector_of<xpu>({3, 0, -3});
  CHECK_VALUES(F<hypotenuse>(a, 4) + 1, {6, 5, 6});
  const auto numbers = counting_tensor<xpu, int32_t>(Shape{19}, 1);
  CHECK_VALUES(elementwise(quotient{}, numbers * 3, numbers), Values(19, 3));
}

BOOST_AUTO_TEST_CASE(lambdas_capture) {
  const std::vector<double> table{5, 6, 7};
  CHECK_VALUES(
      elementwise([&](int32_t i) { return table.at(i - 1); }, vector_of<cpu, int32_t>({3, 1})),
      {7, 5});
#if defined(__CUDACC__)
  BOOST_TEST(difference(scaled_by_device_lambda(vector_of<gpu>({1, 2}), 10), {22, 32}) == "");
#endif
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_right_side_is_read_first, xpu, Devices) {
  auto a = tensor_of<xpu>(Shape{2, 2}, {1, 2, 5, 7});
  a += a.transpose();
  CHECK_VALUES(a, {2, 7, 7, 14});

  for_seeds(60, [](Dice& dice) {
    const index_t side = 2 + dice.below(40);
    const auto before = dice.plain(Shape{2 * side, 2 * side});
    const auto whole = tensor_of<xpu>(before.shape, before.values);
    const Shape to{dice.below(side), dice.below(side)};
    const Shape from{dice.below(side), dice.below(side)};
    const bool turned = dice.one_in(2);
    const auto block = [&](Shape<2> at) {
      return whole.slice({{at[0], at[0] + side}, {at[1], at[1] + side}});
    };
    block(to) += turned ? block(from).transpose() : block(from);
    auto expected = before;
    for_each_position(Shape{side, side}, [&](auto at) {
      expected[{to[0] + at[0], to[1] + at[1]}] +=
          before[{from[0] + at[turned ? 1 : 0], from[1] + at[turned ? 0 : 1]}];
    });
    CHECK_VALUES(whole, expected.values);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(only_a_real_hazard_pays_for_a_temporary, xpu, Devices) {
  auto a = counting_tensor<xpu>(Shape{2, 4});
  CHECK_ONE_LAUNCH(a = a * 2);
  CHECK_ONE_LAUNCH(a.slice(1, 0, 2) = a.slice(1, 2, 4));
  CHECK_ONE_LAUNCH(a.slice(1, 0, 4, 2) += a.slice(1, 1, 4, 2));
  CHECK_VALUES(a, {10, 6, 10, 6, 26, 14, 26, 14});
  BOOST_TEST(activity_of([&] { a += a[0]; }).allocations == 1);
  CHECK_VALUES(a, {20, 12, 20, 12, 36, 20, 36, 20});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_kept_expression_owns_its_temporaries, xpu, Devices) {
  const auto a = counting_tensor<xpu>(Shape{6});
  const auto borrowed = flip(a.slice(0, 0, 4), 0) * 2;
  const auto owning = flip(counting_tensor<xpu>(Shape{4}), 0) * 2;
  const auto owning_a_view = flip(counting_tensor<xpu>(Shape{6}).slice(0, 0, 4), 0) * 2;
  const auto owning_a_chain =
      counting_tensor<xpu>(Shape{6}).reshape(Shape{3, 2}).transpose()[1] * 2;
  const auto would_reuse_the_memory = vector_of<xpu>({-1, -1, -1, -1, -1, -1});
  CHECK_VALUES(owning_a_view, {6, 4, 2, 0});
  CHECK_VALUES(owning_a_chain, {2, 6, 10});
  CHECK_VALUES(borrowed, {6, 4, 2, 0});
  CHECK_VALUES(owning, {6, 4, 2, 0});
  a += 1;
  CHECK_VALUES(borrowed, {8, 6, 4, 2});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(tie_computes_from_the_old_values, xpu, Devices) {
  using namespace std;  // Its tie must not win.
  auto a = vector_of<xpu>({1, 2, 3});
  auto b = vector_of<xpu>({10, 20, 30});
  CHECK_ONE_LAUNCH(tie(a, b) = tuple(b + 1, a + 1));
  CHECK_VALUES(a, {11, 21, 31});
  CHECK_VALUES(b, {2, 3, 4});
  tie(a, b.slice(0, 0, 2)) = tuple(flip(b, 0) + 1, a.slice(0, 1, 3) + 1);
  CHECK_VALUES(a, {5, 4, 3});
  CHECK_VALUES(b, {22, 32, 4});
  TensorContainer<xpu, 1> fresh;
  BOOST_CHECK_THROW(tie(fresh, a) = tuple(a + 1, b.slice(0, 0, 2) + 1), ShapeError);
  BOOST_CHECK_EXCEPTION(a = fresh + 1, ShapeError, mentions("no shape"));
  tie(fresh, a) = tuple(a + 1, b + 1);
  CHECK_VALUES(fresh, {6, 5, 4});
  BOOST_CHECK_EXCEPTION(tie(a, a) = tuple(a + 1, b + 1), ShapeError, names_this_line());
  BOOST_CHECK_THROW(tie(a, b) = tuple(b + 1, a.slice(0, 0, 2) + 1), ShapeError);
  CHECK_VALUES(a, {23, 33, 5});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_gradient_check_names_a_wrong_element, xpu, Devices) {
  const auto x = vector_of<xpu, double>({0, 3});
  const auto forward = [](const auto& v) { return v * v; };
  const auto lacks_the_2 = [](const auto& v, const auto& dy) { return v * dy; };
  BOOST_CHECK_EXCEPTION(check_gradient(forward, lacks_the_2, x, x), Error,
                        mentions("at (1), the gradient is 9"));
}

#if defined(__CUDACC__)
BOOST_AUTO_TEST_CASE(the_consistency_check_compares_the_devices) {
  const auto x = vector_of<cpu>({1, kNan, 3});
  check_consistency([](const auto& v) { return tanh(v); }, std::tie(x));
  const auto differs = []<class T>(const T& v) {
    return v + (std::is_same_v<typename T::device_type, gpu> ? 1 : 0);
  };
  BOOST_CHECK_EXCEPTION(check_consistency(differs, std::tie(x)), Error,
                        mentions("at (0), the gpu's result is 2"));
}
#endif

BOOST_AUTO_TEST_SUITE_END()
