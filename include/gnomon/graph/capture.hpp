#pragma once

#include <vector>

#include <gnomon/random/captured_draws.hpp>
#include <gnomon/runtime/runtime.hpp>

namespace gnomon::detail {

/// The scratch memory and dead containers of a captured block, which its replays still use.
class KeptMemory {
 public:
  /// Without room to note it, the memory leaks: to free it would be worse.
  void add(void* memory, const Release& release) noexcept {
    try {
      blocks_.emplace_back(memory, release);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    }
  }

 private:
  std::vector<Memory> blocks_;
};

/// A Recording with `end(call)` and `replay(call)`.
template <class xpu>
class Capture {
  static_assert(kNever<xpu>, "gnomon: work on the gpu must be in a file that nvcc compiles");
};

}  // namespace gnomon::detail
