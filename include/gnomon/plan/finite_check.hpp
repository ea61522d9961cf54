#pragma once

#include <gnomon/launch/kernel.hpp>
#include <gnomon/plan/space.hpp>
#include <gnomon/simd/walk.hpp>

// GNOMON_CHECK_FINITE. One plain kernel serves every type and layout, since every file compiles it.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

/// The bits that are all set in a NaN or an infinity; 0 for a type that has neither.
template <class T>
inline constexpr std::uint64_t kExponentBits = std::is_same_v<T, double>     ? 0x7FF0000000000000
                                               : std::is_same_v<T, float>    ? 0x7F800000
                                               : std::is_same_v<T, float16>  ? 0x7C00
                                               : std::is_same_v<T, bfloat16> ? 0x7F80
                                                                             : 0;

/// The elements that an assignment has stored.
struct FiniteCheck {
  static constexpr const char* name = "GNOMON_CHECK_FINITE";

  index_t origin;
  /// In bytes.
  Extents stride;
  int element_bytes;
  std::uint64_t exponent_bits;
  IndexSite site;
  FaultSlot faults{};

  GNOMON_DETAIL_INLINE static void Map(index_t position, const FiniteCheck& stored) {
    index_t address = stored.origin;
    index_t rest = position;
    for (int axis = stored.site.rank - 1; axis >= 0; rest /= stored.site.shape[axis--]) {
      address += rest % stored.site.shape[axis] * stored.stride[axis];
    }
    std::uint64_t bits = 0;
    if (stored.element_bytes == 8) {
      bits = bits_as<std::uint64_t>(*pointer_at<const double>(address));
    } else if (stored.element_bytes == 4) {
      bits = bits_as<std::uint32_t>(*pointer_at<const float>(address));
    } else {
      bits = bits_as<std::uint16_t>(*pointer_at<const float16>(address));
    }
    if ((bits & stored.exponent_bits) != stored.exponent_bits) return;
    const std::uint64_t sign = std::uint64_t{1} << (8 * stored.element_bytes - 1);
    const bool is_nan = (bits & (sign - 1)) != stored.exponent_bits;
    const std::uint64_t as_double =
        is_nan ? 0x7FF8000000000000 : (bits >= sign ? 0xFFF0000000000000 : 0x7FF0000000000000);
    record_fault(stored.faults, stored.site, bits_as<double>(as_double), position, 0, 0);
  }
};

/// Throws if one of the elements is not finite. A capture records the check instead.
template <class xpu>
__attribute__((noinline, cold)) void check_finite(index_t origin, int rank, const Extents& extent,
                                                  const Extents& stride, int element_bytes,
                                                  std::uint64_t exponent_bits, StreamRef stream,
                                                  const Call& call) {
  if (exponent_bits == 0 || !WholeAssignment::is_outermost()) return;
  FiniteCheck stored{origin, stride, element_bytes, exponent_bits, {call, nullptr, rank}};
  index_t count = 1;
  for (int axis = 0; axis < rank; ++axis) count *= stored.site.shape[axis] = extent[axis];
  stored.faults = Runtime<xpu>::fault_slot(stream, call);
  Kernel<FiniteCheck, xpu>::Launch({stream, call.caller}, count, stored);
  if (std::is_same_v<xpu, gpu> && !Runtime<xpu>::is_captured(stream))
    Runtime<xpu>::wait(stream, call);
}

#if defined(GNOMON_COMPILED)
extern template void check_finite<cpu>(index_t, int, const Extents&, const Extents&, int,
                                       std::uint64_t, StreamRef, const Call&);
#endif

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
