#pragma once

#include <gnomon/launch/blocks.hpp>
#include <gnomon/plan/staging.hpp>

// Chooses what a GPU team keeps in shared memory: so that it reads a row from memory once, and so
// that neighbouring threads touch neighbouring addresses whatever the layout.
namespace gnomon::detail {

/// Whether a slot's packs can move in wide accesses, from best to worst.
enum class Fit { aligned, misplaced, uneven };

/// `misplaced` is the fault of the pointer alone, so it must not change the order of a sum.
inline Fit fit_of(const Statement& statement, int slot, int access_bytes) {
  const JobWalk& walk = statement.job.walks[slot];
  index_t strides = walk.row_step;
  for (int digit = 0; digit < statement.job.schedule->outer_rank; ++digit) {
    strides |= walk.outer[digit];
  }
  if (walk.lane_step != statement.slots[slot].operand.element_bytes ||
      (strides & (access_bytes - 1)) != 0) {
    return Fit::uneven;
  }
  return (walk.offset & (access_bytes - 1)) == 0 ? Fit::aligned : Fit::misplaced;
}

inline Fit fit_of(const Statement& statement, int slot) {
  const int pack_bytes = statement.slots[slot].operand.element_bytes * statement.traits.pack_lanes;
  return fit_of(statement, slot, lesser(pack_bytes, 16));
}

/// The worst among the tensors that the job sweeps in global memory.
inline Fit worst_unstaged_fit(const Statement& statement, const Space& space) {
  Fit worst = Fit::aligned;
  for (int slot = space.first_slot; space.holds(slot); ++slot) {
    if (statement.sweeps_of(slot) == 0 || statement.job.staging[slot].offset >= 0) continue;
    const Role role = statement.slots[slot].operand.role;
    const bool moves = statement.job.walks[slot].lane_step != 0;
    if (role == Role::destination || (role == Role::direct && moves)) {
      worst = greater(worst, fit_of(statement, slot));
    }
  }
  return worst;
}

inline constexpr auto kIfReread = [](int /*slot*/, bool reread) { return reread; };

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
  const index_t teams = greater(small_teams_block(schedule) / team, 1);
  const index_t lanes = lesser(schedule.lanes, schedule.lane_section);
  const auto fits_with = [&](const auto& wanted) {
    index_t bytes = place_own_rows(statement, space, lanes, wanted);
    // An odd pitch puts the packs of eight neighbouring threads in different banks.
    if (team < 8 && bytes > 0) bytes = (divide_up(bytes, 16 * index_t{team}) | 1) * 16 * team;
    schedule.staged_bytes = static_cast<int>(bytes);
    return bytes * teams <= shared_bytes;
  };
  // A long row that is swept once is better left to threads that interleave.
  const bool straightens = team < 32 || schedule.each_element != 0;
  const auto from = [&](Fit worst) {
    return [&, worst](int slot, bool reread) {
      return reread || (straightens && fit_of(statement, slot) >= worst);
    };
  };
  const bool narrow = index_t{team} * statement.traits.pack_lanes < schedule.lanes && team < 8;
  if ((narrow && fits_with(from(Fit::aligned))) || fits_with(from(Fit::misplaced)) ||
      fits_with(from(Fit::uneven)) || fits_with(kIfReread)) {
    for (int slot = space.first_slot; space.holds(slot); ++slot) {
      statement.job.staging[slot].wide =
          fit_of(statement, slot, 16) == Fit::aligned &&
          schedule.lanes * statement.slots[slot].operand.element_bytes % 16 == 0;
    }
    return;
  }
  stage_nothing(statement);
  schedule.staged_bytes = 0;
}

/// Stages the columns that are read more than once, if they move in whole wide words and fit.
inline void stage_columns(const Statement& statement, const Space& space, index_t shared_bytes) {
  Schedule& schedule = *statement.job.schedule;
  const int pack_lanes = statement.traits.pack_lanes;
  if (schedule.lanes % pack_lanes != 0) return;
  if (worst_unstaged_fit(statement, space) == Fit::uneven) return;
  const index_t elements = schedule.lane_section * schedule.row_section;
  const index_t bytes = place_own_rows(statement, space, elements, [&](int slot, bool reread) {
    return reread && fit_of(statement, slot) == Fit::aligned &&
           statement.slots[slot].operand.element_bytes * pack_lanes == 16;
  });
  const index_t teams = kColumnBlock >> (schedule.width_bits + schedule.height_bits);
  if (bytes * teams > shared_bytes) return stage_nothing(statement);
  schedule.staged_bytes = static_cast<int>(bytes);
}

/// A tile is kept with a lane after a lane, and a spare word after each row against bank conflicts.
GNOMON_DETAIL_INLINE constexpr int tile_pitch(int element_bytes) {
  return kTileSide * element_bytes + greater(element_bytes, 4);
}

/// Gives a tile to each input of a map that is adjacent in memory along the rows.
inline void stage_tiles(const Statement& statement) {
  int& bytes = statement.job.schedule->staged_bytes;
  for (int slot = 0; slot < statement.slots.size; ++slot) {
    const Operand& operand = statement.slots[slot].operand;
    const JobWalk& walk = statement.job.walks[slot];
    const int tile_bytes = kTileSide * tile_pitch(operand.element_bytes);
    if (operand.role == Role::direct && magnitude(walk.row_step) == operand.element_bytes &&
        magnitude(walk.lane_step) > operand.element_bytes &&
        bytes + tile_bytes <= kMostGpuTileBytes) {
      statement.job.staging[slot] = {.offset = bytes, .fetches = true};
      bytes += tile_bytes;
    }
  }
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
  const Fit worst = worst_unstaged_fit(statement, space);
  schedule.interleaved = worst == Fit::uneven;
  schedule.dense = worst == Fit::aligned;
  for (int slot = space.first_slot; space.holds(slot); ++slot) {
    if (statement.slots[slot].placement != Placement::on_chip && statement.sweeps_of(slot) > 0) {
      schedule.dense = false;
    }
  }
}

}  // namespace gnomon::detail
