#pragma once

#include <gnomon/launch/whole_assignment.hpp>
#include <gnomon/plan/overlap.hpp>
#include <gnomon/plan/statement.hpp>
#include <gnomon/runtime/stream.hpp>

// An assignment whose right side is one producer's result, as `c = 2 * dot(a, b)` is, needs no
// kernel of its own.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

template <class xpu>
bool produce_in_place(const AnyView& destination, const Operand& operand, NumberList extents,
                      const index_t* strides, double scale, bool accumulate,
                      std::uint64_t exponent_bits, FiniteChecker check_finite, const Call& call) {
  const Producer& producer = *operand.producer;
  const int rank = extents.count;
  const int bytes = destination.element_bytes;
  if (operand.origin != 0 || producer.rank != rank) return false;
  Producer::Target target{destination.data, {}, {}, scale, accumulate};
  for (int axis = 0; axis < rank; ++axis) {
    const index_t extent = extents.values[axis];
    if (extent == 0 || extent != destination.shape.values[axis] ||
        extent != producer.extents[axis] ||
        (extent != 1 && strides[axis] != producer.packed_strides[axis] * bytes)) {
      return false;
    }
    target.strides[axis] = destination.strides[axis];
  }
  // BLAS does not read its operands for a factor of 0, and would hide their NaNs.
  const double factor = bytes == 8 ? scale : static_cast<float>(scale);
  if (!is_finite(factor) || libm::fabs(factor) < (bytes == 8 ? 0x1p-1022 : 0x1p-126)) return false;
  target.stream = Runtime<xpu>::resolved(destination.stream, call);
  if (repeats_an_element(rank, producer.extents, target.strides) || !producer.accepts(target)) {
    return false;
  }
  const WholeAssignment assignment(call);
  note_write(address_of(target.data), call.caller);
  producer.produce(target, call);
  if (checks.finite) {
    for (int axis = 0; axis < rank; ++axis) target.strides[axis] *= bytes;
    check_finite(address_of(target.data), rank, producer.extents, target.strides, bytes,
                 exponent_bits, target.stream, call);
  }
  WholeAssignment::finish();
  return true;
}

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
