#include <algorithm>

#include "sweep.hpp"

namespace sweep {
namespace {

struct TakenRows : formula::TakenRows {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = take(x, picks_for(x, 0));
    y = room.like(x.shape()) * b;
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    const std::int32_t* const index = picks;
    for_each(rows, columns, [&](index_t i, index_t j) { y.set(i, j, x(index[i], j) * b(i, j)); });
  }
};

struct TakenColumns : formula::TakenColumns {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x + b;
    y = take(room.like(x.shape()), picks_for(x, 1), {.axis = 1});
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    const std::int32_t* const index = picks;
    for_each(rows, columns,
             [&](index_t i, index_t j) { y.set(i, j, x(i, index[j]) + b(i, index[j])); });
  }
};

struct Padded : formula::Padded {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x + b;
    room.other_like(y.shape()) = framed(room.like(x.shape()));
    y = 2 * room.other_like(y.shape());
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for (index_t row = 0; row < rows + 2; ++row) {
      const index_t i = std::clamp<index_t>(row - 1, 0, rows - 1);
      y.set(row, 0, 2 * (x(i, 0) + b(i, 0)));
      for (index_t j = 0; j < columns; ++j) y.set(row, j + 1, 2 * (x(i, j) + b(i, j)));
      y.set(row, columns + 1, 2 * (x(i, columns - 1) + b(i, columns - 1)));
    }
  }
};

struct Joined : formula::Joined {
  static void steps(auto y, auto x, auto b, auto /*room*/) {
    y.slice(1, 0, x.size(1)) = x;
    y.slice(1, x.size(1), y.size(1)) = x + b;
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for (index_t i = 0; i < rows; ++i) {
      for (index_t j = 0; j < columns; ++j) y.set(i, j, x(i, j));
      for (index_t j = 0; j < columns; ++j) y.set(i, columns + j, x(i, j) + b(i, j));
    }
  }
};

struct Flattened : formula::Flattened {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x + b;
    y = 2 * room.like(y.shape());
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns,
             [&](index_t i, index_t j) { y.set(0, i * columns + j, 2 * (x(i, j) + b(i, j))); });
  }
};

struct Pooled : formula::Pooled {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x + b;
    as_batch(room.other_like(y.shape())) = pooled(room.like(x.shape()));
    y = room.other_like(y.shape()) + 1;
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    const auto down = [&](index_t i, index_t j) {
      return std::max(x(2 * i, j) + b(2 * i, j), x(2 * i + 1, j) + b(2 * i + 1, j));
    };
    if (columns == 1)
      return for_each(rows / 2, 1, [&](index_t i, index_t j) { y.set(i, j, down(i, j) + 1); });
    for_each(rows / 2, columns / 2, [&](index_t i, index_t j) {
      y.set(i, j, std::max(down(i, 2 * j), down(i, 2 * j + 1)) + 1);
    });
  }
};

template <class F>
void run_three_sizes() {
  run_type<F, float>("float");
  run_type<F, double>("double");
  run_type<F, std::uint8_t>("uint8");
}

}  // namespace

void run_gathers() {
  run_three_sizes<TakenRows>();
  run_three_sizes<TakenColumns>();
  run_three_sizes<Padded>();
  run_three_sizes<Joined>();
  run_three_sizes<Flattened>();
  run_floating<Pooled>();
}

}  // namespace sweep
