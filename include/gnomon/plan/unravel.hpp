#pragma once

#include <gnomon/plan/statement.hpp>

// A reshape whose child has no strides for the new shape is a gather. But if the statement's own
// axes can be split where the child's end, the child has strides along those, and needs no tile.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

class Unraveller {
 public:
  /// Makes a view of the stage if it can. If not, the space may have more axes, but means the same.
  __attribute__((noinline)) static void run(Statement& statement, Space& space, Stage& stage) {
    for (const Stage& inner : Span<const Stage>{&stage + 1, stage.type->stages - 1}) {
      if (inner.type->kind != StageType::map && inner.kernel != nullptr) return;
    }
    if (statement.slots[stage.slot].operand.origin != 0) return;
    Unraveller unraveller(space, stage);
    for (int axis = 0; axis < space.rank; ++axis) {
      if (!unraveller.place(axis)) return;
    }
    const int slots = stage.type->slots - 1;
    for (int slot = 0; slot < slots; ++slot) {
      Operand& operand = statement.slots[stage.slot + 1 + slot].operand;
      if (operand.is_input()) operand.role = Role::direct;
      for (int axis = 0; axis < space.rank; ++axis) {
        const auto [along, steps] = unraveller.moves_[axis];
        space.of_slot(stage.slot + 1 + slot)[axis] =
            steps * unraveller.child_.strides[along * slots + slot];
      }
    }
    space.of_slot(stage.slot) = {};
    stage.kernel = nullptr;
  }

 private:
  /// What a step along one of the space's axes does in the child.
  struct Move {
    int along;
    index_t steps;
  };

  Unraveller(Space& space, const Stage& stage)
      : space_(space),
        position_(space.of_slot(stage.slot)),
        child_(stage.type->child_axes(stage.node)) {}

  /// Where an axis runs past the end of one of the child's, its outer part becomes a new last axis.
  bool place(int axis) {
    Move& move = moves_[axis] = {0, position_[axis]};
    if (move.steps < 0) return false;
    while (move.along + 1 < child_.rank && move.steps != 0 &&
           move.steps % child_.extent[move.along] == 0) {
      move.steps /= child_.extent[move.along++];
    }
    const index_t extent = child_.extent[move.along];
    if ((space_.extent[axis] - 1) * move.steps >= extent) {
      const index_t inner = extent / move.steps;
      if (extent % move.steps != 0 || space_.extent[axis] % inner != 0 || space_.rank == kMaxRank) {
        return false;
      }
      for (Extents& stride : space_.strides) stride[space_.rank] = stride[axis] * inner;
      space_.extent[space_.rank++] = std::exchange(space_.extent[axis], inner) / inner;
    }
    return (reach_[move.along] += (space_.extent[axis] - 1) * move.steps) < extent;
  }

  Space& space_;
  const Extents& position_;
  ChildAxes child_;
  Array<Move, kMaxRank> moves_;
  /// How far the axes so far go along each of the child's.
  Extents reach_{};
};

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
