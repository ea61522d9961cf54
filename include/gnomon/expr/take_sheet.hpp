#pragma once

#include <gnomon/expr/index.hpp>

namespace gnomon::detail {

/// The CPU's loops for a `Take` of a plain tensor that is a whole right side. They only move bytes.
template <class Node, class T>
struct TakeSheet {
  static constexpr int kSlots = 1 + Node::slots;
  static constexpr int kSource = kSlots - 1;
  static constexpr index_t kRowsAhead = 8;
  using AnySheet = Sheet<serial::Unit<cpu, 1>, kSlots>;
  using Walks = typename AnySheet::Walks;

  template <class Unit>
  GNOMON_XINLINE static void run(const Node& node, const CpuSheet& given) {
    const AnySheet sheet = given.in_registers<serial::Unit<cpu, 1>, kSlots>();
    const bool whole_rows = sheet.walks[0].step == kSizeOf<T> &&
                            sheet.walks[kSource].step == kSizeOf<T> &&
                            sheet.lanes * kSizeOf<T> >= 4 * Unit::lanes &&
                            node.index.same_in_all_lanes(sheet.full(sheet.walks, 0).after(1));
    if (whole_rows) return copy_rows<Unit>(node, sheet, given.access);
    Walks walks = sheet.walks;
    for (index_t row = 0; row < sheet.rows; ++row, advance(walks, sheet.row_steps)) {
      for (index_t lane = 0; lane < sheet.lanes;) {
        lane = copy_valid_run(node.index, walks, node.strides[0], lane, sheet.lanes);
        for (const index_t end = lesser(lane + 64, sheet.lanes); lane < end; ++lane) {
          keep_branches();
          const index_t position = node.index.get(sheet.full(walks, lane).after(1), 0);
          *pointer_at<T>(walks[0].at(lane)) =
              position < 0
                  ? static_cast<T>(node.otherwise)
                  : *pointer_at<const T>(walks[kSource].at(lane) + position * node.strides[0]);
        }
      }
    }
  }

  template <class Index>
  GNOMON_XINLINE static index_t copy_valid_run(const Index& /*index*/, const Walks& /*walks*/,
                                               index_t /*stride*/, index_t lane, index_t /*end*/) {
    return lane;
  }

  /// Picks from adjacent elements for as long as the indices need no rule. Returns the next lane.
  template <class I>
    requires kOneOf<I, std::int32_t, std::int64_t>
  GNOMON_XINLINE static index_t copy_valid_run(const CheckedIndex<Leaf<I>>& index,
                                               const Walks& walks, index_t stride, index_t lane,
                                               index_t end) {
    constexpr int kBatch = 8;
    if (walks[0].step != kSizeOf<T> || walks[2].step != kSizeOf<I> || walks[kSource].step != 0 ||
        stride != kSizeOf<T> || index.rule.ignores) {
      return lane;
    }
    const auto extent = static_cast<std::uint64_t>(index.rule.end);
    const T* const source = pointer_at<const T>(walks[kSource].offset);
    const I* const indices = pointer_at<const I>(walks[2].offset);
    T* const results = pointer_at<T>(walks[0].offset);
    for (; lane + kBatch <= end; lane += kBatch) {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kBatch; ++k) {
        const auto position = static_cast<std::uint64_t>(indices[lane + k]);
        if (__builtin_expect(position >= extent, 0)) return lane;
        __builtin_memcpy(results + lane + k, source + position, sizeof(T));
      }
    }
    return lane;
  }

  template <class Unit>
  GNOMON_XINLINE static void copy_rows(const Node& node, const AnySheet& sheet, CpuAccess access) {
    const index_t bytes = sheet.lanes * kSizeOf<T>;
    const index_t stride = node.strides[0];
    Walks walks = sheet.walks;
    for (index_t left = sheet.rows; left > 0; --left, advance(walks, sheet.row_steps)) {
      const index_t position = node.index.get(sheet.full(walks, 0).after(1), 0);
      if (__builtin_expect(position < 0, 0)) {
        for (index_t lane = 0; lane < sheet.lanes; ++lane) {
          pointer_at<T>(walks[0].offset)[lane] = static_cast<T>(node.otherwise);
        }
        continue;
      }
      copy_row<Unit>(walks[0].offset, walks[kSource].offset + position * stride, bytes,
                     access.streaming);
    }
  }

  /// The packs between the two ends are aligned in the destination.
  template <class Unit>
  GNOMON_XINLINE static void copy_row(index_t to, index_t from, index_t bytes, bool streaming) {
    constexpr index_t kPack = 4 * Unit::lanes;
    const auto copy_end = [&](index_t at) GNOMON_DETAIL_LAMBDA {
      const auto words = Unit::template load_dense<float>({from + at, 4}, 0).raw;
      __builtin_memcpy(pointer_at<char>(to + at), &words, kPack);
    };
    index_t at = -to & (kPack - 1);
    const auto copy_packs = [&](auto streams) GNOMON_DETAIL_LAMBDA {
      const auto copy_pack = [&](auto k) GNOMON_DETAIL_LAMBDA {
        keep_branches();
        const index_t first = k.value * Unit::lanes;
        Unit::template store_dense<float>({to + at, 4}, first,
                                          Unit::template load_dense<float>({from + at, 4}, first),
                                          streams.value != 0);
      };
      for (; at + 4 * kPack <= bytes; at += 4 * kPack) unrolled<0, 4>(copy_pack);
      for (; at + kPack <= bytes; at += kPack) copy_pack(Constant<0>{});
    };
    if (at != 0) copy_end(0);
    streaming ? copy_packs(Constant<1>{}) : copy_packs(Constant<0>{});
    if (at != bytes) copy_end(bytes - kPack);
  }
};

}  // namespace gnomon::detail
