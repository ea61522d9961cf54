// Static and dynamic shared memory together, the opt-in above 48 KB, and three-dimensional
// launches.
#include "check.hpp"

__global__ void reverse_and_add(const float* in, float* out, int n) {
  extern __shared__ float4 storage[];
  __shared__ char small[3];  // an odd size: the dynamic part must still be aligned
  float* all = (float*)storage;
  if (threadIdx.x < 3) small[threadIdx.x] = threadIdx.x;  // neighbouring bytes are not a race
  for (int i = threadIdx.x; i < n / 4; i += blockDim.x) storage[i] = ((const float4*)in)[i];
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = all[n - 1 - i] + small[i % 3];
}

__global__ void transpose(const int* in, int* out, int rows, int columns) {
  __shared__ int tile[32][33];
  int x = blockIdx.x * 32, y = blockIdx.y * 32, base = blockIdx.z * rows * columns;
  int first = threadIdx.z * blockDim.y + threadIdx.y, step = blockDim.y * blockDim.z,
      t = threadIdx.x;
  for (int k = first; k < 32; k += step)
    if (y + k < rows && x + t < columns) tile[k][t] = in[base + (y + k) * columns + x + t];
  __syncthreads();
  for (int k = first; k < 32; k += step)
    if (x + k < columns && y + t < rows) out[base + (x + k) * rows + y + t] = tile[t][k];
}

// __syncwarp() orders the lanes that it names, so this is not a race either.
__global__ void rotate_in_half_warps(int* out) {
  __shared__ int slots[64];
  int t = threadIdx.x, v = t;
  unsigned mask = t & 16 ? 0xFFFF0000 : 0xFFFF;
  for (int round = 0; round <= t / 16; ++round) {
    slots[t] = v;
    __syncwarp(mask);
    v = slots[(t & ~15) | ((t + 1) & 15)];
    __syncwarp(mask);
  }
  out[t] = v;
}

int main() {
  for (int n : {1000, 15000}) {
    if (n * 4 > 48 << 10)
      OK(cudaFuncSetAttribute(reverse_and_add, cudaFuncAttributeMaxDynamicSharedMemorySize, n * 4));
    float* out = device_array<float>(n);
    reverse_and_add<<<1, 256, n * 4>>>(upload(tabulate<float>(n, [](int i) { return i; })), out, n);
    EXPECT(download(out, n) == tabulate<float>(n, [&](int i) { return n - 1 - i + i % 3; }));
  }

  const int rows = 45, columns = 70, plane = rows * columns;
  int* out = device_array<int>(2 * plane);
  transpose<<<dim3(3, 2, 2), dim3(32, 4, 2)>>>(
      upload(tabulate<int>(2 * plane, [](int i) { return i; })), out, rows, columns);
  EXPECT(download(out, 2 * plane) == tabulate<int>(2 * plane, [&](int i) {
           return i / plane * plane + i % rows * columns + i % plane / rows;
         }));

  rotate_in_half_warps<<<1, 64>>>(out);
  EXPECT(download(out, 64) ==
         tabulate<int>(64, [](int t) { return (t & ~15) | ((t + t / 16 + 1) & 15); }));
  return pass();
}
