#pragma once

#include <gnomon/expr/arange.hpp>
#include <gnomon/expr/kernel_result.hpp>
#include <gnomon/layers/attention/problem.hpp>
#include <gnomon/linalg/dot/dot.hpp>
#include <gnomon/nn/softmax.hpp>

// cuBLAS and a fused softmax take a section of the queries at a time, with the keys that those see.
#if defined(__CUDACC__)
namespace gnomon::detail {

template <class Real, class K, class V>
class QuerySection {
  using Problem = AttentionProblem<gpu, Real, K, V>;
  /// (batch, heads of k, queries of all their heads, features or keys)
  using Matrices = OwningView<gpu, 4, Real>;

 public:
  /// As many as fit in a section's scratch memory, but enough to be worth a launch.
  static index_t queries_in_one(const Problem& problem) {
    const index_t of_query =
        problem.q.size(0) * problem.q.size(1) * problem.k.size(2) * kSizeOf<Real>;
    return greater<index_t>(thresholds.section_bytes / of_query, 32);
  }

  QuerySection(const Problem& problem, index_t first, StreamRef stream, const Call& call)
      : problem_(problem),
        first_(first),
        count_(lesser(queries_in_one(problem), problem.q.size(2) - first)),
        keys_(problem.keys_seen_by(first + count_ - 1)),
        stream_(stream),
        call_(call) {}

  void forward(const Tensor<gpu, 4, Real>& y) const {
    scatter(product(probabilities(gather(problem_.q)), seen(problem_.v)), y);
  }

  void backward(const AttentionGradients<gpu, Real>& gradients) const {
    const Matrices q = gather(problem_.q);
    const Matrices dy = gather(gradients.dy);
    const Matrices p = probabilities(q);
    const Matrices slopes = product(dy, transposed(seen(problem_.v)));
    Evaluator<gpu>::store(slopes, softmax_grad(p, slopes) * problem_.scale, call_);
    Evaluator<gpu>::store<true>(seen(gradients.dv), dot(transposed(p), dy, {}, call_.caller),
                                call_);
    Evaluator<gpu>::store<true>(seen(gradients.dk), dot(transposed(slopes), q, {}, call_.caller),
                                call_);
    scatter(product(slopes, seen(problem_.k)), gradients.dq);
  }

 private:
  template <class T>
  Tensor<gpu, 4, T> seen(const Tensor<gpu, 4, T>& keys) const {
    return keys.slice(2, 0, keys_);
  }
  template <class T>
  Tensor<gpu, 4, T> own(const Tensor<gpu, 4, T>& queries) const {
    return queries.slice(2, first_, first_ + count_);
  }
  template <class T>
  static Tensor<gpu, 4, T> transposed(const Tensor<gpu, 4, T>& matrices) {
    return matrices.transpose({0, 1, 3, 2});
  }

  Matrices room_for(index_t columns) const {
    return scratch_tensor<gpu, Real>(
        Shape{problem_.k.size(0), problem_.k.size(1), problem_.group() * count_, columns}, stream_,
        call_);
  }

  Tensor<gpu, 4, Real> by_head(const Matrices& matrices) const {
    return matrices.reshape(
        Shape{problem_.q.size(0), problem_.q.size(1), count_, matrices.size(3)});
  }

  Matrices gather(const Tensor<gpu, 4, const Real>& queries) const {
    const Matrices rows = room_for(queries.size(3));
    Evaluator<gpu>::store(by_head(rows), as_expr(own(queries)), call_);
    return rows;
  }

  void scatter(const Matrices& rows, const Tensor<gpu, 4, Real>& queries) const {
    Evaluator<gpu>::store(own(queries), as_expr(by_head(rows)), call_);
  }

  template <class T>
  Matrices product(const Matrices& a, const Tensor<gpu, 4, const T>& b) const {
    const Matrices result = room_for(b.size(3));
    Evaluator<gpu>::store(result, dot(a, b, {}, call_.caller), call_);
    return result;
  }

  Matrices probabilities(const Matrices& q) const {
    const Matrices p = product(q, transposed(seen(problem_.k)));
    const Tensor<gpu, 4, Real> scores = by_head(p);
    constexpr Real kHidden = -kInfinity<Real>;
    if (problem_.mask.data() != nullptr) {
      const auto mask = own(problem_.mask).slice(3, 0, keys_);
      Evaluator<gpu>::store(scores, where(mask == kHidden, kHidden, scores * problem_.scale + mask),
                            call_);
    }
    const Real scale = problem_.mask.data() != nullptr ? 1 : problem_.scale;
    const auto sees = arange(keys_) <= expand_dims(arange(count_), 1) + (first_ + problem_.reach);
    Evaluator<gpu>::store(scores, softmax(where(sees, scores * scale, kHidden)), call_);
    return p;
  }

  const Problem& problem_;
  index_t first_;
  index_t count_;
  index_t keys_;
  StreamRef stream_;
  Call call_;
};

template <class Real, class K, class V>
void attend(const AttentionProblem<gpu, Real, K, V>& problem, const Tensor<gpu, 4, Real>& y,
            const Call& call) {
  using Queries = QuerySection<Real, K, V>;
  for (index_t first = 0; first < y.size(2); first += Queries::queries_in_one(problem)) {
    Queries(problem, first, TensorAccess::stream(y), call).forward(y);
  }
}

template <class Real, class K, class V>
void attend_back(const AttentionProblem<gpu, Real, K, V>& problem,
                 const AttentionGradients<gpu, Real>& gradients, const Call& call) {
  using Queries = QuerySection<Real, K, V>;
  for (index_t first = 0; first < problem.q.size(2); first += Queries::queries_in_one(problem)) {
    Queries(problem, first, TensorAccess::stream(gradients.dq), call).backward(gradients);
  }
}

}  // namespace gnomon::detail
#endif
