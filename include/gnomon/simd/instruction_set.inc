// The namespace of one instruction set. `isa.hpp` defines the three macros, which this file ends.

namespace GNOMON_DETAIL_ISA {
inline constexpr int kRegisterBytes = GNOMON_DETAIL_REGISTER_BYTES;
#include <gnomon/simd/pack.inc>
#include <gnomon/simd/pack_math.inc>
#include <gnomon/simd/pack_narrow.inc>
#include <gnomon/simd/pack_power.inc>
// Its unit calls those.
#include <gnomon/simd/pack_memory.inc>
#include <gnomon/simd/pack_shuffle.inc>
#include <gnomon/simd/pack_transpose.inc>
}  // namespace GNOMON_DETAIL_ISA
#undef GNOMON_DETAIL_ISA
#undef GNOMON_DETAIL_REGISTER_BYTES
#undef GNOMON_DETAIL_TARGET
