// Any input is an IoError, or a header that fits the file and survives being written again.
#include <gnomon/io.hpp>

#include "fuzz.hpp"

using namespace gnomon;
using namespace gnomon::detail;

namespace {

template <int N, class T>
void load_as(const std::string& path) {
  try {
    const auto tensor = load_npy<cpu, N, T>(path);
    // UBSan checks each bool that is read.
    for (index_t i = 0; i < tensor.size(); ++i) {
      [[maybe_unused]] const volatile auto value = static_cast<double>(tensor.data()[i]);
    }
  } catch (const IoError&) {
    return;
  }
}

template <int N, class... T>
void load_if_of_rank(int rank, std::string_view bytes) {
  if (rank != N) return;
  const std::string path = fuzz::file_with(bytes);
  (load_as<N, T>(path), ...);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto file_bytes = static_cast<index_t>(size);
  const std::string name = "input";
  const FileCall file{{"fuzz", {}}, name};
  NpyHeader header;
  try {
    header = parse_npy_header(bytes.substr(0, kLongestNpyHeader), file_bytes, file);
  } catch (const IoError&) {
    return 0;
  }
  fuzz::require(0 < header.begin && header.begin <= header.end && header.end <= file_bytes);

  const std::string text = npy_header_text(header.type, header.shape);
  const NpyHeader again =
      parse_npy_header(text, static_cast<index_t>(text.size()) + header.end - header.begin, file);
  fuzz::require(again.type == header.type && again.shape.extents == header.shape.extents);

  file_piece_bytes = 24;
  const int rank = header.shape.rank();
  load_if_of_rank<0, double>(rank, bytes);
  load_if_of_rank<1, float, float16, bfloat16, std::int8_t, std::int64_t, bool>(rank, bytes);
  load_if_of_rank<2, std::int32_t, std::uint8_t, bool>(rank, bytes);
  load_if_of_rank<3, float>(rank, bytes);
  load_if_of_rank<6, double>(rank, bytes);
  return 0;
}
