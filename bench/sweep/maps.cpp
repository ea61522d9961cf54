#include <algorithm>

#include "sweep.hpp"

namespace sweep {
namespace {

struct Scaled : formula::Scaled {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = 3 * x;
    y = room.like(x.shape()) + b;
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns, [&](index_t i, index_t j) { y.set(i, j, 3 * x(i, j) + b(i, j)); });
  }
};

struct Selected : formula::Selected {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x - b;
    y = where(x > b, room.like(x.shape()), b);
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns, [&](index_t i, index_t j) {
      y.set(i, j, x(i, j) > b(i, j) ? x(i, j) - b(i, j) : b(i, j));
    });
  }
};

struct Divided : formula::Divided {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x / 3;
    room.other_like(x.shape()) = x / b;
    y = room.like(x.shape()) + room.other_like(x.shape());
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns,
             [&](index_t i, index_t j) { y.set(i, j, x(i, j) / 3 + x(i, j) / b(i, j)); });
  }
};

struct Exponential : formula::Exponential {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(b.shape()) = exp(b);
    y = x * room.like(b.shape());
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns,
             [&](index_t i, index_t j) { y.set(i, j, x(i, j) * std::exp(b(i, j))); });
  }
};

struct Powers : formula::Powers {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = pow(x, b);
    y = pow(x, 2) + room.like(x.shape());
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns, [&](index_t i, index_t j) {
      y.set(i, j, x(i, j) * x(i, j) + std::pow(x(i, j), b(i, j)));
    });
  }
};

struct Repeated : formula::Repeated {
  static void steps(auto y, auto x, auto b, auto room) {
    const auto e = room.like(x.shape());
    e = tanh(x + b);
    y = e * e + e;
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns, [&](index_t i, index_t j) {
      const auto e = std::tanh(x(i, j) + b(i, j));
      y.set(i, j, e * e + e);
    });
  }
};

struct Triangle : formula::Triangle {
  static void steps(auto y, auto x, auto b, auto room) {
    const Matrix<bool> mask(reinterpret_cast<bool*>(room.first), x.shape());
    mask = is_below(x.shape());
    y = where(mask, x, b);
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns, [&](index_t i, index_t j) { y.set(i, j, j <= i ? x(i, j) : b(i, j)); });
  }
};

}  // namespace

void run_maps() {
  run_all_types<Scaled>();
  run_all_types<Selected>();
  run_all_types<Divided>();
  run_floating<Exponential>();
  run_floating<Powers>();
  run_floating<Repeated>();
  run_floating<Triangle>();
}

}  // namespace sweep
