// What the manual promises of the layers, beyond their values.
#include <gnomon/autograd.hpp>
#include <gnomon/graph.hpp>
#include <gnomon/layers.hpp>

#include "support/random.hpp"
#include "support/threads.hpp"

using namespace gnomon;
using namespace support;

namespace {

/// Fails the test if `body` needs more than so many bytes beyond those in use.
template <class xpu, class Body>
void check_fits(index_t bytes, const Body& body) {
  set_memory_limit<xpu>(memory_stats<xpu>().in_use + bytes);
  BOOST_CHECK_NO_THROW(body());
  set_memory_limit<xpu>(no_memory_limit);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(layer_promises)

BOOST_AUTO_TEST_CASE_TEMPLATE(a_row_of_equal_values_gives_exactly_the_bias, xpu, Devices) {
  for (const index_t width : {1, 7, 768, 1000}) {
    const auto bias = counting_tensor<xpu>(Shape{width}, 0.125);
    const TensorContainer<xpu, 3> y(Shape{1, 1, width});
    for (const double value : {101325.3, -0.1, 3e38}) {
      const auto x = tensor_of<xpu>(y.shape(), Values(static_cast<std::size_t>(width), value));
      CHECK_ONE_LAUNCH(y = layer_norm(x, bias, bias));
      CHECK_VALUES(y, counting(width, 0.125));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(scratch_memory_is_bounded_or_linear, xpu, Devices) {
  const SmallThresholds small;
  const TensorContainer<xpu, 3> x(Shape{1, 1, std::is_same_v<xpu, cpu> ? 20'000 : 1500}, 1);
  const TensorContainer<xpu, 3> w(Shape{5, 1, 64}, 1);
  const TensorContainer<xpu, 3> y(Shape{1, 5, x.size(2) - 63});
  const ThreadCount one(1);
  // The unfolded windows would take 256 bytes for each element of x.
  check_fits<xpu>(x.size() * 16, [&] { y = conv(x, w); });
  CHECK_VALUES(y.slice({{0, 1}, {0, 2}}), {64, 64});

  constexpr index_t kLength = std::is_same_v<xpu, cpu> ? 1200 : 400;
  const Variable<xpu, 4> q = broadcast_to(0.5F, Shape{1, 1, kLength, 1});
  // One matrix of scores would take 4 * kLength bytes for each position.
  check_fits<xpu>(kLength * 700, [&] {
    Tape tape;
    const Variable<xpu, 4> attended = attention(q, q, q);
    tape.backward(sum(attended), q);
  });
  CHECK_VALUES(q.grad(), Values(kLength, 1), 1e-4);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_full_device_leaves_the_destination_whole, xpu, Devices) {
  const SmallThresholds small;
  const TensorContainer<xpu, 4> x(Shape{1, 1, 96, 1}, 1);
  const TensorContainer<xpu, 4> y(x.shape(), 7);
  int failures = 0;
  for (index_t bytes = 0; bytes < 20'000; bytes += 3000) {
    y = 7;
    double wanted = 1;
    set_memory_limit<xpu>(memory_stats<xpu>().in_use + bytes);
    try {
      y = attention(x, x, x, {.causal = true});
    } catch (const OutOfMemory&) {
      wanted = 7;
      ++failures;
    }
    set_memory_limit<xpu>(no_memory_limit);
    CHECK_VALUES(y, Values(96, wanted), 1e-5);
  }
  BOOST_TEST(failures > 2);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(keys_that_no_query_sees_may_hold_anything, xpu, Devices) {
  const auto q = tensor_of<xpu>(Shape{1, 1, 1, 1}, {0});
  const auto k = tensor_of<xpu>(Shape{1, 1, 4, 1}, {kNan, 1, 2, kNan});
  const auto v = tensor_of<xpu>(Shape{1, 1, 4, 1}, {9, 1, 3, kNan});
  const auto mask = tensor_of<xpu, bool>(Shape{1, 1, 1, 4}, {0, 1, 1, 1});
  CHECK_VALUES(attention(q, k, v, mask, {.causal = true, .offset = 2}), {2});
  CHECK_VALUES(attention(q, k, v, {.causal = true, .offset = 2}), {kNan});
  CHECK_VALUES(attention(q, k.slice(2, 0, 0), v.slice(2, 0, 0)), {0});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(layers_may_overwrite_their_inputs_and_be_replayed, xpu, Devices) {
  const auto x = tensor_of<xpu>(Shape{1, 1, 4}, {1, 2, 3, 4});
  const auto w = tensor_of<xpu>(Shape{1, 1, 3}, {1, 1, 1});
  const auto heads = x.reshape(Shape{1, 1, 4, 1});
  Graph<xpu> step([&] {
    x = conv(x, w, {.pad = 1});
    heads = attention(heads, heads, heads, {.causal = true, .scale = 0});
  });
  step.replay();
  CHECK_VALUES(x, {3, 4.5, 6, 6.25}, 1e-6);
  step.replay();
  CHECK_VALUES(x, {7.5, 10.5, 37.75 / 3, 12.5}, 1e-6);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(topk_breaks_ties_as_sort_does, xpu, Devices) {
  for (const std::size_t length : {6U, 200U}) {
    Values row(length, -1);
    row[1] = row[4] = 5;
    row[5] = kNan;
    TensorContainer<xpu, 3> best;
    TensorContainer<xpu, 3, index_t> positions;
    tie(best, positions) = topk(tensor_of<xpu>(Shape{1, 1, length}, row), 4);
    CHECK_VALUES(best, {kNan, 5, 5, -1});
    CHECK_VALUES(positions, {5, 1, 4, 0});
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(dropout_keeps_its_share_and_its_mask, xpu, Devices) {
  Random random(3);
  const Variable<xpu, 3> x = broadcast_to(3.0F, Shape{1, 1, 4000});
  Tape tape;
  const Variable<xpu, 3> y = dropout(random, x, {.rate = 0.25});
  tape.backward(sum(y), x);
  // Those are torch.nn.functional.dropout's values: 0, or x / (1 - rate).
  Values kept = values(y.value());
  const auto zeros = std::count(kept.begin(), kept.end(), 0);
  BOOST_TEST(std::count(kept.begin(), kept.end(), 4) == 4000 - zeros);
  BOOST_TEST(std::abs(zeros - 1000) < 4 * std::sqrt(4000 * 0.25 * 0.75));
  for (double& value : kept) value /= 3;
  CHECK_VALUES(x.grad(), kept, 1e-6);
  CHECK_VALUES(dropout(random, x.value(), {.rate = 0}), Values(4000, 3));
  CHECK_VALUES(dropout(random, x.value(), {.rate = 1}), Values(4000, 0));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(categorical_follows_the_softmax, xpu, Devices) {
  Random random(4);
  // torch.softmax of the logits.
  const Values chances{0.0900305732, 0, 0.2447284711, 0.6652409558};
  const auto logits = vector_of<xpu>({101, -kInf, 102, 103});
  const Values drawn = values(categorical(random, broadcast_to(logits, Shape{3000, 4})));
  for (std::size_t k = 0; k < chances.size(); ++k) {
    const auto count = static_cast<double>(std::count(drawn.begin(), drawn.end(), k));
    BOOST_TEST(std::fabs(count - 3000 * chances[k]) <=
               4 * std::sqrt(3000 * chances[k] * (1 - chances[k])));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(bad_arguments_are_named_with_their_line, xpu, Devices) {
  const TensorContainer<xpu, 4> x(Shape{1, 4, 3, 3}, 0);
  const TensorContainer<xpu, 1> four(Shape{4}, 0);
  Random random(1);
#define CHECK_REFUSED(call, cause)                                         \
  BOOST_CHECK_EXCEPTION((void)(call), ShapeError, [](const Error& error) { \
    return mentions(cause)(error) && mentions("promise_test")(error);      \
  })
  CHECK_REFUSED(conv(x, x, {.groups = 3}), "3 groups do not divide");
  CHECK_REFUSED(conv(x, x.slice(1, 0, 2)), "must have 4 channels");
  CHECK_REFUSED(conv(x, x, {.dilation = 2}), "a window of 5 does not fit");
  CHECK_REFUSED(attention(x, x, x.slice(2, 0, 2)), "may differ only in their last axis");
  CHECK_REFUSED(attention(x, x.slice(1, 0, 3), x.slice(1, 0, 3)), "must be a multiple");
  CHECK_REFUSED(attention(x, x, x, {.causal = true, .offset = 4}), "the offset 4 is not among");
  CHECK_REFUSED(attention(x, x, x, {.offset = 1}), "without causal");
  CHECK_REFUSED(attention(x, x, x, x.slice(3, 0, 2)), "does not broadcast to the scores");
  CHECK_REFUSED(layer_norm(x[0], four, four), "must have the last axes of x");
  CHECK_REFUSED(rms_norm(x[0], four.slice(0, 0, 3), {-1}), "epsilon is -1");
  CHECK_REFUSED(batch_norm(x.slice(1, 0, 3), four, four, four, four), "one value for each channel");
  CHECK_REFUSED(batch_norm(x.slice({{0, 1}, {0, 1}}), four, four, four, four, {.training = true}),
                "more than one value");
  CHECK_REFUSED(rope(x[0]), "must be even");
  CHECK_REFUSED(topk(x[0], 4), "does not have 4 elements");
  CHECK_REFUSED(dropout(random, x[0], {.rate = 1.5}), "the rate is 1.5");
  CHECK_REFUSED(categorical(random, four.slice(0, 0, 0)), "have no class");
#undef CHECK_REFUSED
}

BOOST_AUTO_TEST_SUITE_END()
