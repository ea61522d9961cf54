#pragma once

#include <gnomon/launch/gpu_launch.hpp>
#include <gnomon/linalg/gemm.hpp>
#include <gnomon/runtime/stream.hpp>

#if defined(__CUDACC__)
#include <cublas_v2.h>

#include <mutex>
#include <vector>

namespace gnomon::detail {

inline void check_cublas(cublasStatus_t status, const char* what, const Call& call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const cudaError_t pending = cudaGetLastError();
  if (status == CUBLAS_STATUS_ALLOC_FAILED && !is_sticky(pending)) {
    call.fail<OutOfMemory>(what, " could not allocate its workspace");
  }
  raise_cuda(pending != cudaSuccess ? pending : cudaErrorUnknown,
             text_of(what, " gave ", cublasGetStatusName(status)), call);
}

/// Lends a cuBLAS handle that no other thread is using, by preference one that last served the same
/// stream. Handles are never destroyed, because CUDA calls after `main` are undefined.
class BlasLoan {
 public:
  /// The stream's device must be current.
  BlasLoan(StreamRef stream, const Call& call) : lent_{stream, nullptr} {
    if (!take_idle()) check_cublas(cublasCreate(&lent_.handle), "cublasCreate", call);
  }

  BlasLoan(const BlasLoan&) = delete;
  BlasLoan& operator=(const BlasLoan&) = delete;
  ~BlasLoan() {
    const std::lock_guard lock(mutex_);
    idle().push_back(lent_);
  }

  cublasHandle_t handle() const { return lent_.handle; }

 private:
  struct Entry {
    StreamRef stream;
    cublasHandle_t handle;
  };

  static std::vector<Entry>& idle() {
    static auto* const entries = new std::vector<Entry>;
    return *entries;
  }

  bool take_idle() {
    // A program that makes stream after stream must not gather a handle for each.
    constexpr std::size_t kMostIdle = 16;
    const std::lock_guard lock(mutex_);
    auto found = idle().end();
    for (auto entry = idle().begin(); entry != idle().end(); ++entry) {
      const bool spare = (idle().size() >= kMostIdle || this_thread.recording != nullptr) &&
                         found == idle().end() && entry->stream.device == lent_.stream.device;
      if (spare || entry->stream == lent_.stream) found = entry;
    }
    if (found == idle().end()) return false;
    lent_.handle = found->handle;
    idle().erase(found);
    return true;
  }

  static inline std::mutex mutex_;
  Entry lent_;
};

template <class T>
inline constexpr cudaDataType kCudaType = std::is_same_v<T, double>    ? CUDA_R_64F
                                          : std::is_same_v<T, float>   ? CUDA_R_32F
                                          : std::is_same_v<T, float16> ? CUDA_R_16F
                                                                       : CUDA_R_16BF;

/// In a program that has a product on the GPU, a capture finds a handle ready.
template <class T>
inline const bool kHasHandleForCapture = [] {
  before_capture = [](StreamRef stream, const Call& call) { const BlasLoan loan(stream, call); };
  return true;
}();

template <class T>
void issue_gemm(const LaunchRecord& launch) {
  const auto& gemm = *static_cast<const Gemm<T>*>(launch.arguments);
  const Call call{"dot", launch.site.caller};
  const BlasLoan loan(launch.stream, call);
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
void run_gemm(gpu /*device*/, const Gemm<T>& gemm, StreamRef stream, const Call& call) {
  static_cast<void>(&kHasHandleForCapture<T>);
  expect_bytes(gemm.bytes());
  const auto name = [] { return "dot"; };
  launch_on_gpu({{name, call.caller}, stream, issue_gemm<T>, &gemm, sizeof gemm});
}

}  // namespace gnomon::detail
#endif
