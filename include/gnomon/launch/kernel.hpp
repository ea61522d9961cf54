#pragma once

#include <string>
#include <string_view>

#include <gnomon/launch/cpu_launch.hpp>
#include <gnomon/launch/gpu_launch.hpp>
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

/// Compilers spell it `... [with OP = axpy; ...]` or `... [OP = axpy]`. The result is never freed.
__attribute__((noinline, cold)) inline const char* name_in_signature(std::string_view text) {
  text.remove_prefix(lesser(text.find("OP = ") + 5, text.size()));
  const std::size_t length = lesser(lesser(text.find(';'), text.rfind(']')), text.size());
  char* const name = new char[length + 1]{};
  text.copy(name, length);
  return name;
}

template <class OP>
const char* name_of() {
  if constexpr (requires { OP::name; }) {
    return OP::name;
  } else {
    static const char* const name = name_in_signature(__PRETTY_FUNCTION__);
    return name;
  }
}

template <class OP>
void check_launch_count(index_t count, SourceLocation caller) {
  if (count < 0) Call{"Launch", caller}.fail(name_of<OP>(), " cannot run ", count, " times");
}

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
    const detail::WholeAssignment whole({"Launch", stream.caller});
    if (count < parallel_from() && !detail::is_watched()) {
      ++detail::activity.launches;
      for (index_t i = 0; i < count; ++i) OP::Map(i, args...);
    } else {
      start(stream.caller, count, args...);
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
  template <class... Args>
  class Recorded final : public detail::RecordedLaunch {
   public:
    Recorded(SourceLocation caller, index_t count, Args&... args)
        : caller_(caller), count_(count), arguments_{{detail::Kept<Args>(args)}...} {}

    void repeat(detail::StreamRef /*stream*/) override {
      repeat(detail::Indices<sizeof...(Args)>{});
    }

   private:
    template <int... Ix>
    void repeat(std::integer_sequence<int, Ix...> /*each*/) {
      start(caller_, count_,
            static_cast<detail::Repeated<Args>&>(
                static_cast<detail::TupleItem<Ix, detail::Kept<Args>>&>(arguments_).value)...);
    }

    SourceLocation caller_;
    index_t count_;
    detail::Tuple<detail::Kept<Args>...> arguments_;
  };

  template <class... Args>
  __attribute__((noinline)) static void start(SourceLocation caller, index_t count, Args&... args) {
    const auto run = [&](index_t begin, index_t end) {
      for (index_t i = begin; i < end; ++i) OP::Map(i, args...);
    };
    if (detail::is_watched()) {
      detail::expect_bytes(detail::bytes_of_tensors(args...));
      if (detail::this_thread.recording != nullptr) return record(caller, count, args...);
    }
    const index_t threads = count < parallel_from() ? 1 : detail::cpu_threads();
    auto work = detail::CpuWork::of({detail::name_of<OP>, caller}, count,
                                    static_cast<int>(detail::lesser(threads, count)), run);
    if constexpr (std::is_base_of_v<detail::LimitsItsThreads, OP>) {
      work.threads = detail::lesser(work.threads, OP::most_threads(args...));
    } else if (detail::has_chooser() && is_tunable(count)) {
      detail::apply_choice(work, detail::signature_of<std::decay_t<Args>...>);
    }
    detail::run_on_cpu(work);
  }

  template <class... Args>
  __attribute__((cold)) static void record(SourceLocation caller, index_t count, Args&... args) {
    const detail::Call call{"Launch", caller};
    detail::this_thread.recording->check_device(false, call);
    if constexpr (detail::CanRepeat<OP, Args...>) {
      detail::this_thread.recording->add(new Recorded<Args...>(caller, count, args...));
    } else {
      call.fail<Error>("a Graph keeps constant copies of the arguments, which ",
                       detail::name_of<OP>(), " cannot take; pass a pointer");
    }
  }

  /// An OP's own `parallel_from` may be what keeps it from a race.
  static bool is_tunable(index_t count) {
    constexpr bool kHasLimit = requires { OP::parallel_from; };
    return count > 1 && detail::WholeAssignment::is_outermost() &&
           (!kHasLimit || count >= parallel_from());
  }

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

template <class OP, class Arguments, int... Ix>
GNOMON_DETAIL_DEVICE void call_map(const Arguments& arguments,
                                   std::integer_sequence<int, Ix...> /*each*/) {
  OP::Map(item<Ix>(arguments)...);
}

/// As a base of an OP, says whether it may call `stop_requested`, which costs each warp a little.
template <bool>
struct Polls {};

/// As a base of a cooperative OP, makes it run even after a stop. That is for one that writes what
/// the host or a library, which do not stop, must be able to trust.
struct Unstoppable : Polls<false> {};

/// `__grid_constant__` lets `Map` take a large argument by reference without a copy. One block is
/// asked for, or ptxas would spill registers to fit more.
template <class OP, class Arguments>
__global__ void __launch_bounds__(kMaxThreads<OP>, 1)
    run_kernel(const __grid_constant__ Arguments arguments, const StopFlag stop) {
  // A block must decide as one, or some of it would miss a barrier. The load may be cached, since
  // it only has to see a stop from before the kernel began.
  if constexpr (!std::is_base_of_v<Unstoppable, OP>) {
    if (stop.word != nullptr && __syncthreads_or(*stop.word == stop.ticket ? 1 : 0) != 0) return;
  }
  if constexpr (!std::is_base_of_v<Polls<false>, OP>) {
    if (thread_in_block() % 32 == 0) stop_flag_of_warp() = stop;
    __syncwarp();
  }
  call_map<OP>(arguments, Indices<Arguments::size>{});
}

/// Makes a cooperative OP of one that takes an index.
template <class OP>
struct EachIndex {
  static constexpr int max_threads = kLargestChosenBlock;

  template <class... Args>
  GNOMON_DETAIL_DEVICE static void Map(index_t count, const Args&... args) {
    const index_t stride = index_t{gridDim.x} * blockDim.x;
    GNOMON_DETAIL_NO_UNROLL
    for (index_t i = index_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
      OP::Map(i, args...);
    }
  }
};

/// A launch inside an assignment is not tuned.
__attribute__((noinline)) inline LaunchConfig config_for_each(index_t count, const LaunchSite& site,
                                                              const char* (*signature)(),
                                                              StreamRef stream) {
  LaunchChoice choice;
  if (has_chooser() && this_thread.depth == 0 && count > 1) {
    choice = this_thread.chooser->choose(
        {.form = TunableLaunch::each_index,
         .site = site,
         .signature = signature,
         .lanes = count,
         .stream = Runtime<gpu>::resolved(stream, {"Launch", site.caller}),
         .name_of_card = Runtime<gpu>::name_of_card});
  }
  const index_t block = LaunchChoice::or_default(choice.block, 256);
  const index_t each_block = block * LaunchChoice::or_default(choice.items, 1);
  return {lesser<index_t>((count - 1) / each_block + 1, 1 << 24), block};
}

inline dim3 to_dim3(const Dim3& dims, const LaunchSite& site) {
  if (!dims.fits_unsigned()) {
    Call{"Launch", site.caller}.fail(site.name(), " cannot have a grid or block of ",
                                     Shape{dims.x, dims.y, dims.z});
  }
  return {static_cast<unsigned>(dims.x), static_cast<unsigned>(dims.y),
          static_cast<unsigned>(dims.z)};
}

__attribute__((noinline)) inline void launch_kernel(LaunchRecord launch, const LaunchConfig& config,
                                                    index_t tensor_bytes) {
  launch.grid = to_dim3(config.grid, launch.site);
  launch.block = to_dim3(config.block, launch.site);
  launch.shared_bytes = config.shared_bytes;
  if (is_watched()) expect_bytes(tensor_bytes);
  launch_on_gpu(launch);
}

/// The shared memory that a kernel has without asking at its launch, on the device last asked.
class StaticShared {
 public:
  __attribute__((noinline)) int bytes(const void* kernel, int device, const Call& call) {
    if (device == device_) return bytes_;
    const DeviceGuard guard(device, call);
    cudaFuncAttributes attributes{};
    check_cuda(cudaFuncGetAttributes(&attributes, kernel), "cudaFuncGetAttributes", call);
    device_ = device;
    return bytes_ = static_cast<int>(attributes.sharedSizeBytes);
  }

  /// Allows all that the card has, so that launches from several threads cannot lower each other's.
  /// The kernel comes from the function that launches, since each file may have its own copy.
  __attribute__((noinline)) void allow_more(const void* kernel, const LaunchRecord& launch) {
    const Call call{"Launch", launch.site.caller};
    const int fixed_bytes = bytes(kernel, launch.stream.device, call);
    if (static_cast<std::size_t>(fixed_bytes) + launch.shared_bytes <= 48 * std::size_t{1024})
      return;
    const int most = GpuDevice::get(launch.stream.device, call).shared_bytes() - fixed_bytes;
    check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
               "cudaFuncSetAttribute", call);
  }

 private:
  int device_ = -1;
  int bytes_ = 0;
};

