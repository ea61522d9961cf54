#pragma once

#include <gnomon/array/serial_math.hpp>
#include <gnomon/simd/isa.hpp>

// Elementary functions on the packs of either device, built on `exp`, `log` and `sqrt`.
namespace gnomon::detail::op {

/// Polynomials list their coefficients from degree 0 up, and are Chebyshev fits.
template <class T>
struct MathConstants;

template <>
struct MathConstants<float> {
  /// (atan(t) - t) / t^3 in t^2, for t <= 1: within 1.6e-8.
  static constexpr Array<float, 9> atan_tail{{-0.333333317F, 0.199997393F, -0.142785687F,
                                              0.110337641F, -0.0865688043F, 0.0625016944F,
                                              -0.035871539F, 0.0135077714F, -0.00238699732F}};
  /// (asin(s) - s) / s^3 in s^2, for s <= 1/2: within 4.2e-9.
  static constexpr Array<float, 6> asin_tail{
      {0.166666663F, 0.0750009454F, 0.0445994015F, 0.0311006627F, 0.0171492384F, 0.0336908472F}};
  /// What pi / 2 loses when it is rounded.
  static constexpr float half_pi_low = -4.371139e-08F;
  /// The high part is short, so that its product with an exponent is exact.
  static constexpr float log10_2_high = 0x1.344p-2F;
  static constexpr float log10_2_low = 4.60503898e-06F;
  /// A number up to this size, or down to its reciprocal, can be squared.
  static constexpr float safe_to_square = 0x1p50F;
  /// These bring any other number into that range.
  static constexpr float shrinks = 0x1p-80F;
  static constexpr float grows = 0x1p100F;
};

template <>
struct MathConstants<double> {
  /// Within 5e-18.
  static constexpr Array<double, 21> atan_tail{
      {-0.3333333333333333,    0.19999999999999554,  -0.14285714285648404,   0.11111111107234799,
       -0.09090908969557403,   0.07692305354678655,  -0.06666636435777692,   0.05882074956371294,
       -0.05261265735709454,   0.04752086773576656,  -0.04308119655330471,   0.03872640214042632,
       -0.033750132001619734,  0.027567942297344678, -0.020238706986393514,  0.012756172907694298,
       -0.006575683344151699,  0.002622977891906089, -0.0007518472526973822, 0.0001368724853148122,
       -1.1832505417555692e-05}};
  /// Within 1.5e-17.
  static constexpr Array<double, 13> asin_tail{
      {0.16666666666666669, 0.07499999999998433, 0.04464285714635543, 0.030381944138531247,
       0.02237217294214989, 0.017352392720869973, 0.013971212973552933, 0.011479177415184906,
       0.01032281435018578, 0.005457506718640358, 0.01740087944269402, -0.014851887071247204,
       0.028757851367421566}};
  static constexpr double half_pi_low = 6.123233995736766e-17;
  static constexpr double log10_2_high = 0x1.34413508p-2;
  static constexpr double log10_2_low = 1.1451100898021838e-10;
  static constexpr double safe_to_square = 0x1p500;
  static constexpr double shrinks = 0x1p-600;
  static constexpr double grows = 0x1p700;
};

inline constexpr double kHalfPi = 1.5707963267948966;
inline constexpr double kLn2 = 0.6931471805599453;
inline constexpr double kLog2E = 1.4426950408889634;
inline constexpr double kLog10E = 0.4342944819032518;

template <class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE auto has_sign_bit(const P& x) {
  if constexpr (kFloating<T>) {
    return reinterpret<SignedOfSize<sizeof(T)>>(x) < 0;
  } else {
    return x < T{0};
  }
}

/// `kQuarters` right angles less an angle.
template <int kQuarters, class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P complement(const P& angle) {
  return (kQuarters * static_cast<T>(kHalfPi) - angle) + kQuarters * MathConstants<T>::half_pi_low;
}

/// The angle of the point (x, y), whose coordinates are not negative.
template <class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P first_quadrant_angle(const P& y, const P& x) {
  constexpr auto kTail = MathConstants<T>::atan_tail;
  const auto is_steep = y > x;
  const P ratio = choose(is_steep, x, y) / choose(is_steep, y, x);
  // Two zeros or two infinities have no ratio.
  const P t = choose(x == y, choose(x == T{0}, P(0), P(1)), ratio);
  const P angle = polynomial(t * t, kTail) * (t * t * t) + t;
  return choose(is_steep, complement<1>(angle), angle);
}

template <class P>
GNOMON_DETAIL_INLINE P arctangent(const P& y, const P& x) {
  const P angle = first_quadrant_angle(fabs(y), fabs(x));
  return with_sign_of(y, choose(has_sign_bit(x), complement<2>(angle), angle));
}

/// asin(size) up to 1/2, and beyond that acos(size), which is 2 asin(sqrt((1 - size) / 2)).
template <class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P small_arc(const P& size) {
  constexpr auto kTail = MathConstants<T>::asin_tail;
  const auto is_far = size > T{0.5};
  const P square = choose(is_far, (T{1} - size) * T{0.5}, size * size);
  const P s = choose(is_far, sqrt(square) * T{2}, size);
  return polynomial(square, kTail) * (square * s) + s;
}

template <class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P arcsine(const P& x) {
  const P arc = small_arc(fabs(x));
  return with_sign_of(x, choose(fabs(x) > T{0.5}, complement<1>(arc), arc));
}

template <class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P arccosine(const P& x) {
  const P arc = small_arc(fabs(x));
  return choose(x > T{0.5}, arc,
                choose(x < T{-0.5}, complement<2>(arc), complement<1>(with_sign_of(x, arc))));
}

/// Near overflow, where exp(|x|) is infinite and half of it is not, they square exp(|x| / 2).
template <bool kSine, class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P hyperbolic(const P& x) {
  const auto is_huge = fabs(x) > FloatFormat<T>::exp_is_infinite_from - T{0.5};
  const P size = choose(is_huge, fabs(x) * T{0.5}, fabs(x));
  if constexpr (kSine) {
    const P less_one = expm1(size);
    const P e = less_one + T{1};
    return with_sign_of(x, choose(is_huge, e * T{0.5} * e, (less_one + less_one / e) * T{0.5}));
  } else {
    const P e = exp(size);
    return choose(is_huge, e * T{0.5} * e, e * T{0.5} + T{0.5} / e);
  }
}

/// log(1 + t + rest), where `rest` is all but t once t is huge.
template <class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P log_of_doubling(const P& t, const P& rest) {
  const auto is_huge = t > MathConstants<T>::safe_to_square;
  return log1p(choose(is_huge, t, t + rest)) + choose(is_huge, P(static_cast<T>(kLn2)), P(0));
}

template <class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P area_sine(const P& x) {
  return with_sign_of(x, log_of_doubling(fabs(x), x * x / (sqrt(x * x + T{1}) + T{1})));
}

template <class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P area_cosine(const P& x) {
  const P t = x - T{1};
  return choose(t < T{0}, P(kNan<T>), log_of_doubling(t, sqrt(t * t + (t + t))));
}

template <class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P area_tangent(const P& x) {
  const P size = fabs(x);
  const P ratio = size / (T{1} - size);
  // For a small x, only the lesser term is then rounded.
  const P half = choose(size < T{0.5}, size * ratio + size, ratio);
  return with_sign_of(x, log1p(half + half) * T{0.5});
}

/// The exponent is added whole, which makes the logarithm of a power of the base exact.
template <int kBase, class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P logarithm(const P& x) {
  using Constants = MathConstants<T>;
  P twos;
  if constexpr (requires { split_for_log(x, twos); }) {
    const P fraction = split_for_log(x, twos) + T{1};
    const P rest = log(choose((x > T{0}) & (x < kInfinity<T>), fraction, x));
    if constexpr (kBase == 2) return rest * static_cast<T>(kLog2E) + twos;
    return twos * Constants::log10_2_high +
           (rest * static_cast<T>(kLog10E) + twos * Constants::log10_2_low);
  } else {
    return lanewise<T>([](T value) { return kBase == 2 ? libm::log2(value) : libm::log10(value); },
                       x);
  }
}

template <class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P hypotenuse(const P& a, const P& b) {
  using Constants = MathConstants<T>;
  const P larger = larger_number(fabs(a), fabs(b));
  const auto is_huge = larger > Constants::safe_to_square;
  const auto is_tiny = larger < 1 / Constants::safe_to_square;
  const P scale =
      choose(is_huge, P(Constants::shrinks), choose(is_tiny, P(Constants::grows), P(1)));
  const P back =
      choose(is_huge, P(1 / Constants::shrinks), choose(is_tiny, P(1 / Constants::grows), P(1)));
  const P length = sqrt((a * scale) * (a * scale) + (b * scale) * (b * scale)) * back;
  // An infinite side wins against a NaN.
  return choose((fabs(a) == kInfinity<T>) | (fabs(b) == kInfinity<T>), P(kInfinity<T>), length);
}

template <class P, class T = typename P::Value>
GNOMON_DETAIL_INLINE P log_of_summed_exps(const P& a, const P& b) {
  // Equal infinities have no difference.
  const P gap = choose(a == b, P(0), fabs(a - b));
  return maximum_of(a, b) + log1p(exp_of_negative(-gap));
}

}  // namespace gnomon::detail::op
