// Matrices are column-major. The expected values are worked out by hand, and exact.
#include <cublas_v2.h>
#include <cusolverDn.h>

#include <cmath>
#include <cstdint>

#include "support.hpp"

namespace {

constexpr float one = 1;
constexpr float zero = 0;

struct Handles : FreshSimulator {
  Handles() {
    BOOST_REQUIRE_EQUAL(cublasCreate(&cublas), CUBLAS_STATUS_SUCCESS);
    BOOST_REQUIRE_EQUAL(cusolverDnCreate(&cusolver), CUSOLVER_STATUS_SUCCESS);
  }

  /// The result is 2 by 2 when `m` is 2 and `k` is 3.
  cublasStatus_t multiply(cublasOperation_t operation, int m, int k, int lda, int ldb, int ldc,
                          const float* beta = &zero) const {
    return cublasSgemm(cublas, operation, CUBLAS_OP_N, m, 2, k, &one, a, lda, b, ldb, beta, c, ldc);
  }

  cublasHandle_t cublas = nullptr;
  cusolverDnHandle_t cusolver = nullptr;
  float* a = upload<float>({1, 2, 3, 4, 5, 6});
  float* b = upload<float>({1, 0, 1, 0, 1, 0});
  float* c = unwritten<float>(4);
};

template <class Status>
void succeeds(Status status) {
  BOOST_REQUIRE_EQUAL(status, Status{});
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(blas, Handles)

BOOST_AUTO_TEST_CASE(gemm_multiplies_and_accumulates) {
  succeeds(multiply(CUBLAS_OP_N, 2, 3, 2, 3, 2));
  expect_values(c, {6, 8, 3, 4});
  succeeds(multiply(CUBLAS_OP_T, 2, 3, 3, 3, 2, &one));
  expect_values(c, {6 + 4, 8 + 10, 3 + 2, 4 + 5});
  succeeds(multiply(CUBLAS_OP_N, 2, 0, 2, 1, 2));
  expect_values(c, {0, 0, 0, 0});
}

BOOST_AUTO_TEST_CASE(gemm_enforces_the_argument_rules) {
  constexpr auto invalid = CUBLAS_STATUS_INVALID_VALUE;
  BOOST_TEST(multiply(CUBLAS_OP_N, 2, 3, 1, 3, 2) == invalid);
  BOOST_TEST(multiply(CUBLAS_OP_T, 2, 3, 2, 3, 2) == invalid);
  BOOST_TEST(multiply(CUBLAS_OP_N, 2, 3, 2, 2, 2) == invalid);
  BOOST_TEST(multiply(CUBLAS_OP_N, 2, 3, 2, 3, 1) == invalid);
  BOOST_TEST(multiply(CUBLAS_OP_N, -1, 3, 2, 3, 2) == invalid);
  BOOST_TEST(multiply(CUBLAS_OP_N, 0, 3, 0, 3, 1) == invalid);
  BOOST_TEST(multiply(CUBLAS_OP_N, 2, 3, 2, 3, 2, nullptr) == invalid);
  BOOST_TEST(multiply(CUBLAS_OP_CONJG, 2, 3, 3, 3, 2) == invalid);
  BOOST_TEST(cublasGemmEx(cublas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, a, CUDA_R_32F, 1, b,
                          CUDA_R_32F, 1, &zero, c, CUDA_R_16F, 1, CUBLAS_COMPUTE_32F,
                          CUBLAS_GEMM_DEFAULT) == CUBLAS_STATUS_NOT_SUPPORTED);
  BOOST_TEST(cudaPeekAtLastError() == cudaSuccess);
  succeeds(cublasDestroy(cublas));
  BOOST_TEST(multiply(CUBLAS_OP_N, 2, 3, 2, 3, 2) == CUBLAS_STATUS_NOT_INITIALIZED);
}

BOOST_AUTO_TEST_CASE(gemm_checks_memory_as_a_kernel_would) {
  succeeds(multiply(CUBLAS_OP_N, 2, 3, 2, 3, 2, &one));
  expect_fault("never written");
  succeeds(multiply(CUBLAS_OP_N, 2, 3, 3, 3, 2));
  expect_fault("out of bounds");
}

BOOST_AUTO_TEST_CASE(gemm_waits_for_its_turn_on_the_stream) {
  cudaStream_t stream = non_blocking_stream();
  ok(cudaMemset(c, 0, 4 * sizeof(float)));
  succeeds(cublasSetStream(cublas, stream));
  succeeds(multiply(CUBLAS_OP_N, 2, 3, 2, 3, 2));
  expect_values(c, {0, 0, 0, 0});
  ok(cudaStreamSynchronize(stream));
  expect_values(c, {6, 8, 3, 4});
}

BOOST_AUTO_TEST_CASE(batch_of_halves_shares_an_operand) {
  const auto* row = upload<std::uint16_t>({0x3C00, 0x4000});                      // 1, 2
  const auto* columns = upload<std::uint16_t>({0x4200, 0x4400, 0x3800, 0xBC00});  // 3, 4, 0.5, -1
  auto* results = unwritten<std::uint16_t>(2);
  succeeds(cublasGemmStridedBatchedEx(
      cublas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 2, &one, row, CUDA_R_16F, 1, 0, columns, CUDA_R_16F,
      2, 2, &zero, results, CUDA_R_16F, 1, 1, 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  expect_values(results, {0x4980, 0xBE00});  // 11, -1.5
}

BOOST_AUTO_TEST_CASE(tf32_keeps_ten_bits) {
  const float* fine = upload<float>({1 + 0x1p-10F + 0x1p-13F});
  succeeds(cublasGemmEx(cublas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, fine, CUDA_R_32F, 1, a,
                        CUDA_R_32F, 1, &zero, c, CUDA_R_32F, 1, CUBLAS_COMPUTE_32F_FAST_TF32,
                        CUBLAS_GEMM_DEFAULT));
  expect_values(c, {1 + 0x1p-10F});
}

BOOST_AUTO_TEST_CASE(trsm_solves_with_one_triangle) {
  const double scale = 1;
  const double* lower = upload<double>({2, 1, NAN, 4});
  double* x = upload<double>({2, 9});
  const auto solve = [&](int lda) {
    return cublasDtrsmBatched(cublas, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N,
                              CUBLAS_DIAG_NON_UNIT, 2, 1, &scale, upload<const double*>({lower}),
                              lda, upload<double*>({x}), 2, 1);
  };
  BOOST_TEST(solve(1) == CUBLAS_STATUS_INVALID_VALUE);
  succeeds(solve(2));
  expect_values(x, {1, 2});
}

BOOST_AUTO_TEST_CASE(cholesky_factor_and_inverse) {
  constexpr auto lower = CUBLAS_FILL_MODE_LOWER;
  float* matrix = upload<float>({4, 2, 99, 2});
  int* info = unwritten<int>(1);
  int size = 0;
  succeeds(cusolverDnSpotrf_bufferSize(cusolver, lower, 2, matrix, 2, &size));
  auto* workspace = unwritten<float>(size);
  BOOST_TEST(cusolverDnSpotrf(cusolver, lower, 2, matrix, 1, workspace, size, info) ==
             CUSOLVER_STATUS_INVALID_VALUE);
  succeeds(cusolverDnSpotrf(cusolver, lower, 2, matrix, 2, workspace, size, info));
  expect_values(matrix, {2, 1, 99, 1});
  succeeds(cusolverDnSpotri(cusolver, lower, 2, matrix, 2, workspace, size, info));
  expect_values(matrix, {0.5, -0.5, 99, 1});
  expect_values(info, {0});
}

BOOST_AUTO_TEST_CASE(batched_cholesky_names_the_pivot_and_spoils_the_other_triangle) {
  float* good = upload<float>({4, 2, 2, 2});
  float* bad = upload<float>({1, 2, 2, 1});
  int* infos = unwritten<int>(2);
  succeeds(cusolverDnSpotrfBatched(cusolver, CUBLAS_FILL_MODE_LOWER, 2, upload<float*>({good, bad}),
                                   2, infos, 2));
  expect_values(infos, {0, 2});
  expect_values(good, {2, 1});
  BOOST_TEST(std::isnan(download(good, 4)[2]));
}

BOOST_AUTO_TEST_SUITE_END()
