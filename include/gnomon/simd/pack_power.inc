// `pow`, `fmod`, `sin` and `cos` on vector packs. Included once for each instruction set, like
// `pack.inc`.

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

/// The first half of the significand, so that the product of two such parts is exact.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> leading_half(const Pack<T, W>& x) {
  using Integer = SameSizeInteger<T>;
  return reinterpret<T>(reinterpret<Integer>(x) &
                        -(Integer{1} << (FloatFormat<T>::fraction_bits / 2 + 1)));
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

/// base ^ exponent for a base of at least 0. The logarithm is in two parts, which together have
/// about 10 bits more than T.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> precise_power(const Pack<T, W>& base, const Pack<T, W>& exponent) {
  using P = Pack<T, W>;
  using Format = FloatFormat<T>;
  constexpr T kThird = T{1} / 3;
  P twos;
  const P f = split_for_log(base, twos);
  // log(1 + f) = 2 s + 2 s^3 / 3 + ..., where s = f / (2 + f) = head + tail.
  const P inverse = T{1} / (f + T{2});
  const P s = f * inverse;
  const P head = leading_half(s);
  const P f_head = leading_half(f);
  const P tail = (((f - (head + head)) - head * f_head) - head * (f - f_head)) * inverse;
  const P square = head * head;
  const P cube = leading_half(square) * head;
  const P third = leading_half(cube * (2 * kThird));
  const P cube_tail = (square - leading_half(square)) * head;
  const P small = (((cube + cube) - third * T{3}) + (cube_tail + cube_tail)) * kThird +
                  tail * ((s * (s + head) + square) * (2 * kThird) + T{2}) +
                  (s * s) * (s * s) * s * polynomial(s * s, Format::atanh_from_fifth);
  const P whole = twos * Format::ln2_high;
  const P rough = whole + (head + head) + third + (small + twos * Format::ln2_low);
  const P log_head = leading_half(rough);
  const P log_tail =
      (((whole - log_head) + (head + head)) + third) + (small + twos * Format::ln2_low);

  const P exponent_head = leading_half(exponent);
  const P high = exponent_head * log_head;
  const P low = (exponent - exponent_head) * log_head + exponent * log_tail;
  const P special = choose(base == T{0}, P(-kInfinity<T>), base);
  const P estimate = exponent * choose((base > T{0}) & (base < kInfinity<T>), rough, special);
  const auto in_range = fabs(estimate) < 1 - Format::exp_is_zero_below;

  constexpr T kShifter = Format::all_whole_from * T{1.5};
  const P k =
      (choose(in_range, estimate, P(0)) * static_cast<T>(1.4426950408889634) + kShifter) - kShifter;
  const P r_high = high - k * Format::ln2_high;
  const P r_low = low - k * Format::ln2_low;
  const P r = r_high + r_low;
  // Summed in this order it is exact where the power is.
  const P one_more = r_high + T{1};
  const P fraction = one_more + (((T{1} - one_more) + r_high) +
                                 (polynomial(r, Format::expm1_tail) * (r * r) + r_low));
  const P beyond =
      choose(estimate > T{0}, P(kInfinity<T>), choose(estimate < T{0}, P(0), estimate));
  return choose(in_range, times_power_of_two(fraction, k), beyond);
}

/// A call, since it is long.
template <class T, int W>
GNOMON_DETAIL_TARGET GNOMON_DETAIL_LOOP auto raw_power(typename Pack<T, W>::Raw raw_base,
                                                       typename Pack<T, W>::Raw raw_exponent) {
  const auto base = Pack<T, W>::of(raw_base);
  const auto exponent = Pack<T, W>::of(raw_exponent);
  return signed_power(base, exponent, precise_power(fabs(base), exponent)).raw;
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> pow(const Pack<T, W>& base, const Pack<T, W>& exponent) {
  return Pack<T, W>::of(raw_power<T, W>(base.raw, exponent.raw));
}

template <class T, int W>
GNOMON_DETAIL_TARGET GNOMON_DETAIL_LOOP auto fmod_of_each(typename Pack<T, W>::Raw a,
                                                          typename Pack<T, W>::Raw b) {
  for (int k = 0; k < W; ++k) a[k] = libm::fmod(T{a[k]}, T{b[k]});
  return a;
}

/// A fused product leaves the exact remainder, while the quotient's rounding is below 1.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> fmod(const Pack<T, W>& a, const Pack<T, W>& b) {
  if constexpr (kRegisterBytes > 16) {
    const auto divisor = fabs(b);
    const auto quotient = fabs(a) / divisor;
    const auto is_easy = (quotient < FloatFormat<T>::all_whole_from) & (divisor < kInfinity<T>);
    if (__builtin_expect(!any_lane(!is_easy), 1)) {
      const auto rest = multiply_add(-nearest(quotient), divisor, fabs(a));
      return with_sign_of(a, choose(rest < T{0}, rest + divisor, rest));
    }
  }
  return Pack<T, W>::of(fmod_of_each<T, W>(a.raw, b.raw));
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
