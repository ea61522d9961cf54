#pragma once

#include <gnomon/plan/cpu_steps.hpp>

// Cuts a plan's space into boxes whose tiles fit in L1, and groups those into tasks. With a
// reduction, this depends on shapes and strides alone, because it fixes the order of the sum.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

class BoxPlanner {
 public:
  BoxPlanner(CpuPlan& plan, const BoxNeeds& needs) : plan_(plan), needs_(needs) {}

  __attribute__((noinline)) void cut(int threads) {
    by_rows_ = (bit_of(needs_.main) & plan_.swept) != 0 || needs_.columns == 0;
    survey();
    const index_t elements = product_over(plan_.all(), plan_.extent);
    most_elements_ = box_elements(elements, threads);
    if (transposes_ && by_rows_ && needs_.sweeps_back) {
      // A few rows would use only a part of each line of the transposed tensor.
      most_elements_ *= 4;
      most_bytes_ = kLargeTileBytes;
    }
    if (sweeps_columns_back()) {
      // Short pieces of rows are slow to come from memory. In the cache they fill whole blocks.
      most_bytes_ = elements > kElementsInCache ? kLargeTileBytes : kTileBytes + kTileBytes / 4;
      most_elements_ = lesser(
          most_elements_,
          greater(most_elements_ / 4, product_over(plan_.swept | needs_.columns, plan_.extent)));
    }
    length_ = plan_.extent;
    bool fits = elements <= most_elements_ && bytes_along(kNoAxis).fixed <= most_bytes_;
    for (int axis = 0; axis < plan_.rank; ++axis) fits &= length_[axis] <= longest_section(axis);
    if (!fits) grow_from_least();
    for (int axis = 0; axis < plan_.rank; ++axis) set_sections(axis);
    if (plan_.choice.grain == 0) even_out(threads);
    group_in_tasks();
  }

 private:
  void survey() {
    int passes = 0;
    for (const CpuStep& step : plan_.steps) {
      const Axes axes = step.varies | step.reduces;
      if (step.kind == CpuStep::fused_fold) passes += step.type->passes;
      if (step.folds()) {
        counts_mentions_ = true;
        if ((step.loops.lanes & step.reduces) == 0) second_ |= step.reduces;
      }
      if ((step.repeats & bit_of(needs_.main)) != 0 && plan_.steps.size == 2) {
        most_bytes_ = kTileBytes / 2;
      }
      if (step.kind == CpuStep::gather && step.stored == CpuStep::never) {
        most_bytes_ = kGatheredTileBytes;
      }
      if (product_over(axes, plan_.extent) * 16 < needs_.elements) {
        hoists_ |= (axes & bit_of(needs_.main)) != 0;
      } else if (step.kind != CpuStep::move) {
        second_ |= step.loops.lanes;
        // Stores across the rows that were reduced need many of those.
        transposes_ |= step.kind == CpuStep::map && needs_.sweeps_back && !sweeps_columns_back() &&
                       (step.loops.lanes & plan_.swept) == 0 && (step.varies & plan_.swept) != 0;
        if (step.kind == CpuStep::gather) {
          second_ |= bit_of(step.loops.row);
          turns_ |= step.looks_up && step.loops.row < first_of(step.loops.lanes);
        }
      } else {
        for (const int id : Span<int>{plan_.operands_of(step), 2}) {
          if (plan_.buffers[id].kind != Buffer::tensor) continue;
          const int closest = closest_axis(plan_.buffers[id], axes);
          second_ |= bit_of(closest);
          transposes_ |= closest != needs_.main && plan_.extent[closest] >= kShortestLanes;
        }
      }
    }
    rereads_ = passes > 1;
    second_ &= ~bit_of(needs_.main);
  }

  /// Along the axis that is adjacent in memory.
  bool sweeps_columns_back() const {
    return !by_rows_ && needs_.sweeps_back && (needs_.columns & 1U) != 0;
  }

  index_t box_elements(index_t elements, int threads) const {
    if (plan_.levels == 0) {
      // Each box costs some calls, so a map takes large ones as long as all threads have several.
      const index_t usual = thresholds.map_section;
      const index_t least = lesser(usual, divide_up(elements, threads));
      return LaunchChoice::or_default(
          plan_.choice.grain, threads == 1
                                  ? 16 * usual
                                  : clamped(elements / (index_t{4} * threads), least, 16 * usual));
    }
    const index_t section = reduce_section(plan_);
    if (!by_rows_) return rereads_ || needs_.sweeps_back ? section : 4 * section;
    if (!needs_.sweeps_back) return rereads_ ? section / 4 : section;
    return lesser(section, elements <= kElementsInCache ? kBatchInCache : kBatchBeyondCache);
  }

