// The functions of <gnomon/array.hpp> that move or join elements, each of `x + b`.
#include <gnomon/array.hpp>

#include "sweep.hpp"

namespace sweep {
namespace {

struct Rolled : formula::Formula {
  static constexpr const char* name = "roll(x + b, 1, 1)";
  static auto of(auto sum) { return roll(sum, 1, 1); }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for (index_t i = 0; i < rows; ++i) {
      y.set(i, 0, x(i, columns - 1) + b(i, columns - 1));
      for (index_t j = 0; j + 1 < columns; ++j) y.set(i, j + 1, x(i, j) + b(i, j));
    }
  }
};

struct Tiled : formula::Formula {
  static constexpr const char* name = "tile(x + b, 2)";
  static Shape<2> result_of(index_t rows, index_t columns) { return {rows, 2 * columns}; }
  static auto of(auto sum) { return tile(sum, 2); }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns, [&](index_t i, index_t j) {
      y.set(i, j, x(i, j) + b(i, j));
      y.set(i, columns + j, x(i, j) + b(i, j));
    });
  }
};

struct EachTwice : formula::Formula {
  static constexpr const char* name = "repeat(x + b, 2, 1)";
  static Shape<2> result_of(index_t rows, index_t columns) { return {rows, 2 * columns}; }
  static auto of(auto sum) { return repeat(sum, 2, 1); }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns, [&](index_t i, index_t j) {
      y.set(i, 2 * j, x(i, j) + b(i, j));
      y.set(i, 2 * j + 1, x(i, j) + b(i, j));
    });
  }
};

struct Stacked : formula::Formula {
  static constexpr const char* name = "stack(x, x + b, 2)";
  static Shape<2> result_of(index_t rows, index_t columns) { return {rows, 2 * columns}; }
  static auto in_pairs(auto y) { return y.reshape(Shape{y.size(0), -1, 2}); }
  static void fused(auto y, auto x, auto b) { in_pairs(y) = stack(x, x + b, 2); }
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x + b;
    in_pairs(y) = stack(x, room.like(x.shape()), 2);
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns, [&](index_t i, index_t j) {
      y.set(i, 2 * j, x(i, j));
      y.set(i, 2 * j + 1, x(i, j) + b(i, j));
    });
  }
};

struct Lower : formula::Formula {
  static constexpr const char* name = "tril(x + b)";
  static auto of(auto sum) { return tril(sum); }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns,
             [&](index_t i, index_t j) { y.set(i, j, j <= i ? x(i, j) + b(i, j) : 0); });
  }
};

struct Differences : formula::Formula {
  static constexpr const char* name = "diff(x + b, axis 0)";
  static Shape<2> result_of(index_t rows, index_t columns) { return {rows - 1, columns}; }
  static auto of(auto sum) { return diff(sum, {.axis = 0}); }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows - 1, columns, [&](index_t i, index_t j) {
      y.set(i, j, x(i + 1, j) + b(i + 1, j) - (x(i, j) + b(i, j)));
    });
  }
};

/// The factors are 1 or -1, so that a long row neither vanishes nor overflows.
struct RunningProducts : formula::Formula {
  static constexpr const char* name = "cumulative_prod(copysign(1, x + b - 1))";
  static auto of(auto sum) { return cumulative_prod(copysign(1, sum - 1)); }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for (index_t i = 0; i < rows; ++i) {
      decltype(x(0, 0)) product = 1;
      for (index_t j = 0; j < columns; ++j)
        y.set(i, j, product *= std::copysign(decltype(product){1}, x(i, j) + b(i, j) - 1));
    }
  }
};

}  // namespace

void run_array_shapes() {
  run_three_widths<OfSum<Rolled>, OfSum<Tiled>, OfSum<EachTwice>, Stacked, OfSum<Lower>,
                   OfSum<Differences>>();
  run_type<OfSum<RunningProducts>, float>("float");
  run_type<OfSum<RunningProducts>, double>("double");
}

}  // namespace sweep
