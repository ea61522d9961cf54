#pragma once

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
  index_t ignored = 0;

  bool operator==(const IndexRule&) const = default;
};

inline constexpr index_t kBadIndex = -1;
inline constexpr index_t kIgnoredIndex = -2;

/// Its slot is the index's row-major position, for the error.
template <class Child>
struct CheckedIndex : NodeOver<std::int32_t, 1 + Child::slots, 4> {
  static constexpr bool checks_indices = true;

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
      if (rule.ignores && index == rule.ignored) return kIgnoredIndex;
      if (__builtin_expect(index >= 0 && index < rule.end, 1)) return index;
      if (rule.mode == IndexMode::clip && rule.end > 0) return index < 0 ? 0 : rule.end - 1;
      if (rule.mode == IndexMode::wrap && rule.end > 0) {
        return (index % rule.end + rule.end) % rule.end;
      }
    }
    record_fault(*at.faults, site, given, at.located(0).at(lane), 0, rule.end);
    return kBadIndex;
  }
};

/// Only other nodes can read this expression, through `get`.
template <Expression E>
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

  /// Checking is scalar work, and gathering its results into packs would take longer than it does.
  static constexpr bool always_fills = true;

  GNOMON_DETAIL_HOT void fill(const CpuPanel& given) const {
    const auto panel = given.in_registers<serial::Unit<cpu, 1>, 1 + Index::slots>();
    for (index_t row = 0; row < panel.rows; ++row) {
      const auto walks = panel.row(row);
      for (index_t lane = 0; lane < panel.lanes; ++lane) {
        *pointer_at<index_t>(walks[0].at(lane)) = index.get(panel.full(walks, lane).after(1), 0);
      }
    }
  }
};

/// What `IndexDistance` gives in every lane of an ignored index. The CPU's have to fit a byte.
template <class xpu>
inline constexpr std::int32_t kIgnoredDistance =
    std::is_same_v<xpu, gpu> ? kBottom<std::int32_t> : -128;

/// Up to this many signs are copied from `kSigns`, whose 0 is at this position.
inline constexpr int kSignRun = 32;

inline constexpr auto kSigns = [] {
  Array<std::int8_t, 2 * kSignRun + 1> signs{};
  for (int k = 0; k <= 2 * kSignRun; ++k)
    signs[k] = static_cast<std::int8_t>(clamped(kSignRun - k, -1, 1));
  return signs;
}();

/// Writes the signs of `index - position` for `count` steps of both walks.
__attribute__((noinline)) GNOMON_DETAIL_HOT inline void write_signs(LaneWalk to, index_t count,
                                                                    index_t index,
                                                                    LaneWalk position) {
  auto* const signs = pointer_at<std::int8_t>(to.offset);
  const index_t zero = clamped<index_t>(index - position.offset, -1, count);
  if (to.step != 1 || position.step != 1 || index == kIgnoredIndex) {
    for (index_t k = 0; k < count; ++k) {
      signs[k * to.step] = static_cast<std::int8_t>(
          index == kIgnoredIndex ? kIgnoredDistance<cpu>
                                 : clamped<index_t>(index - position.at(k), -1, 1));
    }
  } else if (count <= kSignRun) {
    __builtin_memcpy(signs, kSigns.data() + kSignRun - zero, static_cast<std::size_t>(count));
  } else {
    const index_t before = greater<index_t>(zero, 0);
    __builtin_memset(signs, 1, static_cast<std::size_t>(before));
    __builtin_memset(signs + before, -1, static_cast<std::size_t>(count - before));
    if (zero >= 0 && zero < count) signs[zero] = 0;
  }
}

/// Has the sign of `index - position`, where the position is its slot: 0 marks a label's class, and
/// above 0 a step within a length. A bad index is below every position.
template <class Index>
struct IndexDistance : NodeOver<std::int32_t, 1, 3, Index> {
  using Results = Tuple<std::int8_t>;
  static constexpr bool always_fills = true;
  static constexpr index_t kFar = index_t{1} << 30;

  Index index;

  bool same_as(const IndexDistance& other) const { return same_node(index, other.index); }

  /// Each index is looked up once for a line of positions, if it stays the same along one.
  GNOMON_DETAIL_HOT void fill(const CpuPanel& given) const {
    auto panel = given.in_registers<serial::Unit<cpu, 1>, 1 + IndexDistance::slots>();
    if (panel.walks[2].step != 0 && panel.row_steps[2] == 0 && panel.rows > 1) {
      std::swap(panel.rows, panel.lanes);
      for (int k = 0; k <= IndexDistance::slots; ++k)
        std::swap(panel.walks[k].step, panel.row_steps[k]);
    }
    const index_t run = panel.walks[2].step == 0 ? panel.lanes : 1;
    for (index_t row = 0; row < panel.rows; ++row, advance(panel.walks, panel.row_steps)) {
      for (index_t lane = 0; lane < panel.lanes; lane += run) {
        const auto at = panel.full(panel.walks, lane);
        write_signs(at.located(0), run, index.get(at.after(2), 0), at.located(1));
      }
    }
  }

  /// A pack in which `lane` has the index `value`.
  template <class At>
  GNOMON_DETAIL_INLINE static PackOf<At, std::int32_t> distances_of(const At& at, index_t value,
                                                                    int lane) {
    if (value == kIgnoredIndex) return kIgnoredDistance<typename At::Unit::Device>;
    const LaneWalk position = at.located(0);
    const auto distance =
        static_cast<std::int32_t>(clamped<index_t>(value - position.at(lane), -kFar, kFar));
    const auto distances =
        distance - (At::Unit::iota() - lane) * static_cast<std::int32_t>(position.step);
    if constexpr (At::on_cpu) {
      return choose(distances < 0, PackOf<At, std::int32_t>(-1), distances);
    } else {
      return distances;
    }
  }

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    const bool one_lookup =
        index.same_in_all_lanes(at.after(1)) && magnitude(at.located(0).step) < kFar / 32;
    return by_runs<std::int32_t>(at, [&](int begin, int& end) GNOMON_DETAIL_LAMBDA {
      if (!one_lookup) end = begin + 1;
      return distances_of(at, index.get(at.after(1), begin), begin);
    });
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
