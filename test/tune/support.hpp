#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include <gnomon/tune.hpp>

#include "support/tensors.hpp"
#include "support/threads.hpp"

using namespace gnomon;
using namespace support;
using namespace std::chrono_literals;

namespace tune_support {

/// A cache's path, in a folder of its own.
class TemporaryCache {
 public:
  TemporaryCache() {
    folder_ = (std::filesystem::temp_directory_path() / "gnomon-tune-XXXXXX").string();
    BOOST_TEST_REQUIRE(mkdtemp(folder_.data()) != nullptr);
    path = folder_ + "/tuning.json";
  }
  TemporaryCache(const TemporaryCache&) = delete;
  TemporaryCache& operator=(const TemporaryCache&) = delete;
  ~TemporaryCache() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string text() const {
    std::ostringstream all;
    all << std::ifstream(path).rdbuf();
    return all.str();
  }

  void write(const std::string& text) const { std::ofstream(path) << text; }

  std::string path;

 private:
  std::string folder_;
};

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

/// Reads a container without a kernel.
template <class xpu, int N>
Values host_values(const Tensor<xpu, N>& tensor) {
  std::vector<float> host(static_cast<std::size_t>(tensor.size()));
  move_bytes<xpu>(host.data(), tensor.data(), host.size() * sizeof(float));
  return {host.begin(), host.end()};
}

/// Takes many times as long as a launch: on a GPU, on the simulator and on the CPU.
GNOMON_XINLINE void dawdle() {
#if defined(__CUDA_ARCH__)
  for (const long long start = clock64(); clock64() - start < 300'000;) {
  }
#else
  detail::nap(10'000);
#endif
}

GNOMON_XINLINE void idle() {
#if !defined(__CUDA_ARCH__)
  detail::nap(1000);
#endif
}

enum Manner : index_t { slow, fast, endless, mistaken, rounded, refused };

/// Adds 1 to each element.
struct increment {
  GNOMON_XINLINE static void Map(index_t i, float* y, index_t manner) {
    if (i == 0 && manner != fast) dawdle();
    while (manner == endless && !stop_requested()) idle();
    y[i] += manner == mistaken && i == 2 ? 1.5F : (manner == rounded ? 1.000002F : 1.0F);
  }
};

struct nothing {
  GNOMON_XINLINE static void Map() {}
};

/// The work of `manners`.
template <class xpu>
auto incrementing(Tensor<xpu, 1> y) {
  return [y](const TuneChoice& choice) {
    const index_t manner = choice["manner"];
    Kernel<increment, xpu>::Launch(nullptr, y.size(), y.data(), manner);
    if (manner != refused) return;
    if constexpr (std::is_same_v<xpu, gpu>) {
      Kernel<nothing, xpu>::Launch(nullptr, LaunchConfig{.block = 2048});
    } else {
      Kernel<increment, xpu>::Launch(nullptr, -1, y.data(), manner);
    }
  };
}

inline TuneSpace manners(std::vector<index_t> values, std::string name = "increment") {
  return {std::move(name), {{"manner", std::move(values)}}};
}

/// No candidate is stopped because the machine is busy.
inline TuneOptions patient(std::string cache = "") {
  return {.cache = std::move(cache),
          .candidate_limit = 1h,
          .generation_limit = 1h,
          .search_limit = 1h,
          .slow_factor = 1e12};
}

inline std::vector<TuneOutcome> outcomes(const TuneResult& result) {
  std::vector<TuneOutcome> all;
  all.reserve(result.candidates.size());
  for (const TuneCandidate& candidate : result.candidates) all.push_back(candidate.outcome);
  return all;
}

constexpr TuneOutcome kMeasured = TuneOutcome::measured;
constexpr TuneOutcome kStopped = TuneOutcome::stopped;

}  // namespace tune_support

using namespace tune_support;
