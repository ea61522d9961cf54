// Kernel<OP, xpu>::Launch, the check after it, and the tools for a user's kernel.
#include "support/tensors.hpp"

#if defined(__CUDACC__)
#include <cub/block/block_reduce.cuh>
#endif

using namespace gnomon;
using namespace support;

namespace launch_ops {

struct axpy {
  GNOMON_XINLINE static void Map(index_t i, float* y, const float* x, float a) { y[i] += a * x[i]; }
};

struct store_diagonal {
  template <class xpu>
  GNOMON_XINLINE static void Map(index_t i, Tensor<xpu, 2> matrix, OpReq req) {
    assign(matrix(i, i), req, matrix[i][0] + static_cast<float>(matrix.size(-1)));
  }
};

struct tally {
  template <class T>
  GNOMON_XINLINE static void Map(index_t i, T* counts, const float* bins, IndexCheck check) {
    if (check(bins[i], 2, i)) atomic_add(counts + static_cast<int>(bins[i]), 1);
  }
};

/// A container has a `View` too, and is passed as one.
struct Settings {
  using View = const char*;
  float value;
};

struct store_setting {
  GNOMON_XINLINE static void Map(index_t i, float* y, Settings settings) { y[i] = settings.value; }
};

struct fail_at {
  static void Map(index_t i, index_t bad) {
    if (i == bad) throw std::domain_error("from Map");
  }
};

#if defined(__CUDACC__)
struct block_sum {
  __device__ static void Map(float* total, int count) {
    extern __shared__ float staged[];
    __shared__ cub::BlockReduce<float, 64>::TempStorage storage;
    float own = 0;
    for (int i = static_cast<int>(threadIdx.x); i < count; i += 64) staged[i] = 1;
    for (int i = static_cast<int>(threadIdx.x); i < count; i += 64) own += staged[i];
    own = cub::BlockReduce<float, 64>(storage).Sum(own);
    if (threadIdx.x == 0) total[blockIdx.y] = own;
  }
};

__global__ void own_kernel() {}
#endif

}  // namespace launch_ops

using namespace launch_ops;

BOOST_AUTO_TEST_SUITE(launches)

