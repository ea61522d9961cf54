#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include <gnomon/runtime/environment.hpp>
#include <gnomon/runtime/profile_log.hpp>
#include <gnomon/runtime/text_file.hpp>

namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

/// The profile that GNOMON_PROFILE asks for. It is never destroyed.
class ProfileOfProcess {
 public:
  /// Writes an empty trace at once, since a failure at exit could not be reported. A stream is only
  /// opened, for its reader must get one trace.
  __attribute__((cold)) static void start(const char* path, SourceLocation caller) {
    if (only_ == nullptr) only_ = new ProfileOfProcess;
    char folder[4096];
    // The program may change its directory.
    const bool is_relative = path[0] != '/' && getcwd(folder, sizeof folder) != nullptr;
    only_->path_.clear();
    append(only_->path_, {is_relative ? +folder : "", is_relative ? "/" : "", path});
    const Call call{"GNOMON_PROFILE", caller};
    const std::string own = only_->path_of_rank();
    if (is_stream(own.c_str())) {
      only_->stream_ = open_to_append(own.c_str(), call);
    } else {
      save_text(own.c_str(), only_->log_.trace(), call);
    }
    RunningProfiles::set(only_->log_, true);
    if (std::atexit(finish) != 0) call.fail<IoError>("cannot write ", path, ": ", "atexit failed");
  }

 private:
  __attribute__((noinline, cold)) std::string path_of_rank() const {
    std::string path = path_;
    if (this_process.ranks > 1 && !is_stream(path.c_str())) {
      // The ranks share their environment, so `a.json` becomes `a.rank2.json`.
      const std::size_t dot = path.find_last_of("./");
      const bool has_extension = dot != std::string::npos && path[dot] == '.';
      path.insert(has_extension ? dot : path.size(), text_of(".rank", this_process.rank));
    }
    return path;
  }

  __attribute__((cold)) static void finish() noexcept {
    if (getpid() != only_->process_) return;
    try {
      const std::string trace = only_->log_.trace();
      if (only_->stream_ != nullptr) {
        write_and_close(only_->stream_, trace);
      } else {
        save_text(only_->path_of_rank().c_str(), trace, {"GNOMON_PROFILE", {}});
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody is left to tell
    }
  }

  GNOMON_DETAIL_SHARED static inline ProfileOfProcess* only_ = nullptr;
  ProfileLog log_;
  std::string path_;
  std::FILE* stream_ = nullptr;
  pid_t process_ = getpid();
};

GNOMON_DETAIL_ENTRY void read_environment(SourceLocation caller) {
  static constinit std::mutex mutex;
  static constinit std::atomic<bool> is_read{false};
  if (is_read) return;
  const std::lock_guard lock(mutex);
  if (is_read) return;
  const auto is_on = [](const char* name) {
    const char* const value = std::getenv(name);
    return value != nullptr && std::strcmp(value, "1") == 0;
  };
  checks = {is_on("GNOMON_SYNC"), is_on("GNOMON_CHECK_FINITE")};
  const char* const profile = std::getenv("GNOMON_PROFILE");
  if (profile != nullptr && profile[0] != '\0') ProfileOfProcess::start(profile, caller);
  is_read = true;
  if (!checks.waits_after_launch && !checks.finite) --watchers;
}

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
