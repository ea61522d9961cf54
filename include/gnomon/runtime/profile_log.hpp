#pragma once

#include <cstdio>
#include <memory>
#include <mutex>
#include <string>

#include <gnomon/runtime/watch.hpp>

namespace gnomon {

/// The launches of one OP from one line.
struct ProfileRow {
  std::string op;
  SourceLocation where;
  bool on_gpu = false;
  index_t count = 0;
  std::int64_t nanoseconds = 0;
  /// The least that they must read and write; 0 if that is not known.
  index_t bytes = 0;
};

namespace detail {

/// A time that the device has yet to give.
class PendingTime {
 public:
  static constexpr std::int64_t kNotYet = -1;
  /// The context has died. Any later CUDA call says so.
  static constexpr std::int64_t kLost = -2;

  PendingTime(const PendingTime&) = delete;
  PendingTime& operator=(const PendingTime&) = delete;
  virtual ~PendingTime() = default;

  virtual std::int64_t nanoseconds(bool wait) const = 0;

 protected:
  PendingTime() = default;
};

struct Measurement {
  LaunchSite site;
  index_t bytes = 0;
  /// -1 for the CPU.
  int device = -1;
  /// The thread or the stream.
  std::uintptr_t lane = 0;
  std::int64_t start = 0;
  std::int64_t nanoseconds = 0;
  std::shared_ptr<const PendingTime> pending{};
};

/// Not through printf's `%f`, whose decimal point follows the locale.
__attribute__((cold)) inline std::string thousandths(std::int64_t value) {
  char text[32];
  std::snprintf(text, sizeof text, "%lld.%03lld", static_cast<long long>(value / 1000),
                static_cast<long long>(value % 1000));
  return text;
}

__attribute__((cold)) inline std::string json_string(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    char escaped[8] = {letter};
    if (letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < ' ') {
      std::snprintf(escaped, sizeof escaped, "\\u%04x", letter);
    }
    quoted += escaped;
  }
  return quoted += '"';
}

/// What one profiler has measured. Any thread may use it.
class ProfileLog {
 public:
  __attribute__((cold)) void add(const Measurement& measurement) {
    const std::lock_guard lock(mutex_);
    if (measurement.pending == nullptr) return enter(measurement, measurement.nanoseconds);
    *waiting_end_ = new Waiting{measurement};
    waiting_end_ = &(*waiting_end_)->next;
    // Each holds two CUDA events.
    constexpr int kMostWaiting = 4096;
    if (++waiting_count_ >= kMostWaiting) enter_waiting(false);
  }

  /// Takes the times that are ready; with `wait`, all.
  __attribute__((cold)) void collect(bool wait) {
    const std::lock_guard lock(mutex_);
    enter_waiting(wait);
  }

  /// Calls `each` on the rows, the longest time first.
  template <class Each>
  void for_each_row(const Each& each) {
    const std::lock_guard lock(mutex_);
    enter_waiting(true);
    sort_rows();
    for (const Row* row = rows_; row != nullptr; row = row->next) each(row->row);
  }

  /// In Chrome's trace format, with the rows under `table`.
  __attribute__((cold)) std::string trace() {
    std::string table;
    for_each_row([&](const ProfileRow& row) {
      table += text_of(table.empty() ? "\n" : ",\n", "{\"op\":", json_string(row.op), ",\"where\":",
                       json_string(text_of_line(row.where)), ",\"device\":\"",
                       row.on_gpu ? "gpu" : "cpu", "\",\"count\":", row.count, ",\"nanoseconds\":",
                       row.nanoseconds, ",\"bytes\":", row.bytes, ",\"gb_per_second\":",
                       gigabytes_per_second(row), "}");
    });
    const std::lock_guard lock(mutex_);
    return text_of("{\"table\":[", table, "],\n\"eventsLeftOut\":", events_left_out_,
                   ",\n\"traceEvents\":[", events_, "]}\n");
  }

  static std::string gigabytes_per_second(const ProfileRow& row) {
    const double rate = static_cast<double>(row.bytes) /
                        static_cast<double>(greater<std::int64_t>(row.nanoseconds, 1));
    return thousandths(static_cast<std::int64_t>(1000 * lesser(rate, 1e12)));
  }

  ProfileLog() = default;
  ProfileLog(const ProfileLog&) = delete;
  ProfileLog& operator=(const ProfileLog&) = delete;
  ~ProfileLog() {
    while (waiting_ != nullptr) delete std::exchange(waiting_, waiting_->next);
    while (rows_ != nullptr) delete std::exchange(rows_, rows_->next);
    while (lanes_ != nullptr) delete std::exchange(lanes_, lanes_->next);
  }

  /// The next of those that are running.
  ProfileLog* next_running = nullptr;

 private:
  // Plain lists, because every file that assigns compiles this class.
  struct Waiting {
    Measurement measurement;
    Waiting* next = nullptr;
  };

  struct Row {
    LaunchSite site;
    ProfileRow row;
    Row* next;
  };

