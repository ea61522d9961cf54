#pragma once

#include <optional>

#include <gnomon/expr/views.hpp>
#include <gnomon/nn/labels.hpp>
#include <gnomon/nn/softmax.hpp>

namespace gnomon {

struct CrossEntropyOptions {
  /// Rows with this label have loss 0 and gradient 0.
  std::optional<index_t> ignore_label{};
  /// The share of the target, from 0 to 1, that is spread evenly over all classes.
  double label_smoothing = 0;
};

namespace detail {

/// One class's share of the loss, from its log-probability; or the gradient, from its probability.
template <class T, bool kLoss>
struct AgainstTarget {
  static constexpr int cost = 5;

  T at_label;
  T elsewhere;
  std::int32_t ignored;

  template <class P, class Distance>
  GNOMON_DETAIL_INLINE P operator()(const P& predicted, const Distance& distance) const {
    const P target = choose(distance == 0, P(at_label), P(elsewhere));
    if constexpr (kLoss) {
      return choose((distance != ignored) & (target > T{0}), -target * predicted, P(0));
    } else {
      return choose(distance != ignored, predicted - target, P(0));
    }
  }
};

template <bool kLoss, class Scores, class Labels>
auto against_target(Scores&& scores, Labels&& labels, const CrossEntropyOptions& options,
                    const Call& call) {
  const double smoothing = options.label_smoothing;
  if (!is_finite(smoothing) || smoothing < 0 || smoothing > 1) {
    call.fail("label_smoothing is ", smoothing, ", but must be in [0, 1]");
  }
  const auto predicted = normalised<kLoss>(std::forward<Scores>(scores), {}, call);
  using T = ValueOf<decltype(predicted)>;
  using L = Lane<T>;
  const double share = smoothing / static_cast<double>(greater<index_t>(predicted.extents[-1], 1));
  const AgainstTarget<L, kLoss> op{static_cast<L>(1 - smoothing + share), static_cast<L>(share),
                                   kIgnoredDistance<CommonDevice<Scores, Labels>>};
  return map_of<T>(
      call.name, op, predicted,
      label_distance(predicted.extents, std::forward<Labels>(labels), options.ignore_label, call));
}

}  // namespace detail

/// One loss for each row. `scores` is (..., C); `labels` is (...), each in [0, C).
template <Expression Scores, Expression Labels>
[[nodiscard]] auto softmax_cross_entropy(Scores&& scores, Labels&& labels,
                                         CrossEntropyOptions options = {},
                                         SourceLocation caller = SourceLocation::current()) {
  return sum(
      detail::against_target<true>(std::forward<Scores>(scores), std::forward<Labels>(labels),
                                   options, {"softmax_cross_entropy", caller}),
      -1, caller);
}

/// The gradient of the sum of the losses.
template <Expression Scores, Expression Labels>
[[nodiscard]] auto softmax_cross_entropy_grad(Scores&& scores, Labels&& labels,
                                              CrossEntropyOptions options = {},
                                              SourceLocation caller = SourceLocation::current()) {
  return detail::against_target<false>(std::forward<Scores>(scores), std::forward<Labels>(labels),
                                       options, {"softmax_cross_entropy_grad", caller});
}

template <Expression E, Expression Labels>
  requires detail::HasVariables<E>
[[nodiscard]] auto softmax_cross_entropy(E&& scores, Labels&& labels,
                                         CrossEntropyOptions options = {},
                                         SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"softmax_cross_entropy", caller},
      [=](const auto& input, const auto& given) {
        return softmax_cross_entropy(input, given, options, caller);
      },
      [=](const auto& dy, auto /*y*/, const Expression auto& input, const Expression auto& given) {
        return softmax_cross_entropy_grad(input, given, options, caller) * expand_dims(dy, -1);
      })(std::forward<E>(scores), std::forward<Labels>(labels));
}

}  // namespace gnomon
