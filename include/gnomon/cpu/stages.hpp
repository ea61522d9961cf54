#pragma once

#include <gnomon/cpu/panel.hpp>
#include <gnomon/node/equality.hpp>

// Cuts a formula into stages, at compile time. What is left between the cuts is plain arithmetic on
// tensors and tiles, which a kernel computes a block of packs at a time.
//
//   - A gather or a reduction is always a stage.
//   - So is what positions alone give in a narrower type, such as `j <= i`. Their 64 bits would
//     halve the packs of the whole formula.
//   - So is a long run of arithmetic, which bounds a kernel's registers and compile time.
//   - A costly operation is an *optional* stage, as is one of two large operands of one type. The
//     stores of a short formula have its code too, and the planner chooses. Anywhere else it is a
//     stage.
namespace gnomon::detail {

template <int kPacks, class P>
GNOMON_DETAIL_INLINE Array<P, kPacks> spread_over(const P& pack) {
  if constexpr (kPacks == 1) return {{pack}};
  if constexpr (kPacks == 2) return {{pack, pack}};
  if constexpr (kPacks == 4) return {{pack, pack, pack, pack}};
}

/// What stays the same from one block of a loop to the next, so that the compiler can hoist
/// whatever is computed of it. See `signs.hpp` for the last.
enum class Steady { nothing, reductions, signs };

/// Neighbouring packs. A pair is a map's, and may overlap; see `still_inputs.hpp` for what it
/// reads. Any other block asks each tensor once whether it stands still, unless `kSteady` says
/// which do. In a block that is not dense, only lanes [begin, end) may reach a user's function.
template <class PackUnit, int kPacks, bool kDense = true, Steady kSteady = Steady::nothing>
struct PackBlock {
  using Unit = PackUnit;
  static constexpr int packs = kPacks;
  static constexpr bool dense = kDense;

  const RowWalk* walks;
  index_t first;
  index_t second = 0;
  int begin = 0;
  int end = Unit::lanes;
  const Array<typename Unit::template Pack<std::int32_t>, 2>* signs = nullptr;

  GNOMON_DETAIL_INLINE PackBlock after(int inputs) const {
    return {walks + inputs, first, second, begin, end, signs};
  }

  GNOMON_DETAIL_INLINE index_t start_of(int pack) const {
    return kPacks == 2 && pack == 1 ? second : first + index_t{pack} * Unit::lanes;
  }

  template <class T>
  GNOMON_DETAIL_INLINE auto read(int input) const {
    if constexpr (kPacks == 2) {
      using P = decltype(Unit::template load_dense<T>(walks[input], first));
      return Array<P, 2>{{Unit::template load_dense<T>(walks[input], first),
                          Unit::template load_dense<T>(walks[input], second)}};
    } else if constexpr (kSteady == Steady::reductions) {
      // This removes the test for a tensor that stands still.
      if (walks[input].offset < 0) __builtin_unreachable();
      return Unit::template load_packs<T, kPacks>(walks[input].offset, first);
    } else {
      return Unit::template load_packs<T, kPacks>(walks[input].address, first);
    }
  }

  /// The tile of a reduction, or of a stage that is made of reductions alone.
  template <class T>
  GNOMON_DETAIL_INLINE auto read_reduced(int input) const {
    if constexpr (kSteady == Steady::reductions) {
      using P = typename Unit::template Pack<T>;
      return spread_over<kPacks>(P(*pointer_at<const T>(walks[input].offset)));
    } else {
      return read<T>(input);
    }
  }