  /// The tiles take `fixed + each * n` bytes for a section of n.
  struct Bytes {
    index_t fixed = 0;
    index_t each = 0;
  };

  __attribute__((noinline)) Bytes bytes_along(int axis) const {
    Bytes bytes;
    for (const Buffer& tile : plan_.buffers) {
      if (tile.kind != Buffer::tile) continue;
      const index_t size = product_over(tile.varies & ~bit_of(axis), length_) * tile.bytes *
                           (counts_mentions_ ? tile.mentions : 1);
      ((tile.varies & bit_of(axis)) != 0 ? bytes.each : bytes.fixed) += size;
    }
    return bytes;
  }

  /// The states of columns should stay in L1, and kernels add up rows one after the other.
  __attribute__((noinline)) index_t longest_section(int axis) const {
    if ((needs_.columns & bit_of(axis)) != 0) {
      const Axes inner = needs_.columns & needs_.whole & (bit_of(axis) - 1);
      return greater<index_t>(kMostColumns / product_over(inner, plan_.extent), 1);
    }
    if ((plan_.swept & bit_of(axis)) == 0) return kMaxElements;
    return axis == needs_.main ? longest_part(plan_, true) : (by_rows_ ? 256 : 1024);
  }

  __attribute__((noinline)) void grow(int axis, index_t wanted) {
    wanted = lesser(wanted, plan_.extent[axis]);
    if (length_[axis] >= wanted) return;
    const index_t others = product_over(plan_.all() & ~bit_of(axis), length_);
    wanted = lesser(lesser(wanted, longest_section(axis)), most_elements_ / others);
    if (const auto [fixed, each] = bytes_along(axis); each > 0) {
      wanted = lesser(wanted, (most_bytes_ - fixed) / each);
    }
    if (wanted < plan_.extent[axis] && wanted >= 16) wanted &= wanted >= 128 ? -64 : -16;
    length_[axis] = greater(length_[axis], wanted);
  }

  __attribute__((noinline)) void grow_each(Axes axes, index_t wanted) {
    for (; axes != 0; axes = without_first(axes)) grow(first_of(axes), wanted);
  }

  __attribute__((noinline)) void grow_from_least() {
    const Axes whole = needs_.whole | plan_.nested;
    index_t short_elements = 1;
    for (int axis = 0; axis < plan_.rank; ++axis) {
      const bool is_short = length_[axis] <= kShortAxis && short_elements * length_[axis] <= 256 &&
                            (axis == 0 || plan_.nested != 0 || (second_ & bit_of(axis)) != 0);
      if (is_short) short_elements *= length_[axis];
      if (!is_short && (whole & bit_of(axis)) == 0) length_[axis] = 1;
      length_[axis] = greater<index_t>(length_[axis], 1);
    }
    const int main = needs_.main;
    // A row that is reduced has to pay for the join across its lanes.
    const index_t least = (plan_.swept & bit_of(main)) != 0 ? 4 * kShortestLanes : kShortestLanes;
    length_[main] =
        greater(length_[main], lesser(lesser(plan_.extent[main], least), longest_section(main)));
    if (needs_.sweeps_back) hold_whole_rows();
    // What may not be cut leaves no room to grow in L1, and L2 is better than tiny boxes.
    if (const index_t bytes = bytes_along(kNoAxis).fixed; bytes > most_bytes_) {
      most_bytes_ = greater(bytes, kLargeTileBytes / 2);
    }
    grow_each(second_, 16);
    if (!transposes_) grow(main, turns_ ? 256 : (hoists_ ? 2048 : kMaxElements));
    grow_each(second_, kMaxElements);
    grow_each(plan_.all() & ~bit_of(main), kMaxElements);
    grow(main, kMaxElements);
  }

  /// So that later passes find the tiles of earlier ones, and the row in the cache.
  void hold_whole_rows() {
    if (product_over(plan_.swept, plan_.extent) > longest_part(plan_, by_rows_)) return;
    const AxisNumbers before = length_;
    for (Axes rest = plan_.swept; rest != 0; rest = without_first(rest)) {
      length_[first_of(rest)] = greater<index_t>(plan_.extent[first_of(rest)], 1);
    }
    if (bytes_along(kNoAxis).fixed > 2 * kLargeTileBytes) length_ = before;
  }

