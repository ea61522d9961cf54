#include "machine_code.hpp"

#include <cuda_occupancy.h>

#include <boost/core/demangle.hpp>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

/// By the kernels' demangled names, from the output of `ptxas -v`.
std::map<std::string, Occupancy, std::less<>> read_resources() {
  std::map<std::string, Occupancy, std::less<>> kernels;
  std::ifstream log(GNOMON_BENCH_PTXAS_LOG);
  Occupancy* kernel = nullptr;
  for (std::string line; std::getline(log, line);) {
    const auto number_before = [&](const char* words) {
      const std::size_t end = line.find(words);
      return end == std::string::npos ? 0 : std::stoi(line.substr(line.rfind(' ', end - 1)));
    };
    if (line.find("Compiling entry function") != std::string::npos) {
      const std::size_t begin = line.find('\'') + 1;
      const std::string name = line.substr(begin, line.find('\'', begin) - begin);
      kernel = &(kernels[boost::core::demangle(name.c_str())] = {});
    } else if (kernel != nullptr) {
      kernel->registers += number_before(" registers");
      kernel->spilled_bytes += number_before(" bytes spill stores");
    }
  }
  return kernels;
}

cudaOccDeviceProp hopper() {
  cudaOccDeviceProp card;
  card.computeMajor = 9;
  card.maxThreadsPerBlock = 1024;
  card.maxThreadsPerMultiprocessor = 2048;
  card.regsPerBlock = card.regsPerMultiprocessor = 64 << 10;
  card.warpSize = 32;
  card.sharedMemPerBlock = card.sharedMemPerBlockOptin = 227 << 10;
  card.sharedMemPerMultiprocessor = 228 << 10;
  card.reservedSharedMemPerBlock = 1 << 10;
  card.numSms = 132;
  return card;
}

}  // namespace

Occupancy occupancy_of(const gnomon_sim::LaunchRecord& launch) {
  static const auto kernels = read_resources();
  const auto found = kernels.find(launch.kernel);
  if (found == kernels.end()) {
    throw std::runtime_error(GNOMON_BENCH_PTXAS_LOG " lacks " + std::string(launch.kernel));
  }
  Occupancy occupancy = found->second;
  const cudaOccDeviceProp card = hopper();
  const auto block = static_cast<int>(launch.block[0] * launch.block[1] * launch.block[2]);
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = block;
  kernel.numRegs = occupancy.registers;
  const cudaOccDeviceState state;
  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &card, &kernel, &state, block,
                                              launch.shared_bytes) != CUDA_OCC_SUCCESS) {
    throw std::runtime_error("no occupancy for " + std::string(launch.kernel));
  }
  occupancy.warps = result.activeBlocksPerMultiprocessor * ((block + 31) / 32);
  return occupancy;
}

}  // namespace bench
