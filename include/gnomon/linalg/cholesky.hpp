#pragma once

#include <gnomon/expr/swapped_axes.hpp>
#include <gnomon/linalg/device_cholesky.hpp>
#include <gnomon/linalg/host_solvers.hpp>
#include <gnomon/linalg/pivot_check.hpp>
#include <gnomon/linalg/trsm.hpp>

namespace gnomon {

struct CholeskyOptions {
  /// Whether the factor is L, with `a = L Lᵀ`, or U, with `a = Uᵀ U`. Only that triangle is read.
  bool lower = true;
};

namespace detail {

enum class SquareFill { zeros_above, mirror_above, identity };

/// Takes a column at a time on the CPU, and an element on the GPU.
template <class xpu>
struct FillSquares {
  static constexpr const char* name = "fill_triangle";
  static constexpr bool kByColumns = std::is_same_v<xpu, cpu>;

  template <class T>
  GNOMON_DETAIL_INLINE static void Map(index_t i, const Squares<T>& a, SquareFill fill) {
    const index_t order = a.order;
    const index_t columns_before = kByColumns ? i : i / order;
    const index_t column = columns_before % order;
    const index_t begin = kByColumns ? 0 : i - columns_before * order;
    const index_t end = kByColumns ? order : begin + 1;
    T* const own = a.data + columns_before * order;
    if (fill == SquareFill::identity) {
      for (index_t row = begin; row < end; ++row) own[row] = row == column ? 1 : 0;
    } else if (fill == SquareFill::zeros_above) {
      for (index_t row = begin; row < lesser(end, column); ++row) own[row] = 0;
    } else {
      for (index_t row = begin; row < lesser(end, column); ++row) {
        own[row] = own[(row - column) * order + column];
      }
    }
  }

  template <class T>
  static void launch(const Squares<T>& a, SquareFill fill, StreamRef stream, const Call& call) {
    Kernel<FillSquares, xpu>::Launch({stream, call.caller},
                                     a.batch * a.order * (kByColumns ? 1 : a.order), a, fill);
  }
};

/// Reads the upper triangles of an expression, which once packed are the lower ones of `Squares`.
/// The result is always made in scratch memory, so an error leaves the destination alone.
template <class E>
class FromUpperTriangles : public TensorProducer<HomeOf<E>, E::rank, ValueOf<E>> {
 public:
  using T = ValueOf<E>;

  FromUpperTriangles(E given, const Call& named)
      : FromUpperTriangles::TensorProducer(given.extents), upper(std::move(given)), call(named) {}

  Squares<T> squares_of(const Producer::Target& target) const {
    const index_t order = this->shape[-1];
    return {static_cast<T*>(target.data), this->shape.size() / order / order, order};
  }

  const E upper;
  const Call call;
};

template <class E>
class CholeskyFactor : public FromUpperTriangles<E> {
 public:
  using FromUpperTriangles<E>::FromUpperTriangles;

  void produce(const Producer::Target& target, const Call& /*assignment*/) const override {
    using xpu = HomeOf<E>;
    if (this->shape.size() == 0) return;
    const auto a = this->squares_of(target);
    const Memory memory = Runtime<xpu>::scratch(a.batch * kSizeOf<int>, target.stream, this->call);
    int* const infos = static_cast<int*>(memory.get());
    Evaluator<xpu>::store(this->view_of(target), this->upper, this->call);
    run_potrf(xpu{}, a, infos, target.stream, this->call);
    const PivotCheck<xpu> check(a.triangles(), infos, target.stream, this->call);
    FillSquares<xpu>::launch(a, SquareFill::zeros_above, target.stream, this->call);
    check.report(a.data, this->shape.size());
  }
};

template <class E>
class CholeskyInverse : public FromUpperTriangles<E> {
  using xpu = HomeOf<E>;
  using T = ValueOf<E>;

 public:
  using FromUpperTriangles<E>::FromUpperTriangles;

  void produce(const Producer::Target& target, const Call& /*assignment*/) const override {
    if (this->shape.size() == 0) return;
    const Squares<T> inverse = this->squares_of(target);
    const StreamRef stream = target.stream;
    if (suits_potri(xpu{}, inverse)) {
      Evaluator<xpu>::store(this->view_of(target), this->upper, this->call);
      const PivotCheck<xpu> check(inverse.triangles(), nullptr, stream, this->call);
      run_potri(xpu{}, inverse, stream, this->call);
      return finish(inverse, check, stream);
    }
    const TrianglesInMemory<xpu, E::rank, T> factors(this->upper, false, stream, this->call);
    factors.read(stream, this->call, [&](const Triangles<T>& factor) {
      const PivotCheck<xpu> check(factor, nullptr, stream, this->call);
      FillSquares<xpu>::launch(inverse, SquareFill::identity, stream, this->call);
      for (const Triangles<T>& a : {factor.transposed(), factor}) {
        run_trsm(xpu{}, TriangularSystem<T>{a, inverse.data, inverse.order}, stream, this->call);
      }
      finish(inverse, check, stream);
    });
  }