  GNOMON_DETAIL_INLINE auto read_signs() const {
    if constexpr (kSteady == Steady::signs) {
      return *signs;
    } else {
      return read<std::int8_t>(0);
    }
  }
};

/// `function` of the first pack of each block, then of the second, and so on.
template <int kPacks, class Function, class... Blocks>
GNOMON_DETAIL_INLINE auto on_each_pack(const Function& function, const Blocks&... blocks) {
  using Result = Array<decltype(function(blocks.items[0]...)), kPacks>;
  if constexpr (kPacks == 1) {
    return Result{{function(blocks.items[0]...)}};
  } else if constexpr (kPacks == 2) {
    return Result{{function(blocks.items[0]...), function(blocks.items[1]...)}};
  } else {
    return Result{{function(blocks.items[0]...), function(blocks.items[1]...),
                   function(blocks.items[2]...), function(blocks.items[3]...)}};
  }
}

template <class L>
struct ToLanes {
  template <class P>
  GNOMON_DETAIL_INLINE auto operator()(const P& pack) const {
    return convert<L>(pack);
  }
};

struct MakeTuple {
  template <class... P>
  GNOMON_DETAIL_INLINE auto operator()(const P&... packs) const {
    return tuple_of(packs...);
  }
};

/// The element types of a stage's tiles.
template <class Node>
struct ResultsOf {
  using type = Tuple<typename Node::Value>;
};

template <class Node>
  requires requires { typename Node::Results; }
struct ResultsOf<Node> {
  using type = typename Node::Results;
};

template <class T>
inline constexpr bool kIsNarrowElement = kNarrowInteger<T> || std::is_same_v<T, bool>;

/// The type in which a gather that only moves elements leaves those of its child.
template <class Child>
constexpr auto moved_element() {
  if constexpr (Child::kind == NodeKind::leaf) {
    return typename Child::Element{};
  } else if constexpr (requires {
                         requires kIsNarrowElement<typename decltype(Child::op)::Element>;
                       }) {
    return typename decltype(Child::op)::Element{};
  } else {
    return item<0>(typename ResultsOf<Child>::type{});
  }
}

template <class Child>
using MovedElement = decltype(moved_element<Child>());

template <class Node>
struct ChildrenOf {
  using type = void;
};

template <class Node>
  requires(Node::kind == NodeKind::map)
struct ChildrenOf<Node> {
  using type = decltype(Node::children);
};

/// What stays in a kernel of the formula under `Node`, which is not cut off itself. `kInlines` says
/// that optional stages stay too. This one is for a tensor, a number or a counter.
template <class Node, bool kInlines, class Children = typename ChildrenOf<Node>::type>
struct Uncut {
  /// The walks that it reads, and of the first 64, those for the tile of an optional stage.
  static constexpr int inputs = Node::slots;
  static constexpr std::uint64_t optional_inputs = 0;
  /// Likewise those for the tile of a reshape, and those that `read_reduced` and `read_signs` read.
  static constexpr std::uint64_t reshaped_inputs = 0;
  static constexpr std::uint64_t reduced_inputs = 0;
  static constexpr std::uint64_t sign_inputs = 0;
  /// All the stages under it, and whether any is neither optional nor a reshape.
  static constexpr int stages = 0;
  static constexpr bool needs_tiles = false;
  static constexpr int cost = Node::cost;
  static constexpr int lane_bytes = largest(4, kSizeOf<typename Node::Value>);
  /// A bit for each size of the elements that it and its stages read.
  static constexpr unsigned element_sizes =
      Node::kind == NodeKind::leaf ? sizeof(MovedElement<Node>) : 0;
  static constexpr bool calls_user = false;
  /// It is made of numbers and positions alone.
  static constexpr bool only_counts =
      Node::kind == NodeKind::number || (Node::kind == NodeKind::counter && Node::slots == 1);

  template <class At>
  GNOMON_DETAIL_INLINE static auto load(const Node& node, const At& at) {
    if constexpr (Node::kind == NodeKind::leaf) {
      return at.template read<typename Node::Element>(0);
    } else if constexpr (Node::kind == NodeKind::number) {
      return spread_over<At::packs>(PackOf<typename At::Unit, typename Node::Value>(node.value));
    } else {
      using Own = Cursor<typename At::Unit, true>;
      Array<LoadedBy<Node, Own>, At::packs> packs;
      Array<LaneWalk, Node::slots> walks;
      for_each_slot<Node::slots>([&](int slot)
                                     GNOMON_DETAIL_LAMBDA { walks[slot] = at.walks[slot]; });
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < At::packs; ++k) {
        packs.items[k] = node.load(Own{walks.data(), nullptr, 0, nullptr, at.start_of(k)});
      }
      return packs;
    }
  }

  static void list(const Node& /*node*/, int /*slot*/, Stage* /*stages*/) {}

  /// Whether two nodes compute the same of the same inputs.
  static bool same(const Node& a, const Node& b) { return same_node(a, b); }
};

/// Fills in the entries of a stage and of those inside it. See `stage_list.hpp`.
template <class Node, bool kOptional>
void list_stage(const Node& node, int slot, Stage* stages);

template <class Node, bool kInlines, bool kOptional, class Results = typename ResultsOf<Node>::type>
struct CutOff;

enum class Cut { none, optional, always };

/// `kRepeated` says that it has a sibling of its own type.
template <class Node, bool kRepeated>
constexpr Cut cut_above() {
  if constexpr (Node::kind == NodeKind::map && Node::slots > 0) {
    using Op = decltype(Node::op);
    constexpr int kCost = Uncut<Node, false>::cost;
    constexpr bool kCostly = Op::cost >= kCostlyOperation || requires { Op::divides; };
    constexpr bool kNarrows = sizeof(typename Node::Value) < sizeof(index_t) &&
                              (Op::cost > 0 || decltype(Node::children)::size == 1);
    if (kNarrows && Uncut<Node, false>::only_counts && !Node::calls_user) return Cut::always;
    if (Op::cost == 0) return Cut::none;
    if (kCostly ? Node::is_per_row : kCost >= kLongestRun) return Cut::always;
    return kCostly || (kRepeated && Node::slots >= 4 && kCost >= 6) ? Cut::optional : Cut::none;
  } else {
    return Node::kind <= NodeKind::map ? Cut::none : Cut::always;
  }
}

