// InterruptScope, with real signals.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include <gnomon/io.hpp>

#include "runtime/support.hpp"

using namespace std::chrono_literals;

namespace interrupt_ops {

volatile std::sig_atomic_t own_handler_calls = 0;

void own_handler(int /*signal*/) { own_handler_calls = own_handler_calls + 1; }

struct signal_and_count {
  static void Map(index_t i, index_t* calls, int sigints) {
    for (int sent = 0; i == 0 && sent < sigints; ++sent) std::raise(SIGINT);
    ++*calls;
  }
};

struct signal_at_zero {
  static float Map(float value) {
    if (value == 0) std::raise(SIGUSR1);
    return value;
  }
};

/// Sends the process two SIGINTs, after the work has had time to begin.
class LateSigints {
 public:
  LateSigints() = default;
  LateSigints(const LateSigints&) = delete;
  LateSigints& operator=(const LateSigints&) = delete;
  ~LateSigints() { sender_.join(); }

 private:
  std::thread sender_{[] {
    std::this_thread::sleep_for(300ms);
    std::raise(SIGINT);
    std::raise(SIGINT);
  }};
};

}  // namespace interrupt_ops

using namespace interrupt_ops;

BOOST_AUTO_TEST_SUITE(interrupts)

BOOST_AUTO_TEST_CASE_TEMPLATE(a_signal_is_thrown_once_by_the_next_launch_or_wait, xpu, Devices) {
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) {
    auto y = vector_of<xpu>({1, 2});
    const InterruptScope scope;
    y += 1;
    std::raise(signal);
    const auto is_clean = [&](const Interrupted& error) {
      return error.signal() == signal && error.complete();
    };
    BOOST_CHECK_EXCEPTION(y += 1, Interrupted, is_clean);
    CHECK_VALUES(y, {2, 3});
    std::raise(SIGUSR1);
    BOOST_CHECK_EXCEPTION(y.stream().synchronize(), Interrupted, names_this_line());
    std::raise(SIGTERM);
    BOOST_CHECK_EXCEPTION((void)y.slice(0, 0, 1).item(), Interrupted, mentions("by SIGTERM"));
    y += 1;
    CHECK_VALUES(y, {3, 4});
  }
}

BOOST_AUTO_TEST_CASE(only_a_scope_touches_the_handlers_and_it_restores_them) {
  const auto before = std::signal(SIGTERM, own_handler);
  auto y = vector_of<cpu>({1});
  y += 1;
  std::raise(SIGTERM);
  BOOST_TEST(own_handler_calls == 1);
  {
    const InterruptScope outer;
    {
      const InterruptScope inner;
    }
    std::raise(SIGTERM);
    BOOST_TEST(own_handler_calls == 1);
  }
  y += 1;
  std::raise(SIGTERM);
  BOOST_TEST(own_handler_calls == 2);
  std::signal(SIGTERM, before);
}

BOOST_AUTO_TEST_CASE(a_thread_without_a_scope_goes_on) {
  auto y = vector_of<cpu>({1});
  const InterruptScope scope;
  std::raise(SIGINT);
  std::raise(SIGINT);
  std::thread([&] { y += 1; }).join();
  BOOST_CHECK_THROW(y += 1, Interrupted);
  CHECK_VALUES(y, {2});
}

BOOST_AUTO_TEST_CASE(a_first_signal_lets_an_assignment_of_several_launches_finish) {
  const SmallThresholds splits;
  const auto x = counting_tensor<cpu>(Shape{1000});
  auto total = vector_of<cpu>({0});
  const InterruptScope scope;
  BOOST_TEST(activity_of([&] { total = sum(F<signal_at_zero>(x)); }).launches == 2);
  BOOST_TEST(total[0] == 499500);
  BOOST_CHECK_THROW(total += 1, Interrupted);
}

BOOST_AUTO_TEST_CASE(a_second_sigint_stops_a_loop_that_does_not_poll) {
  using Count = Kernel<signal_and_count, cpu>;
  const InterruptScope scope;
  index_t calls = 0;
  Count::Launch(nullptr, 1000, &calls, 1);
  BOOST_TEST(calls == 1000);
  BOOST_CHECK_THROW(Count::Launch(nullptr, 1000, &calls, 0), Interrupted);
  const auto error = thrown_by<Interrupted>([&] { Count::Launch(nullptr, 1000, &calls, 1); });
  BOOST_TEST(mentions(at_line(__LINE__ - 1) + "interrupt_ops::signal_and_count")(error));
  BOOST_TEST(!error.complete());
  BOOST_TEST(calls == 1001);
}

