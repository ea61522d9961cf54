// Loads and stores of vector packs. Included once for each instruction set, like `pack.inc`.

template <int W>
struct Unit;

/// Runs `Loop::run<Unit>` compiled for this instruction set, on lanes of `LaneBytes` bytes.
template <class Loop, int LaneBytes, class... Args>
GNOMON_DETAIL_TARGET GNOMON_DETAIL_LOOP void run_loop(Args... args) {
  Loop::template run<Unit<kRegisterBytes / LaneBytes>>(args...);
}

/// Makes, loads and stores packs of W lanes.
template <int W>
struct Unit {
  using Device = cpu;
  template <class T>
  using Pack = GNOMON_DETAIL_ISA::Pack<T, W>;
  using Integers = Pack<std::int32_t>;
  static constexpr int lanes = W;

  /// A unit of lanes below four bytes keeps its elements as they are.
  static constexpr bool kIsNarrow = kRegisterBytes / W < 4;
  template <class T>
  using Lane = std::conditional_t<kIsNarrow, T, detail::Lane<T>>;

  /// Whether loops get a second, faster form for dense packs. On x86-64 only CPUs from before 2013
  /// run the baseline, which is not worth that compile time.
#if defined(__x86_64__)
  static constexpr bool dense_loops = kRegisterBytes > 16;
#else
  static constexpr bool dense_loops = true;
#endif

  /// Calls `Body::run` as a function of its own, compiled for this set.
  template <class Body, class... Args>
  GNOMON_DETAIL_TARGET GNOMON_DETAIL_LOOP static auto apart(const Args&... args) {
    return Body::run(args...);
  }

  /// The function that runs `Loop::run` on this unit, or on one of this set with other lanes.
  template <class Kernel, class Loop, int kLaneBytes = kRegisterBytes / W>
  static constexpr Kernel kernel = run_loop<Loop, kLaneBytes>;

  /// Holds a pack of any numeric type that fits the register.
  using Cell = Pack<SignedOfSize<kRegisterBytes / W>>;

  template <class T>
  GNOMON_DETAIL_TARGET static Cell to_cell(const Pack<T>& pack) {
    return convert<typename Cell::Value>(reinterpret<SameSizeInteger<T>>(pack));
  }

  template <class T>
  GNOMON_DETAIL_TARGET static Pack<T> from_cell(const Cell& cell) {
    return reinterpret<T>(convert<SameSizeInteger<T>>(cell));
  }

  GNOMON_DETAIL_TARGET static Integers iota() { return counting<Integers>(Indices<W>{}); }

  GNOMON_DETAIL_TARGET static Pack<bool> between(int begin, int end) {
    // In lanes as wide as those of a mask.
    using Number = typename Cell::Value;
    const Cell numbers = counting<Cell>(Indices<W>{});
    const auto before_end = numbers < static_cast<Number>(end);
    return __builtin_constant_p(begin) != 0 && begin == 0
               ? before_end
               : (numbers >= static_cast<Number>(begin)) & before_end;
  }

  template <class T>
  GNOMON_DETAIL_TARGET static Pack<Lane<T>> load_block(const void* source) {
    if constexpr (std::is_same_v<T, bool> && W == kRegisterBytes) {
      return load_block<std::uint8_t>(source) != std::uint8_t{0};
    } else if constexpr (sizeof(T) >= 4 || kIsNarrow) {
      typename Vector<T, W>::type raw;
      __builtin_memcpy(&raw, source, sizeof raw);
      return Pack<T>::of(raw);
    } else if constexpr (std::is_same_v<T, float16>) {
      return load_float16<W>(source);
    } else if constexpr (std::is_same_v<T, bfloat16>) {
      return reinterpret<float>(load_narrow<std::uint16_t, W>(source) << 16);
    } else {
      using Integer = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
      return convert<Lane<T>>(load_narrow<Integer, W>(source));
    }
  }

