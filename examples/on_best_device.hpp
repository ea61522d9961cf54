#pragma once

#include <cstdio>

#include <gnomon/gnomon.hpp>

/// Calls `run(gpu{})` where there is a GPU, and else `run(cpu{})`. Returns an exit status.
template <class Run>
int on_best_device(const Run& run) try {
#if defined(__CUDACC__)
  if (int devices = 0; cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0) {
    run(gnomon::gpu{});
    return 0;
  }
#endif
  run(gnomon::cpu{});
  return 0;
} catch (const gnomon::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

template <gnomon::Expression E>
void print(const char* name, const E& expression) {
  const auto values = gnomon::to_cpu(expression);
  std::printf("%s:", name);
  for (gnomon::index_t i = 0; i < values.size(); ++i) {
    std::printf(" %.4g", static_cast<double>(values.data()[i]));
  }
  std::printf("\n");
}
