#pragma once

#include <gnomon/plan/gpu_access.hpp>
#include <gnomon/plan/tiling.hpp>
#include <gnomon/plan/twins.hpp>
#include <gnomon/runtime/stream.hpp>
#include <gnomon/simd/walk.hpp>

namespace gnomon::detail {

/// Turns one space, whose reductions are settled, into launches: one, unless the space is split.
/// It is a template only so that a file without nvcc need not compile it.
template <class xpu>
class GpuPlanner {
 public:
  GpuPlanner(Statement& statement, const Space& space, unsigned each_element, unsigned each_output)
      : statement_(statement),
        space_(space),
        schedule_(*statement.job.schedule),
        each_element_(each_element),
        each_output_(each_output) {}

  /// For a statement with no reductions.
  void map() {
    if (space_.size(0, space_.rank) > thresholds.map_launch) return map_in_halves();
    lane_axis_ = space_.rank - 1;
    if (!statement_.traits.has_pads)
      row_axis_ = statement_.transposed_axis(space_, kShortestTileSide);
    measure();
    schedule_.tiled = row_axis_ >= 0;
    if (has_chooser()) ask_chooser(schedule_.tiled ? TunableLaunch::tiled_map : TunableLaunch::map);
    if (schedule_.tiled) {
      schedule_.lane_section = kTileSide;
      schedule_.row_section = tile_rows_for(statement_.traits.tall_lanes);
    }
    launch(each_element_, 0, true);
  }

  /// Computes the fused ones among reductions [first, end), then runs the stores.
  void reduce(int first, int end) {
    choose_form(first, end);
    measure();
    if (has_chooser()) ask_chooser(columns_ ? TunableLaunch::columns : TunableLaunch::rows);
    set_steps(first, end, [](int) { return Step::finish; });
    int tallest = 0;
    for (int index = first; index < end; ++index) {
      if (statement_.reductions[index].fused) tallest = greater(tallest, height(index));
    }
    const bool sweeps_back = space_.reduced > 0 && (each_element_ != 0 || tallest > 1);
    if (tallest == 0) store_along_rows();
    schedule_.each_element = each_element_;
    if (has_records()) return launch_records();
    turn_short_rows(first, end);
    tile_rows(schedule_, workload(sweeps_back));
    const index_t parts = count_parts();
    if (parts == 1) return launch(each_element_, each_output_, true);

    // A split reduction saves its parts in one launch, and later launches merge them.
    for (int index = first; index < end; ++index) {
      ReductionPlan& reduction = statement_.reductions[index];
      if (!reduction.fused) continue;
      const index_t bytes = parts * space_.size(0, space_.kept()) * reduction.state_bytes;
      reduction.parts = Runtime<xpu>::scratch(bytes, statement_.stream, statement_.call);
    }
    for (int level = 1; level <= tallest; ++level) {
      set_steps(first, end, [&](int index) {
        if (height(index) == level) return Step::save_part;
        return height(index) < level ? Step::merge_parts : Step::skip;
      });
      launch(0, 0, true);
    }
    set_steps(first, end, [](int) { return Step::merge_parts; });
    launch(each_element_, each_output_, each_element_ != 0);
  }

 private:
  /// Maps index with 32 bits.
  void map_in_halves() {
    int axis = 0;
    while (space_.extent[axis] == 1) ++axis;
    const index_t extent = space_.extent[axis];
    const index_t half = extent > 128 ? round_up(extent / 2, 64) : extent / 2;
    const auto advance = [&](index_t steps) {
      for (int slot = 0; space_.holds(slot); ++slot) {
        statement_.slots[slot].operand.origin += steps * space_.of_slot(slot)[axis];
      }
    };
    space_.extent[axis] = half;
    GpuPlanner(*this).map();
    advance(half);
    space_.extent[axis] = extent - half;
    GpuPlanner(*this).map();
    advance(-half);
  }

