#pragma once

#include <gnomon/cpu/index_range.hpp>
#include <gnomon/cpu/signs.hpp>
#include <gnomon/expr/gather.hpp>

// Labels, lengths and indices come from data, so each is checked where it is read.
namespace gnomon {

enum class IndexMode { raise, clip, wrap };

namespace detail {

struct IndexRule {
  /// Valid values are in [0, end).
  index_t end;
  IndexMode mode = IndexMode::raise;
  bool ignores = false;
  /// Unless it `ignores`, no valid value, so that all of those take the short way through `get`.
  index_t ignored = -1;

  void ignore(index_t value) {
    ignores = true;
    ignored = value;
  }

  bool operator==(const IndexRule&) const = default;
};

/// The distance between two positions from 0 up to this one fits an `int`.
inline constexpr index_t kFarPosition = index_t{1} << 30;

/// Its slot is the index's row-major position, for the error.
template <class Child>
struct CheckedIndex : NodeOver<std::int32_t, 1 + Child::slots, 4> {
  static constexpr bool checks_indices = true;
  /// A user's function must not see an index twice.
  static constexpr bool splits_tall_packs = Child::splits_tall_packs || Child::calls_user;

  Child child;
  IndexRule rule;
  IndexSite site;

  bool same_as(const CheckedIndex& other) const {
    return rule == other.rule && same_node(child, other.child);
  }

  template <class At>
  GNOMON_DETAIL_INLINE bool same_in_all_lanes(const At& at) const {
    return at.walks[0].step == 0;
  }

  template <class At>
  GNOMON_DETAIL_INLINE index_t get(const At& at, int lane) const {
    const auto given = Probe<Child, At>(at.after(1)).fixed_at(lane).value(child);
    index_t index = 0;
    if (__builtin_expect(to_whole(given, index), 1)) {
      const bool inside = static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(rule.end);
      if (__builtin_expect(inside && index != rule.ignored, 1)) return index;
      if (rule.ignores && index == rule.ignored) return kIgnoredIndex;
      if (inside) return index;
      if (rule.mode == IndexMode::clip && rule.end > 0) return index < 0 ? 0 : rule.end - 1;
      if (rule.mode == IndexMode::wrap && rule.end > 0) {
        return (index % rule.end + rule.end) % rule.end;
      }
    }
    record_fault(*at.faults, site, given, at.located(0).at(lane), 0, rule.end);
    return kBadIndex;
  }

  /// A tall pack of `function(lane, get(at, lane))`. If the caller's own positions `are_small`, and
  /// all the indices are valid and small too, the function gets `int`s, and no lane has a branch.
  template <class T, class At, class Function>
  GNOMON_DETAIL_INLINE PackOf<At, T> for_each_lane(const At& at, bool are_small,
                                                   const Function& function) const {
    const auto given = Probe<Child, At>(at.after(1)).load(child, at.begin, at.end);
    const auto end = static_cast<unsigned>(lesser(rule.end, kFarPosition));
    PackOf<At, std::int32_t> indices;
    GNOMON_DETAIL_UNROLL
    for (int lane = 0; lane < At::Unit::lanes; ++lane) {
      index_t index = 0;
      are_small &= to_whole(given[lane], index);
      const auto small = static_cast<std::int32_t>(index);
      const bool is_ignored = rule.ignores & (index == rule.ignored);
      are_small &= is_ignored | ((small == index) & (static_cast<unsigned>(small) < end));
      indices.set(lane, is_ignored ? std::int32_t{kIgnoredIndex} : small);
    }
    PackOf<At, T> result = T{};
    if (__builtin_expect(are_small, 1)) {
      GNOMON_DETAIL_UNROLL
      for (int lane = 0; lane < At::Unit::lanes; ++lane)
        result.set(lane, function(lane, indices[lane]));
      return result;
    }
    GNOMON_DETAIL_NO_UNROLL
    for (int lane = at.begin; lane < at.end; ++lane) {
      result =
          choose(At::Unit::iota() == lane, PackOf<At, T>(function(lane, get(at, lane))), result);
    }
    return result;
  }

