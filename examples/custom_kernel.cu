// A kernel of your own, written once for both devices: a histogram that checks its input.
#include <cstdio>

#include "on_best_device.hpp"

using namespace gnomon;

struct histogram {
  template <class xpu>
  GNOMON_XINLINE static void Map(index_t i, Tensor<xpu, 1, int32_t> counts, const int32_t* bins,
                                 IndexCheck check) {
    if (check(bins[i], counts.size(), i)) atomic_add(&counts[bins[i]], 1);
  }
};

int main() {
  return on_best_device([]<class xpu>(xpu /*device*/) {
    const Stream<xpu> stream;
    const StreamScope scope(stream);
    const TensorContainer<xpu, 1, int32_t> bins = square(arange(100)) % 5;
    const TensorContainer<xpu, 1, int32_t> counts(Shape{5}, 0);
    Kernel<histogram, xpu>::Launch(stream, bins.size(), counts, bins.data(),
                                   stream.index_check("histogram"));
    print("squares modulo 5", counts);

    try {
      bins.slice(0, 7, 8) = 9;
      Kernel<histogram, xpu>::Launch(stream, bins.size(), counts, bins.data(),
                                     stream.index_check("histogram"));
      stream.synchronize();
    } catch (const IndexError& error) {
      std::printf("caught: %s\n", error.what());
    }
  });
}
