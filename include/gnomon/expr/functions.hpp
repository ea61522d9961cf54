#pragma once

#include <gnomon/core/libm.hpp>
#include <gnomon/expr/operators.hpp>

namespace gnomon {

struct GeluOptions {
  /// The form with `tanh` in place of `erf`.
  bool approximate = false;
};

namespace detail::op {

template <class P>
GNOMON_DETAIL_INLINE P logistic(const P& x) {
  using T = typename P::Value;
  const P small = exp_of_negative(-fabs(x));
  return choose(x >= T{0}, P(1), small) / (small + T{1});
}

template <class P>
GNOMON_DETAIL_INLINE P absolute(const P& x) {
  if constexpr (kFloating<typename P::Value>) {
    return fabs(x);
  } else {
    return choose(x < 0, -x, x);
  }
}

template <class P>
GNOMON_DETAIL_INLINE auto finite_lanes(const P& x) {
  if constexpr (kFloating<typename P::Value>) {
    return fabs(x) < kInfinity<typename P::Value>;
  } else {
    return typename P::Mask(true);
  }
}

/// The gradient of a maximum or minimum for one operand. Equal operands share it.
template <class P>
GNOMON_DETAIL_INLINE P unless_beaten(const P& dy, const typename P::Mask& is_beaten,
                                     const typename P::Mask& is_tied) {
  return choose(is_beaten, P(0), choose(is_tied, dy * typename P::Value{0.5}, dy));
}

/// These two give NaN if either operand is NaN.
struct Maximum {
  static constexpr bool selects = true;
  static constexpr bool prefers_larger = true;
  static constexpr int cost = 2;
  static constexpr bool any_precision = true;

  template <class T>
  GNOMON_DETAIL_INLINE static T identity() {
    return kBottom<T>;
  }

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {
    return maximum_of(a, b);
  }

  template <int k, class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<k>, const P& dy, Unread /*y*/, const P& a,
                                  const P& b) const {
    return unless_beaten(dy, k == 0 ? a < b : a > b, a == b);
  }
};

struct Minimum {
  static constexpr bool selects = true;
  static constexpr bool prefers_larger = false;
  static constexpr int cost = 2;
  static constexpr bool any_precision = true;

  template <class T>
  GNOMON_DETAIL_INLINE static T identity() {
    return kTop<T>;
  }

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {
    return minimum_of(a, b);
  }

  template <int k, class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<k>, const P& dy, Unread /*y*/, const P& a,
                                  const P& b) const {
    return unless_beaten(dy, k == 0 ? a > b : a < b, a == b);
  }
};

struct Clip {
  static constexpr bool selects = true;
  static constexpr int cost = 4;
  static constexpr bool any_precision = true;

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& x, const P& low, const P& high) const {
    return Minimum{}(Maximum{}(x, low), high);
  }

  template <int k, class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<k>, const P& dy, Unread /*y*/, const P& x, const P& low,
                                  const P& high) const {
    if constexpr (k == 0) return choose((x >= low) & (x <= high), dy, P(0));
    if constexpr (k == 1) return choose((x < low) & (low < high), dy, P(0));
    if constexpr (k == 2) return choose((x > high) | (high < low), dy, P(0));
  }
};

struct Where {
  static constexpr bool selects = true;
  static constexpr int cost = 1;
  static constexpr bool any_precision = true;

  template <class Mask, class P>
  GNOMON_DETAIL_INLINE P operator()(const Mask& condition, const P& a, const P& b) const {
    return choose(condition, loaded_whole(a), loaded_whole(b));
  }

  /// The lanes in which operand k gets `dy`. In the others nothing under it gets anything.
  template <int k, class Mask>
  GNOMON_DETAIL_INLINE static Mask lanes_of(Constant<k>, const Mask& condition) {
    return k == 1 ? condition : !condition;
  }

  template <int k, class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<k>, const P& dy, Unread /*y*/,
                                  const typename P::Mask& /*condition*/, Unread /*a*/,
                                  Unread /*b*/) const {
    return dy;
  }
};

