#pragma once

#include <gnomon/expr/in_memory.hpp>
#include <gnomon/gpu/shared_memory.hpp>
#include <gnomon/nn/roi_pool/roi_pool.hpp>

namespace gnomon {
namespace detail {

/// Adds each `dy` at its argmax. Each plane of dx has one owner, which walks the regions in order,
/// so there are no atomics and the bits repeat.
template <class xpu, class Dy, class Argmax, class Roi>
struct RoiScatter {
  static constexpr const char* name = "roi_pool_grad";
  static constexpr index_t parallel_from = 8;
  static constexpr int max_threads = 128;
  using Sum = compute_t<Dy>;

  Tensor<xpu, 4, Sum> dx;
  Tensor<xpu, 4, const Dy> dy;
  Tensor<xpu, 4, const Argmax> argmax;
  Tensor<xpu, 2, const Roi> rois;
  FaultSlot faults;
  IndexSite batch_site;
  IndexSite argmax_site;

  GNOMON_DETAIL_INLINE index_t pixels() const { return dx.shape()[2] * dx.shape()[3]; }
  GNOMON_DETAIL_INLINE index_t bins() const { return dy.shape()[2] * dy.shape()[3]; }

  /// That of the planes of a GPU's block, or 0 if they need more than every card gives unasked.
  GNOMON_DETAIL_INLINE index_t shared_bytes() const {
    const index_t bytes = max_threads / kWarp * pixels() * kSizeOf<Sum>;
    return bytes <= kMostGpuTileBytes ? bytes : 0;
  }

  GNOMON_DETAIL_INLINE index_t image_of(index_t region) const {
    const compute_t<Roi> given = rois.data()[region * kRegionColumns];
    return image_of_region(given, region, dx.shape()[0], faults, batch_site);
  }

  /// The pixel that a bin's gradient goes to, or -1.
  GNOMON_DETAIL_INLINE index_t pixel_of(compute_t<Argmax> given, index_t bin) const {
    index_t pixel = 0;
    if (to_whole(given, pixel) && pixel >= -1 && pixel < pixels()) return pixel;
    record_fault(faults, argmax_site, given, bin, -1, pixels());
    return -1;
  }

  template <class T>
  static void prefetch_bins(const Tensor<xpu, 4, const T>& tensor, index_t first, index_t count) {
    const index_t begin = address_of(tensor.data()) + first * kSizeOf<T>;
    const index_t end = begin + lesser<index_t>(count * kSizeOf<T>, 1024);
    for (index_t line = begin & -64; line < end; line += 64) {
      keep_branches();
      prefetch_lines<1>(line);
    }
  }

  /// On the CPU, one channel of every image.
  static void Map(index_t channel, const RoiScatter& shared) {
    const RoiScatter job = shared;
    const index_t channels = job.dx.shape()[1];
    const auto plane_of = [&](index_t image) {
      return job.dx.data() + (image * channels + channel) * job.pixels();
    };
    for (index_t image = 0; image < job.dx.shape()[0]; ++image) {
      __builtin_memset(plane_of(image), 0, static_cast<std::size_t>(job.pixels()) * sizeof(Sum));
    }
    for (index_t region = 0; region < job.rois.shape()[0]; ++region) {
      const index_t first = (region * channels + channel) * job.bins();
      // The hardware cannot foresee the jump to another region.
      prefetch_bins(job.dy, first + 2 * channels * job.bins(), job.bins());
      prefetch_bins(job.argmax, first + 2 * channels * job.bins(), job.bins());
      const index_t image = job.image_of(region);
      if (image < 0) continue;
      Sum* const sums = plane_of(image);
      for (index_t bin = first, end = first + job.bins(); bin < end; ++bin) {
        const index_t pixel = job.pixel_of(job.argmax.data()[bin], bin);
        if (pixel >= 0) sums[pixel] += job.dy.data()[bin];
      }
    }
  }

#if defined(__CUDACC__)
  /// On the GPU, a warp for each plane. It adds in shared memory if the plane fits, since each
  /// addition waits for the one before.
  GNOMON_DETAIL_DEVICE static void Map(const RoiScatter& job) {
    const int lane = static_cast<int>(threadIdx.x) % kWarp;
    const index_t plane = (index_t{blockIdx.x} * max_threads + threadIdx.x) / kWarp;
    const index_t channels = job.dx.shape()[1];
    const index_t image = plane / channels;
    if (image >= job.dx.shape()[0]) return;
    Sum* const results = job.dx.data() + plane * job.pixels();
    Sum* const sums = job.shared_bytes() > 0
                          ? pointer_at<Sum>(staging_memory()) + threadIdx.x / kWarp * job.pixels()
                          : results;
    for (index_t pixel = lane; pixel < job.pixels(); pixel += kWarp) sums[pixel] = 0;
    for (index_t base = 0; base < job.rois.shape()[0]; base += kWarp) {
      const bool own = base + lane < job.rois.shape()[0] && job.image_of(base + lane) == image;
      const index_t first = (base * channels + plane - image * channels) * job.bins();
      job.add_regions(sums, first, __ballot_sync(kWholeWarp, own), lane);
    }
    if (sums == results) return;
    __syncwarp();
    for (index_t pixel = lane; pixel < job.pixels(); pixel += kWarp) results[pixel] = sums[pixel];
  }

