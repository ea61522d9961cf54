// RMS normalisation and its gradient, as a shared library with a C interface. Tensors arrive as
// DLPack descriptions, so this needs none of PyTorch's C++ headers.

#if __has_include(<ATen/dlpack.h>)
#include <ATen/dlpack.h>
#else
#include <dlpack/dlpack.h>
#endif

#include <gnomon/autograd.hpp>
#include <gnomon/interop.hpp>
#include <memory>
#include <string>

using namespace gnomon;

namespace {

auto rms_norm(double eps) {
  return [eps](const auto& x, const auto& weight) {
    return x * rsqrt(mean(square(x), 1, keepdims) + eps) * weight;
  };
}

/// Makes the host's stream the default, and calls `body(xpu{}, T{})` for the tensor's device and
/// type. Returns null, or the message of an exception, which must not reach a caller in C.
template <class Body>
const char* run_for(const DLTensor& tensor, [[maybe_unused]] CUstream_st* stream,
                    const Body& body) {
  const auto run_on = [&](auto device) {
    // `from_dlpack` refuses whatever else this takes for float.
    tensor.dtype.bits == 64 ? body(device, double{}) : body(device, float{});
  };
  try {
#if defined(__CUDACC__)
    if (tensor.device.device_type == kDLCUDA) {
      const StreamScope<gpu> scope(stream);
      run_on(gpu{});
      return nullptr;
    }
#endif
    run_on(cpu{});
    return nullptr;
  } catch (const std::exception& error) {
    thread_local std::string message;
    message = error.what();
    return message.c_str();
  }
}

using Allocate = void* (*)(std::int64_t bytes, int device);
using Release = void (*)(void* memory);

/// PyTorch allocates for its current stream, which is the one that it has given us.
class HostAllocator : public ScratchAllocator {
 public:
  HostAllocator(Allocate to_allocate, Release to_release)
      : allocate_(to_allocate), release_(to_release) {}

  void* allocate(const ScratchRequest& request) override {
    return allocate_(request.bytes, request.device);
  }
  void release(void* memory, const ScratchRequest& /*request*/) noexcept override {
    release_(memory);
  }

 private:
  Allocate allocate_;
  Release release_;
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void use_allocator(Allocate allocate, Release release) {
  const auto allocator = std::make_shared<HostAllocator>(allocate, release);
  set_scratch_allocator<cpu>(allocator);
#if defined(__CUDACC__)
  set_scratch_allocator<gpu>(allocator);
#endif
}

/// All that the library has allocated, from the host or not. Below 0, `device` is the CPU.
std::int64_t count_allocations([[maybe_unused]] int device) {
#if defined(__CUDACC__)
  if (device >= 0) return memory_stats<gpu>(device).allocations;
#endif
  return memory_stats<cpu>().allocations;
}

const char* rms_norm_forward(const DLManagedTensor* y, const DLManagedTensor* x,
                             const DLManagedTensor* weight, double eps, CUstream_st* stream) {
  return run_for(x->dl_tensor, stream, [&]<class xpu, class T>(xpu, T) {
    from_dlpack<xpu, 2, T>(y->dl_tensor) =
        rms_norm(eps)(from_dlpack<xpu, 2, const T>(x->dl_tensor),
                      from_dlpack<xpu, 1, const T>(weight->dl_tensor));
  });
}

const char* rms_norm_backward(const DLManagedTensor* dx, const DLManagedTensor* dweight,
                              const DLManagedTensor* dy, const DLManagedTensor* x,
                              const DLManagedTensor* weight, double eps, CUstream_st* stream) {
  return run_for(x->dl_tensor, stream, [&]<class xpu, class T>(xpu, T) {
    tie(from_dlpack<xpu, 2, T>(dx->dl_tensor), from_dlpack<xpu, 1, T>(dweight->dl_tensor)) =
        vjp(rms_norm(eps), from_dlpack<xpu, 2, const T>(dy->dl_tensor),
            from_dlpack<xpu, 2, const T>(x->dl_tensor),
            from_dlpack<xpu, 1, const T>(weight->dl_tensor));
  });
}
}
#pragma GCC visibility pop
