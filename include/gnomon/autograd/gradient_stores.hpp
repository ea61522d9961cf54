#pragma once

#include <gnomon/cpu/stores.hpp>
#include <gnomon/expr/map.hpp>

// The end of a backward kernel. It has an output for each mention, and `routing.hpp` says at run
// time which shares are added up in which of those. The slots of the others stay at 0.
namespace gnomon::detail {

/// What an output holds already, or 0 where its slot stays at 0.
template <class T>
struct OldValue : Leaf<T> {
  template <class At>
  GNOMON_DETAIL_INLINE PackOf<At, T> load(const At& at) const {
    return at.walks[0].offset == 0 ? PackOf<At, T>(0) : at.template read<T>(0);
  }
};

template <int kCount>
struct BitSet {
  Array<unsigned, (kCount + 31) / 32> words;

  void set(int bit, bool value) { words[bit / 32] |= unsigned{value} << bit % 32; }
  GNOMON_DETAIL_INLINE bool has(int bit) const { return (words[bit / 32] >> bit % 32 & 1U) != 0; }
};

/// The shares from `kInside` on are from inside reductions, and mostly go to the first output.
template <int kOutputs, int kInside>
struct Merges {
  /// For each share: its own output, an earlier one, or -1 if it is not wanted.
  Array<int, kOutputs> output_of;
  /// For the CPU: the outputs that are added to at the first position of a fold, and at the others.
  BitSet<kOutputs> adds_at_first;
  BitSet<kOutputs> adds_later;

  /// Adds up the shares in their outputs, and calls `Sink::finish<k>(total, more...)` for those. It
  /// has neither lambdas nor indices that vary, so that g++ keeps the shares in registers at -O2.
  template <class Sink, int k = kOutputs - 1, class P, class... More>
  GNOMON_DETAIL_INLINE void apply(P (&shares)[kOutputs], const More&... more) const {
    if constexpr (k == kOutputs - 1 && k > 0) {
      if (__builtin_expect(output_of[0] != 0, 0)) shares[0] = P(0);
    }
    if constexpr (k == 0) {
      Sink::template finish<0>(shares[0], more...);
    } else {
      // NOLINTNEXTLINE(bugprone-branch-clone): each comes first where it is the likely case
      if (k < kInside && __builtin_expect(output_of[k] == k, 1)) {
        Sink::template finish<k>(shares[k], more...);
      } else if (__builtin_expect(output_of[k] == 0, 1)) {
        shares[0] = shares[0] + shares[k];
      } else if (k >= kInside && output_of[k] == k) {
        Sink::template finish<k>(shares[k], more...);
      } else if (output_of[k] > 0) {
        add_to_earlier<k>(shares);
      }
      apply<Sink, k - 1>(shares, more...);
    }
  }

  template <int k, int kEarlier = 1, class P>
  GNOMON_DETAIL_INLINE void add_to_earlier(P (&shares)[kOutputs]) const {
    if constexpr (kEarlier < k) {
      if (output_of[k] != kEarlier) return add_to_earlier<k, kEarlier + 1>(shares);
      shares[kEarlier] = shares[kEarlier] + shares[k];
    }
  }
};

/// The shares of one pack on the CPU, which merges those of neighbouring packs together.
template <class P, int kOutputs, int kInside>
struct Unmerged {
  const Merges<kOutputs, kInside>* merges;
  Array<P, kOutputs> shares;
};

/// Its operands are an `OldValue` for each output, one more whose slot is the position in a fold,
/// and then Arrays of shares.
template <int kOutputs, int kInside, int kCost>
struct Gradients {
  static constexpr int cost = kCost;

  Merges<kOutputs, kInside> merges;

  template <class... Operands>
  GNOMON_DETAIL_INLINE auto operator()(const Operands&... operands) const {
    return totals_of(tuple_of(&operands...), Indices<kOutputs>{});
  }

