#pragma once

#include <optional>

#include <gnomon/expr/kernel_result.hpp>
#include <gnomon/layers/attention/cpu.hpp>
#include <gnomon/layers/attention/gpu.hpp>
#include <gnomon/linalg/dot/dot.hpp>

namespace gnomon {

struct AttentionOptions {
  /// Query i sees only the keys up to `offset + i`.
  bool causal = false;
  /// The position of the first query among the keys: how many a cache held before it.
  index_t offset = 0;
  /// Multiplies the scores. It is `1 / sqrt(D)` if it is left out.
  std::optional<double> scale{};
};

namespace detail {

/// With leading axes of extent 1.
template <int N, class xpu, int M, class T>
Tensor<xpu, N, T> with_rank(const Tensor<xpu, M, T>& tensor) {
  Shape<N> shape;
  Shape<N> strides;
  for (int axis = 0; axis < N; ++axis) {
    shape[axis] = axis < N - M ? 1 : tensor.shape()[axis - (N - M)];
    if (shape[axis] != 1) strides[axis] = TensorAccess::strides(tensor)[axis - (N - M)];
  }
  return {tensor.data(), shape, strides, TensorAccess::stream(tensor)};
}

/// Its inputs are q, k, v, and perhaps a mask to add.
template <class Real>
struct AttentionWork {
  static constexpr const char* name = "attention";
  static constexpr bool allocates_as_it_goes_on_gpu = true;
  template <int kInput, class E>
  using Element = std::conditional_t<kInput == 1 || kInput == 2, FactorElement<Real, E>, Real>;

  Real scale;
  index_t reach;

  template <class View>
  static bool suits(const View& view) {
    if constexpr (View::rank > 0) return view.size(-1) == 1 || view.stride(-1) == 1;
    return true;
  }

  template <class xpu, int N, class K, class V, class... Mask>
  auto problem_of(const Tensor<xpu, N, const Real>& q, const Tensor<xpu, N, const K>& k,
                  const Tensor<xpu, N, const V>& v, const Mask&... mask) const {
    AttentionProblem<xpu, Real, K, V> problem{
        with_rank<4>(q), with_rank<4>(k), with_rank<4>(v), {}, scale, reach};
    Shape<4> scores = problem.q.shape();
    scores[3] = k.size(-2);
    (problem.mask.rebind({mask.data(), scores, TensorAccess::strides(with_rank<4>(mask)),
                          TensorAccess::stream(mask)}),
     ...);
    return problem;
  }

  template <class xpu, int N>
  void operator()(const Tensor<xpu, N, Real>& y, const Call& call, const auto& q, const auto& k,
                  const auto&... rest) const {
    if (k.size() == 0) return store_zeros(y, call);
    expect_bytes(bytes_of_tensors(y, q, k, rest...));
    attend(problem_of(q, k, rest...), with_rank<4>(y), call);
  }
};

template <class Real>
struct AttentionGradientWork : AttentionWork<Real> {
  static constexpr const char* name = "attention gradient";
  /// dy comes first.
  template <int kInput, class E>
  using Element = typename AttentionWork<Real>::template Element<kInput - 1, E>;