  /// Bit i of `regions` stands for the i-th region after the one whose first bin is `first`. The
  /// lanes take 32 bins at a time, and load several such runs before they add any.
  GNOMON_DETAIL_DEVICE void add_regions(Sum* sums, index_t first, unsigned regions,
                                        int lane) const {
    constexpr int kRuns = 8;
    for (index_t start = 0; regions != 0;) {
      index_t numbers[kRuns];
      Argmax given[kRuns];
      Dy slopes[kRuns];
      GNOMON_DETAIL_UNROLL
      for (int run = 0; run < kRuns; ++run) {
        const index_t region = __ffs(static_cast<int>(regions)) - 1;
        const bool exists = regions != 0 && start + lane < bins();
        numbers[run] = exists ? first + region * dx.shape()[1] * bins() + start + lane : -1;
        given[run] = argmax.data()[exists ? numbers[run] : first];
        slopes[run] = dy.data()[exists ? numbers[run] : first];
        start = start + kWarp < bins() ? start + kWarp : 0;
        if (start == 0) regions &= regions - 1;
      }
      GNOMON_DETAIL_UNROLL
      for (int run = 0; run < kRuns; ++run) {
        add_bins(sums, numbers[run] >= 0 ? pixel_of(given[run], numbers[run]) : -1, slopes[run],
                 lane);
      }
    }
  }

  /// Bins can share a pixel. Lanes that do take turns, in lane order.
  GNOMON_DETAIL_DEVICE static void add_bins(Sum* sums, index_t pixel, Sum slope, int lane) {
    const int earlier = __popc(__match_any_sync(kWholeWarp, pixel) & ((1U << lane) - 1));
    for (int turn = 0; __any_sync(kWholeWarp, pixel >= 0 && earlier >= turn); ++turn) {
      __syncwarp();
      if (pixel >= 0 && earlier == turn) sums[pixel] += slope;
    }
  }
#endif
};

template <class xpu, class Dy, class Argmax, class Rois>
class RoiPoolGradient : public TensorProducer<xpu, 4, compute_t<ValueOf<Dy>>> {
 public:
  RoiPoolGradient(const Shape<4>& x_shape, Dy dy, Argmax argmax, Rois rois, const Call& call)
      : RoiPoolGradient::TensorProducer(x_shape),
        dy_(std::move(dy)),
        argmax_(std::move(argmax)),
        rois_(std::move(rois)),
        call_(call) {}

  bool accepts(const Producer::Target& target) const override {
    return this->is_plain_and_packed(target) && !this->overwrites(target, dy_, argmax_, rois_);
  }

  void produce(const Producer::Target& target, const Call& call) const override {
    const auto dy = packed(dy_, target.stream, call);
    const auto argmax = packed(argmax_, target.stream, call);
    const auto rois = packed(rois_, target.stream, call);
    using Scatter = RoiScatter<xpu, PackedElement<Dy>, PackedElement<Argmax>, PackedElement<Rois>>;
    const Scatter job{this->view_of(target),
                      dy.view(),
                      argmax.view(),
                      rois.view(),
                      Runtime<xpu>::fault_slot(target.stream, call),
                      index_site(call_, "batch index", rois_.extents),
                      index_site(call_, "argmax", argmax_.extents)};
    expect_bytes(bytes_of_tensors(job.dx, job.dy, job.argmax, job.rois));
    const index_t planes = this->shape[0] * this->shape[1];
    if (planes == 0) return;
    StreamRef streams[] = {dy.stream(), argmax.stream(), rois.stream()};
    ordered_with<xpu>({streams, 3}, target.stream, call, [&] {
      if constexpr (std::is_same_v<xpu, cpu>) {
        Kernel<Scatter, xpu>::Launch({target.stream, call.caller}, this->shape[1], job);
      } else {
        const LaunchConfig config{divide_up(planes * 32, Scatter::max_threads),
                                  Scatter::max_threads,
                                  static_cast<std::size_t>(job.shared_bytes())};
        Kernel<Scatter, xpu>::Launch({target.stream, call.caller}, config, job);
      }
    });
  }

