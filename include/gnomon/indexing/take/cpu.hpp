#pragma once

#include <gnomon/cpu/lookups.hpp>
#include <gnomon/expr/index.hpp>
#include <gnomon/runtime/thread_room.hpp>

namespace gnomon::detail {

/// The CPU's loops for a `Take`. The panel's walks are the result, those of the index, and those of
/// the source. It checks the indices of a part of the panel, and then copies what they pick. Of a
/// formula it picks from each tensor, and computes on those tiles.
template <class Node>
class TakePanel {
 public:
  TakePanel(const Node& node, const CpuPanel& panel)
      : node_(node), panel_(panel), filler_(node.child) {}

  GNOMON_DETAIL_HOT void run() {
    if constexpr (!kPlainSource && !Child::calls_user && !Child::checks_indices) {
      if (try_whole_source()) return;
    }
    const PanelWalk* const walks = panel_.walks;
    bool along_lanes = false;
    bool along_rows = false;
    for (int slot = 1; slot < kSource; ++slot) {
      along_lanes |= walks[slot].lane_step != 0;
      along_rows |= walks[slot].row_step != 0;
    }
    const bool has_long_rows = !along_lanes && (panel_.lanes * kSizeOf<T> >= kLongRowBytes ||
                                                (kPlainSource && panel_.lanes >= 64));
    const index_t width = has_long_rows ? panel_.lanes : lesser(panel_.lanes, kMostPicks);
    const bool is_bounded = !kPlainSource && !has_long_rows;
    const index_t height = is_bounded || (along_lanes && along_rows)
                               ? kMostPicks / width
                               : (along_rows ? kMostPicks : panel_.rows);
    for (index_t row = 0; row < panel_.rows;) {
      if (const index_t done = look_up_plainly(row); done > 0) {
        row += done;
        continue;
      }
      const index_t rows = lesser(height, panel_.rows - row);
      for (index_t lane = 0, lanes = 0; lane < panel_.lanes; lane += lanes) {
        if (rows == 1) lane += look_up_plainly(row, lane);
        lanes = lesser(width, panel_.lanes - lane);
        if (lanes == 0) break;
        for (int slot = 0; slot < kSlots; ++slot) {
          part_[slot] = walks[slot];
          part_[slot].offset += row * walks[slot].row_step + lane * walks[slot].lane_step;
        }
        picks_ = {positions_, along_lanes ? 1 : 0, along_rows ? (along_lanes ? lanes : 1) : 0, rows,
                  lanes};
        if (along_rows || row == 0 || width < panel_.lanes) {
          are_valid_ = node_.index.write_positions(positions_, part_ + 1, along_rows ? rows : 1,
                                                   along_lanes ? lanes : 1, panel_.faults);
        }
        copy_part(has_long_rows);
      }
      row += rows;
    }
  }

 private:
  using Child = decltype(Node::child);
  using T = MovedElement<Child>;
  static constexpr int kSlots = 1 + Node::slots;
  static constexpr int kSource = kSlots - Child::slots;
  /// From here on a row pays for a call of its own.
  static constexpr index_t kLongRowBytes = 512;
  static constexpr bool kPlainSource = Child::kind == NodeKind::leaf;
  static constexpr bool kPlainIntegers =
      kPlainSource && kOneOf<decltype(Node::index), CheckedIndex<Leaf<std::int32_t>>,
                             CheckedIndex<Leaf<std::int64_t>>>;

  /// A counter's values, or a gather's places, cannot be put in a tile.
  bool picks_only_from_tensors() const {
    for (int slot = 0; slot < Child::slots; ++slot) {
      if (kSlotBytes<Child>[1 + slot] == 0 && node_.strides[slot] != 0) return false;
    }
    return true;
  }

  /// Adjacent integers that pick from one table need no list of positions. These two stop at an
  /// index that needs the node's rule, and return how many rows or lanes they did.
  GNOMON_DETAIL_HOT index_t look_up_plainly([[maybe_unused]] index_t row) const {
    if constexpr (kPlainIntegers) {
      const PanelWalk* const walks = panel_.walks;
      const index_t bytes = panel_.lanes * kSizeOf<T>;
      if (walks[2].lane_step != 0 || walks[2].row_step != node_.index.child.stored_bytes ||
          walks[kSource].row_step != 0 || node_.index.rule.ignores || !copies_lines()) {
        return 0;
      }
      const bool fits_cache = node_.index.rule.end * bytes <= index_t{1} << 19;
      const RowLookup rows{{walks[0].offset + row * walks[0].row_step, walks[0].row_step},
                           {walks[kSource].offset, node_.strides[0]},
                           node_.index.rule.end,
                           bytes,
                           panel_.access.streaming
                               ? RowLookup::streams
                               : (fits_cache ? RowLookup::plain : RowLookup::fetches)};
      return look_up_rows<T>(rows, indices_at(row, 0), panel_.rows - row);
    }
    return 0;
  }

