#pragma once

#include <memory>

#include <gnomon/core/error.hpp>

struct CUstream_st;  // What `cudaStream_t` points to.

namespace gnomon::detail {

/// A borrowed stream, the same under every compiler. The CPU ignores it.
struct StreamRef {
  /// Null is CUDA's default stream.
  CUstream_st* native = nullptr;
  /// Below 0: the stream's own device, looked up when needed.
  int device = -1;

  bool operator==(const StreamRef&) const = default;
};

/// Memory that returns to its pool, in the order of its stream, when the handle goes.
struct Release {
  void (*function)(void* memory, const Release& release) noexcept = nullptr;
  StreamRef stream;
  index_t bytes = 0;

  void operator()(void* memory) const noexcept { function(memory, *this); }
};

using Memory = std::unique_ptr<void, Release>;

/// Memory, streams and waits of one device. Only nvcc sees the GPU's.
template <class xpu>
struct Runtime {
  static_assert(kNever<xpu>, "gnomon: work on the gpu must be in a file that nvcc compiles");
};

}  // namespace gnomon::detail
