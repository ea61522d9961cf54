// Crosses families of formulas with element types, extents, broadcasts and layouts. Each row is
// timed beside a plain loop and beside its own steps, stored one by one.
#pragma once

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include <gnomon/gnomon.hpp>

namespace sweep {

using namespace gnomon;

template <class T>
using Matrix = Tensor<cpu, 2, T>;
template <class T>
using Owned = TensorContainer<cpu, 2, T>;

/// What a plain loop would compute in.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, std::uint8_t>, int, compute_t<T>>;

enum class Layout { packed, row, column, number, transposed, every_second, flipped, window };

template <Layout kLayout>
index_t offset_of(index_t i, index_t j, index_t rows, index_t columns) {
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

  T& at(index_t i, index_t j) const { return data[offset_of<kLayout>(i, j, rows, columns)]; }
  auto operator()(index_t i, index_t j) const {
    return static_cast<Wide<std::remove_const_t<T>>>(at(i, j));
  }

  template <class Value>
  void set(index_t i, index_t j, Value value) const {
    at(i, j) = static_cast<T>(value);
  }

  Matrix<T> view() const {
    const Shape shape{kLayout == Layout::row || kLayout == Layout::number ? 1 : rows,
                      kLayout == Layout::column || kLayout == Layout::number ? 1 : columns};
    const auto from_first = [&](index_t i, index_t j) {
      return offset_of<kLayout>(i, j, rows, columns) - offset_of<kLayout>(0, 0, rows, columns);
    };
    return {&at(0, 0), shape, {from_first(1, 0), from_first(0, 1)}};
  }
};

/// A family derives from this, and has `name`, `fused(y, x, b)`, `steps(y, x, b, room)` and
/// `loop(y, x, b, rows, columns)`. `b` is the operand that is broadcast.
struct Family {
  static Shape<2> result_of(index_t rows, index_t columns) { return {rows, columns}; }
};

/// Two matrices for the stored steps. Containers would refuse to change shape.
template <class T>
struct Room {
  T* first;
  T* second;

  Matrix<T> like(Shape<2> shape) const { return {first, shape}; }
  Matrix<T> other_like(Shape<2> shape) const { return {second, shape}; }
};

/// Seeded indices, at least as many as a matrix has elements, each below `extent`.
const std::int32_t* indices_below(index_t extent);
inline const std::int32_t* picks = nullptr;

struct Contest {
  std::function<void()> fused;
  std::function<void()> steps;
  std::function<void()> loop;
  /// Whether our result is the loop's.
  std::function<bool()> agrees;
};

bool is_wanted(const std::string& name);
const std::vector<index_t>& sizes();
void measure(const std::string& name, const Contest& contest);

// A loop learns neither its sizes nor its constants from its caller.
#if defined(__clang__)
#define SWEEP_LOOP __attribute__((noinline))
#else
#define SWEEP_LOOP __attribute__((noipa))
#endif

template <class F, class T, Layout kY, Layout kX, Layout kB>
SWEEP_LOOP void run_loop(T* __restrict y, const T* __restrict x, const T* __restrict b,
                         index_t rows, index_t columns) {
  const Shape<2> shape = F::result_of(rows, columns);
  F::loop(Indexed<T, kY>{y, shape[0], shape[1]}, Indexed<const T, kX>{x, rows, columns},
          Indexed<const T, kB>{b, rows, columns}, rows, columns);
}

template <class T>
struct Buffers {
  explicit Buffers(index_t size)
      : x(Shape{size}), b(x.shape()), y(x.shape(), 0), wanted(y), first(y), second(y) {
    std::uint64_t seed = 1;
    for (T* const data : {x.data(), b.data()}) {
      for (index_t i = 0; i < size; ++i) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        const auto small = static_cast<int>(seed >> 60) + 1;
        data[i] = std::is_integral_v<T> ? static_cast<T>(small)
                                        : static_cast<T>(static_cast<float>(small) / 16);
      }
    }
  }

