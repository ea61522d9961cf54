// Shared by the acceptance programs. Needs nothing but the CUDA runtime.
#pragma once
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define EXPECT(...)                                                      \
  do {                                                                   \
    if (!(__VA_ARGS__)) {                                                \
      std::printf("FAIL %s:%d: %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
      std::exit(1);                                                      \
    }                                                                    \
  } while (0)

#define OK(...) EXPECT((__VA_ARGS__) == cudaSuccess)

template <class T>
T* device_array(size_t n) {  // not initialised
  T* p = nullptr;
  OK(cudaMalloc(&p, n * sizeof(T)));
  return p;
}

template <class T>
T* upload(const std::vector<T>& host) {
  T* p = device_array<T>(host.size());
  OK(cudaMemcpy(p, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
  return p;
}

template <class T>
std::vector<T> download(const T* p, size_t n) {
  std::vector<T> host(n);
  OK(cudaGetLastError());
  OK(cudaMemcpy(host.data(), p, n * sizeof(T), cudaMemcpyDeviceToHost));
  return host;
}

template <class T, class F>
std::vector<T> tabulate(size_t n, F f) {
  std::vector<T> v(n);
  for (size_t i = 0; i < n; ++i) v[i] = T(f(i));
  return v;
}

__host__ __device__ inline unsigned scramble(unsigned x) {
  x = (x + 1) * 2654435761u;
  x = (x ^ x >> 15) * 2246822519u;
  return x ^ x >> 13;
}

inline int pass() {
  OK(cudaDeviceSynchronize());
  std::puts("PASS");
  return 0;
}

// The end of a faulty program: it succeeds only if the fault got through.
inline int verdict() {
  cudaError_t error = cudaDeviceSynchronize();
  std::puts(error == cudaSuccess ? "NOT DETECTED" : "DETECTED");
  return error == cudaSuccess ? 0 : 3;
}
