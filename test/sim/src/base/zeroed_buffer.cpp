#include "base/zeroed_buffer.hpp"

#include <sys/mman.h>

#include <new>

#include "base/fault.hpp"

namespace gnomon_sim {
namespace {

constexpr size_t mapped_from = size_t{4} << 20U;
constexpr std::align_val_t alignment{256};

}  // namespace

ZeroedBuffer::ZeroedBuffer(size_t size) : size_(size) {
  if (size < mapped_from) {
    data_ = static_cast<uint8_t*>(std::memset(::operator new(size, alignment), 0, size));
    return;
  }
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) fatal({"the host cannot map ", size, " bytes"});
  data_ = static_cast<uint8_t*>(pages);
}

ZeroedBuffer::~ZeroedBuffer() {
  if (size_ < mapped_from) {
    ::operator delete(data_, alignment);
  } else {
    munmap(data_, size_);
  }
}

}  // namespace gnomon_sim
