// Elementary functions on vector packs. Included once for each instruction set, like `pack.inc`.

template <class T>
using SameSizeInteger = SignedOfSize<sizeof(T)>;

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> fabs(const Pack<T, W>& x) {
  return x & reinterpret<T>(Pack<SameSizeInteger<T>, W>(kTop<SameSizeInteger<T>>));
}

/// `size` must not be negative.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> with_sign_of(const Pack<T, W>& sign, const Pack<T, W>& size) {
  return size | (sign & reinterpret<T>(Pack<SameSizeInteger<T>, W>(kBottom<SameSizeInteger<T>>)));
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> sqrt(const Pack<T, W>& x) {
  // A loop over std::sqrt stays scalar, because it may set errno.
  [[maybe_unused]] constexpr bool single = sizeof(T) == 4;
  [[maybe_unused]] typename Pack<T, W>::Raw raw = x.raw;
#if defined(__x86_64__) && defined(__clang__)
  if constexpr (sizeof raw >= 16 && kRegisterBytes > 16) {
    if constexpr (single) asm("vsqrtps %0, %0" : "+v"(raw));
    if constexpr (!single) asm("vsqrtpd %0, %0" : "+v"(raw));
    return Pack<T, W>::of(raw);
  }
#elif defined(__x86_64__)
  if constexpr (sizeof raw == 64 && single) {
    return Pack<T, W>::of(__builtin_ia32_sqrtps512_mask(raw, raw, -1, kCurrentRounding));
  } else if constexpr (sizeof raw == 64) {
    return Pack<T, W>::of(__builtin_ia32_sqrtpd512_mask(raw, raw, -1, kCurrentRounding));
  } else if constexpr (sizeof raw == 32 && single) {
    return Pack<T, W>::of(__builtin_ia32_sqrtps256(raw));
  } else if constexpr (sizeof raw == 32) {
    return Pack<T, W>::of(__builtin_ia32_sqrtpd256(raw));
  } else if constexpr (sizeof raw == 16 && single) {
    return Pack<T, W>::of(__builtin_ia32_sqrtps(raw));
  }
#endif
  return lanewise<T>([](T value) { return libm::sqrt(value); }, x);
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> rsqrt(const Pack<T, W>& x) {
  return T{1} / sqrt(x);
}

/// `value` if it is larger than `total`, and else `total`, even if either is NaN.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> larger_number(const Pack<T, W>& total, const Pack<T, W>& value) {
  typename Pack<T, W>::Raw first = value.raw;
  const typename Pack<T, W>::Raw second = total.raw;
#if defined(__x86_64__)
  if constexpr (kFloating<T> && sizeof first >= 16 && kRegisterBytes > 16) {
    if constexpr (sizeof(T) == 4) asm("vmaxps %2, %1, %0" : "=v"(first) : "v"(first), "v"(second));
    if constexpr (sizeof(T) == 8) asm("vmaxpd %2, %1, %0" : "=v"(first) : "v"(first), "v"(second));
    return Pack<T, W>::of(first);
  }
#endif
  if constexpr (kFastMath) return choose(value > total, value, total);
  return Pack<T, W>::of(first > second ? first : second);
}

// These two give NaN if either operand is NaN.
// NOLINTBEGIN(misc-redundant-expression)
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> maximum_of(const Pack<T, W>& a, const Pack<T, W>& b) {
  if constexpr (kFastMath) return choose(b != b, b, larger_number(a, b));
  const typename Pack<T, W>::Raw second = b.raw;
  const typename Pack<T, W>::Raw larger = larger_number(a, b).raw;
  return Pack<T, W>::of(second != second ? second : larger);
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> minimum_of(const Pack<T, W>& a, const Pack<T, W>& b) {
  if constexpr (kFastMath) return choose((b != b) | (b < a), b, a);
  const typename Pack<T, W>::Raw first = a.raw;
  const typename Pack<T, W>::Raw second = b.raw;
  return Pack<T, W>::of(second != second ? second : (second < first ? second : first));
}
// NOLINTEND(misc-redundant-expression)

/// `a * b + c`, in one instruction wherever there is one, whatever the compiler and its flags.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> multiply_add(const Pack<T, W>& a, const Pack<T, W>& b,
                                             const Pack<T, W>& c) {
  typename Pack<T, W>::Raw sum = c.raw;
  const typename Pack<T, W>::Raw first = a.raw;
  const typename Pack<T, W>::Raw second = b.raw;
#if defined(__x86_64__)
  if constexpr (kRegisterBytes > 16) {
    if constexpr (sizeof(T) == 4)
      asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(first), "v"(second));
    if constexpr (sizeof(T) == 8)
      asm("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(first), "v"(second));
    return Pack<T, W>::of(sum);
  }
#endif
  return Pack<T, W>::of(first * second + sum);
}

