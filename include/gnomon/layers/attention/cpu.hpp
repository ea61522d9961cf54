#pragma once

#include <algorithm>

#include <gnomon/layers/attention/cpu_scores.hpp>
#include <gnomon/layers/attention/problem.hpp>
#include <gnomon/linalg/dot/cpu_factor.hpp>
#include <gnomon/nn/cpu_workers.hpp>

// A thread takes a block of queries through all the keys that they see. Queries are in the lanes,
// so keys and values are read as they lie, and heads that share them are neighbouring lanes.
namespace gnomon::detail {

/// A problem, apart from the types of its keys and values.
template <class Real>
struct HostAttention {
  /// Rows of keys or values that are in L1 at a time.
  static constexpr index_t kChunk = index_t{16} * kTileRows;

  struct Heads {
    Factor<Real> first;
    index_t batch_step;
    index_t head_step;
  };

  Tensor<cpu, 4, const Real> q;
  Tensor<cpu, 4, const Real> mask;
  Heads k;
  Heads v;
  index_t key_heads;
  Real scale;
  index_t reach;

  template <class K, class V>
  explicit HostAttention(const AttentionProblem<cpu, Real, K, V>& problem)
      : q(problem.q),
        mask(problem.mask),
        k(heads_of(problem.k)),
        v(heads_of(problem.v)),
        key_heads(problem.k.size(1)),
        scale(problem.scale),
        reach(problem.reach) {}

  index_t group() const { return q.size(1) / key_heads; }
  index_t keys() const { return k.first.layout.rows; }
  index_t heads() const { return q.size(0) * key_heads; }
  index_t blocks() const { return divide_up(q.size(2) * group(), kBlockQueries); }
  index_t pitch() const {
    return round_up(greater(k.first.layout.columns, v.first.layout.columns), Factor<Real>::kPadded);
  }
  index_t score_elements() const {
    return keys() * lesser(round_up(q.size(2) * group(), Factor<Real>::kPadded), kBlockQueries);
  }
  /// Without the scores.
  index_t room_elements() const { return (4 * kBlockQueries + kChunk) * pitch(); }
  double work() const {
    return static_cast<double>(heads() * score_elements()) *
           static_cast<double>(blocks() * pitch()) / 4;
  }

 private:
  template <class T>
  static Heads heads_of(const Tensor<cpu, 4, const T>& tensor) {
    return {{address_of(tensor.data()),
             {tensor.size(2), tensor.size(3), tensor.stride(2), 1},
             FactorLoops<Real>::template of<T>()},
            tensor.stride(0),
            tensor.stride(1)};
  }
};

template <class Real>
class QueryBlock {
 public:
  /// `head` counts the heads of k through the batch.
  QueryBlock(const HostAttention<Real>& problem, index_t head, index_t block, Real* room)
      : problem_(problem),
        batch_(head / problem.key_heads),
        first_head_(head % problem.key_heads * problem.group()),
        first_(block * kBlockQueries),
        count_(lesser(kBlockQueries, problem.q.size(2) * problem.group() - first_)),
        width_(round_up(count_, register_bytes() / kSizeOf<Real>)),
        k_(seen_of(problem.k, head)),
        v_(seen_of(problem.v, head)),
        room_(room) {}

  void forward(const Tensor<cpu, 4, Real>& y) {
    const Scores<Real> p = exponentials();
    const Scores<Real> sums = weighted_sums(v_, p, 1);
    run_on_lanes(ScaleLanes<Real>{sums, reciprocals_});
    scatter(sums, y);
  }

  void backward(const AttentionGradients<cpu, Real>& gradients) {
    const Scores<Real> p = exponentials();
    run_on_lanes(ScaleLanes<Real>{p, reciprocals_});
    const Block<Real> dy = gather(gradients.dy, buffer(1));
    const Scores<Real> slopes{p.data + problem_.score_elements(), p.keys, width_};
    products_with(v_, dy, 1, slopes);
    run_on_lanes(ScoreGradients<Real>{p, slopes});
    add_to(gradients.dv, p, dy, 1);
    add_to(gradients.dk, slopes, {buffer(0), problem_.pitch()}, problem_.scale);
    scatter(weighted_sums(k_, slopes, problem_.scale), gradients.dq);
  }

