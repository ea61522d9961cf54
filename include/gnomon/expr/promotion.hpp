#pragma once

#include <gnomon/tensor/expression.hpp>

// PyTorch's rules: numbers defer to tensors of rank 0, and those to tensors with axes, unless they
// are of a higher kind (bool, then integer, then floating).
namespace gnomon::detail {

template <class T, int kTier>
struct Ranked {
  using type = T;
};

template <class E>
constexpr auto ranked() {
  using Plain = std::remove_cvref_t<E>;
  if constexpr (Expression<E>) {
    return Ranked<ValueOf<E>, (kRankOf<E> > 0 ? 2 : 1)>{};
  } else if constexpr (std::is_same_v<Plain, bool>) {
    return Ranked<bool, 0>{};
  } else {
    return Ranked<std::conditional_t<kFloating<Plain>, float, std::int64_t>, 0>{};
  }
}

template <class A, int kTierA, class B, int kTierB>
constexpr auto operator|(Ranked<A, kTierA> a, Ranked<B, kTierB> b) {
  if constexpr (kCategory<A> > kCategory<B> || (kCategory<A> == kCategory<B> && kTierA > kTierB)) {
    return a;
  } else if constexpr (kCategory<A> < kCategory<B> || kTierA < kTierB) {
    return b;
  } else {
    return Ranked<Promoted<A, B>, kTierA>{};
  }
}

/// The element type of an arithmetic result.
template <class... E>
using ResultOf = typename decltype((ranked<E>() | ...))::type;

template <class E>
constexpr bool is_wide_integer() {
  if constexpr (Expression<E>) {
    return std::is_same_v<ValueOf<E>, std::int64_t>;
  } else {
    return std::is_same_v<ElementOf<std::remove_cvref_t<E>>, std::int64_t>;
  }
}

/// The lanes that the arithmetic is done in. They hold every integer operand whole, so that
/// `bytes < 300` is true and `bytes / 300` is 0.
template <class... E>
using OperandLane =
    std::conditional_t<kFloating<ResultOf<E...>>, Lane<ResultOf<E...>>,
                       std::conditional_t<(is_wide_integer<E>() || ... ||
                                           std::is_same_v<ResultOf<E...>, std::int64_t>),
                                          std::int64_t, std::int32_t>>;

}  // namespace gnomon::detail
