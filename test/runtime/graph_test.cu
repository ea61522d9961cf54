// Capture and replay.
#include <memory>
#include <thread>

#include "runtime/support.hpp"

#if defined(__CUDACC__)
namespace graph_ops {

__global__ void double_first(float* y) { y[0] *= 2; }

}  // namespace graph_ops
#endif

BOOST_AUTO_TEST_SUITE(graphs)

BOOST_AUTO_TEST_CASE_TEMPLATE(a_capture_runs_nothing_and_a_replay_all, xpu, Devices) {
  auto y = vector_of<xpu>({1, 2});
  const auto changing = vector_of<xpu>({10});
  float scalar = 100;
  Graph<xpu> graph([&] {
    y += scalar;
    y += changing;
    Kernel<add_to, xpu>::Launch(nullptr, 1, y, 0.5F);
  });
  CHECK_VALUES(y, {1, 2});
  scalar = 0;
  graph.replay();
  CHECK_VALUES(y, {111.5, 112});
  changing += 10;
  const auto replay = activity_of([&] { graph.replay(); });
  BOOST_TEST(replay.launches == (std::is_same_v<xpu, gpu> ? 1 : 3));
  CHECK_VALUES(y, {232, 232});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(scratch_and_temporaries_live_as_long_as_the_graph, xpu, Devices) {
  auto a = tensor_of<xpu>(Shape{2, 2}, Values{1, 2, 3, 4});
  const auto wide = tensor_of<xpu>(Shape{1, 1000}, Values(1000, 1));
  auto total = vector_of<xpu>({0});
  const index_t in_use = memory_stats<xpu>().in_use;
  {
    Graph<xpu> graph;
    {
      const SmallThresholds splits;
      graph.capture([&] {
        a = a.transpose() * 2;
        const TensorContainer<xpu, 2> product = dot(a, a);
        a = product.transpose() * 0.25;
        total = sum(wide * wide, 1);
      });
    }
    BOOST_TEST(memory_stats<xpu>().in_use > in_use);
    Graph<xpu> moved = std::move(graph);
    // These would take the scratch memory, had it been freed.
    const auto others = {vector_of<xpu>({9, 9, 9, 9}), vector_of<xpu>({9, 9, 9, 9})};
    BOOST_TEST(activity_of([&] { moved.replay(); }).allocations == 0);
    CHECK_VALUES(a, {7, 10, 15, 22});
    moved.replay();
    for (const auto& other : others) CHECK_VALUES(other, {9, 9, 9, 9});
  }
  CHECK_VALUES(a, {199, 290, 435, 634});
  CHECK_VALUES(total, {1000});
  BOOST_TEST(memory_stats<xpu>().in_use == in_use);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_replay_is_ordered_with_the_streams_of_its_tensors, xpu, Devices) {
  TensorContainer<xpu, 1> x(Shape{1}, Stream<xpu>());
  TensorContainer<xpu, 1> y(Shape{1}, Stream<xpu>());
  copy(x, vector_of<cpu>({0}));
  copy(y, vector_of<cpu>({0}));
  Graph<xpu> graph([&] {
    y += x;
    x += 1;
  });
  for (int i = 0; i < 3; ++i) {
    x += 10;
    graph.replay();
  }
  CHECK_VALUES(x, {33});
  CHECK_VALUES(y, {10 + 21 + 32});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(each_replay_checks_its_indices_in_any_thread, xpu, Devices) {
  const auto table = vector_of<xpu>({5, 6});
  auto index = vector_of<xpu>({1});
  auto y = vector_of<xpu>({0});
  Graph<xpu> graph;
  const int line = __LINE__ + 1;
  std::thread([&] { graph.capture([&] { y = take(table, index); }); }).join();
  const auto run = [&] {
    graph.replay();
    y.stream().synchronize();
  };
  run();
  CHECK_VALUES(y, {6});
  index += 1;
  for (int i = 0; i < 2; ++i) BOOST_CHECK_EXCEPTION(run(), IndexError, mentions(at_line(line)));
  index += -2;
  run();
  CHECK_VALUES(y, {5});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_wait_during_capture_is_refused_and_costs_nothing, xpu, Devices) {
  auto y = vector_of<xpu>({1});
  Graph<xpu> graph([&] { y += 1; });
  const auto refused = [&](const auto& action) {
    return thrown_by<Error>([&] {
      graph.capture([&] {
        y += 100;
        action();
      });
    });
  };
  const auto in_capture = mentions("while a Graph is captured");
  BOOST_TEST(in_capture(refused([&] { (void)y.item(); })));
  BOOST_TEST(names_this_line()(refused([&] { y.stream().synchronize(); })));
  Graph<xpu> other([] {});
  BOOST_TEST(mentions("while another is captured")(refused([&] { other.replay(); })));
  if constexpr (std::is_same_v<xpu, gpu>) {
    auto on_host = vector_of<cpu>({1});
    BOOST_TEST(in_capture(refused([&] { copy(y, on_host); })));
    BOOST_TEST(mentions("cannot capture work on the cpu")(refused([&] { on_host += 1; })));
  }
  other.replay();
  graph.replay();
  CHECK_VALUES(y, {2});
  BOOST_CHECK_EXCEPTION(Graph<xpu>().replay(), Error, mentions("captured nothing yet"));
}

BOOST_AUTO_TEST_CASE(a_graph_keeps_what_a_callable_owns) {
  auto y = vector_of<cpu>({1});
  Graph<cpu> graph([&] {
    const auto factor = std::make_shared<float>(3.0F);
    y = elementwise([factor](float value) { return value * *factor; }, y);
  });
  graph.replay();
  graph.replay();
  CHECK_VALUES(y, {9});
}

#if defined(__CUDACC__)
BOOST_AUTO_TEST_CASE(a_users_own_launch_is_captured_and_replayed_under_the_profiler) {
  auto y = vector_of<gpu>({1});
  Graph<gpu> graph([&] {
    y += 1;
    graph_ops::double_first<<<1, 1, 0, y.stream().native()>>>(y.data());
    CUDA_POST_KERNEL_CHECK("double_first");
    Kernel<add_to, gpu>::Launch(y.stream().native(), 1, y, 0.0F);
  });
  graph.replay();
  const Profiler profiler;
  graph.replay();
  BOOST_TEST(profiler.rows().at(0).op == "Graph::replay");
  CHECK_VALUES(y, {10});

  const auto on_another_stream = [&] {
    graph_ops::double_first<<<1, 1>>>(y.data());
    CUDA_POST_KERNEL_CHECK("double_first");
  };
  BOOST_CHECK_EXCEPTION(graph.capture(on_another_stream), Error, mentions("is not in the Graph"));
}

BOOST_AUTO_TEST_CASE(a_launch_that_cuda_refuses_is_refused_by_the_capture) {
  struct Refused {
    static void launch() {
      Kernel<endless, gpu>::Launch(nullptr, LaunchConfig{.grid = 1, .block = 2048}, 0);
    }
  };
  BOOST_CHECK_EXCEPTION(Graph<gpu>(+Refused::launch), CudaError, mentions("block (2048, 1, 1)"));
  auto y = vector_of<gpu>({1});
  Graph<gpu>([&] { y += 1; }).replay();
  CHECK_VALUES(y, {2});
}
#endif

BOOST_AUTO_TEST_SUITE_END()
