#pragma once

#include <gnomon/eval/statement.hpp>

// Chooses the rows that a GPU team copies to shared memory, so that it reads each from memory once.
namespace gnomon::detail {

inline void stage_nothing(const Statement& statement) {
  for (Staging& place : statement.job.staging) place = {};
}

/// A row that all teams read, such as a bias, stays in the cache without our help.
inline bool is_own_row(const Space& space, int slot) {
  const Extents& stride = space.of_slot(slot);
  bool own = space.kept() == 0;
  for (int axis = 0; axis < space.kept(); ++axis) own |= stride[axis] != 0;
  return own && stride[space.rank - 1] != 0;
}

/// Places the rows, of `lanes` elements along the last axis, that the job sweeps more than once.
/// Returns the bytes for a team.
inline index_t stage_rows(const Statement& statement, const Space& space, index_t lanes) {
  const auto same_rows = [&](int a, int b) {
    const Operand& first = statement.slots[a].operand;
    const Operand& second = statement.slots[b].operand;
    bool same = second.role == Role::direct && statement.sweeps_of(b) > 0 &&
                first.origin == second.origin && first.element_bytes == second.element_bytes;
    for (int axis = 0; axis < space.rank; ++axis) {
      same &= space.of_slot(a)[axis] == space.of_slot(b)[axis];
    }
    return same;
  };
  const Span<Staging> staging = statement.job.staging;
  index_t bytes = 0;
  for (int slot = space.first_slot; space.holds(slot); ++slot) {
    if (staging[slot].offset >= 0 || !same_rows(slot, slot) || !is_own_row(space, slot)) continue;
    int sweeps = 0;
    for (int other = slot; space.holds(other); ++other) {
      sweeps += same_rows(slot, other) ? statement.sweeps_of(other) : 0;
    }
    if (sweeps < 2) continue;
    for (int other = slot; space.holds(other); ++other) {
      if (same_rows(slot, other)) staging[other] = {static_cast<int>(bytes), other == slot};
    }
    bytes += round_up(lanes * statement.slots[slot].operand.element_bytes, 16);
  }
  return bytes;
}

}  // namespace gnomon::detail
