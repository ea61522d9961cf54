// The functions of <gnomon/array.hpp> that search, select or count, and einsum.
#include <algorithm>
#include <array>

#include <gnomon/array.hpp>
#include <gnomon/einsum.hpp>

#include "sweep.hpp"

namespace sweep {
namespace {

template <class Some>
using ElementOf = typename Some::value_type;

/// The sums are up to 32, or as many sixteenths.
template <class T>
constexpr double kUnit = std::is_integral_v<T> ? 1 : 1.0 / 16;

struct Searched : formula::Formula {
  static constexpr const char* name = "searchsorted(edges, x + b)";
  static constexpr int kEdges = 31;

  template <class T>
  static const T* edges() {
    static const auto all = eval(cast<T>(arange<double>(1, 1 + kEdges) * kUnit<T>));
    return all.data();
  }

  static auto of(auto sum) {
    using T = ElementOf<decltype(sum)>;
    return searchsorted(Tensor<cpu, 1, const T>(edges<T>(), Shape{kEdges}), sum);
  }

  template <class T, Layout kY>
  static void loop(Indexed<T, kY> y, auto x, auto b, index_t rows, index_t columns) {
    const T* const first = edges<T>();
    for_each(rows, columns, [&](index_t i, index_t j) {
      y.set(i, j, std::lower_bound(first, first + kEdges, x(i, j) + b(i, j)) - first);
    });
  }
};

struct Counted : formula::Formula {
  static constexpr const char* name = "histogram(x + b, 16, low, high)";
  static constexpr index_t kBins = 16;
  static Shape<2> result_of(index_t /*rows*/, index_t /*columns*/) { return {1, kBins}; }

  static auto of(auto sum) {
    constexpr double kOne = kUnit<ElementOf<decltype(sum)>>;
    return cast<ElementOf<decltype(sum)>>(histogram(sum, kBins, 0.5 * kOne, 32.5 * kOne).counts);
  }

  template <class T, Layout kY>
  static void loop(Indexed<T, kY> y, auto x, auto b, index_t rows, index_t columns) {
    std::array<index_t, kBins> counts{};
    for_each(rows, columns, [&](index_t i, index_t j) {
      const double place = (static_cast<double>(x(i, j) + b(i, j)) / kUnit<T> - 0.5) / 2;
      if (place >= 0 && place < kBins) ++counts[static_cast<std::size_t>(place)];
    });
    for (index_t bin = 0; bin < kBins; ++bin) y.set(0, bin, counts[static_cast<std::size_t>(bin)]);
  }
};

/// A result whose length depends on the data fills the start of y's memory.
void store_at_start(auto y, const auto& values) {
  assign(Tensor<cpu, 1, ElementOf<decltype(y)>>(y.data(), values.shape()), kWriteTo, values);
}

struct Masked : formula::Formula {
  static constexpr const char* name = "masked_select(x, x > b)";
  static void fused(auto y, auto x, auto b) { store_at_start(y, masked_select(x, x > b)); }
  static void steps(auto y, auto x, auto b, auto /*room*/) {
    store_at_start(y, masked_select(x, eval(x > b)));
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    auto* next = y.data;
    for_each(rows, columns, [&](index_t i, index_t j) {
      if (x(i, j) > b(i, j)) *next++ = x.at(i, j);
    });
  }
};

struct Distinct : formula::Formula {
  static constexpr const char* name = "unique(x + b)";
  static void fused(auto y, auto x, auto b) { store_at_start(y, unique(x + b)); }
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = x + b;
    store_at_start(y, unique(room.like(x.shape())));
  }

  template <class T, Layout kY>
  static void loop(Indexed<T, kY> y, auto x, auto b, index_t rows, index_t columns) {
    static std::vector<T> sums;
    sums.clear();
    for_each(rows, columns,
             [&](index_t i, index_t j) { sums.push_back(static_cast<T>(x(i, j) + b(i, j))); });
    std::sort(sums.begin(), sums.end());
    std::unique_copy(sums.begin(), sums.end(), y.data);
  }
};

struct Contracted : RowSums {
  static constexpr const char* name = "einsum ij,ij->i";
  static void fused(auto y, auto x, auto b) { y.at({}, 0) = einsum<"ij,ij->i">(x, b); }
};

}  // namespace

void run_array_algorithms() {
  run_three_widths<OfSum<Searched>, OfSum<Counted>, Masked, Distinct, Contracted>();
}

}  // namespace sweep
