#pragma once

#include <gnomon/expr/reduce.hpp>
#include <gnomon/nn/pool/pool.hpp>

namespace gnomon {

struct GlobalPoolOptions {
  PoolType type = PoolType::max;
};

namespace detail {

/// The type is a run-time option, so one reducer has both folds.
template <class T>
struct GlobalPool {
  using Value = T;
  using Fields = Tuple<T>;
  static constexpr int outputs = 1;
  static constexpr int passes = 1;

  bool is_max;
  index_t count;
  T divisor = static_cast<T>(count);

  GlobalPool<double> in_double() const { return {is_max, count}; }

  template <class Sweep>
  GNOMON_DETAIL_INLINE auto reduce(const Sweep& sweep) const {
    return is_max ? Fold<T, op::Maximum>{}.reduce(sweep) : Fold<T, Plus>{}.reduce(sweep);
  }

  template <class Sweep>
  GNOMON_DETAIL_INLINE auto merge(const Sweep& parts) const {
    return is_max ? Fold<T, op::Maximum>{}.merge(parts) : Fold<T, Plus>{}.merge(parts);
  }

  template <class State>
  GNOMON_DETAIL_INLINE State finish(const State& state) const {
    return tuple_of(item<0>(state) / divisor);
  }
};

template <int N>
auto over_spatial_axes(const Shape<N>& shape, PoolType type, const Call& call) {
  check_images(shape, call);
  check_pool_type(type, call);
  Array<int, N - 2> axes{};
  for (int k = 0; k < N - 2; ++k) axes[k] = 2 + k;
  return reduced_axes<true>(shape, axes);
}

}  // namespace detail

/// Pools each whole plane of x: the result is (N, C, 1, ...).
template <Expression E>
[[nodiscard]] auto global_pool(E&& x, GlobalPoolOptions options = {},
                               SourceLocation caller = SourceLocation::current()) {
  using T = detail::AsFloating<detail::ValueOf<E>>;
  using L = detail::Lane<T>;
  const detail::Call call{"global_pool", caller};
  const auto source = detail::checked_expr(detail::in_lanes<L>(std::forward<E>(x)), call);
  const auto over = detail::over_spatial_axes(source.extents, options.type, call);
  const index_t divisor = options.type == PoolType::avg ? over.count : 1;
  return detail::reduction_of<T>(detail::GlobalPool<L>{options.type == PoolType::max, divisor},
                                 source, over);
}

template <Expression Dy, Expression E>
[[nodiscard]] auto global_pool_grad(Dy&& dy, E&& x, GlobalPoolOptions options = {},
                                    SourceLocation caller = SourceLocation::current()) {
  using xpu = detail::DeviceOrCpu<detail::CommonDevice<Dy, E>>;
  using T = detail::AsFloating<detail::ValueOf<Dy>>;
  using L = detail::Lane<T>;
  constexpr int kRank = detail::kRankOf<E>;
  const detail::Call call{"global_pool_grad", caller};
  const auto slopes = detail::checked_expr(detail::in_lanes<L>(std::forward<Dy>(dy)), call);
  const auto source = detail::checked_expr(std::forward<E>(x), call);
  const auto over = detail::over_spatial_axes(source.extents, options.type, call);
  detail::check_same_shape("dy", slopes.extents, "the pooled result", over.shape, call);

  Shape<kRank> in_plane = detail::row_major_strides(source.extents);
  in_plane[0] = in_plane[1] = 0;
  const auto winner =
      detail::Reducing<std::remove_const_t<decltype(source)>, std::remove_const_t<decltype(over)>>{
          source, over, call}
          .argmax();
  const auto to_winner = where(detail::coordinates(source.extents, in_plane) == winner, slopes, 0);
  const auto to_all = slopes / static_cast<L>(options.type == PoolType::avg ? over.count : 1);
  return detail::materialised<detail::CommonDevice<Dy, E>, T, L>(
      to_all, source.extents, detail::Writes::any_layout,
      [=](const auto& shares, const Tensor<xpu, kRank, L>& dx, const detail::Call& now) {
        options.type == PoolType::max ? detail::Evaluator<xpu>::store(dx, to_winner, now)
                                      : detail::Evaluator<xpu>::store(dx, shares, now);
      });
}

template <Expression E>
  requires detail::HasVariables<E>
[[nodiscard]] auto global_pool(E&& x, GlobalPoolOptions options = {},
                               SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"global_pool", caller},
      [=](const auto& input) { return global_pool(input, options, caller); },
      [=](const auto& dy, auto /*y*/, const Expression auto& input) {
        return global_pool_grad(dy, input, options, caller);
      })(std::forward<E>(x));
}

}  // namespace gnomon
