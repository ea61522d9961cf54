// Softmax, cross-entropy and the SVM loss, with their gradients.
#include <gnomon/testing.hpp>

#include "support/random.hpp"
#include "support/vectors.hpp"

using namespace gnomon;
using namespace support;

namespace {

template <int N>
Plain<N> sums_along(const Plain<N>& terms, int axis) {
  auto shape = terms.shape;
  shape[axis] = 1;
  Plain<N> sums{shape};
  for_each_position(terms.shape, [&](auto at) { sums[at] += terms[at]; });
  return sums;
}

/// For inputs small enough to need no shift.
template <int N>
Plain<N> plain_log_softmax(const Plain<N>& x, int axis, double temperature = 1) {
  const auto sums =
      sums_along(tabulate(x.shape, [&](auto at) { return std::exp(x[at] / temperature); }), axis);
  return tabulate(x.shape, [&](auto at) { return x[at] / temperature - std::log(sums[at]); });
}

template <int N>
Plain<N> exponentials(const Plain<N>& x) {
  return tabulate(x.shape, [&](auto at) { return std::exp(x[at]); });
}

SoftmaxOptions softmax_options(const Case& one) {
  return {one["x"].axis_in(4, one.number("axis", -1)), one.number("temperature", 1)};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(losses)

BOOST_AUTO_TEST_CASE_TEMPLATE(softmax_matches_the_reference_cases, xpu, Devices) {
  for_each_case("softmax", []<class T>(const Case& one, T /*zero*/) {
    one.expect("y", softmax(one["x"].on<xpu, 4, T>(), softmax_options(one)));
    one.expect("dx", softmax_grad(one["y"].on<xpu, 4, T>(), one["dy"].on<xpu, 4, T>(),
                                  softmax_options(one)));
  });
  for_each_case("log_softmax", []<class T>(const Case& one, T /*zero*/) {
    one.expect("y", log_softmax(one["x"].on<xpu, 4, T>(), softmax_options(one)));
    one.expect("dx", log_softmax_grad(one["y"].on<xpu, 4, T>(), one["dy"].on<xpu, 4, T>(),
                                      softmax_options(one)));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(softmax_on_any_axis_matches_plain_loops, xpu, Devices) {
  const auto check = []<class T>(Dice& dice, T /*zero*/, double tolerance) {
    const auto contents = dice.plain(dice.shape<3>(5000));
    const SoftmaxOptions options{dice.axis(3), dice.one_in(2) ? 1 : 2.5};
    const auto x = dice.strided<xpu, T>(contents);
    const auto y = dice.strided<xpu, T>(contents);
    y.view = softmax(dice.one_in(3) ? y.view : x.view, options);
    const auto expected =
        exponentials(plain_log_softmax(contents, options.axis, options.temperature));
    BOOST_TEST(difference(y.read(), expected.values, tolerance, tolerance * 1e-4) == "");
  };
  for_seeds(100, [&](Dice& dice) { check(dice, float{}, 1e-5); });
  for_seeds(30, [&](Dice& dice) { check(dice, float16{}, 1e-3); });
}

BOOST_AUTO_TEST_CASE(kept_exponentials_suit_views_and_old_values) {
  for_seeds(40, [](Dice& dice) {
    const auto contents = dice.plain(dice.one_in(8) ? Shape{1, 2, 9000} : dice.shape<3>(5000));
    const int axis = dice.axis(3);
    const auto shares = exponentials(plain_log_softmax(contents, axis));
    const auto x = dice.strided<cpu>(contents);
    const auto y = dice.strided<cpu>(contents);
    y.view += softmax(x.view, {axis});
    const auto added = tabulate(contents.shape, [&](auto at) { return contents[at] + shares[at]; });
    BOOST_TEST(difference(y.read(), added.values, 1e-5, 1e-6) == "");
    y.view = flip(softmax(x.view, {axis}), axis);
    const auto flipped = tabulate(contents.shape, [&](auto at) {
      at[axis] = contents.shape[axis] - 1 - at[axis];
      return shares[at];
    });
    BOOST_TEST(difference(y.read(), flipped.values, 1e-5) == "");
    x.view = softmax(x.view, {axis});
    BOOST_TEST(difference(x.read(), shares.values, 1e-5) == "");
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_scaled_and_biased_softmax_is_one_launch, xpu, Devices) {
  Dice dice(5);
  for (const index_t width : {10, 128, 1000, 4096, 12001}) {
    const auto scores = dice.plain(Shape{3, width});
    const auto offsets = dice.plain(Shape{1, width});
    const auto x = tensor_of<xpu>(scores.shape, scores.values);
    const auto bias = vector_of<xpu>(offsets.values);
    TensorContainer<xpu, 2> y(x.shape());
    CHECK_ONE_LAUNCH(y = softmax(x * 0.5 + bias));
    const auto inputs =
        tabulate(scores.shape, [&](auto at) { return scores[at] / 2 + offsets[at]; });
    CHECK_VALUES(y, exponentials(plain_log_softmax(inputs, 1)).values, 1e-5);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(gradients_match_finite_differences, xpu, Devices) {
  Dice dice(2);
  const auto x = tensor_of<xpu, double>(Shape{3, 5}, dice.plain(Shape{3, 5}).values);
  const auto dy = tensor_of<xpu, double>(Shape{3, 5}, dice.plain(Shape{3, 5}).values);
  for (const SoftmaxOptions options :
       {SoftmaxOptions{}, SoftmaxOptions{.axis = 0, .temperature = 0.7}}) {
    check_gradient(
        [&](const auto& v) { return softmax(v, options); },
        [&](const auto& v, const auto& d) { return softmax_grad(softmax(v, options), d, options); },
        x, dy);
    check_gradient([&](const auto& v) { return log_softmax(v, options); },
                   [&](const auto& v, const auto& d) {
                     return log_softmax_grad(eval(log_softmax(v, options)), d, options);
                   },
                   x, dy);
  }
  const auto labels = vector_of<xpu, std::int64_t>({4, 1, 0});
  const auto ones = vector_of<xpu, double>({1, 1, 1});
  for (const auto& options :
       {CrossEntropyOptions{}, CrossEntropyOptions{.ignore_label = 1, .label_smoothing = 0.2}}) {
    check_gradient([&](const auto& v) { return softmax_cross_entropy(v, labels, options); },
                   [&](const auto& v, const auto& /*ones*/) {
                     return softmax_cross_entropy_grad(v, labels, options);
                   },
                   x, ones);
  }
  for (const bool linear : {false, true}) {
    const SvmOptions options{.margin = 1.01, .regularization = 0.5, .linear = linear};
    check_gradient(
        [&](const auto& v) { return svm_loss(v, labels, options); },
        [&](const auto& v, const auto& /*ones*/) { return svm_output_grad(v, labels, options); }, x,
        ones);
  }
  BOOST_CHECK_EXCEPTION((void)softmax_grad(x, dy.slice(0, 0, 1)), ShapeError, names_this_line());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(long_rows_are_right_at_every_alignment, xpu, Devices) {
  Dice dice(4);
  const Shape shape{2, 30522};
  const auto scores = dice.plain(shape);
  const auto slopes = dice.plain(shape);
  const auto logs = plain_log_softmax(scores, 1);
  const auto totals = sums_along(slopes, 1);
  const auto gradient =
      tabulate(shape, [&](auto at) { return slopes[at] - std::exp(logs[at]) * totals[at]; });
  for (int turn = 0; turn < 10; ++turn) {
    const auto placed = [&](const Plain<2>& contents, int operand) {
      return Strided<xpu, 2, float>(contents, {shape[1], 1}, turn / 3 == operand ? turn % 3 + 1 : 0,
                                    shape.size() + 4);
    };
    const auto x = placed(scores, 0);
    const auto y = placed(scores, 1);
    const auto dy = placed(slopes, 2);
    y.view = log_softmax(x.view);
    x.view = log_softmax_grad(y.view, dy.view);
    BOOST_TEST(difference(y.read(), logs.values, 1e-6) == "");
    BOOST_TEST(difference(x.read(), gradient.values, 1e-5, 1e-6) == "");
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(masked_rows_poison_nothing, xpu, Devices) {
  CHECK_VALUES(softmax(tensor_of<xpu>(Shape{98304, 1}, Values(98304, 3))), Values(98304, 1));
  for (const bool split : {false, true}) {
    const SmallThresholds thresholds(split);
    Values row(50000, -kInf);
    Values expected(50000, 0);
    row.back() = 0;
    expected.back() = 1;
    CHECK_VALUES(softmax(vector_of<xpu>(row)), expected);

    const auto lengths = vector_of<xpu, std::int32_t>({3, 0});
    for (const index_t width : {3, 16, 33, 128, 1025, 5000}) {
      Values scores(2 * width, kNan);
      expected.assign(scores.size(), 0);
      std::fill_n(scores.begin(), 3, 2.0);
      std::fill_n(expected.begin(), 3, 1.0 / 3);
      CHECK_VALUES(softmax(sequence_mask(tensor_of<xpu>(Shape{2, width}, scores), lengths,
                                         {.value = -kInf, .time_axis = -1})),
                   expected, 1e-6);
    }
  }
  // The product must be rounded alike in each pass, or a large mask value leaves a large gap.
  CHECK_VALUES(softmax(vector_of<xpu>(Values(32, -1e30)) * 0.17677669), Values(32, 1.0 / 32));
  CHECK_VALUES(softmax(vector_of<xpu>({1, 2, -kInf}), {.temperature = 1e-300}), {0, 1, 0});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(losses_match_the_reference_cases, xpu, Devices) {
  for_each_case("softmax_cross_entropy", []<class T>(const Case& one, T /*zero*/) {
    with_indices<xpu, 2>(one["labels"], [&](const auto& labels) {
      one.expect("y", softmax_cross_entropy(one["x"].on<xpu, 3, T>(), labels));
      one.expect("dx", softmax_cross_entropy_grad(one["x"].on<xpu, 3, T>(), labels));
    });
  });
  for_each_case("svm", []<class T>(const Case& one, T /*zero*/) {
    const SvmOptions options{one.number("margin", 1), one.number("regularization", 1),
                             one.number("linear", 0) != 0};
    with_indices<xpu, 2>(one["labels"], [&](const auto& labels) {
      one.expect("y", svm_loss(one["x"].on<xpu, 3, T>(), labels, options));
      one.expect("dx", svm_output_grad(svm_output(one["x"].on<xpu, 3, T>()), labels, options));
    });
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(losses_match_plain_loops_in_any_layout, xpu, Devices) {
  for_seeds(60, [](Dice& dice) {
    const auto scores = dice.plain(dice.shape<2>(4000));
    const index_t classes = scores.shape[1];
    if (classes == 0) return;
    auto given = dice.indices(Shape{scores.shape[0]}, classes);
    const auto x = dice.strided<xpu>(scores);
    const auto is_label = [&](auto at) { return given[{at[0]}] == static_cast<double>(at[1]); };

    const auto hinges = tabulate(scores.shape, [&](auto at) {
      return std::max(0.0, 1 - (is_label(at) ? 1 : -1) * scores[at]);
    });
    CHECK_VALUES(svm_loss(x.view, dice.strided<xpu, std::int64_t>(given).view, {.linear = true}),
                 sums_along(hinges, 1).values);

    for (double& label : given.values) label = dice.one_in(5) ? -100 : label;
    const auto labels = dice.strided<xpu, std::int64_t>(given);
    const CrossEntropyOptions options{.ignore_label = -100,
                                      .label_smoothing = dice.one_in(2) ? 0.25 : 0};
    const auto logs = plain_log_softmax(scores, 1);
    const auto target = [&](auto at) {
      return (is_label(at) ? 1 - options.label_smoothing : 0) +
             options.label_smoothing / static_cast<double>(classes);
    };
    const auto terms = tabulate(
        scores.shape, [&](auto at) { return given[{at[0]}] < 0 ? 0 : -target(at) * logs[at]; });
    const auto slopes = tabulate(scores.shape, [&](auto at) {
      return given[{at[0]}] < 0 ? 0 : std::exp(logs[at]) - target(at);
    });
    CHECK_VALUES(softmax_cross_entropy(x.view, labels.view, options), sums_along(terms, 1).values,
                 1e-5, 1e-6);
    CHECK_VALUES(softmax_cross_entropy_grad(x.view, labels.view, options), slopes.values, 1e-5,
                 1e-6);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_bad_label_is_named_and_selects_no_class, xpu, Devices) {
  const auto scores = tensor_of<xpu>(Shape{2, 2}, {0, 0, 0, 0});
  const auto labels = vector_of<xpu, std::int64_t>({0, 7});
  TensorContainer<xpu, 2> slopes(scores.shape());
  const auto step = [&] {
    slopes = svm_output_grad(scores, labels);
    slopes.stream().synchronize();
  };
  BOOST_CHECK_EXCEPTION(step(), IndexError, mentions("svm_output_grad: label 7 at (1)"));
  CHECK_VALUES(slopes, {-2, 2, 2, 2});
  BOOST_CHECK_EXCEPTION((void)svm_loss(scores, labels.slice(0, 0, 1)), ShapeError,
                        mentions("labels (1) must have one entry for each row of scores (2, 2)"));
  BOOST_CHECK_THROW((void)svm_loss(scores.slice(1, 0, 0), labels), IndexError);
  BOOST_CHECK_THROW((void)softmax_cross_entropy(scores, labels, {.label_smoothing = 1.5}),
                    ShapeError);
}

BOOST_AUTO_TEST_SUITE_END()
