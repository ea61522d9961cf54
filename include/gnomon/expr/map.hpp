#pragma once

#include <gnomon/core/element_value.hpp>
#include <gnomon/expr/promotion.hpp>
#include <gnomon/expr/provisional.hpp>
#include <gnomon/node/gradient_rule.hpp>

namespace gnomon {
namespace detail {

template <class T>
struct Scalar : NodeOver<T, 0, 0> {
  static constexpr NodeKind kind = NodeKind::number;
  static constexpr bool is_per_row = true;

  T value;

  GNOMON_DETAIL_INLINE explicit Scalar(T given) : value(given) {}
  // Spelled out so that a node is copied number by number: a block copy would stall on this store.
  // NOLINTNEXTLINE(modernize-use-equals-default)
  GNOMON_DETAIL_INLINE Scalar(const Scalar& other) : value(other.value) {}
  Scalar& operator=(const Scalar&) = default;
  ~Scalar() = default;

  template <class At>
  GNOMON_DETAIL_INLINE PackOf<At, T> load(const At& /*at*/) const {
    return value;
  }
};

/// A number in a provisional formula.
struct Literal : Scalar<float> {
  static constexpr bool is_provisional = true;

  double exact;

  template <class AnyWidening>
  Scalar<double> in_double(const AnyWidening& /*widening*/) const {
    return Scalar<double>(exact);
  }
};

template <class T, class Op, class... Children>
struct MapNode;

template <class T, class Op, class... Children>
GNOMON_DETAIL_BUILDS MapNode<T, Op, Children...> map_node(T* /*lanes*/, const Op& op,
                                                          const Children&... children) {
  return {{{}, op, {{children}...}}};
}

/// All of `MapNode`, with its children's positions at hand. That spares each member a helper, and a
/// formula's compile time is mostly the number of its functions.
template <class Positions, class T, class Op, class... Children>
struct MapOver;

template <int... Ix, class T, class Op, class... Children>
struct MapOver<std::integer_sequence<int, Ix...>, T, Op, Children...>
    : NodeOver<T, 0, Op::cost, Children...> {
  static constexpr bool calls_user = (kNeedsCursor<Op> || ... || Children::calls_user);
  static constexpr bool rounds = ((kFloating<T> && Op::cost > 0) || ... || Children::rounds);
  static constexpr NodeKind kind = NodeKind::map;
  static constexpr bool is_per_row = !calls_user && (Children::is_per_row && ...);
  static constexpr bool is_provisional =
      std::is_same_v<T, float> && HasDoubleForm<Op> &&
      ((Children::is_provisional || !std::is_same_v<typename Children::Value, float>) && ...);

  // Never changed. nvcc searches each `const` formula for a mutable member, in a time that is
  // exponential in its depth, and stops at the first.
  mutable Op op;
  Tuple<Children...> children;

  template <int kChild, class Start = Place<>>
  using PlaceOf = decltype(place_of<kChild, Start, Children...>());

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    if constexpr (kNeedsCursor<Op>) {
      return op(at, item<Ix>(children).load(at.after(PlaceOf<Ix>::slot))...);
    } else {
      return op(item<Ix>(children).load(at.after(PlaceOf<Ix>::slot))...);
    }
  }

  template <class Start, class Visitor>
  GNOMON_DETAIL_INLINE void visit(const Visitor& visitor) const {
    (item<Ix>(children).template visit<PlaceOf<Ix, Start>>(visitor), ...);
  }

