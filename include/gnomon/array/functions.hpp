#pragma once

#include <gnomon/array/pack_math.hpp>
#include <gnomon/expr/functions.hpp>

// The standard's element-wise maths.
namespace gnomon {
namespace detail::op {

/// 0 where the divisor is, as for PyTorch's gradients at the origin.
template <class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P quotient_or_zero(const P& a, const P& b) {
  return choose(b == T{0}, P(0), a / b);
}

/// Python's `%` or `//`, from the quotient that C++ cuts toward 0.
template <bool kRemainder, class Truncating = Divide>
struct Floored {
  static constexpr int cost = 12;
  static constexpr bool any_precision = std::is_same_v<Truncating, Divide>;

  Truncating truncating;

  template <class P, class T = typename P::Value>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {
    if constexpr (kFloating<T>) {
      const P rest = fmod(a, b);
      const auto is_opposite = choose(b<T{0}, rest> T{0}, rest < T{0});
      if constexpr (kRemainder) return with_sign_of(b, fabs(choose(is_opposite, rest + b, rest)));
      // `floor(a / b)` would be 1 too large where that quotient is rounded up to a whole number.
      const P near = (a - rest) / b - choose(is_opposite, P(1), P(0));
      const P whole = choose(near - floor(near) > T{0.5}, floor(near) + T{1}, floor(near));
      return choose(b == T{0}, a / b, with_sign_of(choose(has_sign_bit(b), -a, a), fabs(whole)));
    } else {
      const P quotient = truncating(a, b);
      const P rest = choose(b == T{0}, P(0), a - quotient * b);
      const auto is_opposite = (rest != T{0}) & ((rest ^ b) < T{0});
      return kRemainder ? choose(is_opposite, rest + b, rest)
                        : choose(is_opposite, quotient - T{1}, quotient);
    }
  }

  template <int k, class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<k>, const P& dy, Unread /*y*/, const P& a,
                                  const P& b) const {
    if constexpr (!kRemainder) return P(0);
    return k == 0 ? dy : -dy * Floored<false>{}(a, b);
  }
};

/// The next value of type `Element` from a toward b.
template <class Element>
struct NextAfter {
  static constexpr int cost = 10;
  static constexpr unsigned passes_gradient = 0b01;

  template <class P, class T = typename P::Value>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {
    using Bits = SignedOfSize<sizeof(T)>;
    constexpr bool kIsHalf = std::is_same_v<Element, float16>;
    constexpr Bits kUnit = kShortFloat<Element> ? 1 << (kIsHalf ? 13 : 16) : 1;
    const P size = fabs(a);
    const auto shrinks = choose(a < b, a<T{0}, a> T{0});
    const auto bits = reinterpret<Bits>(size);
    P next = reinterpret<T>(choose(shrinks, bits - kUnit, bits + kUnit));
    if constexpr (kIsHalf) {
      // Its subnormals and its infinity are not where those of `float` are.
      next = choose(size < 0x1p-13F, choose(shrinks, size - 0x1p-24F, size + 0x1p-24F), next);
      next = choose(next > 65504.0F, choose(shrinks, P(65504), P(kInfinity<T>)), next);
    }
    return choose((a < b) | (a > b), with_sign_of(choose(a == T{0}, b, a), next),
                  choose(a == b, b, a + b));
  }

  template <class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<1>, const P& /*dy*/, Unread /*y*/, Unread /*a*/,
                                  Unread /*b*/) const {
    return P(0);
  }
};

}  // namespace detail::op

GNOMON_DETAIL_FUNCTION(tan, floating, 60, sin(x) / cos(x), y, (dy * (y * y + T{1})))
GNOMON_DETAIL_FUNCTION(asin, floating, 28, arcsine(x), x, (dy * rsqrt((T{1} - x) * (T{1} + x))))
GNOMON_DETAIL_FUNCTION(acos, floating, 28, arccosine(x), x, (-dy * rsqrt((T{1} - x) * (T{1} + x))))
GNOMON_DETAIL_FUNCTION(atan, floating, 28, with_sign_of(x, first_quadrant_angle(fabs(x), P(1))), x,
                       dy / (x * x + T{1}))
GNOMON_DETAIL_FUNCTION(sinh, floating, 36, hyperbolic<true>(x), x, (dy * hyperbolic<false>(x)))
GNOMON_DETAIL_FUNCTION(cosh, floating, 28, hyperbolic<false>(x), x, (dy * hyperbolic<true>(x)))
GNOMON_DETAIL_FUNCTION(asinh, floating, 56, area_sine(x), x, dy / hypotenuse(x, P(1)))
GNOMON_DETAIL_FUNCTION(acosh, floating, 52, area_cosine(x), x,
                       (dy * rsqrt((x - T{1}) * (x + T{1}))))
