// Divergent loops, warp collectives, early exits, counting barriers, and a lock taken by lanes of
// one warp.
#include "check.hpp"

constexpr unsigned everyone = 0xFFFFFFFF;

__host__ __device__ int collatz(unsigned n) {
  int steps = 0;
  for (; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}

__global__ void loop_then_shuffle(int* out) {
  int v = collatz(threadIdx.x + 1);
  for (int d = 16; d; d /= 2) v += __shfl_xor_sync(everyone, v, d);
  out[threadIdx.x] = v;
}

// Lanes drop out of the loop one by one, and those left keep exchanging.
__global__ void shuffle_in_loop(int* out) {
  int lane = threadIdx.x, sum = 0;
  for (unsigned mask = everyone, round = 0;; ++round) {
    mask = __ballot_sync(mask, lane >= round);
    if (lane < round) break;
    sum += __shfl_sync(mask, lane * 10, round);
  }
  out[lane] = sum;
}

// The two halves meet from different instructions, which is allowed from sm_70 on.
__global__ void meet_from_two_branches(int* out, const int* zero) {
  int lane = threadIdx.x, v;
  if (lane < 16)
    v = __shfl_sync(everyone, lane + zero[0], 31 - lane) * 2;
  else
    v = __shfl_sync(everyone, lane * 3, 31 - lane) + zero[1];
  out[lane] = v;
}

__global__ void collectives(unsigned* out) {
  unsigned lane = threadIdx.x, *mine = out + 8 * lane;
  mine[0] = __shfl_up_sync(everyone, lane, 3, 8);
  mine[1] = __shfl_down_sync(everyone, double(lane), 5, 16);
  mine[2] = __ballot_sync(everyone, lane % 3 == 0);
  mine[3] = __all_sync(everyone, lane < 31) + 2 * __any_sync(everyone, lane == 31) +
            4 * __uni_sync(everyone, lane < 40);
  mine[4] = __match_any_sync(everyone, lane / 4);
  mine[5] = __shfl_sync(everyone, lane, 1, 4);
#if __CUDA_ARCH__ >= 800
  mine[6] = __reduce_add_sync(lane < 8 ? 0xFFu : ~0xFFu, lane);
  mine[7] = -__reduce_min_sync(everyone, 5 - int(lane));
#else
  mine[6] = lane < 8 ? 28 : 468;
  mine[7] = 26;
#endif
}

// Threads that have exited count as having arrived.
__global__ void exit_before_barrier(int* out, int n) {
  __shared__ int slots[128];
  if (threadIdx.x >= n) return;
  slots[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = slots[n - 1 - threadIdx.x];
}

__global__ void counting_barriers(int* out) {
  int t = threadIdx.x, odd = __syncthreads_count(t % 2), all = __syncthreads_and(t < 99),
      any = __syncthreads_or(t == 99);
  out[t] = odd * 100 + (all != 0) * 10 + (any != 0);
}

// Hangs unless a spinning lane lets the other lanes of its warp run.
__global__ void locked_increment(int* lock, volatile int* total) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *total = *total + 1;
  __threadfence();
  atomicExch(lock, 0);
}

int main() {
  int *out = device_array<int>(256), *zero = upload(std::vector<int>{0, 0});
  loop_then_shuffle<<<1, 64>>>(out);
  int sums[2] = {};
  for (int t = 0; t < 64; ++t) sums[t / 32] += collatz(t + 1);
  EXPECT(download(out, 64) == tabulate<int>(64, [&](int t) { return sums[t / 32]; }));

  shuffle_in_loop<<<1, 32>>>(out);
  EXPECT(download(out, 32) == tabulate<int>(32, [](int l) { return 5 * l * (l + 1); }));

  meet_from_two_branches<<<1, 32>>>(out, zero);
  EXPECT(download(out, 32) == tabulate<int>(32, [](int l) { return (31 - l) * (l < 16 ? 6 : 1); }));

  collectives<<<1, 32>>>((unsigned*)out);
  auto got = download((unsigned*)out, 256);
  for (unsigned l = 0; l < 32; ++l) {
    unsigned want[] = {l % 8 < 3 ? l : l - 3, l % 16 > 10 ? l : l + 5, 0x49249249,         6,
                       0xFu << l / 4 * 4,     l / 4 * 4 + 1,           l < 8 ? 28u : 468u, 26};
    for (int k = 0; k < 8; ++k) EXPECT(got[8 * l + k] == want[k]);
  }

  exit_before_barrier<<<1, 128>>>(out, 45);
  EXPECT(download(out, 45) == tabulate<int>(45, [](int t) { return 44 - t; }));

  counting_barriers<<<1, 100>>>(out);
  EXPECT(download(out, 100) == std::vector<int>(100, 5001));

  locked_increment<<<2, 40>>>(zero, zero + 1);
  EXPECT(download(zero, 2) == std::vector<int>{0, 80});
  return pass();
}