struct Power {
  static constexpr int cost = 40;
  static constexpr bool any_precision = true;

  template <class T>
  GNOMON_DETAIL_INLINE static T of(T base, T exponent) {
    // A negative power is a fraction, cut to 0 like a quotient.
    if constexpr (std::is_signed_v<T>) {
      if (exponent < 0 && base != 1 && base != -1) return 0;
      if (exponent < 0) exponent &= 1;
    }
    using Bits = std::make_unsigned_t<T>;
    Bits result = 1;
    auto square = static_cast<Bits>(base);
    for (auto rest = static_cast<Bits>(exponent); rest != 0; rest /= 2) {
      if (rest % 2 != 0) result *= square;
      square *= square;
    }
    return static_cast<T>(result);
  }

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& base, const P& exponent) const {
    using T = typename P::Value;
    if constexpr (kFloating<T>) {
      return pow(base, exponent);
    } else {
      return lanewise<T>([](T x, T y) { return of(x, y); }, base, exponent);
    }
  }

  template <class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<0>, const P& dy, Unread /*y*/, const P& base,
                                  const P& exponent) const {
    using T = typename P::Value;
    return choose(exponent == T{0}, P(0), dy * exponent * pow(base, exponent - T{1}));
  }

  template <class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<1>, const P& dy, const P& y, const P& base,
                                  const P& exponent) const {
    using T = typename P::Value;
    return dy * choose((base == T{0}) & (exponent >= T{0}), P(0), y * log(base));
  }

  /// The usual small exponents are a product or a root.
  template <class T>
  struct ToNumber {
    T number;

    template <class P>
    GNOMON_DETAIL_INLINE P operator()(const P& x, const P& exponent) const {
      if (__builtin_expect(is(2), 1)) return x * x;
      if (is(3)) return x * x * x;
      if (is(4)) return (x * x) * (x * x);
      if constexpr (kFloating<T>) {
        if (is(-1)) return T{1} / x;
        if (is(0.5)) return choose(x == -kInfinity<T>, P(kInfinity<T>), fabs(sqrt(x)));
      }
      return is(1) ? x : Power{}(x, exponent);
    }

    template <class P>
    GNOMON_DETAIL_INLINE P gradient(Constant<0>, const P& dy, Unread /*y*/, const P& x,
                                    const P& exponent) const {
      if (is(0)) return P(0);
      if (is(0.5)) return dy * exponent * rsqrt(x);
      return dy * exponent * ToNumber{number - 1}(x, exponent - T{1});
    }

    GNOMON_DETAIL_INLINE bool is(double value) const {
      using Bits = SignedOfSize<sizeof(T)>;
      return bits_as<Bits>(number) == bits_as<Bits>(static_cast<T>(value));
    }
  };

  template <class T>
  GNOMON_DETAIL_INLINE static ToNumber<T> with_number(T number) {
    return {number};
  }
};

/// `x * weight(x)`, where the weight is the normal distribution function or its approximation.
struct Gelu {
  static constexpr int cost = 30;
  static constexpr bool any_precision = true;
  static constexpr double kSlope = 1.5957691216057308;  // 2 sqrt(2 / pi)
  static constexpr double kCubic = 0.044715;

  bool approximate;