 private:
  /// Two solves need the mirror too, to be exactly symmetric.
  void finish(const Squares<T>& inverse, const PivotCheck<xpu>& check, StreamRef stream) const {
    FillSquares<xpu>::launch(inverse, SquareFill::mirror_above, stream, this->call);
    check.report(inverse.data, this->shape.size());
  }
};

template <template <class> class Maker, Expression E>
auto from_triangles(E&& source, bool lower, const Call& call) {
  static_assert(kOneOf<ValueOf<E>, float, double>,
                "gnomon: potrf and potri need float or double; use cast<T>");
  const auto given = checked_expr(std::forward<E>(source), call);
  check_square(given.extents, call);
#if defined(__CUDACC__) && __has_include(<cusolverDn.h>)
  if constexpr (std::is_same_v<HomeOf<E>, gpu>) {
    if (given.extents.size() > 0) check_side_for_cusolver(given.extents[-1], call);
  }
#endif
  auto upper = with_matrices_transposed(given, lower);
  return produced<DeviceOf<E>, ValueOf<E>>(
      std::make_shared<Maker<decltype(upper)>>(std::move(upper), call),
      given.template first_stream<HomeOf<E>>());
}

}  // namespace detail

/// The Cholesky factor of each matrix of `a` (..., n, n), with 0s in its other triangle. A matrix
/// that is not positive definite throws LinalgError once evaluated.
template <Expression E>
[[nodiscard]] auto potrf(E&& a, CholeskyOptions options = {},
                         SourceLocation caller = SourceLocation::current()) {
  return detail::with_matrices_transposed(detail::from_triangles<detail::CholeskyFactor>(
                                              std::forward<E>(a), options.lower, {"potrf", caller}),
                                          options.lower);
}

/// From the Cholesky factor of each matrix, the inverse of that matrix. A 0 on the diagonal throws
/// LinalgError once evaluated.
template <Expression E>
[[nodiscard]] auto potri(E&& factor, CholeskyOptions options = {},
                         SourceLocation caller = SourceLocation::current()) {
  return detail::from_triangles<detail::CholeskyInverse>(std::forward<E>(factor), options.lower,
                                                         {"potri", caller});
}

namespace detail {

/// With P the lower triangle of `Lᵀ dL`, halved on its diagonal, it is that of `L⁻ᵀ (P + Pᵀ) L⁻¹`,
/// halved likewise (Murray, 2016). Like `potrf` it leaves the other triangle out.
template <class Dy, class Y>
auto potrf_gradient(const Dy& dy, const Y& y, bool lower, SourceLocation caller) {
  const auto factor = with_matrices_transposed(+y, !lower);
  const auto p = triangle_of(
      dot(with_matrices_transposed(+y, lower), with_matrices_transposed(+dy, !lower), {}, caller),
      true, 0.5);
  const auto half =
      trsm(factor, p + with_matrices_transposed(p, true), {.transpose = true}, caller);
  return triangle_of(trsm(factor, half, {.right = true}, caller), lower, 0.5);
}

/// For `Y = (L Lᵀ)⁻¹` it is the lower triangle of `-Y (dY + dYᵀ) L⁻ᵀ`.
template <class Dy, class Y, class Factor>
auto potri_gradient(const Dy& dy, const Y& y, const Factor& factor, bool lower,
                    SourceLocation caller) {
  const auto product = dot(y, dy + with_matrices_transposed(+dy, true), {}, caller);
  const auto solved = trsm(factor, product, {lower, lower, true, -1}, caller);
  return triangle_of(with_matrices_transposed(solved, !lower), lower);
}

}  // namespace detail

template <Expression E>
  requires detail::HasVariables<E>
[[nodiscard]] auto potrf(E&& a, CholeskyOptions options = {},
                         SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"potrf", caller}, [=](const auto& input) { return potrf(input, options, caller); },
      [=](const auto& dy, const Expression auto& y, auto /*a*/) {
        return detail::potrf_gradient(dy, y, options.lower, caller);
      })(std::forward<E>(a));
}

template <Expression E>
  requires detail::HasVariables<E>
[[nodiscard]] auto potri(E&& factor, CholeskyOptions options = {},
                         SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"potri", caller}, [=](const auto& input) { return potri(input, options, caller); },
      [=](const auto& dy, const Expression auto& y, const Expression auto& input) {
        return detail::potri_gradient(dy, y, input, options.lower, caller);
      })(std::forward<E>(factor));
}

}  // namespace gnomon
