#pragma once

#include <gnomon/expr/in_memory.hpp>
#include <gnomon/expr/reshape.hpp>
#include <gnomon/expr/swapped_axes.hpp>
#include <gnomon/expr/views.hpp>
#include <gnomon/linalg/dot/batch_axes.hpp>
#include <gnomon/linalg/dot/cpu.hpp>
#include <gnomon/linalg/dot/gpu.hpp>

namespace gnomon {

struct DotOptions {
  /// Lets the GPU round `float` operands to 10 bits of fraction, which is faster on tensor cores.
  bool tf32 = false;
};

namespace detail {

/// The type in which a product of T reads an operand: narrow weights stay as they are.
template <class T, class E>
using FactorElement =
    std::conditional_t<std::is_same_v<NodeOf<E>, Leaf<ValueOf<E>>> &&
                           kOneOf<ValueOf<E>, float16, bfloat16, std::int8_t, std::uint8_t> &&
                           sizeof(ValueOf<E>) < sizeof(T) && sizeof(T) <= 4,
                       ValueOf<E>, T>;

/// A and B have rank 2 or more. A vector operand has been given an axis of extent 1, which the
/// result, of rank N, lacks.
template <class xpu, int N, class T, class A, class B, bool kHasRows, bool kHasColumns>
class Product : public TensorProducer<xpu, N, T> {
  static constexpr int kBatchRank = greater(A::rank, B::rank) - 2;

 public:
  Product(const Shape<N>& result, A a, B b, bool tf32)
      : Product::TensorProducer(result), a_(std::move(a)), b_(std::move(b)), tf32_(tf32) {}

  bool accepts(const Producer::Target& target) const override {
    return result_layout(target).suits_blas() && !this->overwrites(target, a_, b_) &&
           (!wants_even_rows() || this->view_of(target).is_contiguous());
  }

  void produce(const Producer::Target& target, const Call& call) const override {
    if (this->shape.size() == 0) return;
    if (a_.extents[-1] == 0) {
      if (!target.accumulate) store_zeros(this->view_of(target), call);
      return;
    }
    const auto usable = [](const auto& view) { return matrix_layout(view).suits_blas(); };
    const InMemory<xpu, A::rank, FactorElement<T, A>> a(
        a_, target.stream, call, [&](const auto& view) {
          return usable(view) && (!wants_even_rows() || view.is_contiguous());
        });
    const InMemory<xpu, B::rank, FactorElement<T, B>> b(b_, target.stream, call, usable);
    StreamRef streams[] = {a.stream(), b.stream()};
    ordered_with<xpu>({streams, 2}, target.stream, call,
                      [&] { multiply(a.view(), b.view(), target, call); });
  }

 private:
  /// Where a batch of short matrices shares a large b, copying them costs less than reading b again
  /// for each.
  bool wants_even_rows() const {
    constexpr index_t kShort = 64;
    const index_t rows = a_.extents[-2];
    const index_t of_b = b_.extents[-2] * b_.extents[-1];
    return b_.extents.size() == of_b && a_.extents.size() > rows * a_.extents[-1] &&
           rows <= kShort && lesser(b_.extents[-2], b_.extents[-1]) >= kShort;
  }

  MatrixLayout result_layout(const Producer::Target& target) const {
    return {a_.extents[-2], b_.extents[-1], kHasRows ? target.strides[kBatchRank] : 0,
            kHasColumns ? target.strides[greater(N - 1, 0)] : 0};
  }

  template <class View>
  static Extents batch_strides(const View& view) {
    Extents strides{};
    for (int axis = 0; axis < View::rank - 2; ++axis) {
      strides[axis + kBatchRank - (View::rank - 2)] = view.size(axis) == 1 ? 0 : view.stride(axis);
    }
    return strides;
  }

  template <class ViewA, class ViewB>
  void multiply(const ViewA& a, const ViewB& b, const Producer::Target& target,
                const Call& call) const {
    Gemm<T, typename ViewA::value_type, typename ViewB::value_type> whole{
        {a.data(), matrix_layout(a), 0},
        {b.data(), matrix_layout(b), 0},
        {static_cast<T*>(target.data), result_layout(target), 0},
        1,
        target.scale,
        target.accumulate,
        tf32_};
    BatchAxes batch(kBatchRank, this->extents, target.strides, batch_strides(a), batch_strides(b));
    batch.join_shared(whole);
    batch.for_each_call(whole,
                        [&](const auto& gemm) { run_gemm(xpu{}, gemm, target.stream, call); });
  }

