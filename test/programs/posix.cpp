// posix CASE: the library among a process's own forks, signals and special files.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>

#include <gnomon/gnomon.hpp>

using namespace gnomon;
namespace fs = std::filesystem;

namespace {

void expect(bool holds, SourceLocation caller = SourceLocation::current()) {
  if (!holds) throw Error("this does not hold", caller);
}

template <class Failure, class Body>
bool fails_with(const char* words, const Body& body) {
  try {
    body();
  } catch (const Failure& error) {
    return std::strstr(error.what(), words) != nullptr;
  }
  return false;
}

/// A child that hangs is ended by its alarm.
template <class Body>
pid_t start_child(const Body& body) {
  const pid_t child = fork();
  expect(child >= 0);
  if (child > 0) return child;
  alarm(60);
  _exit(body() ? 0 : 1);
}

bool succeeds(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

std::string text_in(const char* path) {
  std::ostringstream all;
  all << std::ifstream(path).rdbuf();
  return all.str();
}

struct named {
  // Latin-1, UTF-8, what JSON escapes, a surrogate, an overlong form, and a cut character.
  static constexpr const char* name =
      "caf\xE9 \xE2\x82\xAC \"\\\n \xED\xA0\x80 \xC0\x80 \xF0\x9F\x98";
  static void Map(index_t /*i*/) {}
};

bool launches() {
  Kernel<named, cpu>::Launch(nullptr, 1);
  return true;
}

bool is_one_trace(const std::string& text) {
  return text.rfind("{\"table\":[") == 0 && text.ends_with("]}\n") &&
         text.find("\"name\":\"caf") != text.npos;
}

#if defined(_OPENMP)
struct count_threads {
  static void Map(index_t i, int* threads) {
    if (i == 0) *threads = omp_get_num_threads();
  }
};

int threads_of_a_long_launch() {
  int threads = 0;
  Kernel<count_threads, cpu>::Launch(nullptr, 1 << 22, &threads);
  return threads;
}

void forks() {
  omp_set_num_threads(2);
#if __has_include(<sys/single_threaded.h>) && !defined(__SANITIZE_THREAD__)
  expect(succeeds(start_child([] {
    // In a child, LLVM's OpenMP goes back to one thread for each core.
    omp_set_num_threads(2);
    return threads_of_a_long_launch() == 2;
  })));
#endif
  std::atomic<int> own_threads{0};
#pragma omp parallel
  ++own_threads;
  expect(own_threads == 2);
  expect(succeeds(start_child([] { return threads_of_a_long_launch() == 1; })));
  expect(threads_of_a_long_launch() == 2);
}
#endif

void ignored_signals() {
  for (const int ignored : {SIGINT, SIGTERM, SIGUSR1}) {
    const int other = ignored == SIGTERM ? SIGUSR1 : SIGTERM;
    std::signal(ignored, SIG_IGN);
    {
      const InterruptScope scope;
      for (int i = 0; i < 3; ++i) std::raise(ignored);
      launches();
      std::raise(other);
      expect(fails_with<Interrupted>(other == SIGTERM ? "SIGTERM" : "SIGUSR1", launches));
    }
    expect(std::signal(ignored, SIG_DFL) == SIG_IGN);
    expect(std::signal(other, SIG_DFL) == SIG_DFL);
  }
}

void trace_names() {
  const Profiler profiler;
  Kernel<named, cpu>::Launch({nullptr, SourceLocation::current("\xFC.cpp", 7)}, 1);
  profiler.save_trace("trace");
  // As Python's json.dumps gives these bytes taken as Latin-1, but for the euro sign and \n.
  const char* const row = R"("name":"caf\u00e9 )"
                          "\xE2\x82\xAC"
                          R"( \"\\\u000a \u00ed\u00a0\u0080 \u00c0\u0080 \u00f0\u009f\u0098",)"
                          R"("where":"\u00fc.cpp:7")";
  expect(text_in("trace").find(row) != std::string::npos);
}