  template <class All, int... Ix>
  GNOMON_DETAIL_INLINE auto totals_of(const All& all,
                                      std::integer_sequence<int, Ix...> /*each*/) const {
    using P = std::remove_cvref_t<decltype(share<0>(all))>;
    if constexpr (std::is_same_v<decltype(*item<0>(all)), const Unread&>) {
      return Unmerged<P, kOutputs, kInside>{&merges, {{share<Ix>(all)...}}};
    } else if constexpr (kOutputs == 1) {
      return *item<0>(all) + share<0>(all);
    } else {
      P totals[] = {share<Ix>(all)...};
      merges.template apply<Gradients>(totals);
      return tuple_of((*item<Ix>(all) + totals[Ix])...);
    }
  }

  /// The GPU stores its outputs later.
  template <int k, class P>
  GNOMON_DETAIL_INLINE static void finish(const P& /*total*/) {}

  template <int k, int kOperand = kOutputs + 1, class All>
  GNOMON_DETAIL_INLINE static const auto& share(const All& all) {
    const auto& shares = item<kOperand>(all)->items;
    constexpr int kCount = std::extent_v<std::remove_reference_t<decltype(shares)>>;
    if constexpr (k < kCount) {
      return shares[k];
    } else {
      return share<k - kCount, kOperand + 1>(all);
    }
  }
};

template <class T, int kOutputs, int kInside, int kCost, class... Children>
inline constexpr bool
    kHasOptionalResults<MapNode<T, Gradients<kOutputs, kInside, kCost>, Children...>> = true;

/// The packs of a block, which may be only one.
template <class P>
struct PackPair {
  P low;
  P high = low;

  GNOMON_DETAIL_INLINE PackPair(const P& first, const P& second) : low(first), high(second) {}
  GNOMON_DETAIL_INLINE explicit PackPair(int number)
      : low(static_cast<typename P::Value>(number)) {}
  GNOMON_DETAIL_INLINE PackPair operator+(const PackPair& other) const {
    return {low + other.low, high + other.high};
  }
};

/// The CPU reads an old value only as it stores.
template <class T, bool kInlines>
struct Uncut<OldValue<T>, kInlines, void> : Uncut<Leaf<T>, kInlines> {
  template <class At>
  GNOMON_DETAIL_INLINE static auto load(const OldValue<T>& /*node*/, const At& /*at*/) {
    return Array<Unread, At::packs>{};
  }
};

template <int kOutputs, int kInside, int kCost, class... Children, class T, class... Others>
struct OneStore<Store<MapNode<T, Gradients<kOutputs, kInside, kCost>, Children...>, T, Others...>> {
  using Node = MapNode<T, Gradients<kOutputs, kInside, kCost>, Children...>;
  using Element = T;
  static constexpr unsigned element_sizes = sizeof(T);
  static constexpr bool copies = false;

  template <class Packs, class At>
  GNOMON_DETAIL_INLINE static void write(const Packs& packs, const At& at, int /*first*/,
                                         bool streaming) {
    write_each(packs, at, streaming, Indices<kOutputs>{});
  }

  template <class Packs, class At, int... Ix>
  GNOMON_DETAIL_INLINE static void write_each(const Packs& packs, const At& at, bool streaming,
                                              std::integer_sequence<int, Ix...> /*shares*/) {
    using P = std::remove_cvref_t<decltype(packs.items[0].shares[0])>;
    const auto& merges = *packs.items[0].merges;
    const auto adds = at.walks[2 * kOutputs].offset == 0 ? merges.adds_at_first : merges.adds_later;
    PackPair<P> shares[] = {
        {packs.items[0].shares.items[Ix], packs.items[At::packs - 1].shares.items[Ix]}...};
    merges.template apply<OneStore>(shares, at, adds, streaming);
  }

  template <int k, class P, class At>
  GNOMON_DETAIL_INLINE static void finish(PackPair<P> total, const At& at,
                                          const BitSet<kOutputs>& adds, bool streaming) {
    if (adds.has(k)) {
      const auto old = at.template read<T>(kOutputs + k);
      total = total + PackPair<P>(old.items[0], old.items[At::packs - 1]);
    }
    write_block<T>(Array<P, 2>{{total.low, total.high}}, at, k, streaming);
  }
};

}  // namespace gnomon::detail
