#pragma once

#include <concepts>

#include <gnomon/expr/arange.hpp>
#include <gnomon/expr/reducers.hpp>
#include <gnomon/expr/reduction.hpp>

namespace gnomon {

struct VarOptions {
  /// The divisor is `n - ddof`.
  index_t ddof = 0;
};

namespace detail {

struct KeepDims {
  explicit KeepDims() = default;
};

/// Takes an axis or a list of them, in a call that is refused.
struct AnyAxes {
  AnyAxes(std::integral auto... /*axes*/) {}
};

struct Pair {
  static constexpr int cost = 0;

  template <class A, class B>
  GNOMON_DETAIL_INLINE auto operator()(const A& a, const B& b) const {
    return tuple_of(a, b);
  }
};

/// An input, and what to reduce of it.
template <class E, class Over>
struct Reducing {
  E input;
  Over over;
  Call call;

  using T = ValueOf<E>;
  using Real = AsFloating<T>;

  template <class Result, class Op, class L = Lane<Result>>
  auto fold() const {
    return reduction_of<Result>(Fold<L, Op>{}, operand_in<L>(input), over);
  }

  void check_not_empty() const {
    if (over.count == 0) call.fail("shape ", input.extents, " has no elements to choose from");
  }

  template <class Op>
  auto extreme() const {
    check_not_empty();
    if constexpr (std::is_same_v<T, bool>) {
      return cast<bool>(fold<std::int32_t, Op>());
    } else {
      return fold<T, Op>();
    }
  }

  /// Counts in row-major order over the reduced axes.
  template <class Op>
  auto position_of() const {
    check_not_empty();
    Shape<E::rank> strides;
    index_t step = 1;
    for (int axis = E::rank - 1; axis >= 0; --axis) {
      if (over.reduced[axis]) strides[axis] = std::exchange(step, step * input.extents[axis]);
    }
    using L = NumericLane<T>;
    if constexpr (E::Node::has_variables) {
      return Reducing<decltype(detached(input)), Over>{detached(input), over, call}
          .template position_of<Op>();
    } else {
      const auto entries =
          map_of<L>(call.name, Pair{}, operand_in<L>(input), coordinates(input.extents, strides));
      return reduction_of<index_t>(ArgBest<L, Op>{}, entries, over);
    }
  }

  template <class Op>
  auto extreme_truth() const {
    return reduction_of<std::int32_t>(Fold<std::int32_t, Op>{},
                                      in_lanes<std::int32_t>(in_lanes<bool>(input)), over);
  }

  auto sum() const { return fold<TotalOf<T>, Plus>(); }
  auto prod() const { return fold<TotalOf<T>, Times>(); }
  auto mean() const { return fold<Real, Plus>() / over.count; }
  auto max() const { return extreme<op::Maximum>(); }
  auto min() const { return extreme<op::Minimum>(); }
  auto argmax() const { return position_of<op::Maximum>(); }
  auto argmin() const { return position_of<op::Minimum>(); }
  auto any() const { return extreme_truth<op::Maximum>() > 0; }
  auto all() const { return extreme_truth<op::Minimum>() > 0; }
  auto logsumexp() const {
    return reduction_of<Real>(LogSumExp<Lane<Real>>{}, operand_in<Lane<Real>>(input), over);
  }

  auto var(VarOptions options) const {
    using L = Lane<Real>;
    if (options.ddof < 0) call.fail("ddof is ", options.ddof, ", but cannot be negative");
    const double scale = over.count > options.ddof
                             ? 1.0 / static_cast<double>(over.count - options.ddof)
                             : kNan<double>;
    return reduction_of<Real>(Variance<L>{scale}, operand_in<L>(input), over);
  }

  auto stddev(VarOptions options) const { return gnomon::sqrt(var(options)); }
  auto count_nonzero() const {
    return reduction_of<index_t>(Fold<index_t, Plus>{}, in_lanes<index_t>(in_lanes<bool>(input)),
                                 over);
  }

