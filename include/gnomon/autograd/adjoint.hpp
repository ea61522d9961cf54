#pragma once

#include <gnomon/autograd/rules.hpp>
#include <gnomon/cpu/stages.hpp>

// The nodes of a backward kernel. An `Adjoint` is one operation of a map, whose operands are `dy`
// and the values that the rules read. It sweeps each pack forward through a formula and back again
// in registers, so its work and its slots grow only as the formula does.
namespace gnomon::detail {

/// The lanes that no `where` has ruled out, if that is all of them.
struct EveryLane {};

template <class Mask>
GNOMON_DETAIL_INLINE Mask among(EveryLane /*lanes*/, const Mask& chosen) {
  return chosen;
}

template <class Mask>
GNOMON_DETAIL_INLINE Mask among(const Mask& lanes, const Mask& chosen) {
  return lanes & chosen;
}

/// What the forward sweep leaves for the backward one. A value that no rule needs is `Unread`.
template <class Pack, class... Operands>
struct Trace {
  Pack value;
  Tuple<Operands...> operands;
};

/// Where a sweep ends. It may take its value from the next input, and may give the next share.
template <bool kIsInput, bool kIsTarget>
struct SweepEnd {
  static constexpr int inputs = kIsInput ? 1 : 0;
  static constexpr int targets = kIsTarget ? 1 : 0;
  static constexpr int cost = 0;
  static constexpr bool calls_user = false;

  template <int kFirst, class At, class Inputs>
  GNOMON_DETAIL_INLINE auto forward(const At& /*at*/, const Inputs& given) const {
    if constexpr (kIsInput) {
      return Trace<std::remove_cvref_t<decltype(item<kFirst>(given))>>{item<kFirst>(given), {}};
    } else {
      return Trace<Unread>{};
    }
  }

  template <class At, class AnyTrace, class P, class Mask, class Share>
  GNOMON_DETAIL_INLINE void backward(const At& /*at*/, const AnyTrace& /*trace*/, const P& dy,
                                     const Mask& lanes, Share* shares) const {
    if constexpr (std::is_same_v<Mask, EveryLane>) {
      *shares = convert<typename Share::Value>(dy);
    } else {
      *shares = convert<typename Share::Value>(choose(lanes, dy, P(0)));
    }
  }
};

/// An operation on the way to a target. `kComputes` says that its value is needed.
template <class T, class AnyRules, class Op, bool kComputes, int kCost, class Positions,
          class... Operand>
struct SweepStep;

template <class T, class AnyRules, class Op, bool kComputes, int kCost, int... Ix, class... Operand>
struct SweepStep<T, AnyRules, Op, kComputes, kCost, std::integer_sequence<int, Ix...>, Operand...> {
  static constexpr int inputs = (0 + ... + Operand::inputs);
  static constexpr int targets = (0 + ... + Operand::targets);
  static constexpr int cost = (kCost + ... + Operand::cost);
  static constexpr bool calls_user = (kNeedsCursor<Op> || ... || Operand::calls_user);

  Op op;
  Tuple<Operand...> operands;

  bool operator==(const SweepStep& other) const {
    return hold_the_same(op, other.op) && same_items(operands, other.operands);
  }

  template <int kFirst, class At, class Inputs>
  GNOMON_DETAIL_INLINE auto forward(const At& at, const Inputs& given) const {
    return traced(at,
                  item<Ix>(operands).template forward<kFirst + kInputsBefore<Ix>>(at, given)...);
  }

  template <class At, class AnyTrace, class P, class Mask, class Share>
  GNOMON_DETAIL_INLINE void backward(const At& at, const AnyTrace& trace, const P& dy,
                                     const Mask& lanes, Share* shares) const {
    (pass_on<Ix, Operand>(at, trace, convert<T>(dy), lanes, shares + kTargetsBefore<Ix>), ...);
  }

  template <int k>
  static constexpr int kInputsBefore = sum_of_first<k>(Operand::inputs...);
  template <int k>
  static constexpr int kTargetsBefore = sum_of_first<k>(Operand::targets...);

  template <class At, class... Traces>
  GNOMON_DETAIL_INLINE auto traced([[maybe_unused]] const At& at, const Traces&... traces) const {
    if constexpr (!kComputes) {
      return Trace<Unread, Traces...>{{}, tuple_of(traces...)};
    } else if constexpr (kNeedsCursor<Op>) {
      const auto value = op(at, traces.value...);
      return Trace<std::remove_const_t<decltype(value)>, Traces...>{value, tuple_of(traces...)};
    } else {
      const auto value = op(traces.value...);
      return Trace<std::remove_const_t<decltype(value)>, Traces...>{value, tuple_of(traces...)};
    }
  }

