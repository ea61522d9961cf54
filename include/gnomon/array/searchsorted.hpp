#pragma once

#include <gnomon/array/flattened.hpp>
#include <gnomon/expr/kernel_result.hpp>
#include <gnomon/expr/views.hpp>
#include <gnomon/indexing/sort/sort.hpp>

namespace gnomon {

struct SearchOptions {
  /// NumPy's `side="right"`: the position after the equal elements, and not before them.
  bool right = false;
};

namespace detail {

/// Binary searches with no branch. `Result` is a position, or `bool` for whether a value is there.
template <class xpu, class Result>
struct BinarySearch {
  static constexpr const char* name = std::is_same_v<Result, bool> ? "isin" : "searchsorted";
  static constexpr index_t parallel_from = 256;
  /// The CPU overlaps the loads of several searches.
  static constexpr int kTogether = std::is_same_v<xpu, cpu> ? 8 : 1;

  /// The order of `sort`, in which NaN is last.
  template <class T>
  GNOMON_DETAIL_INLINE static bool precedes(T a, T b) {
    if constexpr (kFloating<T>) {
      return ((int{is_nan(b)} | int{a < b}) & int{!is_nan(a)}) != 0;
    } else {
      return a < b;
    }
  }

  template <class Sorted, class Value, bool kRight>
  GNOMON_DETAIL_INLINE static void Map(index_t group, const Sorted* sorted, index_t length,
                                       const Value* values, Result* results, index_t count,
                                       std::bool_constant<kRight> /*side*/) {
    using T = std::conditional_t<kFloating<Sorted> != kFloating<Value>, double,
                                 NumericLane<Promoted<Sorted, Value>>>;
    const auto element = [&](index_t at) GNOMON_DETAIL_LAMBDA {
      return static_cast<T>(static_cast<compute_t<Sorted>>(sorted[at]));
    };
    const index_t first = group * kTogether;
    T wanted[kTogether];
    index_t found[kTogether] = {};
    for (int k = 0; k < kTogether; ++k)
      wanted[k] =
          static_cast<T>(static_cast<compute_t<Value>>(values[lesser(first + k, count - 1)]));
    for (index_t left = length; left > 0;) {
      const index_t half = greater<index_t>(left / 2, 1);
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kTogether; ++k) {
        const T middle = element(found[k] + half - 1);
        found[k] +=
            half & -index_t{kRight ? !precedes(wanted[k], middle) : precedes(middle, wanted[k])};
      }
      left -= half;
    }
    for (int k = 0; k < kTogether && first + k < count; ++k) {
      if constexpr (std::is_same_v<Result, bool>) {
        results[first + k] =
            found[k] < length && !is_nan(wanted[k]) && !precedes(wanted[k], element(found[k]));
      } else {
        results[first + k] = found[k];
      }
    }
  }
};

template <class Result>
struct SearchWork {
  static constexpr const char* name = BinarySearch<cpu, Result>::name;
  template <int kInput, class E>
  using Element = PackedElement<E>;

  bool right;

  static bool suits(const auto& view) { return view.is_contiguous(); }

  template <class xpu, int N>
  void operator()(const Tensor<xpu, N, Result>& results, const Call& call, const auto& sorted,
                  const auto& values) const {
    using Search = BinarySearch<xpu, Result>;
    expect_bytes(bytes_of_tensors(results, sorted, values));
    const auto launch = [&](auto side) {
      Kernel<Search, xpu>::Launch({TensorAccess::stream(results), call.caller},
                                  divide_up(results.size(), Search::kTogether), sorted.data(),
                                  sorted.size(), values.data(), results.data(), results.size(),
                                  side);
    };
    if constexpr (!std::is_same_v<Result, bool>) {
      if (right) return launch(std::true_type{});
    }
    launch(std::false_type{});
  }
};

/// An expression or a number, as a formula through which no gradient flows.
template <class E>
auto values_of(E&& source, const Call& call) {
  if constexpr (Number<E>) {
    using T = std::conditional_t<kElement<std::remove_cvref_t<E>>, std::remove_cvref_t<E>,
                                 ElementOf<std::remove_cvref_t<E>>>;
    return ExprOf<AnyDevice, 0, T, Scalar<Lane<T>>>(Scalar<Lane<T>>(static_cast<Lane<T>>(source)));
  } else {
    return detached(checked_expr<true>(std::forward<E>(source), call));
  }
}

}  // namespace detail

/// Where each value would go in a vector that `sort` has ordered.
template <Expression Sorted, detail::ExpressionOrNumber Values>
[[nodiscard]] auto searchsorted(Sorted&& sorted, Values&& values, SearchOptions options = {},
                                SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<Sorted> == 1, "gnomon: wrong rank: searchsorted searches a vector");
  const detail::Call call{"searchsorted", caller};
  const auto wanted = detail::values_of(std::forward<Values>(values), call);
  return detail::kernel_result<index_t, index_t>(
      wanted.extents, detail::SearchWork<index_t>{options.right},
      detail::values_of(std::forward<Sorted>(sorted), call), wanted);
}

/// Whether each element of x equals one of the set.
template <class E, class Set>
  requires detail::Operands<E, Set>
[[nodiscard]] auto isin(E&& x, Set&& set, SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"isin", caller};
  const auto wanted = detail::values_of(std::forward<E>(x), call);
  const auto members = detail::flattened(detail::values_of(std::forward<Set>(set), call), call);
  return detail::kernel_result<bool, bool>(wanted.extents, detail::SearchWork<bool>{false},
                                           sort(members, 0, caller), wanted);
}

}  // namespace gnomon
