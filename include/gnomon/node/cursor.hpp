#pragma once

#include <gnomon/core/aggregates.hpp>
#include <gnomon/runtime/index_check.hpp>
#include <gnomon/simd/lanes.hpp>

// A cursor is what a kernel's loop hands to a node: where each slot points for one pack.
namespace gnomon::detail {

template <class xpu>
using LaneIndex = std::conditional_t<std::is_same_v<xpu, gpu>, int, index_t>;

/// What the evaluator has done for the nodes that a cursor reaches. A node that has nothing to gain
/// from a mode ignores it, and passes the cursor on.
enum class Mode {
  /// Nothing.
  plain,
  /// On the CPU, dense: `bind` has left in the cells values that hold for the whole row.
  bound,
  /// The panel has been cut into pieces, in each of which a pad shows either its constant or evenly
  /// spaced sources: see `pieces.hpp`.
  prepared,
  /// Not dense: the lanes are read one by one. On the CPU all exist. On the GPU the first does, and
  /// those past the end read the last again, so that no load needs a branch.
  spread,
  /// On the GPU, as `spread`: the nodes are a reduction's input, so a reduction among them may be
  /// nested.
  reducing
};

/// One pack's place. Lane k is element `first + k * spacing` of each walk, and only lanes
/// [begin, end) exist. If dense, all do, and tensors read directly have adjacent elements.
template <class PackUnit, bool kDense, Mode kMode = Mode::plain>
struct Cursor {
  using Unit = PackUnit;
  template <class T>
  using Pack = typename Unit::template Pack<T>;
  static constexpr bool dense = kDense;
  static constexpr Mode mode = kMode;
  static constexpr bool on_cpu = std::is_same_v<typename Unit::Device, cpu>;
  static constexpr bool bound = kMode == Mode::bound;
  /// See `gpu/tall_packs.hpp`.
  static constexpr bool is_tall = requires { Unit::is_tall; };
  static constexpr bool kClamps = !on_cpu && (kMode == Mode::spread || kMode == Mode::reducing);

  const LaneWalk* walks;
  /// A pack for each slot, of which this node's begin at `slot`: what `bind` left, or on the GPU
  /// the finished reductions.
  const typename Unit::Cell* cells;
  int slot;
  const FaultSlot* faults;
  LaneIndex<typename Unit::Device> first = 0;
  int spacing = 1;
  int begin = 0;
  int end = Unit::lanes;

  GNOMON_DETAIL_INLINE Cursor after(int slots) const {
    return {walks + slots, cells, slot + slots, faults, first, spacing, begin, end};
  }

  template <Mode kNext>
  GNOMON_DETAIL_INLINE Cursor<Unit, kDense, kNext> in_mode() const {
    return {walks, cells, slot, faults, first, spacing, begin, end};
  }

  /// A slot's walk from lane to lane of this pack.
  GNOMON_DETAIL_INLINE LaneWalk located(int own) const {
    return {walks[own].at(first), walks[own].step * spacing};
  }

  template <class T>
  GNOMON_DETAIL_INLINE Pack<Lane<T>> read(int own) const {
    if constexpr (kDense) {
      return Unit::template load_dense<T>(walks[own], first);
    } else if constexpr (kClamps) {
      return Unit::template load_clamped<T>(walks[own], first, spacing, end);
    } else if constexpr (kMode == Mode::spread) {
      return Unit::template load_spread<T>(located(own));
    } else {
      return Unit::template load<T>(located(own), begin, end);
    }
  }

  template <class T>
  GNOMON_DETAIL_INLINE void write(int own, const Pack<Lane<T>>& pack,
                                  bool streaming = false) const {
    if constexpr (kDense) {
      Unit::template store_dense<T>(walks[own], first, pack, streaming);
    } else if constexpr (kClamps) {
      Unit::template store_clamped<T>(walks[own], first, spacing, end, pack);
    } else {
      Unit::template store<T>(located(own), begin, end, pack);
    }
  }
};

template <class At, class T>
using PackOf = typename At::template Pack<T>;

}  // namespace gnomon::detail
