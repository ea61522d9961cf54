#pragma once

#include <limits>

#include <gnomon/expr/reduce.hpp>

namespace gnomon {

struct SoftmaxOptions {
  int axis = -1;
  double temperature = 1;
};

namespace detail {

/// Gives each row what to subtract, and then the reciprocal or the logarithm of its sum.
/// A row that is all -inf gets 0 there, so that its result is 0 or -inf and not NaN.
template <class T, bool kLog, bool kKeeps>
struct Normaliser : SumOfExponentials<T, false, kKeeps> {
  static constexpr int outputs = 2;

  double exact_scale;

  Normaliser<double, kLog, kKeeps> in_double() const { return {{exact_scale}, exact_scale}; }

  template <class P>
  GNOMON_DETAIL_INLINE auto finish(const Tuple<P, P>& state) const {
    const P largest = item<0>(state);
    const P total = choose(largest == kInfinity<T>, P(kNan<T>), item<1>(state));
    if constexpr (kLog) {
      return tuple_of(this->shift_for(largest), choose(total == T{0}, P(0), log(total)));
    } else {
      return tuple_of(this->shift_for(largest), choose(total == T{0}, P(0), T{1} / total));
    }
  }
};

template <class T, bool kLog>
struct Normalise {
  static constexpr int cost = kLog ? 12 : 24;

  T scale;
  double exact_scale;

  Normalise<double, kLog> in_double() const { return {exact_scale, exact_scale}; }
  bool operator==(const Normalise& other) const { return scale == other.scale; }

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& x, const Tuple<P, P>& row) const {
    const P gap = unfused_difference(x, item<0>(row));
    if constexpr (kLog) {
      return gap * scale - item<1>(row);
    } else {
      return scaled_exp(gap, scale) * item<1>(row);
    }
  }
};

/// On the CPU, a softmax only has to scale the exponentials that its reduction has kept.
template <class Plain>
struct KeptSoftmax : Plain {
  static constexpr bool scales_kept_terms = true;
  using Scale = op::Multiply;

  template <class AnyWidening>
  auto in_double(const AnyWidening& widening) const {
    return KeptSoftmax<decltype(Plain::in_double(widening))>{Plain::in_double(widening)};
  }
};

/// 1 / temperature, kept above 0 and finite so that its product with 0 or -inf is no NaN.
template <class T>
T inverse_temperature(double temperature, const Call& call) {
  if (!is_finite(temperature) || temperature <= 0) {
    call.fail("the temperature is ", temperature, ", but must be finite and above 0");
  }
  return static_cast<T>(clamped<double>(1 / temperature, std::numeric_limits<T>::min(),
                                        std::numeric_limits<T>::max() / 2));
}

template <bool kLog, class E>
auto normalised(E&& source, SoftmaxOptions options, const Call& call) {
  static_assert(kRankOf<E> > 0, "gnomon: wrong rank: softmax needs an axis");
  using T = AsFloating<ValueOf<E>>;
  using L = Lane<T>;
  const auto rows = reducing_axis<true>(checked_expr(in_lanes<L>(std::forward<E>(source)), call),
                                        options.axis, call);
  const L scale = inverse_temperature<L>(options.temperature, call);
  const auto exact = inverse_temperature<double>(options.temperature, call);
  using Input = NodeOf<decltype(rows.input)>;
  constexpr bool kKeeps =
      !kLog && std::is_same_v<DeviceOf<E>, cpu> && Input::slots > 0 && Input::reductions == 0;
  auto plain = map_of<T>(
      call.name, Normalise<L, kLog>{scale, exact}, rows.input,
      reduction_of<T>(Normaliser<L, kLog, kKeeps>{{scale}, exact}, rows.input, rows.over));
  if constexpr (kKeeps) {
    using Kept = KeptSoftmax<NodeOf<decltype(plain)>>;
    return Builder<cpu, kRankOf<E>, T, Kept>({plain.node}, plain.extents)
        .add_child(plain, trailing_axes<kRankOf<E>>(kRankOf<E>))
        .finish();
  } else {
    return plain;
  }
}

template <bool kLog, class Y, class Dy>
auto normalised_grad(Y&& result, Dy&& slope, SoftmaxOptions options, const Call& call) {
  using T = AsFloating<ResultOf<Y, Dy>>;
  const auto y = checked_expr(std::forward<Y>(result), call);
  const auto dy = checked_expr(std::forward<Dy>(slope), call);
  check_same_shape("dy", dy.extents, "y", y.extents, call);
  const auto scale = inverse_temperature<Lane<T>>(options.temperature, call);
  if constexpr (kLog) {
    return (dy - gnomon::exp(y) * reducing_axis<true>(dy, options.axis, call).sum()) * scale;
  } else {
    return y * (dy - reducing_axis<true>(y * dy, options.axis, call).sum()) * scale;
  }
}

}  // namespace detail

