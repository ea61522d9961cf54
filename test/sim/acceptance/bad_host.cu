// One mistake of the host for each run, named by the argument. On a GPU the first three may pass by
// luck.
#include <string_view>

#include "check.hpp"

__global__ void set(int* x, int value) { *x = value; }
__global__ void forward(const int* from, int* to) { *to = *from; }

int main(int argc, char** argv) {
  std::string_view fault = argc > 1 ? argv[1] : "";
  int *x = upload(std::vector<int>{0}), *y = upload(std::vector<int>{0}), *pinned, got = 7;
  cudaStream_t a, b;
  OK(cudaStreamCreateWithFlags(&a, cudaStreamNonBlocking));
  OK(cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking));
  OK(cudaMallocHost(&pinned, sizeof(int)));
  OK(cudaDeviceSynchronize());
  *pinned = 0;

  set<<<1, 1, 0, a>>>(x, 7);
  if (fault == "missing_event") {  // b does not wait for a
    forward<<<1, 1, 0, b>>>(x, y);
    OK(cudaStreamSynchronize(b));
    got = download(y, 1)[0];
  } else if (fault ==
             "missing_event_device_sync") {  // the same, hidden behind a wait for everything
    forward<<<1, 1, 0, b>>>(x, y);
    OK(cudaDeviceSynchronize());
    got = download(y, 1)[0];
  } else if (fault == "missing_sync") {  // the host does not wait for a
    OK(cudaMemcpyAsync(pinned, x, sizeof(int), cudaMemcpyDeviceToHost, a));
    got = *pinned;
  } else if (fault == "touches_device") {
    OK(cudaDeviceSynchronize());
    got = *(volatile int*)x * 0 + 7;
  } else {
    std::puts(
        "usage: bad_host missing_event | missing_event_device_sync | missing_sync | "
        "touches_device");
    return 0;
  }
  if (got == 7) return verdict();
  std::puts("DETECTED");
  return 3;
}
