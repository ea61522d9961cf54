// Runs a `Shuffle`. Included once for each instruction set, like `pack.inc`.
//
// Records go in groups of as many as a vector has elements. Each vector of a group's destination
// picks its words from a few vectors of the source, by a table that serves all the groups.

/// Elements are one `Word` or two.
template <class Word, int kWords>
class Shuffler {
 public:
  GNOMON_DETAIL_TARGET GNOMON_DETAIL_LOOP static bool run(const Shuffle& job, int most_sources) {
    Shuffler shuffler(job);
    if (!shuffler.is_worthwhile(most_sources)) return false;
    // Up to four fields that fill their records take one pass, and anything else one for each
    // vector.
    const int fields = static_cast<int>(job.fields);
    const bool is_whole = job.fields <= 4 && (shuffler.from_planes_ || shuffler.fills_records() ||
                                              shuffler.doubles_elements());
    const int together = is_whole ? fields : 1;
    // The planes of a destination differ only in where they start, so one table serves them all.
    shuffler.planes_ = is_whole || shuffler.is_packed_ ? 1 : job.fields;
    for (index_t vector = 0; vector < job.fields; vector += together * shuffler.planes_) {
      const Sources sources = shuffler.sources_of(vector, together);
      Words tables[4];
      for (int k = 0; k < together; ++k) {
        keep_branches();
        tables[k] = shuffler.table_of(vector + k, sources);
      }
      shuffler.run_vectors(vector, together, sources, tables);
    }
    return true;
  }

 private:
  using Words = typename Vector<Word, kWords>::type;
  /// Without a shuffle of bytes across a register, each half of one takes a group.
  static constexpr bool kPairs = sizeof(Words) == 16 && kRegisterBytes > 16;
  using Pair = typename Vector<Word, 2 * kWords>::type;
  using Numbers = Unit<kRegisterBytes / 4>;

  /// Where a group's sources lie, in elements from its start. The last ends with the elements that
  /// are needed, so that nothing past the tensor is read.
  struct Sources {
    index_t first;
    index_t pitch;
    index_t last;
    int count;
  };

  GNOMON_DETAIL_TARGET explicit Shuffler(const Shuffle& job)
      : job_(job),
        halves_(job.bytes > kSizeOf<Word> ? 1 : 0),
        group_(kWords >> halves_),
        between_(job.record_step >> __builtin_ctz(static_cast<unsigned>(job.bytes))),
        within_(job.field_step >> __builtin_ctz(static_cast<unsigned>(job.bytes))),
        is_packed_(job.plane_step == 0),
        reciprocal_(is_packed_ ? 65535 / static_cast<int>(job.fields) + 1 : 0),
        reach_((job.fields - 1) * within_),
        from_planes_(is_packed_ && between_ == 1 && magnitude(within_) >= group_) {}

  GNOMON_DETAIL_TARGET bool is_worthwhile(int most_sources) const {
    if (job_.count < group_ || between_ == 0 || magnitude(between_) > 64) return false;
    most_sources =
        lesser(lesser(most_sources, 256 / kWords), group_ * 3 / 4 + (is_packed_ ? 1 : 0));
    if (from_planes_) return job_.fields <= most_sources;
    const index_t records =
        is_packed_ ? lesser(group_ - 1, (group_ * reciprocal_ >> 16) + 1) : group_ - 1;
    return records * magnitude(between_) + (is_packed_ ? magnitude(reach_) : 0) <
           index_t{most_sources} * group_;
  }

  GNOMON_DETAIL_TARGET bool fills_records() const {
    return magnitude(between_) == job_.fields && magnitude(within_) == 1;
  }

  GNOMON_DETAIL_TARGET bool doubles_elements() const {
    return is_packed_ && job_.fields == 2 && between_ == 1 && within_ == 0;
  }

  GNOMON_DETAIL_TARGET Sources sources_of(index_t vector, int together) const {
    if (from_planes_) return {0, within_, reach_, static_cast<int>(job_.fields)};
    const index_t span = (group_ - 1) * between_;
    Bounds records{0, span};
    Bounds fields{vector * within_, (vector + together - 1) * within_};
    if (is_packed_) {
      records = {(vector * group_ * reciprocal_ >> 16) * between_,
                 (((vector + together) * group_ - 1) * reciprocal_ >> 16) * between_};
      fields = {0, reach_};
    }
    const index_t last_field = greater(fields.begin, fields.end);
    const index_t end = greater(records.begin, records.end) + last_field + 1;
    const index_t begin =
        lesser(lesser(records.begin, records.end) + lesser(fields.begin, fields.end),
               greater<index_t>(span, 0) + last_field + 1 - group_);
    const int count =
        static_cast<int>(end - begin + group_ - 1) >> __builtin_ctz(static_cast<unsigned>(group_));
    return {begin, group_, count == 1 ? begin : end - group_, count};
  }

