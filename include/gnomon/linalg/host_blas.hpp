#pragma once

#include <gnomon/expr/evaluator.hpp>
#include <gnomon/expr/reduce.hpp>
#include <gnomon/linalg/blas_symbols.hpp>
#include <gnomon/linalg/gemm.hpp>

#if !defined(GNOMON_NO_CBLAS)
namespace gnomon::detail {

struct HostGemm {
  static constexpr const char* name = "dot";
  /// BLAS has threads of its own.
  static constexpr index_t parallel_from = INT64_MAX;

  template <class T>
  static void Map(index_t i, const Gemm<T>& gemm) {
    const auto form = [](const GemmMatrix<const T>& matrix) {
      return matrix.needs_transpose() ? kTransposed : kAsIs;
    };
    cblas_gemm(kColumnMajor, form(gemm.a), form(gemm.b), gemm.m(), gemm.n(), gemm.k(),
               static_cast<T>(gemm.scale), gemm.a.data + i * gemm.a.batch_stride, gemm.a.leading(),
               gemm.b.data + i * gemm.b.batch_stride, gemm.b.leading(), T(gemm.accumulate ? 1 : 0),
               gemm.c.data + i * gemm.c.batch_stride, gemm.c.leading());
  }
};

template <class T>
void run_gemm(cpu /*device*/, const Gemm<T>& gemm, StreamRef stream, const Call& call) {
  expect_bytes(gemm.bytes());
  Kernel<HostGemm, cpu>::Launch({stream, call.caller}, gemm.batch, gemm);
}

}  // namespace gnomon::detail
#else
namespace gnomon::detail {

/// Without a BLAS, the product is a fused reduction: right, vectorised, and several times slower.
template <class T>
void run_gemm(cpu /*device*/, const Gemm<T>& gemm, StreamRef stream, const Call& call) {
  const auto& a = gemm.a;
  const auto& b = gemm.b;
  const auto& c = gemm.c;
  const Shape terms{gemm.batch, gemm.m(), gemm.n(), gemm.k()};
  const Tensor<cpu, 4, const T> left(
      a.data, terms, {a.batch_stride, a.layout.row_stride, 0, a.layout.column_stride}, stream);
  const Tensor<cpu, 4, const T> right(
      b.data, terms, {b.batch_stride, 0, b.layout.column_stride, b.layout.row_stride}, stream);
  const Tensor<cpu, 3, T> result(c.data, without_axis(terms, 3),
                                 {c.batch_stride, c.layout.row_stride, c.layout.column_stride},
                                 stream);
  const auto product = sum(left * right, 3) * gemm.scale;
  gemm.accumulate ? Evaluator<cpu>::store<true>(result, product, call)
                  : Evaluator<cpu>::store(result, product, call);
}

}  // namespace gnomon::detail
#endif
