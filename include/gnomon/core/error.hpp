#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>

#include <gnomon/core/text.hpp>

namespace gnomon {

/// A line in the user's source. As a defaulted argument, `current()` is the caller's.
class SourceLocation {
 public:
  constexpr SourceLocation() = default;

  GNOMON_DETAIL_INLINE static constexpr SourceLocation current(const char* file = __builtin_FILE(),
                                                               int line = __builtin_LINE()) {
    SourceLocation here;
    here.file_ = file;
    here.line_ = line;
    return here;
  }

  GNOMON_DETAIL_INLINE constexpr const char* file_name() const { return file_; }
  GNOMON_DETAIL_INLINE constexpr int line() const { return line_; }

 private:
  const char* file_ = nullptr;
  int line_ = 0;
};

namespace detail {

__attribute__((noinline, cold)) inline std::string text_of_line(SourceLocation where) {
  return text_of(where.file_name() != nullptr ? where.file_name() : "?", ":", where.line());
}

/// This process's place in a job, which errors and profiles name. `run_distributed` sets it.
struct ProcessRank {
  int rank = -1;
  int ranks = 0;
};

GNOMON_DETAIL_SHARED inline constinit ProcessRank this_process;

/// `rank 2: `, or nothing outside a job.
__attribute__((noinline, cold)) inline std::string text_of_rank() {
  std::string text;
  if (this_process.rank >= 0) append(text, {"rank ", this_process.rank, ": "});
  return text;
}

}  // namespace detail

/// The base of every exception that the library throws.
class GNOMON_DETAIL_SHARED Error : public std::runtime_error {
 public:
  Error(const std::string& message, SourceLocation where);

  SourceLocation where() const noexcept { return where_; }

 private:
  SourceLocation where_;
};

/// Shapes, axes or options do not fit. Nothing was written.
class GNOMON_DETAIL_SHARED ShapeError : public Error {
 public:
  using Error::Error;
};

/// A label, length or index in the data is out of range. It selected nothing.
class GNOMON_DETAIL_SHARED IndexError : public Error {
 public:
  using Error::Error;
};

/// An allocation failed. Every tensor is intact.
class GNOMON_DETAIL_SHARED OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A signal or a deadline, inside an InterruptScope. Every tensor is readable, and work can go on.
class GNOMON_DETAIL_SHARED Interrupted : public Error {
 public:
  Interrupted(const std::string& message, int signal, bool complete, SourceLocation where)
      : Error(message, where), signal_(signal), complete_(complete) {}

  /// SIGINT, SIGTERM or SIGUSR1; 0 for a deadline.
  int signal() const noexcept { return signal_; }
  /// False if running work was stopped. The message then lists it.
  bool complete() const noexcept { return complete_; }

 private:
  int signal_;
  bool complete_;
};

/// A file cannot be read or written, or is not what it should be. Existing files are intact.
class GNOMON_DETAIL_SHARED IoError : public Error {
 public:
  using Error::Error;
};

/// CUDA or one of its libraries reported a failure.
class GNOMON_DETAIL_SHARED CudaError : public Error {
 public:
  CudaError(const std::string& message, int code, bool recoverable, SourceLocation where)
      : Error(message, where), code_(code), recoverable_(recoverable) {}

  /// The `cudaError_t`.
  int code() const noexcept { return code_; }
  /// False if the context is lost, and device memory with it.
  bool recoverable() const noexcept { return recoverable_; }

 private:
  int code_;
  bool recoverable_;
};

namespace detail {

/// A public call, as its errors name it.
struct Call {
  const char* name = nullptr;
  SourceLocation caller;

  template <class Failure = ShapeError, class... Parts>
  [[noreturn]] __attribute__((noinline, cold)) void fail(Parts... parts) const {
    const TextPart list[] = {name, ": ", parts...};
    fail_with<Failure>(list, sizeof...(Parts) + 2);
  }

  template <class Failure>
  [[noreturn]] __attribute__((noinline, cold)) void fail_with(const TextPart* parts,
                                                              int count) const {
    throw Failure(joined_text(parts, count), caller);
  }
};

/// An argument that learns the caller's line, for operators, which cannot have a defaulted one.
template <class T>
struct Located {
  template <class U>
    requires std::is_convertible_v<U, T>
  GNOMON_DETAIL_INLINE constexpr Located(U given, SourceLocation where = SourceLocation::current())
      : value(static_cast<T>(given)), caller(where) {}

  T value;
  SourceLocation caller;
};

}  // namespace detail
}  // namespace gnomon

#if !defined(GNOMON_COMPILED)
__attribute__((cold)) GNOMON_DETAIL_ENTRY gnomon::Error::Error(const std::string& message,
                                                               SourceLocation where)
    : std::runtime_error(
          detail::text_of(detail::text_of_line(where), ": ", detail::text_of_rank(), message)),
      where_(where) {}
#endif
