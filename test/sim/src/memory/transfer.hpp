// Moves whole ranges, as copy engines and library calls do. Each throws a Fault for a bad range.
#pragma once

#include "base/bits.hpp"

namespace gnomon_sim {

/// Either side may be host memory. A byte that was never written stays so on a device, and arrives
/// on the host as `poison_byte`.
void copy_memory(void* destination, const void* source, size_t bytes);

void fill_memory(void* destination, uint8_t value, size_t bytes);

/// Reads as work on `device` would: every byte must have been written.
void read_on_device(int device, void* host, const void* source, size_t bytes);
void write_on_device(int device, void* destination, const void* host, size_t bytes);

}  // namespace gnomon_sim
