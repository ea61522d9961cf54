#include <cstdint>

#include "support.hpp"

namespace {

constexpr size_t megabyte = size_t{1} << 20U;

size_t free_bytes() {
  size_t free = 0;
  size_t total = 0;
  ok(cudaMemGetInfo(&free, &total));
  return free;
}

/// Shrinks the device until `bytes` are free, whatever earlier tests left on it.
void leave_free(size_t bytes) {
  ok(cudaDeviceSynchronize());
  gnomon_sim::Machine machine;
  machine.memory_bytes -= free_bytes() - bytes;
  gnomon_sim::set_machine(machine);
}

cudaMemPool_t pool_that_keeps_everything() {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  cudaMemPool_t pool = nullptr;
  ok(cudaMemPoolCreate(&pool, &properties));
  std::uint64_t threshold = UINT64_MAX;
  ok(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  return pool;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(memory, FreshSimulator)

BOOST_AUTO_TEST_CASE(memory_is_finite_and_counted) {
  leave_free(3 * megabyte);
  const auto before = gnomon_sim::memory_use();
  void* first = unwritten<char>(2 * megabyte);
  void* second = nullptr;
  BOOST_TEST(cudaMalloc(&second, 2 * megabyte) == cudaErrorMemoryAllocation);
  BOOST_TEST(gnomon_sim::memory_use().live_bytes == before.live_bytes + 2 * megabyte);
  ok(cudaFree(first));
  BOOST_TEST(cudaFree(first) == cudaErrorInvalidValue);
  BOOST_TEST(gnomon_sim::memory_use().frees == before.frees + 1);
  BOOST_TEST(free_bytes() == 3 * megabyte);
}

BOOST_AUTO_TEST_CASE(pool_gives_memory_back_only_after_a_wait_and_a_trim) {
  leave_free(3 * megabyte);
  cudaMemPool_t pool = pool_that_keeps_everything();
  void* pointer = nullptr;
  for (int round = 0; round < 2; ++round) {
    ok(cudaMallocFromPoolAsync(&pointer, 2 * megabyte, pool, nullptr));
    ok(cudaFreeAsync(pointer, nullptr));
  }
  ok(cudaMemPoolTrimTo(pool, 0));
  ok(cudaStreamSynchronize(nullptr));
  std::uint64_t reserved = 0;
  ok(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &reserved));
  BOOST_TEST(reserved == 2 * megabyte);
  BOOST_TEST(free_bytes() == megabyte);
  ok(cudaMemPoolTrimTo(pool, 0));
  BOOST_TEST(free_bytes() == 3 * megabyte);
}

BOOST_AUTO_TEST_CASE(default_pool_gives_memory_back_at_each_wait) {
  leave_free(megabyte);
  void* pointer = nullptr;
  ok(cudaMallocAsync(&pointer, megabyte, nullptr));
  ok(cudaFreeAsync(pointer, nullptr));
  BOOST_TEST(free_bytes() == 0U);
  ok(cudaStreamSynchronize(nullptr));
  BOOST_TEST(free_bytes() == megabyte);
}

BOOST_AUTO_TEST_CASE(pools_and_devices_can_be_absent) {
  gnomon_sim::set_machine({.pools_supported = false});
  int answer = 1;
  ok(cudaDeviceGetAttribute(&answer, cudaDevAttrMemoryPoolsSupported, 0));
  BOOST_TEST(answer == 0);
  void* pointer = nullptr;
  BOOST_TEST(cudaMallocAsync(&pointer, 8, nullptr) == cudaErrorNotSupported);
  gnomon_sim::set_machine({.device_count = 0});
  BOOST_TEST(cudaGetDeviceCount(&answer) == cudaErrorNoDevice);
}

BOOST_AUTO_TEST_CASE(copy_checks_its_range_and_direction) {
  int* device = upload<int>({1, 2});
  std::vector<int> host(3);
  BOOST_TEST(cudaMemcpy(host.data(), device, 12, cudaMemcpyDefault) == cudaErrorInvalidValue);
  BOOST_TEST(cudaMemcpy(host.data(), device, 8, cudaMemcpyHostToDevice) == cudaErrorInvalidValue);
  BOOST_TEST(cudaMemcpy2D(host.data(), 2, device, 4, 4, 2, cudaMemcpyDefault) ==
             cudaErrorInvalidPitchValue);
}

BOOST_AUTO_TEST_CASE(elapsed_time_needs_both_events_finished) {
  cudaEvent_t start = nullptr;
  cudaEvent_t end = nullptr;
  ok(cudaEventCreate(&start));
  ok(cudaEventCreate(&end));
  float milliseconds = -1;
  BOOST_TEST(cudaEventElapsedTime(&milliseconds, start, end) == cudaErrorInvalidResourceHandle);
  ok(cudaEventRecord(start));
  ok(cudaEventRecord(end));
  BOOST_TEST(cudaEventElapsedTime(&milliseconds, start, end) == cudaErrorNotReady);
  ok(cudaEventSynchronize(end));
  ok(cudaEventElapsedTime(&milliseconds, start, end));
  BOOST_TEST(milliseconds >= 0);
}

BOOST_AUTO_TEST_SUITE_END()
