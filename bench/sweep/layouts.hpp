// The layouts and values that the sweeps of both devices give to their formulas.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include <gnomon/gnomon.hpp>

namespace sweep {

using namespace gnomon;

/// What a plain loop would compute in.
template <class T>
using Wide = std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, int, compute_t<T>>;

enum class Layout { packed, row, column, number, transposed, every_second, flipped, window };

template <Layout kLayout>
GNOMON_XINLINE index_t offset_of(index_t i, index_t j, index_t rows, index_t columns) {
  if (kLayout == Layout::row) return j;
  if (kLayout == Layout::column) return i;
  if (kLayout == Layout::number) return 0;
  if (kLayout == Layout::transposed) return j * rows + i;
  if (kLayout == Layout::every_second) return 2 * (i * columns + j);
  if (kLayout == Layout::flipped) return i * columns + columns - 1 - j;
  if (kLayout == Layout::window) return i * (columns + 3) + j;
  return i * columns + j;
}

/// A matrix as a loop indexes it.
template <class T, Layout kLayout>
struct Indexed {
  T* data;
  index_t rows;
  index_t columns;

  GNOMON_XINLINE T& at(index_t i, index_t j) const {
    return data[offset_of<kLayout>(i, j, rows, columns)];
  }
  GNOMON_XINLINE auto operator()(index_t i, index_t j) const {
    return static_cast<Wide<std::remove_const_t<T>>>(at(i, j));
  }

  template <class Value>
  GNOMON_XINLINE void set(index_t i, index_t j, Value value) const {
    at(i, j) = static_cast<T>(value);
  }

  template <class xpu>
  Tensor<xpu, 2, T> view() const {
    const Shape shape{kLayout == Layout::row || kLayout == Layout::number ? 1 : rows,
                      kLayout == Layout::column || kLayout == Layout::number ? 1 : columns};
    const auto from_first = [&](index_t i, index_t j) {
      return offset_of<kLayout>(i, j, rows, columns) - offset_of<kLayout>(0, 0, rows, columns);
    };
    return {&at(0, 0), shape, {from_first(1, 0), from_first(0, 1)}};
  }
};

/// Those of the matrix x, of the operand b, and of the result y.
template <Layout kX, Layout kB, Layout kY = Layout::packed>
struct Layouts {
  const char* name;
};

/// An array of what `arrange(Layouts)` gives for each combination.
template <class Arrange>
auto arrangements(const Arrange& arrange) {
  using enum Layout;
  return std::array{arrange(Layouts<packed, packed>{"packed"}),
                    arrange(Layouts<packed, row>{"row"}),
                    arrange(Layouts<packed, column>{"column"}),
                    arrange(Layouts<packed, number>{"number"}),
                    arrange(Layouts<transposed, packed>{"transposed"}),
                    arrange(Layouts<every_second, row>{"every second"}),
                    arrange(Layouts<flipped, packed>{"flipped"}),
                    arrange(Layouts<window, column>{"window"}),
                    arrange(Layouts<packed, packed, transposed>{"to transposed"})};
}

/// A baseline that is compiled for its layouts, and the same layouts as views.
template <class xpu, class T>
struct Arrangement {
  using View = Tensor<xpu, 2, T> (*)(T*, index_t, index_t);

  const char* name;
  void (*baseline)(T* y, const T* x, const T* b, index_t rows, index_t columns);
  View result;
  View matrix;
  View operand;

  template <Layout kLayout>
  static Tensor<xpu, 2, T> view_of(T* data, index_t rows, index_t columns) {
    return Indexed<T, kLayout>{data, rows, columns}.template view<xpu>();
  }

  template <Layout kX, Layout kB, Layout kY>
  Arrangement(Layouts<kX, kB, kY> layouts, decltype(baseline) given)
      : name(layouts.name),
        baseline(given),
        result(view_of<kY>),
        matrix(view_of<kX>),
        operand(view_of<kB>) {}
};

inline std::uint64_t next_bits(std::uint64_t& seed) {
  return seed = seed * 6364136223846793005U + 1442695040888963407U;
}

/// From 1 to 16, or as many sixteenths.
template <class T>
TensorContainer<cpu, 1, T> small_numbers(index_t size, std::uint64_t& seed) {
  TensorContainer<cpu, 1, T> numbers(Shape{size});
  for (index_t i = 0; i < size; ++i) {
    const auto small = static_cast<int>(next_bits(seed) >> 60) + 1;
    numbers.data()[i] = std::is_integral_v<T> ? static_cast<T>(small)
                                              : static_cast<T>(static_cast<float>(small) / 16);
  }
  return numbers;
}

/// As many seeded indices, each below `extent`.
inline TensorContainer<cpu, 1, std::int32_t> indices_below(index_t extent) {
  TensorContainer<cpu, 1, std::int32_t> indices(Shape{extent});
  std::uint64_t seed = 7;
  for (index_t i = 0; i < extent; ++i) {
    indices.data()[i] =
        static_cast<std::int32_t>(static_cast<index_t>(next_bits(seed) >> 33) % extent);
  }
  return indices;
}

template <class T>
bool agree(const T* results, const T* wanted, index_t count) {
  const double tolerance = std::is_integral_v<T> ? 0 : (sizeof(T) == 2 ? 1e-2 : 1e-3);
  for (index_t i = 0; i < count; ++i) {
    const auto ours = static_cast<double>(static_cast<Wide<T>>(results[i]));
    const auto theirs = static_cast<double>(static_cast<Wide<T>>(wanted[i]));
    if (!(std::abs(ours - theirs) <= tolerance * (1 + std::abs(theirs)))) return false;
  }
  return true;
}

}  // namespace sweep
