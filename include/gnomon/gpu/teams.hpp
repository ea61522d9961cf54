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
  static constexpr bool is_alone = false;

  int x;
  int y;
  int width_bits;
  int height;
  bool interleaved;
  /// False in the teams that only fill the last block. They still join in each exchange.
  bool has_task;
  /// The lane at which its first pack begins.
  int first_lane;
  int threads = height << width_bits;
  /// From one of its packs to the next.
  int lane_stride = W << width_bits;

  GNOMON_DETAIL_DEVICE void wait() const { threads > kWarp ? __syncthreads() : __syncwarp(); }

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

/// Moves walks from the top of a panel to one of its rows.
template <class AnyPanel>
GNOMON_DETAIL_DEVICE auto walks_in_row(const AnyPanel& panel, typename AnyPanel::Walks walks,
                                       unsigned row) {
  GNOMON_DETAIL_UNROLL
  for (int slot = 0; slot < AnyPanel::slots; ++slot) {
    walks[slot].offset = LaneWalk{walks[slot].offset, panel.row_steps[slot]}.at_fused(row);
  }
  return walks;
}

/// One thread's share of a fold, before the team joins them.
template <int kUnroll, class Op, class Team, class AnyPanel, class Value, class... Known>
GNOMON_DETAIL_DEVICE auto fold_own_packs(const Team& team, const AnyPanel& panel,
                                         const Value& value, const Known&... known) {
  using P =
      decltype(value(panel.some(panel.walks, 0, 0).template in_mode<Mode::spread>(), known...));
  P total = Op::template identity<typename P::Value>();
  team.template each<kUnroll, true>(panel, [&](const auto& at) GNOMON_DETAIL_LAMBDA {
    const P joined = join_packs<Op>(total, value(at, known...));
    // A column that does not exist has a total of its own, which nothing stores.
    total = Team::columns ? joined : choose(AnyPanel::Unit::between(0, at.end), joined, total);
  });
  return total;
}

/// Lanes run along the rows, and the whole panel has one reduction.
template <int W>
struct GpuRowTeam : TeamMember<W> {
  static constexpr bool columns = false;

  /// See `Schedule::has_padded_rows`.
  bool has_padded_rows = false;

  /// Only a body that `kFolds` has to know where a padded row ends.
  template <int kUnroll = 1, bool kFolds = false, class AnyPanel, class Body>
  GNOMON_DETAIL_DEVICE void each(const AnyPanel& panel, const Body& body) const {
    GNOMON_DETAIL_NO_UNROLL
    for (int row = this->y; row < panel.rows; row += this->height) {
      const auto walks = walks_in_row(panel, panel.walks, row);
      int first = this->first_lane;
      const int stride = this->lane_stride;
      const int last_full = panel.dense ? panel.lanes - W : -1;
      if constexpr (kUnroll > 1) {
        GNOMON_DETAIL_NO_UNROLL
        for (; first + (kUnroll - 1) * stride <= last_full; first += kUnroll * stride) {
          GNOMON_DETAIL_UNROLL
          for (int u = 0; u < kUnroll; ++u) body(panel.full(walks, first + u * stride));
        }
      }
      if constexpr (kUnroll > 0) {
        const int last = has_padded_rows && !kFolds ? panel.lanes - 1 : last_full;
        GNOMON_DETAIL_NO_UNROLL
        for (; first <= last; first += stride) body(panel.full(walks, first));
        if (kFolds && has_padded_rows && first < panel.lanes) {
          auto at = panel.full(walks, first);
          at.end = panel.lanes - first;
          body(at);
          continue;
        }
      }
      GNOMON_DETAIL_NO_UNROLL
      for (; first < panel.lanes; first += stride) {
        body(this->ragged(panel, walks, first).template in_mode<Mode::spread>());
      }
    }
  }

  template <int kUnroll, class Op, class AnyPanel, class Value, class... Known>
  GNOMON_DETAIL_DEVICE auto fold(const AnyPanel& panel, const Value& value,
                                 const Known&... known) const {
    const auto total = fold_own_packs<kUnroll, Op>(*this, panel, value, known...);
    auto own = total[0];
    GNOMON_DETAIL_UNROLL
    for (int k = 1; k < W; ++k) own = OnValues<Op>{}(own, total[k]);
    return decltype(total)(join_team<Op>(own, this->threads));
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

  template <int kUnroll = 1, bool kFolds = false, class AnyPanel, class Body>
  GNOMON_DETAIL_DEVICE void each(const AnyPanel& panel, const Body& body) const {
    const int first = this->first_lane;
    if (first >= panel.lanes) return;
    int row = this->y;
    const auto next_row = [&](const auto& top) GNOMON_DETAIL_LAMBDA {
      const auto walks = walks_in_row(panel, top, row);
      row += this->height;
      return walks;
    };
    if constexpr (kUnroll > 0) {
      if (panel.dense && first + W <= panel.lanes) {
        auto top = panel.walks;
        GNOMON_DETAIL_UNROLL
        for (int slot = 0; slot < AnyPanel::slots; ++slot)
          top[slot].offset = top[slot].at_fused(static_cast<unsigned>(first));
        GNOMON_DETAIL_NO_UNROLL
        while (row + (kUnroll - 1) * this->height < panel.rows) {
          GNOMON_DETAIL_UNROLL
          for (int u = 0; u < kUnroll; ++u) body(panel.full(next_row(top), 0));
        }
        GNOMON_DETAIL_NO_UNROLL
        while (kUnroll > 1 && row < panel.rows) body(panel.full(next_row(top), 0));
        return;
      }
    }
    // Saved parts, which have no dense loop, still lie in packs.
    const auto top = this->ragged(panel, panel.walks, first)
                         .template in_mode<(kUnroll > 0 ? Mode::spread : Mode::plain)>();
    GNOMON_DETAIL_NO_UNROLL
    while (row < panel.rows) {
      const auto walks = next_row(panel.walks);
      auto at = top;
      at.walks = walks.data();
      body(at);
    }
  }

  template <int kUnroll, class Op, class AnyPanel, class Value, class... Known>
  GNOMON_DETAIL_DEVICE auto fold(const AnyPanel& panel, const Value& value,
                                 const Known&... known) const {
    auto total = fold_own_packs<kUnroll, Op>(*this, panel, value, known...);
    if (this->height == 1) return total;
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < W; ++k) {
      total.set(k, join_column<Op>(total[k], 1 << this->width_bits, this->threads));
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

/// One thread with whole columns, which it shares with no other, even in an earlier launch. The
/// panel is one pack wide.
struct GpuLoneTeam {
  static constexpr bool columns = true;
  static constexpr bool is_alone = true;

  template <int kUnroll = 1, bool kFolds = false, class AnyPanel, class Body>
  GNOMON_DETAIL_DEVICE void each(AnyPanel panel, const Body& body) const {
    // The planner gives it no empty reduction.
    GNOMON_DETAIL_NO_UNROLL
    do {
      once(panel, body);
      panel.walks = panel.row(1);
    } while (--panel.rows > 0);
  }

  template <int kUnroll, class Op, class AnyPanel, class Value, class... Known>
  GNOMON_DETAIL_DEVICE auto fold(const AnyPanel& panel, const Value& value,
                                 const Known&... known) const {
    return fold_own_packs<0, Op>(*this, panel, value, known...);
  }

  template <class AnyPanel, class Body>
  GNOMON_DETAIL_DEVICE void once(const AnyPanel& panel, const Body& body) const {
    body(panel.some(panel.walks, 0, panel.lanes).template in_mode<Mode::spread>());
  }
};

}  // namespace gnomon::detail
#endif
