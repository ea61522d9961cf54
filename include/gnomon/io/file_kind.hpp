#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <gnomon/io/input_file.hpp>

// Tells a file by its first bytes, so that an error can say what was given instead.
namespace gnomon::detail {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
inline constexpr std::string_view kNpyFile = "a .npy file";
inline constexpr std::string_view kSafetensorsFile = "a safetensors file";
inline constexpr std::string_view kJsonFile = "a JSON file";
inline constexpr std::string_view kShardIndex =
    "the JSON index of a sharded checkpoint; CheckpointReader follows it";
inline constexpr std::string_view kTextFile = "a text file";

inline std::string_view kind_of_text(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text.remove_prefix(lesser(text.find_first_not_of(" \t\r\n"), text.size()));
  if (text.starts_with("version https://git-lfs")) {
    return "a Git LFS pointer; `git lfs pull` fetches the file that it stands for";
  }
  if (text.starts_with("/annex/objects/")) {
    return "a git-annex pointer; `git annex get` fetches the file that it stands for";
  }
  if (text.starts_with('<')) return "an HTML or XML page, as a failed download leaves";
  if (!text.starts_with('{')) return kTextFile;
  return text.find("\"weight_map\"") == text.npos ? kJsonFile : kShardIndex;
}

inline std::string_view kind_of_zip(std::string_view front) {
  constexpr std::size_t kFirstName = 30;
  if (front.size() < kFirstName) return "a zip archive";
  const std::string_view name = front.substr(kFirstName, static_cast<unsigned char>(front[26]));
  if (name.ends_with(".pkl")) {
    return "a zip archive with a pickle, as from torch.save; convert it in Python";
  }
  return name.ends_with(".npy") ? "a zip archive of .npy files, as from np.savez; unzip it"
                                : "a zip archive";
}

/// Empty if it is of no known kind.
inline std::string_view kind_of_file(std::string_view front) {
  using namespace std::string_view_literals;
  if (front.starts_with("\x12\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0"sv)) return "an MXNet .params file";
  // Safetensors starts with a length, which may look like any short signature below.
  if (front.size() > 8 && front.substr(4, 4) == "\0\0\0\0"sv &&
      front.find_first_of("{ \t\r\n", 8) == 8) {
    return kSafetensorsFile;
  }
  // So may what is left of one.
  if (front.size() <= 8) return {};
  if (front.starts_with(kNpyMagic)) return kNpyFile;
  if (front.starts_with("PK\3\4") || front.starts_with("PK\5\6")) return kind_of_zip(front);
  if (front.starts_with("\x1F\x8B\x08")) return "a gzip archive; unpack it";
  if (front.starts_with("GGUF")) return "a GGUF file";
  if (front.starts_with("\x89HDF")) return "an HDF5 file";
  if (front.starts_with("\xFF\xFE") || front.starts_with("\xFE\xFF")) return "text in UTF-16";
  if (front[0] == '\x80' && front[1] >= 2 && front[1] <= 5 && front[2] != 0) {
    return "a Python pickle, as from pickle.dump or an old torch.save; convert it in Python";
  }
  const auto is_text = [](unsigned char byte) {
    return (byte >= ' ' && byte != 0xFF) || (byte >= '\t' && byte <= '\r');
  };
  return std::all_of(front.begin(), front.end(), is_text) ? kind_of_text(front) : ""sv;
}

inline std::string_view kind_of_file(const InputFile& input) {
  constexpr index_t kTellingBytes = 4096;
  return kind_of_file(input.text(0, kTellingBytes));
}

/// A file of no known kind is left to the parser, which says what is wrong with it.
inline void check_kind(std::string_view kind, std::string_view wanted, const FileCall& file) {
  if (kind.empty() || kind == wanted) return;
  file.fail("it is not ", std::string(wanted), ", but ", std::string(kind));
}

}  // namespace gnomon::detail
