#include "exec/warp.hpp"

#include <algorithm>

namespace gnomon_sim {
namespace {

template <class T>
void blend_lanes(T* __restrict destination, const T* __restrict values, T lanes) {
  for (T lane = 0; lane < warp_size; ++lane) {
    const T chosen = T{0} - ((lanes >> lane) & 1U);
    destination[lane] = (values[lane] & chosen) | (destination[lane] & ~chosen);
  }
}

}  // namespace

void Warp::blend(uint32_t* destination, const void* values, Mask lanes) {
  blend_lanes(destination, static_cast<const uint32_t*>(values), lanes);
}

void Warp::blend(uint64_t* destination, const void* values, Mask lanes) {
  blend_lanes(destination, static_cast<const uint64_t*>(values), uint64_t{lanes});
}

Lanes<uint64_t> Warp::read_bits(Operand operand) const {
  if (operand.is_wide) return load_as<Lanes<uint64_t>>(source<uint64_t>(operand));
  Lanes<uint64_t> values;
  std::copy_n(source<uint32_t>(operand), warp_size, values.begin());
  return values;
}

void Warp::write_bits(Operand operand, const Lanes<uint64_t>& values, Mask lanes) const {
  if (operand.is_wide) {
    write(operand, values, lanes);
    return;
  }
  Lanes<uint32_t> narrow;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    narrow[lane] = static_cast<uint32_t>(values[lane]);
  }
  write(operand, narrow, lanes);
}

}  // namespace gnomon_sim
