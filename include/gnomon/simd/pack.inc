// A vector register of W lanes, on GCC's vector extensions. `isa.hpp` includes this file once for
// each instruction set, because g++ only emits good code in functions that carry the set's target.

template <class T, int W>
struct Vector {
  // NOLINTNEXTLINE(modernize-use-using): an alias would lose the attribute
  typedef T type __attribute__((vector_size(W * sizeof(T))));
  // NOLINTNEXTLINE(modernize-use-using)
  typedef T unaligned __attribute__((vector_size(W * sizeof(T)), aligned(sizeof(T))));
};

/// The same vector, of whose origin the compiler may assume nothing under `-ffast-math`.
template <bool kHides = true, class V>
GNOMON_DETAIL_TARGET V opaque(V vector) {
  if constexpr (kFastMath && kHides) {
#if defined(__x86_64__)
    if constexpr (sizeof vector >= 16) asm("" : "+v"(vector));
    if constexpr (sizeof vector < 16) asm("" : "+m"(vector));
#elif defined(__aarch64__)
    asm("" : "+w"(vector));
#else
    asm("" : "+m"(vector));
#endif
  }
  return vector;
}

/// A `bool` lane is all ones or all zeros, and W of them fill the register.
template <class T, int W>
using Stored = std::conditional_t<std::is_same_v<T, bool>, SignedOfSize<kRegisterBytes / W>, T>;

template <class T, int W>
struct Pack {
  using Value = T;
  using Mask = Pack<bool, W>;
  using Raw = typename Vector<Stored<T, W>, W>::type;
  using Wrapping = typename Vector<serial::Wrapping<Stored<T, W>>, W>::type;
  using Bits = typename Vector<SignedOfSize<sizeof(Stored<T, W>)>, W>::type;
  /// x86 shifts nothing narrower, and g++ would widen each byte.
  using BytePairs = typename Vector<std::uint16_t, greater(W / 2, 1)>::type;
  static constexpr int lanes = W;

  // Spelled out, because code for a narrower set would align it less.
  alignas(sizeof(Raw)) Raw raw;

  Pack() = default;
  // Not trivial, so that a call which is not inlined passes a pack in memory. In a register, the
  // two sides could be compiled for different sets, and disagree.
  GNOMON_DETAIL_TARGET Pack(const Pack& other)
      : raw(other.raw) {}                                    // NOLINT(modernize-use-equals-default)
  GNOMON_DETAIL_TARGET Pack& operator=(const Pack& other) {  // NOLINT(modernize-use-equals-default,
                                                             // bugprone-unhandled-self-assignment)
    raw = other.raw;
    return *this;
  }
  GNOMON_DETAIL_TARGET Pack(T value) {
    // Subtracting 0 is the one way to spread a scalar that keeps the sign of -0.
    raw = stored(value) - Raw{};
  }

  template <class V>
  GNOMON_DETAIL_TARGET static Pack of(const V& vector) {
    Pack result;
    result.raw = reinterpret_cast<Raw>(vector);
    return result;
  }

  template <class V>
  GNOMON_DETAIL_TARGET static Mask mask_of(const V& comparison) {
#if defined(__x86_64__)
    // g++ takes four instructions for this.
    if constexpr (kRegisterBytes > 16 && W == kRegisterBytes / 8 && kSizeOf<V> == 4 * W) {
      if (__builtin_constant_p(comparison) == 0) {
        typename Mask::Raw wide;
        asm("vpmovsxdq %1, %0" : "=v"(wide) : "v"(comparison));
        return Mask::of(wide);
      }
    }
#endif
    return Mask::of(__builtin_convertvector(comparison, typename Mask::Raw));
  }

  /// Hidden, sums cannot be regrouped, nor the factors of a product, and a comparison cannot be
  /// turned into its opposite. A product itself stays in sight, so that it still fuses into a sum.
  template <class V>
  GNOMON_DETAIL_TARGET static V hidden(const V& vector) {
    return opaque<kFloating<T>>(vector);
  }

  GNOMON_DETAIL_INLINE static Stored<T, W> stored(T value) {
    if constexpr (std::is_same_v<T, bool>) {
      return value ? -1 : 0;
    } else {
      return value;
    }
  }