  template <class AnyWidening>
  auto in_double(const AnyWidening& widening) const {
    return map_node(kNull<double>, double_form_of(op),
                    widening.template child<PlaceOf<Ix>>(item<Ix>(children))...);
  }
};

/// Applies `op` to its children's packs.
template <class T, class Op, class... Children>
struct MapNode : MapOver<Indices<sizeof...(Children)>, T, Op, Children...> {};

template <int N, int M>
GNOMON_DETAIL_BUILDS bool broadcast_into(Shape<N>& shape, const Shape<M>& other) {
  bool fits = true;
  for (int axis = 0; axis < M; ++axis) {
    index_t& extent = shape[axis + N - M];
    if (extent == 1) extent = other[axis];
    fits &= other[axis] == 1 || other[axis] == extent;
  }
  return fits;
}

/// Not inlined, so that all the formulas of a file share one copy for each list of ranks.
template <class... Shapes>
__attribute__((noinline, cold)) DeferredError mismatch_of(const char* name, Shapes... inputs) {
  const TextPart shapes[] = {inputs...};
  TextPart parts[] = {name, (void(inputs), "")..., (void(inputs), "")..., " do not broadcast"};
  for (std::size_t i = 0; i < sizeof...(Shapes); ++i) {
    parts[2 * i + 1] = i == 0 ? ": shapes " : " and ";
    parts[2 * i + 2] = shapes[i];
  }
  return DeferredError::of(parts, 2 * sizeof...(Shapes) + 2);
}

// A map's input is a formula, or one of these two, which save it from becoming one first.

template <class Source>
struct TensorInput {
  using Node = Leaf<typename Source::value_type>;
  using device_type = typename Source::device_type;
  static constexpr int rank = Source::rank;
  static constexpr Node node{};

  const Source& tensor;
  const Shape<rank>& extents;
};

template <class NumberNode>
struct NumberInput {
  using Node = NumberNode;
  using device_type = AnyDevice;
  static constexpr int rank = 0;
  static constexpr Shape<0> extents{};

  Node node;
};

/// The input's axes are the last ones, and its strides are 0 along those that stretch.
template <int N, int M>
GNOMON_DETAIL_FILLS void append_slots(Attachments& result, Slot<N>* to, const Attachments& input,
                                      const Slot<M>* from, int count) {
  for (int slot = 0; slot < count; ++slot) to[slot].take(from[slot]);
  result.attach(input);
}

template <int N, class E>
GNOMON_DETAIL_BUILDS void append_input(Attachments& result, Slot<N>* slots, Extents* hidden,
                                       const E& input) {
  if constexpr (requires { input.tensor; }) {
    enter_tensor(*slots, result.error, input.tensor, has_shape(input.tensor));
  } else if constexpr (Expression<E>) {
    append_slots(result, slots, input, input.slots.data(), E::Node::slots);
    copy_rows(hidden, input.hidden);
  }
}

template <int N, int M>
GNOMON_DETAIL_BUILDS void take_shape(Shape<N>& to, const Shape<M>& from) {
  for (int axis = 0; axis < M; ++axis) to[axis] = from[axis];
}

/// Sets `extents` to the shape that the inputs broadcast to. After a mismatch it stays empty, so
/// that the formula around this one has nothing to trip over.
template <int N, int... M>
GNOMON_DETAIL_FILLS void set_broadcast_shape(const char* name, Shape<N>& extents,
                                             DeferredError& error, const Shape<M>&... inputs) {
  Shape<N> shape;
  for (int axis = 0; axis < N; ++axis) shape[axis] = 1;
  bool fits = (broadcast_into(shape, inputs) && ...);
  if constexpr (N > 1) {
    index_t size = 1;
    for (int axis = 0; axis < N; ++axis) {
      fits &= !__builtin_mul_overflow(size, shape[axis], &size) && size <= kMaxElements;
    }
  }
  if (!fits) return error.add(mismatch_of(name, inputs...));
  for (int axis = 0; axis < N; ++axis) extents[axis] = shape[axis];
}

/// Broadcasts expressions against each other, and applies `op` to their packs as they are.
/// T is the result's element type. `kHasRule` says that the operation is known to have a gradient.
template <class T, bool kHasRule = false, class Op, class... E>
GNOMON_DETAIL_BUILDS auto map_of(const char* name, const Op& op, const E&... inputs) {
  if constexpr (!kHasRule && (E::Node::has_variables || ...)) {
    return map_of_variables<T>(name, op, inputs...);
  } else {
    constexpr int kRank = largest(E::rank...);
    using Node = decltype(map_node(kNull<Lane<T>>, op, inputs.node...));
    ExprOf<CommonDevice<E...>, kRank, T, Node> result(map_node(kNull<Lane<T>>, op, inputs.node...));
    Slot<kRank>* slots = result.slots.data();
    Extents* hidden = result.hidden.data();
    ((append_input(result, slots, hidden, inputs), slots += E::Node::slots,
      hidden += E::Node::hidden_rows),
     ...);
    if constexpr (((E::rank > 0 ? 1 : 0) + ...) > 1) {
      set_broadcast_shape(name, result.extents, result.error, inputs.extents...);
    } else {
      (take_shape(result.extents, inputs.extents), ...);
    }
    return result;
  }
}

/// A floating value as the nearest integer of type T toward 0. NaN gives 0.
template <class T, class P>
GNOMON_DETAIL_INLINE auto saturated(const P& x) {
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
  using Element = T;
  static constexpr int cost = 1;

  template <class P>
  GNOMON_DETAIL_INLINE auto operator()(const P& x) const {
    if constexpr (kShortFloat<T>) {
      return rounded_to<T>(convert<float>(x));
    } else if constexpr (kFloating<typename P::Value> && kCategory<T> == 1) {
      return saturated<T>(x);
    } else if constexpr (kNarrowInteger<T> && std::is_unsigned_v<T>) {
      return convert<std::int32_t>(x) & std::int32_t{kTop<T>};
    } else if constexpr (kNarrowInteger<T>) {
      constexpr std::int32_t kHalf = kTop<T> + 1;
      return ((convert<std::int32_t>(x) + kHalf) & (2 * kHalf - 1)) - kHalf;
    } else {
      return convert<T>(x);
    }
  }

  template <class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<0>, const P& dy, Unread /*y*/, Unread /*x*/) const {
    return dy;
  }
};