  template <int k, class Own, class At, class AnyTrace, class P, class Mask, class Share>
  GNOMON_DETAIL_INLINE void pass_on(const At& at, const AnyTrace& trace, const P& dy,
                                    const Mask& lanes, Share* shares) const {
    if constexpr (Own::targets > 0) {
      const P share =
          AnyRules::template apply<k>(op, at, dy, trace.value, item<Ix>(trace.operands).value...);
      if constexpr (requires { Op::lanes_of(Constant<k>{}, typename P::Mask{}); }) {
        const auto chosen = Op::lanes_of(Constant<k>{}, item<0>(trace.operands).value);
        item<k>(operands).backward(at, item<k>(trace.operands), share, among(lanes, chosen),
                                   shares);
      } else {
        item<k>(operands).backward(at, item<k>(trace.operands), share, lanes, shares);
      }
    }
  }
};

template <bool kCallsUser>
struct CursorIf {};

template <>
struct CursorIf<true> {
  static constexpr bool needs_cursor = true;
};

/// Gives the shares of a sweep's targets in lanes of type G: all as an Array, or with `kOne` the
/// only one. A part of a statement `kSkipsZeros`: its `dy` may be 0 because of a `where` further
/// up, and then it must add nothing, even where its derivative is NaN.
template <class G, class Sweep, bool kSkipsZeros, bool kOne, int kCost>
struct Adjoint : CursorIf<Sweep::calls_user> {
  static constexpr int cost = kCost;
  static constexpr int sweep_cost = Sweep::cost;

  Sweep sweep;

  bool operator==(const Adjoint& other) const { return hold_the_same(sweep, other.sweep); }

  template <class... Packs>
  GNOMON_DETAIL_INLINE auto operator()(const Packs&... packs) const {
    if constexpr (Sweep::calls_user) {
      return shares_of(packs...);
    } else {
      return shares_of(Unread{}, packs...);
    }
  }

  template <class At, class P, class... Inputs>
  GNOMON_DETAIL_INLINE auto shares_of(const At& at, const P& dy, const Inputs&... inputs) const {
    Array<decltype(convert<G>(dy)), Sweep::targets> shares;
    const auto trace = sweep.template forward<0>(at, tuple_of(inputs...));
    if constexpr (kSkipsZeros && Sweep::cost > 0) {
      sweep.backward(at, trace, dy, dy != typename P::Value{0}, shares.items);
    } else {
      sweep.backward(at, trace, dy, EveryLane{}, shares.items);
    }
    if constexpr (kOne) {
      return shares.items[0];
    } else {
      return shares;
    }
  }
};

/// What a destination holds already, or 0 where its slot stays at 0.
template <class T>
struct OldValue : Leaf<T> {
  template <class At>
  GNOMON_DETAIL_INLINE PackOf<At, T> load(const At& at) const {
    return at.walks[0].offset == 0 ? PackOf<At, T>(0) : at.template read<T>(0);
  }
};

template <class T, bool kInlines>
struct Uncut<OldValue<T>, kInlines, void> : Uncut<Leaf<T>, kInlines> {
  template <class At>
  GNOMON_DETAIL_INLINE static auto load(const OldValue<T>& /*node*/, const At& at) {
    return at.walks[0].is_unused() ? spread_over<At::packs>(PackOf<typename At::Unit, T>(0))
                                   : at.template read<T>(0);
  }
};

/// The last operation of a backward kernel. Its operands are the old values of its outputs, and
/// then Arrays of shares: one share for each output, though several may go to the same.
template <int kOutputs, int kCost>
struct Gradients {
  static constexpr int cost = kCost;

  /// For each share, or `kOutputs` if it is not wanted.
  Array<int, kOutputs> output_of;

  template <class P, class... Rest>
  GNOMON_DETAIL_INLINE auto operator()(const P& first, const Rest&... rest) const {
    P totals[kOutputs + 1];
    totals[kOutputs] = first;
    take<0>(totals, first, rest...);
    return results(totals, Indices<kOutputs>{});
  }

  /// `kNext` counts the old values, and then the shares.
  template <int kNext, class P, class Operand, class... Rest>
  GNOMON_DETAIL_INLINE void take(P* totals, const Operand& operand, const Rest&... rest) const {
    constexpr int kCount = sizeof(Operand) / sizeof(P);
    if constexpr (kNext < kOutputs) {
      totals[kNext] = operand;
    } else {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kCount; ++k)
        add(totals, output_of[kNext - kOutputs + k], operand.items[k]);
    }
    if constexpr (sizeof...(Rest) > 0) take<kNext + kCount>(totals, rest...);
  }

  template <class P>
  GNOMON_DETAIL_INLINE static void add(P* totals, int output, const P& share) {
#if defined(__CUDA_ARCH__)
    // An index that is known only at run time would move a thread's totals out of its registers.
    constexpr bool kIndexes = kOutputs > 12;
#else
    constexpr bool kIndexes = kOutputs > 1;
#endif
    if constexpr (kIndexes) {
      totals[output] = totals[output] + share;
    } else {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kOutputs; ++k) {
        if (kOutputs == 1 || k == output) totals[k] = totals[k] + share;
      }
    }
  }

  template <class P, int... Ix>
  GNOMON_DETAIL_INLINE static auto results(const P* totals,
                                           std::integer_sequence<int, Ix...> /*each*/) {
    if constexpr (kOutputs == 1) {
      return totals[0];
    } else {
      return tuple_of(totals[Ix]...);
    }
  }
};

template <class T, int kOutputs, int kCost, class... Children>
inline constexpr bool kHasOptionalResults<MapNode<T, Gradients<kOutputs, kCost>, Children...>> =
    true;

}  // namespace gnomon::detail
