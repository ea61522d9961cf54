// The sweep on a GPU: each row is measured beside a naive kernel that is compiled for its layouts.
#pragma once

#include <string>

#include "../sweep/formulas.hpp"
#include "../sweep/row_names.hpp"
#include "meter.hpp"

// A family derives from a formula, and adds one of these:
//   element(x, b, i, j, picks)   gives an element of the result, for which a thread is started;
//   row(y, x, b, i)              with `ByRows`: is run by a thread for each row of x;
//   term(x, b, i, j)             with `ByAtomics`: gives a thread's term of a mean over x.
namespace sweep {

inline constexpr index_t kElements = bench::kOnSimulator ? 1 << 19 : 1 << 25;

/// Records the costs of both, if their results then agree.
void measure(const std::string& name, const bench::Run& fused, const bench::Run& naive,
             const std::function<bool()>& agrees);

struct ByRows {};
struct ByAtomics {};
template <class F>
concept HasRows = std::is_base_of_v<ByRows, F>;
template <class F>
concept HasTotal = std::is_base_of_v<ByAtomics, F>;

template <class F, class Y, class X, class B>
__global__ void naive_kernel(int threads, Y y, X x, B b, const std::int32_t* indices,
                             double* total) {
  const auto own = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (own >= threads) return;
  if constexpr (HasRows<F>) {
    F::row(y, x, b, own);
  } else if constexpr (HasTotal<F>) {
    const auto columns = static_cast<int>(x.columns);
    atomicAdd(total, static_cast<double>(F::term(x, b, own / columns, own % columns)));
  } else {
    const int i = own / static_cast<int>(y.columns);
    const int j = own % static_cast<int>(y.columns);
    y.set(i, j, F::element(x, b, i, j, indices));
  }
}

template <class T>
__global__ void store_mean(T* y, const double* total, int count) {
  *y = static_cast<T>(static_cast<compute_t<T>>(*total / count));
}

/// Where a naive mean is added up. `run_type` owns it, so that it is freed before CUDA shuts down.
inline double* naive_total = nullptr;

template <class F, class T, Layout kY, Layout kX, Layout kB>
void run_naive(T* y, const T* x, const T* b, index_t rows, index_t columns) {
  const Shape<2> shape = F::result_of(rows, columns);
  const auto threads =
      static_cast<int>(HasRows<F> ? rows : (HasTotal<F> ? rows * columns : shape.size()));
  if constexpr (HasTotal<F>) bench::check(cudaMemsetAsync(naive_total, 0, sizeof(double)));
  naive_kernel<F><<<(threads + 255) / 256, 256>>>(
      threads, Indexed<T, kY>{y, shape[0], shape[1]}, Indexed<const T, kX>{x, rows, columns},
      Indexed<const T, kB>{b, rows, columns}, picks, naive_total);
  if constexpr (HasTotal<F>) store_mean<<<1, 1>>>(y, naive_total, threads);
  bench::check(cudaGetLastError());
}

template <class F, class T>
void run_type(const char* type) {
  const auto all = arrangements([]<Layout kX, Layout kB, Layout kY>(Layouts<kX, kB, kY> layouts) {
    return Arrangement<gpu, T>(layouts, run_naive<F, T, kY, kX, kB>);
  });
  std::uint64_t seed = 1;
  const index_t room = 4 * kElements + 8192;
  const auto x_memory = to_gpu(small_numbers<T>(room, seed));
  const auto b_memory = to_gpu(small_numbers<T>(room, seed));
  const TensorContainer<gpu, 2, T> results(Shape{2, room});
  const auto total = bench::device_array<double>(1);
  naive_total = total.get();
  for (const index_t columns : {1, 3, 8, 17, 100, 1000}) {
    const index_t rows = (kElements + columns - 1) / columns;
    const Shape<2> shape = F::result_of(rows, columns);
    for (const Arrangement<gpu, T>& each : all) {
      const std::string name = row_name(F::name, type, each.name, rows, columns);
      if (!is_wanted(name)) continue;
      const auto indices = to_gpu(indices_below(F::picks_below(rows, columns)));
      picks = indices.data();
      const auto y = each.result(results[0].data(), shape[0], shape[1]);
      const auto x = each.matrix(x_memory.data(), rows, columns);
      const auto b = each.operand(b_memory.data(), rows, columns);
      const auto on_host = [&](index_t which) {
        return to_cpu(results[which].slice(0, 0, shape.size()));
      };
      measure(
          name, [&] { F::fused(y, x, b); },
          [&] {
            each.baseline(results[1].data(), x_memory.data(), b_memory.data(), rows, columns);
          },
          [&] { return agree(on_host(0).data(), on_host(1).data(), shape.size()); });
    }
  }
}

template <class... F>
void run_floating() {
  ((run_type<F, float>("float"), run_type<F, float16>("float16")), ...);
}

void run_maps();
void run_reductions();

}  // namespace sweep
