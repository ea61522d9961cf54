#pragma once

#include <concepts>
#include <type_traits>

#include <gnomon/core/subscripts.hpp>
#include <gnomon/runtime/stream.hpp>
#include <gnomon/tensor/expression.hpp>

namespace gnomon {

template <class xpu, int N, class T = float>
class Tensor;

namespace detail {

/// A pointer to T, or to CUDA's type with the same bits.
template <class T>
struct ElementPointer {
  GNOMON_DETAIL_INLINE ElementPointer(T* given) : pointer(given) {}

  template <class U>
    requires((std::is_same_v<std::remove_const_t<U>, __half> &&
              std::is_same_v<const T, const float16>) ||
             (std::is_same_v<std::remove_const_t<U>, __nv_bfloat16> &&
              std::is_same_v<const T, const bfloat16>))
  GNOMON_DETAIL_INLINE ElementPointer(U* given) : pointer(reinterpret_cast<T*>(given)) {}

  T* pointer;
};

struct TensorAccess {
  template <class xpu, int N, class T>
  static StreamRef stream(const Tensor<xpu, N, T>& tensor) {
    return tensor.stream_;
  }

  template <class xpu, int N, class T>
  static const Shape<N>& strides(const Tensor<xpu, N, T>& tensor) {
    return tensor.strides_;
  }

  template <class xpu, int N, class T>
  static const Shape<N>& shape(const Tensor<xpu, N, T>& tensor) {
    return tensor.shape_;
  }

  template <class xpu, int N, class T, int M>
  GNOMON_DETAIL_BUILDS static Tensor<xpu, M, T> changed(const Tensor<xpu, N, T>& tensor,
                                                        const AxisChange<M, N>& change) {
    Shape<M> strides;
    for (int axis = 0; axis < M; ++axis)
      strides[axis] = change.distance(change.steps[axis], tensor.strides_);
    return tensor.view(change.distance(change.first, tensor.strides_), change.shape, strides);
  }
};

}  // namespace detail

/// A strided view that owns nothing. Only a `const` element type forbids writes.
template <class xpu, int N, class T>
class Tensor {
  static_assert(detail::kOneOf<xpu, cpu, gpu>, "gnomon: the device must be cpu or gpu");
  static_assert(detail::kElement<std::remove_const_t<T>>,
                "gnomon: the element type must be float, double, float16, bfloat16, bool, or one "
                "of int8_t to int64_t and uint8_t to uint64_t");

  template <detail::Update kUpdate>
  using RightSide = detail::RightSide<const Tensor, detail::Updating<kUpdate>>;

 public:
  using value_type = std::remove_const_t<T>;
  using device_type = xpu;
  static constexpr int rank = N;
  static constexpr bool is_gnomon_expression = true;

  Tensor() = default;
  Tensor(const Tensor&) = default;

  Tensor(detail::ElementPointer<T> data, Shape<N> shape,
         detail::StreamArgument<xpu> stream = nullptr,
         SourceLocation caller = SourceLocation::current())
      : Tensor(data, shape, checked_strides(shape, caller), stream, caller) {}

  /// Strides count elements, and may be negative or 0.
  Tensor(detail::ElementPointer<T> data, Shape<N> shape, Shape<N> strides,
         detail::StreamArgument<xpu> stream = nullptr,
         SourceLocation caller = SourceLocation::current())
      : data_(data.pointer), shape_(shape), strides_(strides), stream_(stream.stream) {
    const detail::Call call{"Tensor", caller};
    detail::check_extents(shape, call);
    if (data_ == nullptr && size() > 0) call.fail("a view of shape ", shape, " has a null pointer");
    for (int axis = 0; axis < N; ++axis) {
      const index_t most = shape[axis] > 1 ? detail::kMaxElements : 0;
      index_t span = 0;
      if (__builtin_mul_overflow(strides[axis], detail::greater<index_t>(shape[axis] - 1, 0),
                                 &span) ||
          span > most || span < -most) {
        call.fail("strides ", strides, " of shape ", shape, " reach past any memory");
      }
    }
  }

  template <class U>
    requires(std::is_same_v<const U, T> && !std::is_const_v<U>)
  GNOMON_DETAIL_INLINE Tensor(const Tensor<xpu, N, U>& other)
      : data_(other.data_),
        shape_(other.shape_),
        strides_(other.strides_),
        stream_(other.stream_) {}

  // Either form keeps the class trivially copyable for its compiler, and the error explains itself.
#if defined(__clang__) && !defined(__NVCC__)
  __attribute__((unavailable("gnomon: use copy(view, tensor) or view.rebind(tensor)")))
  Tensor& operator=(const Tensor&) & = default;
#else
  Tensor& operator=(const volatile Tensor&) & = delete;
#endif