BOOST_AUTO_TEST_CASE(a_second_sigint_stops_a_long_assignment) {
  const auto row = counting_tensor<cpu>(Shape{1 << 16});
  const TensorContainer<cpu, 1> sums(Shape{1 << 22}, -1);
  const TensorContainer<cpu, 1> ones(Shape{1 << 22}, 1);
  const InterruptScope scope;
  const LateSigints sigints;
  const auto error =
      thrown_by<Interrupted>([&] { sums = sum(ones.reshape(Shape{-1, 1}) * row, 1); });
  BOOST_TEST(!error.complete());
  BOOST_TEST(sums[(1 << 22) - 1] == -1);
}

BOOST_AUTO_TEST_CASE(a_third_sigint_ends_the_process) {
  const pid_t child = fork();
  if (child == 0) {
    const InterruptScope scope;
    for (const int signal : {SIGUSR1, SIGTERM, SIGUSR1, SIGINT, SIGINT, SIGINT}) std::raise(signal);
    _exit(0);
  }
  int status = 0;
  BOOST_TEST_REQUIRE(waitpid(child, &status, 0) == child);
  BOOST_TEST((WIFSIGNALED(status) && WTERMSIG(status) == SIGINT));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_group_holds_back_signals_and_deadlines, xpu, Devices) {
  auto y = vector_of<xpu>({1, 2});
  const InterruptScope scope(0s);
  {
    const NoInterruptScope group;
    y += 1;
    std::raise(SIGINT);
    std::raise(SIGINT);
    BOOST_TEST(!stop_requested());
    y += 1;
  }
  BOOST_TEST(stop_requested());
  const auto error = thrown_by<Interrupted>([&] { y += 1; });
  BOOST_TEST(error.complete());
  CHECK_VALUES(y, {3, 4});
}

BOOST_AUTO_TEST_CASE(a_loop_of_nothing_but_groups_is_interrupted) {
  auto y = vector_of<cpu>({0});
  const InterruptScope scope;
  const auto train = [&] {
    for (int step = 0; step < 10; ++step) {
      const NoInterruptScope group;
      y += 1;
      if (step == 3) std::raise(SIGTERM);
      y += 1;
    }
  };
  BOOST_CHECK_THROW(train(), Interrupted);
  CHECK_VALUES(y, {8});
}

BOOST_AUTO_TEST_CASE(a_deadline_can_be_renewed_before_the_old_one_ends) {
  auto y = vector_of<cpu>({0});
  auto scope = std::make_unique<InterruptScope>(1h);
  scope = std::make_unique<InterruptScope>(0s);
  BOOST_CHECK_THROW(y += 1, Interrupted);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_interrupted_first_assignment_gives_no_shape, xpu, Devices) {
  const auto x = vector_of<xpu>({1, 2});
  TensorContainer<xpu, 1> y;
  const InterruptScope scope;
  std::raise(SIGINT);
  BOOST_CHECK_THROW(y = x * 2, Interrupted);
  BOOST_TEST(y.data() == nullptr);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_signal_waits_for_a_save_and_a_load, xpu, Devices) {
  const auto saved = vector_of<xpu>({1, 2});
  auto loaded = vector_of<xpu>({0, 0});
  const InterruptScope scope;
  std::raise(SIGINT);
  std::raise(SIGINT);
  save_checkpoint("interrupted.safetensors", {{"y", saved}});
  load_checkpoint("interrupted.safetensors", {{"y", loaded}});
  std::remove("interrupted.safetensors");
  BOOST_CHECK_THROW(loaded += 1, Interrupted);
  CHECK_VALUES(loaded, {1, 2});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_deadline_stops_a_kernel_that_polls, xpu, Devices) {
  auto y = vector_of<xpu>({1, 2});
  const InterruptScope outer(1h);
  for (int round = 0; round < 2; ++round) {
    const InterruptScope scope(300ms);
    const int line = __LINE__ + 2;
    const auto error = thrown_by<Interrupted>([&] {
      Kernel<endless, xpu>::Launch(nullptr, 100);
      y += 10;
      y.stream().synchronize();
    });
    BOOST_TEST(error.signal() == 0);
    BOOST_TEST(mentions(at_line(line) + "runtime_ops::endless")(error));
    // The GPU had queued the next assignment, which returned early.
    BOOST_TEST(contains(error.what(), at_line(line + 1)) == (std::is_same_v<xpu, gpu>));
    y += 1;
  }
  CHECK_VALUES(y, {3, 4});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_second_sigint_stops_a_replay, xpu, Devices) {
  auto y = vector_of<xpu>({1});
  Graph<xpu> graph([&] {
    Kernel<endless, xpu>::Launch(nullptr, 1);
    y += 10;
  });
  for (int round = 0; round < 2; ++round) {
    const InterruptScope scope;
    const LateSigints sigints;
    bool is_complete = true;
    for (bool has_begun = false; is_complete;) {
      try {
        if (!std::exchange(has_begun, true)) graph.replay();
        y.stream().synchronize();
      } catch (const Interrupted& error) {
        is_complete = error.complete();
      }
    }
  }
  CHECK_VALUES(y, {1});
}

