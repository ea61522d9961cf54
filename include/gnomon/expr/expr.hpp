#pragma once

#include <memory>
#include <string>
#include <utility>

#include <gnomon/expr/deferred_error.hpp>
#include <gnomon/expr/owners.hpp>
#include <gnomon/expr/tracking.hpp>
#include <gnomon/node/node.hpp>
#include <gnomon/plan/slot.hpp>
#include <gnomon/tensor/container.hpp>

namespace gnomon::detail {

/// What a formula carries besides its tables. Every step of every formula copies and destroys one,
/// so that is not inlined.
struct Attachments {
  Owners owners;
  DeferredError error;

  Attachments() = default;
  __attribute__((noinline)) Attachments(const Attachments&) = default;
  Attachments(Attachments&&) = default;
  Attachments& operator=(const Attachments&) = default;
  Attachments& operator=(Attachments&&) = default;
  __attribute__((noinline)) ~Attachments() = default;

  GNOMON_DETAIL_BUILDS void attach(const Attachments& other) {
    owners.add(other.owners);
    error.add(other.error);
  }
};

/// The free functions that a formula's members call. Defined in `expr/view_members.hpp`.
template <class E>
struct ViewMembers;

/// A lazy formula: the node that computes it, and how each of the node's slots moves along each
/// axis. Slices, transposes and broadcasts change only the second, so they make no new kernel.
/// `ShapeType` is a template argument so that lookup finds gnomon's operators.
template <class xpu, class ShapeType, class T, class Root>
struct Expr : Attachments {
  using value_type = T;
  using device_type = xpu;
  using Node = Root;
  /// Without what a derived class adds, such as a way to be assigned to.
  using Formula = Expr;
  static constexpr int rank = ShapeType::rank;
  static constexpr bool is_gnomon_expression = true;

  /// Whoever builds one fills in the slots and hidden rows.
  explicit Expr(const Root& root, const ShapeType& given = {}) : node(root), extents(given) {}

  ShapeType shape(SourceLocation caller = SourceLocation::current()) const {
    error.check({"shape", caller});
    return extents;
  }

  index_t size(SourceLocation caller = SourceLocation::current()) const {
    return shape(caller).size();
  }

  index_t size(index_t axis, SourceLocation caller = SourceLocation::current()) const {
    return extents[checked_axis(axis, shape(caller), {"size", caller})];
  }

  /// Evaluates an expression of one element, and waits for it.
  T item(SourceLocation caller = SourceLocation::current()) const {
    if (size(caller) != 1) {
      Call{"item", caller}.fail("shape ", extents, " does not hold exactly one element");
    }
    if constexpr (Root::has_variables) {
      return detached(*this).item(caller);
    } else {
      return ContainerFor<Expr>(*this, caller).item(caller);
    }
  }

  // A tensor's views, as formulas.
  template <GNOMON_DETAIL_OPEN_TYPES(const Slice&)>
  auto at(GNOMON_DETAIL_OPEN_PARAMETERS(kNoSubscript),
          SourceLocation caller = SourceLocation::current()) const {
    const auto change = subscripted(shape(caller), caller, GNOMON_DETAIL_OPEN_ARGUMENTS);
    return ViewMembers<Expr>::changed(*this, change);
  }

  auto operator[](Located<index_t> index) const { return at(index.value, index.caller); }

  auto slice(int axis, index_t begin, index_t end, index_t step = 1,
             SourceLocation caller = SourceLocation::current()) const {
    return ViewMembers<Expr>::slice(*this, axis, begin, end, step, caller);
  }

  template <int K>
  auto slice(const Bounds (&bounds)[K], SourceLocation caller = SourceLocation::current()) const {
    return ViewMembers<Expr>::slice(*this, bounds, caller);
  }

  template <int M>
  auto reshape(Shape<M> to, SourceLocation caller = SourceLocation::current()) const {
    return ViewMembers<Expr>::reshape(*this, to, caller);
  }

  template <class = void, int M>
  auto reshape(const ListedExtent (&to)[M],
               SourceLocation caller = SourceLocation::current()) const {
    return reshape(listed_shape(to), caller);
  }

  auto transpose() const { return ViewMembers<Expr>::transpose(*this); }

