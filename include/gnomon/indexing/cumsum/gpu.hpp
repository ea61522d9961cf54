#pragma once

#include <gnomon/expr/reducers.hpp>
#include <gnomon/indexing/cumsum/scan.hpp>
#include <gnomon/launch/collectives.hpp>
#include <gnomon/launch/kernel.hpp>

#if defined(__CUDACC__)
#include <cub/block/block_scan.cuh>

// A block copies a tile to shared memory in coalesced order. There a team of neighbouring threads
// scans each of its lines, and the tile goes out as it came. DeviceScan would not repeat its bits.
namespace gnomon::detail {

/// How a scan is shared among blocks and threads. It depends on the shape alone.
struct ScanPlan {
  static constexpr int kThreads = 128;
  static constexpr int kMostItems = 16;
  /// Enough to fill any card.
  static constexpr index_t kWantedBlocks = 1024;

  explicit ScanPlan(const ScanShape& given) : shape(given) {
    const auto needed =
        static_cast<int>(lesser<index_t>(divide_up(shape.length, kMostItems), kThreads));
    while (team < needed) team *= 2;
    columns =
        shape.width <= kThreads ? static_cast<int>(shape.width) : greater(kThreads / team, kWarp);
    while (team * columns > kThreads) team /= 2;
    if (team > kWarp) team = columns == 1 ? kThreads : kWarp;
    items = static_cast<int>(lesser<index_t>(divide_up(shape.length, team), kMostItems));
    strips = divide_up(shape.width, columns);
    const index_t tiles = divide_up(shape.length, tile_steps());
    if (tiles == 1 && strips == 1) slabs = kThreads / (team * columns);

    // Each part adds up the totals of those before it, which must stay the lesser job.
    index_t wanted = 1;
    while (shape.length * columns >= thresholds.split_from && blocks() * wanted < kWantedBlocks &&
           16 * wanted * wanted <= shape.length) {
      wanted *= 2;
    }
    part_steps = divide_up(tiles, wanted) * tile_steps();
    parts = static_cast<int>(divide_up(shape.length, part_steps));
  }

  GNOMON_DETAIL_INLINE int tile_steps() const { return team * items; }
  index_t blocks() const { return divide_up(shape.slabs, slabs) * strips * parts; }

  ScanShape shape;
  /// Threads for each line: a power of two up to a warp, or the whole block.
  int team = 1;
  /// Steps for each thread.
  int items = 1;
  /// Of a tile. If they are fewer than the width, they are a power of two.
  int columns = 1;
  /// Of a tile. If they are several, they are whole.
  int slabs = 1;
  index_t strips = 1;
  /// Blocks for each line.
  int parts = 1;
  index_t part_steps = 0;
};

template <class Op, class In, class Sum>
struct GpuScan : Polls<false> {
  static constexpr const char* name = kScanName<Op>;
  static constexpr int max_threads = ScanPlan::kThreads;
  static constexpr int kMostItems = ScanPlan::kMostItems;
  using One = serial::Pack<Sum, 1>;

  struct Scanned {
    Sum before;
    Sum total;
  };

