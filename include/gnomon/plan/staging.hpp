#pragma once

#include <gnomon/plan/statement.hpp>

// Lays out the copies that a team keeps in shared memory.
namespace gnomon::detail {

inline void stage_nothing(const Statement& statement) {
  for (Staging& place : statement.job.staging) place = {};
}

inline bool any_flushes(const Statement& statement) {
  bool flushes = false;
  for (const Staging& place : statement.job.staging) flushes |= place.flushes;
  return flushes;
}

/// Gives slots room for `lanes` elements each.
class Stager {
 public:
  Stager(const Statement& statement, const Space& space, index_t lanes)
      : statement_(statement), space_(space), lanes_(lanes) {}

  /// Places the rows for which `wanted(slot, is read more than once)` holds. Returns the bytes for
  /// a team.
  template <class Wanted>
  index_t place(const Wanted& wanted) {
    stage_nothing(statement_);
    bytes_ = 0;
    for (const Role role : {Role::direct, Role::destination}) {
      for (int slot = space_.first_slot; space_.holds(slot); ++slot) {
        if (operand(slot).role != role || staging(slot).offset >= 0 ||
            statement_.sweeps_of(slot) == 0)
          continue;
        if (role == Role::direct && wanted(slot, sweeps_of_rows(slot) > 1)) place_input(slot);
        if (role == Role::destination && wanted(slot, false)) place_destination(slot);
      }
    }
    return bytes_;
  }

 private:
  const Operand& operand(int slot) const { return statement_.slots[slot].operand; }
  Staging& staging(int slot) const { return statement_.job.staging[slot]; }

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

}  // namespace gnomon::detail
