#pragma once

#include <gnomon/expr/swapped_axes.hpp>
#include <gnomon/linalg/device_trsm.hpp>
#include <gnomon/linalg/dot/dot.hpp>
#include <gnomon/linalg/host_solvers.hpp>
#include <gnomon/linalg/pivot_check.hpp>

namespace gnomon {

struct TrsmOptions {
  /// The triangle of `a` that is read, before any transposition.
  bool lower = true;
  bool transpose = false;
  /// Solves `y a = alpha b`, and not `a y = alpha b`.
  bool right = false;
  double alpha = 1;
};

namespace detail {

/// y with `a y = b`. It is always made in scratch memory, so an error leaves the destination alone.
template <class xpu, class T, class A, class B>
class TriangularSolution : public TensorProducer<xpu, B::rank, T> {
 public:
  TriangularSolution(A a, bool lower, B b, const Call& call)
      : TriangularSolution::TensorProducer(b.extents),
        a_(std::move(a)),
        b_(std::move(b)),
        lower_(lower),
        call_(call) {}

  void produce(const Producer::Target& target, const Call& /*assignment*/) const override {
    if (this->shape.size() == 0) return;
    const TrianglesInMemory<xpu, A::rank, T> a(a_, lower_, target.stream, call_);
    Evaluator<xpu>::store(this->view_of(target), b_, call_);
    T* const y = static_cast<T*>(target.data);
    a.read(target.stream, call_, [&](const Triangles<T>& triangles) {
      const PivotCheck<xpu> check(triangles, nullptr, target.stream, call_);
      run_trsm(xpu{}, TriangularSystem<T>{triangles, y, this->shape[-1]}, target.stream, call_);
      check.report(y, this->shape.size());
    });
  }

 private:
  A a_;
  B b_;
  bool lower_;
  Call call_;
};

}  // namespace detail

/// Solves `a y = alpha b` for triangular `a` (..., n, n), and `b` with the same leading axes.
/// A 0 on the diagonal throws LinalgError once evaluated.
template <Expression A, Expression B>
[[nodiscard]] auto trsm(A&& triangular, B&& sides, TrsmOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  using T = detail::ResultOf<A, B>;
  static_assert(detail::kOneOf<T, float, double>,
                "gnomon: trsm needs float or double; use cast<T>");
  static_assert(detail::kRankOf<A> == detail::kRankOf<B>,
                "gnomon: wrong rank: the operands of trsm must have the same batch axes");
  const detail::Call call{"trsm", caller};
  const auto given_a = detail::checked_expr(std::forward<A>(triangular), call);
  const auto given_b = detail::checked_expr(std::forward<B>(sides), call);
  detail::check_square(given_a.extents, call);

  // `y a = b` is `aᵀ yᵀ = bᵀ`. A factor in the BLAS call would, if 0, hide NaNs.
  const bool transposes_a = options.transpose != options.right;
  auto a = detail::with_matrices_transposed(given_a, transposes_a);
  auto b = detail::with_matrices_transposed(
      detail::in_lanes<T>(given_b) * static_cast<T>(options.alpha), options.right);
  constexpr int kLast = detail::kRankOf<B> - 1;
  if (!(detail::without_axis(a.extents, kLast) == detail::without_axis(b.extents, kLast))) {
    call.fail("shapes ", given_a.extents, " and ", given_b.extents,
              " must agree on the batch and on the ", options.right ? "columns" : "rows");
  }
  if (b.extents[-1] > detail::MatrixLayout::kLargest) {
    call.fail("shape ", given_b.extents, " has a side of 2^31 or more, which BLAS cannot count");
  }

  using Device = detail::CommonDevice<A, B>;
  using xpu = detail::DeviceOrCpu<Device>;
  using Solution = detail::TriangularSolution<xpu, T, decltype(a), decltype(b)>;
  const auto stream = std::is_same_v<detail::DeviceOf<A>, xpu> ? a.template first_stream<xpu>()
                                                               : b.template first_stream<xpu>();
  auto solution =
      std::make_shared<Solution>(std::move(a), options.lower != transposes_a, std::move(b), call);
  return detail::with_matrices_transposed(detail::produced<Device, T>(std::move(solution), stream),
                                          options.right);
}

template <Expression A, Expression B>
  requires(detail::HasVariables<A> || detail::HasVariables<B>)
[[nodiscard]] auto trsm(A&& triangular, B&& sides, TrsmOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  const auto solved_back = [=](const auto& dy, const auto& a) {
    return trsm(a, dy, {options.lower, !options.transpose, options.right}, caller);
  };
  return detail::differentiable(
      {"trsm", caller}, [=](const auto& a, const auto& b) { return trsm(a, b, options, caller); },
      [=](const auto& dy, const Expression auto& y, const Expression auto& a, auto /*b*/) {
        // On the right, all is as on the left with every matrix transposed.
        const auto z = detail::with_matrices_transposed(solved_back(dy, a), options.right);
        const auto product =
            dot(z, detail::with_matrices_transposed(+y, !options.right), {}, caller);
        return detail::triangle_of(
            -detail::with_matrices_transposed(product, options.transpose != options.right),
            options.lower);
      },
      [=](const auto& dy, auto /*y*/, const Expression auto& a, auto /*b*/) {
        return solved_back(dy, a) * options.alpha;
      })(std::forward<A>(triangular), std::forward<B>(sides));
}

}  // namespace gnomon
