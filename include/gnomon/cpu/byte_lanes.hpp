#pragma once

#include <gnomon/cpu/stores.hpp>

// A formula computes bytes in lanes of four. Where nothing in it needs more than the low byte of
// each lane, the stores get a second kernel, whose packs hold four times as many.
namespace gnomon::detail {

/// What byte lanes hold of a node's values. A number is exact if it happens to fit.
enum class InBytes { nothing, low_bits, unsigned_values, signed_values, truths, number };

template <class T>
inline constexpr InBytes kElementInBytes = std::is_same_v<T, bool> ? InBytes::truths
                                           : sizeof(T) > 1         ? InBytes::nothing
                                           : std::is_signed_v<T>   ? InBytes::signed_values
                                                                   : InBytes::unsigned_values;

template <InBytes kHeld>
using ByteLane = std::conditional_t<
    kHeld == InBytes::truths, bool,
    std::conditional_t<kHeld == InBytes::signed_values, std::int8_t, std::uint8_t>>;

/// The kind that holds all of some operands exactly, of which conditions are left out.
template <class... Kinds>
constexpr InBytes common_in_bytes(Kinds... kinds) {
  InBytes common = InBytes::truths;
  for (const InBytes kind : {kinds...}) {
    if (kind == InBytes::truths || kind == common) continue;
    if (kind == InBytes::number && common != InBytes::truths) continue;
    const bool is_first = common == InBytes::truths || common == InBytes::number;
    if (!is_first || kind <= InBytes::low_bits) return InBytes::nothing;
    common = kind;
  }
  return common == InBytes::number ? InBytes::nothing : common;
}

/// An operation says `wraps` if the low bits of its result depend only on those of its operands,
/// `selects` if it only compares and chooses, or names the `Element` that it converts to.
template <class Node, class Children = typename ChildrenOf<Node>::type>
struct ByteFormula {
  static constexpr bool kIsRead =
      Node::kind == NodeKind::leaf || Node::kind == NodeKind::gather || Node::kind == NodeKind::pad;
  using Element = MovedElement<Node>;

  static constexpr InBytes held = [] {
    if constexpr (kIsRead) return kElementInBytes<Element>;
    if constexpr (Node::kind != NodeKind::number) return InBytes::nothing;
    if constexpr (std::is_same_v<typename Node::Value, bool>) return InBytes::truths;
    return std::is_integral_v<typename Node::Value> ? InBytes::number : InBytes::nothing;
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
    if constexpr (held == InBytes::number && !std::is_void_v<L>) {
      return node.value >= kBottom<L> && node.value <= kTop<L>;
    }
    return true;
  }
};

template <class Node, int... Ix, class... Child>
struct ByteFormula<Node, IndexedTuple<std::integer_sequence<int, Ix...>, Child...>> {
  using Op = decltype(Node::op);
  static constexpr bool kSelects = requires { Op::selects; };
  static constexpr bool kConverts = requires { typename Op::Element; };
  static constexpr bool kGivesTruths = std::is_same_v<typename Node::Value, bool>;
  static constexpr InBytes kOperands =
      kSelects || kGivesTruths ? common_in_bytes(ByteFormula<Child>::held...) : InBytes::low_bits;

  static constexpr InBytes held = [] {
    constexpr bool kHasMapStage =
        ((Child::kind == NodeKind::map &&
          cut_above<Child, kIsRepeated<Child, Child...>>() != Cut::none) ||
         ...);
    if (kFloating<typename Node::Value> || kHasMapStage || kOperands == InBytes::nothing ||
        ((ByteFormula<Child>::held == InBytes::nothing) || ...)) {
      return InBytes::nothing;
    }
    if constexpr (kConverts) {
      if (sizeof(typename Op::Element) == 1) return kElementInBytes<typename Op::Element>;
      return ((ByteFormula<Child>::held == InBytes::truths ? InBytes::unsigned_values
                                                           : ByteFormula<Child>::held),
              ...);
    }
    if (kSelects) return kGivesTruths ? InBytes::truths : kOperands;
    return requires { Op::wraps; } ? InBytes::low_bits : InBytes::nothing;
  }();
  static constexpr bool always_fits =
      ((ByteFormula<Child>::always_fits &&
        !(kSelects && ByteFormula<Child>::held == InBytes::number)) &&
       ...);