  template <class P>
  GNOMON_DETAIL_INLINE P weight(const P& x) const {
    using T = typename P::Value;
    if (approximate) {
      return logistic(x * (x * x * static_cast<T>(kSlope * kCubic) + static_cast<T>(kSlope)));
    }
    return erf(x * static_cast<T>(0.7071067811865476)) * T{0.5} + T{0.5};
  }

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& x) const {
    using T = typename P::Value;
    if constexpr (requires { exact_gelu(x); }) {
      if (!approximate) return exact_gelu(x);
    }
    return choose(x == -kInfinity<T>, P(0), x * weight(x));
  }

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& dy, const P& x) const {
    using T = typename P::Value;
    if constexpr (requires { exact_gelu_slope(x); }) {
      if (!approximate) return dy * exact_gelu_slope(x);
    }
    // Further out the density is 0, and its other factors could overflow.
    const P near = choose(fabs(x) > T{40}, P(0), x);
    const P w = weight(x);
    const P density =
        approximate
            ? w * (T{1} - w) *
                  (near * near * static_cast<T>(3 * kSlope * kCubic) + static_cast<T>(kSlope))
            : exp_of_negative(near * near * T{-0.5}) * static_cast<T>(0.3989422804014327);
    return dy * (w + near * density);
  }

  template <class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<0>, const P& dy, Unread /*y*/, const P& x) const {
    return (*this)(dy, x);
  }
};

/// What the gradient of a function of one operand reads.
enum class Reads { nothing, x, y };

template <bool kIsRead, class P>
using PackIf = std::conditional_t<kIsRead, P, Unread>;

}  // namespace detail::op

