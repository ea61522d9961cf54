// Plain formulas with several reductions that must stay one kernel.
#include "support/random.hpp"
#include "support/row_formulas.hpp"

using namespace gnomon;
using namespace support;

namespace fusion_references {

template <class Term>
double row_mean(index_t columns, const Term& term) {
  double total = 0;
  for (index_t j = 0; j < columns; ++j) total += term(j);
  return total / static_cast<double>(columns);
}

/// Layer norm if `centred`, and else RMS norm.
Plain<2> normalised(const Plain<2>& x, bool centred) {
  const index_t n = x.shape[1];
  return tabulate(x.shape, [&](Shape<2> at) {
    const double centre = centred ? row_mean(n, [&](index_t j) { return x[{at[0], j}]; }) : 0;
    const double spread =
        row_mean(n, [&](index_t j) { return std::pow(x[{at[0], j}] - centre, 2); });
    return (x[at] - centre) / std::sqrt(spread + kEpsilon);
  });
}

/// By central differences of `sum(dy * normalised(x))`, a row at a time.
Plain<2> differenced(const Plain<2>& x, const Plain<2>& dy, bool centred) {
  const index_t n = x.shape[1];
  return tabulate(x.shape, [&](Shape<2> at) {
    const auto loss = [&](double change) {
      const auto y = normalised(
          tabulate(Shape{1, n},
                   [&](Shape<2> in) { return x[{at[0], in[1]}] + (in[1] == at[1] ? change : 0); }),
          centred);
      return static_cast<double>(n) *
             row_mean(n, [&](index_t j) { return y[{0, j}] * dy[{at[0], j}]; });
    };
    return (loss(1e-5) - loss(-1e-5)) / 2e-5;
  });
}

}  // namespace fusion_references

using namespace fusion_references;

BOOST_AUTO_TEST_SUITE(fusions)

BOOST_AUTO_TEST_CASE_TEMPLATE(norms_and_their_gradients_are_one_launch_each, xpu, Devices) {
  Dice dice(1);
  for (const Shape<2> shape : {Shape{30, 7}, Shape{3, 45}, Shape{2, 64}}) {
    const auto inputs = dice.plain(shape);
    const auto slopes = dice.plain(shape);
    const auto x = tensor_of<xpu>(shape, inputs.values);
    const auto dy = tensor_of<xpu>(shape, slopes.values);
    const TensorContainer<xpu, 2> y(shape);
    CHECK_ONE_LAUNCH(store_layer_norm(y, x));
    CHECK_VALUES(y, normalised(inputs, true).values, 1e-5, 1e-5);
    CHECK_ONE_LAUNCH(store_rms_norm(y, x));
    CHECK_VALUES(y, normalised(inputs, false).values, 1e-5, 1e-5);
    CHECK_ONE_LAUNCH(store_layer_norm_grad(y, x, dy));
    CHECK_VALUES(y, differenced(inputs, slopes, true).values, 1e-5, 1e-5);
    CHECK_ONE_LAUNCH(store_rms_norm_grad(y, x, dy));
    CHECK_VALUES(y, differenced(inputs, slopes, false).values, 1e-5, 1e-5);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reductions_share_their_values_only_if_they_are_equal, xpu, Devices) {
  for_seeds(60, [](Dice& dice) {
    const index_t side = 2 + dice.below(dice.one_in(4) ? 150 : 20);
    const Plain<2> contents[] = {dice.plain(Shape{side, side}), dice.plain(Shape{side, side})};
    const auto x = tensor_of<xpu>(Shape{side, side}, contents[0].values);
    const auto other = tensor_of<xpu>(x.shape(), contents[1].values);
    // The second differs from the first in one way, or in none.
    const index_t change = dice.below(7);
    const int axis = dice.axis(2);
    const int second_axis = change == 0 ? 1 - axis : axis;
    const auto z = (change == 1 ? other : x).transpose({change == 2 ? 1 : 0, change == 2 ? 0 : 1});
    const float factor = change == 3 ? 3 : 2;
    Plain<2> firsts{Shape{axis == 0 ? 1 : side, axis == 1 ? 1 : side}};
    Plain<2> seconds{Shape{second_axis == 0 ? 1 : side, second_axis == 1 ? 1 : side}};
    Plain<2> rows{Shape{side, 1}};
    for_each_position(x.shape(), [&](auto at) {
      rows[at] += contents[0][at];
      firsts[at] += contents[0][at] * 2;
      seconds[at] += contents[change == 1 ? 1 : 0][change == 2 ? Shape{at[1], at[0]} : at] * factor;
    });
    // Along the rows they are fused, and along the columns they are computed first.
    CHECK_VALUES(sum(x * 2.0F, axis, keepdims) * x - sum(z * factor, second_axis, keepdims) +
                     sum(x, 1, keepdims),
                 tabulate(x.shape(), [&](auto at) {
                   return firsts[at] * contents[0][at] - seconds[at] + rows[at];
                 }).values);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_inner_reduction_is_launched_once_for_all_its_mentions, xpu,
                              Devices) {
  const auto x = counting_tensor<xpu>(Shape{2, 2});
  TensorContainer<xpu, 2> y(x.shape());
  const auto columns = sum(x * 2.0F, 0, keepdims);
  const auto counted = activity_of([&] { y = columns * x - columns + sum(x, 1, keepdims); });
  BOOST_TEST(counted.launches == 2);
  CHECK_VALUES(y, {-3, 1, 9, 21});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_reduction_may_be_both_inside_and_beside_another, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{2, 2}, 1);
  const auto b = vector_of<xpu>({1, 2, 4});
  const auto c = vector_of<xpu>({1, 1, 1, 1, 6});
  CHECK_VALUES(x * sum(b) + sum(c * sum(b)), {77, 84, 91, 98});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_k_means_step_stores_no_distances, xpu, Devices) {
  for_seeds(30, [](Dice& dice) {
    const Shape<3> sizes = dice.shape<3>(20000);
    const Shape shape{sizes[0] + 2, sizes[1] + 2, sizes[2] + 1};
    const auto points = dice.plain(Shape{shape[0], 1, shape[2]});
    const auto centres = dice.plain(Shape{1, shape[1], shape[2]});
    const auto nearest = tabulate(Shape{shape[0]}, [&](Shape<1> point) {
      Values distances(static_cast<std::size_t>(shape[1]));
      for_each_position(centres.shape, [&](Shape<3> at) {
        at[0] = point[0];
        distances[static_cast<std::size_t>(at[1])] += std::pow(points[at] - centres[at], 2);
      });
      return static_cast<double>(std::ranges::min_element(distances) - distances.begin());
    });
    const auto x = dice.strided<xpu>(points);
    const auto c = dice.strided<xpu>(centres);
    const TensorContainer<xpu, 1, index_t> found(nearest.shape);
    const auto step = [&] { found = argmin(sum(square(x.view - c.view), 2), 1); };
    step();
    CHECK_VALUES(found, nearest.values);
    // Without low thresholds, no row this short is split.
    detail::thresholds = {};
    CHECK_ONE_LAUNCH(step());
  });
}

BOOST_AUTO_TEST_SUITE_END()
