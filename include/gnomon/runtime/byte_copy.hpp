#pragma once

#include <cstring>
#include <new>
#include <utility>

namespace gnomon::detail {

/// Bytes that were copied from a launch's arguments, aligned for any of them.
class ByteCopy {
 public:
  /// Room for a copy.
  explicit ByteCopy(std::size_t bytes) : bytes_(::operator new(bytes, kAlignment)) {}
  ByteCopy(const void* source, std::size_t bytes) : ByteCopy(bytes) {
    if (bytes > 0) std::memcpy(bytes_, source, bytes);
  }
  ByteCopy(const ByteCopy&) = delete;
  ByteCopy& operator=(const ByteCopy&) = delete;
  ~ByteCopy() { free(bytes_); }

  void* data() const { return bytes_; }
  void* release() { return std::exchange(bytes_, nullptr); }
  static void free(void* released) { ::operator delete(released, kAlignment); }

 private:
  static constexpr std::align_val_t kAlignment{128};
  void* bytes_;
};

}  // namespace gnomon::detail
