#pragma once

#include <memory>

#include <gnomon/gnomon.hpp>
#include <gnomon/graph/cpu_capture.hpp>
#include <gnomon/graph/gpu_capture.hpp>

namespace gnomon {

/// A block of assignments that is captured once and replayed as a whole: on the GPU, as one CUDA
/// graph. It borrows the tensors that the block names, and repeats the scalars that it saw.
template <class xpu>
class Graph {
 public:
  Graph() = default;

  template <std::invocable Block>
  explicit Graph(Block&& block, SourceLocation caller = SourceLocation::current()) {
    capture(block, caller);
  }

  /// Calls `block`, and records its launches without running them. If this throws, the graph is as
  /// it was.
  template <std::invocable Block>
  void capture(Block&& block, SourceLocation caller = SourceLocation::current()) {
    auto fresh = std::make_unique<detail::Capture<xpu>>();
    {
      const detail::RecordingScope scope(*fresh);
      block();
    }
    fresh->end({"Graph", caller});
    capture_ = std::move(fresh);
  }

  /// To an interrupt, a replay is one assignment.
  void replay(SourceLocation caller = SourceLocation::current()) {
    const detail::Call call{"replay", caller};
    if (capture_ == nullptr) call.fail<Error>("the Graph has captured nothing yet");
    if (detail::this_thread.recording != nullptr) {
      call.fail<Error>("one Graph cannot be replayed while another is captured; call its block");
    }
    detail::deliver_interrupt(call);
    if (!capture_->holds_interrupts) return run(call);
    const NoInterruptScope group(caller);
    run(call);
  }

 private:
  void run(const detail::Call& call) {
    const detail::WholeAssignment whole(call);
    capture_->replay(call);
    detail::WholeAssignment::finish();
  }

  std::unique_ptr<detail::Capture<xpu>> capture_;
};

}  // namespace gnomon
