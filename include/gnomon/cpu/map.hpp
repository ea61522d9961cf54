#pragma once

#include <gnomon/cpu/stages.hpp>
#include <gnomon/simd/isa.hpp>

// The CPU's one loop for arithmetic: that of a statement's stores, and that of a stage.
namespace gnomon::detail {

/// The inputs that *stand still*: they have one element for a whole row. Each is repeated into a
/// buffer, which the loop reads like any other tensor, with no branch. The buffer holds several
/// short rows. A long row goes in runs of the buffer's length, which is put under each in turn.
template <int kMost>
class StillInputs {
 public:
  GNOMON_DETAIL_INLINE void add(int walk, const PanelWalk& given) {
    int source = 0;
#pragma GCC diagnostic push
#if !defined(__clang__)
// g++ unrolls the search, and then warns of sources that it never reaches.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
    while (source < source_count_ &&
           (sources_[source].address != given.offset ||
            sources_[source].row_step != given.row_step || sources_[source].bytes != given.bytes)) {
      ++source;
    }
#pragma GCC diagnostic pop
    if (source == source_count_)
      sources_[source_count_++] = {given.offset, given.row_step, given.bytes};
    inputs_[count_++] = {walk, source, given.bytes};
    change_ |= given.row_step != 0;
    widest_ = greater(widest_, given.bytes);
  }

  GNOMON_DETAIL_INLINE bool any() const { return kMost > 0 && count_ != 0; }

  /// Returns the lanes of a run, and sets the steps from one row of the buffers to the next.
  template <class Unit>
  GNOMON_DETAIL_INLINE index_t choose_run(index_t lanes, index_t* row_steps) {
    if (!any()) return lanes;
    const int count = source_count_;
    pitch_ = count <= 4 ? (count <= 2 ? 4096 >> (count - 1) : 1024) : (count <= 16 ? 256 : 128);
    const index_t whole = round_up(lanes, 2 * Unit::lanes);
    const int shift = __builtin_ctz(static_cast<unsigned>(widest_));
    run_ = lesser(whole, lesser<index_t>(pitch_, 1024) >> shift);
    row_bytes_ = round_up(run_ << shift, 128);
    for (int k = 0; k < count_; ++k) {
      keep_branches();
      row_steps[inputs_[k].walk] = change_ ? row_bytes_ : 0;
    }
    batches_ = change_ && run_ == whole;
    return run_;
  }

  /// Fills the buffers for some of the next `rows`, and says how many. A read that closely followed
  /// two stores would have to wait for both.
  template <class Unit>
  GNOMON_DETAIL_INLINE index_t fill(index_t rows, index_t* offsets) {
    const index_t end = batches_ ? lesser(rows * row_bytes_, pitch_ - row_bytes_ + 1) : 1;
    index_t done = 0;
    for (int k = 0; k < source_count_; ++k) {
      const Source source = sources_[k];
      const index_t length = run_ * source.bytes;
      const index_t row_bytes = row_bytes_;
      char* const buffer = buffers_ + k * pitch_;
      done = 0;
      for (index_t place = 0; place < end; place += row_bytes) {
        Unit::repeat_element(pointer_at<char>(source.address + done++ * source.row_step),
                             source.bytes, buffer + place, buffer + place + length);
      }
      sources_[k].address += done * source.row_step;
    }
    put_under(0, offsets);
    return change_ ? done : rows;
  }

  /// Makes the walks find the buffers at lane `first`.
  GNOMON_DETAIL_INLINE void put_under(index_t first, index_t* offsets) const {
    const Input* input = inputs_;
    do {
      keep_branches();
      offsets[input->walk] = address_of(buffers_) + input->source * pitch_ - first * input->bytes;
    } while (++input != inputs_ + count_);
  }

 private:
  struct Source {
    index_t address;
    index_t row_step;
    int bytes;
  };

  struct Input {
    int walk;
    int source;
    int bytes;
  };