  GNOMON_DETAIL_TARGET T operator[](int k) const { return static_cast<T>(raw[k]); }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and operators
#define GNOMON_DETAIL_OPERATOR(Operand, op)                                          \
  GNOMON_DETAIL_TARGET friend Pack operator op(const Pack& a, const Pack& b) {       \
    return of(reinterpret_cast<Operand>(a.raw) op reinterpret_cast<Operand>(b.raw)); \
  }
  GNOMON_DETAIL_OPERATOR(Bits, &)
  GNOMON_DETAIL_OPERATOR(Bits, |)
  GNOMON_DETAIL_OPERATOR(Bits, ^)
#undef GNOMON_DETAIL_OPERATOR

#define GNOMON_DETAIL_OPERATOR(op)                                             \
  GNOMON_DETAIL_TARGET friend Mask operator op(const Pack& a, const Pack& b) { \
    return mask_of(hidden(a.raw op hidden<Raw>(b.raw)));                       \
  }
  GNOMON_DETAIL_OPERATOR(<)
  GNOMON_DETAIL_OPERATOR(<=)
  GNOMON_DETAIL_OPERATOR(>)
  GNOMON_DETAIL_OPERATOR(>=)
  GNOMON_DETAIL_OPERATOR(==)
  GNOMON_DETAIL_OPERATOR(!=)
#undef GNOMON_DETAIL_OPERATOR
  // NOLINTEND(bugprone-macro-parentheses)

  GNOMON_DETAIL_TARGET friend Pack operator+(const Pack& a, const Pack& b) {
    return of(hidden(reinterpret_cast<Wrapping>(a.raw) + reinterpret_cast<Wrapping>(b.raw)));
  }
  GNOMON_DETAIL_TARGET friend Pack operator-(const Pack& a, const Pack& b) {
    return of(hidden(reinterpret_cast<Wrapping>(a.raw) - reinterpret_cast<Wrapping>(b.raw)));
  }
  GNOMON_DETAIL_TARGET friend Pack operator*(const Pack& a, const Pack& b) {
    return of(hidden(reinterpret_cast<Wrapping>(a.raw)) *
              hidden(reinterpret_cast<Wrapping>(b.raw)));
  }
  GNOMON_DETAIL_TARGET friend Pack operator/(const Pack& a, const Pack& b) {
    Raw result = a.raw;
    const Raw divisor = b.raw;
    if constexpr (kOneOf<T, std::int32_t, std::uint32_t> && kDividesThroughDouble) {
      // No vector unit divides integers, but `double` holds these quotients well enough.
      using Wide = typename Vector<double, W>::type;
      const Wide quotient =
          __builtin_convertvector(result, Wide) / __builtin_convertvector(divisor, Wide);
      result = __builtin_convertvector(quotient, Raw);
    } else if constexpr (!kDividesLoosely || !kFloating<T>) {
      result /= divisor;
#if defined(__x86_64__) && !defined(__clang__)
      // g++ would multiply by an estimate of the reciprocal.
    } else if constexpr (kRegisterBytes > 16 && sizeof(T) == 4) {
      asm("vdivps %1, %0, %0" : "+v"(result) : "v"(divisor));
    } else if constexpr (kRegisterBytes > 16) {
      asm("vdivpd %1, %0, %0" : "+v"(result) : "v"(divisor));
#endif
    } else {
      for (int k = 0; k < W; ++k) result[k] = libm::quotient<T>(result[k], divisor[k]);
    }
    return of(result);
  }
  GNOMON_DETAIL_TARGET friend Pack operator-(const Pack& a) {
    return of(hidden(-hidden(reinterpret_cast<Wrapping>(a.raw))));
  }
  GNOMON_DETAIL_TARGET friend Pack operator!(const Pack& a) { return of(~a.raw); }
  GNOMON_DETAIL_TARGET friend Pack operator<<(const Pack& a, int bits) {
    if constexpr (sizeof(T) == 1) {
      return of(reinterpret_cast<BytePairs>(a.raw) << bits) & static_cast<T>(0xFF << bits);
    } else {
      return of(reinterpret_cast<Wrapping>(a.raw) << bits);
    }
  }
  GNOMON_DETAIL_TARGET friend Pack operator>>(const Pack& a, int bits) {
    if constexpr (std::is_same_v<T, std::uint8_t>) {
      return of(reinterpret_cast<BytePairs>(a.raw) >> bits) & static_cast<T>(0xFF >> bits);
    } else {
      return of(a.raw >> bits);
    }
  }
  GNOMON_DETAIL_TARGET friend Pack choose(const Mask& mask, const Pack& a, const Pack& b) {
    const Raw first = a.raw;
    const Raw second = b.raw;
    return of(__builtin_convertvector(mask.raw, Bits) != 0 ? first : second);
  }
};

/// Keeps the load of a pack out of a `choose`. AVX-512 would make it a masked load, which on Zen 5
/// takes twice as long beyond the cache.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> loaded_whole(const Pack<T, W>& pack) {
  typename Pack<T, W>::Raw raw = pack.raw;
#if defined(__x86_64__)
  if constexpr (kRegisterBytes == 64 && sizeof raw >= 16 && sizeof raw <= 64) asm("" : "+v"(raw));
#endif
  return Pack<T, W>::of(raw);
}

