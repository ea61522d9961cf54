#pragma once

#include <gnomon/expr/kernel_result.hpp>
#include <gnomon/expr/reduce.hpp>
#include <gnomon/layers/conv/cpu_direct.hpp>
#include <gnomon/linalg/dot/cpu.hpp>
#include <gnomon/nn/cpu_workers.hpp>

// A convolution as matrix products, whose windows are unfolded one block at a time, in the cache.
namespace gnomon::detail {

/// Rows `terms` and columns `pixels` of the matrix that `im2col` makes of one group's channels.
template <class Real>
struct UnfoldBlock {
  const ConvGeometry& conv;
  const Real* channels;
  Bounds terms;
  Bounds pixels;
  /// Each row has room for a pack more, and is 0 from its end to a whole pack.
  Block<Real> to;

  static index_t pitch_for(index_t pixels) {
    return round_up(pixels, Factor<Real>::kPadded) + Factor<Real>::kPadded;
  }

  void write() const {
    vectorised<void (*)(const UnfoldBlock&), UnfoldBlock, kSizeOf<Real>>()(*this);
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const UnfoldBlock& block) {
    const ConvGeometry conv = block.conv;
    const index_t taps = conv.taps();
    const index_t width = conv.axes[2].windows;
    const index_t first_row = block.pixels.begin / width;
    const index_t first_slice = first_row / conv.axes[1].windows;
    const index_t count = block.pixels.end - block.pixels.begin;
    const index_t terms = block.terms.end - block.terms.begin;
    const index_t plane = conv.plane();
    const index_t next_channel = taps * block.to.row_step;
    // Terms that are `taps` apart are one tap of each channel, and have all else in common.
    for (index_t term = 0; term < lesser(taps, terms); ++term) {
      const index_t channel = quick_quotient(block.terms.begin + term, taps);
      const index_t tap = block.terms.begin + term - channel * taps;
      const index_t line = quick_quotient(tap, conv.axes[2].kernel);
      const index_t front = quick_quotient(line, conv.axes[1].kernel);
      const index_t slice_offset = front * conv.axes[0].dilation - conv.axes[0].pad;
      const index_t row_offset =
          (line - front * conv.axes[1].kernel) * conv.axes[1].dilation - conv.axes[1].pad;
      const TapWindow window(conv.axes[2],
                             (tap - line * conv.axes[2].kernel) * conv.axes[2].dilation);
      const index_t repeats = quick_quotient(terms - term + taps - 1, taps);
      index_t slice = first_slice;
      index_t row = first_row - first_slice * conv.axes[1].windows;
      index_t begin = block.pixels.begin - first_row * width;
      for (index_t done = 0; done < count; begin = 0) {
        const index_t end = lesser(width, begin + count - done);
        const index_t z = slice * conv.axes[0].stride + slice_offset;
        const index_t y = row * conv.axes[1].stride + row_offset;
        const bool exists = z >= 0 && z < conv.axes[0].extent && y >= 0 && y < conv.axes[1].extent;
        const Bounds inside = exists ? window.within(begin, end) : Bounds{end, end};
        const Block<Real> to{block.to.at(term, 0) + done, next_channel};
        zero_rows<Unit>(to, repeats, inside.begin - begin);
        if (inside.begin < inside.end) {
          const Real* const from = block.channels + channel * plane + window.element(inside.begin) +
                                   (z * conv.axes[1].extent + y) * conv.axes[2].extent;
          gather_rows<Unit, Real>({from, plane, window.stride}, to.from(0, inside.begin - begin),
                                  repeats, inside.end - inside.begin);
        }
        zero_rows<Unit>(to.from(0, inside.end - begin), repeats, end - inside.end);
        done += end - begin;
        if (++row < conv.axes[1].windows) continue;
        row = 0;
        ++slice;
      }
    }
    zero_rows<Unit>(block.to.from(0, count), terms, 1);
  }
};

/// A task is some filters at some pixels of one image and group.
template <class Real>
struct UnfoldedConv {
  static constexpr const char* name = "conv";
  static constexpr index_t kDepth = 1152 / kSizeOf<Real>;
  static constexpr index_t kPixels = 128;
  /// Filters whose weights are fetched together, while those before them are multiplied.
  static constexpr index_t kBand = index_t{8} * kTileRows;

