#pragma once

#include <cuda_runtime.h>

#include <boost/test/unit_test.hpp>
#include <gnomon_sim/sim.hpp>
#include <string>
#include <vector>

/// Leaves the simulator as the test found it.
struct FreshSimulator {
  FreshSimulator() = default;
  FreshSimulator(const FreshSimulator&) = delete;
  FreshSimulator& operator=(const FreshSimulator&) = delete;
  ~FreshSimulator() {
    gnomon_sim::reset_launches();
    gnomon_sim::clear_fault();
    gnomon_sim::clear_injected_failures();
    gnomon_sim::set_machine({});
    cudaSetDevice(0);
    cudaGetLastError();
  }
};

inline void ok(cudaError_t error) { BOOST_REQUIRE_EQUAL(error, cudaSuccess); }

template <class T>
T* unwritten(size_t count) {
  T* pointer = nullptr;
  ok(cudaMalloc(&pointer, count * sizeof(T)));
  return pointer;
}

template <class T>
T* upload(const std::vector<T>& values) {
  T* pointer = unwritten<T>(values.size());
  ok(cudaMemcpy(static_cast<void*>(pointer), static_cast<const void*>(values.data()),
                values.size() * sizeof(T), cudaMemcpyHostToDevice));
  ok(cudaDeviceSynchronize());
  return pointer;
}

template <class T>
std::vector<T> download(const T* pointer, size_t count) {
  std::vector<T> values(count);
  ok(cudaMemcpy(values.data(), pointer, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

template <class T>
void expect_values(const T* pointer, const std::vector<T>& expected) {
  BOOST_TEST(download(pointer, expected.size()) == expected, boost::test_tools::per_element());
}

inline cudaStream_t non_blocking_stream() {
  cudaStream_t stream = nullptr;
  ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

/// The pending work must fault with a report that mentions `words`.
inline void expect_fault(const std::string& words) {
  BOOST_TEST(cudaDeviceSynchronize() != cudaSuccess);
  const std::string report = gnomon_sim::fault_report();
  BOOST_TEST(report.find(words) != std::string::npos, "\"" << report << "\" lacks " << words);
  gnomon_sim::clear_fault();
}
