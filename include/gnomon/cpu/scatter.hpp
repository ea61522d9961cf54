#pragma once

#include <gnomon/cpu/panel.hpp>
#include <gnomon/launch/kernel.hpp>
#include <gnomon/plan/scatter_job.hpp>
#include <gnomon/simd/isa.hpp>

namespace gnomon::detail {

/// Each element has one owner among the threads, which goes through the values in order.
template <class T, class V>
struct Scatter<cpu, T, V> {
  static constexpr const char* name = "gnomon's scatter";
  static constexpr index_t parallel_from = 2;
  using Sum = NumericLane<T>;

  /// A thread owns a range of `rest`, or else some of the positions.
  struct Shares {
    index_t count;
    bool of_positions;
  };

  /// Sums of 16-bit floats are kept in a `float` mirror, of which only the picked rows are touched.
  static index_t scratch_bytes(const ScatterJob& job) {
    return kShortFloat<T> && job.adds ? 2 * (job.high - job.low) : 0;
  }

  static void launch(const ScatterJob& job, void* scratch, StreamRef stream, const Call& call) {
    const auto wanted =
        clamped<index_t>(4 * job.values() / thresholds.parallel_work, 1, cpu_threads());
    const bool of_positions = job.rest.size < wanted && job.lane_step.index == 0 && job.lanes >= 16;
    const Shares shares{of_positions ? wanted : lesser(wanted, job.rest.size), of_positions};
    Kernel<Scatter, cpu>::Launch({stream, call.caller}, shares.count, shares, job,
                                 address_of(scratch));
  }

  static void Map(index_t share, Shares shares, const ScatterJob& job, index_t mirror) {
    using Loop = void (*)(index_t, Shares, const ScatterJob&, index_t);
    vectorised<Loop, Scatter, largest(4, kSizeOf<T>)>()(share, shares, job, mirror);
  }

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(index_t share, Shares shares, const ScatterJob& job,
                                       [[maybe_unused]] index_t mirror) {
    const index_t value_step = job.lane_step.from;
    const auto scale = job.scale_as<Sum>();
    const auto value = [=](auto unit, index_t from) GNOMON_DETAIL_LAMBDA {
      return unit.template load<V>({from, value_step}, 0, unit.lanes);
    };
    const auto each = [&](const auto& action)
                          GNOMON_DETAIL_LAMBDA { walk<Unit>(share, shares, job, action); };
    if (!job.adds) {
      each([=](auto unit, index_t to, index_t from)
               GNOMON_DETAIL_LAMBDA { write<T>(unit, to, value(unit, from)); });
    } else if constexpr (kShortFloat<T>) {
      const index_t shift = mirror - 2 * job.low;
      each([=](auto unit, index_t to, index_t /*from*/)
               GNOMON_DETAIL_LAMBDA { write<float>(unit, 2 * to + shift, read<T>(unit, to)); });
      each([=](auto unit, index_t to, index_t from) GNOMON_DETAIL_LAMBDA {
        write<float>(unit, 2 * to + shift,
                     read<float>(unit, 2 * to + shift) + value(unit, from) * scale);
      });
      each([=](auto unit, index_t to, index_t /*from*/)
               GNOMON_DETAIL_LAMBDA { write<T>(unit, to, read<float>(unit, 2 * to + shift)); });
    } else {
      each([=](auto unit, index_t to, index_t from) GNOMON_DETAIL_LAMBDA {
        write<T>(unit, to, read<T>(unit, to) + convert<Sum>(value(unit, from)) * scale);
      });
    }
  }

  template <class Stored, class Unit>
  GNOMON_DETAIL_INLINE static auto read(Unit /*unit*/, index_t address) {
    return convert<Sum>(Unit::template load_dense<Stored>({address, 0}, 0));
  }

  template <class Stored, class Unit, class P>
  GNOMON_DETAIL_INLINE static void write(Unit /*unit*/, index_t address, const P& pack) {
    Unit::template store_dense<Stored>({address, 0}, 0, convert<Lane<Stored>>(pack), false);
  }

  template <class Body>
  GNOMON_DETAIL_INLINE static auto with_index_type(const ScatterJob& job, const Body& body) {
    if (job.index_bytes == 1) return body(std::uint8_t{});
    return job.index_bytes == 4 ? body(std::int32_t{}) : body(index_t{});
  }

  GNOMON_DETAIL_INLINE static index_t position_at(const ScatterJob& job, index_t address) {
    return with_index_type(job, [=](auto index) GNOMON_DETAIL_LAMBDA -> index_t {
      return *pointer_at<const decltype(index)>(address);
    });
  }

  /// A hash, because the frequent rows of a table tend to be neighbours.
  GNOMON_DETAIL_INLINE static index_t owner_of(index_t position, index_t shares) {
    const std::uint64_t hash = static_cast<std::uint64_t>(position) * 0x9E3779B97F4A7C15U;
    return static_cast<index_t>(hash >> 32) * shares >> 32;
  }

  /// Calls `action(unit, to, from)` on the share's values: on packs where the destination is
  /// adjacent, and else one by one.
  template <class Unit, class Action>
  GNOMON_DETAIL_INLINE static void walk(index_t share, Shares shares, const ScatterJob& job,
                                        const Action& action) {
    const ScatterPlace step = job.lane_step;
    const index_t lanes = job.lanes;
    const index_t position_step = job.position_step;
    const bool has_packs = step.to == kSizeOf<T> && step.index == 0;
    const index_t packed_lanes = has_packs ? lanes & -index_t{Unit::lanes} : 0;
    // The hardware cannot foresee the next row.
    const index_t ahead = divide_up(4096, lanes * kSizeOf<T>);
    const index_t first = shares.of_positions ? 0 : share_begin(job.rest.size, share, shares.count);
    const index_t end =
        shares.of_positions ? job.rest.size : share_begin(job.rest.size, share + 1, shares.count);
    for (index_t outer = first; outer < end; ++outer) {
      const ScatterPlace base = job.rest.moved(job.origin, outer);
      for (index_t pick = 0; pick < job.picks.size; ++pick) {
        const ScatterPlace at = job.picks.moved(base, pick);
        const index_t shared = position_at(job, at.index);
        if (shares.of_positions && owner_of(shared, shares.count) != share) continue;
        index_t lane = 0;
        if (shared >= 0 && packed_lanes > 0) {
          index_t coming = shared;
          if (pick + ahead < job.picks.extent[0]) {
            coming = position_at(job, at.index + ahead * job.picks.step[0].index);
            if (shares.of_positions && owner_of(coming, shares.count) != share) coming = shared;
          }
          const index_t row = at.to + shared * position_step;
          for (; lane < packed_lanes; lane += Unit::lanes) {
            keep_branches();
            prefetch_lines<1>(at.to + coming * position_step + lane * kSizeOf<T>);
            action(Unit{}, row + lane * kSizeOf<T>, at.from + lane * step.from);
          }
        }
        if (lane == lanes) continue;
        with_index_type(job, [&](auto index) GNOMON_DETAIL_LAMBDA {
          ScatterPlace next = at.moved(step, lane);
          for (index_t left = lanes - lane; left > 0; --left, next = next.moved(step, 1)) {
            keep_branches();
            const index_t position = *pointer_at<const decltype(index)>(next.index);
            if (sizeof index == sizeof position && position < 0) continue;
            action(serial::Unit<cpu, 1>{}, next.to + position * position_step, next.from);
          }
        });
      }
    }
  }
};

}  // namespace gnomon::detail
