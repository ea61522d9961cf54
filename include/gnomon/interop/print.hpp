#pragma once

#include <ostream>
#include <string>
#include <vector>

#include <gnomon/expr/copy.hpp>
#include <gnomon/interop/array_text.hpp>
#include <gnomon/interop/produced_parts.hpp>

namespace gnomon {
namespace detail {

/// The text of an array of `shape`. `held` has all its elements, or just those that are shown.
template <int N, class T>
std::string numpy_text(const Tensor<cpu, N, const T>& held, const Shape<N>& shape) {
  const Shape<N> shown = shown_shape(shape);
  std::vector<Printable<T>> values;
  for (index_t position = 0; position < shown.size(); ++position) {
    const T* element = held.data();
    index_t rest = position;
    for (int axis = N - 1; axis >= 0; --axis) {
      const index_t index = rest % shown[axis];
      const index_t skipped = index < kEdgeItems ? 0 : held.shape()[axis] - shown[axis];
      element += (index + skipped) * TensorAccess::strides(held)[axis];
      rest /= shown[axis];
    }
    values.push_back(static_cast<Printable<T>>(static_cast<Lane<T>>(*element)));
  }
  return ArrayText::of(words_for<T>(values, N == 0), numbers_of(shape), numbers_of(shown));
}

/// Evaluates only what is shown, by an assignment for each corner.
template <class xpu, class E>
ContainerFor<E> shown_elements(E expr, const Call& call) {
  constexpr int kRank = E::rank;
  const StreamRef stream = Runtime<xpu>::resolved(expr.template first_stream<xpu>(), call);
  ContainerFor<E> shown(shown_shape(expr.extents), stream, call.caller);
  const std::vector<Memory> parts = produce_parts<xpu>(expr, stream, call);
  unsigned shortened = 0;
  for (int axis = 0; axis < kRank; ++axis) {
    if (shown.shape()[axis] < expr.extents[axis]) shortened |= 1U << axis;
  }
  for (unsigned far_ends = 0; far_ends <= shortened; ++far_ends) {
    if ((far_ends & ~shortened) != 0) continue;
    E corner = expr;
    typename ContainerFor<E>::View place = shown;
    for (int axis = 0; axis < kRank; ++axis) {
      if (((shortened >> axis) & 1U) == 0) continue;
      const index_t end = (far_ends >> axis) & 1U;
      corner.extents[axis] = kEdgeItems;
      advance_origin(corner, axis, end * (expr.extents[axis] - kEdgeItems));
      place.rebind(place.slice(axis, end * kEdgeItems, (end + 1) * kEdgeItems));
    }
    Evaluator<xpu>::store(place, corner, call);
  }
  return shown;
}

template <Expression E>
std::string numpy_text(const E& source, const Call& call) {
  using xpu = HomeOf<E>;
  using T = ValueOf<E>;
  constexpr int kRank = E::rank;
  refuse_during_capture(call);
  const auto expr = gatherable(source, call);
  if (expr.extents.size() == 0) return "[]";
  if constexpr (std::is_same_v<xpu, gpu>) {
    const auto shown = shown_elements<xpu>(expr, call);
    const TensorContainer<cpu, kRank, T> on_host(shown.shape(), nullptr, call.caller);
    transfer(on_host, shown, call);
    return numpy_text<kRank, T>(on_host, expr.extents);
  } else if constexpr (TensorLike<E>) {
    return numpy_text<kRank, T>(source, expr.extents);
  } else {
    return numpy_text<kRank, T>(shown_elements<xpu>(expr, call), expr.extents);
  }
}

/// An operator can have no defaulted argument, so the conversion to this learns the caller's line.
struct LocatedOutput {
  LocatedOutput(std::ostream& given, SourceLocation where = SourceLocation::current())
      : stream(given), caller(where) {}

  std::ostream& stream;
  SourceLocation caller;
};

}  // namespace detail

/// As NumPy's `print`. Above 1,000 elements, each long axis shows three at each end. It waits for
/// the GPU.
template <Expression E>
std::ostream& operator<<(detail::LocatedOutput out, const E& source) {
  return out.stream << detail::numpy_text(source, detail::Call{"operator<<", out.caller});
}

}  // namespace gnomon
