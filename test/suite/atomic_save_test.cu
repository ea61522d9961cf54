// A save of either format leaves the old file or the new one, whole.
#include "support/files.hpp"
// After that header, which sets how the rest is compiled.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(atomic_saves)

namespace {

/// The child exits with 0 if `body` returns true. It must keep to the cpu.
template <class Body>
pid_t start_child(const Body& body) {
  const pid_t child = fork();
  BOOST_TEST_REQUIRE(child >= 0);
  if (child > 0) return child;
  try {
    _exit(body() ? 0 : 1);
  } catch (...) {
    _exit(2);
  }
}

int status_of(pid_t child) {
  int status = -1;
  BOOST_TEST(waitpid(child, &status, 0) == child);
  return status;
}

template <class Save>
bool fails_with(const char* cause, const Save& save) {
  try {
    save();
  } catch (const IoError& error) {
    return std::strstr(error.what(), cause) != nullptr;
  }
  return false;
}

mode_t mode_of(const std::string& path) {
  struct stat status{};
  BOOST_TEST(lstat(path.c_str(), &status) == 0);
  return status.st_mode;
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_full_disk_leaves_the_old_file_and_no_other) {
  for (const bool unnamed : {true, false}) {
    const Override route(detail::use_unnamed_files, unnamed);
    const Folder folder;
    const std::string path = folder.file_with("old");
    for (const rlim_t room : {0U, 50U, 1000U, 4000U}) {
      const pid_t child = start_child([&] {
        const rlimit limit{room, room};
        float x = 1;
        return setrlimit(RLIMIT_FSIZE, &limit) == 0 &&
               fails_with("too large", [&] { save_npy(path, repeated(x, 1000)); }) &&
               fails_with("too large", [&] { save_checkpoint(path, {{"x", repeated(x, 1000)}}); });
      });
      BOOST_TEST(status_of(child) == 0);
      check_same(read_file(path), "old");
      BOOST_TEST((folder.names() == Names{"given"}));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_kill_in_mid_save_leaves_the_old_file) {
  for (const bool unnamed : {true, false}) {
    const Override route(detail::use_unnamed_files, unnamed);
    const Folder folder;
    const std::string path = folder.file_with("old");
    const pid_t child = start_child([&] {
      // The first tensor is in the file by the time that reading the second one faults.
      void* const unreadable = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      std::signal(SIGSEGV, [](int /*signal*/) { raise(SIGKILL); });
      std::signal(SIGBUS, [](int /*signal*/) { raise(SIGKILL); });
      float x = 1;
      save_checkpoint(
          path, {{"a", repeated(x, 10000)}, {"b", repeated(*static_cast<float*>(unreadable), 2)}});
      return false;
    });
    const int status = status_of(child);
    BOOST_TEST((WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    check_same(read_file(path), "old");
    if (!unnamed) BOOST_TEST(folder.names().size() == 2U);
    save_checkpoint(path, {});
    BOOST_CHECK_NO_THROW(load_checkpoint(path, {}));
  }
}

BOOST_AUTO_TEST_CASE(two_savers_at_once_never_show_a_mixed_file) {
  for (const bool unnamed : {true, false}) {
    const Override route(detail::use_unnamed_files, unnamed);
    const Override<index_t> pieces(detail::file_piece_bytes, 64);
    const Folder folder;
    const auto save_and_look = [&](float own) {
      for (int round = 0; round < 10; ++round) {
        save_npy(folder / "a", repeated(own, 1000));
        const auto seen = load_npy<cpu, 1>(folder / "a");
        if (std::count(seen.data(), seen.data() + seen.size(), seen[0]) != 1000) return false;
      }
      return true;
    };
    const pid_t other = start_child([&] { return save_and_look(1); });
    BOOST_TEST(save_and_look(2));
    BOOST_TEST(status_of(other) == 0);
    BOOST_TEST((folder.names() == Names{"a"}));
  }
}

BOOST_AUTO_TEST_CASE(a_save_keeps_permissions_and_links) {
  for (const bool unnamed : {true, false}) {
    const Override route(detail::use_unnamed_files, unnamed);
    const Folder folder;
    const std::string path = folder / std::string(255, 'n');
    BOOST_TEST_REQUIRE(symlink(path.c_str(), (folder / "absolute").c_str()) == 0);
    BOOST_TEST_REQUIRE(symlink("absolute", (folder / "relative").c_str()) == 0);
    float x = 1;
    const mode_t mask = umask(027);
    save_npy(folder / "relative", repeated(x, 1));
    BOOST_TEST((mode_of(path) & 0777) == 0640U);
    BOOST_TEST(chmod(path.c_str(), 0664) == 0);
    save_npy(folder / "relative", repeated(x, 2));
    umask(mask);
    BOOST_TEST((mode_of(path) & 0777) == 0664U);
    BOOST_TEST((S_ISLNK(mode_of(folder / "relative")) && S_ISLNK(mode_of(folder / "absolute"))));
    check_loads<cpu, float>(path, Shape{2}, {1, 1});
  }
}

BOOST_AUTO_TEST_CASE(a_read_only_file_is_not_replaced) {
  const Folder folder;
  const std::string path = folder.file_with("old");
  BOOST_TEST_REQUIRE((chmod(path.c_str(), 0444) == 0 && chmod((folder / ".").c_str(), 0777) == 0));
  const pid_t child = start_child([&] {
    constexpr uid_t kNobody = 65534;
    const bool may_write_anything = geteuid() == 0 && setuid(kNobody) != 0;
    return may_write_anything || fails_with("denied", [&] { save_checkpoint(path, {}); });
  });
  BOOST_TEST(status_of(child) == 0);
  check_same(read_file(path), "old");
}

BOOST_AUTO_TEST_CASE(only_a_regular_file_is_read_or_replaced) {
  const Folder folder;
  BOOST_TEST_REQUIRE(mkdir((folder / "folder").c_str(), 0700) == 0);
  BOOST_TEST_REQUIRE(mkfifo((folder / "fifo").c_str(), 0600) == 0);
  BOOST_TEST_REQUIRE(symlink("loop", (folder / "loop").c_str()) == 0);
  const std::pair<std::string, const char*> cases[] = {{"folder", "a directory"},
                                                       {"folder/", "a directory"},
                                                       {"fifo", "a pipe"},
                                                       {"loop", "symbolic links"},
                                                       {"absent/a", "No such file"}};
  for (const auto& bad : cases) {
    const std::string path = folder / bad.first;
    check_refused(saver(path, {}), path, bad.second);
    check_npy_refused(path, bad.second);
  }
  BOOST_CHECK_THROW(save_checkpoint(folder / "a\0b"s, {}), IoError);
  BOOST_TEST(S_ISFIFO(mode_of(folder / "fifo")));
  BOOST_TEST(folder.names().size() == 3U);
}

BOOST_AUTO_TEST_SUITE_END()
