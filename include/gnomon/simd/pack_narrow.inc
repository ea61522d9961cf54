// Elements of one or two bytes, in lanes of four. Included once for each instruction set, like
// `pack.inc`. g++ 12 would convert them lane by lane, so x86 has assembly.

#if defined(__x86_64__)
/// Every processor with AVX2 has F16C too.
inline constexpr bool kWidensInHardware = kRegisterBytes > 16;
#else
inline constexpr bool kWidensInHardware = false;
#endif

/// An operand in memory for `asm`.
template <int kBytes>
struct [[gnu::may_alias]] Bytes {
  char bytes[kBytes];
};

template <class T, int W>
GNOMON_DETAIL_TARGET Pack<std::int32_t, W> load_narrow(const void* source) {
  typename Pack<std::int32_t, W>::Raw wide;
  if constexpr (kWidensInHardware) {
#if defined(__x86_64__)
    const auto& narrow = *static_cast<const Bytes<W * kSizeOf<T>>*>(source);
    if constexpr (std::is_same_v<T, std::uint8_t>)
      asm("vpmovzxbd %1, %0" : "=v"(wide) : "m"(narrow));
    if constexpr (std::is_same_v<T, std::int8_t>)
      asm("vpmovsxbd %1, %0" : "=v"(wide) : "m"(narrow));
    if constexpr (std::is_same_v<T, std::uint16_t>)
      asm("vpmovzxwd %1, %0" : "=v"(wide) : "m"(narrow));
    if constexpr (std::is_same_v<T, std::int16_t>)
      asm("vpmovsxwd %1, %0" : "=v"(wide) : "m"(narrow));
#endif
  } else {
    typename Vector<T, W>::type narrow;
    __builtin_memcpy(&narrow, source, sizeof narrow);
    wide = __builtin_convertvector(narrow, decltype(wide));
  }
  return Pack<std::int32_t, W>::of(wide);
}

/// Stores the low `kBytes` of each lane.
template <int kBytes, int W>
GNOMON_DETAIL_TARGET void store_narrow(void* target, const Pack<std::int32_t, W>& pack) {
  typename Pack<std::int32_t, W>::Raw wide = pack.raw;
  if constexpr (kWidensInHardware) {
#if defined(__x86_64__)
    using Low = typename Vector<std::int32_t, greater(W * kBytes / 4, 4)>::type;
    Low low;
    if constexpr (kRegisterBytes == 64) {
      if constexpr (kBytes == 1) asm("vpmovdb %1, %0" : "=v"(low) : "v"(wide));
      if constexpr (kBytes == 2) asm("vpmovdw %1, %0" : "=v"(low) : "v"(wide));
    } else {
      // Each half of the register gathers its own bytes, and then the halves join.
      constexpr int kFirst = kBytes == 1 ? 0x0C080400 : 0x05040100;
      constexpr int kSecond = kBytes == 1 ? kFirst : 0x0D0C0908;
      if constexpr (W == 4) {
        asm("vpshufb %2, %1, %0" : "=x"(low) : "x"(wide), "x"(Low{kFirst, kSecond}));
      } else {
        const decltype(wide) picks{kFirst, kSecond, 0, 0, kFirst, kSecond};
        asm("vpshufb %2, %1, %0" : "=x"(wide) : "x"(wide), "x"(picks));
        low = __builtin_shufflevector(wide, wide, 0, kBytes == 1 ? 4 : 1, 4, 5);
      }
    }
    __builtin_memcpy(target, &low, std::size_t{W} * kBytes);
#endif
  } else {
    const auto narrow =
        __builtin_convertvector(wide, typename Vector<SignedOfSize<kBytes>, W>::type);
    __builtin_memcpy(target, &narrow, sizeof narrow);
  }
}

// Without hardware, these two follow `Binary16`, with selects for its branches.
template <int W>
GNOMON_DETAIL_TARGET Pack<float, W> load_float16(const void* source) {
  if constexpr (kWidensInHardware) {
    typename Pack<float, W>::Raw wide;
#if defined(__x86_64__)
    asm("vcvtph2ps %1, %0" : "=v"(wide) : "m"(*static_cast<const Bytes<2 * W>*>(source)));
#endif
    return Pack<float, W>::of(wide);
  } else {
    using Integers = Pack<std::int32_t, W>;
    const Integers bits = load_narrow<std::uint16_t, W>(source);
    const auto rest = bits & 0x7FFF;
    const auto normal =
        (rest << 13) + choose(rest >= 0x7C00, Integers(224 << 23), Integers(112 << 23));
    const auto size =
        choose(rest < 0x0400, convert<float>(rest) * 0x1p-24F, reinterpret<float>(normal));
    return with_sign_of(reinterpret<float>(bits << 16), size);
  }
}

template <int W>
GNOMON_DETAIL_TARGET void store_float16(void* target, const Pack<float, W>& value) {
  if constexpr (kWidensInHardware) {
#if defined(__x86_64__)
    const typename Pack<float, W>::Raw wide = value.raw;
    typename Vector<std::int32_t, greater(W / 2, 4)>::type narrow;
    asm("vcvtps2ph $0, %1, %0" : "=v"(narrow) : "v"(wide));
    __builtin_memcpy(target, &narrow, std::size_t{2} * W);
#endif
  } else {
    using Integers = Pack<std::int32_t, W>;
    const auto rest = reinterpret<std::int32_t>(fabs(value));
    auto bits = (rest - (112 << 23) + 0x0FFF + ((rest >> 13) & 1)) >> 13;
    bits = choose(rest < 0x38800000, reinterpret<std::int32_t>(fabs(value) + 0.5F) & 0x7FF, bits);
    bits = choose(rest >= 0x47800000, Integers(0x7C00), bits);
    bits = choose(rest > 0x7F800000, Integers(0x7E00), bits);
    store_narrow<2>(target, bits | ((reinterpret<std::int32_t>(value) >> 16) & 0x8000));
  }
}

template <int W>
GNOMON_DETAIL_TARGET Pack<float, W> spread_float16(const float16* element) {
#if defined(__x86_64__)
  if constexpr (kWidensInHardware) {
    typename Vector<std::int32_t, greater(W / 2, 4)>::type narrow;
    typename Pack<float, W>::Raw wide;
    asm("vpbroadcastw %1, %0" : "=v"(narrow) : "m"(*element));
    asm("vcvtph2ps %1, %0" : "=v"(wide) : "v"(narrow));
    return Pack<float, W>::of(wide);
  }
#endif
  return static_cast<float>(*element);
}
