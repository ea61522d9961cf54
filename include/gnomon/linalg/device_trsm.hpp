#pragma once

#include <gnomon/linalg/device_blas.hpp>
#include <gnomon/linalg/triangles.hpp>

#if defined(__CUDACC__)
namespace gnomon::detail {

/// The batched routines are made for many small matrices.
inline bool goes_one_by_one(index_t batch, index_t order) {
  return batch == 1 || (batch <= 8 && order >= 256);
}

/// The most matrices in one batched call, which keeps it within every extent of a grid.
inline constexpr index_t kMostInOneCall = 65535;

template <class T>
struct ListMatrices : Unstoppable {
  static constexpr const char* name = "list_matrices";
  static constexpr int max_threads = 256;

  GNOMON_DETAIL_DEVICE static void Map(T** list, T* first, index_t stride, index_t count) {
    const index_t matrix = index_t{blockIdx.x} * max_threads + threadIdx.x;
    if (matrix < count) list[matrix] = first + matrix * stride;
  }
};

/// The pointers to a batch's matrices, in device memory, as the batched routines take them.
template <class T>
class MatrixList {
 public:
  MatrixList(T* first, index_t stride, index_t count, StreamRef stream, const Call& call)
      : memory_(Runtime<gpu>::scratch(count * kSizeOf<T*>, stream, call)) {
    constexpr int kThreads = ListMatrices<T>::max_threads;
    Kernel<ListMatrices<T>, gpu>::Launch({stream, call.caller},
                                         LaunchConfig{divide_up(count, kThreads), kThreads}, data(),
                                         first, stride, count);
  }

  T** data() const { return static_cast<T**>(memory_.get()); }

 private:
  Memory memory_;
};

template <class T, class ForFloat, class ForDouble>
auto routine_for(ForFloat for_float, ForDouble for_double) {
  if constexpr (std::is_same_v<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

template <class T>
struct DeviceTrsm {
  TriangularSystem<T> system;
  /// Null for one call for each matrix.
  const T* const* listed_a = nullptr;
  T* const* listed_y = nullptr;

  static void issue(const LaunchRecord& launch) {
    const auto& [system, listed_a, listed_y] = *static_cast<const DeviceTrsm*>(launch.arguments);
    const Call call{"trsm", launch.site.caller};
    const HandleLoan<Cublas> loan(launch.stream, call);
    check_cublas(cublasSetStream(loan.handle(), launch.native), "cublasSetStream", call);
    const BlasSystem form(system);
    const T one = 1;
    const auto solve = [&](auto routine, auto a, auto y, auto... count) {
      check_cublas(routine(loan.handle(), form.on_the_left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT,
                           form.lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER,
                           form.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT,
                           form.m, form.n, &one, a, form.leading, y, form.m, count...),
                   "cuBLAS's trsm", call);
    };
    const index_t batch = system.a.batch;
    for (index_t next = 0; next < batch; next += listed_a == nullptr ? 1 : kMostInOneCall) {
      if (listed_a == nullptr) {
        solve(routine_for<T>(cublasStrsm, cublasDtrsm),
              system.a.data + next * system.a.batch_stride,
              system.y + next * system.elements_of_one());
      } else {
        solve(routine_for<T>(cublasStrsmBatched, cublasDtrsmBatched), listed_a + next,
              listed_y + next, static_cast<int>(lesser(batch - next, kMostInOneCall)));
      }
    }
    CUDA_POST_KERNEL_CHECK(launch);
  }

  void launch(StreamRef stream, const Call& call) const {
    expect_bytes(system.bytes());
    const auto name = [] { return "trsm"; };
    launch_on_gpu({{name, call.caller}, stream, issue, this, sizeof(DeviceTrsm)});
  }
};

template <class T>
void run_trsm(gpu /*device*/, const TriangularSystem<T>& system, StreamRef stream,
              const Call& call) {
  static_cast<void>(&kHasHandleForCapture<Cublas, T>);
  const Triangles<T>& a = system.a;
  if (goes_one_by_one(a.batch, a.order())) return DeviceTrsm<T>{system}.launch(stream, call);
  const MatrixList<const T> listed_a(a.data, a.batch_stride, a.batch, stream, call);
  const MatrixList<T> listed_y(system.y, system.elements_of_one(), a.batch, stream, call);
  DeviceTrsm<T>{system, listed_a.data(), listed_y.data()}.launch(stream, call);
}

}  // namespace gnomon::detail
#endif
