#pragma once

#include <gnomon/expr/in_memory.hpp>
#include <gnomon/nn/roi_align/cpu.hpp>
#include <gnomon/nn/roi_align/gpu.hpp>

namespace gnomon {

struct RoiAlignOptions {
  index_t height = 0;
  index_t width = 0;
  double spatial_scale = 1;
  /// Samples along each side of a bin. Unless above 0, there is about one for each pixel.
  index_t sampling_ratio = 0;
  /// Puts a pixel's centre at a half coordinate, and lets a box be smaller than a pixel.
  bool aligned = false;
};

namespace detail {

/// Memory for the `RegionTaps` of one launch.
template <class xpu, class Real>
class TapMemory {
 public:
  TapMemory(index_t regions, const Shape<4>& x, const RoiAlignOptions& options, bool by_pixel,
            StreamRef stream, const Call& call)
      : taps_{regions, nullptr, table_of(x[2], options.height, options.sampling_ratio, by_pixel),
              table_of(x[3], options.width, options.sampling_ratio, by_pixel)} {
    TapTable<Real>& rows = taps_.rows;
    TapTable<Real>& columns = taps_.columns;
    const index_t taps = rows.taps_pitch + columns.taps_pitch;
    const index_t starts = rows.starts_pitch + columns.starts_pitch;
    check_extents(Shape{regions, taps + starts}, call);
    memory_ = Runtime<xpu>::scratch(
        regions * (taps * kSizeOf<Tap<Real>> + starts * kSizeOf<index_t> + kSizeOf<RegionReach>),
        stream, call);
    rows.first.taps = static_cast<Tap<Real>*>(memory_.get());
    columns.first.taps = rows.first.taps + regions * rows.taps_pitch;
    rows.first.starts = pointer_at<index_t>(address_of(rows.first.taps + regions * taps));
    columns.first.starts = rows.first.starts + regions * rows.starts_pitch;
    taps_.reaches = pointer_at<RegionReach>(address_of(rows.first.starts + regions * starts));
  }

  const RegionTaps<Real>& taps() const { return taps_; }

 private:
  /// A bin shares at most two pixels with those before it, and a sample reads at most two.
  static TapTable<Real> table_of(index_t extent, index_t bins, index_t ratio, bool by_pixel) {
    const index_t most = extent + 2 * bins;
    return {extent, bins, (by_pixel ? extent : bins) + 1,
            ratio > 0 ? lesser(most, 2 * ratio * bins) : most};
  }

  RegionTaps<Real> taps_;
  Memory memory_;
};

/// Makes y from a `Source` that is x, or dx from one that is dy.
template <bool kGradient, class xpu, class Real, class Source, class Rois>
class RoiAligner : public TensorProducer<xpu, 4, Real> {
 public:
  RoiAligner(const Shape<4>& result, Source source, Rois rois, const RoiAlignOptions& options,
             const Call& call)
      : RoiAligner::TensorProducer(result),
        source_(std::move(source)),
        rois_(std::move(rois)),
        options_(options),
        call_(call) {}

  bool accepts(const Producer::Target& target) const override {
    return this->is_plain_and_packed(target) && !this->overwrites(target, source_, rois_);
  }

  void produce(const Producer::Target& target, const Call& call) const override {
    if (this->shape.size() == 0) return;
    using Roi = compute_t<ValueOf<Rois>>;
    // A CPU thread owns whole planes of dx, so it can scatter.
    constexpr bool kByPixel = kGradient && std::is_same_v<xpu, gpu>;
    const StreamRef stream = target.stream;
    const Shape<4> map = kGradient ? this->shape : source_.extents;
    const index_t regions = rois_.extents[0];
    const InMemory<xpu, 4, Real> source(
        source_, stream, call, [](const auto& view) { return !kGradient || view.is_contiguous(); });
    const InMemory<xpu, 2, Roi> rois(rois_, stream, call,
                                     [](const auto& /*view*/) { return true; });
    const TapMemory<xpu, Real> memory(regions, map, options_, kByPixel, stream, call);
    using Listing = RoiTapListing<Real, Tensor<xpu, 2, const Roi>>;
    const Listing listing{rois.view(),
                          memory.taps(),
                          map[0],
                          static_cast<Real>(options_.spatial_scale),
                          options_.sampling_ratio,
                          options_.aligned,
                          kByPixel,
                          Runtime<xpu>::fault_slot(stream, call),
                          index_site(call_, "batch index", rois_.extents),
                          coordinate_site(call_, rois_.extents)};
    const RoiAlignment<Real> alignment{
        memory.taps(),
        source.view().data(),
        static_cast<Real*>(target.data),
        map[0],
        map[1],
        kGradient ? row_major_strides(map) : TensorAccess::strides(source.view())};
    StreamRef streams[] = {source.stream(), rois.stream()};
    ordered_with<xpu>({streams, 2}, stream, call, [&] {
      Kernel<Listing, xpu>::Launch({stream, call.caller}, 2 * regions, listing);
      expect_bytes(this->bytes + bytes_of_tensors(source.view()));
      run_roi_align<kGradient>(xpu{}, alignment, stream, call);
    });
  }

