// The line between a fault and a false alarm.
#include "support.hpp"

namespace {

struct Padded {
  double value;
  bool flag;
};

__global__ void set_members(Padded* out) {
  out[threadIdx.x].value = threadIdx.x;
  out[threadIdx.x].flag = threadIdx.x % 2 == 1;
}

__global__ void reverse_through_shared(const Padded* in, Padded* out) {
  __shared__ Padded slots[32];
  slots[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = slots[31 - threadIdx.x];
}

__global__ void sum_four(const float4* in, float* out, int valid) {
  const float4 v = *in;
  *out = v.x + v.y + v.z + (valid == 4 ? v.w : 0);
}

__global__ void sum_slots(int* out, unsigned writers) {
  __shared__ int slots[2];
  if (threadIdx.x < writers) slots[threadIdx.x] = 5;
  __syncthreads();
  *out = slots[0] + slots[1];
}

__global__ void written_by_first_block(int* out) {
  __shared__ volatile int slot;
  if (blockIdx.x == 0) slot = 1;
  if (slot == 1) out[blockIdx.x] = 1;
}

__global__ void shuffle_from(int* out, int source) {
  out[threadIdx.x] = __shfl_sync(0xFFFF, static_cast<int>(threadIdx.x), source);
}

__global__ void halves_with_different_masks(int* out) {
  out[threadIdx.x] = __shfl_sync(threadIdx.x < 16 ? 0xFFFFFFFF : 0xFFFF0001, 1, 0);
  __syncthreads();
}

__global__ void all_store(int* out, int step) {
  __shared__ int slot;
  slot = 3 + step * static_cast<int>(threadIdx.x);
  __syncthreads();
  *out = slot;
}

__global__ void overwrite_after_read(int* out, bool with_barrier) {
  __shared__ int slot;
  if (threadIdx.x == 0) slot = *out;
  __syncthreads();
  out[threadIdx.x] = slot;
  if (with_barrier) __syncthreads();
  if (threadIdx.x == 63) slot = 0;
  __syncthreads();
  out[threadIdx.x] += slot;
}

__global__ void fetch_async(const int* in, int* out, bool waits) {
  __shared__ int slots[32];
  slots[threadIdx.x] = 0;
  const auto target = static_cast<unsigned>(__cvta_generic_to_shared(slots + threadIdx.x));
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(target),
               "l"(__cvta_generic_to_global(in + threadIdx.x))
               : "memory");
  if (waits) asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  out[threadIdx.x] = slots[threadIdx.x ^ 1U];
}

__global__ void overrun_into_neighbour(int* out, int index) {
  __shared__ int first[4];
  __shared__ int second[4];
  second[threadIdx.x] = 1;
  first[threadIdx.x] = 2;
  __syncthreads();
  *out = first[index] + second[index % 4];
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(checks, FreshSimulator)

BOOST_AUTO_TEST_CASE(padding_may_be_copied) {
  auto* first = unwritten<Padded>(32);
  auto* second = unwritten<Padded>(32);
  set_members<<<1, 32>>>(first);
  reverse_through_shared<<<1, 32>>>(first, second);
  reverse_through_shared<<<1, 32>>>(second, first);
  const std::vector<Padded> reversed = download(second, 32);
  BOOST_TEST(reversed[0].value == 31);
  BOOST_TEST(reversed[0].flag);
  BOOST_TEST(download(first, 32)[4].value == 4);

  reverse_through_shared<<<1, 32>>>(unwritten<Padded>(32), second);
  expect_fault("never written");
}

BOOST_AUTO_TEST_CASE(unwritten_tail_of_a_wide_load_faults_only_if_used) {
  auto* in = unwritten<float4>(1);
  auto* out = unwritten<float>(1);
  const std::vector<float> three{1, 2, 4};
  ok(cudaMemcpy(in, three.data(), 3 * sizeof(float), cudaMemcpyHostToDevice));
  sum_four<<<1, 1>>>(in, out, 3);
  expect_values(out, {7});
  sum_four<<<1, 1>>>(in, out, 4);
  expect_fault("never written");
}

BOOST_AUTO_TEST_CASE(shared_memory_starts_unwritten_in_each_block) {
  auto* out = unwritten<int>(2);
  sum_slots<<<1, 2>>>(out, 2);
  expect_values(out, {10});
  sum_slots<<<1, 2>>>(out, 1);
  expect_fault("shared memory never written");
  written_by_first_block<<<2, 1>>>(out);
  expect_fault("of block (1, 0, 0)");
}

BOOST_AUTO_TEST_CASE(copies_carry_unwritten_bytes_along) {
  auto* copy = upload<float>({1, 2, 3, 4});
  ok(cudaMemcpy(copy, unwritten<float>(4), 4 * sizeof(float), cudaMemcpyDeviceToDevice));
  expect_values(reinterpret_cast<int*>(copy), {-1, -1, -1, -1});
  sum_four<<<1, 1>>>(reinterpret_cast<float4*>(copy), copy, 4);
  expect_fault("never written");
}

BOOST_AUTO_TEST_CASE(shuffle_must_stay_inside_its_mask) {
  auto* out = unwritten<int>(32);
  shuffle_from<<<1, 16>>>(out, 15);
  expect_values(out, std::vector<int>(16, 15));
  shuffle_from<<<1, 16>>>(out, 16);
  expect_fault("outside its mask");
  shuffle_from<<<1, 17>>>(out, 0);
  expect_fault("not in its own mask");
  halves_with_different_masks<<<1, 32>>>(out);
  expect_fault("missed shuffle");
}

BOOST_AUTO_TEST_CASE(stores_race_unless_they_agree) {
  auto* out = unwritten<int>(1);
  all_store<<<1, 64>>>(out, 0);
  expect_values(out, {3});
  all_store<<<1, 64>>>(out, 1);
  expect_fault("race on shared memory");
}

BOOST_AUTO_TEST_CASE(store_races_with_an_earlier_load) {
  auto* out = upload(std::vector<int>(64, 9));
  overwrite_after_read<<<1, 64>>>(out, true);
  expect_values(out, std::vector<int>(64, 9));
  overwrite_after_read<<<1, 64>>>(out, false);
  expect_fault("read with no barrier");
}

BOOST_AUTO_TEST_CASE(one_shared_array_does_not_run_into_the_next) {
  auto* out = unwritten<int>(1);
  overrun_into_neighbour<<<1, 4>>>(out, 3);
  expect_values(out, {3});
  overrun_into_neighbour<<<1, 4>>>(out, 4);
  expect_fault("out of bounds in shared memory");
}

BOOST_AUTO_TEST_CASE(an_asynchronous_copy_arrives_at_the_wait) {
  const int* in = upload<int>({3, 4});
  int* out = unwritten<int>(2);
  fetch_async<<<1, 2>>>(in, out, true);
  expect_values<int>(out, {4, 3});
  fetch_async<<<1, 2>>>(in, out, false);
  expect_fault("shared memory never written");
}

BOOST_AUTO_TEST_SUITE_END()
