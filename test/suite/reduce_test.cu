// Reductions in every form, and how they fuse with what is around them.
#include <gnomon/testing.hpp>

#include "support/random.hpp"
#include "support/threads.hpp"

using namespace gnomon;
using namespace support;

namespace reduce_ops {

struct bitwise_or {
  GNOMON_XINLINE static void SetInitValue(std::int32_t& total) { total = 0; }
  GNOMON_XINLINE static void Reduce(std::int32_t& total, std::int32_t value) { total |= value; }
};

/// Calls `statistic` on the elements behind each position of `kept`, in row-major order.
template <int N, class Statistic>
Plain<N> grouped(const Plain<N>& input, const Shape<N>& kept, const Statistic& statistic) {
  Plain<N> result{kept};
  std::vector<Values> groups(result.values.size());
  for_each_position(input.shape, [&](auto at) { groups[result.flat(at)].push_back(input[at]); });
  std::transform(groups.begin(), groups.end(), result.values.begin(), statistic);
  return result;
}

double sum_of(const Values& list) { return std::accumulate(list.begin(), list.end(), 0.0); }
double mean_of(const Values& list) { return sum_of(list) / static_cast<double>(list.size()); }

double variance_of(Values list) {
  const double centre = mean_of(list);
  for (double& value : list) value = (value - centre) * (value - centre);
  return mean_of(list);
}

template <int N>
Shape<N> reduced(Shape<N> shape, std::initializer_list<int> axes) {
  for (const int axis : axes) shape[axis] = 1;
  return shape;
}

}  // namespace reduce_ops

using namespace reduce_ops;

BOOST_AUTO_TEST_SUITE(reductions)

