#include "buffers.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <random>

namespace bench {

template <class T, class Generator>
T* Buffers::allocate(Index count, Generator next) {
  constexpr std::size_t kLine = 64;
  const std::size_t bytes = (count + 1) * sizeof(T);
  // Buffers a power of two apart would fight over the same places in the caches.
  const std::size_t stagger = blocks_.size() * 3 * 4096;
  std::size_t room = bytes + kLine + stagger;
  void* start = blocks_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(room)).get();
  T* data = static_cast<T*>(std::align(kLine, bytes, start, room));
  std::generate_n(data, count + 1, next);
  return data;
}

Buffers::Buffers(std::vector<Case>& cases) {
  Index most = 0;
  Index most_adam = 0;
  Index most_rows = 0;
  Index most_pooled = 0;
  for (const Case& each : cases) {
    most = std::max(most, each.elements());
    most_rows = std::max(most_rows, each.job.rows);
    if (each.job.kind == Kind::adam) most_adam = std::max(most_adam, each.elements());
    if (each.job.kind == Kind::roi_pool || each.job.kind == Kind::roi_pool_grad) {
      most_pooled = each.elements();
    }
  }

  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): every run has the same data.
  const auto below = [&](int limit) { return static_cast<std::int32_t>(random() % limit); };
  // Odd multiples of 1/256 in (-4, 4). Their sums are exact in any order, so they are checked
  // exactly.
  const auto value = [&] { return static_cast<float>(2 * below(1024) - 1023) / 256; };
  const auto zero = [] { return 0; };

  constexpr Index kLongestRow = 1024;
  const float* bias = allocate<float>(kLongestRow, value);
  const float* mask = allocate<float>(kLongestRow, [&] { return below(4) == 0 ? -INFINITY : 0; });
  float* regions = allocate<float>(kRegions * 5, zero);
  for (float* box = regions; box < regions + kRegions * 5; box += 5) {
    // In the pixels of an image that is 16 times the feature map of 38 by 50.
    const auto [left, right] = std::minmax({below(49 * 16), below(49 * 16)});
    const auto [top, bottom] = std::minmax({below(37 * 16), below(37 * 16)});
    std::ranges::transform(std::array{below(2), left, top, right, bottom}, box,
                           [](std::int32_t number) { return static_cast<float>(number); });
  }
  const auto* classes = allocate<std::int32_t>(most_rows, [&] { return below(1000); });
  const auto* lengths = allocate<std::int32_t>(most_rows, [&] { return below(33); });
  const float* x = allocate<float>(most, value);
  const float* z = allocate<float>(most, value);
  float* y = allocate<float>(most, zero);
  auto* columns = allocate<Index>(most_rows, zero);
  // These two kinds read what they wrote earlier, so other jobs must not write there.
  float* weights = allocate<float>(most_adam, zero);
  float* moment = allocate<float>(most_adam, zero);
  float* variance = allocate<float>(most_adam, zero);
  auto* pixels = allocate<Index>(most_pooled, zero);

  std::map<Index, const std::int32_t*> picks;
  for (Case& each : cases) {
    Job& job = each.job;
    const Index shift = each.size == Size::odd ? 1 : 0;
    job.x = x + shift;
    job.z = z + shift;
    job.bias = bias + shift;
    job.mask = mask + shift;
    job.regions = regions;
    job.labels = job.kind == Kind::sequence_mask ? lengths : classes;
    if (job.kind == Kind::take_rows || job.kind == Kind::take_elements) {
      const Index count = job.kind == Kind::take_rows ? job.rows : job.columns;
      const auto*& shared = picks[count];
      if (!shared)
        shared = allocate<std::int32_t>(count, [&] { return below(static_cast<int>(count)); });
      job.labels = shared;
    }
    job.y = (job.kind == Kind::adam ? weights : y) + shift;
    job.moment = moment + shift;
    job.variance = variance + shift;
    job.indices = job.kind == Kind::argmax ? columns : pixels;
    if (job.kind == Kind::roi_pool_grad) {
      Job forward = job;
      forward.kind = Kind::roi_pool;
      with_loops(forward)();
    }
  }
}

}  // namespace bench
