#pragma once

#include <gnomon/expr/execution.hpp>
#include <gnomon/nn/cpu_workers.hpp>
#include <gnomon/nn/roi_align/taps.hpp>

// ROI align on the CPU. A task takes a group of one image's channels through its regions in order,
// on a copy that has each pixel's channels in one cache line, so that a tap is a pack or two.
namespace gnomon::detail {

/// Pixels or bins. Each is a cell of `kPacks` adjacent packs of channels.
template <class Unit, int kPacks, class Real>
struct ChannelCells {
  using P = typename Unit::template Pack<Real>;
  static constexpr index_t kCellBytes = index_t{kPacks} * Unit::lanes * kSizeOf<Real>;

  /// Addresses, and steps in bytes.
  PanelWalk pixels;
  index_t bins;

  template <class Body>
  GNOMON_DETAIL_INLINE static void for_each_pack(const Body& body) {
    unrolled<0, kPacks>([&](auto k) GNOMON_DETAIL_LAMBDA { body(k.value); });
  }
  GNOMON_DETAIL_INLINE static P load(index_t cell, index_t pack) {
    return Unit::template load_dense<Real>({cell, kSizeOf<Real>}, pack * Unit::lanes);
  }
  GNOMON_DETAIL_INLINE static void store(index_t cell, index_t pack, const P& value) {
    Unit::template store_dense<Real>({cell, kSizeOf<Real>}, pack * Unit::lanes, value, false);
  }

  /// Fills a region's bins from the pixels or, for a gradient, adds them to the pixels.
  template <bool kGradient>
  GNOMON_DETAIL_INLINE void run(const RegionTaps<Real>& taps, index_t region) const {
    const TapLists<Real> rows = taps.rows.of(region);
    const TapLists<Real> columns = taps.columns.of(region);
    const index_t height = taps.rows.bins;
    const index_t width = taps.columns.bins;
    index_t bin = bins;
    for (index_t i = 0; i < height; ++i) {
      const Tap<Real>* const first_row = rows.begin(i);
      const Tap<Real>* const rows_end = rows.end(i);
      const Tap<Real>* column = columns.taps;
      for (index_t j = 0; j < width; ++j, bin += kCellBytes) {
        P cell[kPacks];
        for_each_pack([&](int k)
                          GNOMON_DETAIL_LAMBDA { cell[k] = kGradient ? load(bin, k) : P(0); });
        for (const Tap<Real>* const end = columns.end(j); column != end; ++column) {
          if constexpr (kGradient) {
            spread(cell, *column, first_row, rows_end);
          } else {
            collect(cell, *column, first_row, rows_end);
          }
        }
        if (!kGradient) for_each_pack([&](int k) GNOMON_DETAIL_LAMBDA { store(bin, k, cell[k]); });
      }
    }
  }

  GNOMON_DETAIL_INLINE void collect(P (&cell)[kPacks], Tap<Real> column, const Tap<Real>* row,
                                    const Tap<Real>* end) const {
    const index_t top = pixels.offset + column.index * pixels.lane_step;
    P sums[kPacks];
    for_each_pack([&](int k) GNOMON_DETAIL_LAMBDA { sums[k] = Real{0}; });
    for (; row != end; ++row) {
      keep_branches();
      const index_t pixel = top + row->index * pixels.row_step;
      const P weight = row->weight;
      for_each_pack([&](int k)
                        GNOMON_DETAIL_LAMBDA { sums[k] = sums[k] + load(pixel, k) * weight; });
    }
    for_each_pack([&](int k) GNOMON_DETAIL_LAMBDA { cell[k] = cell[k] + sums[k] * column.weight; });
  }

  GNOMON_DETAIL_INLINE void spread(const P (&cell)[kPacks], Tap<Real> column, const Tap<Real>* row,
                                   const Tap<Real>* end) const {
    const index_t top = pixels.offset + column.index * pixels.lane_step;
    for (; row != end; ++row) {
      keep_branches();
      const index_t pixel = top + row->index * pixels.row_step;
      const P weight = row->weight * column.weight;
      for_each_pack(
          [&](int k) GNOMON_DETAIL_LAMBDA { store(pixel, k, load(pixel, k) + cell[k] * weight); });
    }
  }
};

template <class Real, bool kGradient>
struct RoiAlignOnCpu : RoiAlignment<Real> {
  static constexpr const char* name = kGradient ? "roi_align_grad" : "roi_align";
  static constexpr index_t kBytes = kSizeOf<Real>;
  static constexpr index_t kLineBytes = 64;
  static constexpr index_t kGroup = kLineBytes / kBytes;

