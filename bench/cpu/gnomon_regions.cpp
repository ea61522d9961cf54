// gnomon's pads and ROI pooling.
#include "gnomon_view.hpp"

namespace bench {

Run with_gnomon_regions(const Job& job) {
  using namespace gnomon;
  constexpr PadMode kModes[] = {PadMode::constant, PadMode::edge, PadMode::reflect, PadMode::wrap};
  const PadOptions padding{.mode = kModes[static_cast<int>(job.border)]};
  const RoiPoolOptions pooling{.height = kBins, .width = kBins, .spatial_scale = kRegionScale};
  const auto rois = view(job.regions, kRegions, Index{5});
  const auto plain = [&](const float* data) {
    return view(data, job.planes, job.rows, job.columns);
  };
  const auto padded = [&](const float* data) {
    return view(data, job.planes, job.padded_rows(), job.padded_columns());
  };
  const auto images = [&](const float* data) {
    return view(data, job.images, job.planes, job.rows, job.columns);
  };
  const auto pooled = [&](const auto* data) {
    return view(data, kRegions, job.planes, kBins, kBins);
  };

  switch (job.kind) {
    case Kind::pad:
      return [=, x = plain(job.x), y = padded(job.y)] {
        y = pad(x, {{kPad, kPad}, {kPad, kPad}}, padding);
      };
    case Kind::pad_grad:
      return [=, dy = padded(job.x), dx = plain(job.y)] {
        dx = pad_grad(dy, {{kPad, kPad}, {kPad, kPad}}, padding);
      };
    case Kind::roi_pool:
      return [=, x = images(job.x), y = pooled(job.y), pixels = pooled(job.indices)] {
        tie(y, pixels) = roi_pool_with_argmax(x, rois, pooling);
      };
    case Kind::roi_pool_grad:
      return [=, dy = pooled(job.x), pixels = pooled(job.indices), dx = images(job.y)] {
        dx = roi_pool_grad(dy, pixels, rois, dx.shape(), pooling);
      };
    default:
      return {};
  }
}

}  // namespace bench
