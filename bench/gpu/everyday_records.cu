// The everyday jobs on points, pixels, integers and signals, each with a thread for each record.
#include "../everyday/formulas.hpp"
#include "naive.hpp"

// NOLINTBEGIN(performance-unnecessary-copy-initialization): a const tensor can still be written
namespace bench {

void nbody(int n) {
  const Dev<2> places = device_noise(Shape{n, 3}), got(places.shape(), 0), want = got;
  const Dev<1> masses = device_noise(Shape{n});
  const double *p = places.data(), *mass = masses.data();
  double* acc = want.data();
  const auto body = [=] __device__(int i) {
    const int own = 3 * i;
    double ax = 0, ay = 0, az = 0;
    for (int j = 0, k = 0; j < n; ++j, k += 3) {
      const double x = p[k] - p[own], y = p[k + 1] - p[own + 1], z = p[k + 2] - p[own + 2];
      const double r2 = x * x + y * y + z * z + 0.01, w = mass[j] / (r2 * std::sqrt(r2));
      ax += x * w, ay += y * w, az += z * w;
    }
    acc[own] = ax, acc[own + 1] = ay, acc[own + 2] = az;
  };
  const auto naive = [&] { threads(n, body); };
  race("nbody", [&] { formula::nbody(places, masses, got); }, naive, {same(got, want, 1e-9)});
  got = 0;
  race("nbody_alt", [&] { formula::nbody_alt(places, masses, got); }, naive,
       {same(got, want, 1e-9)});
}

void points(int n) {
  const Dev<2, float> first = device_noise<float>(Shape{n, 3}, 0.1, 1),
                      second = device_noise<float>(first.shape()),
                      matrix = device_noise<float>(Shape{3, 3}), got(first.shape(), 0), want = got;
  const Dev<1, float> shift = device_noise<float>(Shape{3}), box(Shape{3}, 0), box2 = box;
  const float *p = first.data(), *q = second.data(), *m = matrix.data(), *t = shift.data();
  float* y = want.data();
  const auto move = [=] __device__(int i) {
    for (int c = 0; c < 3; ++c) y[3 * i + c] = p[3 * i + c] * 2 + t[c];
  };
  race(
      "points_translate", [&] { formula::points_translate(first, shift, got); },
      [&] { threads(n, move); }, {same(got, want, 1e-6)});
  const auto unit = [=] __device__(int i) {
    const int k = 3 * i;
    const float scale = rsqrtf(p[k] * p[k] + p[k + 1] * p[k + 1] + p[k + 2] * p[k + 2]);
    for (int c = 0; c < 3; ++c) y[k + c] = p[k + c] * scale;
  };
  race(
      "points_normalise", [&] { formula::points_normalise(first, got); }, [&] { threads(n, unit); },
      {same(got, want, 1e-6)});
  const auto turn = [=] __device__(int i) {
    const int k = 3 * i;
    for (int c = 0, row = 0; c < 3; ++c, row += 3) {
      y[k + c] = m[row] * p[k] + m[row + 1] * p[k + 1] + m[row + 2] * p[k + 2];
    }
  };
  race(
      "points_rotate", [&] { formula::points_rotate(first, matrix, got); },
      [&] { threads(n, turn); }, {same(got, want, 1e-6)});
  const auto cross = [=] __device__(int i) {
    const int k = 3 * i;
    y[k] = p[k + 1] * q[k + 2] - p[k + 2] * q[k + 1];
    y[k + 1] = p[k + 2] * q[k] - p[k] * q[k + 2];
    y[k + 2] = p[k] * q[k + 1] - p[k + 1] * q[k];
  };
  race(
      "points_cross", [&] { formula::points_cross(first, second, got); },
      [&] { threads(n, cross); }, {same(got, want, 1e-6)});
  // Positive floats are in the order of their bits.
  int* top = reinterpret_cast<int*>(box2.data());
  const auto widen = [=] __device__(int i) {
    for (int c = 0; c < 3; ++c) atomicMax(top + c, __float_as_int(p[3 * i + c]));
  };
  race(
      "points_max", [&] { formula::points_max(first, box); }, [&] { threads(n, widen); },
      {same(box, box2, 0)});
}

void pairwise(int n) {
  for (const int d : {3, 64}) {
    const int rows = d == 3 ? n : n / 3;
    const Dev<2, float> first = device_noise<float>(Shape{rows, d}),
                        second = device_noise<float>(first.shape()), got(Shape{rows, rows}, 0),
                        want = got;
    const float *a = first.data(), *b = second.data();
    float* y = want.data();
    const auto distance = [=] __device__(int i, int j) {
      float total = 0;
      for (int c = 0; c < d; ++c) {
        const float gap = a[i * d + c] - b[j * d + c];
        total += gap * gap;
      }
      y[i * rows + j] = std::sqrt(total);
    };
    race(
        "pairwise_" + std::to_string(d), [&] { formula::pairwise(first, second, got); },
        [&] { threads(rows, rows, distance); }, {same(got, want, 1e-5)});
  }
}

void images(int side) {
  const int n = side * side;
  const Dev<3, u8> first = device_noise<u8>(Shape{side, side, 3}, 0, 256),
                   second = device_noise<u8>(first.shape(), 0, 256), mix(first.shape(), 0),
                   mix2 = mix;
  const Dev<2, u8> gray(Shape{side, side}, 0), gray2 = gray;
  const Dev<3, float> chw(Shape{3, side, side}, 0), chw2 = chw;
  // These weights make every sum exact, so both sides cut to the same byte.
  const Arr<1, float> on_host(Shape{3});
  on_host[0] = 77 / 256.0F, on_host[1] = 150 / 256.0F, on_host[2] = 29 / 256.0F;
  const Dev<1, float> weights = to_gpu(on_host), centres = device_noise<float>(Shape{3}, 100, 130),
                      scales = device_noise<float>(Shape{3}, 0.01, 0.02);
  const u8 *a = first.data(), *b = second.data();
  const float *w = weights.data(), *centre = centres.data(), *scale = scales.data();
  u8 *y = mix2.data(), *light = gray2.data();
  float* planes = chw2.data();
  const auto to_gray = [=] __device__(int i) {
    float total = 0;
    for (int c = 0; c < 3; ++c) total += static_cast<float>(a[3 * i + c]) * w[c];
    light[i] = static_cast<u8>(total);
  };
  race(
      "rgb_to_gray", [&] { formula::rgb_to_gray(first, weights, gray); },
      [&] { threads(n, to_gray); }, {same(gray, gray2, 0)});
  gray = 0;
  race(
      "rgb_to_gray_alt", [&] { formula::rgb_to_gray_alt(first, on_host, gray); },
      [&] { threads(n, to_gray); }, {same(gray, gray2, 0)});
  const auto to_chw = [=] __device__(int i) {
    for (int c = 0; c < 3; ++c) {
      planes[c * n + i] = (static_cast<float>(a[3 * i + c]) - centre[c]) * scale[c];
    }
  };
  race(
      "hwc_to_chw", [&] { formula::hwc_to_chw(first, centres, scales, chw); },
      [&] { threads(n, to_chw); }, {same(chw, chw2, 1e-6)});
  const auto swap_ends = [=] __device__(int i) {
    for (int c = 0; c < 3; ++c) y[3 * i + c] = a[3 * i + 2 - c];
  };
  race(
      "rgb_to_bgr", [&] { formula::rgb_to_bgr(first, mix); }, [&] { threads(n, swap_ends); },
      {same(mix, mix2, 0)});
  const auto difference = [=] __device__(int i) { y[i] = static_cast<u8>(::abs(a[i] - b[i])); };
  race(
      "u8_absdiff", [&] { formula::u8_absdiff(first, second, mix); },
      [&] { threads(3 * n, difference); }, {same(mix, mix2, 0)});
  const Dev<1, i32> counts(Shape{256}, 0), counts2 = counts;
  i32* bins = counts2.data();
  const auto count = [=] __device__(int i) { atomicAdd(bins + a[i], 1); };
  const auto histogram = [&] {
    check(cudaMemsetAsync(bins, 0, 256 * sizeof *bins));
    threads(3 * n, count);
  };
  race("u8_histogram", [&] { formula::u8_histogram(first, counts); }, histogram,
       {same(counts, counts2, 0)});
}

void integers(int n) {
  const Dev<1, i64> first = device_noise<i64>(Shape{n}, 0, 1000),
                    second = device_noise<i64>(Shape{n}, 0, 1000), got(Shape{n}, 0), want = got,
                    found(Shape{1}, 0), found2 = found;
  const i64 *a = first.data(), *b = second.data();
  i64* y = want.data();
  const auto compute = [=] __device__(int i) {
    y[i] = ::min(::max(a[i], i64{2}), i64{10}) * 4 + b[i] * 3 + 9;
  };
  race(
      "i64_compute", [&] { formula::i64_compute(first, second, got); },
      [&] { threads(n, compute); }, {same(got, want, 0)});
  const Dev<1, i32> times = device_noise<i32>(Shape{2 * n}, 0, 1e9), hours(times.shape(), 0),
                    hours2 = hours;
  const i32* k = times.data();
  i32* z = hours2.data();
  const auto digits = [=] __device__(int i) { z[i] = k[i] / 60 % 24; };
  race(
      "i32_div_mod", [&] { formula::i32_div_mod(times, hours); }, [&] { threads(2 * n, digits); },
      {same(hours, hours2, 0)});
  auto* total = reinterpret_cast<unsigned long long*>(found2.data());
  const auto count = [=] __device__(int i) {
    if (k[i] > 500000000) atomicAdd(total, 1);
  };
  const auto naive = [&] {
    check(cudaMemsetAsync(total, 0, sizeof *total));
    threads(2 * n, count);
  };
  race("i32_count", [&] { found = formula::i32_count(times); }, naive, {same(found, found2, 0)});
}

void floyd_step(int n) {
  const Dev<2, i32> got = device_noise<i32>(Shape{n, n}, 1, 1000), want = got;
  const int k = n / 2;
  i32* d = want.data();
  const auto relax = [=] __device__(int i, int j) {
    d[i * n + j] = ::min(d[i * n + j], d[i * n + k] + d[k * n + j]);
  };
  race(
      "floyd_step", [&] { formula::floyd_step(k, got); }, [&] { threads(n, n, relax); },
      {same(got, want, 0)});
}

void signals(int n) {
  const Dev<1, float> first = device_noise<float>(Shape{2 * n}, -1, 1),
                      second = device_noise<float>(first.shape(), -1, 1),
                      filter = device_noise<float>(Shape{16}), got(Shape{n}, 0), want = got,
                      pairs(first.shape(), 0), pairs2 = pairs;
  const float *x = first.data(), *w = second.data(), *h = filter.data();
  float *y = want.data(), *z = pairs2.data();
  const auto taps = static_cast<int>(filter.size());
  const auto fir = [=] __device__(int i) {
    float total = 0;
    for (int k = 0; k < taps; ++k) total += x[i + k] * h[k];
    y[i] = total;
  };
  race(
      "fir_16", [&] { formula::fir(first, filter, got); }, [&] { threads(n, fir); },
      {same(got, want, 1e-5)});
  const auto mixer = [=] __device__(int i) {
    const int k = 2 * i;
    z[k] = x[k] * w[k] - x[k + 1] * w[k + 1];
    z[k + 1] = x[k] * w[k + 1] + x[k + 1] * w[k];
  };
  race(
      "complex_multiply", [&] { formula::complex_product(first, second, pairs); },
      [&] { threads(n, mixer); }, {same(pairs, pairs2, 1e-6)});
  const auto power = [=] __device__(int i) {
    const int k = 2 * i;
    y[i] = x[k] * x[k] + x[k + 1] * x[k + 1];
  };
  race(
      "complex_power", [&] { formula::complex_power(first, got); }, [&] { threads(n, power); },
      {same(got, want, 1e-6)});
  const auto halve = [=] __device__(int i) {
    const int k = 2 * i;
    y[i] = 0.5F * (x[k] + x[k + 1]);
  };
  race(
      "decimate_2", [&] { formula::decimate_2(first, got); }, [&] { threads(n, halve); },
      {same(got, want, 1e-6)});
  const auto tone = [=] __device__(int i) { y[i] = std::sin(3 * x[i]); };
  race(
      "sine", [&] { formula::sine(first, got); }, [&] { threads(n, tone); },
      {same(got, want, 1e-6)});
}

std::vector<Group> record_groups() {
  return {{"nbody", nbody, 1000, 8000},
          {"points", points, 500000, 20000000},
          {"pairwise", pairwise, 1000, 6000},
          {"images", images, 800, 8400},
          {"integers", integers, 500000, 26000000},
          {"floyd_step", floyd_step, 1000, 8000},
          {"signals", signals, 500000, 26000000}};
}

}  // namespace bench
// NOLINTEND(performance-unnecessary-copy-initialization)
