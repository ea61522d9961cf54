// Any input is an IoError, or an index whose shards are all inside its folder.
#include <filesystem>

#include <gnomon/io/shard_index.hpp>

#include "fuzz.hpp"

using namespace gnomon;
using namespace gnomon::detail;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string path = fuzz::file_with({reinterpret_cast<const char*>(data), size});
  const FileCall file{{"fuzz", {}}, path};
  try {
    const InputFile input(file);
    const ShardIndex index(input, file);
    for (const auto& [name, shard] : index.shard_of) {
      const auto reached = (std::filesystem::path("/folder") / shard).lexically_normal();
      fuzz::require(reached.string().starts_with("/folder/"));
    }
  } catch (const IoError&) {
    return 0;
  }
  return 0;
}
