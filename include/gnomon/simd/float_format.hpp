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
  /// The same without its first term, over s^2.
  static constexpr Array<float, 5> atanh_from_fifth{
      {2.F / 5, 2.F / 7, 2.F / 9, 2.F / 11, 2.F / 13}};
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

  /// All but the last are so short that their products with the quarter turns of an angle up to
  /// `largest_reduced_angle` are exact.
  static constexpr Array<float, 5> half_pi_parts{
      {0x1.92p0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68cp-39F, 0x1.1a6264p-54F}};
  static constexpr float largest_reduced_angle = 12000;
  /// (sin(r) - r) / r^3 and (cos(r) - 1) / r^2 in r^2, for |r| <= pi / 4: their series.
  static constexpr Array<float, 4> sine_tail{{-1.F / 6, 1.F / 120, -1.F / 5040, 1.F / 362880}};
  static constexpr Array<float, 5> cosine_tail{
      {-1.F / 2, 1.F / 24, -1.F / 720, 1.F / 40320, -1.F / 3628800}};
  static constexpr float erf_is_one_from = 4;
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
  static constexpr Array<double, 11> atanh_from_fifth{{2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13,
                                                       2. / 15, 2. / 17, 2. / 19, 2. / 21, 2. / 23,
                                                       2. / 25}};

  static constexpr Array<double, 4> half_pi_parts{
      {0x1.921fb54p0, 0x1.10b461p-30, 0x1.a62633p-58, 0x1.45c06e0e68948p-86}};
  static constexpr double largest_reduced_angle = 1e8;
  static constexpr Array<double, 8> sine_tail{{-1. / 6, 1. / 120, -1. / 5040, 1. / 362880,
                                               -1. / 39916800, 1. / 6227020800, -1. / 1307674368000,
                                               1. / 355687428096000}};
  static constexpr Array<double, 8> cosine_tail{{-1. / 2, 1. / 24, -1. / 720, 1. / 40320,
                                                 -1. / 3628800, 1. / 479001600, -1. / 87178291200,
                                                 1. / 20922789888000}};

  /// For x <= 1 and for 1 <= x <= 6: minimax fits, within 3e-17 of erf(x).
  static constexpr double erf_is_one_from = 6;
  static constexpr Array<double, 12> erf_over_x_less_one{
      {0.12837916709551256, -0.3761263890318355, 0.11283791670945244, -0.026866170643274772,
       0.0052239776074121756, -0.0008548325989180747, 0.00012055295305761135,
       -1.4924744392672418e-05, 1.6447514478573387e-06, -1.620915239759368e-07,
       1.3722878483689538e-08, -7.801013099802296e-10}};
  static constexpr Array<double, 17> log_erfc{
      {-1.8496055099332485, -2.638967514234725, -0.8431072563621838, -0.041561097966744454,
       0.010033824551010267, -0.001977897223386509, 0.00023730013389356658, 2.6341444908152482e-05,
       -2.7286677641796808e-05, 9.793881286462286e-06, -2.256524721031136e-06,
       2.975028978066296e-07, 7.753791775118476e-09, -1.3811755387315721e-08,
       3.1947923090850928e-09, -3.6218837571211836e-10, 1.738186014132977e-11}};
};

}  // namespace gnomon::detail
