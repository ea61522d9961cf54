#pragma once

#include <gnomon/launch/blocks.hpp>
#include <gnomon/plan/staging.hpp>

// Chooses what a GPU team keeps in shared memory: so that it reads a row from memory once, and so
// that neighbouring threads touch neighbouring addresses whatever the layout.
namespace gnomon::detail {

/// Whether a slot's packs can move in wide accesses, from best to worst.
enum class Fit { aligned, misplaced, uneven };

/// `misplaced` is the fault of the pointer alone, so it must not change the order of a sum.
inline Fit fit_of(const Statement& statement, int slot, int access_bytes, int head = 0) {
  const JobWalk& walk = statement.job.walks[slot];
  index_t strides = walk.row_step;
  for (int digit = 0; digit < statement.job.schedule->outer_rank; ++digit) {
    strides |= walk.outer[digit];
  }
  if (walk.lane_step != statement.slots[slot].operand.element_bytes ||
      (strides & (access_bytes - 1)) != 0) {
    return Fit::uneven;
  }
  return ((walk.offset + head * walk.lane_step) & (access_bytes - 1)) == 0 ? Fit::aligned
                                                                           : Fit::misplaced;
}

inline int access_bytes_of(const Statement& statement, int slot) {
  return lesser(statement.slots[slot].operand.element_bytes * statement.traits.pack_lanes, 16);
}

inline Fit fit_of(const Statement& statement, int slot) {
  return fit_of(statement, slot, access_bytes_of(statement, slot));
}

/// The worst among the tensors that the job sweeps in global memory.
inline Fit worst_unstaged_fit(const Statement& statement, const Space& space, int head = 0) {
  Fit worst = Fit::aligned;
  for (int slot = space.first_slot; space.holds(slot); ++slot) {
    if (statement.sweeps_of(slot) == 0 || statement.job.staging[slot].offset >= 0) continue;
    const Role role = statement.slots[slot].operand.role;
    const bool moves = statement.job.walks[slot].lane_step != 0;
    if (role == Role::destination || (role == Role::direct && moves)) {
      worst = greater(worst, fit_of(statement, slot, access_bytes_of(statement, slot), head));
    }
  }
  return worst;
}

inline constexpr auto kIfReread = [](int /*slot*/, bool reread) { return reread; };

inline constexpr auto kAlways = [](int /*slot*/, bool /*reread*/) { return true; };

/// Whether `copy_rectangle` can take lines of adjacent elements that begin `pitch` bytes apart.
inline bool is_rectangle(index_t step, index_t pitch, int element_bytes) {
  return step == element_bytes && magnitude(pitch) < index_t{1} << 30;
}

inline bool can_stage(const Statement& statement, const Space& space) {
  return space.reduced == 1 && statement.job.schedule->lanes * statement.job.schedule->rows > 0;
}

/// A row that all teams read, such as a bias, stays in the cache without our help.
template <class Wanted>
index_t place_own_rows(const Statement& statement, const Space& space, index_t elements,
                       const Wanted& wanted) {
  return Stager(statement, space, elements).place([&](int slot, bool reread) {
    const Extents& stride = space.of_slot(slot);
    bool own = space.kept() == 0;
    for (int axis = 0; axis < space.kept(); ++axis) own |= stride[axis] != 0;
    return own && stride[space.rank - 1] != 0 && wanted(slot, reread);
  });
}

/// Stages as much of what would gain from it as fits in `shared_bytes`.
inline void stage_rows(const Statement& statement, const Space& space, index_t shared_bytes) {
  Schedule& schedule = *statement.job.schedule;
  const int team = 1 << (schedule.width_bits + schedule.height_bits);
  const index_t teams = schedule.block / team;
  const index_t lanes = lesser(schedule.lanes, schedule.lane_section);
  const auto fits_with = [&](const auto& wanted) {
    index_t bytes = place_own_rows(statement, space, lanes, wanted);
    // An odd pitch puts the packs of eight neighbouring threads in different banks.
    if (team < 8 && bytes > 0) bytes = (divide_up(bytes, 16 * index_t{team}) | 1) * 16 * team;
    schedule.staged_bytes = static_cast<int>(bytes);
    return bytes * teams <= shared_bytes;
  };
  const auto from = [&](Fit worst) {
    return [&, worst](int slot, bool reread) { return reread || fit_of(statement, slot) >= worst; };
  };
  const bool narrow = index_t{team} * statement.traits.pack_lanes < schedule.lanes && team < 8;
  if ((narrow && fits_with(from(Fit::aligned))) || fits_with(from(Fit::misplaced)) ||
      fits_with(from(Fit::uneven)) || fits_with(kIfReread)) {
    const bool evenly_spaced = lanes == schedule.lanes && team < kWarp &&
                               (schedule.outer_rank <= 1 || schedule.outer[0] * team % kWarp == 0);
    for (int slot = space.first_slot; space.holds(slot); ++slot) {
      const JobWalk& walk = statement.job.walks[slot];
      const int bytes = statement.slots[slot].operand.element_bytes;
      Staging& staging = statement.job.staging[slot];
      staging.wide =
          fit_of(statement, slot, 16) == Fit::aligned && schedule.lanes * bytes % 16 == 0;
      staging.is_rectangle = evenly_spaced && is_rectangle(walk.lane_step, walk.task_step, bytes);
    }
    return;
  }
  stage_nothing(statement);
  schedule.staged_bytes = 0;
}

/// Stages the columns that are read more than once, and those that cannot move in packs, if they
/// fit.
inline void stage_columns(const Statement& statement, const Space& space, index_t shared_bytes) {
  Schedule& schedule = *statement.job.schedule;
  const int pack_lanes = statement.traits.pack_lanes;
  const int team = 1 << (schedule.width_bits + schedule.height_bits);
  const auto bytes_of = [&](int slot) { return statement.slots[slot].operand.element_bytes; };
  const auto is_wide = [&](int slot) {
    return fit_of(statement, slot) == Fit::aligned && bytes_of(slot) * pack_lanes == 16 &&
           schedule.lanes % pack_lanes == 0;
  };
  const index_t elements = schedule.staged_pitch * schedule.row_section;
  // Beyond this, `copy_rectangle` would not divide exactly.
  const bool is_small =
      elements < (index_t{1} << 31) / greater(schedule.row_section, schedule.lane_section);
  const auto can_exchange = [&](int slot) {
    const JobWalk& walk = statement.job.walks[slot];
    return is_small && team >= kWarp && walk.lane_step != 0 &&
           (is_rectangle(walk.lane_step, walk.row_step, bytes_of(slot)) ||
            is_rectangle(walk.row_step, walk.lane_step, bytes_of(slot)));
  };
  const auto fits_with = [&](bool straightens) {
    const index_t bytes = place_own_rows(statement, space, elements, [&](int slot, bool reread) {
      if (is_wide(slot)) return reread;
      // Threads that interleave are as good for adjacent lanes, if there are no stores to widen.
      const bool gains =
          schedule.each_element != 0 || statement.job.walks[slot].lane_step != bytes_of(slot);
      return can_exchange(slot) &&
             (reread || (straightens && gains && fit_of(statement, slot) != Fit::aligned));
    });
    schedule.staged_bytes = static_cast<int>(bytes);
    return bytes * (schedule.block / team) <= shared_bytes;
  };
  if (!fits_with(true) && !fits_with(false)) {
    schedule.staged_bytes = 0;
    return stage_nothing(statement);
  }
  // Threads that interleave do not read the packs that they copy.
  schedule.exchanges = worst_unstaged_fit(statement, space) == Fit::uneven;
  for (int slot = space.first_slot; space.holds(slot); ++slot) {
    Staging& staging = statement.job.staging[slot];
    staging.wide = is_wide(slot);
    schedule.exchanges |= staging.offset >= 0 && !staging.wide;
  }
}

/// A tile is kept with a lane after a lane, and a spare word after each row against bank conflicts.
GNOMON_DETAIL_INLINE constexpr int tile_pitch(int element_bytes) {
  return kTileSide * element_bytes + greater(element_bytes, 4);
}

/// Each of a block's warps takes a whole tall pack from each lane of a tile.
GNOMON_DETAIL_INLINE constexpr int tile_rows_for(int tall_lanes) {
  return greater(kTileSide, tall_lanes * (kMapBlock / kWarp));
}

/// Gives a tile to each input of a map that is adjacent in memory along the rows. The mentions of
/// one tensor share theirs.
inline void stage_tiles(const Statement& statement) {
  int& bytes = statement.job.schedule->staged_bytes;
  for (int slot = 0; slot < statement.slots.size; ++slot) {
    const Operand& operand = statement.slots[slot].operand;
    const JobWalk& walk = statement.job.walks[slot];
    const int tile_bytes =
        tile_rows_for(statement.traits.tall_lanes) * tile_pitch(operand.element_bytes);
    if (operand.role != Role::direct || magnitude(walk.row_step) != operand.element_bytes ||
        magnitude(walk.lane_step) <= operand.element_bytes) {
      continue;
    }
    int first = 0;
    while (first < slot && !(statement.job.staging[first].fetches &&
                             same_walks(&statement.job.walks[first], &walk, 1)))
      ++first;
    if (first < slot) {
      statement.job.staging[slot] = {.offset = statement.job.staging[first].offset};
    } else if (bytes + tile_bytes <= kMostGpuTileBytes) {
      statement.job.staging[slot] = {.offset = bytes, .fetches = true};
      bytes += tile_bytes;
    }
  }
}

/// The elements after which every tensor of a map with a single row is aligned, or 0 if there is no
/// such place.
inline int common_head(const Statement& statement, const Space& space) {
  const Schedule& schedule = *statement.job.schedule;
  const int pack_lanes = statement.traits.pack_lanes;
  if (statement.reductions.size > 0 || statement.traits.has_pads || schedule.outer_rank > 0 ||
      schedule.tiled || schedule.lanes < 3 * index_t{pack_lanes}) {
    return 0;
  }
  for (int head = 1; head < pack_lanes; ++head) {
    if (worst_unstaged_fit(statement, space, head) != Fit::aligned) continue;
    // One more pack, if the first destination then begins a sector.
    return fit_of(statement, 0, 32, head) == Fit::aligned ? head : head + pack_lanes;
  }
  return 0;
}

/// Whether the last pack of a row is short, and may be worked on whole, with no look-up, user's
/// function or access to global memory for the lanes past its end.
inline bool can_pad_rows(const Statement& statement, const Space& space) {
  const Schedule& schedule = *statement.job.schedule;
  const int pack_lanes = statement.traits.pack_lanes;
  if (schedule.columns || !schedule.dense || schedule.staged_bytes == 0 ||
      schedule.lanes % pack_lanes == 0 || statement.traits.calls_user) {
    return false;
  }
  for (int slot = space.first_slot; space.holds(slot); ++slot) {
    const Operand& operand = statement.slots[slot].operand;
    if (statement.sweeps_of(slot) == 0 || operand.role == Role::ordinal) continue;
    const bool is_staged =
        statement.job.staging[slot].offset >= 0 && operand.element_bytes * pack_lanes <= 16;
    if (!is_staged && statement.job.walks[slot].lane_step != 0) return false;
  }
  return true;
}

/// Marks the labels and lengths that stay the same for a row's task, while its positions count up.
inline void hoist_look_ups(const Statement& statement, const Space& space) {
  for (int slot = space.first_slot + 1; space.holds(slot); ++slot) {
    const JobWalk& walk = statement.job.walks[slot];
    statement.job.staging[slot].hoists =
        statement.slots[slot - 1].operand.role == Role::ordinal && statement.sweeps_of(slot) > 0 &&
        !statement.is_nested(statement.slots[slot].owner) && walk.lane_step == 0 &&
        walk.row_step == 0 && magnitude(statement.job.walks[slot - 1].lane_step) <= 1;
  }
}

/// See `Schedule::look_ups_change`.
inline unsigned changes_of_look_ups(const Statement& statement, const Space& space) {
  unsigned axes = 0;
  for (int slot = space.first_slot; space.holds(slot); ++slot) {
    if (statement.slots[slot].operand.role != Role::lookup || statement.sweeps_of(slot) == 0)
      continue;
    const JobWalk& walk = statement.job.walks[slot];
    if (walk.lane_step != 0) axes |= 1U;
    for (int digit = 0; digit < statement.job.schedule->outer_rank; ++digit) {
      if (walk.outer[digit] != 0) axes |= 2U << digit;
    }
  }
  return axes;
}

inline void choose_gpu_access(const Statement& statement, const Space& space,
                              index_t shared_bytes) {
  Schedule& schedule = *statement.job.schedule;
  stage_nothing(statement);
  schedule.staged_bytes = 0;
  if (schedule.tiled) stage_tiles(statement);
  if (can_stage(statement, space)) {
    (schedule.columns ? stage_columns : stage_rows)(statement, space, shared_bytes);
  }
  if (statement.reductions.size == 0)
    schedule.look_ups_change = changes_of_look_ups(statement, space);
  // A wide pack would make its look-ups one after another.
  const bool needs_tall_packs =
      (schedule.look_ups_change & 1U) != 0 && statement.traits.tall_lanes > 1;
  const Fit worst = needs_tall_packs ? Fit::uneven : worst_unstaged_fit(statement, space);
  schedule.interleaved = worst == Fit::uneven;
  schedule.head = worst == Fit::misplaced ? common_head(statement, space) : 0;
  schedule.dense = worst == Fit::aligned || schedule.head > 0;
  // A dense cursor finds each reduction in a cell.
  for (int index = 0; index < statement.reductions.size; ++index) {
    const int slot = statement.reductions[index].slot;
    if (!space.holds(slot) || statement.sweeps_of(slot) == 0) continue;
    const Placement placement = statement.slots[slot].placement;
    const JobWalk& walk = statement.job.walks[slot];
    if (placement == Placement::in_memory && walk.lane_step == 0 && walk.row_step == 0) {
      statement.job.steps[index].action = Step::read_stored;
    } else if (placement != Placement::on_chip) {
      schedule.dense = false;
    }
  }
  if (!schedule.columns) schedule.exchanges = any_flushes(statement);
  schedule.has_padded_rows = can_pad_rows(statement, space);
  if (!schedule.columns && statement.reductions.size > 0) hoist_look_ups(statement, space);
}

}  // namespace gnomon::detail
