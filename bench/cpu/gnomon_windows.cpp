// gnomon's pooling, im2col, take and random fills.
#include <memory>

#include <gnomon/random.hpp>

#include "gnomon_view.hpp"

namespace bench {

Run with_gnomon_windows(const Job& job) {
  using namespace gnomon;
  const Window window = job.window;
  const auto images = view(job.x, Index{1}, job.planes, job.rows, job.columns);
  const Index high = window.count(job.rows);
  const Index wide = window.count(job.columns);
  const auto flat = view(job.y, job.columns);
  const auto random = std::make_shared<Random>(1);
  switch (job.kind) {
    case Kind::max_pool:
    case Kind::average_pool:
      return [=, type = job.kind == Kind::max_pool ? PoolType::max : PoolType::avg,
              y = view(job.y, Index{1}, job.planes, high, wide)] {
        y = pool(images, {window.kernel, window.kernel}, {type, window.stride, window.pad});
      };
    case Kind::im2col:
      return
          [=, y = view(job.y, Index{1}, job.planes * window.kernel * window.kernel, high * wide)] {
            y = im2col(images, {window.kernel, window.kernel}, {window.stride, window.pad});
          };
    case Kind::take_rows:
      return [x = view(job.x, job.rows, job.columns), y = view(job.y, job.rows, job.columns),
              picks = view(job.labels, job.rows)] { y = take(x, picks); };
    case Kind::take_elements:
      return [flat, x = view(job.x, job.columns), picks = view(job.labels, job.columns)] {
        flat = take(x, picks);
      };
    case Kind::uniform:
      return [=] { flat = uniform(*random, flat.shape()); };
    case Kind::normal:
      return [=] { flat = normal(*random, flat.shape()); };
    default:
      return {};
  }
}

}  // namespace bench
