#pragma once

#include <gnomon/array/splitting.hpp>
#include <gnomon/indexing/cumsum/cumsum.hpp>

// Running sums and products, and the differences that undo a sum.
namespace gnomon {

struct CumulativeOptions {
  int axis = -1;
  /// Starts the axis with the sum or product of no elements.
  bool include_initial = false;
};

struct DiffOptions {
  int axis = -1;
};

namespace detail {

template <class Op>
struct StoreRunning {
  static constexpr bool any_precision = true;

  int axis;

  template <class E, class xpu, int N, class T>
  void operator()(const E& input, const Tensor<xpu, N, T>& result, const Call& call) const {
    const index_t extent = result.size(axis);
    const index_t initial = extent - input.extents[axis];
    Evaluator<xpu>::store(result.slice(axis, initial, extent), scanned<Op>(input, axis, call),
                          call);
    if (initial > 0)
      Evaluator<xpu>::store(result.slice(axis, 0, 1), in_lanes<T>(Op::template identity<T>()),
                            call);
  }
};

template <class Op, class E>
auto running(const E& input, CumulativeOptions options, const Call& call) {
  const int axis = checked_axis(options.axis, input.extents, call);
  auto shape = input.extents;
  shape[axis] += options.include_initial ? 1 : 0;
  using T = TotalOf<ValueOf<E>>;
  return materialised<DeviceOf<E>, T, compute_t<T>>(
      input, shape, Writes::contiguous_apart_from_input, StoreRunning<Op>{axis});
}

/// It divides by no 0. The first 0 of a line gets the products without it, and what follows gets
/// nothing.
template <class Dy, class X>
auto running_product_gradient(const Dy& dy, const X& x, int axis, const Call& call) {
  const auto zeros = cumsum(x == 0, axis, call.caller);
  const auto is_first_zero = zeros == 1 && x == 0;
  const auto terms = dy * scanned<Times>(where(is_first_zero, 1, x), axis, call);
  const auto before_zero = sums_onward(where(zeros == 0, terms, 0), axis, call) / x;
  return where(zeros == 0, before_zero, where(is_first_zero, sums_onward(terms, axis, call), 0));
}

template <class Op, class E>
auto cumulative(E&& source, CumulativeOptions options, const Call& call) {
  const auto input = checked_expr<true>(std::forward<E>(source), call);
  const auto forward = [=](const auto& x) { return running<Op>(as_expr(x), options, call); };
  const auto without_initial = [=](const auto& dy) {
    return dy.slice(options.axis, options.include_initial ? 1 : 0, dy.size(options.axis));
  };
  if constexpr (!HasVariables<decltype(input)>) {
    return forward(input);
  } else if constexpr (kIsPlus<Op>) {
    return differentiable(call, forward, [=](const auto& dy, auto /*y*/, auto /*x*/) {
      return sums_onward(without_initial(dy), options.axis, call);
    })(input);
  } else {
    return differentiable(call, forward, [=](const auto& dy, auto /*y*/, const Expression auto& x) {
      return running_product_gradient(without_initial(dy), x, options.axis, call);
    })(input);
  }
}

}  // namespace detail

#define GNOMON_DETAIL_FUNCTION_ALONG_AXIS(name, Op)                                              \
  template <Expression E>                                                                        \
  [[nodiscard]] auto name(E&& x, CumulativeOptions options = {},                                 \
                          SourceLocation caller = SourceLocation::current()) {                   \
    return detail::cumulative<detail::Op>(std::forward<E>(x), options, {#name, caller});         \
  }                                                                                              \
  template <Expression E, std::integral Axis>                                                    \
  [[nodiscard]] auto name(E&& x, Axis axis, SourceLocation caller = SourceLocation::current()) { \
    return name(std::forward<E>(x),                                                              \
                CumulativeOptions{.axis = detail::axis_as_int(axis, {#name, caller})}, caller);  \
  }
GNOMON_DETAIL_FUNCTION_ALONG_AXIS(cumulative_sum, Plus)
GNOMON_DETAIL_FUNCTION_ALONG_AXIS(cumulative_prod, Times)
#undef GNOMON_DETAIL_FUNCTION_ALONG_AXIS

/// `x[1:] - x[:-1]` along an axis, `kTimes` over. For `bool` it is `!=`.
template <int kTimes = 1, Expression E>
[[nodiscard]] auto diff(E&& x, DiffOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  static_assert(kTimes >= 0, "gnomon: diff cannot be taken a negative number of times");
  const detail::Call call{"diff", caller};
  auto formula = detail::checked_expr<true>(std::forward<E>(x), call);
  const int axis = detail::checked_axis(options.axis, formula.extents, call);
  if constexpr (kTimes <= 0) {
    return formula;
  } else {
    const auto later = detail::part_along(formula, axis, 1, formula.extents[axis]);
    const auto earlier = detail::part_along(formula, axis, 0, -1);
    if constexpr (std::is_same_v<detail::ValueOf<E>, bool>) {
      return diff<kTimes - 1>(later != earlier, options, caller);
    } else {
      return diff<kTimes - 1>(later - earlier, options, caller);
    }
  }
}

/// NumPy's second argument counts the differences, and here it would be taken for an axis.
template <Expression E, std::integral Number>
auto diff(E&& x, Number /*number*/) {
  static_assert(detail::kNever<E>, "gnomon: write diff<n>(x) for a count, or diff(x, {.axis = a})");
  return diff(std::forward<E>(x));
}

}  // namespace gnomon