  /// Lanes follow the axis along which the main input is closest in memory.
  void choose_form(int first, int end) {
    const Extents* key = statement_.main_input(space_, first, end);
    const auto distance = [&](int axis) {
      return Space::distance(key != nullptr ? (*key)[axis] : 0);
    };
    lane_axis_ = space_.rank - 1;
    for (int axis = space_.kept() - 1; axis >= 0; --axis) {
      if (distance(axis) < distance(lane_axis_)) lane_axis_ = axis;
    }
    columns_ = lane_axis_ < space_.kept();
    for (int axis = space_.kept(); axis < space_.rank; ++axis) {
      if (axis == lane_axis_) continue;
      if (row_axis_ < 0 || space_.extent[axis] > space_.extent[row_axis_]) row_axis_ = axis;
    }
  }

  /// With every reduction stored already, as in `x - mean(x)`, only a map is left. A row's team has
  /// the loop for that, where each pack would be a column of its own.
  void store_along_rows() {
    if (space_.reduced > 0 || space_.rank == 0 || is_tuned(schedule_.choice)) return;
    space_.reduced = 1;
    each_element_ = std::exchange(each_output_, 0);
    columns_ = false;
    measure_panel();
  }

  /// Gathers and labels are cheapest where the lanes of a pack share a look-up.
  bool looks_up_in_rows() const {
    for (int slot = space_.first_slot; space_.holds(slot); ++slot) {
      const Role role = statement_.slots[slot].operand.role;
      const bool looks_up = role == Role::lookup || role == Role::indirect || role == Role::padded;
      if (looks_up && statement_.sweeps_of(slot) > 0) return true;
    }
    return false;
  }

  /// Whether there are enough rows for a thread to take whole ones, straight from memory.
  bool has_records() const {
    const int last = space_.kept() - 1;
    if (columns_ || last < 0 || !can_stage(statement_, space_) || is_tuned(schedule_.choice)) {
      return false;
    }
    const index_t outputs = space_.size(0, space_.kept());
    const index_t length = schedule_.lanes;
    if (looks_up_in_rows() || length > kLongestNested || outputs > thresholds.map_launch ||
        outputs < thresholds.records * divide_up(length, kShortAxis)) {
      return false;
    }
    for (int slot = space_.first_slot; space_.holds(slot); ++slot) {
      const Operand& operand = statement_.slots[slot].operand;
      const bool is_used =
          statement_.sweeps_of(slot) > 0 || statement_.is_nested(statement_.slots[slot].owner);
      if (operand.element_bytes == 0 || !is_used) continue;
      const Extents& stride = space_.of_slot(slot);
      index_t sharing = 1;
      for (int axis = 0; axis <= last; ++axis)
        sharing *= stride[axis] == 0 ? space_.extent[axis] : 1;
      const bool is_cached = sharing >= kLeastSharingOutputs && length <= kLongestSharedRecord;
      const index_t farthest =
          operand.role == Role::destination ? kFarthestRecordStores : kFarthestRecordLoads;
      if (!is_cached && magnitude(stride[last]) > farthest * operand.element_bytes) return false;
    }
    return true;
  }

  void launch_records() {
    columns_ = schedule_.records = true;
    row_axis_ = std::exchange(lane_axis_, space_.kept() - 1);
    measure_panel();
    schedule_.each_output = each_output_;
    lay_walks(true);
    statement_.traits.launch(statement_);
  }

  /// Makes columns of many short rows. A thread then has whole rows, joins nothing, and shares its
  /// set-up among them. The tuner still knows them as rows.
  void turn_short_rows(int first, int end) {
    const Extents* key = statement_.main_input(space_, first, end);
    if (columns_ || key == nullptr || space_.kept() == 0 || !can_stage(statement_, space_)) return;
    int across = 0;
    for (int axis = 1; axis < space_.kept(); ++axis) {
      if (Space::distance((*key)[axis]) <= Space::distance((*key)[across])) across = axis;
    }
    if (looks_up_in_rows()) return;
    const index_t pack_bytes = index_t{own_bytes()} * statement_.traits.pack_lanes;
    if (!are_short_columns(schedule_.choice, count_panels(), space_.extent[across], schedule_.lanes,
                           pack_bytes)) {
      return;
    }
    columns_ = true;
    row_axis_ = std::exchange(lane_axis_, across);
    measure_panel();
  }

