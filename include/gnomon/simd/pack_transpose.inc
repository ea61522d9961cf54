// Runs a `Transposition`. Included once for each instruction set, like `pack.inc`.

/// Transposes squares whose side is 16 bytes, `kSquares` at a time: one in each part of a vector.
/// They lie side by side in the destination, or with `kReadsWide` in the source.
template <class Word, int kSquares, bool kReadsWide>
class Transposer {
 public:
  /// Blocks at the ends overlap their neighbours.
  GNOMON_DETAIL_TARGET GNOMON_DETAIL_LOOP static void run(const Transposition& given) {
    const Transposition job = given;
    constexpr index_t kLines = kReadsWide ? kSide : kSide * kSquares;
    constexpr index_t kLength = kReadsWide ? kSide * kSquares : kSide;
    constexpr index_t kBytes = kSizeOf<Word>;
    // Runs go along the source's lines, unless those are short, or the destination's lines would
    // compete for a few sets of the cache.
    const bool competes =
        job.to_pitch % 2048 == 0 && job.from_pitch % 2048 != 0 && job.lines > kLines;
    const bool along = !competes && (job.length >= 32 || job.length >= job.lines);
    const LaneWalk from{along ? job.from_pitch : kBytes, along ? kBytes : job.from_pitch};
    const LaneWalk to{along ? kBytes : job.to_pitch, along ? job.to_pitch : kBytes};
    const index_t width = along ? kLines : kLength;
    const index_t step = along ? kLength : kLines;
    const index_t last_run = (along ? job.lines : job.length) - width;
    const index_t last = (along ? job.length : job.lines) - step;
    // Short records are a tensor's, and the first run fetches its next page for the others.
    const index_t record = along ? job.to_pitch : job.from_pitch;
    const bool fetches = record > 0 && record < 64;
    for (index_t next = 0; next < last_run + width; next += width) {
      const index_t run = lesser(next, last_run);
      index_t source = job.from + run * from.offset;
      index_t target = job.to + run * to.offset;
      for (index_t left = last;; left -= step) {
        keep_branches();
        if (__builtin_expect(left < 0, 0)) {
          source += left * from.step;
          target += left * to.step;
        }
        if (__builtin_expect(fetches && next == 0, 0)) {
          const index_t ahead = (along ? target : source) + 4096;
          for (index_t line = 0; line < step * record; line += 64) {
            keep_branches();
            __builtin_prefetch(pointer_at<char>(ahead + line));
          }
        }
        block(source, job.from_pitch, target, job.to_pitch);
        if (left <= 0) break;
        source += step * from.step;
        target += step * to.step;
      }
    }
  }

 private:
  static constexpr int kSide = 16 / kSizeOf<Word>;
  /// Lines are joined and split as words of eight bytes, which takes few picks.
  template <int kParts>
  using Line = typename Vector<std::int64_t, 2 * kParts>::type;
  using Words = typename Vector<Word, kSide * kSquares>::type;

  /// `kCount` words of `a` and then `b`. They are spelled out, because nvcc drops a `...` among
  /// this builtin's arguments.
  template <int kFirst, int kCount, class V>
  GNOMON_DETAIL_TARGET static auto words_of(V a, V b) {
    if constexpr (kCount == 2) {
      return __builtin_shufflevector(a, b, kFirst, kFirst + 1);
    } else if constexpr (kCount == 4) {
      return __builtin_shufflevector(a, b, kFirst, kFirst + 1, kFirst + 2, kFirst + 3);
    } else {
      return __builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7);
    }
  }

  static constexpr int zip_pick(int half, int k) {
    return k - k % kSide + half * kSide / 2 + k % kSide / 2 + k % 2 * kSide * kSquares;
  }

  /// In each part, one half of `a`'s words alternate with those of `b`.
  template <int kHalf, int... Ix>
  GNOMON_DETAIL_TARGET static Words zipped(Words a, Words b,
                                           std::integer_sequence<int, Ix...> /*each*/) {
#if defined(__clang__)
    return __builtin_shufflevector(a, b, zip_pick(kHalf, Ix)...);
#else
    constexpr Words kPicks{static_cast<Word>(zip_pick(kHalf, Ix))...};
    return __builtin_shuffle(a, b, kPicks);
#endif
  }

  template <int kParts>
  GNOMON_DETAIL_TARGET static Line<kParts> load(index_t address, [[maybe_unused]] index_t apart) {
    if constexpr (kParts == 1 || kReadsWide) {
      Line<kParts> line;
      __builtin_memcpy(&line, pointer_at<char>(address), sizeof line);
      return line;
    } else {
      return words_of<0, 2 * kParts>(load<kParts / 2>(address, apart),
                                     load<kParts / 2>(address + kParts / 2 * apart, apart));
    }
  }

  /// Part `kPart` of a vector is a line of the destination.
  template <int kPart>
  GNOMON_DETAIL_TARGET static void store_part(index_t address, Words words) {
    const auto whole = reinterpret_cast<Line<kSquares>>(words);
    const auto line = words_of<2 * kPart, 2>(whole, whole);
    __builtin_memcpy(pointer_at<char>(address), &line, sizeof line);
  }

  /// The lines go in rising order, so each may overwrite the start of the next.
  template <int... kPart>
  GNOMON_DETAIL_TARGET static void store(index_t to, index_t pitch, const Words* lines,
                                         std::integer_sequence<int, kPart...> /*each*/) {
    (store_square<kPart>(to + pitch * kSide * kPart, pitch, lines), ...);
  }

  template <int kPart>
  GNOMON_DETAIL_TARGET static void store_square(index_t to, index_t pitch, const Words* lines) {
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < kSide; ++k) {
      if constexpr (kReadsWide) {
        store_part<kPart>(to + k * pitch, lines[k]);
      } else {
        __builtin_memcpy(pointer_at<char>(to + k * pitch), lines + k, sizeof(Words));
      }
    }
  }

  GNOMON_DETAIL_TARGET static void block(index_t from, index_t from_pitch, index_t to,
                                         index_t to_pitch) {
    constexpr int kRounds = __builtin_ctz(kSide);
    Words lines[2][kSide];
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < kSide; ++k)
      lines[0][k] =
          reinterpret_cast<Words>(load<kSquares>(from + k * from_pitch, kSide * from_pitch));
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int round = 0; round < kRounds; ++round) {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < kSide; k += 2) {
        const auto a = lines[round % 2][k / 2];
        const auto b = lines[round % 2][(k + kSide) / 2];
        lines[1 - round % 2][k] = zipped<0>(a, b, Indices<kSide * kSquares>{});
        lines[1 - round % 2][k + 1] = zipped<1>(a, b, Indices<kSide * kSquares>{});
      }
    }
    store(to, to_pitch, lines[kRounds % 2], Indices<kReadsWide ? kSquares : 1>{});
  }
};

template <class Word>
void transpose_words(const Transposition& job) {
  constexpr int kSquares = kRegisterBytes / 16;
  if constexpr (kSquares > 1) {
    if (job.lines * kSizeOf<Word> >= kRegisterBytes)
      return Transposer<Word, kSquares, false>::run(job);
    if (job.length * kSizeOf<Word> >= kRegisterBytes)
      return Transposer<Word, kSquares, true>::run(job);
  }
  Transposer<Word, 1, false>::run(job);
}
