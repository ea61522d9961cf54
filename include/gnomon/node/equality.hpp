#pragma once

#include <gnomon/node/node.hpp>

// Whether two nodes of one type compute the same from equal slots. That is how the planners find
// the mentions of a subexpression which was named with `auto`.
namespace gnomon::detail {

/// Its address stands for the types. It is not constant, so that no linker merges two of them.
template <class... T>
inline char type_tag = 0;

template <class T>
bool hold_the_same(const T& a, const T& b);

template <int... Ix, class... T>
bool same_items(const IndexedTuple<std::integer_sequence<int, Ix...>, T...>& a,
                const IndexedTuple<std::integer_sequence<int, Ix...>, T...>& b) {
  return (hold_the_same(item<Ix>(a), item<Ix>(b)) && ...);
}

/// A gather without a `same_as` is never shared, and neither is a user's function.
template <class Node>
bool same_node([[maybe_unused]] const Node& a, [[maybe_unused]] const Node& b) {
  if constexpr (Node::calls_user) {
    return false;
  } else if constexpr (requires { a.same_as(b); }) {
    return a.same_as(b);
  } else if constexpr (Node::kind == NodeKind::number) {
    return hold_the_same(a.value, b.value);
  } else if constexpr (Node::kind == NodeKind::map) {
    return hold_the_same(a.op, b.op) && same_items(a.children, b.children);
  } else if constexpr (Node::kind == NodeKind::reduction) {
    return hold_the_same(a.reducer, b.reducer) && same_node(a.child, b.child);
  } else {
    return Node::kind < NodeKind::map;
  }
}

/// For nodes and their members. Numbers are compared by their bits, which tells -0 from 0. Padding
/// may make equal structs look different, which only costs time.
template <class T>
bool hold_the_same([[maybe_unused]] const T& a, [[maybe_unused]] const T& b) {
  if constexpr (requires { T::hidden_rows; }) {
    return same_node(a, b);
  } else if constexpr (std::is_empty_v<T>) {
    return true;
  } else if constexpr (std::is_class_v<T> && requires { a == b; }) {
    return a == b;
  } else {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
    return __builtin_memcmp(&a, &b, sizeof a) == 0;
  }
}

template <class Node, class... Member>
bool same_members(const Node& a, const Node& b, Member... member) {
  return (hold_the_same(a.*member, b.*member) && ...);
}

template <class Node>
bool same_erased_node(const void* first, const void* second) {
  return same_node(*static_cast<const Node*>(first), *static_cast<const Node*>(second));
}

}  // namespace gnomon::detail
