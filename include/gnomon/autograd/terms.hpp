#pragma once

#include <tuple>

#include <gnomon/autograd/adjoint.hpp>
#include <gnomon/autograd/gradient.hpp>

// A formula as a tape keeps it: a tree of *terms*, which all have the formula's shape. From it come
// the formula of the forward pass, and the sweeps of the backward pass. A term has:
//
//   formula()          Its values, as a plain formula.
//   mentions, nested   How many variables it reads itself, and how many `NestedTerm`s. These are
//                      the targets that a sweep through it can have.
namespace gnomon::detail {

inline constexpr int kAllMentions = -1000;

template <class Term>
constexpr bool leads_to(int target) {
  // NOLINTNEXTLINE(misc-redundant-expression): for a term with nothing nested
  return target == kAllMentions ? Term::mentions > 0 : target >= 0 && target < Term::nested;
}

template <class Sweep, class Inputs>
struct SweepWith {
  Sweep sweep;
  Inputs inputs;
};

template <class Sweep, class Inputs>
SweepWith<Sweep, Inputs> sweep_with(const Sweep& sweep, Inputs inputs) {
  return {sweep, std::move(inputs)};
}

/// A term that a sweep does not enter. The evaluator computes its value, if that is read.
template <bool kIsRead, bool kIsTarget, class Term>
auto sweep_end(const Term& term) {
  if constexpr (kIsRead) {
    return sweep_with(SweepEnd<true, kIsTarget>{}, std::make_tuple(term.formula()));
  } else {
    return sweep_with(SweepEnd<false, kIsTarget>{}, std::tuple<>{});
  }
}

template <class T, int kMentions, int kNested>
struct TermOf {
  using Value = T;
  /// The widest floating lane on the way to its targets.
  using Widest = std::conditional_t<kMentions + kNested == 0, float, T>;
  static constexpr int mentions = kMentions;
  static constexpr int nested = kNested;
  static constexpr int all_mentions = kMentions;
};

/// A part with no variables. `kIsSaved` says that the backward pass reads it.
template <class E, bool kIsSaved>
struct ConstantTerm : TermOf<typename E::Node::Value, 0, 0> {
  static constexpr bool is_saved = kIsSaved;
  E values;

  const E& formula() const { return values; }
};

/// One that is saved as its values, since it may read far more than it gives.
template <class E, class Stored>
struct ComputedTerm : ConstantTerm<Stored, true> {
  E source;
};

template <class E, bool kIsSaved>
struct MentionTerm : TermOf<typename E::Node::Value, 1, 0> {
  static constexpr bool is_saved = kIsSaved;
  E values;
  /// Only until its entry has taken what it needs of it.
  detail::Value variable;
  Positions at;

  const E& formula() const { return values; }
};

/// The sweep to nested term `kTarget`, or to `kAllMentions`, with a tuple of the formulas that are
/// its inputs. `kIsRead` asks for the term's own value too.
template <bool kIsRead, int kTarget, class Term>
auto sweep_through(const Term& term) {
  if constexpr (leads_to<Term>(kTarget) && requires { term.operands; }) {
    return term.template sweep<kIsRead, kTarget>(
        Indices<std::tuple_size_v<decltype(term.operands)>>{});
  } else {
    return sweep_end<kIsRead, leads_to<Term>(kTarget)>(term);
  }
}

template <class... Operand>
inline constexpr bool kSecondIsNumber = false;

template <class First, class E, bool kIsSaved>
inline constexpr bool kSecondIsNumber<First, ConstantTerm<E, kIsSaved>> =
    E::Node::kind == NodeKind::number;

template <class Op, class T, class... Operand>
concept HasFormForNumber =
    kSecondIsNumber<Operand...> && requires(T number) { Op::with_number(number); };

template <class T, class Op, class... Operand>
struct MapTerm : TermOf<T, (0 + ... + Operand::mentions), (0 + ... + Operand::nested)> {
  using Widest = std::conditional_t<kOneOf<double, T, typename Operand::Widest...>, double, float>;
  static constexpr int all_mentions = (0 + ... + Operand::all_mentions);

  Op op;
  std::tuple<Operand...> operands;

  auto formula() const {
    return std::apply([&](const auto&... each) { return map_of<T>("", op, each.formula()...); },
                      operands);
  }

  template <int kOperand>
  static constexpr int target_in(int target) {
    // NOLINTNEXTLINE(misc-redundant-expression): for a term with nothing nested
    return target == kAllMentions ? target : target - sum_of_first<kOperand>(Operand::nested...);
  }

  template <bool kIsRead, int kTarget, int... Ix>
  auto sweep(std::integer_sequence<int, Ix...> each) const {
    using Own = Rules<Op, T, typename Operand::Value...>;
    constexpr unsigned kWanted = set_of(leads_to<Operand>(target_in<Ix>(kTarget))...);
    constexpr bool kComputes = kIsRead || (Own::reading_result & kWanted) != 0;
    // A rule that reads its operand costs about what the operation does, and one that reads its
    // result far less.
    constexpr int kRuleCost = Own::reading_result != 0 ? 2 : Op::cost;
    constexpr int kRules = __builtin_popcount(kWanted & ~set_of(passes_gradient<Op>(Ix)...));
    constexpr int kCost = (kComputes ? Op::cost : 0) + kRules * kRuleCost;
    return joined<kComputes, kCost>(
        each, sweep_through<(kComputes || (Own::template reading<Ix> & kWanted) != 0),
                            target_in<Ix>(kTarget)>(std::get<Ix>(operands))...);
  }

