#pragma once

#include <numeric>

#include <gnomon/layers/conv/cpu_rows.hpp>

// A convolution with few filters in each group, such as a depthwise one. A box of each channel is
// padded in the cache, and split into its phases if there is a stride. Each tap is then at one
// distance from every result, so that one flat loop serves the whole box.
namespace gnomon::detail {

template <class Real>
struct DirectConv {
  static constexpr const char* name = "conv";
  static constexpr index_t kBoxElements = 2048;
  static constexpr int kPacks = 8;
  /// The flat loop and the copies run past their ends by less than this.
  static constexpr index_t kSlack = kPacks * 64 / kSizeOf<Real>;

  /// How one axis of a box is staged.
  struct Axis {
    index_t results;
    index_t boxes;
    index_t phases;
    /// With those that only the taps reach.
    index_t staged;

    Axis(const WindowAxis& axis, index_t most)
        : results(even_part(axis.windows, most)),
          boxes(divide_up(axis.windows, results)),
          phases(lesser(axis.kernel, axis.stride / std::gcd(axis.stride, axis.dilation))),
          staged(results + (axis.span() - 1) / axis.stride) {}
  };

  ConvGeometry conv;
  const Real* x;
  const Real* w;
  Real* y;
  Axis across{conv.axes[2], conv.axes[1].windows > 1 ? 256 : kBoxElements};
  Axis down{conv.axes[1], greater<index_t>(kBoxElements / across.results, 1)};
  const index_t* distances = nullptr;

  /// A large dilation leaves most of a box unused.
  bool is_worthwhile() const {
    return down.staged * across.staged <= 16 * down.results * across.results + 256 &&
           down.phases * across.phases <= 64;
  }

  index_t tasks() const {
    return conv.batch * conv.groups * conv.axes[0].windows * down.boxes * across.boxes;
  }
  GNOMON_DETAIL_INLINE index_t phase_elements() const { return down.staged * across.staged; }
  GNOMON_DETAIL_INLINE index_t sum_elements() const {
    return round_up(down.results * across.staged, kSlack) + kSlack;
  }
  index_t room_elements() const {
    return conv.filters * sum_elements() + down.phases * across.phases * phase_elements() +
           across.staged + 2 * kSlack;
  }

  /// For each tap of a slice, its distance in the staged box.
  void list_distances(index_t* list) {
    distances = list;
    const WindowAxis& rows = conv.axes[1];
    const WindowAxis& columns = conv.axes[2];
    for (index_t i = 0; i < rows.kernel; ++i) {
      for (index_t j = 0; j < columns.kernel; ++j) {
        *list++ = (i % down.phases * across.phases + j % across.phases) * phase_elements() +
                  i * rows.dilation / rows.stride * across.staged +
                  j * columns.dilation / columns.stride;
      }
    }
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const DirectConv& job, index_t task, Real* room) {
    const ConvGeometry& conv = job.conv;
    const auto next = [&task](index_t count) GNOMON_DETAIL_LAMBDA {
      if (count == 1) return index_t{0};
      const index_t whole = task;
      task = quick_quotient(whole, count);
      return whole - task * count;
    };
    const index_t column = next(job.across.boxes) * job.across.results;
    const index_t row = next(job.down.boxes) * job.down.results;
    const index_t slice = next(conv.axes[0].windows);
    const index_t image = task;
    const index_t group = next(conv.groups);
    const index_t rows = lesser(job.down.results, conv.axes[1].windows - row);
    const index_t columns = lesser(job.across.results, conv.axes[2].windows - column);
    const index_t taps = conv.axes[1].kernel * conv.axes[2].kernel;
    Real* const staged = room + conv.filters * job.sum_elements();
    const Real* weights = job.w + group * conv.filters * conv.depth();
    for (index_t channel = 0; channel < conv.channels; ++channel) {
      for (index_t tap = 0; tap < conv.axes[0].kernel; ++tap, weights += taps) {
        job.stage<Unit>(
            job.x + (image * conv.channels + channel) * conv.plane(),
            slice * conv.axes[0].stride + tap * conv.axes[0].dilation - conv.axes[0].pad, row,
            column, staged);
        for (index_t filter = 0; filter < conv.filters; ++filter) {
          job.add_taps<Unit>(staged, weights + filter * conv.depth(), taps,
                             (rows - 1) * job.across.staged + columns, channel + tap > 0,
                             room + filter * job.sum_elements());
        }
      }
    }
    for (index_t filter = 0; filter < conv.filters; ++filter) {
      Real* const to = job.y + (image * conv.filters + filter) * conv.pixels() +
                       (slice * conv.axes[1].windows + row) * conv.axes[2].windows + column;
      store<Unit>({room + filter * job.sum_elements(), job.across.staged},
                  {to, conv.axes[2].windows}, rows, columns);
    }
  }

