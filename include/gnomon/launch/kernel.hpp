#pragma once

#include <string>
#include <string_view>

#include <gnomon/launch/cpu_threads.hpp>
#include <gnomon/launch/post_kernel_check.hpp>
#include <gnomon/runtime/stream.hpp>

namespace gnomon {
namespace detail {

/// Like `dim3`, and the same under every compiler.
struct Dim3 {
  index_t x = 1;
  index_t y = 1;
  index_t z = 1;

  Dim3() = default;
  template <std::integral X, std::integral Y = int, std::integral Z = int>
  Dim3(X wide, Y high = 1, Z deep = 1)
      : x(static_cast<index_t>(wide)),
        y(static_cast<index_t>(high)),
        z(static_cast<index_t>(deep)) {}
  template <class Dims>
    requires requires(Dims dims) { dims.z; }
  Dim3(const Dims& dims) : x(dims.x), y(dims.y), z(dims.z) {}

  bool fits_unsigned() const { return ((x | y | z) >> 32) == 0; }
};

template <class OP>
std::string name_of() {
  if constexpr (requires { OP::name; }) {
    return OP::name;
  } else {
    // Compilers spell it `... [with OP = axpy; ...]` or `... [OP = axpy]`.
    std::string_view text = __PRETTY_FUNCTION__;
    text.remove_prefix(lesser(text.find("OP = ") + 5, text.size()));
    return std::string(text.substr(0, lesser(text.find(';'), text.rfind(']'))));
  }
}

template <class OP>
void check_launch_count(index_t count, SourceLocation caller) {
  if (count < 0) Call{"Launch", caller}.fail(name_of<OP>(), " cannot run ", count, " times");
}

/// Holds back the CPU's IndexError until an assignment of several launches is complete.
class WholeAssignment {
 public:
  WholeAssignment() { ++depth_; }
  WholeAssignment(const WholeAssignment&) = delete;
  WholeAssignment& operator=(const WholeAssignment&) = delete;
  ~WholeAssignment() {
    // Another exception is under way, and a later assignment must not be blamed.
    if (--depth_ == 0) HostFaults::of_this_thread().claim = 0;
  }

  /// Throws, unless an enclosing assignment will.
  static void finish() {
    if (depth_ == 1) HostFaults::of_this_thread().report();
  }

 private:
  static inline thread_local int depth_ = 0;
};

}  // namespace detail

/// The shape of a cooperative launch. `grid` and `block` take a number, `{x, y, z}` or a `dim3`.
struct LaunchConfig {
  detail::Dim3 grid{};
  detail::Dim3 block{};
  std::size_t shared_bytes = 0;
};

/// Runs `OP::Map` on a device. Every kernel of the library starts here too.
template <class OP, class xpu>
struct Kernel {
  static_assert(detail::kNever<OP>, "gnomon: work on the gpu must be in a file that nvcc compiles");
};

template <class OP>
struct Kernel<OP, cpu> {
  /// Calls `OP::Map(i, args...)` for each i in [0, count), on several threads if there are many.
  template <class... Args>
  static void Launch(detail::StreamArgument<cpu> stream, index_t count, Args&&... args) {
    detail::check_launch_count<OP>(count, stream.caller);
    if (count == 0) return;
    ++detail::activity.launches;
    const detail::WholeAssignment whole;
    const auto run = [&](index_t begin, index_t end) {
      for (index_t i = begin; i < end; ++i) OP::Map(i, args...);
    };
    if (count < parallel_from()) {
      run(0, count);
    } else {
      const index_t threads = detail::lesser<index_t>(detail::cpu_threads(), count);
      detail::for_each_share(count, static_cast<int>(threads), run);
    }
    detail::WholeAssignment::finish();
  }

  template <class... Args>
  static void Launch(detail::StreamArgument<cpu> /*stream*/, LaunchConfig /*config*/,
                     Args&&... /*args*/) {
    static_assert(detail::kNever<Args...>,
                  "gnomon: a cooperative launch needs the gpu; on the cpu, pass a count");
  }

 private:
  static index_t parallel_from() {
    if constexpr (requires { OP::parallel_from; }) {
      return OP::parallel_from;
    } else {
      return detail::thresholds.parallel_work / 4;
    }
  }
};

#if defined(__CUDACC__)
namespace detail {

template <class OP>
inline constexpr int kMaxThreads = 1024;

template <class OP>
  requires requires { OP::max_threads; }
inline constexpr int kMaxThreads<OP> = OP::max_threads;

template <class OP, class Arguments, int... I>
GNOMON_DETAIL_DEVICE void call_map(const Arguments& arguments,
                                   std::integer_sequence<int, I...> /*each*/) {
  OP::Map(item<I>(arguments)...);
}

/// `__grid_constant__` lets `Map` take a large argument by reference without a copy. One block is
/// asked for, or ptxas would spill registers to fit more.
template <class OP, class Arguments>
__global__ void __launch_bounds__(kMaxThreads<OP>, 1)
    run_kernel(const __grid_constant__ Arguments arguments) {
  call_map<OP>(arguments, Indices<Arguments::size>{});
}

/// Makes a cooperative OP of one that takes an index.
template <class OP>
struct EachIndex {
  static constexpr int max_threads = 256;

