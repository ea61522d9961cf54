#pragma once

#include <gnomon/core/aggregates.hpp>

namespace gnomon::detail {

/// The constants of the vector maths. Polynomials list their coefficients from degree 0 up.
template <class T>
struct FloatFormat;

template <>
struct FloatFormat<float> {
  static constexpr int fraction_bits = 23;
  static constexpr int bias = 127;
  static constexpr float all_whole_from = 0x1p23F;
  static constexpr float exp_is_zero_below = -104;
  static constexpr float exp_is_infinite_from = 89;
  // The high part is short, so that its product with an exponent is exact.
  static constexpr float ln2_high = 0x1.62e4p-1F;
  static constexpr float ln2_low = static_cast<float>(0.6931471805599453 - 0x1.62e4p-1);

  /// (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2: a minimax fit, within 1.4e-8 of exp(r) - 1.
  static constexpr Array<float, 5> expm1_tail{
      {0.499999982F, 0.166665435F, 0.0416672005F, 0.00836654172F, 0.00138825186F}};
  /// 2^f for 0 <= f <= 1: a minimax fit that is exact at 0, within 8.2e-08 elsewhere.
  static constexpr Array<float, 6> exp2_fraction{
      {1, 0.693151312F, 0.240164444F, 0.055799935F, 0.00901699971F, 0.00186714452F}};
  /// (2 atanh(s) - 2 s) / s^3 in s^2: its series.
  static constexpr Array<float, 4> atanh_tail{{2.F / 3, 2.F / 5, 2.F / 7, 2.F / 9}};
  /// In x^2 for x <= 1, and in x - 1 for 1 <= x <= 4: minimax fits, within 1.3e-9 of erf(x).
  static constexpr Array<float, 7> erf_over_x_less_one{{0.128379166F, -0.376126258F, 0.112835851F,
                                                        -0.026853811F, 0.0051883256F,
                                                        -0.000801017328F, 7.85378758e-05F}};
  static constexpr Array<float, 7> log_erfc{{-1.84960552F, -2.63896688F, -0.843117604F,
                                             -0.0415035085F, 0.00989547599F, -0.00182939341F,
                                             0.000186381636F}};
  /// log2 of the normal distribution's tail beyond x >= 0: a minimax fit that falls for ever, and
  /// gives the tail, and x times it, within 4e-8.
  static constexpr Array<float, 9> log2_normal_tail{
      {-1, -1.15110826F, -0.459172875F, -0.0526254848F, 0.00727696903F, -0.000317470724F,
       -0.000105497304F, 2.13336534e-05F, -1.25219549e-06F}};
  /// That fit is -126.5 here.
  static constexpr float normal_tail_is_zero_from = 11.063F;
};

template <>
struct FloatFormat<double> {
  static constexpr int fraction_bits = 52;
  static constexpr int bias = 1023;
  static constexpr double all_whole_from = 0x1p52;
  static constexpr double exp_is_zero_below = -746;
  static constexpr double exp_is_infinite_from = 710;
  static constexpr double ln2_high = 0x1.62e42fefp-1;
  static constexpr double ln2_low = 0x1.473de6af278edp-34;

  static constexpr Array<double, 12> expm1_tail{{1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720,
                                                 1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800,
                                                 1. / 39916800, 1. / 479001600, 1. / 6227020800}};
  static constexpr Array<double, 10> atanh_tail{
      {2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21}};
};

}  // namespace gnomon::detail
