// What only the simulator can show: exact counts, injected failures, and a second device.
#include <gnomon_sim/sim.hpp>

#include "support/tensors.hpp"

using namespace gnomon;
using namespace support;

namespace simulated_ops {

struct store_at {
  __device__ static void Map(index_t i, float* y) { y[i] = 1; }
};

/// The launches of a statement that must allocate nothing.
template <class Body>
std::vector<gnomon_sim::LaunchRecord> launches_of(const Body& body) {
  gnomon_sim::reset_launches();
  const auto allocations = gnomon_sim::memory_use().allocations;
  body();
  BOOST_TEST(gnomon_sim::memory_use().allocations == allocations);
  return gnomon_sim::launches();
}

class OtherMachine {
 public:
  explicit OtherMachine(const gnomon_sim::Machine& machine) { gnomon_sim::set_machine(machine); }
  OtherMachine(const OtherMachine&) = delete;
  OtherMachine& operator=(const OtherMachine&) = delete;
  ~OtherMachine() { gnomon_sim::set_machine({}); }
};

}  // namespace simulated_ops

using namespace simulated_ops;

BOOST_AUTO_TEST_SUITE(simulated)

BOOST_AUTO_TEST_CASE(fused_formulas_are_one_kernel_with_16_byte_accesses) {
  const Shape shape{64, 1024};
  const auto x = counting_tensor<gpu>(shape);
  const auto bias = counting_tensor<gpu>(Shape{1024});
  TensorContainer<gpu, 2> y(shape);
  TensorContainer<gpu, 1> r(Shape{64});
  // A warp's request of 16 bytes a lane covers 128 floats, in 16 sectors.
  const std::uint64_t requests = 64 * 1024 / 128;
  const auto check = [&](const char* name, std::uint64_t reads, std::uint64_t stores,
                         const auto& statement) {
    BOOST_TEST_CONTEXT(name) {
      const auto launches = launches_of(statement);
      BOOST_TEST_REQUIRE(launches.size() == 1U);
      BOOST_TEST(launches[0].store_requests == stores);
      if (reads == 0) return;
      BOOST_TEST(launches[0].load_requests == reads * requests);
      BOOST_TEST(launches[0].sectors_read == reads * requests * 16);
      BOOST_TEST(launches[0].bank_conflicts == 0U);
    }
  };
  check("map", 2, requests, [&] { y = relu(2 * x + bias); });
  check("norm", 1, 64, [&] { r = sqrt(sum(x * x, 1)); });
  check("softmax", 1, requests, [&] { y = softmax(x); });
  check("layer norm", 1, requests,
        [&] { y = (x - mean(x, 1, keepdims)) * rsqrt(var(x, 1, keepdims) + 1e-5); });
  check("biased softmax", 0, requests, [&] { y = softmax(x * 0.5 + bias); });
  // A pad shifts its source, so its threads take single elements.
  check("pad", 0, 4 * requests, [&] { y = pad(x.slice(1, 0, 1020) * 2, {{2, 2}}) + x; });
}

BOOST_AUTO_TEST_CASE(a_failed_launch_in_an_assignment_names_the_line_and_can_be_repeated) {
  auto y = vector_of<gpu>({1, 2});
  gnomon_sim::inject_failure(gnomon_sim::Call::launch);
  BOOST_CHECK_EXCEPTION(y += 1, CudaError, names_this_line());
  y += 1;
  CHECK_VALUES(y, {2, 3});
}

BOOST_AUTO_TEST_CASE(an_allocation_is_tried_twice_and_leaves_no_error) {
  gnomon_sim::inject_failure(gnomon_sim::Call::allocation);
  const auto x = vector_of<gpu>({1, 2});
  BOOST_TEST(cudaPeekAtLastError() == cudaSuccess);
  gnomon_sim::inject_failure(gnomon_sim::Call::allocation, 1, 2);
  BOOST_CHECK_EXCEPTION((void)eval(x + 1), OutOfMemory, names_this_line());
  CHECK_VALUES(x + 1, {2, 3});
}

BOOST_AUTO_TEST_CASE(a_sync_scope_names_the_kernel_that_faults) {
  const auto y = vector_of<gpu>({1, 2});
  const SyncScope waits;
  using Store = Kernel<store_at, gpu>;
  const auto fatal = [](const CudaError& error) {
    return !error.recoverable() && mentions("store_at with grid")(error);
  };
  BOOST_CHECK_EXCEPTION(Store::Launch(nullptr, 3, y.data()), CudaError, fatal);
  gnomon_sim::clear_fault();
}

BOOST_AUTO_TEST_CASE(work_follows_its_tensors_device_even_one_without_pools) {
  const auto here = counting_tensor<gpu>(Shape{1000});
  const OtherMachine machine({.device_count = 2, .pools_supported = false});
  const SmallThresholds needs_scratch;
  const auto live_bytes = gnomon_sim::memory_use().live_bytes;
  {
    TensorContainer<gpu, 1> there(Shape{1000}, Stream<gpu>(1));
    BOOST_CHECK_EXCEPTION(there = here + 1, Error,
                          mentions("on device 0 and the destination on device 1"));
    copy(there, here);
    gnomon_sim::reset_launches();
    BOOST_TEST(sum(there).item() == 499500);
    BOOST_TEST(gnomon_sim::launches().size() == 2U);
    BOOST_TEST(gnomon_sim::launches().back().device == 1);
    int current = -1;
    BOOST_TEST(cudaGetDevice(&current) == cudaSuccess);
    BOOST_TEST(current == 0);
  }
  BOOST_TEST(gnomon_sim::memory_use().live_bytes == live_bytes);
}

BOOST_AUTO_TEST_SUITE_END()
