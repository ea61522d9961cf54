// `pow`, `sin` and `cos` on vector packs. Included once for each instruction set, like `pack.inc`.

/// `function` of `float` lanes, computed in `double`, half a register at a time.
template <class Function, int W, class... P>
GNOMON_DETAIL_TARGET Pack<float, W> through_double(const Pack<float, W>& first, const P&... rest) {
  constexpr int kLanes = kRegisterBytes / 8;
  float results[W];
  for (int done = 0; done < W; done += kLanes) {
    keep_branches();
    const auto part =
        Function::of(widened_part<kLanes>(first, done), widened_part<kLanes>(rest, done)...);
    const auto narrow = convert<float>(part).raw;
    __builtin_memcpy(results + done, &narrow, sizeof narrow);
  }
  typename Pack<float, W>::Raw raw;
  __builtin_memcpy(&raw, results, sizeof raw);
  return Pack<float, W>::of(raw);
}

/// The first `kBits` of the significand, so that products of such parts are exact.
template <int kBits, int W>
GNOMON_DETAIL_TARGET Pack<double, W> leading_bits(const Pack<double, W>& x) {
  return reinterpret<double>(reinterpret<std::int64_t>(x) & -(std::int64_t{1} << (53 - kBits)));
}

/// What `pow` gives where `size` is |base| ^ exponent.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> signed_power(const Pack<T, W>& base, const Pack<T, W>& exponent,
                                             const Pack<T, W>& size) {
  using P = Pack<T, W>;
  const auto is_whole = nearest(exponent) == exponent;
  const auto is_odd = is_whole & (nearest(exponent * T{0.5}) != exponent * T{0.5});
  const auto has_no_root = (base < T{0}) & (base > -kInfinity<T>)&!is_whole;
  const auto is_one =
      (exponent == T{0}) | (base == T{1}) | ((base == T{-1}) & (fabs(exponent) == kInfinity<T>));
  return choose(is_one, P(1),
                choose(has_no_root, P(kNan<T>), choose(is_odd, with_sign_of(base, size), size)));
}

struct RoughPower {
  template <class P>
  GNOMON_DETAIL_TARGET static P of(const P& base, const P& exponent) {
    return exp(exponent * log(base));
  }
};

/// base ^ exponent for a base of at least 0. The logarithm has about 64 bits, in two parts.
template <int W>
GNOMON_DETAIL_TARGET Pack<double, W> precise_power(const Pack<double, W>& base,
                                                   const Pack<double, W>& exponent) {
  using P = Pack<double, W>;
  using Format = FloatFormat<double>;
  P twos;
  const P f = split_for_log(base, twos);
  // log(1 + f) = 2 s + 2 s^3 / 3 + ..., where s = f / (2 + f) = head + tail.
  const P inverse = 1.0 / (f + 2.0);
  const P head = leading_bits<17>(f * inverse);
  const P f_head = leading_bits<26>(f);
  const P tail = (((f - (head + head)) - head * f_head) - head * (f - f_head)) * inverse;
  const P s = head + tail;
  const P cube = head * head * head;
  const P third = leading_bits<26>(cube * (2.0 / 3));
  const P small = ((cube + cube) - third * 3.0) * (1.0 / 3) +
                  tail * ((s * (s + head) + head * head) * (2.0 / 3) + 2.0) +
                  (s * s) * (s * s) * s * polynomial(s * s, Format::atanh_from_fifth);
  const P whole = twos * Format::ln2_high;
  const P rough = whole + (head + head) + third + small;
  const P log_head = leading_bits<26>(rough);
  const P log_tail =
      (((whole - log_head) + (head + head)) + third) + (small + twos * Format::ln2_low);

  const P exponent_head = leading_bits<26>(exponent);
  const P high = exponent_head * log_head;
  const P low = (exponent - exponent_head) * log_head + exponent * log_tail;
  const P special = choose(base == 0.0, P(-kInfinity<double>), base);
  const P estimate = exponent * choose((base > 0.0) & (base < kInfinity<double>), rough, special);
  const auto in_range = fabs(estimate) < 750.0;

  constexpr double kShifter = Format::all_whole_from * 1.5;
  const P k = (choose(in_range, estimate, P(0)) * 1.4426950408889634 + kShifter) - kShifter;
  const P r_high = high - k * Format::ln2_high;
  const P r_low = low - k * Format::ln2_low;
  const P r = r_high + r_low;
  // Summed in this order it is exact where the power is.
  const P one_more = r_high + 1.0;
  const P fraction = one_more + (((1.0 - one_more) + r_high) +
                                 (polynomial(r, Format::expm1_tail) * (r * r) + r_low));
  const P beyond =
      choose(estimate > 0.0, P(kInfinity<double>), choose(estimate < 0.0, P(0), estimate));
  return choose(in_range, times_power_of_two(fraction, k), beyond);
}

