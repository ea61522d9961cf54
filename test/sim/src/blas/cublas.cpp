// cuBLAS's gemm and trsm, with its documented argument rules, over the host's BLAS.
#include <cblas.h>
#include <cublas_v2.h>

#include <climits>
#include <cmath>

#include "blas/device_matrix.hpp"
#include "blas/library.hpp"

using namespace gnomon_sim;

namespace {

using Cublas = Library<cublasHandle_t, cublasStatus_t, CUBLAS_STATUS_NOT_INITIALIZED,
                       CUBLAS_STATUS_INVALID_VALUE, CUBLAS_STATUS_EXECUTION_FAILED>;

CBLAS_TRANSPOSE host_operation(cublasOperation_t operation) {
  Cublas::require(operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C);
  return operation == CUBLAS_OP_N ? CblasNoTrans : CblasTrans;
}

int host_extent(int64_t extent) {
  if (extent > INT_MAX)
    fatal({"the host's BLAS cannot take an extent of ", std::to_string(extent)});
  return static_cast<int>(extent);
}

template <class T, class Single, class Double>
auto routine_for(Single for_float, Double for_double) {
  if constexpr (std::is_same_v<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

/// Ten bits of fraction, to nearest.
void round_to_tf32(std::vector<float>& values) {
  for (float& value : values) {
    if (std::isnan(value)) continue;
    value = std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000U) & ~0x1FFFU);
  }
}

struct Gemm {
  CBLAS_TRANSPOSE operation_a;
  CBLAS_TRANSPOSE operation_b;
  DeviceMatrix a;
  DeviceMatrix b;
  DeviceMatrix c;
  int64_t depth;
  bool uses_tf32;

  template <class T>
  void run(int device, T alpha, T beta) const {
    std::vector<T> result = beta == 0 ? std::vector<T>(c.size()) : c.read<T>(device);
    if (alpha == 0 || depth == 0) {
      for (T& value : result) value *= beta;
    } else {
      std::vector<T> left = a.read<T>(device);
      std::vector<T> right = b.read<T>(device);
      if constexpr (std::is_same_v<T, float>) {
        if (uses_tf32) round_to_tf32(left);
        if (uses_tf32) round_to_tf32(right);
      }
      routine_for<T>(cblas_sgemm, cblas_dgemm)(
          CblasColMajor, operation_a, operation_b, host_extent(c.rows), host_extent(c.columns),
          host_extent(depth), alpha, left.data(), host_extent(a.rows), right.data(),
          host_extent(b.rows), beta, result.data(), host_extent(c.rows));
    }
    c.write(device, result);
  }
};

DeviceMatrix stored_as(CBLAS_TRANSPOSE operation, DeviceMatrix matrix) {
  if (operation != CblasNoTrans) std::swap(matrix.rows, matrix.columns);
  return matrix;
}

bool is_supported(cublasComputeType_t compute, cudaDataType a, cudaDataType b, cudaDataType c) {
  if (a != b) return false;
  switch (compute) {
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
      return a == CUDA_R_64F && c == CUDA_R_64F;
    case CUBLAS_COMPUTE_32F_FAST_TF32:
      return a == CUDA_R_32F && c == CUDA_R_32F;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
      return (a == CUDA_R_32F || a == CUDA_R_16F || a == CUDA_R_16BF) &&
             (c == a || c == CUDA_R_32F);
    default:
      fatal({"the simulator does not implement cuBLAS compute type ",
             static_cast<uint64_t>(compute)});
  }
}

/// With `is_batch`, `a` and `b` are arrays of pointers in device memory.
template <class T>
cublasStatus_t trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
                    cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n,
                    const T* alpha, const void* a, int lda, const void* b, int ldb, int count,
                    bool is_batch) {
  return Cublas::call(handle, [&](const LibraryHandle& state) {
    const bool is_left = side == CUBLAS_SIDE_LEFT;
    const bool is_lower = fill == CUBLAS_FILL_MODE_LOWER;
    const bool is_unit = diagonal == CUBLAS_DIAG_UNIT;
    const CBLAS_TRANSPOSE transpose = host_operation(operation);
    const int order = is_left ? m : n;
    const Part with_diagonal = is_lower ? Part::lower : Part::upper;
    const Part without_diagonal = is_lower ? Part::strictly_lower : Part::strictly_upper;
    const DeviceMatrix triangle{
        a, data_type_of<T>, order, order, lda, is_unit ? without_diagonal : with_diagonal};
    const DeviceMatrix sides{b, data_type_of<T>, m, n, ldb};
    Cublas::require((is_left || side == CUBLAS_SIDE_RIGHT) &&
                    (is_lower || fill == CUBLAS_FILL_MODE_UPPER) &&
                    (is_unit || diagonal == CUBLAS_DIAG_NON_UNIT));
    Cublas::require(m >= 0 && n >= 0 && count >= 0 && alpha != nullptr &&
                    triangle.has_valid_leading() && sides.has_valid_leading());
    if (m == 0 || n == 0 || count == 0) return;
    state.submit("cuBLAS trsm", [=, scale = *alpha](int device) {
      for (int i = 0; i < count; ++i) {
        const DeviceMatrix result = is_batch ? sides.in_batch(device, b, i) : sides;
        std::vector<T> values(result.size());
        if (scale != 0) {
          values = result.read<T>(device);
          const DeviceMatrix factor = is_batch ? triangle.in_batch(device, a, i) : triangle;
          routine_for<T>(cblas_strsm, cblas_dtrsm)(
              CblasColMajor, is_left ? CblasLeft : CblasRight, is_lower ? CblasLower : CblasUpper,
              transpose, is_unit ? CblasUnit : CblasNonUnit, m, n, scale,
              factor.read<T>(device).data(), order, values.data(), m);
        }
        result.write(device, values);
      }
    });
  });
}

