// One fault for each run, named by the argument. A GPU lets most of them through; a strict
// simulator must not.
#include <string_view>

#include "check.hpp"

// Thread 100 of block 0 stores one element past the end.
__global__ void out_of_bounds(int* x, int n) {
  if (threadIdx.x <= n) x[threadIdx.x] = 1;
}

// Thread 31 stores one element past the dynamic shared memory.
__global__ void shared_out_of_bounds(int* x) {
  extern __shared__ int slots[];
  slots[threadIdx.x + 1] = threadIdx.x;
  __syncthreads();
  x[threadIdx.x] = slots[1];
}

__global__ void misaligned(const float4* in, float4* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void use_after_free(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x]; }

// Thread 99 reads the one element that nothing wrote.
__global__ void uninitialised(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x]; }

// No barrier between the store and the load. Running the warps in order happens to give the right
// answer.
__global__ void race_read_after_write(int* x) {
  __shared__ int slots[64];
  slots[threadIdx.x] = x[threadIdx.x];
  x[threadIdx.x] = slots[threadIdx.x % 32];
}

// No barrier between one round's load and the next round's store.
__global__ void race_write_after_read(int* x, int rounds) {
  __shared__ int slots[64];
  int v = x[threadIdx.x];
  for (int round = 0; round < rounds; ++round) {
    slots[threadIdx.x] = v;
    __syncthreads();
    v += slots[63 - threadIdx.x];
  }
  x[threadIdx.x] = v;
}

// No __syncwarp(). Running the lanes in step happens to give the right answer.
__global__ void race_in_warp(int* x) {
  __shared__ int slots[32];
  slots[threadIdx.x] = x[threadIdx.x];
  x[threadIdx.x] = slots[threadIdx.x ^ 1];
}

// Threads 48 to 63 skip the first barrier and wait at the second.
__global__ void missed_barrier(int* x) {
  if (threadIdx.x < 48) {
    x[threadIdx.x] += 1;
    __syncthreads();
  }
  x[threadIdx.x] *= 3;
  __syncthreads();
  x[threadIdx.x] += 5;
}

// Lanes 16 to 31 are named in the mask and read from, but never come.
__global__ void missed_shuffle(int* x) {
  int v = x[threadIdx.x];
  if (threadIdx.x < 16) x[threadIdx.x] = __shfl_down_sync(0xFFFFFFFF, v, 16);
}

// Legal PTX that a simulator has no reason to know.
__global__ void unknown_instruction() { asm volatile("pmevent 1;"); }

int main(int argc, char** argv) {
  std::string_view fault = argc > 1 ? argv[1] : "";
  int *x = upload(tabulate<int>(100, [](int i) { return i + 1; })), *fresh = device_array<int>(100);
  if (fault == "out_of_bounds") {
    out_of_bounds<<<1, 128>>>(x, 100);
  } else if (fault == "shared_out_of_bounds") {
    shared_out_of_bounds<<<1, 32, 32 * sizeof(int)>>>(x);
  } else if (fault == "misaligned") {
    misaligned<<<1, 8>>>((float4*)(x + 1), (float4*)fresh);
  } else if (fault == "use_after_free") {
    OK(cudaFree(x));
    upload(std::vector<int>(100));  // must not make the old pointer good again
    use_after_free<<<1, 32>>>(x, fresh);
  } else if (fault == "uninitialised") {
    OK(cudaMemset(fresh, 0, 99 * sizeof(int)));
    uninitialised<<<1, 100>>>(fresh, x);
  } else if (fault == "race_read_after_write") {
    race_read_after_write<<<1, 64>>>(x);
  } else if (fault == "race_write_after_read") {
    race_write_after_read<<<1, 64>>>(x, 2);
  } else if (fault == "race_in_warp") {
    race_in_warp<<<1, 32>>>(x);
  } else if (fault == "missed_barrier") {
    missed_barrier<<<1, 64>>>(x);
  } else if (fault == "missed_shuffle") {
    missed_shuffle<<<1, 32>>>(x);
  } else if (fault == "unknown_instruction") {
    unknown_instruction<<<1, 1>>>();
  } else {
    std::puts("usage: bad_kernels NAME_OF_A_KERNEL");
    return 0;
  }
  return verdict();
}
