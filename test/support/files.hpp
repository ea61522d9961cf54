#pragma once

// These tests wait for files, and optimising them would only cost compile time. So this
// header comes first.
#if defined(__NVCC__) && !defined(__clang__)
#pragma nv_diag_suppress 1675
#pragma GCC optimize("O0")
#endif

#include <dirent.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>

#include <gnomon/io.hpp>

#include "tensors.hpp"

#if !defined(GNOMON_TEST_FILES)
#define GNOMON_TEST_FILES "test/npy"
#endif

// What the tests of files share. The samples' values are in npy/README.md.
namespace support {

using namespace std::string_literals;

using Names = std::vector<std::string>;

inline std::string sample(const std::string& name) { return GNOMON_TEST_FILES "/" + name; }

inline std::string read_file(const std::string& path) {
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
std::string bytes_of(const gnomon::TensorContainer<xpu, N, T>& tensor) {
  std::string result(static_cast<std::size_t>(tensor.size()) * sizeof(T), '\0');
  move_bytes<xpu>(result.data(), tensor.data(), result.size());
  return result;
}

// Boost's macros are slow to compile, so the common checks expand them once, here.
inline void check_same(const std::string& got, const std::string& wanted,
                       gnomon::SourceLocation here = gnomon::SourceLocation::current()) {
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
void check_holds(const gnomon::TensorContainer<xpu, N, T>& tensor, gnomon::Shape<N> shape,
                 const Values& wanted,
                 gnomon::SourceLocation here = gnomon::SourceLocation::current()) {
  check_same(to_string(tensor.shape()), to_string(shape), here);
  check_same(difference(decoded<T>(bytes_of(tensor)), wanted), "", here);
}

template <class xpu, class T, int N>
void check_loads(const std::string& path, gnomon::Shape<N> shape, const Values& wanted,
                 gnomon::SourceLocation here = gnomon::SourceLocation::current()) {
  check_holds(gnomon::load_npy<xpu, N, T>(path), shape, wanted, here);
}

inline auto blames(const std::string& path, const std::string& cause) {
  return [=](const gnomon::Error& error) {
    return mentions(path + ": ")(error) && mentions(cause)(error);
  };
}

template <class Failure = gnomon::IoError>
void check_refused(const std::function<void()>& call, const std::string& path,
                   const std::string& cause) {
  BOOST_TEST_CONTEXT(cause) { BOOST_CHECK_EXCEPTION(call(), Failure, blames(path, cause)); }
}

template <class T = float>
void check_npy_refused(const std::string& path, const std::string& cause) {
  check_refused([&] { (void)gnomon::load_npy<gnomon::cpu, 1, T>(path); }, path, cause);
}

inline std::function<void()> saver(const std::string& path,
                                   const std::vector<gnomon::NamedTensor>& tensors) {
  return [=] { save_checkpoint(path, tensors); };
}

struct BadFile {
  std::string bytes;
  std::string cause;
};

inline gnomon::Tensor<gnomon::cpu, 1> repeated(float& value, gnomon::index_t count) {
  return {&value, gnomon::Shape{count}, gnomon::Shape{0}};
}

}  // namespace support
