// Random programs against central differences, and kinks against PyTorch 2.13's values.
#include <vector>

#include "autograd/support.hpp"
#include "support/random.hpp"

namespace gradients {

constexpr index_t kSide = 4;
constexpr int kInputs = 3;

/// Runs a program on square matrices, each statement of which reads any two earlier results.
/// `Holder` is a container or a variable.
template <class Holder>
Holder run_program(std::vector<Holder> results, unsigned seed) {
  std::mt19937 random(seed);
  const auto earlier = [&] {
    auto view = +results[results.size() - 1 - random() % std::min<std::size_t>(results.size(), 4)];
    if (random() % 3 == 0) view = transpose(view);
    if (random() % 4 == 0) view = flip(view, 1);
    if (random() % 6 == 0) view = broadcast_to(slice(view, 0, 1, 2), view.shape());
    return view;
  };
  for (int statement = 0; statement < 10; ++statement) {
    const auto a = earlier();
    const auto b = earlier();
    const int axis = static_cast<int>(random() % 2);
    const auto product = dot(a, b);
    const auto next = [&]() -> Holder {
      switch (random() % 8) {
        case 0:
          return a + b;
        case 1:
          return tanh(a * b) + a;
        case 2:
          return where(product > 1, product, b) * 0.2;
        case 3:
          return softmax(a + b, {.axis = axis}) + a;
        case 4:
          return a * rsqrt(mean(square(b), axis, keepdims) + 1);
        case 5:
          return concat(slice(a, 0, 1, 3), slice(b, 0, 0, 2));
        case 6:
          return cumsum(a, axis) / (1 + sum(square(b)));
        default:
          return reshape(reshape(a, Shape{2, 8}), a.shape());
      }
    };
    results.push_back(next());
  }
  return results.back() + results[results.size() / 2];
}

/// The gradient of `sum(function(x))`.
template <class xpu, class Function>
Values slopes_at(const Values& points, const Function& function) {
  const auto x = variable_of<xpu>(points);
  Tape tape;
  tape.backward(sum(function(x)), x);
  return values(x.grad());
}

}  // namespace gradients

#define CHECK_SLOPES(formula, points, ...)                                                       \
  BOOST_TEST(                                                                                    \
      difference(slopes_at<xpu>(Values ROW_OPEN points, [&](const auto& x) { return formula; }), \
                 __VA_ARGS__) == "")

BOOST_AUTO_TEST_SUITE(gradient_compositions)

BOOST_AUTO_TEST_CASE_TEMPLATE(random_programs_match_central_differences, xpu, Devices) {
  for_seeds(std::is_same_v<xpu, cpu> ? 100 : 4, [](Dice& dice) {
    const auto seed = static_cast<unsigned>(dice.below(1 << 30));
    std::mt19937 random(seed);
    std::vector<TensorContainer<xpu, 2, double>> inputs;
    std::vector<Variable<xpu, 2, double>> variables;
    for (int k = 0; k < kInputs; ++k) {
      inputs.push_back(drawn<xpu>(Shape{kSide, kSide}, random));
      variables.emplace_back(inputs.back());
    }
    const auto weights = drawn<xpu>(Shape{kSide, kSide}, random);
    Tape tape;
    // The last input is frozen.
    tape.backward(sum(run_program(variables, seed) * weights), variables[0], variables[1]);
    for (std::size_t k = 0; k + 1 < kInputs; ++k) {
      const auto loss = [&] { return sum(run_program(inputs, seed) * weights).item(); };
      BOOST_TEST_CONTEXT("input " << k) {
        CHECK_VALUES(variables[k].grad(), central_differences(inputs[k], loss), 1e-6, 1e-6);
      }
    }
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(kinks_are_pytorchs, xpu, Devices) {
  const auto others = vector_of<xpu, double>({0, 0, 1, kNan});
  CHECK_SLOPES(relu(x), ({0, -0.0, kNan}), {0, 0, 1});
  CHECK_SLOPES(abs(x), ({0, -0.0, kNan}), {0, 0, 0});
  CHECK_SLOPES(sqrt(x), ({0, 4}), {kInf, 0.25});
  CHECK_SLOPES(clip(x, 0, 1), ({-1, 0, 0.5, 1, 2, kNan}), {0, 1, 1, 1, 0, 0});
  CHECK_SLOPES(maximum(x, others) + 2 * minimum(others, x), ({0, 1, kNan, 1}), {1.5, 1, 3, 3});
  const std::pair<double, Values> powers[] = {
      {0, {0, 0}}, {1, {1, 1}}, {2, {0, 8}}, {0.5, {kInf, 0.25}}, {-1, {-kInf, -0.0625}}};
  constexpr double kErrorOfCudaPow = 2 * 0x1p-52;
  for (const auto& power : powers) {
    CHECK_SLOPES(pow(x, power.first), ({0, 4}), power.second, kErrorOfCudaPow);
  }
  CHECK_SLOPES(pow(x.slice(0, 0, 4), x.slice(0, 4, 8)), ({0, 0, 0, -2, 0, 1, 2, 2}),
               {0, 1, 0, -4, 0, 0, 0, kNan});
  CHECK_SLOPES(clip(x.slice(0, 0, 3), x.slice(0, 3, 6), x.slice(0, 6, 9)),
               ({0, -1, 0, 0, 0, 1, 1, 0, -1}), {1, 0, 0, 0, 0, 0, 0, 0, 1});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(ties_are_pytorchs, xpu, Devices) {
  CHECK_SLOPES(max(x), ({1, 3, 3, 2}), {0, 0.5, 0.5, 0});
  CHECK_SLOPES(max(x), ({1, kNan, 3, kNan}), {0, 0.5, 0, 0.5});
  CHECK_SLOPES(prod(x), ({2, 0, 3}), {0, 6, 0});
  CHECK_SLOPES(prod(x), ({0, 0, 3}), {0, 0, 0});
  CHECK_SLOPES(logsumexp(x), ({-kInf, 0, 0}), {0, 0.5, 0.5}, 1e-15);
  CHECK_SLOPES(pool(x.reshape(Shape{1, 1, 2, 2}), {2, 2}), ({1, 3, 3, 3}), {0, 1, 0, 0});
  CHECK_SLOPES(sort(x) * arange<double>(3), ({2, 1, 1}), {2, 0, 1});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_branch_that_where_does_not_choose_adds_nothing, xpu, Devices) {
  CHECK_SLOPES(where(x > 0, sqrt(x), x), ({-4, 0, 4}), {1, 1, 0.25});
  CHECK_SLOPES(where(x > 0, flip(reshape(sqrt(flip(x, 0)), Shape{3}), 0), 0), ({-4, 0, 4}),
               {0, 0, 0.25});
  CHECK_SLOPES(where(x > 0, sum(sqrt(expand_dims(x, 1)), 1), 0), ({-4, 0, 4}), {0, 0, 0.25});
}

BOOST_AUTO_TEST_SUITE_END()
