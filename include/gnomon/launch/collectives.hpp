#pragma once

#include <gnomon/launch/blocks.hpp>
#include <gnomon/simd/lanes.hpp>

#if defined(__CUDACC__)
#include <cub/warp/warp_reduce.cuh>

// Each joins one value from every thread of a team, in a fixed order, and gives the result to all
// of them. Every thread of the block must make the call. `Op` is commutative and works on packs.
namespace gnomon::detail {

inline constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

namespace op {
struct Maximum;
struct Minimum;
}  // namespace op

/// `Op{}(a, b)` within a reduction, where it does not matter which of two zeros or NaNs wins. That
/// makes an extreme one instruction, and not four.
template <class Op, class P>
GNOMON_DETAIL_DEVICE P join_packs(const P& a, const P& b) {
  constexpr bool kHasInstruction =
#if __CUDA_ARCH__ >= 800
      std::is_same_v<typename P::Value, float> && kOneOf<Op, op::Maximum, op::Minimum>;
#else
      false;
#endif
  if constexpr (kHasInstruction) {
    const auto extreme = [](float x, float y) GNOMON_DETAIL_LAMBDA {
      float result = 0;
      // NOLINTNEXTLINE(bugprone-branch-clone): it does not compare the instructions
      if constexpr (std::is_same_v<Op, op::Maximum>) {
        asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(x), "f"(y));
      } else {
        asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(x), "f"(y));
      }
      return result;
    };
    return serial::lanewise<float>(extreme, a, b);
  } else {
    return Op{}(a, b);
  }
}

template <class Op>
struct OnValues {
  template <class T>
  GNOMON_DETAIL_DEVICE T operator()(T a, T b) const {
    return join_packs<Op>(serial::Pack<T, 1>(a), serial::Pack<T, 1>(b))[0];
  }
};

/// CUB has shorter code for a sum that it can recognise.
template <class Op, class T>
using ForCub =
    std::conditional_t<kFloating<T>&& requires { Op::is_sum; }, ::cuda::std::plus<>, OnValues<Op>>;

/// Joins lanes whose numbers differ only in the bits from `first` up to below `end`.
template <class Op, class T>
GNOMON_DETAIL_DEVICE T join_lanes(T value, int first, int end) {
  GNOMON_DETAIL_NO_UNROLL
  for (int distance = first; distance < end; distance *= 2) {
    value = OnValues<Op>{}(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

/// Only the first lane gets the result.
template <class Op, class T>
GNOMON_DETAIL_DEVICE T reduce_warp(T value) {
  __shared__ typename cub::WarpReduce<T>::TempStorage storage[kMaxTeam / kWarp];
  return cub::WarpReduce<T>(storage[threadIdx.x / kWarp]).Reduce(value, ForCub<Op, T>{});
}

template <class Op, class T>
GNOMON_DETAIL_DEVICE T join_warp(T value) {
  return __shfl_sync(kWholeWarp, reduce_warp<Op>(value), 0);
}

/// For any number of whole warps, where CUB's BlockReduce must know the block's size when it is
/// compiled. Not inlined: it runs once for thousands of elements, and is long.
template <class Op, class T>
__device__ __noinline__ T join_block(T value) {
  __shared__ T of_warp[kMaxTeam / kWarp];
  __shared__ T result;
  value = reduce_warp<Op>(value);
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  if (threadIdx.x == 0) {
    GNOMON_DETAIL_UNROLL
    for (unsigned warp = 1; warp < kMaxTeam / kWarp; ++warp) {
      if (warp * kWarp >= blockDim.x) break;
      value = ForCub<Op, T>{}(value, of_warp[warp]);
    }
    result = value;
  }
  __syncthreads();
  return result;
}

/// A team is `threads` neighbours: a power of two up to a warp, or else the whole block.
template <class Op, class T>
GNOMON_DETAIL_DEVICE T join_team(T value, int threads) {
  if (threads < kWarp) return join_lanes<Op>(value, 1, threads);
  return threads == kWarp ? join_warp<Op>(value) : join_block<Op>(value);
}

/// A team is `threads` neighbours in rows of `width`, at most a warp. Joins each column.
template <class Op, class T>
__device__ __noinline__ T join_column(T value, int width, int threads) {
  value = join_lanes<Op>(value, width, lesser(threads, kWarp));
  if (threads <= kWarp) return value;
  __shared__ T of_thread[kColumnBlock];
  __shared__ T results[kColumnBlock / 2];
  const int thread = static_cast<int>(threadIdx.x);
  const int first = thread & -threads;
  T& result = results[first / 2 + thread % kWarp];
  of_thread[thread] = value;
  __syncthreads();
  if (thread - first < kWarp) {
    GNOMON_DETAIL_UNROLL
    for (int other = kWarp; other < kColumnBlock; other += kWarp) {
      if (other < threads) value = OnValues<Op>{}(value, of_thread[thread + other]);
    }
    result = value;
  }
  __syncthreads();
  return result;
}

}  // namespace gnomon::detail
#endif
