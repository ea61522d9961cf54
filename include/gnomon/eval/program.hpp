#pragma once

#include <gnomon/eval/node.hpp>

namespace gnomon::detail {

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
  using Packs = Tuple<PackOf<At, Lane<T>>...>;

  template <class At>
  GNOMON_XINLINE Packs<At> load(const At& at) const {
    const auto loaded = child.load(at.after(outputs));
    if constexpr (outputs == 1) {
      return tuple_of(updated<T...>(at, loaded));
    } else {
      return converted<At>(loaded, Indices<outputs>{});
    }
  }

  template <class At>
  GNOMON_XINLINE void write(const At& at, const Packs<At>& packs, bool streaming) const {
    write(at, packs, streaming, Indices<outputs>{});
  }

  template <class Start, class Visitor>
  GNOMON_XINLINE void visit(const Visitor& visitor) const {
    child.template visit<typename Start::template Skip<outputs>>(visitor);
  }

  template <class U, class At, class P>
  GNOMON_XINLINE PackOf<At, Lane<U>> updated(const At& at, const P& value) const {
    using Sum = NumericLane<Promoted<Lane<U>, typename P::Value>>;
    if (!accumulate) return convert<Lane<U>>(value);
    return convert<Lane<U>>(convert<Sum>(at.template read<U>(0)) + convert<Sum>(value));
  }

  template <class At, class Loaded, int... I>
  GNOMON_XINLINE static Packs<At> converted(const Loaded& loaded,
                                            std::integer_sequence<int, I...> /*each*/) {
    return tuple_of(convert<Lane<T>>(item<I>(loaded))...);
  }

  template <class At, int... I>
  GNOMON_XINLINE static void write(const At& at, const Packs<At>& packs, bool streaming,
                                   std::integer_sequence<int, I...> /*each*/) {
    (at.template write<T>(I, item<I>(packs), streaming), ...);
  }
};

/// The stores of one statement. Bit i of `chosen` turns on store i. All load before any writes.
template <class... Stores>
struct Program : NodeOver<float, 0, 0, Stores...> {
  static constexpr int results = sizeof...(Stores);
  static constexpr int destination_bytes = largest(Stores::destination_bytes...);

  template <int I>
  using PlaceOf = decltype(place_of<I, Place<>, Stores...>());

  template <class At>
  using Packs = Tuple<typename Stores::template Packs<At>...>;

  Tuple<Stores...> stores;

  template <class At>
  GNOMON_XINLINE Packs<At> load(const At& at, unsigned chosen) const {
    return load(at, chosen, Indices<results>{});
  }

  template <class At, int... I>
  GNOMON_XINLINE Packs<At> load(const At& at, unsigned chosen,
                                std::integer_sequence<int, I...> /*each*/) const {
    return tuple_of((has(chosen, I) ? item<I>(stores).load(at.after(PlaceOf<I>::slot))
                                    : typename Stores::template Packs<At>{})...);
  }

  template <class At>
  GNOMON_XINLINE void write(const At& at, unsigned chosen, const Packs<At>& packs,
                            bool streaming) const {
    keep_branches();
    unrolled<0, results>([&](auto index) GNOMON_DETAIL_LAMBDA {
      constexpr int kI = decltype(index)::value;
      if (has(chosen, kI)) {
        item<kI>(stores).write(at.after(PlaceOf<kI>::slot), item<kI>(packs), streaming);
      }
    });
  }

  template <class Visitor>
  GNOMON_XINLINE void visit(const Visitor& visitor) const {
    unrolled<0, results>([&](auto index) GNOMON_DETAIL_LAMBDA {
      constexpr int kI = decltype(index)::value;
      item<kI>(stores).template visit<PlaceOf<kI>>(visitor);
    });
  }

  GNOMON_XINLINE static bool has(unsigned chosen, int result) {
    return results == 1 || ((chosen >> result) & 1U) != 0;
  }
};

}  // namespace gnomon::detail
