#pragma once

#include <gnomon/expr/kernel_result.hpp>
#include <gnomon/layers/conv/geometry.hpp>
#include <gnomon/linalg/dot/dot.hpp>

// Windows are unfolded a section at a time for cuBLAS. With few filters, a thread sums one result.
#if defined(__CUDACC__)
namespace gnomon::detail {

/// Calls `visit(offset)` for each tap of a window, in order: its place in a channel, or -1 in the
/// pad.
template <class Visit>
GNOMON_DETAIL_DEVICE void for_each_tap(const ConvGeometry& conv, index_t pixel,
                                       const Visit& visit) {
  index_t starts[3];
  GNOMON_DETAIL_UNROLL
  for (int k = 2; k >= 0; --k) {
    const WindowAxis& axis = conv.axes[k];
    const index_t rest = k > 0 ? quick_quotient(pixel, axis.windows) : 0;
    starts[k] = (pixel - rest * axis.windows) * axis.stride - axis.pad;
    pixel = rest;
  }
  const auto place = [&](int k, int tap, index_t outer) GNOMON_DETAIL_LAMBDA -> index_t {
    const index_t at = starts[k] + tap * conv.axes[k].dilation;
    return outer < 0 || at < 0 || at >= conv.axes[k].extent ? -1 : outer * conv.axes[k].extent + at;
  };
  GNOMON_DETAIL_NO_UNROLL
  for (int front = 0; front < conv.axes[0].kernel; ++front) {
    GNOMON_DETAIL_NO_UNROLL
    for (int top = 0; top < conv.axes[1].kernel; ++top) {
      const index_t row = place(1, top, place(0, front, 0));
      for (int left = 0; left < conv.axes[2].kernel; ++left) visit(place(2, left, row));
    }
  }
}

struct GpuDirectConv {
  static constexpr const char* name = "conv";

  template <class T>
  GNOMON_DETAIL_DEVICE static void Map(index_t index, const ConvGeometry& conv, const T* x,
                                       const T* w, T* y) {
    using Real = compute_t<T>;
    const index_t plane = quick_quotient(index, conv.pixels());
    const index_t image = quick_quotient(plane, conv.filters);
    const index_t filters = conv.groups * conv.filters;
    const T* weights = w + (plane - quick_quotient(plane, filters) * filters) * conv.depth();
    const T* const channels = x + image * conv.channels * conv.plane();
    Real sum = 0;
    for_each_tap(conv, index - plane * conv.pixels(), [&](index_t offset) GNOMON_DETAIL_LAMBDA {
      GNOMON_DETAIL_NO_UNROLL
      for (index_t channel = 0; channel < conv.channels; ++channel) {
        const Real value =
            offset < 0 ? 0 : static_cast<Real>(channels[channel * conv.plane() + offset]);
        sum += value * static_cast<Real>(weights[channel * conv.taps()]);
      }
      ++weights;
    });
    y[index] = static_cast<T>(sum);
  }
};

/// Some whole images, or some pixels of one.
struct ConvSection {
  index_t first_image;
  index_t images;
  index_t first_pixel;
  index_t pixels;

  /// Its part of y or dy, as (groups, filters, images, pixels).
  template <class T>
  Tensor<gpu, 4, T> of_results(const ConvGeometry& conv, T* y, StreamRef stream) const {
    const index_t of_group = conv.filters * conv.pixels();
    return {y + first_image * conv.groups * of_group + first_pixel,
            Shape{conv.groups, conv.filters, images, pixels},
            Shape{of_group, conv.pixels(), conv.groups * of_group, 1}, stream};
  }
};

/// Writes (groups, terms, images and pixels).
struct GpuUnfold {
  static constexpr const char* name = "conv";

