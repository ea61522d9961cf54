// Launches, their log, and what the runtime tells about a kernel.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/fault.hpp"
#include "runtime/limits.hpp"
#include "runtime/registry.hpp"
#include "runtime/stream.hpp"

using namespace gnomon_sim;

namespace {

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};

// A stack, since an argument of one launch may make another. It has no destructor to outlive.
thread_local std::array<Configuration, 16> configurations;
thread_local size_t configuration_count = 0;

std::vector<LaunchRecord>& launch_log() { return leaked<std::vector<LaunchRecord>>(); }

void log_launch(const LaunchRecord& launch) {
  launch_log().push_back(launch);
  static const bool prints = std::getenv("GNOMON_SIM_COUNTS") != nullptr;
  if (!prints) return;
  const auto count = [](uint64_t value, const char* name) { return join({" ", name, "=", value}); };
  print_message(join(
      {launch.kernel, ":", count(launch.warp_instructions, "warp_instructions"),
       count(launch.load_requests, "load_requests"), count(launch.store_requests, "store_requests"),
       count(launch.sectors_read, "sectors_read"), count(launch.sectors_written, "sectors_written"),
       count(launch.shared_requests, "shared_requests"),
       count(launch.bank_conflicts, "bank_conflicts"),
       count(launch.local_requests, "local_requests"), count(launch.barriers, "barriers"),
       count(launch.load_batches, "load_batches"), count(launch.atomics, "atomics")}));
}

/// A copy made before the first call, as a graph's replay makes, runs the launch afresh.
struct KernelWork {
  const Program* program;
  LaunchRecord launch;
  std::vector<uint8_t> arguments;
  std::shared_ptr<GridRun> run;

  Progress operator()() {
    if (run == nullptr) run = std::make_shared<GridRun>(*program, launch, arguments);
    const Progress progress = run->resume();
    if (progress == Progress::finished) log_launch(run->record());
    return progress;
  }
};

void check_shape(const LaunchRecord& launch, const Program& program) {
  uint64_t threads = 1;
  for (size_t axis = 0; axis < 3; ++axis) {
    check(launch.grid[axis] >= 1 && launch.grid[axis] <= limits::grid_size[axis] &&
              launch.block[axis] >= 1 && launch.block[axis] <= limits::block_size[axis],
          cudaErrorInvalidConfiguration);
    threads *= launch.block[axis];
  }
  check(threads <= limits::threads_per_block, cudaErrorInvalidConfiguration);
  check(threads <= program.max_threads);
}

void launch(const void* function, const Configuration& configuration, void** arguments) {
  const LoadedKernel& kernel = registered_kernel(function);
  const Program& program = *kernel.program;
  const auto stream = stream_of(configuration.stream);
  check(stream->device == current_device(), cudaErrorInvalidResourceHandle);
  fail_if_injected(Call::launch);

  LaunchRecord record;
  record.kernel = kernel.name;
  record.grid = {configuration.grid.x, configuration.grid.y, configuration.grid.z};
  record.block = {configuration.block.x, configuration.block.y, configuration.block.z};
  record.shared_bytes = program.static_shared_bytes + configuration.shared_bytes;
  record.device = stream->device;
  check_shape(record, program);
  check(configuration.shared_bytes <= kernel.dynamic_shared_limit &&
        record.shared_bytes <= context().machine.shared_bytes_opt_in);

  std::vector<uint8_t> packed(program.argument_bytes);
  for (const Extent parameter : program.kernel.parameters) {
    check(arguments != nullptr);
    std::memcpy(packed.data() + parameter.offset, *arguments++, parameter.size);
  }
  enqueue(*stream, {.work = KernelWork{&program, record, std::move(packed), nullptr}, .after = {}});
}

