#pragma once

#include <gnomon/cpu/fill.hpp>
#include <gnomon/runtime/thread_room.hpp>

// What the planner and the driver do for a statement, in small: one panel, with nothing to share.
namespace gnomon::detail {

class PanelFiller {
 public:
  /// `memory` has room for twice the slots and the inputs, and three more walks.
  PanelFiller(const Fill& fill, const CpuPanel& panel, PanelWalk* memory)
      : fill_(fill),
        faults_(panel.faults),
        slots_(memory),
        inner_(slots_ + 1 + fill.slots),
        inputs_(inner_ + 1 + fill.slots),
        rows_(panel.rows),
        lanes_(panel.lanes),
        pack_(register_bytes() / fill.lane_bytes) {
    bool counts = false;
    for (int k = 0; k <= fill.slots; ++k) {
      slots_[k] = panel.walks[k];
      slots_[k].bytes = k == 0 ? fill.result_bytes : fill.slot_bytes[fill.slot + k - 1];
      counts |= slots_[k].bytes == 0;
    }
    const auto turn = [&] {
      std::swap(rows_, lanes_);
      for (int k = 0; k <= fill.slots; ++k) std::swap(slots_[k].lane_step, slots_[k].row_step);
    };
    const bool rows_are_adjacent = magnitude(panel.walks[0].row_step) == fill.result_bytes;
    if (rows_ > 1 && (lanes_ == 1 || rows_are_adjacent)) turn();
    const bool is_short = lanes_ < lesser<index_t>(index_t{2} * pack_, 32) && rows_ > lanes_;
    if (is_short && counts) turn();
    is_flat_ = is_short && !counts;
  }

  __attribute__((noinline)) void run() {
    if (run_part(0, 0, rows_, lanes_)) return;
    const ThreadRoom<PanelFiller> room(index_t{fill_.inputs + 1} * kTileRoom);
    tiles_ = address_of(room.data());
    const index_t elements = kTileSize / fill_.lane_bytes;
    // A transposition needs several rows at once.
    bool transposes = false;
    for (const PanelWalk& walk : Span<PanelWalk>{slots_, 1 + fill_.slots}) {
      transposes |= walk.row_step != 0 && magnitude(walk.row_step) < magnitude(walk.lane_step);
    }
    const index_t widest = transposes && !is_flat_
                               ? elements / lesser<index_t>(rows_, 16) & -index_t{pack_}
                               : elements;
    const index_t width = lesser(lanes_, widest);
    pitch_ = is_flat_ ? width : round_up(width, pack_);
    const index_t height = elements / pitch_;
    for (index_t row = 0; row < rows_; row += height) {
      for (index_t lane = 0; lane < lanes_; lane += width) {
        run_part(row, lane, lesser(height, rows_ - row), lesser(width, lanes_ - lane));
      }
    }
  }

 private:
  static constexpr index_t kTileSize = 8192;
  static constexpr index_t kTileRoom = kTileSize + 192;

  PanelWalk at(int k, index_t row, index_t lane) const {
    PanelWalk walk = slots_[k];
    walk.offset += row * walk.row_step + lane * walk.lane_step;
    return walk;
  }

  PanelWalk tile(int input, int bytes) const {
    return {tiles_ + input * kTileRoom, bytes, pitch_ * bytes, 0, bytes};
  }

  /// False, with nothing done, if it needs tiles and has none yet.
  __attribute__((noinline)) bool run_part(index_t row, index_t lane, index_t rows, index_t lanes) {
    const bool is_narrow = (is_flat_ ? rows * lanes : lanes) < pack_;
    const auto suits = [&](const PanelWalk& walk, int bytes) {
      return (walk.lane_step == 0 || (walk.lane_step == bytes && !is_narrow)) &&
             (!is_flat_ || walk.row_step == lanes * walk.lane_step);
    };
    const auto next_tile = [&](int input, int bytes) {
      const PanelWalk own = tile(input, bytes);
      if (is_narrow)
        __builtin_memset(pointer_at<char>(own.offset), 0,
                         static_cast<std::size_t>(rows * own.row_step + 64));
      return own;
    };
    int count = 1;
    for (int k = 1, index = 0; k <= fill_.slots;) {
      const int slot = fill_.slot + k - 1;
      if (index == fill_.stages.size || fill_.stages[index].slot != slot) {
        const PanelWalk walk = inputs_[count] = at(k++, row, lane);
        const int bytes = walk.bytes;
        if (bytes != 0 && !suits(walk, bytes)) {
          if (tiles_ == 0) return false;
          fill_.copies->of(bytes)(walk, inputs_[count] = next_tile(count, bytes), rows, lanes);
        }
        ++count;
        continue;
      }
      const Stage& stage = fill_.stages[index];
      const StageType& type = *stage.type;
      const bool is_reshape = type.kind == StageType::reshape;
      if (is_reshape ? stage.kernel == nullptr : type.is_optional && fill_.inlines) {
        inputs_[count++] = {};
        k += is_reshape ? 1 : 0;
        ++index;
        continue;
      }
      if (tiles_ == 0) return false;
      inner_[0] = inputs_[count] = next_tile(count, type.result_bytes[0]);
      for (int own = 0; own < type.slots; ++own) inner_[1 + own] = at(k++, row, lane);
      run_stage(index, {inner_, rows, lanes, faults_});
      ++count;
      for (int unused = is_reshape ? type.inputs[fill_.inlines ? 1 : 0] : 0; unused > 0; --unused) {
        inputs_[count++] = {};
      }
      index += type.stages;
    }
    const PanelWalk result = at(0, row, lane);
    const bool is_direct = result.lane_step != 0 && suits(result, fill_.result_bytes);
    if (!is_direct && tiles_ == 0) return false;
    inputs_[0] = is_direct ? result : tile(0, fill_.result_bytes);
    fill_.kernel(fill_.node,
                 {inputs_, is_flat_ ? 1 : rows, is_flat_ ? rows * lanes : lanes, faults_});
    if (!is_direct) fill_.copies->of(fill_.result_bytes)(inputs_[0], result, rows, lanes);
    return true;
  }

  void run_stage(int index, const CpuPanel& panel) const {
    const Stage& stage = fill_.stages[index];
    const StageType& type = *stage.type;
    if (type.kind != StageType::map) return stage.kernel(stage.node, panel);
    fill_panel({stage.kernel, stage.node, type.inputs[0], type.lane_bytes, type.result_bytes[0],
                false, stage.slot, type.slots, fill_.stages.part(index + 1, index + type.stages),
                fill_.slot_bytes, fill_.copies},
               panel);
  }

  const Fill& fill_;
  const FaultSlot* faults_;
  /// The panel's walks, those of a stage, and those of the kernel.
  PanelWalk* slots_;
  PanelWalk* inner_;
  PanelWalk* inputs_;
  index_t rows_;
  index_t lanes_;
  int pack_;
  /// Short rows lie end to end in the tiles, and the kernel takes them as one.
  bool is_flat_ = false;
  index_t tiles_ = 0;
  index_t pitch_ = 0;
};

GNOMON_DETAIL_ENTRY void fill_panel(const Fill& fill, const CpuPanel& panel) {
  const auto walks = static_cast<std::size_t>(index_t{2} * fill.slots + fill.inputs + 3);
  PanelFiller(fill, panel, static_cast<PanelWalk*>(__builtin_alloca(walks * sizeof(PanelWalk))))
      .run();
}

}  // namespace gnomon::detail
