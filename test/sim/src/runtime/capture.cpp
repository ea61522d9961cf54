#include "runtime/capture.hpp"

#include <algorithm>

namespace gnomon_sim {
namespace {

using Graph = std::vector<Work>;

struct Captures {
  std::vector<std::shared_ptr<Capture>> active;
  HandleTable<cudaGraph_t, Graph> graphs;
  HandleTable<cudaGraphExec_t, Graph> executables;
};

Captures& captures() { return leaked<Captures>(); }

void begin_capture(const std::shared_ptr<Stream>& stream, cudaStreamCaptureMode mode) {
  check(!stream->is_legacy, cudaErrorStreamCaptureUnsupported);
  check(stream->capture == nullptr, cudaErrorIllegalState);
  const auto& capture = captures().active.emplace_back(std::make_shared<Capture>());
  capture->mode = mode;
  capture->thread = std::this_thread::get_id();
  join_capture(*stream, capture, {});
}

cudaGraph_t end_capture(const std::shared_ptr<Stream>& origin) {
  const std::shared_ptr<Capture> capture = origin->capture;
  check(capture != nullptr, cudaErrorIllegalState);
  check(capture->streams.front() == origin, cudaErrorStreamCaptureUnmatched);
  check(capture->mode == cudaStreamCaptureModeRelaxed ||
            capture->thread == std::this_thread::get_id(),
        cudaErrorStreamCaptureWrongThread);
  const auto joined = static_cast<size_t>(std::ranges::count(origin->captured_before, true));
  for (const auto& stream : capture->streams) {
    stream->capture = nullptr;
    stream->captured_before.clear();
  }
  capture->streams.clear();
  std::erase(captures().active, capture);
  check(!capture->is_invalidated, cudaErrorStreamCaptureInvalidated);
  check(joined == capture->work.size(), cudaErrorStreamCaptureUnjoined);
  return captures().graphs.add(std::make_shared<Graph>(std::move(capture->work)));
}

}  // namespace

void Capture::violate(cudaError_t code) {
  is_invalidated = true;
  throw Refusal{code};
}

void capture_work(Stream& stream, Operation operation) {
  Capture& capture = *stream.capture;
  check(!capture.is_invalidated, cudaErrorStreamCaptureInvalidated);
  capture.work.push_back(std::move(operation.work));
  stream.captured_before.resize(capture.work.size());
  stream.captured_before.back() = true;
}

void join_capture(Stream& stream, const std::shared_ptr<Capture>& capture,
                  const std::vector<bool>& before) {
  if (stream.is_legacy) capture->violate(cudaErrorStreamCaptureImplicit);
  if (stream.capture == nullptr) {
    stream.capture = capture;
    capture->streams.push_back(stream.shared_from_this());
  }
  if (stream.capture != capture) stream.capture->violate(cudaErrorStreamCaptureMerge);
  stream.captured_before.resize(capture->work.size());
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i]) stream.captured_before[i] = true;
  }
}

void check_not_capturing(const Stream& stream) {
  if (stream.capture != nullptr) stream.capture->violate(cudaErrorStreamCaptureUnsupported);
}

void check_no_capture_on(int device) {
  for (const auto& capture : captures().active) {
    if (capture->streams.front()->device == device) check_not_capturing(*capture->streams.front());
  }
}

void check_legacy_stream_is_free(int device) {
  for (const auto& capture : captures().active) {
    for (const auto& stream : capture->streams) {
      if (stream->device == device && (stream->flags & cudaStreamNonBlocking) == 0) {
        capture->violate(cudaErrorStreamCaptureImplicit);
      }
    }
  }
}

void check_unsafe_call_is_allowed() {
  for (const auto& capture : captures().active) {
    const bool is_own = capture->thread == std::this_thread::get_id();
    if (capture->mode == cudaStreamCaptureModeGlobal ||
        (capture->mode == cudaStreamCaptureModeThreadLocal && is_own)) {
      capture->violate(cudaErrorStreamCaptureUnsupported);
    }
  }
}

}  // namespace gnomon_sim

using namespace gnomon_sim;

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return api_call([&] { begin_capture(stream_of(stream), mode); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return api_call([&] {
    output(graph) = nullptr;
    *graph = end_capture(stream_of(stream));
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return api_call([&] {
    const std::shared_ptr<Capture> capture = stream_of(stream)->capture;
    output(status) = cudaStreamCaptureStatusNone;
    if (capture == nullptr) return;
    *status = capture->is_invalidated ? cudaStreamCaptureStatusInvalidated
                                      : cudaStreamCaptureStatusActive;
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return api_call(
      [&] { output(executable) = captures().executables.add(captures().graphs.at(graph)); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return api_call([&] {
    const std::shared_ptr<Graph> graph = captures().executables.at(executable);
    const auto target = stream_of(stream);
    for (const Work& work : *graph) enqueue(*target, {.work = work, .after = {}});
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return api_call([&] { captures().graphs.remove(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return api_call([&] { captures().executables.remove(executable); });
}
