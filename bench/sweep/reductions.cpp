#include <algorithm>

#include "sweep.hpp"

namespace sweep {
namespace {

struct ColumnMaxima : formula::ColumnMaxima {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x + b;
    y = max(room.like(x.shape()), 0, keepdims);
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for (index_t j = 0; j < columns; ++j) y.set(0, j, x(0, j) + b(0, j));
    for_each(rows, columns,
             [&](index_t i, index_t j) { y.set(0, j, std::max(y(0, j), x(i, j) + b(i, j))); });
  }
};

struct MeanSquare : formula::MeanSquare {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x - b;
    y = mean(square(room.like(x.shape())));
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    double total = 0;
    for_each(rows, columns,
             [&](index_t i, index_t j) { total += (x(i, j) - b(i, j)) * (x(i, j) - b(i, j)); });
    y.set(0, 0, static_cast<decltype(x(0, 0))>(total / static_cast<double>(rows * columns)));
  }
};

struct Normalised : formula::Normalised {
  static void steps(auto y, auto x, auto b, auto room) {
    const auto centre = room.like({x.size(0), 1});
    const auto scale = room.other_like(centre.shape());
    centre = mean(x, 1, keepdims);
    scale = rsqrt(var(x, 1, keepdims) + 1);
    y = (x - centre) * scale * b;
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    using Real = decltype(x(0, 0));
    for (index_t i = 0; i < rows; ++i) {
      Real centre = 0;
      for (index_t j = 0; j < columns; ++j) centre += x(i, j);
      centre /= static_cast<Real>(columns);
      Real squares = 0;
      for (index_t j = 0; j < columns; ++j) squares += (x(i, j) - centre) * (x(i, j) - centre);
      const Real scale = 1 / std::sqrt(squares / static_cast<Real>(columns) + 1);
      for (index_t j = 0; j < columns; ++j) y.set(i, j, (x(i, j) - centre) * scale * b(i, j));
    }
  }
};

struct Softmax : formula::Softmax {
  static void steps(auto y, auto x, auto b, auto room) {
    const auto s = room.like(x.shape());
    s = softmax(x + b);
    y = s * (1 - s);
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    using Real = decltype(x(0, 0));
    std::vector<Real> terms(static_cast<std::size_t>(columns));
    Real* const term = terms.data();
    for (index_t i = 0; i < rows; ++i) {
      Real top = x(i, 0) + b(i, 0);
      for (index_t j = 0; j < columns; ++j) top = std::max(top, x(i, j) + b(i, j));
      Real total = 0;
      for (index_t j = 0; j < columns; ++j) total += term[j] = std::exp(x(i, j) + b(i, j) - top);
      for (index_t j = 0; j < columns; ++j) y.set(i, j, term[j] / total * (1 - term[j] / total));
    }
  }
};

struct Nearest : formula::Nearest {
  static void steps(auto y, auto x, auto b, auto room) {
    const auto all = room.like({x.size(0), kCentres});
    all = distances(x, b);
    y = min(all, 1, keepdims);
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    using Real = decltype(x(0, 0));
    for (index_t i = 0; i < rows; ++i) {
      Real least = 0;
      for (index_t k = 0; k < kCentres; ++k) {
        Real total = 0;
        for (index_t j = 0; j < columns; ++j) {
          total += (x(i, j) + b(i, j) - x(k, j)) * (x(i, j) + b(i, j) - x(k, j));
        }
        least = k == 0 ? total : std::min(least, total);
      }
      y.set(i, 0, least);
    }
  }
};

}  // namespace

void run_reductions() {
  run_floating<RowSums>();
  run_type<RowSums, std::int32_t>("int32");
  run_all_types<ColumnMaxima>();
  run_floating<MeanSquare>();
  run_floating<Normalised>();
  run_floating<Softmax>();
  run_floating<Nearest>();
}

}  // namespace sweep