  template <int K>
  auto transpose(const int (&axes)[K], SourceLocation caller = SourceLocation::current()) const {
    return ViewMembers<Expr>::transpose(*this, axes, caller);
  }

  /// The stream of the first tensor that it reads, or else the thread's default.
  template <class Device>
  StreamRef first_stream() const {
    for (int slot = 0; slot < Root::slots; ++slot) {
      const Operand& operand = slots[slot].operand;
      if (operand.is_input() && (operand.producer == nullptr || !operand.producer->on_host)) {
        return operand.stream;
      }
    }
    return default_stream<Device>;
  }

  Root node;
  ShapeType extents;
  Array<Slot<rank>, Root::slots> slots;
  /// For each reduction, the extents that it reduces and then its input's strides along them.
  Array<Extents, Root::hidden_rows> hidden;
};

// nvcc's front end remembers the aliases by which a type was first named, such as `ResultOf<E...>`,
// and follows each of them back through every operand: its time is then exponential in a formula's
// depth. Deducing a type drops its aliases, so every `Expr` and `MapNode` is named by deduction.
template <int N, class xpu, class T, class Node>
Expr<xpu, Shape<N>, T, Node> deduce_expr(xpu*, T*, Node*);

template <class xpu, int N, class T, class Node>
using ExprOf = decltype(deduce_expr<N>(kNull<xpu>, kNull<T>, kNull<Node>));

template <class E>
using NodeOf = typename std::remove_cvref_t<E>::Node;

template <class... E>
constexpr auto common_device() {
  constexpr bool on_cpu = (std::is_same_v<DeviceOf<E>, cpu> || ...);
  constexpr bool on_gpu = (std::is_same_v<DeviceOf<E>, gpu> || ...);
  static_assert(!(on_cpu && on_gpu),
                "gnomon: mixed devices: move an operand with to_cpu or to_gpu");
  // A mixture fits either device, so that no second error follows.
  return std::conditional_t<on_cpu == on_gpu, AnyDevice, std::conditional_t<on_gpu, gpu, cpu>>{};
}

template <class... E>
using CommonDevice = decltype(common_device<E...>());

template <int N>
Extents widened(const Shape<N>& values) {
  Extents result{};
  for (int axis = 0; axis < N; ++axis) result[axis] = values[axis];
  return result;
}

/// The tensor's axes are the last of the slot's.
template <int N, class xpu, int M, class T>
GNOMON_DETAIL_FILLS void enter_tensor(Slot<N>& slot, DeferredError& error,
                                      const Tensor<xpu, M, T>& tensor, bool has_shape) {
  slot.take(slot_of(tensor, Role::direct));
  if (!has_shape) error.add(DeferredError::unshaped());
}

/// A tensor becomes a leaf. One that is a temporary container moves into the expression.
template <Expression E>
GNOMON_DETAIL_BUILDS auto as_expr(E&& source) {
  using Plain = std::remove_cvref_t<E>;
  if constexpr (!TensorLike<E>) {
    return typename Plain::Formula(std::forward<E>(source));
  } else if constexpr (kIsContainer<Plain> && !std::is_lvalue_reference_v<E>) {
    auto owned = std::make_shared<const Plain>(std::forward<E>(source));
    auto leaf = as_expr(*owned);
    leaf.owners.add(Owners(std::move(owned)));
    return leaf;
  } else {
    using T = ValueOf<E>;
    ExprOf<DeviceOf<E>, Plain::rank, T, Leaf<T>> leaf(Leaf<T>{}, source.shape());
    enter_tensor(leaf.slots[0], leaf.error, source, has_shape(source));
    if constexpr (requires { source.owner; }) leaf.owners = Owners(source.owner);
    return leaf;
  }
}

/// For a call that knows its line: throws a mismatch that an infix operator recorded. Only a caller
/// that `kPassesGradient` may be given variables.
template <bool kPassesGradient = false, Expression E>
__attribute__((noinline)) auto checked_expr(E&& source, const Call& call) {
  auto expr = as_expr(std::forward<E>(source));
  expr.error.check(call);
  if constexpr (!kPassesGradient && decltype(expr)::Node::has_variables) {
    return refuse_variables(expr);
  } else {
    return expr;
  }
}

}  // namespace gnomon::detail
