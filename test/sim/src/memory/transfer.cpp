#include "memory/transfer.hpp"

#include "base/fault.hpp"
#include "memory/address_space.hpp"

namespace gnomon_sim {
namespace {

constexpr int copy_engine = -1;

struct Range {
  uint8_t* data;
  uint8_t* written;
};

Range device_range(const void* pointer, size_t bytes, int device, const char* action) {
  const uint64_t address = address_of(pointer);
  const Allocation& allocation = checked_allocation(address, bytes, device, action);
  const uint64_t offset = address - allocation.address;
  return {.data = allocation.data + offset,
          .written = allocation.written == nullptr ? nullptr : allocation.written + offset};
}

Range any_range(const void* pointer, size_t bytes, const char* action) {
  const uint64_t address = address_of(pointer);
  if (find_allocation(address) != nullptr) return device_range(pointer, bytes, copy_engine, action);
  return {.data = static_cast<uint8_t*>(pointer_to(address)), .written = nullptr};
}

void mark_written(Range range, size_t bytes) {
  if (range.written != nullptr) std::memset(range.written, 1, bytes);
}

}  // namespace

void copy_memory(void* destination, const void* source, size_t bytes) {
  const Range from = any_range(source, bytes, "copy's read");
  const Range to = any_range(destination, bytes, "copy's write");
  std::memmove(to.data, from.data, bytes);
  if (from.written == nullptr) {
    mark_written(to, bytes);
  } else if (to.written != nullptr) {
    std::memmove(to.written, from.written, bytes);
  } else if (std::memchr(from.written, 0, bytes) != nullptr) {
    for (size_t i = 0; i < bytes; ++i) {
      if (from.written[i] == 0) to.data[i] = poison_byte;
    }
  }
}

void fill_memory(void* destination, uint8_t value, size_t bytes) {
  const Range to = device_range(destination, bytes, copy_engine, "memset");
  std::memset(to.data, value, bytes);
  mark_written(to, bytes);
}

void read_on_device(int device, void* host, const void* source, size_t bytes) {
  const Range from = device_range(source, bytes, device, "read");
  if (from.written != nullptr) {
    if (const void* hole = std::memchr(from.written, 0, bytes)) {
      const uint64_t address = address_of(source) + address_of(hole) - address_of(from.written);
      raise_fault(cudaErrorLaunchFailure, 0, {"read of memory never written, at ", hex(address)});
    }
  }
  std::memcpy(host, from.data, bytes);
}

void write_on_device(int device, void* destination, const void* host, size_t bytes) {
  const Range to = device_range(destination, bytes, device, "write");
  std::memcpy(to.data, host, bytes);
  mark_written(to, bytes);
}

}  // namespace gnomon_sim
