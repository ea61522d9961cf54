#pragma once

#include <gnomon/core/view_rules.hpp>
#include <gnomon/node/panel.hpp>
#include <gnomon/plan/job.hpp>
#include <gnomon/plan/stage.hpp>

// What the CPU's driver hands to a kernel. A kernel is the only code that is compiled for each
// expression and instruction set, so it is no more than a loop.
namespace gnomon::detail {

template <int kSlots, class Body>
GNOMON_DETAIL_INLINE void for_each_slot(const Body& body) {
  if constexpr (kSlots <= kMostUnrolledSlots) {
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < kSlots; ++slot) body(slot);
  } else {
    for (int slot = 0; slot < kSlots; ++slot) {
      keep_branches();
      body(slot);
    }
  }
}

/// Only a gather's kernel takes any walks. For the others, a tensor's lanes are adjacent, or else
/// an input stands still; and if there are too few lanes to fill a pack, there is room for one.
struct CpuPanel {
  PanelWalk* walks;
  index_t rows;
  index_t lanes;
  const FaultSlot* faults = nullptr;
  /// Panels of one size that are reduced together, or that pads cut alike.
  index_t tasks = 1;
  /// The stores to run.
  unsigned chosen = ~0U;
  CpuAccess access{};
  /// Where the next box reads, for a pass that has time to fetch it. 0 if there is nothing to
  /// fetch.
  Array<index_t, 2> next_inputs{};

  /// Some rows and lanes, as far as there are any, whose walks it writes to `own`. The caller may
  /// change those, so of `access` the part keeps only what holds for any walks.
  CpuPanel part(PanelWalk* own, Bounds some_rows, Bounds some_lanes, int count) const {
    for (int k = 0; k < count; ++k) {
      own[k] = walks[k];
      own[k].offset += some_rows.begin * walks[k].row_step + some_lanes.begin * walks[k].lane_step;
    }
    return {.walks = own,
            .rows = lesser(some_rows.end, rows) - some_rows.begin,
            .lanes = lesser(some_lanes.end, lanes) - some_lanes.begin,
            .faults = faults,
            .access = {.prefetches = access.prefetches}};
  }

  template <class Unit, int kSlots>
  GNOMON_DETAIL_INLINE Panel<Unit, kSlots> in_registers() const {
    Panel<Unit, kSlots> panel{{}, {}, rows, lanes, access.dense, nullptr, faults};
    for_each_slot<kSlots>([&](int slot) GNOMON_DETAIL_LAMBDA {
      panel.walks[slot] = {walks[slot].offset, walks[slot].lane_step};
      panel.row_steps[slot] = walks[slot].row_step;
      panel.task_steps[slot] = walks[slot].task_step;
    });
    return panel;
  }
};

/// A walk along a row, for a counter. For a tensor, one register says as much: see `load_packs`.
struct RowWalk : LaneWalk {
  index_t address;

  GNOMON_DETAIL_INLINE bool is_unused() const { return offset == 0; }
};

/// A kernel's own copy of where some walks point. Their other steps stay in memory.
template <int kCount>
struct RowWalks {
  RowWalk walks[kCount + 1];

  GNOMON_DETAIL_INLINE RowWalks(const PanelWalk* given, index_t task) {
    for_each_slot<kCount>([&](int k) GNOMON_DETAIL_LAMBDA {
      const index_t offset = given[k].offset + task * given[k].task_step;
      walks[k] = {{offset, given[k].lane_step},
                  offset | (given[k].lane_step == 0 ? kBottom<index_t> : 0)};
    });
  }

  GNOMON_DETAIL_INLINE void skip_rows(const PanelWalk* given, index_t rows) {
    for_each_slot<kCount>([&](int k) GNOMON_DETAIL_LAMBDA {
      walks[k].offset += rows * given[k].row_step;
      walks[k].address += rows * given[k].row_step;
    });
  }

  GNOMON_DETAIL_INLINE void next_task(const PanelWalk* given) {
    for_each_slot<kCount>([&](int k) GNOMON_DETAIL_LAMBDA {
      walks[k].offset += given[k].task_step;
      walks[k].address += given[k].task_step;
    });
  }
};

template <int kSlots>
GNOMON_DETAIL_INLINE void advance(Array<LaneWalk, kSlots>& walks,
                                  const Array<index_t, kSlots>& steps) {
  for_each_slot<kSlots>([&](int slot) GNOMON_DETAIL_LAMBDA { walks[slot].offset += steps[slot]; });
}

/// Between any two layouts that do not overlap. It is defined in `moves.hpp`.
template <int kBytes>
void copy_panel(const PanelWalk& from, const PanelWalk& to, index_t rows, index_t lanes);

template <unsigned kSizes, int kBytes>
constexpr PanelCopy copy_if_among() {
  if constexpr ((kSizes & kBytes) != 0) return copy_panel<kBytes>;
  return nullptr;
}

/// `kSizes` is the sum of some sizes of element. A file compiles only the moves of those.
template <unsigned kSizes>
inline constexpr PanelCopies kPanelCopies{{copy_if_among<kSizes, 1>(), copy_if_among<kSizes, 2>(),
                                           copy_if_among<kSizes, 4>(), copy_if_among<kSizes, 8>()}};

/// Into L2, or with `kIntoL1` for a loop that would wait even for that.
template <int kLines, bool kIntoL1 = false>
GNOMON_DETAIL_INLINE void prefetch_lines([[maybe_unused]] index_t address) {
#if !defined(__CUDA_ARCH__)
  for (index_t line = 0; line < kLines; ++line) {
    __builtin_prefetch(pointer_at<char>(address + 64 * line), 0, kIntoL1 ? 3 : 2);
  }
#endif
}

}  // namespace gnomon::detail
