// Eight launches of one block each, whose counts can be worked out by hand. README.md lists them.
#include "check.hpp"

__global__ void coalesced(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void shifted(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x + 1]; }
__global__ void strided(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x * 8]; }
__global__ void broadcast(const float* in, float* out) { out[threadIdx.x] = in[5]; }
__global__ void wide(const float4* in, float4* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void tally(float* out) { atomicAdd(out + threadIdx.x, 1.0f); }

template <int Pitch>
__global__ void tiled(const float* in, float* out) {
  __shared__ float tile[32][Pitch];
  int x = threadIdx.x % 32, y = threadIdx.x / 32;
  tile[y][x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = tile[x][y];
}

int main() {
  float *in = upload(tabulate<float>(8192, [](int i) { return i; })),
        *out = device_array<float>(1024);
  auto expect = [&](auto f) { EXPECT(download(out, 1024) == tabulate<float>(1024, f)); };
  auto transposed = [](int i) { return i % 32 * 32 + i / 32; };
  coalesced<<<1, 1024>>>(in, out), expect([](int i) { return i; });
  shifted<<<1, 1024>>>(in, out), expect([](int i) { return i + 1; });
  strided<<<1, 1024>>>(in, out), expect([](int i) { return i * 8; });
  broadcast<<<1, 1024>>>(in, out), expect([](int) { return 5; });
  wide<<<1, 256>>>((float4*)in, (float4*)out), expect([](int i) { return i; });
  tally<<<1, 1024>>>(out), expect([](int i) { return i + 1; });
  tiled<32><<<1, 1024>>>(in, out), expect(transposed);
  tiled<33><<<1, 1024>>>(in, out), expect(transposed);
  return pass();
}