  /// Writes what `get` gives for a panel of its slots, row after row, and says whether all of those
  /// are positions. Integers are first tried in packs, since nearly always they are all in range.
  __attribute__((noinline, flatten)) GNOMON_DETAIL_HOT bool write_positions(
      index_t* positions, PanelWalk* walks, index_t rows, index_t lanes,
      const FaultSlot* faults) const {
    if constexpr (!kFloating<typename Child::Value> && !Child::calls_user &&
                  !Child::checks_indices) {
      if (rows * lanes >= 64 && !rule.ignores && write_in_packs(positions, walks, rows, lanes))
        return true;
    }
    const CheckedIndex own = *this;
    auto panel = CpuPanel{walks, rows, lanes, faults}
                     .in_registers<serial::Unit<cpu, 1>, CheckedIndex::slots>();
    if (lanes == 1) {
      for (int slot = 0; slot < CheckedIndex::slots; ++slot)
        panel.walks[slot].step = panel.row_steps[slot];
      std::swap(rows, lanes);
    }
    index_t signs = 0;
    for (; rows > 0; --rows, advance(panel.walks, panel.row_steps)) {
      for (index_t lane = 0; lane < lanes; ++lane) {
        keep_branches();
        *positions = own.get(panel.full(panel.walks, lane), 0);
        signs |= *positions++;
      }
    }
    return signs >= 0;
  }

  __attribute__((noinline)) bool write_in_packs(index_t* positions, const PanelWalk* walks,
                                                index_t rows, index_t lanes) const {
    PanelWalk own[1 + Child::slots] = {
        {address_of(positions), kSizeOf<index_t>, lanes * kSizeOf<index_t>, 0}};
    for (int slot = 1; slot <= Child::slots; ++slot) own[slot] = walks[slot];
    Filler<Child, index_t>{child}({own, rows, lanes});
    return are_below(positions, rows * lanes, rule.end);
  }
};

/// The most indices that the CPU checks at a time.
inline constexpr index_t kMostPicks = 512;

/// Only other nodes can read this expression, through `get`.
template <Expression E>
  requires(!HasVariables<E>)
auto checked_indices(E&& source, const IndexRule& rule, const char* noun, const Call& call) {
  const auto expr = gatherable(std::forward<E>(source), call);
  constexpr int kRank = kRankOf<E>;
  using Node = CheckedIndex<NodeOf<decltype(expr)>>;
  return Builder<DeviceOf<E>, kRank, index_t, Node>(
             {{}, expr.node, rule, index_site(call, noun, expr.extents)}, expr.extents)
      .add({}, row_major_strides(expr.extents))
      .add_child(expr, trailing_axes<kRank>(kRank), Role::indirect)
      .finish();
}

/// Refused here, and not deeper down, so that the compile error is short.
template <Expression E>
  requires HasVariables<E>
auto checked_indices(E&& source, const IndexRule& rule, const char* noun, const Call& call) {
  return checked_indices(refuse_variables(as_expr(std::forward<E>(source))), rule, noun, call);
}

/// The values of checked indices, for storing: a position, or else below 0.
template <class Index>
struct IndexValue : NodeOver<index_t, 0, 2, Index> {
  Index index;

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    const auto value_in = [&](int lane) GNOMON_DETAIL_LAMBDA {
      return At::dense || (lane >= at.begin && lane < at.end) ? index.get(at, lane) : kBadIndex;
    };
    return lanewise<index_t>(value_in, At::Unit::iota());
  }

  static constexpr bool always_fills = true;

  void fill(const CpuPanel& panel) const {
    const index_t width = lesser(panel.lanes, kMostPicks);
    const index_t height = kMostPicks / width;
    for (index_t row = 0; row < panel.rows; row += height) {
      for (index_t lane = 0; lane < panel.lanes; lane += width) {
        PanelWalk walks[1 + Index::slots];
        index_t positions[kMostPicks];
        const CpuPanel part =
            panel.part(walks, {row, row + height}, {lane, lane + width}, 1 + Index::slots);
        index.write_positions(positions, walks + 1, part.rows, part.lanes, panel.faults);
        copy_panel<kSizeOf<index_t>>(
            {address_of(positions), kSizeOf<index_t>, part.lanes * kSizeOf<index_t>, 0}, walks[0],
            part.rows, part.lanes);
      }
    }
  }
};

/// What `IndexDistance` gives in every lane of an ignored index. The CPU's have to fit a byte.
template <class xpu>
inline constexpr std::int32_t kIgnoredDistance =
    std::is_same_v<xpu, gpu> ? kBottom<std::int32_t> : kIgnoredSign;

/// Has the sign of `index - position`, where the position is its slot: 0 marks a label's class, and
/// above 0 a step within a length. A bad index is below every position.
template <class Index>
struct IndexDistance : NodeOver<std::int32_t, 1, 3, Index> {
  using Results = Tuple<std::int8_t>;
  static constexpr bool always_fills = true;
  static constexpr bool gives_signs = true;
  static constexpr index_t kHoisted = kBottom<index_t>;

  Index index;

  bool same_as(const IndexDistance& other) const { return same_node(index, other.index); }

