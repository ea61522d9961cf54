#pragma once

#include <gnomon/core/libm.hpp>
#include <gnomon/runtime/index_check.hpp>

// What operators on regions of interest share. A region is a row `[batch x1 y1 x2 y2]`.
namespace gnomon::detail {

inline constexpr index_t kRegionColumns = 5;

inline void check_regions(const Shape<4>& x, const Shape<2>& rois, index_t height, index_t width,
                          double scale, const Call& call) {
  if (rois[1] != kRegionColumns) call.fail("rois ", rois, " must have rows of [batch x1 y1 x2 y2]");
  if (x[2] <= 0 || x[3] <= 0) call.fail("the images of ", x, " must have rows and columns");
  // Keeps the products that place the bins inside 64 bits.
  constexpr index_t kMostBins = index_t{1} << 31;
  if (lesser(height, width) <= 0 || greater(height, width) > kMostBins) {
    call.fail("height ", height, " and width ", width, " must be from 1 to 2^31");
  }
  if (!is_finite(scale) || scale <= 0) {
    call.fail("spatial_scale is ", scale, ", but must be finite and above 0");
  }
}

/// The image of a region, or a negative number if it is a padding row or its batch index is bad.
template <class T>
GNOMON_DETAIL_INLINE index_t image_of_region(T given, index_t region, index_t images,
                                             const FaultSlot& faults, const IndexSite& site) {
  index_t image = 0;
  if (to_whole(given, image) && image < images) return image;
  record_fault(faults, site, given, region * kRegionColumns, 0, images);
  return -1;
}

inline constexpr index_t kCoordinateLimit = index_t{1} << 24;

inline IndexSite coordinate_site(const Call& call, const Shape<2>& rois) {
  IndexSite site = index_site(call, "scaled coordinate", rois);
  site.rule = "a number";
  return site;
}

/// Checks one of a region's four scaled coordinates.
template <class Real>
GNOMON_DETAIL_INLINE bool is_usable_coordinate(Real scaled, index_t region, int corner,
                                               const FaultSlot& faults, const IndexSite& site) {
  if (libm::is_within(scaled, static_cast<Real>(kCoordinateLimit))) return true;
  record_fault(faults, site, scaled, region * kRegionColumns + corner + 1, -kCoordinateLimit,
               kCoordinateLimit + 1);
  return false;
}

}  // namespace gnomon::detail
