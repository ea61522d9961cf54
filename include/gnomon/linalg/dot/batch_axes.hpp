#pragma once

#include <gnomon/linalg/gemm.hpp>
#include <gnomon/plan/space.hpp>

namespace gnomon::detail {

/// The axes of a batch of products, with the strides of the result, of a and of b.
class BatchAxes {
 public:
  BatchAxes(int rank, const Extents& extents, const Extents& c, const Extents& a, const Extents& b)
      : strides_{c, a, b}, axes_{rank, 0, extents, {strides_, 3}} {
    axes_.simplify(&strides_[0]);
  }
  BatchAxes(const BatchAxes&) = delete;
  BatchAxes& operator=(const BatchAxes&) = delete;

  /// Matrices that share their b are more rows of one product, if they lie evenly; or, where they
  /// share their a, more columns.
  template <class AnyGemm>
  void join_shared(AnyGemm& gemm) {
    for (int axis = axes_.rank - 1; axis >= 0; --axis) {
      const index_t count = axes_.extent[axis];
      const index_t c_step = strides_[0][axis];
      MatrixLayout b = gemm.b.layout.transposed();
      MatrixLayout c = gemm.c.layout.transposed();
      if (strides_[2][axis] == 0 &&
          join_rows(gemm.a.layout, strides_[1][axis], gemm.c.layout, c_step, count)) {
        axes_.erase(axis);
      } else if (strides_[1][axis] == 0 && join_rows(b, strides_[2][axis], c, c_step, count)) {
        gemm.b.layout = b.transposed();
        gemm.c.layout = c.transposed();
        axes_.erase(axis);
      }
    }
  }

  /// One call takes the innermost axis, and a loop takes the others.
  template <class AnyGemm, class Run>
  void for_each_call(AnyGemm whole, const Run& run) {
    if (const int last = axes_.rank - 1; last >= 0 && strides_[0][last] > 0 &&
                                         strides_[1][last] >= 0 && strides_[2][last] >= 0 &&
                                         axes_.extent[last] <= MatrixLayout::kLargest) {
      whole.batch = static_cast<int>(axes_.extent[last]);
      whole.c.batch_stride = strides_[0][last];
      whole.a.batch_stride = strides_[1][last];
      whole.b.batch_stride = strides_[2][last];
      --axes_.rank;
    }
    for (index_t index = 0; index < axes_.size(0, axes_.rank); ++index) {
      AnyGemm gemm = whole;
      index_t rest = index;
      for (int axis = 0; axis < axes_.rank; rest /= axes_.extent[axis++]) {
        gemm.c.data += rest % axes_.extent[axis] * strides_[0][axis];
        gemm.a.data += rest % axes_.extent[axis] * strides_[1][axis];
        gemm.b.data += rest % axes_.extent[axis] * strides_[2][axis];
      }
      run(gemm);
    }
  }

 private:
  static bool join_rows(MatrixLayout& factor, index_t factor_step, MatrixLayout& result,
                        index_t result_step, index_t count) {
    const auto stacked = [count](const MatrixLayout& one, index_t step) {
      const MatrixLayout all{one.rows * count, one.columns, one.rows == 1 ? step : one.row_stride,
                             one.column_stride};
      const bool fits = step == one.rows * all.row_stride && all.rows <= MatrixLayout::kLargest;
      return fits && all.suits_blas() ? std::optional(all) : std::nullopt;
    };
    const auto factors = stacked(factor, factor_step);
    const auto results = stacked(result, result_step);
    if (!factors || !results) return false;
    factor = *factors;
    result = *results;
    return true;
  }

  Extents strides_[3];
  Space axes_;
};

}  // namespace gnomon::detail
