// What the acceptance programs leave out. The expected values follow from the PTX manual.
#undef NDEBUG
#include <cassert>
#include <cmath>
#include <cstdint>

#include "support.hpp"

namespace {

__global__ void bit_fields(const unsigned* in, unsigned* out) {
  const unsigned a = in[0];
  asm("bfe.u32 %0, %1, 8, 8;" : "=r"(out[0]) : "r"(a));
  asm("bfe.s32 %0, %1, 4, 4;" : "=r"(out[1]) : "r"(a));
  asm("bfe.s32 %0, %1, 28, 9;" : "=r"(out[2]) : "r"(a));
  asm("bfi.b32 %0, 5, %1, 30, 8;" : "=r"(out[3]) : "r"(a));
  asm("lop3.b32 %0, %1, 0xFFFF, 0xFF00FF, 0x80;" : "=r"(out[4]) : "r"(a));
  asm("prmt.b32 %0, %1, 0, 0xA8B2;" : "=r"(out[5]) : "r"(a));
  asm("shl.b32 %0, %1, 32;" : "=r"(out[6]) : "r"(a));
  asm("shr.s32 %0, %1, 40;" : "=r"(out[7]) : "r"(a));
  asm("shf.r.clamp.b32 %0, 7, %1, 40;" : "=r"(out[8]) : "r"(a));
  asm("bfind.s32 %0, %1;" : "=r"(out[9]) : "r"(a));
  asm("cvt.sat.s8.s32 %0, %1;" : "=r"(out[10]) : "r"(a));
}

__global__ void float_corners(const float* in, float* out) {
  const float nan = in[0];
  const float subnormal = in[1];
  asm("max.NaN.f32 %0, %1, 0f3F800000;" : "=f"(out[0]) : "f"(nan));
  asm("min.f32 %0, 0f00000000, 0f80000000;" : "=f"(out[1]));
  asm("mul.ftz.f32 %0, %1, 0f4B000000;" : "=f"(out[2]) : "f"(subnormal));
  asm("mul.f32 %0, %1, 0f4B000000;" : "=f"(out[3]) : "f"(subnormal));
  asm("add.sat.f32 %0, %1, 0f40000000;" : "=f"(out[4]) : "f"(subnormal));
  asm("cvt.rp.f32.u64 %0, 0x8000000000000001;" : "=f"(out[5]));
}

__global__ void jump_table(int* out) {
  asm("{ .reg .u32 index; rem.u32 index, %1, 3;\n"
      "table: .branchtargets zero, one, two;\n"
      "brx.idx index, table;\n"
      "two: mov.u32 %0, 30; bra done;\n"
      "zero: mov.u32 %0, 10; bra done;\n"
      "one: mov.u32 %0, 20;\n"
      "done: }"
      : "=r"(out[threadIdx.x])
      : "r"(threadIdx.x));
}

struct Table {
  short entries[2000];
};

__global__ void look_up(const __grid_constant__ Table constant, Table copied, int* out) {
  out[threadIdx.x] =
      constant.entries[threadIdx.x * size_t{999}] + copied.entries[1999 - threadIdx.x];
}

// Lanes leave both loops at different times.
__global__ void store_after_loops(const int* trips, int* out) {
  int total = 0;
  for (int i = 0; i < trips[threadIdx.x]; ++i) {
    if (trips[i] % 3 == 0) continue;
    for (int j = 0; j < trips[i] + trips[threadIdx.x]; ++j) total += trips[j % 32] == j ? 1 : 0;
    if (total > 100) break;
  }
  out[threadIdx.x] = total;
}

__global__ void unknown_modifier(float* out) {
  asm("min.xorsign.abs.f32 %0, %0, %0;" : "+f"(*out));
}

// Lane i reads element `(i / group) * stride`.
template <class T>
__global__ void read_shared(T* out, unsigned group, unsigned stride) {
  __shared__ T slots[1024];
  slots[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x < 32) out[threadIdx.x] = slots[threadIdx.x / group * size_t{stride}];
}

template <class T>
std::uint64_t conflicts(unsigned group, unsigned stride) {
  gnomon_sim::reset_launches();
  read_shared<<<1, 1024>>>(unwritten<T>(32), group, stride);
  return gnomon_sim::total_counts().bank_conflicts;
}

__global__ void sum_in_batches(const int* in, int* out, int count) {
  int total = 0;
#pragma unroll 1
  for (int i = 0; i < count; i += 4) total += in[i] + in[i + 1] + in[i + 2] + in[i + 3];
  out[0] = total;
  out[1] = in[total];
}

__global__ void asserts_small() { assert(threadIdx.x < 3); }

}  // namespace