  template <class Device, int M, class U>
  Tensor& operator=(const Tensor<Device, M, U>& /*other*/) & {
    static_assert(detail::kNever<U>,
                  "gnomon: view = tensor is ambiguous: use copy(view, tensor) to write the "
                  "elements, or view.rebind(tensor) to repoint the view");
    return *this;
  }

  const Tensor& operator=(RightSide<detail::Update::write> source) const { return store(source); }
  const Tensor& operator+=(RightSide<detail::Update::add> source) const { return store(source); }
  const Tensor& operator-=(RightSide<detail::Update::subtract> source) const {
    return store(source);
  }
  const Tensor& operator*=(RightSide<detail::Update::multiply> source) const {
    return store(source);
  }
  const Tensor& operator/=(RightSide<detail::Update::divide> source) const { return store(source); }
  const Tensor& operator%=(RightSide<detail::Update::remainder> source) const {
    return store(source);
  }

  /// Makes this view show what `other` shows.
  GNOMON_DETAIL_INLINE void rebind(const Tensor& other) {
    data_ = other.data_;
    shape_ = other.shape_;
    strides_ = other.strides_;
    stream_ = other.stream_;
  }

  template <std::same_as<Tensor> View>
  friend void swap(Tensor& a, View& b) noexcept {
    const Tensor first = a;
    a.rebind(b);
    b.rebind(first);
  }

  GNOMON_DETAIL_INLINE Shape<N> shape() const { return shape_; }
  GNOMON_DETAIL_INLINE index_t size() const { return shape_.size(); }
  GNOMON_DETAIL_INLINE index_t size(detail::Located<index_t> axis) const {
    return shape_[checked(axis, "size")];
  }
  GNOMON_DETAIL_INLINE index_t stride(detail::Located<index_t> axis) const {
    return strides_[checked(axis, "stride")];
  }
  GNOMON_DETAIL_INLINE T* data() const { return data_; }

  Stream<xpu> stream(SourceLocation caller = SourceLocation::current()) const {
    return detail::StreamAccess::share<xpu>(stream_, {"stream", caller});
  }

  /// Whether the elements lie in row-major order with no gaps.
  GNOMON_DETAIL_INLINE bool is_contiguous() const {
    const Shape<N> packed = detail::row_major_strides(shape_);
    for (int axis = 0; axis < N; ++axis) {
      if (shape_[axis] != 1 && strides_[axis] != packed[axis]) return size() == 0;
    }
    return true;
  }

  /// One element, on the tensor's own device. Like `std::span`, it does not check the indices.
  template <std::integral... Rest>
  GNOMON_DETAIL_INLINE T& operator()(detail::Located<index_t> first, Rest... rest) const {
    static_assert(1 + sizeof...(Rest) == N, "gnomon: wrong rank: give one index for each axis");
    index_t offset = first.value * strides_[0];
    [[maybe_unused]] int axis = 0;
    ((offset += static_cast<index_t>(rest) * strides_[++axis]), ...);
    return element(offset, first.caller);
  }

  GNOMON_DETAIL_INLINE T& operator()(SourceLocation caller = SourceLocation::current()) const {
    static_assert(N == 0, "gnomon: wrong rank: give one index for each axis");
    return element(0, caller);
  }

  /// The element of a vector, unchecked; else the view at `index` of the first axis.
  GNOMON_DETAIL_INLINE decltype(auto) operator[](detail::Located<index_t> index) const& {
    static_assert(N > 0, "gnomon: wrong rank: a tensor of rank 0 has no axis; use item()");
    if constexpr (N == 1) {
      return element(index.value * strides_[0], index.caller);
    } else {
#if !defined(__CUDA_ARCH__)
      if (index.value < -shape_[0] || index.value >= shape_[0]) {
        detail::Call{"[]", index.caller}.fail(index.value, " is not in the first axis of ", shape_);
      }
#endif
      const index_t first = index.value < 0 ? index.value + shape_[0] : index.value;
      return view(first * strides_[0], detail::without_axis(shape_, 0),
                  detail::without_axis(strides_, 0));
    }
  }

  /// NumPy's `x[1:, 0]` is `x.at({1}, 0)`. An argument in braces is a `Slice`.
  template <GNOMON_DETAIL_OPEN_TYPES(const detail::Slice&)>
  GNOMON_DETAIL_BUILDS auto at(GNOMON_DETAIL_OPEN_PARAMETERS(detail::kNoSubscript),
                               SourceLocation caller = SourceLocation::current()) const& {
    return detail::TensorAccess::changed(
        *this, detail::subscripted(shape_, caller, GNOMON_DETAIL_OPEN_ARGUMENTS));
  }

