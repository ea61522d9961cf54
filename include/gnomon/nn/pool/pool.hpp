#pragma once

#include <gnomon/expr/in_memory.hpp>
#include <gnomon/nn/pool/cpu.hpp>
#include <gnomon/nn/windows/sums.hpp>

namespace gnomon {

/// Whether the windows stop where the next would pass the padded end, or include that one.
enum class PoolConvention { valid, full };

struct PoolOptions {
  PoolType type = PoolType::max;
  /// The kernel, if it is left out.
  detail::PerAxis stride{};
  detail::PerAxis pad = 0;
  PoolConvention convention = PoolConvention::valid;
  bool count_include_pad = true;
};

namespace detail {

inline void check_pool_type(PoolType type, const Call& call) {
  if (type < PoolType::max || type > PoolType::sum) {
    call.fail("there is no type ", static_cast<int>(type));
  }
}

template <int K>
struct Pooling {
  PoolWindows<K> windows;
  Shape<K + 2> result;

  template <int N>
  Pooling(const Shape<N>& x, const index_t (&kernel)[K], const PoolOptions& options,
          const Call& call)
      : windows{checked_windows(x, kernel, {options.stride, options.pad, 1, true}, call),
                options.type, options.count_include_pad} {
    check_pool_type(options.type, call);
    if (options.convention != PoolConvention::valid && options.convention != PoolConvention::full) {
      call.fail("there is no convention ", static_cast<int>(options.convention));
    }
    result[0] = x[0];
    result[1] = x[1];
    for (int k = 0; k < K; ++k) {
      WindowAxis& axis = windows.axes[k];
      if (axis.pad >= axis.kernel) {
        call.fail("the pad of spatial axis ", k, " is ", axis.pad,
                  ", but must be below the kernel ", axis.kernel);
      }
      const index_t next = axis.windows * axis.stride - axis.pad;
      const bool leaves_some = next - axis.stride + axis.kernel < axis.extent + axis.pad;
      if (options.convention == PoolConvention::full && leaves_some && next < axis.extent) {
        ++axis.windows;
      }
      result[2 + k] = axis.windows;
    }
    check_extents(result, call);
  }

  template <class T, bool kWinner, class E>
  auto pooled(E x) const {
    Pool<NodeOf<E>, K, kWinner> node{{}, x.node, windows};
    for (int k = 0; k < K; ++k) node.strides[k] = strides_along(x, 2 + k);
    Builder<DeviceOf<E>, K + 2, T, decltype(node)> builder(node, result);
    for (int k = 0; k < K; ++k) {
      const WindowAxis& axis = windows.axes[k];
      Shape<K + 2> stride;
      stride[2 + k] = axis.stride;
      builder.add({.origin = -axis.pad}, stride);
      advance_origin(x, 2 + k, -axis.pad);
      stretch_steps(x, 2 + k, axis.windows > 1 ? axis.stride : 0);
    }
    return builder.add_child(x, trailing_axes<K + 2>(K + 2), Role::indirect).finish();
  }

  void check_winners_fit(const Call& call) const {
    index_t distance = 0;
    for (const WindowAxis& axis : windows.axes.items) {
      distance =
          lesser(distance, kLongestWindow) * lesser(axis.extent, kLongestWindow) + axis.kernel - 1;
    }
    if (distance >= kLongestWindow) call.fail("a window spans 2^30 elements of x, or more");
  }
};

}  // namespace detail

/// The maximum, average or sum of each window of x, which is (N, C) and 1 to 3 spatial axes.
template <Expression E, int K>
[[nodiscard]] auto pool(E&& x, const index_t (&kernel)[K], PoolOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  using T = detail::AsFloating<detail::ValueOf<E>>;
  const detail::Call call{"pool", caller};
  auto source = detail::gatherable(detail::in_lanes<detail::Lane<T>>(std::forward<E>(x)), call);
  const detail::Pooling<K> pooling(source.extents, kernel, options, call);
  return pooling.template pooled<T, false>(std::move(source));
}

/// Gives each `dy` to the first maximum of its window, or to all of its elements. Overlaps add.
template <Expression Dy, Expression E, int K>
[[nodiscard]] auto pool_grad(Dy&& dy, E&& x, const index_t (&kernel)[K], PoolOptions options = {},
                             SourceLocation caller = SourceLocation::current()) {
  using xpu = detail::DeviceOrCpu<detail::CommonDevice<Dy, E>>;
  using T = detail::AsFloating<detail::ValueOf<Dy>>;
  using Sum = compute_t<T>;
  using Input = detail::Lane<detail::AsFloating<detail::ValueOf<E>>>;
  const detail::Call call{"pool_grad", caller};
  const auto slopes = detail::checked_expr(detail::in_lanes<Sum>(std::forward<Dy>(dy)), call);
  const auto source = detail::gatherable(detail::in_lanes<Input>(std::forward<E>(x)), call);
  const detail::Pooling<K> pooling(source.extents, kernel, options, call);
  detail::check_same_shape("dy", slopes.extents, "the pooled result", pooling.result, call);
  if (options.type == PoolType::max) pooling.check_winners_fit(call);

  const auto winners = pooling.template pooled<std::int32_t, true>(source);
  return detail::materialised<detail::CommonDevice<Dy, E>, T, Sum>(
      slopes, source.extents, detail::Writes::contiguous,
      [winners, windows = pooling.windows](const auto& input, const Tensor<xpu, K + 2, Sum>& dx,
                                           const detail::Call& now) {
        const detail::StreamRef stream = detail::TensorAccess::stream(dx);
        const auto values = detail::stored_in_scratch<xpu, Sum>(input, stream, now);
        const detail::OperatorLabel label("pool_grad");
        const auto places = windows.type == PoolType::max
                                ? detail::stored_in_scratch<xpu, std::int32_t>(winners, stream, now)
                                : detail::Memory{};
        detail::launch_window_sums<xpu, K + 2, Sum>(
            {.values = static_cast<const Sum*>(values.get()),
             .winners = static_cast<const std::int32_t*>(places.get()),
             .averages = windows.type == PoolType::avg,
             .counts_pad = windows.counts_pad},
            dx, windows.axes, now);
      });
}

template <Expression E, int K>
  requires detail::HasVariables<E>
[[nodiscard]] auto pool(E&& x, const index_t (&kernel)[K], PoolOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"pool", caller}, [=](const auto& input) { return pool(input, kernel, options, caller); },
      [=](const auto& dy, auto /*y*/, const Expression auto& input) {
        return pool_grad(dy, input, kernel, options, caller);
      })(std::forward<E>(x));
}

}  // namespace gnomon