/// Registers do not limit it: only ptxas knows how many a kernel takes.
int resident_blocks(const LoadedKernel& kernel, int threads, size_t dynamic_bytes) {
  if (std::cmp_greater(threads, kernel.program->max_threads)) return 0;
  if (dynamic_bytes > kernel.dynamic_shared_limit) return 0;
  const size_t available = context().machine.shared_bytes_opt_in + limits::shared_bytes_reserved;
  const size_t needed = round_up(
      kernel.program->static_shared_bytes + dynamic_bytes + limits::shared_bytes_reserved, 128);
  const auto whole_warps = static_cast<int>(round_up(static_cast<uint64_t>(threads), warp_size));
  return std::min({limits::blocks_per_multiprocessor, static_cast<int>(available / needed),
                   limits::threads_per_multiprocessor / whole_warps});
}

}  // namespace

namespace gnomon_sim {

std::vector<LaunchRecord> launches() {
  const Lock lock;
  finish_all_work();
  return launch_log();
}

Counts total_counts() {
  const Lock lock;
  finish_all_work();
  Counts total;
  for (const LaunchRecord& record : launch_log()) total += record;
  return total;
}

void reset_launches() {
  const Lock lock;
  finish_all_work();
  launch_log().clear();
}

}  // namespace gnomon_sim

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return api_call([&] { launch(function, {grid, block, shared_bytes, stream}, arguments); });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** arguments) {
  return api_call([&] {
    check(config != nullptr);
    for (unsigned i = 0; i < config->numAttrs; ++i) {
      // These only allow the card more freedom.
      const cudaLaunchAttributeID id = config->attrs[i].id;
      if (id != cudaLaunchAttributeIgnore && id != cudaLaunchAttributePriority &&
          id != cudaLaunchAttributeProgrammaticStreamSerialization) {
        fatal({"the simulator does not implement launch attribute ", static_cast<uint64_t>(id)});
      }
    }
    launch(function, {config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream},
           arguments);
  });
}

// NOLINTBEGIN(bugprone-reserved-identifier): `<<<>>>` calls these names.
extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  configurations.at(configuration_count++) = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       void* stream) {
  if (configuration_count == 0) return last_error() = cudaErrorMissingConfiguration;
  const Configuration& configuration = configurations[--configuration_count];
  *grid = configuration.grid;
  *block = configuration.block;
  *shared_bytes = configuration.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = configuration.stream;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return api_call([&] {
    const LoadedKernel& kernel = registered_kernel(function);
    output(attributes) = {};
    attributes->sharedSizeBytes = kernel.program->static_shared_bytes;
    attributes->localSizeBytes = kernel.program->kernel.local_bytes;
    attributes->maxThreadsPerBlock = static_cast<int>(kernel.program->max_threads);
    attributes->numRegs = limits::registers / limits::threads_per_multiprocessor;
    attributes->ptxVersion = kernel.architecture;
    attributes->binaryVersion = context().machine.architecture;
    attributes->maxDynamicSharedSizeBytes = static_cast<int>(kernel.dynamic_shared_limit);
    attributes->preferredShmemCarveout = cudaSharedmemCarveoutDefault;
  });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return api_call([&] {
    LoadedKernel& kernel = registered_kernel(function);
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) {
      check(value >= cudaSharedmemCarveoutDefault && value <= cudaSharedmemCarveoutMaxShared);
      return;
    }
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) {
      fatal({"the simulator does not implement function attribute ",
             static_cast<uint64_t>(attribute)});
    }
    const auto bytes = static_cast<size_t>(value);
    check(value >= 0 &&
          kernel.program->static_shared_bytes + bytes <= context().machine.shared_bytes_opt_in);
    kernel.dynamic_shared_limit = bytes;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                          int threads, size_t dynamic_bytes) {
  return api_call([&] {
    check(threads > 0);
    output(blocks) = resident_blocks(registered_kernel(function), threads, dynamic_bytes);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, const void* function, int threads, size_t dynamic_bytes, unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, dynamic_bytes);
}
