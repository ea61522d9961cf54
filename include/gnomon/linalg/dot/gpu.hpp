#pragma once

#include <gnomon/expr/evaluator.hpp>
#include <gnomon/launch/collectives.hpp>
#include <gnomon/linalg/device_blas.hpp>

// cuBLAS takes operands of one type. These are the products of weights that are narrower.
#if defined(__CUDACC__)
namespace gnomon::detail {

/// A few rows by a matrix of B, which is read in packs of 16 bytes where its lines are aligned.
/// Each block leaves the sums over its part of the depth.
template <class A, class B, int kRows>
struct GpuStream : Polls<false> {
  static constexpr const char* name = "dot";
  static constexpr int max_threads = 256;
  static constexpr int kWarps = max_threads / kWarp;
  static constexpr int kLanes = lesser(16 / kSizeOf<B>, 8);
  /// Columns for a warp where they are dense, which then share the loads of a.
  static constexpr int kColumns = 4;
  using Lanes = serial::Unit<gpu, kLanes>;
  using P = serial::Pack<float, kLanes>;

  struct Job {
    GemmMatrix<const A> a;
    GemmMatrix<const B> b;
    /// (batch, parts, rows, columns)
    float* sums;
    int parts;
    int part_depth;

    __host__ __device__ bool by_rows() const {
      return b.layout.column_stride == 1 && b.layout.columns > 1;
    }
    __host__ __device__ index_t block_columns() const {
      return by_rows() ? kWarp * kLanes : kWarps * kColumns;
    }
    __host__ __device__ index_t row_groups() const { return divide_up(a.layout.rows, kRows); }
    __host__ __device__ index_t strips() const {
      return divide_up(b.layout.columns, block_columns());
    }
  };

  /// Groups of rows are neighbours in the grid, so that the second finds b in the cache.
  GNOMON_DETAIL_DEVICE static void Map(const Job& job) {
    index_t rest = blockIdx.x;
    const auto next = [&](index_t count) {
      const index_t quotient = quick_quotient(rest, count);
      const index_t remainder = rest - quotient * count;
      rest = quotient;
      return remainder;
    };
    const index_t row = next(job.row_groups()) * kRows;
    const index_t column = next(job.strips()) * job.block_columns();
    const index_t first_sum = (rest * job.a.layout.rows + row) * job.b.layout.columns;
    const index_t begin = next(job.parts) * job.part_depth;
    Share share{{},
                job.b.data + rest * job.b.batch_stride,
                job.sums + first_sum,
                lesser<index_t>(job.a.layout.rows - row, kRows),
                column,
                begin,
                lesser(begin + job.part_depth, job.b.layout.rows)};
    GNOMON_DETAIL_UNROLL
    for (int i = 0; i < kRows; ++i) {
      share.a[i] = job.a.data + rest * job.a.batch_stride +
                   (row + lesser<index_t>(i, share.rows - 1)) * job.a.layout.row_stride;
    }
    job.by_rows() ? add_rows(job, share) : add_columns(job, share);
  }

 private:
  struct Share {
    const A* a[kRows];
    const B* b;
    float* sums;
    index_t rows;
    index_t column;
    index_t begin;
    index_t end;
  };

  template <class T>
  GNOMON_DETAIL_DEVICE static P load(const T* first, index_t step, index_t count) {
    return convert<float>(
        Lanes::template load<T>({address_of(first), step * kSizeOf<T>}, 0,
                                static_cast<int>(lesser<index_t>(count, kLanes))));
  }

