#pragma once

#include <gnomon/expr/index.hpp>

namespace gnomon::detail {

/// The CPU's loops for a `Take` of a plain tensor that is a whole right side. They only move bytes.
template <class Node, class T>
struct TakeSheet {
  static constexpr int kSlots = 1 + Node::slots;
  static constexpr int kSource = kSlots - 1;
  static constexpr index_t kLine = 64;
  using AnySheet = Sheet<serial::Unit<cpu, 1>, kSlots>;
  using Walks = typename AnySheet::Walks;

  template <class Unit>
  GNOMON_XINLINE static void run(const Node& node, const CpuSheet& given) {
    const AnySheet sheet = given.in_registers<serial::Unit<cpu, 1>, kSlots>();
    const bool whole_rows = sheet.walks[0].step == kSizeOf<T> &&
                            sheet.walks[kSource].step == kSizeOf<T> &&
                            sheet.lanes * kSizeOf<T> >= kLine &&
                            node.index.same_in_all_lanes(sheet.full(sheet.walks, 0).after(1));
    if (whole_rows) return copy_rows<Unit>(node, sheet, given.access.streaming);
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
    constexpr int kAhead = 64;
    if (walks[0].step != kSizeOf<T> || walks[2].step != kSizeOf<I> || walks[kSource].step != 0 ||
        stride != kSizeOf<T> || index.rule.ignores) {
      return lane;
    }
    const auto extent = static_cast<std::uint64_t>(index.rule.end);
    const T* const source = pointer_at<const T>(walks[kSource].offset);
    const I* const indices = pointer_at<const I>(walks[2].offset);
    T* const results = pointer_at<T>(walks[0].offset);
    // Fetching ahead only pays where the source is beyond the nearer caches.
    const index_t last_fetch = index.rule.end * kSizeOf<T> > 1 << 20 ? end - kAhead - kBatch : -1;
    for (; lane + kBatch <= end; lane += kBatch) {
      if (lane <= last_fetch) {
        GNOMON_DETAIL_UNROLL_SLOTS
        for (int k = 0; k < kBatch; ++k) {
          const auto distance = static_cast<std::uint64_t>(indices[lane + kAhead + k]) * sizeof(T);
          prefetch_lines<1>(
              static_cast<index_t>(static_cast<std::uint64_t>(address_of(source)) + distance));
        }
      }
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kBatch; ++k) {
        const auto position = static_cast<std::uint64_t>(indices[lane + k]);
        if (__builtin_expect(position >= extent, 0)) return lane;
        __builtin_memcpy(results + lane + k, source + position, sizeof(T));
      }
    }
    return lane;
  }

  /// The hardware cannot foresee the next row, so indices are read some rows ahead of the copy.
  template <class Unit>
  GNOMON_XINLINE static void copy_rows(const Node& node, const AnySheet& sheet, bool streaming) {
    constexpr index_t kRing = 16;
    const index_t bytes = sheet.lanes * kSizeOf<T>;
    const index_t ahead = clamped<index_t>(4096 / bytes, 1, kRing - 1);
    // Where each row is, or 0 if its index picks none.
    index_t sources[kRing] = {};
    index_t next = 0;
    index_t to = sheet.walks[0].offset;
    Walks walks = sheet.walks;
    for (index_t row = -ahead; row < sheet.rows; ++row) {
      if (row + ahead < sheet.rows) {
        const index_t position = node.index.get(sheet.full(walks, 0).after(1), 0);
        next = position < 0 ? 0 : walks[kSource].offset + position * node.strides[0];
        sources[(row + ahead) & (kRing - 1)] = next;
        advance(walks, sheet.row_steps);
      }
      if (row < 0) continue;
      if (const index_t from = sources[row & (kRing - 1)]; __builtin_expect(from == 0, 0)) {
        for (index_t lane = 0; lane < sheet.lanes; ++lane) {
          pointer_at<T>(to)[lane] = static_cast<T>(node.otherwise);
        }
      } else if (__builtin_expect(streaming, 0)) {
        copy_row<Unit, true>(to, from, next, bytes);
      } else {
        copy_row<Unit, false>(to, from, next, bytes);
      }
      to += sheet.row_steps[0];
    }
  }

  /// The row has a cache line at least. Fetches the row at `next` meanwhile.
  template <class Unit, bool kStreams>
  GNOMON_XINLINE static void copy_row(index_t to, index_t from, index_t next, index_t bytes) {
    const auto copy_line = [&](index_t at, bool streams) GNOMON_DETAIL_LAMBDA {
      keep_branches();
      prefetch_lines<1>(next + at);
      unrolled<0, kLine / 4 / Unit::lanes>([&](auto k) GNOMON_DETAIL_LAMBDA {
        const index_t first = k.value * Unit::lanes;
        const auto words = Unit::template load_dense<float>({from + at, 4}, first);
        if (streams) return Unit::template store_dense<float>({to + at, 4}, first, words, true);
        const auto raw = words.raw;
        __builtin_memcpy(pointer_at<char>(to + at + 4 * first), &raw, sizeof raw);
      });
    };
    index_t at = kStreams || bytes >= 16 * kLine ? -to & (kLine - 1) : 0;
    if (at != 0) copy_line(0, false);
    for (; at <= bytes - kLine; at += kLine) copy_line(at, kStreams);
    if (at != bytes) copy_line(bytes - kLine, false);
  }
};

}  // namespace gnomon::detail
