#pragma once

#include <gnomon/expr/arange.hpp>
#include <gnomon/expr/functions.hpp>
#include <gnomon/expr/kernel_result.hpp>
#include <gnomon/expr/reshape.hpp>
#include <gnomon/expr/views.hpp>

namespace gnomon {

struct RopeOptions {
  /// The position of the first row.
  index_t offset = 0;
  double base = 10000;
  /// Pairs element 2i with 2i + 1, and not element i with i + D / 2.
  bool interleaved = false;
};

namespace detail {

/// For each position and element, (2, L, D): the cosine, and then the sine with its sign.
struct RotationTable {
  static constexpr const char* name = "rope";

  static constexpr index_t parallel_from = 512;
  /// One index takes so many positions of a pair, each by a turn from the one before.
  static constexpr index_t kRun = 16;

  template <class Real>
  GNOMON_DETAIL_INLINE static void Map(index_t index, Real* cosines, index_t length, index_t pairs,
                                       const RopeOptions& options) {
    const index_t run = quick_quotient(index, pairs);
    const index_t pair = index - run * pairs;
    // In `float`, the angle at position 100,000 would be wrong in its second decimal.
    const double step =
        libm::pow(options.base, -static_cast<double>(pair) / static_cast<double>(pairs));
    const double angle = static_cast<double>(options.offset + run * kRun) * step;
    const double turn[] = {libm::cos(step), libm::sin(step)};
    double cosine = libm::cos(angle);
    double sine = libm::sin(angle);
    Real* const sines = cosines + 2 * length * pairs;
    for (index_t row = run * kRun; row < lesser(run * kRun + kRun, length); ++row) {
      const index_t first = 2 * row * pairs + (options.interleaved ? 2 * pair : pair);
      const index_t second = first + (options.interleaved ? 1 : pairs);
      cosines[first] = cosines[second] = static_cast<Real>(cosine);
      sines[first] = static_cast<Real>(-sine);
      sines[second] = static_cast<Real>(sine);
      const double next = cosine * turn[0] - sine * turn[1];
      sine = sine * turn[0] + cosine * turn[1];
      cosine = next;
    }
  }
};

}  // namespace detail

/// Rotary position embedding of x, which is (..., L, D): at position p, pair i of elements turns by
/// the angle `p * base^(-2i / D)`.
template <Expression E>
[[nodiscard]] auto rope(E&& x, RopeOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  constexpr int N = detail::kRankOf<E>;
  static_assert(N >= 2 && N < detail::kMaxRank, "gnomon: wrong rank: rope needs x of (..., L, D)");
  using xpu = detail::HomeOf<E>;
  using T = detail::AsFloating<detail::ValueOf<E>>;
  using Real = compute_t<T>;
  const detail::Call call{"rope", caller};
  const auto input = detail::checked_expr<true>(std::forward<E>(x), call);
  const Shape<N> shape = input.extents;
  if (shape[-1] % 2 != 0) call.fail("the last axis of x ", shape, " must be even");
  if (!detail::is_finite(options.base) || options.base <= 0) {
    call.fail("the base is ", options.base, ", but must be finite and above 0");
  }
  if (options.offset < -detail::kMaxElements || options.offset > detail::kMaxElements) {
    call.fail("the offset ", options.offset, " is no position");
  }
  const auto table = detail::materialised<detail::DeviceOf<E>, Real, Real>(
      detail::detached(input), Shape{2, shape[-2], shape[-1]}, detail::Writes::contiguous,
      [options](const auto& /*input*/, const Tensor<xpu, 3, Real>& result,
                const detail::Call& now) {
        const index_t pairs = result.size(2) / 2;
        Kernel<detail::RotationTable, xpu>::Launch(
            {detail::TensorAccess::stream(result), now.caller},
            detail::divide_up(result.size(1), detail::RotationTable::kRun) * pairs, result.data(),
            result.size(1), pairs, options);
      });
  const int within_pair = options.interleaved ? N : N - 1;
  Shape<N + 1> pairs = detail::with_axis(shape, within_pair, 2);
  pairs[options.interleaved ? N - 1 : N] = shape[-1] / 2;
  const auto partners = reshape(flip(reshape(input, pairs, caller), within_pair), shape, caller);
  return cast<T>(input * squeeze(slice(table, 0, 0, 1), 0) +
                 partners * squeeze(slice(table, 0, 1, 2), 0));
}

}  // namespace gnomon
