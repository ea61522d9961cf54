// The maths library in float and double, directed rounding, saturating conversions, NaN and
// infinity.
#include <climits>
#include <cmath>
#include <limits>

#include "check.hpp"

constexpr int results = 14;

template <class T>
__host__ __device__ void library(T x, T* out) {
  using namespace std;
  T all[results] = {exp(x), log(x), log1p(x), expm1(x), sqrt(x),  tanh(x),  erf(x),
                    sin(x), cos(x), floor(x), ceil(x),  round(x), T(3) / x, pow(fabs(x), T(1.5))};
  for (int k = 0; k < results; ++k) out[k] = all[k];
}

template <class T>
__global__ void apply(const T* in, T* out, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) library(in[i], out + results * i);
}

template <class T>
void check_library() {
  using Limits = std::numeric_limits<T>;
  auto in = tabulate<T>(
      3000, [](size_t i) { return std::ldexp(int(scramble(i)) / 2147483648.0, int(i % 40) - 15); });
  in.insert(in.end(), {0, 0.5, -2.5, 1, -1, -100, T(1e30), Limits::infinity(), -Limits::infinity(),
                       Limits::quiet_NaN(), Limits::denorm_min()});
  T* out = device_array<T>(in.size() * results);
  apply<<<1, 96>>>(upload(in), out, in.size());
  auto got = download(out, in.size() * results);
  for (size_t i = 0; i < in.size(); ++i) {
    T want[results];
    library(in[i], want);
    for (int k = 0; k < results; ++k) {
      T g = got[results * i + k], w = want[k],
        slack = 6 * (Limits::epsilon() * std::fabs(w) + Limits::denorm_min());
      EXPECT(std::isfinite(w) ? std::fabs(g - w) <= slack : std::isnan(w) ? std::isnan(g) : g == w);
    }
  }
}

__global__ void corners(const float* in, float* f, int* i) {
  float one = in[0], tiny = in[1], nan = in[2], huge = in[3], half = one / 2;
  float reals[] = {__fadd_ru(one, tiny),
                   __fadd_rd(one, -tiny),
                   __fmaf_rz(one, one, -tiny),
                   __fadd_rn(one, tiny),
                   fmaxf(nan, one),
                   fminf(one, nan),
                   __saturatef(huge),
                   __saturatef(nan),
                   __int2float_rz(int(one) + 0x1FFFFFE),
                   copysignf(half, -one),
                   rintf(half + 2),
                   __double2float_ru(double(one) + tiny),
                   __expf(one),
                   __logf(one + 1),
                   rsqrtf(one + 3),
                   __fdividef(one, one + 2)};
  int whole[] = {__float2int_rz(huge),
                 __float2int_rz(-huge),
                 __float2int_rn(nan),
                 int(__float2uint_rz(-one)),
                 __float2int_rn(half + 1),
                 __float2int_rn(half + 2),
                 __float2int_rd(-half),
                 nan < one,
                 !(nan >= one),
                 nan != nan};
  for (int k = 0; k < 16; ++k) f[k] = reals[k];
  for (int k = 0; k < 10; ++k) i[k] = whole[k];
}

int main() {
  check_library<float>();
  check_library<double>();
  float* f = device_array<float>(16);
  int* i = device_array<int>(10);
  corners<<<1, 1>>>(upload(std::vector<float>{1, 0x1p-40f, NAN, 1e20f}), f, i);
  const float above = 1 + 0x1p-23f, below = 1 - 0x1p-24f;
  EXPECT(download(f, 12) ==
         std::vector<float>{above, below, below, 1, 1, 1, 1, 0, 0x1FFFFFE, -0.5f, 2, above});
  EXPECT(download(i, 10) == std::vector<int>{INT_MAX, INT_MIN, 0, 0, 2, 2, -1, 0, 1, 1});
  auto rough = download(f + 12, 4);
  float want[] = {2.7182818f, 0.6931472f, 0.5f, 0.3333333f};
  for (int k = 0; k < 4; ++k) EXPECT(std::fabs(rough[k] - want[k]) < 2e-6f);
  return pass();
}