#if defined(__CUDACC__)
BOOST_AUTO_TEST_CASE(a_stop_in_one_thread_spares_the_replays_of_another) {
  auto y = vector_of<gpu>({0});
  Graph<gpu> graph([&] { y += 1; });
  const InterruptScope scope;
  graph.replay();
  y.stream().synchronize();
  Kernel<endless, gpu>::Launch(nullptr, 1);
  std::raise(SIGINT);
  std::raise(SIGINT);
  BOOST_TEST(cudaDeviceSynchronize() == cudaSuccess);
  std::thread([&] {
    graph.replay();
    y.stream().synchronize();
  }).join();
  BOOST_CHECK_THROW(y += 1, Interrupted);
  CHECK_VALUES(y, {2});
}

BOOST_AUTO_TEST_CASE(a_first_signal_ends_a_wait_and_the_work_goes_on) {
  const Stream<gpu> stream;
  const InterruptScope scope(1h);
  Kernel<endless, gpu>::Launch(stream, 1);
  std::thread sender([] {
    std::this_thread::sleep_for(100ms);
    std::raise(SIGINT);
  });
  const auto first = thrown_by<Interrupted>([&] { stream.synchronize(); });
  sender.join();
  BOOST_TEST(first.complete());
  std::raise(SIGINT);
  BOOST_CHECK_EXCEPTION(stream.synchronize(), Interrupted, mentions("endless"));
  stream.synchronize();
}

BOOST_AUTO_TEST_CASE(a_stop_spares_a_queued_group_and_what_came_before_it) {
  auto y = vector_of<gpu>({1});
  const InterruptScope scope;
  y += 10;
  {
    const NoInterruptScope group;
    y += 100;
    y += 1000;
  }
  Kernel<endless, gpu>::Launch(nullptr, 1);
  y += 10000;
  std::raise(SIGINT);
  std::raise(SIGINT);
  BOOST_CHECK_THROW(y.stream().synchronize(), Interrupted);
  CHECK_VALUES(y, {1111});

  // This group stands for one with only the user's own launches.
  const InterruptScope deadline(300ms);
  y += 1;
  {
    const NoInterruptScope group;
  }
  std::this_thread::sleep_for(400ms);
  BOOST_TEST(thrown_by<Interrupted>([&] { y += 1; }).complete());
  CHECK_VALUES(y, {1112});
}

BOOST_AUTO_TEST_CASE(stopped_work_is_reported_after_its_scope_and_before_a_group) {
  auto y = vector_of<gpu>({1});
  const auto stop_unseen = [&] {
    Kernel<endless, gpu>::Launch(nullptr, 1);
    std::raise(SIGINT);
    std::raise(SIGINT);
    BOOST_TEST(cudaDeviceSynchronize() == cudaSuccess);
  };
  {
    const InterruptScope scope;
    stop_unseen();
  }
  BOOST_CHECK_EXCEPTION(y += 1, Interrupted, mentions("endless"));
  const InterruptScope scope;
  stop_unseen();
  BOOST_CHECK_EXCEPTION(NoInterruptScope{}, Interrupted, mentions("endless"));
  y += 1;
  CHECK_VALUES(y, {2});
}
#endif

BOOST_AUTO_TEST_SUITE_END()
