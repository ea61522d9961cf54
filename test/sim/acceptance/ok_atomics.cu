// Atomics on global and shared memory, and the "last block finishes" pattern.
#include <cuda_fp16.h>

#include <algorithm>

#include "check.hpp"

struct Totals {
  unsigned long long wide;
  double real64, product;
  float real32;
  __half2 pair;
  int low, high;
  unsigned bits, wrapped;
};

__global__ void global_atomics(Totals* t, int* tickets, int* next) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&t->wide, 1ull << 33);
  atomicAdd(&t->real64, 0.5);
  atomicAdd(&t->real32, 0.25f);
  atomicAdd(&t->pair, __floats2half2_rn(1, -2));
  atomicMin(&t->low, 10 - i);
  atomicMax(&t->high, i - 2000);
  atomicOr(&t->bits, 1u << i % 20);
  atomicInc(&t->wrapped, 6);
  tickets[i] = atomicAdd(next, 1);
  if (i >= 40) return;
  auto* word = (unsigned long long*)&t->product;
  unsigned long long guess, seen = 0;
  do {
    guess = seen;
    seen = atomicCAS(word, guess, __double_as_longlong(2 * __longlong_as_double(guess)));
  } while (seen != guess);
}

__global__ void histogram(int n, int* partial, unsigned* finished, int* out) {
  __shared__ int bins[16];
  __shared__ bool last;
  if (threadIdx.x < 16) bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&bins[scramble(i) % 16], 1);
  __syncthreads();
  if (threadIdx.x < 16) partial[16 * blockIdx.x + threadIdx.x] = bins[threadIdx.x];
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) last = atomicAdd(finished, 1) == gridDim.x - 1;
  __syncthreads();
  if (!last || threadIdx.x >= 16) return;
  __threadfence();
  int sum = 0;
  for (int b = 0; b < gridDim.x; ++b) sum += ((volatile int*)partial)[16 * b + threadIdx.x];
  out[threadIdx.x] = sum;
}

int main() {
  Totals* totals =
      upload(std::vector<Totals>{{0, 0, 1, 0, __floats2half2_rn(0, 0), 0, -5000, 0, 0}});
  int* tickets = device_array<int>(1000);
  global_atomics<<<10, 100>>>(totals, tickets, upload(std::vector<int>{0}));
  Totals t = download(totals, 1)[0];
  EXPECT(t.wide == 1000ull << 33 && t.real64 == 500 && t.real32 == 250 && t.product == 0x1p40);
  EXPECT(float(t.pair.x) == 1000 && float(t.pair.y) == -2000);
  EXPECT(t.low == -989 && t.high == -1001 && t.bits == 0xFFFFF && t.wrapped == 1000 % 7);
  auto order = download(tickets, 1000);
  std::sort(order.begin(), order.end());
  EXPECT(order == tabulate<int>(1000, [](int i) { return i; }));

  int* out = device_array<int>(16);
  histogram<<<7, 128>>>(10000, device_array<int>(7 * 16), upload(std::vector<unsigned>{0}), out);
  std::vector<int> want(16);
  for (int i = 0; i < 10000; ++i) ++want[scramble(i) % 16];
  EXPECT(download(out, 16) == want);
  return pass();
}
