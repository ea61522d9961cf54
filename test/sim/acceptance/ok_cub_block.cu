// CUB's warp and block primitives, with full and partial tiles and a block that is not whole warps.
#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "check.hpp"

template <int Threads, cub::BlockReduceAlgorithm Algorithm, class T>
__global__ void block_sum(const T* in, T* out, int valid) {
  using Reduce = cub::BlockReduce<T, Threads, Algorithm>;
  __shared__ typename Reduce::TempStorage temp;
  T total = Reduce(temp).Sum(in[blockIdx.x * Threads + threadIdx.x], valid);
  if (threadIdx.x == 0) out[blockIdx.x] = total;
}

template <int Threads, cub::BlockReduceAlgorithm Algorithm, class T>
void check_block_sum(int valid) {
  auto in = tabulate<T>(3 * Threads, [](size_t i) { return scramble(i) % 100; });
  T* out = device_array<T>(3);
  block_sum<Threads, Algorithm><<<3, Threads>>>(upload(in), out, valid);
  auto got = download(out, 3);
  for (int b = 0; b < 3; ++b) {
    T want = 0;
    for (int i = 0; i < valid; ++i) want += in[b * Threads + i];
    EXPECT(got[b] == want);
  }
}

template <cub::BlockScanAlgorithm Algorithm>
__global__ void block_scan(const int* in, int* out, int valid) {
  using Load = cub::BlockLoad<int, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<int, 128, Algorithm>;
  using Store = cub::BlockStore<int, 128, 4, cub::BLOCK_STORE_TRANSPOSE>;
  __shared__ union {
    Load::TempStorage load;
    typename Scan::TempStorage scan;
    Store::TempStorage store;
  } temp;
  int items[4];
  Load(temp.load).Load(in, items, valid, 0);
  __syncthreads();
  Scan(temp.scan).ExclusiveSum(items, items);
  __syncthreads();
  Store(temp.store).Store(out, items, valid);
}

template <cub::BlockScanAlgorithm Algorithm>
void check_block_scan(int valid) {
  auto in = tabulate<int>(valid, [](size_t i) { return scramble(i) % 100; });
  int* out = device_array<int>(valid);
  block_scan<Algorithm><<<1, 128>>>(upload(in), out, valid);
  auto got = download(out, valid);
  for (int i = 0, sum = 0; i < valid; sum += in[i++]) EXPECT(got[i] == sum);
}

// A width that is not a power of two goes through shared memory and __syncwarp() with a partial
// mask.
template <int Width>
__global__ void warp_sum(int* out) {
  using Reduce = cub::WarpReduce<int, Width>;
  __shared__ typename Reduce::TempStorage temp[32];
  int group = threadIdx.x / Width, total = Reduce(temp[group]).Sum(int(threadIdx.x));
  if (threadIdx.x % Width == 0) out[group] = total;
}

int main() {
  for (int valid : {256, 200, 1})
    check_block_sum<256, cub::BLOCK_REDUCE_WARP_REDUCTIONS, float>(valid);
  for (int valid : {100, 33})
    check_block_sum<100, cub::BLOCK_REDUCE_WARP_REDUCTIONS, double>(valid);
  for (int valid : {1024, 999})
    check_block_sum<1024, cub::BLOCK_REDUCE_WARP_REDUCTIONS, int>(valid);
  for (int valid : {192, 77}) check_block_sum<192, cub::BLOCK_REDUCE_RAKING, long long>(valid);
  for (int valid : {512, 301}) check_block_scan<cub::BLOCK_SCAN_RAKING>(valid);
  for (int valid : {512, 301}) check_block_scan<cub::BLOCK_SCAN_WARP_SCANS>(valid);

  int* out = device_array<int>(8);
  warp_sum<8><<<1, 64>>>(out);
  auto got = download(out, 8);
  for (int g = 0; g < 8; ++g) EXPECT(got[g] == 64 * g + 28);
  warp_sum<7><<<1, 7>>>(out);
  EXPECT(download(out, 1)[0] == 21);
  return pass();
}
