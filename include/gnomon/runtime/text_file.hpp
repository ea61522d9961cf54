#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include <gnomon/runtime/watch.hpp>

// Writes a trace. Every file that assigns compiles this, so it does without io's heavier classes.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

[[noreturn]] __attribute__((cold)) inline void fail_to_write(const char* path, int cause,
                                                             const Call& call) {
  call.fail<IoError>("cannot write ", path, ": ", std::strerror(cause));
}

/// A pipe, a device, or a descriptor that the process has open: written to, and never replaced.
__attribute__((cold)) inline bool is_stream(const char* path) {
  struct stat status{};
  return ::stat(path, &status) == 0 &&
         (!S_ISREG(status.st_mode) || std::strncmp(path, "/dev/std", 8) == 0 ||
          std::strncmp(path, "/dev/fd/", 8) == 0 || std::strncmp(path, "/proc/self/fd/", 14) == 0);
}

/// A pipe makes this wait for a reader.
__attribute__((cold)) inline std::FILE* open_to_append(const char* path, const Call& call) {
  std::FILE* const file = std::fopen(path, "ae");
  if (file == nullptr) fail_to_write(path, errno, call);
  return file;
}

/// Returns 0, or the `errno` of the failure.
__attribute__((cold)) inline int write_and_close(std::FILE* file, const std::string& text) {
  // A reader that has left, or `ulimit -f`, would end the process by one of these.
  sigset_t fatal;
  sigset_t before;
  sigemptyset(&fatal);
  sigaddset(&fatal, SIGPIPE);
  sigaddset(&fatal, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &fatal, &before);
  int cause = std::fwrite(text.data(), 1, text.size(), file) == text.size() ? 0 : errno;
  if (std::fclose(file) != 0 && cause == 0) cause = errno;
  const timespec at_once{};
  if (cause == EPIPE || cause == EFBIG) sigtimedwait(&fatal, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return cause;
}

/// A failure leaves the file whole. Returns 0, or its `errno`.
__attribute__((cold)) inline int replace_text(const char* path, const std::string& text) {
  std::string partial;
  append(partial, {path, ".", getpid(), ".", thread_number(), ".partial"});
  std::FILE* const file = std::fopen(partial.c_str(), "we");
  if (file == nullptr) return errno;
  struct stat old{};
  if (::stat(path, &old) == 0) ::fchmod(fileno(file), old.st_mode & 0777);
  int cause = write_and_close(file, text);
  if (cause == 0 && std::rename(partial.c_str(), path) != 0) cause = errno;
  if (cause != 0) std::remove(partial.c_str());
  return cause;
}

/// The path keeps its kind: only a regular file is replaced, behind any links.
__attribute__((cold)) inline void save_text(const char* path, const std::string& text,
                                            const Call& call) {
  char target[PATH_MAX];
  struct stat status{};
  const bool exists = ::realpath(path, target) != nullptr;
  const bool leads_nowhere = !exists && ::lstat(path, &status) == 0;
  const int cause = is_stream(path) || leads_nowhere
                        ? write_and_close(open_to_append(path, call), text)
                        : replace_text(exists ? target : path, text);
  if (cause != 0) fail_to_write(path, cause, call);
}

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
