#pragma once

#include <gnomon/cpu/stages.hpp>
#include <gnomon/expr/builder.hpp>

namespace gnomon::detail {

/// A tensor that is expected to have one element for a whole row, as the `dy` of a sum has. The CPU
/// then reads it as it does a reduction, and need not repeat it into a buffer.
template <class T>
struct RowValue : Leaf<T> {};

template <class T, bool kInlines>
struct Uncut<RowValue<T>, kInlines, void> : Uncut<Leaf<T>, kInlines> {
  static constexpr std::uint64_t reduced_inputs = 1;

  template <class At>
  GNOMON_DETAIL_INLINE static auto load(const RowValue<T>& /*node*/, const At& at) {
    return at.template read_reduced<T>(0);
  }
};

/// `shape` is one that the tensor broadcasts to.
template <class xpu, int N, class T>
auto row_values(const Tensor<xpu, N, T>& tensor, const Shape<N>& shape = {}) {
  ExprOf<xpu, N, T, RowValue<T>> formula({}, shape);
  formula.slots[0] = slot_of(tensor, Role::direct);
  return formula;
}

}  // namespace gnomon::detail
