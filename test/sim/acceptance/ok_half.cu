// half and bfloat16, scalar and paired, bit for bit against the host forms of the same functions.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstring>

#include "check.hpp"

constexpr int results = 16, n = 65536;

__host__ __device__ void narrow(float x, __half* out) {
  out[0] = __float2half_rn(x), out[1] = __float2half_rz(x), out[2] = __float2half_rd(x),
  out[3] = __float2half_ru(x);
}
__host__ __device__ void narrow(float x, __nv_bfloat16* out) {
  out[0] = __float2bfloat16_rn(x), out[1] = __float2bfloat16_rz(x);
  out[2] = __float2bfloat16_rd(x), out[3] = __float2bfloat16_ru(x);
}
__host__ __device__ __half2 narrow_pair(float x, float y, __half) {
  return __floats2half2_rn(x, y);
}
__host__ __device__ __nv_bfloat162 narrow_pair(float x, float y, __nv_bfloat16) {
  return __floats2bfloat162_rn(x, y);
}

template <class H>
__host__ __device__ void compute(H a, H b, H* out) {
  narrow(float(a) * 1.0371f, out);
  out[4] = __hadd_rn(a, b);
  out[5] = __hmul_rn(a, b);
  out[6] = __hmax(a, b);
  out[7] = H(float(a < b) + 2 * float(a != b) + 4 * float(__hisnan(a)));
  auto p = narrow_pair(float(a) * 0.77f, float(b) * 3.1f, a), q = p;
  q.x = b, q.y = a;
  auto difference = __hsub2_rn(p, q), product = __hmul2_rn(p, __hneg2(q)), less = __hlt2(p, q);
  out[8] = p.x, out[9] = p.y, out[10] = difference.x, out[11] = difference.y;
  out[12] = product.x, out[13] = product.y, out[14] = less.x, out[15] = less.y;
}

template <class H>
__global__ void all_values(const H* in, H* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  compute(in[i], in[scramble(i) % n], out + results * i);
}

template <class H>
void check_all_values() {
  std::vector<H> in(n);
  for (int i = 0; i < n; ++i) std::memcpy((void*)&in[i], &i, 2);
  H* out = device_array<H>(n * results);
  all_values<<<n / 256, 256>>>(upload(in), out);
  auto got = download(out, n * results);
  for (int i = 0; i < n; ++i) {
    H want[results];
    compute(in[i], in[scramble(i) % n], want);
    for (int k = 0; k < results; ++k) {
      H g = got[results * i + k];
      EXPECT(!std::memcmp(&g, &want[k], 2) || (std::isnan(float(g)) && std::isnan(float(want[k]))));
    }
  }
}

// (1 + 2^-10)^2 - (1 + 2^-9) is 2^-20 if the product is not rounded first, and 0 if it is.
__global__ void fused(const float* in, float* out) {
  __half2 a = __float2half2_rn(in[0]), c = __float2half2_rn(in[1]);
  out[0] = __high2float(__hfma2(a, a, c));
  out[1] = __low2float(h2exp(__float2half2_rn(in[2])));
  out[2] = __half2float(__hdiv(__float2half(in[2]), __int2half_rn(4)));
}

int main() {
  check_all_values<__half>();
  check_all_values<__nv_bfloat16>();
  float* out = device_array<float>(3);
  fused<<<1, 1>>>(upload(std::vector<float>{1 + 0x1p-10f, -1 - 0x1p-9f, 1}), out);
  EXPECT(download(out, 3) == std::vector<float>{0x1p-20f, 2.71875f, 0.25f});
  return pass();
}
