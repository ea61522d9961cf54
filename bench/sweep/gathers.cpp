#include <algorithm>

#include "sweep.hpp"

namespace sweep {
namespace {

Tensor<cpu, 1, const std::int32_t> first_picks(index_t count) { return {picks, Shape{count}}; }

struct TakenRows : Family {
  static constexpr const char* name = "take(x, i) b";
  static index_t picks_below(index_t rows, index_t /*columns*/) { return rows; }
  static void fused(auto y, auto x, auto b) { y = take(x, first_picks(x.size(0))) * b; }
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = take(x, first_picks(x.size(0)));
    y = room.like(x.shape()) * b;
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    const std::int32_t* const index = picks;
    for_each(rows, columns, [&](index_t i, index_t j) { y.set(i, j, x(index[i], j) * b(i, j)); });
  }
};

struct TakenColumns : Family {
  static constexpr const char* name = "take(x + b, i, axis 1)";
  static index_t picks_below(index_t /*rows*/, index_t columns) { return columns; }
  static void fused(auto y, auto x, auto b) {
    y = take(x + b, first_picks(x.size(1)), {.axis = 1});
  }
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x + b;
    y = take(room.like(x.shape()), first_picks(x.size(1)), {.axis = 1});
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    const std::int32_t* const index = picks;
    for_each(rows, columns,
             [&](index_t i, index_t j) { y.set(i, j, x(i, index[j]) + b(i, index[j])); });
  }
};

struct Padded {
  static constexpr const char* name = "2 pad(x + b)";
  static Shape<2> result_of(index_t rows, index_t columns) { return {rows + 2, columns + 2}; }
  static auto framed(auto inside) { return pad(inside, {{1, 1}, {1, 1}}, {.mode = PadMode::edge}); }
  static void fused(auto y, auto x, auto b) { y = 2 * framed(x + b); }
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

struct Joined {
  static constexpr const char* name = "concat(x, x + b, 1)";
  static Shape<2> result_of(index_t rows, index_t columns) { return {rows, 2 * columns}; }
  static void fused(auto y, auto x, auto b) { y = concat(x, x + b, 1); }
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

struct Flattened {
  static constexpr const char* name = "2 reshape(x + b)";
  static Shape<2> result_of(index_t rows, index_t columns) { return {1, rows * columns}; }
  static void fused(auto y, auto x, auto b) { y = 2 * reshape(x + b, y.shape()); }
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x + b;
    y = 2 * room.like(y.shape());
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns,
             [&](index_t i, index_t j) { y.set(0, i * columns + j, 2 * (x(i, j) + b(i, j))); });
  }
};

/// Of each two rows, and of each two columns if there are two.
struct Pooled {
  static constexpr const char* name = "pool(x + b) + 1";
  static index_t width_for(index_t columns) { return std::min<index_t>(columns, 2); }
  static Shape<2> result_of(index_t rows, index_t columns) {
    return {rows / 2, columns / width_for(columns)};
  }
  static auto pooled(auto image) {
    const auto batch = expand_dims(expand_dims(image, 0), 0);
    return pool(batch, {2, width_for(image.size(1))});
  }
  static auto as_batch(auto y) {
    return Tensor<cpu, 4, typename decltype(y)::value_type>(
        y.data(), Shape{1, 1, y.size(0), y.size(1)}, {0, 0, y.stride(0), y.stride(1)});
  }
  static void fused(auto y, auto x, auto b) { as_batch(y) = pooled(x + b) + 1; }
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
