#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <gnomon/io/json.hpp>
#include <gnomon/io/stored_type.hpp>

// A safetensors file is an 8-byte length, a JSON header of that length, and the tensors' elements
// with no gaps between them.
namespace gnomon::detail {

inline constexpr index_t kSafetensorsLengthBytes = 8;
inline constexpr index_t kLongestSafetensorsHeader = index_t{16} << 20;
inline constexpr char kMetadataKey[] = "__metadata__";
inline constexpr char kCheckpointVersionKey[] = "gnomon_checkpoint";
inline constexpr char kCheckpointVersion[] = "1";

struct StoredTensor {
  /// As the file spells it: a tensor that nobody asks for may be of any type.
  std::string type;
  StoredShape shape;
  /// Counted from the end of the header.
  index_t begin = 0;
  index_t end = 0;
};

using StoredTensors = std::map<std::string, StoredTensor>;
using Metadata = std::map<std::string, std::string>;

/// `front` is the file's first 8 bytes, or all of a shorter one.
inline index_t safetensors_header_bytes(std::string_view front, index_t file_bytes,
                                        const FileCall& file) {
  if (file_bytes < kSafetensorsLengthBytes) {
    file.fail("it is truncated: it has only ", file_bytes, " bytes");
  }
  const std::uint64_t length = from_little_endian(front);
  if (length > kLongestSafetensorsHeader) {
    file.fail("it is not a safetensors file, or its header of ", length,
              " bytes is over the limit of ", kLongestSafetensorsHeader);
  }
  if (static_cast<index_t>(length) > file_bytes - kSafetensorsLengthBytes) {
    file.fail("it is truncated: it has ", file_bytes, " bytes, and a header of ", length);
  }
  return static_cast<index_t>(length);
}

inline void read_metadata(JsonScanner& scanner, const FileCall& file, Metadata& kept) {
  if (scanner.accept("null")) return;
  scanner.object([&](const std::string& key) {
    const bool is_version = key == kCheckpointVersionKey;
    const std::string value = is_version ? scanner.string() : scanner.value_text();
    if (is_version && value != kCheckpointVersion) {
      file.fail("it is a checkpoint of version ", in_quotes(value),
                ", and this library reads version ", kCheckpointVersion);
    }
    kept.emplace(key, value);
  });
}

inline StoredTensor read_stored_tensor(JsonScanner& scanner, const std::string& name,
                                       const FileCall& file) {
  StoredTensor tensor;
  int types = 0;
  int shapes = 0;
  int ranges = 0;
  scanner.object([&](const std::string& key) {
    if (key == "dtype") {
      ++types;
      tensor.type = scanner.string();
    } else if (key == "shape") {
      ++shapes;
      scanner.array([&] {
        if (tensor.shape.rank() == StoredShape::kMostAxes) scanner.fail_expecting("no more axes");
        tensor.shape.extents.push_back(scanner.natural_number());
      });
    } else if (key == "data_offsets") {
      ++ranges;
      scanner.expect("[");
      tensor.begin = scanner.natural_number();
      scanner.expect(",");
      tensor.end = scanner.natural_number();
      scanner.expect("]");
    } else {
      scanner.skip_value();
    }
  });
  if (types != 1 || shapes != 1 || ranges != 1) {
    file.fail(in_quotes(name), " must have one each of dtype, shape and data_offsets");
  }
  return tensor;
}

inline void check_stored_size(const StoredTensor& tensor, const std::string& name,
                              const FileCall& file) {
  const index_t size = tensor.shape.size();
  if (size < 0) file.fail(in_quotes(name), " of shape ", tensor.shape, " has too many elements");
  StoredType type{};
  const bool known = find_stored_type(&StoredTypeInfo::in_safetensors, tensor.type, type);
  const index_t bytes = tensor.end - tensor.begin;
  if (bytes < 0 || (known && bytes != size * info_of(type).bytes)) {
    file.fail(in_quotes(name), " of type ", in_quotes(tensor.type), " and shape ", tensor.shape,
              " does not match its offsets [", tensor.begin, ", ", tensor.end, ")");
  }
}

inline void check_tensors_fill_data(const StoredTensors& tensors, index_t data_bytes,
                                    const FileCall& file) {
  std::vector<std::pair<index_t, index_t>> ranges;
  ranges.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) ranges.emplace_back(tensor.begin, tensor.end);
  std::sort(ranges.begin(), ranges.end());
  index_t filled = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin != filled) {
      file.fail("its tensors ", begin < filled ? "overlap" : "leave a gap", " at offset ",
                lesser(begin, filled));
    }
    filled = end;
  }
  if (filled != data_bytes) {
    file.fail(filled > data_bytes ? "it is truncated" : "it is too long", ": it has ", data_bytes,
              " bytes of data, and its tensors take ", filled);
  }
}

/// `data_bytes` is what follows the header in the file.
inline StoredTensors parse_safetensors_header(std::string_view text, index_t data_bytes,
                                              const FileCall& file, Metadata& metadata) {
  if (!is_utf8(text)) file.fail("the header is not UTF-8");
  StoredTensors tensors;
  JsonScanner scanner(text, file);
  scanner.object([&](const std::string& name) {
    if (name == kMetadataKey) return read_metadata(scanner, file, metadata);
    const auto [entry, fresh] = tensors.emplace(name, read_stored_tensor(scanner, name, file));
    if (!fresh) file.fail("it holds ", in_quotes(name), " twice");
    check_stored_size(entry->second, name, file);
  });
  scanner.expect_end();
  check_tensors_fill_data(tensors, data_bytes, file);
  return tensors;
}

/// The length and the header, padded so that the data starts at a multiple of 8 bytes.
inline std::string safetensors_header_text(const StoredTensors& tensors, const FileCall& file) {
  std::string text = text_of("{\"", kMetadataKey, "\":{\"", kCheckpointVersionKey, "\":\"",
                             kCheckpointVersion, "\"}");
  for (const auto& [name, tensor] : tensors) {
    std::string extents;
    for (const index_t extent : tensor.shape.extents) {
      extents += text_of(extents.empty() ? "" : ",", extent);
    }
    text += text_of(",", json_string_text(name), ":{\"dtype\":", json_string_text(tensor.type),
                    ",\"shape\":[", extents, "],\"data_offsets\":[", tensor.begin, ",", tensor.end,
                    "]}");
  }
  text += '}';
  text.append((8 - text.size() % 8) % 8, ' ');
  if (text.size() > kLongestSafetensorsHeader) {
    file.fail("a header of ", text.size(), " bytes is over the limit of ",
              kLongestSafetensorsHeader);
  }
  return to_little_endian(text.size(), kSafetensorsLengthBytes) + text;
}

}  // namespace gnomon::detail
