// Runs a `Shuffle`. Included once for each instruction set, like `pack.inc`.
//
// Records go in groups of as many as a vector has elements. Each vector of a group's destination
// picks its words from a few vectors of the source, by a table that serves all the groups.

/// Elements are one `Word` or two.
template <class Word, int kWords>
struct Shuffler {
  using Words = typename Vector<Word, kWords>::type;
  using Numbers = Unit<kRegisterBytes / 4>;
  static constexpr int kMostSources = lesser(16, 256 / kWords);

  /// Where the sources of one vector lie, in bytes from the start of the group.
  struct Sources {
    index_t first;
    index_t pitch;
    index_t last;
    int count;
  };

  GNOMON_DETAIL_TARGET static Words pick(index_t address, Words table) {
    Words source;
    __builtin_memcpy(&source, pointer_at<char>(address), sizeof source);
#if defined(__clang__)
    Words result;
    for (int k = 0; k < kWords; ++k) result[k] = source[table[k] & (kWords - 1)];
    return result;
#else
    return __builtin_shuffle(source, table);
#endif
  }

  /// One vector of each group. The last group overlaps the one before.
  template <int kCount>
  GNOMON_DETAIL_TARGET static void run_groups(LaneWalk from, LaneWalk to, index_t records,
                                              index_t group, Sources sources, Words table) {
    const int count = kCount > 0 ? kCount : sources.count;
    const index_t last = records - group;
    for (index_t record = 0;; record = lesser(record + group, last)) {
      keep_branches();
      const index_t start = from.at(record);
      Words result = pick(start + sources.last, table);
      for (int k = count - 2; k >= 0; --k) {
        result = table < static_cast<Word>((k + 1) * kWords)
                     ? pick(start + sources.first + k * sources.pitch, table)
                     : result;
      }
      __builtin_memcpy(pointer_at<char>(to.at(record)), &result, sizeof result);
      if (record == last) return;
    }
  }

  GNOMON_DETAIL_TARGET GNOMON_DETAIL_LOOP static bool run(const Shuffle& job, int most_sources) {
    const int log_bytes = __builtin_ctz(static_cast<unsigned>(job.bytes));
    const int halves = job.bytes > kSizeOf<Word> ? 1 : 0;
    const int group = kWords >> halves;
    const bool is_packed = job.plane_step == 0;
    const int fields = is_packed ? static_cast<int>(job.fields) : 1;
    const index_t between = job.record_step >> log_bytes;
    const index_t within = is_packed ? job.field_step >> log_bytes : 0;
    if (job.count < group || between == 0 || magnitude(between) > 64) return false;
    const index_t reach = (fields - 1) * within;
    const index_t window =
        lesser(group - 1, group / fields + 1) * magnitude(between) + magnitude(reach) + 1;
    const bool from_planes = between == 1 && window > index_t{fields} * group;
    most_sources = lesser(lesser(most_sources, kMostSources), group * 3 / 4);
    if (from_planes ? fields > most_sources : window > index_t{most_sources} * group) return false;

    const int reciprocal = (65535 + fields) / fields;
    const index_t group_end = greater<index_t>((group - 1) * between, 0) + greater<index_t>(reach, 0) + 1;
    for (index_t vector = 0; vector < job.fields; ++vector) {
      const int element = is_packed ? static_cast<int>(vector) * group : 0;
      const index_t near = (element * reciprocal >> 16) * between;
      const index_t far = ((element + group - 1) * reciprocal >> 16) * between;
      const index_t end = greater(near, far) + greater<index_t>(reach, 0) + 1;
      const index_t begin = lesser(lesser(near, far) + lesser<index_t>(reach, 0), group_end - group);
      const int count = (static_cast<int>(end - begin) + group - 1) >> __builtin_ctz(static_cast<unsigned>(group));
      // The last source ends with the window, so that nothing past the tensor is read.
      const index_t last = count == 1 ? begin : end - group;
      const Sources sources = from_planes ? Sources{0, job.field_step, reach * job.bytes, fields}
                                          : Sources{begin * job.bytes, kSizeOf<Words>, last * job.bytes, count};
      Word picks[greater(kWords, Numbers::lanes)];
      for (int done = 0; done < kWords; done += Numbers::lanes) {
        const auto word = Numbers::iota() + done;
        const auto own = (word >> halves) + element;
        const auto record = own * reciprocal >> 16;
        const auto field = own - record * fields;
        auto place = field * group + record;
        if (!from_planes) {
          place = record * static_cast<int>(between) + field * static_cast<int>(within) -
                  static_cast<int>(begin);
          const int before_last = (count - 1) * group;
          place = choose(place < before_last, place, place + before_last - static_cast<int>(last - begin));
        }
        Numbers::template store_block<Word>(picks + done, (place << halves) + (word & halves));
      }
      Words table;
      __builtin_memcpy(&table, picks, sizeof table);
      const LaneWalk from{job.from + (is_packed ? 0 : vector * job.field_step), job.record_step};
      const LaneWalk to{job.to + vector * (is_packed ? kSizeOf<Words> : job.plane_step),
                        index_t{fields} * job.bytes};
      if (sources.count == 1) {
        run_groups<1>(from, to, job.count, group, sources, table);
      } else if (sources.count == 2) {
        run_groups<2>(from, to, job.count, group, sources, table);
      } else if (sources.count == 3) {
        run_groups<3>(from, to, job.count, group, sources, table);
      } else {
        run_groups<0>(from, to, job.count, group, sources, table);
      }
    }
    return true;
  }
};

/// False, with nothing written, if a vector would need more than `most_sources`.
template <int kBytes = kRegisterBytes>
bool shuffle(const Shuffle& job, int most_sources) {
  if constexpr (Unit<kBytes / 4>::dense_loops) {
    if (job.bytes >= 4) return Shuffler<std::int32_t, kBytes / 4>::run(job, most_sources);
#if defined(__AVX512VBMI__)
    if (Shuffler<std::uint8_t, kBytes>::run(job, most_sources)) return true;
#endif
    return Shuffler<std::uint8_t, lesser(kBytes, 16)>::run(job, most_sources);
  }
  return false;
}
