// What a test can ask of the simulator beyond the CUDA runtime's own calls.
#pragma once

#include <driver_types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gnomon_sim {

/// The work of a launch. A request is one warp's instruction. These are counts, not times.
struct Counts {
  std::uint64_t warp_instructions = 0;  ///< PTX instructions, once for each group of lanes.
  std::uint64_t load_requests = 0;      ///< To global memory.
  std::uint64_t load_batches = 0;       ///< Runs of those that could be in flight together.
  std::uint64_t store_requests = 0;     ///< To global memory.
  std::uint64_t sectors_read = 0;       ///< Distinct 32-byte pieces of each request, summed.
  std::uint64_t sectors_written = 0;
  std::uint64_t shared_requests = 0;
  std::uint64_t bank_conflicts = 0;  ///< Extra passes that requests to shared memory need.
  std::uint64_t local_requests = 0;
  std::uint64_t barriers = 0;  ///< Block-wide barriers, once for each warp.
  std::uint64_t atomics = 0;   ///< Requests, to global or shared memory.

  Counts& operator+=(const Counts& other);
};

struct LaunchRecord : Counts {
  std::string_view kernel;  ///< Demangled. Valid until the process ends.
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  std::size_t shared_bytes = 0;  ///< Static and dynamic.
  int device = 0;
};

/// The launches since the last `reset_launches`, in the order in which they finished.
/// All three functions first run the work that is pending on every stream.
std::vector<LaunchRecord> launches();
Counts total_counts();
void reset_launches();

/// Device allocations, plain and pooled, on all devices. They count when the host makes the call.
struct MemoryUse {
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::size_t live_bytes = 0;
  std::uint64_t copies_through_host = 0;  ///< Between devices, for want of peer access.
};
MemoryUse memory_use();

enum class Call : std::uint8_t {
  allocation,  ///< Of device or pinned memory.
  launch,
  copy,
};

/// Makes the `nth` such call from now (1 is the next) and the `times - 1` after it do nothing and
/// return `error`, which is not sticky. By default that is `cudaErrorMemoryAllocation`,
/// `cudaErrorLaunchOutOfResources` or `cudaErrorInvalidValue`, in the order of `Call`.
void inject_failure(Call call, std::uint64_t nth = 1, std::uint64_t times = 1,
                    cudaError_t error = cudaSuccess);
void clear_injected_failures();

/// The simulated machine. By default it has one card with the limits of an H100.
struct Machine {
  int device_count = 1;                               ///< 0 to 8.
  std::size_t memory_bytes = std::size_t{80} << 30U;  ///< Of each device; at most 128 GiB.
  bool pools_supported = true;
  int multiprocessors = 132;
  std::size_t shared_bytes_opt_in = std::size_t{227} << 10U;  ///< At most 227 KB.
  int architecture = 90;
  bool peers_supported = true;
};
/// One T4, A100, A10 or H100, for 75, 80, 86 or 90. Throws `std::invalid_argument` for any other.
Machine machine_of(int architecture);
Machine machine();
/// Takes effect at the next call. Throws `std::invalid_argument` for a value out of range.
void set_machine(const Machine& machine);

/// Whether a call has needed the device's context, which takes about 500 MB of a real card.
bool has_context(int device);

/// The report of the fault that killed the context, or an empty string. Runs no pending work.
std::string fault_report();
/// Revives the context, which no GPU can do, so that one process can test several faults.
void clear_fault();

}  // namespace gnomon_sim
