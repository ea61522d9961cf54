#pragma once

#include <map>
#include <string>

#include <gnomon/io/file_kind.hpp>
#include <gnomon/io/safetensors_header.hpp>

namespace gnomon::detail {

/// The JSON file that says which file of a sharded checkpoint has each tensor.
struct ShardIndex {
  std::map<std::string, std::string> shard_of;
  Metadata metadata;

  ShardIndex(const InputFile& input, const FileCall& file) {
    if (input.size() > kLongestSafetensorsHeader) {
      file.fail("an index of ", input.size(), " bytes is over the limit of ",
                kLongestSafetensorsHeader);
    }
    const std::string text = input.text(0, input.size());
    if (!is_utf8(text)) file.fail("the index is not UTF-8");
    JsonScanner scanner(text, file, "index");
    scanner.accept(kByteOrderMark);
    bool has_map = false;
    scanner.object([&](const std::string& key) {
      if (key == "metadata") return read_metadata(scanner, file, metadata);
      if (key != "weight_map") return scanner.skip_value();
      has_map = true;
      scanner.object([&](const std::string& name) {
        const auto [entry, fresh] = shard_of.emplace(name, scanner.string());
        if (!fresh) file.fail("it lists ", in_quotes(name), " twice");
        check_inside(entry->second, file);
      });
    });
    scanner.expect_end();
    if (!has_map)
      file.fail("it is a JSON file with no weight_map, and so not the index of a checkpoint");
  }

 private:
  /// A link may still lead elsewhere, as those in a model hub's cache do: an index cannot make one.
  static void check_inside(const std::string& shard, const FileCall& file) {
    if (shard.empty() || shard[0] == '/' || ('/' + shard + '/').find("/../") != std::string::npos) {
      file.fail("its shard ", in_quotes(shard), " is not inside the folder of the index");
    }
  }
};

}  // namespace gnomon::detail
