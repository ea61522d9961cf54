#pragma once

#include <gnomon/runtime/stream_ref.hpp>
#include <gnomon/runtime/watch.hpp>

#if defined(__CUDACC__)
#include <mutex>
#include <vector>

namespace gnomon::detail {

/// The GPU launches, of all threads, that no wait has covered yet: the suspects of a late fault.
/// Repeats share an entry, so a loop of any length keeps all its lines.
class LaunchJournal {
 public:
  /// The stream of a user's own `<<<>>>`, which only a wait for the whole device covers.
  static constexpr StreamRef kUnknownStream{nullptr, -1};

  GNOMON_DETAIL_SHARED static LaunchJournal& get() {
    static auto* const journal = new LaunchJournal;
    return *journal;
  }

  /// `spelling` names the kernel if the site does not.
  void add(const LaunchSite& site, StreamRef stream, bool stoppable, const char* spelling = "") {
    const int thread = thread_number();
    const std::lock_guard lock(mutex_);
    ++launches_;
    // In a loop, the entry after the last one is the likeliest.
    for (std::size_t tried = 0; tried < entries_.size(); ++tried) {
      if (++last_ >= entries_.size()) last_ = 0;
      Entry& entry = entries_[last_];
      if (entry.site == site && entry.stream == stream && entry.thread == thread &&
          (site.name != nullptr || entry.spelling == spelling)) {
        ++entry.count;
        entry.stoppable |= stoppable;
        entry.latest = launches_;
        return;
      }
    }
    if (entries_.size() == kMostEntries) forget_the_stalest();
    entries_.push_back({site, spelling, stream, thread, stoppable, 1, launches_});
  }

  /// Take one before a wait, since the wait does not cover what other threads launch meanwhile.
  index_t mark() {
    const std::lock_guard lock(mutex_);
    return launches_;
  }

  /// A wait for the stream, or for all of its device, has passed.
  void settle(StreamRef stream, bool whole_device, index_t mark) {
    const std::lock_guard lock(mutex_);
    if (stops_under_way > 0) return;
    std::erase_if(entries_, [&](const Entry& entry) {
      const bool on_device = entry.stream.device == stream.device || entry.stream == kUnknownStream;
      return entry.latest <= mark && (whole_device ? on_device : entry.stream == stream);
    });
    if (entries_.empty()) has_forgotten_ = false;
  }

  /// No interrupt can cut short what the thread has launched so far.
  void mark_unstoppable(int thread) {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) entry.stoppable &= entry.thread != thread;
  }

  /// A line for each entry; with `only_stoppable_of`, for those that a thread's interrupt can stop.
  __attribute__((noinline, cold)) std::string text(int only_stoppable_of = 0) {
    const std::lock_guard lock(mutex_);
    std::string text =
        has_forgotten_ && only_stoppable_of == 0 ? "\n  older ones, which are no longer known" : "";
    for (const Entry& entry : entries_) {
      if (only_stoppable_of != 0 && (entry.thread != only_stoppable_of || !entry.stoppable))
        continue;
      text += text_of("\n  ", text_of_site(entry.site), entry.spelling, " (", entry.count,
                      entry.count == 1 ? " launch on " : " launches on ",
                      text_of_stream(entry.stream), ", by thread ", entry.thread, ")");
    }
    return text;
  }

  /// A kernel that was stopped passes a wait, but must stay in the list until that is reported.
  std::atomic<int> stops_under_way{0};

 private:
  struct Entry {
    LaunchSite site;
    std::string spelling;
    StreamRef stream;
    int thread;
    bool stoppable;
    index_t count;
    index_t latest;
  };

  static constexpr std::size_t kMostEntries = 512;

  static std::string text_of_stream(StreamRef stream) {
    if (stream == kUnknownStream) return "a stream of its own choice";
    if (stream.thread != 0) {
      return text_of("thread ", stream.thread, "'s own stream of device ", stream.device);
    }
    char name[32] = "the default stream";
    if (stream.native != nullptr) {
      std::snprintf(name, sizeof name, "stream %p", static_cast<void*>(stream.native));
    }
    return text_of(name, " of device ", stream.device);
  }

  __attribute__((noinline, cold)) void forget_the_stalest() {
    auto stalest = entries_.begin();
    for (auto entry = stalest; entry != entries_.end(); ++entry) {
      if (entry->latest < stalest->latest) stalest = entry;
    }
    entries_.erase(stalest);
    has_forgotten_ = true;
  }

  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::size_t last_ = 0;
  index_t launches_ = 0;
  bool has_forgotten_ = false;
};

}  // namespace gnomon::detail
#endif