  template <bool kComputes, int kCost, class Each, class... Sweep, class... Inputs>
  auto joined(Each /*operands*/, SweepWith<Sweep, Inputs>&&... parts) const {
    const auto own = operation();
    using Own = std::remove_const_t<decltype(own)>;
    using Whole = SweepStep<T, Rules<Own, T, typename Operand::Value...>, Own, kComputes, kCost,
                            Each, Sweep...>;
    return sweep_with(Whole{own, tuple_of(parts.sweep...)},
                      std::tuple_cat(std::move(parts.inputs)...));
  }

  /// An operation may have a faster form for a second operand that is a number.
  auto operation() const {
    if constexpr (HasFormForNumber<Op, T, Operand...>) {
      return op.with_number(std::get<1>(operands).values.node.value);
    } else {
      return op;
    }
  }
};

/// Reduces formulas along some of their axes, and broadcasts the result back along those.
template <int N>
struct AlongRows {
  ReducedAxes<N, N> over;

  static AlongRows of(const Shape<N>& shape, const Array<bool, N>& reduced) {
    AlongRows rows{{reduced, shape, trailing_axes<N>(N)}};
    for (int axis = 0; axis < N; ++axis) {
      if (!reduced[axis]) continue;
      rows.over.count *= std::exchange(rows.over.shape[axis], 1);
      rows.over.axes[axis] = -1;
    }
    return rows;
  }

  template <class Reducer, class E>
  auto operator()(const Reducer& reducer, const E& input) const {
    auto result = reduction_of<typename Reducer::Value>(reducer, input, over);
    result.extents = input.extents;
    return result;
  }
};

/// A term that is a target of the sweep around it, and begins sweeps of its own. `kMasked` says
/// that it is under a `where`.
template <class Inner, int N, bool kMasked>
struct NestedTerm : TermOf<typename Inner::Value, 0, 1> {
  using Widest = typename Inner::Widest;
  static constexpr int all_mentions = Inner::all_mentions;
  static constexpr bool is_masked = kMasked;

  Inner inner;
  AlongRows<N> rows;
};

/// Arithmetic on numbers and `ReductionTerm`s alone, which has one value for each row.
template <class Inner, int N, bool kMasked>
struct RowTerm : NestedTerm<Inner, N, kMasked> {
  static constexpr bool is_per_row = true;

  auto formula() const { return this->inner.formula(); }

  template <class E>
  auto seed_from(const E& share) const {
    return this->rows(Fold<typename E::Node::Value, Plus>{}, share);
  }
};

/// The gradient of a reduction's input. `y()` and `x()` are called only if the rule reads them.
template <class Reducer, class Dy, class Y, class X, int N>
auto gradient_of_input(const Reducer& reducer, const Dy& dy, const Y& y, const X& x,
                       const AlongRows<N>& rows) {
  if constexpr (requires { gradient_of(reducer, dy, Unread{}, Unread{}, rows); }) {
    return gradient_of(reducer, dy, Unread{}, Unread{}, rows);
  } else {
    return gradient_of(reducer, dy, y(), x(), rows);
  }
}

/// A reduction that is broadcast back over the rows that it has reduced.
template <class Reducer, class Inner, int N, bool kMasked>
struct ReductionTerm : NestedTerm<Inner, N, kMasked> {
  static constexpr bool is_per_row = false;

  Reducer reducer;

  auto formula() const { return this->rows(reducer, this->inner.formula()); }

  template <class E>
  auto seed_from(const E& share) const {
    return gradient_of_input(
        reducer, share, [&] { return formula(); }, [&] { return this->inner.formula(); },
        this->rows);
  }
};

template <int kTarget, class Term>
const auto& nested_term(const Term& term) {
  if constexpr (requires { term.operands; }) {
    constexpr int kOperand = []<int... Ix>(std::integer_sequence<int, Ix...> /*operands*/) {
      return (-1 + ... + (Term::template target_in<Ix>(kTarget) >= 0 ? 1 : 0));
    }(Indices<std::tuple_size_v<decltype(term.operands)>>{});
    return nested_term<Term::template target_in<kOperand>(kTarget)>(
        std::get<kOperand>(term.operands));
  } else {
    return term;
  }
}

/// Calls `visit(term, number)` for the terms that a sweep could end at. Those that get equal shares
/// get one number, and `numbers` counts the others.
template <class Term, class Visitor>
void for_each_end(Term& term, const Visitor& visit, int number, int& numbers) {
  if constexpr (requires { term.operands; }) {
    int operand = 0;
    std::apply(
        [&](auto&... each) {
          (for_each_end(each, visit,
                        passes_gradient<decltype(term.op)>(operand++) ? number : ++numbers,
                        numbers),
           ...);
        },
        term.operands);
  } else {
    visit(term, number);
  }
}

/// Likewise for constants and mentions at any depth, in the order of the backward kernel's shares.
template <class Term, class Visitor>
void for_each_leaf(Term& term, const Visitor& visit, int& numbers) {
  const int first = numbers;
  const auto own = [&](auto& end, [[maybe_unused]] int number) {
    if constexpr (!requires { end.inner; }) visit(end, number);
  };
  for_each_end(term, own, first, numbers);
  if constexpr (Term::nested > 0) {
    const auto nested = [&](auto& end, int /*number*/) {
      if constexpr (requires { end.inner; }) for_each_leaf(end.inner, visit, ++numbers);
    };
    for_each_end(term, nested, first, numbers);
  }
}

}  // namespace gnomon::detail
