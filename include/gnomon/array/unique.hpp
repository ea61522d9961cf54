#pragma once

#include <gnomon/array/searchsorted.hpp>
#include <gnomon/array/selection.hpp>
#include <gnomon/expr/concat.hpp>

// The distinct values, in the order of `sort`. Each NaN is distinct, and the two zeros are one
// value. All of these wait.
namespace gnomon {
namespace detail {

template <class xpu, class T>
struct UniqueCounts {
  TensorContainer<xpu, 1, T> values;
  IndexVector<xpu> counts;
};

template <class xpu, int N, class T>
struct UniqueInverse {
  TensorContainer<xpu, 1, T> values;
  TensorContainer<xpu, N, index_t> inverse_indices;
};

template <class xpu, int N, class T>
struct UniqueAll {
  TensorContainer<xpu, 1, T> values;
  IndexVector<xpu> indices;
  TensorContainer<xpu, N, index_t> inverse_indices;
  IndexVector<xpu> counts;
};

/// The runs of equal values in a sorted vector.
template <class xpu, class T>
class EqualRuns {
 public:
  EqualRuns(const TensorContainer<xpu, 1, T>& sorted, const Call& call)
      : caller_(call.caller),
        is_start_(sorted.shape(), true, TensorAccess::stream(sorted), caller_) {
    assign(is_start_.at({1}), kWriteTo, sorted.at({1}) != sorted.at({0, -1}), caller_);
    starts_ = true_positions<xpu>(as_expr(is_start_), call);
  }

  /// The element of a vector at the start of each run.
  template <class U>
  TensorContainer<xpu, 1, U> firsts_of(const TensorContainer<xpu, 1, U>& vector) const {
    return {take(vector, starts_, 0, caller_), caller_};
  }

  IndexVector<xpu> lengths() const {
    IndexVector<xpu> ends(starts_.shape(), is_start_.size(), TensorAccess::stream(starts_),
                          caller_);
    assign(ends.at({0, -1}), kWriteTo, starts_.at({1}), caller_);
    ends.reset(ends - starts_, caller_);
    return ends;
  }

  /// The number of each element's run, at the place that the element had before the sort.
  template <int N>
  TensorContainer<xpu, N, index_t> numbers(const IndexVector<xpu>& order,
                                           const Shape<N>& shape) const {
    TensorContainer<xpu, N, index_t> result(shape, TensorAccess::stream(order), caller_);
    take(result.reshape(order.shape()), order, 0, caller_) = {cumsum(is_start_, 0, caller_) - 1,
                                                              caller_};
    return result;
  }

 private:
  SourceLocation caller_;
  TensorContainer<xpu, 1, bool> is_start_;
  IndexVector<xpu> starts_;
};

template <class E>
auto sorted_vector(E&& source, const Call& call) {
  return eval(sort(flattened(values_of(std::forward<E>(source), call), call), 0, call.caller),
              call.caller);
}

/// `gather(runs, sorted, order, shape)` makes the result, where `order` has each sorted element's
/// place.
template <class E, class Gather>
auto from_ordered_runs(E&& source, const Call& call, const Gather& gather) {
  const auto formula = values_of(std::forward<E>(source), call);
  const auto elements = eval(flattened(formula, call), call.caller);
  const IndexVector<HomeOf<E>> order(argsort(elements, 0, call.caller), call.caller);
  const auto sorted = eval(take(elements, order, 0, call.caller), call.caller);
  return gather(EqualRuns(sorted, call), sorted, order, formula.extents);
}

}  // namespace detail

template <Expression E>
[[nodiscard]] auto unique_values(E&& x, SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"unique_values", caller};
  const auto sorted = detail::sorted_vector(std::forward<E>(x), call);
  return detail::EqualRuns(sorted, call).firsts_of(sorted);
}

template <Expression E>
[[nodiscard]] auto unique(E&& x, SourceLocation caller = SourceLocation::current()) {
  return unique_values(std::forward<E>(x), caller);
}

/// Has `values`, and their `counts`.
template <Expression E>
[[nodiscard]] auto unique_counts(E&& x, SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"unique_counts", caller};
  const auto sorted = detail::sorted_vector(std::forward<E>(x), call);
  const detail::EqualRuns runs(sorted, call);
  return detail::UniqueCounts<detail::HomeOf<E>, detail::ValueOf<E>>{runs.firsts_of(sorted),
                                                                     runs.lengths()};
}

/// Has `values`, and the `inverse_indices` that take x from them.
template <Expression E>
[[nodiscard]] auto unique_inverse(E&& x, SourceLocation caller = SourceLocation::current()) {
  using Result = detail::UniqueInverse<detail::HomeOf<E>, detail::kRankOf<E>, detail::ValueOf<E>>;
  return detail::from_ordered_runs(
      std::forward<E>(x), {"unique_inverse", caller},
      [](const auto& runs, const auto& sorted, const auto& order, const auto& shape) {
        return Result{runs.firsts_of(sorted), runs.numbers(order, shape)};
      });
}

/// Has `values`, the row-major `indices` at which each is first, `inverse_indices` and `counts`.
template <Expression E>
[[nodiscard]] auto unique_all(E&& x, SourceLocation caller = SourceLocation::current()) {
  using Result = detail::UniqueAll<detail::HomeOf<E>, detail::kRankOf<E>, detail::ValueOf<E>>;
  return detail::from_ordered_runs(
      std::forward<E>(x), {"unique_all", caller},
      [](const auto& runs, const auto& sorted, const auto& order, const auto& shape) {
        return Result{runs.firsts_of(sorted), runs.firsts_of(order), runs.numbers(order, shape),
                      runs.lengths()};
      });
}

}  // namespace gnomon
