// The formulas that the sweeps of both devices measure.
#pragma once

#include <algorithm>

#include "layouts.hpp"

namespace sweep {

/// On the device that is measured: indices for the formula at hand, as `picks_below` asks.
inline const std::int32_t* picks = nullptr;

template <class xpu, class T>
Tensor<xpu, 1, const std::int32_t> picks_for(const Tensor<xpu, 2, T>& x, int axis) {
  return {picks, Shape{x.size(axis)}};
}

namespace formula {

/// Each also has `name` and `fused(y, x, b)`, where `b` is the operand that is broadcast.
struct Formula {
  static Shape<2> result_of(index_t rows, index_t columns) { return {rows, columns}; }
  static index_t picks_below(index_t /*rows*/, index_t /*columns*/) { return 0; }
};

struct Scaled : Formula {
  static constexpr const char* name = "3 x + b";
  static void fused(auto y, auto x, auto b) { y = 3 * x + b; }
};

struct Selected : Formula {
  static constexpr const char* name = "where(x > b, x - b, b)";
  static void fused(auto y, auto x, auto b) { y = where(x > b, x - b, b); }
};

struct Divided : Formula {
  static constexpr const char* name = "x / 3 + x / b";
  static void fused(auto y, auto x, auto b) { y = x / 3 + x / b; }
};

struct Exponential : Formula {
  static constexpr const char* name = "x exp(b)";
  static void fused(auto y, auto x, auto b) { y = x * exp(b); }
};

struct Powers : Formula {
  static constexpr const char* name = "pow(x, 2) + pow(x, b)";
  static void fused(auto y, auto x, auto b) { y = pow(x, 2) + pow(x, b); }
};

struct Repeated : Formula {
  static constexpr const char* name = "e e + e, e = tanh(x + b)";
  static void fused(auto y, auto x, auto b) {
    const auto e = tanh(x + b);
    y = e * e + e;
  }
};

struct Triangle : Formula {
  static constexpr const char* name = "where(j <= i, x, b)";
  static auto is_below(Shape<2> shape) {
    return arange(shape[1]) <= expand_dims(arange(shape[0]), 1);
  }
  static void fused(auto y, auto x, auto b) { y = where(is_below(x.shape()), x, b); }
};

struct RowSums : Formula {
  static constexpr const char* name = "sum(x b, 1)";
  static Shape<2> result_of(index_t rows, index_t /*columns*/) { return {rows, 1}; }
  static void fused(auto y, auto x, auto b) { y = sum(x * b, 1, keepdims); }
};

struct ColumnMaxima : Formula {
  static constexpr const char* name = "max(x + b, 0)";
  static Shape<2> result_of(index_t /*rows*/, index_t columns) { return {1, columns}; }
  static void fused(auto y, auto x, auto b) { y = max(x + b, 0, keepdims); }
};

struct MeanSquare : Formula {
  static constexpr const char* name = "mean(square(x - b))";
  static Shape<2> result_of(index_t /*rows*/, index_t /*columns*/) { return {1, 1}; }
  static void fused(auto y, auto x, auto b) { y = mean(square(x - b)); }
};

struct Normalised : Formula {
  static constexpr const char* name = "(x - mean) rsqrt(var + 1) b";
  static void fused(auto y, auto x, auto b) {
    y = (x - mean(x, 1, keepdims)) * rsqrt(var(x, 1, keepdims) + 1) * b;
  }
};

struct Softmax : Formula {
  static constexpr const char* name = "s (1 - s), s = softmax(x + b)";
  static void fused(auto y, auto x, auto b) {
    const auto s = softmax(x + b);
    y = s * (1 - s);
  }
};

/// The nearest of the first four rows.
struct Nearest : Formula {
  static constexpr const char* name = "min(sum(square(x + b - centres), 2), 1)";
  static constexpr index_t kCentres = 4;
  static Shape<2> result_of(index_t rows, index_t /*columns*/) { return {rows, 1}; }
  static auto distances(auto x, auto b) {
    return sum(square(expand_dims(x + b, 1) - x.slice(0, 0, kCentres)), 2);
  }
  static void fused(auto y, auto x, auto b) { y = min(distances(x, b), 1, keepdims); }
};

struct TakenRows : Formula {
  static constexpr const char* name = "take(x, i) b";
  static index_t picks_below(index_t rows, index_t /*columns*/) { return rows; }
  static void fused(auto y, auto x, auto b) { y = take(x, picks_for(x, 0)) * b; }
};

struct TakenColumns : Formula {
  static constexpr const char* name = "take(x + b, i, axis 1)";
  static index_t picks_below(index_t /*rows*/, index_t columns) { return columns; }
  static void fused(auto y, auto x, auto b) { y = take(x + b, picks_for(x, 1), {.axis = 1}); }
};

struct Padded : Formula {
  static constexpr const char* name = "2 pad(x + b)";
  static Shape<2> result_of(index_t rows, index_t columns) { return {rows + 2, columns + 2}; }
  static auto framed(auto inside) { return pad(inside, {{1, 1}, {1, 1}}, {.mode = PadMode::edge}); }
  static void fused(auto y, auto x, auto b) { y = 2 * framed(x + b); }
};

struct Joined : Formula {
  static constexpr const char* name = "concat(x, x + b, 1)";
  static Shape<2> result_of(index_t rows, index_t columns) { return {rows, 2 * columns}; }
  static void fused(auto y, auto x, auto b) { y = concat(x, x + b, 1); }
};

struct Flattened : Formula {
  static constexpr const char* name = "2 reshape(x + b)";
  static Shape<2> result_of(index_t rows, index_t columns) { return {1, rows * columns}; }
  static void fused(auto y, auto x, auto b) { y = 2 * reshape(x + b, y.shape()); }
};

/// Of each two rows, and of each two columns if there are two.
struct Pooled : Formula {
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
    return Tensor<typename decltype(y)::device_type, 4, typename decltype(y)::value_type>(
        y.data(), Shape{1, 1, y.size(0), y.size(1)}, {0, 0, y.stride(0), y.stride(1)});
  }
  static void fused(auto y, auto x, auto b) { as_batch(y) = pooled(x + b) + 1; }
};

}  // namespace formula
}  // namespace sweep
