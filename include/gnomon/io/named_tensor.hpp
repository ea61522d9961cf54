#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include <gnomon/io/erased_tensor.hpp>

namespace gnomon {
namespace detail {

struct Checkpoint;

/// A container that a load fills before the user's own, which has no shape, takes it over.
struct FreshContainer {
  std::shared_ptr<void> container;
  ErasedTensor tensor;
};

/// What an entry needs of a container that it borrows.
struct BorrowedContainer {
  void* container = nullptr;
  ErasedTensor (*look_at)(const void* container) = nullptr;
  /// Null for a const container.
  FreshContainer (*make)(const StoredShape& shape, SourceLocation caller) = nullptr;
  void (*exchange)(void* container, void* fresh) = nullptr;
};

template <class Given>
BorrowedContainer borrow_container(Given& given) {
  using Container = std::remove_const_t<Given>;
  BorrowedContainer borrowed{const_cast<Container*>(&given), [](const void* container) {
                               return erased(*static_cast<const Container*>(container));
                             }};
  if constexpr (!std::is_const_v<Given>) {
    borrowed.make = [](const StoredShape& shape, SourceLocation caller) {
      auto fresh = std::make_shared<Container>(shape.fixed<Container::rank>(), nullptr, caller);
      return FreshContainer{fresh, erased(*fresh)};
    };
    borrowed.exchange = [](void* container, void* fresh) {
      swap(*static_cast<Container*>(container), *static_cast<Container*>(fresh));
    };
  }
  return borrowed;
}

}  // namespace detail

/// One entry of a checkpoint. It borrows a named container or number, and keeps a temporary one,
/// which can only be saved.
class NamedTensor {
 public:
  /// A named container is looked at anew by each save or load.
  template <detail::TensorLike Source>
  NamedTensor(std::string name, Source&& tensor) : name_(std::move(name)) {
    using Plain = std::remove_cvref_t<Source>;
    if constexpr (!detail::kIsContainer<Plain>) {
      tensor_ = detail::erased(tensor);
      if constexpr (requires { tensor.owner; }) keep(tensor.owner);
    } else if constexpr (std::is_lvalue_reference_v<Source>) {
      borrowed_ = detail::borrow_container(tensor);
    } else {
      const auto owned = std::make_shared<const Plain>(std::forward<Source>(tensor));
      tensor_ = detail::erased(*owned);
      keep(owned);
    }
  }

  /// A number of an element type, such as a step count, is a tensor of rank 0.
  template <class Source>
    requires detail::kElement<std::remove_cvref_t<Source>>
  NamedTensor(std::string name, Source&& number) : name_(std::move(name)) {
    using T = std::remove_reference_t<Source>;
    if constexpr (std::is_lvalue_reference_v<Source>) {
      tensor_ = detail::erased(Tensor<cpu, 0, T>(&number, Shape<0>{}));
    } else {
      const auto owned = std::make_shared<T>(number);
      tensor_ = detail::erased(Tensor<cpu, 0, T>(owned.get(), Shape<0>{}));
      keep(owned);
    }
  }

  NamedTensor(std::string name, const detail::ErasedTensor& tensor)
      : name_(std::move(name)), tensor_(tensor) {}

 private:
  friend detail::Checkpoint;
  friend class Communicator;

  void keep(std::shared_ptr<const void> temporary) {
    owner_ = std::move(temporary);
    tensor_.writable = false;
  }

  detail::ErasedTensor tensor() const {
    return borrowed_.container != nullptr ? borrowed_.look_at(borrowed_.container) : tensor_;
  }

  std::string name_;
  detail::ErasedTensor tensor_;
  detail::BorrowedContainer borrowed_;
  std::shared_ptr<const void> owner_;
};

}  // namespace gnomon
