#pragma once

#include <gnomon/gpu/task.hpp>
#include <gnomon/launch/collectives.hpp>

// The loops of a group of GPU threads. `task.hpp` says what a team offers.
#if defined(__CUDACC__)
namespace gnomon::detail {

/// A thread's place in its team. It takes every `width`-th pack of every `height`-th row, in the
/// same order whether or not the accesses are wide, so that alignment cannot change a sum.
template <int W>
struct TeamMember {
  int x;
  int y;
  int width_bits;
  int height;
  bool interleaved;
  /// False in the teams that only fill the last block. They still join in each exchange.
  bool has_task;
  /// The lane at which its first pack begins.
  int first_lane;

  GNOMON_DETAIL_DEVICE int threads() const { return height << width_bits; }
  GNOMON_DETAIL_DEVICE void wait() const { threads() > kWarp ? __syncthreads() : __syncwarp(); }
  GNOMON_DETAIL_DEVICE int lane_stride() const { return W << width_bits; }

  /// The pack that begins at lane `first`, which must exist.
  template <class AnyPanel>
  GNOMON_DETAIL_DEVICE auto ragged(const AnyPanel& panel, const typename AnyPanel::Walks& walks,
                                   int first) const {
    const int spacing_bits = interleaved ? width_bits : 0;
    const int count = lesser(((panel.lanes - first - 1) >> spacing_bits) + 1, W);
    // Opaque, or every lane's offset in every slot is kept in registers around the loop.
    int spacing = 1 << spacing_bits;
    asm volatile("" : "+r"(spacing));
    return panel.some(walks, first, count, spacing);
  }
};

/// Keeps lanes that do not exist out of a fold.
template <class Op, class At, class P>
GNOMON_DETAIL_DEVICE P joined(const P& total, const At& at, const P& value) {
  if constexpr (At::dense) {
    return Op{}(total, value);
  } else {
    return choose(At::Unit::between(0, at.end), Op{}(total, value), total);
  }
}

/// One thread's share of a fold, before the team joins them.
template <int kUnroll, class Op, class Team, class AnyPanel, class Value, class... Known>
GNOMON_DETAIL_DEVICE auto fold_own_packs(const Team& team, const AnyPanel& panel,
                                         const Value& value, const Known&... known) {
  using P = decltype(value(panel.some(panel.walks, 0, 0), known...));
  P total = Op::template identity<typename P::Value>();
  team.template each<kUnroll>(panel, [&](const auto& at) GNOMON_DETAIL_LAMBDA {
    total = joined<Op>(total, at, value(at, known...));
  });
  return total;
}

/// Lanes run along the rows, and the whole panel has one reduction.
template <int W>
struct GpuRowTeam : TeamMember<W> {
  static constexpr bool columns = false;

  template <int kUnroll = 1, class AnyPanel, class Body>
  GNOMON_DETAIL_DEVICE void each(const AnyPanel& panel, const Body& body) const {
    GNOMON_DETAIL_NO_UNROLL
    for (int row = this->y; row < panel.rows; row += this->height) {
      const auto walks = panel.row(row);
      int first = this->first_lane;
      int stride = this->lane_stride();
      // Opaque, or it is worked out again for each pack.
      asm volatile("" : "+r"(stride));
      const int last_full = panel.dense ? panel.lanes - W : -1;
      if constexpr (kUnroll > 1) {
        GNOMON_DETAIL_NO_UNROLL
        for (; first + (kUnroll - 1) * stride <= last_full; first += kUnroll * stride) {
          GNOMON_DETAIL_UNROLL
          for (int u = 0; u < kUnroll; ++u) body(panel.full(walks, first + u * stride));
        }
      }
      if constexpr (kUnroll > 0) {
        GNOMON_DETAIL_NO_UNROLL
        for (; first <= last_full; first += stride) body(panel.full(walks, first));
      }
      GNOMON_DETAIL_NO_UNROLL
      for (; first < panel.lanes; first += stride) body(this->ragged(panel, walks, first));
    }
  }

  template <int kUnroll, class Op, class AnyPanel, class Value, class... Known>
  GNOMON_DETAIL_DEVICE auto fold(const AnyPanel& panel, const Value& value,
                                 const Known&... known) const {
    const auto total = fold_own_packs<kUnroll, Op>(*this, panel, value, known...);
    auto own = total[0];
    GNOMON_DETAIL_UNROLL
    for (int k = 1; k < W; ++k) own = OnValues<Op>{}(own, total[k]);
    return decltype(total)(join_team<Op>(own, this->threads()));
  }

  template <class AnyPanel, class Body>
  GNOMON_DETAIL_DEVICE void once(const AnyPanel& panel, const Body& body) const {
    if (this->has_task && this->x == 0 && this->y == 0) body(panel.some(panel.walks, 0, 1));
  }
};

/// Each lane is a column with its own reduction. A thread keeps to one pack of columns.
template <int W>
struct GpuColumnTeam : TeamMember<W> {
  static constexpr bool columns = true;

  template <int kUnroll = 1, class AnyPanel, class Body>
  GNOMON_DETAIL_DEVICE void each(const AnyPanel& panel, const Body& body) const {
    const int first = this->first_lane;
    if (first >= panel.lanes) return;
    int row = this->y;
    if constexpr (kUnroll > 0) {
      const int dense_rows = panel.dense && first + W <= panel.lanes ? panel.rows : 0;
      GNOMON_DETAIL_NO_UNROLL
      for (; row + (kUnroll - 1) * this->height < dense_rows; row += kUnroll * this->height) {
        GNOMON_DETAIL_UNROLL
        for (int u = 0; u < kUnroll; ++u) {
          body(panel.full(panel.row(row + u * this->height), first));
        }
      }
      if constexpr (kUnroll > 1) {
        GNOMON_DETAIL_NO_UNROLL
        for (; row < dense_rows; row += this->height) body(panel.full(panel.row(row), first));
      }
    }
    GNOMON_DETAIL_NO_UNROLL
    for (; row < panel.rows; row += this->height) body(this->ragged(panel, panel.row(row), first));
  }

  template <int kUnroll, class Op, class AnyPanel, class Value, class... Known>
  GNOMON_DETAIL_DEVICE auto fold(const AnyPanel& panel, const Value& value,
                                 const Known&... known) const {
    auto total = fold_own_packs<kUnroll, Op>(*this, panel, value, known...);
    if (this->height == 1) return total;
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < W; ++k) {
      total.set(k, join_column<Op>(total[k], 1 << this->width_bits, this->threads()));
    }
    return total;
  }

  template <class AnyPanel, class Body>
  GNOMON_DETAIL_DEVICE void once(const AnyPanel& panel, const Body& body) const {
    const int first = this->first_lane;
    if (this->has_task && this->y == 0 && first < panel.lanes) {
      body(this->ragged(panel, panel.walks, first));
    }
  }
};

}  // namespace gnomon::detail
#endif