 private:
  template <class E>
  static auto packed(const E& source, StreamRef stream, const Call& call) {
    return InMemory<xpu, E::rank, PackedElement<E>>(
        source, stream, call, [](const auto& view) { return view.is_contiguous(); });
  }

  Dy dy_;
  Argmax argmax_;
  Rois rois_;
  Call call_;
};

/// The argmax of `roi_pool_with_argmax` as a formula.
template <class E, class Rois>
auto roi_argmax(const E& x, const Rois& rois, const RoiPoolOptions& options, const Call& call) {
  using xpu = DeviceOf<E>;
  const auto both = roi_pool_with_argmax(x, rois, options, call.caller);
  return materialised<xpu, index_t, index_t>(
      both.expr, both.expr.extents, Writes::any_layout,
      [both](const auto& /*input*/, const Tensor<xpu, 4, index_t>& argmax, const Call& now) {
        using T = ValueOf<E>;
        const StreamRef stream = TensorAccess::stream(argmax);
        const Memory maxima = Runtime<xpu>::scratch(argmax.size() * kSizeOf<T>, stream, now);
        gnomon::tie(Tensor<xpu, 4, T>(static_cast<T*>(maxima.get()), argmax.shape(), stream),
                    argmax) = {both, now.caller};
      });
}

}  // namespace detail

/// Adds each `dy` at its `argmax`, as `roi_pool_with_argmax` gave it. The result has shape
/// `x_shape`.
template <Expression Dy, Expression Argmax, Expression Rois>
[[nodiscard]] auto roi_pool_grad(Dy&& dy, Argmax&& argmax, Rois&& rois, Shape<4> x_shape,
                                 RoiPoolOptions options = {},
                                 SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<Rois> == 2, "gnomon: wrong rank: rois must be (R, 5)");
  const detail::Call call{"roi_pool_grad", caller};
  using T = detail::AsFloating<detail::ValueOf<Dy>>;
  auto slopes = detail::checked_expr(detail::in_lanes<detail::Lane<T>>(std::forward<Dy>(dy)), call);
  auto pixels = detail::checked_expr(std::forward<Argmax>(argmax), call);
  auto regions = detail::checked_expr(std::forward<Rois>(rois), call);
  detail::check_extents(x_shape, call);
  detail::check_regions(x_shape, regions.extents, options.height, options.width,
                        options.spatial_scale, call);
  const Shape pooled{regions.extents[0], x_shape[1], options.height, options.width};
  detail::check_same_shape("dy", slopes.extents, "the pooled result", pooled, call);
  detail::check_same_shape("argmax", pixels.extents, "the pooled result", pooled, call);

  using Device = detail::CommonDevice<Dy, Argmax, Rois>;
  using xpu = detail::DeviceOrCpu<Device>;
  using Gradient =
      detail::RoiPoolGradient<xpu, decltype(slopes), decltype(pixels), decltype(regions)>;
  const detail::StreamRef stream = slopes.template first_stream<xpu>();
  return detail::produced<Device, T>(
      std::make_shared<Gradient>(x_shape, std::move(slopes), std::move(pixels), std::move(regions),
                                 call),
      stream);
}

template <Expression E, Expression Rois>
  requires detail::HasVariables<E>
[[nodiscard]] auto roi_pool(E&& x, Rois&& rois, RoiPoolOptions options = {},
                            SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"roi_pool", caller},
      [=](const auto& input, const auto& given) { return roi_pool(input, given, options, caller); },
      [=](const auto& dy, auto /*y*/, const Expression auto& input, const Expression auto& given) {
        return roi_pool_grad(dy, detail::roi_argmax(input, given, options, {"roi_pool", caller}),
                             given, input.shape(), options, caller);
      })(std::forward<E>(x), std::forward<Rois>(rois));
}

}  // namespace gnomon