 private:
  template <class Unit>
  GNOMON_DETAIL_INLINE void stage(const Real* channel, index_t slice, index_t row, index_t column,
                                  Real* to) const {
    const WindowAxis& rows = conv.axes[1];
    const WindowAxis& columns = conv.axes[2];
    // What the flat loop reads past the box is never stored, but must not be slow to multiply.
    const index_t all = down.phases * across.phases * phase_elements() + kSlack;
    for (index_t done = 0; done < all; done = unrelated(done + 4 * Unit::lanes)) {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < 4; ++k)
        store_pack<Unit>(to + done + k * Unit::lanes, typename Unit::template Pack<Real>(0));
    }
    if (slice < 0 || slice >= conv.axes[0].extent) return;
    for (index_t i = 0; i < down.phases; ++i) {
      const TapWindow vertical(rows, i > 0 ? i * rows.dilation % rows.stride : 0);
      const Bounds high = vertical.within(row, row + down.staged);
      for (index_t j = 0; j < across.phases; ++j, to += phase_elements()) {
        const TapWindow horizontal(columns, j > 0 ? j * columns.dilation % columns.stride : 0);
        const Bounds wide = horizontal.within(column, column + across.staged);
        if (high.begin == high.end || wide.begin == wide.end) continue;
        const index_t first =
            (slice * rows.extent + vertical.element(high.begin)) * columns.extent +
            horizontal.element(wide.begin);
        gather_rows<Unit, Real>(
            {channel + first, rows.stride * columns.extent, columns.stride},
            {to + (high.begin - row) * across.staged + (wide.begin - column), across.staged},
            high.end - high.begin, wide.end - wide.begin);
      }
    }
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE void add_taps(const Real* staged, const Real* weights, index_t taps,
                                     index_t count, bool adds, Real* results) const {
    using P = typename Unit::template Pack<Real>;
    constexpr index_t kLanes = Unit::lanes;
    const index_t* const away = distances;
    for (index_t first = 0; first < count; first += kPacks * kLanes) {
      P sums[kPacks];
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kPacks; ++k)
        sums[k] = adds ? load_pack<Unit>(results + first + k * kLanes) : P(0);
      index_t tap = 0;
      do {
        const P weight = weights[tap];
        const Real* const terms = staged + first + away[tap];
        GNOMON_DETAIL_UNROLL_SLOTS
        for (int k = 0; k < kPacks; ++k)
          sums[k] = multiply_add(weight, load_pack<Unit>(terms + k * kLanes), sums[k]);
        tap = unrelated(tap + 1);
      } while (GNOMON_DETAIL_GOES_ON(tap < taps));
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kPacks; ++k) store_pack<Unit>(results + first + k * kLanes, sums[k]);
    }
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE static void store(Block<const Real> from, Block<Real> to, index_t rows,
                                         index_t columns) {
    constexpr index_t kLanes = Unit::lanes;
    // What a short row writes too much, the next ones overwrite.
    const index_t loose = columns >= kLanes ? rows
                          : columns == to.row_step
                              ? greater<index_t>(rows - quick_quotient(kLanes - 1, columns), 0)
                              : 0;
    gather_rows<Unit>(from, to, loose, columns);
    for (index_t row = loose; row < rows; ++row) {
      store_first<Unit>(to.at(row, 0), columns, load_pack<Unit>(from.at(row, 0)));
    }
  }
};

}  // namespace gnomon::detail
