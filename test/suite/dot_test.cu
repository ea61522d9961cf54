// The matrix product.
#include <gnomon/linalg.hpp>

#include "support/random.hpp"

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(products)

BOOST_AUTO_TEST_CASE_TEMPLATE(batches_match_plain_loops_in_any_layout, xpu, Devices) {
  const auto check = []<class T>(Dice& dice, T /*zero*/, double tolerance) {
    const auto sides = dice.shape<3>(2000);
    const Shape shape{1 + dice.below(3), 1 + dice.below(3), sides[0], sides[1]};
    const auto left =
        dice.plain(Shape{shape[0], dice.one_in(3) ? 1 : shape[1], sides[0], sides[2]});
    const auto right =
        dice.plain(Shape{dice.one_in(3) ? 1 : shape[0], shape[1], sides[2], sides[1]});
    const auto old = dice.plain(shape);
    const auto a = dice.strided<xpu, T>(left);
    const auto b = dice.strided<xpu, T>(right);
    const auto c = dice.strided<xpu, T>(old);
    const bool adds = dice.one_in(2);
    assign(c.view, adds ? kAddTo : kWriteTo, 0.5 * dot(a.view, b.view));
    const auto expected = tabulate(shape, [&](auto at) {
      double total = adds ? old[at] : 0;
      for (index_t k = 0; k < sides[2]; ++k) {
        total += left[{at[0], at[1], at[2], k}] * right[{at[0], at[1], k, at[3]}] / 2;
      }
      return total;
    });
    BOOST_TEST(difference(c.read(), expected.values, tolerance, tolerance * 4) == "");
  };
  for_seeds(100, [&](Dice& dice) { check(dice, float{}, 0); });
  for_seeds(20, [&](Dice& dice) { check(dice, double{}, 0); });
  for_seeds(20, [&](Dice& dice) { check(dice, float16{}, 2e-3); });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(vectors_lose_their_axis, xpu, Devices) {
  const auto a = counting_tensor<xpu>(Shape{2, 3});
  const auto v = vector_of<xpu>({1, 0, -1});
  CHECK_VALUES(dot(a, v), {-2, -2});
  CHECK_VALUES(dot(v, a.transpose()), {-2, -2});
  BOOST_TEST(dot(v, v).item() == 2);
  CHECK_VALUES(dot(v, counting_tensor<xpu>(Shape{2, 3, 2})), {-4, -4, -4, -4});
  BOOST_CHECK_EXCEPTION((void)dot(a, a), ShapeError,
                        mentions("shapes (2, 3) and (2, 3) must agree"));
  BOOST_CHECK_EXCEPTION((void)dot(v, a), ShapeError, names_this_line());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(views_scales_and_updates_go_into_the_call, xpu, Devices) {
  const auto a = counting_tensor<xpu>(Shape{2, 3});
  auto wide = tensor_of<xpu>(Shape{2, 3}, {1, 1, 1, 1, 1, 1});
  const auto c = wide.slice(1, 0, 2);
  const auto square = a.slice(1, 1, 3);
  CHECK_ONE_LAUNCH(c += 2 * dot(a, a.transpose()));
  CHECK_ONE_LAUNCH(c.transpose() -= dot(square, square.transpose()) / 0.5);
  CHECK_VALUES(wide, {1, 1, 1, 1, 19, 1});
  CHECK_ONE_LAUNCH(c = dot(square, square, {.tf32 = true}));
  CHECK_VALUES(wide, {9, 12, 1, 24, 33, 1});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(products_stand_inside_formulas_and_may_alias, xpu, Devices) {
  auto a = tensor_of<xpu>(Shape{2, 2}, {1, 2, 3, 4});
  const auto bias = vector_of<xpu>({-8, 0});
  CHECK_VALUES(relu(dot(a, a) + bias), {0, 10, 7, 22});
  CHECK_VALUES(dot(dot(a, a), a - 1), {20, 37, 44, 81});
  CHECK_VALUES(transpose(dot(a, a)), {7, 15, 10, 22});
  CHECK_VALUES(slice(dot(a, a), 0, 0, 1), {7, 10});
  CHECK_VALUES(dot(a.slice(0, 0, 1), broadcast_to(a.slice(1, 0, 1), Shape{2, 2})), {7, 7});
  CHECK_VALUES(0 * dot(vector_of<xpu>({kNan}), vector_of<xpu>({1})), {kNan});
  a = dot(a, a);
  CHECK_VALUES(a, {7, 10, 15, 22});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sixteen_bit_operands_accumulate_in_float, xpu, Devices) {
  const auto ones = vector_of<xpu, bfloat16>(Values(1024, 1));
  CHECK_VALUES(dot(ones, ones), {1024});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(operands_on_other_streams_are_awaited, xpu, Devices) {
  TensorContainer<xpu, 2> a(Shape{2, 2}, 3, Stream<xpu>());
  TensorContainer<xpu, 2> c(Shape{2, 2}, Stream<xpu>());
  c = dot(a, a);
  a = 0;
  a.stream().synchronize();
  CHECK_VALUES(c, {18, 18, 18, 18});
}

BOOST_AUTO_TEST_SUITE_END()
