// gnomon's reductions, and the jobs that broadcast one back.
#include "gnomon_view.hpp"

namespace bench {

Run with_gnomon_rows(const Job& job) {
  using namespace gnomon;
  const auto x = view(job.x, job.rows, job.columns);
  const auto y = view(job.y, job.rows, job.columns);
  const auto row = [&](const float* data) { return view(data, job.columns); };
  const auto stack = [&](const float* data) {
    return view(data, job.planes, job.rows, job.columns);
  };

  switch (job.kind) {
    case Kind::sum_all:
      return [x, out = view(job.y)] { out = sum(x); };
    case Kind::row_sums:
      return [x, out = view(job.y, job.rows)] { out = sum(x, 1); };
    case Kind::column_sums:
      return [x, out = row(job.y)] { out = sum(x, 0); };
    case Kind::channel_sums:
      return [in = view(job.x, job.images, job.planes, job.rows, job.columns),
              out = view(job.y, job.planes)] { out = sum(in, {0, 2, 3}); };
    case Kind::argmax:
      return [x, out = view(job.indices, job.rows)] { out = argmax(x, 1); };
    case Kind::softmax:
      return [x, y] { y = softmax(x); };
    case Kind::softmax_grad:
      return [x, y, z = view(job.z, job.rows, job.columns)] { y = softmax_grad(x, z); };
    case Kind::middle_softmax:
      return [in = stack(job.x), out = stack(job.y)] { out = softmax(in, {.axis = 1}); };
    case Kind::middle_softmax_grad:
      return [in = stack(job.x), z = stack(job.z), out = stack(job.y)] {
        out = softmax_grad(in, z, {.axis = 1});
      };
    case Kind::masked_softmax:
      return [x, y, mask = row(job.mask)] { y = softmax(kScale * x + mask); };
    case Kind::layer_norm:
      return [x, y, gain = row(job.z), bias = row(job.bias)] {
        y = (x - mean(x, 1, keepdims)) * rsqrt(var(x, 1, keepdims) + kEpsilon) * gain + bias;
      };
    default:
      return {};
  }
}

}  // namespace bench
