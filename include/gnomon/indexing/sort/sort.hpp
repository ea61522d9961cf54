#pragma once

#include <gnomon/expr/in_memory.hpp>
#include <gnomon/expr/swapped_axes.hpp>
#include <gnomon/indexing/sort/cpu.hpp>
#include <gnomon/indexing/sort/gpu.hpp>
#include <gnomon/indexing/take/take.hpp>

namespace gnomon {

struct SortOptions {
  int axis = -1;
  bool descending = false;
};

namespace detail {

template <class xpu, bool kPositions>
struct Sort {
  index_t elements;
  index_t length;
  bool descending;

  template <class T, class Stored>
  void operator()(const T* input, Stored* result, StreamRef stream, const Call& call) const {
    SortRows<T> job{input, nullptr, nullptr, elements / length, length, descending};
    if constexpr (kPositions) {
      job.positions = result;
    } else {
      job.values = result;
    }
    run_sort(xpu{}, job, stream, call);
  }
};

/// Another axis than the last changes places with it, on the way in and out.
template <bool kPositions, Expression E>
auto sorted(E&& source, SortOptions options, const Call& call) {
  constexpr int kLast = kRankOf<E> - 1;
  static_assert(kLast >= 0, "gnomon: wrong rank: a sort needs an axis");
  const auto given = checked_expr(std::forward<E>(source), call);
  const int axis = checked_axis(options.axis, given.extents, call);
  const index_t length = given.extents[axis];
  if (length > kLongestSort) {
    call.fail("axis ", axis, " of shape ", given.extents, " has 2^31 elements or more");
  }
  auto rows = with_axes_swapped(given, axis, kLast);
  using T = std::conditional_t<kPositions, index_t, ValueOf<E>>;
  using Stored = std::conditional_t<kPositions, index_t, PackedElement<decltype(rows)>>;
  const OnPackedInput<Sort<HomeOf<E>, kPositions>> recipe{
      {given.extents.size(), length, options.descending}};
  return with_axes_swapped(materialised<DeviceOf<E>, T, Stored>(
                               rows, rows.extents, Writes::contiguous_apart_from_input, recipe),
                           axis, kLast);
}

}  // namespace detail

/// Sorts along an axis. Equal elements keep their order, also if `descending`. NaN counts as above
/// everything else, and -0 as equal to +0.
template <Expression E>
[[nodiscard]] auto sort(E&& source, SortOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  return detail::sorted<false>(std::forward<E>(source), options, {"sort", caller});
}

/// The position along the axis from which `sort` takes each element, as `index_t`.
template <Expression E>
[[nodiscard]] auto argsort(E&& source, SortOptions options = {},
                           SourceLocation caller = SourceLocation::current()) {
  return detail::sorted<true>(std::forward<E>(source), options, {"argsort", caller});
}

template <Expression E>
  requires detail::HasVariables<E>
[[nodiscard]] auto sort(E&& source, SortOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"sort", caller}, [=](const auto& input) { return sort(input, options, caller); },
      [=](const auto& dy, auto /*y*/, const Expression auto& input) {
        return take_along_grad(dy, argsort(input, options, caller), input.shape(),
                               {.axis = options.axis}, caller);
      })(std::forward<E>(source));
}

template <Expression E>
  requires detail::HasVariables<E>
[[nodiscard]] auto argsort(E&& source, SortOptions options = {},
                           SourceLocation caller = SourceLocation::current()) {
  return argsort(detail::detached(source), options, caller);
}

/// With the axis in place of the options.
template <Expression E, std::integral Axis>
[[nodiscard]] auto sort(E&& source, Axis axis, SourceLocation caller = SourceLocation::current()) {
  return sort(std::forward<E>(source),
              SortOptions{.axis = detail::axis_as_int(axis, {"sort", caller})}, caller);
}

template <Expression E, std::integral Axis>
[[nodiscard]] auto argsort(E&& source, Axis axis,
                           SourceLocation caller = SourceLocation::current()) {
  return argsort(std::forward<E>(source),
                 SortOptions{.axis = detail::axis_as_int(axis, {"argsort", caller})}, caller);
}

}  // namespace gnomon
