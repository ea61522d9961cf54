#pragma once

#include <gnomon/plan/space.hpp>
#include <gnomon/plan/tuning.hpp>
#include <gnomon/runtime/index_check.hpp>
#include <gnomon/runtime/runtime.hpp>

// What the planner hands to a GPU kernel. The work is a list of *tasks*; each is a panel of rows by
// lanes, which one team of threads works through.
namespace gnomon::detail {

/// Where one slot starts in a task's panel, and how it moves: from lane to lane, from row to row,
/// and to the next task.
struct PanelWalk {
  index_t offset;
  index_t lane_step;
  index_t row_step;
  index_t task_step;
  /// The size of an element, or 0 for a coordinate. Only the kernel of a map needs it.
  int bytes;

  PanelWalk() = default;
  GNOMON_DETAIL_INLINE PanelWalk(index_t origin, index_t lane, index_t row, index_t task,
                                 int size = 0)
      : offset(origin), lane_step(lane), row_step(row), task_step(task), bytes(size) {}
};

/// That of the first task, with a step for each of the axes that number the tasks, fastest first.
struct JobWalk : PanelWalk {
  Extents outer;
};

inline bool same_walks(const JobWalk* a, const JobWalk* b, int count) {
  bool same = true;
  for (; count > 0; --count, ++a, ++b) {
    same &= a->offset == b->offset && a->lane_step == b->lane_step && a->row_step == b->row_step;
    same &= same_numbers(a->outer, b->outer);
  }
  return same;
}

/// Walks after the slots', by which a task learns its own place.
enum Counter { kFirstLane, kFirstRow, kOutput, kPart, kCounters };

struct Schedule {
  index_t tasks = 1;
  int outer_rank = 0;
  Extents outer{};

  /// The whole extents, and one task's share.
  index_t lanes = 1;
  index_t rows = 1;
  index_t lane_section = 1;
  index_t row_section = 1;

  /// Each lane has its own reductions, over the rows. Otherwise the panel has one.
  bool columns = false;
  /// Of columns: a thread has whole ones, and finds them as in a map.
  bool records = false;
  /// The results of a reduction, and the tasks that share each.
  index_t outputs = 1;
  index_t parts = 1;
  /// The launch reads saved parts and not the input.
  bool only_merges = false;

  /// The stores to run at every position, and those to run once for each output.
  unsigned each_element = 0;
  unsigned each_output = 0;

  /// Full packs may use a dense cursor.
  bool dense = false;
  FaultSlot faults;
  LaunchChoice choice;
  /// Each task of a map is a tile that is transposed on chip.
  bool tiled = false;
  /// The elements of a map before its first aligned pack.
  int head = 0;
  /// Of a map: bit 0 is set if a look-up changes along the lanes, and bit d + 1 for outer axis d.
  unsigned look_ups_change = 0;
  /// The shared memory of a team.
  int staged_bytes = 0;
  /// Rows: all that move are staged in whole packs, so a dense cursor may take a short last one.
  bool has_padded_rows = false;
  /// Columns: the elements from row to row of a staged panel.
  int staged_pitch = 0;
  /// A thread meets elements in shared memory that another one copies. Of rows: in the results.
  bool exchanges = false;

  /// Rows are not aligned, so neighbouring threads take neighbouring elements instead of packs.
  bool interleaved = false;
  /// A team has 2^width_bits threads along the lanes, and 2^height_bits along the rows.
  int width_bits = 0;
  int height_bits = 0;
  /// The threads of a block of teams.
  int block = 0;
};

/// What a launch does for one reduction.
struct Step {
  /// `read_stored`: an earlier launch has left the results in memory, and a task needs one.
  enum Action : int { skip, finish, save_part, merge_parts, copy_twin, read_stored };

  Action action = skip;
  /// The reduction whose results it copies.
  int twin = -1;
  index_t parts_address = 0;
};

/// Where on chip a slot's row or tile is kept. Slots that show one tensor share
/// a copy.
struct alignas(8) Staging {
  int offset = -1;
  bool fetches = false;
  bool flushes = false;
  /// It can move 16 bytes at a time.
  bool wide = false;
  /// It is a rectangle in memory, for `copy_rectangle`. Of rows: together with those of its warp.
  bool is_rectangle = false;
  /// It is a look-up that is the same for a whole panel, and so is kept in a register.
  bool hoists = false;
};

template <int kSlots, int kReductions>
struct Job {
  Schedule schedule;
  Array<JobWalk, kSlots + kCounters> walks;
  Array<Step, kReductions> steps;
  Array<Staging, kSlots> staging;
};

template <class AnyProgram>
using JobOf = Job<AnyProgram::slots, AnyProgram::reductions>;

inline int small_teams_block(const Schedule& schedule) {
  return static_cast<int>(LaunchChoice::or_default(schedule.choice.block, kSmallTeamsBlock));
}

}  // namespace gnomon::detail
