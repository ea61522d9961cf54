#pragma once

#include <gnomon/expr/arange.hpp>
#include <gnomon/expr/functions.hpp>
#include <gnomon/expr/in_memory.hpp>
#include <gnomon/linalg/gemm.hpp>

// The batches of matrices that `potrf`, `potri` and `trsm` work on. None is empty.
namespace gnomon::detail {

/// Square matrices, of which one triangle counts.
template <class T>
struct Triangles {
  const T* data;
  index_t batch;
  index_t batch_stride;
  MatrixLayout layout;
  bool lower;

  GNOMON_DETAIL_INLINE index_t order() const { return layout.rows; }
  Triangles transposed() const { return {data, batch, batch_stride, layout.transposed(), !lower}; }
  index_t bytes() const { return batch * order() * (order() + 1) / 2 * kSizeOf<T>; }
};

/// Packed column-major matrices, of which LAPACK works on the lower triangle: its faster form.
template <class T>
struct Squares {
  T* data;
  index_t batch;
  index_t order;

  GNOMON_DETAIL_INLINE T* operator[](index_t matrix) const { return data + matrix * order * order; }
  Triangles<T> triangles() const {
    return {data, batch, order * order, {order, order, 1, order}, true};
  }
};

/// `a y = b` for each of a batch. `y` is packed and row-major, and holds b at first.
template <class T>
struct TriangularSystem {
  Triangles<T> a;
  T* y;
  index_t columns;

  index_t elements_of_one() const { return a.order() * columns; }
  index_t bytes() const { return a.bytes() + 2 * a.batch * elements_of_one() * kSizeOf<T>; }
};

/// A system in BLAS's terms. Those are column-major, so it is `yᵀ aᵀ = bᵀ`, unless y is a vector.
struct BlasSystem {
  template <class T>
  explicit BlasSystem(const TriangularSystem<T>& system)
      : on_the_left(system.columns == 1),
        m(static_cast<int>(on_the_left ? system.a.order() : system.columns)),
        n(static_cast<int>(on_the_left ? 1 : system.a.order())) {
    const Triangles<T> used = on_the_left ? system.a : system.a.transposed();
    const GemmMatrix<const T> matrix{used.data, used.layout, 0};
    transposed = matrix.needs_transpose();
    lower = used.lower != transposed;
    leading = matrix.leading();
  }

  bool on_the_left;
  int m;
  int n;
  bool transposed;
  bool lower;
  int leading;
};

/// Nothing unless BLAS can take each matrix, and one stride leads from each to the next.
template <class xpu, int N, class T>
std::optional<Triangles<T>> triangles_in(const Tensor<xpu, N, const T>& view, bool lower) {
  Triangles<T> found{view.data(), 1, 0, matrix_layout(view), lower};
  if (!found.layout.suits_blas()) return {};
  for (int axis = N - 3; axis >= 0; --axis) {
    if (view.size(axis) == 1) continue;
    if (found.batch == 1) found.batch_stride = view.stride(axis);
    if (view.stride(axis) != found.batch * found.batch_stride) return {};
    found.batch *= view.size(axis);
  }
  return found;
}

/// The triangles of an expression: where they lie if that will do, or else in scratch.
template <class xpu, int N, class T>
class TrianglesInMemory {
 public:
  template <class E>
  TrianglesInMemory(const E& source, bool lower, StreamRef stream, const Call& call)
      : memory_(source, stream, call,
                [](const auto& view) { return triangles_in(view, true).has_value(); }),
        triangles_(triangles_in(memory_.view(), lower).value_or(Triangles<T>{})) {}

  /// Calls `body(triangles)`, whose work on `stream` may read them.
  template <class Body>
  void read(StreamRef stream, const Call& call, const Body& body) const {
    StreamRef own = memory_.stream();
    ordered_with<xpu>({&own, 1}, stream, call, [&] { body(triangles_); });
  }

 private:
  InMemory<xpu, N, T> memory_;
  Triangles<T> triangles_;
};

template <int N>
void check_square(const Shape<N>& shape, const Call& call) {
  static_assert(N >= 2, "gnomon: wrong rank: the matrices must be (..., n, n)");
  if (shape[-2] != shape[-1]) call.fail("the matrices of shape ", shape, " must be square");
}

/// Keeps one triangle of each matrix, with its diagonal times `diagonal`. The other becomes 0.
template <class E>
auto triangle_of(const E& matrices, bool lower, double diagonal = 1) {
  const index_t step = lower ? 1 : -1;
  const index_t order = matrices.shape()[-1];
  const auto depth = coordinates(Shape{order, order}, Shape{step, -step});
  return where(depth >= 0, matrices * where(depth == 0, diagonal, 1), 0);
}

}  // namespace gnomon::detail
