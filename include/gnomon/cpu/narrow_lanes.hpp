#pragma once

#include <utility>

#include <gnomon/cpu/stores.hpp>

// A formula computes integers of one or two bytes in lanes of four. Where nothing in it needs more
// than the low `kBytes` of each lane, the stores get a second kernel, whose lanes are that narrow.
namespace gnomon::detail {

/// What narrow lanes hold of a node's values. A number is exact if it happens to fit.
enum class Held { nothing, low_bits, unsigned_values, signed_values, truths, number };

template <int kBytes, class T>
inline constexpr Held kHeldOfElement = kSizeOf<T> != kBytes || kFloating<T> ? Held::nothing
                                       : std::is_same_v<T, bool>            ? Held::truths
                                       : std::is_signed_v<T>                ? Held::signed_values
                                                                            : Held::unsigned_values;

template <int kBytes, Held kHeld>
using NarrowLane =
    std::conditional_t<kHeld == Held::truths, bool,
                       std::conditional_t<kHeld == Held::signed_values, SignedOfSize<kBytes>,
                                          std::make_unsigned_t<SignedOfSize<kBytes>>>>;

/// What they hold after a conversion to T.
template <int kBytes, class T>
constexpr Held held_after_conversion(Held from) {
  if (std::is_same_v<T, bool>) return Held::truths;
  if (kSizeOf<T> <= kBytes) return kHeldOfElement<kBytes, T>;
  if (from == Held::truths || from == Held::unsigned_values) return Held::unsigned_values;
  return from == Held::signed_values && std::is_signed_v<T> ? from : Held::low_bits;
}

/// The kind that holds all of some operands exactly, of which conditions are left out.
template <class... Kinds>
constexpr Held held_in_common(Kinds... kinds) {
  Held common = Held::truths;
  for (const Held kind : {kinds...}) {
    if (kind == Held::truths || kind == common) continue;
    if (kind == Held::number && common != Held::truths) continue;
    const bool is_first = common == Held::truths || common == Held::number;
    if (!is_first || kind <= Held::low_bits) return Held::nothing;
    common = kind;
  }
  return common == Held::number ? Held::nothing : common;
}

/// An operation says `wraps` if the low bits of its result depend only on those of its operands,
/// `selects` if it only compares and chooses, or names the `Element` that it converts to.
template <int kBytes, class Node, class Children = typename ChildrenOf<Node>::type>
struct NarrowFormula {
  static constexpr bool kIsRead =
      Node::kind == NodeKind::leaf || Node::kind == NodeKind::gather || Node::kind == NodeKind::pad;
  using Element = MovedElement<Node>;

  static constexpr Held held = [] {
    if constexpr (kIsRead) return kHeldOfElement<kBytes, Element>;
    if constexpr (Node::kind != NodeKind::number) return Held::nothing;
    if constexpr (std::is_same_v<typename Node::Value, bool>) return Held::truths;
    return std::is_integral_v<typename Node::Value> ? Held::number : Held::nothing;
  }();
  /// Whether it can do without the other kernel.
  static constexpr bool always_fits = true;

  template <class L, class At>
  GNOMON_DETAIL_INLINE static auto load([[maybe_unused]] const Node& node, const At& at) {
    if constexpr (kIsRead) {
      return on_each_pack<At::packs>(ToLanes<L>{}, at.template read<Element>(0));
    } else {
      using P = typename At::Unit::template Pack<L>;
      return spread_over<At::packs>(P(static_cast<L>(node.value)));
    }
  }

  /// Whether its numbers fit, if they have to be exact as `L`.
  template <class L>
  static bool fits([[maybe_unused]] const Node& node) {
    if constexpr (held == Held::number && !std::is_void_v<L>) {
      return std::in_range<L>(node.value);
    }
    return true;
  }
};

template <int kBytes, class Node, int... Ix, class... Child>
struct NarrowFormula<kBytes, Node, IndexedTuple<std::integer_sequence<int, Ix...>, Child...>> {
  using Op = decltype(Node::op);
  static constexpr bool kSelects = requires { Op::selects; };
  static constexpr bool kConverts = requires { typename Op::Element; };
  static constexpr bool kGivesTruths = std::is_same_v<typename Node::Value, bool>;
  static constexpr Held kOperands = kSelects || kGivesTruths
                                        ? held_in_common(NarrowFormula<kBytes, Child>::held...)
                                        : Held::low_bits;

  static constexpr Held held = [] {
    constexpr bool kHasMapStage =
        ((Child::kind == NodeKind::map &&
          cut_above<Child, kIsRepeated<Child, Child...>>() != Cut::none) ||
         ...);
    if (kFloating<typename Node::Value> || kHasMapStage || kOperands == Held::nothing ||
        ((NarrowFormula<kBytes, Child>::held == Held::nothing) || ...)) {
      return Held::nothing;
    }
    if constexpr (kConverts) {
      return held_after_conversion<kBytes, typename Op::Element>(
          NarrowFormula<kBytes, Child>::held...);
    }
    if (kSelects) return kGivesTruths ? Held::truths : kOperands;
    return requires { Op::wraps; } ? Held::low_bits : Held::nothing;
  }();
  static constexpr bool always_fits =
      ((NarrowFormula<kBytes, Child>::always_fits &&
        !(kSelects && NarrowFormula<kBytes, Child>::held == Held::number)) &&
       ...);

  template <class Operand>
  using LaneOf =
      NarrowLane<kBytes,
                 NarrowFormula<kBytes, Operand>::held == Held::truths ? Held::truths : kOperands>;

