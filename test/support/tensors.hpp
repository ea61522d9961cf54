#pragma once

#include <bit>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include <gnomon/gnomon.hpp>

namespace support {

using gnomon::cpu;
using gnomon::gpu;
using gnomon::index_t;
using gnomon::Shape;
using Values = std::vector<double>;

#if defined(GNOMON_TEST_DEVICES)
using Devices = std::tuple<GNOMON_TEST_DEVICES>;
#elif defined(__CUDACC__)
using Devices = std::tuple<cpu, gpu>;
#else
using Devices = std::tuple<cpu>;
#endif

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

enum class Kind { number, infinity, nan };

/// By its bits, because some tests are compiled with -Ofast, where `std::isnan` is always false.
inline Kind kind_of(double value) {
  const volatile std::uint64_t size = std::bit_cast<std::uint64_t>(value) << 1;
  constexpr std::uint64_t kOfInfinity = 0xFFEULL << 52;
  return size < kOfInfinity ? Kind::number : (size == kOfInfinity ? Kind::infinity : Kind::nan);
}

/// Equal, or both NaN.
inline bool same_value(double a, double b) {
  return kind_of(a) == kind_of(b) && (kind_of(a) == Kind::nan || a == b);
}

/// Moves bytes without a kernel, so that set-up does not rest on the code under test.
template <class xpu>
void move_bytes(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  if constexpr (std::is_same_v<xpu, cpu>) {
    std::memcpy(to, from, bytes);
  } else {
#if defined(__CUDACC__)
    BOOST_TEST_REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
    BOOST_TEST_REQUIRE(cudaMemcpy(to, from, bytes, cudaMemcpyDefault) == cudaSuccess);
    BOOST_TEST_REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
#endif
  }
}

template <class xpu, class T = float, int N, class U = double>
gnomon::TensorContainer<xpu, N, T> tensor_of(Shape<N> shape, const std::vector<U>& values) {
  BOOST_TEST_REQUIRE(static_cast<index_t>(values.size()) == shape.size());
  const auto elements = std::make_unique<T[]>(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) elements[i] = static_cast<T>(values[i]);
  gnomon::TensorContainer<xpu, N, T> tensor(shape);
  move_bytes<xpu>(tensor.data(), elements.get(), values.size() * sizeof(T));
  return tensor;
}

template <class xpu, class T = float>
gnomon::TensorContainer<xpu, 1, T> vector_of(const Values& values) {
  return tensor_of<xpu, T>(Shape{values.size()}, values);
}

/// `first, first + 1, ...` in row-major order.
inline Values counting(index_t count, double first = 0) {
  Values values(static_cast<std::size_t>(count));
  for (double& value : values) value = first++;
  return values;
}

template <class xpu, class T = float, int N>
gnomon::TensorContainer<xpu, N, T> counting_tensor(Shape<N> shape, double first = 0) {
  return tensor_of<xpu, T>(shape, counting(shape.size(), first));
}

template <class U, int N, class T>
std::vector<U> elements_of(const gnomon::TensorContainer<cpu, N, T>& host) {
  std::vector<U> result(static_cast<std::size_t>(host.size()));
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = static_cast<U>(host.data()[i]);
  return result;
}

/// An expression's elements in row-major order.
template <class U = double, gnomon::Expression E>
std::vector<U> values(const E& expression) {
  return elements_of<U>(gnomon::to_cpu(expression));
}

/// Empty if the lists agree, and else the first difference.
inline std::string difference(const Values& got, const Values& wanted, double relative = 0,
                              double absolute = 0) {
  if (got.size() != wanted.size()) {
    return gnomon::detail::text_of(got.size(), " values instead of ", wanted.size());
  }
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (same_value(got[i], wanted[i])) continue;
    if (kind_of(got[i]) == Kind::number && kind_of(wanted[i]) == Kind::number &&
        std::fabs(got[i] - wanted[i]) <= absolute + relative * std::fabs(wanted[i])) {
      continue;
    }
    return gnomon::detail::text_of("element ", i, " is ", got[i], " instead of ", wanted[i]);
  }
  return "";
}

/// A function, because Boost's macro is long, and would be compiled for each check.
inline void check_no_difference(const std::string& found, const char* expression, const char* file,
                                int line) {
  BOOST_TEST_CONTEXT(file << ":" << line << ": " << expression) { BOOST_TEST(found == ""); }
}

inline auto mentions(const std::string& text) {
  return [text](const std::exception& error) {
    const bool found = std::string(error.what()).find(text) != std::string::npos;
    if (!found) BOOST_ERROR("the message was: " << error.what());
    return found;
  };
}

/// As a defaulted argument, the line is that of the check, which must hold the failing call too.
inline auto names_this_line(gnomon::SourceLocation here = gnomon::SourceLocation::current()) {
  return [here](const gnomon::Error& error) {
    return mentions(std::string(here.file_name()) + ":" + std::to_string(here.line()) +
                    ": ")(error) &&
           error.where().line() == here.line();
  };
}

/// What the library launched and allocated while `body` ran.
template <class Body>
gnomon::detail::Activity activity_of(const Body& body) {
  const auto before = gnomon::detail::activity;
  body();
  return {gnomon::detail::activity.launches - before.launches,
          gnomon::detail::activity.allocations - before.allocations};
}

/// Makes small inputs take the paths of large ones: threads, splits and several launches.
class SmallThresholds {
 public:
  explicit SmallThresholds(bool lower = true) {
    if (!lower) return;
    gnomon::detail::thresholds = {.parallel_work = 64,
                                  .map_section = 48,
                                  .reduce_section = 80,
                                  .streaming_bytes = 256,
                                  .section_bytes = 4096,
                                  .map_launch = 500,
                                  .split_from = 128,
                                  .short_columns = 8,
                                  .records = 16,
                                  .staged_bytes = 2048};
  }
  SmallThresholds(const SmallThresholds&) = delete;
  SmallThresholds& operator=(const SmallThresholds&) = delete;
  ~SmallThresholds() { gnomon::detail::thresholds = {}; }
};

}  // namespace support

/// Checks an expression's elements exactly, or within a relative and an absolute tolerance.
#define CHECK_VALUES(expression, ...)                                                           \
  ::support::check_no_difference(                                                               \
      ::support::difference(::support::values(expression), __VA_ARGS__), #expression, __FILE__, \
      __LINE__)

#define CHECK_ONE_LAUNCH(statement)                                  \
  do {                                                               \
    const auto counted = ::support::activity_of([&] { statement; }); \
    BOOST_TEST(counted.launches == 1);                               \
    BOOST_TEST(counted.allocations == 0);                            \
  } while (false)
