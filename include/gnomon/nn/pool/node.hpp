#pragma once

#include <gnomon/expr/gather.hpp>
#include <gnomon/expr/reducers.hpp>
#include <gnomon/nn/windows/windows.hpp>
#include <gnomon/node/argmax_state.hpp>

namespace gnomon {

enum class PoolType { max, avg, sum };

namespace detail {

template <int K>
struct PoolWindows {
  Array<WindowAxis, K> axes;
  PoolType type;
  bool counts_pad;

  /// Divides by the size of each lane's window, for an average. `at` has their K starts.
  template <class At, class P>
  GNOMON_DETAIL_INLINE P averaged(const At& at, const P& totals) const {
    using T = typename P::Value;
    if (type != PoolType::avg) return totals;
    P sizes = 1;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < K; ++k) {
      const LaneWalk start = at.located(k);
      const index_t pad = counts_pad ? axes[k].pad : 0;
      const LaneRange whole =
          lanes_within(at, start, -pad, axes[k].extent + pad - axes[k].kernel + 1);
      P size = static_cast<T>(axes[k].kernel);
      GNOMON_DETAIL_NO_UNROLL
      for (int lane = at.begin;; ++lane) {
        if (lane == whole.begin) lane = whole.end;
        if (lane >= at.end) break;
        size = choose(At::Unit::iota() == lane,
                      P(static_cast<T>(axes[k].size(start.at(lane), counts_pad))), size);
      }
      sizes = sizes * size;
    }
    return totals / sizes;
  }
};

/// A total of the elements of each lane's window, as `Pool` builds it.
template <class P, class Op>
struct WindowTotal {
  P values = Op::template identity<typename P::Value>();

  GNOMON_DETAIL_INLINE void take(const P& later, index_t /*distance*/) {
    values = Op{}(values, later);
  }
  GNOMON_DETAIL_INLINE void merge(const WindowTotal& column, index_t /*distance*/) {
    values = Op{}(values, column.values);
  }

  template <class Shuffle>
  GNOMON_DETAIL_INLINE static WindowTotal mixed(const WindowTotal& a, const WindowTotal& b,
                                                const Shuffle& shuffle) {
    return {shuffle(a.values, b.values)};
  }
};

/// Likewise the largest, and its distance from the window's first position.
template <class Unit, class T>
struct WindowWinner {
  using Best = ArgmaxState<Unit, T, op::Maximum>;
  using Place = typename Best::Places::Value;

  Best best{kBottom<T>, static_cast<Place>(kLongestWindow)};

  GNOMON_DETAIL_INLINE void take(const typename Best::Values& later, index_t distance) {
    best.merge({later, static_cast<Place>(distance)});
  }
  GNOMON_DETAIL_INLINE void merge(const WindowWinner& column, index_t distance) {
    best.merge({column.best.values, column.best.places + static_cast<Place>(distance)});
  }

