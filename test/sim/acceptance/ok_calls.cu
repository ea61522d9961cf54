// Real calls: recursion, function pointers, structs by value, local arrays, and generic pointers to
// every space.
#include "check.hpp"

struct Params {
  char tag;
  double scale;
  int table[5];
};
struct Pair {
  double value;
  short count;
};

__constant__ int primes[4] = {2, 3, 5, 7};
__constant__ int from_host[4];
__device__ int counter = 40;
__device__ int storage[8] = {9, 8, 7, 6};  // the rest is zero
__device__ int* into_storage = storage + 2;

__host__ __device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int negate(int x) { return -x; }
__device__ int (*operations[2])(int) = {twice, negate};
__device__ __noinline__ Pair weigh(Params p, int k) {
  return {p.scale * p.table[k % 5], short(p.tag - k)};
}
__device__ __noinline__ int sum_of_four(const int* p) { return p[0] + p[1] + p[2] + p[3]; }

__device__ __noinline__ int from_other_side(int v) {
  __shared__ int slots[64];
  slots[threadIdx.x] = v;
  __syncthreads();
  return slots[63 - threadIdx.x];
}

__global__ void calls(const __grid_constant__ Params params, int* out) {
  __shared__ int on_chip[4];
  int t = threadIdx.x, local[12], *mine = out + 6 * t;
  for (int k = 0; k < 12; ++k) local[k] = t * k;
  if (t < 4) on_chip[t] = 100;
  mine[0] = from_other_side(fibonacci(t % 11));
  mine[1] = operations[t % 2](t);
  Pair p = weigh(params, t);
  mine[2] = int(p.value) + p.count;
  const int* places[] = {local + t % 8, on_chip, into_storage, primes,
                         params.table};  // one load, five spaces
  mine[3] = sum_of_four(places[t % 5]);
  mine[4] = local[scramble(t) % 12];
  mine[5] = from_host[t % 4];
  if (t == 5)
    printf("thread %d of %s says %.2f and %lld\n", t, "calls", params.scale, 1ll << 40),
        counter += 2;
}

int main() {
  const int sent[4] = {11, 12, 13, 14};
  OK(cudaMemcpyToSymbol(from_host, sent, sizeof sent));
  int* out = device_array<int>(6 * 64);
  calls<<<1, 64>>>(Params{20, 1.5, {2, 4, 6, 8, 10}}, out);
  auto got = download(out, 6 * 64);
  for (int t = 0; t < 64; ++t) {
    int sums[] = {t * (4 * (t % 8) + 6), 400, 13, 17, 20};
    int want[] = {fibonacci((63 - t) % 11),  t % 2 ? -t : 2 * t,
                  3 * (t % 5 + 1) + 20 - t,  sums[t % 5],
                  t * int(scramble(t) % 12), 11 + t % 4};
    for (int k = 0; k < 6; ++k) EXPECT(got[6 * t + k] == want[k]);
  }
  int after = 0;
  OK(cudaMemcpyFromSymbol(&after, counter, sizeof after));
  EXPECT(after == 42);
  return pass();
}