  ConvGeometry conv;
  const Real* x;
  const Real* w;
  Real* y;
  index_t threads;
  index_t depth = even_part(conv.depth(), kDepth);
  index_t packs = divide_up(conv.pixels(), tile_columns<Real>());
  index_t blocks = divide_up(packs * tile_columns<Real>(), kPixels);
  /// Each part of the filters unfolds the windows again, so there are only as many as even out the
  /// threads.
  index_t filter_parts =
      images() * blocks >= 6 * threads
          ? 1
          : lesser(threads / std::gcd(images() * blocks, threads), divide_up(conv.filters, kBand));

  index_t images() const { return conv.batch * conv.groups; }
  index_t tasks() const { return images() * blocks * filter_parts; }
  index_t room_elements() const { return depth * UnfoldBlock<Real>::pitch_for(kPixels); }

  static void run(const UnfoldedConv& job, index_t task, Real* room) {
    const ConvGeometry& conv = job.conv;
    const index_t part = task % job.filter_parts;
    const index_t block = task / job.filter_parts % job.blocks;
    const index_t image = task / job.filter_parts / job.blocks;
    const index_t width = tile_columns<Real>();
    const Bounds pixels{
        share_begin(job.packs, block, job.blocks) * width,
        lesser(share_begin(job.packs, block + 1, job.blocks) * width, conv.pixels())};
    const index_t tiles = divide_up(conv.filters, kTileRows);
    const index_t first = share_begin(tiles, part, job.filter_parts) * kTileRows;
    const index_t last =
        lesser(share_begin(tiles, part + 1, job.filter_parts) * kTileRows, conv.filters);
    const index_t count = pixels.end - pixels.begin;
    const Block<Real> unfolded{room, UnfoldBlock<Real>::pitch_for(count)};
    const auto weights = Factor<Real>::of(job.w + image % conv.groups * conv.filters * conv.depth(),
                                          {last, conv.depth(), conv.depth(), 1});
    const Block<Real> results{job.y + image * conv.filters * conv.pixels() + pixels.begin,
                              conv.pixels()};
    for (index_t k = 0; k < conv.depth(); k += job.depth) {
      const Bounds terms{k, lesser(k + job.depth, conv.depth())};
      UnfoldBlock<Real>{conv, job.x + image * conv.channels * conv.plane(), terms, pixels, unfolded}
          .write();
      for (index_t filter = first; filter < last; filter += kBand) {
        const Factor<Real> band = weights.part(filter, kBand, k, job.depth);
        const Factor<Real> next = filter + kBand < last
                                      ? weights.part(filter + kBand, kBand, k, job.depth)
                                      : weights.part(first, kBand, terms.end, job.depth);
        Lookahead ahead;
        if (next.layout.columns > 0) {
          ahead = next.lookahead(divide_up(band.layout.rows, kTileRows) * divide_up(count, width) *
                                 job.depth);
        }
        multiply_tiles<Real>({band.layout.rows, count, band.layout.columns, band.in_place(),
                              unfolded, results.from(filter, 0), 1, k > 0},
                             ahead);
      }
    }
  }
};

template <class Job, class Real>
void run_conv_tasks(const Job& job, const Call& call) {
  using Workers = CpuWorkers<Job, Real>;
  Workers::launch(job, job.tasks(), Workers::count_for(job.conv.work() / 8), job.room_elements(),
                  call);
}

template <class Real>
void run_conv(cpu /*device*/, const ConvGeometry& conv, const Real* x, const Real* w, Real* y,
              StreamRef stream, const Call& call) {
  if (conv.is_pointwise() && conv.groups == 1) {
    const MatrixLayout planes{conv.channels, conv.pixels(), conv.pixels(), 1};
    return run_products<Real>(
        {{Factor<Real>::of(w, {conv.filters, conv.channels, conv.channels, 1}),
          Factor<Real>::of(x, planes),
          {y, conv.pixels()}},
         conv.batch,
         {0, conv.channels * conv.pixels(), conv.filters * conv.pixels()}},
        stream, call);
  }
  if (conv.has_few_filters()) {
    if (DirectConv<Real> job{conv, x, w, y}; job.is_worthwhile()) {
      const Memory distances = Runtime<cpu>::scratch(conv.taps() * kSizeOf<index_t>, stream, call);
      job.list_distances(static_cast<index_t*>(distances.get()));
      return run_conv_tasks<DirectConv<Real>, Real>(job, call);
    }
  }
  run_conv_tasks<UnfoldedConv<Real>, Real>({conv, x, w, y, cpu_threads()}, call);
}

/// A task is some terms of one group's filters, summed over one part of all the pixels.
template <class Real>
struct WeightGradient {
  static constexpr const char* name = "conv gradient";
  static constexpr index_t kTerms = 96;
  static constexpr index_t kPixels = 1536 / kSizeOf<Real>;
  /// The parts do not follow the number of threads, so that the bits do not.
  static constexpr index_t kEnoughTasks = 32;

