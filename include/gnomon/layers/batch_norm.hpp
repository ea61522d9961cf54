#pragma once

#include <gnomon/layers/norms.hpp>

namespace gnomon {

struct BatchNormOptions {
  /// Uses the batch's own mean and variance, and moves the running ones towards them.
  bool training = false;
  double momentum = 0.1;
  double epsilon = 1e-5;
};

namespace detail {

/// The axes of (N, C, ...) that a channel's statistics are over.
template <int N>
struct OverChannel {
  int axes[N - 1];

  OverChannel() {
    for (int k = 0; k < N - 1; ++k) axes[k] = k == 0 ? 0 : k + 1;
  }

  /// A value for each channel, as it broadcasts against (N, C, ...).
  template <class E>
  static auto spread(const E& values) {
    Shape<N> shape;
    AxisMap<N> sources{};
    for (int axis = 0; axis < N; ++axis) {
      shape[axis] = axis == 1 ? values.size() : 1;
      sources[axis] = axis == 1 ? 0 : -1;
    }
    return remapped(as_expr(values), shape, sources);
  }
};

/// Gives each channel its mean, and then the reciprocal of its deviation.
template <class Running>
struct ChannelStatistics {
  using xpu = DeviceOf<Running>;

  Running running_mean;
  Running running_variance;
  BatchNormOptions options;
  bool updates = true;
  /// Of running tensors that were temporaries.
  Owners owners{};

