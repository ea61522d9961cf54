#pragma once

#include <gnomon/eval/task.hpp>
#include <gnomon/launch/collectives.hpp>
#include <gnomon/launch/kernel.hpp>

#if defined(__CUDACC__)
namespace gnomon::detail {

/// A thread's place in its team. It takes every `width`-th pack of every `height`-th row, in the
/// same order whether or not the accesses are wide, so that alignment cannot change a sum.
template <int W>
struct TeamMember {
  int x;
  int y;
  int width_bits;
  int height;
  bool interleaved;
  /// False in the teams that only fill the last block. They still join in each exchange.
  bool has_task;

  GNOMON_DETAIL_DEVICE int threads() const { return height << width_bits; }
  GNOMON_DETAIL_DEVICE int first_lane() const { return interleaved ? x : x * W; }
  GNOMON_DETAIL_DEVICE int lane_stride() const { return W << width_bits; }

  /// The pack that begins at lane `first`, which must exist.
  template <class AnySheet>
  GNOMON_DETAIL_DEVICE auto ragged(const AnySheet& sheet, const typename AnySheet::Walks& walks,
                                   int first) const {
    const int spacing_bits = interleaved ? width_bits : 0;
    const int count = lesser(((sheet.lanes - first - 1) >> spacing_bits) + 1, W);
    // Opaque, or every lane's offset in every slot is kept in registers around the loop.
    int spacing = 1 << spacing_bits;
    asm volatile("" : "+r"(spacing));
    return sheet.some(walks, first, count, spacing);
  }
};

/// Keeps lanes that do not exist out of a fold.
template <class Op, class At, class P>
GNOMON_DETAIL_DEVICE P joined(const P& total, const At& at, const P& value) {
  if constexpr (At::dense) {
    return Op{}(total, value);
  } else {
    return choose(At::Unit::between(0, at.end), Op{}(total, value), total);
  }
}

/// Lanes run along the rows, and the whole sheet has one statistic.
template <int W>
struct GpuRowTeam : TeamMember<W> {
  static constexpr bool columns = false;

  template <int kUnroll = 1, class AnySheet, class Body>
  GNOMON_DETAIL_DEVICE void each(const AnySheet& sheet, const Body& body) const {
    GNOMON_DETAIL_NO_UNROLL
    for (int row = this->y; row < sheet.rows; row += this->height) {
      const auto walks = sheet.row(row);
      int first = this->first_lane();
      const int stride = this->lane_stride();
      const int last_full = sheet.dense ? sheet.lanes - W : -1;
      if constexpr (kUnroll > 1) {
        GNOMON_DETAIL_NO_UNROLL
        for (; first + (kUnroll - 1) * stride <= last_full; first += kUnroll * stride) {
          GNOMON_DETAIL_UNROLL
          for (int u = 0; u < kUnroll; ++u) body(sheet.full(walks, first + u * stride));
        }
      }
      if constexpr (kUnroll > 0) {
        GNOMON_DETAIL_NO_UNROLL
        for (; first <= last_full; first += stride) body(sheet.full(walks, first));
      }
      GNOMON_DETAIL_NO_UNROLL
      for (; first < sheet.lanes; first += stride) body(this->ragged(sheet, walks, first));
    }
  }

  template <int kUnroll, class Op, class AnySheet, class Value, class... Known>
  GNOMON_DETAIL_DEVICE auto fold(const AnySheet& sheet, const Value& value,
                                 const Known&... known) const {
    using P = decltype(value(sheet.some(sheet.walks, 0, 0), known...));
    P total = Op::template identity<typename P::Value>();
    each<kUnroll>(sheet, [&](const auto& at) GNOMON_DETAIL_LAMBDA {
      total = joined<Op>(total, at, value(at, known...));
    });
    auto own = total[0];
    GNOMON_DETAIL_UNROLL
    for (int k = 1; k < W; ++k) own = OnValues<Op>{}(own, total[k]);
    return P(join_team<Op>(own, this->threads()));
  }

  template <class AnySheet, class Body>
  GNOMON_DETAIL_DEVICE void once(const AnySheet& sheet, const Body& body) const {
    if (this->has_task && this->x == 0 && this->y == 0) body(sheet.some(sheet.walks, 0, 1));
  }

  /// Copies a row to shared memory. Each thread later reads only what it wrote, so no barrier
  /// follows.
  template <class T, class Whole>
  GNOMON_DETAIL_DEVICE void fetch(const Whole& whole, Walk from, Walk to) const {
    using Unit = typename Whole::Unit;
    constexpr int kInFlight = 4;
    const Sheet<Unit, 2> sheet{{{from, to}}, {},      whole.rows, whole.lanes,
                               whole.dense,  nullptr, nullptr};
    if (this->y >= sheet.rows) return;
    int first = this->first_lane();
    const int stride = this->lane_stride();
    GNOMON_DETAIL_NO_UNROLL
    for (; sheet.dense && first + (kInFlight - 1) * stride + W <= sheet.lanes;
         first += kInFlight * stride) {
      using Block = typename Unit::template Block<T>;
      const auto offset = [&](int u) { return index_t{first + u * stride} * kSizeOf<T>; };
      Block blocks[kInFlight];
      GNOMON_DETAIL_UNROLL
      for (int u = 0; u < kInFlight; ++u) {
        blocks[u] = *pointer_at<const Block>(from.offset + offset(u));
      }
      GNOMON_DETAIL_UNROLL
      for (int u = 0; u < kInFlight; ++u) *pointer_at<Block>(to.offset + offset(u)) = blocks[u];
    }
    GNOMON_DETAIL_NO_UNROLL
    for (; first < sheet.lanes; first += stride) {
      const auto at = this->ragged(sheet, sheet.walks, first);
      at.template write<T>(1, at.template read<T>(0));
    }
  }
};

/// Each lane is a column with its own statistic. A thread keeps to one pack of columns.
template <int W>
struct GpuColumnTeam : TeamMember<W> {
  static constexpr bool columns = true;