  /// For each word of a vector, its place in the sources laid end to end.
  GNOMON_DETAIL_TARGET Words table_of(index_t vector, const Sources& sources) const {
    Word picks[greater(kWords, Numbers::lanes)];
    for (int done = 0; done < kWords; done += Numbers::lanes) {
      const auto word = Numbers::iota() + done;
      auto record = word >> halves_;
      auto place =
          record * static_cast<int>(between_) + static_cast<int>(vector * within_ - sources.first);
      if (is_packed_) {
        const auto element = record + static_cast<int>(vector) * group_;
        record = element * reciprocal_ >> 16;
        const int step = from_planes_ ? group_ : static_cast<int>(within_);
        // The field is `element - record * fields`.
        place = record * static_cast<int>(between_ - job_.fields * step) + element * step -
                static_cast<int>(sources.first);
      }
      const int before_last = (sources.count - 1) * group_;
      const int overlap =
          from_planes_ ? 0 : before_last - static_cast<int>(sources.last - sources.first);
      place = choose(place < before_last, place, place + overlap);
      Numbers::template store_block<Word>(picks + done, (place << halves_) + (word & halves_));
    }
    Words table;
    __builtin_memcpy(&table, picks, sizeof table);
    return table;
  }

  GNOMON_DETAIL_TARGET static Words load(index_t address) {
    Words source;
    __builtin_memcpy(&source, pointer_at<char>(address), sizeof source);
    return source;
  }

  GNOMON_DETAIL_TARGET static Words pick(Words source, Words table) {
#if defined(__clang__)
    Words result;
    for (int k = 0; k < kWords; ++k) result[k] = source[table[k] & (kWords - 1)];
    return result;
#else
    return __builtin_shuffle(source, table);
#endif
  }

  /// Two groups, each in its half of a register.
  template <class V>
    requires(sizeof(V) > sizeof(Words))
  GNOMON_DETAIL_TARGET static V pick(V source, V table) {
    V result;
    asm("vpshufb %2, %1, %0" : "=x"(result) : "x"(source), "x"(table & 15));
    return result;
  }

  template <class V>
  GNOMON_DETAIL_TARGET static V pick(V first, V second, V table) {
#if !defined(__clang__)
    if constexpr (sizeof(Words) == 64) return __builtin_shuffle(first, second, table);
#endif
    return (table & kWords) == 0 ? pick(first, table) : pick(second, table);
  }

  /// In units of eight bytes, since nvcc cannot pass a list of indices on to the builtin.
  template <class V>
  GNOMON_DETAIL_TARGET static Pair pair_of(V low, V high) {
    using Half = typename Vector<std::int64_t, sizeof(V) / 8>::type;
    return reinterpret_cast<Pair>(__builtin_shufflevector(
        reinterpret_cast<Half>(low), reinterpret_cast<Half>(high), 0, 1, 2, 3));
  }

  /// `next` is the distance to the second group of a pair.
  template <class V>
  GNOMON_DETAIL_TARGET static V load_groups(index_t address, [[maybe_unused]] index_t next) {
    if constexpr (sizeof(V) > sizeof(Words)) {
      return pair_of(load(address), load(address + next));
    } else {
      return load(address);
    }
  }

  template <class V>
  GNOMON_DETAIL_TARGET static void store_groups(V groups, index_t address,
                                                [[maybe_unused]] index_t next) {
    if constexpr (sizeof(V) > sizeof(Words)) {
      const auto both =
          reinterpret_cast<typename Vector<std::int64_t, sizeof(V) / 8>::type>(groups);
      store_groups(__builtin_shufflevector(both, both, 0, 1), address, 0);
      store_groups(__builtin_shufflevector(both, both, 2, 3), address + next, 0);
    } else {
      __builtin_memcpy(pointer_at<char>(address), &groups, sizeof groups);
    }
  }

  GNOMON_DETAIL_TARGET void run_vectors(index_t vector, int together, const Sources& sources,
                                        const Words* tables) const {
    if (together == 2 && sources.count == 1) return run_groups<1, 2>(vector, sources, tables);
    if (together == 2) return run_groups<2, 2>(vector, sources, tables);
    if (together == 3) return run_groups<3, 3>(vector, sources, tables);
    if (together == 4) return run_groups<4, 4>(vector, sources, tables);
    if (sources.count == 1) return run_groups<1, 1>(vector, sources, tables);
    if (sources.count == 2) return run_groups<2, 1>(vector, sources, tables);
    if (sources.count <= 4) return run_groups<4, 1>(vector, sources, tables);
    run_groups<0, 1>(vector, sources, tables);
  }

  /// In bytes: from a group's first source to its others, between its vectors in the destination,
  /// and to the next group on each side.
  struct Distances {
    index_t second;
    index_t third;
    index_t last;
    index_t pitch;
    index_t to_pitch;
    index_t from_step;
    index_t to_step;
  };

