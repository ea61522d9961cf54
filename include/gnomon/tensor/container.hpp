#pragma once

#include <concepts>
#include <utility>

#include <gnomon/tensor/owning_view.hpp>

namespace gnomon {
namespace detail {

struct ContainerAccess {
  static bool has_shape(const auto& container) { return container.has_shape_; }
};

using Allocator = Memory (*)(index_t bytes, StreamRef stream, const Call& call);

template <class xpu>
struct PinnedFor {};

}  // namespace detail

/// Asks for host memory that a device can copy to and from while the host goes on. For the `cpu`
/// that is ordinary memory.
template <class xpu>
inline constexpr detail::PinnedFor<xpu> pinned{};

/// A contiguous tensor that owns its memory. It copies deeply and moves cheaply.
template <class xpu, int N, class T = float>
class TensorContainer : public detail::ViewsOfOwner<TensorContainer<xpu, N, T>, xpu, N, T> {
  static_assert(!std::is_const_v<T>, "gnomon: a container's elements cannot be const");

  template <detail::Update kUpdate>
  using RightSide = detail::RightSide<TensorContainer, detail::Updating<kUpdate>>;
  template <detail::Update kUpdate>
  using ViewSide = detail::RightSide<const Tensor<xpu, N, T>, detail::Updating<kUpdate>>;

 public:
  using View = Tensor<xpu, N, T>;

  /// Has no shape until something is assigned to it.
  TensorContainer() = default;

  /// The elements are not initialised.
  explicit TensorContainer(Shape<N> shape, detail::StreamArgument<xpu> stream = nullptr,
                           SourceLocation caller = SourceLocation::current()) {
    allocate(shape, stream.stream, {"TensorContainer", caller});
  }

  /// It stays pinned unless another container is moved into it. A copy of it is not.
  template <class Device>
    requires std::is_same_v<xpu, cpu>
  TensorContainer(Shape<N> shape, detail::PinnedFor<Device> /*pinned*/,
                  SourceLocation caller = SourceLocation::current())
      : allocator_(detail::Runtime<Device>::allocate_pinned) {
    allocate(shape, {}, {"TensorContainer", caller});
  }

  template <detail::Number Value>
  TensorContainer(Shape<N> shape, Value value, detail::StreamArgument<xpu> stream = nullptr,
                  SourceLocation caller = SourceLocation::current())
      : TensorContainer(shape, stream, caller) {
    fill(value, caller);
  }

  template <int M, class... Rest>
    requires(M != N)
  explicit TensorContainer(Shape<M> /*shape*/, const Rest&... /*rest*/) {
    static_assert(M == N, "gnomon: wrong rank: the shape needs one extent for each axis");
  }

  template <Expression E>
    requires(!std::is_base_of_v<TensorContainer, E>)
  TensorContainer(const E& source, SourceLocation caller = SourceLocation::current()) {
    fill(source, caller);
  }

  TensorContainer(const TensorContainer& other, SourceLocation caller = SourceLocation::current())
      : TensorContainer() {
    if (other.has_shape_) fill(static_cast<const View&>(other), caller);
  }

  TensorContainer(TensorContainer&& other) noexcept { swap(*this, other); }

  // As templates, these two lose a tie against `RightSide`, which an expression must reach.
  TensorContainer& operator=(const volatile TensorContainer&) = delete;

  /// Takes the other's shape. `data()` stays put if the shapes are equal.
  template <std::same_as<TensorContainer> Same = TensorContainer>
  TensorContainer& operator=(const Same& other) {
    if (has_shape_ && other.has_shape_ && this->shape() == other.shape()) {
      fill(static_cast<const View&>(other), SourceLocation::current());
    } else {
      TensorContainer copy;
      copy.allocator_ = allocator_;
      if (other.has_shape_) copy.fill(static_cast<const View&>(other), SourceLocation::current());
      swap(*this, copy);
    }
    return *this;
  }

  template <std::same_as<TensorContainer> Same = TensorContainer>
  TensorContainer& operator=(Same&& other) noexcept {
    TensorContainer taken(std::forward<Same>(other));
    swap(*this, taken);
    return *this;
  }

  /// Broadcasts into the elements, or gives a container without a shape its shape.
  TensorContainer& operator=(RightSide<detail::Update::write> source) { return store(source); }
  TensorContainer& operator+=(RightSide<detail::Update::add> source) { return store(source); }
  TensorContainer& operator-=(RightSide<detail::Update::subtract> source) { return store(source); }
  TensorContainer& operator*=(RightSide<detail::Update::multiply> source) { return store(source); }
  TensorContainer& operator/=(RightSide<detail::Update::divide> source) { return store(source); }
  TensorContainer& operator%=(RightSide<detail::Update::remainder> source) { return store(source); }

