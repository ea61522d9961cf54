#pragma once

#include <algorithm>

#include <gnomon/expr/kernel_result.hpp>
#include <gnomon/indexing/sort/sort.hpp>

namespace gnomon {

struct TopkOptions {
  int axis = -1;
  bool largest = true;
};

namespace detail {

/// For a few of many: a heap holds the best so far, and most elements only lose against its worst.
struct SelectBest : LimitsItsThreads {
  static constexpr const char* name = "topk";
  static constexpr index_t parallel_from = 2;

  template <class T>
  static int most_threads(const SortRows<T>& job, index_t /*count*/) {
    return static_cast<int>(
        clamped<index_t>(4 * job.rows * job.length / thresholds.parallel_work, 1, cpu_threads()));
  }

  template <class T>
  static void Map(index_t row, const SortRows<T>& job, index_t count) {
    const index_t first = row * job.length;
    const auto is_before = [&](index_t a, index_t b) {
      return std::pair(job.key_at(first + a), a) < std::pair(job.key_at(first + b), b);
    };
    index_t* const best = job.positions + row * count;
    for (index_t position = 0; position < count; ++position) best[position] = position;
    std::make_heap(best, best + count, is_before);
    auto worst = job.key_at(first + best[0]);
    for (index_t position = count; position < job.length; ++position) {
      if (job.key_at(first + position) >= worst) continue;
      std::pop_heap(best, best + count, is_before);
      best[count - 1] = position;
      std::push_heap(best, best + count, is_before);
      worst = job.key_at(first + best[0]);
    }
    std::sort_heap(best, best + count, is_before);
  }
};

/// Writes the positions and then the values into one piece of memory, so that both are of one pass.
template <class xpu, int N, class Stored>
struct BestOfRows {
  static constexpr const char* name = "topk";
  template <int, class>
  using Element = Stored;

  Shape<N> shape;
  bool largest;

  static bool suits(const auto& view) { return view.is_contiguous(); }

  void operator()(const Tensor<xpu, 1, index_t>& both, const Call& call,
                  const Tensor<xpu, N, const Stored>& rows) const {
    const StreamRef stream = TensorAccess::stream(both);
    const Tensor<xpu, N, index_t> positions(both.data(), shape, stream);
    const Tensor<xpu, N, Stored> values(reinterpret_cast<Stored*>(both.data() + shape.size()),
                                        shape, stream);
    const index_t count = shape[-1];
    const index_t length = rows.size(-1);
    if (std::is_same_v<xpu, cpu> && count * 32 <= length) {
      const SortRows<Stored> job{rows.data(),          nullptr, positions.data(),
                                 rows.size() / length, length,  largest};
      Kernel<SelectBest, cpu>::Launch({StreamRef{}, call.caller}, job.rows, job, count);
    } else {
      Evaluator<xpu>::store(positions, slice(argsort(rows, {.descending = largest}), -1, 0, count),
                            call);
    }
    Evaluator<xpu>::store(values, take_along(rows, positions, {.axis = -1}, call.caller), call);
  }
};

}  // namespace detail

/// The `count` largest elements along an axis, in order, and their positions: a `std::tuple` of two
/// formulas, which `tie` computes together. Ties and NaN are as in `sort`.
template <Expression E>
[[nodiscard]] auto topk(E&& x, index_t count, TopkOptions options = {},
                        SourceLocation caller = SourceLocation::current()) {
  constexpr int N = detail::kRankOf<E>;
  static_assert(N > 0, "gnomon: wrong rank: topk needs an axis");
  const detail::Call call{"topk", caller};
  const auto input = detail::checked_expr<true>(std::forward<E>(x), call);
  const int axis = detail::checked_axis(options.axis, input.extents, call);
  if (count < 0 || count > input.extents[axis]) {
    call.fail("axis ", axis, " of shape ", input.extents, " does not have ", count, " elements");
  }
  if (input.extents[axis] > detail::kLongestSort) {
    call.fail("axis ", axis, " of shape ", input.extents, " has 2^31 elements or more");
  }
  const auto rows = detail::with_axes_swapped(detail::detached(input), axis, N - 1);
  using Stored = detail::PackedElement<decltype(rows)>;
  Shape<N> shape = rows.extents;
  shape[-1] = count;
  const auto both = detail::kernel_result<index_t, index_t>(
      Shape{2 * shape.size()},
      detail::BestOfRows<detail::HomeOf<E>, N, Stored>{shape, options.largest}, rows);
  const auto positions =
      detail::with_axes_swapped(detail::part_of<index_t, index_t>(both, 0, shape), axis, N - 1);
  if constexpr (detail::HasVariables<decltype(input)>) {
    return std::tuple(take_along(input, positions, {.axis = axis}, caller), positions);
  } else {
    const auto values = detail::part_of<detail::ValueOf<E>, Stored>(
        both, shape.size() * detail::kSizeOf<index_t>, shape);
    return std::tuple(detail::with_axes_swapped(values, axis, N - 1), positions);
  }
}

}  // namespace gnomon
