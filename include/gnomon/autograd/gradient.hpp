#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <gnomon/autograd/storage.hpp>
#include <gnomon/expr/reduce.hpp>

// A variable's gradient, and how the shares that its mentions get are added up in it.
namespace gnomon::detail {

/// Kernels that take shares of one type to a gradient. They serve every rank.
struct GradientKernels {
  struct Sum {
    Strided to;
    Strided from;
  };

  int from_bytes;
  Allocator allocate;
  void (*fill)(const Strided& to, index_t size, double value, const Call& call);
  void (*add)(const Sum& sum, const Region& region, const Call& call);
  /// One or two sums from `region` to `kept`, which share their launches.
  void (*sum)(Span<const Sum> sums, const Region& region, const Region& kept, const Call& call);
};

template <class xpu, class T>
void fill_gradient(const Strided& to, index_t size, double value, const Call& call) {
  Evaluator<xpu>::store(Tensor<xpu, 1, T>(static_cast<T*>(to.data), Shape{size}, to.stream),
                        in_lanes<T>(value), call);
}

template <class xpu, class From, class To>
void add_share(const GradientKernels::Sum& sum, const Region& region, const Call& call) {
  Execution<xpu, Store<Leaf<From>, To>> execution(call, {{}, {}, true});
  execution.statement.enter_destination(0, 0, sum.to.over(region, kSizeOf<To>), region.shape());
  enter_input(execution.statement.slots[1], sum.from.over(region, kSizeOf<From>));
  execution.template run<true>();
}

template <class xpu, class From, class To>
void sum_shares(Span<const GradientKernels::Sum> sums, const Region& region, const Region& kept,
                const Call& call) {
  using Sum = Store<Reduction<Fold<From, Plus>, Leaf<From>, false>, To>;
  Execution<xpu, Sum, Sum> execution(call, Sum{}, Sum{});
  Statement& statement = execution.statement;
  for (int k = 0; k < 2; ++k) {
    // A result with no elements is not computed.
    const Region own = k < sums.size ? kept : Region{1, {}};
    const GradientKernels::Sum& sum = sums[lesser(k, sums.size - 1)];
    statement.enter_destination(k, 0, sum.to.over(own, kSizeOf<To>), own.shape());
    statement.slots[3 * k + 1].operand = {.role = Role::reduction, .element_bytes = kSizeOf<From>};
    SlotPlan& input = statement.slots[3 * k + 2];
    enter_input(input, sum.from.over(region, kSizeOf<From>));
    for (int axis = 0; axis < kMaxRank; ++axis) {
      const bool is_summed = axis < region.rank && kept.extents[axis] == 1;
      execution.hidden[2 * k][axis] = is_summed ? region.extents[axis] : 1;
      execution.hidden[2 * k + 1][axis] = is_summed ? std::exchange(input.stride[axis], 0) : 0;
    }
  }
  execution.run();
}

template <class xpu, class From, class To = From>
const GradientKernels& gradient_kernels() {
  static const GradientKernels kKernels{kSizeOf<From>, Runtime<xpu>::scratch,
                                        fill_gradient<xpu, To>, add_share<xpu, From, To>,
                                        sum_shares<xpu, From, To>};
  return kKernels;
}

/// What a tape knows of a variable. Its elements lie as the variable's do.
struct Gradient {
  Gradient(const GradientKernels& own_kernels, index_t elements, HeldStream own_stream)
      : kernels(own_kernels), size(elements), stream(std::move(own_stream)) {}

  int element_bytes() const { return kernels.from_bytes; }
  Memory allocate(const Call& call) const {
    return kernels.allocate(size * element_bytes(), stream.ref, call);
  }
  Strided flat(void* data) const { return {data, {{1}}, stream.ref}; }

  /// Gives `kept` its memory, with zeros, unless it has some.
  void keep_zeros(const Call& call) {
    if (is_kept) return;
    Memory zeros = allocate(call);
    kernels.fill(flat(zeros.get()), size, 0, call);
    kept = std::move(zeros);
    is_kept = true;
  }

