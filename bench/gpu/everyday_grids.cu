// The everyday stencils, maps and reductions in double, each with a thread for each result.
#include "../everyday/formulas.hpp"
#include "naive.hpp"

// NOLINTBEGIN(performance-unnecessary-copy-initialization): a const tensor can still be written
namespace bench {

void jacobi_2d(int n) {
  const Dev<2> in = device_noise(Shape{n, n}), got(in.shape(), 0), want = got;
  const double* a = in.data();
  double* b = want.data();
  const auto cell = [=] __device__(int i, int j) {
    const int k = (i + 1) * n + j + 1;
    b[k] = 0.2 * (a[k] + a[k - 1] + a[k + 1] + a[k + n] + a[k - n]);
  };
  race(
      "jacobi_2d", [&] { formula::jacobi_2d(in, got); }, [&] { threads(n - 2, n - 2, cell); },
      {same(got, want)});
}

void heat_3d(int n) {
  const Dev<3> in = device_noise(Shape{n, n, n}), got(in.shape(), 0), want = got;
  const double* a = in.data();
  double* b = want.data();
  const auto cell = [=] __device__(int row, int j) {
    const int k = ((row / (n - 2) + 1) * n + row % (n - 2) + 1) * n + j + 1;
    b[k] = 0.125 * (a[k + n * n] - 2 * a[k] + a[k - n * n]) +
           0.125 * (a[k + n] - 2 * a[k] + a[k - n]) + 0.125 * (a[k + 1] - 2 * a[k] + a[k - 1]) +
           a[k];
  };
  race(
      "heat_3d", [&] { formula::heat_3d(in, got); },
      [&] { threads((n - 2) * (n - 2), n - 2, cell); }, {same(got, want)});
}

void fdtd_2d(int n) {
  const int m = n + n / 10;
  const Dev<2> x = device_noise(Shape{n, m}), y = device_noise(x.shape()),
               z = device_noise(x.shape()), x2 = x, y2 = y, z2 = z;
  double *ex = x2.data(), *ey = y2.data(), *hz = z2.data();
  const auto down = [=] __device__(int k) {
    ey[k] = k < m ? 1 : ey[k] - 0.5 * (hz[k] - hz[k - m]);
  };
  const auto across = [=] __device__(int i, int j) {
    const int k = i * m + j + 1;
    ex[k] -= 0.5 * (hz[k] - hz[k - 1]);
  };
  const auto curl = [=] __device__(int i, int j) {
    const int k = i * m + j;
    hz[k] -= 0.7 * (ex[k + 1] - ex[k] + ey[k + m] - ey[k]);
  };
  const auto naive = [&] {
    threads(n * m, down);
    threads(n, m - 1, across);
    threads(n - 1, m - 1, curl);
  };
  race("fdtd_2d", [&] { formula::fdtd_2d(x, y, z); }, naive,
       {same(x, x2), same(y, y2), same(z, z2)});
}

void hdiff(int n) {
  const int d = 160, s = (n + 4) * d;
  const Dev<3> field = device_noise(Shape{n + 4, n + 4, d}), weights = device_noise(Shape{n, n, d}),
               room(field.shape(), 0), got(weights.shape(), 0), want = got;
  const double *in = field.data(), *coeff = weights.data();
  double *lap = room.data(), *out = want.data();
  const auto laplace = [=] __device__(int i, int j) {
    const int k = (i + 1) * s + d + j;
    lap[k] = 4 * in[k] - (in[k + s] + in[k - s] + in[k + d] + in[k - d]);
  };
  const auto diffuse = [=] __device__(int i, int j) {
    const auto flux = [&](int from, int to) {
      const double step = lap[to] - lap[from];
      return step * (in[to] - in[from]) > 0 ? 0 : step;
    };
    const int k = (i + 2) * s + 2 * d + j;
    out[i * n * d + j] = in[k] - coeff[i * n * d + j] * (flux(k, k + s) - flux(k - s, k) +
                                                         flux(k, k + d) - flux(k - d, k));
  };
  const auto naive = [&] {
    threads(n + 2, (n + 2) * d, laplace);
    threads(n, n * d, diffuse);
  };
  race("hdiff", [&] { formula::hdiff(field, weights, room, got); }, naive, {same(got, want)});
}

void cavity_step(int n) {
  const Dev<2> u0 = device_noise(Shape{n, n}), v0 = device_noise(u0.shape()),
               p0 = device_noise(u0.shape()), source = device_noise(u0.shape()), p1(u0.shape(), 0),
               u1 = p1, p2 = p1, u2 = p1;
  const double *un = u0.data(), *vn = v0.data(), *pn = p0.data(), *b = source.data();
  double *p = p2.data(), *u = u2.data();
  const formula::Cavity c(n);
  const double h = c.dx * c.dx, flow = c.dt / c.dx, spread = c.dt / h, nu = c.nu;
  const auto pressure = [=] __device__(int i, int j) {
    const int k = (i + 1) * n + j + 1;
    p[k] = ((pn[k + 1] + pn[k - 1]) * h + (pn[k + n] + pn[k - n]) * h) / (4 * h) - h / 4 * b[k];
  };
  const auto sides = [=] __device__(int i) {
    const int k = i * n;
    p[k] = p[k + 1];
    p[k + n - 1] = p[k + n - 2];
  };
  const auto ends = [=] __device__(int j) {
    p[j] = p[n + j];
    p[(n - 1) * n + j] = 0;
  };
  const auto velocity = [=] __device__(int i, int j) {
    const int k = (i + 1) * n + j + 1;
    u[k] = un[k] - un[k] * flow * (un[k] - un[k - 1]) - vn[k] * flow * (un[k] - un[k - n]) -
           flow / 2 * (p[k + 1] - p[k - 1]) +
           nu * (spread * (un[k + 1] - 2 * un[k] + un[k - 1]) +
                 spread * (un[k + n] - 2 * un[k] + un[k - n]));
  };
  const auto naive = [&] {
    threads(n - 2, n - 2, pressure);
    threads(n, sides);
    threads(n, ends);
    threads(n - 2, n - 2, velocity);
  };
  race("cavity_step", [&] { formula::cavity_step(u0, v0, p0, source, p1, u1); }, naive,
       {same(p1, p2), same(u1, u2)});
}

void periodic_laplace(int n) {
  const Dev<2> in = device_noise(Shape{n, n}), got(in.shape(), 0), want = got;
  const double* a = in.data();
  double* b = want.data();
  const auto cell = [=] __device__(int i, int j) {
    b[i * n + j] = a[(i + n - 1) % n * n + j] + a[(i + 1) % n * n + j] +
                   a[i * n + (j + n - 1) % n] + a[i * n + (j + 1) % n] - 4 * a[i * n + j];
  };
  race(
      "periodic_laplace", [&] { formula::periodic_laplace(in, got); }, [&] { threads(n, n, cell); },
      {same(got, want)});
}

void black_scholes(int n) {
  const Dev<1> prices = device_noise(Shape{n}, 10, 50), strikes = device_noise(Shape{n}, 10, 50),
               times = device_noise(Shape{n}, 1, 2), calls(Shape{n}, 0), puts = calls,
               calls2 = calls, puts2 = calls;
  const double *s = prices.data(), *k = strikes.data(), *t = times.data();
  double *call = calls2.data(), *put = puts2.data();
  const auto option = [=] __device__(int i) {
    using formula::rate, formula::vol, formula::root_half;
    const double spread = vol * std::sqrt(t[i]), strike = k[i] * std::exp(-rate * t[i]);
    const double d = (std::log(s[i] / k[i]) + (rate + vol * vol / 2) * t[i]) / spread;
    call[i] = s[i] * (0.5 + 0.5 * std::erf(d * root_half)) -
              strike * (0.5 + 0.5 * std::erf((d - spread) * root_half));
    put[i] = call[i] - s[i] + strike;
  };
  race(
      "black_scholes", [&] { formula::black_scholes(prices, strikes, times, calls, puts); },
      [&] { threads(n, option); }, {same(calls, calls2), same(puts, puts2)});
}

void arc_distance(int n) {
  const Dev<2> angles = device_noise(Shape{4, n});
  const Dev<1> got(Shape{n}, 0), want = got;
  const double *t1 = angles[0].data(), *p1 = t1 + n, *t2 = p1 + n, *p2 = t2 + n;
  double* y = want.data();
  const auto arc = [=] __device__(int i) {
    const double a = std::sin((t2[i] - t1[i]) / 2), b = std::sin((p2[i] - p1[i]) / 2);
    const double h = a * a + std::cos(t1[i]) * std::cos(t2[i]) * (b * b);
    y[i] = 2 * std::atan2(std::sqrt(h), std::sqrt(1 - h));
  };
  race(
      "arc_distance",
      [&] { formula::arc_distance(angles[0], angles[1], angles[2], angles[3], got); },
      [&] { threads(n, arc); }, {same(got, want)});
}

void mandelbrot(int n) {
  const Dev<1> xs = device_noise(Shape{n}, -1.75, 0.25);
  const Dev<2> ys = device_noise(Shape{n, 1}, -1, 1), re1(Shape{n, n}, 0), im1 = re1, re2 = re1,
               im2 = re1;
  const Dev<2, i64> count1(Shape{n, n}, 0), count2 = count1;
  const double *x = xs.data(), *y = ys.data();
  double *re = re2.data(), *im = im2.data();
  i64* count = count2.data();
  const auto clear = [=] __device__(int k) { re[k] = im[k] = 0; };
  const auto naive = [&] {
    threads(n * n, clear);
    for (int step = 0; step < 6; ++step) {
      threads(n, n, [=] __device__(int i, int j) {
        const int k = i * n + j;
        const double a = re[k], b = im[k];
        if (a * a + b * b >= 4) return;
        count[k] = step;
        re[k] = a * a - b * b + x[j];
        im[k] = 2 * a * b + y[i];
      });
    }
  };
  race("mandelbrot", [&] { formula::mandelbrot(xs, ys, re1, im1, count1); }, naive,
       {same(count1, count2, 0), same(re1, re2), same(im1, im2)});
}

void go_fast(int n) {
  const Dev<2> in = device_noise(Shape{n, n}), got(in.shape(), 0), want = got;
  const Dev<1> total(Shape{1}, 0);
  const double* a = in.data();
  double *trace = total.data(), *y = want.data();
  const auto diagonal = [=] __device__(int i) { atomicAdd(trace, std::tanh(a[i * n + i])); };
  const auto add = [=] __device__(int k) { y[k] = a[k] + *trace; };
  const auto naive = [&] {
    check(cudaMemsetAsync(trace, 0, sizeof *trace));
    threads(n, diagonal);
    threads(n * n, add);
  };
  race("go_fast", [&] { formula::go_fast(in, got); }, naive, {same(got, want)});
}

void vectors(int n) {
  const Dev<1> first = device_noise(Shape{n}), second = device_noise(Shape{n}), got(Shape{n}, 0),
               want = got, norm(Shape{1}, 0), norm2 = norm;
  const double *a = first.data(), *b = second.data();
  double *y = want.data(), *total = norm2.data();
  const auto add = [=] __device__(int i) { atomicAdd(total, (a[i] - b[i]) * (a[i] - b[i])); };
  const auto root = [=] __device__(int /*only*/) { *total = std::sqrt(*total); };
  const auto naive = [&] {
    check(cudaMemsetAsync(total, 0, sizeof *total));
    threads(n, add);
    threads(1, root);
  };
  race("residual_norm", [&] { norm = formula::residual_norm(first, second); }, naive,
       {same(norm, norm2)});
  const auto polynomial = [=] __device__(int i) { y[i] = 3 * std::pow(a[i], 2) + a[i]; };
  race(
      "pow_polynomial", [&] { formula::pow_polynomial(first, got); },
      [&] { threads(n, polynomial); }, {same(got, want)});
}

void covariance(int n) {
  const int m = 16;
  const Dev<2> in = device_noise(Shape{n, m}), got(Shape{m, m}, 0), want = got;
  const Dev<1> means(Shape{m}, 0);
  const double* x = in.data();
  double *centre = means.data(), *y = want.data();
  const auto average = [=] __device__(int j) {
    double total = 0;
    for (int k = 0; k < n; ++k) total += x[k * m + j];
    centre[j] = total / n;
  };
  const auto entry = [=] __device__(int e) {
    const int i = e / m, j = e % m;
    double total = 0;
    for (int k = 0; k < n; ++k) total += (x[k * m + i] - centre[i]) * (x[k * m + j] - centre[j]);
    y[e] = total / (n - 1);
  };
  const auto naive = [&] {
    threads(m, average);
    threads(m * m, entry);
  };
  race("covariance", [&] { formula::covariance(in, got); }, naive, {same(got, want)});
}

std::vector<Group> grid_groups() {
  return {{"jacobi_2d", jacobi_2d, 1000, 5600},
          {"heat_3d", heat_3d, 100, 320},
          {"fdtd_2d", fdtd_2d, 1000, 4000},
          {"hdiff", hdiff, 80, 320},
          {"cavity_step", cavity_step, 1001, 3201},
          {"periodic_laplace", periodic_laplace, 1000, 5600},
          {"black_scholes", black_scholes, 250000, 10000000},
          {"arc_distance", arc_distance, 250000, 10000000},
          {"mandelbrot", mandelbrot, 500, 4200},
          {"go_fast", go_fast, 1000, 5600},
          {"vectors", vectors, 1000000, 32000000},
          {"covariance", covariance, 16000, 800000}};
}

}  // namespace bench
// NOLINTEND(performance-unnecessary-copy-initialization)