  template <class Shuffle>
  GNOMON_DETAIL_INLINE static WindowWinner mixed(const WindowWinner& a, const WindowWinner& b,
                                                 const Shuffle& shuffle) {
    return {{shuffle(a.best.values, b.best.values), shuffle(a.best.places, b.best.places)}};
  }
};

/// See `cpu.hpp`.
template <class Node>
struct PoolPanel {
  static bool try_to_run(const Node& /*node*/, const CpuPanel& /*panel*/) { return false; }
};

/// Its K slots are where the window starts, as do the child's walks. It folds each column of a
/// window, and then the columns. With `kWinner` it loads the distance of the maximum from the
/// start, in a contiguous x.
template <class Child, int K, bool kWinner>
struct Pool
    : NodeOver<std::conditional_t<kWinner, std::int32_t, typename Child::Value>, K, 64, Child> {
  using T = typename Child::Value;
  static constexpr int kLast = K - 1;
  /// Gives each GPU thread one window.
  static constexpr int stored_bytes = 16;
  static constexpr bool is_provisional = Child::is_provisional && !kWinner;

  Child child;
  PoolWindows<K> windows;
  Array<StridesOf<Child>, K> strides{};

  bool same_as(const Pool& other) const {
    return same_members(*this, other, &Pool::child, &Pool::strides) &&
           same_members(windows, other.windows, &PoolWindows<K>::axes, &PoolWindows<K>::type,
                        &PoolWindows<K>::counts_pad);
  }

  bool fill(const CpuPanel& panel) const { return PoolPanel<Pool>::try_to_run(*this, panel); }

  template <class AnyWidening>
  auto in_double(const AnyWidening& widening) const {
    auto wide = widening.template child<Place<K>>(child);
    return Pool<decltype(wide), K, false>{{}, wide, windows, widening.rescaled(strides, K)};
  }

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    using P = PackOf<At, T>;
    bool share_rows = true;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < kLast; ++k) share_rows &= at.walks[k].step == 0;
    const auto some_lanes = [&](int begin, int& end) GNOMON_DETAIL_LAMBDA {
      if (!share_rows) end = At::is_tall ? end_of_like_rows(at, begin, end) : begin + 1;
      const Cursor<typename At::Unit, false> run{at.walks, nullptr,    0,     at.faults,
                                                 at.first, at.spacing, begin, end};
      if constexpr (kWinner) {
        return convert<std::int32_t>(fold<WindowWinner<typename At::Unit, T>>(run).best.places);
      } else {
        return windows.type == PoolType::max
                   ? fold<WindowTotal<P, op::Maximum>>(run).values
                   : windows.averaged(run, fold<WindowTotal<P, Plus>>(run).values);
      }
    };
    return by_runs<typename Pool::Value>(at, some_lanes);
  }

  /// The lanes from `begin` up to that one have the same rows of their windows inside the input.
  template <class At>
  GNOMON_DETAIL_INLINE int end_of_like_rows(const At& at, int begin, int end) const {
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < kLast; ++k) {
      const Bounds first = windows.axes[k].inside(at.located(k).at(begin));
      GNOMON_DETAIL_NO_UNROLL
      for (;; --end) {
        const Bounds last = windows.axes[k].inside(at.located(k).at(end - 1));
        if (last.begin == first.begin && last.end == first.end) break;
      }
    }
    return end;
  }

  template <class Total, class At>
  GNOMON_DETAIL_INLINE Total fold(const At& at) const {
    Array<Bounds, K> rows;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < kLast; ++k) rows[k] = windows.axes[k].inside(at.located(k).at(at.begin));
    const Probe<Child, At> corner(at.after(K));
    const WindowAxis& axis = windows.axes[kLast];
    const LaneWalk start = at.located(kLast);
    if constexpr (At::on_cpu && At::Unit::lanes > 1) {
      if (start.step == 2 && moves_along_last_axis(corner)) {
        return fold_pairs<Total>(at, corner, rows, start.offset);
      }
    }
    const Bounds first = axis.inside(start.at(at.begin));
    const Bounds last = axis.inside(start.at(at.end - 1));
    Total total;
    GNOMON_DETAIL_NO_UNROLL
    for (index_t j = lesser(first.begin, last.begin); j < greater(first.end, last.end); ++j) {
      const LaneRange lanes =
          At::Unit::lanes == 1 ? LaneRange{0, 1} : lanes_within(at, start, -j, axis.extent - j);
      total.merge(column<Total, At>(corner.moved(strides[kLast], j), rows, lanes), j);
    }
    return total;
  }

  template <class AnyProbe>
  GNOMON_DETAIL_INLINE bool moves_along_last_axis(const AnyProbe& corner) const {
    bool does = true;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < Child::slots; ++slot) {
      does &= corner.walks[slot].step == 2 * strides[kLast][slot];
    }
    return does;
  }

  /// For a stride of 2: two packs of adjacent elements hold two columns of each lane's window.
  template <class Total, class At>
  GNOMON_DETAIL_INLINE Total fold_pairs(const At& at, Probe<Child, At> corner,
                                        const Array<Bounds, K>& rows, index_t start) const {
    constexpr int kLanes = At::Unit::lanes;
    const WindowAxis& axis = windows.axes[kLast];
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int slot = 0; slot < Child::slots; ++slot) corner.walks[slot].step = strides[kLast][slot];
    Total total;
    for (index_t j = 0; j < axis.kernel; j += 2) {
      const index_t begin = greater<index_t>(2 * at.begin, -start - j);
      const index_t end = lesser<index_t>(2 * at.end, axis.extent - start - j);
      Total halves[2];
      unrolled<0, 2>([&](auto side) GNOMON_DETAIL_LAMBDA {
        constexpr index_t kFirst = decltype(side)::value * kLanes;
        halves[side.value] =
            column<Total, At>(corner.moved(strides[kLast], j + kFirst), rows,
                              {static_cast<int>(clamped<index_t>(begin - kFirst, 0, kLanes)),
                               static_cast<int>(clamped<index_t>(end - kFirst, 0, kLanes))});
      });
      unrolled<0, 2>([&](auto odd) GNOMON_DETAIL_LAMBDA {
        const auto pick = [](const auto& a, const auto& b)
                              GNOMON_DETAIL_LAMBDA { return every_other(a, b, decltype(odd){}); };
        if (j + odd.value < axis.kernel) {
          total.merge(Total::mixed(halves[0], halves[1], pick), j + odd.value);
        }
      });
    }
    return total;
  }

  /// The total down one column. The other lanes get that of no elements.
  template <class Total, class At, class AnyProbe>
  GNOMON_DETAIL_INLINE Total column(const AnyProbe& top, const Array<Bounds, K>& rows,
                                    LaneRange lanes) const {
    Total total;
    if (lanes.begin >= lanes.end) return total;
    take_rows<0>(total, top, rows, lanes, 0);
    if (lanes.end - lanes.begin == At::Unit::lanes) return total;
    return Total::mixed(total, Total{}, [&](const auto& a, const auto& b) GNOMON_DETAIL_LAMBDA {
      return choose(At::Unit::between(lanes.begin, lanes.end), a, b);
    });
  }

  template <int kAxis, class Total, class AnyProbe>
  GNOMON_DETAIL_INLINE void take_rows(Total& total, const AnyProbe& top,
                                      const Array<Bounds, K>& rows, LaneRange lanes,
                                      index_t distance) const {
    if constexpr (kAxis == kLast) {
      total.take(top.load(child, lanes.begin, lanes.end), distance);
    } else {
      index_t j = rows[kAxis].begin;
      GNOMON_DETAIL_NO_UNROLL
      do {
        take_rows<kAxis + 1>(total, top.moved(strides[kAxis], j), rows, lanes,
                             (distance + j) * windows.axes[kAxis + 1].extent);
      } while (++j < rows[kAxis].end);
    }
  }
};

}  // namespace detail
}  // namespace gnomon