template <class OP, class Arguments>
inline thread_local constinit StaticShared static_shared;

/// A container reaches a kernel as a view of it.
template <class T>
decltype(auto) kernel_argument(const T& argument) {
  if constexpr (PassedAsView<T>) {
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
    const LaunchConfig config =
        detail::config_for_each(count, {detail::name_of<OP>, stream.caller},
                                detail::signature_of<std::decay_t<Args>...>, stream.stream);
    start<detail::EachIndex<OP>>(stream, config, count, detail::kernel_argument(args)...);
  }

  /// Queues `OP::Map(args...)` for each thread of the grid.
  template <class... Args>
  static void Launch(detail::StreamArgument<gpu> stream, LaunchConfig config, const Args&... args) {
    start<OP>(stream, config, detail::kernel_argument(args)...);
  }

 private:
  template <class Body, class... Args>
  static void start(detail::StreamArgument<gpu> given, const LaunchConfig& config,
                    const Args&... args) {
    using Arguments = detail::Tuple<std::decay_t<const Args>...>;
    const Arguments arguments{{args}...};
    detail::launch_kernel({{detail::name_of<OP>, given.caller},
                           given.stream,
                           issue<Body, Arguments>,
                           &arguments,
                           sizeof arguments},
                          config, detail::bytes_of_tensors(args...));
  }

  template <class Body, class Arguments>
  static void issue(const detail::LaunchRecord& launch) {
    if (launch.shared_bytes > 0) {
      detail::static_shared<Body, Arguments>.allow_more(
          reinterpret_cast<const void*>(detail::run_kernel<Body, Arguments>), launch);
    }
    detail::run_kernel<Body, Arguments>
        <<<launch.grid, launch.block, launch.shared_bytes, launch.native>>>(
            *static_cast<const Arguments*>(launch.arguments), launch.stop);
    CUDA_POST_KERNEL_CHECK(launch);
  }
};
#endif

}  // namespace gnomon