template <class U, class T, int W>
GNOMON_DETAIL_TARGET Pack<U, W> convert(const Pack<T, W>& pack) {
  if constexpr (std::is_same_v<U, T>) {
    return pack;
  } else if constexpr (std::is_same_v<U, bool>) {
    return pack != T{0};
  } else if constexpr (std::is_same_v<T, bool>) {
    return choose(pack, Pack<U, W>(1), Pack<U, W>(0));
  } else {
    const typename Pack<T, W>::Raw raw = pack.raw;
#if defined(__x86_64__) && !defined(__clang__)
    // g++ takes four instructions for these.
    if constexpr (kRegisterBytes > 16 && sizeof(T) == 4 && sizeof(U) == 8 &&
                  (kFloating<U> ? std::is_signed_v<T> : !kFloating<T>)) {
      if (__builtin_constant_p(raw) == 0) {
        typename Pack<U, W>::Raw wide;
        if constexpr (kFloating<T>) asm("vcvtps2pd %1, %0" : "=v"(wide) : "v"(raw));
        if constexpr (!kFloating<T> && kFloating<U>)
          asm("vcvtdq2pd %1, %0" : "=v"(wide) : "v"(raw));
        if constexpr (!kFloating<U> && std::is_signed_v<T>)
          asm("vpmovsxdq %1, %0" : "=v"(wide) : "v"(raw));
        if constexpr (std::is_unsigned_v<T>) asm("vpmovzxdq %1, %0" : "=v"(wide) : "v"(raw));
        return Pack<U, W>::of(wide);
      }
    }
#endif
    return Pack<U, W>::of(
        __builtin_convertvector(opaque<kFloating<T>>(raw), typename Pack<U, W>::Raw));
  }
}

template <class U, class T, int W>
GNOMON_DETAIL_TARGET Pack<U, W> reinterpret(const Pack<T, W>& pack) {
  return Pack<U, W>::of(typename Pack<T, W>::Raw(pack.raw));
}

/// Fills with zeros, where `>>` fills with the sign.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> shifted_right(const Pack<T, W>& pack, int bits) {
  return Pack<T, W>::of(reinterpret_cast<typename Pack<T, W>::Wrapping>(pack.raw) >> bits);
}

/// As `<<` or `>>`, with a count in each lane. It must be below the bits of a lane.
template <bool kLeft, class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> shifted_by(const Pack<T, W>& pack, const Pack<T, W>& counts,
                                           std::bool_constant<kLeft> /*way*/) {
  using Wrapping = typename Pack<T, W>::Wrapping;
  if constexpr (kLeft) {
    return Pack<T, W>::of(reinterpret_cast<Wrapping>(pack.raw)
                          << reinterpret_cast<Wrapping>(counts.raw));
  } else {
    return Pack<T, W>::of(pack.raw >> counts.raw);
  }
}

/// Multiplies the unsigned low halves of the lanes. g++ would take three multiplications for that.
template <int W>
GNOMON_DETAIL_TARGET Pack<std::int64_t, W> low_product(const Pack<std::int64_t, W>& a,
                                                       const Pack<std::int64_t, W>& b) {
#if defined(__x86_64__)
  typename Pack<std::int64_t, W>::Raw first = a.raw;
  const typename Pack<std::int64_t, W>::Raw second = b.raw;
  if constexpr (kRegisterBytes > 16) {
    asm("vpmuludq %2, %1, %0" : "=v"(first) : "v"(first), "v"(second));
    return Pack<std::int64_t, W>::of(first);
  } else {
    using Halves = typename Vector<int, 2 * W>::type;
    return Pack<std::int64_t, W>::of(__builtin_ia32_pmuludq128(reinterpret_cast<Halves>(first),
                                                               reinterpret_cast<Halves>(second)));
  }
#else
  return (a & 0xFFFFFFFF) * (b & 0xFFFFFFFF);
#endif
}

/// `x * factor >> (w - 1 + shift)` without overflow, for unsigned lanes and a factor of w bits.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> scaled_product(const Pack<T, W>& x, std::uint64_t factor,
                                               int shift) {
  using Wide = Pack<std::int64_t, kRegisterBytes / 8>;
  const Wide low_factor = static_cast<std::int64_t>(factor);
  if constexpr (std::is_unsigned_v<T>) {
    return convert<T>(scaled_product(convert<std::make_signed_t<T>>(x), factor, shift));
  } else if constexpr (sizeof(T) == 8) {
    const Wide high_factor = static_cast<std::int64_t>(factor >> 32);
    const Wide high = shifted_right(x, 32);
    const Wide middle =
        low_product(high, low_factor) + shifted_right(low_product(x, low_factor), 32);
    const Wide other = low_product(x, high_factor) + (middle & 0xFFFFFFFF);
    const Wide top =
        low_product(high, high_factor) + shifted_right(middle, 32) + shifted_right(other, 32);
    return shifted_right((top << 1) | (shifted_right(other, 31) & 1), shift);
  } else if constexpr (W == Wide::lanes) {
    return convert<T>(shifted_right(low_product(convert<std::int64_t>(x), low_factor), 31 + shift));
  } else {
    const Wide pairs = Wide::of(typename Pack<T, W>::Raw(x.raw));
    const Wide even = shifted_right(low_product(pairs, low_factor), 31);
    const Wide odd = low_product(shifted_right(pairs, 32), low_factor) << 1;
    return shifted_right(Pack<T, W>::of((even | (odd & -0x100000000)).raw), shift);
  }
}

