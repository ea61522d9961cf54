#pragma once

#include <gnomon/expr/expr.hpp>
#include <gnomon/expr/promotion.hpp>

namespace gnomon {
namespace detail {

template <class T>
struct Scalar : NodeOver<T, 0, 0> {
  T value;

  template <class At>
  GNOMON_XINLINE PackOf<At, T> load(const At& /*at*/) const {
    return value;
  }
};

template <class Op>
inline constexpr bool kNeedsCursor = requires { Op::needs_cursor; };

/// Applies `op` to its children's packs.
template <class T, class Op, class... Children>
struct MapNode : NodeOver<T, 0, Op::cost, Children...> {
  Op op;
  Tuple<Children...> children;

  template <int I, class Start = Place<>>
  using PlaceOf = decltype(place_of<I, Start, Children...>());

  template <class At>
  GNOMON_XINLINE auto load(const At& at) const {
    return load(at, Indices<sizeof...(Children)>{});
  }

  template <class At, int... I>
  GNOMON_XINLINE auto load(const At& at, std::integer_sequence<int, I...> /*each*/) const {
    if constexpr (kNeedsCursor<Op>) {
      return op(at, item<I>(children).load(at.after(PlaceOf<I>::slot))...);
    } else {
      return op(item<I>(children).load(at.after(PlaceOf<I>::slot))...);
    }
  }

  template <class Start, class Visitor>
  GNOMON_XINLINE void visit(const Visitor& visitor) const {
    visit<Start>(visitor, Indices<sizeof...(Children)>{});
  }

  template <class Start, class Visitor, int... I>
  GNOMON_XINLINE void visit(const Visitor& visitor,
                            std::integer_sequence<int, I...> /*each*/) const {
    (item<I>(children).template visit<PlaceOf<I, Start>>(visitor), ...);
  }
};

template <int N, int M>
bool broadcast_into(Shape<N>& shape, const Shape<M>& other) {
  bool fits = true;
  for (int axis = 0; axis < M; ++axis) {
    index_t& extent = shape[axis + N - M];
    if (extent == 1) extent = other[axis];
    fits &= other[axis] == 1 || other[axis] == extent;
  }
  return fits;
}

/// Returns a mismatch if there is one. Not inlined, like `remap_slots`.
template <int N, class... Shapes>
__attribute__((noinline)) Baggage broadcast_all(const char* name, Shape<N>& shape,
                                                const Shapes&... inputs) {
  for (int axis = 0; axis < N; ++axis) shape[axis] = 1;
  bool fits = (broadcast_into(shape, inputs) && ...);
  index_t size = 1;
  for (int axis = 0; axis < N; ++axis) {
    fits &= !__builtin_mul_overflow(size, shape[axis], &size) && size <= kMaxElements;
  }
  if (fits) return {};
  // So that the formula around this one has nothing to trip over.
  shape = {};
  std::string list;
  ((list += (list.empty() ? "" : " and ") + to_string(inputs)), ...);
  return Baggage::mismatch(text_of(name, ": shapes ", list, " do not broadcast"));
}

/// Broadcasts expressions against each other, and applies `op` to their packs as they are.
/// T is the result's element type.
template <class T, class Op, class... E>
auto map_of(const char* name, const Op& op, const E&... inputs) {
  constexpr int kRank = largest(E::rank...);
  Shape<kRank> shape;
  const Baggage mismatch = broadcast_all(name, shape, inputs.extents...);
  using Node = MapNode<Lane<T>, Op, NodeOf<E>...>;
  Builder<CommonDevice<E...>, kRank, T, Node> builder(Node{{}, op, tuple_of(inputs.node...)},
                                                      shape);
  (builder.add_child(inputs, trailing_axes<kRank>(E::rank)), ...);
  auto result = builder.finish();
  result.baggage.add(mismatch);
  return result;
}

/// A floating value as the nearest integer of type T toward 0. NaN gives 0.
template <class T, class P>
GNOMON_XINLINE auto saturated(const P& x) {
  using Real = typename P::Value;
  using Result = decltype(convert<Lane<T>>(x));
  constexpr auto kHigh = static_cast<Real>(kTop<T>);
  constexpr auto kLow = static_cast<Real>(kBottom<T>);
  const Result inside = convert<Lane<T>>(choose((x > kLow) & (x < kHigh), x, P(0)));
  return choose(x >= kHigh, Result(kTop<T>), choose(x <= kLow, Result(kBottom<T>), inside));
}

/// Gives the value that an element of type T would hold.
template <class T>
struct ConvertTo {
  static constexpr int cost = 1;

