// Where pads and regions lie, for the peers that have no such operators.
#pragma once

#include <array>
#include <cmath>

#include "job.hpp"

namespace bench {

/// Position `at` of a padded axis shows position `from` of the unpadded one.
struct Echo {
  Index at;
  Index from;
};

/// The border of an axis. Only `at` has a meaning for a constant border.
inline std::array<Echo, 2 * kPad> echoes(Border border, Index extent) {
  std::array<Echo, 2 * kPad> result{};
  for (Index i = 0; i < kPad; ++i) {
    const Index distance = kPad - i;
    const Index from = border == Border::wrap      ? extent - distance
                       : border == Border::reflect ? distance
                                                   : 0;
    result[i] = {i, from};
    result[kPad + i] = {extent + 2 * kPad - 1 - i, extent - 1 - from};
  }
  return result;
}

struct Span {
  Index begin;
  Index end;
};

struct Region {
  Index image;
  std::array<Span, kBins> rows;
  std::array<Span, kBins> columns;
};

/// The benchmark's regions lie inside their images, so no bin is cut or empty.
inline Region region_of(const Job& job, Index number) {
  const auto bins = [](float low, float high) {
    const Index first = std::lround(low * kRegionScale);
    const Index side = std::lround(high * kRegionScale) - first + 1;
    std::array<Span, kBins> result{};
    for (Index i = 0; i < kBins; ++i) {
      result[i] = {first + i * side / kBins, first + ((i + 1) * side + kBins - 1) / kBins};
    }
    return result;
  };
  const float* box = job.regions + number * 5;
  return {static_cast<Index>(box[0]), bins(box[2], box[4]), bins(box[1], box[3])};
}

}  // namespace bench