// Defines the function `name(e)`. `kind` says in which type; `formula` is of the pack `x`. `rule`
// is its gradient, of `dy` and of what it `reads`: x, or the result y.
#define GNOMON_DETAIL_FUNCTION(name, kind, instructions, formula, reads, rule)      \
  namespace detail::op {                                                            \
  struct name##_of {                                                                \
    static constexpr int cost = instructions;                                       \
    static constexpr bool any_precision = true;                                     \
    template <class P, class T = typename P::Value>                                 \
    GNOMON_DETAIL_INLINE auto operator()(const P& x) const {                        \
      return formula;                                                               \
    }                                                                               \
    template <class P, class T = typename P::Value>                                 \
    GNOMON_DETAIL_INLINE P                                                          \
    gradient(Constant<0>, [[maybe_unused]] const P& dy,                             \
             [[maybe_unused]] const PackIf<Reads::reads == Reads::y, P>& y,         \
             [[maybe_unused]] const PackIf<Reads::reads == Reads::x, P>& x) const { \
      return rule;                                                                  \
    }                                                                               \
  };                                                                                \
  }                                                                                 \
  template <Expression E>                                                           \
  [[nodiscard]] GNOMON_DETAIL_BUILDS auto name(E&& source) {                        \
    return detail::kind(#name, detail::op::name##_of{}, std::forward<E>(source));   \
  }

namespace detail {

/// Integers are whole already.
template <class Op, class E>
auto rounding(const char* name, const Op& op, E&& source) {
  if constexpr (kFloating<ValueOf<E>>) {
    return floating(name, op, std::forward<E>(source));
  } else {
    return as_expr(std::forward<E>(source));
  }
}

}  // namespace detail

// NOLINTBEGIN(misc-redundant-expression): `x != x` finds NaN
GNOMON_DETAIL_FUNCTION(exp, floating, 16, exp(x), y, (dy * y))
GNOMON_DETAIL_FUNCTION(expm1, floating, 22, expm1(x), y, (dy * (y + T{1})))
GNOMON_DETAIL_FUNCTION(log, floating, 28, log(x), x, dy / x)
GNOMON_DETAIL_FUNCTION(log1p, floating, 38, log1p(x), x, dy / (x + T{1}))
GNOMON_DETAIL_FUNCTION(sqrt, floating, 8, sqrt(x), y, dy / (y + y))
GNOMON_DETAIL_FUNCTION(rsqrt, floating, 12, rsqrt(x), y, (dy * (y * y * y * T{-0.5})))
GNOMON_DETAIL_FUNCTION(tanh, floating, 24, tanh(x), y, (dy * (T{1} - y * y)))
GNOMON_DETAIL_FUNCTION(sigmoid, floating, 22, logistic(x), y, (dy * y * (T{1} - y)))
GNOMON_DETAIL_FUNCTION(erf, floating, 32, erf(x), x,
                       (dy * exp_of_negative(-x * x) * static_cast<T>(1.1283791670955126)))
GNOMON_DETAIL_FUNCTION(sin, floating, 40, sin(x), x, (dy * cos(x)))
GNOMON_DETAIL_FUNCTION(cos, floating, 40, cos(x), x, (-dy * sin(x)))
GNOMON_DETAIL_FUNCTION(floor, rounding, 6, floor(x), nothing, P(0))
GNOMON_DETAIL_FUNCTION(ceil, rounding, 6, ceil(x), nothing, P(0))
GNOMON_DETAIL_FUNCTION(round, rounding, 10, round(x), nothing, P(0))
GNOMON_DETAIL_FUNCTION(abs, arithmetic, 1, absolute(x), x,
                       choose(x > T{0}, dy, choose(x < T{0}, -dy, P(0))))
GNOMON_DETAIL_FUNCTION(square, arithmetic, 1, Multiply{}(x, x), x, (dy * (x + x)))
GNOMON_DETAIL_FUNCTION(relu, arithmetic, 1, choose(x < T{0}, P(0), x), x,
                       choose(x <= T{0}, P(0), dy))
GNOMON_DETAIL_FUNCTION(sign, arithmetic, 2, choose(x > T{0}, P(1), choose(x < T{0}, -P(1), x)),
                       nothing, P(0))
GNOMON_DETAIL_FUNCTION(isnan, predicate, 1, x != x, nothing, P(0))
GNOMON_DETAIL_FUNCTION(isfinite, predicate, 2, finite_lanes(x), nothing, P(0))
// NOLINTEND(misc-redundant-expression)

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto maximum(A&& a, B&& b) {
  return detail::arithmetic("maximum", detail::op::Maximum{}, std::forward<A>(a),
                            std::forward<B>(b));
}

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto minimum(A&& a, B&& b) {
  return detail::arithmetic("minimum", detail::op::Minimum{}, std::forward<A>(a),
                            std::forward<B>(b));
}

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto pow(A&& base, B&& exponent) {
  return detail::arithmetic("pow", detail::op::Power{}, std::forward<A>(base),
                            std::forward<B>(exponent));
}

template <class E, class Low, class High>
  requires detail::Operands<E, Low, High>
[[nodiscard]] auto clip(E&& source, Low&& low, High&& high) {
  return detail::arithmetic("clip", detail::op::Clip{}, std::forward<E>(source),
                            std::forward<Low>(low), std::forward<High>(high));
}

/// `a` where the condition is not 0, else `b`. The other one has no effect, even if NaN.
template <class Condition, class A, class B>
  requires detail::Operands<Condition, A, B>
[[nodiscard]] auto where(Condition&& condition, A&& a, B&& b) {
  using T = detail::ResultOf<A, B>;
  using L = detail::Lane<T>;
  constexpr bool kProvisional = detail::kProvisionalResult<A, B>;
  auto chosen = detail::map_of<T>("where", detail::op::Where{},
                                  detail::operand_in<bool>(std::forward<Condition>(condition)),
                                  detail::operand_in<L, kProvisional>(std::forward<A>(a)),
                                  detail::operand_in<L, kProvisional>(std::forward<B>(b)));
  if constexpr (detail::kNarrowInteger<T>) {
    return detail::map_of<T>("where", detail::ConvertTo<T>{}, chosen);
  } else {
    return chosen;
  }
}

template <Expression E>
[[nodiscard]] auto gelu(E&& x, GeluOptions options = {}) {
  return detail::floating("gelu", detail::op::Gelu{options.approximate}, std::forward<E>(x));
}

template <Expression Dy, Expression E>
[[nodiscard]] auto gelu_grad(Dy&& dy, E&& x, GeluOptions options = {},
                             SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"gelu_grad", caller};
  auto slope = detail::checked_expr(std::forward<Dy>(dy), call);
  auto input = detail::checked_expr(std::forward<E>(x), call);
  detail::check_same_shape("dy", slope.extents, "x", input.extents, call);
  return detail::floating(call.name, detail::op::Gelu{options.approximate}, slope, input);
}

}  // namespace gnomon