  ConvGeometry conv;
  const Real* x;
  const Real* dy;
  /// (parts, groups, filters, terms)
  Real* sums = nullptr;
  index_t strips = divide_up(conv.depth(), kTerms);
  index_t blocks = divide_up(conv.pixels(), kPixels);
  index_t parts = clamped<index_t>(kEnoughTasks / (conv.groups * strips), 1, conv.batch* blocks);

  index_t tasks() const { return parts * conv.groups * strips; }
  index_t room_elements() const { return kTerms * UnfoldBlock<Real>::pitch_for(kPixels); }

  static void run(const WeightGradient& job, index_t task, Real* room) {
    const ConvGeometry& conv = job.conv;
    const index_t k = task % job.strips * kTerms;
    const Bounds terms{k, lesser(k + kTerms, conv.depth())};
    const index_t group = task / job.strips % conv.groups;
    const index_t part = task / job.strips / conv.groups;
    const index_t first = share_begin(conv.batch * job.blocks, part, job.parts);
    const index_t last = share_begin(conv.batch * job.blocks, part + 1, job.parts);
    const Block<Real> sums{job.sums + task / job.strips * conv.filters * conv.depth() + k,
                           conv.depth()};
    const SerialProducts<Real> serial;
    for (index_t block = first; block < last; ++block) {
      const index_t image = block / job.blocks * conv.groups + group;
      const Bounds pixels{share_begin(conv.pixels(), block % job.blocks, job.blocks),
                          share_begin(conv.pixels(), block % job.blocks + 1, job.blocks)};
      const index_t count = pixels.end - pixels.begin;
      const index_t pitch = UnfoldBlock<Real>::pitch_for(count);
      UnfoldBlock<Real>{
          conv, job.x + image * conv.channels * conv.plane(), terms, pixels, {room, pitch}}
          .write();
      serial.multiply(
          {Factor<Real>::of(job.dy + image * conv.filters * conv.pixels() + pixels.begin,
                            {conv.filters, count, conv.pixels(), 1}),
           Factor<Real>::of(room, {count, terms.end - terms.begin, 1, pitch}), sums, 1,
           block > first});
    }
  }
};

template <class Real>
void run_weight_gradient(cpu /*device*/, const ConvGeometry& conv, const Real* x, const Real* dy,
                         Real* dw, StreamRef stream, const Call& call) {
  WeightGradient<Real> job{conv, x, dy, dw};
  if (job.parts == 1) return run_conv_tasks<WeightGradient<Real>, Real>(job, call);
  const Shape shape{job.parts, conv.groups * conv.filters * conv.depth()};
  const auto sums = scratch_tensor<cpu, Real>(shape, stream, call);
  job.sums = sums.data();
  run_conv_tasks<WeightGradient<Real>, Real>(job, call);
  Evaluator<cpu>::store(Tensor<cpu, 1, Real>(dw, Shape{shape[1]}, stream), sum(sums, 0), call);
}

}  // namespace gnomon::detail