BOOST_AUTO_TEST_CASE_TEMPLATE(an_argument_of_the_users_type_arrives_as_it_is, xpu, Devices) {
  const TensorContainer<xpu, 1> y(Shape{1});
  Kernel<store_setting, xpu>::Launch(nullptr, 1, y.data(), Settings{5});
  BOOST_TEST(y.item() == 5.0F);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(each_index_runs_once_and_no_other, xpu, Devices) {
  const SmallThresholds thresholds;
  Stream<xpu> stream;
  const StreamScope scope(stream);
  for (const index_t count : {0, 1, 255, 256, 257, 1000}) {
    const auto x = counting_tensor<xpu>(Shape{1300}, 1);
    const auto y = vector_of<xpu>(Values(1300, 0));
    Kernel<axpy, xpu>::Launch(stream, count, y.data(), x.data(), 1.0F);
    Kernel<axpy, xpu>::Launch(&stream, count, y.data(), x.data(), 2.0F);
    Kernel<axpy, xpu>::Launch(nullptr, count, y.data(), x.data(), -2.0F);
    Values expected = counting(count, 1);
    expected.resize(1300);
    CHECK_VALUES(y, expected);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_negative_count_is_refused, xpu, Devices) {
  using Axpy = Kernel<axpy, xpu>;
  float* const none = nullptr;
  BOOST_CHECK_EXCEPTION(Axpy::Launch(nullptr, -1, none, none, 1.0F), ShapeError, names_this_line());
  BOOST_CHECK_EXCEPTION(Axpy::Launch(nullptr, -1, none, none, 1.0F), ShapeError,
                        mentions("axpy cannot run -1 times"));
  BOOST_TEST(activity_of([&] { Axpy::Launch(nullptr, 0, none, none, 1.0F); }).launches == 0);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(kernels_take_tensors_and_requests, xpu, Devices) {
  const auto a = counting_tensor<xpu>(Shape{2, 2});
  Kernel<store_diagonal, xpu>::Launch(nullptr, 2, a, kWriteTo);
  CHECK_VALUES(a, {2, 1, 2, 4});
  Kernel<store_diagonal, xpu>::Launch(nullptr, 2, a, kNullOp);
  Kernel<store_diagonal, xpu>::Launch(nullptr, 2, a, kAddTo);
  CHECK_VALUES(a, {6, 1, 2, 8});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(atomics_add_and_bad_indices_are_recorded, xpu, Devices) {
  const SmallThresholds thresholds;
  const Stream<xpu> stream(nullptr);
  Values bins(200, 1);
  bins[3] = 0;
  bins[150] = 0.5;
  const auto given = vector_of<xpu>(bins);
  const auto check = [&]<class T>(T /*zero*/) {
    const auto counts = vector_of<xpu, T>({0, 0});
    const auto run = [&](index_t count) {
      Kernel<tally, xpu>::Launch(stream, count, counts.data(), given.data(),
                                 stream.index_check("tally"));
      stream.synchronize();
    };
    BOOST_CHECK_EXCEPTION(run(200), IndexError, mentions("tally: index 0.5 at (150)"));
    run(4);
    CHECK_VALUES(counts, {2, 201});
  };
  check(float{});
  check(double{});
  check(float16{});
  check(std::int64_t{});
}

BOOST_AUTO_TEST_CASE(an_exception_from_a_cpu_thread_reaches_the_caller) {
  using Failing = Kernel<fail_at, cpu>;
  BOOST_CHECK_THROW(Failing::Launch(nullptr, 100000, 99999), std::domain_error);
}

#if defined(__CUDACC__)
BOOST_AUTO_TEST_CASE(a_cooperative_launch_gets_more_than_48_kb) {
  const auto total = vector_of<gpu>({0, 0});
  Kernel<block_sum, gpu>::Launch(
      nullptr, LaunchConfig{.grid = dim3(1, 2), .block = 64, .shared_bytes = 60000}, total.data(),
      15000);
  CHECK_VALUES(total, {15000, 15000});
}

BOOST_AUTO_TEST_CASE(a_refused_launch_is_named_and_work_goes_on) {
  using Sum = Kernel<block_sum, gpu>;
  const auto total = vector_of<gpu>({0});
  const LaunchConfig too_wide{.grid = 3, .block = 2048};
  const auto describes_it = [](const CudaError& error) {
    return mentions("block_sum with grid (3, 1, 1), block (2048, 1, 1)")(error) &&
           error.recoverable() &&
           (error.code() == cudaErrorInvalidValue || error.code() == cudaErrorInvalidConfiguration);
  };
  BOOST_CHECK_EXCEPTION(Sum::Launch(nullptr, too_wide, total.data(), 0), CudaError, describes_it);
  BOOST_CHECK_EXCEPTION(Sum::Launch(nullptr, too_wide, total.data(), 0), CudaError,
                        names_this_line());
  BOOST_CHECK_THROW(Sum::Launch(nullptr, LaunchConfig{1, 64, 1 << 20}, total.data(), 0), CudaError);
  BOOST_CHECK_THROW(Sum::Launch(nullptr, LaunchConfig{-1, 64}, total.data(), 0), ShapeError);
  CHECK_VALUES(total + 1, {1});
}

BOOST_AUTO_TEST_CASE(the_check_serves_a_users_own_launch) {
  own_kernel<<<1, 32>>>();
  CUDA_POST_KERNEL_CHECK(own_kernel);
  own_kernel<<<1, 2048>>>();
  BOOST_CHECK_EXCEPTION(CUDA_POST_KERNEL_CHECK(own_kernel), CudaError,
                        mentions("own_kernel failed"));
  own_kernel<<<1, 2048>>>();
  BOOST_CHECK_EXCEPTION(CUDA_POST_KERNEL_CHECK("by name"), CudaError, names_this_line());
}

BOOST_AUTO_TEST_CASE(a_pending_error_is_not_blamed_on_the_launch) {
  auto y = vector_of<gpu>({1});
  own_kernel<<<1, 2048>>>();
  BOOST_CHECK_EXCEPTION(y += 1, CudaError, mentions("earlier than the launch"));
  y += 1;
  CHECK_VALUES(y, {2});
}
#endif

BOOST_AUTO_TEST_SUITE_END()
