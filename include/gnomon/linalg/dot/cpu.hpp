#pragma once

#include <bit>
#include <numeric>

#include <gnomon/launch/kernel.hpp>
#include <gnomon/linalg/dot/cpu_tiny.hpp>
#include <gnomon/linalg/host_blas.hpp>

// Chooses the form of a product on the CPU, and divides it among the threads.
namespace gnomon::detail {

/// A task is a rectangle of one result. The order of each sum does not depend on their number.
template <class Real>
struct ProductTasks {
  static constexpr const char* name = "dot";
  static constexpr index_t parallel_from = 2;

  ProductBatch<Real> batch;
  ProductForm form;
  /// The terms that the last of the batch lacks, where the batch is the parts of one sum.
  index_t missing_terms = 0;
  index_t row_parts = 1;
  index_t column_parts = 1;

  void launch(StreamRef stream, const Call& call) {
    const index_t threads = batch.useful_threads();
    // With few matrices for each thread, an uneven share would leave the others waiting.
    if (batch.count < 8 * threads) divide(threads / std::gcd(batch.count, threads));
    Kernel<ProductTasks, cpu>::Launch({stream, call.caller}, lesser(threads, tasks()), *this,
                                      lesser(threads, tasks()));
  }

  static void Map(index_t worker, const ProductTasks& job, index_t workers) {
    const SerialProducts<Real> serial;
    const index_t end = share_begin(job.tasks(), worker + 1, workers);
    for (index_t task = share_begin(job.tasks(), worker, workers); task < end; ++task) {
      serial.multiply(job.product_of(task), job.form);
    }
  }

 private:
  /// Parts begin at multiples of these, and a last one is at least as wide.
  static constexpr index_t kRowGrain = kTileRows;
  static constexpr index_t kColumnGrain = 64;

  index_t tasks() const { return batch.count * row_parts * column_parts; }
  index_t row_grains() const { return greater<index_t>(batch.first.rows() / kRowGrain, 1); }
  index_t column_grains() const {
    return greater<index_t>(batch.first.columns() / kColumnGrain, 1);
  }

  /// Each part of the rows copies its b again, so the columns are cut first.
  void divide(index_t parts) {
    double least = 0;
    for (index_t down = 1; down <= (form == ProductForm::tiles ? parts : 1); ++down) {
      const index_t rows = lesser(down, row_grains());
      const index_t columns = lesser(parts / down, column_grains());
      const auto time = static_cast<double>(divide_up(row_grains(), rows) * kRowGrain + 16) *
                        static_cast<double>(divide_up(column_grains(), columns) * kColumnGrain + 8);
      if (down > 1 && time >= least) continue;
      least = time;
      row_parts = rows;
      column_parts = columns;
    }
  }

  HostProduct<Real> product_of(index_t task) const {
    const index_t parts = row_parts * column_parts;
    const index_t index = quick_quotient(task, parts);
    HostProduct<Real> whole = batch[index];
    if (index == batch.count - 1) whole = whole.terms(0, whole.depth() - missing_terms);
    if (parts == 1) return whole;
    const auto cut = [](index_t part, index_t count, index_t grains, index_t grain, index_t all) {
      return Bounds{share_begin(grains, part, count) * grain,
                    part + 1 < count ? share_begin(grains, part + 1, count) * grain : all};
    };
    const Bounds rows = cut(task % row_parts, row_parts, row_grains(), kRowGrain, whole.rows());
    const Bounds columns =
        cut(task % parts / row_parts, column_parts, column_grains(), kColumnGrain, whole.columns());
    return whole.part(rows.begin, rows.end - rows.begin, columns.begin,
                      columns.end - columns.begin);
  }
};

/// Into how many parts a long sum is cut, where the results alone would not occupy the threads, or
/// would leave each a narrow strip of b's rows.
template <class Real>
index_t parts_of_sum(const HostProduct<Real>& product, ProductForm form) {
  constexpr index_t kMostParts = 32;
  const index_t results = product.rows() * product.columns();
  if (form == ProductForm::stream_rows) {
    if (product.columns() > 8192) return 1;
    const index_t shortest = greater(64 * product.rows(), (index_t{1} << 17) / product.columns());
    return lesser(product.depth() / shortest, kMostParts);
  }
  if (form == ProductForm::stream_columns) {
    return product.columns() > 256 ? 1 : lesser(product.depth() >> 15, kMostParts);
  }
  return results > (1 << 14) ? 1 : lesser(product.depth() >> 11, kMostParts);
}

struct SumOfParts {
  static constexpr const char* name = "dot";

