// Several host threads at once. They report through variables, since Boost.Test is for one thread.
#include <thread>
#include <vector>

#include "runtime/training_step.hpp"

BOOST_AUTO_TEST_SUITE(threads)

BOOST_AUTO_TEST_CASE_TEMPLATE(eight_threads_on_their_own_streams, xpu, Devices) {
  constexpr int kThreads = 8;
  constexpr int kSteps = 6;
  const auto shared = vector_of<xpu>({1000});
  const Profiler profiler;
  std::vector<Values> results(kThreads);
  std::vector<std::string> failures(kThreads);
  const auto work = [&](int thread) {
    const StreamScope own_stream{Stream<xpu>()};
    const InterruptScope interrupts;
    Regression<xpu> model(64.0F * static_cast<float>(thread));
    for (int step = 0; step < kSteps; ++step) {
      const NoInterruptScope group;
      model.step();
      if (thread == 0) release_cached_memory<xpu>();
    }
    Graph<xpu> graph([&] { model.weights += shared; });
    for (int step = 0; step < thread; ++step) graph.replay();
    results[static_cast<std::size_t>(thread)] = values(model.weights);
  };
  std::vector<std::thread> workers;
  workers.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    workers.emplace_back([&, thread] {
      try {
        work(thread);
      } catch (const std::exception& error) {
        failures[static_cast<std::size_t>(thread)] = error.what();
      }
    });
  }
  for (std::size_t thread = 0; thread < kThreads; ++thread) {
    workers[thread].join();
    BOOST_TEST(failures[thread] == "");
    // Six halvings leave 1/64 of the error.
    const double expected = (63.0 + 1000) * static_cast<double>(thread);
    BOOST_TEST(difference(results[thread], Values(4, expected)) == "");
  }
}

BOOST_AUTO_TEST_SUITE_END()
