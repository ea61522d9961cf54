// A refused launch or allocation is reported once, runs nothing, and leaves the context alive.
#include "check.hpp"

__global__ void bump(int* x) { atomicAdd(x, 1); }
__global__ void __launch_bounds__(64) bounded(int* x) { atomicAdd(x, 1); }

// Which code a refusal gets is left open here.
void expect_refusal() {
  cudaError_t error = cudaPeekAtLastError();
  EXPECT(error == cudaErrorInvalidConfiguration || error == cudaErrorInvalidValue ||
         error == cudaErrorLaunchOutOfResources);
  OK(cudaDeviceSynchronize());             // the context lives,
  EXPECT(cudaPeekAtLastError() == error);  // and a good call does not clear the error
  EXPECT(cudaGetLastError() == error);
  OK(cudaGetLastError());
}

int main() {
  int* x = upload(std::vector<int>{0});
  bump<<<1, 1025>>>(x), expect_refusal();
  bump<<<0, 32>>>(x), expect_refusal();
  bump<<<1, dim3(32, 32, 2)>>>(x), expect_refusal();
  bump<<<1, dim3(1, 1, 65)>>>(x), expect_refusal();
  bump<<<dim3(1, 65536), 1>>>(x), expect_refusal();
  bump<<<1, 32, (48 << 10) + 1>>>(x), expect_refusal();
  bounded<<<1, 128>>>(x), expect_refusal();

  void* huge = nullptr;
  EXPECT(cudaMalloc(&huge, size_t(1) << 46) == cudaErrorMemoryAllocation);
  EXPECT(cudaGetLastError() == cudaErrorMemoryAllocation);
  EXPECT(cudaSetDevice(1000) == cudaErrorInvalidDevice);
  EXPECT(cudaGetLastError() == cudaErrorInvalidDevice);

  bump<<<70000, 1>>>(x);  // only y and z stop at 65,535
  bump<<<1, 1024, 48 << 10>>>(x);
  EXPECT(download(x, 1)[0] == 71024);
  return pass();
}
