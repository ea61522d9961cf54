#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <gnomon/interop/element_iterator.hpp>
#include <gnomon/interop/element_reader.hpp>
#include <gnomon/interop/produced_parts.hpp>
#include <gnomon/interop/stream_loan.hpp>

namespace gnomon {
namespace detail {

/// What `elements_of` returns. Its copies share all that the iterators read.
template <class xpu, class E, class Result>
class ElementRange {
  using Reader = ElementReader<xpu, E::rank, NodeOf<E>, Result>;

 public:
  using iterator = ElementIterator<xpu, Reader>;

  ElementRange(E expr, StreamRef stream, const Call& call)
      : shared_(std::make_shared<const Shared>(std::move(expr), stream, call)) {}

  index_t size() const { return shared_->expr.extents.size(); }
  iterator begin() const& { return {shared_->reader, 0}; }
  iterator end() const& { return {shared_->reader, size()}; }

  // The iterators would outlive what they read: give the range a name first.
  void begin() const&& = delete;
  void end() const&& = delete;

 private:
  struct Shared {
    Shared(E given, StreamRef stream, const Call& call)
        : expr(std::move(given)),
          loan(stream, call),
          parts(prepare(call)),
          reader(expr, std::is_same_v<xpu, gpu> && E::Node::checks_indices
                           ? Runtime<xpu>::fault_slot(loan.stream, call)
                           : FaultSlot{}) {}

    std::vector<Memory> prepare(const Call& call) {
      for (int slot = 0; slot < E::Node::slots; ++slot) {
        const Operand& operand = expr.slots[slot].operand;
        if (operand.low != operand.high) loan.take_from(operand.stream);
      }
      return produce_parts<xpu>(expr, loan.stream, call);
    }

    /// Declared before the loan, which must end before any container that this owns is freed.
    E expr;
    StreamLoan<xpu> loan;
    std::vector<Memory> parts;
    Reader reader;
  };

  std::shared_ptr<const Shared> shared_;
};

template <class Device, class E>
using RangeDevice = std::conditional_t<std::is_void_v<Device>, HomeOf<E>, Device>;

}  // namespace detail

/// The elements in row-major order, as a random-access range that computes each one when it is
/// read. A tensor's can be written. `stream` is the one on which they will be used. Only an
/// expression that fits either device needs to be told which.
template <class Device = void, Expression E>
[[nodiscard]] auto elements_of(
    E&& source, detail::StreamArgument<detail::RangeDevice<Device, E>> stream = nullptr,
    SourceLocation caller = SourceLocation::current()) {
  using xpu = detail::RangeDevice<Device, E>;
  static_assert(detail::kOneOf<detail::DeviceOf<E>, xpu, detail::AnyDevice>,
                "gnomon: mixed devices: move the expression with to_cpu or to_gpu");
  const detail::Call call{"elements_of", caller};
  auto expr = detail::gatherable(std::forward<E>(source), call);
  if constexpr (detail::TensorLike<E>) {
    using Element = decltype(*source.data());
    return detail::ElementRange<xpu, decltype(expr), Element>(std::move(expr), stream.stream, call);
  } else {
    return detail::ElementRange<xpu, decltype(expr), detail::ValueOf<E>>(std::move(expr),
                                                                         stream.stream, call);
  }
}

}  // namespace gnomon
