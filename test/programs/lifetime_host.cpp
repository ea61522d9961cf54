#include "lifetime_host.hpp"

float sum_of_ones_by_host_compiler(gnomon::index_t count) { return sum_of_ones_here(count); }

gnomon::index_t take_and_measure(gnomon::TensorContainer<gnomon::gpu, 1>&& tensor) {
  const auto taken = std::move(tensor);
  return taken.slice(0, 0, taken.size()).size();
}
