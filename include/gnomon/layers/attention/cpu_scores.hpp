#pragma once

#include <gnomon/expr/reducers.hpp>
#include <gnomon/linalg/dot/cpu_tiles.hpp>

// The loops over a block of scores, which has a row for each key and a lane for each query. So a
// query's maximum and sum stay in its lane.
namespace gnomon::detail {

inline constexpr index_t kBlockQueries = 64;

template <class Real>
struct Scores {
  Real* data;
  index_t keys;
  /// A whole number of packs.
  index_t width;

  GNOMON_DETAIL_INLINE Real* row(index_t key) const { return data + key * width; }
};

/// Turns scores into `exp(score - maximum)`, and gives each query the reciprocal of their sum.
template <class Real>
struct ExponentiateScores {
  Scores<Real> scores;
  /// The keys that every query sees. Lane i sees `more[i]` after those.
  index_t common_keys;
  const Real* more;
  Real* reciprocals;

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const ExponentiateScores& job) {
    constexpr index_t kLanes = Unit::lanes;
    index_t lane = 0;
    for (; lane + 4 * kLanes <= job.scores.width; lane += 4 * kLanes) job.take<Unit, 4>(lane);
    for (; lane < job.scores.width; lane += kLanes) job.take<Unit, 1>(lane);
  }

 private:
  template <class Unit, int kPacks>
  GNOMON_DETAIL_INLINE void take(index_t lane) const {
    using P = typename Unit::template Pack<Real>;
    constexpr index_t kLanes = Unit::lanes;
    const Scores<Real> own{scores.data + lane, scores.keys, scores.width};
    const P hidden = -kInfinity<Real>;
    for (index_t key = common_keys; key < own.keys; ++key) {
      for (index_t j = 0; j < kPacks * kLanes; j = unrelated(j + kLanes)) {
        const auto sees = load_pack<Unit>(more + lane + j) > static_cast<Real>(key - common_keys);
        store_pack<Unit>(own.row(key) + j, choose(sees, load_pack<Unit>(own.row(key) + j), hidden));
      }
    }
    P shifts[kPacks];
    P sums[kPacks];
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int j = 0; j < kPacks; ++j) shifts[j] = hidden;
    for (index_t key = 0; key < own.keys; key = unrelated(key + 1)) {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int j = 0; j < kPacks; ++j)
        shifts[j] = larger_number(shifts[j], load_pack<Unit>(own.row(key) + j * kLanes));
    }
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int j = 0; j < kPacks; ++j) {
      shifts[j] = choose(shifts[j] == hidden, P(0), shifts[j]);
      sums[j] = P(0);
    }
    for (index_t key = 0; key < own.keys; key = unrelated(key + 1)) {
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int j = 0; j < kPacks; ++j) {
        Real* const place = own.row(key) + j * kLanes;
        const P term = scaled_exp(load_pack<Unit>(place) - shifts[j], Real{1});
        store_pack<Unit>(place, term);
        sums[j] = sums[j] + term;
      }
    }
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int j = 0; j < kPacks; ++j) {
      store_pack<Unit>(reciprocals + lane + j * kLanes,
                       choose(sums[j] == Real{0}, P(0), Real{1} / sums[j]));
    }
  }
};

/// Multiplies each lane by its own factor.
template <class Real>
struct ScaleLanes {
  Scores<Real> block;
  const Real* factors;

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const ScaleLanes& job) {
    const Scores<Real> block = job.block;
    for (index_t key = 0; key < block.keys; ++key) {
      for (index_t lane = 0; lane < block.width; lane = unrelated(lane + Unit::lanes)) {
        Real* const place = block.row(key) + lane;
        store_pack<Unit>(place, load_pack<Unit>(place) * load_pack<Unit>(job.factors + lane));
      }
    }
  }
};

/// Turns the gradient of the probabilities into that of the scores.
template <class Real>
struct ScoreGradients {
  Scores<Real> probabilities;
  Scores<Real> slopes;

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const ScoreGradients& job) {
    using P = typename Unit::template Pack<Real>;
    const Scores<Real> p = job.probabilities;
    const Scores<Real> slopes = job.slopes;
    Real means[kBlockQueries] = {};
    for (index_t key = 0; key < p.keys; ++key) {
      for (index_t lane = 0; lane < p.width; lane = unrelated(lane + Unit::lanes)) {
        store_pack<Unit>(means + lane, multiply_add(load_pack<Unit>(p.row(key) + lane),
                                                    load_pack<Unit>(slopes.row(key) + lane),
                                                    load_pack<Unit>(means + lane)));
      }
    }
    for (index_t key = 0; key < p.keys; ++key) {
      for (index_t lane = 0; lane < p.width; lane = unrelated(lane + Unit::lanes)) {
        const P centred = load_pack<Unit>(slopes.row(key) + lane) - load_pack<Unit>(means + lane);
        store_pack<Unit>(slopes.row(key) + lane, load_pack<Unit>(p.row(key) + lane) * centred);
      }
    }
  }
};

template <template <class> class Loop, class Real>
void run_on_lanes(const Loop<Real>& job) {
  vectorised<void (*)(const Loop<Real>&), Loop<Real>, kSizeOf<Real>>()(job);
}

}  // namespace gnomon::detail
