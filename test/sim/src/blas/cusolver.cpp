// cuSOLVER's Cholesky routines, with its documented argument rules, over the host's LAPACK.
#include <cusolverDn.h>

#include <limits>

#include "blas/device_matrix.hpp"
#include "blas/library.hpp"
#include "memory/transfer.hpp"

using namespace gnomon_sim;

/// The last argument is Fortran's hidden length of the first.
template <class T>
using LapackRoutine = void(const char* triangle, const int* order, T* matrix, const int* leading,
                           int* info, size_t);

extern "C" {
LapackRoutine<float> spotrf_, spotri_;
LapackRoutine<double> dpotrf_, dpotri_;
}

namespace {

using Cusolver = Library<cusolverDnHandle_t, cusolverStatus_t, CUSOLVER_STATUS_NOT_INITIALIZED,
                         CUSOLVER_STATUS_INVALID_VALUE, CUSOLVER_STATUS_EXECUTION_FAILED>;

/// Any size would do. It is not 0, so that a caller who ignores it is caught.
int workspace_size(int order) { return order + 1; }

template <class T>
DeviceMatrix checked_triangle(cublasFillMode_t fill, int order, const void* data, int leading) {
  const bool is_lower = fill == CUBLAS_FILL_MODE_LOWER;
  const DeviceMatrix triangle{data,  data_type_of<T>, order,
                              order, leading,         is_lower ? Part::lower : Part::upper};
  Cusolver::require((is_lower || fill == CUBLAS_FILL_MODE_UPPER) && order >= 0 &&
                    triangle.has_valid_leading());
  return triangle;
}

template <class T>
void apply(LapackRoutine<T>* routine, int device, const DeviceMatrix& triangle, void* info) {
  std::vector<T> values = triangle.read<T>(device);
  const auto order = static_cast<int>(triangle.rows);
  int outcome = 0;
  if (order > 0)
    routine(triangle.part == Part::lower ? "L" : "U", &order, values.data(), &order, &outcome, 1);
  triangle.write(device, values);
  write_on_device(device, info, &outcome, sizeof outcome);
}

/// Fills with NaN what the real routine is free to use as scratch.
template <class T>
void destroy(int device, const DeviceMatrix& scratch) {
  scratch.write(device, std::vector<T>(scratch.size(), std::numeric_limits<T>::quiet_NaN()));
}

template <class T>
cusolverStatus_t query_size(cusolverDnHandle_t handle, cublasFillMode_t fill, int order,
                            const T* matrix, int leading, int* size) {
  return Cusolver::call(handle, [&](const LibraryHandle& /*state*/) {
    checked_triangle<T>(fill, order, matrix, leading);
    Cusolver::require(size != nullptr);
    *size = workspace_size(order);
  });
}

template <class T>
cusolverStatus_t run_one(const char* name, LapackRoutine<T>* routine, cusolverDnHandle_t handle,
                         cublasFillMode_t fill, int order, T* matrix, int leading, T* workspace,
                         int size, int* info) {
  return Cusolver::call(handle, [&](const LibraryHandle& state) {
    const DeviceMatrix triangle = checked_triangle<T>(fill, order, matrix, leading);
    Cusolver::require(size >= workspace_size(order));
    state.submit(name, [=](int device) {
      destroy<T>(device, {workspace, data_type_of<T>, size, 1, size});
      apply<T>(routine, device, triangle, info);
    });
  });
}

template <class T>
cusolverStatus_t factor_batch(LapackRoutine<T>* routine, cusolverDnHandle_t handle,
                              cublasFillMode_t fill, int order, T** matrices, int leading,
                              int* infos, int count) {
  return Cusolver::call(handle, [&](const LibraryHandle& state) {
    const DeviceMatrix shape = checked_triangle<T>(fill, order, nullptr, leading);
    Cusolver::require(count >= 1);
    state.submit("cuSOLVER potrfBatched", [=](int device) {
      for (int i = 0; i < count; ++i) {
        DeviceMatrix triangle = shape.in_batch(device, static_cast<const void*>(matrices), i);
        apply<T>(routine, device, triangle, infos + i);
        triangle.part = shape.part == Part::lower ? Part::strictly_upper : Part::strictly_lower;
        destroy<T>(device, triangle);
      }
    });
  });
}

}  // namespace

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) { return Cusolver::create(handle); }
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) { return Cusolver::destroy(handle); }

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  return Cusolver::call(handle, [&](LibraryHandle& state) { state.stream = stream; });
}

cusolverStatus_t cusolverDnSpotrf_bufferSize(cusolverDnHandle_t handle, cublasFillMode_t fill,
                                             int n, float* a, int lda, int* size) {
  return query_size(handle, fill, n, a, lda, size);
}

cusolverStatus_t cusolverDnSpotrf(cusolverDnHandle_t handle, cublasFillMode_t fill, int n, float* a,
                                  int lda, float* workspace, int size, int* info) {
  return run_one("cuSOLVER potrf", spotrf_, handle, fill, n, a, lda, workspace, size, info);
}

cusolverStatus_t cusolverDnSpotri_bufferSize(cusolverDnHandle_t handle, cublasFillMode_t fill,
                                             int n, float* a, int lda, int* size) {
  return query_size(handle, fill, n, a, lda, size);
}

cusolverStatus_t cusolverDnSpotri(cusolverDnHandle_t handle, cublasFillMode_t fill, int n, float* a,
                                  int lda, float* workspace, int size, int* info) {
  return run_one("cuSOLVER potri", spotri_, handle, fill, n, a, lda, workspace, size, info);
}

cusolverStatus_t cusolverDnSpotrfBatched(cusolverDnHandle_t handle, cublasFillMode_t fill, int n,
                                         float** a, int lda, int* infos, int count) {
  return factor_batch(spotrf_, handle, fill, n, a, lda, infos, count);
}

cusolverStatus_t cusolverDnDpotrf_bufferSize(cusolverDnHandle_t handle, cublasFillMode_t fill,
                                             int n, double* a, int lda, int* size) {
  return query_size(handle, fill, n, a, lda, size);
}

cusolverStatus_t cusolverDnDpotrf(cusolverDnHandle_t handle, cublasFillMode_t fill, int n,
                                  double* a, int lda, double* workspace, int size, int* info) {
  return run_one("cuSOLVER potrf", dpotrf_, handle, fill, n, a, lda, workspace, size, info);
}

cusolverStatus_t cusolverDnDpotri_bufferSize(cusolverDnHandle_t handle, cublasFillMode_t fill,
                                             int n, double* a, int lda, int* size) {
  return query_size(handle, fill, n, a, lda, size);
}

cusolverStatus_t cusolverDnDpotri(cusolverDnHandle_t handle, cublasFillMode_t fill, int n,
                                  double* a, int lda, double* workspace, int size, int* info) {
  return run_one("cuSOLVER potri", dpotri_, handle, fill, n, a, lda, workspace, size, info);
}

cusolverStatus_t cusolverDnDpotrfBatched(cusolverDnHandle_t handle, cublasFillMode_t fill, int n,
                                         double** a, int lda, int* infos, int count) {
  return factor_batch(dpotrf_, handle, fill, n, a, lda, infos, count);
}
