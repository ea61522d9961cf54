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
    // Runs go along the source's lines, unless those are short.
    const bool along = job.length >= 32 || job.length >= job.lines;
    const LaneWalk from{along ? job.from_pitch : kBytes, along ? kBytes : job.from_pitch};
    const LaneWalk to{along ? kBytes : job.to_pitch, along ? job.to_pitch : kBytes};
    const index_t width = along ? kLines : kLength;
    const index_t step = along ? kLength : kLines;
    const index_t last_run = (along ? job.lines : job.length) - width;
    const index_t last = (along ? job.length : job.lines) - step;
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
        block(source, job.from_pitch, target, job.to_pitch);
        if (left <= 0) break;
        source += step * from.step;
        target += step * to.step;
      }
    }
  }

 private:
  static constexpr int kSide = 16 / kSizeOf<Word>;
  template <int kParts>
  using Line = typename Vector<Word, kSide * kParts>::type;

  /// The picks are spelled out, because nvcc drops a `...` among this builtin's arguments.
  template <int... kPicks, class V>
  GNOMON_DETAIL_TARGET static auto picked(V a, V b) {
    constexpr int kAt[] = {kPicks...};
    if constexpr (sizeof...(kPicks) == 2) {
      return __builtin_shufflevector(a, b, kAt[0], kAt[1]);
    } else if constexpr (sizeof...(kPicks) == 4) {
      return __builtin_shufflevector(a, b, kAt[0], kAt[1], kAt[2], kAt[3]);
    } else if constexpr (sizeof...(kPicks) == 8) {
      return __builtin_shufflevector(a, b, kAt[0], kAt[1], kAt[2], kAt[3], kAt[4], kAt[5], kAt[6],
                                     kAt[7]);
    } else {
      static_assert(sizeof...(kPicks) == 16);
      return __builtin_shufflevector(a, b, kAt[0], kAt[1], kAt[2], kAt[3], kAt[4], kAt[5], kAt[6],
                                     kAt[7], kAt[8], kAt[9], kAt[10], kAt[11], kAt[12], kAt[13],
                                     kAt[14], kAt[15]);
    }
  }

  template <int kFirst, class V, int... Ix>
  GNOMON_DETAIL_TARGET static auto lanes_of(V a, V b, std::integer_sequence<int, Ix...> /*each*/) {
    return picked<(kFirst + Ix)...>(a, b);
  }

  /// In each part, one half of `a`'s words alternate with those of `b`.
  template <int kHalf, class V, int... Ix>
  GNOMON_DETAIL_TARGET static V zipped(V a, V b, std::integer_sequence<int, Ix...> /*each*/) {
    return picked<(Ix - Ix % kSide + kHalf * kSide / 2 + Ix % kSide / 2 +
                   Ix % 2 * kSide * kSquares)...>(a, b);
  }

  template <int kParts>
  GNOMON_DETAIL_TARGET static Line<kParts> load(index_t address, [[maybe_unused]] index_t apart) {
    if constexpr (kParts == 1 || kReadsWide) {
      Line<kParts> line;
      __builtin_memcpy(&line, pointer_at<char>(address), sizeof line);
      return line;
    } else {
      return lanes_of<0>(load<kParts / 2>(address, apart),
                         load<kParts / 2>(address + kParts / 2 * apart, apart),
                         Indices<kSide * kParts>{});
    }
  }

  template <int kParts>
  GNOMON_DETAIL_TARGET static void store(index_t address, [[maybe_unused]] index_t apart,
                                         Line<kParts> line) {
    if constexpr (kParts == 1 || !kReadsWide) {
      __builtin_memcpy(pointer_at<char>(address), &line, sizeof line);
    } else {
      constexpr int kHalf = kSide * kParts / 2;
      store<kParts / 2>(address, apart, lanes_of<0>(line, line, Indices<kHalf>{}));
      store<kParts / 2>(address + kParts / 2 * apart, apart,
                        lanes_of<kHalf>(line, line, Indices<kHalf>{}));
    }
  }

  GNOMON_DETAIL_TARGET static void block(index_t from, index_t from_pitch, index_t to,
                                         index_t to_pitch) {
    constexpr int kRounds = __builtin_ctz(kSide);
    Line<kSquares> lines[2][kSide];
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < kSide; ++k)
      lines[0][k] = load<kSquares>(from + k * from_pitch, kSide * from_pitch);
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
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < kSide; ++k)
      store<kSquares>(to + k * to_pitch, kSide * to_pitch, lines[kRounds % 2][k]);
  }
};

/// Bytes and 16-bit words take few shuffles for each element as it is, so only the others go wide.
template <class Word>
void transpose_words(const Transposition& job) {
  constexpr int kSquares = kRegisterBytes / 16;
  if constexpr (sizeof(Word) >= 4 && kSquares > 1) {
    if (job.lines * kSizeOf<Word> >= kRegisterBytes)
      return Transposer<Word, kSquares, false>::run(job);
    if (job.length * kSizeOf<Word> >= kRegisterBytes)
      return Transposer<Word, kSquares, true>::run(job);
  }
  Transposer<Word, 1, false>::run(job);
}
