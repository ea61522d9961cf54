#pragma once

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

/// A kernel is to stop once the word, in device memory, holds the ticket. Null never stops it.
struct StopFlag {
  const unsigned* word = nullptr;
  unsigned ticket = 0;
};

}  // namespace gnomon::detail