  void measure() {
    schedule_ = {};
    schedule_.faults = statement_.faults;
    measure_panel();
  }

  void measure_panel() {
    schedule_.columns = columns_;
    schedule_.lanes = schedule_.lane_section = lane_axis_ >= 0 ? space_.extent[lane_axis_] : 1;
    schedule_.rows = schedule_.row_section = row_axis_ >= 0 ? space_.extent[row_axis_] : 1;
  }

  index_t count_panels() const {
    index_t panels = 1;
    for (int axis = 0; axis < space_.rank; ++axis) {
      if (axis != lane_axis_ && axis != row_axis_) panels *= space_.extent[axis];
    }
    return panels;
  }

  __attribute__((noinline)) void ask_chooser(TunableLaunch::Form form) {
    TunableLaunch asked{form,
                        {nullptr, statement_.call.caller},
                        statement_.traits.signature,
                        schedule_.lanes,
                        schedule_.rows,
                        count_panels(),
                        &statement_,
                        statement_.stream};
    asked.name_of_card = Runtime<xpu>::name_of_card;
    schedule_.choice = this_thread.chooser->choose(asked);
  }

  int own_bytes() const {
    return static_cast<int>(place_own_rows(statement_, space_, 16, kAlways) / 16);
  }

  Workload workload(bool sweeps_back) {
    Workload work{.panels = count_panels(),
                  .sweeps_back = sweeps_back,
                  .pack_lanes = statement_.traits.pack_lanes,
                  .largest_team = statement_.traits.largest_team};
    const int taken =
        statement_.traits.static_shared_bytes(columns_, statement_.stream.device, statement_.call);
    // Rounded, so that a few bytes more under another compiler do not change the order of a sum.
    const index_t reserved = round_up(greater(taken, 1), 4096);
    const auto& card = Runtime<xpu>::card(statement_.stream, statement_.call);
    work.multiprocessors = card.multiprocessors();
    work.shared_bytes = lesser<index_t>(card.shared_bytes() - reserved, thresholds.staged_bytes);
    shared_bytes_ = work.shared_bytes;
    work.can_stage = can_stage(statement_, space_);
    if (work.can_stage) {
      const index_t bytes = place_own_rows(statement_, space_, 16, kIfReread);
      work.reread_bytes = static_cast<int>(bytes / 16);
      work.own_bytes = own_bytes();
    }
    return work;
  }

  static index_t sections(index_t extent, index_t section) {
    return extent <= section ? 1 : divide_up(extent, section);
  }

  index_t count_parts() const {
    index_t parts = sections(schedule_.rows, schedule_.row_section);
    if (!columns_) parts *= sections(schedule_.lanes, schedule_.lane_section);
    for (int axis = space_.kept(); axis < space_.rank; ++axis) {
      if (axis != lane_axis_ && axis != row_axis_) parts *= space_.extent[axis];
    }
    return parts;
  }

  /// How many fused reductions wait on each other, up to this one.
  __attribute__((noinline)) int height(int index) const {
    const ReductionPlan& reduction = statement_.reductions[index];
    int below = 0;
    for (int inner = reduction.first_inner; inner < index; ++inner) {
      if (statement_.reductions[inner].fused) below = greater(below, height(inner));
    }
    return below + 1;
  }