  /// Tasks among which the regions of a forward pass are cut, where threads would be idle.
  index_t parts = 1;

  /// With fewer channels, the copy would be mostly padding. Each is then a group, and used in
  /// place.
  GNOMON_DETAIL_INLINE bool copies() const { return this->channels >= kGroup / 4; }
  GNOMON_DETAIL_INLINE index_t groups() const {
    return divide_up(this->channels, copies() ? kGroup : 1);
  }
  /// An odd count, so that a column's pixels do not share a cache set.
  GNOMON_DETAIL_INLINE index_t cells_of_row() const { return this->columns.extent | 1; }
  /// The pixels, the bins, and for each row the columns that have been copied.
  index_t room_elements() const {
    const index_t height = this->rows.extent;
    return copies() ? (height * cells_of_row() + this->bins()) * kGroup +
                          height * kSizeOf<Bounds> / kBytes
                    : 0;
  }

  struct Task {
    index_t image;
    Bounds regions;
    index_t first_channel;
    index_t channels;
  };

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const RoiAlignOnCpu& shared, index_t number, Real* room) {
    const RoiAlignOnCpu job = shared;
    const index_t part = number % job.parts;
    const index_t plane = number / job.parts;
    const index_t each = job.copies() ? kGroup : 1;
    const index_t first = plane % job.groups() * each;
    const index_t per_part = divide_up(job.regions, job.parts);
    const Task task{plane / job.groups(),
                    {part * per_part, lesser((part + 1) * per_part, job.regions)},
                    first,
                    lesser(each, job.channels - first)};
    if (job.copies()) {
      job.template run_on_copy<Unit>(task, address_of(room));
    } else {
      job.run_in_place(task);
    }
  }

 private:
  GNOMON_DETAIL_INLINE static void clear(index_t address, index_t bytes) {
    __builtin_memset(pointer_at<char>(address), 0, static_cast<std::size_t>(bytes));
  }

  /// The address of a row of the task's first channel, in x or dx.
  GNOMON_DETAIL_INLINE index_t map_row(const Task& task, index_t row) const {
    const Shape<4>& strides = this->map_strides;
    return address_of(kGradient ? this->to : this->from) +
           (task.image * strides[0] + task.first_channel * strides[1] + row * strides[2]) * kBytes;
  }

  /// Calls `body(region, address of its bins in y or dy)` for each region of the task's image.
  /// Image 0 also clears the results of regions that have none.
  template <class Body>
  GNOMON_DETAIL_INLINE void for_each_region(const Task& task, const Body& body) const {
    for (index_t region = task.regions.begin; region < task.regions.end; ++region) {
      const index_t image = this->reaches[region].image;
      if (greater<index_t>(image, 0) != task.image) continue;
      const index_t bins = address_of(kGradient ? this->from : this->to) +
                           (region * this->channels + task.first_channel) * this->bins() * kBytes;
      if (image >= 0) {
        body(region, bins);
      } else if (!kGradient) {
        clear(bins, task.channels * this->bins() * kBytes);
      }
    }
  }

  GNOMON_DETAIL_INLINE void run_in_place(const Task& task) const {
    const PanelWalk pixels{map_row(task, 0), this->map_strides[3] * kBytes,
                           this->map_strides[2] * kBytes, 0};
    if (kGradient) clear(pixels.offset, this->rows.extent * this->columns.extent * kBytes);
    for_each_region(task, [&](index_t region, index_t bins) GNOMON_DETAIL_LAMBDA {
      ChannelCells<serial::Unit<cpu, 1>, 1, Real>{pixels, bins}.template run<kGradient>(*this,
                                                                                        region);
    });
  }

  /// Cells as a panel whose rows are pixels or bins, and whose lanes are channels.
  GNOMON_DETAIL_INLINE static PanelWalk cells_at(index_t address) {
    return {address, kBytes, kLineBytes, 0};
  }

