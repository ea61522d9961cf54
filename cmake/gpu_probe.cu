// Prints the first GPU's compute capability, such as 90, or fails if there is none.
#include <cstdio>

int main() {
  cudaDeviceProp properties{};
  if (cudaGetDeviceProperties(&properties, 0) != cudaSuccess) return 1;
  std::printf("%d%d", properties.major, properties.minor);
}
