#pragma once

#include <gnomon/launch/gpu_launch.hpp>
#include <gnomon/linalg/gemm.hpp>
#include <gnomon/linalg/handle_loan.hpp>
#include <gnomon/runtime/stream.hpp>

#if defined(__CUDACC__)
#include <cublas_v2.h>

namespace gnomon::detail {

inline void check_cublas(cublasStatus_t status, const char* what, const Call& call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  raise_library_failure(what, cublasGetStatusName(status), status == CUBLAS_STATUS_ALLOC_FAILED,
                        call);
}

struct Cublas {
  using Handle = cublasHandle_t;

  static void create(Handle& handle, const Call& call) {
    check_cublas(cublasCreate(&handle), "cublasCreate", call);
  }
};

template <class T>
inline constexpr cudaDataType kCudaType = std::is_same_v<T, double>    ? CUDA_R_64F
                                          : std::is_same_v<T, float>   ? CUDA_R_32F
                                          : std::is_same_v<T, float16> ? CUDA_R_16F
                                                                       : CUDA_R_16BF;

template <class T>
void issue_gemm(const LaunchRecord& launch) {
  const auto& gemm = *static_cast<const Gemm<T>*>(launch.arguments);
  const Call call{"dot", launch.site.caller};
  const HandleLoan<Cublas> loan(launch.stream, call);
  check_cublas(cublasSetStream(loan.handle(), launch.native), "cublasSetStream", call);
  // Otherwise a 16-bit result's partial sums may be 16 bits too.
  check_cublas(cublasSetMathMode(loan.handle(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
               "cublasSetMathMode", call);

  const auto form = [](const GemmMatrix<const T>& matrix) {
    return matrix.needs_transpose() ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  const auto alpha = static_cast<compute_t<T>>(gemm.scale);
  const compute_t<T> beta = gemm.accumulate ? 1 : 0;
  cublasComputeType_t arithmetic =
      std::is_same_v<T, double> ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  if (gemm.tf32 && std::is_same_v<T, float>) arithmetic = CUBLAS_COMPUTE_32F_FAST_TF32;
  check_cublas(
      cublasGemmStridedBatchedEx(
          loan.handle(), form(gemm.a), form(gemm.b), gemm.m(), gemm.n(), gemm.k(), &alpha,
          gemm.a.data, kCudaType<T>, gemm.a.leading(), gemm.a.batch_stride, gemm.b.data,
          kCudaType<T>, gemm.b.leading(), gemm.b.batch_stride, &beta, gemm.c.data, kCudaType<T>,
          gemm.c.leading(), gemm.c.batch_stride, gemm.batch, arithmetic, CUBLAS_GEMM_DEFAULT),
      "cublasGemmStridedBatchedEx", call);
  CUDA_POST_KERNEL_CHECK(launch);
}

template <class T>
void run_gemm(gpu /*device*/, const Gemm<T>& given, StreamRef stream, const Call& call) {
  const Gemm<T> gemm = given.for_blas();
  static_cast<void>(&kHasHandleForCapture<Cublas, T>);
  expect_bytes(gemm.bytes());
  const auto name = [] { return "dot"; };
  launch_on_gpu({{name, call.caller}, stream, issue_gemm<T>, &gemm, sizeof gemm});
}

}  // namespace gnomon::detail
#endif
