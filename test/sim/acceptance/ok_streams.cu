// Everything here is properly ordered, so it must be right however late the work is run.
#include "check.hpp"

constexpr int n = 256;

__global__ void scale_add(int* x, int a, int b) { x[threadIdx.x] = a * x[threadIdx.x] + b; }

bool all_are(const int* p, int value) {
  return std::vector<int>(p, p + n) == std::vector<int>(n, value);
}

int main() {
  cudaStream_t a, b, blocking;
  cudaEvent_t event;
  OK(cudaStreamCreateWithFlags(&a, cudaStreamNonBlocking));
  OK(cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking));
  OK(cudaStreamCreate(&blocking));
  OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  int *x, *pinned;
  OK(cudaMallocHost(&pinned, n * sizeof(int)));

  // Arguments are taken at the launch. A wait means the event's latest record at the time of the
  // wait.
  OK(cudaMallocAsync(&x, n * sizeof(int), a));
  OK(cudaMemsetAsync(x, 0, n * sizeof(int), a));
  for (int k = 1; k <= 3; ++k) scale_add<<<1, n, 0, a>>>(x, 10, k);
  OK(cudaEventRecord(event, a));
  OK(cudaStreamWaitEvent(b, event));
  scale_add<<<1, n, 0, b>>>(x, 10, 4);
  OK(cudaEventRecord(event, b));
  OK(cudaStreamWaitEvent(a, event));
  OK(cudaMemcpyAsync(pinned, x, n * sizeof(int), cudaMemcpyDeviceToHost, a));
  OK(cudaFreeAsync(x, a));
  cudaError_t state;
  while ((state = cudaStreamQuery(a)) == cudaErrorNotReady) {
  }  // polling alone must make progress
  OK(state);
  EXPECT(all_are(pinned, 1234));

  // The legacy default stream and blocking streams wait for each other. A pageable source is free
  // on return.
  x = device_array<int>(n);
  std::vector<int> pageable(n, 5);
  OK(cudaMemcpy(x, pageable.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  pageable.assign(n, -1);
  scale_add<<<1, n, 0, blocking>>>(x, 10, 6);
  scale_add<<<1, n>>>(x, 10, 7);
  scale_add<<<1, n, 0, blocking>>>(x, 10, 8);
  OK(cudaStreamDestroy(blocking));  // its work still happens
  EXPECT(all_are(download(x, n).data(), 5678));

  // A host function runs in stream order. A pitched copy takes two columns of a 16 by 16 matrix.
  OK(cudaLaunchHostFunc(
      a,
      [](void* p) {
        for (int i = 0; i < n; ++i) static_cast<int*>(p)[i] = i;
      },
      pinned));
  OK(cudaMemcpyAsync(x, pinned, n * sizeof(int), cudaMemcpyHostToDevice, a));
  OK(cudaMemcpy2DAsync(pageable.data(), 8, x + 3, 64, 8, 16, cudaMemcpyDeviceToHost, a));
  OK(cudaStreamSynchronize(a));
  for (int i = 0; i < 32; ++i) EXPECT(pageable[i] == i / 2 * 16 + 3 + i % 2);

  // Captured work runs once for each replay and not at capture. The second stream joins through
  // events.
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  OK(cudaMemsetAsync(x, 0, n * sizeof(int), a));
  OK(cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal));
  scale_add<<<1, n, 0, a>>>(x, 10, 1);
  OK(cudaEventRecord(event, a));
  OK(cudaStreamWaitEvent(b, event));
  scale_add<<<1, n, 0, b>>>(x, 10, 2);
  OK(cudaEventRecord(event, b));
  OK(cudaStreamWaitEvent(a, event));
  OK(cudaStreamEndCapture(a, &graph));
  OK(cudaGraphInstantiate(&replay, graph, 0));
  OK(cudaGraphDestroy(graph));
  for (int k = 0; k < 2; ++k) OK(cudaGraphLaunch(replay, a));
  OK(cudaStreamSynchronize(a));
  EXPECT(all_are(download(x, n).data(), 1212));
  return pass();
}
