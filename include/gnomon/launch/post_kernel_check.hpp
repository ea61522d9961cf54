#pragma once

#include <cstdlib>
#include <cstring>
#include <string>

#include <gnomon/runtime/cuda_status.hpp>

namespace gnomon {
namespace detail {

inline thread_local int sync_scopes = 0;

inline bool waits_after_each_launch() {
  static const bool asked_by_environment = [] {
    const char* value = std::getenv("GNOMON_SYNC");
    return value != nullptr && std::strcmp(value, "1") == 0;
  }();
  return asked_by_environment || sync_scopes > 0;
}

}  // namespace detail

/// While one is alive, the calling thread waits after each GPU launch, so a fault names its kernel.
class SyncScope {
 public:
  SyncScope() { ++detail::sync_scopes; }
  SyncScope(const SyncScope&) = delete;
  SyncScope& operator=(const SyncScope&) = delete;
  ~SyncScope() { --detail::sync_scopes; }
};

}  // namespace gnomon

#if defined(__CUDACC__)
namespace gnomon::detail {

/// One of the library's own launches, which knows more than a kernel's name.
struct LaunchRecord {
  std::string (*name)();
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes;
  SourceLocation caller;

  std::string text() const {
    return text_of(name(), " with grid (", grid.x, ", ", grid.y, ", ", grid.z, "), block (",
                   block.x, ", ", block.y, ", ", block.z, ") and ", shared_bytes, " shared bytes");
  }
};

/// Keeps an error that other code left pending from being blamed on the coming launch.
inline void check_before_launch(const LaunchRecord& launch) {
  cudaError_t status = cudaPeekAtLastError();
  if (status == cudaSuccess && waits_after_each_launch()) status = cudaDeviceSynchronize();
  if (status == cudaSuccess) return;
  raise_cuda(status, "an error from earlier than the launch of " + launch.name() + " was pending",
             {"Launch", launch.caller});
}

template <class Describe>
void check_last_launch(const Describe& describe, SourceLocation caller) {
  const Call call{"Launch", caller};
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
    raise_cuda(status, (is_sticky(status) ? "work queued up to " : "") + describe() + " failed",
               call);
  }
  if (!waits_after_each_launch()) return;
  if (const cudaError_t status = cudaDeviceSynchronize(); status != cudaSuccess) {
    raise_cuda(status, describe() + " failed while running", call);
  }
}

__attribute__((noinline)) inline void post_kernel_check(const LaunchRecord& launch) {
  check_last_launch([&] { return launch.text(); }, launch.caller);
}

inline void post_kernel_check(const char* spelling,
                              SourceLocation caller = SourceLocation::current()) {
  check_last_launch([&] { return std::string(spelling); }, caller);
}

inline void post_kernel_check(const std::string& name,
                              SourceLocation caller = SourceLocation::current()) {
  post_kernel_check(name.c_str(), caller);
}

/// A kernel given by its identifier, as in MXNet, is named by its spelling.
template <class... Args>
const char* kernel_name(void (* /*kernel*/)(Args...), const char* spelling) {
  return spelling;
}

template <class Name>
  requires(!std::is_function_v<Name>)
const Name& kernel_name(const Name& name, const char* /*spelling*/) {
  return name;  // NOLINT(bugprone-return-const-ref-from-parameter): used in the same expression
}

}  // namespace gnomon::detail

/// Throws CudaError if the launch just made failed. `name` is a string, or the kernel itself.
#define CUDA_POST_KERNEL_CHECK(...) \
  ::gnomon::detail::post_kernel_check(::gnomon::detail::kernel_name(__VA_ARGS__, #__VA_ARGS__))
#endif
