#pragma once

#include <gnomon/cpu/panel.hpp>
#include <gnomon/expr/functions.hpp>
#include <gnomon/node/argmax_state.hpp>

// The CPU's loop for pooling a plain tensor. A pack of channels goes through all the bins of a
// region while its lines are in L1.
namespace gnomon::detail {

struct PooledBins {
  static constexpr int kMostBins = 64;

  struct Bin {
    /// The address of its first pixel in the first channel.
    index_t corner;
    /// Both are 0 if it is empty.
    index_t rows;
    index_t columns;
    /// The argmax that the first pixel would have.
    std::int32_t position;
  };

  index_t channels;
  /// In bytes.
  index_t channel_stride;
  index_t row_stride;
  index_t column_stride;
  std::int32_t width;
  /// Their lanes are channels and their rows bins. The second is at 0 if nobody wants it.
  PanelWalk maxima;
  PanelWalk argmax;
  int count;
  Bin bins[kMostBins];
};

using PoolKernel = void (*)(const PooledBins& pooled);

/// A `PoolKernel`. There must be a pack of channels at least.
template <class T>
struct PoolPlanes {
  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const PooledBins& pooled) {
    for (index_t next = 0; next < pooled.channels; next += Unit::lanes) {
      const index_t channel = lesser<index_t>(next, pooled.channels - Unit::lanes);
      for (int index = 0; index < pooled.count; ++index) {
        const auto best = best_of<Unit>(pooled, index, channel);
        write<T>(pooled.maxima, index, channel, best.values);
        if (pooled.argmax.offset != 0) write<index_t>(pooled.argmax, index, channel, best.places);
      }
    }
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE static auto best_of(const PooledBins& pooled, int index, index_t channel) {
    const PooledBins::Bin& bin = pooled.bins[index];
    using Best = ArgmaxState<Unit, T, op::Maximum>;
    if (bin.rows == 0) return Best{T{}, -1};
    Best best{kBottom<T>, bin.position};
    for (index_t row = 0; row < bin.rows; ++row) {
      LaneWalk pixel{bin.corner + channel * pooled.channel_stride + row * pooled.row_stride,
                     pooled.channel_stride};
      typename Best::Places place = bin.position + static_cast<std::int32_t>(row) * pooled.width;
      // Neighbouring bins share lines, so each fetches them for two of the next pack's channels.
      prefetch_lines<1>(pixel.at(Unit::lanes + 2 * index % Unit::lanes));
      prefetch_lines<1>(pixel.at(Unit::lanes + 2 * index % Unit::lanes + 1));
      for (index_t column = 0; column < bin.columns; ++column) {
        keep_branches();
        best.take_later(Unit::template load_spread<T>(pixel), place);
        pixel.offset += pooled.column_stride;
        place = place + 1;
      }
    }
    return best;
  }

  template <class Element, class P>
  GNOMON_DETAIL_INLINE static void write(const PanelWalk& walk, index_t bin, index_t channel,
                                         const P& pack) {
    const LaneWalk to{walk.offset + bin * walk.row_step + channel * walk.lane_step, walk.lane_step};
    unrolled<0, P::lanes>([&](auto lane) GNOMON_DETAIL_LAMBDA {
      *pointer_at<Element>(to.at(lane.value)) = pack[lane.value];
    });
  }
};

}  // namespace gnomon::detail
