// Eigen, mdspan, Thrust and CUB, which take long to compile.

#include <numeric>

#if __has_include(<Eigen/Core>)
// Eigen 3.4 annotates its functions for the device in a way that nvcc warns of.
#define EIGEN_NO_CUDA
#include <Eigen/Core>
#endif
#if defined(__CUDACC__)
#include <cuda_fp16.h>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>

#include <cub/device/device_scan.cuh>
#include <cuda/std/mdspan>
#include <cuda/std/span>
#endif

#include "interop/support.hpp"

BOOST_AUTO_TEST_SUITE(libraries)

#if __has_include(<Eigen/Core>)
template <class Matrix>
bool shows_same_elements(Matrix&& matrix) {
  const auto view = view_of(std::forward<Matrix>(matrix));
  // NOLINTNEXTLINE(bugprone-use-after-move): nothing is moved
  bool same = view.size() == matrix.size() && view.size() > 0;
  for (index_t row = 0; row < matrix.rows(); ++row) {
    for (index_t column = 0; column < matrix.cols(); ++column) {
      if constexpr (decltype(view)::rank == 1) {
        same &= view(row + column) == matrix(row, column);
      } else {
        same &= view(row, column) == matrix(row, column);
      }
    }
  }
  return same && view.data() == matrix.data();
}

BOOST_AUTO_TEST_CASE(eigen_matrices_maps_and_blocks_are_viewed_in_place) {
  Values numbers = counting(40);
  using RowMajor = Eigen::Matrix<double, 4, 5, Eigen::RowMajor>;
  Eigen::MatrixXd by_columns = Eigen::Map<Eigen::MatrixXd>(numbers.data(), 4, 5);
  const RowMajor by_rows = by_columns;
  BOOST_TEST(shows_same_elements(by_columns));
  BOOST_TEST(shows_same_elements(by_rows));
  BOOST_TEST(shows_same_elements(by_columns.block(1, 2, 2, 3)));
  BOOST_TEST(shows_same_elements(by_rows.block(1, 2, 2, 3)));
  BOOST_TEST(shows_same_elements(by_columns.transpose()));
  BOOST_TEST(shows_same_elements(by_columns.array()));
  BOOST_TEST(shows_same_elements(by_columns.row(2)));
  BOOST_TEST(shows_same_elements(by_columns.col(2)));
  BOOST_TEST(shows_same_elements(by_rows.col(2)));
  BOOST_TEST(shows_same_elements(by_columns.diagonal()));
  BOOST_TEST(shows_same_elements(
      Eigen::Map<const Eigen::MatrixXd, 0, Eigen::Stride<9, 2>>(numbers.data(), 3, 4)));
  const Eigen::Ref<Eigen::MatrixXd> reference = by_columns.rightCols(2);
  BOOST_TEST(shows_same_elements(reference));

  static_assert(std::is_same_v<decltype(view_of(by_rows.row(0))), Tensor<cpu, 1, const double>>);
  view_of(by_columns.block(1, 2, 2, 3))(1, 2) = -1;
  BOOST_TEST(by_columns(2, 4) == -1);
}
#endif

#if defined(__CUDACC__)
BOOST_AUTO_TEST_CASE(mdspans_keep_their_layout) {
  namespace md = cuda::std;
  using Extents = md::dextents<int, 2>;
  Values numbers = counting(12);
  const auto read = [](const auto& span) {
    return read_in_kernel<cpu>(elements_of(view_of(span)));
  };
  CHECK_SAME(read(md::mdspan(numbers.data(), 2, 3)), counting(6));
  CHECK_SAME(read(md::mdspan<double, Extents, md::layout_left>(numbers.data(), 2, 3)),
             {0, 2, 4, 1, 3, 5});
  const md::layout_stride::mapping<Extents> gaps(Extents(2, 2), md::array<int, 2>{6, 2});
  CHECK_SAME(read(md::mdspan(numbers.data() + 1, gaps)), {1, 3, 7, 9});
  CHECK_SAME(read(md::mdspan(numbers.data(), 2, 0)), {});
  BOOST_TEST(view_of(md::mdspan<const double, md::extents<int>>(&numbers[5])).item() == 5);
  BOOST_TEST(view_of(md::span(numbers.data(), 4)).size() == 4);

  const auto on_device = counting_tensor<gpu>(Shape{6});
  const Tensor<gpu, 2> view = view_of<gpu>(md::mdspan(on_device.data(), 2, 3));
  CHECK_SAME(stored(view[1]), {3, 4, 5});
}

BOOST_AUTO_TEST_CASE(thrust_vectors_are_viewed_on_their_device) {
  thrust::host_vector<float> on_host(3, 2.0F);
  thrust::device_vector<float> on_device = on_host;
  const Tensor<cpu, 1> host_view = view_of(on_host);
  BOOST_TEST((host_view.data() == &on_host[0] && host_view.size() == 3));
  view_of(on_device) += 1.0F;
  BOOST_TEST(static_cast<float>(on_device[2]) == 3);

  using Halves = thrust::device_vector<__half>;
  static_assert(std::is_same_v<decltype(view_of(std::declval<const Halves&>())),
                               Tensor<gpu, 1, const float16>>);
}

BOOST_AUTO_TEST_CASE(thrust_and_cub_consume_a_formula_unevaluated) {
  const auto x = counting_tensor<gpu>(Shape{50, 100});
  const auto offsets = counting_tensor<gpu>(Shape{50}, 1);
  const TensorContainer<gpu, 1, std::int32_t> sums(Shape{5000});
  const float step = 7;
  const auto residue = [step] __host__ __device__(float value) { return int(value) % int(step); };
  Values expected;
  for (int column = 0; column < 100; ++column) {
    for (int row = 0; row < 50; ++row) expected.push_back((row * 100 + column + row + 1) % 7);
  }
  std::partial_sum(expected.begin(), expected.end(), expected.begin());

  const auto counted = activity_of([&] {
    const auto range = elements_of(elementwise(residue, x.transpose() + offsets));
    static_assert(std::random_access_iterator<decltype(range.begin())>);
    BOOST_TEST(thrust::reduce(range.begin(), range.end()) == expected.back());

    std::size_t bytes = 0;
    const auto scan = [&](void* storage) {
      return cub::DeviceScan::InclusiveSum(storage, bytes, range.begin(), sums.data(), 5000);
    };
    BOOST_TEST_REQUIRE(scan(nullptr) == cudaSuccess);
    void* storage = nullptr;
    BOOST_TEST_REQUIRE(cudaMalloc(&storage, bytes) == cudaSuccess);
    BOOST_TEST(scan(storage) == cudaSuccess);
    BOOST_TEST(cudaFree(storage) == cudaSuccess);
  });
  BOOST_TEST((counted.launches == 0 && counted.allocations == 0));
  CHECK_SAME(stored(sums), expected);
}
#endif

BOOST_AUTO_TEST_SUITE_END()
