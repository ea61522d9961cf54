// Failures that the simulator injects, and faults that kill its context.
#include <gnomon_sim/sim.hpp>
#include <thread>

#include "runtime/training_step.hpp"

namespace failure_ops {

struct store_past_the_end {
  __device__ static void Map(index_t /*i*/, float* y) { y[1000] = 1; }
};

/// Fails the step's first call of a kind, then its second, and so on. Returns how many there were.
template <class Failure>
int fail_each_in_turn(gnomon_sim::Call kind, std::uint64_t times) {
  for (int nth = 1;; ++nth) {
    const auto live_bytes = gnomon_sim::memory_use().live_bytes;
    const index_t in_use = memory_stats().in_use;
    bool has_failed = false;
    BOOST_TEST_CONTEXT("call " << nth) {
      // A new stream has to make its record of bad indices.
      const StreamScope fresh{Stream<gpu>()};
      Regression<gpu> model(8);
      gnomon_sim::inject_failure(kind, static_cast<std::uint64_t>(nth), times);
      try {
        model.step();
      } catch (const Failure& error) {
        has_failed = true;
        BOOST_TEST(mentions("training_step.hpp:")(error));
        if constexpr (std::is_same_v<Failure, CudaError>) BOOST_TEST(error.recoverable());
      }
      gnomon_sim::clear_injected_failures();
      BOOST_TEST(cudaPeekAtLastError() == cudaSuccess);
      if (has_failed) BOOST_TEST(model.step() == 4 * 8 * 8);
      CHECK_VALUES(model.weights, {4, 4, 4, 4});
    }
    BOOST_TEST(gnomon_sim::memory_use().live_bytes == live_bytes);
    BOOST_TEST(memory_stats().in_use == in_use);
    if (!has_failed) return nth - 1;
  }
}

}  // namespace failure_ops

using namespace failure_ops;

BOOST_AUTO_TEST_SUITE(failures)

BOOST_AUTO_TEST_CASE(each_allocation_launch_and_copy_of_a_step_fails_in_turn) {
  // x, wanted, error, dot's scratch and the loss; and the two parts of the stream's record.
  BOOST_TEST(fail_each_in_turn<OutOfMemory>(gnomon_sim::Call::allocation, 2) == 7);
  // Two products, the error and the loss.
  BOOST_TEST(fail_each_in_turn<CudaError>(gnomon_sim::Call::launch, 1) == 4);
  BOOST_TEST(fail_each_in_turn<CudaError>(gnomon_sim::Call::copy, 1) == 3);
}

BOOST_AUTO_TEST_CASE(a_full_device_gives_its_cache_back_before_it_fails) {
  release_cached_memory();
  std::size_t free = 0;
  std::size_t total = 0;
  BOOST_TEST_REQUIRE(cudaMemGetInfo(&free, &total) == cudaSuccess);
  gnomon_sim::set_machine({.memory_bytes = total - free + 10000});
  using Bytes = TensorContainer<gpu, 1, std::uint8_t>;
  (void)Bytes(Shape{8000});
  void* other = nullptr;
  BOOST_TEST(memory_stats().cached == 8000);
  BOOST_CHECK_EXCEPTION(Bytes(Shape{10001}), OutOfMemory, mentions("and 10000 of "));
  BOOST_TEST(cudaMalloc(&other, 9000) == cudaSuccess);
  BOOST_TEST(cudaFree(other) == cudaSuccess);
  BOOST_TEST(Bytes(Shape{10000}).size() == 10000);
  gnomon_sim::set_machine({});
}

BOOST_AUTO_TEST_CASE(a_late_fault_lists_the_launches_of_all_threads_since_the_last_wait) {
  auto y = vector_of<gpu>({1});
  TensorContainer<gpu, 1> other(Shape{1}, Stream<gpu>());
  release_cached_memory();
  using Store = Kernel<store_past_the_end, gpu>;
  const int line = __LINE__ + 1;
  y += 1;
  y.stream().synchronize();
  std::thread([&] { Store::Launch(other.stream(), 1, other.data()); }).join();
  for (int i = 0; i < 600; ++i) y += 1;
  const auto error = thrown_by<CudaError>([&] { other.stream().synchronize(); });
  gnomon_sim::clear_fault();
  BOOST_TEST(!error.recoverable());
  BOOST_TEST(mentions("its memory are lost")(error));
  BOOST_TEST(!contains(error.what(), at_line(line)));
  BOOST_TEST(
      mentions(at_line(line + 2) + "failure_ops::store_past_the_end (1 launch on stream")(error));
  BOOST_TEST(
      mentions(at_line(line + 3) + "gnomon's map kernel (600 launches on the default")(error));
}

BOOST_AUTO_TEST_CASE(a_sync_scope_names_the_kernel_inside_a_graph) {
  auto y = vector_of<gpu>({1});
  const SyncScope waits;
  const int line = __LINE__ + 3;
  Graph<gpu> graph([&] {
    y += 1;
    Kernel<store_past_the_end, gpu>::Launch(nullptr, 1, y.data());
    y += 1;
  });
  const auto error = thrown_by<CudaError>([&] { graph.replay(); });
  gnomon_sim::clear_fault();
  BOOST_TEST(error.where().line() == line);
}

BOOST_AUTO_TEST_CASE(after_a_fault_the_profile_and_the_cpu_still_serve) {
  auto y = vector_of<gpu>({1});
  auto on_host = vector_of<cpu>({1});
  const Profiler profiler;
  const InterruptScope scope;
  y += 1;
  y.stream().synchronize();
  Kernel<store_past_the_end, gpu>::Launch(nullptr, 1, y.data());
  BOOST_CHECK_THROW(y.stream().synchronize(), CudaError);
  BOOST_TEST(profiler.rows().size() == 1U);
  std::raise(SIGINT);
  std::raise(SIGINT);
  BOOST_CHECK_THROW(on_host += 1, CudaError);
  BOOST_CHECK_THROW(on_host += 1, Interrupted);
  on_host += 1;
  BOOST_TEST(on_host[0] == 2);
  gnomon_sim::clear_fault();
}

BOOST_AUTO_TEST_SUITE_END()
