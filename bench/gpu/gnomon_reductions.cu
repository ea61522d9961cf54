// gnomon's jobs that reduce along an axis.
#include <limits>

#include "gnomon_views.hpp"

namespace bench {

template <class T>
Run gnomon_reduction(const Job& job, Operands<T> on) {
  using namespace gnomon;
  const auto matrix = [&](const T* data) { return view(data, job.outer, job.length); };
  const auto block = [&](const T* data) { return view(data, job.outer, job.length, job.inner); };
  switch (job.kind) {
    case Kind::sum_all:
      return [x = matrix(on.x), y = view(on.y)] { y = sum(x); };
    case Kind::row_sums:
    case Kind::column_sums: {
      const int axis = job.kind == Kind::row_sums ? 1 : 0;
      const int sums = axis == 1 ? job.outer : job.length;
      return [axis, x = matrix(on.x), y = view(on.y, sums)] { y = sum(x, axis); };
    }
    case Kind::channel_sums:
      return [x = block(on.x), y = view(on.y, job.length)] { y = sum(x, {0, 2}); };
    case Kind::argmax:
      return [x = matrix(on.x), y = view(on.argmax, job.outer)] { y = argmax(x, 1); };
    case Kind::softmax:
      return [x = block(on.x), y = block(on.y)] { y = softmax(x, {.axis = 1}); };
    case Kind::softmax_grad:
      return [y = block(on.x), dy = block(on.z), dx = block(on.y)] {
        dx = softmax_grad(y, dy, {.axis = 1});
      };
    case Kind::masked_softmax:
      return [x = matrix(on.x), lengths = view(on.labels, job.outer), y = matrix(on.y)] {
        constexpr double kHidden = -std::numeric_limits<double>::infinity();
        y = softmax(sequence_mask(x * 0.125, lengths, {.value = kHidden, .time_axis = 1}));
      };
    case Kind::layer_norm:
      return [x = matrix(on.x), y = matrix(on.y)] {
        y = (x - mean(x, 1, keepdims)) * rsqrt(var(x, 1, keepdims) + 1e-5);
      };
    default:
      return {};
  }
}

template Run gnomon_reduction(const Job&, Operands<float>);
template Run gnomon_reduction(const Job&, Operands<__half>);

}  // namespace bench