BOOST_FIXTURE_TEST_SUITE(instructions, FreshSimulator)

BOOST_AUTO_TEST_CASE(bit_fields_and_shifts) {
  auto* out = unwritten<unsigned>(11);
  bit_fields<<<1, 1>>>(upload<unsigned>({0x923456F8}), out);
  expect_values(out, {0x56, 0xFFFFFFFF, 0xFFFFFFF9, 0x523456F8, 0xF8, 0x00FFFF34, 0, 0xFFFFFFFF,
                      0x923456F8, 30, 0xFFFFFF80});
}

BOOST_AUTO_TEST_CASE(nan_zero_subnormal_and_rounding) {
  auto* out = unwritten<float>(6);
  float_corners<<<1, 1>>>(upload<float>({NAN, 0x1p-130F}), out);
  // NaN, -0, 0, 2^-107, 1, and the float after 2^63.
  expect_values(reinterpret_cast<unsigned*>(out),
                {0x7FFFFFFF, 0x80000000, 0, 0x0A000000, 0x3F800000, 0x5F000001});
}

BOOST_AUTO_TEST_CASE(indexed_branch) {
  auto* out = unwritten<int>(5);
  jump_table<<<1, 5>>>(out);
  expect_values(out, {10, 20, 30, 10, 20});
}

BOOST_AUTO_TEST_CASE(large_arguments_take_dynamic_indices) {
  Table table{};
  for (int i = 0; i < 2000; ++i) table.entries[i] = static_cast<short>(-i);
  auto* out = unwritten<int>(3);
  look_up<<<1, 3>>>(table, table, out);
  expect_values(out, {-1999, -999 - 1998, -1998 - 1997});
}

BOOST_AUTO_TEST_CASE(lanes_meet_again_after_loops) {
  std::vector<int> trips(32);
  for (int i = 0; i < 32; ++i) trips[i] = i;
  auto* out = unwritten<int>(32);
  gnomon_sim::reset_launches();
  store_after_loops<<<1, 32>>>(upload(trips), out);
  BOOST_TEST(gnomon_sim::total_counts().store_requests == 1U);
  BOOST_TEST(download(out, 32)[3] == (1 + 3) + (2 + 3));
}

BOOST_AUTO_TEST_CASE(a_batch_of_loads_ends_with_an_iteration_or_a_store) {
  gnomon_sim::reset_launches();
  sum_in_batches<<<1, 1>>>(upload(std::vector<int>(12)), unwritten<int>(2), 12);
  BOOST_TEST(gnomon_sim::total_counts().load_requests == 13U);
  BOOST_TEST(gnomon_sim::total_counts().load_batches == 4U);
}

BOOST_AUTO_TEST_CASE(bank_conflicts_count_distinct_words) {
  BOOST_TEST(conflicts<float>(32, 1) == 0U);
  BOOST_TEST(conflicts<float>(1, 2) == 1U);
  BOOST_TEST(conflicts<float>(8, 32) == 3U);
  BOOST_TEST(conflicts<char>(1, 1) == 0U);
  BOOST_TEST(conflicts<double>(1, 1) == 0U);
  BOOST_TEST(conflicts<double>(1, 2) == 2U);  // one in each half warp
}

BOOST_AUTO_TEST_CASE(unknown_modifier_is_not_ignored) {
  unknown_modifier<<<1, 1>>>(upload<float>({1}));
  expect_fault("min.xorsign.abs.f32");
}

BOOST_AUTO_TEST_CASE(failed_assertion_is_sticky) {
  asserts_small<<<1, 4>>>();
  BOOST_TEST(cudaDeviceSynchronize() == cudaErrorAssert);
  expect_fault("threadIdx.x < 3");
}

BOOST_AUTO_TEST_SUITE_END()
