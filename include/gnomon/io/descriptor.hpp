#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include <gnomon/io/file_call.hpp>

namespace gnomon::detail {

/// Repeats a system call for as long as a signal interrupts it.
template <class SystemCall>
auto despite_signals(const SystemCall& system_call) {
  auto result = system_call();
  while (result < 0 && errno == EINTR) result = system_call();
  return result;
}

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  /// Takes what `open` returned. False if that is a failure, which `errno` still describes.
  bool adopt(int number) {
    if (number < 0) return false;
    close();
    number_ = number;
    return true;
  }

  /// An interrupted `close` has released the descriptor too, so it is not repeated.
  bool close() { return number_ < 0 || ::close(std::exchange(number_, -1)) == 0 || errno == EINTR; }

  int number() const { return number_; }

 private:
  int number_ = -1;
};

/// Nothing else has a size to check a header against, or can be replaced in one step.
inline void check_regular_file(const struct stat& status, const FileCall& file) {
  if (S_ISREG(status.st_mode)) return;
  const char* kind = "a device or socket";
  if (S_ISDIR(status.st_mode)) kind = "a directory";
  if (S_ISFIFO(status.st_mode)) kind = "a pipe";
  file.fail("it is ", kind, ", not a regular file");
}

}  // namespace gnomon::detail
