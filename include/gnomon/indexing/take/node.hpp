#pragma once

#include <gnomon/indexing/index_map.hpp>
#include <gnomon/indexing/take/cpu.hpp>

namespace gnomon::detail {

template <class Index, class Child>
struct Take : NodeOver<typename Child::Value, 0, 4, Index, Child> {
  using T = typename Child::Value;
  using Results = Tuple<MovedElement<Child>>;
  static constexpr bool is_provisional = Child::is_provisional;
  /// Each lane has a copy of the child's code, which must be short and have no effects.
  static constexpr bool splits_tall_packs = Index::splits_tall_packs || Child::splits_tall_packs ||
                                            Child::cost > kCostlyOperation || Child::checks_indices;

  Index index;
  Child child;
  StridesOf<Child> strides;
  /// Where an index is bad or ignored.
  T otherwise;
  double exact_otherwise;

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    if constexpr (At::is_tall) {
      if (!index.same_in_all_lanes(at)) return load_each_lane(at);
    }
    return by_runs<T>(at, [&](int begin, int& end) GNOMON_DETAIL_LAMBDA -> PackOf<At, T> {
      Probe<Child, At> probe(at.after(Index::slots));
      if (!At::is_tall && !index.same_in_all_lanes(at)) {
        end = begin + 1;
        probe = probe.fixed_at(begin);
      }
      const index_t position = index.get(at, begin);
      if (position < 0) return otherwise;
      return probe.moved(strides, position).load(child, begin, end);
    });
  }

  template <class At>
  GNOMON_DETAIL_INLINE PackOf<At, T> load_each_lane(const At& at) const {
    const Probe<Child, At> probe(at.after(Index::slots));
    const auto pick = [&](int lane, index_t position) GNOMON_DETAIL_LAMBDA {
      const auto source = probe.fixed_at(clamped(lane, at.begin, at.end - 1));
      return position < 0 ? otherwise : source.moved(strides, position).value(child);
    };
    return index.template for_each_lane<T>(at, true, pick);
  }

  bool same_as(const Take& other) const {
    return same_members(*this, other, &Take::index, &Take::child, &Take::strides, &Take::otherwise);
  }

  static constexpr bool always_fills = true;
  void fill(const CpuPanel& panel) const { TakePanel<Take>(*this, panel).run(); }

  /// The same picks from a copy of the child's elements, `stride` bytes apart.
  auto from_tile(index_t stride) const {
    return Take<Index, Leaf<MovedElement<Child>>>{{},         index,     {},
                                                  {{stride}}, otherwise, exact_otherwise};
  }

  template <class AnyWidening>
  auto in_double(const AnyWidening& widening) const {
    auto wide = widening.template child<Place<>::After<Index>>(child);
    return Take<Index, decltype(wide)>{{},
                                       index,
                                       wide,
                                       widening.rescaled(strides, Index::slots),
                                       exact_otherwise,
                                       exact_otherwise};
  }
};

/// What `index_map` picks from `x`, which must be gatherable.
template <class E, class Checked>
auto gathered(const E& x, const IndexMap<Checked>& index_map, ElementValue otherwise = 0) {
  constexpr int kRank = Checked::rank;
  using Node = Take<NodeOf<Checked>, NodeOf<E>>;
  const Node node{{},
                  index_map.indices.node,
                  x.node,
                  strides_along(x, index_map.axis),
                  constant_as<ValueOf<E>>(otherwise),
                  static_cast<double>(otherwise)};
  using Device = CommonDevice<E, Checked>;
  auto picks = Builder<Device, kRank, ValueOf<E>, Node>(node, index_map.shape)
                   .add_child(index_map.indices, trailing_axes<kRank>(kRank))
                   .add_child(x, index_map.source_axes, Role::indirect)
                   .finish();
  // The CPU's loop checks whole packs of indices, so its lanes need not share one.
  if constexpr (std::is_same_v<Device, gpu>) picks.slots[0].operand.role = Role::lookup;
  return picks;
}

}  // namespace gnomon::detail