  GNOMON_DETAIL_HOT index_t look_up_plainly([[maybe_unused]] index_t row,
                                            [[maybe_unused]] index_t lane) const {
    if constexpr (kPlainIntegers) {
      const PanelWalk* const walks = panel_.walks;
      if (walks[2].lane_step != node_.index.child.stored_bytes || walks[kSource].lane_step != 0 ||
          node_.index.rule.ignores || walks[0].lane_step != kSizeOf<T> ||
          node_.strides[0] != kSizeOf<T>) {
        return 0;
      }
      return look_up_elements(
          pointer_at<T>(walks[0].offset + row * walks[0].row_step) + lane,
          pointer_at<const T>(walks[kSource].offset + row * walks[kSource].row_step),
          node_.index.rule.end, indices_at(row, lane), panel_.lanes - lane,
          panel_.access.prefetches);
    }
    return 0;
  }

  bool copies_lines() const {
    return panel_.walks[0].lane_step == kSizeOf<T> &&
           panel_.walks[kSource].lane_step == kSizeOf<T> &&
           panel_.lanes * kSizeOf<T> >= RowLookup::kLine;
  }

  /// If the panel picks a good part of a formula's elements, it computes them all into a tile, and
  /// picks from that. The formula may follow the panel's rows or its lanes, but not both.
  bool try_whole_source() const {
    bool follows_lanes = false;
    bool follows_rows = false;
    for (int slot = kSource; slot < kSlots; ++slot) {
      follows_lanes |= panel_.walks[slot].lane_step != 0;
      follows_rows |= panel_.walks[slot].row_step != 0;
    }
    const index_t extent = node_.index.rule.end;
    const index_t lines = follows_lanes ? panel_.lanes : (follows_rows ? panel_.rows : 1);
    const index_t band = lesser(lines, kTileBytes / kSizeOf<T> / greater<index_t>(extent, 1));
    if ((follows_lanes && follows_rows) || extent == 0 ||
        band < (follows_lanes ? lesser<index_t>(lines, 64) : 1) ||
        extent * lines > 2 * panel_.rows * panel_.lanes) {
      return false;
    }
    const ThreadRoom<RowLookup> room(kTileBytes);
    for (index_t first = 0; first < lines; first += band) {
      const Bounds some{first, first + band};
      PanelWalk walks[greater(kSlots, kSource + 1)];
      PanelWalk source[1 + Child::slots];
      const CpuPanel part = panel_.part(walks, follows_rows ? some : Bounds{0, panel_.rows},
                                        follows_lanes ? some : Bounds{0, panel_.lanes}, kSlots);
      const index_t count = lesser(band, lines - first);
      // The tile's rows are those of the panel, or else its lanes are.
      const index_t pitch = (follows_lanes ? count : extent) * kSizeOf<T>;
      source[0] = {address_of(room.data()), kSizeOf<T>, pitch, 0};
      for (int slot = 0; slot < Child::slots; ++slot) {
        source[1 + slot] = walks[kSource + slot];
        (follows_lanes ? source[1 + slot].row_step : source[1 + slot].lane_step) =
            node_.strides[slot];
      }
      filler_(
          {source, follows_lanes ? extent : count, follows_lanes ? count : extent, panel_.faults});
      walks[kSource] = {source[0].offset, follows_lanes ? kSizeOf<T> : 0, follows_rows ? pitch : 0,
                        0};
      node_.from_tile(follows_lanes ? pitch : kSizeOf<T>).fill(part);
    }
    return true;
  }

  auto indices_at(index_t row, index_t lane) const {
    const PanelWalk& walk = panel_.walks[2];
    return pointer_at<const typename decltype(node_.index.child)::Element>(
        walk.offset + row * walk.row_step + lane * walk.lane_step);
  }

