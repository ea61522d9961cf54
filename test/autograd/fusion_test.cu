// What the backward pass launches and stores, and its values at sizes and types beyond the table's.
#include <cmath>

#include "autograd/support.hpp"
#include "support/random.hpp"

namespace gradients {

/// The launches that the profiler puts down to a line of this file, from now on.
class LaunchesAt {
 public:
  index_t operator()(int line) const {
    index_t count = 0;
    for (const ProfileRow& row : profiler_.rows())
      count += row.where.line() == line ? row.count : 0;
    return count;
  }

 private:
  Profiler profiler_;
};

struct NormGradients {
  Values x, gain, bias;
};

/// Layer norm's, from its closed form.
inline NormGradients norm_gradients(const Values& x, const Values& gain, const Values& dy) {
  const std::size_t width = gain.size();
  NormGradients found{x, Values(width), Values(width)};
  const auto mean_of = [&](const auto& term) {
    double total = 0;
    for (std::size_t j = 0; j < width; ++j) total += term(j);
    return total / static_cast<double>(width);
  };
  for (std::size_t row = 0; row < x.size(); row += width) {
    const double centre = mean_of([&](std::size_t j) { return x[row + j]; });
    const double spread =
        std::sqrt(mean_of([&](std::size_t j) { return std::pow(x[row + j] - centre, 2); }) + 1e-5);
    const auto normal = [&](std::size_t j) { return (x[row + j] - centre) / spread; };
    const double level = mean_of([&](std::size_t j) { return dy[row + j] * gain[j]; });
    const double tilt = mean_of([&](std::size_t j) { return dy[row + j] * gain[j] * normal(j); });
    for (std::size_t j = 0; j < width; ++j) {
      found.x[row + j] = (dy[row + j] * gain[j] - level - normal(j) * tilt) / spread;
      found.gain[j] += dy[row + j] * normal(j);
      found.bias[j] += dy[row + j];
    }
  }
  return found;
}

inline constexpr auto kLayerNorm = [](const auto& x, const auto& gain, const auto& bias) {
  return (x - mean(x, -1, keepdims)) * rsqrt(var(x, -1, keepdims) + 1e-5) * gain + bias;
};

inline constexpr auto kCentredLayerNorm = [](const auto& x, const auto& gain, const auto& bias) {
  const auto centred = x - mean(x, -1, keepdims);
  return gain * centred / sqrt(mean(square(centred), -1, keepdims) + 1e-5) + bias;
};

template <class xpu, class Norm>
void check_norm(const Norm& norm, Shape<2> shape, index_t most_launches = 3) {
  BOOST_TEST_CONTEXT(shape[0] << " x " << shape[1]) {
    std::mt19937 random(static_cast<unsigned>(shape[0]));
    const Variable<xpu, 2> x = drawn<xpu, float>(shape, random);
    const Variable<xpu, 1> gain = drawn<xpu, float>(Shape{shape[1]}, random);
    const Variable<xpu, 1> bias = drawn<xpu, float>(Shape{shape[1]}, random);
    const auto dy = drawn<xpu, float>(shape, random);
    const NormGradients wanted =
        norm_gradients(values(x.value()), values(gain.value()), values(dy));
    const auto check = [&](Tensor<xpu, 2> dx, Tensor<xpu, 1> dgain, Tensor<xpu, 1> dbias) {
      CHECK_VALUES(dx, wanted.x, 1e-4, 1e-4);
      CHECK_VALUES(dgain, wanted.gain, 1e-4, 1e-3);
      CHECK_VALUES(dbias, wanted.bias, 1e-5);
    };

    Tape tape;
    const int line = __LINE__ + 1;
    const Variable<xpu, 2> y = norm(x, gain, bias);
    const Variable<xpu, 0> loss = sum(y * dy);
    const LaunchesAt launches;
    tape.backward(loss, x, gain, bias);
    BOOST_TEST(launches(line) >= 2);
    BOOST_TEST(launches(line) <= most_launches);
    check(x.grad(), gain.grad(), bias.grad());

    TensorContainer<xpu, 2> dx;
    TensorContainer<xpu, 1> dgain, dbias;
    const auto with_vjp = [&] {
      tie(dx, dgain, dbias) = vjp(norm, dy, x.value(), gain.value(), bias.value());
    };
    BOOST_TEST(activity_of(with_vjp).launches <= most_launches);
    check(dx, dgain, dbias);
  }
}

}  // namespace gradients