template <int W>
GNOMON_DETAIL_TARGET bool any_lane(const Pack<bool, W>& mask) {
  const auto words = Pack<std::int32_t, kRegisterBytes / 4>::of(mask.raw).raw;
#if defined(__x86_64__)
  if constexpr (kRegisterBytes == 64 && W > 0) {
    std::uint16_t signs = 0;
    asm("vpmovd2m %1, %0" : "=k"(signs) : "v"(words));
    return signs != 0;
  } else if constexpr (kRegisterBytes == 32 && W > 0) {
    int signs = 0;
    asm("vmovmskps %1, %0" : "=r"(signs) : "x"(words));
    return signs != 0;
  }
#endif
  return (words[0] | words[1] | words[2] | words[3]) != 0;
}

/// `kLanes` lanes from `first` on.
template <int kLanes, int W>
GNOMON_DETAIL_TARGET Pack<double, kLanes> widened_part(const Pack<float, W>& pack, int first) {
  typename Pack<float, kLanes>::Raw part;
  __builtin_memcpy(&part, reinterpret_cast<const float*>(&pack.raw) + first, sizeof part);
  return convert<double>(Pack<float, kLanes>::of(part));
}

template <class T, int W>
GNOMON_DETAIL_TARGET auto lanes_of(const Pack<T, W>& pack) {
  Array<Stored<T, W>, W> lanes;
  __builtin_memcpy(&lanes, &pack.raw, sizeof lanes);
  return lanes;
}

/// A loop between arrays, which lets the compiler vectorise simple code.
template <class R, int W, class... T, class Function, class... Lanes>
GNOMON_DETAIL_TARGET void call_on_lanes(const Function& function, Stored<R, W>* values,
                                        const Lanes&... lanes) {
#if !defined(__clang__) && !defined(__CUDACC__)
#pragma GCC unroll 1
#endif
  for (int k = 0; k < W; ++k) {
    values[k] = Pack<R, W>::stored(static_cast<R>(function(static_cast<T>(lanes.items[k])...)));
  }
}

/// Calls scalar code on each lane.
template <class R, class Function, int W, class... T>
GNOMON_DETAIL_TARGET Pack<R, W> lanewise(const Function& function, const Pack<T, W>&... packs) {
  typename Pack<R, W>::Raw result;
  Stored<R, W> values[W];
  call_on_lanes<R, W, T...>(function, values, lanes_of(packs)...);
  __builtin_memcpy(&result, values, sizeof result);
  return Pack<R, W>::of(result);
}

template <int kFirst, class T, int W, int... Ix>
GNOMON_DETAIL_TARGET Pack<T, W> every_other(const Pack<T, W>& a, const Pack<T, W>& b,
                                            std::integer_sequence<int, Ix...> /*each*/) {
  const typename Pack<T, W>::Raw low = a.raw;
  const typename Pack<T, W>::Raw high = b.raw;
#if defined(__clang__)
  return Pack<T, W>::of(__builtin_shufflevector(low, high, (2 * Ix + kFirst)...));
#else
  const typename Pack<T, W>::Bits picks{(2 * Ix + kFirst)...};
  return Pack<T, W>::of(__builtin_shuffle(low, high, picks));
#endif
}

/// The even lanes of `a` and then of `b`, or from `kFirst` = 1 the odd ones.
template <int kFirst, class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> every_other(const Pack<T, W>& a, const Pack<T, W>& b,
                                            Constant<kFirst> /*first*/) {
  return every_other<kFirst>(a, b, Indices<W>{});
}

/// Lane k of the result is lane `sources[k]`, which must be below W.
template <class T, int W>
GNOMON_DETAIL_TARGET Pack<T, W> permute(const Pack<T, W>& pack,
                                        const Pack<std::int32_t, W>& sources) {
  const typename Pack<T, W>::Raw raw = pack.raw;
  const auto picks = __builtin_convertvector(sources.raw, typename Pack<T, W>::Bits);
#if defined(__clang__)
  auto result = raw;
  for (int k = 0; k < W; ++k) result[k] = raw[picks[k] & (W - 1)];
  return Pack<T, W>::of(result);
#else
  return Pack<T, W>::of(__builtin_shuffle(raw, picks));
#endif
}
