#pragma once

#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <gnomon/runtime/watch.hpp>

namespace gnomon::detail {

inline bool has_debugger(const Call& call) {
  std::FILE* const status = std::fopen("/proc/self/status", "re");
  if (status == nullptr)
    call.fail<IoError>("cannot read /proc/self/status: ", std::strerror(errno));
  constexpr char kField[] = "TracerPid:";
  long tracer = 0;
  for (char line[256]; std::fgets(line, sizeof line, status) != nullptr;) {
    if (std::strncmp(line, kField, sizeof kField - 1) != 0) continue;
    tracer = std::strtol(line + sizeof kField - 1, nullptr, 10);
  }
  std::fclose(status);
  return tracer != 0;
}

/// Waits for a debugger if GNOMON_DEBUG_RANK names this rank.
inline void wait_for_debugger(int rank, int size, SourceLocation caller) {
  const Call call{"GNOMON_DEBUG_RANK", caller};
  const char* const setting = std::getenv(call.name);
  if (setting == nullptr || setting[0] == '\0') return;
  char* end = nullptr;
  const long chosen = std::strtol(setting, &end, 10);
  if (*end != '\0' || chosen < 0 || chosen >= size) {
    call.fail<Error>("\"", setting, "\" is not a rank from 0 to ", size - 1);
  }
  if (chosen != rank || has_debugger(call)) return;

  // Yama lets only an ancestor attach, unless told otherwise. Without Yama the call fails unneeded.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  const int process = getpid();
  std::fprintf(stderr,
               "rank %d is process %d on %s, and waits for a debugger. There, run one of\n"
               "  gdb -p %d\n"
               "  cuda-gdb -p %d\n"
               "then set breakpoints and continue.\n",
               rank, process, host, process, process);
  while (!has_debugger(call)) nap(50'000);
  prctl(PR_SET_PTRACER, 0, 0, 0, 0);
}

}  // namespace gnomon::detail