void trace_paths() {
  const Profiler profiler;
  launches();
  fs::create_symlink("file", "inner");
  fs::create_symlink("inner", "link");
  profiler.save_trace("link");
  expect(fs::is_symlink("link") && fs::is_symlink("inner") && is_one_trace(text_in("file")));
  fs::permissions("file", fs::perms::owner_read | fs::perms::owner_write);
  profiler.save_trace("link");
  expect(fs::is_symlink("link") && fs::is_symlink("inner") && is_one_trace(text_in("file")));
  expect(fs::status("file").permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  expect(succeeds(start_child([&] {
    const rlimit limit{10, 10};
    return setrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           fails_with<IoError>("too large", [&] { profiler.save_trace("link"); });
  })));
  expect(is_one_trace(text_in("file")));

  fs::create_symlink("loop", "loop");
  expect(fails_with<IoError>("symbolic links", [&] { profiler.save_trace("loop"); }));
  fs::create_directory("folder");
  expect(fails_with<IoError>("directory", [&] { profiler.save_trace("folder"); }));

  expect(mkfifo("pipe", 0600) == 0);
  const pid_t reader = start_child([] { return is_one_trace(text_in("pipe")); });
  profiler.save_trace("pipe");
  expect(fs::is_fifo("pipe") && succeeds(reader));

  // A terminal is a device that the test can make for itself.
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  expect(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
  fs::create_symlink(ptsname(terminal), "device");
  profiler.save_trace("device");
  char first = 0;
  expect(fs::is_character_file("device") && read(terminal, &first, 1) == 1 && first == '{');

  const int log = open("log", O_WRONLY | O_CREAT, 0600);
  expect(write(log, "before", 6) == 6);
  profiler.save_trace("/dev/fd/" + std::to_string(log));
  expect(text_in("log").starts_with("before") && is_one_trace(text_in("log").substr(6)));

  // More than a pipe holds, for a reader that leaves at once.
  for (int i = 0; i < 10'000; ++i) launches();
  const pid_t leaver = start_child([] { return open("pipe", O_RDONLY) >= 0; });
  expect(fails_with<IoError>("Broken pipe", [&] { profiler.save_trace("pipe"); }));
  expect(succeeds(leaver));
  expect(std::distance(fs::directory_iterator("."), {}) == 8);
}

void profile_paths() {
  const auto program = []() -> bool { std::exit(launches() ? 0 : 1); };
  fs::create_symlink("file", "link");
  setenv("GNOMON_PROFILE", "link", 1);
  expect(succeeds(start_child(program)));
  expect(fs::is_symlink("link") && is_one_trace(text_in("file")));

  expect(mkfifo("pipe", 0600) == 0);
  setenv("GNOMON_PROFILE", "pipe", 1);
  const pid_t reader = start_child([] { return is_one_trace(text_in("pipe")); });
  expect(succeeds(start_child(program)) && fs::is_fifo("pipe") && succeeds(reader));
}

}  // namespace

int main(int argc, char** argv) {
  const std::string name = argc > 1 ? argv[1] : "";
  std::string folder = (fs::temp_directory_path() / "gnomon-posix-XXXXXX").string();
  if (mkdtemp(folder.data()) == nullptr || chdir(folder.c_str()) != 0) return 2;
  const std::pair<const char*, void (*)()> cases[] = {
#if defined(_OPENMP)
      {"forks", forks},
#endif
      {"ignored_signals", ignored_signals},
      {"trace_names", trace_names},
      {"trace_paths", trace_paths},
      {"profile_paths", profile_paths}};
  int status = 1;
  try {
    for (const auto& [known, run] : cases) {
      if (name != known) continue;
      run();
      status = 0;
    }
  } catch (const std::exception& error) {
    std::puts(error.what());
  }
  fs::remove_all(folder);
  return status;
}