  GNOMON_DETAIL_HOT void copy_part(bool has_long_rows) const {
    if constexpr (kPlainSource) {
      if (are_valid_ && picks_.lane_step == 0 && copies_lines()) return copy_lines();
      if (are_valid_ && picks_.lane_step == 0 && try_through_spans()) return;
      if (are_valid_ && !has_long_rows) {
        return pick_panel(picks_, part_[kSource], node_.strides[0], part_[0], kSizeOf<T>);
      }
    } else if constexpr (Child::kind <= NodeKind::reshape && !Child::calls_user) {
      if (are_valid_ && !has_long_rows && picks_only_from_tensors()) return compute_on_tiles();
    }
    // One call for each index.
    const index_t lanes = picks_.lane_step == 0 ? picks_.lanes : 1;
    for (index_t row = 0; row < picks_.rows; ++row) {
      for (index_t lane = 0; lane < picks_.lanes; lane += lanes) {
        const index_t position = positions_[row * picks_.row_step + lane];
        PanelWalk own[1 + Child::slots];
        for (int k = 0; k <= Child::slots; ++k) {
          own[k] = part_[k == 0 ? 0 : kSource + k - 1];
          own[k].offset += row * own[k].row_step + lane * own[k].lane_step +
                           (k == 0 ? 0 : position * node_.strides[k - 1]);
        }
        if (position < 0) {
          fill_with_value(static_cast<T>(node_.otherwise), own[0], 1, lanes);
        } else if (lanes == 1) {
          store_one<T>(node_.child, own, panel_.faults);
        } else {
          filler_({own, 1, lanes, panel_.faults});
        }
      }
    }
  }

  /// Addresses are indices into the whole of memory.
  void copy_lines() const {
    index_t addresses[kMostPicks];
    for (index_t first = 0; first < picks_.rows; first += kMostPicks) {
      const index_t count = lesser(kMostPicks, picks_.rows - first);
      for (index_t row = first; row < first + count; ++row) {
        addresses[row - first] = part_[kSource].offset + row * part_[kSource].row_step +
                                 positions_[row * picks_.row_step] * node_.strides[0];
      }
      look_up_rows<T>({{part_[0].offset + first * part_[0].row_step, part_[0].row_step},
                       {0, 1},
                       kTop<index_t>,
                       picks_.lanes * kSizeOf<T>,
                       panel_.access.streaming ? RowLookup::streams : RowLookup::fetches},
                      addresses, count);
    }
  }

  /// Rows that are flipped, or skip a few elements, are picked with their gaps. One move then
  /// shuffles them all.
  bool try_through_spans() const {
    const PanelWalk& from = part_[kSource];
    const index_t gap = magnitude(from.lane_step);
    const index_t span = (picks_.lanes - 1) * gap + kSizeOf<T>;
    if (from.lane_step == kSizeOf<T> || gap == 0 || gap > index_t{4} * kSizeOf<T> ||
        picks_.lanes < 16 || picks_.rows < 4 || span > kTileBytes / 8) {
      return false;
    }
    const ThreadRoom<Shuffle> room(kTileBytes / 2);
    const index_t lead = from.lane_step < 0 ? span - kSizeOf<T> : 0;
    const index_t pitch = picks_.lanes * gap;
    const index_t band = kTileBytes / 2 / pitch;
    for (index_t first = 0; first < picks_.rows; first += band) {
      const index_t rows = lesser(band, picks_.rows - first);
      for (index_t row = first; row < first + rows; ++row) {
        const index_t source = from.offset + row * from.row_step - lead +
                               positions_[row * picks_.row_step] * node_.strides[0];
        __builtin_memcpy(room.data() + (row - first) * pitch, pointer_at<char>(source),
                         static_cast<std::size_t>(span));
      }
      PanelWalk to = part_[0];
      to.offset += first * to.row_step;
      copy_panel<kSizeOf<T>>({address_of(room.data()) + lead, from.lane_step, pitch, 0}, to, rows,
                             picks_.lanes);
    }
    return true;
  }

  void compute_on_tiles() const {
    constexpr index_t kTileRoom = 8 * kMostPicks + 64;
    const ThreadRoom<Picks> room(Child::slots * kTileRoom);
    PanelWalk own[1 + Child::slots] = {part_[0]};
    for (int slot = 0; slot < Child::slots; ++slot) {
      own[1 + slot] = part_[kSource + slot];
      if (node_.strides[slot] == 0) continue;
      const int bytes = kSlotBytes<Child>[1 + slot];
      const PanelWalk tile{address_of(room.data()) + slot * kTileRoom, bytes, picks_.lanes * bytes,
                           0};
      pick_panel(picks_, std::exchange(own[1 + slot], tile), node_.strides[slot], tile, bytes);
    }
    filler_({own, picks_.rows, picks_.lanes, panel_.faults});
  }

  const Node& node_;
  const CpuPanel& panel_;
  Filler<Child, T> filler_;
  PanelWalk part_[kSlots];
  Picks picks_{};
  bool are_valid_ = false;
  index_t positions_[kMostPicks];
};

}  // namespace gnomon::detail
