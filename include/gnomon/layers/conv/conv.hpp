#pragma once

#include <gnomon/layers/conv/input_gradient.hpp>

namespace gnomon {

struct ConvOptions {
  detail::PerAxis stride = 1;
  detail::PerAxis pad = 0;
  detail::PerAxis dilation = 1;
  index_t groups = 1;
};

namespace detail {

template <int N>
ConvGeometry checked_conv(const Shape<N>& x, const Shape<N>& w, const ConvOptions& options,
                          const Call& call) {
  const index_t groups = options.groups;
  if (groups < 1 || x[1] % groups != 0 || w[0] % groups != 0) {
    call.fail(groups, " groups do not divide the channels of x ", x, " and the filters of w ", w);
  }
  if (w[1] != x[1] / groups) {
    call.fail("w ", w, " must have ", x[1] / groups, " channels, as each group of x ", x, " has");
  }
  index_t kernel[N - 2];
  for (int k = 0; k < N - 2; ++k) kernel[k] = w[2 + k];
  const auto axes =
      checked_windows(x, kernel, {options.stride, options.pad, options.dilation, false}, call);
  ConvGeometry conv{x[0], groups, w[1], w[0] / groups};
  for (int k = 0; k < N - 2; ++k) conv.axes[5 - N + k] = axes[k];
  return conv;
}

enum class ConvResult { y, dx, dw };

/// Makes y from x and w, dx from dy and w, or dw from x and dy.
template <ConvResult kResult, class Stored>
struct ConvWork {
  static constexpr const char* name = kResult == ConvResult::y ? "conv" : "conv gradient";
  template <int, class>
  using Element = Stored;

  ConvGeometry conv;

  static bool suits(const auto& view) { return view.is_contiguous(); }

  template <class xpu, int N>
  void operator()(const Tensor<xpu, N, Stored>& result, const Call& call, const auto& first,
                  const auto& second) const {
    if (first.size() == 0 || second.size() == 0) return store_zeros(result, call);
    const StreamRef stream = TensorAccess::stream(result);
    expect_bytes(bytes_of_tensors(result, first, second));
    if constexpr (kResult == ConvResult::y) {
      run_conv(xpu{}, conv, first.data(), second.data(), result.data(), stream, call);
    } else if constexpr (kResult == ConvResult::dx) {
      run_input_gradient<xpu>(conv, first.data(), second.data(), result.data(), stream, call);
    } else {
      run_weight_gradient(xpu{}, conv, first.data(), second.data(), result.data(), stream, call);
    }
  }
};

template <ConvResult kResult, int N, class A, class B>
auto conv_result(const ConvGeometry& conv, const Shape<N>& shape, const A& first, const B& second) {
  using T = ResultOf<A, B>;
  using Stored = std::conditional_t<std::is_same_v<CommonDevice<A, B>, gpu>, T, compute_t<T>>;
  return kernel_result<T, Stored>(shape, ConvWork<kResult, Stored>{conv}, as_expr(first),
                                  as_expr(second));
}

}  // namespace detail

/// PyTorch's convolution, with no bias: x is (N, C, 1 to 3 spatial axes), w is (O, C / groups,
/// kernel), and the result is (N, O, windows).
template <Expression X, Expression W>
[[nodiscard]] auto conv(X&& x, W&& w, ConvOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  constexpr int N = detail::kRankOf<X>;
  constexpr bool kRanksFit = N >= 3 && N <= 5 && detail::kRankOf<W> == N;
  static_assert(kRanksFit,
                "gnomon: wrong rank: conv needs x of (N, C) and w of (O, C), each with the same 1 "
                "to 3 spatial axes");
  static_assert(detail::kFloating<detail::ResultOf<X, W>>,
                "gnomon: conv needs a floating operand; use cast<T>");
  using detail::ConvResult;
  const detail::Call call{"conv", caller};
  const auto input = detail::checked_expr<true>(std::forward<X>(x), call);
  const auto weights = detail::checked_expr<true>(std::forward<W>(w), call);
  detail::ConvGeometry geometry{};
  if constexpr (kRanksFit) {  // So that a wrong rank is one error.
    geometry = detail::checked_conv(input.extents, weights.extents, options, call);
  }
  Shape<N> shape = input.extents;
  shape[1] = weights.extents[0];
  for (int axis = 2; axis < N; ++axis) shape[axis] = geometry.axes[3 - N + axis].windows;
  detail::check_extents(shape, call);
  const auto forward = [=](const auto& images, const auto& filters) {
    return detail::conv_result<ConvResult::y>(geometry, shape, images, filters);
  };
  if constexpr (detail::HasVariables<decltype(input)> || detail::HasVariables<decltype(weights)>) {
    return detail::differentiable(
        call, forward,
        [=](const auto& dy, auto /*y*/, auto images, const Expression auto& filters) {
          return detail::conv_result<ConvResult::dx>(geometry, images.shape(), dy, filters);
        },
        [=](const auto& dy, auto /*y*/, const Expression auto& images, auto filters) {
          return detail::conv_result<ConvResult::dw>(geometry, filters.shape(), images, dy);
        })(input, weights);
  } else {
    return forward(input, weights);
  }
}

}  // namespace gnomon
