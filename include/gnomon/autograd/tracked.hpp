#pragma once

#include <gnomon/autograd/gradient.hpp>
#include <gnomon/autograd/rules.hpp>

// A formula of variables is a tree of maps. Its leaves are plain formulas and `Tracked` nodes, each
// of which stands for something that gets a gradient: a variable, or the result of a reduction or
// of another operator. Kernels only ever see what is left when those nodes are taken out.
namespace gnomon {
namespace detail {

/// `Child` is the plain formula of the `Source`'s values. The slot is an element's row-major
/// position in the source, so every view of the formula knows where its gradient goes.
///
/// A source is a variable's `Value`, or has:
///
///   record<kMasked>(recorder, is_read)   Adds its entries to the tape, and returns its `Value`.
///   Stored                               The type of that value's elements.
///   heeds_masks                          Whether `kMasked` changes its entry.
///   producer                             The one that `Child` shows whole, or null.
template <class Child, class AnySource>
struct Tracked : NodeOver<typename Child::Value, 1, 0, Child> {
  using Source = AnySource;
  static constexpr bool has_variables = true;

  Child child;
  /// The formula owns it.
  const Source* source;
};

template <class Node>
concept IsTracked = requires { typename Node::Source; };

template <class xpu, class E, class Source>
auto tracked(const E& values, std::shared_ptr<Source> source) {
  using Node = Tracked<NodeOf<E>, Source>;
  auto formula =
      Builder<xpu, E::rank, ValueOf<E>, Node>({{}, values.node, source.get()}, values.extents)
          .add({}, row_major_strides(values.extents))
          .add_child(values, trailing_axes<E::rank>(E::rank))
          .finish();
  formula.owners.add(Owners(std::move(source)));
  return formula;
}

template <int N>
Positions positions_of(const Slot<N>& slot) {
  return {slot.operand.origin, widened(shape_of(slot.stride))};
}

/// A node inside a formula, as a formula that borrows what the whole one owns.
template <class Start, class Node, class E>
auto part_of(const Node& node, const E& whole) {
  if constexpr (Node::slots == 0) {
    return ExprOf<AnyDevice, 0, typename Node::Value, Node>(node);
  } else {
    ExprOf<DeviceOf<E>, E::rank, typename Node::Value, Node> part(node, whole.extents);
    for (int k = 0; k < Node::slots; ++k) part.slots[k].take(whole.slots[Start::slot + k]);
    for (int k = 0; k < Node::hidden_rows; ++k) part.hidden[k] = whole.hidden[Start::hidden + k];
    return part;
  }
}

template <class Start, class Node, class E>
auto plain_part_of(const Node& node, const E& whole) {
  if constexpr (!Node::has_variables) {
    return part_of<Start>(node, whole);
  } else if constexpr (IsTracked<Node>) {
    return part_of<typename Start::template Skip<1>>(node.child, whole);
  } else {
    return [&]<int... Ix>(std::integer_sequence<int, Ix...> /*children*/) {
      return map_of<typename Node::Value>("", node.op,
                                          plain_part_of<typename Node::template PlaceOf<Ix, Start>>(
                                              item<Ix>(node.children), whole)...);
    }(Indices<decltype(node.children)::size>{});
  }
}

template <HasVariables E>
auto detached(const E& formula) {
  const auto lanes = plain_part_of<Place<>>(formula.node, formula);
  ExprOf<DeviceOf<E>, E::rank, ValueOf<E>, NodeOf<decltype(lanes)>> plain(lanes.node,
                                                                          formula.extents);
  plain.slots = lanes.slots;
  plain.hidden = lanes.hidden;
  plain.attach(formula);
  return plain;
}

template <class E>
auto refuse_variables(const E& formula) {
  static_assert(kNever<E>, "gnomon: this operand can have no gradient: pass it through detach");
  return detached(formula);
}

template <class T, class Op, class... E>
auto map_of_variables(const char* name, const Op& op, const E&... inputs) {
  constexpr bool kHasRules = [] {
    if constexpr (kFloating<T>) {
      using Own = Rules<Op, Lane<T>, typename E::Node::Value...>;
      return (Own::without_rule & set_of(E::Node::has_variables...)) == 0;
    }
    return false;
  }();
  static_assert(kHasRules || !kFloating<T>,
                "gnomon: this function has no gradient: give its functor a rule, or use detach");
  if constexpr (kHasRules) {
    return map_of<T, true>(name, op, inputs...);
  } else {
    return map_of<T>(name, op, detached(inputs)...);
  }
}

}  // namespace detail

/// The same values, through which no gradient flows.
template <Expression E>
[[nodiscard]] auto detach(E&& source) {
  return detail::detached(detail::as_expr(std::forward<E>(source)));
}

}  // namespace gnomon