  /// The last section takes in a remainder that would be too short for a pack.
  __attribute__((noinline)) void set_sections(int axis) {
    const index_t extent = plan_.extent[axis];
    const index_t length = greater<index_t>(length_[axis], 1);
    Sections& sections = plan_.sections[axis];
    if (extent <= length) {
      sections = {extent, extent};
      return;
    }
    index_t count = quick_quotient(extent, length);
    const index_t rest = extent - count * length;
    const bool is_absorbed = rest == 0 || (length >= 16 && rest < (length >= 64 ? 64 : 16));
    if (!is_absorbed) ++count;
    sections = {count == 1 ? extent : length, is_absorbed ? length + rest : rest, count, 1, count};
  }

  /// Of a few boxes, one more for some threads would leave the others idle for long.
  __attribute__((noinline)) void even_out(int threads) {
    index_t others = 1;
    int last = kNoAxis;
    for (int axis = 0; axis < plan_.rank; ++axis) {
      if (plan_.sections[axis].count == 1) continue;
      // Lanes that are reduced, or that each have a result, keep their sections.
      if (((needs_.columns | (plan_.swept & bit_of(needs_.main))) & bit_of(axis)) != 0) return;
      // The sections of a swept axis fix the order of a sum.
      if ((plan_.swept & bit_of(axis)) != 0)
        threads = needs_.sweeps_back ? 1 : kThreadsOfFixedBoxes;
      if (last != kNoAxis) others *= plan_.sections[last].count;
      last = axis;
    }
    if (threads == 1 || last == kNoAxis ||
        others * plan_.sections[last].count > index_t{16} * threads)
      return;
    const index_t extent = plan_.extent[last];
    const index_t unit = last == needs_.main || transposes_ ? 16 : 1;
    const auto busiest = [&](index_t length) {
      const index_t boxes = divide_up(divide_up(extent, length) * others, threads);
      return boxes * length;
    };
    const index_t first = round_up(plan_.sections[last].count, threads);
    const bool may_grow = plan_.levels == 0 && bytes_along(last).each == 0 &&
                          product_over(plan_.all(), plan_.extent) <= kElementsInCache;
    const index_t longest = may_grow ? extent : length_[last];
    for (index_t count = threads; count <= 2 * first; count += threads) {
      const index_t length = round_up(divide_up(extent, count), unit);
      if (length < longest && 32 * busiest(length) < 31 * busiest(length_[last])) {
        length_[last] = length;
      }
    }
    set_sections(last);
  }

  /// Where one box holds all the results, only parts can give the threads their tasks.
  index_t boxes_in_part() const {
    const Axes kept = plan_.all() & ~plan_.swept;
    const bool is_one_task = by_rows_ && !needs_.sweeps_back &&
                             product_over(kept, length_) == product_over(kept, plan_.extent);
    // A part's states are saved and merged, which must stay a small share of its work.
    const index_t part_of_one_task =
        greater(reduce_section(plan_), 256 * product_over(kept, length_));
    const index_t part = is_one_task ? part_of_one_task : longest_part(plan_, by_rows_);
    const index_t box = product_over(is_one_task ? plan_.all() : plan_.swept, length_);
    return clamped<index_t>(part / greater<index_t>(box, 1), 1, 256);
  }

  void group_in_tasks() {
    // A task goes through the boxes along the swept axes, and merges their states one by one.
    index_t boxes = 0;
    for (Axes rest = plan_.swept; rest != 0; rest = without_first(rest)) {
      Sections& sections = plan_.sections[first_of(rest)];
      if (sections.count == 1) continue;
      if (boxes == 0) {
        boxes = boxes_in_part();
      }
      sections.tasks = divide_up(sections.count, boxes);
      sections.in_task = divide_up(sections.count, sections.tasks);
      sections.tasks = divide_up(sections.count, sections.in_task);
      boxes = greater<index_t>(boxes / sections.in_task, 1);
      plan_.parts *= sections.tasks;
    }
    for (Axes rest : {plan_.swept, plan_.all() & ~plan_.swept}) {
      for (; rest != 0; rest = without_first(rest)) {
        if (plan_.sections[first_of(rest)].tasks > 1) {
          plan_.digits[plan_.digit_count++] = first_of(rest);
        }
      }
    }
    plan_.banded = transposes_ && plan_.levels == 0 && plan_.digit_count > 1;
  }

  CpuPlan& plan_;
  const BoxNeeds& needs_;
  AxisNumbers length_;
  index_t most_elements_ = 0;
  index_t most_bytes_ = kTileBytes;
  /// Besides the main axis, those that some large step needs a few positions of.
  Axes second_ = 0;
  bool by_rows_ = true;
  bool rereads_ = false;
  bool transposes_ = false;
  bool turns_ = false;
  /// A step along the main axis serves many rows, if the box has them.
  bool hoists_ = false;
  /// Whether a tile counts for each mention, since sharing depends on addresses.
  bool counts_mentions_ = false;
};

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
