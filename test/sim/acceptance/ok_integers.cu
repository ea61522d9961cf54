// Vector loads and stores, narrow signed types, 64-bit division, carries, and the bit instructions.
#include <cstdint>

#include "check.hpp"

using u64 = unsigned long long;
constexpr int results = 16, n = 4096;

__host__ __device__ void compute(u64 a, u64 b, u64* out) {
  long long sa = a, sb = b;
  int ia = a, ib = b;
  unsigned ua = a, ub = b;
  out[0] = a / (b >> 40 | 1) + a % (b | 1);
  out[1] = u64(sa / (sb >> 33 | 2)) + u64(sa % 1000003);
  out[2] = u64(ia / (ib >> 20 | 2)) + u64(ia % 7) + ua / 10;
  out[3] = u64(sa >> (b & 63)) ^ u64(ia >> (b & 31)) ^ a << (b & 63) ^ ua >> (b & 31);
  out[4] = (long long)ia * ib;
  out[5] = u64(int8_t(a)) * u64(int16_t(b)) + uint8_t(a >> 11) + u64(int16_t(int16_t(a) / 3));
  out[6] = u64(ia < ib ? ia : ib) + (ua > ub ? ua : ub) + u64(sa < sb ? sb : sa) +
           (ia >> 1 < 0 ? -(ia >> 1) : ia >> 1);
  unsigned __int128 wide = ((unsigned __int128)a << 64 | b) + ((unsigned __int128)b << 64 | a) * 3;
  out[7] = u64(wide >> 64) ^ u64(wide);
#ifdef __CUDA_ARCH__
  out[8] = __umul64hi(a, b);
  out[9] = __mul64hi(sa, sb);
  out[10] = __mulhi(ia, ib);
  out[11] = __popcll(a) + 100 * __clz(ua >> (b & 31)) + 10000 * __ffs(ub);
  out[12] = __brev(ua);
  out[13] = __byte_perm(ua, ub, 0x7104);
  out[14] = __funnelshift_l(ua, ub, ua);
#else
  out[8] = (unsigned __int128)a * b >> 64;
  out[9] = (__int128)sa * sb >> 64;
  out[10] = (long long)ia * ib >> 32;
  out[11] = __builtin_popcountll(a) + 100 * (ua >> (b & 31) ? __builtin_clz(ua >> (b & 31)) : 32) +
            10000 * __builtin_ffs(ub);
  out[12] = 0;
  for (int k = 0; k < 32; ++k) out[12] |= (ua >> k & 1) << (31 - k);
  out[13] = (ub & 0xFF0000FF) | (ua & 0xFFFF) << 8;
  out[14] = (u64(ub) << 32 | ua) << (ua & 31) >> 32;
#endif
  out[15] =
      (a >> 13 & 0x7FF) + u64((long long)(a << 7) >> 50) + ((ua & ub) | (~ua & unsigned(a >> 32)));
}

__global__ void arithmetic(const ulonglong2* in, u64* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  ulonglong2 v = in[i];
  compute(v.x, v.y, out + results * i);
}

__global__ void vectors(const char4* c, const short2* s,
                        [[maybe_unused]] const float4* __restrict__ f,
                        [[maybe_unused]] float4* f_out, int2* i_out, bool* flags) {
  int i = threadIdx.x;
  char4 a = c[i];
  short2 b = s[i];
#ifdef __CUDA_ARCH__  // clang's headers, which the linter reads, lack __stcs
  float4 v = __ldg(f + i);
  __stcs(f_out + i, make_float4(v.w, v.z, v.y, v.x));
#endif
  i_out[i] = make_int2(a.x + a.y + a.z + a.w, b.x - b.y);
  flags[i] = a.x < 0;
}

int main() {
  auto in = tabulate<u64>(
      2 * n, [](size_t i) { return i < 8 ? i / 2 - 1 : u64(scramble(i)) << 32 | scramble(~i); });
  u64* out = device_array<u64>(n * results);
  arithmetic<<<n / 128, 128>>>((ulonglong2*)upload(in), out);
  auto got = download(out, n * results);
  for (int i = 0; i < n; ++i) {
    u64 want[results];
    compute(in[2 * i], in[2 * i + 1], want);
    for (int k = 0; k < results; ++k) EXPECT(got[results * i + k] == want[k]);
  }

  auto c = tabulate<int8_t>(200, scramble);
  auto s = tabulate<int16_t>(100, scramble);
  float *f = upload(tabulate<float>(200, [](int i) { return i; })),
        *f_out = device_array<float>(200);
  int* i_out = device_array<int>(100);
  uint8_t* flags = device_array<uint8_t>(50);
  vectors<<<1, 50>>>((char4*)upload(c), (short2*)upload(s), (float4*)f, (float4*)f_out,
                     (int2*)i_out, (bool*)flags);
  EXPECT(download(f_out, 200) == tabulate<float>(200, [](int i) { return i ^ 3; }));
  EXPECT(download(flags, 50) == tabulate<uint8_t>(50, [&](int i) { return c[4 * i] < 0; }));
  EXPECT(download(i_out, 100) == tabulate<int>(100, [&](int k) {
           return k % 2 ? s[k - 1] - s[k] : c[2 * k] + c[2 * k + 1] + c[2 * k + 2] + c[2 * k + 3];
         }));
  return pass();
}
