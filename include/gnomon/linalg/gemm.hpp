#pragma once

#include <optional>

#include <gnomon/core/error.hpp>

// A matrix product as the devices' kernels and libraries get it.
namespace gnomon::detail {

/// How a matrix lies in memory, in elements.
struct MatrixLayout {
  index_t rows;
  index_t columns;
  index_t row_stride;
  index_t column_stride;

  MatrixLayout transposed() const { return {columns, rows, column_stride, row_stride}; }

  /// The leading dimension, if BLAS can take this as column-major.
  std::optional<index_t> leading() const {
    if (rows > 1 && row_stride != 1) return {};
    if (columns <= 1) return greater<index_t>(rows, 1);
    if (column_stride < greater<index_t>(rows, 1) || column_stride > kLargest) return {};
    return column_stride;
  }

  bool suits_blas() const { return leading().has_value() || transposed().leading().has_value(); }

  /// BLAS counts with `int`.
  static constexpr index_t kLargest = 0x7FFFFFFF;
};

template <class View>
MatrixLayout matrix_layout(const View& view) {
  return {view.size(-2), view.size(-1), view.stride(-2), view.stride(-1)};
}

template <class T>
struct GemmMatrix {
  T* data;
  MatrixLayout layout;
  index_t batch_stride;

  GemmMatrix transposed() const { return {data, layout.transposed(), batch_stride}; }
  index_t bytes(int batch) const {
    return layout.rows * layout.columns * (batch_stride != 0 ? batch : 1) * kSizeOf<T>;
  }
  bool needs_transpose() const { return !layout.leading().has_value(); }
  int leading() const {
    return static_cast<int>(
        (needs_transpose() ? layout.transposed() : layout).leading().value_or(0));
  }
};

/// Up to so many rows, reading the other matrix takes longer than the arithmetic does.
inline constexpr index_t kFewRows = 8;

/// `c = scale * a * b`, or `c += ...`, for each of a batch.
template <class T, class A = T, class B = T>
struct Gemm {
  GemmMatrix<const A> a;
  GemmMatrix<const B> b;
  GemmMatrix<T> c;
  int batch;
  double scale;
  bool accumulate;
  bool tf32;

  int m() const { return static_cast<int>(c.layout.rows); }
  int n() const { return static_cast<int>(c.layout.columns); }
  int k() const { return static_cast<int>(a.layout.columns); }
  Gemm<T, B, A> transposed() const {
    return {b.transposed(), a.transposed(), c.transposed(), batch, scale, accumulate, tf32};
  }
  /// BLAS needs a column-major c.
  Gemm for_blas() const { return c.needs_transpose() ? transposed() : *this; }
  index_t bytes() const {
    return a.bytes(batch) + b.bytes(batch) + c.bytes(batch) * (accumulate ? 2 : 1);
  }
};

}  // namespace gnomon::detail
