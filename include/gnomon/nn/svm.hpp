#pragma once

#include <gnomon/expr/reduce.hpp>
#include <gnomon/expr/views.hpp>
#include <gnomon/nn/labels.hpp>

namespace gnomon {

struct SvmOptions {
  double margin = 1;
  double regularization = 1;
  /// The hinge itself (L1), not its square (L2).
  bool linear = false;
};

namespace detail {

/// One class's share of the one-against-all loss, or its slope.
template <class T, bool kLoss>
struct Hinge {
  static constexpr int cost = 8;

  T margin;
  T weight;
  bool linear;

  template <class P, class Distance>
  GNOMON_DETAIL_INLINE P operator()(const P& score, const Distance& distance) const {
    const P violation = margin - choose(distance == 0, P(1), P(-1)) * score;
    // Written so that a NaN, which fails every comparison, reaches the result.
    if constexpr (kLoss) {
      return choose(violation <= T{0}, P(0), (linear ? violation : violation * violation) * weight);
    } else {
      const P factor = choose(distance == 0, P(-weight), P(weight));
      if (linear)
        return choose(violation <= T{0}, P(0), choose(violation > T{0}, factor, violation));
      // The sum turns -0 into 0.
      return maximum_of(violation, P(0)) * factor + T{0};
    }
  }
};

template <bool kLoss, class Scores, class Labels>
auto hinge(Scores&& scores, Labels&& labels, const SvmOptions& options, const Call& call) {
  if (!is_finite(options.margin) || !is_finite(options.regularization)) {
    call.fail("margin ", options.margin, " and regularization ", options.regularization,
              " must be finite");
  }
  using T = AsFloating<ValueOf<Scores>>;
  using L = Lane<T>;
  const auto x = checked_expr(in_lanes<L>(std::forward<Scores>(scores)), call);
  const double weight = options.regularization * (kLoss || options.linear ? 1 : 2);
  const Hinge<L, kLoss> op{static_cast<L>(options.margin), static_cast<L>(weight), options.linear};
  return map_of<T>(call.name, op, x,
                   label_distance(x.extents, std::forward<Labels>(labels), {}, call));
}

}  // namespace detail

/// The forward pass of MXNet's SVMOutput, which is the scores themselves.
template <Expression Scores>
[[nodiscard]] auto svm_output(Scores&& scores) {
  return detail::as_expr(std::forward<Scores>(scores));
}

/// One one-against-all hinge loss for each row. `scores` is (..., C); `labels` is (...), in [0, C).
template <Expression Scores, Expression Labels>
[[nodiscard]] auto svm_loss(Scores&& scores, Labels&& labels, SvmOptions options = {},
                            SourceLocation caller = SourceLocation::current()) {
  return sum(detail::hinge<true>(std::forward<Scores>(scores), std::forward<Labels>(labels),
                                 options, {"svm_loss", caller}),
             -1, caller);
}

/// The gradient of the sum of the losses.
template <Expression Scores, Expression Labels>
[[nodiscard]] auto svm_output_grad(Scores&& scores, Labels&& labels, SvmOptions options = {},
                                   SourceLocation caller = SourceLocation::current()) {
  return detail::hinge<false>(std::forward<Scores>(scores), std::forward<Labels>(labels), options,
                              {"svm_output_grad", caller});
}

template <Expression E, Expression Labels>
  requires detail::HasVariables<E>
[[nodiscard]] auto svm_loss(E&& scores, Labels&& labels, SvmOptions options = {},
                            SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"svm_loss", caller},
      [=](const auto& input, const auto& given) { return svm_loss(input, given, options, caller); },
      [=](const auto& dy, auto /*y*/, const Expression auto& input, const Expression auto& given) {
        return svm_output_grad(input, given, options, caller) * expand_dims(dy, -1);
      })(std::forward<E>(scores), std::forward<Labels>(labels));
}

}  // namespace gnomon
