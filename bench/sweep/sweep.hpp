// Crosses families of formulas with element types, extents, broadcasts and layouts. Each row is
// timed beside a plain loop and beside its own steps, stored one by one.
#pragma once

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "formulas.hpp"
#include "row_names.hpp"

namespace sweep {

template <class T>
using Matrix = Tensor<cpu, 2, T>;

// A family derives from one of `formulas.hpp`, and adds `steps(y, x, b, room)` and
// `loop(y, x, b, rows, columns)`.

/// Two matrices for the stored steps. Containers would refuse to change shape.
template <class T>
struct Room {
  T* first;
  T* second;

  Matrix<T> like(Shape<2> shape) const { return {first, shape}; }
  Matrix<T> other_like(Shape<2> shape) const { return {second, shape}; }
};

struct Contest {
  std::function<void()> fused;
  std::function<void()> steps;
  std::function<void()> loop;
  /// Whether our result is the loop's.
  std::function<bool()> agrees;
};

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
  explicit Buffers(index_t size, std::uint64_t seed = 1)
      : x(small_numbers<T>(size, seed)),
        b(small_numbers<T>(size, seed)),
        y(x.shape(), 0),
        wanted(y),
        first(y),
        second(y) {}

  TensorContainer<cpu, 1, T> x, b, y, wanted, first, second;
};

template <class F, class T>
void run_type(const char* type) {
  const auto all = arrangements([]<Layout kX, Layout kB, Layout kY>(Layouts<kX, kB, kY> layouts) {
    return Arrangement<cpu, T>(layouts, run_loop<F, T, kY, kX, kB>);
  });
  for (const index_t size : sizes()) {
    const Buffers<T> buffers(12 * size + 8192);
    for (const index_t columns : {1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 100, 1000}) {
      const index_t rows = (size + columns - 1) / columns;
      const Shape<2> shape = F::result_of(rows, columns);
      for (const Arrangement<cpu, T>& each : all) {
        const std::string name = row_name(F::name, type, each.name, rows, columns);
        if (!is_wanted(name)) continue;
        const auto indices = indices_below(F::picks_below(rows, columns));
        picks = indices.data();
        const Matrix<T> y = each.result(buffers.y.data(), shape[0], shape[1]);
        const Matrix<T> x = each.matrix(buffers.x.data(), rows, columns);
        const Matrix<T> b = each.operand(buffers.b.data(), rows, columns);
        const Room<T> room{buffers.first.data(), buffers.second.data()};
        measure(name,
                {[&] { F::fused(y, x, b); }, [&] { F::steps(y, x, b, room); },
                 [&] {
                   each.baseline(buffers.wanted.data(), buffers.x.data(), buffers.b.data(), rows,
                                 columns);
                 },
                 [&] { return agree(buffers.y.data(), buffers.wanted.data(), shape.size()); }});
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
void run_integers() {
  run_type<F, std::int32_t>("int32");
  run_type<F, std::uint8_t>("uint8");
  run_type<F, std::int16_t>("int16");
  run_type<F, std::uint16_t>("uint16");
  run_type<F, std::uint32_t>("uint32");
  run_type<F, std::uint64_t>("uint64");
}

template <class F>
void run_all_types() {
  run_floating<F>();
  run_integers<F>();
}

template <class... F>
void run_three_widths() {
  ((run_type<F, std::int16_t>("int16"), run_type<F, float>("float"),
    run_type<F, std::uint64_t>("uint64")),
   ...);
}

/// The family of `Function::of(x + b)`.
template <class Function>
struct OfSum : Function {
  static void fused(auto y, auto x, auto b) { y = Function::of(x + b); }
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x + b;
    y = Function::of(room.like(x.shape()));
  }
};

/// Here because `einsum` has the same steps and loop.
struct RowSums : formula::RowSums {
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x * b;
    y = sum(room.like(x.shape()), 1, keepdims);
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for (index_t i = 0; i < rows; ++i) {
      decltype(x(0, 0)) total = 0;
      for (index_t j = 0; j < columns; ++j) total += x(i, j) * b(i, j);
      y.set(i, 0, total);
    }
  }
};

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
void run_array_functions();
void run_array_shapes();
void run_array_algorithms();

}  // namespace sweep
