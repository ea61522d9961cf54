#pragma once

#include <charconv>
#include <cstdio>
#include <exception>
#include <string_view>

#include <gnomon/gnomon.hpp>

/// Returns `run(cpu{})` or `run(gpu{})`, an exit status. With no name, it takes the GPU if there is
/// one.
template <class Run>
int on_device(std::string_view name, const Run& run) try {
#if defined(__CUDACC__)
  int devices = 0;
  if (name == "gpu" ||
      (name.empty() && cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0)) {
    return run(gnomon::gpu{});
  }
#else
  if (name == "gpu") {
    std::fputs("this program was built without nvcc, so it has only --device cpu\n", stderr);
    return 1;
  }
#endif
  return run(gnomon::cpu{});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

template <class Run>
int on_best_device(const Run& run) {
  return on_device("", [&](auto device) {
    run(device);
    return 0;
  });
}

inline const char* name_of(gnomon::cpu /*device*/) { return "cpu"; }
inline const char* name_of(gnomon::gpu /*device*/) { return "gpu"; }

/// False unless the text is a whole number above 0.
inline bool read_count(std::string_view text, int& count) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  return error == std::errc{} && end == text.end() && count > 0;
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
