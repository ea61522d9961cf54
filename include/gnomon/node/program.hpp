#pragma once

#include <gnomon/node/node.hpp>

namespace gnomon::detail {

template <class T>
struct Destination {
  using Element = T;
  static constexpr NodeKind kind = NodeKind::destination;
};

/// A node with several results, whose statement need not have a destination for each. The slot of a
/// missing one stays at 0. See `autograd/gradient_stores.hpp`.
template <class Node>
inline constexpr bool kHasOptionalResults = false;

/// The root of an assignment: its first slots are the destinations. A child with several results
/// loads a Tuple.
template <class Child, class... T>
struct Store : NodeOver<float, sizeof...(T), 1, Child> {
  static constexpr int outputs = sizeof...(T);
  static constexpr int lane_bytes = largest(Child::lane_bytes, kSizeOf<T>...);
  static constexpr int destination_bytes = largest(kSizeOf<T>...);

  Child child;
  bool accumulate;

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    return to_store(child.load(at.after(outputs)));
  }

  template <class Loaded>
  GNOMON_DETAIL_INLINE static auto to_store(const Loaded& loaded) {
    if constexpr (outputs == 1) {
      // The type in which the old value would be added.
      return tuple_of(convert<NumericLane<Promoted<Lane<T>, typename Child::Value>>...>(loaded));
    } else {
      return loaded;
    }
  }

  template <class At, class Packs>
  GNOMON_DETAIL_INLINE void add_old(const At& at, Packs& packs) const {
    if constexpr (outputs == 1) {
      using Sum = typename std::remove_cvref_t<decltype(item<0>(packs))>::Value;
      packs = tuple_of(convert<Sum>(at.template read<T...>(0)) + item<0>(packs));
    }
  }

  template <class Start, class Visitor>
  GNOMON_DETAIL_INLINE void visit(const Visitor& visitor) const {
    child.template visit<typename Start::template Skip<outputs>>(visitor);
    visit_destinations<Start>(visitor, Indices<outputs>{});
  }

  template <class Start, class Visitor, int... Ix>
  GNOMON_DETAIL_INLINE static void visit_destinations(const Visitor& visitor,
                                                      std::integer_sequence<int, Ix...> /*each*/) {
    (visitor(Destination<T>{}, typename Start::template Skip<Ix>{}), ...);
  }

  template <class At, class Packs, int... Ix>
  GNOMON_DETAIL_INLINE static void write(const At& at, const Packs& packs, bool streaming,
                                         std::integer_sequence<int, Ix...> /*each*/) {
    ((kHasOptionalResults<Child> && Ix > 0 && at.walks[Ix].offset == 0
          ? void()
          : at.template write<T>(Ix, convert<Lane<T>>(item<Ix>(packs)), streaming)),
     ...);
  }
};

template <class Node, class At>
using LoadedBy = decltype(std::declval<const Node&>().load(std::declval<const At&>()));

/// All of `Program`, with its stores' positions at hand.
template <class Positions, class... Stores>
struct ProgramOver;

template <int... Ix, class... Stores>
struct ProgramOver<std::integer_sequence<int, Ix...>, Stores...>
    : NodeOver<float, 0, 0, Stores...> {
  static constexpr int results = sizeof...(Stores);
  static constexpr int destination_bytes = largest(Stores::destination_bytes...);

  template <int kStore>
  using PlaceOf = decltype(place_of<kStore, Place<>, Stores...>());

  template <class At>
  using Packs = Tuple<LoadedBy<Stores, At>...>;

  Tuple<Stores...> stores;

  template <class At>
  GNOMON_DETAIL_INLINE Packs<At> load(const At& at, unsigned chosen) const {
    return {{has(chosen, Ix) ? item<Ix>(stores).load(at.after(PlaceOf<Ix>::slot))
                             : LoadedBy<Stores, At>{}}...};
  }

  template <class At>
  GNOMON_DETAIL_INLINE void write(const At& at, unsigned chosen, const Packs<At>& packs,
                                  bool streaming) const {
    keep_branches();
    ((has(chosen, Ix) ? Stores::write(at.after(PlaceOf<Ix>::slot), item<Ix>(packs), streaming,
                                      Indices<Stores::outputs>{})
                      : void()),
     ...);
  }

  /// Only a statement with one result can.
  GNOMON_DETAIL_INLINE bool accumulates() const {
    return results == 1 && item<0>(stores).accumulate;
  }

  template <class At>
  GNOMON_DETAIL_INLINE void add_old(const At& at, Packs<At>& packs) const {
    if constexpr (results == 1) item<0>(stores).add_old(at, packs.value);
  }

  /// On the GPU one kernel serves `=` and `+=`.
  template <class At>
  GNOMON_DETAIL_INLINE void run(const At& at, unsigned chosen) const {
    Packs<At> packs = load(at, chosen);
    if (accumulates()) add_old(at, packs);
    write(at, chosen, packs, false);
  }

  template <class Visitor>
  GNOMON_DETAIL_INLINE void visit(const Visitor& visitor) const {
    (item<Ix>(stores).template visit<PlaceOf<Ix>>(visitor), ...);
  }

  GNOMON_DETAIL_INLINE static bool has(unsigned chosen, int result) {
    return results == 1 || ((chosen >> result) & 1U) != 0;
  }
};

/// The stores of one statement. Bit i of `chosen` turns on store i. All load before any writes.
template <class... Stores>
struct Program : ProgramOver<Indices<sizeof...(Stores)>, Stores...> {};

}  // namespace gnomon::detail
