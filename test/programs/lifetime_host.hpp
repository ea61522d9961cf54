#pragma once

#include <gnomon/gnomon.hpp>

/// Enough for several threads.
inline constexpr int kManyOnes = 400000;

// Internal, so that each compiler makes its own copy, and both instantiate the library.
[[maybe_unused]] static float sum_of_ones_here(gnomon::index_t count) {
  gnomon::TensorContainer<gnomon::cpu, 1> ones(gnomon::Shape{count}, 1);
  ones = ones * 2 + 1;
  return sum(ones).item();
}

float sum_of_ones_by_host_compiler(gnomon::index_t count);
gnomon::index_t take_and_measure(gnomon::TensorContainer<gnomon::gpu, 1>&& tensor);
