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
