#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "cases.hpp"

namespace bench {

/// All jobs share this memory, so that no contender is favoured by where its data lies.
class Buffers {
 public:
  /// Allocates what these cases need, fills the inputs, and points their jobs at it.
  explicit Buffers(std::vector<Case>& cases);

 private:
  /// Starts on a cache line, and has one element to spare for a misaligned job.
  template <class T, class Generator>
  T* allocate(Index count, Generator next);

  std::vector<std::unique_ptr<std::byte[]>> blocks_;
};

}  // namespace bench
