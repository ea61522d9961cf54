#pragma once

#include <string>
#include <vector>

#include <gnomon/distributed/exchange.hpp>
#include <gnomon/distributed/rank_device.hpp>
#include <gnomon/io/named_tensor.hpp>
#include <gnomon/launch/whole_assignment.hpp>
#include <gnomon/plan/overlap.hpp>

namespace gnomon {

class SharedInterruptScope;

namespace detail {
struct RankProgram;
}

/// The processes of a job, as one of them sees them. `run_distributed` makes it.
/// Every rank must call the same collectives in the same order, from one thread at a time. If their
/// calls differ, all of them throw, with nothing written.
class Communicator {
 public:
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  int rank() const { return world_.rank(); }
  int size() const { return world_.size(); }
  /// Among the ranks of this host.
  int local_rank() const { return world_.local_rank(); }
  /// The rank's GPU; -1 in a job for the cpu.
  int device() const { return device_.ordinal; }
  /// The same on every rank.
  bool uses_nccl() const { return device_.link != nullptr; }

  /// Replaces each element by its sum, mean, maximum or minimum over the ranks.
  template <detail::TensorLike Target>
  void all_reduce(const Target& tensor, ReduceOp op = ReduceOp::sum,
                  SourceLocation caller = SourceLocation::current()) {
    using T = detail::ValueOf<Target>;
    const detail::Call call{"all_reduce", caller};
    if (op == ReduceOp::mean && !detail::kFloating<T>) call.fail("a mean needs floating elements");
    if (op == ReduceOp::sum && std::is_same_v<T, bool>) {
      call.fail("bool has no sum; ReduceOp::max is any, and ReduceOp::min is all");
    }
    const detail::ErasedTensor target = checked_target(tensor, call);
    run({detail::Exchange::all_reduce, target, target, 0, op, detail::kHostReduction<T>}, call);
  }

  /// Likewise for the gradient of each of some `Parameters`.
  template <template <class> class AnyParameters, class xpu>
    requires requires { &AnyParameters<xpu>::state; }
  void all_reduce(const AnyParameters<xpu>& parameters, ReduceOp op = ReduceOp::sum,
                  SourceLocation caller = SourceLocation::current()) {
    parameters.for_each([&](const std::string& /*name*/, const auto& /*value*/,
                            const auto& gradient) { all_reduce(gradient, op, caller); });
  }

  /// Gives every rank the elements of rank `root`.
  template <detail::TensorLike Target>
  void broadcast(const Target& tensor, int root = 0,
                 SourceLocation caller = SourceLocation::current()) {
    const detail::Call call{"broadcast", caller};
    broadcast_erased(checked_target(tensor, call), root, call);
  }

  /// Likewise for each entry of a checkpoint, such as an optimiser's `state()`.
  void broadcast(const std::vector<NamedTensor>& entries, int root = 0,
                 SourceLocation caller = SourceLocation::current()) {
    const detail::Call call{"broadcast", caller};
    for (const NamedTensor& entry : entries) {
      const detail::ErasedTensor tensor = entry.tensor();
      if (!tensor.writable) call.fail<Error>("\"", entry.name_, "\" is const or a temporary");
      broadcast_erased(checked_target(tensor, call), root, call);
    }
  }

  /// All ranks' tensors along a new first axis, on the tensor's stream.
  template <detail::TensorLike Source>
  [[nodiscard]] auto all_gather(const Source& tensor,
                                SourceLocation caller = SourceLocation::current()) {
    const detail::Call call{"all_gather", caller};
    const detail::ErasedTensor source = checked_source(detail::erased(tensor), call);
    TensorContainer<detail::DeviceOf<Source>, Source::rank + 1, detail::ValueOf<Source>> all(
        detail::with_axis(tensor.shape(), 0, size()), source.stream, caller);
    run({detail::Exchange::all_gather, source, detail::erased(all)}, call);
    return all;
  }

  /// Returns once every rank has called it. It does not wait for work queued on a GPU.
  void barrier(SourceLocation caller = SourceLocation::current()) {
    const detail::Intent intent{{"barrier", caller}, ""};
    watched({[] { return "barrier"; }, caller}, 0, intent, [&] { agreement_.run(intent, [] {}); });
  }

 private:
  friend SharedInterruptScope;
  friend detail::RankProgram;

  Communicator() = default;
  ~Communicator() = default;

  detail::ErasedTensor checked_source(detail::ErasedTensor source, const detail::Call& call) const {
    detail::refuse_during_capture(call);
    if (!source.has_shape) call.fail("the tensor has no shape yet");
    if (source.packer->on_host) return source;
    if (device() < 0) call.fail<Error>("a gpu tensor needs run_distributed<gpu>");
    source.stream = device_.resolved(source.stream, call);
    if (source.stream.device != device()) {
      call.fail<Error>("the tensor is on device ", source.stream.device,
                       " and this rank has device ", device(), "; copy it there first");
    }
    return source;
  }

  template <detail::TensorLike Target>
  detail::ErasedTensor checked_target(const Target& tensor, const detail::Call& call) const {
    static_assert(std::is_same_v<decltype(tensor.data()), detail::ValueOf<Target>*>,
                  "gnomon: this collective writes to its tensor, whose elements are const");
    return checked_target(detail::erased(tensor), call);
  }

  detail::ErasedTensor checked_target(const detail::ErasedTensor& tensor,
                                      const detail::Call& call) const {
    const detail::ErasedTensor target = checked_source(tensor, call);
    const detail::ByteView& view = target.view;
    if (view.size() == 0) return target;
    if (detail::repeats_an_element(view.rank, view.extent, view.stride)) {
      call.fail("the tensor of shape ", target.shape(), " repeats an element");
    }
    detail::note_write(reinterpret_cast<index_t>(view.data), call.caller);
    return target;
  }

  void broadcast_erased(const detail::ErasedTensor& target, int root, const detail::Call& call) {
    if (root < 0 || root >= size())
      call.fail("root ", root, " is not among the ", size(), " ranks");
    run({detail::Exchange::broadcast, target, target, root}, call);
  }

  void run(const detail::Exchange& exchange, const detail::Call& call) {
    const detail::Intent intent{call, exchange.details()};
    detail::DeviceLink* const link = exchange.is_on_host() ? nullptr : device_.link.get();
    watched(exchange.site(call.caller), exchange.result.view.bytes(), intent, [&] {
      if (link != nullptr && link->serves(exchange)) {
        link->queue(exchange, intent, agreement_);
      } else {
        detail::exchange_through_host(exchange, intent, agreement_, world_);
      }
    });
  }

  /// Makes a collective one assignment, which this rank's own interrupts cannot cut short. Its time
  /// in a profile includes the wait for the other ranks.
  template <class Collective>
  static void watched(const detail::LaunchSite& site, index_t bytes, const detail::Intent& intent,
                      const Collective& collective) {
    using namespace detail;
    refuse_during_capture(intent.call);
    deliver_interrupt(intent.call);
    const HeldInterrupts held(intent.call);
    const WholeAssignment whole(intent.call);
    const std::int64_t start = RunningProfiles::any() ? steady_nanoseconds() : 0;
    collective();
    if (start == 0) return;
    RunningProfiles::add({site, bytes, -1, static_cast<std::uintptr_t>(thread_number()), start,
                          steady_nanoseconds() - start});
  }

  detail::MpiWorld world_;
  detail::Agreement agreement_{world_};
  detail::RankDevice device_;
};

}  // namespace gnomon
