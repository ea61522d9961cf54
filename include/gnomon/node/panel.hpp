#pragma once

#include <gnomon/node/program.hpp>

namespace gnomon::detail {

/// The rows and lanes of one task.
template <class PackUnit, int kSlots>
struct Panel {
  using Unit = PackUnit;
  using Index = LaneIndex<typename Unit::Device>;
  using Walks = Array<LaneWalk, kSlots>;
  static constexpr int slots = kSlots;
  static constexpr bool on_cpu = std::is_same_v<typename Unit::Device, cpu>;

  Walks walks;
  Array<index_t, kSlots> row_steps;
  Index rows;
  Index lanes;
  bool dense;
  const typename Unit::Cell* cells;
  const FaultSlot* faults;
  /// From this task to the next, for a team that takes several.
  Array<index_t, kSlots> task_steps{};

  GNOMON_DETAIL_INLINE Walks row(Index index) const {
    Walks result;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < kSlots; ++slot) {
      result[slot] = {walks[slot].offset + index * row_steps[slot], walks[slot].step};
    }
    return result;
  }

  GNOMON_DETAIL_INLINE Cursor<Unit, true> full(const Walks& in_row, Index first) const {
    return {in_row.data(), cells, 0, faults, first};
  }

  GNOMON_DETAIL_INLINE Cursor<Unit, false> some(const Walks& in_row, Index first, int count,
                                                int spacing = 1) const {
    return {in_row.data(), cells, 0, faults, first, spacing, 0, count};
  }
};

/// Where the states of a reduction lie: a plane for each field, indexed by part and then output.
struct States {
  index_t address;
  index_t parts;
  index_t outputs;
  /// The index at which to begin.
  index_t first;
};

}  // namespace gnomon::detail