  /// One group, or with a `Pair` two.
  template <int kCount, int kVectors, class V>
  GNOMON_DETAIL_TARGET static void move_groups(index_t source, index_t target, const V* tables,
                                               int count, const Distances& by) {
    const V a = load_groups<V>(source, by.from_step);
    [[maybe_unused]] const V b = load_groups<V>(source + by.second, by.from_step);
    [[maybe_unused]] const V c = kCount > 2 ? load_groups<V>(source + by.third, by.from_step) : a;
    [[maybe_unused]] const V d = kCount > 3 ? load_groups<V>(source + by.last, by.from_step) : a;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < kVectors; ++k) {
      const V table = tables[k];
      V result = kCount == 1 ? pick(a, table) : pick(a, b, table);
      if constexpr (kCount == 3) result = table < 2 * kWords ? result : pick(c, table);
      if constexpr (kCount == 4) result = table < 2 * kWords ? result : pick(c, d, table);
      for (int next = 2; kCount == 0 && next < count; ++next) {
        const V more =
            load_groups<V>(source + (next + 1 == count ? by.last : next * by.pitch), by.from_step);
        result = table < static_cast<Word>(next * kWords) ? result : pick(more, table);
      }
      store_groups(result, target + k * by.to_pitch, by.to_step);
    }
  }

  /// The last group overlaps the one before. `kCount` is the number of sources, or 0 for any.
  template <int kCount, int kVectors>
  GNOMON_DETAIL_TARGET void run_groups(index_t vector, const Sources& sources,
                                       const Words* given) const {
    const index_t pitch = sources.pitch * job_.bytes;
    const index_t last = (sources.last - sources.first) * job_.bytes;
    const int count = sources.count;
    const index_t to_pitch = is_packed_ ? kSizeOf<Words> : job_.plane_step;
    LaneWalk from{job_.from + sources.first * job_.bytes, job_.record_step};
    LaneWalk to{job_.to + vector * to_pitch, (is_packed_ ? job_.fields : 1) * job_.bytes};
    // Any source past the last is that one again.
    const Distances by{count > 2 ? pitch : last,
                       count > 3 ? 2 * pitch : last,
                       last,
                       pitch,
                       to_pitch,
                       from.step * group_,
                       to.step * group_};
    Words tables[kVectors];
    for (int k = 0; k < kVectors; ++k) tables[k] = given[k];
    const index_t last_record = job_.count - group_;
    const index_t whole_groups = job_.count >> __builtin_ctz(static_cast<unsigned>(group_));
    const bool has_rest = (job_.count & (group_ - 1)) != 0;
    const index_t field_step = job_.field_step;
    [[maybe_unused]] const bool from_planes = from_planes_;
    index_t planes = planes_;
    for (bool is_rest = false;;) {
      index_t source = from.at(is_rest ? last_record : 0);
      index_t target = to.at(is_rest ? last_record : 0);
      index_t groups = is_rest ? 1 : whole_groups;
      if constexpr (kPairs) {
        Pair doubled[kVectors];
        for (int k = 0; k < kVectors; ++k) doubled[k] = pair_of(tables[k], tables[k]);
        for (; groups > 1; groups -= 2, source += 2 * by.from_step, target += 2 * by.to_step) {
          keep_branches();
          move_groups<kCount, kVectors>(source, target, doubled, count, by);
        }
      }
      for (; groups > 0; --groups, source += by.from_step, target += by.to_step) {
        keep_branches();
        if constexpr (kCount == kVectors && kCount > 1 && sizeof(Words) >= 32) {
          // The records are a tensor's, and its next page arrives while other steps work on tiles.
          for (int line = 0; line < kVectors * kSizeOf<Words>; line += 64) {
            __builtin_prefetch(pointer_at<char>((from_planes ? target : source) + 4096 + line));
          }
        }
        move_groups<kCount, kVectors>(source, target, tables, count, by);
      }
      is_rest = has_rest && !is_rest;
      if (is_rest) continue;
      if (kVectors > 1 || --planes == 0) return;
      from.offset += field_step;
      to.offset += to_pitch;
    }
  }

  const Shuffle& job_;
  /// 1 if an element is two words.
  int halves_;
  int group_;
  /// The source's steps in elements.
  index_t between_;
  index_t within_;
  bool is_packed_;
  /// Of the number of fields, times 2^16.
  int reciprocal_;
  index_t reach_;
  /// Each field has a plane of its own in the source.
  bool from_planes_;
  /// How many planes of the destination one pass writes in turn.
  index_t planes_ = 1;
};

/// False, with nothing written, if a vector would need more than `most_sources`.
template <bool kWide, int kBytes = kRegisterBytes>
bool shuffle([[maybe_unused]] const Shuffle& job, [[maybe_unused]] int most_sources) {
  if constexpr (!Unit<kBytes / 4>::dense_loops) {
    return false;
  } else if constexpr (kWide) {
    return Shuffler<std::int32_t, kBytes / 4>::run(job, most_sources);
  } else {
#if defined(__AVX512VBMI__)
    if (Shuffler<std::uint8_t, kBytes>::run(job, most_sources)) return true;
#endif
    return Shuffler<std::uint8_t, lesser(kBytes, 16)>::run(job, most_sources);
  }
}