  A a_;
  B b_;
  bool tf32_;
};

template <class E>
auto as_matrices(E expr, [[maybe_unused]] int new_axis) {
  if constexpr (E::rank == 1) {
    return expand_dims(std::move(expr), new_axis);
  } else {
    return expr;
  }
}

}  // namespace detail

/// The matrix product, as NumPy's `matmul`: leading axes are a broadcast batch. A scale and `+=` or
/// `-=` around it go into its kernel.
template <Expression A, Expression B>
[[nodiscard]] auto dot(A&& left, B&& right, DotOptions options = {},
                       SourceLocation caller = SourceLocation::current()) {
  using T = detail::ResultOf<A, B>;
  static_assert(detail::kRankOf<A> > 0 && detail::kRankOf<B> > 0,
                "gnomon: wrong rank: dot needs operands with an axis");
  static_assert(detail::kFloating<T>, "gnomon: dot needs a floating operand; use cast<T>");
  const detail::Call call{"dot", caller};
  auto first = detail::checked_expr(std::forward<A>(left), call);
  auto second = detail::checked_expr(std::forward<B>(right), call);
  const auto refuse = [&call, shape_a = first.extents, shape_b = second.extents](const char* rule) {
    call.fail("shapes ", shape_a, " and ", shape_b, rule);
  };
  auto a = detail::as_matrices(std::move(first), 0);
  auto b = detail::as_matrices(std::move(second), 1);
  if (a.extents[-1] != b.extents[-2]) refuse(" must agree on the axis that is summed");
  if (detail::greater(detail::greater(a.extents[-2], a.extents[-1]), b.extents[-1]) >
      detail::MatrixLayout::kLargest) {
    refuse(" have a side of 2^31 or more, which BLAS cannot count");
  }

  constexpr int kBatchRank = detail::greater(decltype(a)::rank, decltype(b)::rank) - 2;
  constexpr bool kHasRows = detail::kRankOf<A> > 1;
  constexpr bool kHasColumns = detail::kRankOf<B> > 1;
  constexpr int kRank = kBatchRank + (kHasRows ? 1 : 0) + (kHasColumns ? 1 : 0);
  Shape<kBatchRank> batch;
  for (int axis = 0; axis < kBatchRank; ++axis) batch[axis] = 1;
  const auto batch_of = [](const auto& shape) {
    constexpr int kMatrixAxis = std::remove_cvref_t<decltype(shape)>::rank - 2;
    return detail::without_axis(detail::without_axis(shape, kMatrixAxis), kMatrixAxis);
  };
  if (!detail::broadcast_into(batch, batch_of(a.extents)) ||
      !detail::broadcast_into(batch, batch_of(b.extents))) {
    refuse(" have batch axes that do not broadcast");
  }
  Shape<kRank> shape;
  for (int axis = 0; axis < kBatchRank; ++axis) shape[axis] = batch[axis];
  if constexpr (kHasRows) shape[kBatchRank] = a.extents[-2];
  if constexpr (kHasColumns) shape[-1] = b.extents[-1];
  detail::check_extents(shape, call);

  // The CPU has no 16-bit arithmetic.
  using Device = detail::CommonDevice<A, B>;
  using xpu = detail::DeviceOrCpu<Device>;
  using Stored = std::conditional_t<std::is_same_v<xpu, gpu>, T, compute_t<T>>;
  using Product =
      detail::Product<xpu, kRank, Stored, decltype(a), decltype(b), kHasRows, kHasColumns>;
  const auto stream = detail::stream_of_first<xpu>(a, b);
  return detail::produced<Device, T>(
      std::make_shared<Product>(shape, std::move(a), std::move(b), options.tf32), stream);
}

namespace detail {

/// The gradient of `dot(a, b)` with the axes that a vector operand took out of the result.
template <bool kHasRows, bool kHasColumns, class Dy>
auto with_matrix_axes(const Dy& dy) {
  if constexpr (!kHasColumns) {
    return with_matrix_axes<kHasRows, true>(expand_dims(dy, -1));
  } else if constexpr (!kHasRows) {
    return expand_dims(dy, -2);
  } else {
    return as_expr(dy);
  }
}

template <int kRankOfA, class Dy, class B>
auto left_gradient(const Dy& dy, const B& b, DotOptions options, SourceLocation caller) {
  const auto turned = with_matrices_transposed(as_matrices(as_expr(b), 1), true);
  return dot(with_matrix_axes<(kRankOfA > 1), (B::rank > 1)>(dy), turned, options, caller);
}

template <int kRankOfB, class Dy, class A>
auto right_gradient(const Dy& dy, const A& a, DotOptions options, SourceLocation caller) {
  const auto slopes = with_matrix_axes<(A::rank > 1), (kRankOfB > 1)>(dy);
  const auto matrices = as_matrices(as_expr(a), 0);
  if constexpr (kRankOfB == 1) {
    return dot(with_matrices_transposed(slopes, true), matrices, options, caller);
  } else if constexpr (kRankOfB == 2 && A::rank > 2) {
    // One product sums over the whole batch.
    const index_t rows = without_axis(a.shape(), A::rank - 1).size();
    return dot(transpose(reshape(a, Shape{rows, a.size(-1)})), dy.reshape(Shape{rows, dy.size(-1)}),
               options, caller);
  } else {
    return dot(with_matrices_transposed(matrices, true), slopes, options, caller);
  }
}

}  // namespace detail

template <Expression A, Expression B>
  requires(detail::HasVariables<A> || detail::HasVariables<B>)
[[nodiscard]] auto dot(A&& left, B&& right, DotOptions options = {},
                       SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"dot", caller}, [=](const auto& a, const auto& b) { return dot(a, b, options, caller); },
      [=](const auto& dy, auto /*y*/, auto /*a*/, const Expression auto& b) {
        return detail::left_gradient<detail::kRankOf<A>>(dy, b, options, caller);
      },
      [=](const auto& dy, auto /*y*/, const Expression auto& a, auto /*b*/) {
        return detail::right_gradient<detail::kRankOf<B>>(dy, a, options, caller);
      })(std::forward<A>(left), std::forward<B>(right));
}

}  // namespace gnomon