  alignas(64) char buffers_[greater(4096, kMost * 128)];
  Source sources_[kMost + 1];
  Input inputs_[kMost + 1];
  int source_count_ = 0;
  int count_ = 0;
  int widest_ = 1;
  /// Whether any differs from row to row, and whether a buffer then holds several rows.
  bool change_ = false;
  bool batches_ = false;
  index_t run_ = 0;
  index_t row_bytes_ = 0;
  /// From one source's buffer to the next.
  index_t pitch_ = 0;
};

/// `Map` has the counts of its outputs and inputs, `compute(node, block, chosen)`, and
/// `write(results, block, chosen, streaming)`.
template <class Map>
struct MapPanel {
  using Node = typename Map::Node;
  static constexpr int kWalks = Map::outputs + Map::inputs;
  using Walks = RowWalks<kWalks>;

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const void* shared_node, const CpuPanel& panel) {
    // A copy that no store can alias, so that its numbers stay in registers.
    const Node node = Map::copy_of(shared_node);
    if constexpr (Map::calls_user) {
      Walks row(panel.walks, 0);
      for (index_t rows = panel.rows; rows > 0; --rows, row.skip_rows(panel.walks, 1)) {
        each_lane_once<Unit>(node, row, panel);
      }
    } else {
      // Reductions that are broadcast back along their rows get a loop of their own.
      if constexpr (Unit::dense_loops && Map::reduced_inputs != 0 && Map::inputs < 64) {
        index_t steps = 0;
        for_each_slot<kWalks>([&](int k) GNOMON_DETAIL_LAMBDA {
          steps |= is_reduced(k) ? panel.walks[k].lane_step : 0;
        });
        if (steps == 0) return in_pairs<Unit, true>(node, panel);
      }
      in_pairs<Unit, false>(node, panel);
    }
  }

  GNOMON_DETAIL_INLINE static constexpr bool is_reduced(int walk) {
    return walk >= Map::outputs && ((Map::reduced_inputs >> (walk - Map::outputs)) & 1U) != 0;
  }

  /// Both packs of a pair load before either is written, so they may overlap even in place. That
  /// aligns the stores of a long row, and ends any row at its last lane.
  template <class Unit, bool kByRows>
  GNOMON_DETAIL_INLINE static void in_pairs(const Node& node, const CpuPanel& panel) {
    constexpr index_t kLanes = Unit::lanes;
    const PanelWalk* const given = panel.walks;
    index_t offsets[kWalks];
    index_t row_steps[kWalks];
    StillInputs<Map::inputs> still;
    for_each_slot<kWalks>([&](int k) GNOMON_DETAIL_LAMBDA {
      offsets[k] = given[k].offset;
      row_steps[k] = given[k].row_step;
      if (k >= Map::outputs && !(kByRows && is_reduced(k)) &&
          __builtin_expect(given[k].lane_step == 0, 0) && given[k].bytes != 0) {
        still.add(k, given[k]);
      }
    });
    const index_t lanes = greater(panel.lanes, kLanes);
    const index_t longest_run = still.template choose_run<Unit>(lanes, row_steps);
    const index_t skew_mask = lanes >= 12 * kLanes ? kLanes - 1 : 0;
    const unsigned chosen = panel.chosen;
    const bool streaming = Map::may_stream && panel.access.streaming;
    auto ahead = panel.next_inputs;
    const bool is_beyond_cache = streaming || (kByRows && Map::may_stream && ahead[0] != 0);
    for (index_t rows = panel.rows, refill_at = still.any() ? rows : 0;;) {
      if (rows == refill_at) refill_at -= still.template fill<Unit>(rows, offsets);
      const auto element = static_cast<std::size_t>(offsets[0]) / Map::output_bytes;
      index_t skew = static_cast<index_t>(element) & skew_mask;
      RowWalk walks[kWalks];
      PackBlock<Unit, 2, true, kByRows> at{walks, 0};
      do {
        // The pairs of one run have the same gap. None begins after lane `last`.
        const index_t left = lanes - at.first;
        index_t last = -1;
        index_t gap = left > 2 * kLanes ? 0 : left - kLanes;
        if (skew != 0) {
          gap = kLanes - std::exchange(skew, 0);
        } else if (left >= 3 * kLanes) {
          gap = kLanes;
          const index_t run = (left & (2 * kLanes - 1)) == 0 ? left : left - kLanes;
          last = at.first + lesser(run, longest_run) - 2 * kLanes;
        }
        if (longest_run < lanes) still.put_under(at.first, offsets);
        for_each_slot<kWalks>(
            [&](int k) GNOMON_DETAIL_LAMBDA { walks[k] = {{offsets[k], given[k].lane_step}, 0}; });
        do {
          at.second = unrelated(at.first + gap);
          const auto results = Map::compute(node, at.after(Map::outputs), chosen);
          if (__builtin_expect(is_beyond_cache, 0)) {
            if (kByRows && ahead[0] != 0) {
              prefetch_lines<(kLanes + 7) / 8>(ahead[0] += 8 * kLanes);
              prefetch_lines<(kLanes + 7) / 8>(ahead[1] += 8 * kLanes);
            }
            // Or the two branches would share addresses, which costs the other some instructions.
            const decltype(at) own{walks, unrelated(at.first), unrelated(at.second)};
            Map::write(results, own, chosen, streaming);
          } else {
            Map::write(results, at, chosen, false);
          }
        } while (GNOMON_DETAIL_GOES_ON((at.first = at.second + kLanes) <= last));
      } while (at.first < lanes);
      if (--rows == 0) return;
      for_each_slot<kWalks>([&](int k) GNOMON_DETAIL_LAMBDA { offsets[k] += row_steps[k]; });
    }
  }