 private:
  static constexpr index_t kChunk = HostAttention<Real>::kChunk;

  index_t position_of(index_t lane) const {
    return quick_quotient(first_ + lane, problem_.group());
  }
  index_t keys_seen_by(index_t lane) const {
    return clamped<index_t>(position_of(lane) + problem_.reach + 1, 0, problem_.keys());
  }

  Factor<Real> seen_of(const typename HostAttention<Real>::Heads& heads, index_t head) const {
    return heads.first
        .moved(batch_ * heads.batch_step + head % problem_.key_heads * heads.head_step)
        .part(0, keys_seen_by(count_ - 1), 0, heads.first.layout.columns);
  }

  template <class T>
  T* row_of(const Tensor<cpu, 4, T>& tensor, index_t lane) const {
    const index_t position = position_of(lane);
    return &tensor(batch_, first_head_ + first_ + lane - position * problem_.group(), position, 0);
  }

  /// The rows of q, of dy, of a result, and then one of those transposed; a chunk; the scores.
  Real* buffer(index_t index) const { return room_ + index * kBlockQueries * problem_.pitch(); }

  Block<Real> gather(const Tensor<cpu, 4, const Real>& tensor, Real* room) const {
    const Block<Real> rows{room, problem_.pitch()};
    std::fill_n(room, width_ * rows.row_step, Real{0});
    for (index_t lane = 0; lane < count_; ++lane)
      std::copy_n(row_of(tensor, lane), tensor.size(3), rows.at(lane, 0));
    return rows;
  }

  void scatter(const Scores<Real>& features, const Tensor<cpu, 4, Real>& tensor) const {
    const Block<Real> rows{buffer(2), problem_.pitch()};
    transpose_block<Real>({features.data, width_}, features.keys, width_, rows);
    for (index_t lane = 0; lane < count_; ++lane)
      std::copy_n(rows.at(lane, 0), features.keys, row_of(tensor, lane));
  }

  /// A copy pays where it is read many times, since rows of a wide tensor crowd a few sets of L1.
  Block<const Real> in_cache(const Factor<Real>& chunk, bool is_reread) const {
    return chunk.is_real() && !is_reread ? chunk.in_place() : chunk.copied(buffer(4));
  }

  /// Each row of `matrix` times each of `rows`.
  void products_with(const Factor<Real>& matrix, Block<Real> rows, Real scale,
                     const Scores<Real>& results) const {
    const index_t features = matrix.layout.columns;
    const Block<Real> lanes{buffer(3), width_};
    transpose_block<Real>(rows, width_, features, lanes);
    for (index_t key = 0; key < results.keys; key += kChunk) {
      const Factor<Real> chunk = matrix.part(key, kChunk, 0, features);
      multiply_tiles<Real>({chunk.layout.rows,
                            width_,
                            features,
                            in_cache(chunk, false),
                            lanes,
                            {results.row(key), width_},
                            scale});
    }
  }

  /// A row for each feature.
  Scores<Real> weighted_sums(const Factor<Real>& matrix, const Scores<Real>& weights,
                             Real scale) const {
    const Scores<Real> sums{buffer(3), matrix.layout.columns, width_};
    std::fill_n(sums.data, sums.keys * width_, Real{0});
    for (index_t key = 0; key < weights.keys; key += kChunk) {
      const Factor<Real> chunk = matrix.part(key, kChunk, 0, sums.keys);
      multiply_tiles<Real>({sums.keys,
                            width_,
                            chunk.layout.rows,
                            in_cache(chunk, true).transposed(),
                            {weights.row(key), width_},
                            {sums.data, width_},
                            scale,
                            true});
    }
    return sums;
  }

