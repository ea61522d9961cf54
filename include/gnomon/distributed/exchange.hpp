#pragma once

#include <gnomon/distributed/agreement.hpp>
#include <gnomon/distributed/host_reduction.hpp>
#include <gnomon/io/erased_tensor.hpp>

namespace gnomon::detail {

/// A collective on tensors of any device, rank and type.
struct Exchange {
  enum Kind { all_reduce, broadcast, all_gather };

  Kind kind;
  ErasedTensor source;
  /// The source itself, except that a gather's is new and packed.
  ErasedTensor result;
  int root = 0;
  ReduceOp op = ReduceOp::sum;
  HostReduction reduction{};

  bool is_on_host() const { return source.packer->on_host; }
  bool sends_from(int rank) const { return kind != broadcast || rank == root; }
  bool writes_on(int rank) const { return kind != broadcast || rank != root; }
  /// Where a rank's own elements lie in the packed result.
  index_t offset_of(int rank) const { return kind == all_gather ? rank * source.view.bytes() : 0; }

  LaunchSite site(SourceLocation caller) const {
    if (kind == all_reduce) return {[] { return "all_reduce"; }, caller};
    if (kind == broadcast) return {[] { return "broadcast"; }, caller};
    return {[] { return "all_gather"; }, caller};
  }

  std::string details() const {
    constexpr const char* kOps[] = {"sum", "mean", "max", "min"};
    std::string text;
    if (kind == all_reduce) append(text, {" (", kOps[static_cast<int>(op)], ")"});
    if (kind == broadcast) append(text, {" from rank ", root});
    append(text, {" of ", info_of(source.type).name, " ",
                  NumberList{source.view.extent.data(), source.view.rank}, " on the ",
                  is_on_host() ? "cpu" : "gpu"});
    return text;
  }
};

/// A way between the ranks' GPUs that does not pass through the host.
class DeviceLink {
 public:
  DeviceLink(const DeviceLink&) = delete;
  DeviceLink& operator=(const DeviceLink&) = delete;
  virtual ~DeviceLink() = default;

  /// The answer depends only on what the ranks agree on.
  virtual bool serves(const Exchange& exchange) const = 0;
  /// Queues it on the source's stream.
  virtual void queue(const Exchange& exchange, const Intent& intent, Agreement& agreement) = 0;
  /// Waits for what is queued. Every rank calls it.
  virtual void close(const Call& call) = 0;

 protected:
  DeviceLink() = default;
};

/// Through MPI. A packed tensor of the CPU travels from where it is, and any other through a copy.
inline void exchange_through_host(const Exchange& exchange, const Intent& intent,
                                  Agreement& agreement, const MpiWorld& world) {
  ByteView source = exchange.source.view;
  const ByteView& result = exchange.result.view;
  const bool gathers = exchange.kind == Exchange::all_gather;
  if (source.size() == 0 || (world.size() == 1 && !gathers)) return agreement.run(intent, [] {});
  if (source.rank == 0) {
    source.rank = 1;  // A Packer needs an axis.
    source.extent[0] = 1;
  }
  const Call& call = intent.call;
  const Packer& packer = *exchange.source.packer;
  const StreamRef stream = exchange.source.stream;
  const bool is_staged = !packer.on_host || !result.is_packed();
  const Memory staging = Runtime<cpu>::scratch(is_staged ? result.bytes() : 0, {}, call);
  const Memory wide =
      Runtime<cpu>::scratch(exchange.reduction.scratch_bytes * result.size(), {}, call);
  char* const packed = is_staged ? static_cast<char*>(staging.get()) : result.data;
  if ((is_staged || gathers) && exchange.sends_from(world.rank())) {
    packer.pack(packed + exchange.offset_of(world.rank()), source, stream, call);
  }
  agreement.run(intent, [&] {
    if (gathers) {
      world.all_gather(packed, source.bytes(), call);
    } else if (exchange.kind == Exchange::broadcast) {
      world.broadcast(packed, source.bytes(), exchange.root, call);
    } else {
      exchange.reduction.run(world, packed, wide.get(), source.size(), exchange.op, call);
    }
  });
  if (is_staged && exchange.writes_on(world.rank())) packer.unpack(result, packed, stream, call);
}

}  // namespace gnomon::detail