GNOMON_DETAIL_FUNCTION(atanh, floating, 48, area_tangent(x), x, dy / ((T{1} - x) * (T{1} + x)))
GNOMON_DETAIL_FUNCTION(log2, floating, 38, logarithm<2>(x), x, (dy * static_cast<T>(kLog2E) / x))
GNOMON_DETAIL_FUNCTION(log10, floating, 40, logarithm<10>(x), x, (dy * static_cast<T>(kLog10E) / x))
GNOMON_DETAIL_FUNCTION(reciprocal, floating, 4, T{1} / x, y, (-dy * y * y))
GNOMON_DETAIL_FUNCTION(trunc, rounding, 8, with_sign_of(x, floor(fabs(x))), nothing, P(0))
/// The standard's `round`, which takes halves to the even neighbour.
GNOMON_DETAIL_FUNCTION(rint, rounding, 6, nearest(x), nothing, P(0))
GNOMON_DETAIL_FUNCTION(isinf, predicate, 3, (!finite_lanes(x)) & (x <= x), nothing, P(0))
GNOMON_DETAIL_FUNCTION(signbit, predicate, 1, has_sign_bit(x), nothing, P(0))

// Defines the floating function `name(a, b)`. The formulas are of the packs `a`, `b` and `dy`.
#define GNOMON_DETAIL_FUNCTION_OF_TWO(name, instructions, formula, rule_of_a, rule_of_b) \
  namespace detail::op {                                                                 \
  struct name##_of {                                                                     \
    static constexpr int cost = instructions;                                            \
    static constexpr bool any_precision = true;                                          \
    template <class P>                                                                   \
    GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {                    \
      return formula;                                                                    \
    }                                                                                    \
    template <int k, class P, class T = typename P::Value>                               \
    GNOMON_DETAIL_INLINE P gradient(Constant<k>, const P& dy, Unread /*y*/, const P& a,  \
                                    const P& b) const {                                  \
      return dy * (k == 0 ? (rule_of_a) : (rule_of_b));                                  \
    }                                                                                    \
  };                                                                                     \
  }                                                                                      \
  template <class A, class B>                                                            \
    requires detail::Operands<A, B>                                                      \
  [[nodiscard]] auto name(A&& a, B&& b) {                                                \
    return detail::floating(#name, detail::op::name##_of{}, std::forward<A>(a),          \
                            std::forward<B>(b));                                         \
  }
GNOMON_DETAIL_FUNCTION_OF_TWO(atan2, 34, arctangent(a, b), quotient_or_zero(b, (a * a + b * b)),
                              quotient_or_zero(-a, (a * a + b * b)))
GNOMON_DETAIL_FUNCTION_OF_TWO(hypot, 26, hypotenuse(a, b), quotient_or_zero(a, hypotenuse(a, b)),
                              quotient_or_zero(b, hypotenuse(a, b)))
GNOMON_DETAIL_FUNCTION_OF_TWO(logaddexp, 60, log_of_summed_exps(a, b), logistic(a - b),
                              logistic(b - a))
GNOMON_DETAIL_FUNCTION_OF_TWO(copysign, 3, with_sign_of(b, fabs(a)),
                              choose(a == T{0}, P(0),
                                     (with_sign_of(a, P(1)) * with_sign_of(b, P(1)))),
                              P(0))
#undef GNOMON_DETAIL_FUNCTION_OF_TWO

namespace detail {

template <bool kRemainder, class A, class B>
auto floored_division(const char* name, A&& a, B&& b) {
  using Truncating = decltype(division_for<op::Divide, A>(b));
  return arithmetic(name, op::Floored<kRemainder, Truncating>{division_for<op::Divide, A>(b)},
                    std::forward<A>(a), std::forward<B>(b));
}

/// An operand with the value that an element of type T would hold.
template <class T, class E>
auto as_element(E&& operand) {
  if constexpr (Number<E>) {
    return static_cast<compute_t<T>>(static_cast<T>(static_cast<compute_t<T>>(operand)));
  } else {
    return cast<T>(std::forward<E>(operand));
  }
}

}  // namespace detail

/// Python's `a // b`. An integer divisor of 0 gives 0.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto floor_divide(A&& a, B&& b) {
  return detail::floored_division<false>("floor_divide", std::forward<A>(a), std::forward<B>(b));
}

/// Python's `a % b`, which has the sign of b.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto remainder(A&& a, B&& b) {
  return detail::floored_division<true>("remainder", std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto nextafter(A&& from, B&& toward) {
  using T = detail::AsFloating<detail::ResultOf<A, B>>;
  return detail::floating("nextafter", detail::op::NextAfter<T>{},
                          detail::as_element<T>(std::forward<A>(from)),
                          detail::as_element<T>(std::forward<B>(toward)));
}

}  // namespace gnomon
