#pragma once

#include <gnomon/cpu/map.hpp>
#include <gnomon/plan/statement.hpp>

// A statement's stores, as a `Map` for the CPU's loop.
namespace gnomon::detail {

/// The last operation of a statement with one result has nothing to gain from a tile.
template <class Node, bool kInlines, bool kAlone>
struct ResultFormula : Input<Node, kInlines> {};

template <class Node, bool kInlines>
  requires(Node::kind == NodeKind::map)
struct ResultFormula<Node, kInlines, true> : Uncut<Node, kInlines> {};

template <int kWhich>
struct ItemOf {
  template <class Packs>
  GNOMON_DETAIL_INLINE auto operator()(const Packs& packs) const {
    return item<kWhich>(packs);
  }
};

/// The sum, in the type in which C++ would add to an element of type T.
template <class T>
struct AddToOld {
  template <class Old, class P>
  GNOMON_DETAIL_INLINE auto operator()(const Old& old, const P& value) const {
    using Sum = NumericLane<Promoted<Lane<T>, typename P::Value>>;
    return convert<Sum>(old) + convert<Sum>(value);
  }
};

template <class AnyStore>
struct OneStore;

template <class Child, class T, class... Second>
struct OneStore<Store<Child, T, Second...>> {
  using Node = Child;
  using Element = T;
  static constexpr unsigned element_sizes = (sizeof(T) | ... | sizeof(Second));
  /// Whether it stores a tensor or a stage's results as they are.
  static constexpr bool copies = [] {
    if constexpr (Child::kind == NodeKind::leaf) {
      return std::is_same_v<typename Child::Element, T>;
    } else {
      return Child::kind > NodeKind::reshape &&
             std::is_same_v<typename ResultsOf<Child>::type, Tuple<T, Second...>>;
    }
  }();

  template <class Packs, class At>
  GNOMON_DETAIL_INLINE static void write(const Packs& packs, const At& at, int output,
                                         bool streaming) {
    if constexpr (sizeof...(Second) == 0) {
      write_block<T>(packs, at, output, streaming);
    } else {
      write_block<T>(on_each_pack<At::packs>(ItemOf<0>{}, packs), at, output, streaming);
      write_block<Second...>(on_each_pack<At::packs>(ItemOf<1>{}, packs), at, output + 1,
                             streaming);
    }
  }
};

/// Its outputs are all the destinations. With `kAdds`, its first input has the old values.
template <bool kAdds, bool kInlines, class Positions, class... Stores>
struct StoresMap;

template <bool kAdds, bool kInlines, int... Ix, class... Stores>
struct StoresMap<kAdds, kInlines, std::integer_sequence<int, Ix...>, Stores...> {
  using Node = Program<Stores...>;
  template <class AnyStore>
  using FormulaOf = ResultFormula<typename OneStore<AnyStore>::Node, kInlines, sizeof...(Ix) == 1>;
  using Formulas = SideBySide<std::integer_sequence<int, Ix...>, FormulaOf<Stores>...>;

  static constexpr int outputs = (0 + ... + Stores::outputs);
  static constexpr int inputs = Formulas::inputs + (kAdds ? 1 : 0);
  static constexpr int output_bytes = Node::destination_bytes;
  static constexpr int lane_bytes = largest(Formulas::lane_bytes, output_bytes);
  static constexpr unsigned element_sizes =
      (Formulas::element_sizes | ... | OneStore<Stores>::element_sizes);
  static constexpr bool inlines = kInlines;
  static constexpr bool calls_user = Formulas::calls_user;
  static constexpr bool may_stream = !kAdds;
  /// 0 unless they are broadcast over something else.
  static constexpr std::uint64_t reduced_inputs =
      (OneStore<Stores>::Node::is_per_row && ...) ? 0 : Formulas::reduced_inputs << (kAdds ? 1 : 0);
  /// The one input of signs in a cheap loop, or -1.
  static constexpr int sign_input = __builtin_popcountll(Formulas::sign_inputs) == 1 &&
                                            inputs < 64 && Formulas::reduced_inputs == 0 &&
                                            !calls_user
                                        ? __builtin_ctzll(Formulas::sign_inputs) + (kAdds ? 1 : 0)
                                        : -1;
  static constexpr bool copies = !kAdds && sizeof...(Ix) == 1 && (OneStore<Stores>::copies && ...);
  static constexpr ResultStart starts[] = {
      {Formulas::template first_input<Ix>, Formulas::template first_stage<Ix>}...};

  /// The stores of a bare stage are those of a tensor, whatever the program.
  GNOMON_DETAIL_INLINE static decltype(auto) copy_of([[maybe_unused]] const void* program) {
    if constexpr (((OneStore<Stores>::Node::kind == NodeKind::leaf) && ...)) {
      return Node{};
    } else {
      return *static_cast<const Node*>(program);
    }
  }

  template <class At>
  GNOMON_DETAIL_INLINE static auto compute(const Node& program, const At& at,
                                           [[maybe_unused]] unsigned chosen) {
    if constexpr (kAdds) {
      using T = typename OneStore<Stores...>::Element;
      return on_each_pack<At::packs>(
          AddToOld<T>{}, at.template read<T>(0),
          FormulaOf<Stores>::load(item<Ix>(program.stores).child, at.after(1))...);
    } else if constexpr (sizeof...(Ix) == 1) {
      return (FormulaOf<Stores>::load(item<Ix>(program.stores).child, at), ...);
    } else {
      return Tuple<decltype(FormulaOf<Stores>::load(item<Ix>(program.stores).child, at))...>{
          {__builtin_expect(Node::has(chosen, Ix), 1)
               ? FormulaOf<Stores>::load(item<Ix>(program.stores).child, at.after(starts[Ix].input))
               : decltype(FormulaOf<Stores>::load(item<Ix>(program.stores).child, at)){}}...};
    }
  }

  template <class Results, class At>
  GNOMON_DETAIL_INLINE static void write(const Results& results, const At& at,
                                         [[maybe_unused]] unsigned chosen, bool streaming) {
    if constexpr (sizeof...(Ix) == 1) {
      OneStore<Stores...>::write(results, at, 0, streaming);
    } else {
      ((__builtin_expect(Node::has(chosen, Ix), 1)
            ? OneStore<Stores>::write(item<Ix>(results), at, Ix, streaming)
            : void()),
       ...);
    }
  }

  static void list(const Node& program, Stage* stages) {
    (FormulaOf<Stores>::list(item<Ix>(program.stores).child,
                             Node::template PlaceOf<Ix>::slot + Stores::outputs,
                             stages + starts[Ix].stage),
     ...);
  }
};

/// A long formula leaves its optional stages to their own kernels.
template <bool kAdds, class... Stores>
struct StoresOf
    : StoresMap<kAdds,
                (StoresMap<kAdds, true, Indices<sizeof...(Stores)>, Stores...>::Formulas::cost <=
                 kLongestInlined),
                Indices<sizeof...(Stores)>, Stores...> {};

/// What a kernel is compiled for. A bare stage shares that of a tensor of its type.
template <class Map>
struct CompiledMap {
  using type = Map;
};

template <bool kAdds, class Child, class T>
  requires(Child::kind > NodeKind::reshape)
struct CompiledMap<StoresOf<kAdds, Store<Child, T>>> {
  using Result = std::remove_cvref_t<decltype(item<0>(typename ResultsOf<Child>::type{}))>;
  using type = StoresOf<kAdds, Store<Leaf<Result>, T>>;
};

}  // namespace gnomon::detail
