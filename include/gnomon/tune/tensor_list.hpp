#pragma once

#include <initializer_list>

#include <gnomon/io/erased_tensor.hpp>
#include <gnomon/tune/device.hpp>

namespace gnomon::detail {

/// One of the tensors that a call names. It borrows the user's object.
class ListedTensor : public ErasedTensor {
 public:
  template <TensorLike Source>
  ListedTensor(const Source& tensor)
      : ErasedTensor(erased(tensor)),
        device(&TuneDeviceOf<DeviceOf<Source>>::device),
        source_(&tensor),
        view_of_(
            [](const void* source) { return erased(*static_cast<const Source*>(source)).view; }) {}

  /// Whether the user's object has been given other memory since.
  bool has_moved() const {
    const ByteView now = view_of_(source_);
    return now.data != view.data || now.size() != view.size();
  }

  /// Whether bytes [low, high) lie between its first element and its last.
  bool spans(index_t low, index_t high) const {
    index_t first = address_of(view.data);
    index_t end = first + view.element_bytes;
    for (int axis = 0; axis < view.rank; ++axis) {
      (view.stride[axis] < 0 ? first : end) += (view.extent[axis] - 1) * view.stride[axis];
    }
    return view.size() > 0 && first <= low && high <= end;
  }

  const TuneDevice* device;

 private:
  const void* source_;
  ByteView (*view_of_)(const void* source);
};

using TensorList = std::initializer_list<ListedTensor>;

/// The one whose device and stream the work is taken to run on.
inline const ListedTensor& leading_tensor(TensorList tensors, const Call& call) {
  if (tensors.size() == 0) call.fail("list the tensors that the work writes");
  const ListedTensor* leading = tensors.begin();
  for (const ListedTensor& tensor : tensors) {
    if (!tensor.has_shape) call.fail("tensor ", &tensor - tensors.begin(), " has no shape yet");
    if (leading->packer->on_host && !tensor.packer->on_host) leading = &tensor;
  }
  return *leading;
}

inline Tunable tunable_of(const TuneSpace& space, TensorList tensors, const Call& call) {
  check_space(space, call);
  const ListedTensor& leading = leading_tensor(tensors, call);
  TuneKey key{leading.device->name(leading.device->resolved(leading.stream, call), call),
              "space " + space.name, "", ""};
  for (const ListedTensor& tensor : tensors) {
    const char* const separator = key.type.empty() ? "" : ", ";
    append(key.type, {separator, info_of(tensor.type).name});
    append(key.shape, {separator, text_of_class(tensor.view.extent.data(), tensor.view.rank)});
  }
  return {std::move(key), space.parameters};
}

}  // namespace gnomon::detail
