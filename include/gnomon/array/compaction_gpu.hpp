#pragma once

#include <gnomon/expr/evaluator.hpp>
#include <gnomon/expr/reduce.hpp>
#include <gnomon/launch/cub_workspace.hpp>

#if defined(__CUDACC__)
#include <thrust/iterator/counting_iterator.h>

// <utmpx.h> defines a name that CUB uses.
#pragma push_macro("EMPTY")
#undef EMPTY
#include <cub/device/device_select.cuh>
#pragma pop_macro("EMPTY")

namespace gnomon::detail {

/// A call into CUB. As a template it costs nothing in a file that does not need it.
template <class Position>
struct FlaggedPositions {
  const bool* mask;
  index_t size;
  Position* positions;
  Position* count = nullptr;
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;

  /// With no workspace, only sets `workspace_bytes`.
  void queue(cudaStream_t stream, const Call& call) {
    check_cuda(cub::DeviceSelect::Flagged(workspace, workspace_bytes,
                                          thrust::make_counting_iterator(Position{0}), mask,
                                          positions, count, size, stream),
               "cub::DeviceSelect", call);
  }

  static void issue(const LaunchRecord& launch) {
    FlaggedPositions select = *static_cast<const FlaggedPositions*>(launch.arguments);
    select.queue(launch.native, {name(), launch.site.caller});
    CUDA_POST_KERNEL_CHECK(launch);
  }

  static const char* name() { return "nonzero"; }
};

/// `allocate(count)` gives the room for the positions. Counting first lets that be exact.
template <class xpu, class Allocate>
  requires std::is_same_v<xpu, gpu>
void compact(const Tensor<xpu, 1, const bool>& mask, const Allocate& allocate, const Call& call) {
  const StreamRef stream = Runtime<gpu>::resolved(TensorAccess::stream(mask), call);
  const auto count = eval(sum(mask, call.caller), call.caller);
  const index_t wanted = count.item(call.caller);
  using Select = FlaggedPositions<ValueOf<decltype(count)>>;
  Select select{mask.data(), mask.size(), allocate(wanted), count.data()};
  if (wanted == 0) return;
  const Memory workspace = attach_workspace(select, stream, call);
  launch_on_gpu({{Select::name, call.caller}, stream, Select::issue, &select, sizeof select});
}

}  // namespace gnomon::detail
#endif
