#pragma once

#include <gnomon/expr/evaluator.hpp>

namespace gnomon {
namespace detail {

/// Both are contiguous and of one shape, and one at least is on a GPU.
template <class To, class From, int N, class T, class U>
void transfer(const Tensor<To, N, T>& destination, const Tensor<From, N, U>& source,
              const Call& call) {
  using Gpu = Runtime<std::conditional_t<std::is_same_v<To, cpu>, From, To>>;
  const index_t bytes = destination.size() * kSizeOf<T>;
  const StreamRef to = Runtime<To>::resolved(TensorAccess::stream(destination), call);
  const StreamRef from = Runtime<From>::resolved(TensorAccess::stream(source), call);
  if (bytes > 0) note_write(address_of(destination.data()), call.caller);
  if constexpr (std::is_same_v<To, From>) {
    Gpu::copy_between_devices(destination.data(), to, source.data(), from, bytes, call);
  } else {
    Gpu::copy_and_wait(destination.data(), source.data(), bytes,
                       std::is_same_v<To, cpu> ? from : to, call);
  }
}

/// The source's values in a contiguous tensor of its own device, made only if it is not one.
template <Expression E>
auto contiguous(const E& source, ContainerFor<E>& storage, SourceLocation caller) {
  using View = Tensor<HomeOf<E>, kRankOf<E>, const ValueOf<E>>;
  if constexpr (TensorLike<E>) {
    if (source.is_contiguous() && source.data() != nullptr) return View(source);
  }
  storage = ContainerFor<E>(source, caller);
  return View(storage);
}

template <class Destination, class E>
void copy_across(Destination& destination, const E& source, const Call& call) {
  using To = DeviceOf<Destination>;
  using T = ValueOf<E>;
  ContainerFor<E> storage;
  const auto packed = contiguous(source, storage, call.caller);
  if constexpr (kRankOf<E> == kRankOf<Destination> &&
                std::is_same_v<decltype(destination.data()), T*>) {
    if (destination.shape() == packed.shape() && destination.is_contiguous() &&
        destination.data() != nullptr) {
      return transfer(destination, packed, call);
    }
  }
  const StreamRef stream =
      destination.data() != nullptr ? TensorAccess::stream(destination) : default_stream<To>;
  const TensorContainer<To, kRankOf<E>, T> arrived(packed.shape(), stream, call.caller);
  transfer(arrived, packed, call);
  Evaluator<To>::template update<Update::write>(destination, arrived, call.caller);
}

template <class xpu, Expression E>
auto moved_to(const E& source, const Call& call) {
  using Result = TensorContainer<xpu, kRankOf<E>, ValueOf<E>>;
  if constexpr (kOneOf<DeviceOf<E>, xpu, AnyDevice>) {
    return Result(source, call.caller);
  } else {
    ContainerFor<E> storage;
    const auto packed = contiguous(source, storage, call.caller);
    Result result(packed.shape(), nullptr, call.caller);
    transfer(result, packed, call);
    return result;
  }
}

}  // namespace detail

/// Like `destination = source`, in any direction. Host memory is ready, and free to reuse, on
/// return.
template <detail::TensorLike Destination, Expression E>
void copy(Destination&& destination, const E& source,
          SourceLocation caller = SourceLocation::current()) {
  using To = detail::DeviceOf<Destination>;
  using From = detail::DeviceOf<E>;
  using T = detail::ValueOf<Destination>;
  const detail::Call call{"copy", caller};
  if constexpr (!detail::kOneOf<From, To, detail::AnyDevice>) {
    detail::copy_across(destination, detail::in_precision_for<T>(source), call);
  } else {
    if constexpr (std::is_same_v<From, gpu>) {
      const auto device_of = [&](detail::StreamRef stream) {
        return detail::Runtime<To>::resolved(stream, call).device;
      };
      if (destination.data() != nullptr &&
          device_of(detail::TensorAccess::stream(destination)) !=
              device_of(detail::as_expr(source).template first_stream<To>())) {
        return detail::copy_across(destination, detail::in_precision_for<T>(source), call);
      }
    }
    detail::Evaluator<To>::template update<detail::Update::write>(destination, source, caller);
  }
}

template <Expression E>
[[nodiscard]] auto to_cpu(const E& source, SourceLocation caller = SourceLocation::current()) {
  return detail::moved_to<cpu>(source, {"to_cpu", caller});
}

template <Expression E>
[[nodiscard]] auto to_gpu(const E& source, SourceLocation caller = SourceLocation::current()) {
  return detail::moved_to<gpu>(source, {"to_gpu", caller});
}

}  // namespace gnomon