/// A node as the kernel above it sees it.
template <class Node, bool kInlines, bool kRepeated = false,
          Cut kCut = cut_above<Node, kRepeated>()>
struct Input : CutOff<Node, kInlines, kCut == Cut::optional> {};

template <class Node, bool kInlines, bool kRepeated>
struct Input<Node, kInlines, kRepeated, Cut::none> : Uncut<Node, kInlines> {};

template <int kCount, class... Rest>
constexpr int sum_of_first(Rest... counts) {
  int index = 0;
  int sum = 0;
  ((sum += index++ < kCount ? counts : 0), ...);
  return sum;
}

template <class Node, class... Siblings>
inline constexpr bool kIsRepeated = (0 + ... + int{std::is_same_v<Node, Siblings>}) > 1;

/// Several formulas side by side: the operands of a map, or the results of a statement.
template <class Positions, class... Each>
struct SideBySide;

template <int... Ix, class... Each>
struct SideBySide<std::integer_sequence<int, Ix...>, Each...> {
  static constexpr int inputs = (0 + ... + Each::inputs);
  static constexpr int stages = (0 + ... + Each::stages);
  static constexpr bool needs_tiles = (Each::needs_tiles || ...);
  static constexpr int cost = (0 + ... + Each::cost);
  static constexpr int lane_bytes = largest(4, Each::lane_bytes...);
  static constexpr unsigned element_sizes = (0 | ... | Each::element_sizes);
  static constexpr bool calls_user = (Each::calls_user || ...);
  static constexpr bool only_counts = (Each::only_counts && ...);

  template <int kWhich>
  static constexpr int first_input = sum_of_first<kWhich>(Each::inputs...);
  template <int kWhich>
  static constexpr int first_stage = sum_of_first<kWhich>(Each::stages...);

  static constexpr std::uint64_t optional_inputs =
      (0 | ... | (Each::optional_inputs << lesser(first_input<Ix>, 63)));
  static constexpr std::uint64_t reshaped_inputs =
      (0 | ... | (Each::reshaped_inputs << lesser(first_input<Ix>, 63)));
  static constexpr std::uint64_t reduced_inputs =
      (0 | ... | (Each::reduced_inputs << lesser(first_input<Ix>, 63)));
  static constexpr std::uint64_t sign_inputs =
      (0 | ... | (Each::sign_inputs << lesser(first_input<Ix>, 63)));
};

template <class Node, bool kInlines, int... Ix, class... Child>
struct Uncut<Node, kInlines, IndexedTuple<std::integer_sequence<int, Ix...>, Child...>>
    : SideBySide<std::integer_sequence<int, Ix...>,
                 Input<Child, kInlines, kIsRepeated<Child, Child...>>...> {
  using Op = decltype(Node::op);
  using Operands = typename Uncut::SideBySide;
  static constexpr int cost = Operands::cost + Op::cost;
  static constexpr int lane_bytes = largest(Operands::lane_bytes, kSizeOf<typename Node::Value>);
  static constexpr bool calls_user = Operands::calls_user || kNeedsCursor<Op>;

  template <class At>
  GNOMON_DETAIL_INLINE static auto load(const Node& node, const At& at) {
    if constexpr (requires { Node::scales_kept_terms; }) {
      // Its last inputs are a reduction's factor and terms.
      using T = typename Node::Value;
      if (__builtin_expect(!at.walks[Operands::inputs - 1].is_unused(), 1)) {
        return on_each_pack<At::packs>(typename Node::Scale{},
                                       at.template read<T>(Operands::inputs - 1),
                                       at.template read_reduced<T>(Operands::inputs - 2));
      }
    }
    if constexpr (kNeedsCursor<Op>) {
      return on_each_pack<At::packs>(
          [&](const auto&... packs) GNOMON_DETAIL_LAMBDA { return node.op(at, packs...); },
          Input<Child, kInlines, kIsRepeated<Child, Child...>>::load(
              item<Ix>(node.children), at.after(Operands::template first_input<Ix>))...);
    } else {
      return on_each_pack<At::packs>(
          operation_of(node),
          Input<Child, kInlines, kIsRepeated<Child, Child...>>::load(
              item<Ix>(node.children), at.after(Operands::template first_input<Ix>))...);
    }
  }

  /// An operation may have a faster form for a second operand that is a number.
  GNOMON_DETAIL_INLINE static decltype(auto) operation_of(const Node& node) {
    if constexpr (requires { node.op.with_number(item<1>(node.children).value); }) {
      return node.op.with_number(item<1>(node.children).value);
    } else {
      return static_cast<const Op&>(node.op);
    }
  }

  static void list([[maybe_unused]] const Node& node, [[maybe_unused]] int slot,
                   [[maybe_unused]] Stage* entries) {
    if constexpr (Operands::stages > 0) {
      (Input<Child, false, kIsRepeated<Child, Child...>>::list(
           item<Ix>(node.children), slot + sum_of_first<Ix>(Child::slots...),
           entries + Operands::template first_stage<Ix>),
       ...);
    }
  }

  static bool same(const Node& a, const Node& b) {
    return hold_the_same(a.op, b.op) && (Input<Child, false, kIsRepeated<Child, Child...>>::same(
                                             item<Ix>(a.children), item<Ix>(b.children)) &&
                                         ...);
  }
};

