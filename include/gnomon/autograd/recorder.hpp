#pragma once

#include <vector>

#include <gnomon/autograd/journal.hpp>
#include <gnomon/autograd/tracked.hpp>

namespace gnomon::detail {

/// Whether a plain formula reads each of its tensors just where its slots point, and has no
/// effects.
template <class Node>
constexpr bool is_elementwise() {
  if constexpr (Node::kind == NodeKind::map && !Node::calls_user) {
    return []<class Each, class... Child>(IndexedTuple<Each, Child...>* /*children*/) {
      return (is_elementwise<Child>() && ...);
    }(kNull<decltype(Node::children)>);
  } else {
    return Node::kind < NodeKind::map;
  }
}

/// Records one statement. It computes each operator in it once, and makes the copies that its
/// entries need. Meanwhile the thread's writes are its own, which no tape has to know of.
template <class xpu>
class Recorder {
 public:
  /// Given `borrowed`, it lists the plain tensors there and makes no copies of them.
  Recorder(Journal& journal, const Call& named, std::vector<Operand>* borrowed = nullptr)
      : call(named), journal_(journal), borrowed_(borrowed) {}

  /// Without `has_memory` it stands for values that nothing will read.
  template <class T>
  Value new_value(index_t size, StreamRef stream, bool has_memory) const {
    auto storage = new_storage<xpu>(has_memory ? size * kSizeOf<T> : 0, stream, call);
    auto gradient = new_gradient<xpu, T>(size, storage->stream);
    return {std::move(storage), std::move(gradient)};
  }

  void add(std::unique_ptr<Entry> entry, const Value& result) {
    entry->result = result.gradient;
    entry->line = call.caller;
    journal_.add(std::move(entry));
  }

  /// What a `Tracked` node stands for. `kMasked` says that a `where` may rule out some of it.
  template <bool kMasked, class Source>
  Value value_of(const Source& source, bool is_read) {
    if constexpr (std::is_same_v<Source, Value>) {
      return source;
    } else {
      for (const Result& result : results_) {
        if (result.source == &source && (result.is_computed || !is_read) &&
            (result.is_masked || !kMasked || !Source::heeds_masks)) {
          return result.value;
        }
      }
      Value value = source.template record<kMasked>(*this, is_read);
      results_.push_back({&source, is_read ? source.producer : nullptr, is_read, kMasked, value});
      return value;
    }
  }

  /// A formula's values in new memory, with one element along each axis that it does not vary on.
  template <class T, class E>
  auto computed(E formula, std::vector<std::shared_ptr<const Storage>>& owners) const {
    const Shape<E::rank> full = std::exchange(formula.extents, distinct_extents(formula));
    for (int k = 0; k < E::Node::slots; ++k) point_at_result(formula.slots[k].operand);
    const auto storage = new_storage<xpu>(formula.extents.size() * kSizeOf<T>,
                                          formula.template first_stream<xpu>(), call);
    owners.push_back(storage);
    const auto view = view_of<xpu, T>(*storage, formula.extents);
    Evaluator<xpu>::store(view, formula, call);
    auto leaf = as_expr(view);
    leaf.extents = full;
    return leaf;
  }

  /// Points the tensors of an element-wise formula at memory that `saved` holds: a copy, unless it
  /// is that of one of the `variables`.
  template <class E>
  void save(E& formula, Span<const std::shared_ptr<Storage>> variables,
            std::vector<std::shared_ptr<const Storage>>& saved) {
    const auto save_leaf = [&]<class Node, class Start>(const Node& node, Start /*place*/) {
      if constexpr (Node::kind == NodeKind::leaf) {
        Slot<E::rank>& slot = formula.slots[Start::slot];
        point_at_result(slot.operand);
        if (borrows(slot.operand, true)) return;
        for (const auto& storage : variables) {
          if (storage->holds(slot.operand)) return saved.push_back(storage);
        }
        slot = copy_of<typename Node::Element>(part_of<Start>(node, formula), saved);
      }
    };
    formula.node.template visit<Place<>>(OnHost<decltype(save_leaf)>{save_leaf});
  }

  /// Whether a plain tensor is read where it lies. One that `is_saved` is then noted.
  bool borrows(const Operand& operand, bool is_saved) {
    if (operand.producer != nullptr || (is_saved && borrowed_ == nullptr)) return false;
    if (is_saved) borrowed_->push_back(operand);
    return true;
  }

  const Call call;

 private:
  struct Result {
    const void* source;
    /// If set, a plain formula that reads this producer may read the value instead.
    const Producer* producer;
    bool is_computed;
    bool is_masked;
    Value value;
  };

  struct Copy {
    const Producer* producer;
    int element_bytes;
    Positions source;
    Extents extents;
    std::shared_ptr<const Storage> storage;
  };

  /// `z > 0` has lost the track of z, which the statement may have computed all the same.
  void point_at_result(Operand& operand) const {
    for (const Result& result : results_) {
      if (operand.producer == nullptr || operand.producer != result.producer) continue;
      const Storage& storage = *result.value.storage;
      operand.producer = nullptr;
      operand.origin += storage.address();
      operand.low = storage.address();
      operand.high = storage.address() + storage.bytes;
      operand.stream = storage.stream.ref;
    }
  }

  /// The mentions of one tensor share theirs.
  template <class T, class E>
  auto copy_of(const E& leaf, std::vector<std::shared_ptr<const Storage>>& saved) {
    Copy own{leaf.slots[0].operand.producer,
             kSizeOf<T>,
             positions_of(leaf.slots[0]),
             widened(leaf.extents),
             {}};
    for (const Copy& copy : copies_) {
      if (copy.producer == own.producer && copy.element_bytes == own.element_bytes &&
          copy.source == own.source && same_numbers(copy.extents, own.extents)) {
        saved.push_back(copy.storage);
        return slot_of(view_of<xpu, T>(*copy.storage, distinct_extents(leaf)), Role::direct);
      }
    }
    const auto copied = computed<T>(leaf, saved);
    own.storage = saved.back();
    copies_.push_back(std::move(own));
    return copied.slots[0];
  }

  template <class E>
  static Shape<E::rank> distinct_extents(const E& formula) {
    Shape<E::rank> extents = formula.extents;
    for (int axis = 0; axis < E::rank; ++axis) {
      bool varies = false;
      for (int k = 0; k < E::Node::slots; ++k) varies |= formula.slots[k].stride[axis] != 0;
      if (!varies) extents[axis] = lesser<index_t>(extents[axis], 1);
    }
    return extents;
  }

  Journal& journal_;
  std::vector<Operand>* borrowed_;
  const Recorded paused_{nullptr};
  std::vector<Result> results_;
  std::vector<Copy> copies_;
};

}  // namespace gnomon::detail
