#pragma once

#include <type_traits>

#include <gnomon/io/packing.hpp>
#include <gnomon/io/stored_type.hpp>
#include <gnomon/tensor/container.hpp>

namespace gnomon::detail {

/// A tensor of any device, rank and type, so that the code for files need not be templates.
struct ErasedTensor {
  ByteView view;
  StoredType type = StoredType::f32;
  StreamRef stream;
  const Packer* packer = nullptr;
  bool has_shape = true;
  bool writable = true;

  StoredShape shape() const { return {{view.extent.data(), view.extent.data() + view.rank}}; }
};

template <TensorLike Source>
ErasedTensor erased(const Source& tensor) {
  using T = ValueOf<Source>;
  ErasedTensor result;
  result.view.data = reinterpret_cast<char*>(const_cast<T*>(tensor.data()));
  result.view.element_bytes = kSizeOf<T>;
  result.view.rank = Source::rank;
  for (int axis = 0; axis < Source::rank; ++axis) {
    const index_t extent = tensor.shape()[axis];
    result.view.extent[axis] = extent;
    // An axis that is never stepped along may have any stride, which could overflow in bytes.
    result.view.stride[axis] = extent > 1 ? TensorAccess::strides(tensor)[axis] * kSizeOf<T> : 0;
  }
  result.type = stored_type_of<T>();
  result.stream = TensorAccess::stream(tensor);
  result.packer = &PackerOf<DeviceOf<Source>>::packer;
  result.has_shape = has_shape(tensor);
  result.writable = std::is_same_v<decltype(tensor.data()), T*>;
  return result;
}

}  // namespace gnomon::detail
