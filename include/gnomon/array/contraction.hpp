#pragma once

#include <gnomon/array/labels.hpp>
#include <gnomon/expr/reduce.hpp>
#include <gnomon/linalg/dot/dot.hpp>

// Multiplies two operands with labelled axes, and sums over the labels that are no longer needed.
namespace gnomon::detail {

template <Labels kLabels, class E>
struct Labelled {
  static constexpr Labels labels = kLabels;

  E formula;
};

template <Labels kLabels, class E>
Labelled<kLabels, E> labelled(const E& formula) {
  return {formula};
}

/// The formula with an axis for each of `kTo`, which must have all of its labels. A label that it
/// lacks has extent 1, and one that it repeats is a diagonal.
template <Labels kTo, class Term>
auto arranged(const Term& term) {
  static_assert(kTo.count <= kMaxRank,
                "gnomon: wrong rank: a step of this product needs more than 8 axes");
  constexpr Labels kFrom = Term::labels;
  constexpr Labels kWanted = kTo;
  AxisChange<kWanted.count, kFrom.count> change;
  for (int to = 0; to < kWanted.count; ++to) {
    change.shape[to] = 1;
    for (int from = 0; from < kFrom.count; ++from) {
      if (kFrom.names[from] != kWanted.names[to]) continue;
      change.shape[to] = term.formula.extents[from];
      change.steps[to][from] = 1;
    }
  }
  return changed(term.formula, change);
}

/// With `kWraps`, integers are summed in their own lanes, and so only their low bits are right.
template <int kAxes, bool kWraps = false, class E>
auto sum_of_last(const E& formula, [[maybe_unused]] const Call& call) {
  if constexpr (kAxes == 0) {
    return formula;
  } else {
    int axes[kAxes];
    for (int k = 0; k < kAxes; ++k) axes[k] = k - kAxes;
    if constexpr (kWraps && kCategory<ValueOf<E>> == 1) {
      return reducing_axes<false>(formula, axes, call).template fold<Lane<ValueOf<E>>, Plus>();
    } else {
      return sum(formula, axes, call.caller);
    }
  }
}

/// Sums over its labels that are not among `kNeeded`.
template <Labels kNeeded, class Term>
auto only_needed(const Term& term, const Call& call) {
  constexpr Labels kKept = Term::labels.within(kNeeded);
  constexpr Labels kAll = kKept.then(Term::labels);
  return labelled<kKept>(sum_of_last<kAll.count - kKept.count>(arranged<kAll>(term), call));
}

/// Makes one axis of `kCount` from `kFirst` on, which for none is a new one.
template <int kFirst, int kCount, class E>
auto with_axes_merged(const E& formula, [[maybe_unused]] const Call& call) {
  if constexpr (kCount == 1) {
    return formula;
  } else if constexpr (kCount == 0) {
    return expand_dims(formula, kFirst);
  } else {
    Shape<E::rank - kCount + 1> shape;
    shape[kFirst] = 1;
    for (int axis = 0; axis < E::rank; ++axis) {
      if (axis < kFirst || axis >= kFirst + kCount) {
        shape[axis < kFirst ? axis : axis - kCount + 1] = formula.extents[axis];
      } else {
        shape[kFirst] *= formula.extents[axis];
      }
    }
    return reshape(formula, shape, call.caller);
  }
}

/// The last of `kRows` is the matrices' row. The others are a batch that shares b.
template <Labels kBatch, Labels kRows, Labels kSummed, Labels kColumns, class A, class B>
auto by_dot(const A& a, const B& b, const Call& call) {
  constexpr Labels kLeading = kBatch.then(kRows.first(kRows.count - 1));
  constexpr int kRowAxis = kLeading.count;
  const auto left = with_axes_merged<kRowAxis + 1, kSummed.count>(
      arranged<kBatch.then(kRows).then(kSummed)>(a), call);
  const auto whole = arranged<kLeading.then(kSummed).then(kColumns)>(b);
  const auto right = with_axes_merged<kRowAxis, kSummed.count>(
      with_axes_merged<kRowAxis + kSummed.count, kColumns.count>(whole, call), call);
  const auto product = dot(left, right, {}, call.caller);
  constexpr Labels kResult = kBatch.then(kRows).then(kColumns);
  if constexpr (kColumns.count == 0) {
    return labelled<kResult>(squeeze(product, -1));
  } else if constexpr (kColumns.count == 1) {
    return labelled<kResult>(as_expr(product));
  } else {
    Shape<kResult.count> shape;
    for (int axis = 0; axis < shape.rank; ++axis) {
      shape[axis] = axis <= kRowAxis ? left.extents[axis] : whole.extents[axis - shape.rank];
    }
    return labelled<kResult>(reshape(product, shape, call.caller));
  }
}

/// A label must have one extent in both. A matrix product of floating values goes to `dot`, and
/// anything else is a formula.
template <Labels kNeeded, class First, class Second>
auto contracted(const First& first, const Second& second, const Call& call) {
  const auto a = only_needed<Second::labels.then(kNeeded)>(first, call);
  const auto b = only_needed<First::labels.then(kNeeded)>(second, call);
  using A = std::remove_const_t<decltype(a)>;
  using B = std::remove_const_t<decltype(b)>;
  constexpr Labels kBatch = A::labels.within(B::labels).within(kNeeded);
  constexpr Labels kSummed = A::labels.within(B::labels).without(kNeeded);
  constexpr Labels kOfA = A::labels.without(B::labels);
  constexpr Labels kOfB = B::labels.without(A::labels);
  constexpr bool kMayUseDot =
      kSummed.count > 0 && kFloating<ResultOf<decltype(a.formula), decltype(b.formula)>>;
  if constexpr (kMayUseDot && kOfA.count > 0) {
    return by_dot<kBatch, kOfA, kSummed, kOfB>(a, b, call);
  } else if constexpr (kMayUseDot && kOfB.count > 0) {
    return by_dot<kBatch, kOfB, kSummed, kOfA>(b, a, call);
  } else {
    constexpr Labels kResult = kBatch.then(kOfA).then(kOfB);
    constexpr Labels kAll = kResult.then(kSummed);
    // The product's type is at least as wide as the whole result's.
    return labelled<kResult>(
        sum_of_last<kSummed.count, true>(arranged<kAll>(a) * arranged<kAll>(b), call));
  }
}

/// Integers are summed in wider lanes, and a product of them has its operands' type.
template <class T, class E>
auto as_product_type(const E& formula) {
  if constexpr (std::is_same_v<ValueOf<E>, T>) {
    return formula;
  } else {
    return cast<T>(formula);
  }
}

}  // namespace gnomon::detail
