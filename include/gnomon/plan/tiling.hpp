#pragma once

#include <gnomon/core/libm.hpp>
#include <gnomon/launch/blocks.hpp>
#include <gnomon/plan/job.hpp>
#include <gnomon/runtime/settings.hpp>

// Cuts a GPU's work into sections and sizes the teams. The choices depend on shapes and strides
// alone, never on addresses, because they fix the order of every sum.
namespace gnomon::detail {

struct Workload {
  /// The product of the axes that are neither lanes nor rows.
  index_t panels = 1;
  /// Reductions are broadcast back over their rows, for the stores or for another reduction.
  bool sweeps_back = false;
  /// Bytes for each element of the inputs that are read more than once, and of all that could be
  /// staged.
  int reread_bytes = 0;
  int own_bytes = 0;
  bool can_stage = false;
  int pack_lanes = 1;
  int largest_team = 1;
  int multiprocessors = 1;
  index_t shared_bytes = 0;
};

/// When sweeping back, every part merges all the partial results, so there must be few.
inline index_t shortest_sweep_section(index_t length) {
  return 8 * static_cast<index_t>(libm::sqrt(static_cast<double>(length)));
}

/// The smallest b with 2^b >= count.
inline int bits_for(index_t count) {
  return count <= 1 ? 0 : 64 - __builtin_clzll(static_cast<unsigned long long>(count - 1));
}

/// How many sections give each multiprocessor a block, or 1 if the work is small. There are more,
/// up to `threads` for each, while a thread keeps enough elements to pay for its set-up.
inline index_t parts_to_fill(index_t tasks, int team_bits, index_t elements, index_t threads,
                             const Workload& work) {
  if (elements <= thresholds.split_from) return 1;
  const index_t least = divide_up(work.multiprocessors, divide_up(tasks << team_bits, 256));
  const index_t most = divide_up(work.multiprocessors * threads, tasks << team_bits);
  const index_t wanted = clamped(elements >> team_bits >> 6, least, most);
  return greater(lesser(wanted, elements * 4 / thresholds.split_from),
                 divide_up(elements, kLongestGpuPart));
}

/// The tuned parts of a result of so many elements, or else `usual`. No part is tiny, and none is
/// longer than `parts_to_fill` allows.
inline index_t chosen_parts(const Schedule& schedule, index_t elements, index_t usual) {
  if (schedule.choice.parts == 0) return usual;
  return greater(clamped<index_t>(elements / 1024, 1, schedule.choice.parts),
                 divide_up(elements, kLongestGpuPart));
}

/// A tuned team or split is for the form that the tuner was asked about, so the planner keeps that.
inline bool is_tuned(const LaunchChoice& choice) { return choice.team > 0 || choice.parts > 0; }

/// Whether there are enough columns, `lanes` of them side by side, and short enough for a thread to
/// take whole ones. `pack_bytes` is what one row of a pack would stage.
inline bool are_short_columns(const LaunchChoice& choice, index_t columns, index_t lanes,
                              index_t rows, index_t pack_bytes) {
  return !is_tuned(choice) && columns >= thresholds.short_columns &&
         lanes * kWarp >= thresholds.short_columns && pack_bytes > 0 &&
         rows * pack_bytes <= kMostShortColumnBytes;
}

/// A team is a warp, and each of its threads takes a few packs of whole columns, one after another.
inline void tile_short_columns(Schedule& schedule, const Workload& work) {
  const index_t warp_lanes = index_t{kWarp} * work.pack_lanes;
  const index_t threads = work.panels * schedule.lanes / work.pack_lanes;
  const index_t to_fill = index_t{work.multiprocessors} * kSmallTeamsBlock;
  const index_t packs = clamped((threads + to_fill / 2) / to_fill, index_t{1},
                                divide_up(kShortColumnPacks, schedule.rows));
  schedule.width_bits = bits_for(kWarp);
  schedule.lane_section = lesser(packs, divide_up(schedule.lanes, warp_lanes)) * warp_lanes;
  // The spare packs spread the elements that a warp copies together over the banks.
  schedule.staged_pitch =
      static_cast<int>(schedule.lane_section + divide_up(8, schedule.rows) * work.pack_lanes);
  const index_t team_bytes = schedule.staged_pitch * schedule.rows * work.own_bytes;
  const int most = lesser(small_teams_block(schedule), kColumnBlock);
  const index_t tasks = work.panels * divide_up(schedule.lanes, schedule.lane_section);
  const index_t teams = lesser(work.shared_bytes / team_bytes, tasks / work.multiprocessors);
  schedule.block = static_cast<int>(clamped<index_t>(teams * kWarp, kWarp, most));
}

inline void tile_gpu_columns(Schedule& schedule, const Workload& work) {
  if (are_short_columns(schedule.choice, work.panels * schedule.lanes, schedule.lanes,
                        schedule.rows, index_t{work.own_bytes} * work.pack_lanes)) {
    return tile_short_columns(schedule, work);
  }
  constexpr int kBlockBits = 8;
  schedule.block = kColumnBlock;
  schedule.width_bits = lesser(bits_for(divide_up(schedule.lanes, work.pack_lanes)), 5);
  // Narrower columns let several blocks keep theirs in shared memory.
  const index_t pack_column_bytes = schedule.rows * work.pack_lanes * work.reread_bytes;
  while (schedule.width_bits > 3 && pack_column_bytes * 8 <= work.shared_bytes &&
         pack_column_bytes << schedule.width_bits > work.shared_bytes / 4) {
    --schedule.width_bits;
  }
  schedule.height_bits =
      lesser(bits_for(divide_up(schedule.rows, 4)), kBlockBits - schedule.width_bits);
  schedule.lane_section = index_t{work.pack_lanes} << schedule.width_bits;
  schedule.staged_pitch = static_cast<int>(schedule.lane_section);
  const index_t tasks = work.panels * divide_up(schedule.lanes, schedule.lane_section);
  // With threads to spare, each takes more rows to pay for its set-up and joins.
  while (!work.sweeps_back && schedule.height_bits + schedule.width_bits > bits_for(kWarp) &&
         schedule.rows >> schedule.height_bits < kColumnPacks &&
         tasks << (schedule.height_bits + schedule.width_bits - 1) >=
             work.multiprocessors * kSpareColumnThreads) {
    --schedule.height_bits;
  }
  if (schedule.choice.team > 0) {
    const int most_bits = lesser(bits_for(schedule.rows), kBlockBits - schedule.width_bits);
    schedule.height_bits =
        clamped(bits_for(schedule.choice.team) - schedule.width_bits, 0, most_bits);
  }
  const index_t elements = schedule.rows * schedule.lane_section;
  const index_t parts =
      chosen_parts(schedule, elements,
                   parts_to_fill(tasks, schedule.width_bits + schedule.height_bits, elements,
                                 kSplitColumnThreads, work));
  schedule.row_section = parts == 1 ? schedule.rows : greater<index_t>(schedule.rows / parts, 1);
  if (work.sweeps_back) {
    schedule.row_section = greater(schedule.row_section, shortest_sweep_section(schedule.rows));
  }
}

/// The fewer threads share a row, the less each element pays for joining them.
inline void size_row_team(Schedule& schedule, const Workload& work) {
  const index_t lanes = greater<index_t>(schedule.lanes, 1);
  const index_t packs = divide_up(lesser(lanes, schedule.lane_section), work.pack_lanes);
  const index_t all_packs = packs * schedule.row_section;
  const index_t tasks = work.panels * divide_up(lanes, schedule.lane_section) *
                        divide_up(schedule.rows, greater<index_t>(schedule.row_section, 1));
  // Eight threads side by side use whole cache lines. Fewer need their rows in shared memory.
  const bool staged = work.can_stage && (work.sweeps_back || lanes % work.pack_lanes != 0 ||
                                         packs < kShortestUnstagedPacks);
  const int least_bits = staged ? 0 : lesser(bits_for(packs), 3);
  const int most_bits = all_packs >= 4096 ? bits_for(work.largest_team) : 8;
  // With two rows in shared memory, longer shares would leave room for too few threads.
  const int staged_bytes = work.sweeps_back ? work.reread_bytes : work.own_bytes;
  const index_t packs_for_each = staged && staged_bytes * work.pack_lanes > 16 ? 8 : 16;
  int team_bits = clamped(bits_for(divide_up(all_packs, packs_for_each)), least_bits, most_bits);
  // Narrow elements are bound by instructions, so the last few multiprocessors are not worth twice
  // the set-up.
  const int enough_blocks = work.multiprocessors * (work.pack_lanes > 4 ? 7 : 8) / 8;
  while (divide_up(tasks << team_bits, kSmallTeamsBlock) < enough_blocks &&
         all_packs >> team_bits > 2 && team_bits < most_bits) {
    ++team_bits;
  }
  if (schedule.choice.team > 0) {
    // `copy_short_rows` cannot give a thread of less than a warp more than 16 packs.
    team_bits =
        clamped(bits_for(schedule.choice.team), lesser(bits_for(divide_up(all_packs, 16)), 5),
                bits_for(lesser<index_t>(all_packs, work.largest_team)));
  }
  schedule.width_bits = lesser(bits_for(packs), team_bits);
  // A thread loads four packs of one row at a time, so a wide team would rather be tall.
  if (schedule.row_section >= 4) {
    schedule.width_bits = lesser(schedule.width_bits, greater(bits_for(packs) - 2, 5));
  }
  schedule.height_bits = team_bits - schedule.width_bits;
  schedule.block = 1 << team_bits > kWarp ? 1 << team_bits : small_teams_block(schedule);
}

inline void tile_rows(Schedule& schedule, const Workload& work) {
  if (schedule.columns) return tile_gpu_columns(schedule, work);
  const index_t lanes = greater<index_t>(schedule.lanes, 1);
  const index_t elements = lanes * schedule.rows;
  index_t parts = parts_to_fill(work.panels, 8, elements,
                                work.sweeps_back ? kSweptBackThreads : kSplitRowThreads, work);
  if (work.sweeps_back) {
    // A row that fits on chip is read once, unless that leaves most of the card idle for long.
    const index_t row_bytes = round_up(lanes, 16) * work.reread_bytes;
    const bool are_few =
        work.panels * kFewRowsShare <= work.multiprocessors && lanes > 2 * thresholds.split_from;
    const bool whole = row_bytes <= work.shared_bytes && lanes <= kLongestGpuPart && !are_few;
    parts = whole
                ? 1
                : greater(parts, divide_up(4 * row_bytes, greater<index_t>(work.shared_bytes, 1)));
  }
  parts = chosen_parts(schedule, elements, parts);
  const index_t row_parts = clamped<index_t>(schedule.rows, 1, parts);
  schedule.row_section = divide_up(schedule.rows, row_parts);
  const index_t lane_parts = divide_up(parts, row_parts);
  schedule.lane_section =
      lane_parts == 1 ? lanes : greater<index_t>(lanes / lane_parts / 64, 1) * 64;
  if (work.sweeps_back) {
    // Every part pays for merging the others, so none is a mere remainder.
    const index_t shortest = greater(divide_up(lanes, lane_parts), shortest_sweep_section(lanes));
    schedule.lane_section = round_up(shortest, 64);
  }

  size_row_team(schedule, work);
}

}  // namespace gnomon::detail
