#pragma once

#include <gnomon/autograd/recorder.hpp>
#include <gnomon/autograd/terms.hpp>

// Turns a formula of variables into terms. Each operator in it is computed first, as an entry of
// its own, and so is each reduction, unless all are broadcast back over the rows that they reduce,
// as in a norm. Such a formula is kept *whole*: its forward pass is the plain one, and its backward
// pass is one kernel that computes the reductions again.
namespace gnomon::detail {

/// More would make that kernel too long. It has some five reductions for each of the formula's.
inline constexpr int kMostKeptReductions = 3;

/// A reduction that may be broadcast back over a formula of rank N.
template <class Node, int N>
concept MaySweepBack = requires { requires decltype(Node::Source::input)::rank == N; } &&
                       requires { Node::Source::reducer; };

template <class Source>
using InputNode = typename decltype(Source::input)::Node;

/// What a node of a formula of rank N has of such reductions, at any depth.
template <class Node, int N, class Children = typename ChildrenOf<Node>::type>
struct KeptReductions {
  static constexpr int count = 0;
  /// It is made of those and of numbers alone.
  static constexpr bool is_per_row = Node::slots == 0;

  template <int kSlot, class E>
  static bool sweep_back(const Node& /*node*/, const E& /*whole*/,
                         const Array<bool, N>*& /*axes*/) {
    return true;
  }
};

template <class Node, int N>
  requires MaySweepBack<Node, N>
struct KeptReductions<Node, N, void> {
  using Input = KeptReductions<InputNode<typename Node::Source>, N>;
  static constexpr int count = 1 + Input::count;
  static constexpr bool is_per_row = true;

  /// Whether each is broadcast back along just the `axes`, which the first one sets.
  template <int kSlot, class E>
  static bool sweep_back(const Node& node, const E& whole, const Array<bool, N>*& axes) {
    const auto& source = *node.source;
    if (axes == nullptr) axes = &source.rows.over.reduced;
    const Positions in_place{0, Region::of(source.rows.over.shape).packed_strides()};
    bool fits =
        source.input.extents == whole.extents && positions_of(whole.slots[kSlot]) == in_place;
    for (int axis = 0; axis < N; ++axis) fits &= (*axes)[axis] == source.rows.over.reduced[axis];
    return fits && Input::template sweep_back<0>(source.input.node, source.input, axes);
  }
};

template <class Node, int N, int... Ix, class... Child>
  requires Node::has_variables
struct KeptReductions<Node, N, IndexedTuple<std::integer_sequence<int, Ix...>, Child...>> {
  static constexpr int count = (0 + ... + KeptReductions<Child, N>::count);
  static constexpr bool is_per_row = (KeptReductions<Child, N>::is_per_row && ...);

  template <int kSlot, class E>
  static bool sweep_back(const Node& node, const E& whole, const Array<bool, N>*& axes) {
    return (KeptReductions<Child, N>::template sweep_back<kSlot + Node::template PlaceOf<Ix>::slot>(
                item<Ix>(node.children), whole, axes) &&
            ...);
  }
};

template <class Reducer, int N>
inline constexpr bool kReadsInput = !requires(const Reducer& reducer, const AlongRows<N>& rows) {
  gradient_of(reducer, 0, Unread{}, Unread{}, rows);
};

/// The tensor that a `Tracked` node shows, whose slots are at `slots`.
template <class xpu, class Node, int N>
auto leaf_of(const Node& node, const Slot<N>* slots, const Shape<N>& shape, const Value& value) {
  if constexpr (std::is_same_v<typename Node::Source, Value>) {
    using T = typename decltype(node.child)::Element;
    ExprOf<xpu, N, T, Leaf<T>> leaf({}, shape);
    leaf.slots[0] = slots[1];
    return leaf;
  } else {
    using T = typename Node::Source::Stored;
    const Storage& storage = *value.storage;
    ExprOf<xpu, N, T, Leaf<T>> leaf({}, shape);
    leaf.slots[0].take({Role::direct, kSizeOf<T>,
                        storage.address() + slots[0].operand.origin * kSizeOf<T>, storage.address(),
                        storage.address() + storage.bytes, storage.stream.ref});
    for (int axis = 0; axis < N; ++axis)
      leaf.slots[0].stride[axis] = slots[0].stride[axis] * kSizeOf<T>;
    return leaf;
  }
}

/// `kWhole` keeps the reductions. `computes` says that the forward pass will run.
template <class xpu, bool kWhole, int N>
struct TermBuilder {
  Recorder<xpu>& recorder;
  bool computes;
  AlongRows<N> rows{};

