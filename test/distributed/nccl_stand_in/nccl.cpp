// NCCL's collectives for simulated devices, so that the library's calls of them run without a GPU.
// Each gathers all ranks' elements through MPI, in the order of its stream, and works on those.
#include "nccl.h"

#include <mpi.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include <gnomon/core/types.hpp>

struct ncclComm {
  std::size_t ranks;
};

namespace {

constexpr ncclUniqueId kId{"from rank 0"};

template <class T>
std::vector<T> from_all_ranks(const T* own, std::size_t count, std::size_t ranks) {
  std::vector<T> all(count * ranks);
  const auto bytes = static_cast<int>(count * sizeof(T));
  MPI_Allgather(own, bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, MPI_COMM_WORLD);
  return all;
}

/// `choose` turns all ranks' elements into the result.
template <class Choose>
ncclResult_t exchange(const void* from, void* to, std::size_t count, ncclDataType_t type,
                      ncclComm_t comm, cudaStream_t stream, const Choose& choose) {
  const auto copy = [&](void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind) {
    return cudaMemcpyAsync(target, source, bytes, kind, stream) == cudaSuccess &&
           cudaStreamSynchronize(stream) == cudaSuccess;
  };
  const auto run = [&]<class T>(T /*type*/) {
    std::vector<T> values(count);
    bool is_good = copy(values.data(), from, count * sizeof(T), cudaMemcpyDeviceToHost);
    values = from_all_ranks(values.data(), count, comm->ranks);
    choose(values);
    is_good &= copy(to, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
    return is_good ? ncclSuccess : ncclUnhandledCudaError;
  };
  if (type == ncclInt8) return run(std::int8_t{});
  if (type == ncclUint8) return run(std::uint8_t{});
  if (type == ncclInt32) return run(std::int32_t{});
  if (type == ncclInt64) return run(std::int64_t{});
  if (type == ncclUint32) return run(std::uint32_t{});
  if (type == ncclUint64) return run(std::uint64_t{});
  if (type == ncclFloat16) return run(gnomon::float16{});
  if (type == ncclBfloat16) return run(gnomon::bfloat16{});
  return type == ncclFloat32 ? run(float{}) : run(double{});
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t status) {
  return status == ncclInvalidUsage ? "invalid usage" : "unhandled cuda error";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = kId;
  return ncclSuccess;
}

/// Like NCCL, it refuses two ranks on one device.
ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int /*rank*/) {
  int device = 0;
  if (cudaGetDevice(&device) != cudaSuccess) return ncclUnhandledCudaError;
  const auto devices = from_all_ranks(&device, 1, static_cast<std::size_t>(ranks));
  if (std::strcmp(id.internal, kId.internal) != 0 || std::ranges::count(devices, device) > 1) {
    return ncclInvalidUsage;
  }
  *comm = new ncclComm{devices.size()};
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t /*comm*/, ncclResult_t* status) {
  *status = ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) { return ncclCommDestroy(comm); }

ncclResult_t ncclAllReduce(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return exchange(from, to, count, type, comm, stream, [&]<class T>(std::vector<T>& all) {
    for (std::size_t i = count; i < all.size(); ++i) {
      T& kept = all[i % count];
      if (op == ncclSum || op == ncclAvg) {
        kept = static_cast<T>(kept + all[i]);
      } else {
        kept = op == ncclMax ? std::max(kept, all[i]) : std::min(kept, all[i]);
      }
    }
    all.resize(count);
    if (op != ncclAvg) return;
    for (T& sum : all) sum = static_cast<T>(sum / static_cast<T>(comm->ranks));
  });
}

ncclResult_t ncclBroadcast(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  return exchange(from, to, count, type, comm, stream, [&](auto& all) {
    all.erase(all.begin(), all.begin() + root * static_cast<std::ptrdiff_t>(count));
    all.resize(count);
  });
}

ncclResult_t ncclAllGather(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return exchange(from, to, count, type, comm, stream, [](auto& /*all*/) {});
}