  template <class Real>
  static void Map(index_t row, const HostProduct<Real>& product, const Real* partial,
                  index_t parts) {
    product.store_sums(row, {0, product.columns()}, partial + row * product.columns(), parts);
  }
};

template <class Real>
void multiply_in_parts(const HostProduct<Real>& product, ProductForm form, index_t most_parts,
                       StreamRef stream, const Call& call) {
  const index_t depth = divide_up(product.depth(), most_parts);
  const index_t parts = divide_up(product.depth(), depth);
  const index_t columns = product.columns();
  const index_t results = product.rows() * columns;
  const Memory scratch = Runtime<cpu>::scratch(parts * results * kSizeOf<Real>, stream, call);
  auto* const partial = static_cast<Real*>(scratch.get());
  const HostProduct<Real> first = product.terms(0, depth);
  const BatchSteps steps{depth * first.a.layout.column_stride, depth * first.b.layout.row_stride,
                         results};
  ProductTasks<Real>{
      {{first.a, first.b, {partial, columns}}, parts, steps}, form, parts * depth - product.depth()}
      .launch(stream, call);
  Kernel<SumOfParts, cpu>::Launch({stream, call.caller}, product.rows(), product, partial, parts);
}

template <class Real>
__attribute__((noinline)) void run_products(ProductBatch<Real> batch, StreamRef stream,
                                            const Call& call) {
  using Tiny = TinyProducts<Real>;
  if (!Tiny::suits(batch.first) || !batch.first.b.has_dense_rows()) {
    const ProductBatch<Real> turned = batch.transposed();
    if (Tiny::suits(turned.first) && turned.first.b.has_dense_rows()) batch = turned;
  }
  if (Tiny::suits(batch.first)) {
    const index_t workers = lesser(batch.useful_threads(), batch.count * batch.first.rows());
    return Kernel<Tiny, cpu>::Launch({stream, call.caller}, workers, batch, workers);
  }
  const auto [form, is_transposed] = form_of(batch.first);
  if (is_transposed) batch = batch.transposed();
  if (const index_t parts = parts_of_sum(batch.first, form); parts > 1 && batch.count == 1) {
    const auto even = static_cast<index_t>(std::bit_floor(static_cast<std::uint64_t>(parts)));
    return multiply_in_parts(batch.first, form, even, stream, call);
  }
  ProductTasks<Real>{batch, form}.launch(stream, call);
}

template <class Real, class A, class B>
void run_gemm(cpu /*device*/, const Gemm<Real, A, B>& gemm, StreamRef stream, const Call& call) {
  expect_bytes(gemm.bytes());
  if (run_with_blas(gemm, stream, call)) return;
  ProductBatch<Real> batch{{Factor<Real>::of(gemm.a.data, gemm.a.layout),
                            Factor<Real>::of(gemm.b.data, gemm.b.layout),
                            {gemm.c.data, gemm.c.layout.row_stride, gemm.c.layout.column_stride},
                            static_cast<Real>(gemm.scale),
                            gemm.accumulate},
                           gemm.batch,
                           {gemm.a.batch_stride, gemm.b.batch_stride, gemm.c.batch_stride}};
  run_products(batch, stream, call);
}

}  // namespace gnomon::detail
