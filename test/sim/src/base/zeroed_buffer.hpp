#pragma once

#include "base/bits.hpp"

namespace gnomon_sim {

/// Zeroed bytes. A large buffer takes host memory only where it is touched.
class ZeroedBuffer {
 public:
  explicit ZeroedBuffer(size_t size);
  ZeroedBuffer(const ZeroedBuffer&) = delete;
  ZeroedBuffer(ZeroedBuffer&&) = delete;
  ZeroedBuffer& operator=(const ZeroedBuffer&) = delete;
  ZeroedBuffer& operator=(ZeroedBuffer&&) = delete;
  ~ZeroedBuffer();

  /// Aligned to 256 bytes, as CUDA's allocations are.
  [[nodiscard]] uint8_t* data() const { return data_; }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  uint8_t* data_ = nullptr;
  size_t size_;
};

}  // namespace gnomon_sim
