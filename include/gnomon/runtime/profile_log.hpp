#pragma once

#include <cstdio>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>

#include <gnomon/core/json_text.hpp>
#include <gnomon/runtime/operator_names.hpp>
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
GNOMON_DETAIL_BEGIN_RARE_CODE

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

  void hold() const { ++holders_; }
  void drop() const {
    if (--holders_ == 0) delete this;
  }

 protected:
  PendingTime() = default;

 private:
  mutable std::atomic<int> holders_{1};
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
  /// Each log that waits for it holds it.
  const PendingTime* pending = nullptr;
  LaunchLabel label = this_thread.label;

  /// A general kernel goes by the name of what it computes.
  __attribute__((cold)) std::string op() const {
    if (!std::string_view(site.name()).starts_with("gnomon's ")) return site.name();
    if (label.name != nullptr) return label.name;
    return label.signature != nullptr ? operators_in(label.signature()) : site.name();
  }
};

/// Not through printf's `%f`, whose decimal point follows the locale.
struct Thousandths {
  __attribute__((noinline, cold)) explicit Thousandths(std::int64_t value) {
    std::snprintf(text, sizeof text, "%lld.%03lld", static_cast<long long>(value / 1000),
                  static_cast<long long>(value % 1000));
  }

  char text[32];
};

inline Thousandths gigabytes_per_second(const ProfileRow& row) {
  const double rate = static_cast<double>(row.bytes) /
                      static_cast<double>(greater<std::int64_t>(row.nanoseconds, 1));
  return Thousandths(static_cast<std::int64_t>(1000 * lesser(rate, 1e12)));
}

/// Appends the members that name a row, up to the end of `"where"`.
__attribute__((noinline, cold)) inline void append_json_names(std::string& json,
                                                              const ProfileRow& row,
                                                              const char* between) {
  const auto append_escaped = [&](const char* text) {
    if (text != nullptr) append_json_text(json, text, std::strlen(text));
  };
  append(json, {"\"name\":\""});
  append_escaped(row.op.c_str());
  append(json, {"\",", between, "\"where\":\""});
  append_escaped(row.where.file_name());
  append(json, {":", row.where.line(), "\""});
}

/// What one profiler has measured. Any thread may use it.
class ProfileLog {
 public:
  __attribute__((cold)) void add(const Measurement& measurement) {
    const std::lock_guard lock(mutex_);
    if (measurement.pending == nullptr) return enter(measurement, measurement.nanoseconds);
    *waiting_end_ = new Waiting{measurement};
    measurement.pending->hold();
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

  /// Calls `each(row, total)`, the longest time first. The total, which it returns too, has the
  /// summed count and time.
  template <class Each>
  ProfileRow for_each_row(const Each& each) {
    const std::lock_guard lock(mutex_);
    enter_waiting(true);
    sort_rows();
    ProfileRow total;
    for (const Row* row = rows_; row != nullptr; row = row->next) {
      total.count += row->row.count;
      total.nanoseconds += row->row.nanoseconds;
    }
    for (const Row* row = rows_; row != nullptr; row = row->next) each(row->row, total);
    return total;
  }

  /// In Chrome's trace format, with the rows under `table`.
  __attribute__((cold)) std::string trace() {
    std::string json = "{\"table\":[";
    const char* separator = "\n{";
    for_each_row([&](const ProfileRow& row, const ProfileRow& /*total*/) {
      append(json, {std::exchange(separator, ",\n{")});
      append_json_names(json, row, "");
      append(json, {",\"device\":\"", row.on_gpu ? "gpu" : "cpu", "\",\"count\":", row.count,
                    ",\"nanoseconds\":", row.nanoseconds, ",\"bytes\":", row.bytes,
                    ",\"gb_per_second\":", +gigabytes_per_second(row).text, "}"});
    });
    const std::lock_guard lock(mutex_);
    append(json, {"],\n"});
    if (this_process.rank >= 0) append(json, {"\"rank\":", this_process.rank, ",\n"});
    append(json, {"\"eventsLeftOut\":", events_left_out_, ",\n\"traceEvents\":[", events_, "]}\n"});
    return json;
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

    ~Waiting() { measurement.pending->drop(); }
  };

  struct Row {
    LaunchSite site;
    LaunchLabel label;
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
    const std::int64_t start =
        row.on_gpu ? greater(measurement.start, lane.free_from) : measurement.start;
    lane.free_from = start + nanoseconds;
    append(events_, {",\n{\"ph\":\"X\",\"pid\":", lane.device + 1, ",\"tid\":", lane.number,
                     ",\"ts\":", +Thousandths(start).text,
                     ",\"dur\":", +Thousandths(nanoseconds).text, ","});
    append_json_names(events_, row, "\"args\":{");
    append(events_, {",\"bytes\":", measurement.bytes, "}}"});
  }

  /// One kernel name can stand for several kernels.
  __attribute__((cold)) ProfileRow& row_of(const Measurement& measurement) {
    const LaunchSite& site = measurement.site;
    const bool on_gpu = measurement.device >= 0;
    const auto find = [&](const auto& matches) -> Row* {
      for (Row* known = rows_; known != nullptr; known = known->next) {
        const ProfileRow& row = known->row;
        if (row.on_gpu == on_gpu && row.where.line() == site.caller.line() && matches(*known))
          return known;
      }
      return nullptr;
    };
    // A name takes long to make.
    Row* known =
        find([&](const Row& row) { return row.site == site && row.label == measurement.label; });
    if (known != nullptr) return known->row;
    const std::string op = measurement.op();
    known = find([&](const Row& row) {
      return row.row.op == op &&
             std::strcmp(row.row.where.file_name(), site.caller.file_name()) == 0;
    });
    if (known != nullptr) return known->row;
    rows_ = new Row{site, measurement.label, {op, site.caller, on_gpu}, rows_};
    return rows_->row;
  }

  __attribute__((cold)) Lane& lane_of(const Measurement& measurement) {
    const int device = measurement.device;
    for (Lane* lane = lanes_; lane != nullptr; lane = lane->next) {
      if (lane->device == device && lane->id == measurement.lane) return *lane;
    }
    append(events_, {events_.empty() ? "\n" : ",\n",
                     "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":", device + 1,
                     ",\"args\":{\"name\":\"", text_of_rank(), device < 0 ? "cpu" : "gpu ",
                     device < 0 ? TextPart("") : TextPart(device), "\"}}"});
    lanes_ =
        new Lane{device, measurement.lane, lanes_ != nullptr ? lanes_->number + 1 : 1, 0, lanes_};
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
  GNOMON_DETAIL_SHARED static inline std::mutex mutex_;
  GNOMON_DETAIL_SHARED static inline ProfileLog* first_ = nullptr;
  GNOMON_DETAIL_SHARED static inline std::atomic<int> count_{0};
};

GNOMON_DETAIL_END_RARE_CODE
}  // namespace detail
}  // namespace gnomon
