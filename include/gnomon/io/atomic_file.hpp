#pragma once

#include <fcntl.h>
#include <sys/resource.h>

#include <atomic>
#include <climits>
#include <cstdio>
#include <string>
#include <string_view>

#include <gnomon/io/descriptor.hpp>

namespace gnomon::detail {

/// Tests turn this off to take the path of file systems that have no unnamed files.
GNOMON_DETAIL_SHARED inline bool use_unnamed_files = true;

/// The path up to and with its last slash.
inline std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

/// Where a chain of symbolic links ends. Nothing need exist there.
inline std::string behind_links(const FileCall& file) {
  constexpr int kMostLinks = 40;
  std::string path = file.path;
  for (int followed = 0; followed <= kMostLinks; ++followed) {
    char target[PATH_MAX];
    const auto length = ::readlink(path.c_str(), target, sizeof target);
    if (length < 0 && errno != EINVAL && errno != ENOENT) file.fail_in_system("cannot examine it");
    if (length <= 0) return path;
    path = target[0] == '/' ? "" : folder_of(path);
    path.append(target, static_cast<std::size_t>(length));
  }
  file.fail_in_system("cannot examine it", ELOOP);
}

/// Writes a temporary file, which `commit` puts in the path's place in one step.
class AtomicFile {
 public:
  explicit AtomicFile(const FileCall& file) : file_(file) {
    struct stat old{};
    const bool replaces = examine_old_file(old);
    const std::string path = behind_links(file);
    name_ = path.substr(path.rfind('/') + 1);
    if (name_.empty()) file.fail("the path has no file name");
    const std::string folder = folder_of(path);
    const auto open = [&] { return ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); };
    if (!folder_.adopt(despite_signals(open))) file.fail_in_system("cannot open its folder");
    rlimit limit{};
    if (::getrlimit(RLIMIT_FSIZE, &limit) == 0) size_limit_ = limit.rlim_cur;
    create(replaces ? 0600 : 0666);
    if (replaces) take_permissions(old);
  }

  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() {
    if (!temporary_name_.empty()) ::unlinkat(folder_.number(), temporary_name_.c_str(), 0);
  }

  void write(std::string_view bytes) {
    while (!bytes.empty()) {
      // A write that starts at the limit would end the process with SIGXFSZ.
      if (written_ >= size_limit_) file_.fail_in_system("cannot write it", EFBIG);
      const auto count =
          despite_signals([&] { return ::write(temporary_.number(), bytes.data(), bytes.size()); });
      if (count <= 0) file_.fail_in_system("cannot write it", count < 0 ? errno : ENOSPC);
      bytes.remove_prefix(static_cast<std::size_t>(count));
      written_ += static_cast<rlim_t>(count);
    }
  }

  void commit() {
    if (!flush(temporary_)) file_.fail_in_system("cannot write it");
    if (temporary_name_.empty()) {
      const std::string unnamed = path_in_proc();
      name_temporary([&](const char* name) {
        return ::linkat(AT_FDCWD, unnamed.c_str(), folder_.number(), name, AT_SYMLINK_FOLLOW);
      });
    }
    if (!temporary_.close()) file_.fail_in_system("cannot write it");
    const auto rename = [&] {
      return ::renameat(folder_.number(), temporary_name_.c_str(), folder_.number(), name_.c_str());
    };
    if (despite_signals(rename) != 0) file_.fail_in_system("cannot replace it");
    temporary_name_.clear();
    if (!flush(folder_)) file_.fail_in_system("it is saved, but may not survive a power cut");
  }

 private:
  /// False if there is none.
  bool examine_old_file(struct stat& status) const {
    const char* path = file_.checked_path();
    if (::stat(path, &status) != 0) {
      if (errno != ENOENT) file_.fail_in_system("cannot examine it");
      return false;
    }
    check_regular_file(status, file_);
    // A rename asks only the folder, and would replace a file that was made read-only to keep it.
    if (::faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0 && errno == EACCES) {
      file_.fail_in_system("cannot write it");
    }
    return true;
  }

  void create(mode_t mode) {
    const auto open = [&](const char* name, int flags) {
      return ::openat(folder_.number(), name, flags | O_WRONLY | O_CLOEXEC, mode);
    };
#if defined(O_TMPFILE)
    // A file with no name vanishes with a killed process. Naming it later takes /proc.
    if (use_unnamed_files && temporary_.adopt(open(".", O_TMPFILE)) &&
        ::access(path_in_proc().c_str(), F_OK) == 0) {
      return;
    }
#endif
    temporary_.adopt(
        name_temporary([&](const char* name) { return open(name, O_CREAT | O_EXCL); }));
  }

  /// Tries names until `make` finds one free, and returns its result.
  template <class Make>
  int name_temporary(const Make& make) {
    while (true) {
      std::string name = text_of(".gnomon-", ::getpid(), "-", names_tried_.fetch_add(1), ".tmp");
      const int result = despite_signals([&] { return make(name.c_str()); });
      if (result >= 0) {
        temporary_name_ = std::move(name);
        return result;
      }
      if (errno != EEXIST) file_.fail_in_system("cannot create a file in its folder");
    }
  }

  /// As far as this user and this file system allow.
  void take_permissions(const struct stat& old) const {
    const int number = temporary_.number();
    const bool same_group = ::fchown(number, old.st_uid, old.st_gid) == 0 ||
                            ::fchown(number, static_cast<uid_t>(-1), old.st_gid) == 0;
    // Another group gets no more than everyone had.
    const mode_t group_bits = same_group ? 070U : (old.st_mode & 07U) << 3;
    ::fchmod(number, old.st_mode & (0707U | group_bits));
  }

  std::string path_in_proc() const { return text_of("/proc/self/fd/", temporary_.number()); }

  /// EINVAL means that the file system has nothing to flush.
  static bool flush(const Descriptor& descriptor) {
    return despite_signals([&] { return ::fsync(descriptor.number()); }) == 0 || errno == EINVAL;
  }

  GNOMON_DETAIL_SHARED static inline std::atomic<unsigned> names_tried_ = 0;

  FileCall file_;
  Descriptor folder_;
  Descriptor temporary_;
  std::string name_;
  std::string temporary_name_;
  rlim_t written_ = 0;
  rlim_t size_limit_ = RLIM_INFINITY;
};

/// Replaces the file with what `write(AtomicFile&)` writes.
template <class Write>
void replace_file(const FileCall& file, const Write& write) {
  try {
    AtomicFile output(file);
    write(output);
    output.commit();
  } catch (...) {
    // An exception that nobody catches runs no destructor, and would leave the temporary.
    throw;
  }
}

}  // namespace gnomon::detail
