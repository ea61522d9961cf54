#pragma once

#include <gnomon/expr/index.hpp>

// The CPU's loops for a `Take` of a plain tensor that is a whole right side. A sheet's slots are
// the destination, those of the index, and the source.
namespace gnomon::detail {

/// g++ would drop a loop or a call that does nothing but fetch.
GNOMON_XINLINE void fetch_line(index_t address) {
  prefetch_lines<1>(address);
  keep_branches();
}

/// For rows that are adjacent in memory, have one index each, and fill a cache line at least.
template <class Node, class T, bool kStreams>
struct TakeRows {
  static constexpr int kSlots = 1 + Node::slots;
  static constexpr index_t kLine = 64;

  /// The hardware cannot foresee the next row, so indices are read some rows ahead of the copy.
  template <class Unit>
  GNOMON_XINLINE static void run(const Node& node, const CpuSheet& sheet) {
    constexpr index_t kRing = 16;
    const index_t rows = sheet.rows;
    const index_t bytes = sheet.lanes * kSizeOf<T>;
    const index_t ahead = clamped<index_t>(4096 / bytes, 1, lesser(kRing - 1, rows));
    Array<Walk, kSlots> down;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < kSlots; ++slot) {
      down[slot] = {sheet.lines[slot].offset, sheet.lines[slot].row_step};
    }
    // Where a row is, or 0 if its index picks none.
    const auto source_of = [&](index_t row) GNOMON_DETAIL_LAMBDA {
      const Cursor<serial::Unit<cpu, 1>, true> at{&down[1], nullptr, 0, sheet.faults, row};
      const index_t position = node.index.get(at, 0);
      return position < 0 ? 0 : down[kSlots - 1].at(row) + position * node.strides[0];
    };
    index_t sources[kRing];
    for (index_t row = 0; row < ahead; ++row) sources[row] = source_of(row);
    for (index_t row = 0; row < rows; ++row) {
      const index_t from = sources[row & (kRing - 1)];
      const index_t next = row + ahead < rows ? source_of(row + ahead) : from;
      sources[(row + ahead) & (kRing - 1)] = next;
      if (__builtin_expect(from != 0, 1)) {
        copy_row<Unit>(down[0].at(row), from, next, bytes);
        continue;
      }
      for (index_t lane = 0; lane < sheet.lanes; ++lane) {
        pointer_at<T>(down[0].at(row))[lane] = static_cast<T>(node.otherwise);
      }
    }
  }

  template <class Unit>
  GNOMON_XINLINE static void copy_row(index_t to, index_t from, index_t next, index_t bytes) {
    index_t at = kStreams ? -to & (kLine - 1) : 0;
    if (at != 0) copy_lines<Unit, 1>(to, from, next, false);
    for (; at <= bytes - 4 * kLine; at += 4 * kLine) {
      copy_lines<Unit, 4>(to + at, from + at, next + at, kStreams);
    }
    while (at < bytes) {
      const index_t last = lesser(at, bytes - kLine);
      copy_lines<Unit, 1>(to + last, from + last, next + last, kStreams && last == at);
      at += kLine;
    }
  }

  /// All the loads come first, and last the fetch of as many lines at `next`.
  template <class Unit, int kLines>
  GNOMON_XINLINE static void copy_lines(index_t to, index_t from, index_t next,
                                        [[maybe_unused]] bool streaming) {
    keep_branches();
    if constexpr (sizeof(T) < 4) {
      __builtin_memcpy(pointer_at<char>(to), pointer_at<const char>(from), kLines * kLine);
    } else {
      constexpr int kPacks = kLines * kLine / kSizeOf<T> / Unit::lanes;
      typename Unit::template Pack<T> packs[kPacks];
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kPacks; ++k) {
        packs[k] = Unit::template load_dense<T>({from, 0}, k * Unit::lanes);
      }
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kPacks; ++k) {
        Unit::template store_dense<T>({to, 0}, k * Unit::lanes, packs[k], streaming);
        keep_branches();
      }
    }
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < kLines; ++k) fetch_line(next + k * kLine);
  }
};

template <class Node, class T>
struct TakeSheet {
  static constexpr int kSlots = 1 + Node::slots;
  static constexpr int kSource = kSlots - 1;
  using Walks = Array<Walk, kSlots>;

