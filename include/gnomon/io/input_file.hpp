#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <memory>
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

  /// `file` is the call to blame, which may be a later one than that which opened the file.
  void read(char* to, index_t offset, index_t bytes, const FileCall& file) const {
    for (index_t done = 0; done < bytes;) {
      const auto count = despite_signals([&] {
        return ::pread(descriptor_.number(), to + done, static_cast<std::size_t>(bytes - done),
                       offset + done);
      });
      if (count < 0) file.fail_in_system("cannot read it");
      if (count == 0) file.fail("it was truncated while it was being read");
      done += count;
    }
  }

  /// Shorter than `most` if the file ends first.
  std::string text(index_t offset, index_t most) const {
    const index_t bytes = clamped<index_t>(size_ - offset, 0, most);
    std::string result(static_cast<std::size_t>(bytes), '\0');
    read(result.data(), offset, bytes, file_);
    return result;
  }

  /// Points at `offset`, and keeps the pages of some bytes from there on mapped for reading.
  std::shared_ptr<const void> mapped(index_t offset, index_t bytes, const FileCall& file) const {
    // To touch a page past the end would kill the process.
    char last = 0;
    read(&last, offset + bytes - 1, 1, file);
    const index_t before = offset % ::sysconf(_SC_PAGESIZE);
    const auto length = static_cast<std::size_t>(before + bytes);
    void* const pages =
        ::mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor_.number(), offset - before);
    if (pages == MAP_FAILED) file.fail_in_system("cannot map it");
    return {static_cast<const char*>(pages) + before,
            [pages, length](const void* /*first*/) { ::munmap(pages, length); }};
  }

 private:
  FileCall file_;
  Descriptor descriptor_;
  index_t size_ = 0;
};

}  // namespace gnomon::detail
