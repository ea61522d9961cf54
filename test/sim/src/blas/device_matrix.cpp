#include "blas/device_matrix.hpp"

#include "base/fault.hpp"
#include "base/small_float.hpp"
#include "memory/transfer.hpp"

namespace gnomon_sim {
namespace {

size_t element_bytes(cudaDataType type) {
  if (type == CUDA_R_64F) return 8;
  return type == CUDA_R_32F ? 4 : 2;
}

const SmallFloat& format_of(cudaDataType type) {
  return type == CUDA_R_16F ? half_format : bfloat_format;
}

/// Calls `visit(device_pointer, host_index, count)` for each column's share of the part.
template <class Visit>
void for_each_run(const DeviceMatrix& matrix, Visit visit) {
  if (address_of(matrix.data) % element_bytes(matrix.type) != 0) {
    raise_fault(cudaErrorMisalignedAddress, 0,
                {"misaligned address: a matrix at ", hex(address_of(matrix.data))});
  }
  for (int64_t column = 0; column < matrix.columns; ++column) {
    int64_t first = 0;
    int64_t end = matrix.rows;
    if (matrix.part == Part::lower) first = column;
    if (matrix.part == Part::strictly_lower) first = column + 1;
    if (matrix.part == Part::upper) end = column + 1;
    if (matrix.part == Part::strictly_upper) end = column;
    if (first >= end) continue;
    visit(pointer_to(address_of(matrix.advanced((column * matrix.leading) + first).data)),
          static_cast<size_t>((column * matrix.rows) + first), static_cast<size_t>(end - first));
  }
}

}  // namespace

DeviceMatrix DeviceMatrix::advanced(int64_t elements) const {
  DeviceMatrix moved = *this;
  moved.data =
      pointer_to(address_of(data) + (static_cast<uint64_t>(elements) * element_bytes(type)));
  return moved;
}

DeviceMatrix DeviceMatrix::in_batch(int device, const void* pointers, int64_t index) const {
  uint64_t address = 0;
  const uint64_t entry = address_of(pointers) + (static_cast<uint64_t>(index) * sizeof address);
  read_on_device(device, &address, pointer_to(entry), sizeof address);
  DeviceMatrix member = *this;
  member.data = pointer_to(address);
  return member;
}

template <class T>
std::vector<T> DeviceMatrix::read(int device) const {
  std::vector<T> values(size());
  for_each_run(*this, [&](const void* source, size_t index, size_t count) {
    if (type == data_type_of<T>) {
      read_on_device(device, &values[index], source, count * sizeof(T));
      return;
    }
    std::vector<uint16_t> narrow(count);
    read_on_device(device, narrow.data(), source, count * sizeof(uint16_t));
    for (const uint16_t bits : narrow)
      values[index++] = static_cast<T>(format_of(type).widen(bits));
  });
  return values;
}

template <class T>
void DeviceMatrix::write(int device, const std::vector<T>& values) const {
  for_each_run(*this, [&](void* destination, size_t index, size_t count) {
    if (type == data_type_of<T>) {
      write_on_device(device, destination, &values[index], count * sizeof(T));
      return;
    }
    std::vector<uint16_t> narrow(count);
    for (uint16_t& bits : narrow) bits = format_of(type).narrow(values[index++]);
    write_on_device(device, destination, narrow.data(), count * sizeof(uint16_t));
  });
}

template std::vector<float> DeviceMatrix::read(int) const;
template std::vector<double> DeviceMatrix::read(int) const;
template void DeviceMatrix::write(int, const std::vector<float>&) const;
template void DeviceMatrix::write(int, const std::vector<double>&) const;

}  // namespace gnomon_sim