  /// Every `step`-th position of [begin, end) along an axis.
  Tensor slice(int axis, index_t begin, index_t end, index_t step = 1,
               SourceLocation caller = SourceLocation::current()) const& {
    const detail::Call call{"slice", caller};
    axis = detail::checked_axis(axis, shape_, call);
    const auto [first, count] = detail::select_slice(shape_[axis], {begin, end}, step, call);
    Shape<N> shape = shape_;
    Shape<N> strides = strides_;
    shape[axis] = count;
    if (count > 1) strides[axis] *= step;
    return view(first * strides_[axis], shape, strides);
  }

  /// `{{begin, end}, ...}` for the trailing axes.
  template <int K>
  Tensor slice(const detail::Bounds (&bounds)[K],
               SourceLocation caller = SourceLocation::current()) const& {
    static_assert(K <= N, "gnomon: wrong rank: more bounds than axes");
    Tensor result = *this;
    for (int k = 0; k < K; ++k) {
      result.rebind(result.slice(k - K, bounds[k].begin, bounds[k].end, 1, caller));
    }
    return result;
  }

  /// Throws if the strides allow no such view. The free function always works.
  template <int M>
  Tensor<xpu, M, T> reshape(Shape<M> shape,
                            SourceLocation caller = SourceLocation::current()) const& {
    const detail::Call call{"reshape", caller};
    shape = detail::resolved_reshape(shape_, shape, call);
    Shape<M> strides;
    if (!detail::reshape_strides(shape_, strides_, shape, strides)) {
      call.fail("shape ", shape_, " with strides ", strides_, " has no view of shape ", shape,
                "; use the free function reshape(tensor, shape)");
    }
    return view(0, shape, strides);
  }

  /// The first template parameter leaves `reshape<2>({m, n})` to the form above.
  template <class = void, int M>
  auto reshape(const detail::ListedExtent (&extents)[M],
               SourceLocation caller = SourceLocation::current()) const& {
    return reshape(detail::listed_shape(extents), caller);
  }

  /// Reverses the axes.
  Tensor transpose() const& { return permuted(detail::reversed_axes<N>()); }

  /// Axis i of the result is axis `axes[i]`.
  template <int K>
  Tensor transpose(const int (&axes)[K], SourceLocation caller = SourceLocation::current()) const& {
    static_assert(K == N, "gnomon: wrong rank: transpose needs every axis once");
    return permuted(detail::checked_axes(axes, shape_, {"transpose", caller}));
  }

  /// The only element, on the host. Waits for the stream.
  value_type item(SourceLocation caller = SourceLocation::current()) const {
    const detail::Call call{"item", caller};
    if (size() != 1) call.fail("shape ", shape_, " does not hold exactly one element");
    if (data_ == nullptr) call.fail("the tensor has no memory yet");
    if constexpr (std::is_same_v<xpu, cpu>) {
      detail::Runtime<cpu>::wait(stream_, call);
      return *data_;
    } else {
      using Runtime = detail::Runtime<xpu>;
      const detail::StreamRef stream = Runtime::resolved(stream_, call);
      value_type value{};
      Runtime::copy_and_wait(&value, data_, sizeof value, stream, call);
      return value;
    }
  }

 private:
  template <int M>
  GNOMON_DETAIL_INLINE Tensor<xpu, M, T> view(index_t offset, Shape<M> shape,
                                              Shape<M> strides) const {
    Tensor<xpu, M, T> result;
    result.data_ = shape.size() > 0 ? data_ + offset : data_;
    result.shape_ = shape;
    result.strides_ = strides;
    result.stream_ = stream_;
    return result;
  }

  template <class, int, class>
  friend class Tensor;
  friend detail::TensorAccess;

  static Shape<N> checked_strides(const Shape<N>& shape, SourceLocation caller) {
    detail::check_extents(shape, {"Tensor", caller});
    return detail::row_major_strides(shape);
  }

  GNOMON_DETAIL_INLINE int checked(detail::Located<index_t> axis,
                                   [[maybe_unused]] const char* name) const {
#if defined(__CUDA_ARCH__)
    return static_cast<int>(axis.value);
#else
    return detail::checked_axis(axis.value, shape_, {name, axis.caller});
#endif
  }

  GNOMON_DETAIL_INLINE T& element(index_t offset, [[maybe_unused]] SourceLocation caller) const {
#if !defined(__CUDA_ARCH__)
    if constexpr (std::is_same_v<xpu, gpu>) {
      detail::Call{"element", caller}.fail<Error>(
          "the host cannot touch a gpu tensor's memory; use to_cpu, copy or item");
    }
#endif
    return data_[offset];
  }

  Tensor permuted(const detail::Array<int, N>& axes) const {
    return view(0, detail::permuted(shape_, axes), detail::permuted(strides_, axes));
  }

  template <class Source>
  const Tensor& store(const Source& source) const {
    source.store_in(*this);
    return *this;
  }

  T* data_ = nullptr;
  Shape<N> shape_;
  Shape<N> strides_;
  detail::StreamRef stream_;
};

}  // namespace gnomon