  // A const container cannot be resized, but like a const view it can be written.
  const View& operator=(ViewSide<detail::Update::write> source) const {
    return View::operator=(source);
  }
  const View& operator+=(ViewSide<detail::Update::add> source) const {
    return View::operator+=(source);
  }
  const View& operator-=(ViewSide<detail::Update::subtract> source) const {
    return View::operator-=(source);
  }
  const View& operator*=(ViewSide<detail::Update::multiply> source) const {
    return View::operator*=(source);
  }
  const View& operator/=(ViewSide<detail::Update::divide> source) const {
    return View::operator/=(source);
  }
  const View& operator%=(ViewSide<detail::Update::remainder> source) const {
    return View::operator%=(source);
  }

  /// Takes the shape and the values of an expression, which may read this container. If the shape
  /// changes and it throws, the container is as it was.
  template <Expression E>
  void reset(const E& source, SourceLocation caller = SourceLocation::current()) {
    static_assert(E::rank == N, "gnomon: wrong rank: reset needs a value of the container's rank");
    if constexpr (E::rank == N) detail::Evaluator<xpu>::reset(*this, source, caller);
  }

  /// Keeps the elements if the size stays, and else leaves them uninitialised.
  /// If it throws, the container is as it was.
  void resize(Shape<N> shape, SourceLocation caller = SourceLocation::current()) {
    const detail::Call call{"resize", caller};
    detail::check_extents(shape, call);
    const auto stream =
        has_shape_ ? detail::TensorAccess::stream(*this) : detail::default_stream<xpu>;
    if (has_shape_ && shape.size() == this->size()) {
      View::rebind(View(this->data(), shape, stream, caller));
    } else {
      TensorContainer fresh;
      fresh.allocator_ = allocator_;
      fresh.allocate(shape, stream, call);
      swap(*this, fresh);
    }
  }

  void rebind(const View&) = delete;

  friend void swap(TensorContainer& a, TensorContainer& b) noexcept {
    const View first = a;
    a.View::rebind(b);
    b.View::rebind(first);
    std::swap(a.stream_, b.stream_);
    std::swap(a.memory_, b.memory_);
    std::swap(a.allocator_, b.allocator_);
    std::swap(a.has_shape_, b.has_shape_);
  }

 private:
  friend detail::Evaluator<xpu>;
  friend detail::ViewsOfOwner<TensorContainer, xpu, N, T>;
  friend detail::ContainerAccess;

  std::shared_ptr<const void> give_up_memory() {
    return std::make_shared<const TensorContainer>(std::move(*this));
  }

  void allocate(const Shape<N>& shape, detail::StreamRef stream, const detail::Call& call) {
    detail::check_extents(shape, call);
    stream = detail::Runtime<xpu>::resolved(stream, call);
    stream_ = detail::StreamAccess::share<xpu>(stream, call);
    const auto allocator = allocator_ != nullptr ? allocator_ : detail::Runtime<xpu>::allocate;
    memory_ = allocator(shape.size() * detail::kSizeOf<T>, stream, call);
    View::rebind(View(static_cast<T*>(memory_.get()), shape, stream, call.caller));
    has_shape_ = true;
  }

  template <class E>
  void fill(const E& source, SourceLocation caller) {
    detail::Evaluator<xpu>::template update<detail::Update::write>(*this, source, caller);
  }

  template <class Source>
  TensorContainer& store(const Source& source) {
    source.store_in(*this);
    return *this;
  }

  // Declared before the memory, which is freed on it.
  Stream<xpu> stream_{nullptr};
  detail::Memory memory_;
  detail::Allocator allocator_ = nullptr;
  bool has_shape_ = false;
};

namespace detail {

template <class E>
inline constexpr bool kIsContainer = false;

template <class xpu, int N, class T>
inline constexpr bool kIsContainer<TensorContainer<xpu, N, T>> = true;

/// False for what was default-constructed, except a view with axes, which is simply empty.
template <class xpu, int N, class T>
bool has_shape(const Tensor<xpu, N, T>& view) {
  return N > 0 || view.data() != nullptr;
}

template <class xpu, int N, class T>
bool has_shape(const TensorContainer<xpu, N, T>& container) {
  return ContainerAccess::has_shape(container);
}

template <class xpu, int N, class T>
void deduce_tensor(const Tensor<xpu, N, T>&);

template <class E>
concept TensorLike = requires(const std::remove_cvref_t<E>& e) { deduce_tensor(e); };

template <class E>
using ContainerFor = TensorContainer<HomeOf<E>, kRankOf<E>, ValueOf<E>>;

}  // namespace detail
}  // namespace gnomon