  struct Lane {
    int device;
    std::uintptr_t id;
    int number;
    std::int64_t free_from;
    Lane* next;
  };

  __attribute__((cold)) void enter_waiting(bool wait) {
    while (waiting_ != nullptr) {
      const std::int64_t time = waiting_->measurement.pending->nanoseconds(wait);
      if (time == PendingTime::kNotYet) return;
      if (time != PendingTime::kLost) enter(waiting_->measurement, time);
      delete std::exchange(waiting_, waiting_->next);
      --waiting_count_;
    }
    waiting_end_ = &waiting_;
  }

  __attribute__((cold)) void enter(const Measurement& measurement, std::int64_t nanoseconds) {
    ProfileRow& row = row_of(measurement);
    ++row.count;
    row.nanoseconds += nanoseconds;
    row.bytes += measurement.bytes;
    constexpr std::size_t kMostTraceBytes = std::size_t{128} << 20;
    if (events_.size() >= kMostTraceBytes) {
      ++events_left_out_;
      return;
    }
    // A kernel starts when it has been queued and the one before it has ended.
    Lane& lane = lane_of(measurement);
    const std::int64_t start = row.on_gpu ? greater(measurement.start, lane.free_from) : measurement.start;
    lane.free_from = start + nanoseconds;
    events_ += text_of(",\n{\"ph\":\"X\",\"name\":", json_string(row.op), ",\"pid\":", lane.device + 1,
                       ",\"tid\":", lane.number, ",\"ts\":", thousandths(start), ",\"dur\":",
                       thousandths(nanoseconds), ",\"args\":{\"where\":",
                       json_string(text_of_line(row.where)), ",\"bytes\":", measurement.bytes, "}}");
  }

  /// One kernel name can stand for several kernels.
  __attribute__((cold)) ProfileRow& row_of(const Measurement& measurement) {
    const LaunchSite& site = measurement.site;
    const bool on_gpu = measurement.device >= 0;
    for (Row* known = rows_; known != nullptr; known = known->next) {
      const ProfileRow& row = known->row;
      if (row.on_gpu != on_gpu || row.where.line() != site.caller.line()) continue;
      if (known->site == site ||
          (row.op == site.name() && text_of_line(row.where) == text_of_line(site.caller))) {
        return known->row;
      }
    }
    rows_ = new Row{site, {site.name(), site.caller, on_gpu}, rows_};
    return rows_->row;
  }

  __attribute__((cold)) Lane& lane_of(const Measurement& measurement) {
    const int device = measurement.device;
    for (Lane* lane = lanes_; lane != nullptr; lane = lane->next) {
      if (lane->device == device && lane->id == measurement.lane) return *lane;
    }
    events_ += text_of(events_.empty() ? "\n" : ",\n", "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":",
                       device + 1, ",\"args\":{\"name\":\"", device < 0 ? "cpu" : "gpu ",
                       device < 0 ? TextPart("") : TextPart(device), "\"}}");
    lanes_ = new Lane{device, measurement.lane, lanes_ != nullptr ? lanes_->number + 1 : 1, 0, lanes_};
    return *lanes_;
  }

  __attribute__((cold)) void sort_rows() {
    for (Row* rest = std::exchange(rows_, nullptr); rest != nullptr;) {
      Row* const row = std::exchange(rest, rest->next);
      Row** place = &rows_;
      while (*place != nullptr && (*place)->row.nanoseconds > row->row.nanoseconds) {
        place = &(*place)->next;
      }
      row->next = std::exchange(*place, row);
    }
  }

  std::mutex mutex_;
  Waiting* waiting_ = nullptr;
  Waiting** waiting_end_ = &waiting_;
  int waiting_count_ = 0;
  Row* rows_ = nullptr;
  Lane* lanes_ = nullptr;
  std::string events_;
  index_t events_left_out_ = 0;
};

/// The logs that launches go to.
class RunningProfiles {
 public:
  static bool any() { return count_.load(std::memory_order_relaxed) > 0; }

  __attribute__((cold)) static void set(ProfileLog& log, bool running) {
    const std::lock_guard lock(mutex_);
    ProfileLog** place = &first_;
    while (*place != nullptr && *place != &log) place = &(*place)->next_running;
    if (running == (*place != nullptr)) return;
    *place = running ? &log : std::exchange(log.next_running, nullptr);
    count_ += running ? 1 : -1;
    watchers += running ? 1 : -1;
  }

  __attribute__((cold)) static void add(const Measurement& measurement) {
    const std::lock_guard lock(mutex_);
    for (ProfileLog* log = first_; log != nullptr; log = log->next_running) log->add(measurement);
  }

  __attribute__((cold)) static void collect(bool wait) {
    const std::lock_guard lock(mutex_);
    for (ProfileLog* log = first_; log != nullptr; log = log->next_running) log->collect(wait);
  }

 private:
  static inline std::mutex mutex_;
  static inline ProfileLog* first_ = nullptr;
  static inline std::atomic<int> count_{0};
};

}  // namespace detail
}  // namespace gnomon