  struct Opened {
    Strided view;
    /// Otherwise the view is to be written.
    bool adds;
  };

  /// Makes `total` ready for a share at some positions of a region, which covers the whole gradient
  /// if it has `covered` elements.
  Opened open(const Positions& at, index_t covered, const Call& call) {
    if (total == nullptr) {
      temporary = allocate(call);
      total = temporary.get();
    }
    const bool adds = std::exchange(has_shares, true);
    if (!adds && covered < size) kernels.fill(flat(total), size, 0, call);
    return {{static_cast<char*>(total) + at.origin * element_bytes(), at.strides, stream.ref},
            adds};
  }

  /// Forgets a backward pass.
  void close() noexcept {
    temporary.reset();
    total = nullptr;
    has_shares = is_reached = is_listed = false;
    wanted_by = 0;
  }

  const GradientKernels& kernels;
  const index_t size;
  HeldStream stream;
  /// What `Variable::grad` shows.
  Memory kept;
  bool is_kept = false;
  /// Whether a Variable stands for it, and not only a part of a statement.
  bool is_named = false;

  /// The tape that has recorded its statement, or 0; and the `backward` that has used that up.
  std::uint64_t tape = 0;
  SourceLocation spent_at;

  // During a backward pass. Other threads' tapes may look at the first, if they hold it constant.
  std::atomic<std::uint64_t> wanted_by{0};
  bool is_reached = false;
  bool is_listed = false;
  void* total = nullptr;
  bool has_shares = false;
  Memory temporary;
};

/// What a variable is a handle to. A part of a statement that has to be stored has one too.
struct Value {
  std::shared_ptr<Storage> storage;
  std::shared_ptr<Gradient> gradient;
};

template <class xpu, class T>
std::shared_ptr<Gradient> new_gradient(index_t size, const HeldStream& stream) {
  return std::make_shared<Gradient>(gradient_kernels<xpu, compute_t<T>>(), size, stream);
}

/// A place where a formula reads a variable.
struct Mention {
  std::shared_ptr<Gradient> gradient;
  Positions at;
  /// From the type in which the formula's shares are computed.
  const GradientKernels* kernels = nullptr;
  /// Mentions with one number get equal shares, as both sides of a sum do. With 0 that is `dy`.
  int share_number = 0;
};

/// A mention's share for each element of a region.
struct Share {
  Gradient* gradient;
  Positions at;
  const GradientKernels* kernels;
  Strided values;
};

/// Adds shares to their gradients in order, summed along the axes that each is broadcast along.
inline void add_shares(Span<const Share> shares, const Region& region, const Call& call) {
  for (int next = 0; next < shares.size;) {
    const Share* const first = &shares[next];
    const GradientKernels& kernels = *first->kernels;
    const Region kept = first->at.distinct(region);
    if (kept.size() == region.size()) {
      kernels.add({first->gradient->open(first->at, 0, call).view, first->values}, region, call);
      ++next;
      continue;
    }
    const bool has_twin = next + 1 < shares.size && first[1].kernels == &kernels &&
                          first[1].gradient != first->gradient &&
                          same_numbers(first[1].at.distinct(region).extents, kept.extents);
    const int count = has_twin ? 2 : 1;
    GradientKernels::Sum sums[2];
    Gradient::Opened opened[2];
    Memory addends[2];
    for (int k = 0; k < count; ++k) {
      Gradient& gradient = *first[k].gradient;
      opened[k] = gradient.open(first[k].at, kept.size(), call);
      sums[k] = {opened[k].view, first[k].values};
      if (!opened[k].adds) continue;
      const StreamRef stream = gradient.stream.ref;
      addends[k] = kernels.allocate(kept.size() * gradient.element_bytes(), stream, call);
      sums[k].to = {addends[k].get(), kept.packed_strides(), stream};
    }
    kernels.sum({sums, count}, region, kept, call);
    for (int k = 0; k < count; ++k) {
      if (opened[k].adds) first[k].gradient->kernels.add({opened[k].view, sums[k].to}, kept, call);
    }
    next += count;
  }
}

}  // namespace gnomon::detail