  template <class P>
  GNOMON_XINLINE auto operator()(const P& x) const {
    if constexpr (kShortFloat<T>) {
      return lanewise<float>([](float value)
                                 GNOMON_DETAIL_LAMBDA { return static_cast<float>(T(value)); },
                             convert<float>(x));
    } else if constexpr (kFloating<typename P::Value> && kCategory<T> == 1) {
      return saturated<T>(x);
    } else if constexpr (std::is_same_v<T, std::uint8_t>) {
      return convert<std::int32_t>(x) & 0xFF;
    } else if constexpr (std::is_same_v<T, std::int8_t>) {
      return ((convert<std::int32_t>(x) + 0x80) & 0xFF) - 0x80;
    } else {
      return convert<T>(x);
    }
  }
};

/// An option's value as an element of type T.
template <class T>
Lane<T> constant_as(double value) {
  return ConvertTo<T>{}(serial::Pack<double, 1>(value))[0];
}

/// An expression or number in lanes of type L.
template <class L, ExpressionOrNumber E>
auto in_lanes(E&& source) {
  if constexpr (Number<E>) {
    return ExprOf<AnyDevice, 0, L, Scalar<L>>{{{}, static_cast<L>(source)}};
  } else if constexpr (std::is_same_v<Lane<ValueOf<E>>, L>) {
    return as_expr(std::forward<E>(source));
  } else {
    return map_of<L>("cast", ConvertTo<L>{}, as_expr(std::forward<E>(source)));
  }
}

/// Applies `op` in the operands' common type, which the result has too.
template <class Op, class... E>
auto arithmetic(const char* name, const Op& op, E&&... inputs) {
  using T = ResultOf<E...>;
  using L = OperandLane<E...>;
  if constexpr (kFloating<T> || std::is_same_v<T, L>) {
    return map_of<T>(name, op, in_lanes<L>(std::forward<E>(inputs))...);
  } else {
    return map_of<T>(name, ConvertTo<T>{},
                     map_of<L>(name, op, in_lanes<L>(std::forward<E>(inputs))...));
  }
}

/// Applies `op` in floating point, which for integers is `float`.
template <class Op, class... E>
auto floating(const char* name, const Op& op, E&&... inputs) {
  using T = AsFloating<ResultOf<E...>>;
  return map_of<T>(name, op, in_lanes<Lane<T>>(std::forward<E>(inputs))...);
}

/// Applies `op`, which gives `bool`, in the operands' common type.
template <class Op, class... E>
auto predicate(const char* name, const Op& op, E&&... inputs) {
  return map_of<bool>(name, op, in_lanes<OperandLane<E...>>(std::forward<E>(inputs))...);
}

/// Operands of which one at least is a tensor.
template <class... E>
concept Operands = (ExpressionOrNumber<E> && ...) && (Expression<E> || ...);

}  // namespace detail

/// Integers wrap. A floating value is cut toward 0 and saturates; NaN gives 0.
template <class T, Expression E>
[[nodiscard]] auto cast(E&& source) {
  static_assert(detail::kElement<T>, "gnomon: cast needs an element type");
  if constexpr (std::is_same_v<detail::ValueOf<E>, T> && !detail::kShortFloat<T>) {
    return detail::as_expr(std::forward<E>(source));
  } else {
    return detail::map_of<T>("cast", detail::ConvertTo<T>{},
                             detail::as_expr(std::forward<E>(source)));
  }
}

}  // namespace gnomon
