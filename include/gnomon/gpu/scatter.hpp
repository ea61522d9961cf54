#pragma once

#include <gnomon/gpu/index_sort.hpp>
#include <gnomon/plan/scatter_job.hpp>
#include <gnomon/plan/tuning.hpp>

#if defined(__CUDACC__)
namespace gnomon::detail {

/// The order of a sum of integers does not matter, so nothing is sorted. A thread takes every
/// `threads`-th value along the fastest axis of the picks.
template <class T, class V>
struct AddAtomically {
  static constexpr const char* name = "gnomon's scatter";
  using Word = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

  static void launch(ScatterJob job, StreamRef stream, const Call& call) {
    const index_t length = job.picks.rank > 0 ? job.picks.extent[0] : 1;
    const index_t each = clamped<index_t>(job.values() / kThreadsToFill, 1, kAtomicsOfThread);
    const index_t threads = lesser(round_up(divide_up(length, each), kWarp), length);
    job.picks.size = job.picks.size / length * threads;
    job.picks.extent[0] = threads;
    Kernel<AddAtomically, gpu>::Launch({stream, call.caller}, job.values(), job, length);
  }

  GNOMON_DETAIL_DEVICE static void Map(index_t number, const ScatterJob& job, index_t length) {
    const auto take_digit = [&](index_t extent) GNOMON_DETAIL_LAMBDA {
      const index_t whole = number;
      number = whole < extent ? 0 : whole / extent;
      return whole - number * extent;
    };
    ScatterPlace place = job.origin;
    if (job.lanes > 1) place = place.moved(job.lane_step, take_digit(job.lanes));
    const index_t pick = take_digit(job.picks.size);
    place = job.picks.moved(place, pick);
    if (number > 0) {
      place = job.groups.moved(place, take_digit(job.groups.size));
      place = job.rest.moved(place, number);
    }
    const index_t threads = job.picks.extent[0];
    const index_t count = divide_up(length - pick % threads, threads);
    const auto scale = job.scale_as<Word>();
    ScatterPlace step = ScatterPlace{}.moved(job.picks.step[0], threads);
    LaneWalk to{place.to, job.position_step};
    // Opaque, or they are worked out again for each value.
    asm volatile("" : "+l"(step.from), "+l"(step.index), "+l"(to.step));
    GNOMON_DETAIL_NO_UNROLL
    for (auto left = static_cast<int>(count); left > 0; --left) {
      const index_t position = *pointer_at<const index_t>(place.index);
      const auto value = static_cast<Word>(*pointer_at<const V>(place.from));
      if (position >= 0) atomicAdd(pointer_at<Word>(to.at(position)), value * scale);
      place = place.moved(step, 1);
    }
  }
};

/// Once the picks are sorted, those that meet in an element are a run. A thread has one pick and 16
/// bytes of its lanes. The first of a run adds up all of it, or else the last writes its own value.
template <class T, class V>
struct Scatter<gpu, T, V> {
  static constexpr const char* name = "gnomon's scatter";
  static constexpr int kLanes = 16 / largest(2, kSizeOf<V>);
  /// Values that are loaded before any is added.
  static constexpr int kBatch = 4;
  using Unit = serial::Unit<gpu, kLanes>;
  using Sum = NumericLane<T>;
  static constexpr bool kHasAtomics = std::is_integral_v<T> && sizeof(T) >= 4;

  static PickSort<gpu> sort_of(const ScatterJob& job) {
    return {job.groups.size * job.picks.size, job.picks.size, job.positions};
  }

  static index_t scratch_bytes(const ScatterJob& job) {
    return kHasAtomics && job.adds ? 0 : sort_of(job).scratch_bytes();
  }

  static void launch(const ScatterJob& job, void* scratch, StreamRef stream, const Call& call) {
    if constexpr (kHasAtomics) {
      if (job.adds) return AddAtomically<T, V>::launch(job, stream, call);
    }
    const auto sort = sort_of(job);
    const index_t bytes = std::exchange(this_thread.coming_bytes, 0);
    const Pick* const sorted =
        sort.launch(pointer_at<const index_t>(job.origin.index), scratch, {stream, call.caller});
    expect_bytes(bytes);
    const index_t threads = divide_up(job.lanes, kLanes) * sort.entries * job.rest.size;
    Kernel<Scatter, gpu>::Launch({stream, call.caller}, threads, job, sorted, sort.entries);
  }

  GNOMON_DETAIL_DEVICE static void Map(index_t thread, const ScatterJob& job, const Pick* sorted,
                                       index_t entries) {
    const index_t packs = divide_up(job.lanes, kLanes);
    const index_t lane = thread % packs * kLanes;
    index_t place = thread / packs % entries;
    const Pick own = sorted[place];
    if (own.position < 0) return;
    const index_t group = own.entry / job.picks.size;
    // The number within the group of the pick at a place, or -1 if it is not of this run.
    const auto pick_at = [&](index_t other) GNOMON_DETAIL_LAMBDA -> index_t {
      if (other < 0 || other >= entries) return -1;
      const Pick found = sorted[other];
      const index_t pick = found.entry - group * job.picks.size;
      return found.position == own.position && pick >= 0 && pick < job.picks.size ? pick : -1;
    };
    if (pick_at(job.adds ? place - 1 : place + 1) >= 0) return;

    const ScatterPlace base =
        job.groups.moved(job.rest.moved(job.origin, thread / packs / entries), group)
            .moved(job.lane_step, lane);
    const int count = static_cast<int>(lesser<index_t>(job.lanes - lane, kLanes));
    const LaneWalk to{base.to + own.position * job.position_step, job.lane_step.to};
    const auto scale = job.scale_as<Sum>();
    serial::Pack<Sum, kLanes> sum = Sum{0};
    if (job.adds) sum = convert<Sum>(Unit::template load<T>(to, 0, count));
    for (bool more = true; more; place += kBatch) {
      index_t picks[kBatch];
      serial::Pack<Sum, kLanes> values[kBatch];
      GNOMON_DETAIL_UNROLL
      for (int u = 0; u < kBatch; ++u) picks[u] = pick_at(place + u);
      GNOMON_DETAIL_UNROLL
      for (int u = 0; u < kBatch; ++u) {
        values[u] = Sum{0};
        if (picks[u] < 0) continue;
        const LaneWalk from{job.picks.moved(base, picks[u]).from, job.lane_step.from};
        values[u] = convert<Sum>(Unit::template load<V>(from, 0, count));
      }
      GNOMON_DETAIL_UNROLL
      for (int u = 0; u < kBatch; ++u) {
        if (picks[u] >= 0) sum = job.adds ? sum + values[u] * scale : values[u];
      }
      more = picks[kBatch - 1] >= 0;
    }
    Unit::template store<T>(to, 0, count, convert<Lane<T>>(sum));
  }
};

}  // namespace gnomon::detail
#endif
