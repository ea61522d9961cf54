#pragma once

#include <cstring>
#include <new>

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
  ~ByteCopy() { ::operator delete(bytes_, kAlignment); }

  void* data() const { return bytes_; }

 private:
  static constexpr std::align_val_t kAlignment{128};
  void* bytes_;
};

}  // namespace gnomon::detail
