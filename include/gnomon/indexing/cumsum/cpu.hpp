#pragma once

#include <gnomon/indexing/cumsum/scan.hpp>
#include <gnomon/launch/kernel.hpp>
#include <gnomon/simd/isa.hpp>

// The axis is cut into blocks. An element is the sum within its block plus the Carry of the blocks
// before. That gives the same bits whether one thread walks the axis or several share it.
namespace gnomon::detail {

enum class ScanPass {
  /// A task has whole lines.
  only,
  /// Tasks share lines. The first pass leaves the blocks' totals in `marks`.
  first,
  /// By now `marks` holds the Carry before each block.
  second
};

template <class In, class Sum>
struct CpuScan {
  static constexpr index_t kRowBlock = 512;
  static constexpr index_t kColumnBlockSteps = 128;
  /// The columns that go together: 4 KB, so that the hardware fetches ahead and they stay in L1.
  static constexpr index_t kStrip = 4096 / kSizeOf<Sum>;

  const In* input;
  Sum* result;
  ScanShape shape;
  bool streaming = false;
  ScanPass pass = ScanPass::only;
  /// Of shape (slabs, blocks, width).
  Sum* marks = nullptr;

  GNOMON_DETAIL_INLINE index_t block_steps() const {
    return shape.width == 1 ? kRowBlock : kColumnBlockSteps;
  }
  GNOMON_DETAIL_INLINE index_t blocks() const { return divide_up(shape.length, block_steps()); }
  GNOMON_DETAIL_INLINE index_t strips() const { return divide_up(shape.width, kStrip); }
  GNOMON_DETAIL_INLINE bool is_wide() const { return shape.width * kSizeOf<Sum> > 128; }
  /// A piece is one block of one strip of one slab.
  index_t pieces() const { return shape.slabs * strips() * blocks(); }

  template <class Unit>
  GNOMON_DETAIL_INLINE static auto read(const In* from, index_t first) {
    return convert<Sum>(Unit::template load_dense<In>({address_of(from), kSizeOf<In>}, first));
  }
  template <class Unit>
  GNOMON_DETAIL_INLINE static auto read_sums(const Sum* from, index_t first) {
    return Unit::template load_dense<Sum>({address_of(from), kSizeOf<Sum>}, first);
  }
  template <class Unit, class P>
  GNOMON_DETAIL_INLINE static void write(Sum* to, index_t first, const P& sums,
                                         bool streams = false) {
    Unit::template store_dense<Sum>({address_of(to), kSizeOf<Sum>}, first, sums, streams);
  }
};

using SingleLane = serial::Unit<cpu, 1>;

/// Pieces [begin, end) of a scan along the last axis.
template <class Op, class In, class Sum>
struct ScanRows {
  using Job = CpuScan<In, Sum>;
  using One = serial::Pack<Sum, 1>;

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const Job& shared, index_t begin, index_t end) {
    const Job job = shared;
    const index_t length = job.shape.length;
    index_t step = begin % job.blocks() * Job::kRowBlock;
    index_t first = begin / job.blocks() * length + step;
    auto carry = Carry<Op, One>::empty();
    for (index_t piece = begin; piece < end; ++piece) {
      const index_t count = lesser(Job::kRowBlock, length - step);
      const Sum before = job.pass == ScanPass::second ? job.marks[piece] : carry.sum[0];
      const One total = scan_block<Unit>(job, first, count, before);
      if (job.pass == ScanPass::first) job.marks[piece] = total[0];
      first += count;
      step += count;
      if (step < length) {
        carry.add(total);
      } else {
        step = 0;
        carry = Carry<Op, One>::empty();
      }
    }
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE static One scan_block(const Job& job, index_t first, index_t count,
                                             Sum before) {
    using P = typename Unit::template Pack<Sum>;
    const bool stores = job.pass != ScanPass::first;
    const index_t end = first + count;
    P running = empty_sum<Op, Sum>();
    for (; first + Unit::lanes <= end; first += Unit::lanes) {
      keep_branches();
      const P sums = scan_lanes<Unit>(Job::template read<Unit>(job.input, first));
      if (stores) {
        Job::template write<Unit>(job.result, first, Op{}(Op{}(sums, running), P(before)),
                                  job.streaming);
      }
      running = Op{}(running, permute(sums, typename Unit::Integers(Unit::lanes - 1)));
    }
    One total = running[0];
    for (; first < end; ++first) {
      keep_branches();
      total = Op{}(total, Job::template read<SingleLane>(job.input, first));
      if (stores) job.result[first] = Op{}(total, One(before))[0];
    }
    return total;
  }

  template <class Unit, int kDistance = 1, class P>
  GNOMON_DETAIL_INLINE static P scan_lanes(const P& pack) {
    if constexpr (kDistance == Unit::lanes) {
      return pack;
    } else {
      const P earlier = permute(pack, (Unit::iota() - kDistance) & (Unit::lanes - 1));
      return scan_lanes<Unit, 2 * kDistance>(
          Op{}(pack, choose(Unit::iota() >= kDistance, earlier, P(empty_sum<Op, Sum>()))));
    }
  }
};

/// Pieces [begin, end) of a scan along any other axis, whose lanes are columns.
template <class Op, class In, class Sum>
struct ScanColumns {
  using Job = CpuScan<In, Sum>;

