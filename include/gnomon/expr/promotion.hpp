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

/// Whether lanes of 32 bits, unsigned or else signed, may fail to hold an integer operand. A number
/// of that size meets `uint32_t` as it does in C++.
template <class E, bool kUnsigned>
constexpr bool is_wide_integer() {
  if constexpr (Expression<E>) {
    using T = ValueOf<E>;
    return sizeof(T) == 8 || (kUnsigned ? std::is_signed_v<T> : kUnsignedLane<T>);
  } else {
    return kUnsigned ? sizeof(E) == 8
                     : std::is_same_v<ElementOf<std::remove_cvref_t<E>>, std::int64_t>;
  }
}

template <class T, class... E>
constexpr auto operand_lane() {
  if constexpr (kFloating<T> || sizeof(T) == 8) {
    return Lane<T>{};
  } else if constexpr ((is_wide_integer<E, kUnsignedLane<T>>() || ...)) {
    return std::int64_t{};
  } else {
    return NumericLane<T>{};
  }
}

/// The lanes that the arithmetic is done in. They hold every integer operand whole, so that
/// `bytes < 300` is true and `bytes / 300` is 0.
template <class... E>
using OperandLane = decltype(operand_lane<ResultOf<E...>, E...>());

}  // namespace gnomon::detail
