#pragma once

#include <gnomon/simd/isa.hpp>

namespace gnomon::detail {

/// In place of a position.
inline constexpr index_t kBadIndex = -1;
inline constexpr index_t kIgnoredIndex = -2;

/// Says whether adjacent indices all lie in [0, last].
template <class Index>
struct CheckIndices {
  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const Index* indices, index_t count, Lane<Index> last,
                                       bool* are_valid) {
    // The sign bit of any index, or of its distance below `last`.
    typename Unit::template Pack<Lane<Index>> signs = 0;
    index_t done = 0;
    for (; done + Unit::lanes <= count; done += Unit::lanes) {
      const auto pack = Unit::template load_block<Index>(indices + done);
      signs = signs | pack | (last - pack);
    }
    *are_valid = !any_lane(signs < 0);
    for (; done < count; ++done) {
      keep_branches();
      const Lane<Index> index = indices[done];
      *are_valid &= index >= 0 && index <= last;
    }
  }
};

template <class Index>
bool are_below(const Index* indices, index_t count, index_t end) {
  if (std::is_unsigned_v<Index> && end > kTop<Index>) return true;
  bool are_valid = false;
  vectorised<void (*)(const Index*, index_t, Lane<Index>, bool*), CheckIndices<Index>,
             kSizeOf<Lane<Index>>>()(
      indices, count, static_cast<Lane<Index>>(lesser<index_t>(end - 1, kTop<Index>)), &are_valid);
  return are_valid;
}

}  // namespace gnomon::detail
