#pragma once

#include <gnomon/runtime/cuda_status.hpp>

#if defined(__CUDACC__)
#include <memory>

// CUDA's objects, made on the current device and destroyed with their handles.
namespace gnomon::detail {

/// Stream 0 means one of two streams, by a flag of each file, so the default is named.
inline cudaStream_t native_of(StreamRef stream) {
  return stream.native != nullptr ? stream.native : cudaStreamLegacy;
}

struct DestroyQuietly {
  void operator()(cudaEvent_t event) const { check_cuda_quietly(cudaEventDestroy(event)); }
  void operator()(cudaStream_t stream) const { check_cuda_quietly(cudaStreamDestroy(stream)); }
  void operator()(cudaGraph_t graph) const { check_cuda_quietly(cudaGraphDestroy(graph)); }
  void operator()(cudaGraphExec_t graph) const { check_cuda_quietly(cudaGraphExecDestroy(graph)); }
  void operator()(unsigned* word) const { check_cuda_quietly(cudaFree(word)); }
};

template <class Pointer>
using CudaHandle = std::unique_ptr<std::remove_pointer_t<Pointer>, DestroyQuietly>;
using EventHandle = CudaHandle<cudaEvent_t>;

inline EventHandle make_event(unsigned flags, const Call& call) {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, flags), "cudaEventCreate", call);
  return EventHandle(event);
}

inline void record_event(cudaEvent_t event, cudaStream_t stream, const Call& call) {
  check_cuda(cudaEventRecord(event, stream), "cudaEventRecord", call);
}

inline CudaHandle<cudaStream_t> make_stream(const Call& call) {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreate", call);
  return CudaHandle<cudaStream_t>(stream);
}

inline void check_allocation(cudaError_t status, const std::string& what, const Call& call) {
  if (status != cudaErrorMemoryAllocation) return check_cuda(status, "allocating", call);
  forget_cuda_error();
  call.fail<OutOfMemory>("CUDA has no memory for ", what);
}

/// Page-locked memory that every device can reach. `cudaFreeHost` frees it.
inline void* lock_host_memory(std::size_t bytes, const Call& call) {
  void* memory = nullptr;
  check_allocation(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped | cudaHostAllocPortable),
                   text_of(bytes, " pinned bytes"), call);
  return memory;
}

/// A word of device memory that is 0 for the stream's later work.
inline CudaHandle<unsigned*> make_zero_word(cudaStream_t stream, const Call& call) {
  void* memory = nullptr;
  check_allocation(cudaMalloc(&memory, sizeof(unsigned)), "a flag", call);
  CudaHandle<unsigned*> word(static_cast<unsigned*>(memory));
  check_cuda(cudaMemsetAsync(memory, 0, sizeof(unsigned), stream), "cudaMemsetAsync", call);
  return word;
}

}  // namespace gnomon::detail
#endif
