// The everyday jobs as gnomon's formulas, for either device. Each is the one that a NumPy user
// would write first; "_alt" is the same job, rearranged by hand. Results come last.
#pragma once

#include <cstdint>
#include <tuple>

#include <gnomon/array.hpp>

namespace formula {

using namespace gnomon;

/// NumPy's `1:-1`, `:-2` and `2:`.
inline constexpr Slice mid{1, -1}, low{0, -2}, high{2};

// ---- Stencils ----

void jacobi_2d(const auto& a, const auto& b) {
  b.at(mid, mid) =
      0.2 * (a.at(mid, mid) + a.at(mid, low) + a.at(mid, high) + a.at(high, mid) + a.at(low, mid));
}

void heat_3d(const auto& a, const auto& b) {
  const auto c = a.at(mid, mid, mid);
  b.at(mid, mid, mid) = 0.125 * (a.at(high, mid, mid) - 2 * c + a.at(low, mid, mid)) +
                        0.125 * (a.at(mid, high, mid) - 2 * c + a.at(mid, low, mid)) +
                        0.125 * (a.at(mid, mid, high) - 2 * c + a.at(mid, mid, low)) + c;
}

void fdtd_2d(const auto& ex, const auto& ey, const auto& hz) {
  ey[0] = 1;
  ey.at({1}) -= 0.5 * (hz.at({1}) - hz.at({0, -1}));
  ex.at({}, {1}) -= 0.5 * (hz.at({}, {1}) - hz.at({}, {0, -1}));
  hz.at({0, -1}, {0, -1}) -= 0.7 * (ex.at({0, -1}, {1}) - ex.at({0, -1}, {0, -1}) +
                                    ey.at({1}, {0, -1}) - ey.at({0, -1}, {0, -1}));
}

void hdiff(const auto& in, const auto& coeff, const auto& lap, const auto& out) {
  lap.at(mid, mid) = 4 * in.at(mid, mid) -
                     (in.at(high, mid) + in.at(low, mid) + in.at(mid, high) + in.at(mid, low));
  const auto limited = [](const auto& step, const auto& slope) {
    return where(step * slope > 0, 0, step);
  };
  const auto down =
      limited(diff(lap.at(mid, {2, -2}), {.axis = 0}), diff(in.at(mid, {2, -2}), {.axis = 0}));
  const auto across =
      limited(diff(lap.at({2, -2}, mid), {.axis = 1}), diff(in.at({2, -2}, mid), {.axis = 1}));
  out = in.at({2, -2}, {2, -2}) -
        coeff * (diff(down, {.axis = 0}) + across.at({}, {1}) - across.at({}, {0, -1}));
}

struct Cavity {
  explicit Cavity(index_t n) : dx(2.0 / static_cast<double>(n - 1)), dt(0.1 * dx * dx) {}