  /// A `StoreKernel`, for the node.
  static void run(const void* erased, const CpuSheet& given) {
    const Node& node = *static_cast<const Node*>(erased);
    const auto sheet = given.in_registers<serial::Unit<cpu, 1>, kSlots>();
    if (sheet.walks[0].step == kSizeOf<T> && sheet.walks[kSource].step == kSizeOf<T> &&
        sheet.lanes * kSizeOf<T> >= 64 &&
        node.index.same_in_all_lanes(sheet.full(sheet.walks, 0).after(1))) {
      using Loop = void (*)(const Node&, const CpuSheet&);
      constexpr int kLaneBytes = largest(4, kSizeOf<T>);
      return (given.access.streaming
                  ? vectorised<Loop, TakeRows<Node, T, true>, kLaneBytes>()
                  : vectorised<Loop, TakeRows<Node, T, false>, kLaneBytes>())(node, given);
    }
    Walks walks = sheet.walks;
    for (index_t row = 0; row < sheet.rows; ++row, advance(walks, sheet.row_steps)) {
      for (index_t lane = 0; lane < sheet.lanes;) {
        if constexpr (kOneOf<decltype(node.index), CheckedIndex<Leaf<std::int32_t>>,
                             CheckedIndex<Leaf<std::int64_t>>>) {
          if (sheet.lanes - lane >= kBatch && is_lookup(node, walks)) {
            lane += look_up(
                pointer_at<T>(walks[0].at(lane)), pointer_at<const T>(walks[kSource].offset),
                node.index.rule.end,
                pointer_at<const typename decltype(node.index.child)::Element>(walks[2].at(lane)),
                sheet.lanes - lane, given.access.prefetches);
          }
        }
        for (const index_t end = lesser(lane + 64, sheet.lanes); lane < end; ++lane) {
          const index_t position = node.index.get(sheet.full(walks, lane).after(1), 0);
          *pointer_at<T>(walks[0].at(lane)) =
              position < 0
                  ? static_cast<T>(node.otherwise)
                  : *pointer_at<const T>(walks[kSource].at(lane) + position * node.strides[0]);
        }
      }
    }
  }

 private:
  static constexpr int kBatch = 16;

  /// Whether the results, the indices and the elements that they pick from are each adjacent.
  static bool is_lookup(const Node& node, const Walks& walks) {
    return walks[0].step == kSizeOf<T> && walks[2].step == node.index.child.stored_bytes &&
           walks[kSource].step == 0 && node.strides[0] == kSizeOf<T> && !node.index.rule.ignores;
  }

  /// Goes on for as long as the indices need no rule, and returns how many it did.
  template <class Index>
  __attribute__((noinline)) static index_t look_up(T* results, const T* source, index_t extent,
                                                   const Index* indices, index_t count,
                                                   bool beyond_cache) {
    constexpr index_t kAhead = 64;
    const bool fetches_source = extent * kSizeOf<T> >= streaming_threshold() / 2;
    const index_t last_fetch = fetches_source ? count - kAhead - kBatch : -1;
    index_t done = 0;
    for (; done + kBatch <= count; done += kBatch) {
      if (__builtin_expect(beyond_cache, 0)) {
        for (int k = 0; k < kBatch; k += 64 / largest(kSizeOf<T>, kSizeOf<Index>)) {
          fetch_line(address_of(indices + done + k) + 2048);
          fetch_line(address_of(results + done + k) + 2048);
        }
      }
      for (int k = 0; __builtin_expect(done <= last_fetch, 0) && k < kBatch; ++k) {
        const index_t coming = clamped<index_t>(indices[done + kAhead + k], 0, extent);
        fetch_line(address_of(source + coming));
      }
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kBatch; ++k) {
        const auto position = static_cast<std::uint64_t>(indices[done + k]);
        if (__builtin_expect(position >= static_cast<std::uint64_t>(extent), 0)) return done;
        __builtin_memcpy(results + done + k, source + position, sizeof(T));
      }
    }
    return done;
  }
};

/// Planning takes as long as copying some thousands of elements. This needs none if one thread will
/// do, nothing overlaps, and the axes merge into one sheet. False if it did nothing.
template <int N, class T>
bool run_short_take(const Tensor<cpu, N, T>& destination, const Slot<N>* slots, Span<Line> lines,
                    StoreKernel kernel, const void* node, const Call& call) {
  const index_t size = destination.size();
  if (size == 0 || destination.data() == nullptr || is_watched() || !destination.is_contiguous() ||
      size > thresholds.map_section * (cpu_threads() == 1 ? 16 : 1)) {
    return false;
  }
  const Slot<N> written = slot_of(destination, Role::destination);
  const auto slot_at = [&](int line) -> auto& { return line == 0 ? written : slots[line - 1]; };
  for (int line = 0; line < lines.size; ++line) {
    if (line > 0 && slot_at(line).operand.shares_range_with(written.operand)) return false;
    lines[line] = {slot_at(line).operand.origin, 0, 0, 0};
  }
  int axis = N - 1;
  const auto merge_axes = [&](index_t Line::* step) {
    index_t merged = 1;
    for (; axis >= 0; merged *= destination.shape()[axis--]) {
      for (int line = 0; line < lines.size && destination.shape()[axis] > 1; ++line) {
        if (merged == 1) lines[line].*step = slot_at(line).stride[axis];
        if (slot_at(line).stride[axis] != lines[line].*step * merged) return merged;
      }
    }
    return merged;
  };
  const index_t lanes = merge_axes(&Line::lane_step);
  const index_t rows = merge_axes(&Line::row_step);
  if (axis >= 0) return false;
  const FaultSlot faults = Runtime<cpu>::fault_slot({}, call);
  const CpuSheet sheet{lines.first, rows, lanes, &faults};
  ShortMap::Work work{kernel, node, sheet};
  Kernel<ShortMap, cpu>::Launch({StreamRef{}, call.caller}, 1, work);
  return true;
}

}  // namespace gnomon::detail