  void add_to(const Tensor<cpu, 4, Real>& gradient, const Scores<Real>& weights, Block<Real> rows,
              Real scale) const {
    multiply_tiles<Real>(
        {weights.keys,
         gradient.size(3),
         count_,
         {weights.data, width_},
         rows,
         {&gradient(batch_, first_head_ / problem_.group(), 0, 0), gradient.size(3)},
         scale,
         true});
  }

  Scores<Real> exponentials() {
    const Scores<Real> scores{room_ + problem_.room_elements(), k_.layout.rows, width_};
    products_with(k_, gather(problem_.q, buffer(0)), problem_.scale, scores);
    if (problem_.mask.data() != nullptr) add_mask(scores);
    Real more[kBlockQueries] = {};
    for (index_t lane = 0; lane < count_; ++lane)
      more[lane] = static_cast<Real>(keys_seen_by(lane) - keys_seen_by(0));
    run_on_lanes(ExponentiateScores<Real>{scores, keys_seen_by(0), more, reciprocals_});
    return scores;
  }

  /// A hidden score is not read, so a key in the padding may hold anything.
  void add_mask(const Scores<Real>& scores) const {
    const Real* rows[kBlockQueries];
    for (index_t lane = 0; lane < count_; ++lane) rows[lane] = row_of(problem_.mask, lane);
    const bool is_shared = std::count(rows, rows + count_, rows[0]) == count_;
    const index_t step = problem_.mask.stride(3);
    for (index_t key = 0; key < scores.keys; ++key) {
      if (is_shared && rows[0][key * step] == 0) continue;
      for (index_t lane = 0; lane < count_; ++lane) {
        const Real term = rows[lane][key * step];
        Real& score = scores.row(key)[lane];
        score = is_finite(term) || term > 0 || is_nan(term) ? score + term : term;
      }
    }
  }

  const HostAttention<Real>& problem_;
  index_t batch_;
  index_t first_head_;
  index_t first_;
  index_t count_;
  index_t width_;
  Factor<Real> k_;
  Factor<Real> v_;
  Real* room_;
  Real reciprocals_[kBlockQueries] = {};
};

template <class Real>
struct AttendOnCpu {
  static constexpr const char* name = "attention";

  HostAttention<Real> problem;
  Tensor<cpu, 4, Real> y;

  static void run(const AttendOnCpu& job, index_t task, Real* room) {
    // Early and late blocks take turns, so that a causal mask leaves the threads equal shares.
    const index_t blocks = job.problem.blocks();
    const index_t turn = task % blocks;
    QueryBlock<Real>(job.problem, task / blocks, turn % 2 == 0 ? turn / 2 : blocks - 1 - turn / 2,
                     room)
        .forward(job.y);
  }
};

/// A task is one head of k and v, whose gradients it adds up in order.
template <class Real>
struct AttendBackOnCpu {
  static constexpr const char* name = "attention gradient";

  HostAttention<Real> problem;
  AttentionGradients<cpu, Real> gradients;

  static void run(const AttendBackOnCpu& job, index_t head, Real* room) {
    for (index_t block = 0; block < job.problem.blocks(); ++block) {
      QueryBlock<Real>(job.problem, head, block, room).backward(job.gradients);
    }
  }
};

template <class Real, class K, class V>
void attend(const AttentionProblem<cpu, Real, K, V>& given, const Tensor<cpu, 4, Real>& y,
            const Call& call) {
  using Workers = CpuWorkers<AttendOnCpu<Real>, Real>;
  const HostAttention<Real> problem(given);
  Workers::launch({problem, y}, problem.heads() * problem.blocks(),
                  Workers::count_for(problem.work()),
                  problem.room_elements() + problem.score_elements(), call);
}

template <class Real, class K, class V>
void attend_back(const AttentionProblem<cpu, Real, K, V>& given,
                 const AttentionGradients<cpu, Real>& gradients, const Call& call) {
  using Workers = CpuWorkers<AttendBackOnCpu<Real>, Real>;
  const HostAttention<Real> problem(given);
  Workers::launch({problem, gradients}, problem.heads(), Workers::count_for(problem.work()),
                  problem.room_elements() + 2 * problem.score_elements(), call);
}

}  // namespace gnomon::detail
