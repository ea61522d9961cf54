#pragma once

#include <gnomon/array/creation.hpp>
#include <gnomon/array/searchsorted.hpp>
#include <gnomon/expr/copy.hpp>
#include <gnomon/expr/reduce.hpp>

// NumPy's histogram of all the elements. A bin has its lower edge, and the last has its upper one
// too. What lies outside is not counted, and nor is NaN.
namespace gnomon {
namespace detail {

template <class xpu, class Edge>
struct BinCounts {
  TensorContainer<xpu, 1, index_t> counts;
  TensorContainer<xpu, 1, Edge> edges;
};

template <class xpu, class Edge, class E>
BinCounts<xpu, Edge> counted_between(TensorContainer<xpu, 1, Edge> edges, const E& x,
                                     const Call& call) {
  const index_t bins = edges.size() - 1;
  const auto values = flattened(x, call);
  // Slot 0 counts what is in no bin.
  const TensorContainer<xpu, 1, index_t> slots(Shape{bins + 1}, 0, TensorAccess::stream(edges),
                                               call.caller);
  const auto slot = searchsorted(edges.at({0, bins}), values, {.right = true}, call.caller);
  using Compared = std::conditional_t<kFloating<Edge> == kFloating<ValueOf<E>>, Edge, double>;
  take(slots, where(values <= cast<Compared>(edges.at({bins})), slot, 0), 0, call.caller) +=
      {1, call.caller};
  return {{slots.at({1}), call.caller}, std::move(edges)};
}

/// On the CPU. Arithmetic guesses each value's bin, and the edges, which are rounded, decide.
struct CountInEqualBins {
  static constexpr const char* name = "histogram";
  static constexpr index_t parallel_from = 2;

  /// Each share has its own row of `counts`.
  template <class Value, class Edge>
  static void Map(index_t share, index_t shares, const Value* values, index_t size,
                  const Edge* edges, index_t bins, index_t* counts) {
    const Edge low = edges[0];
    const Edge high = edges[bins];
    const auto first = static_cast<double>(low);
    const double width = static_cast<double>(high) - first;
    const double scale = width > 1e-280 && is_finite(width) ? static_cast<double>(bins) / width : 0;
    index_t* const own = counts + share * bins;
    for (index_t at = share_begin(size, share, shares), end = share_begin(size, share + 1, shares);
         at < end; ++at) {
      const auto value = static_cast<Edge>(static_cast<compute_t<Value>>(values[at]));
      if (is_nan(value) || !(value >= low && value <= high)) continue;
      const double guess = scale > 0 ? (static_cast<double>(value) - first) * scale : 0;
      index_t bin = lesser(static_cast<index_t>(guess), bins - 1);
      while (value < edges[bin]) --bin;
      while (bin + 1 < bins && value >= edges[bin + 1]) ++bin;
      ++own[bin];
    }
  }
};

template <class Edge, class E>
BinCounts<cpu, Edge> counted_in_equal_bins(TensorContainer<cpu, 1, Edge> edges, const E& x,
                                           const Call& call) {
  const index_t bins = edges.size() - 1;
  const index_t size = x.extents.size();
  const StreamRef stream = TensorAccess::stream(edges);
  const InMemory<cpu, E::rank, PackedElement<E>> values(
      x, stream, call, [](const auto& view) { return view.is_contiguous(); });
  // A share must have more to count than to add up.
  const auto shares =
      clamped<index_t>(size / greater(bins, thresholds.parallel_work / 8), 1, cpu_threads());
  const TensorContainer<cpu, 2, index_t> counts(Shape{shares, bins}, 0, stream, call.caller);
  Kernel<CountInEqualBins, cpu>::Launch({stream, call.caller}, shares, shares, values.view().data(),
                                        size, edges.data(), bins, counts.data());
  return {{sum(counts, 0, call.caller), call.caller}, std::move(edges)};
}

}  // namespace detail

/// Has the `counts` of equal bins from `low` to `high`, and their `edges`.
template <Expression E>
[[nodiscard]] auto histogram(E&& x, index_t bins, double low, double high,
                             SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"histogram", caller};
  if (bins < 1) call.fail("there must be a bin, but ", bins, " were asked for");
  if (!detail::is_finite(high - low) || low > high)
    call.fail("the range from ", low, " to ", high, " must be finite and in order");
  const double margin = low == high ? 0.5 : 0;
  using T = detail::ValueOf<E>;
  using Edge = std::conditional_t<detail::kFloating<T>, compute_t<T>, double>;
  const auto values = detail::values_of(std::forward<E>(x), call);
  using xpu = detail::HomeOf<E>;
  TensorContainer<xpu, 1, Edge> edges(Shape{bins + 1}, values.template first_stream<xpu>(), caller);
  edges.reset(linspace<Edge>(low - margin, high + margin, bins + 1, {}, caller), caller);
  if constexpr (std::is_same_v<xpu, cpu>) {
    return detail::counted_in_equal_bins(std::move(edges), values, call);
  } else {
    return detail::counted_between(std::move(edges), values, call);
  }
}

/// From the least element to the largest, for which it waits.
template <Expression E>
[[nodiscard]] auto histogram(E&& x, index_t bins = 10,
                             SourceLocation caller = SourceLocation::current()) {
  const auto values = detail::values_of(std::forward<E>(x), {"histogram", caller});
  if (values.size() == 0) return histogram(values, bins, 0, 1, caller);
  const auto number = [&](const auto& extreme) {
    return static_cast<double>(static_cast<compute_t<detail::ValueOf<E>>>(extreme.item(caller)));
  };
  return histogram(values, bins, number(min(values, caller)), number(max(values, caller)), caller);
}

/// Between given edges. It waits, to check that they are in order.
template <Expression E, Expression Edges>
[[nodiscard]] auto histogram(E&& x, Edges&& edges,
                             SourceLocation caller = SourceLocation::current()) {
  static_assert(detail::kRankOf<Edges> == 1,
                "gnomon: wrong rank: a histogram's edges are a vector");
  using xpu = detail::DeviceOrCpu<detail::CommonDevice<E, Edges>>;
  const detail::Call call{"histogram", caller};
  TensorContainer<xpu, 1, detail::ValueOf<Edges>> stored(
      detail::values_of(std::forward<Edges>(edges), call), caller);
  if (stored.size() < 2 || !all(stored.at({0, -1}) <= stored.at({1}), caller).item(caller)) {
    call.fail("there must be two edges or more, in increasing order");
  }
  return detail::counted_between(std::move(stored), detail::values_of(std::forward<E>(x), call),
                                 call);
}

}  // namespace gnomon
