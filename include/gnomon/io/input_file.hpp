#pragma once

#include <fcntl.h>

#include <string>

#include <gnomon/io/descriptor.hpp>

namespace gnomon::detail {

/// A regular file, open for reading. A save that replaces it meanwhile does not disturb it.
class InputFile {
 public:
  explicit InputFile(const FileCall& file) : file_(file) {
    const char* path = file.checked_path();
    // Without O_NONBLOCK, opening a pipe waits for a writer.
    const auto open = [&] { return ::open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK); };
    if (!descriptor_.adopt(despite_signals(open))) file.fail_in_system("cannot open it");
    struct stat status{};
    if (::fstat(descriptor_.number(), &status) != 0) file.fail_in_system("cannot examine it");
    check_regular_file(status, file);
    if (::fcntl(descriptor_.number(), F_SETFL, 0) != 0) file.fail_in_system("cannot open it");
    size_ = status.st_size;
  }

  index_t size() const { return size_; }

  void read(char* to, index_t offset, index_t bytes) const {
    for (index_t done = 0; done < bytes;) {
      const auto count = despite_signals([&] {
        return ::pread(descriptor_.number(), to + done, static_cast<std::size_t>(bytes - done),
                       offset + done);
      });
      if (count < 0) file_.fail_in_system("cannot read it");
      if (count == 0) file_.fail("it was truncated while it was being read");
      done += count;
    }
  }

  /// Shorter than `most` if the file ends first.
  std::string text(index_t offset, index_t most) const {
    const index_t bytes = clamped<index_t>(size_ - offset, 0, most);
    std::string result(static_cast<std::size_t>(bytes), '\0');
    read(result.data(), offset, bytes);
    return result;
  }

 private:
  FileCall file_;
  Descriptor descriptor_;
  index_t size_ = 0;
};

}  // namespace gnomon::detail
