#pragma once

#include <gnomon/eval/statement.hpp>
#include <gnomon/launch/collectives.hpp>

// Chooses what a GPU team keeps in shared memory: so that it reads a row from memory once, and so
// that neighbouring threads touch neighbouring addresses whatever the layout.
namespace gnomon::detail {

/// Whether a slot's packs can move in wide accesses, from best to worst.
enum class Fit { aligned, misplaced, uneven };

/// `misplaced` is the fault of the pointer alone, so it must not change the order of a sum.
inline Fit fit_of(const Statement& statement, int slot, int access_bytes) {
  const Track& track = statement.job.tracks[slot];
  index_t strides = track.row_step;
  for (int digit = 0; digit < statement.job.schedule.outer_rank; ++digit) {
    strides |= track.outer[digit];
  }
  if (track.lane_step != statement.slots[slot].operand.element_bytes ||
      (strides & (access_bytes - 1)) != 0) {
    return Fit::uneven;
  }
  return (track.origin & (access_bytes - 1)) == 0 ? Fit::aligned : Fit::misplaced;
}

inline Fit fit_of(const Statement& statement, int slot) {
  const int pack_bytes = statement.slots[slot].operand.element_bytes * statement.job.pack_lanes;
  return fit_of(statement, slot, lesser(pack_bytes, 16));
}

inline void stage_nothing(const Statement& statement) {
  for (Staging& place : statement.job.staging) place = {};
}

inline constexpr auto kIfReread = [](int /*slot*/, bool reread) { return reread; };

/// Places a team's share, of `lanes` elements, of a space with one reduced axis.
class RowStager {
 public:
  RowStager(const Statement& statement, const Space& space, index_t lanes)
      : statement_(statement), space_(space), lanes_(lanes) {}

  /// Places the rows for which `wanted(slot, is read more than once)` holds. Returns the bytes for
  /// a team.
  template <class Wanted>
  index_t place(const Wanted& wanted) {
    stage_nothing(statement_);
    bytes_ = 0;
    for (const Role role : {Role::direct, Role::destination}) {
      for (int slot = space_.first_slot; space_.holds(slot); ++slot) {
        if (operand(slot).role != role || staging(slot).offset >= 0 || !is_own_row(slot)) continue;
        if (role == Role::direct && wanted(slot, sweeps_of_rows(slot) > 1)) place_input(slot);
        if (role == Role::destination && wanted(slot, false)) place_destination(slot);
      }
    }
    return bytes_;
  }

 private:
  const Operand& operand(int slot) const { return statement_.slots[slot].operand; }
  Staging& staging(int slot) const { return statement_.job.staging[slot]; }

  /// A row that all teams read, such as a bias, stays in the cache without our help.
  bool is_own_row(int slot) const {
    const Extents& stride = space_.of_slot(slot);
    bool own = space_.kept() == 0;
    for (int axis = 0; axis < space_.kept(); ++axis) own |= stride[axis] != 0;
    return own && stride[space_.rank - 1] != 0 && statement_.sweeps_of(slot) > 0;
  }

  bool same_rows(int slot, int other) const {
    bool same = operand(other).role == Role::direct && statement_.sweeps_of(other) > 0 &&
                operand(slot).origin == operand(other).origin &&
                operand(slot).element_bytes == operand(other).element_bytes;
    for (int axis = 0; axis < space_.rank; ++axis) {
      same &= space_.of_slot(slot)[axis] == space_.of_slot(other)[axis];
    }
    return same;
  }

  int sweeps_of_rows(int slot) const {
    int sweeps = 0;
    for (int other = slot; space_.holds(other); ++other) {
      sweeps += same_rows(slot, other) ? statement_.sweeps_of(other) : 0;
    }
    return sweeps;
  }

  int new_row(int slot) {
    const index_t offset = bytes_;
    bytes_ += round_up(lanes_ * operand(slot).element_bytes, 16);
    return static_cast<int>(offset);
  }