  template <class T>
  GNOMON_DETAIL_TARGET static void store_block(void* target, const Pack<Lane<T>>& pack) {
    if constexpr (std::is_same_v<T, bool> && W == kRegisterBytes) {
      store_block<std::uint8_t>(target, convert<std::uint8_t>(pack));
    } else if constexpr (sizeof(T) >= 4 || kIsNarrow) {
      // Not memcpy, which might overwrite anything for all that the compiler knows.
      *static_cast<typename Vector<T, W>::unaligned*>(target) = pack.raw;
    } else if constexpr (std::is_same_v<T, float16>) {
      store_float16(target, pack);
    } else if constexpr (std::is_same_v<T, bfloat16>) {
      const auto bits = reinterpret<std::int32_t>(pack);
      // NOLINTNEXTLINE(misc-redundant-expression): this finds NaN
      store_narrow<2>(target, choose(pack != pack, Integers(0x7FFF),
                                     (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16));
    } else {
      store_narrow<sizeof(T)>(target, convert<std::int32_t>(pack));
    }
  }

  /// One pack or four, of a row of adjacent elements. An address with its sign bit set is that of
  /// one element for all the lanes.
  template <class T, int kPacks>
  GNOMON_DETAIL_TARGET static Array<Pack<Lane<T>>, kPacks> load_packs(index_t address,
                                                                      index_t first) {
    Array<Pack<Lane<T>>, kPacks> packs;
    if (__builtin_expect(address >= 0, 1)) {
      const T* const elements = pointer_at<const T>(address);
      packs.items[0] = load_block<T>(elements + first);
      if constexpr (kPacks > 1) packs.items[1] = load_block<T>(elements + first + W);
      if constexpr (kPacks > 2) packs.items[2] = load_block<T>(elements + first + 2 * W);
      if constexpr (kPacks > 3) packs.items[3] = load_block<T>(elements + first + 3 * W);
    } else {
      const T* const elements = pointer_at<const T>(address & kTop<index_t>);
      if constexpr (std::is_same_v<T, float16>) {
        packs.items[0] = spread_float16<W>(elements);
      } else {
        packs.items[0] = static_cast<Lane<T>>(*elements);
      }
      if constexpr (kPacks > 1) packs.items[1] = packs.items[0];
      if constexpr (kPacks > 2) packs.items[2] = packs.items[3] = packs.items[0];
    }
    return packs;
  }

  /// Fills two registers' worth of memory with copies of each of `count` elements of any size.
  GNOMON_DETAIL_TARGET static void repeat_elements(LaneWalk from, int bytes, LaneWalk to,
                                                   index_t count) {
    if (bytes == 4) return repeat_words<std::int32_t>(from, to, count);
    if (bytes == 8) return repeat_words<std::int64_t>(from, to, count);
    if (bytes == 2) return repeat_words<std::int16_t>(from, to, count);
    repeat_words<std::int8_t>(from, to, count);
  }

  /// The lanes from `first` on of a walk over adjacent elements.
  template <class T>
  GNOMON_DETAIL_TARGET static Pack<Lane<T>> load_dense(LaneWalk walk, index_t first) {
    return load_block<T>(pointer_at<const T>(walk.offset) + first);
  }

  /// A streaming store does not first read the line that it overwrites.
  template <class T>
  GNOMON_DETAIL_TARGET static void store_dense(LaneWalk walk, index_t first,
                                               const Pack<Lane<T>>& pack,
                                               [[maybe_unused]] bool streaming) {
    T* target = pointer_at<T>(walk.offset) + first;
#if defined(__x86_64__)
    if constexpr (kFillsWideRegister<T> && !std::is_same_v<T, bool>) {
      if (__builtin_expect(streaming, 0) && address_of(target) % kRegisterBytes == 0) {
        // Not in assembly, after which g++ would load everything that the loop needs again.
        const auto words = reinterpret_cast<Words<T>>(pack.raw);
#if defined(__clang__)
        return __builtin_nontemporal_store(words, reinterpret_cast<Words<T>*>(target));
#else
        if constexpr (kRegisterBytes == 64) {
          return __builtin_ia32_movntps512(reinterpret_cast<float*>(target), words);
        } else {
          return __builtin_ia32_movntps256(reinterpret_cast<float*>(target), words);
        }
#endif
      }
    }
#endif
    // Fetching ahead for stores helps on Ice Lake, and costs a tenth on Zen 3, which has only AVX2.
    // In assembly, so that it and the store each keep their index in their address.
#if defined(__x86_64__)
    if constexpr (kRegisterBytes == 64) {
      asm volatile("prefetchw 512(%0,%1,%c2)" : : "r"(walk.offset), "r"(first), "i"(sizeof(T)));
    }
#endif
    store_block<T>(target, pack);
  }

  template <class T>
  GNOMON_DETAIL_TARGET static Pack<Lane<T>> load_spread(LaneWalk walk) {
    return spread<T>(walk, Indices<W>{});
  }

  /// Reads lanes [begin, end), of which there must be one at least. The others hold anything.
  template <class T>
  GNOMON_DETAIL_TARGET static Pack<Lane<T>> load(LaneWalk walk, int begin, int end) {
    if (__builtin_expect(walk.step == kSizeOf<T>, 1)) {
#if defined(__x86_64__)
      if constexpr (kFillsWideRegister<T> && kRegisterBytes == 64) {
        return Pack<T>::of(__builtin_ia32_loadups512_mask(pointer_at<const float>(walk.offset),
                                                          Words<T>{}, word_mask<T>(begin, end)));
      } else if constexpr (kFillsWideRegister<T>) {
        return Pack<T>::of(
            __builtin_ia32_maskloadps256(pointer_at<const Words<T>>(walk.offset),
                                         reinterpret_cast<WordMask<T>>(between(begin, end).raw)));
      }
#endif
      if (!kFillsWideRegister<T> && end - begin == W) {
        return load_block<T>(pointer_at<const T>(walk.offset));
      }
    }
    if (__builtin_expect(walk.step == 0, 1)) {
      return static_cast<Lane<T>>(*pointer_at<const T>(walk.offset));
    }
    return Pack<Lane<T>>::of(gather<T>(walk, begin, end));
  }

  template <class T>
  GNOMON_DETAIL_TARGET static void store(LaneWalk walk, int begin, int end,
                                         const Pack<Lane<T>>& pack) {
    if (__builtin_constant_p(end) != 0 && end == 1) {
      *pointer_at<T>(walk.offset) = static_cast<T>(pack[0]);
      return;
    }
    if (__builtin_expect(walk.step == kSizeOf<T>, 1)) {
#if defined(__x86_64__)
      if constexpr (kFillsWideRegister<T> && kRegisterBytes == 64) {
        return __builtin_ia32_storeups512_mask(pointer_at<float>(walk.offset),
                                               reinterpret_cast<Words<T>>(pack.raw),
                                               word_mask<T>(begin, end));
      }
#endif
      if (end - begin == W) return store_block<T>(pointer_at<T>(walk.offset), pack);
#if defined(__x86_64__)
      if constexpr (kFillsWideRegister<T> && kRegisterBytes == 32) {
        return __builtin_ia32_maskstoreps256(pointer_at<Words<T>>(walk.offset),
                                             reinterpret_cast<WordMask<T>>(between(begin, end).raw),
                                             reinterpret_cast<Words<T>>(pack.raw));
      }
#endif
    }
    scatter<T>(walk, begin, end, pack.raw);
  }

 private:
  template <class Word>
  GNOMON_DETAIL_TARGET static void repeat_words(LaneWalk from, LaneWalk to, index_t count) {
    do {
      keep_branches();
      Word word;
      __builtin_memcpy(&word, pointer_at<char>(from.offset), sizeof word);
      const auto line = word - typename Vector<Word, kRegisterBytes / kSizeOf<Word>>::type{};
      __builtin_memcpy(pointer_at<char>(to.offset), &line, kRegisterBytes);
      __builtin_memcpy(pointer_at<char>(to.offset + kRegisterBytes), &line, kRegisterBytes);
      from.offset += from.step;
      to.offset += to.step;
    } while (--count > 0);
  }

  template <class P, int... Ix>
  GNOMON_DETAIL_TARGET static P counting(std::integer_sequence<int, Ix...> /*each*/) {
    return P::of(typename P::Raw{Ix...});
  }

  template <class T, int... Ix>
  GNOMON_DETAIL_TARGET static Pack<Lane<T>> spread(LaneWalk walk,
                                                   std::integer_sequence<int, Ix...> /*each*/) {
    using P = Pack<Lane<T>>;
    return P::of(
        typename P::Raw{P::stored(static_cast<Lane<T>>(*pointer_at<const T>(walk.at(Ix))))...});
  }

  template <class T>
  GNOMON_DETAIL_TARGET __attribute__((noinline, pure)) static auto gather(LaneWalk walk, int begin,
                                                                          int end) ->
      typename Pack<Lane<T>>::Raw {
    T elements[W] = {};
    for (int k = begin; k < end; ++k) {
      // g++ 12 would vectorise this at -O3, and lose the last byte.
      keep_branches();
      elements[k] = *pointer_at<const T>(walk.at(k));
    }
    return load_block<T>(elements).raw;
  }

  template <class T>
  GNOMON_DETAIL_TARGET __attribute__((noinline)) static void scatter(
      LaneWalk walk, int begin, int end, typename Pack<Lane<T>>::Raw raw) {
    T elements[W];
    store_block<T>(elements, Pack<Lane<T>>::of(raw));
    for (int k = begin; k < end; ++k) {
      keep_branches();
      *pointer_at<T>(walk.at(k)) = elements[k];
    }
  }

  /// Whether masked and streaming accesses exist for a pack of T.
  template <class T>
  static constexpr bool kFillsWideRegister = kRegisterBytes > 16 && W * sizeof(T) == kRegisterBytes;

  // The masked instructions for 4-byte words serve 8-byte lanes too.
  template <class T>
  using Words = typename Vector<float, W * sizeof(T) / 4>::type;
  template <class T>
  using WordMask = typename Vector<int, W * sizeof(T) / 4>::type;

  template <class T>
  GNOMON_DETAIL_TARGET static std::uint16_t word_mask(int begin, int end) {
    constexpr int words = sizeof(T) / 4;
    return static_cast<std::uint16_t>((1U << (end * words)) - (1U << (begin * words)));
  }
};