  GNOMON_DETAIL_INLINE PanelWalk pixels_at(const Task& task, index_t row, index_t column) const {
    const index_t step = this->map_strides[3] * kBytes;
    return {map_row(task, row) + column * step, this->map_strides[1] * kBytes, step, 0};
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE void run_on_copy(const Task& task, index_t room) const {
    const index_t height = this->rows.extent;
    const index_t count = this->bins();
    const index_t row_bytes = cells_of_row() * kLineBytes;
    const ChannelCells<Unit, kGroup / Unit::lanes, Real> cells{{room, kLineBytes, row_bytes, 0},
                                                               room + height * row_bytes};
    Bounds* const copied = pointer_at<Bounds>(cells.bins + count * kLineBytes);
    for (index_t row = 0; row < height; ++row) copied[row] = {0, 0};
    // Lanes with no channel must not hold slow subnormals.
    if (kGradient) clear(cells.bins, count * kLineBytes);

    for_each_region(task, [&](index_t region, index_t address) GNOMON_DETAIL_LAMBDA {
      const PanelWalk bins{address, count * kBytes, kBytes, 0};
      prepare_pixels(task, region, cells.pixels, copied);
      if (kGradient) copy_panel<kBytes>(bins, cells_at(cells.bins), count, task.channels);
      cells.template run<kGradient>(*this, region);
      if (!kGradient) copy_panel<kBytes>(cells_at(cells.bins), bins, count, task.channels);
    });
    if (kGradient) write_gradient(task, cells.pixels, copied);
  }

  GNOMON_DETAIL_INLINE void write_gradient(const Task& task, const PanelWalk& cells,
                                           const Bounds* copied) const {
    const index_t height = this->rows.extent;
    const index_t width = this->columns.extent;
    index_t covered = 0;
    for (index_t row = 0; row < height; ++row) covered += copied[row].end - copied[row].begin;
    if (covered < height * width) clear(map_row(task, 0), task.channels * height * width * kBytes);
    for (index_t row = 0; row < height; ++row) {
      const auto [begin, end] = copied[row];
      copy_panel<kBytes>(cells_at(cells.offset + row * cells.row_step + begin * kLineBytes),
                         pixels_at(task, row, begin), end - begin, task.channels);
    }
  }

  /// Copies, or for a gradient clears, what a region needs and no earlier one did. So a few boxes
  /// on a large map are cheap.
  GNOMON_DETAIL_INLINE void prepare_pixels(const Task& task, index_t region, const PanelWalk& cells,
                                           Bounds* copied) const {
    const Bounds reach = this->reaches[region].columns;
    const Bounds wanted{reach.begin & -8, lesser(round_up(reach.end, 8), this->columns.extent)};
    if (wanted.end == 0) return;
    const TapLists<Real> lists = this->rows.of(region);
    for (const Tap<Real>* tap = lists.taps; tap != lists.begin(this->rows.bins); ++tap) {
      const auto copy_columns = [&](index_t begin, index_t end) {
        if (begin >= end) return;
        const index_t target = cells.offset + tap->index * cells.row_step + begin * kLineBytes;
        if (kGradient || task.channels < kGroup) clear(target, (end - begin) * kLineBytes);
        if (kGradient) return;
        copy_panel<kBytes>(pixels_at(task, tap->index, begin), cells_at(target), end - begin,
                           task.channels);
      };
      Bounds& present = copied[tap->index];
      if (present.end == 0) present = {wanted.begin, wanted.begin};
      copy_columns(wanted.begin, present.begin);
      copy_columns(present.end, wanted.end);
      present = {lesser(present.begin, wanted.begin), greater(present.end, wanted.end)};
    }
  }
};

template <bool kGradient, class Real>
void run_roi_align(cpu /*device*/, const RoiAlignment<Real>& alignment, StreamRef /*stream*/,
                   const Call& call) {
  RoiAlignOnCpu<Real, kGradient> job{alignment};
  using Workers = CpuWorkers<decltype(job), Real>;
  check_extents(Shape{job.rows.extent, job.cells_of_row(), job.kGroup}, call);
  const index_t cleared = kGradient ? job.images * job.rows.extent * job.columns.extent : 0;
  const index_t workers =
      Workers::count_for(16 * static_cast<double>(job.regions * job.channels * job.bins()) +
                         static_cast<double>(cleared * job.channels));
  const index_t planes = greater<index_t>(job.images, 1) * job.groups();
  if (!kGradient) job.parts = divide_up(workers, planes);
  Workers::launch(job, planes * job.parts, workers, job.room_elements(), call);
}

}  // namespace gnomon::detail