struct StatusText {
  cublasStatus_t status;
  const char* name;
  const char* text;
};

StatusText describe(cublasStatus_t status) {
  static constexpr auto known = std::to_array<StatusText>({
      {CUBLAS_STATUS_SUCCESS, "CUBLAS_STATUS_SUCCESS", "success"},
      {CUBLAS_STATUS_NOT_INITIALIZED, "CUBLAS_STATUS_NOT_INITIALIZED",
       "the library was not initialized"},
      {CUBLAS_STATUS_ALLOC_FAILED, "CUBLAS_STATUS_ALLOC_FAILED", "the resource allocation failed"},
      {CUBLAS_STATUS_INVALID_VALUE, "CUBLAS_STATUS_INVALID_VALUE",
       "an unsupported value or parameter was passed to the function"},
      {CUBLAS_STATUS_ARCH_MISMATCH, "CUBLAS_STATUS_ARCH_MISMATCH",
       "the function requires an architectural feature absent from the device"},
      {CUBLAS_STATUS_MAPPING_ERROR, "CUBLAS_STATUS_MAPPING_ERROR",
       "an access to GPU memory space failed"},
      {CUBLAS_STATUS_EXECUTION_FAILED, "CUBLAS_STATUS_EXECUTION_FAILED",
       "the function failed to launch on the GPU"},
      {CUBLAS_STATUS_INTERNAL_ERROR, "CUBLAS_STATUS_INTERNAL_ERROR",
       "an internal operation failed"},
      {CUBLAS_STATUS_NOT_SUPPORTED, "CUBLAS_STATUS_NOT_SUPPORTED",
       "the requested functionality is not supported"},
      {CUBLAS_STATUS_LICENSE_ERROR, "CUBLAS_STATUS_LICENSE_ERROR", "the license check failed"},
  });
  for (const StatusText& entry : known) {
    if (entry.status == status) return entry;
  }
  return {status, "<unknown>", "<unknown>"};
}

}  // namespace

const char* cublasGetStatusName(cublasStatus_t status) { return describe(status).name; }
const char* cublasGetStatusString(cublasStatus_t status) { return describe(status).text; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) { return Cublas::create(handle); }
cublasStatus_t cublasDestroy(cublasHandle_t handle) { return Cublas::destroy(handle); }

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return Cublas::call(handle, [&](LibraryHandle& state) { state.stream = stream; });
}

cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
  return Cublas::call(handle, [&](const LibraryHandle& state) {
    Cublas::require(stream != nullptr);
    *stream = state.stream;
  });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return Cublas::call(handle, [&](LibraryHandle& state) {
    const int base = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    Cublas::require(base >= CUBLAS_DEFAULT_MATH && base <= CUBLAS_TF32_TENSOR_OP_MATH);
    state.math_mode = mode;
  });
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* mode) {
  return Cublas::call(handle, [&](const LibraryHandle& state) {
    Cublas::require(mode != nullptr);
    *mode = static_cast<cublasMath_t>(state.math_mode);
  });
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int64_t m, int64_t n,
    int64_t k, const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
    long long a_stride, const void* b, cudaDataType b_type, int64_t ldb, long long b_stride,
    const void* beta, void* c, cudaDataType c_type, int64_t ldc, long long c_stride, int64_t count,
    cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  return Cublas::call(handle, [&](const LibraryHandle& state) {
    const int mode = state.math_mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    const Gemm first{
        .operation_a = host_operation(transa),
        .operation_b = host_operation(transb),
        .a = stored_as(host_operation(transa), {a, a_type, m, k, lda}),
        .b = stored_as(host_operation(transb), {b, b_type, k, n, ldb}),
        .c = {c, c_type, m, n, ldc},
        .depth = k,
        .uses_tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32 ||
                     (compute == CUBLAS_COMPUTE_32F && mode == CUBLAS_TF32_TENSOR_OP_MATH)};
    Cublas::require(m >= 0 && n >= 0 && k >= 0 && count >= 0 && alpha != nullptr &&
                    beta != nullptr);
    Cublas::require(first.a.has_valid_leading() && first.b.has_valid_leading() &&
                    first.c.has_valid_leading());
    Cublas::require(is_supported(compute, a_type, b_type, c_type), CUBLAS_STATUS_NOT_SUPPORTED);
    if (m == 0 || n == 0 || count == 0) return;
    // The manual leaves results that overlap undefined.
    Cublas::require(count == 1 || c_stride != 0);

    const auto submit = [&](auto product_scale, auto old_scale) {
      state.submit("cuBLAS gemm", [=](int device) {
        for (int64_t i = 0; i < count; ++i) {
          Gemm gemm = first;
          gemm.a = first.a.advanced(i * a_stride);
          gemm.b = first.b.advanced(i * b_stride);
          gemm.c = first.c.advanced(i * c_stride);
          gemm.run(device, product_scale, old_scale);
        }
      });
    };
    if (c_type == CUDA_R_64F) {
      submit(load_as<double>(alpha), load_as<double>(beta));
    } else {
      submit(load_as<float>(alpha), load_as<float>(beta));
    }
  });
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa,
                                          cublasOperation_t transb, int m, int n, int k,
                                          const void* alpha, const void* a, cudaDataType a_type,
                                          int lda, long long a_stride, const void* b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_stride, int count,
                                          cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx_64(handle, transa, transb, m, n, k, alpha, a, a_type, lda,
                                       a_stride, b, b_type, ldb, b_stride, beta, c, c_type, ldc,
                                       c_stride, count, compute, algorithm);
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t transa,
                               cublasOperation_t transb, int64_t m, int64_t n, int64_t k,
                               const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
                               const void* b, cudaDataType b_type, int64_t ldb, const void* beta,
                               void* c, cudaDataType c_type, int64_t ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx_64(handle, transa, transb, m, n, k, alpha, a, a_type, lda, 0, b,
                                       b_type, ldb, 0, beta, c, c_type, ldc, 0, 1, compute,
                                       algorithm);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                            cublasOperation_t transb, int m, int n, int k, const void* alpha,
                            const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx_64(handle, transa, transb, m, n, k, alpha, a, a_type, lda, 0, b,
                                       b_type, ldb, 0, beta, c, c_type, ldc, 0, 1, compute,
                                       algorithm);
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa,
                           cublasOperation_t transb, int m, int n, int k, const float* alpha,
                           const float* a, int lda, const float* b, int ldb, const float* beta,
                           float* c, int ldc) {
  return cublasGemmEx(handle, transa, transb, m, n, k, alpha, a, CUDA_R_32F, lda, b, CUDA_R_32F,
                      ldb, beta, c, CUDA_R_32F, ldc, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

cublasStatus_t cublasStrsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
                           cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n,
                           const float* alpha, const float* a, int lda, float* b, int ldb) {
  return trsm(handle, side, fill, operation, diagonal, m, n, alpha, a, lda, b, ldb, 1, false);
}

cublasStatus_t cublasStrsmBatched(cublasHandle_t handle, cublasSideMode_t side,
                                  cublasFillMode_t fill, cublasOperation_t operation,
                                  cublasDiagType_t diagonal, int m, int n, const float* alpha,
                                  const float* const* a, int lda, float* const* b, int ldb,
                                  int count) {
  return trsm(handle, side, fill, operation, diagonal, m, n, alpha, static_cast<const void*>(a),
              lda, static_cast<const void*>(b), ldb, count, true);
}

cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t transa,
                           cublasOperation_t transb, int m, int n, int k, const double* alpha,
                           const double* a, int lda, const double* b, int ldb, const double* beta,
                           double* c, int ldc) {
  return cublasGemmEx(handle, transa, transb, m, n, k, alpha, a, CUDA_R_64F, lda, b, CUDA_R_64F,
                      ldb, beta, c, CUDA_R_64F, ldc, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT);
}

cublasStatus_t cublasDtrsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
                           cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n,
                           const double* alpha, const double* a, int lda, double* b, int ldb) {
  return trsm(handle, side, fill, operation, diagonal, m, n, alpha, a, lda, b, ldb, 1, false);
}

cublasStatus_t cublasDtrsmBatched(cublasHandle_t handle, cublasSideMode_t side,
                                  cublasFillMode_t fill, cublasOperation_t operation,
                                  cublasDiagType_t diagonal, int m, int n, const double* alpha,
                                  const double* const* a, int lda, double* const* b, int ldb,
                                  int count) {
  return trsm(handle, side, fill, operation, diagonal, m, n, alpha, static_cast<const void*>(a),
              lda, static_cast<const void*>(b), ldb, count, true);
}