  template <class Reducer>
  auto reduce() const {
    using Result = std::conditional_t<kFloating<T>, T, NumericLane<T>>;
    return fold<Result, UserJoin<Reducer, DeviceOf<E>>>();
  }
};

/// `axes_of(shape)` checks the axes to reduce, and returns them.
template <bool kKeep, class E, class AxesOf>
auto reducing(E&& source, const Call& call, const AxesOf& axes_of) {
  using Input = decltype(checked_expr<true>(std::forward<E>(source), call));
  using Over = decltype(reduced_axes<kKeep>(std::declval<Input>().extents,
                                            axes_of(std::declval<Input>().extents)));
  Reducing<Input, Over> result{checked_expr<true>(std::forward<E>(source), call), {}, call};
  result.over = reduced_axes<kKeep>(result.input.extents, axes_of(result.input.extents));
  return result;
}

template <bool kKeep, class E>
auto reducing_all(E&& source, const Call& call) {
  return reducing<kKeep>(std::forward<E>(source), call,
                         [](const auto&) { return reversed_axes<kRankOf<E>>(); });
}

template <bool kKeep, class E, int K>
auto reducing_axes(E&& source, const int (&axes)[K], const Call& call) {
  return reducing<kKeep>(std::forward<E>(source), call,
                         [&](const auto& shape) { return checked_axes(axes, shape, call); });
}

template <bool kKeep, class E>
auto reducing_axis(E&& source, index_t axis, const Call& call) {
  return reducing<kKeep>(std::forward<E>(source), call, [&](const auto& shape) {
    return Array<int, 1>{{checked_axis(axis, shape, call)}};
  });
}

}  // namespace detail

/// Keeps each reduced axis, with extent 1.
inline constexpr detail::KeepDims keepdims;

// Each reduction takes no axes (for all of them), one, or a braced list, and then `keepdims`.
// `head` and `options` are extra template and function parameters, each in parentheses.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GNOMON_DETAIL_OPEN(...) __VA_ARGS__
#define GNOMON_DETAIL_FORMS(name, keep, head, options, finish)                                    \
  template <GNOMON_DETAIL_OPEN head Expression E>                                                 \
  [[nodiscard]] auto name(                                                                        \
      E&& source, GNOMON_DETAIL_OPEN options SourceLocation caller = SourceLocation::current()) { \
    return detail::reducing_all<keep>(std::forward<E>(source), {#name, caller}).finish;           \
  }                                                                                               \
  template <GNOMON_DETAIL_OPEN head Expression E, std::integral Axis>                             \
  [[nodiscard]] auto name(                                                                        \
      E&& source, Axis axis,                                                                      \
      GNOMON_DETAIL_OPEN options SourceLocation caller = SourceLocation::current()) {             \
    return detail::reducing_axis<keep>(std::forward<E>(source), static_cast<index_t>(axis),       \
                                       {#name, caller})                                           \
        .finish;                                                                                  \
  }                                                                                               \
  template <GNOMON_DETAIL_OPEN head Expression E, int K>                                          \
  [[nodiscard]] auto name(                                                                        \
      E&& source, const int (&axes)[K],                                                           \
      GNOMON_DETAIL_OPEN options SourceLocation caller = SourceLocation::current()) {             \
    return detail::reducing_axes<keep>(std::forward<E>(source), axes, {#name, caller}).finish;    \
  }
#define GNOMON_DETAIL_REDUCTION(name, head, options, finish)                                     \
  GNOMON_DETAIL_FORMS(name, false, head, options, finish)                                        \
  GNOMON_DETAIL_FORMS(name, true, head, (detail::KeepDims /*tag*/, GNOMON_DETAIL_OPEN options),  \
                      finish)                                                                    \
  template <GNOMON_DETAIL_OPEN head Expression E, std::same_as<bool> Flag>                       \
  auto name(E&& source, detail::AnyAxes /*axes*/, Flag /*keeps*/) {                              \
    static_assert(detail::kNever<E>, "gnomon: the rank cannot depend on a bool: pass keepdims"); \
    return detail::as_expr(std::forward<E>(source));                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

GNOMON_DETAIL_REDUCTION(sum, (), (), sum())
GNOMON_DETAIL_REDUCTION(prod, (), (), prod())
GNOMON_DETAIL_REDUCTION(mean, (), (), mean())
GNOMON_DETAIL_REDUCTION(max, (), (), max())
GNOMON_DETAIL_REDUCTION(min, (), (), min())
GNOMON_DETAIL_REDUCTION(argmax, (), (), argmax())
GNOMON_DETAIL_REDUCTION(argmin, (), (), argmin())
GNOMON_DETAIL_REDUCTION(any, (), (), any())
GNOMON_DETAIL_REDUCTION(all, (), (), all())
GNOMON_DETAIL_REDUCTION(logsumexp, (), (), logsumexp())
GNOMON_DETAIL_REDUCTION(var, (), (VarOptions options = {}, ), var(options))
/// `Reducer` has `SetInitValue(T& total)` and `Reduce(T& total, T value)`, as in mshadow. Totals
/// are joined with `Reduce` too, in any order, so it must be associative and commutative.
GNOMON_DETAIL_REDUCTION(reduce, (class Reducer, ), (), template reduce<Reducer>())

// Of two tensors, as in PyTorch. The second form wins against `std::max` and `std::min`. A number
// is refused, since `max(x, 0)` names an axis.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GNOMON_DETAIL_FUNCTION_OF_PAIR(name, per_element)                             \
  template <Expression A, Expression B>                                               \
  [[nodiscard]] auto name(A&& a, B&& b) {                                             \
    return per_element(std::forward<A>(a), std::forward<B>(b));                       \
  }                                                                                   \
  template <Expression E>                                                             \
  [[nodiscard]] auto name(const E& a, const E& b) {                                   \
    return per_element(a, b);                                                         \
  }                                                                                   \
  template <Expression E, std::floating_point T>                                      \
  auto name(E&& a, T b) {                                                             \
    static_assert(detail::kNever<T>,                                                  \
                  "gnomon: " #name " takes an axis: for a number use " #per_element); \
    return per_element(std::forward<E>(a), b);                                        \
  }
// NOLINTEND(bugprone-macro-parentheses)
GNOMON_DETAIL_FUNCTION_OF_PAIR(max, maximum)
GNOMON_DETAIL_FUNCTION_OF_PAIR(min, minimum)
#undef GNOMON_DETAIL_FUNCTION_OF_PAIR

/// The gradient of a broadcast: sums the extra leading axes, and those where `shape` is 1.
template <Expression E, int M>
[[nodiscard]] auto sum_to(E&& source, Shape<M> shape,
                          SourceLocation caller = SourceLocation::current()) {
  constexpr int kRank = detail::kRankOf<E>;
  static_assert(M <= kRank, "gnomon: wrong rank: sum_to cannot add axes");
  const detail::Call call{"sum_to", caller};
  auto expr = detail::checked_expr<true>(std::forward<E>(source), call);
  if (!detail::broadcasts_to(shape, expr.extents)) {
    call.fail("shape ", shape, " does not broadcast to ", expr.extents);
  }
  detail::ReducedAxes<kRank, M> over{.shape = shape};
  for (int axis = 0; axis < kRank; ++axis) {
    const int kept = axis - (kRank - M);
    over.reduced[axis] = kept < 0 || shape[kept] == 1;
    if (kept >= 0) over.axes[kept] = over.reduced[axis] ? -1 : axis;
  }
  return detail::Reducing<decltype(expr), decltype(over)>{std::move(expr), over, call}.sum();
}

}  // namespace gnomon
