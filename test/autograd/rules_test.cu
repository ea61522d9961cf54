// Every rule against central differences of the plain operator, in `double`.
#include "autograd/table.hpp"

namespace gradients {

struct soft_sign {
  GNOMON_XINLINE static double Map(double x) { return x / (1 + x); }
  GNOMON_XINLINE static double Gradient(double dy, double x) { return dy / ((1 + x) * (1 + x)); }
};

struct weighted_square {
  double weight;

  GNOMON_XINLINE double operator()(double a, double b) const { return weight * a * a * b; }
  GNOMON_XINLINE double gradient(int operand, double dy, double a, double b) const {
    return dy * weight * a * (operand == 0 ? 2 * b : a);
  }
};

const Shape kMatrix{kBatch, 5};
const Shape kRow{5};
const Shape kBlock{2, kBatch, 4};
const Shape kImages{kBatch, 1, 4, 5};

/// One for each position of the first axis, in [0, count).
template <class xpu, class E>
TensorContainer<xpu, 1, std::int32_t> labels_for(const E& x, int count) {
  Values labels = counting(x.size(0));
  for (double& label : labels) label = static_cast<int>(label * 2) % count;
  return vector_of<xpu, std::int32_t>(labels);
}

/// One region for each image.
template <class xpu, class E>
TensorContainer<xpu, 2, double> regions_for(const E& x) {
  Values rows{1, 0.3, 0.2, 3.6, 2.9, 0, 1.2, 0.6, 4, 3, 1, 0, 0, 2.4, 2.2};
  rows.resize(static_cast<std::size_t>(5 * x.size(0)));
  return tensor_of<xpu, double>(Shape{x.size(0), 5}, rows);
}

/// Keeps matrices of order 4 far from singular.
template <class xpu>
TensorContainer<xpu, 2, double> heavy_diagonal() {
  return tensor_of<xpu, double>(Shape{4, 4},
                                Values{9, 0, 0, 0, 0, 9, 0, 0, 0, 0, 9, 0, 0, 0, 0, 9});
}

}  // namespace gradients

BOOST_AUTO_TEST_SUITE(gradient_rules)

