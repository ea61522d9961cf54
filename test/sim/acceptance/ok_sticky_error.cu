// A wild store is not seen at the launch. It surfaces at the next wait, and then the context is
// dead.
#include "check.hpp"

__global__ void store(int* p) { *p = 1; }

int main() {
  int *good = device_array<int>(1), host = 0;
  store<<<1, 1>>>(nullptr);
  OK(cudaGetLastError());
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
  EXPECT(cudaGetLastError() == cudaErrorIllegalAddress);

  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
  EXPECT(cudaMemcpy(&host, good, sizeof host, cudaMemcpyDeviceToHost) == cudaErrorIllegalAddress);
  void* more;
  EXPECT(cudaMalloc(&more, 1 << 26) == cudaErrorIllegalAddress);
  cudaGetLastError();
  store<<<1, 1>>>(good);
  EXPECT(cudaGetLastError() == cudaErrorIllegalAddress);
  std::puts("PASS");
}