  template <class L, class At>
  GNOMON_DETAIL_INLINE static auto load(const Node& node, const At& at) {
    const auto apply = [&](const auto& operation) GNOMON_DETAIL_LAMBDA {
      return on_each_pack<At::packs>(
          ToLanes<L>{},
          on_each_pack<At::packs>(
              operation, NarrowFormula<kBytes, Child>::template load<LaneOf<Child>>(
                             item<Ix>(node.children),
                             at.after(sum_of_first<Ix>(Input<Child, false>::inputs...)))...));
    };
    if constexpr (kConverts) {
      return apply(ToLanes<NarrowLane<kBytes, held>>{});
    } else {
      return apply(node.op);
    }
  }

  template <class L>
  static bool fits(const Node& node) {
    return (NarrowFormula<kBytes, Child>::template fits<
                std::conditional_t<kSelects, LaneOf<Child>, void>>(item<Ix>(node.children)) &&
            ...);
  }
};

/// If it is no view, its tile must hold narrow elements.
template <int kBytes, class Node>
  requires(Node::kind == NodeKind::reshape)
struct NarrowFormula<kBytes, Node, void> {
  using Child = decltype(Node::child);
  static constexpr bool kHasMapStage =
      Child::kind == NodeKind::map && cut_above<Child, false>() != Cut::none;
  static constexpr Held held = kHasMapStage ? Held::nothing : NarrowFormula<kBytes, Child>::held;
  using Element = MovedElement<Child>;
  static constexpr bool kHasNarrowTile = kSizeOf<Element> == kBytes;
  static constexpr bool always_fits = kHasNarrowTile && NarrowFormula<kBytes, Child>::always_fits;

  template <class L, class At>
  GNOMON_DETAIL_INLINE static auto load(const Node& node, const At& at) {
    if constexpr (kHasNarrowTile) {
      if (!at.walks[0].is_unused()) {
        return on_each_pack<At::packs>(ToLanes<L>{}, at.template read<Element>(0));
      }
    }
    return NarrowFormula<kBytes, Child>::template load<L>(node.child, at.after(1));
  }

  template <class L>
  static bool fits(const Node& node) {
    return (kHasNarrowTile || node.is_view()) &&
           NarrowFormula<kBytes, Child>::template fits<L>(node.child);
  }
};

/// A `Map` for the stores of such a formula, with the same walks as the other.
template <bool kAdds, class Child, class T>
struct NarrowStores {
  using Node = Program<Store<Child, T>>;
  using Formula = NarrowFormula<kSizeOf<T>, Child>;
  static constexpr int outputs = 1;
  static constexpr int inputs = StoresOf<false, Store<Child, T>>::inputs + (kAdds ? 1 : 0);
  static constexpr int output_bytes = kSizeOf<T>;
  static constexpr bool calls_user = false;
  static constexpr bool may_stream = !kAdds;
  static constexpr std::uint64_t reduced_inputs = 0;
  static constexpr int sign_input = -1;

  GNOMON_DETAIL_INLINE static const Node& copy_of(const void* program) {
    return *static_cast<const Node*>(program);
  }

  template <class At>
  GNOMON_DETAIL_INLINE static auto compute(const Node& program, const At& at, unsigned /*chosen*/) {
    auto values = Formula::template load<T>(item<0>(program.stores).child, at.after(kAdds));
    if constexpr (kAdds) {
      const auto add = [](const auto& a, const auto& b) GNOMON_DETAIL_LAMBDA { return a + b; };
      return on_each_pack<At::packs>(add, at.template read<T>(0), values);
    } else {
      return values;
    }
  }

  template <class Packs, class At>
  GNOMON_DETAIL_INLINE static void write(const Packs& packs, const At& at, unsigned /*chosen*/,
                                         bool streaming) {
    write_block<T>(packs, at, 0, streaming);
  }
};

/// A kernel for a statement's stores, and the bytes of its lanes.
struct ChosenStores {
  CpuKernel kernel;
  int lane_bytes;
};

template <class Map>
GNOMON_DETAIL_BUILDS ChosenStores choose_stores(const typename Map::Node& /*program*/,
                                                Map* /*type*/) {
  return {vectorised<CpuKernel, MapPanel<typename CompiledMap<Map>::type>, Map::lane_bytes>(),
          Map::lane_bytes};
}

template <bool kAdds, class Child, class T>
  requires(sizeof(T) < 4 && !kFloating<T> &&
           NarrowFormula<kSizeOf<T>, Child>::held != Held::nothing &&
           (!std::is_same_v<T, bool> ||
            (!kAdds && NarrowFormula<kSizeOf<T>, Child>::held == Held::truths)))
GNOMON_DETAIL_BUILDS ChosenStores
choose_stores([[maybe_unused]] const Program<Store<Child, T>>& program,
              StoresOf<kAdds, Store<Child, T>>* /*type*/) {
  if constexpr (!NarrowFormula<kSizeOf<T>, Child>::always_fits) {
    using Wide = StoresOf<kAdds, Store<Child, T>>;
    if (!NarrowFormula<kSizeOf<T>, Child>::template fits<void>(item<0>(program.stores).child)) {
      return {vectorised<CpuKernel, MapPanel<Wide>, Wide::lane_bytes>(), Wide::lane_bytes};
    }
  }
  return {vectorised<CpuKernel, MapPanel<NarrowStores<kAdds, Child, T>>, kSizeOf<T>>(), kSizeOf<T>};
}

}  // namespace gnomon::detail
