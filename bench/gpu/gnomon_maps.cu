// gnomon's element-wise and index-mapping jobs.
#include <tuple>

#include <gnomon/random.hpp>

#include "gnomon_views.hpp"

namespace bench {
namespace {

using namespace gnomon;

template <class T>
Run adam(const Job& job, Operands<T> on) {
  const int n = job.size();
  const auto g = view(on.x, n);
  const auto state = view(on.y, 3, n);
  return [g, w = state[0], m = state[1], v = state[2]] {
    const auto new_m = kAdamBeta1 * m + (1 - kAdamBeta1) * g;
    const auto new_v = kAdamBeta2 * v + (1 - kAdamBeta2) * square(g);
    tie(w, m, v) = std::tuple(w - kAdamRate * new_m / (sqrt(new_v) + kAdamEpsilon), new_m, new_v);
  };
}

template <class T>
Run padding(const Job& job, Operands<T> on) {
  constexpr PadMode kModes[] = {PadMode::constant, PadMode::edge, PadMode::reflect, PadMode::wrap};
  const PadOptions options{.mode = kModes[static_cast<int>(job.border)]};
  const auto plain = [&](const T* data) { return view(data, job.outer, job.length, job.inner); };
  const auto padded = [&](const T* data) {
    return view(data, job.outer, job.length + 2 * kPadWidth, job.inner + 2 * kPadWidth);
  };
  if (job.kind == Kind::pad) {
    return [options, x = plain(on.x), y = padded(on.y)] {
      y = pad(x, {{kPadWidth, kPadWidth}, {kPadWidth, kPadWidth}}, options);
    };
  }
  return [options, dy = padded(on.x), dx = plain(on.y)] {
    dx = pad_grad(dy, {{kPadWidth, kPadWidth}, {kPadWidth, kPadWidth}}, options);
  };
}

template <class T>
Run roi_pooling(const Job& job, Operands<T> on) {
  const int channels = job.outer / kImages;
  const auto images = [&](const T* data) {
    return view(data, kImages, channels, job.length, job.inner);
  };
  const auto pooled = [&](auto* data) { return view(data, kRegions, channels, kBins, kBins); };
  const auto rois = view(on.rois, kRegions, 5);
  const auto where = pooled(on.argmax);
  const RoiPoolOptions options{.height = kBins, .width = kBins, .spatial_scale = 1.0 / kRoiStride};
  Run forward = [=, x = images(on.x), y = pooled(on.y)] {
    tie(y, where) = roi_pool_with_argmax(x, rois, options);
  };
  if (job.kind == Kind::roi_pool) return forward;
  forward();  // The gradient needs a real argmax.
  return [=, dy = pooled(on.z), dx = images(on.y)] {
    dx = roi_pool_grad(dy, where, rois, dx.shape(), options);
  };
}

}  // namespace

template <class T>
Run gnomon_map(const Job& job, Operands<T> on) {
  const auto x = view(on.x, job.outer, job.length);
  const auto y = view(on.y, job.outer, job.length);
  const auto images = view(on.x, 1, job.outer, job.length, job.inner);
  const auto bias = view(on.z, job.length);
  const auto labels = view(on.labels, job.outer);
  switch (job.kind) {
    case Kind::axpy:
      return [=] { y += kAxpyFactor * x; };
    case Kind::bias_gelu:
      return [=] { y = gelu(x + bias); };
    case Kind::bias_relu:
      return [=] { y = relu(x + bias); };
    case Kind::adam:
      return adam(job, on);
    case Kind::pad:
    case Kind::pad_grad:
      return padding(job, on);
    case Kind::transpose:
      return [x, turned = view(on.y, job.length, job.outer)] { turned = transpose(x); };
    case Kind::sequence_mask:
      return [labels, steps = view(on.x, job.outer, job.length, job.inner),
              masked = view(on.y, job.outer, job.length, job.inner)] {
        masked = sequence_mask(steps, labels, {.time_axis = 1});
      };
    case Kind::svm_grad:
      return [=] { y = svm_output_grad(x, labels); };
    case Kind::roi_pool:
    case Kind::roi_pool_grad:
      return roi_pooling(job, on);
    case Kind::max_pool:
      return [images, pooled = view(on.y, 1, job.outer, job.length / 2, job.inner / 2)] {
        pooled = pool(images, {2, 2});
      };
    case Kind::im2col:
      return [images, columns = view(on.y, 1, 9 * job.outer, job.length * job.inner)] {
        columns = im2col(images, {3, 3}, {.pad = 1});
      };
    case Kind::take:
      return [=] { y = take(x, labels); };
    case Kind::uniform:
      return [y, random = std::make_shared<Random>(1)] { y = uniform(*random, y.shape()); };
    case Kind::normal:
      return [y, random = std::make_shared<Random>(1)] { y = normal(*random, y.shape()); };
    default:
      return {};
  }
}

template Run gnomon_map(const Job&, Operands<float>);
template Run gnomon_map(const Job&, Operands<__half>);

}  // namespace bench