  /// A thread keeps a pack of columns, and the warps take turns at the rows of b.
  GNOMON_DETAIL_DEVICE static void add_rows(const Job& job, const Share& share) {
    // Padded, so that reading it across has no bank conflicts.
    __shared__ float of_warp[kWarps][kLanes][kWarp + kWarp / kLanes];
    const int warp = static_cast<int>(threadIdx.x / kWarp);
    const int lane = static_cast<int>(threadIdx.x % kWarp);
    const index_t columns = job.b.layout.columns;
    const index_t column = share.column + index_t{lane} * kLanes;
    P sums[kRows];
    GNOMON_DETAIL_UNROLL
    for (int i = 0; i < kRows; ++i) sums[i] = 0.0F;
    constexpr int kInFlight = 4;
    for (index_t first = share.begin + warp; first < share.end;
         first += index_t{kInFlight} * kWarps) {
      P terms[kInFlight];
      GNOMON_DETAIL_UNROLL
      for (int turn = 0; turn < kInFlight; ++turn) {
        const index_t k = first + index_t{turn} * kWarps;
        terms[turn] = load(share.b + k * job.b.layout.row_stride + column, 1,
                           k < share.end ? greater<index_t>(columns - column, 0) : 0);
      }
      GNOMON_DETAIL_UNROLL
      for (int turn = 0; turn < kInFlight; ++turn) {
        const index_t k = first + index_t{turn} * kWarps;
        if (k >= share.end) break;
        GNOMON_DETAIL_UNROLL
        for (int i = 0; i < kRows; ++i) {
          sums[i] = sums[i] +
                    terms[turn] * static_cast<float>(share.a[i][k * job.a.layout.column_stride]);
        }
      }
    }
    GNOMON_DETAIL_UNROLL
    for (int i = 0; i < kRows; ++i) {
      GNOMON_DETAIL_UNROLL
      for (int j = 0; j < kLanes; ++j) of_warp[warp][j][lane] = sums[i][j];
      __syncthreads();
      const int own = static_cast<int>(threadIdx.x);
      if (i < share.rows && own < kWarp * kLanes && share.column + own < columns) {
        float total = 0;
        GNOMON_DETAIL_UNROLL
        for (const auto& other : of_warp) total += other[own % kLanes][own / kLanes];
        share.sums[i * columns + share.column + own] = total;
      }
      __syncthreads();
    }
  }

  /// A warp goes down a few columns.
  GNOMON_DETAIL_DEVICE static void add_columns(const Job& job, const Share& share) {
    const index_t columns = job.b.layout.columns;
    const index_t column = share.column + index_t{threadIdx.x / kWarp} * kColumns;
    const index_t lane = threadIdx.x % kWarp;
    float sums[kRows][kColumns] = {};
    for (index_t k = share.begin + lane * kLanes; k < share.end; k += index_t{kWarp} * kLanes) {
      P terms[kColumns];
      GNOMON_DETAIL_UNROLL
      for (int j = 0; j < kColumns; ++j) {
        terms[j] =
            load(share.b + k * job.b.layout.row_stride + (column + j) * job.b.layout.column_stride,
                 job.b.layout.row_stride, column + j < columns ? share.end - k : 0);
      }
      GNOMON_DETAIL_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const index_t step = job.a.layout.column_stride;
        const P factors = load(share.a[i] + k * step, step, share.end - k);
        GNOMON_DETAIL_UNROLL
        for (int each = 0; each < kColumns * kLanes; ++each) {
          sums[i][each / kLanes] += factors[each % kLanes] * terms[each / kLanes][each % kLanes];
        }
      }
    }
    GNOMON_DETAIL_UNROLL
    for (int each = 0; each < kRows * kColumns; ++each) {
      const int i = each / kColumns;
      const int j = each % kColumns;
      const float total = reduce_warp<op::Add>(sums[i][j]);
      if (lane == 0 && i < share.rows && column + j < columns) {
        share.sums[i * columns + column + j] = total;
      }
    }
  }
};

struct GpuSumOfParts {
  static constexpr const char* name = "dot";

  template <class T>
  GNOMON_DETAIL_DEVICE static void Map(index_t index, const GemmMatrix<T>& c, const float* sums,
                                       int parts, float scale, bool accumulate) {
    const index_t results = c.layout.rows * c.layout.columns;
    const index_t matrix = quick_quotient(index, results);
    const index_t place = index - matrix * results;
    const index_t row = quick_quotient(place, c.layout.columns);
    float total = 0;
    for (int part = 0; part < parts; ++part)
      total += sums[(matrix * parts + part) * results + place];
    T& element = c.data[matrix * c.batch_stride + row * c.layout.row_stride +
                        (place - row * c.layout.columns) * c.layout.column_stride];
    element = static_cast<T>(scale * total + (accumulate ? static_cast<float>(element) : 0));
  }
};

