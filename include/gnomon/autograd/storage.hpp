#pragma once

#include <memory>
#include <utility>

#include <gnomon/expr/evaluator.hpp>

// The memory of variables and of what a tape saves, whatever its device, rank and type.
namespace gnomon::detail {

/// A stream, which lives as long as this does.
struct HeldStream {
  StreamRef ref;
  std::shared_ptr<void> owner;

  template <class xpu>
  static HeldStream of(StreamRef given, const Call& call) {
    HeldStream stream{Runtime<xpu>::resolved(given, call), {}};
    if constexpr (std::is_same_v<xpu, gpu>) stream.owner = Runtime<xpu>::owner_of(stream.ref, call);
    return stream;
  }
};

/// Contiguous elements.
struct Storage {
  // Declared before the memory, which is freed on it.
  HeldStream stream;
  Memory memory;
  index_t bytes = 0;

  index_t address() const { return address_of(memory.get()); }
  bool holds(const Operand& operand) const {
    return operand.low >= address() && operand.low < address() + bytes;
  }
};

/// A capture's share of memory that its launches use. The block's variable may be repointed while
/// the graph lives.
class KeptByGraph final : public RecordedLaunch {
 public:
  explicit KeptByGraph(std::shared_ptr<const Storage> storage) : storage_(std::move(storage)) {}
  void repeat(StreamRef /*stream*/) override {}

 private:
  std::shared_ptr<const Storage> storage_;
};

template <class xpu>
std::shared_ptr<Storage> new_storage(index_t bytes, StreamRef stream, const Call& call,
                                     Allocator allocate = Runtime<xpu>::scratch) {
  auto storage = std::make_shared<Storage>();
  storage->stream = HeldStream::of<xpu>(stream, call);
  storage->memory = allocate(bytes, storage->stream.ref, call);
  storage->bytes = bytes;
  if (this_thread.recording != nullptr) this_thread.recording->add(new KeptByGraph(storage));
  return storage;
}

template <class xpu, class T, int N>
Tensor<xpu, N, T> view_of(const Storage& storage, const Shape<N>& shape) {
  return {static_cast<T*>(storage.memory.get()), shape, storage.stream.ref};
}

/// The tensor that a formula of one leaf reads.
template <class xpu, class E>
auto view_of_leaf(const E& leaf) {
  using T = typename E::Node::Element;
  const auto& slot = leaf.slots[0];
  Shape<E::rank> strides;
  for (int axis = 0; axis < E::rank; ++axis) strides[axis] = slot.stride[axis] / kSizeOf<T>;
  return Tensor<xpu, E::rank, T>(pointer_at<T>(slot.operand.origin), leaf.extents, strides,
                                 slot.operand.stream);
}

/// The axes of a formula.
struct Region {
  int rank;
  Extents extents;

  template <int N>
  static Region of(const Shape<N>& shape) {
    return {N, widened(shape)};
  }

  NumberList shape() const { return {extents.data(), rank}; }
  index_t size() const { return Space{rank, 0, extents, {}, 0}.size(0, rank); }

  /// Row-major, and 0 along axes of extent 1.
  Extents packed_strides() const {
    Extents strides{};
    Space{rank, 0, extents, {}, 0}.pack(strides, 1, [&](int axis) { return extents[axis] != 1; });
    return strides;
  }
};

/// Where the elements of a region lie in contiguous memory, counted in elements.
struct Positions {
  index_t origin = 0;
  Extents strides{};

  bool operator==(const Positions& other) const {
    return origin == other.origin && same_numbers(strides, other.strides);
  }

  /// The region without the axes that these are broadcast along.
  Region distinct(Region region) const {
    for (int axis = 0; axis < region.rank; ++axis) {
      if (strides[axis] == 0) region.extents[axis] = 1;
    }
    return region;
  }

  bool repeat_in(const Region& region) const { return distinct(region).size() < region.size(); }

  /// Whether they go through `size` elements in their order.
  bool are_whole(const Region& region, index_t size) const {
    return region.size() == size && (size == 0 || *this == Positions{0, region.packed_strides()});
  }
};

/// A view of a region. Its strides count elements.
struct Strided {
  void* data = nullptr;
  Extents strides{};
  StreamRef stream{};

  AnyView over(const Region& region, int element_bytes) const {
    return {data, element_bytes, region.shape(), strides.data(), stream};
  }

  template <class xpu, class T, int N>
  Tensor<xpu, N, T> as_tensor(const Shape<N>& shape) const {
    Shape<N> own;
    for (int axis = 0; axis < N; ++axis) own[axis] = strides[axis];
    return {static_cast<T*>(data), shape, own, stream};
  }
};

inline void enter_input(SlotPlan& slot, const AnyView& view) {
  describe_memory(slot.operand, slot.stride.data(), view);
  slot.operand.role = Role::direct;
}

}  // namespace gnomon::detail