  /// `kIsRead` says that the backward pass reads the node's value, `kMasked` that a `where` is
  /// above it, and `kInRow` that a `RowTerm` is.
  template <bool kIsRead, bool kMasked, class Start = Place<>, bool kInRow = false, class Node,
            class E>
  auto term_of(const Node& node, const E& whole) const {
    if constexpr (!Node::has_variables) {
      return constant_term<kIsRead>(part_of<Start>(node, whole));
    } else if constexpr (kWhole && !kInRow && KeptReductions<Node, N>::is_per_row) {
      auto inner = term_of<kIsRead, kMasked, Start, true>(node, whole);
      return RowTerm<decltype(inner), N, kMasked>{{{}, std::move(inner), rows}};
    } else if constexpr (kWhole && MaySweepBack<Node, N>) {
      const auto& source = *node.source;
      using Reducer = decltype(source.reducer);
      auto inner =
          term_of<(kIsRead || kReadsInput<Reducer, N>), kMasked>(source.input.node, source.input);
      return ReductionTerm<Reducer, decltype(inner), N, kMasked>{{{}, std::move(inner), rows},
                                                                 source.reducer};
    } else if constexpr (IsTracked<Node>) {
      Value value = recorder.template value_of<kMasked>(*node.source, computes || kIsRead);
      const Slot<N>* const slots = whole.slots.data() + Start::slot;
      auto leaf = leaf_of<xpu>(node, slots, whole.extents, value);
      return MentionTerm<decltype(leaf), kIsRead>{
          {}, std::move(leaf), std::move(value), positions_of(*slots)};
    } else {
      return map_term<kIsRead, (kMasked || MasksGradient<decltype(node.op)>), Start, kInRow>(
          node, node.children, whole);
    }
  }

  template <bool kIsRead, class E>
  static auto constant_term(E part) {
    if constexpr (kIsRead && E::Node::slots > 0 && !is_elementwise<typename E::Node>()) {
      using T = typename E::Node::Value;
      using Stored = ExprOf<xpu, N, T, Leaf<T>>;
      Stored pending({}, part.extents);
      pending.slots[0] = part.slots[0];
      return ComputedTerm<E, Stored>{{{}, std::move(pending)}, std::move(part)};
    } else {
      return ConstantTerm<E, kIsRead>{{}, std::move(part)};
    }
  }

  template <bool kIsRead, bool kMasked, class Start, bool kInRow, class Node, int... Ix,
            class... Child, class E>
  auto map_term(const Node& node,
                const IndexedTuple<std::integer_sequence<int, Ix...>, Child...>& children,
                const E& whole) const {
    using T = typename Node::Value;
    using Own = Rules<decltype(node.op), T, typename Child::Value...>;
    constexpr unsigned kWanted = set_of(Child::has_variables...);
    constexpr bool kComputes = kIsRead || (Own::reading_result & kWanted) != 0;
    // Braces keep the order, which is that of the entries.
    return joined<T>(
        node.op, std::tuple{term_of<(kComputes || (Own::template reading<Ix> & kWanted) != 0),
                                    kMasked, typename Node::template PlaceOf<Ix, Start>, kInRow>(
                     item<Ix>(children), whole)...});
  }

  template <class T, class Op, class... Operand>
  static MapTerm<T, Op, Operand...> joined(const Op& op, std::tuple<Operand...>&& operands) {
    return {{}, op, std::move(operands)};
  }
};

/// Calls `body(term)` with the terms of a formula.
template <bool kIsRead, bool kMasked, class xpu, class E, class Body>
auto with_terms(Recorder<xpu>& recorder, const E& formula, bool computes, const Body& body) {
  constexpr int N = E::rank;
  using Kept = KeptReductions<typename E::Node, N>;
  if constexpr (N > 0 && Kept::count > 0 && Kept::count <= kMostKeptReductions) {
    const Array<bool, N>* axes = nullptr;
    if (Kept::template sweep_back<0>(formula.node, formula, axes)) {
      const TermBuilder<xpu, true, N> builder{recorder, computes,
                                              AlongRows<N>::of(formula.extents, *axes)};
      return body(builder.template term_of<kIsRead, kMasked>(formula.node, formula));
    }
  }
  const TermBuilder<xpu, false, N> builder{recorder, computes};
  return body(builder.template term_of<kIsRead, kMasked>(formula.node, formula));
}

}  // namespace gnomon::detail
