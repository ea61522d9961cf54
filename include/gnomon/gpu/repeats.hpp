#pragma once

#include <gnomon/node/equality.hpp>
#include <gnomon/node/program.hpp>
#include <gnomon/plan/job.hpp>

// Lets a GPU map compute a costly operation once, though the formula mentions it several times.
// Only nodes of one type can be equal, so a thread keeps the latest value of each such type.
// Whether a node is equal to that one depends on its tensors, so the launch says. With `kLoads`,
// a sum or comparison that loads twice counts as costly, and a thread also keeps the last two
// tensors that it has met.
namespace gnomon::detail {

namespace op {
struct Add;
struct Subtract;
}  // namespace op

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

template <class Node, bool kLoads>
concept HasOperations = Node::kind == NodeKind::map && (kLoads || Node::cost >= kCostlyOperation) &&
                        !kNeedsCursor<decltype(Node::op)>;

template <class Node, bool kLoads>
concept IsSharedLeaf = kLoads && Node::kind == NodeKind::leaf;

template <class Node, bool kLoads, class Children = void>
struct OperationsOf {
  using All = std::conditional_t<IsSharedLeaf<Node, kLoads>, Operations<Node>, Operations<>>;
};

template <class Node, bool kLoads>
  requires HasOperations<Node, kLoads>
struct OperationsOf<Node, kLoads, void> : OperationsOf<Node, kLoads, decltype(Node::children)> {};

template <class Node, bool kLoads, int... Ix, class... Child>
struct OperationsOf<Node, kLoads, IndexedTuple<std::integer_sequence<int, Ix...>, Child...>> {
  /// A product that is kept could not be fused into a sum, as it is in the scalar kernel, and so
  /// the bits would depend on alignment.
  static constexpr bool is_never_fused = kOneOf<decltype(Node::op), op::Add, op::Subtract> ||
                                         std::is_same_v<typename Node::Value, bool>;
  static constexpr int own =
      decltype(Node::op)::cost >= kCostlyOperation || (kLoads && Node::slots > 1 && is_never_fused);
  using All = decltype((std::conditional_t<own == 1, Operations<Node>, Operations<>>{} + ... +
                        typename OperationsOf<Child, kLoads>::All{}));
  using Children = std::integer_sequence<int, Ix...>;

  /// The operations before those of a child.
  template <int kChild>
  static constexpr int before =
      (own + ... + (Ix < kChild ? OperationsOf<Child, kLoads>::All::count : 0));
};

template <class AnyProgram, bool kLoads>
struct Repeats;

template <class... Stores, bool kLoads>
struct Repeats<Program<Stores...>, kLoads> {
  using AnyProgram = Program<Stores...>;
  template <class Store>
  using OfStore = typename OperationsOf<decltype(Store::child), kLoads>::All;
  using All = decltype((Operations<>{} + ... + OfStore<Stores>{}));

  /// For each operation: 0 to compute it, or 1 if it has the value of the last of its type. For a
  /// tensor: how many tensors ago its value was met.
  Array<std::uint8_t, All::may_repeat ? All::count : 0> ages{};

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
    /// For a tensor, the tag of its type.
    const void* node;
    const JobWalk* walks;
  };

  /// What a thread keeps, or on the host where that came from.
  template <class Value>
  struct Kept {
    Value of_type[All::count];
    Value last_tensors[2];

    GNOMON_DETAIL_INLINE void meet(const Value& tensor) {
      last_tensors[1] = last_tensors[0];
      last_tensors[0] = tensor;
    }
  };

  template <int kStore, int... Ix>
  GNOMON_DETAIL_INLINE static constexpr int before(std::integer_sequence<int, Ix...> /*stores*/) {
    return (0 + ... + (Ix < kStore ? OfStore<Stores>::count : 0));
  }

  template <class AnyJob, int... Ix>
  void compare_stores(const AnyProgram& program, const AnyJob& job,
                      std::integer_sequence<int, Ix...> stores) {
    Kept<Mention> latest{};
    ((AnyProgram::has(job.schedule.each_element, Ix)
          ? compare<before<Ix>(decltype(stores){})>(
                item<Ix>(program.stores).child,
                job.walks.data() + AnyProgram::template PlaceOf<Ix>::slot + Stores::outputs, latest)
          : void()),
     ...);
  }