template <int kRows, class T, class B>
void stream_weights(const Gemm<T, T, B>& gemm, StreamRef stream, const Call& call) {
  using Op = GpuStream<T, B, kRows>;
  constexpr index_t kEnoughBlocks = 512;
  typename Op::Job job{gemm.a, gemm.b, nullptr, 1, 0};
  const index_t blocks = gemm.batch * job.row_groups() * job.strips();
  const index_t grain = job.by_rows() ? 64 : 1024;
  const index_t depth = round_up(divide_up(gemm.k(), divide_up(kEnoughBlocks, blocks)), grain);
  job.part_depth = static_cast<int>(lesser<index_t>(depth, gemm.k()));
  job.parts = static_cast<int>(divide_up(gemm.k(), depth));
  const index_t results = index_t{gemm.batch} * gemm.m() * gemm.n();
  const Memory sums = Runtime<gpu>::scratch(results * job.parts * kSizeOf<float>, stream, call);
  job.sums = static_cast<float*>(sums.get());
  expect_bytes(gemm.bytes());
  Kernel<Op, gpu>::Launch({stream, call.caller}, LaunchConfig{blocks * job.parts, Op::max_threads},
                          job);
  Kernel<GpuSumOfParts, gpu>::Launch({stream, call.caller}, results, gemm.c,
                                     static_cast<const float*>(job.sums), job.parts,
                                     static_cast<float>(gemm.scale), gemm.accumulate);
}

/// Converts b a section at a time for `multiply`: some matrices of a batch, or some columns of one.
template <class T, class A, class B, class Multiply>
void for_each_section_of_b(const Gemm<T, A, B>& gemm, StreamRef stream, const Call& call,
                           const Multiply& multiply) {
  const OperatorLabel label("dot");
  const index_t depth = gemm.k();
  const index_t fitting = greater<index_t>(thresholds.section_bytes / kSizeOf<T> / depth, 1);
  const index_t columns = lesser<index_t>(fitting >= 128 ? fitting / 128 * 128 : fitting, gemm.n());
  const bool is_shared = gemm.b.batch_stride == 0;
  const index_t matrices = is_shared ? gemm.batch : lesser<index_t>(fitting / columns, gemm.batch);
  const Memory scratch = Runtime<gpu>::scratch(
      (is_shared ? 1 : matrices) * depth * columns * kSizeOf<T>, stream, call);
  const MatrixLayout from = gemm.b.layout;
  for (index_t first = 0; first < gemm.batch; first += matrices) {
    for (index_t column = 0; column < gemm.n(); column += columns) {
      const index_t count = lesser(matrices, gemm.batch - first);
      const Shape shape{is_shared ? 1 : count, depth, lesser(columns, gemm.n() - column)};
      const Shape strides{depth * shape[2], from.column_stride == 1 ? shape[2] : 1,
                          from.column_stride == 1 ? 1 : depth};
      const Tensor<gpu, 3, T> wide(static_cast<T*>(scratch.get()), shape, strides, stream);
      const Tensor<gpu, 3, const B> narrow(
          gemm.b.data + first * gemm.b.batch_stride + column * from.column_stride, shape,
          {gemm.b.batch_stride, from.row_stride, from.column_stride}, stream);
      Evaluator<gpu>::store(wide, as_expr(narrow), call);
      Gemm<T, A, T> part{gemm.a,     {wide.data(), matrix_layout(wide), is_shared ? 0 : strides[0]},
                         gemm.c,     static_cast<int>(count),
                         gemm.scale, gemm.accumulate,
                         gemm.tf32};
      part.a.data += first * gemm.a.batch_stride;
      part.c.data += first * gemm.c.batch_stride + column * gemm.c.layout.column_stride;
      part.c.layout.columns = shape[2];
      multiply(part);
    }
  }
}

template <class T, class A, class B>
void run_gemm(gpu device, const Gemm<T, A, B>& gemm, StreamRef stream, const Call& call) {
  if constexpr (std::is_same_v<B, T>) {
    run_gemm(device, gemm.transposed(), stream, call);
  } else {
    if constexpr (std::is_same_v<A, T>) {
      if (gemm.m() == 1) return stream_weights<1>(gemm, stream, call);
      if (gemm.m() <= kFewRows) return stream_weights<4>(gemm, stream, call);
    }
    for_each_section_of_b(gemm, stream, call,
                          [&](const auto& part) { run_gemm(device, part, stream, call); });
  }
}

}  // namespace gnomon::detail
#endif