BOOST_AUTO_TEST_CASE_TEMPLATE(sums_over_any_axes_match_plain_loops, xpu, Devices) {
  for_seeds(150, [](Dice& dice) {
    const auto contents = dice.plain(dice.shape<5>(6000));
    auto kept = contents.shape;
    for (int axis = 0; axis < 5; ++axis) kept[axis] = dice.one_in(2) ? 1 : kept[axis];
    const auto x = dice.strided<xpu>(contents);
    const auto old = dice.plain(kept);
    const auto y = dice.strided<xpu>(old);
    y.view += sum_to(x.view, kept);
    const auto sums = grouped(contents, kept, sum_of);
    BOOST_TEST(difference(y.read(), tabulate(kept, [&](auto at) {
                                      return old[at] + sums[at];
                                    }).values) == "");
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(two_pass_reductions_match_plain_loops, xpu, Devices) {
  for_seeds(60, [](Dice& dice) {
    const auto contents = dice.plain(dice.shape<3>(6000));
    const int a = dice.axis(3);
    const int b = (a + 1) % 3;
    const auto x = dice.strided<xpu>(contents);
    const auto pair = reduced(contents.shape, {a, b});
    CHECK_VALUES(var(x.view, {a, b}), grouped(contents, pair, variance_of).values, 1e-5, 1e-6);
    const auto log_of_sum = [](Values list) {
      for (double& value : list) value = std::exp(value);
      return std::log(sum_of(list));
    };
    CHECK_VALUES(logsumexp(x.view, a),
                 grouped(contents, reduced(contents.shape, {a}), log_of_sum).values, 1e-5, 1e-6);
    if (contents.shape.size() == 0) return;
    const auto first_best = [](const Values& list) {
      return static_cast<double>(std::max_element(list.begin(), list.end()) - list.begin());
    };
    CHECK_VALUES(argmax(x.view, a),
                 grouped(contents, reduced(contents.shape, {a}), first_best).values);
    CHECK_VALUES(argmax(x.view), Values(1, first_best(contents.values)));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(statistics_on_any_axes_broadcast_back_in_place, xpu, Devices) {
  for_seeds(100, [](Dice& dice) {
    const auto contents = dice.plain(dice.shape<3>(4000));
    const int a = dice.axis(3);
    const int b = dice.one_in(2) ? a : dice.axis(3);
    const auto x = dice.strided<xpu>(contents);
    x.view = (x.view - mean(x.view, a, keepdims)) * rsqrt(var(x.view, b, keepdims) + 0.5);
    const auto means = grouped(contents, reduced(contents.shape, {a}), mean_of);
    const auto variances = grouped(contents, reduced(contents.shape, {b}), variance_of);
    const auto expected = tabulate(contents.shape, [&](auto at) {
      return (contents[at] - means[at]) / std::sqrt(variances[at] + 0.5);
    });
    BOOST_TEST(difference(x.read(), expected.values, 1e-5, 1e-5) == "");
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reductions_nest, xpu, Devices) {
  for_seeds(80, [](Dice& dice) {
    const auto contents = dice.plain(dice.shape<3>(4000));
    const int inner = dice.axis(3);
    const int outer = dice.axis(3);
    const auto x = dice.strided<xpu, double>(contents);
    const auto sums = grouped(contents, reduced(contents.shape, {inner}), sum_of);
    const auto products =
        tabulate(contents.shape, [&](auto at) { return contents[at] * sums[at]; });
    CHECK_VALUES(sum(x.view * sum(x.view, inner, keepdims), outer),
                 grouped(products, reduced(contents.shape, {outer}), sum_of).values);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(producers_and_epilogues_fuse, xpu, Devices) {
  Dice dice(3);
  const auto contents = dice.plain(Shape{64, 1000});
  const auto x = tensor_of<xpu>(contents.shape, contents.values);
  TensorContainer<xpu, 1> r(Shape{64});
  CHECK_ONE_LAUNCH(r = sqrt(sum(x * x, 1)));
  const auto norm = [](const Values& row) {
    return std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
  };
  CHECK_VALUES(r, grouped(contents, {64, 1}, norm).values, 1e-6);

  const auto means = grouped(contents, {64, 1}, mean_of);
  const auto scales = grouped(
      contents, {64, 1}, [](const Values& row) { return 1 / std::sqrt(variance_of(row) + 1e-5); });
  const auto normal =
      tabulate(contents.shape, [&](auto at) { return (contents[at] - means[at]) * scales[at]; });
  TensorContainer<xpu, 2> y(x.shape());
  CHECK_ONE_LAUNCH(y = (x - mean(x, 1, keepdims)) * rsqrt(var(x, 1, keepdims) + 1e-5));
  CHECK_VALUES(y, normal.values, 1e-5, 1e-6);

  y = 0;
  TensorContainer<xpu, 2> rstd(Shape{64, 1});
  const auto scale = rsqrt(var(x, 1, keepdims) + 1e-5);
  CHECK_ONE_LAUNCH(tie(y, r, rstd) =
                       std::tuple((x - mean(x, 1, keepdims)) * scale, mean(x, 1), scale));
  CHECK_VALUES(y, normal.values, 1e-5, 1e-6);
  CHECK_VALUES(r, means.values, 1e-6);
  CHECK_VALUES(rstd, scales.values, 1e-6);
  CHECK_ONE_LAUNCH(tie(x, r, rstd) =
                       std::tuple((x - mean(x, 1, keepdims)) * scale, mean(x, 1), scale));
  CHECK_VALUES(x, normal.values, 1e-5, 1e-6);
  CHECK_VALUES(r, means.values, 1e-6);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(tied_rows_see_the_old_statistics, xpu, Devices) {
  for_seeds(30, [](Dice& dice) {
    const auto contents = dice.plain(dice.shape<2>(4000));
    const auto old = dice.plain(Shape{contents.shape[0], 1});
    const auto x = dice.strided<xpu>(contents);
    const auto total = dice.strided<xpu>(old);
    tie(x.view, total.view) = std::tuple(x.view - total.view, sum(x.view, 1, keepdims));
    BOOST_TEST(difference(x.read(), tabulate(contents.shape, [&](auto at) {
                                      return contents[at] - old[at];
                                    }).values) == "");
    BOOST_TEST(difference(total.read(), grouped(contents, old.shape, sum_of).values) == "");
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_inner_reduction_is_computed_once, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{2, 2});
  TensorContainer<xpu, 2> y(Shape{2, 2});
  BOOST_TEST(activity_of([&] { y = x - sum(x.slice(1, 0, 1)); }).launches == 2);
  CHECK_VALUES(y, {-2, -1, 0, 1});
  CHECK_ONE_LAUNCH(y = x - sum(x));
  CHECK_VALUES(y, {-6, -5, -4, -3});
  CHECK_VALUES(pad(sum(x, 1), {{1, 1}}), {0, 1, 5, 0});
  CHECK_VALUES(flip(sum(x, 1), 0), {5, 1});
  CHECK_VALUES(sum(pad(x, {{1, 1}}, {.value = 10}), 1), {21, 25});
  x[1] = sum(x, 1);
  CHECK_VALUES(x, {0, 1, 1, 5});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_user_reducer_joins_partial_results_too, xpu, Devices) {
  const SmallThresholds thresholds;
  Values bits(2000, 1);
  bits[777] = 8;
  bits[1999] = 64;
  CHECK_VALUES(reduce<bitwise_or>(tensor_of<xpu, std::int32_t>(Shape{2, 1000}, bits), 1), {9, 65});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sum_to_is_the_gradient_of_a_broadcast, xpu, Devices) {
  const auto x = counting_tensor<xpu, double>(Shape{3, 1});
  const auto dy = counting_tensor<xpu, double>(Shape{2, 3, 4});
  check_gradient([&](const auto& v) { return broadcast_to(v, dy.shape()); },
                 [](const auto& v, const auto& d) { return sum_to(d, v.shape()); }, x, dy);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(awkward_inputs_give_numpys_results, xpu, Devices) {
  CHECK_VALUES(sum(tensor_of<xpu>(Shape{70000, 3}, Values(210000, 1)), 1), Values(70000, 3));
  const auto large = vector_of<xpu, float16>({40000, 40000, 40000});
  CHECK_VALUES(mean(large), {40000});
  CHECK_VALUES(var(large), {0});
  const auto with_nan = vector_of<xpu>({4, kNan, 9, kNan});
  CHECK_VALUES(max(with_nan), {kNan});
  BOOST_TEST(argmax(with_nan).item() == 1);

  const SmallThresholds thresholds;
  Values spread(1000, -kInf);
  CHECK_VALUES(logsumexp(vector_of<xpu>(spread)), {-kInf});
  BOOST_TEST(argmax(vector_of<xpu>(spread)).item() == 0);
  spread[900] = kInf;
  CHECK_VALUES(logsumexp(vector_of<xpu>(spread)), {kInf});
  spread[500] = spread[950] = kNan;
  CHECK_VALUES(logsumexp(vector_of<xpu>(spread)), {kNan});
  BOOST_TEST(argmax(vector_of<xpu>(spread)).item() == 500);
}

BOOST_AUTO_TEST_CASE(the_first_nan_or_best_wins_in_every_lane_of_a_row) {
  constexpr index_t kLength = 150;
  // Row i has the mark at i, and again at every seventh place after it.
  for (const auto& [mark, rest] :
       {std::pair(2.0, 1.0), std::pair(kNan, kInf), std::pair(-9.0, -kInf)}) {
    const auto rows = tabulate(Shape{kLength, kLength}, [mark = mark, rest = rest](auto at) {
      return at[1] >= at[0] && (at[1] - at[0]) % 7 == 0 ? mark : rest;
    });
    const auto x = tensor_of<cpu>(rows.shape, rows.values);
    CHECK_VALUES(argmax(x, 1), counting(kLength));
    CHECK_VALUES(argmin(-x, 1), counting(kLength));
    BOOST_TEST(argmax(transpose(x.slice(0, 9, 40).slice(1, 3, 90))).item() == 6 * 31);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(axes_of_extent_0_and_1_leave_other_statistics_right, xpu, Devices) {
  const auto five = counting_tensor<xpu>(Shape{5});
  BOOST_TEST((sum(five) + sum(five.slice(0, 0, 0))).item() == 10);
  BOOST_TEST((sum(five.slice(0, 0, 0)) + sum(five)).item() == 10);
  const auto column = counting_tensor<xpu>(Shape{64, 1});
  Values wanted = counting(64, -63);
  for (double& value : wanted) value = std::exp(value);
  CHECK_VALUES(sum(exp(column - max(column)), 1), wanted, 1e-6);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(equal_rows_agree_on_the_sign_of_a_largest_zero, xpu, Devices) {
  const auto zeros = tabulate(Shape{40, 64}, [](auto at) { return at[1] % 2 == 0 ? 0.0 : -0.0; });
  const Values largest = values(max(tensor_of<xpu>(zeros.shape, zeros.values), 1));
  for (const double value : largest) BOOST_TEST(std::signbit(value) == std::signbit(largest[0]));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(error_does_not_grow_with_the_length, xpu, Devices) {
  // A running sum in float is 1% off here.
  const auto x = tensor_of<xpu>(Shape{1 << 20, 2}, Values(1 << 21, 0.1));
  const double total = double{0.1F} * (1 << 20);
  CHECK_VALUES(sum(x), {2 * total}, 3e-6);
  CHECK_VALUES(sum(x, 0), {total, total}, 3e-6);
  // With four lanes, as in NEON, each has twice the terms: the error is 4e-6 at any length.
  CHECK_VALUES(sum(x.slice(1, 0, 1)), {total}, 6e-6);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(bits_depend_on_neither_threads_nor_alignment, xpu, Devices) {
  for_seeds(16, [](Dice& dice) {
    auto contents = dice.plain(dice.shape<2>(20000));
    for (double& value : contents.values) value /= 3;
    const auto results = [&](index_t offset, int threads) {
      const ThreadCount count(threads);
      const Strided<xpu, 2, float> x(contents, {contents.shape[1], 1}, offset,
                                     contents.shape.size() + 4);
      std::vector<Values> all{values(sum(x.view))};
      for (const int axis : {0, 1}) {
        all.push_back(values(sqrt(sum(x.view * x.view, axis))));
        all.push_back(values((x.view - mean(x.view, axis, keepdims)) *
                             rsqrt(var(x.view, axis, keepdims) + 0.5)));
      }
      return all;
    };
    const auto first = results(0, 1);
    BOOST_TEST((results(1, 2) == first));
    BOOST_TEST((results(2, 3) == first));
  });
}

BOOST_AUTO_TEST_SUITE_END()
