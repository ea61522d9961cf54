// The everyday jobs as gnomon's formulas, for either device. Each is the one that a NumPy user
// would write first; "_alt" is the same job, rearranged by hand. Results come last.
#pragma once

#include <cmath>
#include <cstdint>
#include <tuple>

#include <gnomon/gnomon.hpp>

namespace formula {

using namespace gnomon;

/// The interior of a grid, shifted.
template <class A>
auto at(const A& a, index_t i = 0, index_t j = 0, index_t k = 0) {
  if constexpr (A::rank == 2) {
    return a.slice({{1 + i, a.size(0) - 1 + i}, {1 + j, a.size(1) - 1 + j}});
  } else {
    return a.slice(
        {{1 + i, a.size(0) - 1 + i}, {1 + j, a.size(1) - 1 + j}, {1 + k, a.size(2) - 1 + k}});
  }
}

// ---- Stencils ----

void jacobi_2d(const auto& a, const auto& b) {
  at(b) = 0.2 * (at(a) + at(a, 0, -1) + at(a, 0, 1) + at(a, 1, 0) + at(a, -1, 0));
}

void heat_3d(const auto& a, const auto& b) {
  const auto c = at(a);
  at(b) = 0.125 * (at(a, 1, 0, 0) - 2 * c + at(a, -1, 0, 0)) +
          0.125 * (at(a, 0, 1, 0) - 2 * c + at(a, 0, -1, 0)) +
          0.125 * (at(a, 0, 0, 1) - 2 * c + at(a, 0, 0, -1)) + c;
}

void fdtd_2d(const auto& ex, const auto& ey, const auto& hz) {
  const index_t n = ex.size(0), m = ex.size(1);
  const auto corner = [&](const auto& a, index_t i, index_t j) {
    return a.slice({{i, n - 1 + i}, {j, m - 1 + j}});
  };
  ey[0] = 1;
  ey.slice(0, 1, n) -= 0.5 * (hz.slice(0, 1, n) - hz.slice(0, 0, -1));
  ex.slice(1, 1, m) -= 0.5 * (hz.slice(1, 1, m) - hz.slice(1, 0, -1));
  corner(hz, 0, 0) -=
      0.7 * (corner(ex, 0, 1) - corner(ex, 0, 0) + corner(ey, 1, 0) - corner(ey, 0, 0));
}

void hdiff(const auto& in, const auto& coeff, const auto& lap, const auto& out) {
  const index_t n = out.size(0);
  const auto wide = [&](const auto& a, index_t i, index_t j) {
    return a.slice(0, 1 + i, n + 3 + i).slice(1, 1 + j, n + 3 + j);
  };
  const auto core = [&](const auto& a, index_t i, index_t j) {
    return a.slice(0, 2 + i, n + 2 + i).slice(1, 2 + j, n + 2 + j);
  };
  const auto flux = [&](index_t i, index_t j, index_t di, index_t dj) {
    const auto step = core(lap, i + di, j + dj) - core(lap, i, j);
    return where(step * (core(in, i + di, j + dj) - core(in, i, j)) > 0, 0, step);
  };
  wide(lap, 0, 0) =
      4 * wide(in, 0, 0) - (wide(in, 1, 0) + wide(in, -1, 0) + wide(in, 0, 1) + wide(in, 0, -1));
  out = core(in, 0, 0) -
        coeff * (flux(0, 0, 1, 0) - flux(-1, 0, 1, 0) + flux(0, 0, 0, 1) - flux(0, -1, 0, 1));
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
  at(p) = ((at(pn, 0, 1) + at(pn, 0, -1)) * h + (at(pn, 1, 0) + at(pn, -1, 0)) * h) / (4 * h) -
          h / 4 * at(b);
  p.slice(1, n - 1, n) = p.slice(1, n - 2, n - 1);
  p[0] = p[1];
  p.slice(1, 0, 1) = p.slice(1, 1, 2);
  p[n - 1] = 0;
  const auto c = at(un);
  at(u) = c - c * (dt / dx) * (c - at(un, 0, -1)) - at(vn) * (dt / dx) * (c - at(un, -1, 0)) -
          dt / (2 * dx) * (at(p, 0, 1) - at(p, 0, -1)) +
          nu * (dt / h * (at(un, 0, 1) - 2 * c + at(un, 0, -1)) +
                dt / h * (at(un, 1, 0) - 2 * c + at(un, -1, 0)));
}

/// With no `roll`, the shifts are slices of a wrapped pad.
void periodic_laplace(const auto& a, const auto& b) {
  const index_t n = a.size(0);
  const auto wrapped = pad(a, {{1, 1}, {1, 1}}, {.mode = PadMode::wrap});
  const auto shifted = [&](index_t i, index_t j) {
    return slice(wrapped, {{1 + i, n + 1 + i}, {1 + j, n + 1 + j}});
  };
  b = shifted(-1, 0) + shifted(1, 0) + shifted(0, -1) + shifted(0, 1) - 4 * a;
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

struct Atan2 {
  GNOMON_XINLINE double operator()(double a, double b) const { return std::atan2(a, b); }
};

void arc_distance(const auto& t1, const auto& p1, const auto& t2, const auto& p2, const auto& y) {
  const auto h = square(sin((t2 - t1) / 2)) + cos(t1) * cos(t2) * square(sin((p2 - p1) / 2));
  y = 2 * elementwise(Atan2{}, sqrt(h), sqrt(1 - h));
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

void go_fast(const auto& a, const auto& y) {
  y = a + sum(tanh(a.reshape(Shape{-1}).slice(0, 0, a.size(), a.size(0) + 1)));
}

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
  take(bins, a.reshape(Shape{-1})) += 1;
}

// ---- Integers ----

void i64_compute(const auto& a, const auto& b, const auto& y) {
  y = clip(a, 2, 10) * 4 + b * 3 + 9;
}

void i32_div_mod(const auto& k, const auto& z) { z = k / 60 % 24; }

auto i32_count(const auto& k) { return sum(k > 500000000); }

/// One step of Floyd and Warshall, whose right side reads a row and a column of its destination.
void floyd_step(index_t k, const auto& d) { d = minimum(d, d.slice(1, k, k + 1) + d[k]); }

// ---- Signals ----

template <class X>
void fir(const X& x, const X& h, const X& y) {
  const Tensor<typename X::device_type, 2, const float> windows(x.data(), Shape{y.size(), h.size()},
                                                                {1, 1});
  y = sum(windows * h, 1);
}

void complex_product(const auto& x, const auto& w, const auto& z) { z = complex_multiply(x, w); }

void complex_power(const auto& x, const auto& y) { y = sum(square(x.reshape(Shape{-1, 2})), 1); }

void decimate_2(const auto& x, const auto& y) {
  y = 0.5 * (x.slice(0, 0, x.size(), 2) + x.slice(0, 1, x.size(), 2));
}

void sine(const auto& x, const auto& y) { y = sin(3 * x.slice(0, 0, y.size())); }

}  // namespace formula
