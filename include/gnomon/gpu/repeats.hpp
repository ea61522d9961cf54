#pragma once

#include <gnomon/node/equality.hpp>
#include <gnomon/node/program.hpp>
#include <gnomon/plan/job.hpp>

// Lets a GPU map compute a costly operation once, though the formula mentions it several times.
// Only nodes of one type can be equal, so a thread keeps the latest value of each such type.
// Whether a node is equal to that one depends on its tensors, so the launch says, with a bit for
// each.
namespace gnomon::detail {

/// The costly operations of a formula that are under no gather, each before its operands.
template <class... Node>
struct Operations {
  static constexpr int count = sizeof...(Node);

  /// The number of the first of a type, and how many have it.
  template <class Wanted>
  static constexpr int first = [] {
    int before = 0;
    (void)(... && (std::is_same_v<Node, Wanted> ? false : ++before > 0));
    return before;
  }();
  template <class Wanted>
  static constexpr int mentions = (0 + ... + int{std::is_same_v<Node, Wanted>});

  static constexpr bool may_repeat = count <= 64 && (false || ... || (mentions<Node> > 1));

  template <class... Later>
  Operations<Node..., Later...> operator+(Operations<Later...> /*later*/) const;
};

template <class Node>
concept HasOperations = Node::kind == NodeKind::map && Node::cost >= kCostlyOperation &&
                        !kNeedsCursor<decltype(Node::op)>;

template <class Node, class Children = void>
struct OperationsOf {
  using All = Operations<>;
};

template <HasOperations Node>
struct OperationsOf<Node, void> : OperationsOf<Node, decltype(Node::children)> {};

template <class Node, int... Ix, class... Child>
struct OperationsOf<Node, IndexedTuple<std::integer_sequence<int, Ix...>, Child...>> {
  static constexpr int own =
      decltype(Node::op)::cost >= kCostlyOperation && !std::is_same_v<typename Node::Value, bool>;
  using All = decltype((std::conditional_t<own == 1, Operations<Node>, Operations<>>{} + ... +
                        typename OperationsOf<Child>::All{}));
  using Children = std::integer_sequence<int, Ix...>;

  /// The operations before those of a child.
  template <int kChild>
  static constexpr int before = (own + ... + (Ix < kChild ? OperationsOf<Child>::All::count : 0));
};

template <class AnyProgram>
struct Repeats;

template <class... Stores>
struct Repeats<Program<Stores...>> {
  using AnyProgram = Program<Stores...>;
  template <class Store>
  using OfStore = typename OperationsOf<decltype(Store::child)>::All;
  using All = decltype((Operations<>{} + ... + OfStore<Stores>{}));

  /// Bit k: operation k has the value of the last of its type that was computed.
  std::uint64_t reused = 0;

  template <class AnyJob>
  Repeats(const AnyProgram& program, const AnyJob& job) {
    if constexpr (All::may_repeat) compare_stores(program, job, Indices<sizeof...(Stores)>{});
  }

  /// As `Program::load`.
  template <class At>
  GNOMON_DETAIL_INLINE auto load(const AnyProgram& program, const At& at, unsigned chosen) const {
    if constexpr (All::may_repeat) {
      return load_stores(program, at, chosen, Indices<sizeof...(Stores)>{});
    } else {
      return program.load(at, chosen);
    }
  }

 private:
  struct Mention {
    const void* node;
    const JobWalk* walks;
  };

  template <int kStore, int... Ix>
  GNOMON_DETAIL_INLINE static constexpr int before(std::integer_sequence<int, Ix...> /*stores*/) {
    return (0 + ... + (Ix < kStore ? OfStore<Stores>::count : 0));
  }

  template <class AnyJob, int... Ix>
  void compare_stores(const AnyProgram& program, const AnyJob& job,
                      std::integer_sequence<int, Ix...> stores) {
    Array<Mention, All::count> latest{};
    ((AnyProgram::has(job.schedule.each_element, Ix)
          ? compare<before<Ix>(decltype(stores){})>(
                item<Ix>(program.stores).child,
                job.walks.data() + AnyProgram::template PlaceOf<Ix>::slot + Stores::outputs, latest)
          : void()),
     ...);
  }

  /// Goes through a formula as `value_of` does. Its first operation has the number `kFirst`.
  template <int kFirst, class Node>
  void compare(const Node& node, const JobWalk* walks, Array<Mention, All::count>& latest) {
    if constexpr (HasOperations<Node>) {
      if constexpr (All::template mentions<Node> > 1) {
        Mention& last = latest[All::template first<Node>];
        if (last.node != nullptr && same_walks(walks, last.walks, Node::slots) &&
            same_erased_node<Node>(&node, last.node)) {
          reused |= std::uint64_t{1} << kFirst;
          return;
        }
        last = {&node, walks};
      }
      compare_operands<kFirst>(node, walks, latest, typename OperationsOf<Node>::Children{});
    }
  }

  template <int kFirst, class Node, int... Ix>
  void compare_operands(const Node& node, const JobWalk* walks, Array<Mention, All::count>& latest,
                        std::integer_sequence<int, Ix...> /*children*/) {
    (compare<kFirst + OperationsOf<Node>::template before<Ix>>(
         item<Ix>(node.children), walks + Node::template PlaceOf<Ix>::slot, latest),
     ...);
  }

  template <class At, int... Ix>
  GNOMON_DETAIL_INLINE typename AnyProgram::template Packs<At> load_stores(
      const AnyProgram& program, const At& at, unsigned chosen,
      std::integer_sequence<int, Ix...> stores) const {
    typename At::Unit::Cell latest[All::count] = {};
    // Braces keep the order.
    return {{AnyProgram::has(chosen, Ix)
                 ? Stores::to_store(value_of<before<Ix>(decltype(stores){})>(
                       item<Ix>(program.stores).child,
                       at.after(AnyProgram::template PlaceOf<Ix>::slot + Stores::outputs), latest))
                 : LoadedBy<Stores, At>{}}...};
  }

  template <int kFirst, class Node, class At>
  GNOMON_DETAIL_INLINE auto value_of(const Node& node, const At& at,
                                     typename At::Unit::Cell* latest) const {
    if constexpr (!HasOperations<Node>) {
      return node.load(at);
    } else if constexpr (All::template mentions<Node> < 2) {
      return computed<kFirst>(node, at, latest, typename OperationsOf<Node>::Children{});
    } else {
      constexpr int kKept = All::template first<Node>;
      if (kKept == kFirst || ((reused >> kFirst) & 1) == 0) {
        latest[kKept] = At::Unit::to_cell(
            computed<kFirst>(node, at, latest, typename OperationsOf<Node>::Children{}));
      }
      return At::Unit::template from_cell<typename Node::Value>(latest[kKept]);
    }
  }

  template <int kFirst, class Node, class At, int... Ix>
  GNOMON_DETAIL_INLINE auto computed(const Node& node, const At& at,
                                     typename At::Unit::Cell* latest,
                                     std::integer_sequence<int, Ix...> /*children*/) const {
    const Tuple<decltype(item<Ix>(node.children).load(at))...> operands{
        {value_of<kFirst + OperationsOf<Node>::template before<Ix>>(
            item<Ix>(node.children), at.after(Node::template PlaceOf<Ix>::slot), latest)}...};
    return node.op(item<Ix>(operands)...);
  }
};

}  // namespace gnomon::detail
