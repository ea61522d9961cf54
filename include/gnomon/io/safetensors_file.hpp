#pragma once

#include <string>

#include <gnomon/io/file_kind.hpp>
#include <gnomon/io/safetensors_header.hpp>

namespace gnomon::detail {

/// The header of an open safetensors file, checked against the file's size.
struct SafetensorsContents {
  index_t data_begin;
  StoredTensors tensors;
  Metadata metadata;

  SafetensorsContents(const InputFile& input, const FileCall& file) {
    check_kind(kind_of_file(input), kSafetensorsFile, file);
    const index_t header_bytes =
        safetensors_header_bytes(input.text(0, kSafetensorsLengthBytes), input.size(), file);
    data_begin = kSafetensorsLengthBytes + header_bytes;
    tensors = parse_safetensors_header(input.text(kSafetensorsLengthBytes, header_bytes),
                                       input.size() - data_begin, file, metadata);
  }
};

}  // namespace gnomon::detail