  /// A user's function could count its calls, or trap on a lane that does not exist.
  template <class Unit>
  GNOMON_DETAIL_INLINE static void each_lane_once(const Node& node, const Walks& row,
                                                  const CpuPanel& panel) {
    const index_t lanes = panel.lanes;
    const unsigned chosen = panel.chosen;
    PackBlock<Unit, 1> at{row.walks, 0};
    for (; at.first + Unit::lanes <= lanes; at.first += Unit::lanes) {
      keep_branches();
      Map::write(Map::compute(node, at.after(Map::outputs), chosen), at, chosen, false);
    }
    if (at.first == lanes) return;
    const index_t first = greater<index_t>(lanes - Unit::lanes, 0);
    const PackBlock<Unit, 1, false> rest{row.walks, first, 0, static_cast<int>(at.first - first),
                                         static_cast<int>(lanes - first)};
    Map::write(Map::compute(node, rest.after(Map::outputs), chosen), rest, chosen, false);
  }
};

/// Lanes before `at.begin` keep what they hold.
template <class T, bool kToTile = false, class Packs, class At>
GNOMON_DETAIL_INLINE void write_block(const Packs& packs, const At& at, int output,
                                      bool streaming) {
  using Unit = typename At::Unit;
  GNOMON_DETAIL_UNROLL_SLOTS
  for (int k = 0; k < At::packs; ++k) {
    auto values = convert<typename Unit::template Lane<T>>(packs.items[k]);
    if constexpr (!At::dense) {
      values = choose(Unit::iota() >= at.begin, values,
                      Unit::template load_dense<T>(at.walks[output], at.first));
    }
    if constexpr (kToTile) {
      Unit::template store_block<T>(pointer_at<T>(at.walks[output].offset) + at.start_of(k),
                                    values);
    } else {
      Unit::template store_dense<T>(at.walks[output], at.start_of(k), values, streaming);
    }
  }
}

/// A stage that is a map.
template <class Root>
struct StageMap {
  using Node = Root;
  using Formula = Uncut<Node, false>;
  static constexpr int outputs = 1;
  static constexpr int inputs = Formula::inputs;
  static constexpr int output_bytes = kSizeOf<typename Node::Value>;
  static constexpr bool calls_user = Formula::calls_user;
  static constexpr bool may_stream = false;
  static constexpr std::uint64_t reduced_inputs = Node::is_per_row ? 0 : Formula::reduced_inputs;

  GNOMON_DETAIL_INLINE static const Node& copy_of(const void* node) {
    return *static_cast<const Node*>(node);
  }

  template <class At>
  GNOMON_DETAIL_INLINE static auto compute(const Node& node, const At& at, unsigned /*chosen*/) {
    return Formula::load(node, at);
  }

  template <class Packs, class At>
  GNOMON_DETAIL_INLINE static void write(const Packs& packs, const At& at, unsigned /*chosen*/,
                                         bool /*streaming*/) {
    write_block<typename Node::Value, true>(packs, at, 0, false);
  }
};

}  // namespace gnomon::detail