  /// With no `result`, it only leaves each part's `totals`, of shape (slabs, parts, width).
  GNOMON_DETAIL_DEVICE static void Map(const ScanPlan& plan, const In* input, Sum* result,
                                       Sum* totals) {
    __shared__ Sum tile[padded(max_threads * kMostItems)];
    const auto [all_slabs, length, width] = plan.shape;
    unsigned rest = blockIdx.x;
    const index_t left = take_digit(rest, plan.strips) * plan.columns;
    const index_t part = take_digit(rest, plan.parts);
    const index_t slab = index_t{rest} * plan.slabs;
    const int slabs = static_cast<int>(lesser<index_t>(plan.slabs, all_slabs - slab));
    const int columns = static_cast<int>(lesser<index_t>(plan.columns, width - left));

    const int thread = static_cast<int>(threadIdx.x);
    const int member = thread & (plan.team - 1);
    const int own_slab = thread / plan.team / plan.columns;
    const int column = thread / plan.team - own_slab * plan.columns;
    const bool has_line = own_slab < slabs && column < columns;
    const index_t first_total = slab * plan.parts * width + left + column;

    auto carry = Carry<Op, One>::empty();
    if (result != nullptr && part > 0) {
      GNOMON_DETAIL_NO_UNROLL
      for (index_t earlier = member; has_line && earlier < part; earlier += plan.team) {
        carry.add(totals[first_total + earlier * width]);
      }
      carry = {scan_team(carry.sum[0], plan.team).total, empty_sum<Op, Sum>()};
    }

    // Each thread moves every 128th element of the tile, which in a strip keeps it in one column.
    const bool is_strip = plan.strips > 1;
    const int moved_column = is_strip ? thread & (plan.columns - 1) : 0;
    const index_t own_offset = is_strip ? thread / plan.columns * width + moved_column : thread;
    const index_t pitch = is_strip ? max_threads / plan.columns * width : max_threads;

    const index_t end = lesser((part + 1) * plan.part_steps, length);
    GNOMON_DETAIL_NO_UNROLL
    for (index_t step = part * plan.part_steps; step < end; step += plan.tile_steps()) {
      const int steps = static_cast<int>(lesser<index_t>(plan.tile_steps(), end - step));
      const int elements = moved_column < columns ? slabs * steps * plan.columns : 0;
      const int moved = (elements - thread + max_threads - 1) / max_threads;
      const index_t offset = (slab * length + step) * width + left + own_offset;
      Sum* const staged = tile + padded(thread);
      Sum values[kMostItems];
      for_first(moved, [&](int k) { values[k] = static_cast<Sum>(input[offset + k * pitch]); });
      for_first(moved, [&](int k) { staged[padded(k * max_threads)] = values[k]; });
      __syncthreads();

      const int items = has_line ? lesser(plan.items, steps - member * plan.items) : 0;
      const int first = (own_slab * steps + member * plan.items) * plan.columns + column;
      One running = empty_sum<Op, Sum>();
      for_first(items, [&](int k) {
        running = Op{}(running, One(tile[padded(first + k * plan.columns)]));
        values[k] = running[0];
      });
      const Scanned team = scan_team(running[0], plan.team);
      const One before = Op{}(carry.sum, One(team.before));
      carry.add(team.total);
      for_first(result != nullptr ? items : 0, [&](int k) {
        tile[padded(first + k * plan.columns)] = Op{}(before, One(values[k]))[0];
      });
      __syncthreads();
      if (result == nullptr) continue;
      // No barrier follows: the next tile's elements come to the places that the thread has read.
      for_first(moved,
                [&](int k) { result[offset + k * pitch] = staged[padded(k * max_threads)]; });
    }
    if (result == nullptr && has_line && member == 0) {
      totals[first_total + part * width] = carry.sum[0];
    }
  }

  /// Unrolled, so that the values stay in registers and all the loads are under way at once.
  template <class Body>
  GNOMON_DETAIL_DEVICE static void for_first(int count, const Body& body) {
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < kMostItems; ++k) {
      if (k >= count) break;
      body(k);
    }
  }

  /// Spreads strides that are powers of two over the banks.
  GNOMON_DETAIL_INLINE static constexpr int padded(int index) { return index + (index >> 5); }

  GNOMON_DETAIL_DEVICE static index_t take_digit(unsigned& number, index_t base) {
    const unsigned digit = number % static_cast<unsigned>(base);
    number /= static_cast<unsigned>(base);
    return digit;
  }

  /// Every thread of the block must make the call, with a barrier between two calls.
  GNOMON_DETAIL_DEVICE static Scanned scan_team(Sum value, int team) {
    Scanned scanned;
    if (team == max_threads) {
      using Scan = cub::BlockScan<Sum, max_threads, cub::BLOCK_SCAN_WARP_SCANS>;
      __shared__ typename Scan::TempStorage storage;
      Scan(storage).ExclusiveScan(value, scanned.before, empty_sum<Op, Sum>(), ForCub<Op, Sum>{},
                                  scanned.total);
      return scanned;
    }
    const int member = static_cast<int>(threadIdx.x) & (team - 1);
    GNOMON_DETAIL_NO_UNROLL
    for (int distance = 1; distance < team; distance *= 2) {
      const Sum earlier = __shfl_up_sync(kWholeWarp, value, distance, team);
      if (member >= distance) value = OnValues<Op>{}(earlier, value);
    }
    const Sum before = __shfl_up_sync(kWholeWarp, value, 1, team);
    return {member > 0 ? before : empty_sum<Op, Sum>(),
            __shfl_sync(kWholeWarp, value, team - 1, team)};
  }
};

template <class Op, class In, class Sum>
void run_scan(gpu /*device*/, const In* input, Sum* result, const ScanShape& shape,
              StreamRef stream, const Call& call) {
  const ScanPlan plan(shape);
  const Memory totals = Runtime<gpu>::scratch(
      plan.parts > 1 ? shape.slabs * plan.parts * shape.width * kSizeOf<Sum> : 0, stream, call);
  const auto launch = [&](Sum* stored) {
    Kernel<GpuScan<Op, In, Sum>, gpu>::Launch({stream, call.caller},
                                              LaunchConfig{plan.blocks(), ScanPlan::kThreads}, plan,
                                              input, stored, static_cast<Sum*>(totals.get()));
  };
  if (plan.parts > 1) launch(nullptr);
  launch(result);
}

}  // namespace gnomon::detail
#endif