/// The formula inside a stage, and the part of the node that it is.
template <class Node, bool kInlines>
struct Inside : Uncut<Leaf<float>, false> {};

template <class Node, bool kInlines>
  requires(Node::kind == NodeKind::map)
struct Inside<Node, kInlines> : Uncut<Node, kInlines> {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a node outlives its kernel
  GNOMON_DETAIL_INLINE static const Node& of(const Node& node) { return node; }
};

template <class Node, bool kInlines>
  requires(Node::kind == NodeKind::reshape || Node::kind == NodeKind::reduction)
struct Inside<Node, kInlines> : Input<decltype(Node::child), kInlines> {
  GNOMON_DETAIL_INLINE static const auto& of(const Node& node) { return node.child; }
};

/// A stage as the kernel above it sees it: its tiles, and then, if that kernel may also compute it,
/// its inputs. A reshape is usually only a view, and so it always may.
template <class Node, bool kInlines, bool kOptional, int... Ix, class... Result>
struct CutOff<Node, kInlines, kOptional,
              IndexedTuple<std::integer_sequence<int, Ix...>, Result...>> {
  static constexpr bool kIsReshape = Node::kind == NodeKind::reshape;
  static constexpr bool kMayCompute = (kOptional && kInlines) || kIsReshape;
  using Own = Inside<Node, kMayCompute && kInlines>;

  static constexpr int inputs =
      sizeof...(Result) + (kKeepsTerms<Node> ? 1 : 0) + (kMayCompute ? Own::inputs : 0);
  static constexpr std::uint64_t optional_inputs =
      kMayCompute ? std::uint64_t{!kIsReshape} | Own::optional_inputs << 1 : 0;
  static constexpr std::uint64_t reshaped_inputs =
      kMayCompute ? std::uint64_t{kIsReshape} | Own::reshaped_inputs << 1 : 0;
  static constexpr std::uint64_t reduced_inputs =
      (Node::is_per_row ? (1U << sizeof...(Result)) - 1 : 0) |
      (kMayCompute ? Own::reduced_inputs << 1 : 0);
  static constexpr std::uint64_t sign_inputs =
      kMayCompute ? Own::sign_inputs << 1 : std::uint64_t{requires { Node::gives_signs; }};
  static constexpr int stages = 1 + Own::stages;
  static constexpr bool needs_tiles = !kMayCompute || Own::needs_tiles;
  static constexpr int cost = kMayCompute ? Own::cost : 1;
  static constexpr int lane_bytes = largest(kMayCompute ? Own::lane_bytes : 4, kSizeOf<Result>...);
  static constexpr unsigned element_sizes = (Own::element_sizes | ... | sizeof(Result));
  static constexpr bool calls_user = kMayCompute && Own::calls_user;
  static constexpr bool only_counts = false;

  template <class At>
  GNOMON_DETAIL_INLINE static auto load([[maybe_unused]] const Node& node, const At& at) {
    if constexpr (kMayCompute) {
      if (__builtin_expect(at.walks[0].is_unused(), 1))
        return Own::load(Own::of(node), at.after(1));
    }
    if constexpr (requires { Node::gives_signs; }) {
      return at.read_signs();
    } else if constexpr (Node::is_per_row && sizeof...(Result) == 1) {
      return at.template read_reduced<Result...>(0);
    } else if constexpr (Node::is_per_row) {
      return on_each_pack<At::packs>(MakeTuple{}, at.template read_reduced<Result>(Ix)...);
    } else if constexpr (sizeof...(Result) == 1) {
      return at.template read<Result...>(0);
    } else {
      return on_each_pack<At::packs>(MakeTuple{}, at.template read<Result>(Ix)...);
    }
  }

  static void list(const Node& node, int slot, Stage* entries) {
    list_stage<Node, kOptional>(node, slot, entries);
  }

  static bool same([[maybe_unused]] const Node& a, [[maybe_unused]] const Node& b) {
    if constexpr (Node::kind == NodeKind::reshape) {
      return Own::same(a.child, b.child);
    } else {
      return true;
    }
  }
};

}  // namespace gnomon::detail