  template <int kUnroll = 1, class AnySheet, class Body>
  GNOMON_DETAIL_DEVICE void each(const AnySheet& sheet, const Body& body) const {
    const int first = this->first_lane();
    if (first >= sheet.lanes) return;
    int row = this->y;
    if constexpr (kUnroll > 0) {
      const int dense_rows = sheet.dense && first + W <= sheet.lanes ? sheet.rows : 0;
      GNOMON_DETAIL_NO_UNROLL
      for (; row + (kUnroll - 1) * this->height < dense_rows; row += kUnroll * this->height) {
        GNOMON_DETAIL_UNROLL
        for (int u = 0; u < kUnroll; ++u) {
          body(sheet.full(sheet.row(row + u * this->height), first));
        }
      }
    }
    GNOMON_DETAIL_NO_UNROLL
    for (; row < sheet.rows; row += this->height) body(this->ragged(sheet, sheet.row(row), first));
  }

  template <int kUnroll, class Op, class AnySheet, class Value, class... Known>
  GNOMON_DETAIL_DEVICE auto fold(const AnySheet& sheet, const Value& value,
                                 const Known&... known) const {
    using P = decltype(value(sheet.some(sheet.walks, 0, 0), known...));
    P total = Op::template identity<typename P::Value>();
    each<kUnroll>(sheet, [&](const auto& at) GNOMON_DETAIL_LAMBDA {
      total = joined<Op>(total, at, value(at, known...));
    });
    if (this->height == 1) return total;
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < W; ++k) {
      total.set(k, join_column<Op>(total[k], 1 << this->width_bits, this->threads()));
    }
    return total;
  }

  template <class AnySheet, class Body>
  GNOMON_DETAIL_DEVICE void once(const AnySheet& sheet, const Body& body) const {
    const int first = this->first_lane();
    if (this->has_task && this->y == 0 && first < sheet.lanes) {
      body(this->ragged(sheet, sheet.walks, first));
    }
  }
};

/// Reductions, and expressions that broadcast them back. Each team of a block takes one task.
template <int W, bool kColumns, int kThreads>
struct GpuRows {
  static constexpr const char* name = kColumns ? "gnomon's column kernel" : "gnomon's row kernel";
  static constexpr int max_threads = kColumns ? kColumnBlock : kThreads;

  template <class AnyProgram, class AnyJob>
  GNOMON_DETAIL_DEVICE static void Map(const AnyJob& job, const AnyProgram& program) {
    const Schedule& schedule = job.schedule;
    const int thread = static_cast<int>(threadIdx.x);
    const int team_bits = schedule.width_bits + schedule.height_bits;
    const int team_in_block = thread >> team_bits;
    const index_t task = index_t{blockIdx.x} * (blockDim.x >> team_bits) + team_in_block;
    const int height = 1 << schedule.height_bits;
    const std::conditional_t<kColumns, GpuColumnTeam<W>, GpuRowTeam<W>> team{
        {thread & ((1 << schedule.width_bits) - 1), (thread >> schedule.width_bits) & (height - 1),
         schedule.width_bits, height, schedule.interleaved, task < schedule.tasks}};

    Position<AnyProgram::slots> position;
    position.seek(job, task);
    auto sheet = position.template sheet<serial::Unit<gpu, W>>(job);
    if (!team.has_task) sheet.rows = 0;

    if constexpr (!kColumns) {
      extern __shared__ uint4 gnomon_staged_rows[];
      const index_t staged =
          address_of(gnomon_staged_rows) + index_t{team_in_block} * schedule.staged_bytes;
      program.visit([&](const auto& node, auto place) GNOMON_DETAIL_LAMBDA {
        using Node = std::remove_cvref_t<decltype(node)>;
        if constexpr (Node::kind == NodeKind::leaf) {
          constexpr int kSlot = decltype(place)::slot;
          const Staging staging = job.staging[kSlot];
          if (staging.offset < 0) return;
          const Walk copy{staged + staging.offset, kSizeOf<typename Node::Element>};
          if (staging.fetches) {
            team.template fetch<typename Node::Element>(sheet, sheet.walks[kSlot], copy);
          }
          sheet.walks[kSlot] = copy;
        }
      });
    }
    run_task(team, program, job, position, sheet);
  }
};

template <int W, bool kColumns, class AnyProgram, class AnyJob>
void launch_rows(const AnyProgram& program, const AnyJob& job, StreamRef stream, const Call& call) {
  const Schedule& schedule = job.schedule;
  const int team = 1 << (schedule.width_bits + schedule.height_bits);
  const int block = kColumns ? kColumnBlock : (team > kWarp ? team : kSmallTeamsBlock);
  const LaunchConfig config{divide_up(schedule.tasks, block / team), block,
                            static_cast<std::size_t>(block / team * schedule.staged_bytes)};
  Kernel<GpuRows<W, kColumns, kLargestTeam<AnyProgram>>, gpu>::Launch({stream, call.caller}, config,
                                                                      job, program);
}

}  // namespace gnomon::detail
#endif