/// A call, since it is long.
template <class T, int W>
GNOMON_DETAIL_TARGET GNOMON_DETAIL_LOOP auto raw_power(typename Pack<T, W>::Raw raw_base,
                                                       typename Pack<T, W>::Raw raw_exponent) {
  const auto base = Pack<T, W>::of(raw_base);
  const auto exponent = Pack<T, W>::of(raw_exponent);
  if constexpr (sizeof(T) == 4) {
    return signed_power(base, exponent, through_double<RoughPower>(fabs(base), exponent)).raw;
  } else {
    return signed_power(base, exponent, precise_power(fabs(base), exponent)).raw;
  }
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> pow(const Pack<T, W>& base, const Pack<T, W>& exponent) {
  return Pack<T, W>::of(raw_power<T, W>(base.raw, exponent.raw));
}

template <bool kCosine>
struct Sine {
  /// For |x| below `largest_reduced_angle`.
  template <class T, int W>
  GNOMON_DETAIL_TARGET static Pack<T, W> of_small(const Pack<T, W>& x) {
    using Format = FloatFormat<T>;
    using Integer = SameSizeInteger<T>;
    constexpr T kShifter = Format::all_whole_from * T{1.5};
    const auto shifted = fabs(x) * static_cast<T>(0.6366197723675814) + kShifter;
    const auto turns = shifted - kShifter;
    auto r = fabs(x);
    GNOMON_DETAIL_UNROLL_SLOTS
    for (const T part : Format::half_pi_parts.items) r = r - turns * part;
    const auto quadrant = reinterpret<Integer>(shifted) + Integer{kCosine ? 1 : 0};
    const auto square = r * r;
    const auto value =
        choose((quadrant & 1) == 0, polynomial(square, Format::sine_tail) * (square * r) + r,
               polynomial(square, Format::cosine_tail) * square + T{1});
    auto sign = quadrant << (8 * kSizeOf<T> - 2);
    if constexpr (!kCosine) sign = sign ^ reinterpret<Integer>(x);
    return value ^ reinterpret<T>(sign & kBottom<Integer>);
  }

  /// Each lane's result depends on that lane alone.
  template <class T, int W>
  GNOMON_DETAIL_TARGET static Pack<T, W> of(const Pack<T, W>& x) {
    const auto is_large = fabs(x) > FloatFormat<T>::largest_reduced_angle;
    const auto result = of_small(x);
    if (__builtin_expect(!any_lane(is_large), 1)) return result;
    return choose(is_large, Pack<T, W>::of(of_large<T, W>(x.raw)), result);
  }

  template <class T, int W>
  GNOMON_DETAIL_TARGET GNOMON_DETAIL_LOOP static auto of_large(typename Pack<T, W>::Raw raw) ->
      typename Pack<T, W>::Raw {
    if constexpr (sizeof(T) == 4) {
      return through_double<Sine>(Pack<T, W>::of(raw)).raw;
    } else {
      for (int k = 0; k < W; ++k) raw[k] = kCosine ? libm::cos(T{raw[k]}) : libm::sin(T{raw[k]});
      return raw;
    }
  }
};

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> sin(const Pack<T, W>& x) {
  return Sine<false>::of(x);
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> cos(const Pack<T, W>& x) {
  return Sine<true>::of(x);
}