  template <class E, class Real>
  void operator()(const E& x, const Tensor<xpu, 2, Real>& result, const Call& call) const {
    const OperatorLabel label("batch_norm");
    const auto means = result[0];
    const auto variances = result[1];
    const auto store = [&](const auto& mean_to, const auto& variance_to, const auto& values) {
      tie(mean_to, variance_to) = {values, call.caller};
    };
    if (options.training) {
      const OverChannel<E::rank> over;
      const auto input = cast<Real>(x);
      store(means, variances, std::tuple(mean(input, over.axes), var(input, over.axes)));
      if constexpr (!std::is_const_v<std::remove_pointer_t<decltype(running_mean.data())>>) {
        const double kept = 1 - options.momentum;
        const auto count = static_cast<double>(without_axis(x.extents, 1).size());
        if (updates) {
          store(running_mean, running_variance,
                std::tuple(
                    kept * running_mean + options.momentum * means,
                    kept * running_variance + options.momentum * count / (count - 1) * variances));
        }
      }
      Evaluator<xpu>::store(variances, rsqrt(variances + options.epsilon), call);
    } else {
      store(means, variances,
            std::tuple(cast<Real>(running_mean),
                       rsqrt(cast<Real>(running_variance) + options.epsilon)));
    }
  }
};

template <class Real, class E, class Running>
auto standardised(const E& x, const ChannelStatistics<Running>& statistics) {
  const auto both = materialised<DeviceOf<Running>, Real, Real>(
      x, Shape{2, x.extents[1]}, Writes::contiguous_apart_from_input, statistics);
  const auto row = [&](index_t index) {
    return OverChannel<E::rank>::spread(squeeze(slice(both, 0, index, index + 1), 0));
  };
  return (x - row(0)) * row(1);
}

template <class Dy, class X, class Gain, class Running>
auto batch_norm_gradients(const Dy& dy, const X& x, const Gain& gain,
                          ChannelStatistics<Running> statistics, const Call& call) {
  using xpu = DeviceOf<Dy>;
  using Real = ValueOf<Dy>;
  const OverChannel<X::rank> over;
  const StreamRef stream = TensorAccess::stream(dy);
  const auto kept = scratch_tensor<xpu, Real>(Shape{2, gain.size()}, stream, call);
  const auto d_gain = scratch_tensor<xpu, Real>(gain.shape(), stream, call);
  const auto d_bias = scratch_tensor<xpu, Real>(gain.shape(), stream, call);
  const auto dx = scratch_tensor<xpu, Real>(x.shape(), stream, call);
  statistics.updates = false;
  statistics(as_expr(x), kept, call);
  const auto scale = over.spread(kept[1]);
  const auto standard = (x - over.spread(kept[0])) * scale;
  tie(d_gain, d_bias) = {std::tuple(sum(dy * standard, over.axes), sum(dy, over.axes)),
                         call.caller};
  if (statistics.options.training) {
    const auto count = static_cast<double>(without_axis(x.shape(), 1).size());
    const auto shared = (over.spread(d_bias) + standard * over.spread(d_gain)) * (1 / count);
    Evaluator<xpu>::store(dx, (dy - shared) * scale * over.spread(gain), call);
  } else {
    Evaluator<xpu>::store(dx, dy * scale * over.spread(gain), call);
  }
  return std::tuple(dx, d_gain, d_bias);
}

}  // namespace detail

/// `(x - mean) / sqrt(variance + epsilon) * gain + bias` for each channel of x, which is (N, C,
/// ...). In training, each evaluation updates the two running tensors.
template <Expression X, detail::TensorLike Mean, detail::TensorLike Variance, Expression Gain,
          Expression Bias>
[[nodiscard]] auto batch_norm(X&& x, Mean&& running_mean, Variance&& running_variance, Gain&& gain,
                              Bias&& bias, BatchNormOptions options = {},
                              SourceLocation caller = SourceLocation::current()) {
  constexpr int N = detail::kRankOf<X>;
  static_assert(
      N >= 2 && detail::kRankOf<Gain> == 1 && detail::kRankOf<Bias> == 1,
      "gnomon: wrong rank: batch_norm needs x of (N, C, ...), and a gain and bias of (C)");
  using T = detail::AsFloating<detail::ResultOf<X, Gain, Bias>>;
  using Element = std::remove_pointer_t<decltype(running_mean.data())>;
  const detail::Call call{"batch_norm", caller};
  const auto input = detail::checked_expr<true>(std::forward<X>(x), call);
  const auto g = detail::checked_expr<true>(std::forward<Gain>(gain), call);
  const auto b = detail::checked_expr<true>(std::forward<Bias>(bias), call);
  detail::check_epsilon(options.epsilon, call);
  const auto check = [&](const char* name, const Shape<1>& shape) {
    if (shape[0] == input.extents[1]) return;
    call.fail(name, shape, " must have one value for each channel of x ", input.extents);
  };
  check("the running mean ", running_mean.shape());
  check("the running variance ", running_variance.shape());
  check("the gain ", g.extents);
  check("the bias ", b.extents);
  if (options.training) {
    if (!detail::is_finite(options.momentum) || options.momentum < 0 || options.momentum > 1) {
      call.fail("the momentum is ", options.momentum, ", but must be in [0, 1]");
    }
    if (detail::without_axis(input.extents, 1).size() < 2) {
      call.fail("training needs more than one value for each channel of x ", input.extents);
    }
    if (std::is_const_v<Element>)
      call.fail<Error>("training cannot update running tensors that are const");
  }
  detail::ChannelStatistics<Tensor<detail::DeviceOf<Mean>, 1, Element>> statistics{
      running_mean, running_variance, options};
  statistics.owners.add(detail::as_expr(std::forward<Mean>(running_mean)).owners);
  statistics.owners.add(detail::as_expr(std::forward<Variance>(running_variance)).owners);
  const auto forward = [=](const auto& values, const auto& gains, const auto& biases) {
    using Channels = detail::OverChannel<N>;
    return cast<T>(detail::standardised<compute_t<T>>(detail::as_expr(values), statistics) *
                       Channels::spread(gains) +
                   Channels::spread(biases));
  };
  if constexpr (detail::HasVariables<decltype(input)> || detail::HasVariables<decltype(g)> ||
                detail::HasVariables<decltype(b)>) {
    const auto backward = [=](const auto& dy, const auto& values, const auto& gains,
                              const auto& /*biases*/) {
      return detail::batch_norm_gradients(dy, values, gains, statistics, call);
    };
    return detail::differentiable(call, forward, detail::joint_rule<3>(backward))(input, g, b);
  } else {
    return forward(input, g, b);
  }
}

}  // namespace gnomon
