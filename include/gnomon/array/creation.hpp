#pragma once

#include <gnomon/array/arguments.hpp>
#include <gnomon/array/checked_element.hpp>
#include <gnomon/array/triangles.hpp>
#include <gnomon/expr/arange.hpp>
#include <gnomon/expr/evaluator.hpp>
#include <gnomon/expr/functions.hpp>
#include <gnomon/expr/views.hpp>

// `zeros(shape)` and `zeros<T>(shape)` are formulas that fit either device. `zeros<xpu>(shape)` and
// `zeros<xpu, T>(shape)` are containers. So it is with the others that take no tensor.
namespace gnomon {

struct LinspaceOptions {
  /// Whether `stop` is the last value.
  bool endpoint = true;
};

struct MeshgridOptions {
  /// NumPy's `indexing="ij"`. Without it, the first two axes change places.
  bool ij = false;
};

namespace detail {

template <int N>
Shape<N> given_shape(const Shape<N>& shape) {
  return shape;
}

inline Shape<1> given_shape(ListedExtent extent) { return {extent.value}; }

/// The element type that the template arguments name, or else `Default`.
template <class First, class Second, class Default>
using NamedElement = std::conditional_t<kElement<First>, First,
                                        std::conditional_t<kElement<Second>, Second, Default>>;

/// The formula, or a container of it if the first template argument is a device.
template <class First, class Second, class E>
auto created(const E& formula, SourceLocation caller) {
  static_assert(kOneOf<First, cpu, gpu>
                    ? kElement<Second> || std::is_void_v<Second>
                    : (kElement<First> || std::is_void_v<First>) && std::is_void_v<Second>,
                "gnomon: name a device, an element type, or both in that order");
  if constexpr (kOneOf<First, cpu, gpu>) {
    return TensorContainer<First, E::rank, ValueOf<E>>(formula, caller);
  } else {
    return formula;
  }
}

template <class Device, class T, int N, Number Value>
auto constant(const Shape<N>& shape, Value value, const Call& call) {
  check_extents(shape, call);
  const Scalar<Lane<T>> node(static_cast<Lane<T>>(checked_element<T>(value, call)));
  return ExprOf<Device, N, T, Scalar<Lane<T>>>(node, shape);
}

}  // namespace detail

/// The type defaults to that of `arange` with this value.
template <class First = void, class Second = void, class AnyShape, detail::Number Value>
[[nodiscard]] auto full(const AnyShape& shape, Value value,
                        SourceLocation caller = SourceLocation::current()) {
  using T = detail::NamedElement<First, Second, detail::ResultOf<Value>>;
  const detail::Call call{"full", caller};
  if constexpr (std::is_void_v<First> && detail::kFloating<T>) {
    const auto exact =
        detail::constant<detail::AnyDevice, double>(detail::given_shape(shape), value, call);
    return detail::operand_in<float, true>(exact);
  } else {
    return detail::created<First, Second>(
        detail::constant<detail::AnyDevice, T>(detail::given_shape(shape), value, call), caller);
  }
}

template <class First = void, class Second = void, int N, detail::Number Value>
[[nodiscard]] auto full(const detail::ListedExtent (&extents)[N], Value value,
                        SourceLocation caller = SourceLocation::current()) {
  return full<First, Second>(detail::listed_shape(extents), value, caller);
}

template <class T = void, Expression E, detail::Number Value>
[[nodiscard]] auto full_like(const E& x, Value value,
                             SourceLocation caller = SourceLocation::current()) {
  using Element = detail::NamedElement<T, void, detail::ValueOf<E>>;
  return detail::constant<detail::DeviceOf<E>, Element>(
      detail::checked_expr<true>(x, {"full_like", caller}).extents, value, {"full_like", caller});
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define GNOMON_DETAIL_FUNCTION_OF_SHAPE(name, like, value)                                         \
  template <class First = float, class Second = void, class AnyShape>                              \
  [[nodiscard]] auto name(const AnyShape& shape,                                                   \
                          SourceLocation caller = SourceLocation::current()) {                     \
    using T = detail::NamedElement<First, Second, float>;                                          \
    return detail::created<First, Second>(detail::constant<detail::AnyDevice, T>(                  \
                                              detail::given_shape(shape), value, {#name, caller}), \
                                          caller);                                                 \
  }                                                                                                \
  template <class First = float, class Second = void, int N>                                       \
  [[nodiscard]] auto name(const detail::ListedExtent(&extents)[N],                                 \
                          SourceLocation caller = SourceLocation::current()) {                     \
    return name<First, Second>(detail::listed_shape(extents), caller);                             \
  }                                                                                                \
  template <class T = void, Expression E>                                                          \
  [[nodiscard]] auto like(const E& x, SourceLocation caller = SourceLocation::current()) {         \
    return full_like<T>(x, value, caller);                                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)
GNOMON_DETAIL_FUNCTION_OF_SHAPE(zeros, zeros_like, 0)
GNOMON_DETAIL_FUNCTION_OF_SHAPE(ones, ones_like, 1)
#undef GNOMON_DETAIL_FUNCTION_OF_SHAPE

/// A container whose elements are not initialised.
template <class xpu, class T = float, class AnyShape>
[[nodiscard]] auto empty(const AnyShape& shape, SourceLocation caller = SourceLocation::current()) {
  const auto extents = detail::given_shape(shape);
  return TensorContainer<xpu, decltype(extents)::rank, T>(extents, nullptr, caller);
}

template <class xpu, class T = float, int N>
[[nodiscard]] auto empty(const detail::ListedExtent (&extents)[N],
                         SourceLocation caller = SourceLocation::current()) {
  return empty<xpu, T>(detail::listed_shape(extents), caller);
}

template <class T = void, Expression E>
[[nodiscard]] auto empty_like(const E& x, SourceLocation caller = SourceLocation::current()) {
  using xpu = detail::HomeOf<E>;
  const auto like = detail::checked_expr<true>(x, {"empty_like", caller});
  return TensorContainer<xpu, E::rank, detail::NamedElement<T, void, detail::ValueOf<E>>>(
      like.extents, like.template first_stream<xpu>(), caller);
}

/// 1 where `column == row + diagonal`, and else 0.
template <class First = float, class Second = void>
[[nodiscard]] auto eye(index_t rows, index_t columns, index_t diagonal = 0,
                       SourceLocation caller = SourceLocation::current()) {
  detail::check_extents(Shape{rows, columns}, {"eye", caller});
  const auto mask = detail::beside_diagonal(detail::op::Equal{}, rows, columns, diagonal);
  return detail::created<First, Second>(cast<detail::NamedElement<First, Second, float>>(mask),
                                        caller);
}

template <class First = float, class Second = void>
[[nodiscard]] auto eye(index_t size, SourceLocation caller = SourceLocation::current()) {
  return eye<First, Second>(size, size, 0, caller);
}

/// `count` evenly spaced values, computed in `double`.
template <class First = void, class Second = void>
[[nodiscard]] auto linspace(double start, double stop, index_t count, LinspaceOptions options = {},
                            SourceLocation caller = SourceLocation::current()) {
  if (count < 0)
    detail::Call{"linspace", caller}.fail("the count is ", count, ", but cannot be negative");
  const index_t steps = options.endpoint ? count - 1 : count;
  const double step = steps > 0 ? (stop - start) / static_cast<double>(steps) : 0;
  const auto position = arange(count, caller);
  // The last step would miss `stop` by its rounding.
  const auto values = where(position == detail::greater<index_t>(steps, 1), stop,
                            cast<double>(position) * step + start);
  using T = detail::NamedElement<First, Second, float>;
  if constexpr (std::is_void_v<First>) {
    return detail::operand_in<float, true>(values);
  } else if constexpr (detail::kFloating<T>) {
    return detail::created<First, Second>(cast<T>(values), caller);
  } else {
    return detail::created<First, Second>(cast<T>(floor(values)), caller);
  }
}

/// A tuple with a formula for each vector, which repeats it over the grid that they span.
template <GNOMON_DETAIL_OPEN_TYPES(detail::Omitted)>
[[nodiscard]] auto meshgrid(GNOMON_DETAIL_OPEN_PARAMETERS(detail::Omitted{}),
                            SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"meshgrid", detail::last_among(caller, GNOMON_DETAIL_OPEN_NAMES)};
  const bool ij = detail::last_among(MeshgridOptions{}, GNOMON_DETAIL_OPEN_NAMES).ij;
  const auto spread = [&]<class... E>(const E&... vectors) {
    static_assert(((E::rank == 1) && ...), "gnomon: wrong rank: meshgrid takes vectors");
    constexpr int kRank = sizeof...(E);
    Shape<kRank> shape{vectors.extents[0]...};
    const bool swaps = !ij && kRank > 1;
    if (swaps) std::swap(shape[0], shape[kRank > 1 ? 1 : 0]);
    detail::check_extents(shape, call);
    int next = 0;
    const auto along_next = [&](const auto& vector) {
      auto axes = detail::trailing_axes<kRank>(0);
      axes[swaps && next < 2 ? 1 - next : next] = 0;
      ++next;
      return detail::remapped(vector, shape, axes);
    };
    return std::tuple<decltype(along_next(vectors))...>{along_next(vectors)...};
  };
  return std::apply(spread,
                    detail::formulas_among<MeshgridOptions>(call, GNOMON_DETAIL_OPEN_ARGUMENTS));
}

}  // namespace gnomon
