#pragma once

#include <array>
#include <vector>

#include <gnomon/array/axes.hpp>

// The parts of a tensor are views, and those of a formula are formulas.
namespace gnomon {
namespace detail {

/// `view[begin:end]` along an axis that counts from the front.
template <class View>
auto part_along(const View& view, int axis, index_t begin, index_t end) {
  auto change = rearrangement(view.shape(), trailing_axes<View::rank>(View::rank));
  const Selection selection = Slice{begin, end}.select(change.shape[axis], 1);
  change.first[axis] = selection.first;
  change.shape[axis] = selection.count;
  return view_through(view, change);
}

template <int N>
index_t length_of_equal_parts(const Shape<N>& shape, int axis, index_t parts, const Call& call) {
  if (parts <= 0 || shape[axis] % parts != 0)
    call.fail("axis ", axis, " of ", shape, " cannot be split into ", parts, " equal parts");
  return shape[axis] / parts;
}

template <class View, int... Ix>
auto parts_between(const View& view, int axis, const index_t* cuts,
                   std::integer_sequence<int, Ix...> /*parts*/) {
  return std::array<View, sizeof...(Ix)>{part_along(view, axis, cuts[Ix], cuts[Ix + 1])...};
}

}  // namespace detail

/// A `std::vector` of equal parts.
template <Expression E, std::integral Count>
[[nodiscard]] auto split(E&& x, Count parts, int axis = 0,
                         SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"split", caller};
  auto view = detail::viewable(std::forward<E>(x), call);
  axis = detail::checked_axis(axis, view.shape(), call);
  const auto count = static_cast<index_t>(parts);
  const index_t length = detail::length_of_equal_parts(view.shape(), axis, count, call);
  std::vector<decltype(view)> all;
  all.reserve(static_cast<std::size_t>(count));
  for (index_t part = 0; part < count; ++part)
    all.push_back(detail::part_along(view, axis, part * length, (part + 1) * length));
  return all;
}

/// A `std::array` of them, as in `auto [q, k, v] = split<3>(x, -1)`.
template <int kParts, Expression E>
[[nodiscard]] auto split(E&& x, int axis = 0, SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"split", caller};
  const auto view = detail::viewable(std::forward<E>(x), call);
  axis = detail::checked_axis(axis, view.shape(), call);
  const index_t length = detail::length_of_equal_parts(view.shape(), axis, kParts, call);
  index_t cuts[kParts + 1];
  for (int part = 0; part <= kParts; ++part) cuts[part] = part * length;
  return detail::parts_between(view, axis, cuts, detail::Indices<kParts>{});
}

/// A `std::array` of the parts before, between and after some positions.
template <Expression E, int K>
[[nodiscard]] auto split(E&& x, const detail::ListedExtent (&positions)[K], int axis = 0,
                         SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"split", caller};
  const auto view = detail::viewable(std::forward<E>(x), call);
  axis = detail::checked_axis(axis, view.shape(), call);
  index_t cuts[K + 2] = {};
  for (int k = 0; k < K; ++k) cuts[k + 1] = positions[k].value;
  cuts[K + 1] = view.shape()[axis];
  return detail::parts_between(view, axis, cuts, detail::Indices<K + 1>{});
}

/// A `std::vector` with a part for each position along an axis, which the parts lack.
template <Expression E>
[[nodiscard]] auto unstack(E&& x, int axis = 0, SourceLocation caller = SourceLocation::current()) {
  constexpr int N = detail::kRankOf<E>;
  static_assert(N > 0, "gnomon: wrong rank: unstack needs an axis");
  const detail::Call call{"unstack", caller};
  const auto view = detail::viewable(std::forward<E>(x), call);
  const auto dropped = detail::checked_axes({axis}, view.shape(), call);
  auto change = detail::rearrangement(view.shape(), detail::axes_without<N - 1, N>(dropped));
  std::vector<decltype(detail::view_through(view, change))> all;
  for (index_t& position = change.first[axis]; position < view.shape()[axis]; ++position) {
    all.push_back(detail::view_through(view, change));
  }
  return all;
}

}  // namespace gnomon
