#pragma once

#include <memory>

#include <gnomon/expr/copy.hpp>

namespace gnomon {
namespace detail {

class EventState {
 public:
  EventState(const EventState&) = delete;
  EventState& operator=(const EventState&) = delete;
  virtual ~EventState() = default;

  virtual bool is_done(const Call& call) const = 0;
  virtual void wait(const Call& call) const = 0;

 protected:
  EventState() = default;
};

class GpuEvent;

}  // namespace detail

/// The end of a copy that was queued. One that is default-constructed has been reached.
class Event {
 public:
  Event() = default;

  /// Like `Stream::synchronize`, for the work up to the copy.
  void wait(SourceLocation caller = SourceLocation::current()) const {
    if (state_ != nullptr) state_->wait({"wait", caller});
  }

  /// Whether `wait` would return at once. If so, it throws what that would.
  [[nodiscard]] bool ready(SourceLocation caller = SourceLocation::current()) const {
    if (state_ != nullptr && !state_->is_done({"ready", caller})) return false;
    wait(caller);
    return true;
  }

 private:
  friend detail::GpuEvent;

  explicit Event(std::shared_ptr<const detail::EventState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::EventState> state_;
};

#if defined(__CUDACC__)
namespace detail {

class GpuEvent final : public EventState {
 public:
  GpuEvent(StreamRef stream, const Call& call)
      : stream_(stream), owner_(Runtime<gpu>::owner_of(stream, call)) {
    const DeviceGuard guard(stream.device, call);
    event_ = make_event(cudaEventDisableTiming, call);
  }

  static Event handle_of(std::shared_ptr<const GpuEvent> event) { return Event(std::move(event)); }

  void record(const Call& call) {
    const DeviceGuard guard(stream_.device, call);
    mark_ = LaunchJournal::get().mark();
    is_captured_ = static_cast<bool>(HostCapture::of(stream_));
    if (!is_captured_) record_event(event_.get(), native_of(stream_), call);
  }

  bool is_done(const Call& call) const override {
    refuse_if_captured(call);
    const DeviceGuard guard(stream_.device, call);
    const cudaError_t status = cudaEventQuery(event_.get());
    if (is_pending(status)) return false;
    check_cuda(status, "work queued before this copy failed", call);
    return true;
  }

  void wait(const Call& call) const override {
    refuse_if_captured(call);
    const DeviceGuard guard(stream_.device, call);
    wait_interruptibly([&] { return cudaEventQuery(event_.get()); },
                       [&] { return cudaEventSynchronize(event_.get()); }, call);
    Runtime<gpu>::after_wait(stream_, mark_, call);
  }

 private:
  void refuse_if_captured(const Call& call) const {
    if (!is_captured_) return;
    call.fail<Error>("the copy is part of the program's CUDA graph; wait for a launch of that");
  }

  StreamRef stream_;
  std::shared_ptr<void> owner_;
  EventHandle event_;
  index_t mark_ = 0;
  bool is_captured_ = false;
};

inline bool is_pinned(const void* memory, int device, const Call& call) {
  const DeviceGuard guard(device, call);
  cudaPointerAttributes attributes{};
  check_cuda(cudaPointerGetAttributes(&attributes, memory), "cudaPointerGetAttributes", call);
  return attributes.type == cudaMemoryTypeHost;
}

inline Event queue_copy_with_event(void* to, const void* from, index_t bytes, StreamRef stream,
                                   const Call& call) {
  // Made first, so that a copy is not left running with nothing to wait on.
  auto event = std::make_shared<GpuEvent>(stream, call);
  Runtime<gpu>::queue_copy(to, from, bytes, stream, call);
  event->record(call);
  return GpuEvent::handle_of(std::move(event));
}

}  // namespace detail
#endif

/// Queues a copy between a GPU and pinned host memory, on the GPU tensor's stream. Leave the host's
/// elements alone until the event is reached. With other host memory, or none on a GPU, it is
/// `copy`.
template <class To, class From, int N, class T, class U>
[[nodiscard]] Event copy_async(const Tensor<To, N, T>& destination,
                               const Tensor<From, N, U>& source,
                               SourceLocation caller = SourceLocation::current()) {
  static_assert(std::is_same_v<T, std::remove_const_t<U>>,
                "gnomon: copy_async needs a writable destination of the source's element type");
  static_assert(std::is_same_v<To, cpu> || std::is_same_v<From, cpu>,
                "gnomon: copy between gpu tensors does not wait, so use that");
  const detail::Call call{"copy_async", caller};
  if (destination.shape() != source.shape() || !destination.is_contiguous() ||
      !source.is_contiguous()) {
    call.fail("both tensors must be contiguous and of one shape, and these are ",
              destination.shape(), " with strides ", detail::TensorAccess::strides(destination),
              " and ", source.shape(), " with strides ", detail::TensorAccess::strides(source));
  }
#if defined(__CUDACC__)
  if constexpr (!std::is_same_v<To, From>) {
    constexpr bool kUploads = std::is_same_v<To, gpu>;
    const auto stream = detail::Runtime<gpu>::resolved(
        kUploads ? detail::TensorAccess::stream(destination) : detail::TensorAccess::stream(source),
        call);
    const void* const on_host = kUploads ? source.data() : destination.data();
    if (source.size() > 0 && detail::is_pinned(on_host, stream.device, call)) {
      detail::note_write(detail::address_of(destination.data()), caller);
      return detail::queue_copy_with_event(destination.data(), source.data(),
                                           source.size() * detail::kSizeOf<T>, stream, call);
    }
  }
#endif
  copy(destination, source, caller);
  return {};
}

}  // namespace gnomon
