#pragma once

#include <gnomon/runtime/gpu_device.hpp>

#if defined(__CUDACC__)
#include <mutex>
#include <vector>

namespace gnomon::detail {

/// Lets go of things that work on unknown streams may be using. That takes a wait for the device,
/// which would spoil a capture, so there it is put off until the next such wait.
class LateRelease {
 public:
  static constexpr int kEveryDevice = -1;

  /// Some device that is in use must be current.
  static void after_all_work(int device, void* thing, void (*release)(void*)) noexcept {
    if (HostCapture::is_likely()) return put_off(thing, release);
    Things earlier = take_put_off();
    wait_for(earlier.empty() ? device : kEveryDevice);
    earlier.clear();
    release(thing);
  }

  /// The thread must not be capturing.
  static void catch_up() {
    const Things earlier = take_put_off();
    if (!earlier.empty()) wait_for(kEveryDevice);
  }

 private:
  using Thing = std::unique_ptr<void, void (*)(void*)>;
  using Things = std::vector<Thing>;

  GNOMON_DETAIL_SHARED static Things& waiting() {
    static auto* const things = new Things;
    return *things;
  }

  /// Without room to note it, the thing leaks: to free it would be worse.
  __attribute__((noinline, cold)) static void put_off(void* thing,
                                                      void (*release)(void*)) noexcept {
    const std::lock_guard lock(mutex_);
    try {
      waiting().emplace_back(thing, release);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  static Things take_put_off() {
    const std::lock_guard lock(mutex_);
    return std::exchange(waiting(), {});
  }

  __attribute__((noinline, cold)) static void wait_for(int device) {
    const auto wait = [](int ordinal) {
      const DeviceGuard guard(ordinal);
      check_cuda_quietly(wait_for_device());
    };
    device == kEveryDevice ? GpuDevice::for_each_ordinal(wait) : wait(device);
  }

  GNOMON_DETAIL_SHARED static inline std::mutex mutex_;
};

}  // namespace gnomon::detail
#endif
