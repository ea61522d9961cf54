#pragma once

#include <gnomon/expr/reducers.hpp>

// What the two devices' running sums share. With `Times` for `Op`, each sum is a product.
namespace gnomon::detail {

/// A packed tensor of shape (slabs, length, width), whose middle axis is summed.
struct ScanShape {
  index_t slabs;
  index_t length;
  index_t width;

  index_t size() const { return slabs * length * width; }
};

template <class Op>
inline constexpr bool kIsPlus = std::is_same_v<Op, Plus>;

template <class Op>
inline constexpr const char* kScanName = kIsPlus<Op> ? "cumsum" : "cumulative_prod";

/// Adding it changes nothing, not even -0.
template <class Op, class Sum>
GNOMON_DETAIL_INLINE constexpr Sum empty_sum() {
  return kIsPlus<Op> ? -Sum{0} : Sum{1};
}

/// Kahan's sum of packs, which carries a scan from block to block with no growth in its error.
template <class Op, class P>
struct Carry {
  using Sum = typename P::Value;

  P sum;
  /// What `sum` has lost to rounding.
  P lost;

  GNOMON_DETAIL_INLINE static Carry empty() {
    return {P(empty_sum<Op, Sum>()), P(empty_sum<Op, Sum>())};
  }

  GNOMON_DETAIL_INLINE void add(const P& value) {
    const P term = kIsPlus<Op> ? value + lost : value;
    const P next = Op{}(sum, term);
    // The correction would turn an infinite sum into NaN.
    if constexpr (kFloating<Sum> && kIsPlus<Op>) {
      lost = choose(fabs(next) < kInfinity<Sum>, term - (next - sum), P(Sum{0}));
    }
    sum = next;
  }
};

}  // namespace gnomon::detail
