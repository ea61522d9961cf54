// CheckpointReader, on files as other programs write them.
#include "support/files.hpp"
// After that, which must come first.
#include <fstream>

#include <gnomon/checkpoint_reader.hpp>

using namespace gnomon;
using namespace support;

namespace {

/// `padding` blanks follow the header's multiple of 8 bytes.
std::string published(std::string header, const std::string& data, std::size_t padding = 0) {
  header.append((8 - header.size() % 8) % 8 + padding, ' ');
  return bytes<std::uint64_t>({header.size()}) + header + data;
}

std::string written(const std::string& path, const std::string& contents) {
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

std::string mixed_file(std::size_t padding) {
  return published(R"({"__metadata__": {"format": "pt"},
    "model.norm.weight": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]},
    "half": {"dtype": "BF16", "shape": [2], "data_offsets": [16, 20]},
    "wide": {"dtype": "I16", "shape": [2], "data_offsets": [20, 24]},
    "eight": {"dtype": "F8_E4M3", "shape": [2], "data_offsets": [24, 26]},
    "flags": {"dtype": "BOOL", "shape": [2], "data_offsets": [26, 28]},
    "none": {"dtype": "F32", "shape": [0], "data_offsets": [28, 28]}})",
                   bytes<float>({1, 2, 3, 4}) + bytes<std::uint16_t>({0x3FC0, 0xC000}) +
                       bytes<std::int16_t>({-7, 300}) + "ab\0\7"s,
                   padding);
}

std::string shard_with(const std::string& name, float value) {
  return published(R"({")" + name + R"(": {"dtype": "F32", "shape": [], "data_offsets": [0, 4]}})",
                   bytes({value}));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(readers)

BOOST_AUTO_TEST_CASE_TEMPLATE(a_file_is_listed_and_converted, xpu, Devices) {
  const Folder folder;
  const std::string path = folder.file_with(mixed_file(0));
  const CheckpointReader reader(path);
  BOOST_TEST(
      (reader.names() == Names{"eight", "flags", "half", "model.norm.weight", "none", "wide"}));
  BOOST_TEST((reader.contains("half") && !reader.contains("__metadata__")));
  BOOST_TEST((reader.shape("model.norm.weight") == std::vector<index_t>{2, 2}));
  check_same(reader.type("eight"), "F8_E4M3");
  check_same(reader.metadata().at("format"), "pt");
  check_holds(reader.load<xpu, 2, bfloat16>("model.norm.weight"), Shape{2, 2}, {1, 2, 3, 4});
  check_holds(reader.load<xpu, 1>("half"), Shape{2}, {1.5, -2});
  check_holds(reader.load<xpu, 1, std::int32_t>("wide"), Shape{2}, {-7, 300});
  check_refused([&] { (void)reader.load<xpu, 1, std::int8_t>("wide"); }, path,
                "\"wide\": its element 1 is 300");
  check_refused([&] { (void)reader.load<xpu, 1>("eight"); }, path,
                "\"F8_E4M3\", which gnomon cannot read");
  check_refused([&] { (void)reader.load<xpu, 2>("half"); }, path, "not of rank 2");
  check_refused([&] { (void)reader.load<xpu, 1>("halve"); }, path, "the nearest is \"half\"");
  check_refused([&] { (void)reader.shape("norm.weight"); }, path,
                "the nearest is \"model.norm.weight\"");
  BOOST_CHECK_EXCEPTION((void)reader.type("x"), IoError, names_this_line());
}

BOOST_AUTO_TEST_CASE(a_view_takes_no_memory_and_outlives_its_reader) {
  const Folder folder;
  for (const std::size_t padding : {0U, 1U}) {
    const std::string path = folder.file_with(mixed_file(padding));
    const index_t before = memory_stats<cpu>().in_use;
    const auto view = CheckpointReader(path).view<2>("model.norm.weight");
    BOOST_TEST((memory_stats<cpu>().in_use == before) == (padding == 0));
    BOOST_TEST(reinterpret_cast<std::uintptr_t>(view.data()) % alignof(float) == 0U);
    const CheckpointReader reader(path);
    std::remove(path.c_str());
    BOOST_TEST((Values(view.data(), view.data() + 4) == Values{1, 2, 3, 4}));
    const auto flags = reader.view<1, bool>("flags");
    check_same({reinterpret_cast<const char*>(flags.data()), 2}, "\0\1"s);
    BOOST_TEST(reader.view<1>("none").size() == 0);
    check_refused([&] { (void)reader.view<1>("half"); }, path,
                  "has elements of bfloat16, not of float");
  }
  const std::string path = folder.file_with(mixed_file(0));
  const CheckpointReader reader(path);
  written(path, "");
  check_refused([&] { (void)reader.view<2>("model.norm.weight"); }, path, "truncated");
}

BOOST_AUTO_TEST_CASE(an_index_leads_to_its_shards_and_nowhere_else) {
  const Folder folder;
  const Folder blobs;
  written(folder / "one.safetensors", shard_with("a", 1));
  BOOST_TEST_REQUIRE(symlink(blobs.file_with(shard_with("b", 2)).c_str(),
                             (folder / "two.safetensors").c_str()) == 0);
  const std::string index =
      written(folder / "index.json",
              "\xEF\xBB\xBF{\r\n\"metadata\": {\"total_size\": 8},\r\n\"weight_map\": {\"a\": "
              "\"one.safetensors\", \"b\": \"./two.safetensors\"}}\r\n");
  const CheckpointReader reader(index);
  BOOST_TEST((reader.names() == Names{"a", "b"}));
  check_same(reader.metadata().at("total_size"), "8");
  check_holds(reader.load<cpu, 0>("b"), Shape<0>{}, {2});

  const auto with_shard = [](const std::string& name) {
    return R"({"weight_map": {"b": ")" + name + "\"}}";
  };
  const BadFile bad_files[] = {
      {with_shard(blobs / "given"), "is not inside the folder"},
      {with_shard("../given"), "is not inside the folder"},
      {with_shard("x/../../given"), "is not inside the folder"},
      {with_shard("\\u002e."), "is not inside the folder"},
      {with_shard(""), "is not inside the folder"},
      {with_shard("one.safetensors"), "which lacks it"},
      {R"({"weight_map": {"a": "one.safetensors", "a": "one.safetensors"}})", "twice"},
      {R"({"weight_map": {"a": "one.safe)", "the index is malformed"},
      {R"({"n_layer": 6})", "with no weight_map"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {shard_with("a", 1).substr(0, 66), "truncated"}};
  for (const BadFile& bad : bad_files) {
    const std::string path = folder.file_with(bad.bytes);
    check_refused([&] { (void)CheckpointReader(path); }, path, bad.cause);
  }
  check_refused([&] { (void)CheckpointReader(folder.file_with(with_shard("three"))); },
                folder / "three", "cannot open it");
  check_refused([&] { (void)CheckpointReader(folder.file_with(with_shard("index.json"))); }, index,
                "not a safetensors file");
}

BOOST_AUTO_TEST_SUITE_END()
