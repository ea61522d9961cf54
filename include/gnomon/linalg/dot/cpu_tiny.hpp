#pragma once

#include <gnomon/linalg/dot/cpu_batch.hpp>

namespace gnomon::detail {

/// For a b of a few rows, each of which fits one pack: a batch of tiny matrices, or many points by
/// one transform. The threads share the rows of all the results, and nothing is set up for a
/// matrix.
template <class Real>
struct TinyProducts {
  static constexpr const char* name = "dot";
  static constexpr index_t parallel_from = 2;
  static constexpr index_t kMostDepth = 16;

  static bool suits(const HostProduct<Real>& product) {
    return product.a.is_real() && product.b.is_real() && product.depth() <= kMostDepth &&
           product.columns() * kSizeOf<Real> <= register_bytes() &&
           (product.rows() <= kMostDepth || product.a.has_dense_rows());
  }

  static void Map(index_t worker, const ProductBatch<Real>& batch, index_t workers) {
    const index_t rows = batch.count * batch.first.rows();
    vectorised<void (*)(const ProductBatch<Real>&, index_t, index_t), TinyProducts,
               kSizeOf<Real>>()(batch, share_begin(rows, worker, workers),
                                share_begin(rows, worker + 1, workers));
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const ProductBatch<Real>& batch, index_t begin,
                                       index_t end) {
    using P = typename Unit::template Pack<Real>;
    const HostProduct<Real>& first = batch.first;
    const MatrixLayout of_a = first.a.layout;
    const MatrixLayout of_b = first.b.layout;
    const BatchSteps steps = batch.steps;
    const P scale = first.scale;
    const bool accumulate = first.accumulate;
    const index_t columns = of_b.columns;
    const Block<Real> c = first.c;
    // Where the results have no gaps, a row is stored as a whole pack, and the next rows overwrite
    // what is too much.
    const bool is_packed = !accumulate && (columns == 1 || c.column_step == 1) &&
                           (of_a.rows == 1 || c.row_step == columns) &&
                           (batch.count == 1 || steps.c == of_a.rows * columns);
    const index_t loose_end = is_packed ? end - (Unit::lanes - 1) / columns : 0;
    index_t index = quick_quotient(begin, of_a.rows);
    index_t row = begin - index * of_a.rows;
    for (index_t done = begin; done < end; ++index, row = 0) {
      P terms[kMostDepth];
      const Real* const b = pointer_at<const Real>(first.b.address) + index * steps.b;
      for (index_t k = 0; k < of_b.rows; ++k) {
        terms[k] = Unit::template load<Real>(
            {address_of(b + k * of_b.row_stride), of_b.column_stride * kSizeOf<Real>}, 0,
            static_cast<int>(columns));
      }
      const Real* a =
          pointer_at<const Real>(first.a.address) + index * steps.a + row * of_a.row_stride;
      Real* to = c.at(row, 0) + index * steps.c;
      for (const index_t last = lesser(end, done + of_a.rows - row); done < last;
           ++done, a += of_a.row_stride, to += c.row_step) {
        P sum = Real{0};
        for (index_t k = 0; k < of_b.rows; k = unrelated(k + 1)) {
          sum = multiply_add(P(a[k * of_a.column_stride]), terms[k], sum);
        }
        sum = sum * scale;
        if (done < loose_end) {
          store_pack<Unit>(to, sum);
          continue;
        }
        const auto sums = lanes_of(sum);
        for (int column = 0; column < columns; ++column) {
          keep_branches();
          Real& element = to[column * c.column_step];
          element = accumulate ? element + sums[column] : sums[column];
        }
      }
    }
  }
};

}  // namespace gnomon::detail
