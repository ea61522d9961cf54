#pragma once

#include <gnomon/expr/kernel_result.hpp>
#include <gnomon/expr/reduce.hpp>
#include <gnomon/expr/views.hpp>

namespace gnomon {

struct NormOptions {
  /// Is added to the variance, or to the mean square.
  double epsilon = 1e-5;
};

namespace detail {

inline void check_epsilon(double epsilon, const Call& call) {
  if (!is_finite(epsilon) || epsilon < 0) {
    call.fail("epsilon is ", epsilon, ", but must be finite and at least 0");
  }
}

/// The last K axes of x, which a norm's gain spans.
template <int N, int K>
struct NormalisedAxes {
  static_assert(K > 0 && K <= N, "gnomon: wrong rank: the gain needs the last axes of x");

  int axes[lesser(K, N)];  // So that a wrong rank is one error.

  NormalisedAxes(const Shape<N>& x, const Shape<K>& gain, NormOptions options, const Call& call) {
    check_epsilon(options.epsilon, call);
    for (int k = 0; k < K; ++k) {
      axes[k] = N - K + k;
      if (gain[k] != x[axes[k]]) call.fail("the gain ", gain, " must have the last axes of x ", x);
    }
  }
};

}  // namespace detail

/// `(x - mean) / sqrt(variance + epsilon) * gain + bias`, over the last axes of x that the gain
/// has.
template <Expression X, Expression Gain, Expression Bias>
[[nodiscard]] auto layer_norm(X&& x, Gain&& gain, Bias&& bias, NormOptions options = {},
                              SourceLocation caller = SourceLocation::current()) {
  using T = detail::AsFloating<detail::ResultOf<X, Gain, Bias>>;
  const detail::Call call{"layer_norm", caller};
  const auto input = detail::checked_expr<true>(cast<compute_t<T>>(std::forward<X>(x)), call);
  const auto g = detail::checked_expr<true>(std::forward<Gain>(gain), call);
  const auto b = detail::checked_expr<true>(std::forward<Bias>(bias), call);
  const detail::NormalisedAxes over(input.extents, g.extents, options, call);
  detail::check_same_shape("the bias", b.extents, "the gain", g.extents, call);
  // Counted from a row's first element, equal values are exactly 0. Their own mean would be
  // rounded.
  auto first = detail::detached(input);
  for (const int axis : over.axes) {
    first = detail::selected(first, axis, {0, detail::lesser<index_t>(first.extents[axis], 1)}, 1);
  }
  const auto shifted = input - first;
  const auto scale = rsqrt(var(shifted, over.axes, keepdims, {}, caller) + options.epsilon);
  return cast<T>((shifted - mean(shifted, over.axes, keepdims, caller)) * scale * g + b);
}

/// `x / sqrt(mean(x²) + epsilon) * gain`, over the last axes of x that the gain has.
template <Expression X, Expression Gain>
[[nodiscard]] auto rms_norm(X&& x, Gain&& gain, NormOptions options = {},
                            SourceLocation caller = SourceLocation::current()) {
  using T = detail::AsFloating<detail::ResultOf<X, Gain>>;
  const detail::Call call{"rms_norm", caller};
  const auto input = detail::checked_expr<true>(cast<compute_t<T>>(std::forward<X>(x)), call);
  const auto g = detail::checked_expr<true>(std::forward<Gain>(gain), call);
  const detail::NormalisedAxes over(input.extents, g.extents, options, call);
  return cast<T>(input * rsqrt(mean(square(input), over.axes, keepdims, caller) + options.epsilon) *
                 g);
}

}  // namespace gnomon
