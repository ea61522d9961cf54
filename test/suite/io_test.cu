// .npy files and checkpoints. The expected values are in npy/README.md, or are literal bytes.

// These tests wait for files, and optimising them would only cost compile time.
#if defined(__NVCC__) && !defined(__clang__)
#pragma nv_diag_suppress 1675
#pragma GCC optimize("O0")
#endif

#include <dirent.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>

#include <gnomon/io.hpp>

#include "support/tensors.hpp"

#if !defined(GNOMON_TEST_FILES)
#define GNOMON_TEST_FILES "test/npy"
#endif

using namespace gnomon;
using namespace support;
using namespace std::string_literals;
using std::int32_t, std::int64_t, std::int8_t, std::uint8_t;

namespace {

using Names = std::vector<std::string>;

std::string sample(const std::string& name) { return GNOMON_TEST_FILES "/" + name; }

std::string read_file(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  BOOST_TEST_REQUIRE((file != nullptr));
  std::string bytes;
  for (int byte = std::fgetc(file); byte != EOF; byte = std::fgetc(file)) {
    bytes += static_cast<char>(byte);
  }
  std::fclose(file);
  return bytes;
}

/// A folder that goes with the test.
class Folder {
 public:
  Folder() { BOOST_TEST_REQUIRE((mkdtemp(path_.data()) != nullptr)); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    for (const std::string& name : names()) std::remove((*this / name).c_str());
    rmdir(path_.c_str());
  }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  std::string file_with(const std::string& bytes) const {
    std::string path = *this / "given";
    std::FILE* file = std::fopen(path.c_str(), "wb");
    BOOST_TEST_REQUIRE((file != nullptr));
    std::fwrite(bytes.data(), 1, bytes.size(), file);
    std::fclose(file);
    return path;
  }

  Names names() const {
    Names found;
    DIR* folder = opendir(path_.c_str());
    if (folder == nullptr) return found;
    while (const dirent* entry = readdir(folder)) {
      if (entry->d_name != "."s && entry->d_name != ".."s) found.emplace_back(entry->d_name);
    }
    closedir(folder);
    return found;
  }

