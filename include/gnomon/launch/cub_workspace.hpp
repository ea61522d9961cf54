#pragma once

#include <gnomon/launch/kernel.hpp>

#if defined(__CUDACC__)
namespace gnomon::detail {

/// Gives a call into CUB its `workspace`. With none, its `queue` must only set `workspace_bytes`.
template <class CubCall>
Memory attach_workspace(CubCall& cub_call, StreamRef stream, const Call& call) {
  {
    const DeviceGuard guard(stream.device, call);
    // CUB would give a pending error as its own.
    check_cuda(cudaPeekAtLastError(), "an error from earlier than this call was pending", call);
    cub_call.queue(native_of(stream), call);
  }
  Memory workspace =
      Runtime<gpu>::scratch(static_cast<index_t>(cub_call.workspace_bytes), stream, call);
  cub_call.workspace = workspace.get();
  return workspace;
}

}  // namespace gnomon::detail
#endif
