// The CPU's vector code on each instruction set that this machine has, chosen at run time.
#include <bit>

#include <gnomon/array.hpp>

#include "support/random.hpp"

using namespace gnomon;
using namespace support;

namespace {

template <class Body>
void on_each_isa(const Body& body) {
  for (const auto isa : {detail::Isa::baseline, detail::Isa::avx2, detail::Isa::avx512}) {
    if (isa > detail::supported_isa()) continue;
    detail::chosen_isa() = isa;
    BOOST_TEST_CONTEXT("instruction set " << static_cast<int>(isa)) { body(); }
  }
}

/// Bit patterns spread evenly over the whole range, as many again in [-20, 20], and the special
/// values.
template <class T>
TensorContainer<cpu, 1, T> sample_of_everything() {
  using Bits = std::make_unsigned_t<detail::SignedOfSize<sizeof(T)>>;
  const char* const repeats = std::getenv("GNOMON_TEST_REPEATS");
  const std::size_t count = 50021 * (repeats != nullptr ? std::stoul(repeats) : 1);
  std::vector<T> list{0,       T{-0.0},  1,       -1,
                      T(kInf), T(-kInf), T(kNan), std::numeric_limits<T>::denorm_min()};
  for (std::size_t i = 0; i < count; ++i) {
    const T value =
        std::bit_cast<T>(static_cast<Bits>(std::numeric_limits<Bits>::max() / count * i));
    list.push_back(value);
    list.push_back(static_cast<T>(40.0 * static_cast<double>(i) / static_cast<double>(count) - 20));
  }
  return tensor_of<cpu, T>(Shape{list.size()}, list);
}

template <class T>
auto bits_of(T value) {
  return std::bit_cast<detail::SignedOfSize<sizeof(T)>>(value);
}

/// The largest error, in units in the last place of the exact result.
template <class T>
double worst_ulps(Tensor<cpu, 1, T> x, Tensor<cpu, 1, T> y, long double (*exact)(long double)) {
  double worst = 0;
  for (index_t i = 0; i < x.size(); ++i) {
    const long double wanted = exact(x[i]);
    const T rounded = static_cast<T>(wanted);
    if (kind_of(rounded) != Kind::number || kind_of(y[i]) != Kind::number) {
      if (!same_value(y[i], rounded)) return kInf;
      continue;
    }
    if (y[i] == rounded && bits_of(y[i]) != bits_of(rounded)) return kInf;
    const T spacing = std::nextafter(std::fabs(rounded), T(kInf)) - std::fabs(rounded);
    worst = std::max(worst, static_cast<double>(std::fabs(y[i] - wanted) / spacing));
  }
  return worst;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(simd)

using Reals = std::tuple<float, double>;

BOOST_AUTO_TEST_CASE_TEMPLATE(functions_keep_their_bounds_everywhere, T, Reals) {
  const auto x = sample_of_everything<T>();
  on_each_isa([&] {
    const auto check = [&](const char* name, const auto& expression,
                           long double (*exact)(long double), double most) {
      const double worst = worst_ulps<T>(x, eval(expression), exact);
      BOOST_TEST_CONTEXT(name << " is off by " << worst) { BOOST_TEST(worst <= most); }
    };
    check("exp", exp(x), std::exp, 3);
    check("expm1", expm1(x), std::expm1, 3);
    check("log", log(x), std::log, 3);
    check("log1p", log1p(x), std::log1p, 3);
    check("tanh", tanh(x), std::tanh, 3);
    check("erf", erf(x), std::erf, 3);
    check("sin", sin(x), std::sin, 3);
    check("cos", cos(x), std::cos, 3);
    check("tan", tan(x), std::tan, 4);
    check("asin", asin(x), std::asin, 3);
    check("acos", acos(x), std::acos, 3);
    check("atan", atan(x), std::atan, 3);
    check("sinh", sinh(x), std::sinh, 3);
    check("cosh", cosh(x), std::cosh, 3);
    check("asinh", asinh(x), std::asinh, 3);
    check("acosh", acosh(x), std::acosh, 3);
    check("atanh", atanh(x), std::atanh, 3);
    check("log2", log2(x), std::log2, 3);
    check("log10", log10(x), std::log10, 3);
    check("rint", rint(x), std::rint, 0);
    check("sqrt", sqrt(x), std::sqrt, 0.5);
    check("ceil", ceil(x), std::ceil, 0);
    check("round", round(x), std::round, 0);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(powers_are_within_three_ulps_for_any_exponent, T, Reals) {
  const auto all = sample_of_everything<T>();
  const TensorContainer<cpu, 1, T> x = concat(all.slice(0, 0, 8), all.slice(0, 8, all.size(), 13));
  static T exponent;
  const auto exact = [](long double base) {
    return std::pow(base, static_cast<long double>(exponent));
  };
  on_each_isa([&] {
    for (const double each : {0.0, 1.0, 2.0, 3.0, -1.0, -2.0, 0.5, -0.5, 0.37, 17.0, -29.5, 230.0,
                              1e30, kInf, -kInf, kNan}) {
      exponent = static_cast<T>(each);
      const TensorContainer<cpu, 1, T> exponents(x.shape(), exponent);
      BOOST_TEST_CONTEXT("exponent " << each) {
        BOOST_TEST(worst_ulps<T>(x, eval(pow(x, exponent)), exact) <= 3);
        BOOST_TEST(worst_ulps<T>(x, eval(pow(x, exponents)), exact) <= 3);
      }
    }
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(functions_of_two_are_within_three_ulps, T, Reals) {
  const auto all = sample_of_everything<T>();
  const TensorContainer<cpu, 1, T> x = concat(all.at({0, 8}), all.at({8, {}, 13}));
  static long double other;
  on_each_isa([&] {
    for (const T each : {T{0}, T{1}, T(-0.37), T(17.3), T(3e-39), T(-1e30), T(finfo<T>().max / 3),
                         T(kInf), T(kNan)}) {
      other = each;
      BOOST_TEST_CONTEXT("with " << each) {
        BOOST_TEST(worst_ulps<T>(x, eval(atan2(x, each)),
                                 [](long double a) { return std::atan2(a, other); }) <= 3);
        BOOST_TEST(worst_ulps<T>(x, eval(hypot(x, each)),
                                 [](long double a) { return std::hypot(a, other); }) <= 3);
        BOOST_TEST(worst_ulps<T>(x, eval(x % each),
                                 [](long double a) { return std::fmod(a, other); }) == 0);
      }
    }
    const auto sum_with_one = [](long double a) {
      return std::max(a, 1.0L) + std::log1p(std::exp(-std::fabs(a - 1)));
    };
    BOOST_TEST(worst_ulps<T>(x, eval(logaddexp(x, T{1})), sum_with_one) <= 3);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_logarithm_of_a_power_of_its_base_is_exact, T, Reals) {
  Values twos;
  Values tens{1};
  for (int exponent = -149; exponent < 128; ++exponent) twos.push_back(std::ldexp(1.0, exponent));
  for (int exponent = 1; exponent <= 10; ++exponent) tens.push_back(tens.back() * 10);
  on_each_isa([&] {
    CHECK_VALUES(log2(vector_of<cpu, T>(twos)), counting(277, -149));
    CHECK_VALUES(log10(vector_of<cpu, T>(tens)), counting(11));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_power_that_the_type_holds_is_exact, T, Reals) {
  Values bases;
  Values exponents;
  Values powers;
  for (int base = 2; base < 300; ++base) {
    for (std::int64_t power = base, exponent = 1; power <= 1 << 24; power *= base, ++exponent) {
      bases.push_back(base);
      exponents.push_back(static_cast<double>(exponent));
      powers.push_back(static_cast<double>(power));
    }
  }
  on_each_isa(
      [&] { CHECK_VALUES(pow(vector_of<cpu, T>(bases), vector_of<cpu, T>(exponents)), powers); });
}

using Integers = std::tuple<std::int32_t, std::int64_t, std::uint32_t, std::uint64_t>;

BOOST_AUTO_TEST_CASE_TEMPLATE(integers_divide_by_any_number_as_in_cpp, T, Integers) {
  constexpr T kLeast = std::numeric_limits<T>::min();
  constexpr T kMost = std::numeric_limits<T>::max();
  std::vector<T> list{0,  1,   T(-1),  2,          T(-2), 3,         7,         T(-7),
                      60, 641, kLeast, kLeast + 1, kMost, kMost - 1, kMost / 2, kMost / 2 + 1};
  std::mt19937_64 engine(1);  // NOLINT(bugprone-random-generator-seed)
  for (int i = 0; i < 200; ++i) list.push_back(static_cast<T>(engine()) >> i % (8 * sizeof(T)));
  const auto x = tensor_of<cpu, T>(Shape{list.size()}, list);
  on_each_isa([&] {
    for (const T divisor : list) {
      std::vector<T> quotients;
      std::vector<T> remainders;
      for (const T value : list) {
        // A divisor of 0 gives 0, and the one quotient that does not fit wraps.
        const bool wraps = std::is_signed_v<T> && value == kLeast && divisor == T(-1);
        quotients.push_back(divisor == 0 ? 0 : (wraps ? kLeast : value / divisor));
        remainders.push_back(divisor == 0 || wraps ? 0 : value % divisor);
      }
      BOOST_TEST_CONTEXT("divisor " << divisor) {
        BOOST_TEST((values<T>(x / divisor) == quotients));
        BOOST_TEST((values<T>(x % divisor) == remainders));
      }
    }
  });
}

using Shorts = std::tuple<std::int16_t, std::uint16_t>;

BOOST_AUTO_TEST_CASE_TEMPLATE(integers_of_16_bits_wrap_and_are_compared_exactly, T, Shorts) {
  on_each_isa([] {
    for_seeds(20, [](Dice& dice) {
      const Shape shape = dice.shape<2>();
      auto first = dice.indices(shape, 65536);
      auto second = dice.indices(shape, 65536);
      for (double& value : first.values) value += std::numeric_limits<T>::min();
      for (double& value : second.values) value += std::numeric_limits<T>::min();
      const auto a = dice.strided<cpu, T>(first);
      const auto b = dice.strided<cpu, T>(second);
      const auto y = dice.strided<cpu, T>(first);
      // Some of these do not fit the type.
      const int limit = static_cast<int>(dice.below(120000)) - 50000;
      y.view = where(a.view > limit, a.view * 3 - b.view, maximum(a.view, b.view));
      const auto wanted = tabulate(shape, [&](auto at) {
        const auto wrapped = static_cast<T>(static_cast<int>(first[at] * 3 - second[at]));
        return first[at] > limit ? wrapped : std::max(first[at], second[at]);
      });
      BOOST_TEST(difference(y.read(), wanted.values) == "");
    });
  });
}

using Bytes = std::tuple<std::int8_t, std::uint8_t>;

BOOST_AUTO_TEST_CASE_TEMPLATE(a_shifted_byte_takes_no_bits_from_its_neighbour, T, Bytes) {
  const Values list = counting(256, std::numeric_limits<T>::min());
  const auto x = vector_of<cpu, T>(list);
  on_each_isa([&] {
    for (const int count : {0, 1, 7, 8, 20}) {
      Values left;
      Values right;
      for (const double value : list) {
        left.push_back(static_cast<T>(static_cast<int>(value) * (1 << count)));
        right.push_back(std::floor(std::ldexp(value, -count)));
      }
      CHECK_VALUES(x << count, left);
      CHECK_VALUES(x >> count, right);
    }
  });
}

BOOST_AUTO_TEST_CASE(a_converted_operand_is_compared_with_its_whole_value) {
  const auto bytes = vector_of<cpu, std::uint8_t>(Values(100, 200));
  CHECK_VALUES(bytes > cast<std::int64_t>(broadcast_to(300, Shape{100})), Values(100, 0));
  const auto below = vector_of<cpu, std::int8_t>(Values(100, -1));
  CHECK_VALUES(cast<std::uint16_t>(below) > 5, Values(100, 1));
}

BOOST_AUTO_TEST_CASE(bytes_wrap_and_are_compared_exactly) {
  on_each_isa([] {
    for_seeds(40, [](Dice& dice) {
      const Shape shape = dice.shape<2>();
      const auto first = dice.indices(shape, 256);
      const auto second = dice.indices(shape, 256);
      const auto a = dice.strided<cpu, std::uint8_t>(first);
      const auto b = dice.strided<cpu, std::uint8_t>(second);
      const auto y = dice.strided<cpu, std::uint8_t>(first);
      // Some of these do not fit a byte.
      const int limit = static_cast<int>(dice.below(400)) - 50;
      y.view = where(a.view > limit, a.view * 3 - b.view, maximum(a.view, b.view));
      BOOST_TEST(difference(y.read(), tabulate(shape, [&](auto at) {
                                        const auto wrapped =
                                            static_cast<int>(first[at] * 3 - second[at]) & 255;
                                        return first[at] > limit ? wrapped
                                                                 : std::max(first[at], second[at]);
                                      }).values) == "");
      CHECK_VALUES(a.view + b.view > 100, tabulate(shape, [&](auto at) {
                                            return std::fmod(first[at] + second[at], 256) > 100;
                                          }).values);
    });
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_first_best_of_a_long_row_is_found, T, Reals) {
  on_each_isa([] {
    for_seeds(200, [](Dice& dice) {
      const index_t count = 1 + dice.below(1500);
      Values row = dice.indices(Shape{count}, 1 + dice.below(count)).values;
      for (const double special : {kInf, -kInf, kNan, kNan}) {
        if (dice.one_in(5)) row[static_cast<std::size_t>(dice.below(count))] = special;
      }
      const auto nan = std::ranges::find_if(row, [](double value) { return std::isnan(value); });
      const bool has_nan = nan != row.end();
      const auto x = vector_of<cpu, T>(row);
      BOOST_TEST(argmax(x).item() == (has_nan ? nan : std::ranges::max_element(row)) - row.begin());
      BOOST_TEST(argmin(x).item() == (has_nan ? nan : std::ranges::min_element(row)) - row.begin());
    });
  });
}

using Sizes = std::tuple<std::uint8_t, float16, float, double>;

BOOST_AUTO_TEST_CASE_TEMPLATE(short_records_are_copied_between_any_layouts, T, Sizes) {
  on_each_isa([] {
    for_seeds(150, [](Dice& dice) {
      const auto contents = dice.indices(Shape{1 + dice.below(200), 1 + dice.below(18)}, 70);
      const auto x = dice.strided<cpu, T>(contents);
      const auto y = dice.strided<cpu, T>(Plain<2>{contents.shape});
      y.view = x.view;
      BOOST_TEST(difference(y.read(), contents.values) == "");
    });
  });
}

using NarrowSizes = std::tuple<std::uint8_t, float16>;

BOOST_AUTO_TEST_CASE_TEMPLATE(narrow_records_become_planes_and_back_within_their_memory, T,
                              NarrowSizes) {
  on_each_isa([] {
    for_seeds(100, [](Dice& dice) {
      const index_t step = 1 + dice.below(3);
      const Shape shape{30 + dice.below(1000), 3 + dice.below(15)};
      const auto contents = dice.indices(Shape{shape[0], shape[1] * step}, 70);
      const auto memory = tensor_of<cpu, T>(contents.shape, contents.values);
      const auto fields = memory.slice(1, 0, shape[1] * step, step);
      const bool flips = dice.one_in(3);
      const auto wanted = tabulate(shape, [&](auto at) {
        return contents[{at[0], step * (flips ? shape[1] - 1 - at[1] : at[1])}];
      });
      const TensorContainer<cpu, 2, T> planes(Shape{shape[1], shape[0]});
      flips ? planes.transpose() = flip(fields, 1) : planes.transpose() = fields;
      // The last record is not part of the destination.
      const TensorContainer<cpu, 2, T> records(Shape{shape[0] + 1, shape[1]}, 99);
      records.slice(0, 0, shape[0]) = planes.transpose();
      Values with_last = wanted.values;
      with_last.resize(static_cast<std::size_t>(records.size()), 99);
      BOOST_TEST(difference(elements_of<double>(records), with_last) == "");
    });
  });
}

BOOST_AUTO_TEST_CASE(gelu_is_within_two_roundings_of_its_input_everywhere) {
  const auto x = sample_of_everything<float>();
  on_each_isa([&] {
    const auto y = eval(gelu(x));
    double worst = 0;
    for (index_t i = 0; i < x.size(); ++i) {
      const double wanted =
          same_value(x[i], -kInf) ? 0 : x[i] * std::erfc(-x[i] / std::sqrt(2.0)) / 2;
      if (same_value(y[i], wanted)) continue;
      // Far to the left the result vanishes, and so must the error.
      const double scale = x[i] < -1 ? 1 / std::fabs(x[i]) : std::fabs(x[i]);
      const double error = std::fabs(y[i] - wanted) / std::max(scale, 1e-37);
      worst = kind_of(error) == Kind::number ? std::max(worst, error) : kInf;
    }
    BOOST_TEST(worst <= 0x1p-22);
  });
}

BOOST_AUTO_TEST_CASE(the_slope_of_gelu_is_within_two_roundings_of_1_everywhere) {
  const auto x = sample_of_everything<float>();
  on_each_isa([&] {
    const auto y = eval(gelu_grad(broadcast_to(1.0F, x.shape()), x));
    double worst = 0;
    for (index_t i = 0; i < x.size(); ++i) {
      const double at = kind_of(x[i]) == Kind::infinity ? std::copysign(100, x[i]) : x[i];
      const double wanted =
          std::erfc(-at / std::sqrt(2.0)) / 2 + at * std::exp(-at * at / 2) * 0.3989422804014327;
      if (same_value(y[i], wanted)) continue;
      const double error = std::fabs(y[i] - wanted);
      worst = kind_of(error) == Kind::number ? std::max(worst, error) : kInf;
    }
    BOOST_TEST(worst <= 0x1p-22);
  });
}

BOOST_AUTO_TEST_CASE(every_float16_converts_as_ieee_754_says) {
  std::vector<float16> all;
  Values exact;
  for (unsigned bits = 0; bits < 0x10000; ++bits) {
    all.push_back(std::bit_cast<float16>(static_cast<std::uint16_t>(bits)));
    const int exponent = static_cast<int>(bits >> 10) & 31;
    const unsigned fraction = bits & 1023;
    double size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? kInf : kNan;
    exact.push_back(bits >= 0x8000 ? -size : size);
  }
  // Just below, at and just above the middle of each two finite neighbours.
  Values between;
  Values rounded;
  for (std::size_t bits = 0; bits < 0x7BFF; ++bits) {
    const auto middle = static_cast<float>((exact[bits] + exact[bits + 1]) / 2);
    between.insert(between.end(),
                   {std::nextafter(middle, 0.0F), middle, -std::nextafter(middle, 1e9F)});
    rounded.insert(rounded.end(), {exact[bits], exact[bits + bits % 2], -exact[bits + 1]});
  }
  const Tensor<cpu, 1, float16> halves(all.data(), Shape{all.size()});
  BOOST_TEST(difference(Values(all.begin(), all.end()), exact) == "");
  CHECK_VALUES((vector_of<cpu, float16>(between)), rounded);
  on_each_isa([&] {
    CHECK_VALUES(cast<float>(cast<float16>(vector_of<cpu>(between))), rounded);
    CHECK_VALUES(cast<float>(cast<float16>(vector_of<cpu>({65519, 65520, -1e9, kNan}))),
                 {65504, kInf, -kInf, kNan});
    // bfloat16 has 8 bits of precision, and float's exponents.
    CHECK_VALUES(cast<float>(cast<bfloat16>(vector_of<cpu>({257, 259, -257.5, 3.4e38, kNan}))),
                 {256, 260, -258, kInf, kNan});
    CHECK_VALUES((TensorContainer<cpu, 1>(halves)), exact);
    CHECK_VALUES(halves, exact);
    CHECK_VALUES((TensorContainer<cpu, 1, float16>(vector_of<cpu>(between))), rounded);
  });
}

BOOST_AUTO_TEST_CASE(each_evaluator_matches_plain_loops) {
  on_each_isa([] {
    for_seeds(60, [](Dice& dice) {
      const auto contents = dice.plain(dice.shape<2>());
      const int axis = dice.axis(2);
      auto kept = contents.shape;
      kept[axis] = 1;
      Plain<2> sums{kept};
      Plain<2> exponentials{kept};
      for_each_position(contents.shape, [&](auto at) {
        sums[at] += contents[at];
        exponentials[at] += std::exp(contents[at]);
      });
      const auto x = dice.strided<cpu>(contents);
      const auto wide = dice.strided<cpu, double>(contents);
      const auto y = dice.strided<cpu>(contents);
      CHECK_VALUES(sum(wide.view, axis), sums.values);
      y.view = softmax(x.view, {.axis = axis});
      BOOST_TEST(
          difference(y.read(),
                     tabulate(contents.shape,
                              [&](auto at) { return std::exp(contents[at]) / exponentials[at]; })
                         .values,
                     1e-5) == "");
      y.view = where(x.view > 0, wide.view, 1);
      BOOST_TEST(difference(y.read(), tabulate(contents.shape, [&](auto at) {
                                        return contents[at] > 0 ? contents[at] : 1;
                                      }).values) == "");
      if (contents.shape.size() == 0) return;
      const auto edged = tabulate(Shape{contents.shape[0], contents.shape[1] + 5}, [&](auto at) {
        return contents[{at[0], std::clamp<index_t>(at[1] - 2, 0, contents.shape[1] - 1)}];
      });
      CHECK_VALUES(pad(x.view, {{2, 3}}, {.mode = PadMode::edge}), edged.values);
    });
  });
}

BOOST_AUTO_TEST_SUITE_END()
