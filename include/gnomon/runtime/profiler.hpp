#pragma once

#include <concepts>
#include <cstdio>
#include <string>
#include <vector>

#include <gnomon/runtime/environment.hpp>
#include <gnomon/runtime/profile_log.hpp>
#include <gnomon/runtime/text_file.hpp>

namespace gnomon {

/// Measures the launches of all threads, from its construction on. Any thread may call any member
/// at any time. Those that report wait for the GPU work that has been measured.
class Profiler {
 public:
  Profiler() { start(); }
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler() { stop(); }

  void start() { detail::RunningProfiles::set(log_, true); }
  void stop() { detail::RunningProfiles::set(log_, false); }

  /// The longest time first. As a template it costs nothing in a file that does not call it.
  template <std::same_as<ProfileRow> Row = ProfileRow>
  std::vector<Row> rows() const {
    std::vector<Row> all;
    log_.for_each_row([&](const Row& row, const Row& /*total*/) { all.push_back(row); });
    return all;
  }

  std::string table() const {
    std::string text = line("count", "ms", "share", "bytes", "GB/s", "device", "OP and line");
    const ProfileRow total = log_.for_each_row([&](const ProfileRow& row, const ProfileRow& all) {
      text += line(
          row, all, row.on_gpu ? "gpu" : "cpu",
          detail::text_of(detail::text_of_rank(), row.op, ", ", detail::text_of_line(row.where)));
    });
    return text + line(total, total, "", "total");
  }

  /// For Perfetto or chrome://tracing.
  void save_trace(const std::string& path,
                  SourceLocation caller = SourceLocation::current()) const {
    detail::save_text(path.c_str(), log_.trace(), {"save_trace", caller});
  }

 private:
  static std::string line(const std::string& count, const std::string& time,
                          const std::string& share, const std::string& bytes,
                          const std::string& rate, const char* device, const std::string& what) {
    char columns[128];
    std::snprintf(columns, sizeof columns, "%9s %12s %7s %14s %10s  %-6s  ", count.c_str(),
                  time.c_str(), share.c_str(), bytes.c_str(), rate.c_str(), device);
    return columns + what + "\n";
  }

  static std::string line(const ProfileRow& row, const ProfileRow& total, const char* device,
                          const std::string& what) {
    using detail::text_of;
    const auto tenths = static_cast<index_t>(
        1000 * static_cast<double>(row.nanoseconds) /
        static_cast<double>(detail::greater<std::int64_t>(total.nanoseconds, 1)));
    return line(text_of(row.count), detail::Thousandths(row.nanoseconds / 1000).text,
                text_of(tenths / 10, ".", tenths % 10, "%"),
                row.bytes > 0 ? text_of(row.bytes) : "-",
                row.bytes > 0 ? +detail::gigabytes_per_second(row).text : "-", device, what);
  }

  mutable detail::ProfileLog log_;
};

}  // namespace gnomon
