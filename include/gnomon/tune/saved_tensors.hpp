#pragma once

#include <optional>
#include <string>
#include <vector>

#include <gnomon/tune/comparison.hpp>
#include <gnomon/tune/tensor_list.hpp>

namespace gnomon::detail {

/// The tensors that the work writes: what they held, and what a right run leaves in them.
class SavedTensors {
 public:
  SavedTensors(TensorList tensors, const Call& call)
      : listed_(tensors),
        leading_(leading_tensor(tensors, call)),
        stream_(leading_.device->resolved(leading_.stream, call)),
        call_(call) {
    wait();
    for (const ListedTensor& tensor : tensors) {
      if (!tensor.writable || tensor.view.size() == 0) continue;
      const StreamRef stream = tensor.device->resolved(tensor.stream, call);
      saved_.push_back({&tensor,
                        stream,
                        tensor.device->allocate(tensor.view.bytes(), stream, call),
                        {tensor.type, {}}});
      tensor.device->queue_copy(saved_.back().old_view(), tensor.view, stream, call);
    }
    wait();
  }

  const TuneDevice& device() const { return *leading_.device; }
  StreamRef stream() const { return stream_; }

  void wait() const {
    device().wait(stream_, call_);
    for (const ListedTensor& tensor : listed_) {
      if (tensor.has_moved()) continue;
      const StreamRef stream = tensor.device->resolved(tensor.stream, call_);
      if (tensor.device != &device() || stream != stream_) tensor.device->wait(stream, call_);
    }
  }

  void restore() const {
    for (const Saved& each : saved_) {
      if (each.tensor->has_moved()) continue;
      each.tensor->device->queue_copy(each.tensor->view, each.old_view(), each.stream, call_);
    }
    wait();
  }

  void check_in_place() const {
    for (const ListedTensor& tensor : listed_) {
      if (!tensor.has_moved()) continue;
      call_.fail<Error>("the work gave tensor ", &tensor - listed_.begin(),
                        " other memory, so it cannot be restored; assign it an expression");
    }
  }

  bool holds(index_t low, index_t high) const {
    bool found = false;
    for (const Saved& each : saved_) found |= each.tensor->spans(low, high);
    return found;
  }

  /// Empty if the tensors hold the right result, which the first call takes them to do.
  std::string check_result(const std::optional<Tolerance>& tolerance) {
    for (Saved& each : saved_) {
      const ListedTensor& tensor = *each.tensor;
      const bool is_first = each.expected.bytes.empty();
      PackedElements& elements = is_first ? each.expected : latest_;
      elements.type = tensor.type;
      elements.bytes.resize(static_cast<std::size_t>(tensor.view.bytes()));
      const ByteView packed = tensor.view.packed_at(elements.bytes.data());
      tensor.packer->on_host ? tensor.device->queue_copy(packed, tensor.view, each.stream, call_)
                             : tensor.packer->pack(packed.data, tensor.view, each.stream, call_);
      if (is_first) continue;
      const std::string difference = first_difference(latest_, each.expected, tolerance);
      if (difference.empty()) continue;
      return text_of("in tensor ", &tensor - listed_.begin(), ", ", difference);
    }
    return "";
  }

 private:
  struct Saved {
    const ListedTensor* tensor;
    StreamRef stream;
    Memory old_values;
    PackedElements expected;

    ByteView old_view() const {
      return tensor->view.packed_at(static_cast<char*>(old_values.get()));
    }
  };

  TensorList listed_;
  const ListedTensor& leading_;
  StreamRef stream_;
  Call call_;
  std::vector<Saved> saved_;
  PackedElements latest_{};
};

}  // namespace gnomon::detail