  template <class T>
  GNOMON_DETAIL_DEVICE static void Map(index_t index, const ConvGeometry& conv,
                                       const ConvSection& section, const T* x, T* unfolded) {
    const index_t columns = section.images * section.pixels;
    const index_t channel = quick_quotient(index, columns);
    const index_t column = index - channel * columns;
    const index_t image = quick_quotient(column, section.pixels);
    const T* const from =
        x + ((section.first_image + image) * conv.groups * conv.channels + channel) * conv.plane();
    T* to = unfolded + channel * conv.taps() * columns + column;
    for_each_tap(conv, section.first_pixel + column - image * section.pixels,
                 [&](index_t offset) GNOMON_DETAIL_LAMBDA {
                   *to = offset < 0 ? T{} : from[offset];
                   to += columns;
                 });
  }
};

/// Calls `use(section, unfolded, results)`. The last is room for (groups, filters, images, pixels).
template <class T, class Use>
void for_each_unfolded(const ConvGeometry& conv, const T* x, StreamRef stream, const Call& call,
                       const Use& use) {
  const index_t of_pixel = conv.groups * (conv.depth() + conv.filters) * kSizeOf<T>;
  const index_t fitting = greater<index_t>(thresholds.section_bytes / of_pixel, 1);
  const index_t pixels = lesser(fitting, conv.pixels());
  const index_t images = lesser(fitting / pixels, conv.batch);
  const auto unfolded =
      scratch_tensor<gpu, T>(Shape{conv.groups * conv.depth() * images * pixels}, stream, call);
  const auto results =
      scratch_tensor<gpu, T>(Shape{conv.groups * conv.filters * images * pixels}, stream, call);
  for (index_t image = 0; image < conv.batch; image += images) {
    for (index_t pixel = 0; pixel < conv.pixels(); pixel += pixels) {
      const ConvSection section{image, lesser(images, conv.batch - image), pixel,
                                lesser(pixels, conv.pixels() - pixel)};
      const index_t columns = section.images * section.pixels;
      Kernel<GpuUnfold, gpu>::Launch({stream, call.caller}, conv.groups * conv.channels * columns,
                                     conv, section, x, unfolded.data());
      use(section,
          Tensor<gpu, 3, T>(unfolded.data(), Shape{conv.groups, conv.depth(), columns}, stream),
          Tensor<gpu, 4, T>(results.data(),
                            Shape{conv.groups, conv.filters, section.images, section.pixels},
                            stream));
    }
  }
}

template <class T>
void run_conv(gpu /*device*/, const ConvGeometry& conv, const T* x, const T* w, T* y,
              StreamRef stream, const Call& call) {
  if (conv.has_few_filters()) {
    return Kernel<GpuDirectConv, gpu>::Launch(
        {stream, call.caller}, conv.batch * conv.groups * conv.filters * conv.pixels(), conv, x, w,
        y);
  }
  const Tensor<gpu, 3, const T> weights(w, Shape{conv.groups, conv.filters, conv.depth()}, stream);
  for_each_unfolded(conv, x, stream, call,
                    [&](const ConvSection& section, const auto& unfolded, const auto& results) {
                      const Tensor<gpu, 4, T> target = section.of_results(conv, y, stream);
                      const Shape matrices{conv.groups, conv.filters, unfolded.size(2)};
                      // One image's results are matrices where they belong.
                      Evaluator<gpu>::store(
                          (section.images == 1 ? target : results).reshape(matrices),
                          dot(weights, unfolded, {}, call.caller), call);
                      if (section.images > 1) Evaluator<gpu>::store(target, as_expr(results), call);
                    });
}

template <class T>
void run_weight_gradient(gpu /*device*/, const ConvGeometry& conv, const T* x, const T* dy, T* dw,
                         StreamRef stream, const Call& call) {
  const Tensor<gpu, 3, T> sums(dw, Shape{conv.groups, conv.filters, conv.depth()}, stream);
  store_zeros(sums, call);
  for_each_unfolded(
      conv, x, stream, call,
      [&](const ConvSection& section, const auto& unfolded, const auto& slopes) {
        Evaluator<gpu>::store(slopes, as_expr(section.of_results(conv, dy, stream)), call);
        const Shape matrices{conv.groups, conv.filters, unfolded.size(2)};
        Evaluator<gpu>::store<true>(
            sums, dot(slopes.reshape(matrices), unfolded.transpose({0, 2, 1}), {}, call.caller),
            call);
      });
}

}  // namespace gnomon::detail
#endif
