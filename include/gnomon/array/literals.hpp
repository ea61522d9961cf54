#pragma once

#include <initializer_list>
#include <utility>

#include <gnomon/array/arguments.hpp>
#include <gnomon/array/checked_element.hpp>
#include <gnomon/expr/copy.hpp>

namespace gnomon {
namespace detail {

/// The rank of nested ranges, and the element type that holds their numbers.
template <class T>
struct Nesting {
  static_assert(Number<T> || std::is_same_v<T, AnyNumber>,
                "gnomon: tensor takes numbers, in braces or in ranges; to join tensors use stack");
  static constexpr int rank = 0;
  using Element =
      std::conditional_t<kElement<T>, T, std::conditional_t<Number<T>, ElementOf<T>, double>>;
};

template <Range R>
struct Nesting<R> : Nesting<RangeItem<const R>> {
  static constexpr int rank = 1 + Nesting<RangeItem<const R>>::rank;
};

template <class R>
index_t length_of(const R& range) {
  index_t length = 0;
  if constexpr (requires { std::size(range); }) {
    length = static_cast<index_t>(std::size(range));
  } else {
    for (auto item = std::begin(range); item != std::end(range); ++item) ++length;
  }
  return length;
}

/// The extents from `axis` on are those of the first items.
template <int N, class Values>
void measure_nesting([[maybe_unused]] const Values& values, [[maybe_unused]] Shape<N>& shape,
                     [[maybe_unused]] int axis) {
  if constexpr (Range<const Values>) {
    shape[axis] = length_of(values);
    if (shape[axis] > 0) measure_nesting(*std::begin(values), shape, axis + 1);
  }
}

template <class T, int N, class Values>
void write_nesting(const Values& values, T*& next, const Shape<N>& shape, [[maybe_unused]] int axis,
                   const Call& call) {
  if constexpr (Range<const Values>) {
    if (length_of(values) != shape[axis]) {
      call.fail("a list of ", length_of(values), " items does not fit axis ", axis, " of ", shape,
                ", the shape of the first lists");
    }
    for (const auto& item : values) write_nesting(item, next, shape, axis + 1, call);
  } else {
    *next++ = checked_element<T>(values, call);
  }
}

template <class xpu, class Given, class Values>
auto tensor_from(const Values& values, const Call& call) {
  static_assert(kOneOf<xpu, cpu, gpu>,
                "gnomon: name the device first, as in tensor<cpu, double>({1, 2})");
  if constexpr (!kOneOf<xpu, cpu, gpu>) {
    return tensor_from<cpu, Given>(values, call);
  } else if constexpr (Expression<Values> && std::is_void_v<Given>) {
    return moved_to<xpu>(values, call);
  } else if constexpr (Expression<Values>) {
    return moved_to<xpu>(cast<Given>(values), call);
  } else {
    using T = std::conditional_t<std::is_void_v<Given>, typename Nesting<Values>::Element, Given>;
    Shape<Nesting<Values>::rank> shape;
    measure_nesting(values, shape, 0);
    TensorContainer<cpu, Nesting<Values>::rank, T> host(shape, nullptr, call.caller);
    T* next = host.data();
    write_nesting(values, next, shape, 0, call);
    if constexpr (std::is_same_v<xpu, cpu>) {
      return host;
    } else {
      return moved_to<xpu>(host, call);
    }
  }
}

}  // namespace detail

// Defines `name<xpu, T>(values)`: a container with the numbers of nested braces or ranges, or those
// of an expression. T defaults to their own type, and to `double` if they differ. Numbers that
// differ go to an array, since every compiler prefers a `std::initializer_list` where it fits.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations
// clang 14 deduces nothing through an alias of it.
#define GNOMON_DETAIL_LIST(Item) std::initializer_list<Item>
#define GNOMON_DETAIL_FORM(name, parameter, ...)                                          \
  template <class xpu, class T = void, __VA_ARGS__>                                       \
  [[nodiscard]] auto name(parameter, SourceLocation caller = SourceLocation::current()) { \
    return detail::tensor_from<xpu, T>(values, {#name, caller});                          \
  }
#define GNOMON_DETAIL_FUNCTION_OF_VALUES(name)                                                 \
  GNOMON_DETAIL_FORM(name, const Values& values, class Values)                                 \
  GNOMON_DETAIL_FORM(name, GNOMON_DETAIL_LIST(Value) values, detail::Number Value)             \
  GNOMON_DETAIL_FORM(name, GNOMON_DETAIL_LIST(GNOMON_DETAIL_LIST(Value)) values,               \
                     detail::Number Value)                                                     \
  GNOMON_DETAIL_FORM(name,                                                                     \
                     GNOMON_DETAIL_LIST(GNOMON_DETAIL_LIST(GNOMON_DETAIL_LIST(Value))) values, \
                     detail::Number Value)                                                     \
  GNOMON_DETAIL_FORM(                                                                          \
      name,                                                                                    \
      GNOMON_DETAIL_LIST(GNOMON_DETAIL_LIST(GNOMON_DETAIL_LIST(GNOMON_DETAIL_LIST(Value))))    \
          values,                                                                              \
      detail::Number Value)                                                                    \
  GNOMON_DETAIL_FORM(name, const detail::AnyNumber(&values)[A], int A)                         \
  GNOMON_DETAIL_FORM(name, const detail::AnyNumber(&values)[A][B], int A, int B)               \
  GNOMON_DETAIL_FORM(name, const detail::AnyNumber(&values)[A][B][C], int A, int B, int C)     \
  GNOMON_DETAIL_FORM(name, const detail::AnyNumber(&values)[A][B][C][D], int A, int B, int C, int D)
// NOLINTEND(bugprone-macro-parentheses)
GNOMON_DETAIL_FUNCTION_OF_VALUES(tensor)
GNOMON_DETAIL_FUNCTION_OF_VALUES(asarray)
#undef GNOMON_DETAIL_FUNCTION_OF_VALUES
#undef GNOMON_DETAIL_FORM
#undef GNOMON_DETAIL_LIST

}  // namespace gnomon