  void place_input(int slot) {
    const int offset = new_row(slot);
    for (int other = slot; space_.holds(other); ++other) {
      if (same_rows(slot, other)) staging(other) = {.offset = offset, .fetches = other == slot};
    }
  }

  /// The last sweep reads each pack before it writes it, so a result can take an input's place.
  void place_destination(int slot) {
    const bool accumulates = statement_.results[statement_.slots[slot].result].accumulate;
    int offset = -1;
    for (int input = space_.first_slot; !accumulates && space_.holds(input); ++input) {
      if (operand(input).role != Role::direct || !staging(input).fetches ||
          operand(input).element_bytes != operand(slot).element_bytes) {
        continue;
      }
      bool vacant = true;
      for (const Staging& other : statement_.job.staging) {
        vacant &= !other.flushes || other.offset != staging(input).offset;
      }
      if (vacant) offset = staging(input).offset;
    }
    staging(slot) = {
        .offset = offset >= 0 ? offset : new_row(slot), .fetches = accumulates, .flushes = true};
  }

  const Statement& statement_;
  const Space& space_;
  index_t lanes_;
  index_t bytes_ = 0;
};

/// Stages as much of what would gain from it as fits in `shared_bytes`.
inline void stage_rows(const Statement& statement, const Space& space, index_t shared_bytes) {
  Schedule& schedule = statement.job.schedule;
  const int team = 1 << (schedule.width_bits + schedule.height_bits);
  const index_t teams = greater(kSmallTeamsBlock / team, 1);
  RowStager stager(statement, space, lesser(schedule.lanes, schedule.lane_section));
  const auto fits_with = [&](const auto& wanted) {
    index_t bytes = stager.place(wanted);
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
  const bool narrow = index_t{team} * statement.job.pack_lanes < schedule.lanes && team < 8;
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
  Schedule& schedule = statement.job.schedule;
  const int pack_lanes = statement.job.pack_lanes;
  if (schedule.lanes % pack_lanes != 0) return;
  bool interleaved = false;
  for (int slot = space.first_slot; space.holds(slot); ++slot) {
    const Role role = statement.slots[slot].operand.role;
    interleaved |= (role == Role::direct || role == Role::destination) &&
                   statement.job.tracks[slot].lane_step != 0 &&
                   fit_of(statement, slot) == Fit::uneven;
  }
  RowStager stager(statement, space, schedule.lane_section * schedule.row_section);
  const index_t bytes = stager.place([&](int slot, bool reread) {
    return reread && !interleaved && fit_of(statement, slot) == Fit::aligned &&
           statement.slots[slot].operand.element_bytes * pack_lanes == 16;
  });
  const index_t teams = kColumnBlock >> (schedule.width_bits + schedule.height_bits);
  if (bytes * teams > shared_bytes) return stage_nothing(statement);
  schedule.staged_bytes = static_cast<int>(bytes);
}

/// A tile is kept with a lane after a lane, and a spare word after each row against bank conflicts.
GNOMON_XINLINE constexpr int tile_pitch(int element_bytes) {
  return kTileSide * element_bytes + greater(element_bytes, 4);
}

/// Gives a tile to each input of a map that is adjacent in memory along the rows.
inline void stage_tiles(const Statement& statement) {
  constexpr int kMostBytes = 32 << 10;
  int& bytes = statement.job.schedule.staged_bytes;
  for (int slot = 0; slot < statement.slots.size; ++slot) {
    const Operand& operand = statement.slots[slot].operand;
    const Track& track = statement.job.tracks[slot];
    const int tile_bytes = kTileSide * tile_pitch(operand.element_bytes);
    if (operand.role == Role::direct && magnitude(track.row_step) == operand.element_bytes &&
        magnitude(track.lane_step) > operand.element_bytes && bytes + tile_bytes <= kMostBytes) {
      statement.job.staging[slot] = {.offset = bytes, .fetches = true};
      bytes += tile_bytes;
    }
  }
}

}  // namespace gnomon::detail
