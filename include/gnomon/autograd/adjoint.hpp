#pragma once

#include <gnomon/autograd/rules.hpp>
#include <gnomon/cpu/stages.hpp>

// An `Adjoint` is one operation of a map in a backward kernel, whose operands are `dy`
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
      if constexpr (MasksGradient<Op>) {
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
/// only one. It `kSkipsZeros` if its `dy` may be 0 because of a `where` further up. Then it must
/// add nothing, even where its derivative is NaN.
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

}  // namespace gnomon::detail
