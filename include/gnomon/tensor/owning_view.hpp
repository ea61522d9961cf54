#pragma once

#include <memory>
#include <utility>

#include <gnomon/tensor/tensor.hpp>

namespace gnomon::detail {

template <class xpu, int N, class T>
class OwningView;

/// The base of a tensor that owns memory. A view of a temporary one takes that memory along, so
/// that an expression can keep it. `Owner::give_up_memory` hands it over.
template <class Owner, class xpu, int N, class T>
class ViewsOfOwner : public Tensor<xpu, N, T> {
  using Base = Tensor<xpu, N, T>;

 public:
  using Base::at, Base::slice, Base::reshape, Base::transpose, Base::operator[];

  auto operator[](Located<index_t> index) &&
    requires(N > 1)
  {
    return owning(Base::operator[](index));
  }

  template <GNOMON_DETAIL_OPEN_TYPES(const Slice&)>
  auto at(GNOMON_DETAIL_OPEN_PARAMETERS(kNoSubscript),
          SourceLocation caller = SourceLocation::current()) && {
    return owning(Base::at(GNOMON_DETAIL_OPEN_ARGUMENTS, caller));
  }

  auto slice(int axis, index_t begin, index_t end, index_t step = 1,
             SourceLocation caller = SourceLocation::current()) && {
    return owning(Base::slice(axis, begin, end, step, caller));
  }

  template <int K>
  auto slice(const Bounds (&bounds)[K], SourceLocation caller = SourceLocation::current()) && {
    return owning(Base::slice(bounds, caller));
  }

  template <int M>
  auto reshape(Shape<M> shape, SourceLocation caller = SourceLocation::current()) && {
    return owning(Base::reshape(shape, caller));
  }

  template <class = void, int M>
  auto reshape(const ListedExtent (&extents)[M],
               SourceLocation caller = SourceLocation::current()) && {
    return owning(Base::reshape(extents, caller));
  }

  auto transpose() && { return owning(Base::transpose()); }

  template <int K>
  auto transpose(const int (&axes)[K], SourceLocation caller = SourceLocation::current()) && {
    return owning(Base::transpose(axes, caller));
  }

 private:
  friend Owner;
  ViewsOfOwner() = default;
  explicit ViewsOfOwner(const Base& view) : Base(view) {}

  template <int M>
  OwningView<xpu, M, T> owning(const Tensor<xpu, M, T>& part) {
    return {part, static_cast<Owner&>(*this).give_up_memory()};
  }
};

template <class xpu, int N, class T>
class OwningView : public ViewsOfOwner<OwningView<xpu, N, T>, xpu, N, T> {
 public:
  using View = Tensor<xpu, N, T>;

  OwningView(const View& part, std::shared_ptr<const void> memory)
      : OwningView::ViewsOfOwner(part), owner(std::move(memory)) {}
  OwningView(const OwningView&) = default;
  OwningView& operator=(const volatile OwningView&) & = delete;
  using View::operator=;

  std::shared_ptr<const void> give_up_memory() { return owner; }

  std::shared_ptr<const void> owner;
};

}  // namespace gnomon::detail
