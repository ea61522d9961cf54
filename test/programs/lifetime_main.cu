// Whole-process behaviour: global objects, a fork, and objects from two compilers in one program.
// It prints nothing unless it fails.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include <gnomon/graph.hpp>

#include "lifetime_host.hpp"

using namespace gnomon;

namespace {

#if defined(__CUDACC__)
using xpu = gpu;
#else
using xpu = cpu;
#endif

Stream<xpu> global_stream;
TensorContainer<xpu, 1> global_container;
TensorContainer<cpu, 1> global_pinned;
Graph<xpu> global_graph;

#if defined(GNOMON_TEST_ON_SIMULATOR)
/// Shows that the runtime had unloaded when the global objects were destroyed.
struct Witness {
  ~Witness() {
    if (cudaDeviceSynchronize() != cudaErrorCudartUnloading) {
      std::puts("failed: the runtime outlived the global objects");
    }
  }
} witness;
#endif

bool device_works() {
  global_container = TensorContainer<xpu, 1>(Shape{4}, 2, global_stream);
  global_pinned = TensorContainer<cpu, 1>(Shape{4}, pinned<xpu>);
  global_graph.capture([] { global_container = 2; });
  global_graph.replay();
  return sum(global_container).item() == 8;
}

template <class Body>
bool holds_in_a_child(const Body& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

template <class Failure, class Body>
bool throws(const Body& body) {
  try {
    body();
  } catch (const Failure&) {
    return true;
  }
  return false;
}

int failures = 0;

void expect(bool held, const char* what) {
  if (!held) failures += std::printf("failed: %s\n", what) > 0 ? 1 : 2;
}

}  // namespace

int main() {
  expect(holds_in_a_child(device_works), "a child forked before any use works");
  expect(device_works(), "global objects work");
  expect(sum_of_ones_here(kManyOnes) == 3 * kManyOnes, "the cpu works under nvcc");
  expect(sum_of_ones_by_host_compiler(kManyOnes) == 3 * kManyOnes,
         "the cpu works under the host compiler");
  expect(holds_in_a_child([] { return sum_of_ones_here(kManyOnes) == 3 * kManyOnes; }),
         "the cpu works after a fork");
#if defined(__CUDACC__)
  expect(holds_in_a_child([] { return throws<CudaError>(device_works); }),
         "a child forked after use gets a CudaError");
  expect(take_and_measure(TensorContainer<gpu, 1>(Shape{5}, 1)) == 5,
         "the host compiler's code can hold gpu tensors");
#endif
  expect(throws<IndexError>([] { (void)take(global_container, arange(9, 10)).item(); }),
         "errors are still thrown");
  return failures;
}