/// A row that is all -inf gives 0s. A NaN or +inf makes its whole row NaN.
template <Expression E>
[[nodiscard]] auto softmax(E&& x, SoftmaxOptions options = {},
                           SourceLocation caller = SourceLocation::current()) {
  return detail::normalised<false>(std::forward<E>(x), options, {"softmax", caller});
}

template <Expression E>
[[nodiscard]] auto log_softmax(E&& x, SoftmaxOptions options = {},
                               SourceLocation caller = SourceLocation::current()) {
  return detail::normalised<true>(std::forward<E>(x), options, {"log_softmax", caller});
}

/// `y` is the forward result.
template <Expression Y, Expression Dy>
[[nodiscard]] auto softmax_grad(Y&& y, Dy&& dy, SoftmaxOptions options = {},
                                SourceLocation caller = SourceLocation::current()) {
  return detail::normalised_grad<false>(std::forward<Y>(y), std::forward<Dy>(dy), options,
                                        {"softmax_grad", caller});
}

template <Expression Y, Expression Dy>
[[nodiscard]] auto log_softmax_grad(Y&& y, Dy&& dy, SoftmaxOptions options = {},
                                    SourceLocation caller = SourceLocation::current()) {
  return detail::normalised_grad<true>(std::forward<Y>(y), std::forward<Dy>(dy), options,
                                       {"log_softmax_grad", caller});
}

template <Expression E>
  requires detail::HasVariables<E>
[[nodiscard]] auto softmax(E&& x, SoftmaxOptions options = {},
                           SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"softmax", caller}, [=](const auto& input) { return softmax(input, options, caller); },
      [=](const auto& dy, const Expression auto& y, auto /*x*/) {
        return softmax_grad(y, dy, options, caller);
      })(std::forward<E>(x));
}

template <Expression E>
  requires detail::HasVariables<E>
[[nodiscard]] auto log_softmax(E&& x, SoftmaxOptions options = {},
                               SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"log_softmax", caller},
      [=](const auto& input) { return log_softmax(input, options, caller); },
      [=](const auto& dy, const Expression auto& y, auto /*x*/) {
        return log_softmax_grad(y, dy, options, caller);
      })(std::forward<E>(x));
}

/// With the axis in place of the options.
template <Expression E, std::integral Axis>
[[nodiscard]] auto softmax(E&& source, Axis axis,
                           SourceLocation caller = SourceLocation::current()) {
  return softmax(std::forward<E>(source),
                 SoftmaxOptions{.axis = detail::axis_as_int(axis, {"softmax", caller})}, caller);
}

template <Expression E, std::integral Axis>
[[nodiscard]] auto log_softmax(E&& source, Axis axis,
                               SourceLocation caller = SourceLocation::current()) {
  return log_softmax(std::forward<E>(source),
                     SoftmaxOptions{.axis = detail::axis_as_int(axis, {"log_softmax", caller})},
                     caller);
}

}  // namespace gnomon