 private:
  Source source_;
  Rois rois_;
  RoiAlignOptions options_;
  Call call_;
};

/// Returns the shape of the forward result.
inline Shape<4> checked_alignment(const Shape<4>& x, const Shape<2>& rois,
                                  const RoiAlignOptions& options, const Call& call) {
  check_extents(x, call);
  check_regions(x, rois, options.height, options.width, options.spatial_scale, call);
  // Keeps the numbers of the samples exact in `double`.
  if (options.sampling_ratio > index_t{1} << 20) {
    call.fail("sampling_ratio is ", options.sampling_ratio, ", but must be at most 2^20");
  }
  const Shape pooled{rois[0], x[1], options.height, options.width};
  check_extents(pooled, call);
  return pooled;
}

template <bool kGradient, class Source, class Rois>
auto aligned_result(const Shape<4>& shape, const Source& source, const Rois& rois,
                    const RoiAlignOptions& options, const Call& call) {
  using Device = CommonDevice<Source, Rois>;
  using xpu = DeviceOrCpu<Device>;
  using T = AsFloating<ValueOf<Source>>;
  using Aligner = RoiAligner<kGradient, xpu, compute_t<T>, Source, Rois>;
  return produced<Device, T>(std::make_shared<Aligner>(shape, source, rois, options, call),
                             source.template first_stream<xpu>());
}

}  // namespace detail

/// The mean of bilinear samples in each bin of each region. x is (N, C, H, W); rois is (R, 5), with
/// rows `[batch x1 y1 x2 y2]`; the result is (R, C, height, width). A negative batch marks a
/// padding row.
template <Expression E, Expression Rois>
[[nodiscard]] auto roi_align(E&& x, Rois&& rois, RoiAlignOptions options = {},
                             SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<E> == 4 && detail::kRankOf<Rois> == 2,
                "gnomon: wrong rank: roi_align needs x of (N, C, H, W) and rois of (R, 5)");
  const detail::Call call{"roi_align", caller};
  const auto maps = detail::checked_expr(std::forward<E>(x), call);
  const auto regions = detail::checked_expr(std::forward<Rois>(rois), call);
  const Shape pooled = detail::checked_alignment(maps.extents, regions.extents, options, call);
  return detail::aligned_result<false>(pooled, maps, regions, options, call);
}

/// Spreads each `dy` over the pixels that its bin sampled. The result has shape `x_shape`.
template <Expression Dy, Expression Rois>
[[nodiscard]] auto roi_align_grad(Dy&& dy, Rois&& rois, Shape<4> x_shape,
                                  RoiAlignOptions options = {},
                                  SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<Rois> == 2, "gnomon: wrong rank: rois must be (R, 5)");
  const detail::Call call{"roi_align_grad", caller};
  const auto slopes = detail::checked_expr(std::forward<Dy>(dy), call);
  const auto regions = detail::checked_expr(std::forward<Rois>(rois), call);
  const Shape pooled = detail::checked_alignment(x_shape, regions.extents, options, call);
  detail::check_same_shape("dy", slopes.extents, "the pooled result", pooled, call);
  return detail::aligned_result<true>(x_shape, slopes, regions, options, call);
}

template <Expression E, Expression Rois>
  requires detail::HasVariables<E>
[[nodiscard]] auto roi_align(E&& x, Rois&& rois, RoiAlignOptions options = {},
                             SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"roi_align", caller},
      [=](const auto& input, const auto& given) {
        return roi_align(input, given, options, caller);
      },
      [=](const auto& dy, auto /*y*/, auto input, const Expression auto& given) {
        return roi_align_grad(dy, given, input.shape(), options, caller);
      })(std::forward<E>(x), std::forward<Rois>(rois));
}

}  // namespace gnomon