// Functions that share a row are in a sum, so a wrong rule still shows.
BOOST_AUTO_TEST_CASE_TEMPLATE(of_elementwise_functions, xpu, Devices) {
  ROW_XY((kMatrix, kMatrix), x + y);
  ROW_XY((kMatrix, kRow), -x * y - y / x + 2);
  ROW_XYZ((kMatrix, kMatrix, kRow), x * y + z);
  ROW_XY((kMatrix, kMatrix), (x * 3) % y);
  ROW_X((kMatrix), exp(x) + expm1(x) * log(x) - log1p(x));
  ROW_X((kMatrix), sqrt(x) + rsqrt(x) * tanh(x) - sigmoid(x));
  ROW_X((kMatrix), erf(x - 1) + sin(x) * cos(x));
  ROW_X((kMatrix), abs(x - 1.5) + square(x) * relu(x - 1));
  ROW_X((kMatrix), x * (floor(x) + ceil(x) + round(x) + sign(x - 1)));
  ROW_XY((kMatrix, kMatrix), maximum(x, y) + 2 * minimum(x, y));
  ROW_XYZ((kMatrix, kMatrix, kRow), clip(x, y - 0.3, z + 0.2));
  ROW_XY((kMatrix, kMatrix), pow(x, y));
  for (const double power : {0.0, 2.0, 0.5, -1.0, 2.7}) ROW_X((kMatrix), pow(x, power));
  ROW_XY((kMatrix, kMatrix), where(x > y, x * x, where(y > 1, y, 0.1)));
  for (const bool approximate : {false, true}) ROW_XY((kMatrix, kRow), gelu(x - y, {approximate}));
  ROW_XY((kMatrix, kMatrix), F<soft_sign>(x) * elementwise(weighted_square{0.5}, x, y));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_views, xpu, Devices) {
  ROW_X((Shape{4, 4}), x * transpose(x));
  ROW_X((kMatrix), slice(x, 1, 0, 4) * slice(x, 1, 1, 5));
  ROW_X((kMatrix), flip(x, 1) * x);
  ROW_X((kMatrix), squeeze(slice(expand_dims(x, 1) * expand_dims(x, 2), 1, 2, 3), 1));
  ROW_X((kBlock), transpose(reshape(x, Shape{x.size(1), 8})));
  ROW_XY((kBlock, kBlock), reshape(x * y, Shape{x.size(1), 8}) * 2);
  for (const int axis : {0, -1}) ROW_XY((kMatrix, kMatrix), concat(x, y * y, axis));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_reductions, xpu, Devices) {
  ROW_XY((kMatrix, kRow), sum(x * y));
  for (const int axis : {0, 1}) ROW_X((kMatrix), sum(x, axis));
  ROW_X((kBlock), mean(x, {0, 2}, keepdims));
  ROW_X((kMatrix), sum_to(x, Shape{1, 5}));
  ROW_X((kMatrix), prod(x, 1));
  ROW_X((kMatrix), max(x, 1) * min(x * x, 1));
  ROW_X((kMatrix), logsumexp(x, 1));
  ROW_X((kMatrix), var(x, 1, {.ddof = 1}));
  ROW_XY((kMatrix, Shape{2, 5}), sum(square(expand_dims(x, 1) - y), 2));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_reductions_that_are_broadcast_back, xpu, Devices) {
  const auto norm = [](const auto& x, int axis, int other) {
    return (x - mean(x, axis, keepdims)) * rsqrt(var(x, other, keepdims) + 0.1);
  };
  // Along different axes they are entries of their own.
  for (const int axis : {0, 1}) {
    for (const int other : {0, 1}) ROW_XYZ((kMatrix, kRow, kRow), norm(x, axis, other) * y + z);
  }
  ROW_X((kMatrix), x * rsqrt(mean(square(x - mean(x, 1, keepdims)), 1, keepdims) + 0.1));
  ROW_X((kMatrix), x / max(x, 1, keepdims));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_softmax_and_the_losses, xpu, Devices) {
  for (const int axis : {0, 1}) ROW_X((kMatrix), softmax(x, {axis, 0.7}));
  ROW_X((kMatrix), log_softmax(x, {.temperature = 2}));
  ROW_X((kMatrix), softmax_cross_entropy(x, labels_for<xpu>(x, 5), {2, 0.1}));
  for (const bool linear : {false, true}) {
    ROW_X((kMatrix), svm_loss(svm_output(x), labels_for<xpu>(x, 5), {1.5, 0.7, linear}));
  }
  const auto counts = [](const auto& x, double count) {
    return vector_of<xpu, std::int32_t>(Values(static_cast<std::size_t>(x.size(1)), count));
  };
  const auto targets = [](const auto& x) {
    Values labels{1, 1, 2, 1, 1, 2};
    labels.resize(static_cast<std::size_t>(2 * x.size(1)));
    return tensor_of<xpu, std::int32_t>(Shape{x.size(1), 2}, labels);
  };
  ROW_X((Shape{5, kBatch, 4}), ctc_loss(x, targets(x), counts(x, 4), counts(x, 2)));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_gathers_and_sequences, xpu, Devices) {
  const auto picks = vector_of<xpu, std::int32_t>({4, 0, 4, 1, 3});
  ROW_X((kMatrix), take(x, picks, {.axis = 1}));
  ROW_X((kMatrix), take_along(x, expand_dims(picks, 0), {.axis = 1}));
  ROW_XY((kMatrix, kRow), count_sketch(x, picks, y, 6));
  const SequenceOptions batch_first{.value = 7, .time_axis = 1};
  ROW_X((kMatrix), sequence_mask(x, labels_for<xpu>(x, 6), batch_first));
  ROW_X((kMatrix), sequence_reverse(x, labels_for<xpu>(x, 6), batch_first));
  ROW_X((kMatrix), sequence_last(x, labels_for<xpu>(x, 6), batch_first));
  for (const int axis : {0, 1}) ROW_X((kMatrix), cumsum(x, axis));
  for (const int axis : {0, 1}) ROW_X((kMatrix), sort(x, {axis, axis == 1}));
  ROW_XY((Shape{kBatch, 4}, Shape{4}), complex_multiply(x, y));
  ROW_XY((Shape{kBatch, 4}, Shape{4}), complex_divide(x, y));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_windows_and_regions, xpu, Devices) {
  for (const PadMode mode : {PadMode::constant, PadMode::edge, PadMode::reflect, PadMode::wrap}) {
    ROW_X((kMatrix), pad(x, {{2, 1}}, {mode, 7}));
  }
  for (const PoolType type : {PoolType::max, PoolType::avg}) {
    ROW_X((kImages), pool(x, {2, 3}, {.type = type, .stride = 2, .pad = 1}));
    ROW_X((kImages), global_pool(x, {type}));
  }
  ROW_X((kImages), im2col(x, {2, 2}, {.stride = {2, 1}, .pad = 1}));
  ROW_X((Shape{kBatch, 4, 2}), col2im(x, Shape{x.size(0), 1, 2, 3}, {2, 2}));
  ROW_X((kImages), roi_pool(x, regions_for<xpu>(x), {2, 2}));
  ROW_X((kImages), roi_align(x, regions_for<xpu>(x), {.height = 2, .width = 2}));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_linear_algebra, xpu, Devices) {
  ROW_XY((kMatrix, Shape{5, 2}), dot(x, y));
  ROW_XY((Shape{2, kBatch}, kMatrix), dot(x, y));
  ROW_XY((kMatrix, kRow), dot(x, y));
  ROW_XY((Shape{kBatch}, kMatrix), dot(x, y));
  ROW_XY((kRow, kRow), dot(x, y));
  ROW_XY((kBlock, Shape{4, 2}), dot(x, y));
  ROW_XY((Shape{5, kBatch}, kBlock), dot(x, y));
  const auto diagonal = heavy_diagonal<xpu>();
  const Shape squares{kBatch, 4, 4};
  for (const bool lower : {true, false}) {
    ROW_X((squares), potrf(x + diagonal, {lower}));
    ROW_X((squares), 100 * potri(x + diagonal, {lower}));
    for (const int form : {0, 1, 2, 3}) {
      const TrsmOptions options{lower, form % 2 == 1, form >= 2, 1.5};
      ROW_XY((squares, options.right ? Shape{kBatch, 2, 4} : Shape{kBatch, 4, 2}),
             trsm(x + diagonal, y, options));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_a_users_operator, xpu, Devices) {
  const auto product = custom_gradient(
      [](const auto& a, const auto& b) { return a * b; },
      [](const auto& dy, const auto& a, const auto& b) { return std::tuple(dy * b, dy * a); });
  ROW_XY((kMatrix, kRow), product(x, y));
  const auto growth = custom_gradient(
      [](const auto& a) { return exp(a); },
      [](const auto& dy, const auto& result, const auto& /*a*/) { return dy * result; });
  ROW_X((kMatrix), growth(x));
}

BOOST_AUTO_TEST_SUITE_END()
