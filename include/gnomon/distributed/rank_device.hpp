#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>

#include <gnomon/distributed/nccl_link.hpp>

namespace gnomon::detail {

struct RankDevice {
  /// -1 for none.
  int ordinal = -1;
  /// Null on every rank, or on none.
  std::unique_ptr<DeviceLink> link;
  /// The GPU's `Runtime::resolved`, for code that any compiler may see.
  StreamRef (*resolved)(StreamRef stream, const Call& call) = nullptr;
};

/// Every rank calls one of these, once.
inline RankDevice choose_device(cpu /*kind*/, const MpiWorld& /*world*/, const Call& /*call*/) {
  return {};
}

#if defined(__CUDACC__)
/// Ranks may each see other ordinals, but a card has one address on its host.
inline int pci_address_of(int device, const Call& call) {
  cudaDeviceProp card{};
  check_cuda(cudaGetDeviceProperties(&card, device), "cudaGetDeviceProperties", call);
  return (card.pciDomainID & 0xFFFF) << 13 | card.pciBusID << 5 | card.pciDeviceID;
}

inline RankDevice choose_device(gpu /*kind*/, const MpiWorld& world, const Call& call) {
  int count = 0;
  check_cuda(cudaGetDeviceCount(&count), "no usable CUDA device", call);
  RankDevice chosen{world.local_rank() % greater(count, 1), nullptr, Runtime<gpu>::resolved};
  check_cuda(cudaSetDevice(chosen.ordinal), "cudaSetDevice", call);
#if defined(GNOMON_USE_NCCL)
  const char* const setting = std::getenv("GNOMON_NCCL");
  // NCCL refuses two ranks on one card.
  const bool shares_card = world.is_shared_on_host(pci_address_of(chosen.ordinal, call), call);
  std::int64_t objects = shares_card || (setting != nullptr && std::strcmp(setting, "0") == 0);
  world.keep_largest(&objects, 1, call);
  if (objects == 0) chosen.link = std::make_unique<NcclLink>(world, chosen.ordinal, call);
#endif
  return chosen;
}
#endif

}  // namespace gnomon::detail
