#pragma once

#include <gnomon/runtime/cpu_runtime.hpp>
#include <gnomon/runtime/gpu_runtime.hpp>

// `device` is a GPU's ordinal, or -1 for the current one. The CPU ignores it.
namespace gnomon {

template <class xpu = gpu>
[[nodiscard]] MemoryStats memory_stats(int device = -1,
                                       SourceLocation caller = SourceLocation::current()) {
  return detail::Runtime<xpu>::memory_stats(device, {"memory_stats", caller});
}

/// A request that would take the bytes in use above `bytes` throws OutOfMemory.
template <class xpu = gpu>
void set_memory_limit(index_t bytes, int device = -1,
                      SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"set_memory_limit", caller};
  if (bytes < 0) call.fail(bytes, " bytes cannot be a limit");
  detail::Runtime<xpu>::set_memory_limit(bytes, device, call);
}

/// Gives freed memory back to the driver, for other libraries to use. It waits for a GPU.
template <class xpu = gpu>
void release_cached_memory(int device = -1, SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"release_cached_memory", caller};
  detail::refuse_during_capture(call);
  detail::Runtime<xpu>::release_cache(device, call);
}

}  // namespace gnomon