/// `a - b` for a rounded `a`: a product in `a` is not fused into the subtraction.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> unfused_difference(const Pack<T, W>& a, const Pack<T, W>& b) {
  typename Pack<T, W>::Raw rounded = a.raw;
#if defined(__x86_64__)
  if constexpr (sizeof rounded >= 16) asm("" : "+v"(rounded));
  if constexpr (sizeof rounded < 16) asm("" : "+m"(rounded));
#elif defined(__aarch64__)
  asm("" : "+w"(rounded));
#else
  asm("" : "+m"(rounded));
#endif
  return Pack<T, W>::of(rounded) - b;
}

/// The nearest integer, ties to even.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> nearest(const Pack<T, W>& x) {
  constexpr T whole = FloatFormat<T>::all_whole_from;
  return choose(fabs(x) < whole, with_sign_of(x, (fabs(x) + whole) - whole), x);
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> floor(const Pack<T, W>& x) {
  const auto whole = nearest(x);
  return choose(whole > x, whole - T{1}, whole);
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> ceil(const Pack<T, W>& x) {
  return -floor(-x);
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> round(const Pack<T, W>& x) {
  const auto whole = floor(fabs(x));
  return with_sign_of(x, choose(fabs(x) - whole >= T{0.5}, whole + T{1}, whole));
}

/// The nearest values of a 16-bit type, ties to even.
template <class Short, int W>
GNOMON_DETAIL_TARGET Pack<float, W> rounded_to(const Pack<float, W>& x) {
  constexpr int kDropped = std::is_same_v<Short, float16> ? 13 : 16;
  constexpr int kUnit = 1 << kDropped;
  const auto size = fabs(x);
  const auto bits = reinterpret<std::int32_t>(size);
  auto rounded = reinterpret<float>((bits + (kUnit / 2 - 1) + ((bits >> kDropped) & 1)) & -kUnit);
  if constexpr (std::is_same_v<Short, float16>) {
    // Adding 0.5 rounds to a multiple of 2^-24, the spacing of the subnormals.
    rounded = choose(size < 0x1p-14F, (size + 0.5F) - 0.5F, rounded);
    rounded = choose(size >= 65520.0F, Pack<float, W>(kInfinity<float>), rounded);
  }
  return choose(size < kInfinity<float>, with_sign_of(x, rounded), x);
}

template <int First = 0, class T, int W, int N>
GNOMON_DETAIL_TARGET Pack<T, W> polynomial(const Pack<T, W>& x, const Array<T, N>& coefficients) {
  if constexpr (First == N - 1) {
    return coefficients[First];
  } else {
    return polynomial<First + 1>(x, coefficients) * x + coefficients[First];
  }
}

/// `x * 2^k` for a whole k, rounded once even where the result is subnormal.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> times_power_of_two(const Pack<T, W>& x, const Pack<T, W>& k) {
#if defined(__x86_64__)
  if constexpr (sizeof x == 64 && sizeof(T) == 4) {
    return Pack<T, W>::of(
        __builtin_ia32_scalefps512_mask(x.raw, k.raw, x.raw, kAllLanes, kCurrentRounding));
  }
#endif
  using Format = FloatFormat<T>;
  using Integer = SameSizeInteger<T>;
  constexpr T shifter = Format::all_whole_from * T{1.5};
  const auto exponent = reinterpret<Integer>(k + shifter) - bits_as<Integer>(shifter);
  const auto half = exponent >> 1;
  return x * reinterpret<T>((half + Format::bias) << Format::fraction_bits) *
         reinterpret<T>((exponent - half + Format::bias) << Format::fraction_bits);
}

/// Splits x into `k ln 2 + r`, and returns `exp(r) - 1`.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> reduced_expm1(const Pack<T, W>& x, Pack<T, W>& k) {
  using Format = FloatFormat<T>;
  constexpr T shifter = Format::all_whole_from * T{1.5};
  k = (x * static_cast<T>(1.4426950408889634) + shifter) - shifter;
  const auto r = (x - k * Format::ln2_high) - k * Format::ln2_low;
  return polynomial(r, Format::expm1_tail) * (r * r) + r;
}