  bool agree(index_t count) const {
    const double tolerance = sizeof(T) == 2 ? 1e-2 : (std::is_integral_v<T> ? 0 : 1e-3);
    for (index_t i = 0; i < count; ++i) {
      const auto ours = static_cast<double>(static_cast<Wide<T>>(y.data()[i]));
      const auto theirs = static_cast<double>(static_cast<Wide<T>>(wanted.data()[i]));
      if (!(std::abs(ours - theirs) <= tolerance * (1 + std::abs(theirs)))) return false;
    }
    return true;
  }

  TensorContainer<cpu, 1, T> x, b, y, wanted, first, second;
};

template <class T>
using Loop = void (*)(T*, const T*, const T*, index_t, index_t);

template <class T>
struct Arrangement {
  const char* name;
  Loop<T> loop;
  Matrix<T> (*result)(T*, index_t, index_t);
  Matrix<T> (*matrix)(T*, index_t, index_t);
  Matrix<T> (*operand)(T*, index_t, index_t);
};

template <class T, Layout kLayout>
Matrix<T> view_of(T* data, index_t rows, index_t columns) {
  return Indexed<T, kLayout>{data, rows, columns}.view();
}

template <class F, class T, Layout kX, Layout kB, Layout kY = Layout::packed>
Arrangement<T> arranged(const char* name) {
  return {name, run_loop<F, T, kY, kX, kB>, view_of<T, kY>, view_of<T, kX>, view_of<T, kB>};
}

template <class F, class T>
void run_type(const char* type) {
  using enum Layout;
  const Arrangement<T> arrangements[] = {
      arranged<F, T, packed, packed>("packed"),
      arranged<F, T, packed, row>("row"),
      arranged<F, T, packed, column>("column"),
      arranged<F, T, packed, number>("number"),
      arranged<F, T, transposed, packed>("transposed"),
      arranged<F, T, every_second, row>("every second"),
      arranged<F, T, flipped, packed>("flipped"),
      arranged<F, T, window, column>("window"),
      arranged<F, T, packed, packed, transposed>("to transposed")};
  for (const index_t size : sizes()) {
    const Buffers<T> buffers(12 * size + 8192);
    for (const index_t columns : {1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 100, 1000}) {
      const index_t rows = (size + columns - 1) / columns;
      const Shape<2> shape = F::result_of(rows, columns);
      for (const Arrangement<T>& each : arrangements) {
        const std::string name = std::string(F::name) + " | " + type + " | " + each.name + " | " +
                                 std::to_string(rows) + " x " + std::to_string(columns);
        if (!is_wanted(name)) continue;
        if constexpr (requires { F::picks_below(1, 1); })
          picks = indices_below(F::picks_below(rows, columns));
        const Matrix<T> y = each.result(buffers.y.data(), shape[0], shape[1]);
        const Matrix<T> x = each.matrix(buffers.x.data(), rows, columns);
        const Matrix<T> b = each.operand(buffers.b.data(), rows, columns);
        const Room<T> room{buffers.first.data(), buffers.second.data()};
        measure(name, {[&] { F::fused(y, x, b); }, [&] { F::steps(y, x, b, room); },
                       [&] {
                         each.loop(buffers.wanted.data(), buffers.x.data(), buffers.b.data(), rows,
                                   columns);
                       },
                       [&] { return buffers.agree(shape.size()); }});
      }
    }
  }
}

template <class F>
void run_floating() {
  run_type<F, float>("float");
  run_type<F, double>("double");
  run_type<F, float16>("float16");
}

template <class F>
void run_all_types() {
  run_floating<F>();
  run_type<F, std::int32_t>("int32");
  run_type<F, std::uint8_t>("uint8");
}

/// Calls `body(i, j)` in row-major order.
template <class Body>
__attribute__((always_inline)) inline void for_each(index_t rows, index_t columns,
                                                    const Body& body) {
  for (index_t i = 0; i < rows; ++i) {
    for (index_t j = 0; j < columns; ++j) body(i, j);
  }
}

void run_maps();
void run_reductions();
void run_gathers();

}  // namespace sweep
