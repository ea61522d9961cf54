// The profiler's rows. `programs/check_environment.cmake` parses a trace.
#include <atomic>
#include <cstdio>
#include <sstream>
#include <thread>

#include "runtime/support.hpp"

namespace profiler_ops {

inline ProfileRow row_at(const Profiler& profiler, int line, const std::string& op = "") {
  for (const ProfileRow& row : profiler.rows()) {
    if (row.where.line() == line && contains(row.op, op)) return row;
  }
  return {};
}

}  // namespace profiler_ops

using namespace profiler_ops;

BOOST_AUTO_TEST_SUITE(profiler)

BOOST_AUTO_TEST_CASE_TEMPLATE(rows_count_launches_and_bytes_by_op_and_line, xpu, Devices) {
  auto y = vector_of<xpu>(Values(10, 0));
  auto a = counting_tensor<xpu>(Shape{10, 10});
  const auto b = counting_tensor<xpu>(Shape{10, 10});
  y += 1;
  Profiler profiler;
  const int line = __LINE__ + 1;
  for (int i = 0; i < 3; ++i) y += 1;
  Kernel<add_to, xpu>::Launch(nullptr, 10, y, 1.0F);
  y = sum(b * b, 1);
  a = dot(b, b);
  profiler.stop();
  y += 1;

  BOOST_TEST(profiler.rows().size() == 4U);
  const ProfileRow adds = row_at(profiler, line);
  BOOST_TEST(adds.count == 3);
  BOOST_TEST(adds.bytes == 3 * (40 + 40));
  BOOST_TEST(adds.nanoseconds > 0);
  BOOST_TEST(adds.on_gpu == (std::is_same_v<xpu, gpu>));
  BOOST_TEST(row_at(profiler, line + 1, "add_to").bytes == 40);
  BOOST_TEST(row_at(profiler, line + 2).bytes == 400 + 40);
  BOOST_TEST(row_at(profiler, line + 3, "dot").bytes == 3 * 400);
  BOOST_TEST(contains(profiler.table(), "GB/s"));
  BOOST_TEST(contains(profiler.table(), "runtime_ops::add_to, " __FILE__));
  const auto rows = profiler.rows();
  BOOST_TEST(rows.front().nanoseconds >= rows.back().nanoseconds);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(formulas_go_by_their_operators_and_shares_add_up, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{10, 10});
  const TensorContainer<xpu, 2> y(x.shape());
  const auto op_of = [](const auto& statement) {
    const Profiler profiler;
    Graph<xpu>(statement).replay();
    return profiler.rows().at(0).op;
  };
  BOOST_TEST(op_of([&] { y = x; }) == "assignment");
  BOOST_TEST(op_of([&] { y = x * x; }) == "arithmetic");
  BOOST_TEST(op_of([&] { y[0] = max(exp(x) + exp(y), 1); }) == "max exp");
  BOOST_TEST(op_of([&] { y = log_softmax(x); }) == "log_softmax");

  const Profiler profiler;
  y = x;
  y = x * x;
  std::istringstream table(profiler.table());
  std::string line;
  std::getline(table, line);
  Values shares;
  while (std::getline(table, line) && !line.ends_with("total"))
    shares.push_back(std::stod(line.substr(22)));
  BOOST_TEST(difference({shares.at(0) + shares.at(1)}, {100}, 0, 0.2) == "");
  BOOST_TEST((std::stoi(line) == 2 && contains(line, "100.0%")));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_replay_is_measured_launch_by_launch, xpu, Devices) {
  auto y = vector_of<xpu>({0});
  const int line = __LINE__ + 3;
  const Profiler profiler;
  Graph<xpu> graph([&] {
    y += 1;
    y += 2;
  });
  BOOST_TEST(profiler.rows().empty());
  for (int i = 0; i < 4; ++i) graph.replay();
  BOOST_TEST(row_at(profiler, line).count == 4);
  BOOST_TEST(row_at(profiler, line + 1).bytes == 4 * 8);
  CHECK_VALUES(y, {12});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(any_order_of_calls_from_any_thread_is_safe, xpu, Devices) {
  Profiler shared;
  const Profiler whole;
  std::atomic<bool> done{false};
  const auto meddle = [&](unsigned choice) {
    for (; !done; choice = choice * 1103515245 + 12345) {
      switch ((choice >> 16) % 4) {
        case 0:
          shared.start();
          break;
        case 1:
          shared.stop();
          break;
        case 2:
          (void)shared.table();
          break;
        default:
          (void)Profiler().rows();
      }
    }
  };
  std::thread first(meddle, 1);
  std::thread second(meddle, 2);
  auto y = vector_of<xpu>({0});
  const int line = __LINE__ + 1;
  for (int i = 0; i < 200; ++i) y += 1;
  done = true;
  first.join();
  second.join();
  BOOST_TEST(row_at(whole, line).count == 200);
  BOOST_TEST(row_at(shared, line).count <= 200);
}

BOOST_AUTO_TEST_CASE(a_trace_that_cannot_be_written_is_an_io_error) {
  BOOST_CHECK_EXCEPTION(Profiler().save_trace("/no/such/folder/trace.json"), IoError,
                        mentions("/no/such/folder/trace.json: No such file"));
}

BOOST_AUTO_TEST_SUITE_END()