  template <class xpu, int N, class Q, class K, class V, class... Mask>
  auto gradients(const Call& call, const Tensor<xpu, N, Real>& dy, const Q& q, const K& k,
                 const V& v, const Mask&... mask) const {
    const StreamRef stream = TensorAccess::stream(dy);
    const auto dq = scratch_tensor<xpu, Real>(q.shape(), stream, call);
    const auto dk = scratch_tensor<xpu, Real>(k.shape(), stream, call);
    const auto dv = scratch_tensor<xpu, Real>(v.shape(), stream, call);
    with_operands<xpu, AttentionGradientWork>(
        std::tuple(as_expr(dy), as_expr(q), as_expr(k), as_expr(v), as_expr(mask)...),
        Indices<4 + sizeof...(Mask)>{}, stream, call,
        [&](const auto& slopes, const auto&... views) {
          store_zeros(dk, call);
          store_zeros(dv, call);
          if (dy.size() == 0 || k.size() == 0) return store_zeros(dq, call);
          attend_back(this->problem_of(views...),
                      {with_rank<4>(slopes), with_rank<4>(dq), with_rank<4>(dk), with_rank<4>(dv)},
                      call);
        });
    return std::tuple(dq, dk, dv);
  }
};

template <int N>
void check_attention(const Shape<N>& q, const Shape<N>& k, const Shape<N>& v,
                     const AttentionOptions& options, const Call& call) {
  if (!(without_axis(k, N - 1) == without_axis(v, N - 1))) {
    call.fail("k ", k, " and v ", v, " may differ only in their last axis");
  }
  if (q[-1] != k[-1] || q[-1] == 0)
    call.fail("q ", q, " and k ", k, " must have one last axis, which is not empty");
  if (N == 4 && q[0] != k[0]) call.fail("q ", q, " and k ", k, " must have one batch");
  if (N > 2 && q[greater(N - 3, 0)] != 0 &&
      (k[greater(N - 3, 0)] == 0 || q[greater(N - 3, 0)] % k[greater(N - 3, 0)] != 0)) {
    call.fail("the heads of q ", q, " must be a multiple of those of k ", k);
  }
  if (options.offset < 0 || options.offset > k[-2]) {
    call.fail("the offset ", options.offset, " is not among the keys of k ", k);
  }
  if (options.offset != 0 && !options.causal) call.fail("an offset means nothing without causal");
  if (options.scale && !is_finite(*options.scale))
    call.fail("the scale is ", *options.scale, ", but must be finite");
}

/// What to add to the scores, without the axes along which it does not change.
template <class Real, int N, class E>
auto mask_terms(E mask, const Shape<N>& scores, const Call& call) {
  static_assert(kOneOf<ValueOf<E>, bool> || kFloating<ValueOf<E>>,
                "gnomon: a mask is bool, or floating values to add: for 0s and 1s, pass mask != 0");
  static_assert(E::rank <= N, "gnomon: wrong rank: the mask has more axes than the scores");
  if (!broadcasts_to(mask.extents, scores)) {
    call.fail("the mask ", mask.extents, " does not broadcast to the scores ", scores);
  }
  for (int axis = 0; axis < E::rank; ++axis) {
    bool changes = false;
    for (int slot = 0; slot < E::Node::slots; ++slot) changes |= mask.slots[slot].stride[axis] != 0;
    if (!changes) mask.extents[axis] = lesser<index_t>(mask.extents[axis], 1);
  }
  if constexpr (std::is_same_v<ValueOf<E>, bool>) {
    return where(mask, broadcast_to(Real{0}, Shape<0>{}), -kInfinity<Real>);
  } else {
    return mask;
  }
}

template <class Q, class K, class V, class... Mask>
auto attention_of(const AttentionOptions& options, const Call& call, const Q& q, const K& k,
                  const V& v, const Mask&... mask) {
  constexpr int N = Q::rank;
  static_assert(
      N >= 2 && N <= 4 && K::rank == N && V::rank == N,
      "gnomon: wrong rank: attention needs q, k and v of (B, H, L, D), or all without B or H");
  using T = AsFloating<ResultOf<Q, K, V>>;
  using Real = compute_t<T>;
  check_attention(q.extents, k.extents, v.extents, options, call);
  Shape<N> shape = q.extents;
  shape[-1] = v.extents[-1];
  check_extents(shape, call);
  [[maybe_unused]] Shape<N> scores = q.extents;
  scores[-1] = k.extents[-2];
  const AttentionWork<Real> work{
      static_cast<Real>(options.scale.value_or(1 / libm::sqrt(static_cast<double>(q.extents[-1])))),
      options.causal ? options.offset : k.extents[-2]};
  const auto forward = [=](const auto&... operands) {
    return kernel_result<T, Real>(shape, work, as_expr(operands)...);
  };
  if constexpr (HasVariables<Q> || HasVariables<K> || HasVariables<V>) {
    const auto backward = [=](const auto&... tensors) {
      return AttentionGradientWork<Real>{work}.gradients(call, tensors...);
    };
    return differentiable(call, forward, joint_rule<3>(backward))(
        q, k, v, mask_terms<Real>(mask, scores, call)...);
  } else {
    return forward(q, k, v, mask_terms<Real>(mask, scores, call)...);
  }
}

}  // namespace detail

/// `softmax(q kᵀ scale) v`, in memory that is linear in the lengths. q is (B, H, L, D), k is
/// (B, G, S, D) and v is (B, G, S, E), where G divides H. The result is (B, H, L, E).
template <Expression Q, Expression K, Expression V>
[[nodiscard]] auto attention(Q&& q, K&& k, V&& v, AttentionOptions options = {},
                             SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"attention", caller};
  return detail::attention_of(options, call, detail::checked_expr<true>(std::forward<Q>(q), call),
                              detail::checked_expr<true>(std::forward<K>(k), call),
                              detail::checked_expr<true>(std::forward<V>(v), call));
}

/// The mask broadcasts to (B, H, L, S). It is true where a query sees a key, or is added to the
/// scores.
template <Expression Q, Expression K, Expression V, Expression Mask>
[[nodiscard]] auto attention(Q&& q, K&& k, V&& v, Mask&& mask, AttentionOptions options = {},
                             SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"attention", caller};
  return detail::attention_of(options, call, detail::checked_expr<true>(std::forward<Q>(q), call),
                              detail::checked_expr<true>(std::forward<K>(k), call),
                              detail::checked_expr<true>(std::forward<V>(v), call),
                              detail::checked_expr(std::forward<Mask>(mask), call));
}

}  // namespace gnomon
