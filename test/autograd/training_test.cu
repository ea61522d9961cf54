// Optimisers against loops of their definitions, and whole steps in graphs, files and failures.
// clang-format off
#include "support/files.hpp"
// clang-format on

#include <cmath>
#include <csignal>

#include <gnomon/graph.hpp>
#include <gnomon/random.hpp>

#include "autograd/support.hpp"

namespace gradients {

/// A layer that learns to give 1s.
template <class xpu>
struct Trainer {
  TensorContainer<xpu, 2> x = counting_tensor<xpu>(Shape{4, 3}) * 0.1;
  Variable<xpu, 2> w = counting_tensor<xpu>(Shape{3, 2}) * 0.2;
  Variable<xpu, 1> b = broadcast_to(0.5F, Shape{2});
  Parameters<xpu> parameters{{"w", w}, {"b", b}};
  Adam<xpu> adam{parameters, {.rate = 0.1}};
  Random random{7};
  Variable<xpu, 0> loss;

  void step() {
    step([] {});
  }

  template <class Midway>
  void step(const Midway& midway) {
    Tape tape;
    const Variable<xpu, 2> y = where(bernoulli(random, Shape{4, 2}, 0.8), dot(x, w) + b, 0);
    loss = sum(square(y - 1));
    midway();
    tape.backward(loss, parameters);
    clip_grad_norm(parameters, 1);
    adam.step();
  }

  Values weights() const {
    Values all = values(w.value());
    for (const double bias : values(b.value())) all.push_back(bias);
    return all;
  }
};

/// Three steps on the gradients `value * value`, with the rate halved after each.
template <class T, class xpu, class Optimiser, class Options>
Values after_three_steps(Options options) {
  const auto w = variable_of<xpu, T>({0.5, -2});
  Optimiser optimiser(Parameters<xpu>{{"w", w}}, options);
  for (int step = 0; step < 3; ++step) {
    w.grad() = square(w.value());
    optimiser.step();
    optimiser.set_rate(options.rate /= 2);
  }
  BOOST_TEST(optimiser.steps() == 3);
  return values(w.value());
}

}  // namespace gradients

BOOST_AUTO_TEST_SUITE(training)