  /// For each column of a strip.
  struct Sums {
    Sum in_block[Job::kStrip];
    Sum before[Job::kStrip];
    Sum lost[Job::kStrip];
  };

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const Job& shared, index_t begin, index_t end) {
    const Job job = shared;
    const auto [slabs, length, width] = job.shape;
    const index_t blocks = job.blocks();
    index_t block = begin % blocks;
    index_t left = begin / blocks % job.strips() * Job::kStrip;
    index_t slab = begin / blocks / job.strips();
    Sums sums;
    for (index_t piece = begin; piece < end; ++piece) {
      const index_t step = block * Job::kColumnBlockSteps;
      const Block place{(slab * length + step) * width + left,
                        (slab * blocks + block) * width + left,
                        lesser(Job::kColumnBlockSteps, length - step), block == 0};
      const index_t columns = lesser(Job::kStrip, width - left);
      const index_t in_packs = columns / Unit::lanes * Unit::lanes;
      scan_block<Unit>(job, place, 0, in_packs, sums);
      scan_block<SingleLane>(job, place, in_packs, columns, sums);
      if (++block < blocks) continue;
      block = 0;
      left += Job::kStrip;
      if (left < width) continue;
      left = 0;
      ++slab;
    }
  }

  struct Block {
    index_t first_element;
    index_t first_mark;
    index_t steps;
    bool is_first;
  };

  /// Columns [begin, end) of the strip. Wide ones go row by row, as they lie in memory, and
  /// narrow ones keep their sum in a register.
  template <class Unit>
  GNOMON_DETAIL_INLINE static void scan_block(const Job& job, const Block& block, index_t begin,
                                              index_t end, Sums& sums) {
    using P = typename Unit::template Pack<Sum>;
    const index_t steps = job.is_wide() ? 1 : block.steps;
    const P none = empty_sum<Op, Sum>();
    const bool carries = job.pass == ScanPass::only && !block.is_first;
    for (index_t step = 0; step < block.steps && begin < end; step += steps) {
      for (index_t column = begin; column < end; column += Unit::lanes) {
        keep_branches();
        P before = none;
        if (carries) before = Job::template read_sums<Unit>(sums.before, column);
        if (job.pass == ScanPass::second) {
          before = Job::template read_sums<Unit>(job.marks, block.first_mark + column);
        }
        P total = none;
        if (step > 0) total = Job::template read_sums<Unit>(sums.in_block, column);
        index_t at = block.first_element + step * job.shape.width + column;
        for (index_t k = 0; k < steps; ++k, at += job.shape.width) {
          keep_branches();
          total = Op{}(total, Job::template read<Unit>(job.input, at));
          if (job.pass == ScanPass::first) continue;
          Job::template write<Unit>(job.result, at, Op{}(total, before), job.streaming);
        }
        Job::template write<Unit>(sums.in_block, column, total);
      }
    }
    if (job.pass == ScanPass::second || job.shape.length <= Job::kColumnBlockSteps) return;
    for (index_t column = begin; column < end; column += Unit::lanes) {
      keep_branches();
      const P total = Job::template read_sums<Unit>(sums.in_block, column);
      if (job.pass == ScanPass::first) {
        Job::template write<Unit>(job.marks, block.first_mark + column, total);
        continue;
      }
      Carry<Op, P> carry{none, none};
      if (carries) {
        carry.sum = Job::template read_sums<Unit>(sums.before, column);
        carry.lost = Job::template read_sums<Unit>(sums.lost, column);
      }
      carry.add(total);
      Job::template write<Unit>(sums.before, column, carry.sum);
      Job::template write<Unit>(sums.lost, column, carry.lost);
    }
  }
};

