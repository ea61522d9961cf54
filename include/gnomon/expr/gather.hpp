#pragma once

#include <gnomon/cpu/fill.hpp>
#include <gnomon/expr/in_memory.hpp>

// Tools for nodes that choose where to read their child.
namespace gnomon::detail {

template <class Node>
using StridesOf = Array<index_t, Node::slots>;

/// A child's walks across one pack, which can be moved before the child is read.
template <class Node, class At>
struct Probe {
  Array<LaneWalk, Node::slots> walks;
  const FaultSlot* faults;

  /// `at` is the child's cursor.
  GNOMON_DETAIL_INLINE explicit Probe(const At& at) : faults(at.faults) {
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < Node::slots; ++slot) walks[slot] = at.located(slot);
  }

  GNOMON_DETAIL_INLINE Probe moved(const StridesOf<Node>& strides, index_t steps) const {
    Probe result = *this;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < Node::slots; ++slot) {
      result.walks[slot].offset += steps * strides[slot];
    }
    return result;
  }

  /// Every lane shows what `lane` did.
  GNOMON_DETAIL_INLINE Probe fixed_at(int lane) const {
    Probe result = *this;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < Node::slots; ++slot) result.walks[slot] = {walks[slot].at(lane), 0};
    return result;
  }

  GNOMON_DETAIL_INLINE auto load(const Node& node, int begin, int end) const {
    keep_branches();
    return node.load(
        Cursor<typename At::Unit, false>{walks.data(), nullptr, 0, faults, 0, 1, begin, end});
  }

  /// A full pack whose lanes are expected to lie far apart.
  GNOMON_DETAIL_INLINE auto load_spread(const Node& node) const {
    keep_branches();
    return node.load(
        Cursor<typename At::Unit, false, Mode::spread>{walks.data(), nullptr, 0, faults});
  }

  /// Lane 0 as a plain number.
  GNOMON_DETAIL_INLINE auto value(const Node& node) const {
    using Single = serial::Unit<typename At::Unit::Device, 1>;
    return node.load(Cursor<Single, true>{walks.data(), nullptr, 0, faults})[0];
  }
};

/// How many of `count` steps stay below 0 if they begin there, or else stay at or above it.
inline index_t steps_on_one_side(index_t from, index_t step, index_t count) {
  if (step == 0 || (from < 0) == (step < 0)) return count;
  return lesser(count, quick_quotient(from < 0 ? -from - 1 : from, magnitude(step)) + 1);
}

struct LaneRange {
  int begin;
  int end;
};

/// The lanes of a pack whose coordinate is in [low, high). They are always neighbours.
template <class At>
GNOMON_DETAIL_INLINE LaneRange lanes_within(const At& at, LaneWalk coordinate, index_t low,
                                            index_t high) {
  if (__builtin_expect(coordinate.step == 1, 1)) {
    const auto begin = clamped<index_t>(low - coordinate.offset, at.begin, at.end);
    return {static_cast<int>(begin),
            static_cast<int>(clamped<index_t>(high - coordinate.offset, begin, at.end))};
  }
  const auto within = [&](int lane) GNOMON_DETAIL_LAMBDA {
    return coordinate.at(lane) >= low && coordinate.at(lane) < high;
  };
  if (coordinate.step == 0) return {at.begin, within(0) ? at.end : at.begin};
  LaneRange range{at.begin, at.end};
  GNOMON_DETAIL_NO_UNROLL
  while (range.begin < range.end && !within(range.begin)) ++range.begin;
  GNOMON_DETAIL_NO_UNROLL
  while (range.begin < range.end && !within(range.end - 1)) --range.end;
  return range;
}

/// Builds a pack from runs of lanes. `run(begin, end)` gives the values from `begin` on, and may
/// lower `end`.
template <class T, class At, class Run>
GNOMON_DETAIL_INLINE PackOf<At, T> by_runs(const At& at, const Run& run) {
  PackOf<At, T> result = T{};
  GNOMON_DETAIL_NO_UNROLL
  for (int begin = at.begin; begin < at.end;) {
    int end = at.end;
    const PackOf<At, T> values = run(begin, end);
    result = choose(At::Unit::iota() >= begin, values, result);
    begin = end;
  }
  return result;
}

}  // namespace gnomon::detail
