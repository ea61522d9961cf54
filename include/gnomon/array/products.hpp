#pragma once

#include <gnomon/array/axes.hpp>
#include <gnomon/array/contraction.hpp>

// Floating matrix products go to `dot`, and link as it does. Those of integers are formulas.
namespace gnomon {

/// The sums of products along one axis, which counts in the shape that the two broadcast to.
template <Expression A, Expression B>
[[nodiscard]] auto vecdot(A&& left, B&& right, int axis = -1,
                          SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"vecdot", caller};
  const auto a = detail::checked_expr<true>(std::forward<A>(left), call);
  const auto b = detail::checked_expr<true>(std::forward<B>(right), call);
  const auto shape = detail::common_shape(call, a.extents, b.extents);
  axis = detail::checked_axis(axis, shape, call) - shape.rank;
  if (a.size(axis, caller) != b.size(axis, caller))
    call.fail("shapes ", a.extents, " and ", b.extents, " must agree on the axis that is summed");
  return detail::as_product_type<detail::ResultOf<A, B>>(sum(a * b, axis, caller));
}

/// As `dot`, and for integers too.
template <Expression A, Expression B>
[[nodiscard]] auto matmul(A&& left, B&& right, SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<A> > 0 && detail::kRankOf<B> > 0,
                "gnomon: wrong rank: matmul needs operands with an axis");
  if constexpr (detail::kFloating<detail::ResultOf<A, B>>) {
    return dot(std::forward<A>(left), std::forward<B>(right), {}, caller);
  } else if constexpr (detail::kRankOf<B> == 1) {
    return vecdot(std::forward<A>(left), std::forward<B>(right), -1, caller);
  } else if constexpr (detail::kRankOf<A> == 1) {
    return vecdot(expand_dims(std::forward<A>(left), -1, caller), std::forward<B>(right), -2,
                  caller);
  } else {
    return vecdot(expand_dims(std::forward<A>(left), -1, caller),
                  expand_dims(std::forward<B>(right), -3, caller), -2, caller);
  }
}

/// Sums the products over the last `kAxes` of a and the first of b.
template <int kAxes = 2, Expression A, Expression B>
[[nodiscard]] auto tensordot(A&& left, B&& right,
                             SourceLocation caller = SourceLocation::current()) {
  constexpr int kFree = detail::kRankOf<A> - kAxes;
  static_assert(kAxes >= 0 && kFree >= 0 && kAxes <= detail::kRankOf<B>,
                "gnomon: wrong rank: tensordot sums more axes than an operand has");
  const detail::Call call{"tensordot", caller};
  const auto a = detail::checked_expr<true>(std::forward<A>(left), call);
  const auto b = detail::checked_expr<true>(std::forward<B>(right), call);
  for (int k = 0; k < kAxes; ++k) {
    if (a.extents[kFree + k] != b.extents[k])
      call.fail("shapes ", a.extents, " and ", b.extents,
                " must agree on the axes that are summed");
  }
  using detail::Labels;
  constexpr Labels kOfA = Labels::numbered(0, detail::kRankOf<A>);
  constexpr Labels kOfB = Labels::numbered(kFree, detail::kRankOf<B>);
  constexpr Labels kResult = kOfA.without(kOfB).then(kOfB.without(kOfA));
  const auto product =
      detail::contracted<kResult>(detail::labelled<kOfA>(a), detail::labelled<kOfB>(b), call);
  return detail::as_product_type<detail::ResultOf<A, B>>(detail::arranged<kResult>(product));
}

/// Over the listed axes of each.
template <Expression A, Expression B, int K>
[[nodiscard]] auto tensordot(A&& left, B&& right, const int (&axes_of_left)[K],
                             const int (&axes_of_right)[K],
                             SourceLocation caller = SourceLocation::current()) {
  int last[K];
  int first[K];
  for (int k = 0; k < K; ++k) {
    last[k] = k - K;
    first[k] = k;
  }
  return tensordot<K>(moveaxis(std::forward<A>(left), axes_of_left, last, caller),
                      moveaxis(std::forward<B>(right), axes_of_right, first, caller), caller);
}

template <Expression A, Expression B, std::integral Count>
auto tensordot(A&& left, B&& /*right*/, Count /*axes*/) {
  static_assert(detail::kNever<A>,
                "gnomon: the rank cannot depend on a number: write tensordot<n>(a, b)");
  return +std::forward<A>(left);
}

}  // namespace gnomon