/// Slabs [begin, end), which have neither a pack nor an error to speak of.
template <class Op, class In, class Sum>
GNOMON_DETAIL_HOT void scan_tiny_slabs(const CpuScan<In, Sum> job, index_t begin, index_t end) {
  const index_t width = job.shape.width;
  const index_t size = job.shape.length * width;
  for (index_t slab = begin * size; slab < end * size; slab += size) {
    for (index_t first = slab; first < slab + width; ++first) {
      serial::Pack<Sum, 1> total = empty_sum<Op, Sum>();
      for (index_t at = first; at < slab + size; at += width) {
        total = Op{}(total, decltype(total)(static_cast<Sum>(job.input[at])));
        job.result[at] = total[0];
      }
    }
  }
}

template <class Op>
struct ScanPieces {
  static constexpr const char* name = kScanName<Op>;
  static constexpr index_t parallel_from = 2;

  template <class In, class Sum>
  static void Map(index_t task, index_t pieces_of_task, const CpuScan<In, Sum>& job) {
    const index_t begin = task * pieces_of_task;
    const index_t end = lesser(begin + pieces_of_task, job.pieces());
    if (job.shape.length < 8 && job.shape.width < 8) return scan_tiny_slabs<Op>(job, begin, end);
    using Loop = void (*)(const CpuScan<In, Sum>&, index_t, index_t);
    const Loop loop = job.shape.width == 1
                          ? vectorised<Loop, ScanRows<Op, In, Sum>, kSizeOf<Sum>>()
                          : vectorised<Loop, ScanColumns<Op, In, Sum>, kSizeOf<Sum>>();
    loop(job, begin, end);
    if (job.streaming) finish_streaming_stores();
  }
};

/// Turns the blocks' totals into the Carry before each, one column at a time.
template <class Op>
struct CarryMarks {
  static constexpr const char* name = kScanName<Op>;
  static constexpr index_t parallel_from = 64;

  template <class Sum>
  static void Map(index_t column, Sum* marks, index_t blocks, index_t width) {
    Sum* mark = marks + column / width * blocks * width + column % width;
    auto carry = Carry<Op, serial::Pack<Sum, 1>>::empty();
    for (index_t block = 0; block < blocks; ++block) {
      carry.add(std::exchange(mark[block * width], carry.sum[0]));
    }
  }
};

template <class Op, class In, class Sum>
void run_scan(cpu /*device*/, const In* input, Sum* result, const ScanShape& shape,
              StreamRef stream, const Call& call) {
  CpuScan<In, Sum> job{input, result, shape};
  // Each line of the cache must be streamed whole, and at once.
  const index_t row_bytes = (shape.width == 1 ? shape.length : shape.width) * kSizeOf<Sum>;
  job.streaming = shape.size() * kSizeOf<Sum> >= streaming_threshold() &&
                  (shape.width == 1 || job.is_wide()) &&
                  (row_bytes % 64 == 0 || shape.size() == shape.length);
  const index_t lines = job.pieces() / job.blocks();
  const index_t worth_a_thread = thresholds.parallel_work / (shape.size() / job.pieces() + 1) + 1;
  const auto launch = [&](index_t pieces_of_task) {
    Kernel<ScanPieces<Op>, cpu>::Launch(
        {stream, call.caller}, divide_up(job.pieces(), pieces_of_task), pieces_of_task, job);
  };
  // Sharing a line means reading it twice.
  if (job.blocks() <= 2 * worth_a_thread || 2 * lines > cpu_threads()) {
    return launch(round_up(worth_a_thread, job.blocks()));
  }
  const index_t columns = shape.slabs * shape.width;
  const Memory marks = Runtime<cpu>::scratch(columns * job.blocks() * kSizeOf<Sum>, stream, call);
  job.marks = static_cast<Sum*>(marks.get());
  job.pass = ScanPass::first;
  launch(worth_a_thread);
  Kernel<CarryMarks<Op>, cpu>::Launch({stream, call.caller}, columns, job.marks, job.blocks(),
                                      shape.width);
  job.pass = ScanPass::second;
  launch(worth_a_thread);
}

}  // namespace gnomon::detail