  template <class... Args>
  GNOMON_DETAIL_DEVICE static void Map(index_t count, const Args&... args) {
    const index_t stride = index_t{gridDim.x} * max_threads;
    GNOMON_DETAIL_NO_UNROLL
    for (index_t i = index_t{blockIdx.x} * max_threads + threadIdx.x; i < count; i += stride) {
      OP::Map(i, args...);
    }
  }
};

/// The steps before a launch that do not depend on the kernel. Not inlined, so that they are
/// compiled once.
struct ReadyLaunch {
  __attribute__((noinline)) ReadyLaunch(std::string (*name)(), const LaunchConfig& config,
                                        StreamArgument<gpu> given)
      : record{name, to_dim3(config.grid, name, given.caller),
               to_dim3(config.block, name, given.caller), config.shared_bytes, given.caller},
        stream(Runtime<gpu>::resolved(given.stream, {"Launch", given.caller})),
        guard(stream.device, {"Launch", given.caller}) {
    check_before_launch(record);
  }

  static dim3 to_dim3(const Dim3& dims, std::string (*name)(), SourceLocation caller) {
    if (!dims.fits_unsigned()) {
      Call{"Launch", caller}.fail(name(), " cannot have a grid or block of ",
                                  Shape{dims.x, dims.y, dims.z});
    }
    return {static_cast<unsigned>(dims.x), static_cast<unsigned>(dims.y),
            static_cast<unsigned>(dims.z)};
  }

  LaunchRecord record;
  StreamRef stream;
  DeviceGuard guard;
};

/// A container reaches a kernel as a view of it.
template <class T>
decltype(auto) kernel_argument(const T& argument) {
  if constexpr (requires { typename T::View; }) {
    return typename T::View(argument);
  } else {
    return argument;
  }
}

}  // namespace detail

template <class OP>
struct Kernel<OP, gpu> {
  /// Queues `OP::Map(i, args...)` for each i in [0, count).
  template <class... Args>
  static void Launch(detail::StreamArgument<gpu> stream, index_t count, const Args&... args) {
    detail::check_launch_count<OP>(count, stream.caller);
    if (count == 0) return;
    using Each = detail::EachIndex<OP>;
    const index_t blocks = detail::lesser<index_t>((count - 1) / Each::max_threads + 1, 1 << 24);
    start<Each>(stream, {blocks, Each::max_threads}, count, detail::kernel_argument(args)...);
  }

  /// Queues `OP::Map(args...)` for each thread of the grid.
  template <class... Args>
  static void Launch(detail::StreamArgument<gpu> stream, LaunchConfig config, const Args&... args) {
    start<OP>(stream, config, detail::kernel_argument(args)...);
  }

 private:
  /// Allows all that the card has, so that launches from several threads cannot lower each other's.
  /// It takes the kernel from the function that launches, since each file may have its own copy.
  template <class Body, class Arguments>
  static void allow_shared_memory(void (*kernel)(Arguments), std::size_t bytes, int device,
                                  const detail::Call& call) {
    static const std::size_t fixed_bytes = [&] {
      cudaFuncAttributes attributes{};
      detail::check_cuda(cudaFuncGetAttributes(&attributes, kernel), "cudaFuncGetAttributes", call);
      return attributes.sharedSizeBytes;
    }();
    if (fixed_bytes + bytes <= 48 * std::size_t{1024}) return;
    const int most =
        detail::GpuDevice::get(device, call).shared_bytes() - static_cast<int>(fixed_bytes);
    detail::check_cuda(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
        "cudaFuncSetAttribute", call);
  }

  template <class Body, class... Args>
  static void start(detail::StreamArgument<gpu> given, const LaunchConfig& config,
                    const Args&... args) {
    const detail::ReadyLaunch ready(detail::name_of<OP>, config, given);
    const detail::LaunchRecord& launch = ready.record;
    using Arguments = detail::Tuple<std::decay_t<const Args>...>;
    const Arguments arguments{{args}...};
    if (launch.shared_bytes > 0) {
      allow_shared_memory<Body, Arguments>(detail::run_kernel<Body, Arguments>, launch.shared_bytes,
                                           ready.stream.device, {"Launch", given.caller});
    }
    ++detail::activity.launches;
    detail::run_kernel<Body, Arguments>
        <<<launch.grid, launch.block, launch.shared_bytes, detail::native_of(ready.stream)>>>(
            arguments);
    CUDA_POST_KERNEL_CHECK(launch);
  }
};
#endif

}  // namespace gnomon
