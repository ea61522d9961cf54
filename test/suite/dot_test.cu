// The matrix product.
#include <gnomon/linalg.hpp>

#include "support/random.hpp"
#include "support/threads.hpp"

using namespace gnomon;
using namespace support;

namespace {

/// Its whole numbers are small enough for every sum to be exact, in any order.
template <class xpu, class T, class Weights>
void check_product(Dice& dice, const Shape<3>& sides, index_t batch) {
  const auto whole = [&](const Shape<3>& shape) {
    return tabulate(shape, [&](auto /*at*/) { return static_cast<double>(dice.below(7) - 3); });
  };
  const auto x = whole({batch, sides[0], sides[2]});
  const auto w = whole({dice.one_in(2) ? 1 : batch, sides[2], sides[1]});
  const auto old = whole({batch, sides[0], sides[1]});
  const auto a = dice.strided<xpu, T>(x);
  const auto b = dice.strided<xpu, Weights>(w);
  const auto c = dice.strided<xpu, T>(old);
  const OpReq req = dice.one_in(2) ? kAddTo : kWriteTo;
  const auto turned = [](const auto& view) { return view.transpose({0, 2, 1}); };
  dice.one_in(2) ? assign(c.view, req, 2 * dot(a.view, b.view))
                 : assign(turned(c.view), req, 2 * dot(turned(b.view), turned(a.view)));
  const auto expected = tabulate(old.shape, [&](auto at) {
    const double* const row = x.values.data() + x.flat({at[0], at[1], 0});
    const double* const matrix = w.values.data() + w.flat({at[0], 0, 0});
    double total = req == kAddTo ? old[at] : 0;
    for (index_t k = 0; k < sides[2]; ++k) total += 2 * row[k] * matrix[k * sides[1] + at[2]];
    return total;
  });
  BOOST_TEST(difference(c.read(), expected.values) == "");
}

}  // namespace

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

BOOST_AUTO_TEST_CASE_TEMPLATE(narrow_weights_match_plain_loops, xpu, Devices) {
  for_seeds(std::is_same_v<xpu, cpu> ? 150 : 40, [&](Dice& dice) {
    const auto sides = dice.shape<3>(20'000);
    const index_t batch = dice.one_in(2) ? 1 : 2 + dice.below(2);
    dice.one_in(2) ? check_product<xpu, float, bfloat16>(dice, sides, batch)
                   : check_product<xpu, float, std::int8_t>(dice, sides, batch);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(long_sides_are_cut_into_blocks_and_parts, xpu, Devices) {
  // Rows, columns and depth.
  const Shape<3> shapes[] = {
      {1, 5, 70'000}, {3, 1500, 400}, {530, 9, 390}, {10, 11, 4200}, {13, 420, 800}};
  for (const Shape<3>& sides : shapes) {
    if (std::is_same_v<xpu, gpu> && sides[0] > 1) continue;
    for_seeds(3, [&](Dice& dice) {
      detail::thresholds.blas_work = dice.one_in(3) ? 0 : 1e30;
      check_product<xpu, float, float>(dice, sides, 1);
      check_product<xpu, float, bfloat16>(dice, sides, 1);
    });
  }
}

BOOST_AUTO_TEST_CASE(the_bits_do_not_follow_the_threads) {
  const SmallThresholds small;
  detail::thresholds.blas_work = 1e30;
  Dice dice(1);
  for (const Shape<3>& sides : {Shape{1, 300, 1000}, Shape{40, 70, 500}, Shape{3, 200, 90}}) {
    const auto thirds = [&](const Shape<3>& shape) {
      return tensor_of<cpu>(shape, tabulate(shape, [&](auto /*at*/) {
                                     return static_cast<double>(dice.below(99)) / 3;
                                   }).values);
    };
    const auto a = thirds({1, sides[0], sides[2]});
    const auto b = thirds({1, sides[2], sides[1]});
    const auto on = [&](int threads) {
      const ThreadCount count(threads);
      return values(dot(a, b));
    };
    BOOST_TEST(difference(on(1), on(3)) == "");
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(narrow_weights_are_not_copied_whole, xpu, Devices) {
  const SmallThresholds small;
  const auto w = tensor_of<xpu, bfloat16>(Shape{1, 64, 128}, Values(8192, 0.5));
  for (const index_t rows : {1, 12}) {
    const auto x =
        tensor_of<xpu>(Shape{1, rows, 64}, Values(static_cast<std::size_t>(rows) * 64, 1));
    const TensorContainer<xpu, 3> y(Shape{1, rows, 128});
    set_memory_limit<xpu>(memory_stats<xpu>().in_use + 8192);
    BOOST_CHECK_NO_THROW(y = dot(x, w));
    set_memory_limit<xpu>(no_memory_limit);
    CHECK_VALUES(y, Values(static_cast<std::size_t>(y.size()), 32));
  }
}

BOOST_AUTO_TEST_CASE(a_batch_that_shares_a_matrix_is_one_product) {
  const auto calls_for = [](detail::Gemm<float> gemm, index_t c_step, index_t a_step,
                            index_t b_step) {
    detail::BatchAxes batch(1, {32}, {c_step}, {a_step}, {b_step});
    batch.join_shared(gemm);
    Values sizes;
    batch.for_each_call(gemm, [&](const auto& call) {
      sizes.insert(sizes.end(), {1.0 * call.batch, 1.0 * call.m(), 1.0 * call.n()});
    });
    return sizes;
  };
  const detail::Gemm<float> row{{nullptr, {1, 7, 7, 1}, 0},
                                {nullptr, {7, 5, 5, 1}, 0},
                                {nullptr, {1, 5, 5, 1}, 0},
                                1,
                                1,
                                false,
                                false};
  BOOST_TEST((calls_for(row, 5, 70, 0) == Values{1, 32, 5}));
  BOOST_TEST((calls_for(row.transposed(), 5, 0, 7) == Values{1, 5, 32}));
  BOOST_TEST((calls_for(row, 5, 7, 35) == Values{32, 1, 5}));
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
