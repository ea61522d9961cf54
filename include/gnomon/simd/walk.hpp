#pragma once

#include <gnomon/core/config.hpp>

namespace gnomon::detail {

/// A value that changes linearly from lane to lane: a byte address, or a coordinate.
/// Treating the two alike lets one planner order, merge and split the axes of any expression.
struct LaneWalk {
  index_t offset;
  index_t step;

  GNOMON_DETAIL_INLINE index_t at(index_t lane) const { return offset + lane * step; }

  /// As one instruction of a GPU, of which nvcc keeps no part in registers around a loop.
  GNOMON_DETAIL_INLINE index_t at_fused(index_t lane) const {
#if defined(__CUDA_ARCH__)
    index_t result = 0;
    asm("mad.lo.s64 %0, %1, %2, %3;" : "=l"(result) : "l"(lane), "l"(step), "l"(offset));
    return result;
#else
    return at(lane);
#endif
  }
};

/// Belongs in every loop over packs. g++ 12 otherwise if-converts such a loop for its own
/// vectoriser, and with AVX-512 turns `flag ? a + b : b` into an add that masks only lane 0 in.
/// It also keeps g++ from vectorising a short loop over slots, which makes it slower.
GNOMON_DETAIL_INLINE void keep_branches() {
#if !defined(__CUDA_ARCH__) && !defined(__clang__)
  asm volatile("");
#endif
}

/// The condition of an innermost loop. g++ otherwise takes a deeply nested loop for a short one,
/// and keeps its sums in memory sooner than the values of the loops around it.
#define GNOMON_DETAIL_GOES_ON(condition) __builtin_expect_with_probability(condition, 1, 0.98)

/// The same index, which the compiler then cannot turn into a second pointer for each tensor. It
/// also does the work of `keep_branches`.
GNOMON_DETAIL_INLINE index_t unrelated(index_t index) {
#if !defined(__CUDA_ARCH__)
  asm volatile("" : "+r"(index));
#endif
  return index;
}

template <class T>
GNOMON_DETAIL_INLINE T* pointer_at(index_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

GNOMON_DETAIL_INLINE index_t address_of(const void* pointer) {
  return reinterpret_cast<index_t>(pointer);
}

}  // namespace gnomon::detail
