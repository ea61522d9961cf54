#pragma once

#include <gnomon/plan/tuning.hpp>
#include <gnomon/simd/lanes.hpp>

// Where a GPU map cannot move 16 bytes at a time, neighbouring threads take neighbouring elements.
// The next few elements of one thread, which lie far apart, are then a *tall* pack. Each node loads
// all of it before anything waits, and takes its branches once for all of it.
namespace gnomon::detail {

#if defined(__CUDACC__)
template <int W>
struct TallUnit : serial::Unit<gpu, W> {
  static constexpr bool is_tall = true;

  /// Converts no element until it has asked for all.
  template <class T>
  GNOMON_DETAIL_INLINE static serial::Pack<Lane<T>, W> load(LaneWalk walk, int begin, int end) {
    if (walk.step == 0) return static_cast<Lane<T>>(*pointer_at<const T>(walk.offset));
    T elements[W] = {};
    for_each_address(walk, begin, end, [&](int lane, index_t address) GNOMON_DETAIL_LAMBDA {
      elements[lane] = *pointer_at<const T>(address);
    });
    serial::Pack<Lane<T>, W> result;
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < W; ++k) result.set(k, static_cast<Lane<T>>(elements[k]));
    return result;
  }

  template <class T>
  GNOMON_DETAIL_INLINE static void store(LaneWalk walk, int begin, int end,
                                         const serial::Pack<Lane<T>, W>& pack) {
    T elements[W];
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < W; ++k) elements[k] = static_cast<T>(pack[k]);
    for_each_address(walk, begin, end, [&](int lane, index_t address) GNOMON_DETAIL_LAMBDA {
      *pointer_at<T>(address) = elements[lane];
    });
  }

 private:
  /// The steps are opaque, or nvcc would keep each lane's offset in registers around every loop.
  template <class Body>
  GNOMON_DETAIL_INLINE static void for_each_address(LaneWalk walk, int begin, int end,
                                                    const Body& body) {
    const auto go = [&](bool is_whole) GNOMON_DETAIL_LAMBDA {
      GNOMON_DETAIL_UNROLL
      for (int lane = 0; lane < W; ++lane) {
        if (lane > 0) asm volatile("add.s64 %0, %0, %1;" : "+l"(walk.offset) : "l"(walk.step));
        if (is_whole || (lane >= begin && lane < end)) body(lane, walk.offset);
      }
    };
    end - begin == W ? go(true) : go(false);
  }
};
#endif

/// The lanes of a program's tall packs, or 1 if it has no use for them.
template <class AnyProgram>
constexpr int tall_lanes() {
  if (AnyProgram::splits_tall_packs || AnyProgram::calls_user) return 1;
  // The cost of a window is that of a loop, which is not unrolled.
  const bool has_windows = AnyProgram::stored_bytes == 16;
  const int cost = AnyProgram::cost / (has_windows ? 4 : 1);
  const int bytes = largest(2, AnyProgram::destination_bytes,
                            AnyProgram::lane_bytes == 8 && !has_windows ? 8 : 0);
  int lanes = kTallPackBytes / bytes;
  while (lanes > 1 && lanes * cost > kMostTallPackCost) lanes /= 2;
  return lanes;
}

}  // namespace gnomon::detail