/// `exp` without the guard against overflow.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> exp_of_negative(const Pack<T, W>& x) {
  // Masked scores are common, and a multiplication that underflows is a hundred times slower.
  const auto vanishes = x < FloatFormat<T>::exp_is_zero_below;
  Pack<T, W> k;
  const auto fraction = reduced_expm1(choose(vanishes, Pack<T, W>(0), x), k) + T{1};
  return choose(vanishes, Pack<T, W>(0), times_power_of_two(fraction, k));
}

/// For |x| below 2^22.
template <int W>
GNOMON_DETAIL_TARGET Pack<float, W> floor_of_small(const Pack<float, W>& x) {
#if defined(__x86_64__)
  if constexpr (kRegisterBytes > 16 && (W == 4 || W == 8)) {
    constexpr int kDownQuietly = 9;
    typename Pack<float, W>::Raw raw = x.raw;
    asm("vroundps %2, %1, %0" : "=x"(raw) : "x"(raw), "i"(kDownQuietly));
    return Pack<float, W>::of(raw);
  }
#endif
  const auto whole = (x + 0x1.8p23F) - 0x1.8p23F;
  return choose(whole > x, whole - 1.0F, whole);
}

/// 2^t for t <= 0, and 0 where that is subnormal, in half the instructions of `exp`. `kBounded`
/// promises that t is at least -127.
template <bool kBounded = false, int W>
GNOMON_DETAIL_TARGET Pack<float, W> exp2_of_negative(const Pack<float, W>& t) {
  using P = Pack<float, W>;
#if defined(__x86_64__)
  if constexpr (sizeof t == 64) {
    constexpr int kBelowFloorQuietly = 9;
    constexpr int kNotLess = 21;
    P fraction;
    asm("vreduceps %2, %1, %0" : "=v"(fraction.raw) : "v"(t.raw), "i"(kBelowFloorQuietly));
    std::uint16_t normal = 0;
    if constexpr (kFastMath) {
      // clang's built-in comparison would take it that there is no NaN.
      asm("vcmpps %3, %2, %1, %0" : "=k"(normal) : "v"(t.raw), "v"(P(-126).raw), "i"(kNotLess));
    } else {
      normal = __builtin_ia32_cmpps512_mask(t.raw, P(-126).raw, kNotLess, 0xFFFF, kCurrentRounding);
    }
    return P::of(
        __builtin_ia32_scalefps512_mask(polynomial(fraction, FloatFormat<float>::exp2_fraction).raw,
                                        t.raw, P(0).raw, normal, kCurrentRounding));
  }
#endif
  // The scale is 0 at -127. The comparison keeps a NaN.
  const P bounded = kBounded ? t : larger_number(t, P(-127));
  const P whole = floor_of_small(bounded);
  constexpr float kShifter = 0x1.8p23F + 127;
  constexpr auto c = FloatFormat<float>::exp2_fraction;
  const P f = bounded - whole;
  // In pairs, which makes the chain of dependent operations short.
  const P tail = (f * c[5] + c[4]) * (f * f) + (f * c[3] + c[2]);
  return (tail * (f * f) + (f * c[1] + c[0])) *
         reinterpret<float>(reinterpret<std::int32_t>(whole + kShifter) << 23);
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> exp(const Pack<T, W>& x) {
  const Pack<T, W> limit = FloatFormat<T>::exp_is_infinite_from;
  return exp_of_negative(choose(x > limit, limit, x));
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> expm1(const Pack<T, W>& x) {
  const Pack<T, W> high = FloatFormat<T>::exp_is_infinite_from;
  const Pack<T, W> low = T{-40};
  Pack<T, W> k;
  const auto tail = reduced_expm1(choose(x > high, high, choose(x < low, low, x)), k);
  const auto scale = times_power_of_two(Pack<T, W>(1), k);
  const auto result =
      choose(x > T{40}, times_power_of_two(tail + T{1}, k), scale * tail + (scale - T{1}));
  return choose(x == T{0}, x, result);
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> tanh(const Pack<T, W>& x) {
  const auto size = fabs(x);
  Pack<T, W> k;
  const auto tail = reduced_expm1(choose(size > T{20}, Pack<T, W>(40), size + size), k);
  const auto scale = times_power_of_two(Pack<T, W>(1), k);
  const auto grown = scale * tail + (scale - T{1});
  return with_sign_of(x, grown / (grown + T{2}));
}

/// Splits x into `2^k (1 + f)`, with 1 + f between sqrt(1/2) and sqrt(2), and returns f.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> split_for_log(const Pack<T, W>& x, Pack<T, W>& k) {
  using Format = FloatFormat<T>;
  using Integer = SameSizeInteger<T>;
  using P = Pack<T, W>;
  const auto subnormal = x < std::numeric_limits<T>::min();
  const auto bits = reinterpret<Integer>(choose(subnormal, x * Format::all_whole_from, x));
  const auto exponent =
      (bits - bits_as<Integer>(static_cast<T>(0.7071067811865476))) >> Format::fraction_bits;
  k = convert<T>(convert<std::int32_t>(exponent)) -
      choose(subnormal, P(Format::fraction_bits), P(0));
  return reinterpret<T>(bits - (exponent << Format::fraction_bits)) - T{1};
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> log(const Pack<T, W>& x) {
  using Format = FloatFormat<T>;
  using P = Pack<T, W>;
  P k;
  const P f = split_for_log(x, k);
  // log(1 + f) = 2 atanh(s), and 2 s = f - s f.
  const P s = f / (f + T{2});
  const P series = s * s * polynomial(s * s, Format::atanh_tail);
  const P result = k * Format::ln2_high + (f - (s * (f - series) - k * Format::ln2_low));
  const P special = choose(x == T{0}, P(-kInfinity<T>), choose(x > T{0}, x, P(kNan<T>)));
  return choose((x > T{0}) & (x < kInfinity<T>), result, special);
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> log1p(const Pack<T, W>& x) {
  const auto sum = x + T{1};
  const auto lost = (x - (sum - T{1})) / sum;
  const auto corrected =
      log(sum) + choose((sum > T{0}) & (sum < kInfinity<T>), lost, Pack<T, W>(0));
  return choose(sum == T{1}, x, corrected);
}

/// |x|, as far as `normal_tail` takes it. A NaN is lost.
template <int W>
GNOMON_DETAIL_TARGET Pack<float, W> size_for_tail(const Pack<float, W>& x) {
  using P = Pack<float, W>;
  // As integers, sizes compare on ports that the products do not need.
  using Bits = Pack<std::int32_t, W>;
  const typename Bits::Raw size = reinterpret<std::int32_t>(fabs(x)).raw;
  const typename Bits::Raw most =
      reinterpret<std::int32_t>(P(FloatFormat<float>::normal_tail_is_zero_from)).raw;
  return P::of(size < most ? size : most);
}

/// The normal distribution's tail beyond s, in half the instructions that `erf` would take.
template <int W>
GNOMON_DETAIL_TARGET Pack<float, W> normal_tail(const Pack<float, W>& s) {
  using P = Pack<float, W>;
  constexpr auto c = FloatFormat<float>::log2_normal_tail;
  // Pairs of terms make the chain of dependent operations short.
  const P s2 = s * s;
  const P low = (s * c[3] + c[2]) * s2 + (s * c[1] + c[0]);
  const P high = ((s2 * c[8] + (s * c[7] + c[6])) * s2 + (s * c[5] + c[4]));
  return exp2_of_negative<true>(high * (s2 * s2) + low);
}

/// `x` times the normal distribution function.
template <int W>
GNOMON_DETAIL_TARGET Pack<float, W> exact_gelu(const Pack<float, W>& x) {
  const Pack<float, W> s = size_for_tail(x);
  return larger_number(x, Pack<float, W>(0)) - s * normal_tail(s);
}

/// Its derivative. That at -s is the tail less s times the density, and that at s is 1 less this.
template <int W>
GNOMON_DETAIL_TARGET Pack<float, W> exact_gelu_slope(const Pack<float, W>& x) {
  using P = Pack<float, W>;
  const P s = size_for_tail(x);
  // The constants are log2 of the density at 0, and half of log2(e).
  const P below = normal_tail(s) - s * exp2_of_negative<true>(-1.32574806F - s * s * 0.72134752F);
  return choose(x < 0.0F, below, choose(x >= 0.0F, 1.0F - below, x));
}

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> erf(const Pack<T, W>& x) {
  constexpr T kLimit = FloatFormat<T>::erf_is_one_from;
  const auto size = choose(fabs(x) > kLimit, Pack<T, W>(kLimit), fabs(x));
  const auto near = size * polynomial(size * size, FloatFormat<T>::erf_over_x_less_one) + size;
  const auto far = T{1} - exp_of_negative(polynomial(size - T{1}, FloatFormat<T>::log_erfc));
  return with_sign_of(x, choose(size < T{1}, near, far));
}
