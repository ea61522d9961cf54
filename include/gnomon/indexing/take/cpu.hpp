#pragma once

#include <gnomon/cpu/lookups.hpp>
#include <gnomon/expr/index.hpp>

namespace gnomon::detail {

/// The CPU's loops for a `Take`. The panel's walks are the result, those of the index, and those of
/// the source.
template <class Node>
class TakePanel {
 public:
  GNOMON_DETAIL_HOT static void run(const Node& node, const CpuPanel& given) {
    const auto panel = given.in_registers<serial::Unit<cpu, 1>, kSlots>();
    const bool picks_rows = node.index.same_in_all_lanes(panel.full(panel.walks, 0).after(1));
    if constexpr (kPlainSource) {
      if (picks_rows && panel.walks[0].step == kSizeOf<T> &&
          panel.walks[kSource].step == kSizeOf<T> && panel.lanes * kSizeOf<T> >= RowLookup::kLine) {
        return copy_rows(node, panel, given.access.streaming);
      }
    } else if (picks_rows && panel.lanes >= 4) {
      return vectorised<CpuKernel, TakePanel, Node::lane_bytes>()(&node, given);
    }
    Walks walks = panel.walks;
    for (index_t row = 0; row < panel.rows; ++row, advance(walks, panel.row_steps)) {
      index_t position = picks_rows ? node.index.get(panel.full(walks, 0).after(1), 0) : 0;
      for (index_t lane = 0; lane < panel.lanes;) {
        if constexpr (kPlainIntegers && kPlainSource) {
          if (panel.lanes >= 16 && is_lookup(node, walks) && walks[0].step == kSizeOf<T> &&
              node.strides[0] == kSizeOf<T>) {
            lane += look_up_elements(pointer_at<T>(walks[0].at(lane)),
                                     pointer_at<const T>(walks[kSource].offset),
                                     node.index.rule.end, indices_from(node, walks, lane),
                                     panel.lanes - lane, given.access.prefetches);
          }
        }
        for (const index_t end = lesser(lane + kRuled, panel.lanes); lane < end; ++lane) {
          keep_branches();
          const auto at = panel.full(walks, lane);
          if (!picks_rows) position = node.index.get(at.after(1), 0);
          *pointer_at<T>(walks[0].at(lane)) =
              position < 0 ? static_cast<T>(node.otherwise) : element_at(node, at, position);
        }
      }
    }
  }

  /// Computes the picked rows of a formula.
  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const void* shared_node, const CpuPanel& given) {
    const Node node = *static_cast<const Node*>(shared_node);
    const auto panel = given.in_registers<Unit, kSlots>();
    const bool dense = given.access.adjacent && panel.dense;
    const index_t in_full_packs = Unit::dense_loops && dense ? panel.lanes & -index_t{Unit::lanes} : 0;
    Walks walks = panel.walks;
    for (index_t row = 0; row < panel.rows; ++row, advance(walks, panel.row_steps)) {
      const index_t position = node.index.get(panel.full(walks, 0).after(1), 0);
      Walks picked = walks;
      for_each_slot<Child::slots>([&](int slot) GNOMON_DETAIL_LAMBDA {
        picked[kSource + slot].offset += position * node.strides[slot];
      });
      index_t lane = 0;
      for (; Unit::dense_loops && position >= 0 && lane < in_full_packs; lane += Unit::lanes) {
        keep_branches();
        const auto at = panel.full(picked, lane);
        at.template write<T>(0, node.child.load(at.after(kSource)));
      }
      for (; lane < panel.lanes; lane += Unit::lanes) {
        keep_branches();
        const auto at = panel.some(picked, lane,
                                   static_cast<int>(lesser<index_t>(panel.lanes - lane, Unit::lanes)));
        at.template write<T>(0, position < 0 ? PackOf<decltype(at), T>(node.otherwise)
                                             : node.child.load(at.after(kSource)));
      }
    }
  }

 private:
  using Child = decltype(Node::child);
  using T = MovedElement<Child>;
  static constexpr int kSlots = 1 + Node::slots;
  static constexpr int kSource = kSlots - Child::slots;
  /// How many indices go through the node's own rule before the plain loops are tried again.
  static constexpr index_t kRuled = 128;
  static constexpr bool kPlainSource = Child::kind == NodeKind::leaf;
  static constexpr bool kPlainIntegers =
      kOneOf<decltype(Node::index), CheckedIndex<Leaf<std::int32_t>>,
             CheckedIndex<Leaf<std::int64_t>>>;
  using Walks = Array<LaneWalk, kSlots>;

  template <class At>
  GNOMON_DETAIL_INLINE static T element_at(const Node& node, const At& at, index_t position) {
    const auto picked = Probe<Child, At>(at.after(kSource)).moved(node.strides, position);
    if constexpr (kPlainSource) {
      return *pointer_at<const T>(picked.walks[0].offset);
    } else {
      return picked.value(node.child);
    }
  }

  /// Whether adjacent indices pick from one table.
  static bool is_lookup(const Node& node, const Walks& walks) {
    return walks[2].step == node.index.child.stored_bytes && walks[kSource].step == 0 &&
           !node.index.rule.ignores;
  }

  static auto indices_from(const Node& node, const Walks& walks, index_t first) {
    return pointer_at<const typename decltype(node.index.child)::Element>(walks[2].at(first));
  }

  static void copy_rows(const Node& node, const Panel<serial::Unit<cpu, 1>, kSlots>& panel,
                        bool streaming) {
    Walks down;
    for (int slot = 0; slot < kSlots; ++slot) {
      down[slot] = {panel.walks[slot].offset, panel.row_steps[slot]};
    }
    RowLookup::Way way = streaming ? RowLookup::streams : RowLookup::fetches;
    if constexpr (kPlainIntegers) {
      const index_t table_bytes = node.index.rule.end * panel.lanes * kSizeOf<T>;
      if (!streaming && table_bytes <= index_t{1} << 19) way = RowLookup::plain;
    }
    const auto from_row = [&](index_t row, LaneWalk table, index_t extent) {
      return RowLookup{
          {down[0].at(row), down[0].step}, table, extent, panel.lanes * kSizeOf<T>, way};
    };
    for (index_t row = 0; row < panel.rows;) {
      if constexpr (kPlainIntegers) {
        if (is_lookup(node, down)) {
          const LaneWalk table{down[kSource].offset, node.strides[0]};
          row += look_up_rows<T>(from_row(row, table, node.index.rule.end),
                                 indices_from(node, down, row), panel.rows - row);
        }
      }
      // Addresses are indices into the whole of memory.
      index_t addresses[kRuled];
      index_t count = 0;
      index_t position = 0;
      for (; count < lesser(kRuled, panel.rows - row); ++count) {
        position = node.index.get(panel.full(down, row + count).after(1), 0);
        if (position < 0) break;
        addresses[count] = down[kSource].at(row + count) + position * node.strides[0];
      }
      if (count > 0) row += look_up_rows<T>(from_row(row, {0, 1}, kTop<index_t>), addresses, count);
      if (position >= 0) continue;
      T* const unpicked = pointer_at<T>(down[0].at(row++));
      for (index_t lane = 0; lane < panel.lanes; ++lane) {
        unpicked[lane] = static_cast<T>(node.otherwise);
      }
    }
  }
};

}  // namespace gnomon::detail