  /// Each index is looked up once for a line of positions, if it stays the same along one.
  void fill(const CpuPanel& given) const {
    constexpr int kWalks = 1 + IndexDistance::slots;
    PanelWalk turned[kWalks];
    CpuPanel panel = given.part(turned, {0, given.rows}, {0, given.lanes}, kWalks);
    if (turned[2].lane_step != 0 && (turned[2].row_step == 0 || panel.lanes > panel.rows)) {
      std::swap(panel.rows, panel.lanes);
      for (PanelWalk& walk : turned) std::swap(walk.lane_step, walk.row_step);
    }
    const index_t width = turned[2].lane_step == 0 ? panel.lanes : 1;
    for (index_t lane = 0; lane < panel.lanes; lane += width) {
      for (index_t row = 0; row < panel.rows; row += kMostPicks) {
        PanelWalk walks[kWalks];
        index_t indices[kMostPicks];
        CpuPanel part = panel.part(walks, {row, row + kMostPicks}, {lane, lane + width}, kWalks);
        part.access.has_places = given.access.has_places;
        index.write_positions(indices, walks + 2, part.rows, 1, panel.faults);
        write_signs(indices, part);
      }
    }
  }

  template <class At>
  GNOMON_DETAIL_INLINE static std::int32_t distance_in(const At& at, index_t value, int lane) {
    return static_cast<std::int32_t>(
        clamped(value - at.located(0).at(lane), -kFarPosition, kFarPosition));
  }

  /// A pack in which `lane` has the index `value`.
  template <class At>
  GNOMON_DETAIL_INLINE static PackOf<At, std::int32_t> distances_of(const At& at, index_t value,
                                                                    int lane) {
    if (value == kIgnoredIndex) return kIgnoredDistance<typename At::Unit::Device>;
    const auto step = static_cast<std::int32_t>(at.located(0).step);
    const auto distances = distance_in(at, value, lane) - (At::Unit::iota() - lane) * step;
    if constexpr (At::on_cpu) {
      return choose(distances < 0, PackOf<At, std::int32_t>(-1), distances);
    } else {
      return distances;
    }
  }

  template <class Start, class Visitor>
  GNOMON_DETAIL_INLINE void visit(const Visitor& visitor) const {
    visitor(*this, Start{});
  }

  /// For a panel with one index. Leaves that in its first slot, marked by a step that no walk has.
  template <class Unit, int kSlots>
  GNOMON_DETAIL_INLINE void hoist(int slot, Panel<Unit, kSlots>& panel) const {
    const auto at = panel.some(panel.walks, 0, 1).after(slot + 1);
    panel.walks[slot + 1] = {index.get(at, 0), kHoisted};
  }

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    if constexpr (At::dense && At::Unit::lanes == 1) {
      return distances_of(at, index.get(at.after(1), 0), 0);
    }
    // A map's cursors are `prepared`, and a map hoists nothing.
    if constexpr (!At::on_cpu && At::mode != Mode::prepared) {
      if (at.walks[1].step == kHoisted) return distances_of(at, at.walks[1].offset, 0);
    }
    const bool one_lookup =
        index.same_in_all_lanes(at.after(1)) && magnitude(at.located(0).step) < kFarPosition / 32;
    if constexpr (At::is_tall) {
      if (!one_lookup) return load_each_lane(at);
    }
    return by_runs<std::int32_t>(at, [&](int begin, int& end) GNOMON_DETAIL_LAMBDA {
      if (!At::is_tall && !one_lookup) end = begin + 1;
      return distances_of(at, index.get(at.after(1), begin), begin);
    });
  }

  template <class At>
  GNOMON_DETAIL_INLINE PackOf<At, std::int32_t> load_each_lane(const At& at) const {
    const LaneWalk position = at.located(0);
    const bool are_small = greater(position.at(at.begin), position.at(at.end - 1)) < kFarPosition;
    const auto distance = [&](int lane, auto value) GNOMON_DETAIL_LAMBDA -> std::int32_t {
      if (value == kIgnoredIndex) return kIgnoredDistance<gpu>;
      return std::is_same_v<decltype(value), index_t>
                 ? distance_in(at, value, lane)
                 : static_cast<std::int32_t>(value - position.at(lane));
    };
    return index.template for_each_lane<std::int32_t>(at.after(1), are_small, distance);
  }
};

/// Compares checked indices, laid along `axes` of `shape`, with the position along `axis`.
template <class Indices, int N>
auto index_distance(Indices indices, const Shape<N>& shape, const AxisMap<N>& axes, int axis) {
  using Node = IndexDistance<NodeOf<Indices>>;
  indices.slots[0].operand.role = Role::lookup;
  return Builder<DeviceOf<Indices>, N, std::int32_t, Node>({{}, indices.node}, shape)
      .add_coordinate(axis, 0, Role::ordinal)
      .add_child(indices, axes)
      .finish();
}

}  // namespace detail
}  // namespace gnomon
