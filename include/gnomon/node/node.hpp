#pragma once

#include <gnomon/node/cursor.hpp>

// A node is the part of a formula that runs in the kernel. It knows nothing of shapes: each address
// or coordinate that it needs is a *slot*, which the planner lays out and a Cursor brings to it. A
// node's own slots come first, then each child's. This one adds to its child the position along
// some axis:
//
//   template <class Child>
//   struct PlusPosition : NodeOver<index_t, /*slots*/ 1, /*cost*/ 2, Child> {
//     Child child;
//
//     template <class At>
//     GNOMON_DETAIL_INLINE auto load(const At& at) const {
//       const LaneWalk position = at.located(0);
//       const auto lanes = convert<index_t>(At::Unit::iota());
//       return child.load(at.after(1)) + lanes * position.step + position.offset;
//     }
//   };
//
// Its function then calls `Builder::add_coordinate` and `add_child`, in the order of the slots.
//
// A node is copied to the device, so it holds only values. Its members are:
//
//   load(at)               Required. Returns one pack of `Value`. It may be called for lanes that
//                          do not exist, and must not read memory for those. A pack may be loaded
//                          twice.
//   visit<Start>(visitor)  Passes the visitor on to the children that are read where the cursor
//                          points. A node that chooses where to read keeps the default, which hides
//                          them; it takes its children through `gatherable`, so that none is a
//                          reduction.
//   fill(panel)            A CPU loop of its own, in place of `load`: see `cpu/gather.hpp`.
//   bind(at, cells)        If `binds`. A gather without a `fill` gets this call at the start of a
//                          dense row on the CPU, to hoist what stays the same into its cells.
//   hoist(slot, panel)     On the GPU, makes the look-up of its second slot once for a task.
//   same_as(other)         Lets equal nodes on equal slots be computed once: see `equality.hpp`.
//   in_double(widening)    If `is_provisional`: see `expr/provisional.hpp`.
//   prepare_lanes(...)     With `prepare_rows`, for `NodeKind::pad`: see `pieces.hpp`.
//
// `NodeOver` declares the constants. A node that is a template also goes in `tune/known_types.hpp`.
namespace gnomon::detail {

/// Where a node's slots, reductions and hidden axes begin in those of the whole assignment.
template <int kSlot = 0, int kReduction = 0, int kHidden = 0>
struct Place {
  static constexpr int slot = kSlot;
  static constexpr int reduction = kReduction;
  static constexpr int hidden = kHidden;

  template <class Node>
  using After =
      Place<kSlot + Node::slots, kReduction + Node::reductions, kHidden + Node::hidden_rows>;
  template <int kSlots>
  using Skip = Place<kSlot + kSlots, kReduction, kHidden>;
};

/// The place of the Ix-th of some sibling nodes.
template <int Ix, class Start, class First, class... Rest>
GNOMON_DETAIL_INLINE constexpr auto place_of() {
  if constexpr (Ix == 0) {
    return Start{};
  } else {
    return place_of<Ix - 1, typename Start::template After<First>, Rest...>();
  }
}

/// Where the nodes around a reduction find its result.
enum class Placement : unsigned char {
  /// The launch that reads it computes it, and keeps it in registers or in L1.
  on_chip,
  /// It is computed where it is read, for each lane.
  nested,
  /// An earlier launch has left it in scratch memory.
  in_memory
};

/// What the planner decides for a reduction. It writes this into the node, where kernels read it.
struct ReductionState {
  Placement placement = Placement::on_chip;
};

/// What the evaluators have to do for a node. A *counter* is a function of its slots' coordinates,
/// and a *gather* chooses where to read. Those after `map` have kernels of their own on the CPU.
enum class NodeKind { number, leaf, counter, map, reshape, gather, pad, reduction, destination };

template <class Reducer>
inline constexpr bool kStateIsResult = requires { Reducer::state_is_result; };

/// Such a reduction is on the CPU alone, and follows a copy of its input that can use its terms.
template <class Node>
inline constexpr bool kKeepsTerms = requires { requires decltype(Node::reducer)::keeps_terms; };

/// Roughly, the instructions that a reducer adds to the joins of its passes.
template <class Reducer>
inline constexpr int kCostOfReducer = 0;

template <class Reducer>
  requires requires { Reducer::cost; }
inline constexpr int kCostOfReducer<Reducer> = Reducer::cost;

template <class Op>
inline constexpr bool kNeedsCursor = requires { Op::needs_cursor; };

/// What the evaluators know of a node at compile time. A node overrides what it adds to.
template <class T, int kOwnSlots, int kOwnCost, class... Children>
struct NodeOver {
  using Value = T;
  /// These counts take in its children.
  static constexpr int slots = (kOwnSlots + ... + Children::slots);
  static constexpr int reductions = (0 + ... + Children::reductions);
  /// The rows of `Expr::hidden`, which has the axes that its reductions have removed.
  static constexpr int hidden_rows = (0 + ... + Children::hidden_rows);
  /// The widest lane, which sets the width of the CPU's packs.
  static constexpr int lane_bytes = largest(4, kSizeOf<T>, Children::lane_bytes...);
  /// The widest element in memory, which sets the width of the GPU's.
  static constexpr int stored_bytes = largest(1, Children::stored_bytes...);
  /// Roughly, instructions per pack. It decides on threads and on unrolling.
  static constexpr int cost = (kOwnCost + ... + Children::cost);
  /// Whether it may record a bad index, for which the cursor must bring a `FaultSlot`.
  static constexpr bool checks_indices = (false || ... || Children::checks_indices);
  /// Whether it calls a user's function, which must see each element once, and may poll for a stop.
  static constexpr bool calls_user = (false || ... || Children::calls_user);
  /// Whether it has an element-wise operation on floating values.
  static constexpr bool rounds = (false || ... || Children::rounds);
  /// Whether its panels are worth cutting into pieces.
  static constexpr bool has_pads = (false || ... || Children::has_pads);
  /// Whether it would go through a tall pack lane by lane: see `gpu/tall_packs.hpp`.
  static constexpr bool splits_tall_packs = (false || ... || Children::splits_tall_packs);
  /// Whether it has a `bind(cursor, cells)`, which the CPU calls at the start of each dense row.
  static constexpr bool binds = false;
  /// Whether it is made of numbers and reductions alone, and so has one value for a whole row.
  static constexpr bool is_per_row = false;
  /// Whether it is `float` only because of a number. See `expr/provisional.hpp`.
  static constexpr bool is_provisional = false;
  /// Whether a gradient flows through it. No kernel runs such a node: see `autograd/tracked.hpp`.
  static constexpr bool has_variables = (false || ... || Children::has_variables);
  static constexpr NodeKind kind = NodeKind::gather;

  /// Calls `visitor(node, place)` for each node of a special kind that is under no gather,
  /// children first.
  template <class Start, class Visitor>
  GNOMON_DETAIL_INLINE void visit(const Visitor& /*visitor*/) const {}
};

template <class T>
struct Leaf : NodeOver<Lane<T>, 1, 1> {
  using Element = T;
  static constexpr NodeKind kind = NodeKind::leaf;
  static constexpr int stored_bytes = kSizeOf<T>;

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    return at.template read<T>(0);
  }

  template <class Start, class Visitor>
  GNOMON_DETAIL_INLINE void visit(const Visitor& visitor) const {
    visitor(*this, Start{});
  }
};

}  // namespace gnomon::detail
