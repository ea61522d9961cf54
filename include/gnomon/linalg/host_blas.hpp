#pragma once

#include <gnomon/launch/kernel.hpp>
#include <gnomon/linalg/blas_symbols.hpp>
#include <gnomon/linalg/gemm.hpp>

namespace gnomon::detail {

#if !defined(GNOMON_NO_CBLAS)
struct HostGemm {
  static constexpr const char* name = "dot";
  /// BLAS has threads of its own.
  static constexpr index_t parallel_from = INT64_MAX;

  /// The multiplications in one product from which BLAS takes it. After a call, OpenBLAS's idle
  /// threads spin against OpenMP's for some 30 ms, which only a long product makes up for.
  static double least_work() {
#if defined(_OPENMP) && defined(__OPTIMIZE__)
    return thresholds.blas_work * cpu_threads();
#else
    // BLAS has the only threads, or the only optimised code.
    return thresholds.blas_work / 0x1p16;
#endif
  }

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
bool run_with_blas(const Gemm<T>& gemm, StreamRef stream, const Call& call) {
  const double work = static_cast<double>(gemm.m()) * gemm.n() * gemm.k();
  if (lesser(gemm.m(), gemm.n()) <= kFewRows || work < HostGemm::least_work()) return false;
  Kernel<HostGemm, cpu>::Launch({stream, call.caller}, gemm.batch, gemm.for_blas());
  return true;
}
#endif

/// False, with nothing done, if the product is for the library's own kernels.
template <class T, class A, class B>
bool run_with_blas(const Gemm<T, A, B>& /*gemm*/, StreamRef /*stream*/, const Call& /*call*/) {
  return false;
}

}  // namespace gnomon::detail
