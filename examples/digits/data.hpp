// The UCI handwritten digits. README.md has their credit.
#pragma once

#include <cstdint>

#include <gnomon/gnomon.hpp>

inline constexpr gnomon::index_t kSide = 8;
inline constexpr gnomon::index_t kPixels = kSide * kSide;
inline constexpr gnomon::index_t kClasses = 10;
inline constexpr gnomon::index_t kImages = 1797;
/// The other 500 are for testing.
inline constexpr gnomon::index_t kTrainingImages = 1297;

/// Each image's pixels, from 0 to 16, and then its label.
inline constexpr std::uint8_t kDigits[kImages * (kPixels + 1)] = {
#include "digits_data.inc"
};

template <class xpu>
struct Digits {
  gnomon::TensorContainer<xpu, 2> images;
  gnomon::TensorContainer<xpu, 1, std::int32_t> labels;

  Digits() {
    using namespace gnomon;
    TensorContainer<xpu, 2, std::uint8_t> table;
    copy(table, Tensor<cpu, 2, const std::uint8_t>(kDigits, Shape{kImages, kPixels + 1}));
    images = table.slice(1, 0, kPixels) / 16.0;
    labels = table.transpose()[kPixels];
  }
};
