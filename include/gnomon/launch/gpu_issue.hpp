#pragma once

#include <gnomon/launch/gpu_launch.hpp>
#include <gnomon/runtime/byte_copy.hpp>
#include <gnomon/runtime/gpu_timer.hpp>

#if defined(__CUDACC__)
// What surrounds every launch, and every call into one of CUDA's libraries. None of it depends on
// the kernel, so a file compiles it once.
namespace gnomon::detail {

class RecordedGpuLaunch final : public RecordedLaunch {
 public:
  explicit RecordedGpuLaunch(const LaunchRecord& launch)
      : launch_(launch), arguments_(launch.arguments, launch.argument_bytes) {
    launch_.arguments = arguments_.data();
  }

  inline void repeat(StreamRef stream) override;

 private:
  LaunchRecord launch_;
  ByteCopy arguments_;
};

__attribute__((cold)) inline void record_on_gpu(LaunchRecord& launch, const Call& call) {
  Recording& recording = *this_thread.recording;
  recording.check_device(true, call);
  auto recorded = std::make_unique<RecordedGpuLaunch>(launch);
  launch.native = recording.enter(launch.stream, call);
  launch.stop = recording.stop_flag;
  if (launch.native != nullptr) launch.issue(launch);
  recording.add(recorded.release());
}

__attribute__((noinline)) inline void issue_watched(LaunchRecord& launch, const Call& call) {
  if (this_thread.recording != nullptr) return record_on_gpu(launch, call);
  const index_t bytes = std::exchange(this_thread.coming_bytes, 0);
  QueuedGpuWork* const queued = QueuedGpuWork::of_this_thread(call);
  if (queued != nullptr) launch.stop = queued->flag_on(launch.stream.device, call);
  if (RunningProfiles::any()) {
    collect_times_at_exit();
    measure_on_gpu(launch.site, bytes, launch.stream, call, [&] { launch.issue(launch); });
  } else {
    launch.issue(launch);
  }
  if (queued != nullptr) queued->note_launch(launch.stream, call);
}

GNOMON_DETAIL_ENTRY void launch_on_gpu(LaunchRecord launch) {
  const Call call{"Launch", launch.site.caller};
  const WholeAssignment whole(call);
  launch.stream = Runtime<gpu>::resolved(launch.stream, call);
  launch.native = native_of(launch.stream);
  launch.stop = {};
  const DeviceGuard guard(launch.stream.device, call);
  const bool is_hosts =
      this_thread.recording == nullptr && HostCapture::takes_launch(launch.stream);
  check_before_launch(launch.site);
  if (this_thread.recording == nullptr) ++activity.launches;
  // The host program's graph runs when it likes, so no scope can stop it and no profiler time it.
  is_watched() && !is_hosts ? issue_watched(launch, call) : launch.issue(launch);
}

inline void RecordedGpuLaunch::repeat(StreamRef stream) {
  LaunchRecord launch = launch_;
  launch.stream = stream;
  launch_on_gpu(launch);
}

}  // namespace gnomon::detail
#endif