/// Brings an integer or `double` operand into a provisional formula.
struct ToProvisional : ConvertTo<float> {
  static ConvertTo<double> in_double() { return {}; }
};

/// An option's value as an element of type T.
template <class T>
Lane<T> constant_as(ElementValue value) {
  const auto rounded = static_cast<double>(value);
  if constexpr (kOneOf<T, std::int64_t, std::uint64_t>) {
    if (is_finite(rounded) && value >= kBottom<T> && value <= kTop<T>) return static_cast<T>(value);
  }
  return ConvertTo<T>{}(serial::Pack<double, 1>(rounded))[0];
}

/// An expression as `map_of` takes it, without a copy. The result may refer to `source`.
template <Expression E>
GNOMON_DETAIL_BUILDS decltype(auto) input_of(E&& source) {
  using Plain = std::remove_cvref_t<E>;
  if constexpr (!TensorLike<E>) {
    return static_cast<const typename Plain::Formula&>(source);
  } else if constexpr (requires { source.owner; } ||
                       (kIsContainer<Plain> && !std::is_lvalue_reference_v<E>)) {
    return as_expr(std::forward<E>(source));
  } else {
    return TensorInput<Plain>{source, TensorAccess::shape(source)};
  }
}

/// An expression or number as a formula in lanes of type L.
template <class L, ExpressionOrNumber E>
GNOMON_DETAIL_BUILDS auto in_lanes(E&& source) {
  if constexpr (Number<E>) {
    return ExprOf<AnyDevice, 0, L, Scalar<L>>(Scalar<L>(static_cast<L>(source)));
  } else if constexpr (std::is_same_v<Lane<ValueOf<E>>, L>) {
    return as_expr(std::forward<E>(source));
  } else if constexpr (std::is_same_v<L, double> && Provisional<E>) {
    return in_double(as_expr(std::forward<E>(source)));
  } else {
    return map_of<L>("cast", ConvertTo<L>{}, input_of(std::forward<E>(source)));
  }
}

/// Whether an operand makes a result `float` in its own right.
template <class E>
inline constexpr bool kSettlesFloat = false;

template <Expression E>
inline constexpr bool kSettlesFloat<E> = std::is_same_v<Lane<ValueOf<E>>, float> && !Provisional<E>;

