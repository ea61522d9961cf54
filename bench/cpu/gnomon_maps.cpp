// gnomon's element-wise and index-mapping jobs.
#include <tuple>

#include "gnomon_view.hpp"

namespace bench {

Run with_gnomon_maps(const Job& job) {
  using namespace gnomon;
  const auto x = view(job.x, job.rows, job.columns);
  const auto y = view(job.y, job.rows, job.columns);
  const auto flat = [&](const float* data) { return view(data, job.size()); };
  const auto steps = [&](const float* data) {
    return view(data, job.planes, job.rows, job.columns);
  };

  switch (job.kind) {
    case Kind::axpy:
      return [in = flat(job.x), z = flat(job.z), out = flat(job.y)] { out = kAlpha * in + z; };
    case Kind::bias_gelu:
      return [x, y, bias = view(job.z, job.columns)] { y = gelu(x + bias); };
    case Kind::adam:
      return [g = flat(job.x), w = flat(job.y), m = flat(job.moment), v = flat(job.variance)] {
        const auto next_m = kBeta1 * m + (1 - kBeta1) * g;
        const auto next_v = kBeta2 * v + (1 - kBeta2) * square(g);
        tie(w, m, v) = std::tuple(w - kRate * next_m / (sqrt(next_v) + kEpsilon), next_m, next_v);
      };
    case Kind::transpose:
      return [x, out = view(job.y, job.columns, job.rows)] { out = transpose(x); };
    case Kind::sequence_mask:
      return [in = steps(job.x), out = steps(job.y), lengths = view(job.labels, job.rows)] {
        out = sequence_mask(in, lengths);
      };
    case Kind::svm_grad:
      return [x, y, labels = view(job.labels, job.rows)] { y = svm_output_grad(x, labels); };
    default:
      return {};
  }
}

}  // namespace bench