  double dx, dt, nu = 0.1;
};

/// One pressure sweep with its borders, and one update of u.
void cavity_step(const auto& un, const auto& vn, const auto& pn, const auto& b, const auto& p,
                 const auto& u) {
  const index_t n = p.size(0);
  const auto [dx, dt, nu] = Cavity(n);
  const double h = dx * dx;
  p.at(mid, mid) =
      ((pn.at(mid, high) + pn.at(mid, low)) * h + (pn.at(high, mid) + pn.at(low, mid)) * h) /
          (4 * h) -
      h / 4 * b.at(mid, mid);
  p.at({}, -1) = p.at({}, -2);
  p[0] = p[1];
  p.at({}, 0) = p.at({}, 1);
  p[-1] = 0;
  const auto c = un.at(mid, mid);
  u.at(mid, mid) = c - c * (dt / dx) * (c - un.at(mid, low)) -
                   vn.at(mid, mid) * (dt / dx) * (c - un.at(low, mid)) -
                   dt / (2 * dx) * (p.at(mid, high) - p.at(mid, low)) +
                   nu * (dt / h * (un.at(mid, high) - 2 * c + un.at(mid, low)) +
                         dt / h * (un.at(high, mid) - 2 * c + un.at(low, mid)));
}

void periodic_laplace(const auto& a, const auto& b) {
  b = roll(a, 1, 0) + roll(a, -1, 0) + roll(a, 1, 1) + roll(a, -1, 1) - 4 * a;
}

// ---- Maps and reductions ----

inline constexpr double rate = 0.1, vol = 0.2, root_half = 0.7071067811865476;

void black_scholes(const auto& s, const auto& k, const auto& t, const auto& call, const auto& put) {
  const auto spread = vol * sqrt(t);
  const auto strike = k * exp(-rate * t);
  const auto d = (log(s / k) + (rate + vol * vol / 2) * t) / spread;
  const auto price =
      s * (0.5 + 0.5 * erf(d * root_half)) - strike * (0.5 + 0.5 * erf((d - spread) * root_half));
  tie(call, put) = std::tuple(price, price - s + strike);
}

void arc_distance(const auto& t1, const auto& p1, const auto& t2, const auto& p2, const auto& y) {
  const auto h = square(sin((t2 - t1) / 2)) + cos(t1) * cos(t2) * square(sin((p2 - p1) / 2));
  y = 2 * atan2(sqrt(h), sqrt(1 - h));
}

/// Six masked sweeps, as in NumPy.
void mandelbrot(const auto& x, const auto& y, const auto& re, const auto& im, const auto& count) {
  re = 0;
  im = 0;
  for (std::int64_t step = 0; step < 6; ++step) {
    const auto inside = re * re + im * im < 4;
    tie(count, re, im) =
        std::tuple(where(inside, step, count), where(inside, re * re - im * im + x, re),
                   where(inside, 2 * re * im + y, im));
  }
}

void go_fast(const auto& a, const auto& y) { y = a + sum(tanh(diagonal(a))); }

auto residual_norm(const auto& a, const auto& b) { return sqrt(sum(square(a - b))); }

/// `x**2`, ported word for word.
void pow_polynomial(const auto& x, const auto& y) { y = 3 * pow(x, 2) + x; }

/// Without BLAS.
template <class X>
void covariance(const X& x, const X& y) {
  const TensorContainer<typename X::device_type, 1, double> centre = mean(x, 0);
  y = sum(expand_dims(x - centre, 2) * expand_dims(x - centre, 1), 0) / (x.size(0) - 1);
}

// ---- Points, as N x 3 ----

void nbody(const auto& p, const auto& mass, const auto& acc) {
  const auto d = expand_dims(p, 0) - expand_dims(p, 1);
  const auto r2 = sum(square(d), 2, keepdims) + 0.01;
  acc = sum(d * (expand_dims(mass, 1) / (r2 * sqrt(r2))), 1);
}

template <class P>
void nbody_alt(const P& p, const auto& mass, const P& acc) {
  const P q = p.transpose();
  const auto along = [&](index_t axis) { return q[axis] - expand_dims(q[axis], 1); };
  const auto r2 = square(along(0)) + square(along(1)) + square(along(2)) + 0.01;
  const auto w = mass / (r2 * sqrt(r2));
  const auto out = acc.transpose();
  tie(out[0], out[1], out[2]) =
      std::tuple(sum(along(0) * w, 1), sum(along(1) * w, 1), sum(along(2) * w, 1));
}

void points_translate(const auto& p, const auto& shift, const auto& y) { y = p * 2 + shift; }

void points_normalise(const auto& p, const auto& y) { y = p * rsqrt(sum(square(p), 1, keepdims)); }

void points_rotate(const auto& p, const auto& m, const auto& y) {
  y = sum(expand_dims(p, 1) * m, 2);
}

void points_cross(const auto& p, const auto& q, const auto& y) {
  const auto a = p.transpose(), b = q.transpose(), c = y.transpose();
  tie(c[0], c[1], c[2]) =
      std::tuple(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]);
}

void points_max(const auto& p, const auto& box) { box = max(p, 0); }

void pairwise(const auto& a, const auto& b, const auto& y) {
  y = sqrt(sum(square(expand_dims(a, 1) - b), 2));
}

// ---- Images of bytes, as H x W x 3 ----

void rgb_to_gray(const auto& a, const auto& weights, const auto& gray) {
  gray = cast<std::uint8_t>(sum(a * weights, 2));
}

/// `weights` are on the host.
void rgb_to_gray_alt(const auto& a, const auto& weights, const auto& gray) {
  const auto planes = a.transpose({2, 0, 1});
  gray =
      cast<std::uint8_t>(planes[0] * weights[0] + planes[1] * weights[1] + planes[2] * weights[2]);
}

void hwc_to_chw(const auto& a, const auto& centre, const auto& scale, const auto& chw) {
  chw = transpose((a - centre) * scale, {2, 0, 1});
}

void rgb_to_bgr(const auto& a, const auto& y) { y = flip(a, 2); }

void u8_absdiff(const auto& a, const auto& b, const auto& y) { y = maximum(a, b) - minimum(a, b); }

void u8_histogram(const auto& a, const auto& bins) {
  bins = 0;
  take(bins, a.reshape({-1})) += 1;
}

// ---- Integers ----

void i64_compute(const auto& a, const auto& b, const auto& y) {
  y = clip(a, 2, 10) * 4 + b * 3 + 9;
}

void i32_div_mod(const auto& k, const auto& z) { z = k / 60 % 24; }

auto i32_count(const auto& k) { return sum(k > 500000000); }

/// One step of Floyd and Warshall, whose right side reads a row and a column of its destination.
void floyd_step(index_t k, const auto& d) { d = minimum(d, d.at({}, k, newaxis) + d[k]); }

// ---- Signals ----

void fir(const auto& x, const auto& h, const auto& y) {
  y = sum(sliding_window_view(x, h.size()).at({0, y.size()}) * h, 1);
}

void complex_product(const auto& x, const auto& w, const auto& z) { z = complex_multiply(x, w); }

void complex_power(const auto& x, const auto& y) { y = sum(square(x.reshape({-1, 2})), 1); }

void decimate_2(const auto& x, const auto& y) { y = 0.5 * (x.at({0, {}, 2}) + x.at({1, {}, 2})); }

void sine(const auto& x, const auto& y) { y = sin(3 * x.at({0, y.size()})); }

}  // namespace formula