template <class... E>
inline constexpr bool kProvisionalResult =
    std::is_same_v<ResultOf<E...>, float> && !(kSettlesFloat<E> || ...);

/// An operand as `map_of` takes it, in lanes of type L. `kProvisional` is that of the result.
template <class L, bool kProvisional = false, ExpressionOrNumber E>
GNOMON_DETAIL_BUILDS decltype(auto) operand_in(E&& source) {
  if constexpr (Number<E> && kProvisional) {
    return NumberInput<Literal>{
        {Scalar<float>(static_cast<float>(source)), static_cast<double>(source)}};
  } else if constexpr (Number<E>) {
    return NumberInput<Scalar<L>>{Scalar<L>(static_cast<L>(source))};
  } else if constexpr (std::is_same_v<Lane<ValueOf<E>>, L>) {
    return input_of(std::forward<E>(source));
  } else if constexpr (kProvisional) {
    return map_of<float>("cast", ToProvisional{}, input_of(std::forward<E>(source)));
  } else {
    return in_lanes<L>(std::forward<E>(source));
  }
}

template <class E>
decltype(auto) unless_negative(E&& operand) {
  if constexpr (Number<E>) {
    return greater<std::remove_cvref_t<E>>(operand, 0);
  } else {
    return std::forward<E>(operand);
  }
}

/// Applies `op` in the operands' common type, which the result has too.
template <class Op, class... E>
GNOMON_DETAIL_BUILDS auto arithmetic(const char* name, const Op& op, E&&... inputs) {
  using T = ResultOf<E...>;
  using L = OperandLane<E...>;
  if constexpr (kUnsignedLane<L> && requires { Op::selects; }) {
    // Or `maximum(x, -1)` would be the largest value of all.
    return map_of<T>(name, op, operand_in<L>(unless_negative(std::forward<E>(inputs)))...);
  } else if constexpr (kFloating<T> || std::is_same_v<T, L>) {
    constexpr bool kProvisional = kProvisionalResult<E...>;
    return map_of<T>(name, op, operand_in<L, kProvisional>(std::forward<E>(inputs))...);
  } else {
    return map_of<T>(name, ConvertTo<T>{},
                     map_of<L>(name, op, operand_in<L>(std::forward<E>(inputs))...));
  }
}

/// Applies `op` in floating point, which for integers is `float`.
template <class Op, class... E>
GNOMON_DETAIL_BUILDS auto floating(const char* name, const Op& op, E&&... inputs) {
  using T = AsFloating<ResultOf<E...>>;
  constexpr bool kProvisional = kProvisionalResult<E...>;
  return map_of<T>(name, op, operand_in<Lane<T>, kProvisional>(std::forward<E>(inputs))...);
}

/// Applies `op`, which gives `bool`, in the operands' common type.
template <class Op, class... E>
GNOMON_DETAIL_BUILDS auto predicate(const char* name, const Op& op, E&&... inputs) {
  return map_of<bool>(name, op, operand_in<OperandLane<E...>>(std::forward<E>(inputs))...);
}

/// Operands of which one at least is a tensor.
template <class... E>
concept Operands = (ExpressionOrNumber<E> && ...) && (Expression<E> || ...);

}  // namespace detail

/// Integers wrap. A floating value is cut toward 0 and saturates; NaN gives 0.
template <class T, Expression E>
[[nodiscard]] auto cast(E&& source) {
  static_assert(detail::kElement<T>, "gnomon: cast needs an element type");
  if constexpr (std::is_same_v<detail::ValueOf<E>, T> && !detail::kShortFloat<T> &&
                !detail::Provisional<E>) {
    return detail::as_expr(std::forward<E>(source));
  } else if constexpr (std::is_same_v<T, double> && detail::Provisional<E>) {
    return detail::in_lanes<double>(std::forward<E>(source));
  } else {
    return detail::map_of<T>("cast", detail::ConvertTo<T>{},
                             detail::input_of(std::forward<E>(source)));
  }
}

}  // namespace gnomon
