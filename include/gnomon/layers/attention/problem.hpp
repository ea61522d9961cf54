#pragma once

#include <gnomon/tensor/tensor.hpp>

namespace gnomon::detail {

/// Every tensor is (batch, heads, positions, features), and its last axis is dense.
template <class xpu, class Real, class K, class V>
struct AttentionProblem {
  using View = Tensor<xpu, 4, Real>;

  Tensor<xpu, 4, const Real> q;
  Tensor<xpu, 4, const K> k;
  Tensor<xpu, 4, const V> v;
  /// Is added to the scores. It has their shape, with strides of 0 where it is broadcast; or no
  /// data.
  Tensor<xpu, 4, const Real> mask;
  Real scale;
  /// Query i sees the keys up to `i + reach`.
  index_t reach;

  /// The heads of q that share one of k.
  index_t group() const { return q.size(1) / k.size(1); }
  index_t keys_seen_by(index_t query) const {
    return clamped<index_t>(query + reach + 1, 0, k.size(2));
  }
};

/// All but dy are contiguous, and the last two begin as 0s.
template <class xpu, class Real>
struct AttentionGradients {
  Tensor<xpu, 4, const Real> dy;
  Tensor<xpu, 4, Real> dq;
  Tensor<xpu, 4, Real> dk;
  Tensor<xpu, 4, Real> dv;
};

}  // namespace gnomon::detail
