#pragma once

#include <gnomon/expr/in_memory.hpp>
#include <gnomon/nn/pad/pad.hpp>
#include <gnomon/nn/windows/sums.hpp>

namespace gnomon {

struct Im2colOptions {
  detail::PerAxis stride = 1;
  detail::PerAxis pad = 0;
  detail::PerAxis dilation = 1;
};

namespace detail {

template <int K>
struct Unfolding {
  Array<WindowAxis, K> axes;
  /// (N, C, kernel offsets..., windows...)
  Shape<2 + 2 * K> apart;
  Shape<3> columns;

  template <int N>
  Unfolding(const Shape<N>& x, const index_t (&kernel)[K], const Im2colOptions& options,
            const Call& call)
      : axes(checked_windows(x, kernel, {options.stride, options.pad, options.dilation, false},
                             call)) {
    apart[0] = x[0];
    apart[1] = x[1];
    for (int k = 0; k < K; ++k) {
      apart[2 + k] = axes[k].kernel;
      apart[2 + K + k] = axes[k].windows;
    }
    check_extents(apart, call);
    columns = {x[0], x[1], 1};
    for (int k = 0; k < K; ++k) {
      columns[1] *= axes[k].kernel;
      columns[2] *= axes[k].windows;
    }
  }

  /// The windows are a strided view of the padded input.
  template <class E>
  auto windows_of(const E& x, const Call& call) const {
    Widths widths[K];
    AxisMap<2 + 2 * K> sources{{0, 1}};
    for (int k = 0; k < K; ++k) {
      widths[k] = {axes[k].pad, axes[k].pad};
      sources[2 + k] = sources[2 + K + k] = 2 + k;
    }
    auto view =
        remapped(padding_of<Pad<NodeOf<E>, K>, ValueOf<E>>(x, widths, PadMode::constant, 1, call),
                 apart, sources);
    for (int k = 0; k < K; ++k) {
      stretch_steps(view, 2 + k, axes[k].dilation);
      stretch_steps(view, 2 + K + k, axes[k].stride);
    }
    return view;
  }
};

}  // namespace detail

/// Each window of x (N, C, spatial axes) as a column: (N, C * kernel elements, windows).
template <Expression E, int K>
[[nodiscard]] auto im2col(E&& x, const index_t (&kernel)[K], Im2colOptions options = {},
                          SourceLocation caller = SourceLocation::current()) {
  using T = detail::ValueOf<E>;
  const detail::Call call{"im2col", caller};
  const auto source = detail::gatherable(std::forward<E>(x), call);
  const detail::Unfolding<K> unfolding(source.extents, kernel, options, call);
  // Axes of the destination can always be split, where those of the windows cannot be merged.
  return detail::materialised<detail::DeviceOf<E>, T, T>(
      unfolding.windows_of(source, call), unfolding.columns, detail::Writes::any_layout,
      [](const auto& windows, const auto& columns, const detail::Call& now) {
        const detail::OperatorLabel label("im2col");
        detail::Evaluator<detail::HomeOf<E>>::store(columns.reshape(windows.extents, now.caller),
                                                    windows, now);
      });
}

/// The gradient of `im2col`: adds each element of `columns` at the place that it came from.
template <Expression E, int N, int K>
[[nodiscard]] auto col2im(E&& columns, Shape<N> x_shape, const index_t (&kernel)[K],
                          Im2colOptions options = {},
                          SourceLocation caller = SourceLocation::current()) {
  using xpu = detail::HomeOf<E>;
  using T = detail::AsFloating<detail::ValueOf<E>>;
  using Sum = compute_t<T>;
  const detail::Call call{"col2im", caller};
  const auto source = detail::checked_expr(std::forward<E>(columns), call);
  const detail::Unfolding<K> unfolding(x_shape, kernel, options, call);
  detail::check_same_shape("columns", source.extents, "im2col's result", unfolding.columns, call);
  return detail::materialised<detail::DeviceOf<E>, T, Sum>(
      source, x_shape, detail::Writes::contiguous,
      [axes = unfolding.axes](const auto& input, const Tensor<xpu, N, Sum>& dx,
                              const detail::Call& now) {
        const detail::Operand written = detail::slot_of(dx, detail::Role::destination).operand;
        const detail::InMemory<xpu, 3, Sum> values(
            input, written.stream, now, [&](const auto& view) {
              return view.is_contiguous() && !detail::slot_of(view, detail::Role::direct)
                                                  .operand.shares_range_with(written);
            });
        detail::StreamRef read[] = {values.stream()};
        detail::ordered_with<xpu>({read, 1}, written.stream, now, [&] {
          const detail::OperatorLabel label("col2im");
          detail::launch_window_sums<xpu, N, Sum>(
              {.values = values.view().data(), .value_per_offset = true}, dx, axes, now);
        });
      });
}

template <Expression E, int K>
  requires detail::HasVariables<E>
[[nodiscard]] auto im2col(E&& x, const index_t (&kernel)[K], Im2colOptions options = {},
                          SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"im2col", caller}, [=](const auto& input) { return im2col(input, kernel, options, caller); },
      [=](const auto& dy, auto /*y*/, auto input) {
        return col2im(dy, input.shape(), kernel, options, caller);
      })(std::forward<E>(x));
}

template <Expression E, int N, int K>
  requires detail::HasVariables<E>
[[nodiscard]] auto col2im(E&& columns, Shape<N> x_shape, const index_t (&kernel)[K],
                          Im2colOptions options = {},
                          SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"col2im", caller},
      [=](const auto& input) { return col2im(input, x_shape, kernel, options, caller); },
      [=](const auto& dy, auto /*y*/, auto /*columns*/) {
        return im2col(dy, kernel, options, caller);
      })(std::forward<E>(columns));
}

}  // namespace gnomon