  /// Goes through a formula as `value_of` does. Its first operation has the number `kFirst`.
  template <int kFirst, class Node>
  void compare(const Node& node, const JobWalk* walks, Kept<Mention>& latest) {
    if constexpr (IsSharedLeaf<Node, kLoads>) {
      const auto is_same = [&](const Mention& tensor) {
        return tensor.node == &type_tag<Node> && same_walks(walks, tensor.walks, 1);
      };
      ages[kFirst] =
          is_same(latest.last_tensors[0]) ? 1 : (is_same(latest.last_tensors[1]) ? 2 : 0);
      latest.meet({&type_tag<Node>, walks});
    } else if constexpr (HasOperations<Node, kLoads>) {
      if constexpr (All::template mentions<Node> > 1) {
        Mention& last = latest.of_type[All::template first<Node>];
        if (last.node != nullptr && same_walks(walks, last.walks, Node::slots) &&
            same_erased_node<Node>(&node, last.node)) {
          ages[kFirst] = 1;
          return;
        }
        last = {&node, walks};
      }
      compare_operands<kFirst>(node, walks, latest,
                               typename OperationsOf<Node, kLoads>::Children{});
    }
  }

  template <int kFirst, class Node, int... Ix>
  void compare_operands(const Node& node, const JobWalk* walks, Kept<Mention>& latest,
                        std::integer_sequence<int, Ix...> /*children*/) {
    (compare<kFirst + OperationsOf<Node, kLoads>::template before<Ix>>(
         item<Ix>(node.children), walks + Node::template PlaceOf<Ix>::slot, latest),
     ...);
  }

  template <class At, int... Ix>
  GNOMON_DETAIL_INLINE typename AnyProgram::template Packs<At> load_stores(
      const AnyProgram& program, const At& at, unsigned chosen,
      std::integer_sequence<int, Ix...> stores) const {
    Kept<typename At::Unit::Cell> latest{};
    // Braces keep the order.
    return {{AnyProgram::has(chosen, Ix)
                 ? Stores::to_store(value_of<before<Ix>(decltype(stores){})>(
                       item<Ix>(program.stores).child,
                       at.after(AnyProgram::template PlaceOf<Ix>::slot + Stores::outputs), latest))
                 : LoadedBy<Stores, At>{}}...};
  }

  template <int kFirst, class Node, class At>
  GNOMON_DETAIL_INLINE auto value_of(const Node& node, const At& at,
                                     Kept<typename At::Unit::Cell>& latest) const {
    if constexpr (IsSharedLeaf<Node, kLoads>) {
      const auto kept = [&](int age) GNOMON_DETAIL_LAMBDA {
        return At::Unit::template from_cell<typename Node::Value>(latest.last_tensors[age - 1]);
      };
      const auto value = All::template first<Node> == kFirst || ages[kFirst] == 0
                             ? node.load(at)
                             : (ages[kFirst] == 1 ? kept(1) : kept(2));
      latest.meet(At::Unit::to_cell(value));
      return value;
    } else if constexpr (!HasOperations<Node, kLoads>) {
      return node.load(at);
    } else if constexpr (All::template mentions<Node> < 2) {
      return computed<kFirst>(node, at, latest, typename OperationsOf<Node, kLoads>::Children{});
    } else {
      constexpr int kKept = All::template first<Node>;
      if (kKept == kFirst || ages[kFirst] == 0) {
        latest.of_type[kKept] = At::Unit::to_cell(
            computed<kFirst>(node, at, latest, typename OperationsOf<Node, kLoads>::Children{}));
      }
      return At::Unit::template from_cell<typename Node::Value>(latest.of_type[kKept]);
    }
  }

  template <int kFirst, class Node, class At, int... Ix>
  GNOMON_DETAIL_INLINE auto computed(const Node& node, const At& at,
                                     Kept<typename At::Unit::Cell>& latest,
                                     std::integer_sequence<int, Ix...> /*children*/) const {
    const Tuple<decltype(item<Ix>(node.children).load(at))...> operands{
        {value_of<kFirst + OperationsOf<Node, kLoads>::template before<Ix>>(
            item<Ix>(node.children), at.after(Node::template PlaceOf<Ix>::slot), latest)}...};
    return node.op(item<Ix>(operands)...);
  }
};

/// The results of a `tie` mostly have inputs in common. Only wide loads are worth a test each.
template <class AnyProgram, int W>
constexpr bool shares_loads() {
  if constexpr (W > 1 && AnyProgram::results > 1) return Repeats<AnyProgram, true>::All::may_repeat;
  return false;
}

template <class AnyProgram, int W>
using RepeatsOf = Repeats<AnyProgram, shares_loads<AnyProgram, W>()>;

}  // namespace gnomon::detail
