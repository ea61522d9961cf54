#pragma once

#include <gnomon/expr/index.hpp>

namespace gnomon {

struct TakeOptions {
  int axis = 0;
  IndexMode mode = IndexMode::raise;
};

namespace detail {

template <class Index, class Child>
struct Take : NodeOver<typename Child::Value, 0, 4, Index, Child> {
  Index index;
  Child child;
  StridesOf<Child> strides;

  template <class At>
  GNOMON_XINLINE auto load(const At& at) const {
    using T = typename Child::Value;
    return by_runs<T>(at, [&](int begin, int& end) GNOMON_DETAIL_LAMBDA -> PackOf<At, T> {
      Probe<Child, At> probe(at.after(Index::slots));
      if (!index.same_in_all_lanes(at)) {
        end = begin + 1;
        probe = probe.fixed_at(begin);
      }
      const index_t position = index.get(at, begin);
      if (position == kBadIndex) return T{};
      return probe.moved(strides, position).load(child, begin, end);
    });
  }
};

}  // namespace detail

/// Replaces an axis by the shape of `indices`, which pick positions along it.
template <Expression E, Expression Indices>
[[nodiscard]] auto take(E&& source, Indices&& indices, TakeOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<E> > 0, "gnomon: wrong rank: take needs an axis to pick from");
  const detail::Call call{"take", caller};
  const auto x = detail::gatherable(std::forward<E>(source), call);
  const int axis = detail::checked_axis(options.axis, x.extents, call);
  const auto picks = detail::checked_indices(std::forward<Indices>(indices),
                                             {x.extents[axis], options.mode}, "index", call);

  constexpr int kPickRank = detail::kRankOf<Indices>;
  constexpr int kRank = detail::kRankOf<E> - 1 + kPickRank;
  Shape<kRank> shape;
  detail::AxisMap<kRank> x_axes{};
  detail::AxisMap<kRank> pick_axes{};
  for (int i = 0; i < kRank; ++i) {
    const bool picked = i >= axis && i < axis + kPickRank;
    pick_axes[i] = picked ? i - axis : -1;
    x_axes[i] = picked ? -1 : (i < axis ? i : i - kPickRank + 1);
    shape[i] = picked ? picks.extents[pick_axes[i]] : x.extents[x_axes[i]];
  }
  detail::check_extents(shape, call);

  using Node = detail::Take<detail::NodeOf<decltype(picks)>, detail::NodeOf<decltype(x)>>;
  const Node node{{}, picks.node, x.node, detail::strides_along(x, axis)};
  return detail::Builder<detail::CommonDevice<E, Indices>, kRank, detail::ValueOf<E>, Node>(node,
                                                                                            shape)
      .add_child(picks, pick_axes)
      .add_child(x, x_axes, detail::Role::indirect)
      .finish();
}

}  // namespace gnomon
