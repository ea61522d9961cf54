// Any input is an IoError, or a header that fits the file and survives being written again.
#include <gnomon/io/checkpoint.hpp>

#include "fuzz.hpp"

using namespace gnomon;
using namespace gnomon::detail;

namespace {

StoredTensors parse(std::string_view bytes, index_t data_bytes, const FileCall& file) {
  const index_t length = safetensors_header_bytes(bytes.substr(0, kSafetensorsLengthBytes),
                                                  static_cast<index_t>(bytes.size()), file);
  Metadata metadata;
  return parse_safetensors_header(
      bytes.substr(kSafetensorsLengthBytes, static_cast<std::size_t>(length)), data_bytes, file,
      metadata);
}

template <int N, class T>
void load_if_it_fits(const std::string& path, const std::string& name, const StoredTensor& stored) {
  if (stored.shape.rank() != N || stored.type != info_of(stored_type_of<T>()).in_safetensors)
    return;
  TensorContainer<cpu, N, T> tensor;
  load_checkpoint(path, {{name, tensor}});
  fuzz::require(tensor.size() * kSizeOf<T> == stored.end - stored.begin);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto file_bytes = static_cast<index_t>(size);
  const std::string input_name = "input";
  const FileCall file{{"fuzz", {}}, input_name};
  StoredTensors tensors;
  index_t data_bytes = 0;
  try {
    data_bytes =
        file_bytes - kSafetensorsLengthBytes -
        safetensors_header_bytes(bytes.substr(0, kSafetensorsLengthBytes), file_bytes, file);
    tensors = parse(bytes, data_bytes, file);
  } catch (const IoError&) {
    return 0;
  }

  const StoredTensors again = parse(safetensors_header_text(tensors, file), data_bytes, file);
  fuzz::require(again.size() == tensors.size());
  const std::string path = fuzz::file_with(bytes);
  for (const auto& [name, stored] : tensors) {
    fuzz::require(0 <= stored.begin && stored.begin <= stored.end && stored.end <= data_bytes);
    fuzz::require(again.at(name).shape.extents == stored.shape.extents);
    load_if_it_fits<0, std::int64_t>(path, name, stored);
    load_if_it_fits<1, bool>(path, name, stored);
    load_if_it_fits<1, bfloat16>(path, name, stored);
    load_if_it_fits<2, float>(path, name, stored);
  }
  return 0;
}