BOOST_AUTO_TEST_CASE_TEMPLATE(sgd_follows_its_definition, xpu, Devices) {
  for (const double momentum : {0.0, 0.9}) {
    Values wanted{0.5, -2};
    for (double& w : wanted) {
      double velocity = 0;
      for (const double rate : {0.1, 0.05, 0.025}) {
        velocity = momentum * velocity + w * w;
        w = w * (1 - rate * 0.3) - rate * velocity;
      }
    }
    const SgdOptions options{0.1, momentum, 0.3};
    BOOST_TEST(difference(after_three_steps<double, xpu, Sgd<xpu>>(options), wanted, 1e-14) == "");
    BOOST_TEST(difference(after_three_steps<float, xpu, Sgd<xpu>>(options), wanted, 1e-6) == "");
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(adam_follows_its_definition, xpu, Devices) {
  for (const double beta1 : {0.0, 0.8}) {
    Values wanted{0.5, -2};
    for (double& w : wanted) {
      double first = 0;
      double second = 0;
      int step = 0;
      for (const double rate : {0.1, 0.05, 0.025}) {
        first = beta1 * first + (1 - beta1) * w * w;
        second = 0.99 * second + 0.01 * std::pow(w, 4);
        ++step;
        w = w * (1 - rate * 0.3) - rate * first / (1 - std::pow(beta1, step)) /
                                       (std::sqrt(second / (1 - std::pow(0.99, step))) + 0.01);
      }
    }
    const AdamOptions options{0.1, beta1, 0.99, 0.01, 0.3};
    BOOST_TEST(difference(after_three_steps<double, xpu, Adam<xpu>>(options), wanted, 1e-14) == "");
    BOOST_TEST(difference(after_three_steps<float, xpu, Adam<xpu>>(options), wanted, 1e-6) == "");
    BOOST_TEST(difference(after_three_steps<float16, xpu, Adam<xpu>>(options), wanted, 2e-3) == "");
  }
  BOOST_CHECK_EXCEPTION(Adam<xpu>({}, {.beta2 = 1}), ShapeError, mentions("beta2 is 1"));
  BOOST_CHECK_EXCEPTION(Adam<xpu>({}, {.rate = -1}), ShapeError, names_this_line());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(clipping_scales_all_gradients_alike, xpu, Devices) {
  const auto a = variable_of<xpu, float>({0, 0});
  const auto b = variable_of<xpu, double>({0});
  const Parameters<xpu> parameters{{"a", a}, {"b", b}};
  copy(a.grad(), vector_of<xpu>({3e30, 4e30}));
  b.grad() = 12e30;
  CHECK_VALUES(clip_grad_norm(parameters, 26), {13e30}, 1e-6);
  CHECK_VALUES(clip_grad_norm(parameters, 100), {26}, 1e-6);
  CHECK_VALUES(a.grad(), {6, 8}, 1e-6);
  CHECK_VALUES(b.grad(), {24}, 1e-6);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_graph_replays_a_whole_step, xpu, Devices) {
  Trainer<xpu> eager;
  Trainer<xpu> replayed;
  Graph<xpu> graph([&] { replayed.step(); });
  for (int step = 1; step <= 4; ++step) {
    eager.step();
    graph.replay();
    BOOST_TEST(replayed.loss.item() == eager.loss.item());
    for (auto* trainer : {&eager, &replayed}) trainer->adam.set_rate(0.1 / step);
  }
  BOOST_TEST(replayed.adam.steps() == 4);
  // The graph keeps the memory of a loss that nobody else holds.
  replayed.loss = 3;
  const Variable<xpu, 0> next = replayed.loss * 2;
  eager.step();
  graph.replay();
  BOOST_TEST(next.item() == 6);
  BOOST_TEST(difference(replayed.weights(), eager.weights()) == "");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(training_resumes_to_the_same_bits, xpu, Devices) {
  const Folder folder;
  Trainer<xpu> unbroken;
  Trainer<xpu> resumed;
  unbroken.step();
  save_checkpoint(folder / "state", unbroken.adam.state("net."));
  load_checkpoint(folder / "state", resumed.adam.state("net."));
  resumed.random = unbroken.random;
  TensorContainer<cpu, 2> w, first;
  load_checkpoint(folder / "state", {{"net.w", w}, {"net.w.first", first}});
  BOOST_TEST((w.shape() == Shape{3, 2}));
  CHECK_VALUES(w, values(unbroken.w.value()));
  CHECK_VALUES(first * 10, values(unbroken.w.grad()), 1e-6);
  unbroken.step();
  resumed.step();
  BOOST_TEST(difference(resumed.weights(), unbroken.weights()) == "");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_step_that_fails_can_be_run_again, xpu, Devices) {
  Trainer<xpu> unbroken;
  unbroken.step();
  Trainer<xpu> trainer;
  const Values before = trainer.weights();
  const auto check_whole = [&] {
    BOOST_TEST(difference(trainer.weights(), before) == "");
    BOOST_TEST(trainer.adam.steps() == 0);
    trainer.random = Random(7);
  };
  {
    const InterruptScope interrupts;
    BOOST_CHECK_THROW(trainer.step([] { std::raise(SIGINT); }), Interrupted);
    check_whole();
  }
  int failures = 0;
  for (index_t room = 0;; room += 4, ++failures) {
    trainer.loss = 0;
    try {
      set_memory_limit<xpu>(memory_stats<xpu>().in_use + room);
      trainer.step();
      set_memory_limit<xpu>(no_memory_limit);
      break;
    } catch (const OutOfMemory&) {
      set_memory_limit<xpu>(no_memory_limit);
      check_whole();
    }
  }
  BOOST_TEST(failures > 20);
  BOOST_TEST(difference(trainer.weights(), unbroken.weights()) == "");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_interrupted_backward_adds_nothing, xpu, Devices) {
  const auto a = variable_of<xpu, float>({1, 2});
  const auto interrupts_backward = custom_gradient([](const auto& x) { return +x; },
                                                   [](const auto& dy, const auto& /*x*/) {
                                                     std::raise(SIGINT);
                                                     return +dy;
                                                   });
  const InterruptScope interrupts;
  Tape tape;
  tape.backward(sum(a * a), a);
  const Variable<xpu, 0> loss = sum(interrupts_backward(a) * a);
  BOOST_CHECK_THROW(tape.backward(loss, a, {.accumulate = true}), Interrupted);
  CHECK_VALUES(a.grad(), {2, 4});
  tape.backward(sum(a * a), a, {.accumulate = true});
  CHECK_VALUES(a.grad(), {4, 8});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_steady_loop_takes_all_its_memory_from_the_cache, xpu, Devices) {
  const auto w = variable_of<xpu, float>(counting(100));
  const auto held_after_a_step = [&] {
    Tape tape;
    Variable<xpu, 0> loss = 0;
    // More sizes, and more blocks of each, than a cache for inference would need.
    for (index_t size = 1; size <= 100; size += 3) {
      const Variable<xpu, 1> part = w.slice(0, 0, size) * w.slice(0, 0, size);
      loss += sum(part * part);
    }
    tape.backward(loss, w);
    const MemoryStats stats = memory_stats<xpu>();
    return std::pair(stats.cached, stats.in_use);
  };
  release_cached_memory<xpu>();
  held_after_a_step();
  const auto second = held_after_a_step();
  BOOST_TEST(second.first >= 34 * 4 * 40);
  for (int step = 0; step < 2; ++step) BOOST_TEST((held_after_a_step() == second));
}

BOOST_AUTO_TEST_SUITE_END()