BOOST_AUTO_TEST_SUITE(backward_kernels)

BOOST_AUTO_TEST_CASE_TEMPLATE(an_elementwise_statement_takes_one_launch, xpu, Devices) {
  for (const index_t size : {1, 37, 4096}) {
    std::mt19937 random(static_cast<unsigned>(size));
    const Variable<xpu, 1> a = drawn<xpu, float>(Shape{size}, random);
    const Variable<xpu, 1> b = drawn<xpu, float>(Shape{size}, random);
    const Variable<xpu, 1> c = drawn<xpu, float>(Shape{size}, random);
    const Values as = values(a.value()), bs = values(b.value()), cs = values(c.value());
    Values da = as, db = bs, dc = cs;
    for (std::size_t i = 0; i < as.size(); ++i) {
      const double slope = 1 / std::pow(std::cosh(as[i] * bs[i]), 2);
      da[i] = slope * bs[i] + 2 * as[i] + 1;
      db[i] = slope * as[i] - cs[i];
      dc[i] = -bs[i];
    }
    for (const bool wants_all : {true, false}) {
      Tape tape;
      const int line = __LINE__ + 1;
      const Variable<xpu, 1> y = tanh(a * b) + a * a - b * c;
      // The loss has given `a` a share already, which the kernel adds to.
      const Variable<xpu, 0> loss = sum(y + a);
      const LaunchesAt launches;
      wants_all ? tape.backward(loss, a, b, c) : tape.backward(loss, b);
      BOOST_TEST(launches(line) == 1);
      CHECK_VALUES(a.grad(), da, 1e-5);
      CHECK_VALUES(b.grad(), db, 1e-5, 1e-6);
      CHECK_VALUES(c.grad(), dc, 1e-5);
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(layer_norm_takes_at_most_three_launches, xpu, Devices) {
  const Shape large = std::is_same_v<xpu, cpu> ? Shape{1024, 768} : Shape{1024, 64};
  for (const Shape<2> shape : {Shape{5, 3}, Shape{33, 77}, Shape{6, 768}, large}) {
    check_norm<xpu>(kLayerNorm, shape);
    check_norm<xpu>(kCentredLayerNorm, shape);
  }
  const SmallThresholds splits;
  check_norm<xpu>(kLayerNorm, Shape{7, 301}, 100);
}

// On the CPU the kernel itself adds up some of the rows.
BOOST_AUTO_TEST_CASE(a_row_that_is_broadcast_down_a_large_region_gets_all_its_shares) {
  const Shape<3> shapes[] = {{2, 96, 200}, {35, 13, 77}, {1, 37, 1000}, {3, 3, 9001}};
  for_seeds(24, [&](Dice& dice) {
    const Shape<3> shape = shapes[dice.below(4)];
    std::mt19937 random(static_cast<unsigned>(dice.below(100)));
    const bool is_turned = dice.one_in(3);
    const index_t planes = dice.one_in(2) ? shape[0] : 1;
    const Variable<cpu, 3, double> held =
        drawn<cpu>(is_turned ? Shape{shape[0], shape[2], shape[1]} : shape, random);
    const Variable<cpu, 3, double> gain = drawn<cpu>(Shape{planes, 1, shape[2]}, random);
    const Variable<cpu, 1, double> bias = drawn<cpu>(Shape{shape[2]}, random);
    const auto dy = drawn<cpu>(shape, random);
    const auto x = is_turned ? transpose(held, {0, 2, 1}) : +held;
    const auto xs = eval(detach(x));
    Plain<3> dgain{gain.shape()};
    Plain<1> dbias{bias.shape()};
    Plain<3> dx{held.shape()};
    for_each_position(shape, [&](const Shape<3>& at) {
      const double slope = dy(at[0], at[1], at[2]);
      const double factor = gain.value()(at[0] % planes, 0, at[2]);
      dgain[at] += 2 * slope * factor * xs(at[0], at[1], at[2]);
      dbias[Shape{at[2]}] += slope;
      dx[is_turned ? Shape{at[0], at[2], at[1]} : at] = slope * factor * factor;
    });
    Tape tape;
    const Variable y = gain * x * gain + bias;
    const bool wants_x = !dice.one_in(3);
    wants_x ? tape.backward(sum(y * dy), held, gain, bias) : tape.backward(sum(y * dy), gain, bias);
    CHECK_VALUES(gain.grad(), dgain.values, 1e-12);
    CHECK_VALUES(bias.grad(), dbias.values, 1e-12);
    if (wants_x) CHECK_VALUES(held.grad(), dx.values, 1e-14);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(with_no_tape_a_statement_is_the_plain_one, xpu, Devices) {
  const Variable<xpu, 2> table = counting_tensor<xpu>(Shape{3, 2});
  const auto picks = vector_of<xpu, std::int32_t>({2, 0});
  Variable<xpu, 2> y;
  const auto counted = activity_of([&] { y = pad(take(table, picks) * 8, {{1, 0}}); });
  BOOST_TEST(counted.launches == 1);
  BOOST_TEST(counted.allocations == 1);
  CHECK_VALUES(y.value(), {0, 32, 40, 0, 0, 8});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_operator_that_is_mentioned_twice_runs_once, xpu, Devices) {
  const Variable<xpu, 1> x = vector_of<xpu>({1, -3, 4});
  const auto sums = cumsum(x, 0);
  const index_t alone = activity_of([&] { (void)eval(detach(sums)); }).launches;
  Tape tape;
  Variable<xpu, 1> y;
  BOOST_TEST(activity_of([&] { y = where(sums > 0, sums * sums, 0); }).launches == alone + 1);
  tape.backward(sum(y), x);
  CHECK_VALUES(x.grad(), {6, 4, 4});
}

BOOST_AUTO_TEST_CASE(pairwise_terms_are_never_all_in_memory) {
  constexpr index_t kPoints = 300;
  constexpr index_t kWidth = 64;
  std::mt19937 random(kPoints);  // NOLINT(bugprone-random-generator-seed): runs should repeat
  const Variable<cpu, 2> x = drawn<cpu, float>(Shape{kPoints, kWidth}, random);
  const Variable<cpu, 2> centres = drawn<cpu, float>(Shape{kPoints, kWidth}, random);
  set_memory_limit<cpu>(memory_stats<cpu>().in_use + kPoints * kPoints * kWidth / 2);
  Tape tape;
  BOOST_CHECK_NO_THROW(tape.backward(sum(square(expand_dims(x, 1) - centres)), x, centres));
  set_memory_limit<cpu>(no_memory_limit);
  const auto pull = [](Tensor<cpu, 2> own, Tensor<cpu, 2> others) {
    Values slopes;
    for (index_t i = 0; i < own.size(); ++i) {
      slopes.push_back(0);
      for (index_t k = 0; k < kPoints; ++k)
        slopes.back() += 2.0 * (own.data()[i] - others(k, i % kWidth));
    }
    return slopes;
  };
  CHECK_VALUES(x.grad(), pull(x.value(), centres.value()), 1e-4, 1e-3);
  CHECK_VALUES(centres.grad(), pull(centres.value(), x.value()), 1e-4, 1e-3);
}

template <class xpu, class Short>
void check_short_floats() {
  // 3,001 is no value of either type, and neither is the sum of the first few hundred.
  const Variable<xpu, 2, Short> x = broadcast_to(1.0F, Shape{3001, 2});
  const auto w = variable_of<xpu, Short>({0.5, 3});
  static_assert(std::is_same_v<decltype(w.grad()), Tensor<xpu, 1, float>>);
  Tape tape;
  const Variable<xpu, 2, Short> y = x * w;
  tape.backward(sum(y) + sum(dot(x, w)), x, w);
  CHECK_VALUES(w.grad(), {6002, 6002});
  CHECK_VALUES(x.grad()[3000], {1, 6});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(gradients_of_16_bit_values_are_summed_in_float, xpu, Devices) {
  check_short_floats<xpu, float16>();
  check_short_floats<xpu, bfloat16>();
}

BOOST_AUTO_TEST_CASE_TEMPLATE(one_statement_may_mix_types, xpu, Devices) {
  const auto narrow = variable_of<xpu, float>({1, 2});
  const auto wide = variable_of<xpu, double>({1 + 0x1p-40, 3});
  const auto counts = vector_of<xpu, std::int32_t>({2, 5});
  Tape tape;
  const Variable<xpu, 1, double> y = narrow * wide * wide * counts + cast<float>(wide);
  tape.backward(sum(y), narrow, wide);
  CHECK_VALUES(narrow.grad(), {2, 45});
  CHECK_VALUES(wide.grad(), {5 + 0x1p-38, 61});
}

BOOST_AUTO_TEST_SUITE_END()