  template <class Action>
  void set_steps(int first, int end, const Action& action) {
    for (int index = 0; index < statement_.reductions.size; ++index) {
      const ReductionPlan& reduction = statement_.reductions[index];
      const bool runs = index >= first && index < end && reduction.fused;
      Step& step = statement_.job.steps[index];
      step = {runs ? action(index) : Step::skip, -1, address_of(reduction.parts.get())};
      if (runs) step.twin = fused_twin(statement_, space_, first, index);
      if (step.twin < 0 || step.action == Step::skip) continue;
      step.action = step.action == Step::save_part ? Step::skip : Step::copy_twin;
    }
  }

  JobWalk& counter(Counter which) const {
    return statement_.job.walks[statement_.slots.size + which];
  }

  /// Makes `axis`, in steps of `section`, the next slower digit of the task number.
  __attribute__((noinline)) void add_outer_axis(int axis, index_t section, bool with_parts,
                                                const Extents& output) {
    const index_t count = sections(space_.extent[axis], section);
    if (count == 1) return;
    const bool is_part = axis >= space_.kept();
    const index_t part_stride = schedule_.parts;
    if (is_part) schedule_.parts *= count;
    if (is_part && !with_parts) return;
    const int digit = schedule_.outer_rank++;
    schedule_.outer[digit] = count;
    schedule_.tasks *= count;
    for (int slot = space_.first_slot; space_.holds(slot); ++slot) {
      statement_.job.walks[slot].outer[digit] = space_.of_slot(slot)[axis] * section;
    }
    counter(kFirstLane).outer[digit] = axis == lane_axis_ ? section : 0;
    counter(kFirstRow).outer[digit] = axis == row_axis_ ? section : 0;
    counter(kOutput).outer[digit] = output[axis] * section;
    counter(kPart).outer[digit] = is_part ? part_stride : 0;
  }

  void lay_walks(bool with_parts) {
    for (int index = 0; index < statement_.job.walks.size; ++index) {
      JobWalk& walk = statement_.job.walks[index];
      const bool used = space_.holds(index);
      walk.offset = used ? statement_.slots[index].operand.origin : 0;
      walk.lane_step = used && lane_axis_ >= 0 ? space_.of_slot(index)[lane_axis_] : 0;
      walk.row_step = used && row_axis_ >= 0 ? space_.of_slot(index)[row_axis_] : 0;
      walk.outer = {};
    }
    // Outputs are numbered with a column's neighbours first, so that their parts load as packs.
    Extents output{};
    schedule_.outputs = space_.pack(output, columns_ ? schedule_.lanes : 1, [&](int axis) {
      return axis < space_.kept() && axis != lane_axis_;
    });
    if (columns_ && lane_axis_ >= 0) output[lane_axis_] = 1;

    schedule_.tasks = schedule_.parts = 1;
    schedule_.outer_rank = 0;
    if (lane_axis_ >= 0) add_outer_axis(lane_axis_, schedule_.lane_section, with_parts, output);
    if (row_axis_ >= 0) add_outer_axis(row_axis_, schedule_.row_section, with_parts, output);
    for (int axis = space_.rank - 1; axis >= 0; --axis) {
      if (axis != lane_axis_ && axis != row_axis_) add_outer_axis(axis, 1, with_parts, output);
    }
    for (JobWalk& walk : statement_.job.walks) walk.task_step = walk.outer[0];
  }

  void launch(unsigned each_element, unsigned each_output, bool with_parts) {
    schedule_.each_element = each_element;
    schedule_.each_output = each_output;
    schedule_.only_merges = !with_parts;
    lay_walks(with_parts);
    choose_gpu_access(statement_, space_, shared_bytes_);
    statement_.traits.launch(statement_);
  }

  Statement& statement_;
  Space space_;
  Schedule& schedule_;
  unsigned each_element_;
  unsigned each_output_;
  int lane_axis_ = -1;
  int row_axis_ = -1;
  bool columns_ = false;
  index_t shared_bytes_ = 0;
};

}  // namespace gnomon::detail