  template <class Operand>
  using LaneOf =
      ByteLane<ByteFormula<Operand>::held == InBytes::truths ? InBytes::truths : kOperands>;

  template <class L, class At>
  GNOMON_DETAIL_INLINE static auto load(const Node& node, const At& at) {
    using Operation = std::conditional_t<kConverts, ToLanes<ByteLane<held>>, Op>;
    return on_each_pack<At::packs>(
        ToLanes<L>{},
        on_each_pack<At::packs>(
            Operation{}, ByteFormula<Child>::template load<LaneOf<Child>>(
                             item<Ix>(node.children),
                             at.after(sum_of_first<Ix>(Input<Child, false>::inputs...)))...));
  }

  template <class L>
  static bool fits(const Node& node) {
    return (ByteFormula<Child>::template fits<std::conditional_t<kSelects, LaneOf<Child>, void>>(
                item<Ix>(node.children)) &&
            ...);
  }
};

/// If it is no view, its tile must hold bytes.
template <class Node>
  requires(Node::kind == NodeKind::reshape)
struct ByteFormula<Node, void> {
  using Child = decltype(Node::child);
  static constexpr bool kHasMapStage =
      Child::kind == NodeKind::map && cut_above<Child, false>() != Cut::none;
  static constexpr InBytes held = kHasMapStage ? InBytes::nothing : ByteFormula<Child>::held;
  using Element = MovedElement<Child>;
  static constexpr bool kHasByteTile = sizeof(Element) == 1;
  static constexpr bool always_fits = kHasByteTile && ByteFormula<Child>::always_fits;

  template <class L, class At>
  GNOMON_DETAIL_INLINE static auto load(const Node& node, const At& at) {
    if constexpr (kHasByteTile) {
      if (!at.walks[0].is_unused()) {
        return on_each_pack<At::packs>(ToLanes<L>{}, at.template read<Element>(0));
      }
    }
    return ByteFormula<Child>::template load<L>(node.child, at.after(1));
  }

  template <class L>
  static bool fits(const Node& node) {
    return (kHasByteTile || node.is_view()) && ByteFormula<Child>::template fits<L>(node.child);
  }
};

/// A `Map` for the stores of such a formula, with the same walks as the other.
template <bool kAdds, class Child, class T>
struct ByteStores {
  using Node = Program<Store<Child, T>>;
  using Formula = ByteFormula<Child>;
  static constexpr int outputs = 1;
  static constexpr int inputs = StoresOf<false, Store<Child, T>>::inputs + (kAdds ? 1 : 0);
  static constexpr int output_bytes = 1;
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
  requires(sizeof(T) == 1 && ByteFormula<Child>::held != InBytes::nothing &&
           (!std::is_same_v<T, bool> || (!kAdds && ByteFormula<Child>::held == InBytes::truths)))
GNOMON_DETAIL_BUILDS ChosenStores
choose_stores([[maybe_unused]] const Program<Store<Child, T>>& program,
              StoresOf<kAdds, Store<Child, T>>* /*type*/) {
  if constexpr (!ByteFormula<Child>::always_fits) {
    using Wide = StoresOf<kAdds, Store<Child, T>>;
    if (!ByteFormula<Child>::template fits<void>(item<0>(program.stores).child)) {
      return {vectorised<CpuKernel, MapPanel<Wide>, Wide::lane_bytes>(), Wide::lane_bytes};
    }
  }
  return {vectorised<CpuKernel, MapPanel<ByteStores<kAdds, Child, T>>, 1>(), 1};
}

}  // namespace gnomon::detail