 private:
  std::string path_ = "/tmp/gnomon-files-XXXXXX";
};

template <class T>
class Override {
 public:
  Override(T& setting, T value) : setting_(setting), previous_(std::exchange(setting, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { setting_ = previous_; }

 private:
  T& setting_;
  T previous_;
};

template <class T>
std::string bytes(std::initializer_list<T> elements) {
  return {reinterpret_cast<const char*>(elements.begin()), elements.size() * sizeof(T)};
}

/// Unlike `values`, it compiles no assignment for each type and rank.
template <class xpu, int N, class T>
std::string bytes_of(const TensorContainer<xpu, N, T>& tensor) {
  std::string result(static_cast<std::size_t>(tensor.size()) * sizeof(T), '\0');
  move_bytes<xpu>(result.data(), tensor.data(), result.size());
  return result;
}

// Boost's macros are slow to compile, so the common checks expand them once, here.
void check_same(const std::string& got, const std::string& wanted,
                SourceLocation here = SourceLocation::current()) {
  BOOST_TEST_CONTEXT("at line " << here.line()) { BOOST_TEST(got == wanted); }
}

template <class T>
Values decoded(const std::string& elements) {
  Values result(elements.size() / sizeof(T));
  for (std::size_t i = 0; i < result.size(); ++i) {
    T value{};
    std::memcpy(static_cast<void*>(&value), &elements[i * sizeof(T)], sizeof value);
    result[i] = static_cast<double>(value);
  }
  return result;
}

template <class xpu, int N, class T>
void check_holds(const TensorContainer<xpu, N, T>& tensor, Shape<N> shape, const Values& wanted,
                 SourceLocation here = SourceLocation::current()) {
  check_same(to_string(tensor.shape()), to_string(shape), here);
  check_same(difference(decoded<T>(bytes_of(tensor)), wanted), "", here);
}

template <class xpu, class T, int N>
void check_loads(const std::string& path, Shape<N> shape, const Values& wanted,
                 SourceLocation here = SourceLocation::current()) {
  check_holds(load_npy<xpu, N, T>(path), shape, wanted, here);
}

std::string npy_file(const std::string& dictionary, const std::string& data = "") {
  return "\x93NUMPY\1\0"s + bytes({static_cast<std::uint16_t>(dictionary.size())}) + dictionary +
         data;
}

std::string npy_array(const std::string& type, const std::string& shape, const std::string& data) {
  return npy_file("{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + "}",
                  data);
}

std::string safetensors_file(const std::string& json, const std::string& data = "") {
  return bytes<std::uint64_t>({json.size()}) + json + data;
}

auto blames(const std::string& path, const std::string& cause) {
  return [=](const Error& error) { return mentions(path + ": ")(error) && mentions(cause)(error); };
}

template <class Failure = IoError>
void check_refused(const std::function<void()>& call, const std::string& path,
                   const std::string& cause) {
  BOOST_TEST_CONTEXT(cause) { BOOST_CHECK_EXCEPTION(call(), Failure, blames(path, cause)); }
}

template <class T = float>
void check_npy_refused(const std::string& path, const std::string& cause) {
  check_refused([&] { (void)load_npy<cpu, 1, T>(path); }, path, cause);
}

std::function<void()> loader(const std::string& path, const std::vector<NamedTensor>& tensors) {
  return [=] { load_checkpoint(path, tensors); };
}

std::function<void()> saver(const std::string& path, const std::vector<NamedTensor>& tensors) {
  return [=] { save_checkpoint(path, tensors); };
}

struct BadFile {
  std::string bytes;
  std::string cause;
};

/// The child exits with 0 if `body` returns true. It must keep to the cpu.
template <class Body>
pid_t start_child(const Body& body) {
  const pid_t child = fork();
  BOOST_TEST_REQUIRE(child >= 0);
  if (child > 0) return child;
  try {
    _exit(body() ? 0 : 1);
  } catch (...) {
    _exit(2);
  }
}

int status_of(pid_t child) {
  int status = -1;
  BOOST_TEST(waitpid(child, &status, 0) == child);
  return status;
}

template <class Save>
bool fails_with(const char* cause, const Save& save) {
  try {
    save();
  } catch (const IoError& error) {
    return std::strstr(error.what(), cause) != nullptr;
  }
  return false;
}

Tensor<cpu, 1> repeated(float& value, index_t count) { return {&value, Shape{count}, Shape{0}}; }

mode_t mode_of(const std::string& path) {
  struct stat status{};
  BOOST_TEST(lstat(path.c_str(), &status) == 0);
  return status.st_mode;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(files)

BOOST_AUTO_TEST_CASE_TEMPLATE(numpy_files_of_every_version_order_and_rank_load, xpu, Devices) {
  for (const index_t piece_bytes : {8, 24, 4096}) {
    const Override pieces(detail::file_piece_bytes, piece_bytes);
    for (const char* name : {"float32.npy", "version2.npy", "version3.npy"}) {
      check_loads<xpu, float>(sample(name), Shape{2, 3}, counting(6));
    }
    check_loads<xpu, double>(sample("fortran.npy"), Shape{2, 3, 2}, counting(12));
    check_loads<xpu, float>(sample("fortran.npy"), Shape{2, 3, 2}, counting(12));
    check_loads<xpu, float>(sample("transposed.npy"), Shape{3, 2}, {0, 3, 1, 4, 2, 5});
    check_loads<xpu, float>(sample("strided_view.npy"), Shape{2, 3}, {19, 21, 23, 7, 9, 11});
    check_loads<xpu, float>(sample("big_float32.npy"), Shape{3}, {1.5, -2, 256});
    check_loads<xpu, int32_t>(sample("big_fortran_int32.npy"), Shape{2, 3},
                              {1, -2, 3, 65536, 5, -2147483648.0});
    check_loads<xpu, double>(sample("rank0.npy"), Shape{}, {2.5});
    check_loads<xpu, float>(sample("rank6.npy"), Shape{1, 2, 1, 2, 1, 2}, counting(8));
    check_loads<xpu, float>(sample("empty.npy"), Shape{0}, {});
    check_loads<xpu, float>(sample("empty_middle.npy"), Shape{2, 0, 3}, {});
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(numpy_files_of_every_type_load, xpu, Devices) {
  check_loads<xpu, float16>(sample("float16.npy"), Shape{6},
                            {1, -0.5, 65504, 5.960464477539063e-08, kInf, kNan});
  const auto reals = load_npy<xpu, 1, double>(sample("float64.npy"));
  check_holds(reals, Shape{6}, {0.1, 0, 1e308, 5e-324, -kInf, kNan});
  check_same(bytes_of(reals).substr(8, 8), bytes({-0.0}));
  check_loads<xpu, int8_t>(sample("int8.npy"), Shape{4}, {-128, -1, 0, 127});
  check_loads<xpu, uint8_t>(sample("uint8.npy"), Shape{2, 2}, {0, 1, 128, 255});
  check_loads<xpu, int32_t>(sample("int32.npy"), Shape{3}, {-2147483648.0, 0, 2147483647});
  check_same(bytes_of(load_npy<xpu, 1, int64_t>(sample("int64.npy"))),
             bytes<int64_t>({INT64_MIN, 9007199254740993, INT64_MAX}));
  check_loads<xpu, bool>(sample("bool.npy"), Shape{2, 3}, {1, 0, 1, 0, 0, 1});
}

BOOST_AUTO_TEST_CASE(files_that_no_tensor_can_hold_are_refused_with_the_cause) {
  check_npy_refused(sample("complex.npy"), "complex numbers (\"<c8\")");
  check_npy_refused(sample("structured.npy"), "record type");
  check_npy_refused(sample("string.npy"), "text (\"<U5\")");
  check_npy_refused(sample("object.npy"), "pickled Python objects");
  check_npy_refused(sample("datetime.npy"), "dates (\"<M8[D]\")");
  check_npy_refused(sample("archive.npz"), "zip archive");
  check_npy_refused(sample("from_torch.safetensors"), "not a .npy file");
  check_npy_refused(sample("float32.npy"), "shape (2, 3) is not of rank 1");
  check_npy_refused(sample("absent.npy"), "No such file");
}

BOOST_AUTO_TEST_CASE(errors_name_the_callers_line) {
  float x = 0;
  BOOST_CHECK_EXCEPTION((void(load_npy<cpu, 1>(""))), IoError, names_this_line());
  BOOST_CHECK_EXCEPTION(save_npy("", repeated(x, 1)), IoError, names_this_line());
  BOOST_CHECK_EXCEPTION(load_checkpoint("", {{"x", x}}), IoError, names_this_line());
  BOOST_CHECK_EXCEPTION(save_checkpoint("", {{"x", x}}), IoError, names_this_line());
}

BOOST_AUTO_TEST_CASE(another_type_is_converted_if_it_only_rounds) {
  const Folder folder;
  const auto pair = [&](const char* type, const std::string& data) {
    return folder.file_with(npy_array(type, "(2,)", data));
  };
  const Shape two{2};
  check_loads<cpu, float>(pair("<f8", bytes({0.1, 5e-324})), two, {0.1F, 0});
  check_loads<cpu, float>(pair("<f8", bytes({-kInf, kNan})), two, {-kInf, kNan});
  check_loads<cpu, float>(sample("int64.npy"), Shape{3}, {-0x1p63, 0x1p53, 0x1p63});
  check_loads<cpu, int32_t>(pair("<i8", bytes<int64_t>({INT32_MIN, INT32_MAX})), two,
                            {INT32_MIN, INT32_MAX});
  check_loads<cpu, uint8_t>(pair("<f4", bytes({-0.0F, 255.0F})), two, {0, 255});
  check_loads<cpu, int32_t>(pair(">i2", "\xFF\xFE\x01\x02"), two, {-2, 258});
  check_loads<cpu, int32_t>(pair("<u2", "\xFE\xFF\x02\x01"), two, {65534, 258});
  check_loads<cpu, double>(pair("<u4", bytes({1U, ~0U})), two, {1, 4294967295});
  check_loads<cpu, float>(pair(">f8", "\x40\4\0\0\0\0\0\0\xBF\xF0\0\0\0\0\0\0"s), two, {2.5, -1});
  check_same(bytes_of(load_npy<cpu, 1, int64_t>(pair("<u8", bytes<int64_t>({1, INT64_MAX})))),
             bytes<int64_t>({1, INT64_MAX}));
  // Through the nearest float, the first would become a tie and the second would overflow.
  check_loads<cpu, float16>(pair("<f8", bytes({1 + 0x1p-11 + 0x1p-40, 65519.9999})), two,
                            {1 + 0x1p-10, 65504});

  check_npy_refused(sample("float64.npy"), "element 2 is 1e+308, which float cannot hold");
  check_npy_refused<float16>(pair("<f4", bytes({0.0F, 65520.0F})), "element 1 is 65520");
  check_npy_refused<int32_t>(sample("int64.npy"), "element 0 is -9223372036854775808");
  check_npy_refused<int32_t>(pair("<i8", bytes<int64_t>({0, 2147483648})), "is 2147483648");
  check_npy_refused<int32_t>(pair("<f4", bytes({1.0F, 2.5F})), "element 1 is 2.5");
  check_npy_refused<int32_t>(pair("<f8", bytes({1.0, kNan})), "element 1 is nan");
  check_npy_refused<int64_t>(pair("<f8", bytes({-0x1p63, 0x1p63})), "element 1 is 9.22");
  check_npy_refused<int64_t>(pair("<u8", bytes({0ULL, 1ULL << 63})), "is 9223372036854775808");
  check_npy_refused<uint8_t>(sample("int8.npy"), "element 0 is -128");
  check_npy_refused<bool>(pair("|u1", "\1\2"), "element 1 is 2");

  const Override<index_t> pieces(detail::file_piece_bytes, 1000);
  const std::string late = npy_array("|u1", "(1601,)", std::string(1600, '\1') + "\x80");
  check_npy_refused<int8_t>(folder.file_with(late), "element 1600 is 128");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(any_bool_byte_but_zero_becomes_one, xpu, Devices) {
  const Folder folder;
  const std::string path = folder.file_with(npy_array("|b1", "(3,)", "\2\0\xFF"s));
  check_same(bytes_of(load_npy<xpu, 1, bool>(path)), "\1\0\1"s);
  check_loads<xpu, float>(path, Shape{3}, {1, 0, 1});
  folder.file_with(
      safetensors_file(R"({"m":{"dtype":"BOOL","shape":[3],"data_offsets":[0,3]}})", "\2\0\xFF"s));
  TensorContainer<xpu, 1, bool> mask;
  load_checkpoint(path, {{"m", mask}});
  check_same(bytes_of(mask), "\1\0\1"s);
}

BOOST_AUTO_TEST_CASE(npy_headers_of_other_writers_load) {
  const Folder folder;
  const std::string data = bytes({1.0F, 2.0F});
  for (const char* dictionary :
       {R"({"shape":(2,),"fortran_order":True,"descr":"=f4"})",
        " { 'descr' : 'f4' ,\t'fortran_order' : False ,\r\n'shape' : ( 2L , ) , } \n"}) {
    check_loads<cpu, float>(folder.file_with(npy_file(dictionary, data)), Shape{2}, {1, 2});
  }
  const std::string two_arrays = npy_array("<f4", "(2,)", data) + npy_array("|u1", "()", "x");
  check_loads<cpu, float>(folder.file_with(two_arrays), Shape{2}, {1, 2});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(saved_npy_files_have_numpys_bytes, xpu, Devices) {
  const Folder folder;
  const auto saved = [&](const auto& source) {
    save_npy(folder / "a", source);
    return read_file(folder / "a");
  };
  const auto numpys = [](const char* name) { return read_file(sample(name)); };
  for (const index_t piece_bytes : {8, 4096}) {
    const Override pieces(detail::file_piece_bytes, piece_bytes);
    const auto a = counting_tensor<xpu>(Shape{4, 6});
    check_same(saved(a.slice(0, 3, 0, -2).slice(1, 1, 6, 2)), numpys("strided_view.npy"));
    check_same(saved(counting_tensor<xpu>(Shape{2, 3}, 1) - 1), numpys("float32.npy"));
    check_same(saved(counting_tensor<xpu, bfloat16>(Shape{2, 3})), numpys("float32.npy"));
    check_same(saved(tensor_of<xpu, bool>(Shape{3, 2}, {1, 0, 0, 0, 1, 1}).transpose()),
               numpys("bool.npy"));
  }
  check_loads<xpu, bfloat16>(sample("float32.npy"), Shape{2, 3}, counting(6));
  check_same(saved(vector_of<xpu, int8_t>({-128, -1, 0, 127})), numpys("int8.npy"));
  check_same(saved(tensor_of<xpu, double>(Shape{}, {2.5})), numpys("rank0.npy"));
  check_same(saved(TensorContainer<xpu, 3>(Shape{2, 0, 3})), numpys("empty_middle.npy"));
  BOOST_CHECK_THROW(saved(TensorContainer<xpu, 3>()), ShapeError);
  BOOST_TEST((folder.names() == Names{"a"}));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_permuted_view_of_many_tiles_moves_both_ways, xpu, Devices) {
  const Folder folder;
  const Override<index_t> pieces(detail::file_piece_bytes, 40000);
  const Shape shape{3, 70, 101};
  const auto source = counting_tensor<xpu>(shape);
  Values permuted;
  for (int k = 0; k < 101; ++k) {
    for (int i = 0; i < 3 * 70; ++i) permuted.push_back(i * 101 + k);
  }
  save_checkpoint(folder / "a", {{"x", source.transpose({2, 0, 1})}});
  const std::string expected = bytes_of(vector_of<cpu>(permuted));
  BOOST_TEST(read_file(folder / "a").ends_with(expected));

  const auto target = counting_tensor<xpu>(shape, -1e6);
  load_checkpoint(folder / "a", {{"x", target.transpose({2, 0, 1})}});
  check_holds(target, shape, counting(shape.size()));
}

BOOST_AUTO_TEST_CASE(a_file_cut_at_any_length_is_refused) {
  const Folder folder;
  for (const char* name : {"big_float32.npy", "version2.npy"}) {
    const std::string whole = read_file(sample(name));
    for (std::size_t length = 0; length < whole.size(); ++length) {
      check_npy_refused(folder.file_with(whole.substr(0, length)), "truncated");
    }
  }
  const std::string whole = read_file(sample("from_torch.safetensors"));
  int64_t step = 7;
  for (std::size_t length = 0; length < whole.size(); ++length) {
    const std::string path = folder.file_with(whole.substr(0, length));
    check_refused(loader(path, {{"step", step}}), path, "truncated");
  }
  BOOST_TEST(step == 7);
}

BOOST_AUTO_TEST_CASE(a_lying_npy_header_is_refused_before_any_allocation) {
  const Folder folder;
  const std::string data(8, '\0');
  std::string many_axes = "(";
  for (int axis = 0; axis < 65; ++axis) many_axes += "1,";
  const BadFile cases[] = {
      {npy_array("<f4", "(100000000000,)", data), "truncated"},
      {npy_array("<f4", "(1,)", data), "too long"},
      {npy_array("<f4", "(4611686018427387906,)", data), "too many elements"},
      {npy_array("<f4", "(4294967296, 4294967296)", ""), "too many elements"},
      {npy_array("<f4", "(0, 4294967296, 4294967296)", ""), "too many elements"},
      {npy_array("<f4", "(0, 184467440737051615)", ""), "too many elements"},
      {npy_array("<f4", "(18446744073709551618,)", data), "too large"},
      {npy_array("<f4", "(-2,)", data), "whole number"},
      {npy_array("<f4", "(2)", data), "malformed"},
      {npy_array("<f4", "(2.0,)", data), "malformed"},
      {npy_array("<f4", std::string(60000, '('), data), "malformed"},
      {npy_array("<f4", many_axes + ")", data), "no more axes"},
      {npy_array("<f4", "(2,), 'shape': (2,)", data), "repeated"},
      {npy_array("<f4", "(2,)} {", data), "nothing more"},
      {npy_array("<f16", "(2,)", data), "unknown type"},
      {npy_array("<", "(4,)", data), "unknown type"},
      {npy_file("{'descr': '<f4', 'shape': (2,)}", data), "lacks"},
      {npy_file("{'fortran_order': 0}", data), "True or False"},
      {npy_file("{'descr", data), "malformed"},
      {"\x93NUMPY\2\0\xFF\xFF\xFF\xFF{}"s, "over the limit"},
      {"\x93NUMPY\4\0\2\0\0\0{}"s, "version 4.0"}};
  for (const BadFile& bad : cases) {
    const auto load = [&] { check_npy_refused(folder.file_with(bad.bytes), bad.cause); };
    BOOST_TEST(activity_of(load).allocations == 0);
  }
}

BOOST_AUTO_TEST_CASE(a_lying_checkpoint_header_is_refused_before_any_allocation) {
  const Folder folder;
  const auto tensor = [](const std::string& name, const char* shape, const char* offsets) {
    return '"' + name + R"(":{"dtype":"F32","shape":[)" + shape + R"(],"data_offsets":[)" +
           offsets + "]}";
  };
  const auto file = [](const std::string& members) {
    return safetensors_file("{" + members + "}", std::string(8, '\0'));
  };
  const std::string good = tensor("x", "2", "0,8");
  const BadFile cases[] = {
      {bytes({~0ULL}) + "{}", "over the limit"},
      {bytes({1000ULL}) + "{}", "truncated"},
      {read_file(sample("float32.npy")), "not a safetensors file"},
      {file(tensor("x", "100000000000", "0,8")), "does not match its offsets"},
      {file(tensor("x", "100000000000", "0,400000000000")), "truncated"},
      {file(tensor("x", "4611686018427387906", "0,8")), "too many elements"},
      {file(tensor("x", "2", "8,0")), "does not match its offsets"},
      {file(tensor("x", "2", "0,18446744073709551624")), "too large"},
      {file(tensor("x", "-2", "0,8")), "whole number"},
      {file(tensor("x", "2.5", "0,8")), "malformed"},
      {file(tensor("x", "2", "0,8,8")), "malformed"},
      {file(tensor("x", "1", "0,4")), "too long"},
      {file(tensor("x", "1", "4,8")), "gap"},
      {file(good + "," + tensor("y", "1", "4,8")), "overlap"},
      {file(good + "," + tensor("\\u0078", "0", "8,8")), "\"x\" twice"},
      {file(R"("x":{"dtype":"F32","data_offsets":[0,8]})"), "one each of"},
      {file(good + ","), "malformed"},
      {file(good + "}{"), "nothing more"},
      {file(tensor("\xC0\x80", "2", "0,8")), "not UTF-8"},
      {file(tensor("\\ud800x", "2", "0,8")), "surrogates"},
      {file(tensor("\\q", "2", "0,8")), "escape"},
      {file(R"("__metadata__":{"a":)" + std::string(1000000, '[')), "less nesting"},
      {file(R"("__metadata__":{"gnomon_checkpoint":"2"},)" + good), "version \"2\""}};
  TensorContainer<cpu, 1> x;
  for (const BadFile& bad : cases) {
    const std::string path = folder.file_with(bad.bytes);
    const auto load = [&] { check_refused(loader(path, {{"x", x}}), path, bad.cause); };
    BOOST_TEST_CONTEXT(bad.cause) { BOOST_TEST(activity_of(load).allocations == 0); }
  }
  load_checkpoint(folder.file_with(file(good)), {{"x", x}});
  check_holds(x, Shape{2}, {0, 0});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(checkpoints_of_pytorch_and_numpy_load, xpu, Devices) {
  const auto wide = counting_tensor<xpu>(Shape{3, 4}, 100);
  TensorContainer<xpu, 1, bfloat16> bias;
  TensorContainer<cpu, 1, float16> scale(Shape{2});
  const float16* const scale_data = scale.data();
  int64_t step = 0;
  load_checkpoint(sample("from_torch.safetensors"),
                  {{"fc.weight", wide.slice(1, 3, 0, -2).transpose()},
                   {"fc.bias", bias},
                   {"scale", scale},
                   {"step", step}});
  check_holds(wide, Shape{3, 4}, {100, 3, 102, 0, 104, 4, 106, 1, 108, 5, 110, 2});
  check_holds(bias, Shape{2}, {1, -2.5});
  check_holds(scale, Shape{2}, {0.5, 65504});
  BOOST_TEST((scale.data() == scale_data));
  BOOST_TEST(step == 1200);

  TensorContainer<xpu, 1, double> x;
  TensorContainer<xpu, 1, bool> mask;
  TensorContainer<xpu, 2, uint8_t> pixels;
  TensorContainer<xpu, 1, int8_t> q;
  TensorContainer<xpu, 1, int32_t> size;
  TensorContainer<xpu, 2> empty;
  std::vector<NamedTensor> list{{"x", x}, {"mask", mask}, {"pixels", pixels}, {"q", q}};
  list.emplace_back("größe", size);
  list.emplace_back("empty", empty);
  load_checkpoint(sample("from_numpy.safetensors"), list);
  check_holds(x, Shape{2}, {0.1, -kInf});
  check_holds(mask, Shape{3}, {1, 0, 1});
  check_holds(pixels, Shape{1, 2}, {0, 255});
  check_holds(q, Shape{2}, {-128, 127});
  check_holds(size, Shape{1}, {7});
  check_holds(empty, Shape{0, 3}, {});
}

BOOST_AUTO_TEST_CASE(what_a_load_does_not_ask_for_may_be_anything) {
  const Folder folder;
  const std::string json = R"({
    "__metadata__": {"a": "\"}", "b": [1.5e3, null, {"c": true}]},
    "other": {"dtype": "F8_E4M3", "shape": [1,1,1,1,1,1,1,1,1,2], "data_offsets": [1, 3]},
    "\u00F6\u20ac\ud83d\ude00\n\/": {"data_offsets": [0, 1], "more": {}, "shape": [], "dtype": "U8"}
  } )";
  uint8_t value = 0;
  load_checkpoint(folder.file_with(safetensors_file(json, "\7ab")), {{"ö€😀\n/", value}});
  BOOST_TEST(value == 7);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_saved_checkpoint_has_these_bytes, xpu, Devices) {
  const Folder folder;
  TensorContainer<xpu, 1, bfloat16> late;
  std::vector<NamedTensor> list;
  list.emplace_back("q\"\\\n", vector_of<cpu, int8_t>({-1}));
  list.emplace_back("late", late);
  list.emplace_back("w", counting_tensor<xpu>(Shape{2, 2}).transpose());
  list.emplace_back("step", int64_t{9});
  late = vector_of<xpu, bfloat16>({1, -2.5});
  save_checkpoint(folder / "a", list);

  std::string json = R"({"__metadata__":{"gnomon_checkpoint":"1"},)"
                     R"("late":{"dtype":"BF16","shape":[2],"data_offsets":[24,28]},)"
                     R"("q\"\\\u000a":{"dtype":"I8","shape":[1],"data_offsets":[28,29]},)"
                     R"("step":{"dtype":"I64","shape":[],"data_offsets":[0,8]},)"
                     R"("w":{"dtype":"F32","shape":[2,2],"data_offsets":[8,24]}})";
  while (json.size() % 8 != 0) json += ' ';
  const std::string data =
      bytes<int64_t>({9}) + bytes<float>({0, 2, 1, 3}) + "\x80\x3F\x20\xC0" + "\xFF";
  check_same(read_file(folder / "a"), safetensors_file(json, data));
}

BOOST_AUTO_TEST_CASE(a_checkpoint_that_cannot_be_saved_leaves_the_old_one) {
  const Folder folder;
  const std::string path = folder.file_with("old");
  float x = 0;
  const TensorContainer<cpu, 1> unshaped;
  check_refused(saver(path, {{"x", x}, {"x", 1.0}}), path, "twice");
  check_refused(saver(path, {{"__metadata__", x}}), path, "reserved");
  check_refused(saver(path, {{"\xF6", x}}), path, "UTF-8");
  check_refused<ShapeError>(saver(path, {{"x", unshaped}}), path, "no shape");
  check_same(read_file(path), "old");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_mismatch_leaves_every_tensor_as_it_was, xpu, Devices) {
  const std::string path = sample("from_torch.safetensors");
  auto weight = counting_tensor<xpu>(Shape{2, 3}, 10);
  TensorContainer<xpu, 1, bfloat16> bias;
  const auto load_with = [&](const NamedTensor& last) {
    return loader(path, {{"fc.weight", weight}, {"fc.bias", bias}, last});
  };
  auto floats = vector_of<xpu>({1, 2});
  TensorContainer<xpu, 1> vector;
  const int64_t constant = 0;
  const Tensor<xpu, 2> repeating(weight.data(), Shape{2, 3}, Shape{0, 1});
  check_refused(load_with({"absent", floats}), path, "named \"absent\"");
  check_refused(load_with({"scale", floats}), path, "type \"F16\"");
  check_refused(load_with({"fc.weight", weight.transpose()}), path,
                "shape (2, 3) in the file, and the tensor has (3, 2)");
  check_refused(load_with({"fc.weight", vector}), path, "rank 1");
  check_refused(load_with({"step", constant}), path, "const");
  check_refused(load_with({"step", int64_t{0}}), path, "temporary");
  check_refused<ShapeError>(load_with({"fc.weight", repeating}), path, "repeat");
  check_refused<ShapeError>(load_with({"fc.weight", std::as_const(vector)}), path, "no shape");
  check_holds(weight, Shape{2, 3}, counting(6, 10));
  BOOST_TEST(!detail::has_shape(bias));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_save_waits_for_its_tensors_stream, xpu, Devices) {
  const Folder folder;
  const Stream<xpu> stream;
  const StreamScope scope(stream);
  const auto source = counting_tensor<xpu>(Shape{2, 3}, 1);
  TensorContainer<xpu, 2> result(Shape{2, 3});
  result = source - 1;
  save_npy(folder / "a", result);
  check_same(read_file(folder / "a"), read_file(sample("float32.npy")));
}

BOOST_AUTO_TEST_CASE(a_full_disk_leaves_the_old_file_and_no_other) {
  for (const bool unnamed : {true, false}) {
    const Override route(detail::use_unnamed_files, unnamed);
    const Folder folder;
    const std::string path = folder.file_with("old");
    for (const rlim_t room : {0U, 50U, 1000U, 4000U}) {
      const pid_t child = start_child([&] {
        const rlimit limit{room, room};
        float x = 1;
        return setrlimit(RLIMIT_FSIZE, &limit) == 0 &&
               fails_with("too large", [&] { save_npy(path, repeated(x, 1000)); }) &&
               fails_with("too large", [&] { save_checkpoint(path, {{"x", repeated(x, 1000)}}); });
      });
      BOOST_TEST(status_of(child) == 0);
      check_same(read_file(path), "old");
      BOOST_TEST((folder.names() == Names{"given"}));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_kill_in_mid_save_leaves_the_old_file) {
  for (const bool unnamed : {true, false}) {
    const Override route(detail::use_unnamed_files, unnamed);
    const Folder folder;
    const std::string path = folder.file_with("old");
    const pid_t child = start_child([&] {
      // The first tensor is in the file by the time that reading the second one faults.
      void* const unreadable = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      std::signal(SIGSEGV, [](int /*signal*/) { raise(SIGKILL); });
      std::signal(SIGBUS, [](int /*signal*/) { raise(SIGKILL); });
      float x = 1;
      save_checkpoint(
          path, {{"a", repeated(x, 10000)}, {"b", repeated(*static_cast<float*>(unreadable), 2)}});
      return false;
    });
    const int status = status_of(child);
    BOOST_TEST((WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    check_same(read_file(path), "old");
    if (!unnamed) BOOST_TEST(folder.names().size() == 2U);
    save_checkpoint(path, {});
    BOOST_CHECK_NO_THROW(load_checkpoint(path, {}));
  }
}

BOOST_AUTO_TEST_CASE(two_savers_at_once_never_show_a_mixed_file) {
  for (const bool unnamed : {true, false}) {
    const Override route(detail::use_unnamed_files, unnamed);
    const Override<index_t> pieces(detail::file_piece_bytes, 64);
    const Folder folder;
    const auto save_and_look = [&](float own) {
      for (int round = 0; round < 10; ++round) {
        save_npy(folder / "a", repeated(own, 1000));
        const auto seen = load_npy<cpu, 1>(folder / "a");
        if (std::count(seen.data(), seen.data() + seen.size(), seen[0]) != 1000) return false;
      }
      return true;
    };
    const pid_t other = start_child([&] { return save_and_look(1); });
    BOOST_TEST(save_and_look(2));
    BOOST_TEST(status_of(other) == 0);
    BOOST_TEST((folder.names() == Names{"a"}));
  }
}

BOOST_AUTO_TEST_CASE(a_save_keeps_permissions_and_links) {
  for (const bool unnamed : {true, false}) {
    const Override route(detail::use_unnamed_files, unnamed);
    const Folder folder;
    const std::string path = folder / std::string(255, 'n');
    BOOST_TEST_REQUIRE(symlink(path.c_str(), (folder / "absolute").c_str()) == 0);
    BOOST_TEST_REQUIRE(symlink("absolute", (folder / "relative").c_str()) == 0);
    float x = 1;
    const mode_t mask = umask(027);
    save_npy(folder / "relative", repeated(x, 1));
    BOOST_TEST((mode_of(path) & 0777) == 0640U);
    BOOST_TEST(chmod(path.c_str(), 0664) == 0);
    save_npy(folder / "relative", repeated(x, 2));
    umask(mask);
    BOOST_TEST((mode_of(path) & 0777) == 0664U);
    BOOST_TEST((S_ISLNK(mode_of(folder / "relative")) && S_ISLNK(mode_of(folder / "absolute"))));
    check_loads<cpu, float>(path, Shape{2}, {1, 1});
  }
}

BOOST_AUTO_TEST_CASE(a_read_only_file_is_not_replaced) {
  const Folder folder;
  const std::string path = folder.file_with("old");
  BOOST_TEST_REQUIRE((chmod(path.c_str(), 0444) == 0 && chmod((folder / ".").c_str(), 0777) == 0));
  const pid_t child = start_child([&] {
    constexpr uid_t kNobody = 65534;
    const bool may_write_anything = geteuid() == 0 && setuid(kNobody) != 0;
    return may_write_anything || fails_with("denied", [&] { save_checkpoint(path, {}); });
  });
  BOOST_TEST(status_of(child) == 0);
  check_same(read_file(path), "old");
}

BOOST_AUTO_TEST_CASE(only_a_regular_file_is_read_or_replaced) {
  const Folder folder;
  BOOST_TEST_REQUIRE(mkdir((folder / "folder").c_str(), 0700) == 0);
  BOOST_TEST_REQUIRE(mkfifo((folder / "fifo").c_str(), 0600) == 0);
  BOOST_TEST_REQUIRE(symlink("loop", (folder / "loop").c_str()) == 0);
  const std::pair<std::string, const char*> cases[] = {{"folder", "a directory"},
                                                       {"folder/", "a directory"},
                                                       {"fifo", "a pipe"},
                                                       {"loop", "symbolic links"},
                                                       {"absent/a", "No such file"}};
  for (const auto& bad : cases) {
    const std::string path = folder / bad.first;
    check_refused(saver(path, {}), path, bad.second);
    check_npy_refused(path, bad.second);
  }
  BOOST_CHECK_THROW(save_checkpoint(folder / "a\0b"s, {}), IoError);
  BOOST_TEST(S_ISFIFO(mode_of(folder / "fifo")));
  BOOST_TEST(folder.names().size() == 3U);
}

BOOST_AUTO_TEST_SUITE_END()
