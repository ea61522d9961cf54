#pragma once

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>

#include "tensors.hpp"

// Seeded inputs for property tests, and plain arrays of `double` for their expected values.
namespace support {

template <int N>
Shape<N> position_of(index_t flat, const Shape<N>& shape) {
  Shape<N> position;
  for (int axis = N - 1; axis >= 0; flat /= shape[axis--]) position[axis] = flat % shape[axis];
  return position;
}

template <int N>
struct Plain {
  Shape<N> shape;
  Values values = Values(static_cast<std::size_t>(shape.size()));

  /// An axis of extent 1 broadcasts.
  std::size_t flat(const Shape<N>& position) const {
    index_t index = 0;
    for (int axis = 0; axis < N; ++axis) {
      index = index * shape[axis] + (shape[axis] == 1 ? 0 : position[axis]);
    }
    return static_cast<std::size_t>(index);
  }
  double& operator[](const Shape<N>& position) { return values[flat(position)]; }
  double operator[](const Shape<N>& position) const { return values[flat(position)]; }
};

template <int N, class Body>
void for_each_position(const Shape<N>& shape, const Body& body) {
  for (index_t i = 0; i < shape.size(); ++i) body(position_of(i, shape));
}

template <int N, class Formula>
Plain<N> tabulate(const Shape<N>& shape, const Formula& formula) {
  Plain<N> result{shape};
  for_each_position(shape, [&](const Shape<N>& at) { result[at] = formula(at); });
  return result;
}

/// A view with some layout, inside memory whose other elements must never change.
template <class xpu, int N, class T>
class Strided {
 public:
  static constexpr double kFiller = 77;

  Strided(const Plain<N>& contents, const Shape<N>& strides, index_t origin, index_t capacity)
      : origin_(origin), strides_(strides) {
    Values all(static_cast<std::size_t>(capacity), kFiller);
    for_each_position(contents.shape,
                      [&](const Shape<N>& at) { all[offset_of(at)] = contents[at]; });
    memory_ = vector_of<xpu, T>(all);
    view.rebind({memory_.data() + origin, contents.shape, strides});
  }

  /// The view's elements. Fails the test if any other has changed.
  Values read() const {
    Values all = values(memory_);
    const Plain<N> inside = tabulate(view.shape(), [&](const Shape<N>& at) {
      return std::exchange(all[offset_of(at)], kFiller);
    });
    BOOST_TEST(difference(all, Values(all.size(), kFiller)) == "");
    return inside.values;
  }

  gnomon::Tensor<xpu, N, T> view;

 private:
  std::size_t offset_of(const Shape<N>& position) const {
    index_t offset = origin_;
    for (int axis = 0; axis < N; ++axis) offset += position[axis] * strides_[axis];
    return static_cast<std::size_t>(offset);
  }

  gnomon::TensorContainer<xpu, 1, T> memory_;
  index_t origin_;
  Shape<N> strides_;
};

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  index_t below(index_t end) {
    return static_cast<index_t>(engine_() % static_cast<std::uint64_t>(end));
  }
  int axis(int rank) { return static_cast<int>(below(rank)); }
  bool one_in(index_t chances) { return below(chances) == 0; }

  /// Extents of 0, 1, primes, and around the widths of packs, warps and blocks.
  template <int N>
  Shape<N> shape(index_t most_elements = 3000) {
    constexpr index_t kExtents[] = {1,  1,  2,   2,   3,   3,   4,   4,   5,   7,    8,
                                    8,  9,  12,  13,  15,  16,  17,  31,  32,  33,   63,
                                    64, 65, 127, 128, 129, 255, 256, 257, 520, 1024, 1031};
    Shape<N> result;
    do {
      for (int i = 0; i < N; ++i) result[i] = kExtents[below(std::ssize(kExtents))];
    } while (result.size() > most_elements);
    if (one_in(20)) result[axis(N)] = 0;
    return result;
  }

  /// Multiples of 1/16 in [-4, 4], which every floating type holds and whose short sums are exact.
  template <int N>
  Plain<N> plain(const Shape<N>& shape) {
    return tabulate(shape,
                    [&](const Shape<N>&) { return static_cast<double>(below(129) - 64) / 16; });
  }

  template <int N>
  Plain<N> indices(const Shape<N>& shape, index_t end) {
    return tabulate(shape, [&](const Shape<N>&) { return static_cast<double>(below(end)); });
  }

  /// Half are contiguous, though maybe misaligned; the rest are permuted, stepped, padded or
  /// flipped.
  template <class xpu, class T = float, int N>
  Strided<xpu, N, T> strided(const Plain<N>& contents) {
    const bool plain_layout = one_in(2);
    std::vector<int> order(N);
    std::iota(order.rbegin(), order.rend(), 0);
    if (!plain_layout && one_in(2)) std::swap(order[0], order[static_cast<std::size_t>(below(N))]);
    Shape<N> strides;
    index_t step = !plain_layout && one_in(4) ? 2 : 1;
    index_t origin = one_in(3) ? 16 + below(4) : 16;
    for (const int i : order) {
      const index_t extent = std::max<index_t>(contents.shape[i], 1);
      const bool flipped = !plain_layout && one_in(5);
      strides[i] = flipped ? -step : step;
      if (flipped) origin += step * (extent - 1);
      step *= extent + (!plain_layout && one_in(3) ? below(5) : 0);
    }
    return {contents, strides, origin, step + 48};
  }

 private:
  std::mt19937 engine_;
};

/// Runs `body(dice)` with many seeds, half of them with small thresholds. GNOMON_TEST_REPEATS
/// multiplies their number.
template <class Body>
void for_seeds(unsigned count, const Body& body) {
  if (const char* repeats = std::getenv("GNOMON_TEST_REPEATS")) {
    count *= static_cast<unsigned>(std::stoul(repeats));
  }
  for (unsigned seed = 0; seed < count; ++seed) {
    BOOST_TEST_CONTEXT("seed " << seed) {
      const SmallThresholds thresholds(seed % 2 == 1);
      Dice dice(seed);
      body(dice);
    }
  }
}

}  // namespace support
