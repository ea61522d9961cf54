#pragma once

#include <gnomon/runtime/host_capture.hpp>

#if defined(__CUDACC__)
#include <list>
#include <mutex>
#include <vector>

namespace gnomon::detail {

/// Keeps what the host program's graphs use for as long as they live. CUDA reports the end of a
/// graph in a callback that may not call CUDA, so a later allocation does the freeing.
class HostGraphs {
 public:
  /// A `key` lets `find` give it back.
  static void keep(const HostCapture& capture, std::shared_ptr<void> thing, const Call& call,
                   const void* key = nullptr) {
    const std::lock_guard lock(mutex_);
    entry_of(capture, call).things.push_back({key, std::move(thing)});
  }

  static void* find(const HostCapture& capture, const void* key) {
    const std::lock_guard lock(mutex_);
    for (const Entry& entry : entries()) {
      if (entry.id != capture.id) continue;
      for (const Kept& kept : entry.things) {
        if (kept.key == key) return kept.thing.get();
      }
    }
    return nullptr;
  }

  /// For a `Release::function`: takes over memory that captured launches may use. False if it is to
  /// be freed now. Some device that is in use must be current.
  static bool take_over(void* memory, const Release& release) noexcept {
    if (is_freeing_) return false;
    const HostCapture own = HostCapture::of(release.stream);
    const HostCapture capture = own ? own : HostCapture::of_scope();
    if (!capture) return false;
    release.ledger->take_back(release.bytes);
    try {
      const Call call{"free", {}};
      Release later = release;
      if (release.stream.device >= 0) {
        if (!own) finish_outside_capture(release.stream, call);
        // Its own stream may be gone by then.
        later.stream = SideStream(release.stream.device, call).get();
      }
      const auto block = std::make_shared<Memory>();
      keep(capture, block, call);
      *block = Memory(memory, later);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // It leaks: to free it would be worse.
    }
    return true;
  }

  static void free_what_is_unused() {
    if (ended_ == 0 || this_thread.recording != nullptr) return;
    std::list<Entry> unused;
    {
      const std::lock_guard lock(mutex_);
      for (auto next = entries().begin(); next != entries().end();) {
        const auto entry = next++;
        if (!entry->has_ended) continue;
        unused.splice(unused.end(), entries(), entry);
        --ended_;
      }
    }
    const bool was_freeing = std::exchange(is_freeing_, true);
    unused.clear();
    is_freeing_ = was_freeing;
  }

 private:
  struct Kept {
    const void* key;
    std::shared_ptr<void> thing;
  };

  struct Entry {
    unsigned long long id = 0;
    std::vector<Kept> things;
    std::atomic<bool> has_ended{false};
  };

  GNOMON_DETAIL_SHARED static std::list<Entry>& entries() {
    static auto* const all = new std::list<Entry>;
    return *all;
  }

  static void note_end(void* entry) {
    ++ended_;
    static_cast<Entry*>(entry)->has_ended = true;
  }

  __attribute__((noinline, cold)) static Entry& entry_of(const HostCapture& capture,
                                                         const Call& call) {
    for (Entry& entry : entries()) {
      if (entry.id == capture.id && !entry.has_ended) return entry;
    }
    Entry& entry = entries().emplace_back();
    entry.id = capture.id;
    if (capture.graph == nullptr) {
      note_end(&entry);
      return entry;
    }
    cudaUserObject_t object = nullptr;
    check_cuda(cudaUserObjectCreate(&object, &entry, note_end, 1, cudaUserObjectNoDestructorSync),
               "cudaUserObjectCreate", call);
    check_cuda(cudaGraphRetainUserObject(capture.graph, object, 1, cudaGraphUserObjectMove),
               "cudaGraphRetainUserObject", call);
    return entry;
  }

  GNOMON_DETAIL_SHARED static inline std::mutex mutex_;
  GNOMON_DETAIL_SHARED static inline std::atomic<int> ended_{0};
  GNOMON_DETAIL_SHARED static inline thread_local bool is_freeing_ = false;
};

}  // namespace gnomon::detail
#endif
